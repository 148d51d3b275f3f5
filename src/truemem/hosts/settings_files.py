"""Our entries in a host's settings files, as edits that leave the rest as it is and can be taken back exactly."""

import hashlib
import re
import shlex
import stat
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from truemem import paths
from truemem.errors import SettingsError
from truemem.files import (
    UnreadableSettingsError,
    decode_json,
    encode_json,
    once_not_in_use,
    private_folder,
    read_settings_text,
    remove_file,
    write_atomically,
)
from truemem.hosts.base import own_command
from truemem.jsonc import parse_jsonc, remove_key, set_value

Edit = Callable[[str], str]
NAME = "truemem"
_PLAIN_WORD = re.compile(r"[\w\\/:.~+-]+")
_TOKEN = re.compile(r"\w+|.", re.DOTALL)


class _Receipt(msgspec.Struct, omit_defaults=True):
    """How to take an edit back. It holds none of the file's text, which may have keys in it."""

    #: A digest of the text after our edit.
    edited: str
    #: The spans of that text which we added, or None if there was no file.
    added: list[tuple[int, int]] | None = None
    #: Earlier versions kept the whole text instead.
    original: str | None = None


def write_file(path: Path, data: bytes) -> bool:
    """Make the file hold `data`, keeping its permissions and any link to it. True if that changed it."""
    target = path.resolve()
    try:
        exists = target.exists()
        if exists and target.read_bytes() == data:
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, data, mode=stat.S_IMODE(target.stat().st_mode) if exists else 0o644)
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror}") from error
    return True


def remove_installed(path: Path) -> bool:
    """Remove a file, and say whether there was one."""
    try:
        once_not_in_use(path.unlink)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise SettingsError(f"cannot remove {path}: {error.strerror}") from error
    return True


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def edit_settings(path: Path, add: Edit) -> bool:
    """Apply `add` to a settings file, which may be missing. True if that changed it."""
    before = read_settings_text(path) if path.exists() else None
    after = _apply(add, before or "", path)
    original = _original(path, before)
    if after != before:
        _write_text(path, after)
    # Without a receipt our entries can still be removed; only an empty list or file may be left behind.
    added = None if original is None else _added_spans(original, after)
    if original is not None and not added:
        drop_receipt(path)
    else:
        with suppress(OSError):
            private_folder(_receipt_file(path).parent)
            write_atomically(_receipt_file(path), encode_json(_Receipt(_digest(after), added)))
    return after != before


def drop_receipt(path: Path) -> None:
    with suppress(OSError):
        remove_file(_receipt_file(path))


def _added_spans(original: str, edited: str) -> list[tuple[int, int]]:
    """The spans to cut from `edited` to get `original`. There are none if the edit did more than add."""
    spans: list[tuple[int, int]] = []
    wanted = (token[0] for token in _TOKEN.finditer(original))
    following = next(wanted, None)
    for token in _TOKEN.finditer(edited):
        if token[0] == following:
            following = next(wanted, None)
        elif spans and spans[-1][1] == token.start():
            spans[-1] = (spans[-1][0], token.end())
        else:
            spans.append(token.span())
    return spans if following is None else []


def revert_settings(path: Path, remove: Edit) -> bool:
    """Put back the file that `edit_settings` found or, if it was edited since, apply `remove`. True if changed."""
    changed = False
    if path.exists():
        current = read_settings_text(path)
        original = _original(path, current)
        restored = None if original is None else _apply(remove, original, path)
        changed = remove_installed(path.resolve()) if restored is None else _write_text(path, restored)
    remove_installed(_receipt_file(path))
    remove_if_empty(_receipt_file(path).parent, paths.state_folder())
    return changed


def _apply(edit: Edit, text: str, path: Path) -> str:
    try:
        return edit(text)
    except UnreadableSettingsError as error:
        raise SettingsError(f"{path} was left as it is: {error.reason}") from error


def _write_text(path: Path, text: str) -> bool:
    had_mark = path.exists() and path.read_bytes().startswith(BOM_UTF8)
    return write_file(path, text.encode("utf-8-sig" if had_mark else "utf-8"))


def _original(path: Path, current: str | None) -> str | None:
    """The text before our edit if ours was the last one, else `current`. None stands for no file."""
    with suppress(OSError, ValueError):
        receipt = decode_json(_receipt_file(path).read_bytes(), _Receipt)
        if current is not None and receipt.edited == _digest(current):
            if receipt.added is None:
                return receipt.original
            for start, end in reversed(receipt.added):
                current = current[:start] + current[end:]
    return current


def _receipt_file(path: Path) -> Path:
    return paths.state_folder() / "originals" / f"{_digest(str(path))[:16]}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class SettingsEntry(Protocol):
    """One thing that we add to a settings file. Each method raises `UnreadableSettingsError` on a broken text."""

    @property
    def path(self) -> Path: ...

    @property
    def label(self) -> str: ...

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...

    def program(self, text: str) -> str | None:
        """The executable that our entry names, or None if there is no entry."""


def shell_line(words: Sequence[str]) -> str:
    if sys.platform != "win32":
        return shlex.join(words)
    # A user's name may hold an apostrophe, brackets or an ampersand, but no path holds a double quote.
    quoted = (word if _PLAIN_WORD.fullmatch(word) else f'"{word}"' for word in words)
    # `cmd /c call` is how a quoted path can be run from both cmd and PowerShell.
    return f"cmd /d /c call {' '.join(quoted)}"


def server_command(arguments: Sequence[str]) -> dict[str, Any]:
    program, *options = own_command()
    return {"command": program, "args": [*options, "mcp", *arguments]}


class JsonServerEntry(NamedTuple):
    """Our MCP server under `mcpServers`. Keys that the user adds to it, such as `env`, survive another install."""

    path: Path
    arguments: Sequence[str] = ()
    #: The host wants the entry to say that it is of the type "stdio".
    typed: bool = False
    label: str = "the MCP server"

    def add(self, text: str) -> str:
        wanted, found = server_command(self.arguments), self._found(text)
        if self.typed:
            wanted = {"type": "stdio"} | wanted
        if not found:
            return set_value(text, ["mcpServers", NAME], wanted)
        for key, value in wanted.items():
            if found.get(key) != value:
                text = set_value(text, ["mcpServers", NAME, key], value)
        return text

    def remove(self, text: str) -> str:
        if not self._found(text):
            return text
        text = remove_key(text, ["mcpServers", NAME])
        return text if parse_jsonc(text, self.path)["mcpServers"] else remove_key(text, ["mcpServers"])

    def program(self, text: str) -> str | None:
        found = self._found(text)
        return str(found.get("command", "")) if found else None

    def _found(self, text: str) -> Mapping[str, Any]:
        return table_at(parse_jsonc(text, self.path), "mcpServers", NAME)


def table_at(settings: object, *keys: str) -> Mapping[str, Any]:
    """The table at `keys`, or an empty one."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, Mapping) else None
    return settings if isinstance(settings, Mapping) else {}
