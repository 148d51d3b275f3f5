"""Asking an MCP client for its roots, and its user for a yes or no, in either era of the protocol.

Before 2026-07-28 the server sends a request and waits. Since then it ends the call with the question, and the client
repeats the call with the answer, so whatever precedes a question must be safe to do twice.
"""

from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from truemem.log import log

_ROOTS_SECONDS = 5
#: Some clients accept a form with no fields without showing it, so consent takes a field that starts unticked.
_FORM = {
    "type": "object",
    "properties": {"save": {"type": "boolean", "title": "Save it", "default": False}},
    "required": ["save"],
}
_Answer = TypeVar("_Answer", types.ListRootsResult, types.ElicitResult)


class InputNeededError(Exception):
    """The call must end with `result`, and will be repeated."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Questions:
    """Asks the questions of one call."""

    def __init__(self, context: ServerRequestContext[Any], params: types.InputResponseRequestParams) -> None:
        self._context = context
        self._able = context.session.client_capabilities or types.ClientCapabilities()
        self._answers = params.input_responses or {}
        #: A repeated call brings only the latest answer, so the root travels in the call's state. "" is no root.
        self._root = params.request_state

    async def root(self) -> Path | None:
        """The first of the client's roots that is a folder here."""
        if self._root is None and self._able.roots is not None:
            answer = await self._ask("roots", types.ListRootsRequest(), types.ListRootsResult, _ROOTS_SECONDS)
            paths = [url2pathname(urlsplit(str(root.uri)).path) for root in answer.roots] if answer else []
            self._root = next((path for path in paths if Path(path).is_dir()), "")
        return Path(self._root) if self._root else None

    async def confirm(self, question: str) -> bool:
        """Ask the user for a yes. False too if the client cannot ask."""
        forms = self._able.elicitation
        if forms is None or (forms.form is None and forms.url is not None):
            return False
        request = types.ElicitRequest(params=types.ElicitRequestFormParams(message=question, requested_schema=_FORM))
        answer = await self._ask("confirm", request, types.ElicitResult, None)
        return answer is not None and answer.action == "accept" and (answer.content or {}).get("save") is True

    async def _ask(
        self, key: str, request: types.ListRootsRequest | types.ElicitRequest, kind: type[_Answer], wait: float | None
    ) -> _Answer | None:
        if self._context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            if key not in self._answers:
                state = {} if self._root is None else {"request_state": self._root}
                raise InputNeededError(
                    types.InputRequiredResult.model_validate({"input_requests": {key: request}} | state)
                )
            answer = self._answers[key]
            return answer if isinstance(answer, kind) else None
        try:
            metadata = ServerMessageMetadata(related_request_id=self._context.request_id)
            return await self._context.session.send_request(request, kind, wait, metadata)
        except (MCPError, ValueError) as error:
            log.warning("the MCP client did not answer %s", request.method, exc_info=error)
            return None
