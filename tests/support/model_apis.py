"""A scripted model behind Anthropic's Messages API and OpenAI's Responses API, which records what it is sent."""

import json
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.model_server import MODEL, Json, Reply, Text, ToolCall


@dataclass(frozen=True)
class ApiRequest:
    body: Json
    headers: Mapping[str, str]

    @property
    def text(self) -> str:
        """All that the model reads, but for the definitions of tools."""
        items = [item for item in self.body.get("input", []) if "tools" not in item]
        return "\n".join(_strings([self.body.get("system"), self.body.get("messages"), items]))

    @property
    def tools(self) -> list[str]:
        """The tools that the model can call without first searching for them."""
        names = []
        # Codex sends them as items of the conversation.
        for tool in (tool for item in (self.body, *self.body.get("input", [])) for tool in item.get("tools", [])):
            if "tools" in tool:
                names += [f"{tool['name']}__{inner['name']}" for inner in tool["tools"]]
            elif not tool.get("defer_loading"):
                names.append(tool.get("name", ""))
        return names


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class ApiServer:
    """Plays a script on 127.0.0.1. It is also the host's proxy, which forwards nothing and lists it in `strays`."""

    def __init__(self) -> None:
        self.requests: list[ApiRequest] = []
        self.strays: list[str] = []
        #: Every request since the start, where `requests` leaves out those without tools.
        self.received: list[ApiRequest] = []
        #: The answer to those.
        self.side_reply = Text("A side request, such as for a title.")
        #: A status and a message with which to fail every request.
        self.failure: tuple[int, str] | None = None
        #: Asked before the script, and may pass by returning None.
        self.responder: Callable[[ApiRequest], Reply | None] = lambda request: None
        self._replies: deque[Reply] = deque()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def script(self, replies: Iterable[Reply]) -> None:
        self.requests, self._replies = [], deque(replies)

    def answer(self, request: ApiRequest) -> Reply:
        if not request.tools or "format" in request.body.get("text", {}):
            return self.side_reply
        self.requests.append(request)
        return self.responder(request) or (self._replies.popleft() if self._replies else Text("OK."))

    def close(self) -> None:
        self._http.shutdown()
        self._http.server_close()


def _messages_events(reply: Reply) -> list[Json]:
    if isinstance(reply, ToolCall):
        block = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(8)}", "name": reply.name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(dict(reply.args))}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}, "end_turn"
    usage = {"input_tokens": reply.prompt_tokens, "output_tokens": 5}
    message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant", "model": MODEL}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses_events(reply: Reply) -> list[Json]:
    item: Json
    if isinstance(reply, Text):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
    elif reply.name in ("apply_patch", "exec"):
        (text,) = reply.args.values()
        item = {"type": "custom_tool_call", "name": reply.name, "input": text}
    else:
        namespace, _, name = reply.name.rpartition("__")
        item = {"type": "function_call", "name": name, "arguments": json.dumps(dict(reply.args))}
        item |= {"namespace": namespace} if namespace else {}
    if isinstance(reply, ToolCall):
        item["call_id"] = f"call_{secrets.token_hex(8)}"
    usage = {"input_tokens": reply.prompt_tokens, "output_tokens": 5, "total_tokens": reply.prompt_tokens + 5}
    response = {"id": f"resp_{secrets.token_hex(8)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _handler_for(model: ApiServer) -> type[BaseHTTPRequestHandler]:
    class ApiHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            encode = {"/v1/messages": _messages_events, "/v1/responses": _responses_events}.get(self.path.split("?")[0])
            if encode is None:
                self.refuse()
                return
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            request = ApiRequest(body, {name.lower(): value for name, value in self.headers.items()})
            model.received.append(request)
            if model.failure:
                status, message = model.failure
                error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
                self.send(status, "application/json", json.dumps(error, indent=2))
                return
            events = encode(model.answer(request))
            stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
            self.send(200, "text/event-stream", stream)

        def send(self, status: int, content_type: str, text: str) -> None:
            payload = text.encode()
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("content-type", content_type)
                self.send_header("content-length", str(len(payload)))
                self.end_headers()
                self.wfile.write(payload)

        def refuse(self) -> None:
            # A request for a bare path was meant for this server, and would not have left the machine.
            if not self.path.startswith("/"):
                model.strays.append(f"{self.command} {self.path}")
            with suppress(ConnectionError):
                self.send_error(403)

        do_GET = do_HEAD = do_PUT = do_CONNECT = refuse

        def log_message(self, format: str, *args: Any) -> None:
            """Stay quiet."""

    return ApiHandler
