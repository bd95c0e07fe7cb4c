"""A mock S3 server that keeps only the size of each large object, and so uses almost no CPU."""

from urllib.parse import unquote

from clouds import Cloud

_LARGEST_KEPT = 2**20


class Hollow(Cloud):
    def answer(self, method, path, query, headers, body):
        key = unquote(path).removeprefix("/bucket").lstrip("/")
        source = unquote(headers["x-amz-copy-source"] or "").partition("bucket/")[2]
        match method:
            case "GET" if not key:
                return _xml("ListBucketResult", self._listed(query) if "list-type" in query else "")
            case "GET" | "HEAD":
                about = {"ETag": self.versions[key], "Content-Length": len(self.objects[key])}
                return 200, about, self.objects[key] if method == "GET" else b""
            case "DELETE":
                self.objects.pop(key, None)
                return 204
            case "POST" if "uploadId" not in query:
                self.uploads[key] = []
                return _xml("InitiateMultipartUploadResult", "<UploadId>1</UploadId>")
            case "PUT" if "uploadId" in query and source:
                first, last = map(int, headers["x-amz-copy-source-range"][6:].split("-"))
                self.uploads[key].append(last + 1 - first)
                return _xml("CopyPartResult", "<ETag>1</ETag>")
            case "PUT" if "uploadId" in query:
                self.uploads[key].append(len(body))
                return 200, {"ETag": "1"}, b""
            case _ if headers["If-None-Match"] and key in self.objects:
                return 412
            case "POST":
                body = range(sum(self.uploads.pop(key)))
            case _ if source:
                body = self.objects[source]
        self.store(key, body if len(body) <= _LARGEST_KEPT else range(len(body)))
        return _xml("Result", "<ETag>1</ETag>")

    def _listed(self, query):
        keys, folders = self.listing(query)
        files = (
            f"<Contents><Key>{key}</Key><Size>{len(self.objects[key])}</Size>"
            f"<ETag>{self.versions[key]}</ETag></Contents>"
            for key in keys
        )
        prefixes = (f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>" for name in folders)
        return "".join([*files, *prefixes])


def _xml(tag, content):
    return 200, {}, f"<{tag}>{content}</{tag}>".encode()
