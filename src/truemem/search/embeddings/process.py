"""Our end of a worker process. Threads do the reading and writing, so a stuck worker blocks nobody."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

Message = dict[str, Any]

_QUIET_AND_SMALL = {"ORT_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": "false", "OPENBLAS_NUM_THREADS": "1"}


class WorkerProcess:
    def __init__(self, model: str, models: Path, *, show_progress: bool) -> None:
        # -P keeps the current folder, which is the user's repository, out of the worker's imports.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "truemem.search.embeddings.worker", model, str(models.absolute())],
            env=os.environ | _QUIET_AND_SMALL,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if show_progress else subprocess.DEVNULL,
            creationflags=0 if show_progress else getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._replies: SimpleQueue[Message] = SimpleQueue()
        self._threads = [
            threading.Thread(target=self._write, args=(self._process.stdin,), daemon=True),
            threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def send(self, key: int, text: str, *, urgent: bool) -> None:
        self._requests.put(json.dumps([0 if urgent else 1, key, text]).encode() + b"\n")

    def receive(self, seconds: float) -> Message | None:
        """The next message within that time. The last is `{"ended": True}`."""
        try:
            return self._replies.get(timeout=max(0, seconds))
        except Empty:
            return None

    def stop(self) -> None:
        self._requests.put(None)
        self._process.kill()
        self._process.wait()
        for thread in self._threads:
            thread.join(timeout=1)

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            for line in iter(self._requests.get, None):
                pipe.write(line)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                # Start-up files of Python's may print, and a killed worker leaves half a line.
                with suppress(ValueError):
                    if isinstance(message := json.loads(line), dict):
                        self._replies.put(message)
        self._replies.put({"ended": True})
