"""A supervised worker: started on request, replaced when it dies or hangs, and never waited for without a limit."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from truemem.errors import InputError
from truemem.files import private_folder, write_atomically
from truemem.search.embeddings.breaker import Breaker
from truemem.search.embeddings.model_files import find_weights, missing_extra, model_folder
from truemem.search.embeddings.process import Message, WorkerProcess
from truemem.search.postings import Array

log = logging.getLogger("truemem")

LOG_TAG = "[embeddings=true]"

_HUNG_SECONDS = 30
_LOAD_SECONDS = 120


class Embedding(NamedTuple):
    key: int
    vector: Array
    #: The model seems to know the text's language. If not, all text in that language looks alike to it.
    legible: bool


class Embedder:
    def __init__(self, model: str, models: Path, fault_file: Path, breaker: Breaker) -> None:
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
            if "vector" in message:
                self.waiting.discard(message["key"])
                vector = np.frombuffer(bytes.fromhex(message["vector"]), np.int8)
                answers.append(Embedding(message["key"], vector, message["legible"]))
            else:
                self._note(message)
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

    def _note(self, message: Message) -> None:
        if "ready" in message:
            self.fingerprint, self.dimensions = message["ready"], message["dimensions"]
            with suppress(OSError):
                self._fault_file.unlink(missing_ok=True)
            log.addFilter(self._tag)
            log.info("the embedding worker is ready")
        elif "fault" in message:
            self.fault = message["fault"]
            self._fail(message["fault"])
        elif "ended" in message:
            self._fail("the worker ended unexpectedly. Run `truemem embed` to try it again")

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
