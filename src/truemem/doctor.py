"""What `truemem doctor` asks of the settings, the store, search and the notes."""

import sys
from collections.abc import Iterator
from contextlib import closing, suppress

from truemem.archive.policy import is_swept
from truemem.archive.upkeep import damage, is_present, loss, sweep
from truemem.context.conversation import EngineParts
from truemem.context.delivery import DeliveryBuilder
from truemem.context.notes import NotesContext
from truemem.errors import PausedError, StoreCorruptError, StoreError
from truemem.files import MEGABYTE
from truemem.maintenance import backup_failure
from truemem.memories.edit import finish_purge, is_purging
from truemem.memories.notes import project_notes
from truemem.memories.operation import Operation
from truemem.memories.review import doubtful_globals
from truemem.memories.spool import Spool
from truemem.memories.team import read_team
from truemem.models import RULE_KINDS, Author, CheckStatus, Finding
from truemem.paths import Folder, archive_file
from truemem.reflection.usage import usage
from truemem.store.archive import Archive
from truemem.store.backups import list_backups
from truemem.store.loss import foreign_backups, loss_message
from truemem.sync.status import sync_status
from truemem.team import TEAM_FILE
from truemem.text.addresses import without_password
from truemem.text.display import count, when

_LOCK_TIMEOUT = 2
_FAULTS_SHOWN = 3
_DEVICES_SHOWN = 10
#: Each takes about a millisecond to read.
_GLOBALS_EXAMINED = 1000


def examine(engine: EngineParts, project: Folder) -> Iterator[Finding]:
    config = engine.config
    config.refresh()
    for problem in config.problems:
        yield Finding("settings", CheckStatus.FAILED, f"{problem}. Correct it, and it applies at once")
    if not config.problems:
        yield Finding("settings", CheckStatus.OK, str(config.file))
    paused, notes = config.paused(), engine.notes_context
    if paused:
        yield _warning("pause", paused)
    try:
        with suppress(PausedError):
            with engine.read(allow_paused=True) as op:
                yield from _check_store(op)
                yield from _check_archive(op)
                yield from _check_reflection(op)
                yield from _check_sync(op)
            with engine.read(project) as op:
                yield from _check_recall(op, notes)
                yield from _check_team(op)
                notes = notes.within(project_notes(op))
    except StoreError as error:
        yield Finding("store", CheckStatus.FAILED, str(error))
    yield from _check_spool(engine.spool)
    if not paused:
        yield from (_warning("notes", problem) for problem in notes.problems())


def _check_store(op: Operation) -> Iterator[Finding]:
    db, path = op.db, op.db.path
    if fault := db.damage():
        raise StoreCorruptError(f"{path} is damaged ({fault}); run `truemem doctor --repair`")
    if not op.config.paused():
        # A real write, since a lock can be had on a full disk.
        with op.transaction(timeout=_LOCK_TIMEOUT):
            db.metadata.add("checkups")
    held = f"{count(db.records.count(), 'memory', 'memories')}, {count(len(list_backups(path)), 'backup')}"
    foreign = foreign_backups(db.connection)
    if foreign.lost:
        yield Finding("store", CheckStatus.FAILED, loss_message(path))
    else:
        yield Finding("store", CheckStatus.OK, f"{path}: {held}")
    yield from (_warning("backup", fault) for fault in list(foreign.unread.values())[:_FAULTS_SHOWN])
    if failure := backup_failure(op):
        yield _warning(
            "backup", f"the latest daily backup failed: {failure}. It is tried again, or run: truemem backup"
        )
    if sys.platform != "win32" and path.stat().st_mode & 0o077 and path.parent.stat().st_mode & 0o077:
        yield _warning("store", f"other users can read {path}. Run: chmod 700 {path.parent}")
    for other in op.config.other_databases:
        if not other.samefile(path):
            yield _warning("store", f"{other} is not in use. Remove it, or first run: truemem import {other}")
    yield from _check_purge(op)
    if not op.config.paused():
        for project in sorted(db.pauses.projects()):
            yield _warning("pause", f"memory is paused in {project}; run `truemem resume` there to go on")


def _check_purge(op: Operation) -> Iterator[Finding]:
    if not op.config.paused():
        try:
            finish_purge(op, _LOCK_TIMEOUT)
        except StoreError as error:
            yield _warning("store", f"a purge is not finished: {error}")
    elif is_purging(op):
        yield _warning("store", "a purge is not finished, and goes on after the pause")


