"""Servers on the loopback for a sandboxed command to reach."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler


class Greeter(StreamRequestHandler):
    """Speaks first, as MySQL does, and answers once the client has sent a line or has finished."""

    def handle(self):
        self.wfile.write(b"hello ")
        self.wfile.write(self.rfile.readline().upper())


class Web(BaseHTTPRequestHandler):
    """Answers with the request. As a proxy, it tunnels to a greeter whatever the host."""

    def do_GET(self):
        self.server.seen.append((self.requestline, self.headers["Proxy-Authorization"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.command} {self.path} {self._body()}\n".encode())

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        self.server.seen.append((self.requestline, self.headers["Proxy-Authorization"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nhello")

    def _body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        return b"".join(iter(self.rfile.readline, b"0\r\n")).decode().split()[1]

    def log_message(self, *_):
        pass


@contextmanager
def listening(handler, host="127.0.0.1"):
    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        request_queue_size = 100

    with Server((host, 0), handler) as server:
        server.seen, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def greeting_command(host, port):
    """Return a shell line that prints "hello THERE" if it reaches a greeter."""
    return f"echo there | socat -t 10 - 'TCP:{host}:{port},shut-none'"
