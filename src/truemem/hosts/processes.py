"""Starting a process that outlives this one, and making sure that another one does not."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def start_detached(
    module: str, *arguments: str, stdin: int = subprocess.DEVNULL, folder: str | None = None
) -> "subprocess.Popen[bytes]":
    """Run one of our modules with no window and none of our files, out of reach of whatever ends this process."""

    def start(flags: int = 0) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-E", "-P", "-m", module, *arguments],
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        # With DETACHED_PROCESS it would have no console to pass on, and each git that it ran would open a window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        flags |= subprocess.BELOW_NORMAL_PRIORITY_CLASS
        try:
            return start(flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # The host's job lets no process leave it.
            return start(flags)
    return start()


def kill_with_children(pid: int) -> None:
    """End a process that was started in a session of its own, and whatever it has started."""
    with suppress(OSError):
        if sys.platform == "win32":
            command = ["taskkill", "/F", "/T", "/PID", str(pid)]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        else:
            os.killpg(pid, signal.SIGKILL)


@contextmanager
def killed_if_we_die(pid: int) -> Iterator[None]:
    """Have a watcher end that process if this one ends inside the block, by whatever signal or closed terminal."""
    try:
        watcher = start_detached(__name__, str(pid), stdin=subprocess.PIPE)
    except OSError:
        watcher = None
    try:
        yield
    finally:
        if watcher:
            watcher.communicate(b"done")


if __name__ == "__main__" and not sys.stdin.buffer.read():
    kill_with_children(int(sys.argv[1]))
