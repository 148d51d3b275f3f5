"""The debug log. It is told what happened and never what was said."""

import logging
import os
import time
import traceback
from contextlib import suppress
from pathlib import Path

from truemem.files import private_folder
from truemem.paths import LOG_NAME

MAX_LOG_BYTES = 1024 * 1024

log = logging.getLogger("truemem")


class _LogFile(logging.Handler):
    """Opens the file for each line, so that many processes can share and rotate it, on Windows too."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.path = folder / LOG_NAME

    def emit(self, record: logging.LogRecord) -> None:
        from truemem.redact import redact

        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        message = " ".join((record.getMessage() + _origin(record)).split())
        line = f"{stamp} {record.levelname} [{os.getpid()}] {redact(message)}\n"
        # A full disk or a read-only home must not turn a log line into a fault.
        with suppress(OSError):
            if not self.path.exists():
                private_folder(self.path.parent)
            with open(self.path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(line.encode(errors="replace"))
                full = file.tell() > MAX_LOG_BYTES
            if full:
                # No retry while another process has it open: the next line tries again.
                self.path.replace(self.path.with_name(f"{LOG_NAME}.1"))


def _origin(record: logging.LogRecord) -> str:
    """An exception's type and place. Its message is left out, since it may quote the user."""
    if not record.exc_info or record.exc_info[0] is None:
        return ""
    frames = traceback.extract_tb(record.exc_info[2])[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f" ({record.exc_info[0].__name__} at {places})"


def log_to(folder: Path) -> None:
    """Send this process's log to `folder`, in place of any earlier one."""
    for handler in [handler for handler in log.handlers if isinstance(handler, _LogFile)]:
        if handler.folder == folder:
            return
        log.removeHandler(handler)
    log.addHandler(_LogFile(folder))
    log.setLevel(logging.INFO)
