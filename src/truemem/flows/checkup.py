"""What `truemem doctor` asks of the settings, the store, search and the notes."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from truemem.errors import StoreCorruptError, StoreError
from truemem.flows.briefing import Audience
from truemem.flows.projects import Folder, key_of
from truemem.flows.purge import is_purging
from truemem.flows.services import Services
from truemem.models import RULE_KINDS, CheckStatus
from truemem.store.backups import list_backups

_LOCK_TIMEOUT = 2


@dataclass(frozen=True, slots=True)
class Finding:
    """Unless it is OK, the message ends with the next step."""

    part: str
    status: CheckStatus
    message: str


def examine(services: Services, folder: Folder) -> Iterator[Finding]:
    with services.operation() as workspace:
        config = workspace.config
        for problem in config.problems:
            yield Finding("settings", CheckStatus.FAILED, f"{problem}. Correct it, and it applies at once")
        if not config.problems:
            yield Finding("settings", CheckStatus.OK, str(config.file))
        if reason := config.paused():
            yield Finding("pause", CheckStatus.WARNING, reason)
        if workspace.is_unused:
            return
        try:
            yield from _store(services)
            if not reason:
                yield from _in_project(services, folder)
        except StoreError as error:
            yield Finding("store", CheckStatus.FAILED, str(error))
        if waiting := services.spool.files():
            message = f"{len(waiting)} messages are waiting for the store, and are saved once it can be written"
            yield Finding("store", CheckStatus.WARNING, message)
        if not reason:
            yield from (Finding("notes", CheckStatus.WARNING, problem) for problem in services.notes_context.problems())


def _store(services: Services) -> Iterator[Finding]:
    workspace = services.workspace
    db, path = workspace.db, workspace.config.database
    if fault := db.damage():
        raise StoreCorruptError(f"{path} is damaged ({fault}); run `truemem doctor --repair`")
    if not workspace.config.paused():
        # A real write, since a lock can be had on a full disk.
        with workspace.transaction(timeout=_LOCK_TIMEOUT):
            db.facts.add("checkups")
    memories, backups = db.records.count(), len(list_backups(path))
    held = f"{memories:,} {'memory' if memories == 1 else 'memories'}, {backups} backup{'s' * (backups != 1)}"
    yield Finding("store", CheckStatus.OK, f"{path}: {held}")
    if sys.platform != "win32" and path.stat().st_mode & 0o077 and path.parent.stat().st_mode & 0o077:
        yield Finding("store", CheckStatus.WARNING, f"other users can read {path}. Run: chmod 700 {path.parent}")
    for other in workspace.config.other_databases:
        if not other.samefile(path):
            yield Finding(
                "store", CheckStatus.WARNING, f"{other} is not in use. Remove it, or first run: truemem import {other}"
            )
    if is_purging(workspace):
        message = f"a purge is not finished. Close programs that have {path} open, and run doctor again"
        yield Finding("store", CheckStatus.WARNING, message)


def _in_project(services: Services, folder: Folder) -> Iterator[Finding]:
    workspace = services.workspace
    project, reason = services.locate(folder)
    for paused in workspace.db.pauses.projects():
        yield Finding(
            "pause", CheckStatus.WARNING, f"memory is paused in {paused}; run `truemem resume` there to go on"
        )
    if reason:
        return
    block = services.courier.preview(Audience("", project), None).in_block
    sent = sum(choice.record.kind in RULE_KINDS for choice in block)
    if (rules := workspace.db.records.count_active(key_of(project), rules_only=True)) > sent:
        message = (
            f"only {sent} of {rules} standing rules fit in the block here; the others are sent when a prompt matches. "
            "Pin those that matter most, forget some, or raise maxMemories"
        )
        yield Finding("recall", CheckStatus.WARNING, message)
    workspace.searcher.refresh()
    problems = workspace.searcher.problems()
    yield from (Finding("search", CheckStatus.WARNING, problem) for problem in problems)
    if not problems:
        settings = workspace.settings
        meaning = f" and {settings.embedding_model}" if settings.embeddings_enabled else ""
        yield Finding("search", CheckStatus.OK, f"{settings.ranker}{meaning}")
