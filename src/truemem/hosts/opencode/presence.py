"""The files by which running bridges tell doctor and the TUI plugin which variables they were started with."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from truemem import paths
from truemem.files import decode_json, encode_json, private_folder, remove_file, write_atomically
from truemem.hosts.health import HealthRecord

#: A running bridge renews its record more often than this; a killed one cannot remove it.
_LIVE_SECONDS = 60


class RunningBridge(msgspec.Struct):
    #: It serves OpenCode 2's background service, which outlives the terminal that started it.
    service: bool
    variables: dict[str, str]

    def differences(self) -> list[str]:
        """The variables that have another value in this process."""
        ours = _variables()
        return sorted(name for name in {*ours, *self.variables} if ours.get(name) != self.variables.get(name))


def health() -> HealthRecord:
    """OpenCode's health record. The shim and the TUI plugin know this folder too."""
    return HealthRecord(paths.state_folder() / "opencode")


class Presence:
    """This bridge's record."""

    def __init__(self, *, service: bool) -> None:
        self._file = health().folder / f"bridge-{os.getpid()}.json"
        self._content = encode_json(RunningBridge(service, _variables()))
        self._renewed_at = 0.0
        with suppress(OSError):
            for file in health().folder.glob("bridge-*"):
                if not _is_live(file):
                    remove_file(file)

    def renew(self) -> None:
        if abs(time.time() - self._renewed_at) > _LIVE_SECONDS / 4:
            self._renewed_at = time.time()
            with suppress(OSError):
                private_folder(self._file.parent)
                write_atomically(self._file, self._content, durable=False)

    def remove(self) -> None:
        with suppress(OSError):
            remove_file(self._file)


def running_bridges() -> list[RunningBridge]:
    found = []
    for file in health().folder.glob("bridge-*.json"):
        with suppress(OSError, ValueError):
            if _is_live(file):
                found.append(decode_json(file.read_bytes(), RunningBridge))
    return found


def mismatch_advice(bridge: RunningBridge) -> tuple[str, str]:
    """What is wrong when a bridge has other variables than we do, and the next step."""
    fault = f"OpenCode's memory runs with other values of {', '.join(bridge.differences())} than this terminal has"
    if bridge.service:
        return fault, "Its background service keeps its first environment. Run: opencode service restart"
    return fault, "Restart OpenCode from this terminal, or put the setting in config.jsonc"


def _is_live(file: Path) -> bool:
    return time.time() - file.stat().st_mtime < _LIVE_SECONDS


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("TRUE_MEM_") and value}
