"""A proxy on loopback that makes a store's server misbehave, or do what the real service does."""

import http.client
import http.server
import json
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import parse_qsl, urlsplit

import pytest

from beam_pipeline import storage

_VARIABLES = {"s3": "AWS_ENDPOINT_URL", "gs": "STORAGE_EMULATOR_HOST"}


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # with names in lower case
    cut: int | None = None  # hang up after so many bytes of the body


@dataclass
class Request:
    server: str
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def is_image_download(self):
        path = urlsplit(self.target).path
        return self.method == "GET" and path.endswith(".jpg") and not path.startswith("/storage/")

    def forward(self, without=()):
        headers = {k: v for k, v in self.headers.items() if k.lower() not in without}
        return self._ask(self.method, self.target, self.body or None, headers)

    def gcs_object(self, bucket, quoted_name):
        answer = self._ask("GET", f"/storage/v1/b/{bucket}/o/{quoted_name}", None, {})
        return json.loads(answer.body) if answer.status == 200 else {}

    def _ask(self, *request):
        connection = http.client.HTTPConnection(self.server)
        connection.request(*request)
        with connection.getresponse() as answer:
            headers = {name.lower(): value for name, value in answer.getheaders()}
            return Answer(answer.status, answer.read(), headers)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # for "100 Continue"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.server.upstream, self.command, self.path, self.headers, body)
        answer = self.server.rule(request) or request.forward()
        headers = {**answer.headers, "connection": "close"}
        headers.pop("transfer-encoding", None)
        if self.command != "HEAD":
            headers["content-length"] = len(answer.body)
        with suppress(ConnectionError):
            self.send_response_only(answer.status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else answer.body[: answer.cut])

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture
def proxy():
    """`proxy(url, rule)` leads this test's requests to that store, and its commands', past `rule`.

    The rule gets each Request, and gives an Answer, or None to pass it on.
    """
    servers = {}
    with pytest.MonkeyPatch.context() as patch:

        def start(url, rule):
            if (variable := _VARIABLES[url[:2]]) not in servers:
                servers[variable] = server = _Server(("127.0.0.1", 0), _Handler)
                server.upstream = urlsplit(os.environ[variable]).netloc
                threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
                patch.setenv(variable, f"http://127.0.0.1:{server.server_port}")
                storage._remote.cache_clear()
            servers[variable].rule = rule

        yield start
    storage._remote.cache_clear()
    for server in servers.values():
        server.shutdown()
        server.server_close()
