"""One sync: fetch, merge, and push what the remote lacks. Every step may be repeated, so it can be killed anywhere."""

import platform
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

import msgspec

from truemem.archive.upkeep import awaits_purge, purge_archive
from truemem.errors import InputError, RemoteError, StoreError
from truemem.memories.edit import finish_purge, is_purging
from truemem.memories.operation import Operation
from truemem.notes.notebook import Notebook
from truemem.paths import mirror_folder, path_key
from truemem.store.outbox import Unsent
from truemem.store.projects import ProjectOrigin
from truemem.sync.arrivals import Arrivals
from truemem.sync.export import portable
from truemem.sync.json_lines import read_part
from truemem.sync.merge import ImportSummary
from truemem.sync.notes import NOTES_LOST, NoteVersions
from truemem.sync.outgoing import Outgoing, mark_sent, outgoing
from truemem.sync.receiving import SyncMerge
from truemem.sync.remotes.base import Remote, RemoteItem
from truemem.sync.status import Device, SyncStatus, save_status, sync_status
from truemem.text.addresses import is_postgres, without_password
from truemem.text.display import one_line, shortened

SOURCE = "sync"
_TRIES = 6
#: A prompt waits 150 ms for the lock, so it is held for about a third of that.
_MERGED_AT_ONCE, _RECONCILED_AT_ONCE, _YIELD_SECONDS = 100, 10, 0.005
#: With nothing else to send, a device says that it is still there no more often than this.
_SIGN_OF_LIFE = timedelta(hours=6)
_DEVICES = "devices/"
_MOST_DEVICES = 100
_T = TypeVar("_T")


@dataclass(slots=True)
class SyncResult:
    received: list[ImportSummary] = field(default_factory=list)
    sent_memories: int = 0
    sent_notes: int = 0
    #: The purged memories that have now been cleared from the remote.
    erased: int = 0
    warnings: list[str] = field(default_factory=list)


def sync(op: Operation, notebook: Notebook, address: str, *, may_prompt: bool) -> SyncResult:
    before = sync_status(op)
    try:
        with closing(_open(op, address, may_prompt)) as remote:
            return _SyncRun(op, notebook, remote, without_password(address)).run()
    except (RemoteError, StoreError) as error:
        # A mistyped address must not cost the place that has been reached with the real one.
        if without_password(address) in (before.address, without_password(op.settings.remote)):
            with suppress(StoreError), op.transaction():
                save_status(op, msgspec.structs.replace(sync_status(op), failure=str(error)))
        raise


def _open(op: Operation, address: str, may_prompt: bool) -> Remote:
    device = op.db.metadata.get("device")
    if not is_postgres(address):
        from truemem.sync.remotes.git import GitRemote

        return GitRemote(address, device, mirror_folder(op.config.home), may_prompt=may_prompt)
    try:
        from truemem.sync.remotes.postgres import PostgresRemote
    except ImportError as error:
        raise RemoteError("PostgreSQL needs the extra `postgres`; run: python3 install.py --postgres") from error
    return PostgresRemote(address, device)


