"""Reading text files and JSON from outside, and writing any file so that a crash leaves the old or the new one."""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from truemem.errors import InputError, SettingsError, StoreBusyError

MEGABYTE = 1024 * 1024
SQLITE_OPENING = b"SQLite format 3\0"
# Windows' ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION.
_IN_USE = (5, 32, 33)
_PAUSES_WHILE_IN_USE = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.1, 0.2, 0.2, 0.3)
_LINE_END = re.compile(r"\r\n|\r|\n")
_T = TypeVar("_T")


class UnreadableSettingsError(SettingsError):
    """A settings file cannot be read or does not parse. `reason` is the cause, without the file's name."""

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(message or reason)
        self.reason = reason


def private_folder(path: Path) -> Path:
    # `parents=True` would give the folders above it the default mode.
    for folder in [*(parent for parent in reversed(path.parents) if not parent.exists()), path]:
        folder.mkdir(mode=0o700, exist_ok=True)
    return path


def write_atomically(path: Path, data: bytes, *, mode: int = 0o600, durable: bool = True) -> None:
    """Replace `path`. The temporary name is the one that the tools sharing a notes folder expect."""
    scratch = path.with_name(f"{path.name}.tmp-{os.getpid()}-{time.time_ns() // 1_000_000}-{os.urandom(4).hex()}")
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            if durable:
                sync_to_disk(file)
        replace_file(scratch, path)
    except BaseException:
        with suppress(OSError):
            remove_file(scratch)
        raise
    if durable:
        sync_folder(path.parent)


def replace_file(source: Path | str, target: Path | str) -> None:
    """Give `source` the name `target`, in one step. It lasts through a power cut only after `sync_folder`."""
    once_not_in_use(lambda: Path(source).replace(target))


def remove_file(path: Path | str) -> None:
    """Delete a file, if it is there."""
    with suppress(FileNotFoundError):
        once_not_in_use(Path(path).unlink)


def remove_folder(folder: Path) -> None:
    """Delete a folder with all that is in it."""
    once_not_in_use(lambda: shutil.rmtree(folder))


def once_not_in_use(action: Callable[[], _T]) -> _T:
    """Try for a second: Windows will not rename or delete a file that is open, nor open one that is being replaced."""
    for pause in _PAUSES_WHILE_IN_USE:
        try:
            return action()
        except OSError as error:
            # `open` reports it without Windows' own code.
            is_refused = sys.platform == "win32" and isinstance(error, PermissionError)
            if not (is_refused or getattr(error, "winerror", None) in _IN_USE):
                raise
        time.sleep(pause)
    return action()


def sync_to_disk(file: IO[Any]) -> None:
    """Make what was written to an open file last through a power cut. Windows needs it to be open for writing."""
    file.flush()
    _sync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make a new name in a folder last through a power cut, where the system can: Windows and some mounts cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There fsync leaves the data in the drive's cache. Network file systems may offer nothing more.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def file_stamp(path: Path) -> tuple[int, int, int] | None:
    """A value that changes when the file does, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def read_loosely(path: Path) -> str:
    """Another program's text file, which is no business of ours if it is missing or odd."""
    try:
        return path.read_text("utf-8-sig", errors="replace").replace("\0", "")
    except (OSError, ValueError):
        return ""


def decode_json(data: bytes | str, shape: type[_T], *, lenient: bool = False) -> _T:
    """Read JSON as a value of that type. Anything else raises a `ValueError`.

    With `lenient`, a field or item of an unexpected type counts as absent, as a host may change its formats any day.
    """

    def fits(value: object) -> bool:
        try:
            msgspec.convert(value, shape)
        except ValueError:
            return False
        return True

    try:
        # The standard parser, because msgspec's refuses the half surrogate pairs that JavaScript writes.
        value = json.loads(data.decode("utf-8-sig") if isinstance(data, bytes) else data)
        try:
            return msgspec.convert(value, shape)
        except ValueError:
            if not lenient:
                raise
        return msgspec.convert(_fitting(value, fits), shape)
    except RecursionError as error:
        raise ValueError("too deeply nested") from error


def _fitting(value: object, fits: Callable[[object], bool]) -> object:
    """A value without those parts, at any depth, that keep it from fitting."""
    if fits(value):
        return value
    if isinstance(value, dict) and fits({}):
        kept = {}
        for key, inner in value.items():
            field = {key: _fitting(inner, lambda part: fits({key: part}))}  # noqa: B023 - it is called at once
            if fits(field):
                kept.update(field)
        return kept
    if isinstance(value, list) and fits([]):
        items = (_fitting(item, lambda part: fits([part])) for item in value)
        return [item for item in items if fits([item])]
    return value


def encode_json(value: object) -> bytes:
    """Write JSON in ASCII, which can carry any text that `decode_json` has read."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def read_settings_text(path: Path) -> str:
    try:
        if path.stat().st_size <= MEGABYTE:
            return once_not_in_use(path.read_bytes).decode("utf-8-sig")
        reason = "is over the 1 MB limit for a settings file"
    except UnicodeDecodeError:
        reason = "is not UTF-8 text; save it as UTF-8"
    except OSError as error:
        raise UnreadableSettingsError(
            f"cannot be read: {error.strerror}", f"cannot read {path}: {error.strerror}"
        ) from error
    raise UnreadableSettingsError(reason, f"{path} {reason}")


def read_lines(path: Path, limit: int, what: str) -> list[str]:
    """The lines of a file to import. `what` says in the message for which kind of file the limit holds."""
    if path.stat().st_size > limit:
        raise InputError(f"{path} is over the {limit // MEGABYTE} MB limit for {what}")
    try:
        text = path.read_bytes().decode("utf-8-sig")
        if "\0" not in text:
            return _LINE_END.split(text)
        before = text[: text.index("\0")]
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode()
    raise bad_line(path, len(_LINE_END.split(before)), "this is not UTF-8 text; save it as UTF-8")


def bounded_lines(file: IO[bytes] | BufferedIOBase, limit: int) -> Iterator[bytes]:
    """Each line that is not blank. One over the limit is skipped in pieces, and yielded as empty."""
    while line := file.readline(limit + 1):
        if len(line) > limit and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = file.readline(MEGABYTE)
            yield b""
        elif not line.isspace():
            yield line


def bad_line(path: Path | str, number: int, cause: object) -> InputError:
    return InputError(f"{path}, line {number}: {cause}")


@contextmanager
def only_one(home: Path, work: str, wait: float) -> Iterator[None]:
    """Keep other processes from doing the same work meanwhile."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(private_folder(home) / f"{work}.lock", timeout=wait, mode=0o600):
            yield
    except Timeout:
        raise StoreBusyError(f"another process is {work}; try again when it has finished") from None
