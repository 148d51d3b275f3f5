"""Applying a pure function to batches in other processes, so that a long run uses more than one processor.

`multiprocessing` would import the caller's main script again, and leave its processes behind when the caller is killed.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
#: More would wait for the caller, which has to read the items.
_MOST_WORKERS = 6


class Worker(Generic[_Item, _Result]):
    """One process, which ends with its input. Each `send` must be followed by `receive` before the next."""

    def __init__(self, function: Callable[[_Item], _Result]) -> None:
        self._function = function
        self._batch: list[_Item] = []
        self._process = subprocess.Popen(
            [sys.executable, *["-E"] * sys.flags.ignore_environment, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._write(function)

    def send(self, batch: list[_Item]) -> None:
        self._batch = batch
        self._write(batch)

    def receive(self) -> list[_Result]:
        """If the process has ended, the work is done here, where an error in it can also be raised."""
        assert self._process.stdout
        if self._process.poll() is None:
            try:
                results: list[_Result] = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                self._process.kill()
                self._process.wait()
            else:
                return results
        return list(map(self._function, self._batch))

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass

    def _write(self, value: object) -> None:
        assert self._process.stdin
        with suppress(OSError):
            pickle.dump(value, self._process.stdin)
            self._process.stdin.flush()


def map_batches(
    function: Callable[[_Item], _Result], batches: Iterable[list[_Item]], *, alone: int
) -> Iterator[tuple[_Item, _Result]]:
    """Each item with its result, in order. The first `alone` batches are done here, so a short run needs no worker."""
    batches, most = iter(batches), min(os.cpu_count() or 1, _MOST_WORKERS)
    for batch in islice(batches, alone if most > 1 else None):
        yield from zip(batch, map(function, batch), strict=True)
    busy: deque[tuple[Worker[_Item, _Result], list[_Item]]] = deque()
    with ExitStack() as workers:
        for batch in batches:
            earlier: list[_Item] = []
            if len(busy) < most:
                worker, results = workers.enter_context(closing(Worker(function))), []
            else:
                worker, earlier = busy.popleft()
                results = worker.receive()
            worker.send(batch)
            busy.append((worker, batch))
            yield from zip(earlier, results, strict=True)
        for worker, batch in busy:
            yield from zip(batch, worker.receive(), strict=True)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        function = pickle.load(sys.stdin.buffer)
        while True:
            pickle.dump(list(map(function, pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
