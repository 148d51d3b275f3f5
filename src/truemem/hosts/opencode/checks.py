"""What `truemem doctor` finds out about OpenCode."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from truemem.errors import SettingsError, StoreError
from truemem.files import read_jsonc
from truemem.hosts.opencode import host_config, paths, records
from truemem.hosts.opencode.manifest import plugin_files
from truemem.hosts.opencode.records import Mark
from truemem.hosts.setup import Check
from truemem.models import CheckStatus
from truemem.store.foreign import foreign_database

_REINSTALL = "Run: truemem install opencode"
_UPGRADE = "Upgrade truemem and run: truemem install opencode. If that does not help, report your OpenCode version"
_ROUND_TRIP_SECONDS = 20
_RECENT_SECONDS = 24 * 3600

# Conversations that a person began after a given time, as each version stores them.
_CONVERSATIONS = (
    "SELECT id FROM session s WHERE parent_id IS NULL AND time_created > ?1 AND EXISTS (SELECT 1 FROM message m"
    " WHERE m.session_id = s.id AND m.time_created > ?1 AND json_extract(m.data, '$.role') = 'user')",
    "SELECT id FROM session_v2 s WHERE parent_id IS NULL AND time_created > ?1 AND EXISTS (SELECT 1 FROM"
    " session_message m WHERE m.session_id = s.id AND m.time_created > ?1 AND m.type = 'user')",
)


def checks() -> list[Check]:
    rivals = [_check(CheckStatus.WARNING, fault, next_step) for fault, next_step in host_config.rivals()]
    return [_files(), _round_trip(), _events(), *_recent_fault(), *_environments(), *rivals]


def _check(status: CheckStatus, message: str, next_step: str = "") -> Check:
    return Check("opencode", status, message, next_step)


def _files() -> Check:
    for path, data in plugin_files().items():
        try:
            current = path.read_bytes() == data
        except OSError as error:
            return _check(CheckStatus.FAILED, f"cannot read {path}: {error.strerror}", _REINSTALL)
        if not current:
            return _check(CheckStatus.WARNING, f"{path} was edited, or comes from another copy of truemem", _REINSTALL)
    if not host_config.has_tui_entry():
        settings = host_config.tui_settings_files()[0]
        return _check(CheckStatus.WARNING, f"{settings} does not load the toasts and picker for OpenCode 1", _REINSTALL)
    return _check(CheckStatus.OK, f"the plugin at {paths.shim_file()} is current")


def _round_trip() -> Check:
    """Starts the bridge as the shim does, and has it capture and search without saving anything."""
    try:
        manifest = read_jsonc(paths.manifest_file())
        requests = [{"id": 1, "op": "hello", "protocol": manifest["protocol"]}, {"id": 2, "op": "probe"}]
        done = subprocess.run(
            [*manifest["command"], "bridge"],
            input="".join(json.dumps(request) + "\n" for request in requests).encode(),
            capture_output=True,
            cwd=Path.home(),
            timeout=_ROUND_TRIP_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return _check(CheckStatus.FAILED, f"the bridge did not answer within {_ROUND_TRIP_SECONDS} seconds", _REINSTALL)
    except (OSError, SettingsError, KeyError, TypeError) as error:
        return _check(CheckStatus.FAILED, f"the plugin cannot start the bridge: {error}", _REINSTALL)
    for line in done.stdout.splitlines():
        with suppress(ValueError):
            match json.loads(line):
                case {"fault": str(fault)}:
                    return _check(CheckStatus.FAILED, "the bridge answers with a fault", fault)
                case {"id": 2}:
                    return _check(CheckStatus.OK, "the bridge starts and answers")
    complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"
    return _check(CheckStatus.FAILED, f"the bridge stopped without answering: {complaint}", _REINSTALL)


def _events() -> Check:
    installed, loaded, heard = (records.last(event) for event in (Mark.INSTALLED, Mark.LOADED, Mark.HEARD))
    history = f"the last one did at {_when(heard)}" if heard else "none ever has"
    if records.last(Mark.MISUNDERSTOOD) > heard:
        return _check(
            CheckStatus.FAILED, f"the plugin sends events that we do not know, and no message; {history}", _UPGRADE
        )
    if missed := _conversations_since(max(heard, installed or time.time())):
        fault = f"{missed} conversation{'s' * (missed > 1)} began and no message reached truemem; {history}"
        if loaded > installed:
            return _check(CheckStatus.FAILED, f"the plugin loaded, but {fault}", _UPGRADE)
        log = paths.data_folder() / "log"
        return _check(
            CheckStatus.FAILED, f"the plugin has not loaded: {fault}", f"Restart OpenCode, then look in {log}"
        )
    if records.last(Mark.ASKED) < loaded < heard < time.time() - _ROUND_TRIP_SECONDS:
        return _check(CheckStatus.WARNING, "messages reach truemem, but OpenCode has not asked for memory", _UPGRADE)
    return _check(CheckStatus.OK, f"the last message came at {_when(heard)}" if heard else "no conversation yet")


def _conversations_since(moment: float) -> int:
    found: set[object] = set()
    for query in _CONVERSATIONS:
        with suppress(StoreError, OSError), foreign_database(paths.history_database()) as database:
            found.update(database.query(query, (moment * 1000,)))
    return len(found)


def _recent_fault() -> Iterator[Check]:
    if (at := records.last(Mark.FAULT)) > time.time() - _RECENT_SECONDS:
        next_step = "If the other checks pass, it is over. plugin-debug.log has the details"
        yield _check(CheckStatus.WARNING, f"at {_when(at)} the plugin reported: {records.last_fault()}", next_step)


def _environments() -> Iterator[Check]:
    advice = {records.mismatch_advice(bridge) for bridge in records.running_bridges() if bridge.differences()}
    for fault, next_step in sorted(advice):
        yield _check(CheckStatus.WARNING, fault, next_step)


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
