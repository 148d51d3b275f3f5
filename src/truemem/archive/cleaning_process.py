"""Cleaning one batch of turns in a second process while the batch before it is written, which halves a long run."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

from truemem.archive.cleaning import Cleaner
from truemem.errors import StoreError
from truemem.turns import HistoryTurn


class CleaningProcess:
    """Each `send` must be followed by `receive` before the next. The process ends with its input."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-E", "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def send(self, turns: list[HistoryTurn]) -> None:
        assert self._process.stdin
        # If it has ended, `receive` says so.
        with suppress(OSError):
            pickle.dump(turns, self._process.stdin)
            self._process.stdin.flush()

    def receive(self) -> list[HistoryTurn]:
        assert self._process.stdout
        try:
            turns: list[HistoryTurn] = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError) as error:
            raise StoreError("the process that redacts for the archive ended unexpectedly") from error
        return turns

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cleaner = Cleaner()
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            pickle.dump(list(map(cleaner.clean, pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
