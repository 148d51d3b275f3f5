"""Standard streams that are closed, full or no longer read. Hooks load this, so it imports next to nothing."""

import errno
import io
import os
import sys


class ClosedStream(io.RawIOBase):
    """Stands in for a stream, so that a command which needs it fails with a message, and any other works."""

    def __init__(self, number: int) -> None:
        self._number = number

    def fileno(self) -> int:
        return self._number

    def readable(self) -> bool:
        return self._number == 0

    def writable(self) -> bool:
        return self._number != 0

    def readinto(self, buffer: object, /) -> int:
        raise OSError(errno.EBADF, "standard input is closed")

    def write(self, data: object, /) -> int:
        if not data:
            return 0
        raise OSError(errno.EBADF, "standard output is closed")


def stand_in_for_closed_streams() -> None:
    """Python has None for a closed stream, and the next file to be opened would get its number and its output."""
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            _send_nowhere(number)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(ClosedStream(0)), "utf-8")
    if sys.stdout is None:
        _refuse_output()
    if sys.stderr is None:
        sys.stderr = open(2, "w", encoding="utf-8", closefd=False)  # noqa: SIM115


def refuse_output_if_unread() -> None:
    """A pipe that nobody reads from the start counts as closed. One that `head` leaves later does not."""
    if sys.platform != "win32":
        import select

        poll = select.poll()
        poll.register(1, select.POLLOUT)
        if any(events & select.POLLERR for _, events in poll.poll(0)):
            _refuse_output()


def require_open_streams() -> None:
    """For a server, which can do nothing without both."""
    for stream, name in ((sys.stdin, "input"), (sys.stdout, "output")):
        buffer = getattr(stream, "buffer", None)
        if isinstance(getattr(buffer, "raw", buffer), ClosedStream):
            raise OSError(errno.EBADF, f"standard {name} is closed")


def complain(message: str) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        os.write(2, f"{message}\n".encode(errors="replace"))
    except OSError:
        pass


def drop_unwritten_output() -> None:
    """Python would try once more as it ends, and report that in its own words."""
    for number, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            stream.flush()
        except (OSError, ValueError):
            _send_nowhere(number)


def _refuse_output() -> None:
    sys.stdout = io.TextIOWrapper(ClosedStream(1), "utf-8", write_through=True)


def _send_nowhere(number: int) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    if nowhere == number:
        os.set_inheritable(number, True)
    else:
        os.dup2(nowhere, number)
        os.close(nowhere)
