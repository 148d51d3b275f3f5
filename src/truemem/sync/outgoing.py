"""What goes to the remote: an item for each memory, note, tombstone and purge in the outbox that may leave."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from truemem.errors import InputError
from truemem.memories.operation import Operation
from truemem.models import Event, EventAction, Record, Status
from truemem.projects.registry import project_with_key
from truemem.store.dump import Dump, Tombstone, origin_of, own_dump
from truemem.store.outbox import Unsent
from truemem.store.projects import ProjectOrigin
from truemem.sync.export import portable, with_stamps
from truemem.sync.json_lines import as_text, lines_of, read_part
from truemem.sync.notes import NoteVersions
from truemem.sync.remotes.base import MAX_ITEM_BYTES, RemoteItem

_MAKE_ACTIVE = (EventAction.STORED, EventAction.CONFIRMED, EventAction.RESTORED)


@dataclass(slots=True)
class Outgoing:
    #: The outbox as it was read, and its latest entry then.
    waiting: Mapping[Unsent, set[str]]
    serial: int
    items: list[RemoteItem] = field(default_factory=list)
    #: The keys whose earlier texts must be destroyed.
    erase: set[str] = field(default_factory=set)
    memories: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def outgoing(op: Operation, notes: NoteVersions) -> Outgoing:
    listed = notes.scan()
    serial, waiting = op.db.outbox.waiting()
    out = Outgoing(waiting, serial)

    @cache
    def may_leave(project: str | None) -> bool:
        found = project_with_key(project)
        return not (op.projects.isolated_by(found) or op.projects.paused_by(found))

    stored = own_dump(op.db.connection, waiting[Unsent.MEMORY] | waiting[Unsent.SCRUBBED])
    # An import that is undone after it was sent must be taken back on the other machines too.
    dump = with_stamps(portable(stored, sent=stored.stamps.keys() - waiting[Unsent.NEW]))
    private = {record.id for record in stored.records if record.status is Status.CANDIDATE} & waiting[Unsent.NEW]
    dump.records = [
        record if may_leave(record.origin) else record._replace(origin=None)
        for record in dump.records
        if may_leave(record.project) and record.id not in private and _was_ever_active(record, dump.events[record.id])
    ]
    stones = (name.split(" ", 1) for name in waiting[Unsent.TOMBSTONE])
    dump.tombstones = [Tombstone(int(digest), key or None) for digest, key in stones if may_leave(key or None)]
    unsent = {name: key for name, key in listed.items() if name in waiting[Unsent.NOTE] and may_leave(key)}
    # A note's date is no part of its version, so one that left half written would keep its old date elsewhere.
    dump.notes = list(notes.dump(unsent, wait=True))
    dump.origins = _origins(op, dump.projects())

    scrubbed = waiting[Unsent.SCRUBBED]
    gone = {*scrubbed, *(alias for id_ in scrubbed for alias in dump.aliases.get(id_, ()))}
    out.erase = {_key("memories", id_) for id_ in (*gone, *(purge.memory_id for purge in dump.purges))}
    for key, label, part in _parts(dump):
        try:
            out.items.append(_item(key, label, part))
        except InputError as error:
            out.warnings.append(f"{error}. It stays on this machine")
            continue
        out.memories.update(record.id for record in part.records)
    out.warnings += notes.withheld
    return out


def mark_sent(op: Operation, out: Outgoing) -> None:
    """What was left at home leaves the outbox too. Lifting a pause or an isolation fills that again."""
    for reason, names in out.waiting.items():
        op.db.outbox.remove(reason, out.memories if reason is Unsent.NEW else names, up_to=out.serial)


def _was_ever_active(record: Record, events: list[Event]) -> bool:
    if record.status is Status.CANDIDATE:
        return False
    began_as_a_candidate = bool(events) and events[0].action == EventAction.CANDIDATE
    return record.is_active or not began_as_a_candidate or any(event.action in _MAKE_ACTIVE for event in events)


def _origins(op: Operation, keys: list[str]) -> dict[str, ProjectOrigin]:
    # True-Mem knew only paths, so this may be the first look at a project's remote.
    op.projects.register_existing(set(keys).intersection(op.db.checkouts.unknown_scopes()) if keys[1:] else keys)
    for key in keys:
        op.projects.ids(key)
    origins = {key: origin_of(op.db.connection, key) for key in keys}
    if any(each.root_commit and not each.remote for each in origins.values()):
        # Projects from one template share their first commit, so it must not be what another machine knows them by.
        others = (origin_of(op.db.connection, key) for key in op.db.checkouts.projects())
        uses = Counter(each.root_commit for each in others if not each.remote)
        shared = [key for key, each in origins.items() if not each.remote and uses[each.root_commit] > 1]
        origins |= {key: origins[key]._replace(root_commit=None) for key in shared}
    return origins


def _parts(dump: Dump) -> Iterator[tuple[str, str, Dump]]:
    """Each item's key, its name for the user, and its content."""
    empty = replace(dump, records=[], notes=[], tombstones=[], purges=[])

    def place(project: str | None) -> str:
        return min(known.id for known in dump.origins[project].ids) if project and dump.origins[project].ids else ""

    for record in dump.records:
        yield _key("memories", record.id), f"memory {record.short_id}", replace(empty, records=[record])
    for note in dump.notes:
        yield _key("notes", place(note.project), note.file), f"note {note.file}", replace(empty, notes=[note])
    for stone in dump.tombstones:
        yield (
            _key("forgotten", place(stone.project), str(stone.fingerprint)),
            "a tombstone",
            replace(empty, tombstones=[stone]),
        )
    for purge in dump.purges:
        yield _key("purges", purge.memory_id), "a purge", replace(empty, purges=[purge])


def _item(key: str, label: str, part: Dump) -> RemoteItem:
    """It is read back first, as one item that the other machines refuse would stop them all."""
    text = as_text(lines_of(part))
    if len(text.encode()) > MAX_ITEM_BYTES:
        raise InputError(f"{label} is too large to sync")
    read_part(label, text)
    return RemoteItem(key, text)


def _key(folder: str, *names: str) -> str:
    return f"{folder}/{hashlib.sha256(chr(0).join(names).encode(errors='replace')).hexdigest()[:24]}"
