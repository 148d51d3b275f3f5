"""Having the archive, reflection and sync seen to while a host runs. No prompt ever waits for them.

A serving process has a small watcher, which starts other processes for them when the host has gone quiet and at the
end. It is a process because most hosts kill their servers, which could then not see to the last turns.
"""

import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from truemem.config import Config
from truemem.hosts.processes import start_detached

#: A turn goes on after our last event, and no host tells us of its end. So we look again, ever more rarely.
_QUIET_SECONDS, _GROWTH, _LONGEST_SECONDS = 3.0, 3, 300.0
#: Each request pays for the instructions, so it is worth waiting for a few messages.
_IDLE_SECONDS, _BETWEEN_REFLECTIONS_SECONDS = 30.0, 600.0
_BETWEEN_SYNCS_SECONDS = 30.0

Child = subprocess.Popen[bytes] | None


def start_archiving(config: Config) -> Child:
    """Start one run, if the archive is on. It ends by itself."""
    return _start(config, "truemem.hosts.archiving") if config.refresh().archive else None


def _start_syncing(config: Config) -> Child:
    return _start(config, "truemem.hosts.syncing") if config.refresh().remote else None


def _start_reflecting(config: Config) -> Child:
    return _start(config, "truemem.hosts.reflecting") if _reflects(config) else None


def _start_watching(config: Config) -> Child:
    has_work = config.refresh().archive or config.settings.remote or _reflects(config)
    return _start(config, __name__, subprocess.PIPE) if has_work else None


def _reflects(config: Config) -> bool:
    settings = config.refresh()
    return bool(settings.reflect_with and settings.reflect_daily_tokens)


def _start(config: Config, module: str, stdin: int = subprocess.DEVNULL) -> Child:
    if not config.paused():
        with suppress(OSError):
            return start_detached(module, stdin=stdin, folder=str(Path.home()))
    return None


class IdleWork:
    """The serving process's end. The watcher's input ends when this process does, in whatever way."""

    def __init__(self) -> None:
        self._config = Config()
        self._watcher = _start_watching(self._config)
        self._told_at = float("-inf")

    def heard(self) -> None:
        """Say that the host is at work."""
        if time.monotonic() - self._told_at < 1:
            return
        self._told_at = time.monotonic()
        if self._watcher is None or self._watcher.poll() is not None:
            self._watcher = _start_watching(self._config)
        if self._watcher and self._watcher.stdin:
            with suppress(OSError):
                os.write(self._watcher.stdin.fileno(), b".")


def _watch() -> None:
    config, woken, ended = Config(), threading.Event(), threading.Event()

    def listen() -> None:
        while os.read(0, 4096):
            woken.set()
        ended.set()
        woken.set()

    def archive() -> None:
        if child := start_archiving(config):
            child.wait()

    threading.Thread(target=listen, daemon=True).start()
    syncing, sync_at = _start_syncing(config), 0.0
    archive()
    delay, reflect_at, rest_until = _LONGEST_SECONDS, 0.0, 0.0
    while not ended.is_set():
        if woken.wait(delay):
            woken.clear()
            delay, reflect_at = _QUIET_SECONDS, time.monotonic() + _IDLE_SECONDS
            continue
        if time.monotonic() >= sync_at and (syncing is None or syncing.poll() is not None):
            syncing, sync_at = _start_syncing(config), time.monotonic() + _BETWEEN_SYNCS_SECONDS
        archive()
        delay = min(delay * _GROWTH, _LONGEST_SECONDS)
        if time.monotonic() >= max(reflect_at, rest_until):
            _start_reflecting(config)
            rest_until = time.monotonic() + _BETWEEN_REFLECTIONS_SECONDS
    _start_syncing(config)
    archive()
    _start_reflecting(config)


if __name__ == "__main__":
    _watch()
