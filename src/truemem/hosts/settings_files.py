"""Writing into a host's configuration so that it can be taken back exactly."""

import hashlib
import stat
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from truemem import paths
from truemem.errors import SettingsError
from truemem.files import (
    UnreadableSettingsError,
    decode_json,
    encode_json,
    private_folder,
    read_settings_text,
    write_atomically,
)

Edit = Callable[[str], str]


class _Receipt(msgspec.Struct):
    #: The file's text before our edit, or None if there was no file.
    original: str | None
    #: A digest of its text after that edit.
    edited: str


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


def remove_file(path: Path) -> bool:
    """Remove a file, and say whether there was one."""
    try:
        path.unlink()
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
    if after == before:
        return False
    receipt = encode_json(_Receipt(_original(path, before), _digest(after)))
    _write_text(path, after)
    # Without a receipt our entries can still be removed; only an empty list or file may be left behind.
    with suppress(OSError):
        private_folder(_receipt_file(path).parent)
        write_atomically(_receipt_file(path), receipt)
    return True


def revert_settings(path: Path, remove: Edit) -> bool:
    """Put back the file that `edit_settings` found or, if it was edited since, apply `remove`. True if changed."""
    changed = False
    if path.exists():
        current = read_settings_text(path)
        original = _original(path, current)
        restored = None if original is None else _apply(remove, original, path)
        changed = remove_file(path.resolve()) if restored is None else _write_text(path, restored)
    remove_file(_receipt_file(path))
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
            return receipt.original
    return current


def _receipt_file(path: Path) -> Path:
    return paths.state_folder() / "originals" / f"{_digest(str(path))[:16]}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
