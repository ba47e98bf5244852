"""A fake of Codex's backend on loopback, and what leads the real CLI to it with a dummy login."""

import base64
import json
import shlex
import ssl
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from awaysim.api.codex_replies import Error, Quota, Reply, Response
from awaysim.api.server import SHUTDOWN_POLL_SECONDS
from awaysim.claude.stream import DAY_SECONDS
from awaysim.stub.timing import LOOPBACK

ACCOUNT_ID = "00000000-0000-4000-8000-000000000001"
ACCOUNT = {
    "id": ACCOUNT_ID,
    "plan_type": "plus",
    "workspace_backend_origin": "NO_CONSTRAINT",
    "account_routing_override": "NO_CONSTRAINT",
}
UPGRADE_REQUIRED = 426  # In answer to a WebSocket, this makes the CLI post its request at once.


class Request(NamedTuple):
    body: dict[str, Any]
    credential: str


@contextmanager
def serving(
    respond: Callable[[Request], Reply], quota: Callable[[], Quota], cli: str, folder: Path
) -> Iterator[str]:
    """Serve the backend, and yield a program in `folder` that runs the real `cli` against it."""

    class Handler(_Handler):
        def reply_to(self, request: Request) -> Reply:
            return respond(request)

        def quota(self) -> Quota:
            return quota()

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.socket = _tls(folder).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[SHUTDOWN_POLL_SECONDS]).start()
        try:
            yield _launcher(cli, f"https://{LOOPBACK}:{server.server_port}/backend-api/", folder)
        finally:
            server.shutdown()


def log_in(home: Path) -> None:
    """Store a dummy ChatGPT login in a home folder."""
    about = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT_ID, "chatgpt_user_id": "u"}
    claims = {"exp": int(time.time()) + DAY_SECONDS, "https://api.openai.com/auth": about}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "dummy"))
    token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy"}
    login = {
        "auth_mode": "chatgpt",
        "last_refresh": datetime.now(UTC).isoformat(),
        "tokens": tokens | {"account_id": ACCOUNT_ID},
    }
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex/auth.json").write_text(json.dumps(login), "utf-8")


def _tls(folder: Path) -> ssl.SSLContext:
    """Make an authority and a certificate. With a login, the CLI speaks nothing but HTTPS."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=backend -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
        f" -addext subjectAltName=IP:{LOOPBACK} -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context


def _launcher(cli: str, url: str, folder: Path) -> str:
    """Write a program that adds our address to a command line, since runs read no config.toml."""
    options = ["-c", f'openai_base_url="{url}codex"', "-c", f'chatgpt_base_url="{url}"']
    options += ["-c", "analytics.enabled=false", "--disable", "enable_request_compression"]
    path = folder / "codex"
    path.write_text(
        f"#!/bin/sh\nexport CODEX_CA_CERTIFICATE={shlex.quote(str(folder / 'ca.pem'))}\n"
        "case $1 in exec | app-server)\n"
        f'  verb=$1; shift; set -- "$verb" {shlex.join(options)} "$@"\n'
        f'esac\nexec {shlex.quote(cli)} "$@"\n',
        "utf-8",
    )
    path.chmod(0o755)
    return str(path)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def reply_to(self, request: Request) -> Reply:
        raise NotImplementedError

    def quota(self) -> Quota:
        raise NotImplementedError

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since only the CLI's output matters."""

    def handle(self) -> None:
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def do_GET(self) -> None:
        match self.path.partition("?")[0].removeprefix("/backend-api/"):
            case "codex/responses":
                self._send(UPGRADE_REQUIRED, "{}")
            case "codex/models":
                self._send(200, '{"models":[]}')
            case "wham/accounts/check":
                self._send(200, json.dumps({"accounts": [ACCOUNT]}))
            case "wham/usage":
                self._send(200, json.dumps(self.quota().usage()))
            case _:
                self._send(404, "{}")

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.endswith("/responses"):
            self._send(404, "{}")
            return
        reply = self.reply_to(Request(json.loads(data), self.headers.get("authorization", "")))
        if reply is None:
            self.rfile.read()  # This blocks until the CLI hangs up.
        elif isinstance(reply, Error):
            self._send(reply.status, json.dumps({"error": reply.fields}), self.quota().headers())
        else:
            events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(reply))
            headers = self.quota().headers() | {"content-type": "text/event-stream"}
            self._send(200, "".join(events), headers)

    def _send(self, status: int, body: str, headers: Mapping[str, str] | None = None) -> None:
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": str(len(body))}
        for name, value in {**usual, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


def _events(response: Response) -> Iterator[dict[str, Any]]:
    named = {"id": f"resp_{uuid.uuid4().hex}"}
    yield {"type": "response.created", "response": named}
    for item in response.items:
        key = "id" if item["type"] == "message" else "call_id"
        yield {"type": "response.output_item.done", "item": {key: uuid.uuid4().hex, **item}}
    given, made = response.tokens
    usage = {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}
    yield {"type": "response.completed", "response": named | {"usage": usage}}
