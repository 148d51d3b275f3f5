"""Each hook event, translated into the engine's terms."""

import os
import re
from contextlib import suppress

from truemem.context import render
from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.hosts.base import HookDialect, Sender
from truemem.hosts.health import HealthRecord
from truemem.hosts.hook_protocol import (
    CHANGING_TOOLS,
    MAX_CONTEXT_BYTES,
    OUTSIDE_TOOLS,
    TOOL_EVENTS,
    TOOL_PREFIX,
    HookEvent,
    HookReply,
)
from truemem.hosts.news import held_line, outcome_lines
from truemem.hosts.tool_uses import ToolUse, shell_command, tool_uses
from truemem.models import HostTraits, InstructionFiles

_COMMAND = re.compile(r"\s*+(?:/memory|[/$]truemem)(?:\s++(.*))?", re.DOTALL | re.IGNORECASE)
_SAVING_TOOLS = ("remember", "write_memory")
_ASKED = "The user was asked whether this call may run, because of these memories:"
_WRITE_TIMEOUT = 0.1


def respond(engine: Engine, dialect: HookDialect, event: HookEvent, health: HealthRecord) -> HookReply:
    folder, said_in = conversation_folders(engine, dialect, event, health)
    conversation = _conversation(engine, dialect, event, folder)
    if event.name == "PreToolUse":
        return _before_tool(engine, dialect, conversation, event, health)
    if event.name in TOOL_EVENTS:
        return _after_tool(dialect, conversation, event)
    prompt, sender = event.prompt or "", _sender(dialect, event, health)
    command = _COMMAND.fullmatch(prompt)
    if command and sender is not Sender.HOST:
        return _command(engine, conversation, command[1] or "")
    needs_block = not health.got_block(event.conversation)
    if needs_block:
        # A store that cannot be written may still be read. If not, the next step reports it.
        with suppress(StoreError):
            conversation.compacted(_WRITE_TIMEOUT)
    if event.name != "UserPromptSubmit":
        block = conversation.standing() if needs_block else ""
        return HookReply(block, with_block=bool(block))
    typed = "" if sender is Sender.HOST else dialect.typed_text(prompt)
    # A command's arguments and an agent's task are worth a recall. The host's own notices are not.
    is_task = not typed and (prompt.startswith("/") or bool(event.agent_id or dialect.typed_text(prompt)))
    if typed and said_in != folder and sender is Sender.PERSON:
        engine.observe(typed, project=said_in, session=event.conversation)
    turn = conversation.prompt(
        prompt if is_task else typed, typed=bool(typed) and said_in == folder, requests_only=sender is Sender.SCRIPT
    )
    shown = "\n".join(outcome_lines(turn.outcomes)) if turn.outcomes and engine.settings.toasts else ""
    with_block = "\n".join(filter(None, (turn.standing, turn.addition)))
    # A block that has no room waits for the next prompt.
    if turn.standing and (needs_block or turn.is_first_block) and len(with_block.encode()) <= MAX_CONTEXT_BYTES:
        return HookReply(with_block, shown, faults=turn.notices, with_block=True)
    return HookReply(turn.addition, shown, faults=turn.notices)


def conversation_of(
    engine: Engine, dialect: HookDialect, event: HookEvent, health: HealthRecord, tool: str
) -> Conversation:
    """The conversation for a call to one of our tools. What it saves in an isolated folder stays there."""
    folder, said_in = conversation_folders(engine, dialect, event, health)
    return _conversation(engine, dialect, event, said_in if tool in _SAVING_TOOLS else folder)


def _conversation(engine: Engine, dialect: HookDialect, event: HookEvent, folder: str) -> Conversation:
    # Not every kind of sub-agent is given the host's instruction files.
    instructions = InstructionFiles() if event.agent_id else dialect.instructions
    return engine.conversation(
        event.conversation,
        project=folder,
        subagent=bool(event.agent_id),
        parent=event.session_id if event.agent_id else None,
        traits=HostTraits(MAX_CONTEXT_BYTES, append_only=True, command=dialect.command, instructions=instructions),
    )


def conversation_folders(
    engine: Engine, dialect: HookDialect, event: HookEvent, health: HealthRecord
) -> tuple[str, str]:
    """The folder that the conversation was opened in, wherever its agent has gone since, and where a message is filed.

    They differ in an isolated folder: what is said there stays there, and what is kept there is not sent.
    """
    opened_in = os.environ.get(dialect.folder_variable) if dialect.folder_variable else None
    if not (opened_in or (event.name == "SessionStart" and event.source != "compact")):
        opened_in = health.folder_of(event.session_id)
    if not opened_in:
        health.note_folder(event.session_id, event.cwd)
        return event.cwd, event.cwd
    if opened_in != event.cwd:
        with suppress(StoreError):
            if engine.paused(event.cwd):
                return event.cwd, event.cwd
            if engine.isolated(event.cwd) and engine.project_key(event.cwd) != engine.project_key(opened_in):
                return opened_in, event.cwd
    return opened_in, opened_in


