"""Importing an export or another database, with ids, features, history and notes."""

from pathlib import Path

from truemem.errors import InputError
from truemem.memories.edit import finish_purge, is_purging
from truemem.memories.operation import Operation
from truemem.models import MAX_MEMORY_CHARS
from truemem.notes.notebook import Notebook
from truemem.store.dump import Dump, foreign_dump
from truemem.sync.arrivals import Arrivals
from truemem.sync.export import portable
from truemem.sync.json_lines import read_export
from truemem.sync.merge import ImportSummary, Merge
from truemem.sync.notes import NoteVersions


def read_dump(path: Path, *, is_database: bool) -> Dump:
    """Read and check another store's database or export."""
    dump = foreign_dump(path) if is_database else read_export(path)
    for record in dump.records:
        if len(record.text) > MAX_MEMORY_CHARS:
            raise InputError(f"{path}: memory {record.id} is over the limit of {MAX_MEMORY_CHARS:,} characters")
    return portable(dump)


def import_dump(op: Operation, notebook: Notebook, dump: Dump, source: str) -> ImportSummary:
    origins, arrivals = {name: dump.origins[name] for name in dump.projects()}, Arrivals()
    op.projects.register_existing(origin.path for origin in origins.values())
    with op.transaction(searches=True):
        arrivals.add(dump, op.projects.attach(origins))
        merge = Merge(op, arrivals, source, is_import=True)
        merge.take_purges()
        merge.take_memories(arrivals.memories)
        merge.take_tombstones()
        for memory_id in merge.unmet():
            merge.reconcile(memory_id)
    finish_purges(op)
    NoteVersions(op, notebook).take(arrivals.notes, merge.summary, is_import=True)
    return merge.summary


def finish_purges(op: Operation) -> None:
    """Clear the backups and the archive of what a merge has purged."""
    if is_purging(op):
        from truemem.archive.upkeep import purge_archive

        finish_purge(op, op.db.timeout)
        purge_archive(op)
