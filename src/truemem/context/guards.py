"""What the agent is told at a tool call, and whether the call is held. It is a reminder, and not a sandbox."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from truemem import globs
from truemem.context import render
from truemem.context.sent import sent_form
from truemem.errors import StoreError
from truemem.memories.operation import Operation
from truemem.memories.query import overridden
from truemem.memories.team import Team, read_team
from truemem.memories.triggering import update_triggers
from truemem.models import Advice, Author, Kind, Record, Trigger, fingerprint
from truemem.paths import real_path
from truemem.store.quick import MAX_LINE_CHARS, searched_text
from truemem.team import ID_SUFFIX
from truemem.triggers import patterns

_MOST_SHOWN = 6
_MOST_FILES = 200
_RECORD_TIMEOUT = 0.1
#: A missed deadline lets a call through, so a repository's globs get no longer than this to be matched.
_TEAM_SECONDS = 0.05


class Call(NamedTuple):
    """A tool call: a shell line, or a file that is read or written."""

    command: str | None = None
    path: str | None = None
    writes: bool = False


class _Reminder(NamedTuple):
    record: Record
    holds: bool
    #: It holds every time.
    is_guard: bool
    #: It is about a file that is only read, so a later write may still be held.
    on_reading: bool


def advise(op: Operation, call: Call, session: str | None) -> Advice:
    """The advice for a call. With no `session`, it is what a new conversation would get, and nothing is noted."""
    team = read_team(op)
    matched = list(_matches(op, call, team))
    if not matched:
        return Advice()
    reminders = _most_pressing(list(_due(op, matched, session, team)))
    if not reminders:
        return Advice()
    if session is not None and not _note(op, session, reminders):
        # A hold that cannot be noted would come again and again.
        reminders = [due._replace(holds=due.is_guard) for due in reminders]
    holding = [due.record for due in reminders if due.holds]
    others = [due.record for due in reminders if not due.holds]
    is_guard = any(due.is_guard for due in reminders)
    text = render.advice(holding, others, op.now, every_time=is_guard)
    return Advice(text, bool(holding), [record.public() for record in (*holding, *others)], asks=is_guard)


def _most_pressing(reminders: list[_Reminder]) -> list[_Reminder]:
    """The user's own come first, and a team item that repeats one of them is left out."""
    own = [due for due in reminders if due.record.author is not Author.TEAM]
    own.sort(key=lambda due: (not due.is_guard, not due.holds, -due.record.strength))
    said = {fingerprint(due.record.text) for due in own}
    shared = [due for due in reminders if fingerprint(due.record.text) not in said]
    return [*own, *shared][:_MOST_SHOWN]


def _matches(op: Operation, call: Call, team: Team) -> Iterator[tuple[Trigger, bool]]:
    """The triggers that a call meets, each with whether the call runs that command or writes that file."""
    line = call.command if call.command and len(call.command) <= MAX_LINE_CHARS else ""
    changed, fresh = update_triggers(op)
    text = searched_text(line, call.path, op.project.subfolder if op.project else "")
    stale = set(changed)
    hinted = [trigger for trigger in op.db.triggers.hinted_by(text) if trigger.memory_id not in stale]
    hinted += [trigger for trigger in (*fresh, *team.triggers()) if trigger.hint in text]
    if not hinted:
        return
    commands = []
    if line:
        from truemem.triggers.shell import simple_commands

        commands = simple_commands(line)
    named = [(call.path, call.writes)] if call.path else []
    named += [(word, command.writes) for command in commands for word in command.arguments if not word.startswith("-")]
    files = _from_root(op, named[:_MOST_FILES]) if any(trigger.is_path for trigger in hinted) else []
    deadline = None
    for trigger in hinted:
        if trigger.memory_id.endswith(ID_SUFFIX):
            deadline = deadline or time.monotonic() + _TEAM_SECONDS
            if time.monotonic() > deadline:
                return
        if trigger.is_path:
            yield from ((trigger, writes) for file, writes in files if globs.matches(trigger.pattern, file))
        elif any(patterns.matches(trigger.pattern, *command) for command in commands):
            yield trigger, True


def _from_root(op: Operation, named: list[tuple[str, bool]]) -> list[tuple[str, bool]]:
    """The files that lie in the project, as paths from its root."""
    if op.project is None:
        return []
    root, files = op.project.root, []
    for name, writes in named:
        if "\0" in name or "\n" in name:
            continue
        path = Path(os.path.normpath(root / op.project.subfolder / name))
        if not path.is_relative_to(root):
            # The root has its links resolved, and is spelt as on the disk.
            path = real_path(path)
        if path.is_relative_to(root):
            files.append((path.relative_to(root).as_posix(), writes))
    return files


def _due(op: Operation, matched: list[tuple[Trigger, bool]], session: str | None, team: Team) -> Iterator[_Reminder]:
    ids = {trigger.memory_id for trigger, _ in matched}
    records = op.db.records.get_many(ids) | {id_: record for id_, record in team.records.items() if id_ in ids}
    met = op.db.triggers.met(session) if session else set()
    sent = op.db.conversations.held_among(session, records) if session else set()
    set_aside = overridden(op)
    if team.records:
        # An item has met a call, or was sent, if a memory of the user's with its words has.
        told = {fingerprint(record.text) for id_, record in records.items() if id_ in met}
        forms = {sent_form(records[id_]) for id_ in sent}
        met |= {id_ for id_ in ids & team.records.keys() if fingerprint(records[id_].text) in told}
        sent |= {id_ for id_ in ids & team.records.keys() if sent_form(records[id_]) in forms}
    for record in map(op.current, records.values()):
        if not (record.is_active and record.visible_in(op.project_key)) or record.id in set_aside:
            continue
        own = [(trigger, acts) for trigger, acts in matched if trigger.memory_id == record.id]
        if record.id in sent:
            # Of a rule for some files, the agent needs to be told only once.
            own = [(trigger, acts) for trigger, acts in own if not trigger.is_path or (trigger.inferred and acts)]
        may_hold = bool(op.settings.guards) and record.kind is Kind.CONSTRAINT and record.author is Author.USER
        holding = [trigger for trigger, acts in own if may_hold and acts and trigger.forbids]
        is_guard = record.pinned and any(not (trigger.inferred or trigger.is_path) for trigger in holding)
        if own and (is_guard or record.id not in met):
            yield _Reminder(record, bool(holding), is_guard, on_reading=not any(acts for _, acts in own))


def _note(op: Operation, session: str, reminders: list[_Reminder]) -> bool:
    """Write down what the agent was told. False if the store does not allow it now."""
    db = op.db
    try:
        with op.transaction(timeout=_RECORD_TIMEOUT, durable=False):
            db.conversations.touch(session, op.now)
            db.triggers.mark_met(session, [due.record.id for due in reminders if not due.on_reading])
            db.conversations.mark_sent(session, {due.record.id: sent_form(due.record) for due in reminders})
            if any(due.holds for due in reminders):
                db.metadata.add("holds")
    except StoreError:
        return False
    return True
