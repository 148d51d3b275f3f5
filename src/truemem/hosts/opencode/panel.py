"""What the TUI plugin shows: toasts, and the picker's lists."""

from pathlib import Path
from typing import Any

from truemem.engine import Engine
from truemem.errors import InputError, TrueMemError
from truemem.hosts.news import change_lines
from truemem.hosts.opencode.presence import mismatch_advice, running_bridges
from truemem.models import Record, Scope, Status
from truemem.notes.api import note_title
from truemem.text.display import flags, limits, shortened
from truemem.version import __version__

Json = dict[str, Any]

_LINE_CHARS = 160
_MAX_LISTED = 2000
_VIEWED_LINES = 24
_LABELS = {"view": "View", "accept": "Accept", "pin": "Pin", "unpin": "Unpin", "forget": "Forget"}
_NOTES = {Scope.GLOBAL: "Notes", Scope.PROJECT: "Notes of this project"}
_DONE = {"accept": "Accepted", "pin": "Pinned", "unpin": "Unpinned", "forget": "Forgot"}


def news(engine: Engine, project: Path, *, host: str, since: int | None, session: str) -> Json:
    """The toasts due since that change, or the greeting if there is no `since`, and the change to ask from next."""
    toasts: list[Json] = []
    change = since
    try:
        if reason := engine.paused(project):
            toasts += [_toast(f"v{__version__}: {reason}", "warning")]
        else:
            change = engine.last_change()
            if since is None:
                toasts += [_toast(f"v{__version__}: memory is active", "info")]
            elif engine.settings.toasts:
                events = engine.events(project=project, since=since)
                ours = [event for event in events if event.session == session and event.change <= change]
                if message := "\n".join(change_lines(engine, ours)):
                    toasts += [_toast(message, "success")]
    except TrueMemError as error:
        toasts += [_toast(f"{error}.", "error")]
    if host == "opencode-2":
        stale = [bridge for bridge in running_bridges() if bridge.service and bridge.differences()]
        toasts += [_toast(". ".join(mismatch_advice(bridge)), "warning") for bridge in stale]
    return {"change": change, "toasts": toasts}


def menu(engine: Engine, project: Path) -> Json:
    """This project's memories and candidates, the global ones, and the notes."""
    if reason := engine.paused(project):
        return {"items": [], "empty": reason}
    found = engine.records(project=project, statuses=(Status.ACTIVE, Status.CANDIDATE), limit=_MAX_LISTED)
    items = sorted(map(_memory_item, found), key=lambda item: item["category"], reverse=True)
    for note in engine.notes.list(project=project):
        verbs = ["view", "unpin"] if note.pinned else ["view", "pin", "forget"]
        marks = flags(pinned=note.pinned, stale=note.stale)
        items.append(_item("note", note.file, f"{note.name}: {note.summary}", _NOTES[note.scope], marks, verbs))
    cut = f" (the first {_MAX_LISTED:,}; `truemem browse` has them all)" if len(found) == _MAX_LISTED else ""
    empty = 'Nothing is remembered yet. Try saying: "Remember that we deploy on Fridays."'
    return {"title": f"Memories and notes{cut}", "items": items, "empty": empty}


def _memory_item(record: Record) -> Json:
    if record.status is Status.CANDIDATE:
        return _item("memory", record.id, record.text, "Candidates", [record.kind], ["view", "accept", "forget"])
    verbs = ["view", "unpin" if record.pinned else "pin", "forget"]
    marks = [*flags(pinned=record.pinned), record.kind, *limits(record)]
    return _item("memory", record.id, record.text, f"{record.scope.title()} memories", marks, verbs)


def _item(type_: str, id_: str, title: str, category: str, marks: list[str], verbs: list[str]) -> Json:
    return {
        "type": type_,
        "id": id_,
        "title": _line(title),
        "category": category,
        "footer": ", ".join(marks),
        "actions": [{"title": _LABELS[verb], "verb": verb} for verb in verbs],
    }


def act(engine: Engine, project: Path, verb: str, type_: str, id_: str) -> Json:
    """Do what was picked. The result is a toast, or a title and text to show."""
    if verb not in _LABELS or (type_, verb) == ("note", "accept"):
        raise InputError(f"a {type_} has no action {verb!r}")
    if type_ == "note":
        return _act_on_note(engine, project, verb, id_)
    return _act_on_memory(engine, verb, engine.find(id_))


def _act_on_memory(engine: Engine, verb: str, record: Record) -> Json:
    match verb:
        case "view":
            facts = f"Kept since {record.created_at.astimezone():%Y-%m-%d}. Strength {record.strength:.2f}."
            quote = next((event.quote for event in engine.history(record.id) if event.quote), "")
            parts = [record.text, facts, f"From: {quote}" if quote and quote != record.text else ""]
            title = _line(", ".join([f"{record.scope.title()} {record.kind}", *limits(record), record.short_id]))
            return {"title": title, "text": "\n\n".join(filter(None, parts))}
        case "accept":
            engine.accept(record.id)
        case "forget":
            engine.forget(record.id)
        case _:
            engine.pin(record.id, verb == "pin")
    undo = "\n`truemem undo` brings it back." if verb == "forget" else ""
    return {"toast": _toast(f"{_DONE[verb]}: {_line(record.text)}{undo}", "success")}


def _act_on_note(engine: Engine, project: Path, verb: str, file: str) -> Json:
    if verb == "forget":
        engine.notes.remove(file, project=project)
        return {"toast": _toast(f"Removed from the index; {_line(file)} stays on disk.", "success")}
    note, body = engine.notebook_in(project).open(file)
    if verb == "view":
        lines = [shortened(line, _LINE_CHARS) for line in body.strip().splitlines()]
        more = ["... `truemem notes show` has the rest."] if len(lines) > _VIEWED_LINES else []
        return {"title": _line(note_title(note)), "text": "\n".join([*lines[:_VIEWED_LINES], *more])}
    engine.notes.pin(file, verb == "pin", project=project)
    return {"toast": _toast(_line(f"{_DONE[verb]}: {note.name}"), "success")}


def _toast(message: str, variant: str) -> Json:
    return {"message": message, "variant": variant}


def _line(text: str) -> str:
    return shortened(" ".join(text.split()), _LINE_CHARS)
