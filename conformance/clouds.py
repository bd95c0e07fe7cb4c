"""Minimal mocks of Google Cloud Storage and Azure Blob Storage, for their real clients.

Each server listens on 127.0.0.1, has one bucket named "bucket", and checks no credentials.
"""

import contextlib
import itertools
import json
import re
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape


class Cloud(ThreadingHTTPServer):
    """A mock object store. If `refusal` is set, every request is answered with that status."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls, self.refusal = tls, None
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.objects, self.versions, self.uploads, self.log = {}, {}, {}, []
        self._numbers = itertools.count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
                if request.selected_alpn_protocol() == "h2":
                    return self.serve_grpc(request)
            return super().finish_request(request, address)

    def store(self, key, data):
        self.versions[key], self.objects[key] = next(self._numbers), data

    def listing(self, query):
        """Returns the object keys and the folders that match a listing request."""
        prefix, keys, folders = query.get("prefix", ""), [], set()
        for key in sorted(self.objects):
            name, slash, _ = key[len(prefix) :].partition("/")
            if key.startswith(prefix) and slash and query.get("delimiter"):
                folders.add(f"{prefix}{name}/")
            elif key.startswith(prefix):
                keys.append(key)
        return keys, sorted(folders)

    def ranged(self, key, wanted):
        data = self.objects[key]
        if not wanted:
            return 200, {}, data
        first, last = map(int, re.findall(r"\d+", wanted))
        piece = data[first : last + 1]
        return 206, {"Content-Range": f"bytes {first}-{first + len(piece) - 1}/{len(data)}"}, piece


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url, cloud = urlsplit(self.path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        cloud.log.append(f"{self.command} {unquote(self.path)}")
        try:
            query = dict(parse_qsl(url.query))
            answer = cloud.refusal or cloud.answer(
                self.command, url.path, query, self.headers, body
            )
        except KeyError:
            answer = 404
        status, headers, data = (answer, {}, b"") if isinstance(answer, int) else answer
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class Google(Cloud):
    """A mock of GCS.

    A `zonal` bucket cannot copy objects, and can be written only through gRPC. If `reads_by_http`
    is false, it can also be read only through gRPC.
    """

    zonal = False
    reads_by_http = True
    grpc_port = None

    def answer(self, method, path, query, headers, body):
        if path == "/session":
            self.uploads[key := query["name"]] += body
            if headers["Content-Range"].endswith("*"):
                return 308, {"Range": f"bytes=0-{len(self.uploads[key]) - 1}"}, b""
            self.store(key, self.uploads.pop(key))
            return _json(self.details(key))
        steps = [unquote(step) for step in path.partition("/v1/b/")[2].split("/")]
        taken = self.objects if query.get("ifGenerationMatch") == "0" else ()
        match method, steps:
            case "GET", ["bucket"]:
                return _json({"name": "bucket"})
            case "GET", ["bucket", "storageLayout"]:
                return _json({"locationType": "zone" if self.zonal else "region"})
            case "GET", ["bucket", "o"]:
                keys, folders = self.listing(query)
                return _json({"items": list(map(self.details, keys)), "prefixes": folders})
            case "GET", ["bucket", "o", key] if query.get("alt") == "media":
                return self.ranged(key, headers["Range"]) if self.reads_by_http else 400
            case "GET", ["bucket", "o", key]:
                return _json(self.details(key))
            case "DELETE", ["bucket", "o", key]:
                del self.objects[key]
                return 204
            case "POST", ["bucket", "o", source, "moveTo", "o", key]:
                self.store(key, self.objects.pop(source))
                return _json(self.details(key))
            case "POST", _ if self.zonal:
                return 400
            case "POST", ["bucket", "o", source, "rewriteTo", *_, key]:
                self.store(key, self.objects[source])
                return _json({"done": True})
            case "POST", ["bucket", "o"] if query["uploadType"] == "resumable":
                if (key := json.loads(body)["name"]) in taken:
                    return 412
                self.uploads[key] = b""
                return 200, {"Location": f"{self.url}/session?name={key}"}, b""
            case "POST", ["bucket", "o"]:
                _, about, data = re.split(rb"\r?\n\r?\n", body, maxsplit=2)
                if (key := json.loads(about.splitlines()[0])["name"]) in taken:
                    return 412
                self.store(key, re.sub(rb"\r?\n--[^\n]*--\s*\Z", b"", data))
                return _json(self.details(key))
        return 404

    def details(self, key):
        size, generation = str(len(self.objects[key])), str(self.versions[key])
        return {"bucket": "bucket", "name": key, "size": size, "generation": generation}

    def serve_grpc(self, client):
        """Forwards a connection to the gRPC server, since gcsfs expects gRPC on the HTTP port."""
        self.log.append("gRPC")
        with socket.create_connection(("127.0.0.1", self.grpc_port)) as server:
            while True:
                ready = (
                    client if client.pending() else select.select([client, server], [], [])[0][0]
                )
                if not (data := ready.recv(2**16)):
                    return
                (server if ready is client else client).sendall(data)

    @contextlib.contextmanager
    def with_grpc(self):
        import grpc
        from google.cloud import _storage_v2 as storage
        from google.cloud import storage_control_v2 as control

        def layout(request, context):
            return control.StorageLayout(location_type="zone" if self.zonal else "region")

        def folder(request, context):
            if not any(self.listing({"prefix": request.name.partition("/folders/")[2] + "/"})):
                context.abort(grpc.StatusCode.NOT_FOUND, "no such folder")
            return control.Folder(name=request.name)

        def resource(key):
            return storage.Object(
                name=key, size=len(self.objects[key]), generation=self.versions[key]
            )

        def write(requests, context):
            for number, request in enumerate(requests):
                if not number:
                    self.store(key := request.write_object_spec.resource.name, b"")
                self.objects[key] += request.checksummed_data.content
                self.log += [f"finalize {key}"] * request.finish_write
                if not number or request.finish_write:
                    yield storage.BidiWriteObjectResponse(resource=resource(key))
                elif request.state_lookup:
                    yield storage.BidiWriteObjectResponse(persisted_size=len(self.objects[key]))

        def read(requests, context):
            from google_crc32c import value

            for number, request in enumerate(requests):
                if not number:
                    if (key := request.read_object_spec.object_) not in self.objects:
                        context.abort(grpc.StatusCode.NOT_FOUND, "no such object")
                    yield storage.BidiReadObjectResponse(metadata=resource(key))
                for span in request.read_ranges:
                    data = self.objects[key][span.read_offset :][: span.read_length or None]
                    checked = {"content": data, "crc32c": value(data)}
                    found = {"checksummed_data": checked, "read_range": span, "range_end": True}
                    yield storage.BidiReadObjectResponse(object_data_ranges=[found])

        def handler(kind, call, request):
            return kind(call, request.deserialize, lambda answer: type(answer).serialize(answer))

        single, stream = grpc.unary_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        services = {
            "google.storage.control.v2.StorageControl": {
                "GetStorageLayout": handler(single, layout, control.GetStorageLayoutRequest),
                "GetFolder": handler(single, folder, control.GetFolderRequest),
            },
            "google.storage.v2.Storage": {
                "BidiWriteObject": handler(stream, write, storage.BidiWriteObjectRequest),
                "BidiReadObject": handler(stream, read, storage.BidiReadObjectRequest),
            },
        }
        handlers = [grpc.method_handlers_generic_handler(*each) for each in services.items()]
        server = grpc.server(ThreadPoolExecutor(64), handlers)
        self.grpc_port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield self
        finally:
            server.stop(0).wait()


def _json(value):
    return 200, {"Content-Type": "application/json"}, json.dumps(value).encode()


class Azure(Cloud):
    """A mock of Azure Blob Storage.

    Each request for the status of a copy returns the next of `states`. The copy's target is empty
    until the state is "success".
    """

    states = ("success",)

    def __init__(self):
        super().__init__()
        self.copies = {}  # maps a copy's target to its source and its remaining states

    def answer(self, method, path, query, headers, body):
        bucket, _, key = unquote(path).split("/", 2)[2].partition("/")
        if bucket != "bucket":
            return 404
        match method, query.get("comp"):
            case "GET", "list":
                return 200, {"Content-Type": "application/xml"}, self.as_xml(*self.listing(query))
            case "GET" | "HEAD", None if not key:
                return 200
            case "HEAD", None:
                about = self.look_at_copy(key) | self.details(key)
                return 200, {**about, "Content-Length": len(self.objects[key])}, b""
            case "GET", None:
                status, about, data = self.ranged(key, headers["x-ms-range"])
                return status, about | self.details(key), data
            case "DELETE", None:
                del self.objects[key]
                return 202
            case "PUT", "copy":
                del self.copies[key]
                return 204
            case "PUT", _ if key in self.copies:
                return 409, {"x-ms-error-code": "PendingCopyOperation"}, b""
            case "PUT", _ if headers["If-None-Match"] == "*" and key in self.objects:
                return 409, {"x-ms-error-code": "BlobAlreadyExists"}, b""
            case "PUT", None if source := headers["x-ms-copy-source"]:
                self.copies[key] = unquote(source).partition("/bucket/")[2], iter(self.states)
                self.store(key, b"")
                return 202, {"x-ms-copy-status": "pending"}, b""
            case "PUT", "block":
                self.uploads[query["blockid"]] = body
                return 201
            case "PUT", "blocklist":
                ids = re.findall(r"<Latest>(.*?)</Latest>", body.decode())
                body = b"".join(map(self.uploads.pop, ids))
        self.store(key, body)
        return 201

    def look_at_copy(self, key):
        if key not in self.copies:
            return {}
        source, states = self.copies[key]
        if (state := next(states, "pending")) != "pending":
            del self.copies[key]
        if state == "success":
            self.store(key, self.objects[source])
        return {"x-ms-copy-status": state, "x-ms-copy-id": "1", "x-ms-copy-progress": "0/1"}

    def details(self, key):
        return {"ETag": f'"0x{self.versions[key]}"', "x-ms-blob-type": "BlockBlob"}

    def as_xml(self, keys, folders):
        """Returns a listing as XML. In Azure's listings, an ETag has no quotes."""
        items = [f"<BlobPrefix><Name>{escape(name)}</Name></BlobPrefix>" for name in folders] + [
            f"<Blob><Name>{escape(key)}</Name><Properties><Etag>0x{self.versions[key]}</Etag>"
            f"<Content-Length>{len(self.objects[key])}</Content-Length>"
            "<BlobType>BlockBlob</BlobType></Properties></Blob>"
            for key in keys
        ]
        return (
            f'<EnumerationResults ServiceEndpoint="{self.url}" ContainerName="bucket">'
            f"<Blobs>{''.join(items)}</Blobs><NextMarker/></EnumerationResults>"
        ).encode()