def _check_spool(spool: Spool) -> Iterator[Finding]:
    unreadable = spool.unreadable()
    if waiting := len(set(spool.files()) - set(unreadable)):
        messages = count(waiting, "message is", "messages are")
        yield _warning("store", f"{messages} waiting for the store, and will be saved once it can be written")
    if unreadable:
        files = count(len(unreadable), "waiting file")
        advice = "Check the permissions, upgrade truemem if a newer one wrote there, or delete what you do not need"
        yield _warning("store", f"{files} cannot be read, and will be kept, such as {unreadable[0]}. {advice}")


def _check_archive(op: Operation) -> Iterator[Finding]:
    path = archive_file(op.config.home)
    if not is_present(op.config.home):
        if lost := loss(op.config.home):
            yield _warning("archive", lost)
        elif op.settings.archive:
            yield _warning("archive", "it is on, and still empty. Run: truemem backfill")
        return
    try:
        if fault := damage(path):
            raise StoreError(fault)
        with closing(Archive(path, timeout=_LOCK_TIMEOUT)) as archive:
            if not is_swept(op, archive):
                sweep(op, archive)
            (conversations, turns), faults = archive.totals(), archive.faults()
    except StoreError as error:
        yield Finding("archive", CheckStatus.FAILED, f"{error}. Memories are not affected")
        return
    held = f"{count(conversations, 'conversation')}, {count(turns, 'turn')}, {_size(path.stat().st_size)}"
    yield Finding("archive", CheckStatus.OK, f"{path}: {held}{'' if op.settings.archive else '; it is switched off'}")
    yield from (_warning("archive", fault) for fault in faults[:_FAULTS_SHOWN])
    if faults[_FAULTS_SHOWN:]:
        yield _warning("archive", f"and likewise {count(len(faults) - _FAULTS_SHOWN, 'more file')}")


def _check_reflection(op: Operation) -> Iterator[Finding]:
    if not op.settings.reflect_with:
        return
    spent = usage(op)
    yield Finding("reflection", CheckStatus.OK, spent.summary(op.settings.reflect_daily_tokens))
    if spent.last_failure:
        advice = "Check reflectWith, and run: truemem reflect --all"
        yield _warning("reflection", f"a request of the latest run failed: {spent.last_failure.rstrip('.')}. {advice}")


def _check_sync(op: Operation) -> Iterator[Finding]:
    address, status = without_password(op.settings.remote), sync_status(op)
    if not address:
        return
    if status.failure:
        yield _warning("sync", f"the latest try failed: {status.failure.rstrip('.')}. Run: truemem sync")
    if status.address != address or not status.synced_at:
        yield _warning("sync", f"this machine has not synced with {address} yet. Run: truemem sync")
        return
    yield Finding("sync", CheckStatus.OK, f"{address}: this machine last synced {when(status.synced_at)}")
    others = [device for device in status.devices.values() if device.id != op.db.metadata.get("device")]
    for device in sorted(others, key=lambda device: device.synced_at, reverse=True)[:_DEVICES_SHOWN]:
        yield Finding("sync", CheckStatus.OK, f"{device.name} ({device.id[:8]}) last synced {when(device.synced_at)}")


def _check_recall(op: Operation, notes: NotesContext) -> Iterator[Finding]:
    builder = DeliveryBuilder(op, notes)
    own = [record for record, _ in builder.build(None).in_block if record.author is not Author.TEAM]
    sent = sum(record.kind in RULE_KINDS for record in own)
    rules = builder.count_rules()
    if rules > sent:
        yield _warning(
            "recall",
            f"only {sent} of {rules} standing rules fit in the block here; the others are sent when a prompt matches. "
            "Pin those that matter most, forget some, or raise maxMemories",
        )
    if doubtful := len(list(doubtful_globals(op, most_examined=_GLOBALS_EXAMINED))):
        memories = count(doubtful, "global memory", "global memories")
        yield _warning("scope", f"{memories} may belong to one project only. Run: truemem review --global")
    op.searcher.refresh()
    problems = op.searcher.problems()
    for problem in problems:
        yield _warning("search", problem)
    if not problems:
        meaning = f" and {op.settings.embedding_model}" if op.settings.embeddings_enabled else ""
        yield Finding("search", CheckStatus.OK, f"{op.settings.ranker}{meaning}")


def _check_team(op: Operation) -> Iterator[Finding]:
    team = read_team(op)
    yield from (_warning("team", problem) for problem in team.problems)
    if team.exists and not team.problems:
        hint = "" if team.records else '; each is a line that begins with "- "'
        yield Finding("team", CheckStatus.OK, f"{TEAM_FILE}: {count(len(team.records), 'item')}{hint}")


def _size(size: int) -> str:
    return f"{size / 1024:,.0f} KB" if size < MEGABYTE else f"{size / MEGABYTE:,.1f} MB"


def _warning(part: str, message: str) -> Finding:
    return Finding(part, CheckStatus.WARNING, message)
