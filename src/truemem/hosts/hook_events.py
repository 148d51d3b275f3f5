"""Each hook event, translated into the engine's terms.

What a hook adds stays in the host's history and cannot be replaced. So the standing block is sent once, and when the
engine builds it anew, only the lines that are new follow.
"""

import re
from contextlib import suppress
from dataclasses import replace

from truemem.context import render
from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.flows.conversation import Conversation
from truemem.hosts.hook_protocol import AGENT_TOOLS, MAX_CONTEXT_BYTES, SCHEDULING_TOOLS, TOOL_PREFIX, Event, Reply
from truemem.hosts.hook_records import HookRecords, Memo, digest
from truemem.hosts.typed_text import typed_in_claude_code, typed_in_codex

_TYPED = {"claude-code": typed_in_claude_code, "codex": typed_in_codex}
#: Claude Code keeps /memory for itself, and Codex's prompt lets no command of ours through but a `$` mention.
_COMMAND = re.compile(r"\s*+(?:/memory|[/$]truemem)(?:\s++(.*))?", re.DOTALL | re.IGNORECASE)
_COMMAND_NAMES = {"claude-code": "/truemem", "codex": "$truemem"}
#: The tools that treat a sub-agent differently.
_GUARDED_TOOLS = ("remember", "forget_memory")


def respond(engine: Engine, host: str, event: Event, records: HookRecords) -> Reply:
    """The conversation's memo is updated to what it holds once the reply is sent. The caller saves it."""
    conversation = engine.conversation(
        event.conversation,
        project=event.folder,
        subagent=bool(event.agent),
        parent=event.session if event.agent else None,
        max_bytes=MAX_CONTEXT_BYTES,
    )
    memo = records.memo(event.conversation)
    if event.name == "PreToolUse":
        return _before_tool(engine, host, conversation, event, records)
    if event.name != "UserPromptSubmit":
        return _start(conversation, memo)
    if _is_from_user(event, records) and (command := _COMMAND.fullmatch(event.text("prompt"))):
        return _command(engine, host, conversation, command[1] or "")
    typed = typed_text(host, event, records)
    # A command's arguments and an agent's task are worth a recall. The host's own notices are not.
    is_task = not typed and (event.text("prompt").startswith("/") or not _is_from_user(event, records))
    return _prompt(conversation, event.text("prompt") if is_task else typed, memo, typed=bool(typed))


def typed_text(host: str, event: Event, records: HookRecords) -> str:
    prompt = event.text("prompt")
    return _TYPED[host](prompt) if _is_from_user(event, records) and not _COMMAND.fullmatch(prompt) else ""


def _is_from_user(event: Event, records: HookRecords) -> bool:
    """A prompt that the model scheduled for itself arrives just as if it had been typed."""
    return not (event.agent or records.is_scheduled(event.text("prompt")))


def _start(conversation: Conversation, memo: Memo) -> Reply:
    if memo.lines:
        return Reply()
    _start_afresh(conversation)
    return Reply(_unsent(conversation.standing(), memo, MAX_CONTEXT_BYTES))


def _prompt(conversation: Conversation, text: str, memo: Memo, *, typed: bool) -> Reply:
    if not memo.lines:
        # The block missed the start, and has to share this reply with the addition.
        conversation = replace(conversation, max_bytes=MAX_CONTEXT_BYTES // 2 - 1)
        _start_afresh(conversation)
    turn = conversation.prompt(text, typed=typed)
    block = _unsent(turn.standing or "", memo, MAX_CONTEXT_BYTES - len(turn.addition.encode()) - 1)
    return Reply("\n".join(filter(None, (block, turn.addition))), faults=turn.notices)


def _start_afresh(conversation: Conversation) -> None:
    # A store that cannot be written may still be read. If not, the next step reports it.
    with suppress(StoreError):
        conversation.compacted()


def _unsent(block: str, memo: Memo, room: int) -> str:
    """What the history lacks of `block`. If there is no room for it, it waits for the next prompt."""
    lines, held = block.splitlines(), set(memo.lines)
    if held:
        news = [line for line in lines if line.startswith("- ") and digest(line) not in held]
        text = render.addition((), (), (), "Also in memory now:", *news) if news else ""
    else:
        text = block
    if not block or len(text.encode()) > room:
        return ""
    memo.lines = [digest(line) for line in lines]
    return text


def _command(engine: Engine, host: str, conversation: Conversation, arguments: str) -> Reply:
    from truemem.hosts.slash import run_slash

    reply = run_slash(engine, conversation, arguments)
    shown = _with_command_name(host, reply.shown)
    if reply.prompt is None:
        return Reply(instead=shown)
    # The user's text is in their own message too, so nothing is lost if a long one is cut here.
    context = reply.prompt.encode()[: MAX_CONTEXT_BYTES - 100].decode(errors="ignore")
    return Reply(render.addition((), (), (), context), shown)


def _with_command_name(host: str, text: str) -> str:
    return re.sub(r"(?:^|(?<=`))/memory(?= [a-z])", _COMMAND_NAMES[host], text, flags=re.MULTILINE)


def _before_tool(engine: Engine, host: str, conversation: Conversation, event: Event, records: HookRecords) -> Reply:
    tool, arguments = event.text("tool_name"), event.tool_input
    if tool in SCHEDULING_TOOLS:
        records.note_scheduled(str(arguments.get("prompt")))
    if host == "claude-code" and tool in AGENT_TOOLS and isinstance(task := arguments.get("prompt"), str):
        # SubagentStart brings the block, but is not told the task.
        session = f"{event.session}/{event.text('tool_use_id')}"
        turn = replace(conversation, session=session, subagent=True, parent=event.session).prompt(task, typed=False)
        recalled = arguments | {"prompt": f"{task}\n\n{turn.addition}"} if turn.addition else None
        return Reply(tool_input=recalled, faults=turn.notices)
    if not tool.startswith(TOOL_PREFIX):
        return Reply()
    # The MCP server cannot tell who is calling, so the calls where that matters are answered here.
    name = tool.removeprefix(TOOL_PREFIX)
    is_barred = name == "search_memory" and not engine.settings.subagent_mode
    if engine.paused(event.folder) or not (
        conversation.is_off or (event.agent and (name in _GUARDED_TOOLS or is_barred))
    ):
        return Reply()

    from truemem.hosts.tools import call_tool

    return Reply(instead=_with_command_name(host, call_tool(engine, conversation, name, arguments)))
