"""The files of one notes folder. Nothing here follows a symbolic link, so no name leads outside it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from truemem.errors import StoreError
from truemem.files import once_not_in_use, private_folder, write_atomically
from truemem.models import Scope
from truemem.notes import lock
from truemem.notes.index import EMPTY_INDEX, IndexEntry, NoteIndex
from truemem.notes.names import INDEX_FILE, NAMELESS_FILE, is_topic_file
from truemem.notes.topic import Topic
from truemem.paths import folded

_TOMBSTONES_FILE = ".ocl-removed"
_CHANGE_SIGNAL_FILE = ".invalidate"
_MAX_FILE_BYTES = 16 * 1024 * 1024
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)


def _open_unless_link(name: str, flags: int) -> int:
    return once_not_in_use(lambda: os.open(name, flags | _NO_FOLLOW))


class FolderListing:
    """What a folder holds at one moment."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with os.scandir(path) as items:
                self._regular = {item.name: item.is_file(follow_symlinks=False) for item in items}
        except FileNotFoundError:
            self._regular = {}

    def exists(self, file: str) -> bool:
        return file in self._regular or os.path.lexists(self._path / file)

    def may_exist(self, file: str) -> bool:
        """Whether the file may be there. One that merely cannot be looked up is not known to be gone."""
        try:
            if file not in self._regular:
                (self._path / file).lstat()
        except (OSError, ValueError) as error:
            return not isinstance(error, FileNotFoundError)
        return True

    def is_regular(self, file: str) -> bool:
        if file in self._regular:
            return self._regular[file]
        # The file system may spell the name with other case or accents than the index does.
        return os.path.isfile(self._path / file) and not (self._path / file).is_symlink()  # noqa: PTH113

    def topic_files(self) -> list[str]:
        files = (file for file, regular in self._regular.items() if regular and file != NAMELESS_FILE)
        return sorted(file for file in files if is_topic_file(file) and file.isprintable())

    def usable(self, index: NoteIndex) -> list[IndexEntry]:
        """One entry for each topic that can be opened."""
        return [entry for file, entry in index.merged().items() if self.is_regular(file)]


class Folder:
    def __init__(self, path: Path, *, shared: bool = False, scope: Scope = Scope.GLOBAL) -> None:
        self.path = path
        self.shared = shared
        self.scope = scope
        self.index_path = path / INDEX_FILE

    @contextmanager
    def locked(self, *, wait: bool = True) -> Iterator[None]:
        timeout = queue_timeout = 0.0
        if wait:
            timeout, queue_timeout = lock.SHARED_TIMEOUT if self.shared else lock.LOCAL_TIMEOUT, lock.QUEUE_TIMEOUT
        with self._reporting("write to"):
            private_folder(self.path)
            with lock.locked(self.path, timeout=timeout, queue_timeout=queue_timeout):
                yield

    def listing(self) -> FolderListing:
        with self._reporting("read"):
            return FolderListing(self.path)

    def read(self, file: str) -> bytes | None:
        path = self.path / file
        with self._reporting("read"):
            try:
                status = path.lstat()
                if not stat.S_ISREG(status.st_mode):
                    raise StoreError(f"{path} is not a regular file; to keep notes elsewhere, link the whole folder")
                if status.st_size > _MAX_FILE_BYTES:
                    raise StoreError(f"{path} is over 16 MB; shorten it")
                with open(path, "rb", opener=_open_unless_link) as stream:
                    return stream.read()
            except FileNotFoundError:
                return None

    def write(self, file: str, data: bytes) -> None:
        write_atomically(self.path / file, data)

    def index(self) -> NoteIndex:
        with self._decoding(INDEX_FILE):
            return NoteIndex.parse(self.read(INDEX_FILE) or EMPTY_INDEX)

    def save_index(self, index: NoteIndex) -> None:
        self.write(INDEX_FILE, index.to_bytes())
        write_atomically(self.path / _CHANGE_SIGNAL_FILE, b"", durable=False)

    def topic(self, file: str) -> Topic:
        with self._decoding(file):
            return Topic.parse(self.read(file) or b"")

    def tombstones(self) -> list[str]:
        """The files that were removed on purpose, which repair and carry-over leave alone."""
        with self._decoding(_TOMBSTONES_FILE):
            text = (self.read(_TOMBSTONES_FILE) or b"").decode("utf-8-sig")
        return [line.strip() for line in text.splitlines() if line.strip()]

    def save_tombstones(self, files: list[str]) -> None:
        self.write(_TOMBSTONES_FILE, "".join(f"{file}\n" for file in dict.fromkeys(files)).encode())

    def unindexed(self, index: NoteIndex) -> list[str]:
        known = {entry.file for entry in index.entries}.union(self.tombstones())
        listing = self.listing()
        files = listing.topic_files()
        # The file system may spell a name with other case or accents than the index does.
        respelt = {folded(file) for file in known.difference(files) if listing.is_regular(file)}
        return [file for file in files if file not in known and folded(file) not in respelt]

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot {verb} {error.filename or self.path}: {error.strerror}") from error
        except UnicodeEncodeError as error:
            raise StoreError(f"this locale cannot spell a file name in {self.path}; set PYTHONUTF8=1") from error

    @contextmanager
    def _decoding(self, file: str) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise StoreError(f"{self.path / file}, line {line}: not UTF-8 text; save the file as UTF-8") from error


class Listed(NamedTuple):
    """An entry, with the folder whose index has it."""

    entry: IndexEntry
    folder: Folder

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def file(self) -> str:
        return self.entry.file
