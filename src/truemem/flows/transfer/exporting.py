"""Choosing what leaves the store."""

import os
from collections.abc import Iterator
from dataclasses import replace

from truemem.flows.arguments import as_text
from truemem.flows.projects import Folder, key_of
from truemem.flows.services import Services
from truemem.flows.transfer.json_lines import write_export
from truemem.flows.transfer.markdown import write_markdown
from truemem.memories.strength import expired
from truemem.models import Event, EventAction, Record, Status
from truemem.redact import redact
from truemem.store.archive import Archive, own_archive


def export_json_lines(services: Services, folder: Folder | None) -> bytes:
    """With a folder, only what its project sees."""
    return write_export(_archive(services, folder)[0])


def export_markdown(services: Services, folder: Folder | None) -> str:
    """What an agent may be told: active memories, without a global rule that this project has an exception to."""
    archive, here = _archive(services, folder)
    active = [record for record in archive.records if services.workspace.live(record).status is Status.ACTIVE]
    set_aside = {id_ for record in active if here for id_ in record.overrides}
    return write_markdown([record for record in active if record.id not in set_aside], here)


def _archive(services: Services, folder: Folder | None) -> tuple[Archive, str | None]:
    with services.operation() as workspace:
        if workspace.is_unused:
            return Archive(), None
        # True-Mem knew only paths, so this may be the first look at a project's remote.
        for scope in workspace.db.checkouts.scopes():
            if os.path.isdir(scope):  # noqa: PTH112 - this never raises
                services.projects.recorded(scope)
        here = key_of(services.projects.identify(folder))
        archive, now = own_archive(workspace.db.connection), workspace.now()
    archive.records = [record for record in archive.records if not expired(record, now)]
    if here:
        visible = (record for record in archive.records if record.visible_in(here))
        archive.records = [record if record.origin == here else record._replace(origin=None) for record in visible]
        archive.tombstones = [stone for stone in archive.tombstones if stone.project in (None, here)]
    return portable(archive), here


def portable(archive: Archive) -> Archive:
    """Without secrets, which True-Mem kept, and without the traces of importing, which concern one store only."""
    records, events = [], {}
    for record in archive.records:
        history = archive.events.get(record.id, [])
        if (text := _clean(record.text)).strip() and not _is_undone_import(record, history):
            records.append(record._replace(text=text))
            events[record.id] = [
                replace(
                    event, text=text if event.text == record.text else _clean(event.text), quote=_clean(event.quote)
                )
                for event in _without_imports(history)
            ]
    return replace(archive, records=records, events=events)


def _without_imports(history: list[Event]) -> Iterator[Event]:
    is_import = False
    for event in history:
        is_import = event.action == EventAction.IMPORTED or (is_import and event.action == EventAction.UNDONE)
        if not is_import:
            yield event


def _clean(text: str) -> str:
    return redact(as_text("text", text))


def _is_undone_import(record: Record, history: list[Event]) -> bool:
    """It would look like a forgotten memory, and be forgotten in the store that it came from."""
    return record.status is Status.FORGOTTEN and ends_in_undone_import(history)


def ends_in_undone_import(history: list[Event]) -> bool:
    imports = [event for event in history if event.action == EventAction.IMPORTED]
    return bool(imports) and imports[-1].undone and history[-1].action == EventAction.UNDONE
