"""A supervised worker: started on request, replaced when it dies or hangs, and never waited for without a limit."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

import msgspec

from truemem.errors import InputError
from truemem.files import private_folder, remove_file, write_atomically
from truemem.log import log
from truemem.search.embeddings.model_files import find_weights, missing_extra, model_folder
from truemem.search.embeddings.worker import Embedding, EmbedRequest, WorkerFault, WorkerReady, WorkerReply

LOG_TAG = "[embeddings=true]"
MAX_FAILURES = 3
WINDOW_SECONDS = 300
DEBOUNCE_SECONDS = 1

_HUNG_SECONDS = 30
_LOAD_SECONDS = 120
_WORKER_ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "TOKENIZERS_PARALLELISM": "false", "OPENBLAS_NUM_THREADS": "1"}


class CircuitBreaker:
    """Decides when a worker may be started again."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures: deque[float] = deque(maxlen=MAX_FAILURES)
        self._stopped_at = float("-inf")

    def stopped(self, *, failed: bool) -> None:
        self._stopped_at = self._clock()
        if failed:
            self._failures.append(self._stopped_at)

    @property
    def is_open(self) -> bool:
        """Whether the worker has failed too often lately to be started."""
        return len(self._failures) == MAX_FAILURES and self._clock() - self._failures[0] < WINDOW_SECONDS

    @property
    def delay(self) -> float:
        """The seconds left of the pause after a stop."""
        return max(0.0, self._stopped_at + DEBOUNCE_SECONDS - self._clock())


class WorkerProcess:
    """Our end of a worker process. Threads do the reading and writing, so a stuck worker blocks nobody."""

    def __init__(self, model: str, models: Path, *, show_progress: bool) -> None:
        # -P keeps the current folder, which is the user's repository, out of the worker's imports.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "truemem.search.embeddings.worker", model, str(models.absolute())],
            env=os.environ | _WORKER_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if show_progress else subprocess.DEVNULL,
            creationflags=0 if show_progress else getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._replies: SimpleQueue[WorkerReply | EOFError] = SimpleQueue()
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
        # msgspec refuses lone surrogates.
        request = EmbedRequest(0 if urgent else 1, key, text.encode("utf-8", "replace").decode())
        self._requests.put(msgspec.json.encode(request) + b"\n")

    def receive(self, seconds: float) -> WorkerReply | EOFError | None:
        """The next message within that time. The last is an `EOFError`."""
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
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    self._replies.put(msgspec.json.decode(line, type=WorkerReply))
        self._replies.put(EOFError())


class Embedder:
    def __init__(self, model: str, models: Path, fault_file: Path, breaker: CircuitBreaker) -> None:
        #: Tells one model's vectors from another's. None until the worker is ready.
        self.fingerprint: int | None = None
        self.dimensions = 0
        #: The keys that were sent and not yet answered.
        self.waiting: set[int] = set()
        #: Why the worker could not start, if trying again at once would not help.
        self.fault = missing_extra()
        self._model, self._models = model, models
        # Doctor runs in another process, and reads the last fault here.
        self._fault_file = fault_file
        self._breaker = breaker
        self._worker: WorkerProcess | None = None
        self._give_up_at = float("inf")

    @property
    def running(self) -> bool:
        return self._worker is not None

    @property
    def ready(self) -> bool:
        return self.fingerprint is not None

    def start(self, *, show_progress: bool = False) -> None:
        """Start a worker, if none runs and one may."""
        if self._worker or self._breaker.is_open or self._breaker.delay or missing_extra():
            return
        self.fault = None
        try:
            downloaded = find_weights(model_folder(self._model, self._models))
            self._worker = WorkerProcess(self._model, self._models, show_progress=show_progress)
        except (InputError, OSError) as error:
            self.fault = str(error)
            self._fail(self.fault)
            return
        # A download takes as long as the line needs, and has its own time limits.
        self._give_up_at = time.monotonic() + _LOAD_SECONDS if downloaded else float("inf")
        log.info("started the embedding worker, process %d", self._worker.pid)

    def send(self, key: int, text: str, *, urgent: bool) -> None:
        if self._worker and (urgent or key not in self.waiting):
            if not self.waiting:
                self._give_up_at = time.monotonic() + _HUNG_SECONDS
            self.waiting.add(key)
            self._worker.send(key, text, urgent=urgent)

    def receive(self, seconds: float) -> list[Embedding]:
        """All that has been answered, after waiting up to `seconds` for the first message."""
        answers = []
        while self._worker and (message := self._worker.receive(seconds)):
            seconds = 0
            self._give_up_at = time.monotonic() + _HUNG_SECONDS
            match message:
                case Embedding():
                    self.waiting.discard(message.key)
                    answers.append(message)
                case WorkerReady():
                    self._set_ready(message)
                case WorkerFault(reason):
                    self.fault = reason
                    self._fail(reason)
                case EOFError():
                    self._fail("the worker ended unexpectedly. Run `truemem embed` to try it again")
        if self._worker and (self.waiting or not self.ready) and time.monotonic() > self._give_up_at:
            self._fail("the worker stopped answering. Run `truemem embed` to try it again")
        return answers

    def stop(self, *, failed: bool = False) -> None:
        if self._worker or failed:
            self._breaker.stopped(failed=failed)
        if self._worker:
            self._worker.stop()
        self._worker = self.fingerprint = None
        log.removeFilter(self._tag)
        self.waiting.clear()

    def problem(self) -> str | None:
        if self.fault:
            return self.fault
        if self._breaker.is_open:
            return "the worker failed three times in five minutes. Run `truemem embed` to try it again"
        with suppress(OSError):
            return self._fault_file.read_text("utf-8", "replace")
        try:
            folder = model_folder(self._model, self._models)
            return None if find_weights(folder) else f"the model is not in {folder} yet. Run `truemem embed`"
        except (InputError, OSError) as error:
            return str(error)

    def _set_ready(self, message: WorkerReady) -> None:
        self.fingerprint, self.dimensions = message.fingerprint, message.dimensions
        with suppress(OSError):
            remove_file(self._fault_file)
        log.addFilter(self._tag)
        log.info("the embedding worker is ready")

    def _tag(self, record: logging.LogRecord) -> bool:
        # A process may have several stores open.
        record.msg = f"{LOG_TAG} {str(record.msg).removeprefix(f'{LOG_TAG} ')}"
        return True

    def _fail(self, reason: str) -> None:
        self.stop(failed=True)
        log.warning("search is by words alone: %s", reason)
        with suppress(OSError):
            private_folder(self._fault_file.parent)
            write_atomically(self._fault_file, reason.encode("utf-8", "replace"), durable=False)
