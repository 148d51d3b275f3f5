"""The `.lock` file through which every tool that shares a notes folder takes turns.

That protocol frees a dead writer's lock only after ten seconds, and two waiters can both decide to break it. So our own
writers first queue on a lock of the operating system, which dies with its holder. Whoever holds that one and finds a
`.lock` left by truemem on this machine knows that its writer is gone.
"""

import os
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from truemem.errors import StoreBusyError
from truemem.files import once_not_in_use, remove_file

LOCK_FILE = ".lock"
_QUEUE_FILE = ".lock-queue"
LOCAL_TIMEOUT = 0.5
SHARED_TIMEOUT = 5.0
QUEUE_TIMEOUT = 10.0

_RETRY_SECONDS = 0.025
_QUEUE_RETRY_SECONDS = 0.004
_SLOW_SECONDS = 0.01
_GAP_SHARE = 0.1
_DEAD_AFTER_SECONDS = 10
_NAMELESS_AFTER_SECONDS = 60

if sys.platform == "win32":
    import ctypes

    def _is_running(pid: int) -> bool:
        synchronize, invalid_parameter = 0x00100000, 87
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        handle = kernel.OpenProcess(synchronize, False, pid)
        if not handle:
            return ctypes.get_last_error() != invalid_parameter
        running = kernel.WaitForSingleObject(handle, 0) != 0
        kernel.CloseHandle(handle)
        return bool(running)

else:

    def _is_running(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
        return True


@contextmanager
def locked(folder: Path, *, timeout: float, queue_timeout: float = QUEUE_TIMEOUT) -> Iterator[None]:
    """Hold the folder's lock, waiting `timeout` seconds for another tool and `queue_timeout` for truemem."""
    import platform

    path = folder / LOCK_FILE
    with _queued(folder, queue_timeout) as queued:
        # Not "truemem": 0.1.0 writes that, and queues on the folder itself, so its writer may well be alive.
        mark = f"\tqueued{zlib.crc32(os.fsencode(platform.node())):08x}".encode() if queued else None
        token = b"%d\t%d%b%b" % (os.getpid(), time.time_ns() // 1_000_000, mark or b"\t", os.urandom(6).hex().encode())
        deadline = time.monotonic() + timeout
        while not _create(path, token):
            if _break_if_abandoned(path, mark):
                continue
            if time.monotonic() >= deadline:
                raise _busy(folder)
            time.sleep(_RETRY_SECONDS)
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                if once_not_in_use(path.read_bytes) == token:
                    remove_file(path)


@contextmanager
def _queued(folder: Path, timeout: float) -> Iterator[bool]:
    """Wait for truemem's other writers. Yields False on a file system without locks, where `.lock` alone must do."""
    import filelock

    queue = filelock.FileLock(folder / _QUEUE_FILE, mode=0o600, fallback_to_soft=False)
    try:
        queue.acquire(timeout, poll_interval=_QUEUE_RETRY_SECONDS)
    except filelock.Timeout:
        raise _busy(folder) from None
    except OSError:
        pass
    taken = time.monotonic()
    try:
        yield queue.is_locked
    finally:
        queue.release()
    # Waiters only poll. On a slow disk, a writer that came straight back would leave them no gap to find.
    held = time.monotonic() - taken
    if held > _SLOW_SECONDS:
        time.sleep(min(held * _GAP_SHARE, _RETRY_SECONDS))


def _create(path: Path, token: bytes) -> bool:
    # Linking a finished file is as exclusive as O_EXCL, and a kill cannot leave a lock that names nobody.
    draft = path.with_name(f"{path.name}.tmp-{os.getpid()}-{os.urandom(4).hex()}")
    try:
        _write_new(draft, token)
        try:
            os.link(draft, path)
        except OSError:
            # Either it exists, or this file system has no hard links.
            once_not_in_use(lambda: _write_new(path, token))
    except FileExistsError:
        return False
    finally:
        remove_file(draft)
    return True


def _write_new(path: Path, token: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(token)


def _break_if_abandoned(path: Path, our_mark: bytes | None) -> bool:
    try:
        before = once_not_in_use(path.lstat)
        token = once_not_in_use(path.read_bytes) if path.is_file() else b""
        age = time.time() - before.st_mtime
        pid = token.partition(b"\t")[0].strip()
        if our_mark is not None and our_mark in token:
            abandoned = True
        elif pid.isdigit() and len(pid) < 10 and int(pid) > 0:
            abandoned = age > _DEAD_AFTER_SECONDS and not _is_running(int(pid))
        else:
            abandoned = age > _NAMELESS_AFTER_SECONDS
        after = once_not_in_use(path.lstat)
        if not abandoned or (before.st_ino, before.st_mtime_ns) != (after.st_ino, after.st_mtime_ns):
            return False
        remove_file(path)
    except FileNotFoundError:
        pass
    return True


def _busy(folder: Path) -> StoreBusyError:
    return StoreBusyError(f"the notes are busy: another process holds {folder / LOCK_FILE}; try again shortly")
