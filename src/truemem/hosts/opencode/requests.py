"""The requests that the shim sends to the bridge, and carrying them out. Fields that we do not know are ignored."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from truemem.capture import extract
from truemem.context import render
from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import InputError, TrueMemError
from truemem.hosts.background import IdleWork
from truemem.hosts.health import Mark
from truemem.hosts.opencode.presence import Presence, health
from truemem.hosts.opencode.settings import PROTOCOL, SLASH_NAME
from truemem.hosts.opencode.typed_text import command_templates, typed_text
from truemem.hosts.slash import CONSOLIDATE_AFTER_COMPACTION, run_slash
from truemem.hosts.tool_uses import opencode_tool_uses
from truemem.hosts.tools import call_tool, needs_approval
from truemem.models import HostTraits, InstructionFiles
from truemem.paths import from_variable, opencode_config_folder
from truemem.text.display import escape

REINSTALL = "run `truemem install opencode` and restart OpenCode"
Reply = dict[str, Any]
#: Seconds that a tool or command waits for another writer. A prompt gives up much sooner by itself.
_TIMEOUT = 3
_SAMPLE = "We decided to keep the invoices in one table."
_RELAY = (
    "The /memory command has been carried out; call no tool for it. If it is the user's last message, show its result:"
)
#: OpenCode's tools that read nothing from outside the machine. Any other may, as the web's and MCP servers' do.
_LOCAL_TOOLS = (
    "apply_patch bash edit glob grep invalid list ls lsp multiedit patch plan_enter plan_exit question read shell "
    "skill subagent task todoread todowrite write"
)
_SLASH = re.compile(rf"/{SLASH_NAME}(?:\s+(.*))?", re.DOTALL)


class _BridgeRequest(msgspec.Struct, tag_field="op", tag=str.lower):
    pass


class Hello(_BridgeRequest):
    """The first line. Doctor sends it without a host."""

    protocol: int
    host: str | None = None
    #: The host is OpenCode 2's background service.
    service: bool = False


class Probe(_BridgeRequest):
    """Doctor's round trip."""


class InConversation(_BridgeRequest, kw_only=True):
    session: str
    directory: str
    subagent: bool = False
    parent: str | None = None


class Prompt(InConversation):
    text: str
    typed: bool = True


class Standing(InConversation):
    pass


class Compact(InConversation):
    pass


class SlashCommand(InConversation, tag="command"):
    """`/memory`, where the host lets it skip the model. `text` holds the arguments."""

    text: str


class ToolCall(InConversation, tag="tool"):
    name: str
    arguments: Any = None
    approved: bool = False


class BeforeTool(InConversation, tag="before"):
    """One of the host's own tools is about to run. `arguments` holds those that name a command or files."""

    name: str
    arguments: dict[str, str] = {}


class CommandRun(InConversation, tag="ran"):
    command: str
    status: int | None = None
    #: What it printed, if it failed.
    output: str = ""


ConversationRequest = Prompt | Standing | Compact | SlashCommand | ToolCall | BeforeTool | CommandRun
Request = Hello | Probe | ConversationRequest


def parse_request(fields: dict[str, Any]) -> Request:
    try:
        request: Request = msgspec.convert(fields, Request)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"the plugin sent a request that this truemem does not know; {REINSTALL}") from error
    return request


