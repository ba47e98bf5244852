"""An HTTP proxy that connects only to allowed hosts, through the operator's own proxy if any."""

import base64
import socket
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException, HTTPMessage, parse_headers
from io import BufferedIOBase, BytesIO
from ipaddress import ip_address
from threading import Thread
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from awayrun.config.reach import LOOPBACK_NAMES
from awayrun.system.network import CHUNK_BYTES, connect, copy, join

MAX_HEAD_BYTES = 65536
REPLACED_HEADERS = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


def handle(client: socket.socket, refusal: Callable[[str, int], str | None]) -> None:
    """Serve one request. `refusal` says why a host and port may not be reached, if that is so."""
    try:
        first_line, headers = _read_head(client)
        method, target, version = first_line.split()
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if is_tunnel else target)
        if not url.hostname or not (is_tunnel or url.scheme == "http"):
            raise ValueError("the request names no http:// address")
        host, port = url.hostname, url.port or (443 if is_tunnel else 80)
    except (ValueError, HTTPException) as error:
        return _answer(client, HTTPStatus.BAD_REQUEST, str(error))
    if reason := refusal(host, port):
        return _answer(client, HTTPStatus.FORBIDDEN, reason)
    # Only what was checked is passed on, since another parser might read the target differently.
    authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if url.port else "")
    try:
        upstream = _upstream(url.scheme, host, authority)
        server = connect(*(_address(upstream) if upstream else (host, port)))
    except (OSError, ValueError) as error:
        return _answer(client, HTTPStatus.BAD_GATEWAY, f"{authority} cannot be reached: {error}")
    with server:
        if (
            not upstream
            and _is_alias_of_localhost(host, server)
            and (reason := refusal("localhost", port))
        ):
            return _answer(client, HTTPStatus.FORBIDDEN, reason)
        if is_tunnel:
            return _tunnel(client, server, authority, upstream)
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        lines = [f"{method} {f'http://{authority}' if upstream else ''}{path} {version}"]
        lines += f"Host: {authority}", "Connection: close", *_login(upstream)
        lines += (f"{k}: {v}" for k, v in headers.items() if k.lower() not in REPLACED_HEADERS)
        _send_head(server, lines)
        Thread(target=_send_body, args=(client, server, headers), daemon=True).start()
        return copy(server, client)


def _is_alias_of_localhost(host: str, server: socket.socket) -> bool:
    """Return whether a host name led to this machine, whose closed ports must stay closed."""
    address = server.getpeername()[0]
    return address != host and ip_address(address.removeprefix("::ffff:")).is_loopback


def _tunnel(
    client: socket.socket, server: socket.socket, authority: str, upstream: SplitResult | None
) -> None:
    if upstream:
        _send_head(
            server, [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}", *_login(upstream)]
        )
        try:
            status = _read_head(server)[0].partition(" ")[2]
        except (ValueError, HTTPException) as error:
            status = str(error)
        if not status.startswith("2"):
            return _answer(client, HTTPStatus.BAD_GATEWAY, f"your own proxy answered: {status}")
    _send_head(client, ["HTTP/1.1 200 Connection established"])
    return join(client, server)


def _send_body(client: socket.socket, server: socket.socket, headers: HTTPMessage) -> None:
    """Send this request's body and no more, since a further request has not been checked."""
    try:
        with client.makefile("rb") as body:
            if "chunked" not in headers.get("Transfer-Encoding", "").lower():
                return _send_exactly(body, server, int(headers.get("Content-Length", 0)))
            while size := int(body.readline(MAX_HEAD_BYTES).partition(b";")[0], 16):
                server.sendall(b"%x\r\n" % size)
                _send_exactly(body, server, size + len(b"\r\n"))
            server.sendall(b"0\r\n\r\n")
    except (OSError, ValueError):
        server.close()


def _send_exactly(source: BufferedIOBase, server: socket.socket, size: int) -> None:
    while size > 0 and (chunk := source.read1(min(size, CHUNK_BYTES))):
        server.sendall(chunk)
        size -= len(chunk)


def _upstream(scheme: str, host: str, authority: str) -> SplitResult | None:
    """Return the proxy that the operator's environment names for this host."""
    proxies = getproxies()
    address = proxies.get(scheme) or proxies.get("all")
    if not address or host in LOOPBACK_NAMES or proxy_bypass(authority):
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def _address(upstream: SplitResult) -> tuple[str, int]:
    if upstream.scheme != "http" or not upstream.hostname:
        raise ValueError(f"your own proxy must be an http:// one, and is {upstream.scheme}://")
    return upstream.hostname, upstream.port or 80


def _login(upstream: SplitResult | None) -> list[str]:
    if not upstream or upstream.username is None:
        return []
    login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}"]


def _read_head(source: socket.socket) -> tuple[str, HTTPMessage]:
    """Return the first line and the headers, and leave all that follows them in the socket."""
    head = bytearray()
    while not head.endswith((b"\n\r\n", b"\n\n")):
        if len(head) == MAX_HEAD_BYTES or not (byte := source.recv(1)):
            raise ValueError("the headers are cut short or too long")
        head += byte
    lines = BytesIO(head)
    return lines.readline().decode("latin-1").strip(), parse_headers(lines)


def _send_head(target: socket.socket, lines: list[str]) -> None:
    target.sendall("\r\n".join([*lines, "", ""]).encode("latin-1", errors="replace"))


def _answer(client: socket.socket, status: HTTPStatus, reason: str) -> None:
    body = f"awayrun: {reason}\n".encode(errors="replace")
    head = [f"HTTP/1.1 {status.value} {status.phrase}", f"Content-Length: {len(body)}"]
    _send_head(client, [*head, "Connection: close"])
    client.sendall(body)
