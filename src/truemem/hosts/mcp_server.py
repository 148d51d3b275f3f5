"""`truemem mcp`: the table of tools and the standing block, for any MCP client, over stdio.

In Claude Code and Codex it answers the hooks too.
"""

import asyncio
import os
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar, cast
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from truemem.capture import extract
from truemem.context import render
from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import TrueMemError
from truemem.hosts import tools
from truemem.hosts.hook_protocol import CHANGING_TOOLS, DIRECT_TOOLS
from truemem.hosts.mcp_wire import Wire
from truemem.hosts.news import change_lines
from truemem.hosts.served_hooks import ServedHooks
from truemem.log import log
from truemem.models import HostTraits, InstructionFiles, Memory, Scope
from truemem.text.display import limits, scope_words
from truemem.version import __version__

_ROOTS_SECONDS = 5
#: Some clients accept a form with no fields without showing it, so consent takes a field that starts unticked.
_FORM = {
    "type": "object",
    "properties": {"save": {"type": "boolean", "title": "Save it", "default": False}},
    "required": ["save"],
}
_Answer = TypeVar("_Answer", types.ListRootsResult, types.ElicitResult)
STANDING_URI = "truemem://standing"
INSTRUCTIONS = (
    "truemem is this user's memory across conversations and projects. "
    f"If you have not been given a truemem block, read the resource {STANDING_URI} before you start. "
    "Call `search_memory` when earlier decisions or facts may matter, "
    "and `remember` when the user states a lasting rule, preference, decision or project fact."
)
_TIMEOUT = 5
#: We cannot tell which files an unknown client sends.
_TRAITS = HostTraits(attached=False, instructions=InstructionFiles())
_IDLE_SECONDS = 30
_BUSY_SECONDS = 0.2
_SAMPLE = "We decided to never use var in this project."
_Context = ServerRequestContext[Any]


