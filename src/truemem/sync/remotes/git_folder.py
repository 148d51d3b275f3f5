"""Tending a bare repository that is a folder here. It has no server to clear up after a git that was killed."""

import os
import time
from contextlib import suppress
from pathlib import Path

from truemem.files import read_loosely, remove_file

#: Git holds a lock for a moment. This leaves room for a shared drive whose clock is a little off.
_DEAD_AFTER_SECONDS = 1800
_LOCKS_OF_GC = ("gc.pid.lock", "packed-refs.lock", "HEAD.lock", "objects/info/commit-graph.lock")


def remove_leftovers(repository: Path, branches: str) -> None:
    """Remove the old locks that would stop a push to these branches, or an erasure, for good."""
    with suppress(OSError):
        locks = [path for pattern in (f"{branches}*.lock", *_LOCKS_OF_GC) for path in repository.glob(pattern)]
        for path in (*locks, *held_packs(repository)):
            if time.time() - path.stat().st_mtime > _DEAD_AFTER_SECONDS:
                remove_file(path)


def held_packs(repository: Path) -> list[Path]:
    """The files with which a push keeps `git gc` away from what it has brought."""
    return [path for path in repository.glob("objects/pack/*.keep") if read_loosely(path).startswith("receive-pack ")]


def backdate_objects(repository: Path, to: float) -> None:
    """Git prunes by age, so it would spare what was written while the clock was ahead."""
    for path in repository.glob("objects/*/*"):
        with suppress(OSError):
            if path.stat().st_mtime - time.time() > _DEAD_AFTER_SECONDS:
                os.utime(path, (to, to))
