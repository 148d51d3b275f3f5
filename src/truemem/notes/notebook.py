"""Which folder holds the notes, by the settings, and the cached view of its index that prompts use."""

import os
from pathlib import Path

from truemem.files import file_stamp
from truemem.notes.carry_over import carry_over
from truemem.notes.folder import Folder
from truemem.notes.index import NoteIndex
from truemem.notes.settings import NoteSettings, SettingsFile


class Notebook:
    def __init__(self, root: Path | None) -> None:
        self.root = root or Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"
        self.settings_file = SettingsFile(self.root)
        self._local = Folder(self.root / "memory", shared=False)
        self._shared = Folder(
            Path(os.environ.get("OCL_SHARED_MEMORY_HOME") or Path.home()) / ".agents" / "memory", shared=True
        )
        self._cached: tuple[object, NoteIndex] | None = None

    @property
    def settings(self) -> NoteSettings:
        return self.settings_file.current()

    def folder(self, *, wait: bool = True) -> Folder:
        """The live folder. Without `wait`, a carry-over that finds a lock taken raises at once."""
        if not self.settings.shared_dir:
            return self._local
        carry_over(self._local, self._shared, wait=wait)
        return self._shared

    def index(self, folder: Folder) -> NoteIndex:
        """The index for reading only. A change must read its own, under the lock."""
        stamp = (folder.path, file_stamp(folder.index_path))
        if self._cached is None or self._cached[0] != stamp:
            self._cached = (stamp, folder.index())
        return self._cached[1]
