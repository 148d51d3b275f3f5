"""`truemem bridge`: the child process of OpenCode's plugin. It answers each JSON line with one, until input ends.

A request is {"id", "op", ...} and its reply {"id", ...}, with "fault" if something went wrong. `requests.py` has
the operations. No line and no error ends the process, and what was read is carried out even if nobody is listening.
"""

import faulthandler
import os
import queue
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from truemem.errors import InputError, TrueMemError
from truemem.files import MEGABYTE, bounded_lines, decode_json, encode_json
from truemem.log import log

if TYPE_CHECKING:
    from truemem.hosts.opencode.requests import Handler

MAX_REQUEST_BYTES = 16 * MEGABYTE

_QUEUED_LINES = 128
#: Seconds of quiet before background work starts, between its slices, and before looking for more.
_QUIET, _BETWEEN_SLICES, _RESTING = 0.5, 0.005, 20.0
_SECONDS_TO_FINISH = 20


class _Output:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        self._has_failed = False

    def send(self, message: dict[str, Any]) -> None:
        with self._lock:
            try:
                self._stream.write(encode_json(message) + b"\n")
                self._stream.flush()
            except OSError as error:
                if not self._has_failed:
                    with suppress(OSError):
                        os.write(2, f"truemem bridge: the answers cannot be written: {error.strerror}\n".encode())
                self._has_failed = True


def main() -> None:
    source, output = _take_standard_streams()
    lines: queue.Queue[bytes | None] = queue.Queue(_QUEUED_LINES)
    threading.Thread(target=_read, args=(source, lines, output), daemon=True).start()
    # Only now, with the reader running: a shim that hears no goodbye while we load would take us for hung.
    from truemem.hosts.opencode.requests import Handler

    handler = Handler()
    wait = _QUIET
    while True:
        try:
            line = lines.get(timeout=wait)
        except queue.Empty:
            wait = _RESTING
            try:
                wait = _BETWEEN_SLICES if handler.maintain() else _RESTING
            except Exception as error:
                _explain(error)
            continue
        if line is None:
            break
        output.send(_answer(handler, line))
        wait = _QUIET
    try:
        handler.close()
    except Exception as error:
        _explain(error)


def _take_standard_streams() -> tuple[BinaryIO, _Output]:
    """Keep the pipes to ourselves, so that no library's print and no process that we start can disturb them."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    return source, _Output(sink)


def _read(source: BinaryIO, lines: queue.Queue[bytes | None], output: _Output) -> None:
    with suppress(OSError):
        for line in bounded_lines(source, MAX_REQUEST_BYTES):
            lines.put(line)
    # The host is gone or going. Whatever the main thread is stuck in, this ends the process.
    faulthandler.dump_traceback_later(_SECONDS_TO_FINISH, exit=True, file=1)
    output.send({"goodbye": True})
    lines.put(None)


def _answer(handler: "Handler", line: bytes) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    try:
        fields = _parse(line)
        reply = handler.handle(fields)
    except Exception as error:
        reply = {"fault": _explain(error)}
    number = fields.get("id")
    return {"id": number if isinstance(number, int | str) else None, **reply}


def _parse(line: bytes) -> dict[str, Any]:
    if not line:
        raise InputError("a request was over the bridge's limit of 16 MB")
    try:
        return decode_json(line, dict[str, Any])
    except ValueError as error:
        raise InputError("a request to the bridge was not a JSON object") from error


def _explain(error: Exception) -> str:
    """Log the error, and word it for the user. An unforeseen one may quote a message, so only its type is told."""
    if isinstance(error, TrueMemError):
        log.warning("bridge: %s", type(error).__name__)
        return f"{error}."
    log.error("bridge: unexpected error", exc_info=error)
    return f"Memory met an unexpected {type(error).__name__}."