class Handler:
    def __init__(self) -> None:
        self._engine = Engine(source="opencode", timeout=_TIMEOUT)
        self._health = health()
        self._host: str | None = None
        self._presence: Presence | None = None
        self._refusal: str | None = None
        self._idle_work: IdleWork | None = None

    def handle(self, fields: dict[str, Any]) -> Reply:
        if self._refusal:
            raise InputError(self._refusal)
        try:
            request = parse_request(fields)
        except InputError:
            self._health.mark(Mark.MISUNDERSTOOD)
            raise
        self._stay_present()
        match request:
            case Hello():
                return self._hello(request)
            case Probe():
                self._warm_up()
                return {}
        if self._idle_work:
            self._idle_work.heard()
        return self._in_conversation(request)

    def _in_conversation(self, request: ConversationRequest) -> Reply:
        conversation = self._engine.conversation(
            request.session,
            project=request.directory,
            subagent=request.subagent,
            parent=request.parent,
            traits=HostTraits(instructions=_instructions(self._host)),
        )
        match request:
            case Prompt():
                return self._prompt(conversation, request)
            case Standing():
                self._health.mark(Mark.ASKED)
                return {"standing": conversation.standing()}
            case Compact():
                return self._compact(conversation, request)
            case SlashCommand():
                return self._command(conversation, request.text)
            case ToolCall():
                return self._tool(conversation, request)
            case BeforeTool():
                return _before_tool(conversation, request)
            case CommandRun():
                conversation.note_command(request.command, passed=request.status == 0)
                fix = conversation.known_fix(request.command, request.output) if request.status else ""
                return {"advice": fix} if fix else {}

    def maintain(self) -> bool:
        """Do one slice of background work. True if more is left."""
        self._stay_present()
        return self._presence is not None and self._engine.maintain()

    def close(self) -> None:
        if self._presence:
            self._presence.remove()
        self._engine.close()

    def _stay_present(self) -> None:
        if self._presence:
            self._presence.renew()

    def _hello(self, request: Hello) -> Reply:
        if request.protocol != PROTOCOL:
            self._refusal = f"the plugin comes from another version of truemem; {REINSTALL}"
            raise InputError(self._refusal)
        if request.host:
            self._host = request.host
            self._idle_work = self._idle_work or IdleWork()
            self._presence = Presence(service=request.service)
            self._presence.renew()
            self._health.mark(Mark.LOADED)
            self._health.mark(Mark.NEWS)
            # While the host starts, load what the first prompts need. They report any fault.
            with suppress(TrueMemError):
                self._warm_up()
        return {}

    def _warm_up(self) -> None:
        """Capture and search once, saving nothing."""
        extract(_SAMPLE)
        self._engine.search(_SAMPLE, limit=1)

    def _prompt(self, conversation: Conversation, request: Prompt) -> Reply:
        self._health.mark(Mark.HEARD)
        typed = self._typed(request)
        if command := _SLASH.fullmatch(typed):
            return self._command(conversation, command[1] or "")
        turn = conversation.prompt(typed or request.text, typed=bool(typed))
        if turn.outcomes:
            self._health.mark(Mark.NEWS)
        reply = {"standing": turn.standing, "addition": turn.addition}
        return reply | {"fault": " ".join(f"{notice}." for notice in turn.notices)} if turn.notices else reply

    def _typed(self, request: Prompt) -> str:
        if request.subagent or not request.typed:
            return ""
        # OpenCode 1 tells the shim which messages are expanded commands. OpenCode 2 does not.
        templates = [] if self._host == "opencode-1" else command_templates(Path(request.directory))
        return typed_text(request.text, templates)

    def _compact(self, conversation: Conversation, request: Compact) -> Reply:
        reply = {"standing": conversation.standing()}
        conversation.compacted()
        active = not (request.subagent or self._engine.paused(request.directory) or conversation.is_off)
        if active and self._engine.notes_context.consolidate_on_compact:
            reply["consolidation"] = CONSOLIDATE_AFTER_COMPACTION
        return reply

    def _command(self, conversation: Conversation, arguments: str) -> Reply:
        reply = run_slash(self._engine, conversation, arguments)
        if reply.prompt:
            self._health.mark(Mark.NEWS)
        return {
            "shown": reply.shown,
            "addition": reply.prompt or render.update(_RELAY, escape(reply.shown)),
            "needsModel": bool(reply.prompt),
        }

    def _tool(self, conversation: Conversation, request: ToolCall) -> Reply:
        arguments = {} if request.arguments is None else request.arguments
        reason = None if request.approved else needs_approval(request.name, arguments)
        if reason:
            # With memory off there is nothing to approve, and the call says so.
            with suppress(TrueMemError):
                conversation.require_active()
                return {"approval": reason}
        result = call_tool(self._engine, conversation, request.name, arguments, approved=request.approved)
        if request.name in ("remember", "forget_memory"):
            self._health.mark(Mark.NEWS)
        return {"text": result.text}


def _before_tool(conversation: Conversation, request: BeforeTool) -> Reply:
    if request.name not in _LOCAL_TOOLS.split():
        conversation.note_fetch()
        return {}
    uses = opencode_tool_uses(request.name, request.arguments)
    found = [conversation.before_tool(command=use.command, path=use.path, writes=use.writes) for use in uses]
    text = "\n".join(advice.text for advice in found if advice.text)
    return {"advice": text, "hold": any(each.hold for each in found), "asks": any(each.asks for each in found)}


def _instructions(host: str | None) -> InstructionFiles:
    """What OpenCode itself sends. Only version 1 falls back on Claude Code's files."""
    of_project = ["AGENTS.md"]
    of_user = [from_variable("OPENCODE_CONFIG_DIR", opencode_config_folder()) / "AGENTS.md"]
    if host == "opencode-1" and not any(name.startswith("OPENCODE_DISABLE_CLAUDE_CODE") for name in os.environ):
        of_project.append("CLAUDE.md")
        of_user.append(Path.home() / ".claude" / "CLAUDE.md")
    if "OPENCODE_DISABLE_PROJECT_CONFIG" in os.environ:
        return InstructionFiles((), tuple(of_user))
    return InstructionFiles((tuple(of_project),), tuple(of_user))
