"""Choosing what leaves the store."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from truemem.arguments import as_text
from truemem.memories.operation import Operation
from truemem.models import Event, EventAction, Record, Scope, Status
from truemem.notes.notebook import Notebook
from truemem.projects.registry import project_with_key
from truemem.redact import redact
from truemem.store.dump import Dump, origin_of, own_dump
from truemem.sync.json_lines import write_export
from truemem.sync.markdown_export import write_markdown
from truemem.sync.notes import NoteVersions
from truemem.sync.versions import version_of


class Export(NamedTuple):
    data: bytes
    project_memories: int = 0
    global_memories: int = 0
    notes: int = 0
    #: A line for each note that was left out, with the reason.
    withheld: Sequence[str] = ()


def export(op: Operation, notebook: Notebook, scope: Scope | None, *, markdown: bool) -> Export:
    """Everything or, if the operation has a project, what that sees. Markdown holds only what an agent may be told."""
    dump = _visible_dump(op, scope)
    if markdown:
        dump.records = _in_force(op, dump.records)
        return _counted(write_markdown(dump.records, op.project_key).encode(), dump)
    notes = NoteVersions(op, notebook)
    # The notes cannot be read while memory is paused. Another person must not get the global ones.
    listed = {} if op.config.paused() else notes.scan([op.project_key] if op.project else None)
    dump.notes = list(notes.dump({name: key for name, key in listed.items() if _is_in(scope, key)}))
    dump.origins = {key: origin_of(op.db.connection, key) for key in dump.projects()}
    return _counted(write_export(with_stamps(dump)), dump)._replace(withheld=notes.withheld)


def empty_export(*, markdown: bool) -> Export:
    return Export(write_markdown([], None).encode() if markdown else write_export(Dump()))


def _counted(data: bytes, dump: Dump) -> Export:
    everywhere = sum(record.project is None for record in dump.records)
    return Export(data, len(dump.records) - everywhere, everywhere, sum(note.text is not None for note in dump.notes))


def _is_in(scope: Scope | None, project: str | None) -> bool:
    return scope is None or (scope is Scope.GLOBAL) == (project is None)


def _in_force(op: Operation, records: list[Record]) -> list[Record]:
    active = [record for record in records if op.current(record).is_active]
    if op.project is None:
        return [record for record in active if not op.projects.isolated_by(project_with_key(record.project))]
    # The file outlives an exception that has a last day.
    set_aside = {id_ for record in active if not record.until for id_ in record.overrides}
    return [record for record in active if record.id not in set_aside]


def _visible_dump(op: Operation, scope: Scope | None) -> Dump:
    # True-Mem knew only paths, so this may be the first look at a project's remote.
    op.projects.register_existing(op.db.checkouts.scopes())
    dump = own_dump(op.db.connection)
    dump.records = [record for record in dump.records if _is_in(scope, record.project) and not op.is_lapsed(record)]
    dump.tombstones = [stone for stone in dump.tombstones if _is_in(scope, stone.project)]
    if here := op.project_key:
        visible = (record for record in dump.records if record.visible_in(here))
        dump.records = [record if record.origin == here else record._replace(origin=None) for record in visible]
        dump.tombstones, dump.is_partial = [stone for stone in dump.tombstones if stone.project == here], True
        digests = {stone.fingerprint for stone in dump.tombstones}
        dump.purges = [purge for purge in dump.purges if not digests.isdisjoint(purge.fingerprints)]
    return portable(dump)


def portable(dump: Dump, sent: Collection[str] = ()) -> Dump:
    """A dump without secrets, which True-Mem kept, and without the traces of importing, which concern one store."""
    records, events = [], {}
    for record in dump.records:
        history = dump.events.get(record.id, [])
        # An undone import would look like a forgotten memory, and be forgotten in the store that it came from.
        is_undone_import = (
            record.status is Status.FORGOTTEN and record.id not in sent and ends_in_undone_import(history)
        )
        if _clean(record.text).strip() and not is_undone_import:
            records.append(record._replace(text=_clean(record.text)))
            events[record.id] = [
                replace(e, text=_clean(e.text), quote=_clean(e.quote)) for e in without_imports(history)
            ]
    _clean.cache_clear()
    return replace(dump, records=records, events=events)


def with_stamps(dump: Dump) -> Dump:
    """A dump whose memories are as another store is to merge them."""
    versions = [
        version_of(record, dump.stamps.get(record.id, {}), (), dump.events[record.id]) for record in dump.records
    ]
    stamps = {each.record.id: each.stamps for each in versions if each.record.status is not Status.CANDIDATE}
    return replace(dump, records=[version.record for version in versions], stamps=stamps)


def without_imports(history: list[Event]) -> Iterator[Event]:
    is_import = False
    for event in history:
        is_import = event.action == EventAction.IMPORTED or (is_import and event.action == EventAction.UNDONE)
        if not is_import:
            yield event


@lru_cache(maxsize=8)  # A memory's events mostly repeat its text.
def _clean(text: str) -> str:
    return redact(as_text("text", text)) if text else ""


def ends_in_undone_import(history: list[Event]) -> bool:
    imports = [event for event in history if event.action == EventAction.IMPORTED]
    return bool(imports) and imports[-1].undone and history[-1].action == EventAction.UNDONE
