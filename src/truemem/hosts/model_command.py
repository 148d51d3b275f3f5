"""Running a program that reads a prompt and prints a model's reply, within limits of time and size."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from truemem.errors import ModelError
from truemem.files import MEGABYTE
from truemem.hosts.processes import kill_with_children, killed_if_we_die
from truemem.redact import redact
from truemem.text.display import one_line, shortened

MAX_OUTPUT_BYTES = MEGABYTE
#: A local model draws its progress there.
_MAX_COMPLAINT_BYTES = 16 * MEGABYTE
_POLL_SECONDS = 0.05
_COMPLAINT_CHARS = 200


def run_command(
    command: str | Sequence[str], prompt: str, folder: Path, seconds: float, env: Mapping[str, str] | None = None
) -> str:
    """What a command prints when it is given the prompt as its input. A string is run by the shell."""
    name = command if isinstance(command, str) else Path(command[0]).name
    # With files, no pipe can fill up, and none is held open by a server that the command leaves behind.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as errors:
        given.write(prompt.encode(errors="replace"))
        given.seek(0)
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                stdin=given,
                stdout=printed,
                stderr=errors,
                cwd=folder,
                env={**os.environ, "PWD": str(folder), **(env or {})},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise ModelError(f"cannot run {name}: {error.strerror}") from error
        try:
            # In its own session, it does not get the signals that end us.
            with killed_if_we_die(process.pid):
                _wait(process, printed, errors, seconds)
        finally:
            _end(process)
        if process.returncode:
            raise ModelError(f"the command ended with status {process.returncode}{_complaint(errors, printed)}")
        printed.seek(0)
        return printed.read(MAX_OUTPUT_BYTES).decode("utf-8-sig", errors="replace")


def _wait(process: "subprocess.Popen[bytes]", printed: IO[bytes], errors: IO[bytes], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while process.returncode is None:
        if time.monotonic() > deadline:
            raise ModelError(f"no reply came within {seconds:g} s")
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        if _size(printed) > MAX_OUTPUT_BYTES or _size(errors) > _MAX_COMPLAINT_BYTES:
            raise ModelError("the reply was over the limit of 1 MB")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Stop a command that is still running, with whatever it has started."""
    if process.poll() is None:
        kill_with_children(process.pid)
        process.wait()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _complaint(*streams: IO[bytes]) -> str:
    """The last line of the first stream that has one."""
    for stream in streams:
        stream.seek(max(0, _size(stream) - 16_000))
        if lines := redact(stream.read().decode(errors="replace")).strip().splitlines():
            return f": {shortened(one_line(lines[-1]), _COMPLAINT_CHARS)}"
    return ""
