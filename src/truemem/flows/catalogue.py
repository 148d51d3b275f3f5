"""What the browser reads: filtered lists of any length, their pages, and an episode's forgetting curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from truemem.flows.services import Services
from truemem.memories.strength import FADED_STRENGTH, decays, expired, idle_days, strength
from truemem.models import Kind, Record, Status, Store
from truemem.store.sieve import Sieve, data_version, sift
from truemem.text.fragments import folded, fragments

if TYPE_CHECKING:
    from truemem.notes.api import Note

#: Beyond this an episode's life makes no difference to a list or a curve, and dates would overflow.
_LONGEST_LIFE_DAYS = 36_500
_CURVE_POINTS = 120


@dataclass(frozen=True, slots=True)
class Filters:
    """No `status` or `kind` means any. A `project` is its key, and its memories come with the global ones."""

    query: str = ""
    status: Status | None = Status.ACTIVE
    kind: Kind | None = None
    project: str | None = None
    everywhere: bool = False


@dataclass(frozen=True, slots=True)
class Curve:
    """An episode's strength at even steps, from its last rehearsal to the day on which it fades."""

    strengths: list[float]
    life_days: int
    idle_days: float


class Catalogue:
    def __init__(self, services: Services) -> None:
        self._services = services

    def ids(self, filters: Filters) -> list[str]:
        """Of the memories that pass as of now: pinned first, then the last added first."""
        with self._services.operation() as workspace:
            if workspace.is_unused:
                return []
            now = workspace.now()
            sieve = Sieve(filters.status, filters.kind, filters.project, filters.everywhere, fragments(filters.query))
            life = timedelta(days=min(workspace.settings.episodic_days, _LONGEST_LIFE_DAYS))
            ids, doubtful = sift(workspace.db.connection, sieve, fresh_since=now - life)
            lapsed = {
                record.id
                for record in workspace.db.records.get_many(doubtful).values()
                if expired(record, now) or filters.status not in {None, workspace.live(record, now).status}
            }
            return [id_ for id_ in ids if id_ not in lapsed] if lapsed else ids

    def page(self, ids: Sequence[str]) -> dict[str, Record]:
        """Those that still exist."""
        with self._services.operation() as workspace:
            found = workspace.db.records.get_many(ids) if ids else {}
            return {id_: workspace.live(record) for id_, record in found.items()}

    def projects(self) -> list[str]:
        with self._services.operation() as workspace:
            return [] if workspace.is_unused else sorted(workspace.db.checkouts.scopes())

    def version(self) -> int:
        """It changes when another process writes to the store."""
        with self._services.operation() as workspace:
            return 0 if workspace.is_unused else data_version(workspace.db.connection)

    def notes(self, query: str) -> "list[Note]":
        """Those that have each word: part of one will do in the name or summary, and a whole one in the body."""
        notes = self._services.notes
        found = notes.list()
        for word in fragments(query):
            in_body = {note.file for note in notes.search(word)} if found else set()
            found = [note for note in found if note.file in in_body or word in folded(f"{note.name} {note.summary}")]
        return sorted(found, key=lambda note: not note.pinned)

    def curve(self, record: Record) -> Curve | None:
        """None unless it is an episode that is fading or has faded."""
        if not decays(record) or record.status not in {Status.ACTIVE, Status.DECAYED}:
            return None
        with self._services.operation() as workspace:
            now, life = workspace.now(), min(workspace.settings.episodic_days, _LONGEST_LIFE_DAYS)
        if record.store is Store.LTM:
            life = next(day for day in range(1, _LONGEST_LIFE_DAYS) if _after(record, now, day) < FADED_STRENGTH)
        strengths = [_after(record, now, life * step / _CURVE_POINTS) for step in range(_CURVE_POINTS)]
        return Curve(strengths, life, idle_days(record, now))


def _after(record: Record, now: datetime, idle: float) -> float:
    return strength(record._replace(rehearsed_at=now - timedelta(days=idle)), now)
