"""The team's items as memories. They are read from the checkout in use, and are never stored."""

import time
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from truemem.errors import InputError
from truemem.memories.operation import Operation
from truemem.models import SHORT_ID_CHARS, Author, Filters, Record, Status, Store, Trigger
from truemem.team import TEAM_FILE
from truemem.team.file import read_text
from truemem.text.times import EPOCH

if TYPE_CHECKING:
    from truemem.search.scoring import PassageIndex
    from truemem.team.items import TeamItem

_SHORTEST_PREFIX = 4
_PROBLEMS_SHOWN = 5
#: A hook that misses its deadline lets the call through, past the user's own rules too.
_TRIGGER_SECONDS = 0.1
#: Relevance is a share of the best match's score, which says too much of a file that has only weak matches.
_WEAK_MATCH = 0.4


class Team(NamedTuple):
    """What the team's file holds at one moment."""

    #: By id, in the file's order. Those past their last day are expired.
    records: dict[str, Record]
    #: What is wrong with the file, worded for the user.
    problems: Sequence[str] = ()
    items: tuple["TeamItem", ...] = ()
    exists: bool = True

    @property
    def active(self) -> list[Record]:
        return [record for record in self.records.values() if record.is_active]

    def starting_with(self, prefix: str) -> list[Record]:
        if len(prefix) < _SHORTEST_PREFIX:
            return []
        return [record for record in self.records.values() if record.id.startswith(prefix.lower())]

    def passing(self, filters: Filters) -> list[Record]:
        if not self.records:
            return []
        from truemem.text.terms import folded, fragments

        return [
            record
            for record in self.records.values()
            if (filters.everywhere or record.project == filters.project)
            and record.status in (filters.statuses or Status)
            and filters.kind in (None, record.kind)
            and all(word in folded(record.text) for word in fragments(filters.query))
        ]

    def search(self, query: str, limit: int, *, floor: bool = False) -> dict[str, float]:
        """The relevance of the active items that match, best first. With `floor`, only those worth sending unasked."""
        active = self.active
        if not (active and query.strip()):
            return {}
        hits = _index(tuple(record.text for record in active)).search(query, limit=limit, floor=floor)
        return {active[hit.number].id: hit.score / hits[0].score * (1 if hit.relevant else _WEAK_MATCH) for hit in hits}

    def triggers(self) -> list[Trigger]:
        """The items' triggers. Reading them from an item's words is slow, so a long file may take a few calls."""
        found, deadline = [], None
        for item in sorted(self.items, key=lambda item: not (item.paths or item.commands)):
            found += _triggers(item)
            deadline = deadline or time.monotonic() + _TRIGGER_SECONDS
            if time.monotonic() > deadline:
                break
        return found


def read_team(op: Operation) -> Team:
    """Read the file of the operation's checkout. A fault in it is one of the problems, and is not raised."""
    try:
        text = read_text(op.project.root) if op.project else None
        if text is None:
            return Team({}, exists=False)
        from truemem.team.document import parse

        document = parse(text)
    except InputError as error:
        return Team({}, [f"{error}, so none of the team's items is sent. Correct that, and they apply at once"])
    records = {id_: op.current(as_record(item, id_, op.project_key, op.now)) for id_, item in document.items.items()}
    return Team(records, document.problems[:_PROBLEMS_SHOWN], tuple(document.items.values()))


def refusal(item_id: str) -> InputError:
    """The answer to a request to change an item, which only a change to the repository can do."""
    short_id = item_id[:SHORT_ID_CHARS]
    return InputError(
        f"{short_id} is one of the team's items, so nothing was changed. "
        f"Edit {TEAM_FILE}, or make it your own with `truemem unshare {short_id}`"
    )


def as_record(item: "TeamItem", memory_id: str, project: str | None, now: datetime) -> Record:
    return Record(
        id=memory_id,
        text=item.text,
        kind=item.kind,
        project=project,
        store=Store.LTM,
        status=Status.ACTIVE,
        session=None,
        created_at=now,
        updated_at=now,
        rehearsed_at=now,
        said_at=now,
        importance=0.5,
        novelty=0.5,
        confidence=0.5,
        origin=project,
        paths=item.paths,
        until=item.until,
        author=Author.TEAM,
        commands=item.commands,
    )


@lru_cache(maxsize=4)
def _index(texts: tuple[str, ...]) -> "PassageIndex":
    from truemem.search.scoring import PassageIndex

    return PassageIndex(texts)


@lru_cache(maxsize=2048)
def _triggers(item: "TeamItem") -> list[Trigger]:
    from truemem.triggers.inference import triggers_of

    return triggers_of(as_record(item, item.id, None, EPOCH))
