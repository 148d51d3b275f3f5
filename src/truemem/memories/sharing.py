"""Moving a memory into the team's file, and back. Each writes the new place first, so a fault leaves both."""

import uuid
from pathlib import Path
from typing import NamedTuple

from truemem.errors import InputError
from truemem.memories.edit import kept_alive, require_visible
from truemem.memories.operation import Operation
from truemem.memories.query import find_by_id
from truemem.memories.strength import first_store
from truemem.memories.team import as_record
from truemem.models import Author, EventAction, Reach, Record, Status
from truemem.redact import holds_personal_data, redact
from truemem.redact.words import MARK
from truemem.team import TEAM_FILE
from truemem.team.document import parse, with_item, without_item
from truemem.team.file import HEADER, read_text, write_text
from truemem.team.items import TeamItem


class Shared(NamedTuple):
    #: The user's memory, which is now superseded.
    former: Record
    item: Record
    file: Path


def share(op: Operation, root: Path, memory_id: str) -> Shared:
    """Add a memory to the file of the checkout at `root`, and retire it. Call it inside a transaction."""
    record = find_by_id(op, memory_id, team_too=True)
    _require_sharable(op, op.current(record))
    text = "\n".join(record.text.strip().splitlines())
    item = TeamItem(text, record.kind, record.paths, record.commands, record.until)
    document = parse(read_text(root) or HEADER)
    if document.problems:
        raise InputError(f"{document.problems[0]}. Correct that first")
    if item.id not in document.items:
        write_text(root, with_item(document, item))
    op.change.retire(record, Status.SUPERSEDED, reason=f"it was shared in {TEAM_FILE}")
    return Shared(record, as_record(item, item.id, op.project_key, op.now), root / TEAM_FILE)


def unshare(op: Operation, root: Path, item_id: str) -> Record:
    """Make an item the user's own, and take it out of the file. It takes two transactions."""
    with op.transaction():
        item = find_by_id(op, item_id, team_too=True)
        if item.author is not Author.TEAM:
            raise InputError(f"{item.short_id} is not in {TEAM_FILE}; `truemem list` marks the items with [team]")
        own = _make_own(op, item)
    # The store's lock also keeps two truemem processes from writing the file at once.
    with op.transaction():
        document = parse(read_text(root) or "")
        try:
            if item.id in document.items:
                write_text(root, without_item(document, item.id))
        except InputError as error:
            raise InputError(f"{error}. It is now your own as {own.short_id}, and still in the file too") from error
    return op.current(own)


def _require_sharable(op: Operation, record: Record) -> None:
    name = record.short_id
    if record.author is Author.TEAM:
        raise InputError(f"{name} is in {TEAM_FILE} already")
    if record.project is None:
        raise InputError(
            f"{name} is for all your projects. To share it, first run: truemem edit {name} --scope project"
        )
    require_visible(op, record)
    if not record.is_active:
        raise InputError(f"{name} is not active ({record.status}), and only an active memory can be shared")
    for part in (record.text, *record.paths, *record.commands):
        if MARK in part or redact(part) != part:
            raise InputError(f"{name} speaks of a secret, which must stay out of a repository; reword it first")
        if holds_personal_data(part):
            raise InputError(f"{name} holds personal data, which must stay out of a repository; reword it first")


def _make_own(op: Operation, item: Record) -> Record:
    """The user's memory with an item's words: the one that was shared, with its history and pin, or a new one."""
    alike = [
        record
        for record in op.db.records.same_text(item.text, item.project)
        if (record.project, record.paths, record.commands, record.until)
        == (item.project, item.paths, item.commands, item.until)
    ]
    for record in alike:
        if op.current(record).is_active:
            return record
    for record in alike:
        if record.status is Status.SUPERSEDED:
            restored = record._replace(status=Status.ACTIVE, superseded_by=None, kind=item.kind)
            return op.change.update(record, kept_alive(op, restored), EventAction.RESTORED)
    own = item._replace(id=str(uuid.uuid4()), author=Author.USER, store=first_store(item.kind), reach=Reach.GIVEN)
    return op.change.create(own._replace(status=Status.ACTIVE), EventAction.STORED)
