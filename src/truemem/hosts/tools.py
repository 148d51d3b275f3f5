"""The one table of agent tools, which every host serves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from truemem.arguments import as_text, optional_choice
from truemem.context import render
from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import InputError, TrueMemError
from truemem.log import log
from truemem.models import Action, Kind, Memory, Outcome, Scope
from truemem.redact import holds_personal_data, holds_secret
from truemem.text.display import escape

Arguments = Mapping[str, Any]
_NOT_IN_EFFECT = (
    "Not in effect: no message of the user's supports this, so it is only a candidate. "
    "The user can confirm it with `truemem review`."
)
_DEFAULT_RESULTS = 10
_MOST_RESULTS = 50
_NOTE_RESULTS = 5
_RESULT_TOKENS = 4000
#: A longer note is refused for its size, and need not be examined first.
_LONGEST_EXAMINED = 2 * 1024 * 1024


class ToolResult(NamedTuple):
    #: For the agent.
    text: str
    is_error: bool = False
    #: The candidate that `remember` left, for a host that can ask the user to confirm it.
    candidate: Memory | None = None


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    run: Callable[[Engine, Conversation, Arguments], ToolResult]
    read_only: bool = False
    destructive: bool = False
    idempotent: bool = True


def _remember(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    # Models often fill an optional argument with an empty string.
    kind = optional_choice("kind", arguments.get("kind") or None, Kind)
    scope = optional_choice("scope", arguments.get("scope") or None, Scope)
    replaces = _text(arguments, "replaces") if arguments.get("replaces") else None
    outcome = conversation.remember(_text(arguments, "text"), kind, scope, replaces)
    if outcome.action is Action.CANDIDATE:
        return ToolResult(_NOT_IN_EFFECT, candidate=outcome.memory)
    return remembered(conversation, outcome)


def remembered(conversation: Conversation, outcome: Outcome) -> ToolResult:
    lines = conversation.lines([outcome.memory.id])
    where = "all projects" if outcome.memory.scope is Scope.GLOBAL else "this project"
    heading = f"{'Already remembered' if outcome.action is Action.REINFORCED else 'Remembered'} for {where}:"
    replaced = [f'It replaces "{render.plain(old.text)}", which no longer holds.' for old in outcome.replaced]
    return ToolResult("\n".join([heading, *map(str, lines), *replaced, *render.settling(lines)]))


def _search(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    query, limit = _text(arguments, "query"), arguments.get("limit") or _DEFAULT_RESULTS
    if not str(limit).removesuffix(".0").isdecimal() or len(str(limit)) > 9:
        raise InputError("limit must be a whole number")
    limit = min(int(float(limit)), _MOST_RESULTS)
    lines, spent = [], 0
    for line in conversation.search(query, limit):
        spent += render.tokens(str(line))
        if spent <= _RESULT_TOKENS:
            lines.append(line)
    hits = engine.notes_context.search(query, min(limit, _NOTE_RESULTS))
    notes = [f"- {render.plain(f'{hit.name} ({hit.file}): {hit.excerpt}')}" for hit in hits]
    parts = ["Memories:", *map(str, lines), *render.settling(lines)] if lines else []
    parts += ["Notes (`read_memory` opens one):", *notes] if notes else []
    return ToolResult("\n".join(parts) or "No memory or note matches.")


def _forget(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    record = conversation.forget(_text(arguments, "target"))
    return ToolResult(f"Forgotten; disregard it from now on: {render.mention(record)}. `truemem undo` brings it back.")


def _read(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    return ToolResult(engine.notes.read(_text(arguments, "topic")))


def _write(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    topic, content, summary = (_text(arguments, name) for name in ("topic", "content", "summary"))
    return ToolResult(
        engine.notes.write(topic, content, summary, arguments.get("pin") or False, arguments.get("mode") or "append")
    )


def _remove(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    return ToolResult(engine.notes.remove(_text(arguments, "topic")))


def _pin(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    return ToolResult(engine.notes.pin(_text(arguments, "topic"), arguments.get("pin", "missing")))


def _repair(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    return ToolResult(engine.notes.repair())


def _text(arguments: Arguments, name: str) -> str:
    if arguments.get(name) is None:
        raise InputError(f"{name} is missing")
    return as_text(name, arguments[name])


def _schema(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _string(description: str = "", choices: list[str] | None = None) -> dict[str, Any]:
    details = {"description": description, "enum": choices}
    return {"type": "string"} | {key: value for key, value in details.items() if value}


_TOPIC = {"topic": _string("The note's name")}

TOOLS = (
    Tool(
        "remember",
        "Save one lasting statement for later conversations: a rule, preference, decision or project fact. "
        "Word it to stand alone, close to the user's words and in their language. Not for the task at hand.",
        _schema(
            {"text": _string()},
            {
                "kind": _string(choices=[kind.value for kind in Kind]),
                "scope": _string(choices=[scope.value for scope in Scope]),
                "replaces": _string("Id of the memory that this corrects"),
            },
        ),
        _remember,
    ),
    Tool(
        "search_memory",
        "Search the memories and notes from earlier conversations.",
        _schema({"query": _string()}, {"limit": {"type": "integer"}}),
        _search,
        read_only=True,
    ),
    Tool(
        "forget_memory",
        "Forget one truemem (true-mem) memory, when the user asks to.",
        _schema({"target": _string("Its id, or words that only it contains")}),
        _forget,
        destructive=True,
    ),
    Tool("read_memory", "Read a note listed under Global Memory.", _schema(_TOPIC), _read, read_only=True),
    Tool(
        "write_memory",
        "Write a Markdown note on a topic that needs more than one statement. Follow the Memory Rules.",
        _schema(
            _TOPIC | {"content": _string(), "summary": _string("One line for the index")},
            {"pin": {"type": "boolean"}, "mode": _string("Default: append", ["append", "replace"])},
        ),
        _write,
        destructive=True,
        idempotent=False,
    ),
    Tool("remove_memory", "Drop a note from the index. Its file stays.", _schema(_TOPIC), _remove, destructive=True),
    Tool("pin_memory", "Pin or unpin a note.", _schema(_TOPIC | {"pin": {"type": "boolean"}}), _pin),
    Tool("repair_memory", "Add note files that are missing from the index.", _schema({}), _repair),
)


def needs_approval(name: str, arguments: Arguments) -> str | None:
    """What a call would store that the user must allow first, if anything."""
    if name != "write_memory" or not isinstance(arguments, Mapping):
        return None
    values = (arguments.get(key) for key in ("topic", "summary", "content"))
    text = "\n".join(value for value in values if isinstance(value, str) and len(value) <= _LONGEST_EXAMINED)
    if holds_secret(text):
        return "a secret"
    if "<private>" in text.lower():
        return "text marked private"
    return "personal data" if holds_personal_data(text) else None


def call_tool(
    engine: Engine, conversation: Conversation, name: str, arguments: Arguments, *, approved: bool = False
) -> ToolResult:
    """Run a tool. It never raises, since an error is something that the agent can act on."""
    try:
        tool = next((tool for tool in TOOLS if tool.name == name), None)
        if tool is None:
            raise InputError(f"there is no tool {name!r}")
        if not isinstance(arguments, Mapping):
            raise InputError("the arguments must be an object")
        conversation.require_active()
        unapproved = None if approved else needs_approval(name, arguments)
        if unapproved:
            raise InputError(f"the note holds {unapproved}, and the user has not allowed that. Write it without")
        return tool.run(engine, conversation, arguments)
    except TrueMemError as error:
        return failure(str(error))
    except Exception as error:
        log.error("the tool %s failed", name, exc_info=error)
        return failure(f"memory met an unexpected {type(error).__name__}; `truemem doctor` may say more")


def failure(message: str) -> ToolResult:
    return ToolResult(f"Error: {escape(message)}", is_error=True)
