"""The start of `truemem hook HOST`, which answers a tool call that no memory bears on without loading the rest.

Importing `typing`, `pathlib`, `json` or the settings would each take it past twice a bare start of Python.
"""

from __future__ import annotations

import os
import sys

from truemem.hosts import unsent
from truemem.hosts.tool_calls import HOST_TOOLS, HookedCall, folder_of, hooked_call, session_of
from truemem.team import TEAM_FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

#: A larger event is left to `hooks`, which knows the limit.
_MOST_BYTES = 4 * 1024 * 1024


def main(arguments: list[str]) -> NoReturn:
    host, data, detached = arguments[0] if arguments else "", b"", False
    try:
        if host in HOST_TOOLS:
            data = sys.stdin.buffer.read(_MOST_BYTES)
            call = _silent_call(host, data)
            if call and not call.needs_noting:
                _say_nothing(host)
            if call:
                detached = _detach(host)
    except Exception:
        # The full hook answers instead, and reports the fault if it meets it too.
        pass
    try:
        from truemem.hosts import hooks

        hooks.main(arguments, begun=data, detached=detached)
    finally:
        os._exit(0)


def storage_folders() -> list[str]:
    """The folders that may hold the database, our home first. Which of them does is a setting, and slow to read."""
    chosen = os.environ.get("TRUE_MEM_HOME")
    if chosen:
        return [os.path.expanduser(chosen)]
    user = os.path.expanduser("~")
    return [os.path.join(user, ".true-mem"), os.path.join(user, ".config", "opencode", "true-mem")]


def await_detached(seconds: float = 1) -> None:
    """Wait for the hooks that are still noting a tool call, since `remember` goes by what they note."""
    if sys.platform == "win32":
        return
    import fcntl
    import time
    from contextlib import suppress

    deadline = time.monotonic() + seconds
    with suppress(OSError):
        folder = os.open(storage_folders()[0], os.O_RDONLY)
        try:
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                time.sleep(0.01)
        finally:
            os.close(folder)


def _silent_call(host: str, data: bytes) -> HookedCall | None:
    """The event's tool call, if it is certain that there is nothing to say about it."""
    payload = _decode(data)
    call, session, folders = hooked_call(host, payload), session_of(payload), storage_folders()
    if not call or not session or call.our_tool:
        return None
    if call.is_over and unsent.is_waiting(folders[0], host, session):
        return None
    if call.failure and os.path.exists(os.path.join(folders[0], "archive.db")):
        return None
    if call.needs_advice:
        if _has_team_file(folder_of(payload)):
            return None
        from truemem.store.quick import may_apply

        for folder in folders:
            if may_apply(os.path.join(folder, "memory.db"), command=call.command or None, path=call.path or None):
                return None
    return call


def _has_team_file(folder: str) -> bool:
    """Whether the checkout that holds a folder has a team's file, whose items no table knows."""
    while not os.path.lexists(os.path.join(folder, TEAM_FILE)):
        if os.path.lexists(os.path.join(folder, ".git")):
            return False
        folder, name = os.path.split(os.path.realpath(folder))
        if not name:
            return False
    return True


def _decode(data: bytes) -> Any:
    """Read JSON with the scanner that `json` uses, without that package and the regular expressions that it loads."""
    from _json import make_scanner
    from types import SimpleNamespace

    numbers = {"parse_float": float, "parse_int": int, "parse_constant": float}
    options: Any = SimpleNamespace(strict=True, object_hook=None, object_pairs_hook=None, array_hook=None, **numbers)
    return make_scanner(options)(data.decode().lstrip("\ufeff \t\r\n"), 0)[0]


def _detach(host: str) -> bool:
    """Answer the host, and go on in a child process. False, with nothing answered, where that cannot be done."""
    if sys.platform == "win32":
        return False
    import fcntl

    # The child inherits this lock, and holds it until it ends.
    fcntl.flock(os.open(storage_folders()[0], os.O_RDONLY), fcntl.LOCK_SH)
    if os.fork():
        _say_nothing(host)
    os.setsid()
    # A host waits until its pipes are closed.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    return True


def _say_nothing(host: str) -> NoReturn:
    # Cursor takes no output for a fault. An object without `permission` leaves the call to its own rules.
    if host == "cursor":
        os.write(1, b"{}\n")
    os._exit(0)
