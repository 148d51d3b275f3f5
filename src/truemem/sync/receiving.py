"""Merging what has come from the remote."""

from collections.abc import Collection, Sequence

from truemem.memories.operation import Operation
from truemem.memories.similar import Similar
from truemem.models import Event, Record, Status
from truemem.store.outbox import Unsent
from truemem.sync.arrivals import Arrivals
from truemem.sync.export import ends_in_undone_import
from truemem.sync.merge import ImportStatus, Merge
from truemem.sync.versions import Version


class SyncMerge(Merge):
    """What comes from the remote is no change of this store's: the user made it elsewhere, and it is not sent back."""

    def __init__(self, op: Operation, arrivals: Arrivals, source: str, just_sent: Collection[str] = ()) -> None:
        """What was `just_sent` may have crossed the arrivals on its way, so it counts as unseen."""
        super().__init__(op, arrivals, source)
        self._unsent = op.db.outbox.waiting()[1][Unsent.NEW].union(just_sent)

    def take_memories(self, versions: Sequence[tuple[Version, Sequence[Event]]]) -> None:
        # The user may have purged something since the last slice.
        self._read_purges()
        for version, events in versions:
            self.summary.count(self._take(version, events, Similar()), version.record.project)

    def take_tombstones(self) -> None:
        super().take_tombstones()
        self._db.outbox.remove(Unsent.TOMBSTONE, (stone.name for stone in self._arrivals.tombstones))

    def unmet(self) -> list[str]:
        """Also those that were said here since the last sync, or during this one."""
        self._unsent |= self._db.outbox.waiting()[1][Unsent.NEW]
        new = self._unsent - self._arriving if self._arriving else set()
        return sorted(new.union(super().unmet()))

    def _refusal(
        self, record: Record, local: Sequence[Record], events: Sequence[Event], similar: Similar
    ) -> ImportStatus | None:
        """Little is left out, since machines that sync must end with the same memories."""
        if local:
            return None
        if self._is_paused(record):
            return ImportStatus.PAUSED
        return ImportStatus.LAPSED if self._op.is_lapsed(record) else None

    def _is_taken_back(self, local: Record) -> bool:
        is_private = local.id in self._unsent and local.status is Status.FORGOTTEN
        return is_private and ends_in_undone_import(self._db.history.of(local.id))

    def _is_unmet(self, local: Record) -> bool:
        return local.id not in self._arriving and local.id in self._unsent

    def _undone_with(self) -> None:
        return None

    def _write(
        self, result: Version, local: Sequence[Record], events: Sequence[Event], theirs: Version | None = None
    ) -> bool:
        is_as_it_came = super()._write(result, local, events, theirs)
        self._arriving.add(result.record.id)
        self._db.outbox.remove(Unsent.NEW, result.ids)
        if is_as_it_came:
            self._db.outbox.remove(Unsent.MEMORY, [result.record.id])
        return is_as_it_came
