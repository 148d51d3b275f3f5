"""Bringing the archive up to date with every host's history. `python -m truemem.hosts.archiving` does it once."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from truemem.engine import Engine
from truemem.hosts.base import Host
from truemem.hosts.history import HistoryStats, read_file
from truemem.hosts.low_priority import run_at_low_priority
from truemem.hosts.registry import all_hosts
from truemem.version import __version__

#: A run that began earlier may have passed a file that has changed since, so a later one waits a while for its turn.
_BACKGROUND_WAIT_SECONDS = 3


def catch_up(
    engine: Engine, hosts: Sequence[Host], *, wait: float, advance: Callable[[int], None] = lambda turns: None
) -> tuple[int, dict[str, HistoryStats]]:
    """Read what is new. Returns the number of turns added, and what was met in each host's files."""
    met = {host.name: HistoryStats() for host in hosts}
    with engine.archiving(wait) as writer:
        for host in hosts:
            for file in host.history.files():
                stamp = _stamp(file)
                if writer.has_changed(file, stamp):
                    stats = HistoryStats()
                    writer.take(host.name, file, partial(read_file, host.history, Path(file), stats=stats), advance)
                    writer.finish_file(file, "" if stats.unreadable else stamp, "; ".join(stats.faults(host.name)))
                    met[host.name].add_faults(stats)
    return writer.added, met


def _stamp(file: str) -> str:
    """A value that changes when a file or truemem does. A database is first written in its log."""
    parts = []
    for path in (file, f"{file}-wal") if file.endswith(".db") else (file,):
        try:
            status = os.stat(path)  # noqa: PTH116 - there may be thousands
        except OSError:
            continue
        parts.append(f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}")
    # A later version may know a shape that this one does not.
    return " ".join([__version__, *parts])


def _archive_all(engine: Engine) -> None:
    if engine.settings.archive:
        catch_up(engine, all_hosts(), wait=_BACKGROUND_WAIT_SECONDS)
        engine.embed_archive(wait=0)


if __name__ == "__main__":
    run_at_low_priority(_archive_all, name="archiving", source="archive")
