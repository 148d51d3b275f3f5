"""`/memory`, for memories and notes alike. Only consolidating and saving free text need the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import AmbiguousError, InputError, NotFoundError, TrueMemError
from truemem.models import SHORT_ID_CHARS, Action, Memory, Status
from truemem.notes import Note
from truemem.notes.notebook import exact_matches, partial_matches, several_matches
from truemem.paths import Folder
from truemem.redact import redact
from truemem.text.display import escape, flags, limits

MAX_LISTED = 50

_USAGE = "pin X | unpin X | remove X | repair | consolidate | off | on | TEXT TO SAVE"
_QUOTED = re.compile(r"\"([^\"]*)\"|'([^']*)'|`([^`]*)`|“([^”]*)”")
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def _prompt_file(name: str) -> str:
    return (resources.files("truemem.hosts") / "prompts" / name).read_text("utf-8")


_CONSOLIDATE = _prompt_file("consolidate.md").strip()
CONSOLIDATE_AFTER_COMPACTION = (
    f"{_CONSOLIDATE}\n3. Go on with the task that compaction interrupted, without waiting for the user. "
    "If it was already finished, stop."
)


@dataclass(frozen=True, slots=True)
class SlashReply:
    #: For the user. It holds stored text, so escape it before a model reads it.
    shown: str
    #: What the model must carry out, or None if the command is done.
    prompt: str | None = None


def skill_text() -> str:
    return _prompt_file("SKILL.md")


def run_slash(engine: Engine, conversation: Conversation, arguments: str) -> SlashReply:
    """Carry out what followed `/memory`. A fault is shown as text that begins "Error: "."""
    try:
        reply = _run(engine, conversation, _unquoted(arguments))
    except TrueMemError as error:
        reply = SlashReply(f"Error: {error}")
    return SlashReply(_CONTROLS.sub(" ", reply.shown), reply.prompt)


def _run(engine: Engine, conversation: Conversation, text: str) -> SlashReply:
    # A command that takes no name must stand alone: "on Fridays we deploy" is text to save.
    command, usage = text.casefold(), f"{conversation.traits.command} {_USAGE}"
    if command in ("on", "off"):
        conversation.switch(command == "on")
        return SlashReply(f"Memory is {command} for this conversation.")
    conversation.require_active()
    if command in ("", "list"):
        notes = engine.notes.list(project=conversation.project)
        return SlashReply("\n\n".join([_memory_list(engine, conversation), _note_table(notes), usage]))
    if command == "help":
        return SlashReply(usage)
    if command == "repair":
        return SlashReply(engine.notes.repair(project=conversation.project))
    if command == "consolidate":
        return SlashReply("Saving what is missing from this conversation, and a recap.", _CONSOLIDATE)
    first, *rest = text.split(maxsplit=1)
    verb, target = first.casefold(), _unquoted("".join(rest))
    if verb in ("pin", "unpin", "remove"):
        if not target:
            raise InputError(
                f"`{conversation.traits.command} {verb}` needs a note's name, or a memory's id or a phrase from it"
            )
        return SlashReply(_change(engine, conversation.project, verb, _find(engine, conversation, target)))
    return _save(engine, conversation, text)


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text.strip())
    return ("".join(quoted.groups("")) if quoted else text).strip()


def _memory_list(engine: Engine, conversation: Conversation) -> str:
    records = engine.records(project=conversation.project, limit=MAX_LISTED + 1)
    lines = ["Memories:" if records else "No memories."]
    lines += [f"- {_label(record.public())}" for record in records[:MAX_LISTED]]
    if len(records) > MAX_LISTED:
        lines.append("There are more; `truemem list` shows them.")
    if engine.records(project=conversation.project, statuses=(Status.CANDIDATE,), limit=1):
        lines.append("Candidates are waiting; `truemem review` shows them.")
    return "\n".join(lines)


def _note_table(notes: Sequence[Note]) -> str:
    if not notes:
        return "No notes."
    rows = [["Topic", "Date", "Pinned", "Stale", "File"], ["---"] * 5]
    for note in notes:
        pinned, stale = ("yes" if flag else "" for flag in (note.pinned, note.stale))
        rows.append([note.name, (note.date or "")[:10], pinned, stale, note.file])
    return "\n".join(["Notes:", "", *(_table_row(row) for row in rows)])


def _table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _label(item: Memory | Note) -> str:
    if isinstance(item, Note):
        return f"{item.name} (note, {item.file})"
    details = ", ".join([item.kind, item.scope, *limits(item), *flags(pinned=item.pinned)])
    return f"{' '.join(redact(item.text).split())} ({details}, id {item.id[:SHORT_ID_CHARS]})"


def _find(engine: Engine, conversation: Conversation, target: str) -> Memory | Note:
    """The note or memory that is meant. A whole name, id or text wins; otherwise `target` must fit just one."""
    notes = engine.notes.list(project=conversation.project)
    found = engine.match_name(target, project=conversation.project)
    exact: list[Memory | Note] = [*exact_matches(notes, target)]
    partial: list[Memory | Note] = [*partial_matches(notes, target)]
    (exact if found.whole else partial).extend(record.public() for record in found.records)
    matches = exact or partial
    if not matches:
        raise NotFoundError(
            f'no note or memory matches "{target[:200]}"; `{conversation.traits.command} list` shows them'
        )
    if len(matches) > 1:
        heading = f'"{target[:200]}" matches several, so nothing changed; give a file name or an id:'
        raise AmbiguousError(several_matches(heading, matches, _label))
    return matches[0]


def _change(engine: Engine, project: Folder | None, verb: str, item: Memory | Note) -> str:
    if isinstance(item, Note):
        if verb == "remove":
            return engine.notes.remove(item.file, project=project)
        return engine.notes.pin(item.file, verb == "pin", project=project)
    if verb != "remove":
        pinned = verb == "pin"
        return f"{'Pinned' if pinned else 'Unpinned'}: {_label(engine.pin(item.id, pinned))}"
    if item.pinned:
        raise InputError(f"{_label(item)} is pinned; unpin it before removing it")
    engine.forget(item.id)
    return f"Forgotten: {_label(item)}\n`truemem restore {item.id[:SHORT_ID_CHARS]}` brings it back."


def _save(engine: Engine, conversation: Conversation, text: str) -> SlashReply:
    """Ask the model to save the text. Plain statements are stored at once, in case it calls no tool."""
    outcomes = engine.observe(text, project=conversation.project, session=conversation.session)
    saved = [f"- {outcome.memory.text}" for outcome in outcomes if outcome.action is not Action.CANDIDATE]
    prompt = [_prompt_file("save.md").strip(), "", *(f"> {line}" for line in text.splitlines())]
    if saved:
        prompt += ["", "Already saved as memories, so leave these out:", *saved]
    shown = "\n".join(["Remembered:", *saved]) if saved else "Asking the agent to save that."
    return SlashReply(shown, escape("\n".join(prompt)))
