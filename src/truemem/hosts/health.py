"""A host's health record: small files through which its hooks or plugin tell doctor how they are doing.

It lies outside the store, whose faults it must record, and never holds a message or a memory.
"""

import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any
from urllib.parse import quote

from truemem import paths
from truemem.config import Config
from truemem.files import decode_json, encode_json, private_folder, remove_file, write_atomically
from truemem.text.display import when

_DAY_SECONDS = 24 * 3600
#: As long as the store keeps an idle conversation.
_KEPT_SECONDS = 90 * _DAY_SECONDS
_NAME_CHARS = 100


class Mark(StrEnum):
    """A file whose time says when this last happened."""

    INSTALLED = "installed"
    LOADED = "loaded"
    HEARD = "heard"
    ASKED = "asked"
    MISUNDERSTOOD = "misunderstood"
    PRUNED = "pruned"
    #: OpenCode's TUI plugin watches these two, and its shim writes the fault's text.
    NEWS = "news"
    FAULT = "fault"


class HealthRecord:
    """Reads and writes one host's record. Writing never fails, and does nothing while `paused` says so."""

    def __init__(self, folder: Path, paused: Callable[[], object] = lambda: False) -> None:
        self.folder = folder
        self._paused = paused

    def mark(self, mark: Mark, detail: str = "") -> None:
        self._write(self.folder / mark, detail.encode(errors="replace"))

    def time_of(self, mark: Mark) -> float:
        """When it last happened, in seconds since the epoch, or 0 for never."""
        try:
            return (self.folder / mark).stat().st_mtime
        except OSError:
            return 0

    def when(self, mark: Mark) -> str:
        return when(datetime.fromtimestamp(self.time_of(mark), UTC))

    def detail(self, mark: Mark) -> str:
        try:
            return (self.folder / mark).read_text("utf-8-sig", errors="replace")
        except OSError:
            return ""

    def has_recent_fault(self) -> bool:
        return self.time_of(Mark.FAULT) > time.time() - _DAY_SECONDS

    def clear_faults(self) -> None:
        """Forget what went wrong with an earlier installation, which says nothing about a new one."""
        for mark in (Mark.FAULT, Mark.MISUNDERSTOOD):
            with suppress(OSError):
                remove_file(self.folder / mark)

    def unshown(self, conversation: str, faults: Sequence[str]) -> list[str]:
        """Those of the faults that a conversation's user has not been shown yet."""
        shown = self._read_conversation(conversation)[1] if faults else []
        return [fault for fault in dict.fromkeys(faults) if _digest(fault) not in shown]

    def note_answer(self, conversation: str, faults: Sequence[str], *, with_block: bool) -> None:
        """Note that a conversation has had its answer."""
        had_block, shown = self._read_conversation(conversation)
        state = (had_block or with_block, sorted({*shown, *map(_digest, faults)}))
        path = self._conversation_file(conversation)
        # Where nothing has changed, only the file's time is renewed.
        self._write(path, b"" if had_block and state == (had_block, shown) else encode_json(state))
        if faults:
            self.mark(Mark.FAULT, faults[0])

    def got_block(self, conversation: str) -> bool:
        """Whether a block has got through to the host. The store knows what is in it, but may miss a compaction."""
        return self._read_conversation(conversation)[0]

    def note_block_lost(self, conversation: str) -> None:
        path, (_, shown) = self._conversation_file(conversation), self._read_conversation(conversation)
        # Removing the file works during a pause too.
        with suppress(OSError):
            remove_file(path)
        if shown:
            self._write(path, encode_json((False, shown)))

    def folder_of(self, conversation: str) -> str | None:
        """The folder in which a conversation was opened, if that was noted."""
        try:
            return decode_json(self._folder_file(conversation).read_bytes(), str)
        except (OSError, ValueError):
            return None

    def note_folder(self, conversation: str, folder: str) -> None:
        self._write(self._folder_file(conversation), encode_json(folder))

    def knows(self, conversation: str) -> bool:
        return self._conversation_file(conversation).exists()

    def note_scheduled(self, prompt: str) -> None:
        """Note a prompt that the model has scheduled. It can outlive its conversation, so it is kept for the host."""
        self._write(self._scheduled_file(prompt), b"")

    def is_scheduled(self, prompt: str) -> bool:
        return self._scheduled_file(prompt).exists()

    def prune(self) -> None:
        """Remove the files of conversations that have long been idle, at most once a day."""
        if abs(time.time() - self.time_of(Mark.PRUNED)) < _DAY_SECONDS:
            return
        self.mark(Mark.PRUNED)
        for path in self.folder.glob("*.json"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    remove_file(path)

    def _read_conversation(self, conversation: str) -> tuple[bool, list[int]]:
        """Whether it has a block, and digests of the faults that its user has been shown."""
        try:
            block, shown = decode_json(self._conversation_file(conversation).read_bytes(), tuple[Any, list[int]])
        except (OSError, ValueError):
            return False, []
        return bool(block), shown

    def _conversation_file(self, conversation: str) -> Path:
        name = quote(conversation, safe="", errors="replace")
        return self.folder / f"{name[:_NAME_CHARS]}-{_digest(conversation):08x}.json"

    def _folder_file(self, conversation: str) -> Path:
        return self.folder / f"folder+{self._conversation_file(conversation).name}"

    def _scheduled_file(self, prompt: str) -> Path:
        return self.folder / f"scheduled+{_digest(prompt.strip()):08x}.json"

    def _write(self, path: Path, data: bytes) -> None:
        with suppress(OSError):
            if self._paused():
                return
            if not self.folder.is_dir():
                for folder in (self.folder.parents[1], self.folder.parent, self.folder):
                    private_folder(folder)
            if data:
                write_atomically(path, data, durable=False)
            else:
                path.touch(mode=0o600)


def hook_health(config: Config, host: str) -> HealthRecord:
    """The record of a host's hooks. It is in our home, where nothing is written while memory is paused everywhere."""
    return HealthRecord(paths.hooks_folder(config.home) / host, config.paused)


def _digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
