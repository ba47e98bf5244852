"""The HTTP side of the fake API."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from awaysim.api.replies import Block, Error, Message, Reply
from awaysim.stub.timing import LOOPBACK

ENDPOINT = "/v1/messages"
SHUTDOWN_POLL_SECONDS = 0.01


class Request(NamedTuple):
    caller: str  # This is the part of the base URL after the port.
    body: dict[str, Any]
    by_api_key: bool
    credential: str = ""
    headers: Mapping[str, str] = {}


@contextmanager
def serving(respond: Callable[[Request], Reply]) -> Iterator[str]:
    """Serve the API and yield its base URL. Each request has a thread of its own."""

    class Handler(_Handler):
        def reply_to(self, request: Request) -> Reply:
            return respond(request)

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[SHUTDOWN_POLL_SECONDS]).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def reply_to(self, request: Request) -> Reply:
        raise NotImplementedError

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since only the CLI's output matters."""

    def do_POST(self) -> None:
        with suppress(ConnectionError):
            data = self.rfile.read(int(self.headers.get("content-length", 0)))
            caller, found, rest = self.path.partition("?")[0].partition(ENDPOINT)
            if not found or rest:
                self.send_error(404)
                return
            body = json.loads(data)
            key = self.headers.get("x-api-key")
            credential = key or self.headers.get("authorization", "")
            headers = {name.lower(): value for name, value in self.headers.items()}
            reply = self.reply_to(Request(caller.strip("/"), body, bool(key), credential, headers))
            if reply is None:
                self.rfile.read()  # This blocks until the CLI hangs up.
            elif isinstance(reply, Error):
                cause = {"type": "error", "error": {"type": reply.type, "message": reply.message}}
                self._send(reply.status, "application/json", json.dumps(cause), reply.headers)
            elif body.get("stream"):
                stream = "".join(
                    f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                    for event in _events(_whole(reply, body["model"]))
                )
                self._send(200, "text/event-stream", stream, reply.headers)
            else:
                whole = json.dumps(_whole(reply, body["model"]))
                self._send(200, "application/json", whole, reply.headers)

    def _send(self, status: int, kind: str, body: str, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        self.send_header("request-id", f"req_{uuid.uuid4().hex}")
        for name, value in {**headers, "content-type": kind, "content-length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())


def _whole(message: Message, model: str) -> dict[str, Any]:
    blocks = [
        {"id": f"toolu_{uuid.uuid4().hex}", **block} if _is_call(block) else block
        for block in message.blocks
    ]
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if any(map(_is_call, blocks)) else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": message.tokens[0],
            "output_tokens": message.tokens[1],
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
        },
    }


def _events(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    usage = whole["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | opening}
    for index, block in enumerate(whole["content"]):
        if _is_call(block):
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": whole["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _is_call(block: Block) -> bool:
    return bool(block["type"] == "tool_use")
