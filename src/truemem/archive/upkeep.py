"""Keeping the archive in step with purges, forgetting and its age limit, backing it up, and repairing it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from truemem import paths
from truemem.archive.indexing import Indexer
from truemem.archive.policy import Policy, is_swept
from truemem.archive.writing import ArchiveWriter, remove_conversations, with_error
from truemem.errors import StoreCorruptError, StoreError
from truemem.files import file_stamp, only_one, private_folder, remove_file, replace_file, sync_folder
from truemem.memories.operation import Operation
from truemem.store.archive import BACKUP_FAILURE, Archive, create_archive
from truemem.store.backups import copied
from truemem.store.erasure import empty_log

_BACKUP_SECONDS, _RETRY_SECONDS = 24 * 3600, 3600
_BACKUPS_KEPT = 2
_CLOCK_SLACK_MILLISECONDS = 3_600_000
#: Set while a backup or SQLite's log may still hold text that was removed.
_LINGERING = "lingering"


@contextmanager
def writing(read: Callable[[], AbstractContextManager[Operation]], home: Path, wait: float) -> Iterator[ArchiveWriter]:
    """A run over the histories. There is one at a time, and this waits so many seconds for its turn."""
    with ExitStack() as stack:
        stack.enter_context(only_one(home, "archiving", wait))
        if lost := loss(home):
            raise StoreError(lost)
        if not is_present(home):
            create_archive(paths.archive_file(home))
        archive = stack.enter_context(closing(Archive(paths.archive_file(home), timeout=60)))
        with read() as op:
            sweep(op, archive)
        with closing(ArchiveWriter(archive, read)) as writer:
            yield writer
            writer.finish()
        with read() as op:
            _back_up_if_due(archive, op.now)


def sweep(op: Operation, archive: Archive) -> None:
    """Remove what was purged or forgotten since the last sweep, and what is over the age limit."""
    take_over_disabled(op)
    policy = Policy(op)
    with archive.connection.transaction():
        # Turns that were left out may be welcome now, so their files are read again.
        for name, limit in (("days", op.settings.archive_days), ("paused", repr(sorted(op.db.pauses.projects())))):
            if archive.fact(name) != limit:
                archive.set_fact(name, limit)
                archive.drop_bookmarks(only_waiting=name == "paused")
        # A clock that was ahead has taken recent turns for old ones.
        if policy.oldest and policy.oldest < archive.fact("oldest", 0) - _CLOCK_SLACK_MILLISECONDS:
            archive.drop_bookmarks(only_waiting=False)
        if abs(policy.oldest - archive.fact("oldest", 0)) > _CLOCK_SLACK_MILLISECONDS:
            archive.set_fact("oldest", policy.oldest)
        if _remove_unwanted(op, archive, policy.oldest):
            archive.set_fact(_LINGERING, 1)
    if archive.fact(_LINGERING):
        _sweep_backups(op)
        empty_log(archive.connection, timeout=archive.connection.timeout)
        archive.set_fact(_LINGERING, None)


def _remove_unwanted(op: Operation, archive: Archive, oldest: int) -> bool:
    """Returns whether there was a purge to apply, or a conversation to forget."""
    # The version is read before the erasures, so that a purge which comes meanwhile is not taken for done.
    version, policy = op.db.fingerprints.erasures_version(), Policy(op)
    indexer, is_behind = Indexer(archive), archive.fact("erasures", 0) != version
    indexer.follow_upgrade()
    unwanted = archive.unwanted(policy.off, oldest)
    remove_conversations(archive, indexer, unwanted)
    if (is_behind and _erase(archive, indexer, policy)) or unwanted:
        archive.compact_index()
        archive.set_fact("changed", 1)
    if is_behind:
        archive.set_fact("erasures", version)
    return is_behind or any(conversation.session in policy.off for conversation in unwanted)


def _sweep_backups(op: Operation) -> None:
    """Apply purges and forgetting to the backups. The age limit spares them, in case it was mistyped.

    A damaged file cannot be edited, so it is deleted if anything was ever purged or forgotten.
    """
    try:
        for path in sorted(paths.archive_backup_folder(op.config.home).glob("*")):
            # A backup that is half written is mended from its journal.
            is_needed = path.suffix == ".db-journal" and path.with_suffix(".db").exists()
            if is_needed or (path.suffix == ".db" and _sweep_backup(op, path)):
                continue
            if Policy(op).off or op.db.fingerprints.erasures_version():
                remove_file(path)
    except OSError as error:
        raise StoreError(f"cannot remove {error.filename}: {error.strerror}") from error


def _sweep_backup(op: Operation, path: Path) -> bool:
    """False if it is damaged, or a newer one has just pushed it out."""
    try:
        with closing(Archive(path, timeout=op.db.timeout)) as backup, backup.connection.transaction():
            _remove_unwanted(op, backup, 0)
    except StoreError as error:
        if isinstance(error, StoreCorruptError) or not path.exists():
            return False
        raise
    return True


def sweep_if_present(op: Operation) -> None:
    """Sweep the archive even if it is switched off or lost, since what was purged must not be in any file."""
    _sweep_backups(op)
    if is_present(op.config.home):
        with closing(Archive(paths.archive_file(op.config.home), timeout=op.db.timeout)) as archive:
            sweep(op, archive)


def awaits_purge(op: Operation) -> bool:
    """Whether a purge may have been cut off before it had cleared the archive."""
    if not (is_present(op.config.home) and op.db.fingerprints.erasures_version()):
        return False
    with suppress(StoreError), closing(Archive(paths.archive_file(op.config.home), timeout=op.db.timeout)) as archive:
        return bool(archive.fact(_LINGERING)) or not is_swept(op, archive)
    return True


def is_present(home: Path) -> bool:
    stamp = file_stamp(paths.archive_file(home))
    return bool(stamp and stamp[2])


def loss(home: Path) -> str | None:
    """Says so if the archive is gone and has backups. A new one in its place would push them out."""
    if is_present(home) or not _backups(home):
        return None
    return (
        f"{paths.archive_file(home)} is missing or empty. `truemem doctor --repair` restores it from its backup;"
        f" to start anew instead, delete {paths.archive_backup_folder(home)}"
    )


def purge_archive(op: Operation) -> None:
    try:
        sweep_if_present(op)
    except StoreError as error:
        raise StoreError(f"the memory is gone, but its sentence may remain in the archive: {error}") from error


def take_over_disabled(op: Operation) -> None:
    """Enter in the store the conversations that ran with TRUE_MEM_DISABLED, which could leave only a marker."""
    for marker in paths.disabled_folder(op.config.home).glob("*"):
        with op.transaction():
            op.db.conversations.leave_out(unquote(marker.name), op.now)
        remove_file(marker)


def _erase(archive: Archive, indexer: Indexer, policy: Policy) -> bool:
    has_erased = False
    for turn in archive.each_turn():
        clean = turn._replace(text=policy.erase(turn.text), output=policy.erase(turn.output))
        if clean != turn:
            indexer.remove(turn)
            archive.put_turn(with_error(clean))
            indexer.add(clean)
            has_erased = True
    indexer.flush()
    return has_erased


def _backups(home: Path) -> list[Path]:
    return sorted(paths.archive_backup_folder(home).glob("*.db"))


def _back_up_if_due(archive: Archive, now: datetime) -> None:
    """The turns are in whether or not this works, so only damage is raised. Doctor reports any other failure."""
    interval = _RETRY_SECONDS if archive.fact(BACKUP_FAILURE) else _BACKUP_SECONDS
    if not archive.fact("changed") or abs(now.timestamp() - archive.fact("backed_up_at", 0)) <= interval:
        return
    try:
        back_up_archive(archive, now)
    except StoreCorruptError:
        raise
    except StoreError as error:
        with archive.connection.transaction():
            archive.set_fact("backed_up_at", now.timestamp())
            archive.set_fact(
                BACKUP_FAILURE, f"the last backup failed: {error}. It is tried again, or run: truemem backup"
            )


def back_up_archive(archive: Archive, now: datetime) -> Path:
    """Copy the archive beside its other backups. A damaged one is refused, as it would push the good ones out."""
    home = archive.path.parent
    target = paths.archive_backup_folder(home) / f"{now:%Y%m%d-%H%M%S-%f}.db"
    # Under the write lock, so that a purge cannot come between the copy and its getting its name.
    with archive.connection.transaction():
        if fault := archive.damage():
            raise StoreCorruptError(f"{archive.path} is damaged ({fault}); run `truemem doctor --repair`")
        with copied(archive.path, target, timeout=archive.connection.timeout) as scratch:
            replace_file(scratch, target)
        sync_folder(target.parent)
        # Those of a clock that was ahead go too, as they would pass for the newest.
        kept = [backup for backup in _backups(home) if backup <= target][-_BACKUPS_KEPT:]
        for old in {*_backups(home), *target.parent.glob("*.unfinished*")}.difference(kept):
            with suppress(OSError):
                remove_file(old)
        archive.set_fact("backed_up_at", now.timestamp())
        archive.set_fact("changed", None)
        archive.set_fact(BACKUP_FAILURE, None)
    return target


def damage(path: Path) -> str | None:
    """What is wrong with an archive or a backup of one, if anything."""
    try:
        with closing(Archive(path, timeout=5)) as archive:
            archive.totals()
            archive.uses("any", 1)
            fault = archive.damage()
    except StoreCorruptError as error:
        return str(error)
    return fault and f"{path} is damaged ({fault}); run `truemem doctor --repair`"


def _needs_repair(home: Path) -> bool:
    return bool(damage(paths.archive_file(home)) if is_present(home) else loss(home))


def repair_archive(home: Path, now: datetime) -> str | None:
    """Set a damaged or missing archive right from its last sound backup. Returns what was done, if anything."""
    path = paths.archive_file(home)
    if not _needs_repair(home):
        return None
    with only_one(home, "archiving", 60):
        if not _needs_repair(home):  # Another process may have done it meanwhile.
            return None
        folder = private_folder(paths.archive_backup_folder(home))
        told = f"{path} was missing"
        with suppress(FileNotFoundError):
            aside = folder / f"{now:%Y%m%d-%H%M%S}.damaged"
            replace_file(path, aside)
            told = f"the damaged file is kept as {aside}, unless it may hold something that you purged or left out"
        for suffix in ("-wal", "-shm"):
            remove_file(f"{path}{suffix}")
        backup = next((backup for backup in reversed(_backups(home)) if not damage(backup)), None)
        if backup:
            # Among the backups, where a purge finds the copy if a kill leaves it behind.
            with copied(backup, folder / path.name, timeout=5) as scratch:
                with closing(Archive(scratch, timeout=5)) as restored:
                    restored.connection.query("PRAGMA journal_mode = WAL")
                replace_file(scratch, path)
    source = f"The archive was restored from {backup.name}" if backup else "There was no sound backup"
    return f"{told}. {source}; `truemem backfill` reads again what the agents still have"
