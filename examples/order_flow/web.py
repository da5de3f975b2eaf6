"""The least HTTP that the example needs: JSON posted on the loopback interface."""

import json
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any


def post(port: int, path: str, body: object) -> int:
    """Returns the status."""
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST", path, json.dumps(body).encode())
        return connection.getresponse().status
    finally:
        connection.close()


def serve(respond: Callable[[str, Any], int]) -> int:
    """Answers in the background with the status from respond(path, body).  Returns the port."""

    class Request(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(respond(self.path, body))
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Request)
    Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port
