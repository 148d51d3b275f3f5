"""Running the archive's or reflection's work as a process that nobody waits for."""

import os
from collections.abc import Callable
from contextlib import suppress

from truemem.engine import Engine
from truemem.errors import PausedError, StoreBusyError, TrueMemError
from truemem.log import log


def run_at_low_priority(work: Callable[[Engine], None], *, name: str, source: str) -> None:
    """A pause or another run ends it silently. Any other fault goes to the log, under `name`."""
    if hasattr(os, "nice"):
        with suppress(PermissionError):  # A sandbox may forbid it.
            os.nice(10)
    try:
        with suppress(PausedError, StoreBusyError), Engine(source=source) as engine:
            work(engine)
    except TrueMemError as error:
        log.warning("%s stopped: %s", name, error)
    except Exception as error:
        log.error("%s failed", name, exc_info=error)
