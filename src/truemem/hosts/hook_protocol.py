"""What Claude Code and Codex have in common: the JSON of a hook, and elements put beside a prompt."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from truemem.arguments import as_text
from truemem.errors import InputError
from truemem.files import MEGABYTE, decode_json

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
EVENTS = ("SessionStart", "UserPromptSubmit", "SubagentStart", *TOOL_EVENTS)
#: The MCP server's tool that answers hooks. It is not listed, so both hosts refuse a model's call to it.
HOOK_TOOL = "hook"
#: The tools that the model can call without a search for them, and without a permission prompt.
DIRECT_TOOLS = ("remember", "search_memory", "read_memory")
#: Those after which the user is shown what has changed.
CHANGING_TOOLS = ("remember", "forget_memory")
TOOL_PREFIX = "mcp__truemem__"
#: The tools that read from outside the machine, and ours, which are an MCP server's too.
OUTSIDE_TOOLS = "WebFetch|WebSearch|web_search|ReadMcpResourceTool|mcp__.*"
MAX_EVENT_BYTES = 16 * MEGABYTE
#: Claude Code takes 10,000 characters, and Codex 2,500 tokens at four bytes each. More is cut to a preview.
MAX_CONTEXT_BYTES = 9_800
_OUR_ELEMENTS = ("truemem", "truemem-update")


class UnknownEventError(InputError):
    """The host sent something that this version cannot interpret."""


class HookEvent(msgspec.Struct, rename={"name": "hook_event_name"}):
    name: str = ""
    session_id: str = ""
    cwd: str = ""
    #: Set inside a sub-agent, where `session_id` is the parent's.
    agent_id: str | None = None
    source: str | None = None
    prompt: str | None = None
    tool_name: str | None = None
    tool_use_id: str | None = None
    tool_input: dict[str, Any] = {}
    tool_response: Any = None
    #: Why a tool call failed, in Claude Code.
    error: str | None = None
    transcript_path: str | None = None
    #: The host keeps no record of the conversation.
    is_ephemeral: bool = False

    @property
    def conversation(self) -> str:
        return as_text("session", self.agent_id or self.session_id)

    @property
    def begins_history(self) -> bool:
        """Whether nothing that we sent earlier is in the conversation. A fork has it, but does not say from where."""
        return self.name == "SessionStart" and self.source != "resume"


def parse_event(data: bytes) -> HookEvent:
    try:
        event = decode_json(data.decode("utf-8-sig", errors="replace"), HookEvent, lenient=True)
    except ValueError:
        raise UnknownEventError("the event is not a JSON object") from None
    return _complete(event)


def checked_event(fields: dict[str, Any]) -> HookEvent:
    """As `parse_event`, for JSON that is already decoded."""
    try:
        return _complete(msgspec.convert(fields, HookEvent))
    except ValueError:
        return parse_event(json.dumps(fields).encode())


def _complete(event: HookEvent) -> HookEvent:
    if event.name not in EVENTS:
        raise UnknownEventError(f"the event {event.name[:40]!r} is unknown")
    lacks_prompt = event.name == "UserPromptSubmit" and event.prompt is None
    for name, is_missing in (("session_id", not event.session_id), ("cwd", not event.cwd), ("prompt", lacks_prompt)):
        if is_missing:
            raise UnknownEventError(f"{event.name} came without {name}")
    # JavaScript can send half of a surrogate pair, which is not text.
    event.cwd, event.prompt = as_text("cwd", event.cwd), as_text("prompt", event.prompt or "")
    if event.name != "UserPromptSubmit":
        event.prompt = None
    return event


class HookReply(NamedTuple):
    #: For the model.
    context: str = ""
    #: For the user.
    shown: str = ""
    faults: Sequence[str] = ()
    #: The prompt or tool call ends here, with this as its result.
    instead: str = ""
    #: New arguments for the tool.
    tool_input: dict[str, Any] | None = None
    #: `context` holds the standing block.
    with_block: bool = False
    #: The user is asked this, and decides whether the tool call runs.
    question: str = ""

    def output(self, event: str, faults: Sequence[str]) -> dict[str, Any]:
        """The JSON to print. It has only keys with a value, since Codex rejects any that it does not expect."""
        own: dict[str, Any] = {"additionalContext": _fitted(self.context), "updatedInput": self.tool_input}
        notices = [f"truemem: {fault.rstrip('.')}. `truemem doctor` says more." for fault in faults]
        output: dict[str, Any] = {"systemMessage": _fitted("\n".join(filter(None, [self.shown, *notices])))}
        if self.question:
            own |= {"permissionDecision": "ask", "permissionDecisionReason": _fitted(self.question)}
        elif self.instead and event == "PreToolUse":
            own |= {"permissionDecision": "deny", "permissionDecisionReason": _fitted(self.instead)}
        elif self.instead:
            output |= {"decision": "block", "reason": _fitted(self.instead)}
        if any(own.values()):
            output["hookSpecificOutput"] = {"hookEventName": event} | _present(own)
        return _present(output)


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _fitted(text: str) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= MAX_CONTEXT_BYTES else data[: MAX_CONTEXT_BYTES - 3].decode(errors="ignore") + "…"


def without_elements(tags: Sequence[str], message: str) -> str:
    text = message.replace("\r\n", "\n")
    for tag in (*tags, *_OUR_ELEMENTS):
        if "<" in text:
            text = _without_element(tag, text)
    return text.strip()


def _without_element(tag: str, text: str) -> str:
    """Remove one kind of element. It may quote its own closing tag, so a stray one extends the element before."""
    kept: list[str] = []
    position, opening = 0, None
    for mark in re.finditer(rf"<(/?){tag}(?:\s[^<>]*+)?>", text):
        if not mark[1]:
            opening = opening or mark
        elif opening:
            kept.append(text[position : opening.start()])
            position, opening = mark.end(), None
        elif kept:
            position = mark.end()
    # Left open at the start of a line it was cut short. Within a line, the person is only naming the tag.
    is_cut = opening and text[opening.start() - 1 : opening.start()] in ("", "\n")
    return "\n".join([*kept, text[position : opening.start() if opening and is_cut else None]])
