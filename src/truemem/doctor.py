"""What `truemem doctor` asks of the settings, the store, search and the notes."""

import sys
from collections.abc import Iterator
from contextlib import suppress

from truemem.context.conversation import EngineParts
from truemem.context.delivery import DeliveryBuilder
from truemem.context.notes import NotesContext
from truemem.errors import PausedError, StoreCorruptError, StoreError
from truemem.memories.edit import is_purging
from truemem.memories.operation import Operation
from truemem.models import RULE_KINDS, CheckStatus, Finding
from truemem.paths import Folder
from truemem.store.backups import list_backups
from truemem.text.display import count

_LOCK_TIMEOUT = 2


def examine(engine: EngineParts, project: Folder) -> Iterator[Finding]:
    config = engine.config
    config.refresh()
    for problem in config.problems:
        yield Finding("settings", CheckStatus.FAILED, f"{problem}. Correct it, and it applies at once")
    if not config.problems:
        yield Finding("settings", CheckStatus.OK, str(config.file))
    paused = config.paused()
    if paused:
        yield _warning("pause", paused)
    try:
        with suppress(PausedError):
            with engine.read(allow_paused=True) as op:
                yield from _check_store(op)
            with engine.read(project) as op:
                yield from _check_recall(op, engine.notes_context)
    except StoreError as error:
        yield Finding("store", CheckStatus.FAILED, str(error))
    if waiting := len(engine.spool.files()):
        yield _warning("store", f"{waiting} messages are waiting for the store, and are saved once it can be written")
    if not paused:
        yield from (_warning("notes", problem) for problem in engine.notes_context.problems())


def _check_store(op: Operation) -> Iterator[Finding]:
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


def _check_recall(op: Operation, notes: NotesContext) -> Iterator[Finding]:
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


def _warning(part: str, message: str) -> Finding:
    return Finding(part, CheckStatus.WARNING, message)
