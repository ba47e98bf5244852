"""Lets a sandboxed command reach the ports and hosts that the operator allows.

`gateway` runs outside the sandbox, `inside` runs first within it, and `proxy` is loaded only when
hosts are allowed. This module holds what they share, which is copying bytes between sockets.
"""

import socket
from collections.abc import Callable
from contextlib import suppress
from threading import BoundedSemaphore, Thread
from time import sleep

CHUNK_BYTES = 65536
CONNECT_SECONDS = 30
MAX_OPEN_CONNECTIONS = 500
RETRY_SECONDS = 0.1


def serve(listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
    """Handle each connection in a thread of its own, for as long as this process lives."""
    room = BoundedSemaphore(MAX_OPEN_CONNECTIONS)

    def handle_and_close(client: socket.socket) -> None:
        with suppress(OSError), client:
            _send_at_once(client)
            handle(client)
        room.release()

    def accept() -> None:
        while room.acquire():
            try:
                client, _ = listener.accept()
            except OSError:  # There are no file descriptors left until a connection ends.
                room.release()
                sleep(RETRY_SECONDS)
            else:
                Thread(target=handle_and_close, args=(client,), daemon=True).start()

    Thread(target=accept, daemon=True).start()


def connect(host: str, port: int) -> socket.socket:
    server = socket.create_connection((host, port), CONNECT_SECONDS)
    server.settimeout(None)
    _send_at_once(server)
    return server


def join(client: socket.socket, server: socket.socket) -> None:
    """Copy in both directions until both have ended."""
    upload = Thread(target=copy, args=(client, server), daemon=True)
    upload.start()
    copy(server, client)
    upload.join()


def copy(source: socket.socket, target: socket.socket) -> None:
    """Copy until the source ends, and pass that end on. An error ends both directions."""
    try:
        while chunk := source.recv(CHUNK_BYTES):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _send_at_once(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
