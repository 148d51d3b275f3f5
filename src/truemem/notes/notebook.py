"""Which folders hold the notes, by the settings and the project, and finding and reading a note in them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Protocol, Self, TypeVar

from truemem import paths
from truemem.errors import AmbiguousError, NotFoundError, PausedError, StoreError
from truemem.files import file_stamp
from truemem.models import Clock, ProjectNotes, Scope
from truemem.notes.folder import Folder, FolderListing, Listed
from truemem.notes.index import IndexEntry, NoteIndex, moved_entry
from truemem.notes.names import NAMELESS_FILE, file_names, is_topic_file, name_key, slug
from truemem.notes.search import TopicSearch
from truemem.notes.settings import NoteSettings, SettingsFile

_MAX_LISTED = 10
_Item = TypeVar("_Item")
_DONE_FILE = ".shared-dir-migrated"


class _Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def file(self) -> str: ...


_Topic = TypeVar("_Topic", bound=_Named)


def exact_matches(topics: Sequence[_Topic], wanted: str) -> list[_Topic]:
    """The topics with that name or file. The file name as written comes first, as it tells namesakes apart."""
    key = name_key(wanted)
    return (
        [topic for topic in topics if topic.file == wanted]
        or [topic for topic in topics if name_key(topic.name) == key]
        or [topic for topic in topics if name_key(topic.file) == key]
    )


def partial_matches(topics: Sequence[_Topic], wanted: str) -> list[_Topic]:
    key = name_key(wanted)
    return [t for t in topics if key and (key in name_key(t.name) or key in name_key(t.file.removesuffix(".md")))]


def several_matches(heading: str, matches: Sequence[_Item], label: Callable[[_Item], str]) -> str:
    lines = [heading, *(f"- {label(match)}" for match in matches[:_MAX_LISTED])]
    if len(matches) > _MAX_LISTED:
        lines.append(f"and {len(matches) - _MAX_LISTED} more")
    return "\n".join(lines)


def find_topic(topics: Sequence[_Topic], wanted: str) -> _Topic:
    """An exact name or file name wins; otherwise `wanted` must be part of just one."""
    matches = exact_matches(topics, wanted) or partial_matches(topics, wanted)
    if not matches:
        raise NotFoundError(f'no note matches "{wanted[:200]}"')
    if len(matches) > 1:
        heading = f'"{wanted[:200]}" matches several notes; give one name or file name:'
        raise AmbiguousError(several_matches(heading, matches, lambda topic: f"{topic.name} ({topic.file})"))
    return matches[0]


def file_for_new_topic(name: str, entries: Sequence[IndexEntry], folder: Folder, listing: FolderListing) -> str:
    """A free file name, or the topic's own earlier file if it was removed or its write was cut short."""
    indexed = {entry.file for entry in entries}
    # A project's note and a global one may share a name, so their files must tell them apart.
    names = file_names(slug(name) + (".project" if folder.scope is Scope.PROJECT else ""))
    while True:
        file = next(names)
        if not listing.exists(file):
            break
        if file not in indexed and _holds(folder, file, name):
            return file
    # A carried-over or renamed topic has a file that its slug does not lead to.
    return next((old for old in folder.tombstones() if _is_removed_topic(old, name, indexed, folder)), file)


def _is_removed_topic(file: str, name: str, indexed: set[str], folder: Folder) -> bool:
    return is_topic_file(file) and file != NAMELESS_FILE and file not in indexed and _holds(folder, file, name)


def _holds(folder: Folder, file: str, name: str) -> bool:
    try:
        return name_key(folder.topic(file).header.get("name")) == name_key(name)
    except StoreError:
        return False


@dataclass(frozen=True, slots=True)
class Note:
    """One entry of the index. `date` is as written there, and `stale` is its flag."""

    name: str
    file: str
    summary: str
    pinned: bool
    stale: bool
    date: str | None
    scope: Scope = Scope.GLOBAL


def as_note(topic: Listed) -> Note:
    entry = topic.entry
    return Note(entry.name, entry.file, entry.summary, entry.pinned, entry.stale, entry.date, topic.folder.scope)


class Notebook:
    """The notes of one user. `root` holds memory.jsonc, and `paused` says why they may not be used, if so."""

    def __init__(
        self,
        root: Path | None,
        *,
        clock: Clock,
        paused: Callable[[], str | None] = lambda: None,
        home: Path | None = None,
    ) -> None:
        root = root or paths.opencode_config_folder()
        self.clock = clock
        self.settings_file = SettingsFile(root)
        self.topic_search = TopicSearch()
        self.project: ProjectNotes | None = None
        #: Where the former text of replaced notes is kept.
        self.replaced = Folder(paths.replaced_notes_folder(home)) if home else None
        self._paused = paused
        self._local = Folder(root / "memory")
        self._shared = Folder(paths.shared_notes_folder(), shared=True)
        self._indexes: dict[Path, tuple[object, NoteIndex]] = {}

    def within(self, project: ProjectNotes | None) -> Self:
        """The same notes as seen from a project, with its own."""
        seen = copy.copy(self)
        seen.project = project
        return seen

    @property
    def settings(self) -> NoteSettings:
        return self.settings_file.current()

    def folder(self, *, wait: bool = True) -> Folder:
        """The global notes' folder. Without `wait`, a carry-over that finds a lock taken raises at once."""
        if reason := self._paused():
            raise PausedError(reason)
        if not self.settings.shared_dir:
            return self._local
        _carry_over(self._local, self._shared, wait=wait)
        return self._shared

    def folders(self, *, wait: bool = True) -> list[Folder]:
        """The project's folder, if there is a project, and then the global one."""
        everywhere = self.folder(wait=wait)
        if self.project is None:
            return [everywhere]
        own, *merged = (Folder(path, scope=Scope.PROJECT) for path in self.project.folders)
        for former in merged:
            _carry_over(former, own, wait=wait)
        return [own, everywhere]

    def index(self, folder: Folder) -> NoteIndex:
        """The index, cached and for reading only. A change must read its own, under the lock."""
        stamp, cached = file_stamp(folder.index_path), self._indexes.get(folder.path)
        if cached is None or cached[0] != stamp:
            cached = self._indexes[folder.path] = (stamp, folder.index())
        return cached[1]

    def topics(self, folders: Sequence[Folder] = (), *, missing_too: bool = False) -> list[Listed]:
        """One entry for each topic that can be opened or, with `missing_too`, that is listed."""
        found = []
        for folder in folders or self.folders():
            if (index := self.index(folder)).entries:
                entries = index.merged().values() if missing_too else folder.listing().usable(index)
                found += [Listed(entry, folder) for entry in entries]
        return found

    def find(self, wanted: str, *, missing_too: bool = False) -> Listed:
        """The topic that a name means. Of two namesakes, that is the project's."""
        topics = self.topics(missing_too=missing_too)
        own = [topic for topic in topics if topic.folder.scope is Scope.PROJECT]
        return find_topic(exact_matches(own, wanted) or topics, wanted)

    def open(self, wanted: str) -> tuple[Note, str]:
        """The note that a name means, and its body."""
        topic = self.find(wanted)
        return as_note(topic), topic.folder.topic(topic.file).text


def _carry_over(local: Folder, shared: Folder, *, wait: bool) -> None:
    """Copy notes into the folder that has replaced theirs, once. It is safe to repeat after an interruption."""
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
