"""What `truemem doctor` asks of the settings, the store and search."""

import sys
from collections.abc import Iterator

from truemem.config import Config
from truemem.context.delivery import DeliveryBuilder
from truemem.context.notes import NotesContext
from truemem.errors import StoreCorruptError
from truemem.memories.operation import Operation
from truemem.memories.purge import is_purging
from truemem.memories.spool import Spool
from truemem.models import RULE_KINDS, CheckStatus, Finding
from truemem.store.backups import list_backups
from truemem.text.display import count

_LOCK_TIMEOUT = 2


def check_settings(config: Config) -> Iterator[Finding]:
    for problem in config.problems:
        yield Finding("settings", CheckStatus.FAILED, f"{problem}. Correct it, and it applies at once")
    if not config.problems:
        yield Finding("settings", CheckStatus.OK, str(config.file))
    if reason := config.paused():
        yield _warning("pause", reason)


def check_store(op: Operation) -> Iterator[Finding]:
    db, path = op.db, op.db.path
    if fault := db.damage():
        raise StoreCorruptError(f"{path} is damaged ({fault}); run `truemem doctor --repair`")
    if not op.config.paused():
        # A real write, since a lock can be had on a full disk.
        with op.transaction(timeout=_LOCK_TIMEOUT):
            db.metadata.add("checkups")
    held = f"{count(db.records.count(), 'memory', 'memories')}, {count(len(list_backups(path)), 'backup')}"
    yield Finding("store", CheckStatus.OK, f"{path}: {held}")
    if sys.platform != "win32" and path.stat().st_mode & 0o077 and path.parent.stat().st_mode & 0o077:
        yield _warning("store", f"other users can read {path}. Run: chmod 700 {path.parent}")
    for other in op.config.other_databases:
        if not other.samefile(path):
            yield _warning("store", f"{other} is not in use. Remove it, or first run: truemem import {other}")
    if is_purging(op):
        yield _warning("store", f"a purge is not finished. Close programs that have {path} open, and run doctor again")
    if not op.config.paused():
        for project in db.pauses.projects():
            yield _warning("pause", f"memory is paused in {project}; run `truemem resume` there to go on")


def check_recall(op: Operation, notes: NotesContext) -> Iterator[Finding]:
    block = DeliveryBuilder(op, notes).build(None).in_block
    sent = sum(choice.record.kind in RULE_KINDS for choice in block)
    rules = op.db.records.count_active(op.project_key, rules_only=True)
    if rules > sent:
        yield _warning(
            "recall",
            f"only {sent} of {rules} standing rules fit in the block here; the others are sent when a prompt matches. "
            "Pin those that matter most, forget some, or raise maxMemories",
        )
    op.searcher.refresh()
    problems = op.searcher.problems()
    for problem in problems:
        yield _warning("search", problem)
    if not problems:
        meaning = f" and {op.settings.embedding_model}" if op.settings.embeddings_enabled else ""
        yield Finding("search", CheckStatus.OK, f"{op.settings.ranker}{meaning}")


def check_files(config: Config, spool: Spool, notes: NotesContext) -> Iterator[Finding]:
    """Check what lies outside the store: waiting messages and the notes."""
    if waiting := spool.files():
        yield _warning(
            "store", f"{len(waiting)} messages are waiting for the store, and are saved once it can be written"
        )
    if not config.paused():
        for problem in notes.problems():
            yield _warning("notes", problem)


def _warning(part: str, message: str) -> Finding:
    return Finding(part, CheckStatus.WARNING, message)
