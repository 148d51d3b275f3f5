"""A sync in the background: `python -m truemem.hosts.syncing`."""

from contextlib import suppress

from truemem.engine import Engine
from truemem.errors import PausedError, StoreBusyError, TrueMemError
from truemem.log import log

#: A sync that began earlier may have missed the latest change.
_WAIT_SECONDS = 10


def main() -> None:
    try:
        with suppress(PausedError, StoreBusyError), Engine(source="sync") as engine:
            if engine.settings.remote:
                engine.sync_with(engine.settings.remote, may_prompt=False, wait=_WAIT_SECONDS)
    except TrueMemError as error:
        # The message may quote the remote. Doctor shows it.
        log.warning("sync stopped: %s", type(error).__name__)
    except Exception as error:
        log.error("sync failed", exc_info=error)


if __name__ == "__main__":
    main()
