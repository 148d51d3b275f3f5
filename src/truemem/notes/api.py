"""The operations on notes. Those that change something return the reply that an agent's tool gives."""

from __future__ import annotations

import builtins

from truemem.errors import InputError, StoreError
from truemem.notes.folder import Folder, FolderListing
from truemem.notes.index import IndexEntry, NoteIndex, find_date, format_date, new_entry
from truemem.notes.names import name_key, one_line, summary_line
from truemem.notes.notebook import Note, Notebook, file_for_new_topic, find_topic
from truemem.notes.prompt import exceeded_limit
from truemem.notes.topic import MAX_NOTE_BYTES, TOO_LARGE, Topic
from truemem.text.display import flags

MAX_NAME_CHARS = 200


class Notes:
    """Markdown topics, listed in MEMORY.md."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    def write(self, topic: str, content: str, summary: str, pin: bool = False, mode: str = "append") -> str:
        """Create a topic, add a dated section to it, or replace its body. `pin=False` never unpins."""
        name = _text("topic", one_line(_text("topic", topic)))
        if len(name) > MAX_NAME_CHARS:
            raise InputError(f"topic is a name of at most {MAX_NAME_CHARS} characters; put the rest in content")
        _check_size(_text("content", content))
        summary = _text("summary", summary_line(_text("summary", summary)))
        pin = pin is not None and _flag(pin)
        if mode not in ("append", "replace", None):
            raise InputError('mode must be "append" or "replace"')

        folder = self._notebook.folder()
        with folder.locked():
            index, listing, date = folder.index(), folder.listing(), format_date(self._notebook.clock())
            entries, key = index.entries, name_key(name)
            file = next((entry.file for entry in entries if entry.key == key and listing.is_regular(entry.file)), None)
            if file is None:
                file = file_for_new_topic(name, entries, folder, listing)
            existed = listing.exists(file)
            removed = folder.tombstones()
            document = folder.topic(file)
            if mode == "replace":
                document.replace(content)
            else:
                document.append(content, date=date)
            _check_size(document.text)
            document.describe(name=name, summary=summary, date=date)
            folder.write(file, document.to_bytes())

            pinned = pin or any(old.pinned and (old.file == file if existed else old.key == key) for old in entries)
            entry = new_entry(name, file, date, summary, pinned=pinned)
            index.put(entry)
            self._save(folder, index, listing)
            if file in removed:
                folder.save_tombstones([other for other in removed if other != file])
        verb = "updated" if existed else "created"
        return self._reply(
            index, f"Memory {verb}: {folder.path / file}", f"Index updated: {folder.index_path}", f"Entry: {entry.text}"
        )

    def read(self, topic: str) -> str:
        """Return a line that says which note this is, a blank line, and its body."""
        note, body = self._notebook.open(_text("topic", topic))
        return f"{note_title(note)}\n\n{body}"

    def remove(self, topic: str) -> str:
        """Drop a topic from the index. Its file stays."""
        folder = self._notebook.folder()
        # Before the lock too, so that a wrong name creates no folder and waits for nobody.
        find_topic(list(self._notebook.index(folder).merged().values()), _text("topic", topic))
        with folder.locked():
            index = folder.index()
            entry = find_topic(list(index.merged().values()), topic)
            if entry.pinned:
                raise InputError(f'"{entry.name}" is pinned; unpin it before removing it')
            folder.save_tombstones([*folder.tombstones(), entry.file])
            index.drop(entry.file)
            self._save(folder, index, folder.listing())
        return self._reply(index, f"Index entry removed: {entry.text}", f"Topic file kept: {folder.path / entry.file}")

    def pin(self, topic: str, pin: bool = True) -> str:
        """Set or clear the pin. The date stays."""
        pin = _flag(pin)
        folder = self._notebook.folder()
        find_topic(self._notebook.entries(folder), _text("topic", topic))
        with folder.locked():
            index, listing = folder.index(), folder.listing()
            entry = find_topic(listing.usable(index), topic)
            index.put(entry.with_flags(pinned=pin, stale=entry.stale))
            self._save(folder, index, listing)
        changed = index.merged().get(entry.file, entry)
        return self._reply(index, f"{'Pinned' if pin else 'Unpinned'}: {entry.name}", f"Entry: {changed.text}")

    def repair(self) -> str:
        """Index the topic files that are neither listed nor removed on purpose. No existing line changes."""
        folder = self._notebook.folder()
        added, skipped = [], []
        if not folder.path.exists():
            return _NOTHING_TO_REPAIR
        with folder.locked():
            index = folder.index()
            for file in folder.unindexed(index):
                try:
                    entry = self._recovered_entry(file, folder.topic(file))
                except StoreError as error:
                    skipped.append(f"Skipped: {error}")
                else:
                    index.append(entry)
                    added.append(entry.text)
            if added:
                folder.save_index(index)
        heading = f"Index repaired: {len(added)} added, marked [stale?] for review." if added else _NOTHING_TO_REPAIR
        return self._reply(index, heading, *added, *skipped)

    def list(self) -> builtins.list[Note]:
        """Every topic, in the order of the index, past the cap too."""
        return [Note.of(entry) for entry in self._notebook.entries(self._notebook.folder())]

    def search(self, query: str) -> builtins.list[Note]:
        """The topics whose name, summary or body matches, best first."""
        folder = self._notebook.folder()
        if not isinstance(query, str):
            raise InputError("query must be text")
        matches = self._notebook.topic_search.find(query, self._notebook.entries(folder), folder, floor=False)
        return [Note.of(match.entry) for match in matches]

    def _save(self, folder: Folder, index: NoteIndex, listing: FolderListing) -> None:
        days = self._notebook.settings.stale_after_days
        index.maintain(exists=listing.may_exist, now=self._notebook.clock(), stale_after_days=days)
        folder.save_index(index)

    def _recovered_entry(self, file: str, topic: Topic) -> IndexEntry:
        name = one_line(topic.header.get("name"))[:MAX_NAME_CHARS] or one_line(file.removesuffix(".md")) or file
        summary = summary_line(topic.header.get("description") or topic.text.partition("\n")[0].lstrip("# ")) or name
        date = find_date(topic.header.get("last_updated"))[0] or find_date(topic.header.get("created"))[0]
        return new_entry(name, file, date or format_date(self._notebook.clock()), summary, stale=True)

    def _reply(self, index: NoteIndex, *lines: str) -> str:
        if limit := exceeded_limit(index, self._notebook.settings.max_lines):
            lines += (f"Warning: MEMORY.md exceeds the {limit}, so older entries are hidden. Shorten the index.",)
        return "\n".join(lines)


_NOTHING_TO_REPAIR = "Nothing to repair: no topic file was added to the index."


def note_title(note: Note) -> str:
    details = filter(None, [note.file, note.date, *flags(pinned=note.pinned, stale=note.stale)])
    return f'Note "{note.name}" ({", ".join(details)})'


def _text(argument: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{argument} must be text, and not empty")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{argument} is not valid Unicode text") from error
    return value


def _flag(value: object) -> bool:
    """Read a boolean, which models sometimes quote."""
    if not isinstance(value, bool) and value not in ("true", "false"):
        raise InputError("pin must be true or false")
    return value in (True, "true")


def _check_size(body: str) -> None:
    if len(body.encode()) > MAX_NOTE_BYTES:
        raise InputError(TOO_LARGE)