class InputNeededError(Exception):
    """The call must end with `result`, and will be repeated."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Questions:
    """Asks the client for its roots, and its user for a yes or no, during one call.

    Before protocol 2026-07-28 the server sends a request and waits. Since then it ends the call with the question, and
    the client repeats the call with the answer, so whatever precedes a question must be safe to do twice.
    """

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


def serve(project: Path | None, heard: Callable[[], None]) -> None:
    """Serve until the client closes stdin. `heard` is called at each hook and each call of a tool."""
    with Engine(source="mcp", timeout=_TIMEOUT) as engine:
        try:
            asyncio.run(_MemoryServer(engine, project, heard).run())
        except* OSError as group:
            # The SDK's tasks wrap the fault of a stream, which the command can put in words.
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise error from None


class _MemoryServer:
    def __init__(self, engine: Engine, project: Path | None, heard: Callable[[], None]) -> None:
        self._engine, self._heard = engine, heard
        self._project = project
        self._session = f"mcp-{uuid.uuid4()}"
        self._hooks = ServedHooks(engine)
        #: Set once a client has shown that it means to use us, unlike doctor.
        self._in_use = asyncio.Event()

    async def run(self) -> None:
        server: Server[Any] = Server(
            "truemem",
            version=__version__,
            instructions=self._instructions(),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
        )
        # The SDK's only default middleware reports each request to OpenTelemetry.
        server.middleware.clear()
        maintenance = asyncio.create_task(self._maintain())
        wire = anyio.wrap_file(cast(IO[str], Wire(partial(self._answer_hook, asyncio.get_running_loop()))))
        try:
            async with stdio_server(wire, wire) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            maintenance.cancel()
            self._hooks.close()

    def _answer_hook(self, loop: asyncio.AbstractEventLoop, arguments: tools.Arguments, meta: Mapping[str, Any]) -> str:
        self._heard()
        output = self._hooks.answer(arguments, meta)
        if not self._in_use.is_set():
            loop.call_soon_threadsafe(self._in_use.set)
        return output

    def _instructions(self) -> str:
        """The server's instructions. They are fixed before the client names its roots, so a block needs --project."""
        if self._project:
            try:
                return f"{INSTRUCTIONS}\n\n{self._standing(self._project)}".strip()
            except TrueMemError as error:
                log.warning("the MCP instructions go without memory: %s", error)
        return INSTRUCTIONS

    async def _maintain(self) -> None:
        await self._in_use.wait()
        await asyncio.to_thread(self._warm_up)
        more = True
        while True:
            await asyncio.sleep(_BUSY_SECONDS if more else _IDLE_SECONDS)
            more = False
            with suppress(TrueMemError):
                more = await asyncio.to_thread(self._engine.maintain)

    def _warm_up(self) -> None:
        """Capture and search once, saving nothing. That loads the index, and starts the embedding model."""
        with suppress(TrueMemError):
            if not self._engine.paused():
                extract(_SAMPLE)
                self._engine.search(_SAMPLE, limit=1)

    def _conversation(self, folder: Path | None) -> Conversation:
        return self._engine.conversation(self._session, project=folder, traits=_TRAITS)

    def _standing(self, folder: Path | None) -> str:
        """The block, built anew each time because one server outlives many conversations."""
        conversation = self._conversation(folder)
        conversation.compacted()
        return conversation.standing()

    async def _folder(self, questions: Questions) -> Path | None:
        return self._project or await questions.root() or _starting_folder()

    async def _list_tools(self, context: _Context, params: object) -> types.ListToolsResult:
        self._in_use.set()
        return types.ListToolsResult(tools=list(map(_described, tools.TOOLS)))

    async def _call_tool(
        self, context: _Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        self._in_use.set()
        self._heard()
        arguments, meta = params.arguments or {}, params.meta or {}
        try:
            questions = Questions(context, params)
            if caller := await self._hooks.caller(params.name, meta):
                result = await self._run_and_show(caller, questions, params.name, arguments)
            else:
                conversation = self._conversation(await self._folder(questions))
                result = await self._run_tool(conversation, questions, params.name, arguments)
        except InputNeededError as needed:
            return needed.result
        except TrueMemError as error:
            result = tools.failure(str(error))
        return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.is_error)

    async def _run_and_show(
        self, conversation: Conversation, questions: Questions, name: str, arguments: tools.Arguments
    ) -> tools.ToolResult:
        """Run a tool, and have the hook that follows it tell the user what it changed."""
        if name not in CHANGING_TOOLS:
            return await self._run_tool(conversation, questions, name, arguments)
        since = await asyncio.to_thread(self._engine.last_change)
        result = await self._run_tool(conversation, questions, name, arguments)
        await asyncio.to_thread(self._show_changes, conversation, since)
        return result

    def _show_changes(self, conversation: Conversation, since: int) -> None:
        with suppress(TrueMemError):
            if self._engine.settings.toasts:
                events = self._engine.events(project=conversation.project, since=since)
                # What the user confirmed in a dialog has no session.
                ours = [event for event in events if event.session in (conversation.session, None)]
                self._hooks.show(conversation.session, "\n".join(change_lines(self._engine, ours)))

    async def _run_tool(
        self, conversation: Conversation, questions: Questions, name: str, arguments: tools.Arguments
    ) -> tools.ToolResult:
        approved = False
        if what := await asyncio.to_thread(tools.needs_approval, name, arguments):
            await asyncio.to_thread(conversation.require_active)
            approved = await questions.confirm(
                await asyncio.to_thread(self._note_question, conversation, arguments, what)
            )
        result = await asyncio.to_thread(
            tools.call_tool, self._engine, conversation, name, arguments, approved=approved
        )
        if result.candidate is None:
            return result
        replaces = str(arguments.get("replaces") or "")
        if not await questions.confirm(await asyncio.to_thread(self._question, result.candidate, replaces)):
            return result
        return await asyncio.to_thread(self._accept, conversation, result.candidate, replaces)

    def _note_question(self, conversation: Conversation, arguments: tools.Arguments, what: str) -> str:
        topic, summary = (render.plain(str(arguments.get(name)), 80) for name in ("topic", "summary"))
        project = conversation.project
        is_local = project and (arguments.get("scope") == Scope.PROJECT or self._engine.isolated(project))
        place = "this project" if is_local else "all projects"
        return f'The note "{topic}" ({summary}) holds {what}. Save it as it is, in plain text, for {place}?'

    def _question(self, candidate: Memory, replaces: str) -> str:
        instead = f', in place of "{render.plain(self._engine.find(replaces).text)}"' if replaces else ""
        where = render.plain(", ".join([scope_words(candidate), *limits(candidate)]))
        return f'Remember "{render.plain(candidate.text)}" for {where}{instead}?'

    def _accept(self, conversation: Conversation, candidate: Memory, replaces: str) -> tools.ToolResult:
        outcome = self._engine.accept(candidate.id)
        # A candidate does not record what it was meant to replace.
        old = self._engine.find(replaces) if replaces else None
        if old and old.id not in {memory.id for memory in (outcome.memory, *outcome.replaced)}:
            again = self._engine.remember(
                candidate.text,
                kind=candidate.kind,
                scope=candidate.scope,
                project=conversation.project,
                replaces=old.id,
                paths=candidate.paths,
                commands=candidate.commands,
                until=candidate.until,
            )
            outcome = replace(outcome, replaced=(*outcome.replaced, *again.replaced))
        return tools.remembered(conversation, outcome)

    async def _list_resources(self, context: _Context, params: object) -> types.ListResourcesResult:
        about = "The user's standing rules and memories for this project, and the index of their notes"
        standing = types.Resource(name="standing", uri=STANDING_URI, description=about, mime_type="text/markdown")
        return types.ListResourcesResult(resources=[standing])

    async def _list_templates(self, context: _Context, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def _read_resource(
        self, context: _Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        if params.uri != STANDING_URI:
            raise MCPError(types.INVALID_PARAMS, f"the only resource is {STANDING_URI}")
        try:
            text = await asyncio.to_thread(self._standing, await self._folder(Questions(context, params)))
        except InputNeededError as needed:
            return needed.result
        except TrueMemError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error
        contents = types.TextResourceContents(uri=STANDING_URI, mime_type="text/markdown", text=text)
        return types.ReadResourceResult(contents=[contents])


def _described(tool: tools.Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        destructive_hint=tool.destructive,
        idempotent_hint=tool.idempotent,
        open_world_hint=False,
    )
    # Claude Code sends only the name of any other tool, until the model searches for it.
    meta = {"anthropic/alwaysLoad": True} if tool.name in DIRECT_TOOLS else None
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints, _meta=meta
    )


def _starting_folder() -> Path | None:
    """The folder that we were started in, unless it is the home or the root, as when no project is open."""
    try:
        folder = Path(os.environ.get("CLAUDE_PROJECT_DIR") or ".").resolve()
    except FileNotFoundError:
        return None
    return None if folder in (Path.home().resolve(), folder.parent) else folder
