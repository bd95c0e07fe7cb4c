"""An HTTP proxy on 127.0.0.1 that makes a local store look distant, or unreliable."""

import contextlib
import socket
import threading
import time
from http.client import parse_headers
from urllib.parse import urlsplit

_PIECE = 512 * 1024
_SLOW_DOWN = (
    b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"
)
# The values that `Proxy.fault` may return.
THROTTLE = "throttle"  # the proxy answers 503 itself
DROP_REQUEST = "drop the request"  # the store gets half of the body
DROP_ANSWER = "drop the answer"  # the store does the work, and the client gets no response
CUT_ANSWER = "cut the answer"  # the client gets half of the body


class Proxy:
    """Adds `delay` seconds to each round trip, and limits a connection to `rate` bytes a second.

    `fault(method, target)` is called before each request is forwarded, and may block. `log` lists
    the method and target of each request. `most` is the peak number of concurrent requests.
    """

    def __init__(self, upstream, delay=0.0, rate=float("inf")):
        self.delay, self.rate = delay, rate
        self.fault = lambda method, target: None
        self.log, self.most = [], 0
        self._upstream = ("127.0.0.1", urlsplit(upstream).port)
        self._port, self._sockets, self._busy = 0, set(), set()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self._port), backlog=256)
        self._port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self._sockets.add(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def stop(self):
        """Closes every connection, and refuses new ones until `start` is called."""
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        with listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(
                    target=self._serve, args=listener.accept()[:1], daemon=True
                ).start()

    def _serve(self, client):
        self._sockets.add(client)
        with (
            contextlib.suppress(OSError, EOFError),
            client,
            socket.create_connection(self._upstream) as store,
            client.makefile("rb") as requests,
            store.makefile("rb") as answers,
        ):
            for each in (client, store):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._exchange(client, requests, store, answers):
                pass
        self._sockets.discard(client)
        self._busy.discard(client)

    def _exchange(self, client, requests, store, answers):
        """Handles one request. Returns whether the connection stays open."""
        line, headers = _head(requests)
        method, target = line.decode().split()[:2]
        self.log.append((method, target))
        self._busy.add(client)
        self.most = max(self.most, len(self._busy))
        fault, size = self.fault(method, target), int(headers["Content-Length"] or 0)
        time.sleep(self.delay)
        if headers["Expect"]:
            del headers["Expect"]
            client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
            time.sleep(self.delay)
        if fault == THROTTLE:
            requests.read(size)
            head = b"HTTP/1.1 503 Slow Down\r\nContent-Length: %d\r\n\r\n" % len(_SLOW_DOWN)
            client.sendall(head + _SLOW_DOWN * (method != "HEAD"))
            return False
        if fault == DROP_REQUEST and not size:
            return False
        store.sendall(_encoded(line, headers))
        self._pass(requests, store, size // 2 if fault == DROP_REQUEST else size)
        if fault == DROP_REQUEST:
            return False
        line, headers = _head(answers)
        if fault == DROP_ANSWER:
            return False
        size = 0 if method == "HEAD" else int(headers["Content-Length"] or 0)
        client.sendall(_encoded(line, headers))
        self._pass(answers, client, size // 2 if fault == CUT_ANSWER else size)
        while headers["Transfer-Encoding"] and method != "HEAD":
            client.sendall(line := answers.readline())
            self._pass(answers, client, int(line, 16) + 2)
            if not int(line, 16):
                break
        self._busy.discard(client)
        return fault != CUT_ANSWER

    def _pass(self, source, target, size):
        start, done = time.monotonic(), 0
        while done < size:
            if not (piece := source.read(min(size - done, _PIECE))):
                raise EOFError
            done += len(piece)
            time.sleep(max(0.0, start + done / self.rate - time.monotonic()))
            target.sendall(piece)


def _head(stream):
    if not (line := stream.readline()):
        raise EOFError
    return line, parse_headers(stream)


def _encoded(line, headers):
    return (
        line + "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode() + b"\r\n"
    )