def typed_text(dialect: HookDialect, event: HookEvent, health: HealthRecord) -> str:
    """What a person typed in this event, unless it is our command."""
    is_typed = _sender(dialect, event, health) is Sender.PERSON and not is_command(event)
    return dialect.typed_text(event.prompt or "") if is_typed else ""


def is_command(event: HookEvent) -> bool:
    return _COMMAND.fullmatch(event.prompt or "") is not None


def _sender(dialect: HookDialect, event: HookEvent, health: HealthRecord) -> Sender:
    """Who wrote the prompt. One that the model scheduled for itself may arrive just as if it were typed."""
    if event.prompt is None or event.agent_id or health.is_scheduled(event.prompt):
        return Sender.HOST
    return dialect.sender(event)


def _command(engine: Engine, conversation: Conversation, arguments: str) -> HookReply:
    from truemem.hosts.slash import run_slash

    reply = run_slash(engine, conversation, arguments)
    if reply.prompt is None:
        return HookReply(instead=reply.shown)
    # The user's text is in their own message too, so nothing is lost if a long one is cut here.
    context = reply.prompt.encode()[: MAX_CONTEXT_BYTES - 100].decode(errors="ignore")
    return HookReply(render.update(context), reply.shown)


def _advise(dialect: HookDialect, conversation: Conversation, event: HookEvent, uses: list[ToolUse]) -> HookReply:
    found = [conversation.before_tool(command=use.command, path=use.path, writes=use.writes) for use in uses]
    text = "\n".join(advice.text for advice in found if advice.text)
    held = [advice for advice in found if advice.hold]
    if not held:
        if uses[0].command and dialect.has_passed is None:
            from truemem.memories.findings import fetches

            # Codex tells of no end for a command that it leaves running, though the model reads its output.
            if fetches(uses[0].command):
                conversation.note_fetch()
        return HookReply(text)
    if dialect.can_ask and dialect.sender(event) is Sender.PERSON and all(advice.asks for advice in held):
        # The advice says that the call was not run, which the user has yet to decide.
        rules = [f"- {render.plain(memory.text)}" for advice in found for memory in advice.memories]
        return HookReply(render.update(_ASKED, *rules), question=f"truemem: {held_line(held[0])}")
    return HookReply(shown=held_line(held[0]), instead=text)


def _after_tool(dialect: HookDialect, conversation: Conversation, event: HookEvent) -> HookReply:
    line = shell_command(event)
    if not line:
        return HookReply()
    conversation.note_command(line, passed=bool(dialect.has_passed and dialect.has_passed(event)))
    if dialect.has_passed:
        return HookReply(conversation.known_fix(line, event.error or ""))
    output = event.tool_response if isinstance(event.tool_response, str) else ""
    return HookReply(conversation.known_fix(line, output, has_failed=False))


def _before_tool(
    engine: Engine, dialect: HookDialect, conversation: Conversation, event: HookEvent, health: HealthRecord
) -> HookReply:
    tool, arguments = event.tool_name or "", event.tool_input
    if uses := tool_uses(tool, arguments, event.cwd):
        return _advise(dialect, conversation, event, uses)
    task = arguments.get("prompt")
    if tool in dialect.scheduling_tools:
        health.note_scheduled(str(task))
    if tool in dialect.agent_tools and isinstance(task, str):
        # SubagentStart brings the block, but is not told the task.
        session = f"{event.session_id}/{event.tool_use_id or ''}"
        traits = HostTraits(MAX_CONTEXT_BYTES, instructions=InstructionFiles())
        child = engine.conversation(
            session, project=conversation.project, subagent=True, parent=event.session_id, traits=traits
        )
        turn = child.prompt(task, typed=False)
        recalled = arguments | {"prompt": f"{task}\n\n{turn.addition}"} if turn.addition else None
        return HookReply(tool_input=recalled, faults=turn.notices)
    if re.fullmatch(OUTSIDE_TOOLS, tool) and not tool.startswith(TOOL_PREFIX):
        conversation.note_fetch()
    if not tool.startswith(TOOL_PREFIX) or engine.paused(conversation.project):
        return HookReply()
    # Beside a command hook, the MCP server may not know who is calling, so where that matters we answer here.
    name = tool.removeprefix(TOOL_PREFIX)
    is_guarded = name in CHANGING_TOOLS or (name == "search_memory" and not engine.settings.subagent_mode)
    if not (conversation.is_off or (conversation.subagent and is_guarded)):
        return HookReply()
    from truemem.hosts.tools import call_tool

    return HookReply(instead=call_tool(engine, conversation, name, arguments).text)
