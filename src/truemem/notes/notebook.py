"""Which folder holds the notes, by the settings, and reading them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from truemem import paths
from truemem.errors import PausedError
from truemem.files import file_stamp
from truemem.models import Clock
from truemem.notes.folder import Folder
from truemem.notes.index import IndexEntry, NoteIndex, moved_entry
from truemem.notes.lookup import find_topic
from truemem.notes.names import NAMELESS_FILE, file_names, slug
from truemem.notes.search import Ranker, TopicSearch
from truemem.notes.settings import NoteSettings, SettingsFile

_DONE_FILE = ".shared-dir-migrated"


@dataclass(frozen=True, slots=True)
class Note:
    """One entry of the index. `date` is as written there, and `stale` is its flag."""

    name: str
    file: str
    summary: str
    pinned: bool
    stale: bool
    date: str | None

    @classmethod
    def of(cls, entry: IndexEntry) -> Self:
        return cls(entry.name, entry.file, entry.summary, entry.pinned, entry.stale, entry.date)


class Notebook:
    """The notes of one user. `root` holds memory.jsonc, and `paused` says why they may not be used, if so."""

    def __init__(
        self, root: Path | None, *, clock: Clock, rank: Ranker, paused: Callable[[], str | None] = lambda: None
    ) -> None:
        root = root or paths.opencode_config_folder()
        self.clock = clock
        self.settings_file = SettingsFile(root)
        self.topic_search = TopicSearch(rank)
        self._paused = paused
        self._local = Folder(root / "memory", shared=False)
        self._shared = Folder(paths.shared_notes_folder(), shared=True)
        self._cached: tuple[object, NoteIndex] | None = None

    @property
    def settings(self) -> NoteSettings:
        return self.settings_file.current()

    def folder(self, *, wait: bool = True) -> Folder:
        """The live folder. Without `wait`, a carry-over that finds a lock taken raises at once."""
        if reason := self._paused():
            raise PausedError(reason)
        if not self.settings.shared_dir:
            return self._local
        _carry_over(self._local, self._shared, wait=wait)
        return self._shared

    def index(self, folder: Folder) -> NoteIndex:
        """The index, cached and for reading only. A change must read its own, under the lock."""
        stamp = (folder.path, file_stamp(folder.index_path))
        if self._cached is None or self._cached[0] != stamp:
            self._cached = (stamp, folder.index())
        return self._cached[1]

    def entries(self, folder: Folder) -> list[IndexEntry]:
        """One entry for each topic that can be opened."""
        return folder.listing().usable(self.index(folder))

    def open(self, topic: str) -> tuple[Note, str]:
        """The note that a name means, and its body."""
        folder = self.folder()
        entry = find_topic(self.entries(folder), topic)
        return Note.of(entry), folder.topic(entry.file).text


def _carry_over(local: Folder, shared: Folder, *, wait: bool) -> None:
    """Copy the local notes into the shared folder, once. It is safe to repeat after an interruption."""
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
