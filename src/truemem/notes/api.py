"""The operations on notes. Those that change something return the reply that an agent's tool gives."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from contextlib import suppress

from truemem import paths
from truemem.arguments import optional_choice
from truemem.errors import InputError, StoreError
from truemem.models import ProjectNotes, Scope
from truemem.notes.folder import Folder
from truemem.notes.index import IndexEntry, NoteIndex, find_date, format_date, new_entry
from truemem.notes.names import name_key, one_line, summary_line
from truemem.notes.notebook import Note, Notebook, as_note, find_topic
from truemem.notes.prompt import exceeded_limit
from truemem.notes.topic import Topic
from truemem.notes.writing import Written, check_size, save_index, write_topic
from truemem.text.display import flags

MAX_NAME_CHARS = 200
_RECAP = "session recap"


class Notes:
    """Markdown topics, listed in MEMORY.md. With `project`, any folder in one, a method sees its own notes too."""

    def __init__(
        self,
        notebook: Notebook,
        find_project: Callable[[paths.Folder], ProjectNotes | None] = lambda project: None,
        record_replacement: Callable[[Written, str | None], None] = lambda written, project: None,
    ) -> None:
        self._notebook, self._find_project, self._record_replacement = notebook, find_project, record_replacement

    def write(
        self,
        topic: str,
        content: str,
        summary: str,
        pin: bool = False,
        mode: str = "append",
        *,
        scope: Scope | str | None = None,
        project: paths.Folder | None = None,
    ) -> str:
        """Create a topic, add a dated section to it, or replace its body. `pin=False` never unpins.

        It is global, unless `scope` is "project" or the project already has that topic.
        """
        name = _text("topic", one_line(_text("topic", topic)))
        if len(name) > MAX_NAME_CHARS:
            raise InputError(f"topic is a name of at most {MAX_NAME_CHARS} characters; put the rest in content")
        check_size(_text("content", content))
        summary = _text("summary", summary_line(_text("summary", summary)))
        pin, scope = pin is not None and _flag(pin), optional_choice("scope", scope, Scope)
        if mode not in ("append", "replace", None):
            raise InputError('mode must be "append" or "replace"')

        notebook = self._within(project)
        folder = _folder_for(notebook, name, scope)
        written = write_topic(notebook, folder, name, content, summary, pin=pin, replace=mode == "replace")
        owner = notebook.project.project if notebook.project and folder.scope is Scope.PROJECT else None
        lines = [
            f"Memory {'updated' if written.existed else 'created'}: {folder.path / written.entry.file}",
            f"Index updated: {folder.index_path}",
            f"Entry: {written.entry.text}",
        ]
        if owner:
            lines.append("It is for this project only.")
        if written.copy:
            try:
                self._record_replacement(written, owner)
                lines.append("`truemem undo` brings the former text back.")
            except StoreError:
                lines.append(f"The former text is in {written.copy}")
        return self._reply(written.index, *lines)

    def read(self, topic: str, *, project: paths.Folder | None = None) -> str:
        """Return a line that says which note this is, a blank line, and its body."""
        note, body = self._readable(project).open(_text("topic", topic))
        return f"{note_title(note)}\n\n{body}"

    def remove(self, topic: str, *, project: paths.Folder | None = None) -> str:
        """Drop a topic from the index. Its file stays."""
        # Before the lock too, so that a wrong name creates no folder and waits for nobody.
        found, folder = self._within(project).find(_text("topic", topic), missing_too=True)
        with folder.locked():
            index = folder.index()
            entry = find_topic(list(index.merged().values()), found.file)
            if entry.pinned:
                raise InputError(f'"{entry.name}" is pinned; unpin it before removing it')
            folder.save_tombstones([*folder.tombstones(), entry.file])
            index.drop(entry.file)
            save_index(self._notebook, folder, index, folder.listing())
        return self._reply(index, f"Index entry removed: {entry.text}", f"Topic file kept: {folder.path / entry.file}")

    def pin(self, topic: str, pin: bool = True, *, project: paths.Folder | None = None) -> str:
        """Set or clear the pin. The date stays."""
        pin = _flag(pin)
        found, folder = self._within(project).find(_text("topic", topic))
        with folder.locked():
            index, listing = folder.index(), folder.listing()
            entry = find_topic(listing.usable(index), found.file)
            index.put(entry.with_flags(pinned=pin, stale=entry.stale))
            save_index(self._notebook, folder, index, listing)
        changed = index.merged().get(entry.file, entry)
        return self._reply(index, f"{'Pinned' if pin else 'Unpinned'}: {entry.name}", f"Entry: {changed.text}")

    def repair(self, *, project: paths.Folder | None = None) -> str:
        """Index the topic files that are neither listed nor removed on purpose. No existing line changes."""
        added, skipped, index = list[str](), list[str](), None
        for folder in self._readable(project).folders():
            if folder.path.exists():
                index = self._repair(folder, added, skipped)
        heading = f"Index repaired: {len(added)} added, marked [stale?] for review." if added else _NOTHING_TO_REPAIR
        return self._reply(index, heading, *added, *skipped) if index else heading

    def list(self, *, project: paths.Folder | None = None) -> builtins.list[Note]:
        """Every topic, in the order of the index, past the cap too. The project's come first."""
        return [as_note(topic) for topic in self._readable(project).topics()]

    def search(self, query: str, *, project: paths.Folder | None = None) -> builtins.list[Note]:
        """The topics whose name, summary or body matches, best first."""
        topics = self._readable(project).topics()
        if not isinstance(query, str):
            raise InputError("query must be text")
        return [as_note(match.topic) for match in self._notebook.topic_search.find(query, topics, floor=False)]

    def _within(self, project: paths.Folder | None) -> Notebook:
        return self._notebook if project is None else self._notebook.within(self._find_project(project))

    def _readable(self, project: paths.Folder | None) -> Notebook:
        """The global notes can be read even if the store, which knows the projects, cannot."""
        with suppress(StoreError):
            return self._within(project)
        return self._notebook

    def _repair(self, folder: Folder, added: builtins.list[str], skipped: builtins.list[str]) -> NoteIndex:
        with folder.locked():
            index, before = folder.index(), len(added)
            for file in folder.unindexed(index):
                try:
                    entry = self._recovered_entry(file, folder.topic(file))
                except StoreError as error:
                    skipped.append(f"Skipped: {error}")
                else:
                    index.append(entry)
                    added.append(entry.text)
            if len(added) > before:
                folder.save_index(index)
        return index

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


def _folder_for(notebook: Notebook, name: str, scope: Scope | None) -> Folder:
    folders, key = notebook.folders(), name_key(name)
    if notebook.project is None:
        if scope is Scope.PROJECT:
            raise InputError("project scope needs a project; give its folder, or use global scope")
        return folders[0]
    own, everywhere = folders
    has_it = scope is None and any(entry.key == key for entry in notebook.index(own).entries)
    return own if scope is Scope.PROJECT or notebook.project.isolated or _RECAP in key or has_it else everywhere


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
