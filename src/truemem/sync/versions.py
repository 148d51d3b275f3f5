"""Merging two versions of one memory. The result is the same in any order, and however often it is done."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from truemem.memories.strength import with_rivals
from truemem.models import Event, EventAction, Record, Status, Store
from truemem.store.operations import CREATED, DELIBERATE_FIELDS, Stamp, clock_at

#: Use on either machine adds to these, and nothing takes from them.
_GROWING = (
    "frequency", "times_said", "times_recalled", "rehearsed_at", "said_at", "updated_at", "importance", "confidence",
    "utility",
)  # fmt: skip
#: These follow from the clock, so each machine works them out for itself.
IN_USE = (Status.ACTIVE, Status.DECAYED, Status.EXPIRED)
#: To make a memory with one of these is as much a choice as to add it later.
_CHOSEN = ("pinned", "commands")
_STATUS = ("status", "superseded_by")
_CHANGED_BY: dict[str, tuple[str, ...]] = {
    EventAction.EDITED: ("kind", "project", "reach", "paths", "until", "commands"),
    EventAction.PINNED: ("pinned",),
    EventAction.UNPINNED: ("pinned",),
    EventAction.OVERRIDES: ("overrides",),
    EventAction.CONTESTED: ("rivals",),
    EventAction.SETTLED: ("rivals",),
    **dict.fromkeys((EventAction.FORGOTTEN, EventAction.SUPERSEDED, EventAction.RESTORED), _STATUS),
    **dict.fromkeys((EventAction.STORED, EventAction.UNDONE), _STATUS),
}


class Version(NamedTuple):
    record: Record
    #: A field that has none of its own is as the memory was created.
    stamps: dict[str, Stamp]
    #: The other ids under which the same statement was stored.
    aliases: frozenset[str]

    @property
    def ids(self) -> frozenset[str]:
        return self.aliases | {self.record.id}


def choices(record: Record) -> dict[str, object]:
    """Its fields, without what follows from use and from the clock."""
    return {name: _value(record, name) for name in DELIBERATE_FIELDS}


def version_of(record: Record, stamps: Mapping[str, Stamp], aliases: Sequence[str], events: Sequence[Event]) -> Version:
    """Where there are no stamps, as in an earlier export or a True-Mem store, they are read from the history."""
    own = dict(stamps)
    if record.status is Status.CANDIDATE and "status" in own:
        # Its confirming was undone, and other machines get no candidates.
        record = record._replace(status=Status.FORGOTTEN)
    if record.status is Status.CANDIDATE and not own:
        # Below any stamp of a memory that has been confirmed.
        own[CREATED] = Stamp(clock_at(record.updated_at) >> 16)
    elif not own:
        own = _from_history(events)
    own.setdefault(CREATED, Stamp(clock_at(record.created_at if own or events else record.updated_at)))
    for name in _CHOSEN:
        if getattr(record, name) and record.status is not Status.CANDIDATE:
            own.setdefault(name, own[CREATED])
    return Version(record, own, frozenset(aliases) - {record.id})


def merged(ours: Version, theirs: Version) -> Version:
    """Each field from the side that changed it last, under the lowest of their ids."""
    first, second = ours.record, theirs.record
    values: dict[str, Any] = {name: max(getattr(first, name), getattr(second, name)) for name in _GROWING}
    for name in DELIBERATE_FIELDS:
        values[name] = getattr(max(ours, theirs, key=lambda version: _rank(version, name)).record, name)
    stamps = {name: max(ours.stamps.get(name, stamp), stamp) for name, stamp in theirs.stamps.items()}
    ids = ours.ids | theirs.ids
    if values["superseded_by"] in ids:
        # One machine replaced a wording by the other, and another found them the same.
        is_replaced = values["status"] is Status.SUPERSEDED
        values |= {"superseded_by": None, "status": Status.ACTIVE if is_replaced else values["status"]}
    if first.status in IN_USE and second.status in IN_USE:
        values["status"] = (second if second.rehearsed_at > first.rehearsed_at else first).status
    values["overrides"] = tuple(id_ for id_ in values["overrides"] if id_ not in ids)
    store = Store.LTM if Store.LTM in (first.store, second.store) else Store.STM
    record = first._replace(**values, id=min(ids), store=store, created_at=min(first.created_at, second.created_at))
    if record.rivals != first.rivals or not ids.isdisjoint(record.rivals):
        record = with_rivals(record, tuple(id_ for id_ in record.rivals if id_ not in ids))
    return Version(record, ours.stamps | stamps, ids - {record.id})


def retired_after(retired: Version, other: Version) -> bool:
    """Whether a memory was forgotten or replaced after another was made."""
    stamp = retired.stamps.get("status")
    return retired.record.status not in IN_USE and stamp is not None and stamp > other.stamps[CREATED]


def _value(record: Record, name: str) -> object:
    return Status.ACTIVE if name == "status" and record.status in IN_USE else getattr(record, name)


def _rank(version: Version, name: str) -> tuple[bool, Stamp, str]:
    stamp = version.stamps.get(name)
    # Two machines with one id can make the same stamp. A project's key is no guide then, as it differs between them.
    value = "" if name == "project" else str(_value(version.record, name))
    return stamp is not None, stamp or version.stamps[CREATED], value


def _from_history(events: Sequence[Event]) -> dict[str, Stamp]:
    stamps: dict[str, Stamp] = {}
    for before, event in pairwise(events):
        names = ("text",) if event.text != before.text else _CHANGED_BY.get(event.action, ())
        stamps |= dict.fromkeys(names, Stamp(clock_at(event.at)))
    return stamps
