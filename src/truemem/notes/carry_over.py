"""The one-time copy of the local notes into the shared folder. It is safe to repeat after an interruption."""

from itertools import chain

from truemem.notes.folder import Folder
from truemem.notes.index import IndexEntry, moved_entry
from truemem.notes.names import NAMELESS_FILE, file_names, slug

_DONE_FILE = ".shared-dir-migrated"


def carry_over(local: Folder, shared: Folder, *, wait: bool) -> None:
    done = local.path / _DONE_FILE
    if done.exists() or not local.index_path.exists():
        return
    if local.path.resolve() == shared.path.resolve():
        return
    with local.locked(wait=wait), shared.locked(wait=wait):
        if done.exists():
            return
        index = shared.index()
        indexed = {entry.file for entry in index.entries}
        removed = set(shared.tombstones()) - indexed
        for entry in local.listing().usable(local.index()):
            file = _copy(entry, local.read(entry.file) or b"", shared)
            if file not in indexed and file not in removed:
                index.append(moved_entry(entry, file))
                indexed.add(file)
        shared.save_index(index)
        local.write(_DONE_FILE, b"")


def _copy(entry: IndexEntry, data: bytes, shared: Folder) -> str:
    """The shared file that holds `data`, written now unless it was already there."""
    # Other tools drop an entry for the nameless file, so in their company it needs a real name.
    own = next(file_names(slug(entry.name))) if entry.file == NAMELESS_FILE else entry.file
    names = chain([own], file_names(f"{own.removesuffix('.md').rstrip('.')}-oclm"))
    while True:
        file = next(names)
        path = shared.path / file
        if path.is_symlink():
            continue
        if not path.exists():
            shared.write(file, data)
            return file
        if path.is_file() and shared.read(file) == data:
            return file
