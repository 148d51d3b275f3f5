"""The MCP server's standard streams. Hooks are answered straight from them, and all else passes to the SDK.

The SDK takes about 3 ms to carry a call there and back, which is several times what most hooks need.
"""

import io
import os
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from truemem.files import decode_json, encode_json
from truemem.hosts.hook_protocol import HOOK_TOOL

#: From protocol 2026-07-28 on, each request names its version, and each result its type.
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_HOOK_NAME = f'"{HOOK_TOOL}"'.encode()


class _CallParameters(msgspec.Struct, rename={"meta": "_meta"}):
    name: str
    arguments: dict[str, Any] = {}
    meta: dict[str, Any] = {}


class _CallRequest(msgspec.Struct):
    id: int | str
    method: str
    params: _CallParameters


class Wire(io.TextIOBase):
    """A text stream of the client's messages, without the calls that `answer_hook` has answered."""

    def __init__(self, answer_hook: Callable[[Mapping[str, Any], Mapping[str, Any]], str]) -> None:
        self._answer_hook = answer_hook
        self._lock = threading.Lock()
        self._incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        # A child or a stray print must not touch the protocol.
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        while True:
            line = self._incoming.readline()
            request = _hook_call(line)
            if request is None:
                return line.decode(errors="replace")
            text = self._answer_hook(request.params.arguments, request.params.meta)
            result: dict[str, Any] = {"content": [{"type": "text", "text": text}], "isError": False}
            if _VERSION_KEY in request.params.meta:
                result["resultType"] = "complete"
            self.write(encode_json({"jsonrpc": "2.0", "id": request.id, "result": result}).decode() + "\n")

    def write(self, text: str, /) -> int:
        """Send whole lines, at once."""
        with self._lock:
            self._outgoing.write(text.encode())
            self._outgoing.flush()
        return len(text)


def _hook_call(line: bytes) -> _CallRequest | None:
    if _HOOK_NAME not in line:
        return None
    try:
        request = decode_json(line, _CallRequest)
    except ValueError:
        return None
    return request if (request.method, request.params.name) == ("tools/call", HOOK_TOOL) else None
