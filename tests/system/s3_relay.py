"""A loopback relay before MinIO that spoils requests and answers as a test tells it."""

import contextlib
import threading
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    status: int
    headers: list
    body: bytes = b""


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    address: str

    def forward(self):
        with contextlib.closing(HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(self.method, self.path, self.body, self.headers)
            answer = connection.getresponse()
            return Answer(answer.status, answer.getheaders(), answer.read())


@contextlib.contextmanager
def relay(prefix, handle):
    """Yields the environment that leads through it. `handle(request)` gives the answer, or None
    to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def read_body(self):
            if "Transfer-Encoding" not in self.headers:
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            chunks = []
            while not chunks or len(chunks[-1]) > len(b"0\r\n\r\n"):
                size = self.rfile.readline()
                chunks.append(size + self.rfile.read(int(size, 16) + 2))
            return b"".join(chunks)

        def serve(self):
            body = self.read_body()
            address = prefix.server.address
            answer = handle(Request(self.command, self.path, dict(self.headers), body, address))
            if answer is None:
                return
            self.send_response_only(answer.status)
            for name, value in answer.headers:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
        finally:
            server.shutdown()
            thread.join()
