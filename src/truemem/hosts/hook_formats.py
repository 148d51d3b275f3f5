"""The JSON that Gemini CLI and Cursor exchange with a hook, translated to and from Claude Code's terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from truemem.files import decode_json, encode_json
from truemem.hosts.gemini_history import shell_result
from truemem.hosts.hook_protocol import HookEvent, HookReply, UnknownEventError, parse_event
from truemem.hosts.tool_calls import HookedCall, folder_of, hooked_call, session_of, text_at

_START_EVENTS = ("SessionStart", "sessionStart")
_COMPACTION_EVENTS = ("PreCompress", "preCompact")
_PROMPT_EVENTS = ("BeforeAgent", "beforeSubmitPrompt")


class ForeignEvent(NamedTuple):
    #: The host's own name for it.
    name: str
    event: HookEvent
    call: HookedCall | None
    #: A shell line has just ended, and was seen to succeed.
    passed: bool


class ForeignReply(NamedTuple):
    reply: HookReply
    #: The user should decide on the call that `reply` holds.
    asks: bool = False


class HookFormat(Protocol):
    #: The events at which the host takes the standing block ahead of a prompt.
    block_events: Sequence[str]

    def passed(self, payload: dict[str, Any]) -> bool:
        """Whether the shell line that has just ended was seen to succeed."""

    def output(self, event: str, reply: HookReply, shown: str, *, asks: bool) -> dict[str, Any]:
        """The JSON to print, where `shown` is all that the user should see."""


class GeminiFormat:
    # Gemini CLI drops a start hook's text after /clear and on resume, and `-p` puts it in front of a slash command.
    block_events: Sequence[str] = ()

    def passed(self, payload: dict[str, Any]) -> bool:
        response = payload.get("tool_response")
        status, _ = shell_result(text_at(response, "llmContent"))
        return status == 0 and isinstance(response, dict) and not response.get("error")

    def output(self, event: str, reply: HookReply, shown: str, *, asks: bool) -> dict[str, Any]:
        output: dict[str, Any] = {"systemMessage": shown} if shown else {}
        if reply.instead:
            # Its "ask" is undocumented, and a one-shot run has nobody to ask.
            return output | {"decision": "deny", "reason": reply.instead}
        if reply.context:
            output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": reply.context}
        return output


class CursorFormat:
    block_events: Sequence[str] = ("sessionStart",)

    def passed(self, payload: dict[str, Any]) -> bool:
        try:
            return bool(decode_json(text_at(payload, "tool_output"), dict[str, Any])["exitCode"] == 0)
        except (ValueError, KeyError):
            return False

    def output(self, event: str, reply: HookReply, shown: str, *, asks: bool) -> dict[str, Any]:
        """It never says "allow", which could spare a call the question that Cursor would have asked."""
        output: dict[str, Any] = {"additional_context": reply.context} if reply.context else {}
        if event == "beforeSubmitPrompt":
            message = reply.instead or shown
            return output | {"continue": not reply.instead} | ({"user_message": message} if message else {})
        if not reply.instead:
            return output
        # Only a shell line can be put to the user.
        if asks and event == "beforeShellExecution":
            return {"permission": "ask", "user_message": shown, "agent_message": reply.instead}
        # The documentation gives the model `agent_message`, but the SDK gives it `user_message`.
        both = "\n".join(filter(None, (shown, reply.instead)))
        return {"permission": "deny", "user_message": both, "agent_message": reply.instead}


FORMATS: dict[str, HookFormat] = {"gemini": GeminiFormat(), "cursor": CursorFormat()}


def parse_foreign(host: str, data: bytes) -> ForeignEvent:
    try:
        payload = decode_json(data.decode("utf-8-sig", errors="replace"), dict[str, Any], lenient=True)
    except ValueError:
        raise UnknownEventError("the event is not a JSON object") from None
    name, call = text_at(payload, "hook_event_name"), hooked_call(host, payload)
    fields: dict[str, Any] = {"session_id": session_of(payload), "cwd": folder_of(payload)}
    if call:
        fields |= {"hook_event_name": "PreToolUse"}
    elif name in _PROMPT_EVENTS:
        fields |= {"hook_event_name": "UserPromptSubmit", "prompt": payload.get("prompt")}
    elif name in _START_EVENTS:
        fields |= {"hook_event_name": "SessionStart", "source": "startup"}
    elif name in _COMPACTION_EVENTS:
        fields |= {"hook_event_name": "SessionStart", "source": "compact"}
    else:
        raise UnknownEventError(f"the event {name[:40]!r} is unknown")
    passed = bool(call and call.command and call.is_over) and FORMATS[host].passed(payload)
    return ForeignEvent(name, parse_event(encode_json(fields)), call, passed)


def foreign_output(host: str, event: str, answer: ForeignReply, faults: Sequence[str]) -> dict[str, Any]:
    shown = answer.reply.output(event, faults).get("systemMessage", "")
    return FORMATS[host].output(event, answer.reply, shown, asks=answer.asks)
