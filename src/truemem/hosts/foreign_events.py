"""What is done at each hook event of Gemini CLI and Cursor."""

from contextlib import suppress

from msgspec.structs import replace

from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.hosts import hook_events, unsent
from truemem.hosts.base import HookDialect
from truemem.hosts.health import HealthRecord
from truemem.hosts.hook_formats import FORMATS, ForeignEvent, ForeignReply
from truemem.hosts.hook_protocol import MAX_CONTEXT_BYTES, TOOL_PREFIX, HookEvent, HookReply
from truemem.hosts.news import held_line
from truemem.hosts.quick_hook import await_detached
from truemem.hosts.tool_calls import HookedCall
from truemem.models import HostTraits


class _AfterBlock(HealthRecord):
    """The record as it will be once the block that goes with this prompt is through."""

    def got_block(self, conversation: str) -> bool:
        return True


class ForeignResponder:
    def __init__(self, engine: Engine, host: str, dialect: HookDialect, health: HealthRecord) -> None:
        self._engine, self._host, self._dialect, self._health = engine, host, dialect, health
        self._home = str(engine.config.home)

    def respond(self, foreign: ForeignEvent, *, detached: bool) -> ForeignReply:
        """The answer to an event. `detached` says that the host has had one, so the event is only noted."""
        event, call = foreign.event, foreign.call
        if call and not call.our_tool:
            return self._around_tool(foreign, call, detached=detached)
        await_detached()
        if call:
            ours = replace(event, tool_name=TOOL_PREFIX + call.our_tool, tool_input=call.arguments)
            return ForeignReply(HookReply() if call.is_over else self._respond(ours))
        if event.name == "UserPromptSubmit":
            return ForeignReply(self._prompt(event))
        unsent.prune(self._home, self._host)
        return ForeignReply(self._respond(event) if foreign.name in FORMATS[self._host].block_events else HookReply())

    def _respond(self, event: HookEvent, health: HealthRecord | None = None) -> HookReply:
        return hook_events.respond(self._engine, self._dialect, event, health or self._health)

    def _prompt(self, event: HookEvent) -> HookReply:
        block = ""
        if not FORMATS[self._host].block_events and not self._health.got_block(event.conversation):
            # Asked for apart from the prompt, the block has its full size. A fault is met again by the prompt.
            with suppress(StoreError):
                block = self._respond(replace(event, name="SessionStart", source="resume", prompt=None)).context
        reply = self._respond(event, _AfterBlock(self._health.folder, self._engine.config.paused) if block else None)
        if reply.instead:
            return reply
        context = _joined(block, self._take_unsent(event), reply.context)
        return reply._replace(context=context, with_block=reply.with_block or bool(block))

    def _around_tool(self, foreign: ForeignEvent, call: HookedCall, *, detached: bool) -> ForeignReply:
        event = foreign.event
        folder, _ = hook_events.conversation_folders(self._engine, self._dialect, event, self._health)
        traits = HostTraits(
            MAX_CONTEXT_BYTES, append_only=True, command=self._dialect.command, instructions=self._dialect.instructions
        )
        conversation = self._engine.conversation(event.conversation, project=folder, traits=traits)
        if call.fetches:
            conversation.note_fetch()
        if call.command and call.is_over:
            conversation.note_command(call.command, passed=foreign.passed)
        if detached:
            return ForeignReply(HookReply())
        text = ""
        if call.needs_advice:
            advice = conversation.before_tool(command=call.command or None, path=call.path or None, writes=call.writes)
            if advice.hold and not call.is_over:
                shown = held_line(advice) if self._engine.settings.toasts or advice.asks else ""
                return ForeignReply(HookReply(shown=shown, instead=advice.text), advice.asks)
            text = advice.text
        if call.is_over:
            fix = conversation.known_fix(call.command, call.failure)
            return ForeignReply(HookReply(_joined(self._take_unsent(event), text, fix)))
        if text:
            unsent.keep(self._home, self._host, event.session_id, text)
        return ForeignReply(HookReply())

    def _take_unsent(self, event: HookEvent) -> str:
        text = unsent.take(self._home, self._host, event.session_id)
        conversation = self._engine.conversation(event.conversation, project=event.cwd)
        # Memory may have been paused or switched off since.
        if text and (self._engine.paused(event.cwd) or conversation.is_off):
            return ""
        return text


def _joined(*parts: str) -> str:
    return "\n".join(filter(None, parts))
