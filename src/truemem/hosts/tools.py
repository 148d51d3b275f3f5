"""The one table of agent tools, which every host serves."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from truemem.arguments import as_text, optional_choice
from truemem.context import render
from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import InputError, TrueMemError
from truemem.log import log
from truemem.models import Action, Author, Kind, Memory, Outcome, Scope
from truemem.redact import holds_personal_data, holds_secret, without_private
from truemem.text.display import escape, scope_words
from truemem.turns import CONVERSATION

Arguments = Mapping[str, Any]
_NOT_IN_EFFECT = (
    "Not in effect: no message of the user's supports this, so it is only a candidate. "
    "The user can confirm it with `truemem review`."
)
_CLOSE = "Close memories. If one says the same, or no longer holds, call `remember` again with `replaces` set to it:"
_DEFAULT_RESULTS = 10
_MOST_RESULTS = 50
_NOTE_RESULTS = _CONVERSATION_RESULTS = 5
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
    paths, until = arguments.get("paths") or (), arguments.get("until") or None
    text, commands = _text(arguments, "text"), arguments.get("commands") or ()
    outcome = conversation.remember(text, kind, scope, replaces, paths=paths, commands=commands, until=until)
    if outcome.action is Action.CANDIDATE:
        return ToolResult(_NOT_IN_EFFECT, candidate=outcome.memory)
    return remembered(conversation, outcome)


def remembered(conversation: Conversation, outcome: Outcome) -> ToolResult:
    memory = outcome.memory
    lines = conversation.lines([memory.id])
    verb = "Already remembered" if outcome.action is Action.REINFORCED else "Remembered"
    finding = " as your finding" if memory.author is Author.AGENT else ""
    parts = [f"{verb}{finding} for {scope_words(memory)}:", *map(str, lines)]
    parts += [f'It replaces "{render.plain(old.text)}", which no longer holds.' for old in outcome.replaced]
    parts += render.settling(lines)
    if outcome.action is Action.STORED and (close := conversation.close_to(memory)):
        parts += [_CLOSE, *(f"- {render.mention(record)}" for record in close)]
    return ToolResult("\n".join(parts))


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
    hits = engine.notes_context_in(conversation.project).search(query, min(limit, _NOTE_RESULTS))
    notes = [f"- {render.plain(f'{hit.name} ({hit.file}): {hit.excerpt}')}" for hit in hits]
    parts = render.results("Memories:", lines)
    parts += ["Notes (`read_memory` opens one):", *notes] if notes else []
    if engine.settings.archive:
        since, until = arguments.get("since"), arguments.get("until")
        parts += conversation.search_past(query, min(limit, _CONVERSATION_RESULTS), since, until)
        return ToolResult("\n".join(parts) or "No memory, note or past conversation matches.")
    return ToolResult("\n".join(parts) or "No memory or note matches.")


def _forget(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    record = conversation.forget(_text(arguments, "target"))
    return ToolResult(f"Forgotten; disregard it from now on: {render.mention(record)}. `truemem undo` brings it back.")


def _read(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    topic = _text(arguments, "topic")
    try:
        return ToolResult(engine.notes.read(topic, project=conversation.project))
    except TrueMemError:
        if topic.startswith(CONVERSATION):
            return ToolResult(conversation.read_past(topic))
        # A model may leave the prefix out.
        with suppress(TrueMemError):
            return ToolResult(conversation.read_past(topic))
        raise


def _write(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    topic, content, summary = (_text(arguments, name) for name in ("topic", "content", "summary"))
    pin, mode, scope = arguments.get("pin") or False, arguments.get("mode") or "append", arguments.get("scope") or None
    return ToolResult(engine.notes.write(topic, content, summary, pin, mode, scope=scope, project=conversation.project))


def _remove(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    return ToolResult(engine.notes.remove(_text(arguments, "topic"), project=conversation.project))


def _pin(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    topic, pin = _text(arguments, "topic"), arguments.get("pin", "missing")
    return ToolResult(engine.notes.pin(topic, pin, project=conversation.project))


def _repair(engine: Engine, conversation: Conversation, arguments: Arguments) -> ToolResult:
    return ToolResult(engine.notes.repair(project=conversation.project))


def _text(arguments: Arguments, name: str) -> str:
    if arguments.get(name) is None:
        raise InputError(f"{name} is missing")
    return as_text(name, arguments[name])


def _schema(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _string(description: str = "", choices: list[str] | None = None) -> dict[str, Any]:
    details = {"description": description, "enum": choices}
    return {"type": "string"} | {key: value for key, value in details.items() if value}


_SCOPES = [scope.value for scope in Scope]
_DAY = _string("YYYY-MM-DD")
_TOPIC = {"topic": _string("The note's name")}

TOOLS = (
    Tool(
        "remember",
        "Save one lasting statement for later conversations: the user's rule, preference or decision, "
        "or a project fact or working command that you found. "
        "Word it to stand alone, close to the user's words and in their language. Not for the task at hand.",
        _schema(
            {"text": _string()},
            {
                "kind": _string(choices=[kind.value for kind in Kind]),
                "scope": _string(choices=_SCOPES),
                "replaces": _string("Id of the memory that this corrects"),
                "paths": {"type": "array", "items": _string(), "description": "Globs from the root, if only for those"},
                "commands": {
                    "type": "array",
                    "items": _string(),
                    "description": "Shell commands that it bans or bears on, like git push --force*",
                },
                "until": _string("Its last day, YYYY-MM-DD, if it has one"),
            },
        ),
        _remember,
    ),
    Tool(
        "search_memory",
        "Search memories, notes and past conversations.",
        _schema({"query": _string()}, {"limit": {"type": "integer"}, "since": _DAY, "until": _DAY}),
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
    Tool("read_memory", "Read a listed note or past conversation.", _schema(_TOPIC), _read, read_only=True),
    Tool(
        "write_memory",
        "Write a Markdown note on a topic that needs more than one statement. Follow the Memory Rules.",
        _schema(
            _TOPIC | {"content": _string(), "summary": _string("One line for the index")},
            {
                "pin": {"type": "boolean"},
                "mode": _string("Default: append", ["append", "replace"]),
                "scope": _string("project if it is about this one only", _SCOPES),
            },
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
    if without_private(text) != text:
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
