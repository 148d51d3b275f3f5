"""Each hook event, translated into the engine's terms."""

import re
from contextlib import suppress

from truemem.context import render
from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.hosts.base import HookDialect
from truemem.hosts.health import HealthRecord
from truemem.hosts.hook_protocol import MAX_CONTEXT_BYTES, TOOL_PREFIX, HookEvent, HookReply
from truemem.models import HostTraits

_COMMAND = re.compile(r"\s*+(?:/memory|[/$]truemem)(?:\s++(.*))?", re.DOTALL | re.IGNORECASE)
#: The tools that treat a sub-agent differently.
_GUARDED_TOOLS = ("remember", "forget_memory")


def respond(engine: Engine, dialect: HookDialect, event: HookEvent, health: HealthRecord) -> HookReply:
    conversation = engine.conversation(
        event.conversation,
        project=event.cwd,
        subagent=bool(event.agent_id),
        parent=event.session_id if event.agent_id else None,
        traits=HostTraits(MAX_CONTEXT_BYTES, append_only=True, command=dialect.command),
    )
    if event.name == "PreToolUse":
        return _before_tool(engine, dialect, conversation, event, health)
    prompt, is_from_user = event.prompt or "", _is_from_user(event, health)
    command = _COMMAND.fullmatch(prompt)
    if command and is_from_user:
        return _command(engine, conversation, command[1] or "")
    needs_block = not health.got_block(event.conversation)
    if needs_block:
        # A store that cannot be written may still be read. If not, the next step reports it.
        with suppress(StoreError):
            conversation.compacted()
    if event.name != "UserPromptSubmit":
        block = conversation.standing() if needs_block else ""
        return HookReply(block, with_block=bool(block))
    typed = typed_text(dialect, event, health)
    # A command's arguments and an agent's task are worth a recall. The host's own notices are not.
    is_task = not typed and (prompt.startswith("/") or not is_from_user)
    turn = conversation.prompt(prompt if is_task else typed, typed=bool(typed))
    with_block = "\n".join(filter(None, (turn.standing, turn.addition)))
    # A block that has no room waits for the next prompt.
    if turn.standing and (needs_block or turn.is_first_block) and len(with_block.encode()) <= MAX_CONTEXT_BYTES:
        return HookReply(with_block, faults=turn.notices, with_block=True)
    return HookReply(turn.addition, faults=turn.notices)


def typed_text(dialect: HookDialect, event: HookEvent, health: HealthRecord) -> str:
    """What a person typed in this event, unless it is our command."""
    prompt = event.prompt or ""
    return dialect.typed_text(prompt) if _is_from_user(event, health) and not _COMMAND.fullmatch(prompt) else ""


def _is_from_user(event: HookEvent, health: HealthRecord) -> bool:
    """Whether a person wrote the prompt. One that the model scheduled for itself arrives just as if it were typed."""
    return not (event.agent_id or health.is_scheduled(event.prompt or ""))


def _command(engine: Engine, conversation: Conversation, arguments: str) -> HookReply:
    from truemem.hosts.slash import run_slash

    reply = run_slash(engine, conversation, arguments)
    if reply.prompt is None:
        return HookReply(instead=reply.shown)
    # The user's text is in their own message too, so nothing is lost if a long one is cut here.
    context = reply.prompt.encode()[: MAX_CONTEXT_BYTES - 100].decode(errors="ignore")
    return HookReply(render.update(context), reply.shown)


def _before_tool(
    engine: Engine, dialect: HookDialect, conversation: Conversation, event: HookEvent, health: HealthRecord
) -> HookReply:
    tool, arguments = event.tool_name or "", event.tool_input
    task = arguments.get("prompt")
    if tool in dialect.scheduling_tools:
        health.note_scheduled(str(task))
    if tool in dialect.agent_tools and isinstance(task, str):
        # SubagentStart brings the block, but is not told the task.
        session = f"{event.session_id}/{event.tool_use_id or ''}"
        child = engine.conversation(
            session, project=event.cwd, subagent=True, parent=event.session_id, traits=HostTraits(MAX_CONTEXT_BYTES)
        )
        turn = child.prompt(task, typed=False)
        recalled = arguments | {"prompt": f"{task}\n\n{turn.addition}"} if turn.addition else None
        return HookReply(tool_input=recalled, faults=turn.notices)
    if not tool.startswith(TOOL_PREFIX) or engine.paused(event.cwd):
        return HookReply()
    # The MCP server cannot tell who is calling, so the calls where that matters are answered here.
    name = tool.removeprefix(TOOL_PREFIX)
    is_guarded = name in _GUARDED_TOOLS or (name == "search_memory" and not engine.settings.subagent_mode)
    if not (conversation.is_off or (conversation.subagent and is_guarded)):
        return HookReply()
    from truemem.hosts.tools import call_tool

    return HookReply(instead=call_tool(engine, conversation, name, arguments).text)