class _SyncRun:
    def __init__(self, op: Operation, notebook: Notebook, remote: Remote, address: str) -> None:
        self._op, self._notebook, self._remote = op, notebook, remote
        self._result, self._status = SyncResult(), sync_status(op)
        closed = sorted(op.db.isolations.projects() | op.db.pauses.projects())
        self._is_new = self._status.address != address
        self._must_fill = self._is_new or not set(self._status.closed) <= set(closed)
        if self._must_fill:
            self._status = SyncStatus(address)
        self._status.closed = closed
        #: What this run has pushed, and which of those memories no other machine had seen.
        self._sent: set[RemoteItem] = set()
        self._sent_as_new: set[str] = set()

    def run(self) -> SyncResult:
        op, folder = self._op, path_key(self._notebook.folder().path)
        NoteVersions(op, self._notebook).scan()
        if op.db.metadata.get(NOTES_LOST) or self._status.notes_folder != folder:
            self._status.cursor, self._status.notes_folder = "", folder
        self._exchange()
        if self._sent_as_new:
            # Another machine may have pushed since the fetch. Then neither has compared its news with the other's.
            self._exchange()
        self._result.warnings = list(dict.fromkeys([*self._result.warnings, *self._remote.warnings()]))
        return self._result

    def _exchange(self) -> None:
        for attempt in range(_TRIES):
            self._fetch()
            if self._push():
                return
            time.sleep(random.uniform(0, 0.1 * 2**attempt))
        raise RemoteError("other devices kept changing the remote; try again")

    def _fetch(self) -> None:
        op, status = self._op, self._status
        fetched = self._remote.fetch(status.cursor)
        devices, arrivals = _read(op, [item for item in fetched.items if item not in self._sent])
        if self._must_fill or fetched.has_lost_items:
            with op.transaction():
                status.devices = {}
                save_status(op, status)
                op.db.outbox.fill(as_new=self._is_new)
            self._must_fill = self._is_new = False
        self._merge(arrivals)
        # A device's new word stands even if it is dated earlier, as its clock may have been ahead.
        known = status.devices | {device.id: device for device in devices}
        latest = sorted(known.values(), key=lambda device: device.synced_at)
        status.devices = {device.id: device for device in latest[-_MOST_DEVICES:]}
        status.cursor = fetched.cursor
        with op.transaction():
            op.db.metadata.set(NOTES_LOST, None)
            save_status(op, status)

    def _merge(self, arrivals: Arrivals) -> None:
        op, merge = self._op, SyncMerge(self._op, arrivals, SOURCE, self._sent_as_new)
        with op.transaction(durable=False):
            merge.take_purges()
        # Nobody waits to read a store that has nothing yet.
        for chunk in _in_turns(arrivals.memories, _MERGED_AT_ONCE * (1 if op.db.records.has_any() else 20)):
            with op.transaction(durable=False):
                merge.take_memories(chunk)
        with op.transaction(durable=False):
            merge.take_tombstones()
            merge.purge_twins()
        self._finish_purges()
        for ids in _in_turns(merge.unmet(), _RECONCILED_AT_ONCE):
            with op.transaction(durable=False, searches=True):
                for memory_id in ids:
                    merge.reconcile(memory_id)
        NoteVersions(op, self._notebook).take(arrivals.notes, merge.summary, from_remote=True)
        self._result.received.append(merge.summary)

    def _finish_purges(self) -> None:
        """Clear the backups and the archive. One that cannot be cleared now must not keep a purge from the remote."""
        op, was_purging = self._op, is_purging(self._op)
        try:
            finish_purge(op, op.db.timeout)
        except StoreError as error:
            self._result.warnings.append(f"a purge is not finished: {error}")
        try:
            if was_purging or awaits_purge(op):
                purge_archive(op)
        except StoreError as error:
            self._result.warnings.append(str(error))

    def _push(self) -> bool:
        op, status = self._op, self._status
        out = outgoing(op, NoteVersions(op, self._notebook))
        own = Device(op.db.metadata.get("device"), platform.node(), op.now)
        told = status.devices.get(own.id)
        if out.items or out.erase or told is None or abs(op.now - told.synced_at) > _SIGN_OF_LIFE:
            sign = RemoteItem(_DEVICES + own.id, msgspec.json.encode(own).decode() + "\n")
            cursor = self._remote.push(status.cursor, [*out.items, sign], out.erase)
            if cursor is None:
                return False
            status.cursor, status.devices[own.id] = cursor, own
        status.synced_at, status.failure = op.now, ""
        with op.transaction():
            mark_sent(op, out)
            save_status(op, status)
        self._count(out)
        return True

    def _count(self, out: Outgoing) -> None:
        self._sent.update(out.items)
        self._sent_as_new |= out.memories & out.waiting[Unsent.NEW]
        folders = Counter(key.partition("/")[0] for key in {item.key for item in self._sent})
        result = self._result
        result.sent_memories = folders["memories"]
        result.sent_notes = folders["notes"]
        result.erased = folders["purges"]
        result.warnings += out.warnings


def _read(op: Operation, items: Sequence[RemoteItem]) -> tuple[list[Device], Arrivals]:
    """Everything is checked before anything is changed."""
    try:
        devices = [_device(item) for item in items if item.key.startswith(_DEVICES)]
        dumps = [portable(read_part(*item)) for item in items if not item.key.startswith(_DEVICES)]
    except InputError as error:
        raise RemoteError(f"the remote is damaged, or was written by a later truemem: {error}") from error
    keys: dict[ProjectOrigin, str] = {}
    arrivals = Arrivals()
    for dump in dumps:
        for origin in set(dump.origins.values()) - keys.keys():
            op.projects.register_existing([origin.path])
            with op.transaction(durable=False):
                keys[origin] = op.projects.attach({"": origin._replace(isolated=False)})[""]
        arrivals.add(dump, {name: keys[origin] for name, origin in dump.origins.items()})
    return devices, arrivals


def _device(item: RemoteItem) -> Device:
    try:
        device = msgspec.json.decode(item.text, type=Device)
    except ValueError as error:
        raise InputError(f"{item.key}: {error}") from error
    if device.synced_at.tzinfo is None:
        raise InputError(f"{item.key}: its time has no zone")
    return Device(item.key.removeprefix(_DEVICES), shortened(one_line(device.name), 64), device.synced_at)


def _in_turns(values: Sequence[_T], size: int) -> Iterator[Sequence[_T]]:
    """Slices, with a moment between them for other writers."""
    for start in range(0, len(values), size):
        if start:
            time.sleep(_YIELD_SECONDS)
        yield values[start : start + size]
