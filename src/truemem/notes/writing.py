"""Writing one topic and its line in the index, under the folder's lock."""

import uuid
from pathlib import Path

from msgspec import Struct

from truemem.errors import InputError
from truemem.notes.folder import Folder, FolderListing
from truemem.notes.index import IndexEntry, NoteIndex, format_date, new_entry
from truemem.notes.names import name_key
from truemem.notes.notebook import Notebook, file_for_new_topic
from truemem.notes.topic import MAX_NOTE_BYTES, TOO_LARGE


class Written(Struct, frozen=True):
    entry: IndexEntry
    index: NoteIndex
    existed: bool
    #: A copy of the topic as it was, if its body was replaced.
    copy: Path | None


def write_topic(
    notebook: Notebook, folder: Folder, name: str, content: str, summary: str, *, pin: bool = False, replace: bool
) -> Written:
    check_size(content)
    with folder.locked():
        index, listing, date = folder.index(), folder.listing(), format_date(notebook.clock())
        entries, key = index.entries, name_key(name)
        file = next((entry.file for entry in entries if entry.key == key and listing.is_regular(entry.file)), None)
        if file is None:
            file = file_for_new_topic(name, entries, folder, listing)
        existed, removed = listing.exists(file), folder.tombstones()
        document = folder.topic(file)
        former_text, former_bytes, copy = document.text, document.to_bytes(), None
        if replace:
            document.replace(content)
        else:
            document.append(content, date=date)
        check_size(document.text)
        if replace and notebook.replaced and former_text not in ("", document.text):
            copy = notebook.replaced.path / f"{uuid.uuid4().hex}.md"
            with notebook.replaced.locked():
                notebook.replaced.write(copy.name, former_bytes)
        document.describe(name=name, summary=summary, date=date)
        folder.write(file, document.to_bytes())

        pinned = pin or any(old.pinned and (old.file == file if existed else old.key == key) for old in entries)
        entry = new_entry(name, file, date, summary, pinned=pinned)
        index.put(entry)
        save_index(notebook, folder, index, listing)
        if file in removed:
            folder.save_tombstones([other for other in removed if other != file])
    return Written(entry, index, existed, copy)


def save_index(notebook: Notebook, folder: Folder, index: NoteIndex, listing: FolderListing) -> None:
    days = notebook.settings.stale_after_days
    index.maintain(exists=listing.may_exist, now=notebook.clock(), stale_after_days=days)
    folder.save_index(index)


def check_size(body: str) -> None:
    if len(body.encode()) > MAX_NOTE_BYTES:
        raise InputError(TOO_LARGE)
