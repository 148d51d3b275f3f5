"""Choosing what leaves the store."""

from collections.abc import Iterator
from dataclasses import replace

from truemem.arguments import as_text
from truemem.memories.operation import Operation
from truemem.memories.strength import is_lapsed
from truemem.models import Event, EventAction, Status
from truemem.redact import redact
from truemem.store.dump import Dump, own_dump
from truemem.sync.json_lines import write_export
from truemem.sync.markdown import write_markdown


def export(op: Operation, *, markdown: bool) -> bytes:
    """Everything or, if the operation has a project, what that sees. Markdown holds only what an agent may be told."""
    dump = _visible_dump(op)
    if not markdown:
        return write_export(dump)
    active = [record for record in dump.records if op.current(record).is_active]
    set_aside = {id_ for record in active for id_ in record.overrides} if op.project else set()
    return write_markdown([record for record in active if record.id not in set_aside], op.project_key).encode()


def empty_export(*, markdown: bool) -> bytes:
    return write_markdown([], None).encode() if markdown else write_export(Dump())


def _visible_dump(op: Operation) -> Dump:
    # True-Mem knew only paths, so this may be the first look at a project's remote.
    op.projects.register_existing(op.db.checkouts.scopes())
    dump = own_dump(op.db.connection)
    dump.records = [record for record in dump.records if not is_lapsed(record, op.now)]
    if here := op.project_key:
        visible = (record for record in dump.records if record.visible_in(here))
        dump.records = [record if record.origin == here else record._replace(origin=None) for record in visible]
        dump.tombstones = [stone for stone in dump.tombstones if stone.project in (None, here)]
    return portable(dump)


def portable(dump: Dump) -> Dump:
    """A dump without secrets, which True-Mem kept, and without the traces of importing, which concern one store."""
    records, events = [], {}
    for record in dump.records:
        history = dump.events.get(record.id, [])
        text = _clean(record.text)
        # An undone import would look like a forgotten memory, and be forgotten in the store that it came from.
        is_undone_import = record.status is Status.FORGOTTEN and ends_in_undone_import(history)
        if text.strip() and not is_undone_import:
            records.append(record._replace(text=text))
            events[record.id] = [
                replace(
                    event, text=text if event.text == record.text else _clean(event.text), quote=_clean(event.quote)
                )
                for event in _without_imports(history)
            ]
    return replace(dump, records=records, events=events)


def _without_imports(history: list[Event]) -> Iterator[Event]:
    is_import = False
    for event in history:
        is_import = event.action == EventAction.IMPORTED or (is_import and event.action == EventAction.UNDONE)
        if not is_import:
            yield event


def _clean(text: str) -> str:
    return redact(as_text("text", text))


def ends_in_undone_import(history: list[Event]) -> bool:
    imports = [event for event in history if event.action == EventAction.IMPORTED]
    return bool(imports) and imports[-1].undone and history[-1].action == EventAction.UNDONE
