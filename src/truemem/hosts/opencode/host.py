"""Setting truemem's plugin up in OpenCode, and checking it. One installation serves versions 1 and 2."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from truemem import paths
from truemem.errors import SettingsError, StoreError
from truemem.files import decode_json, read_settings_text, remove_file
from truemem.hosts.base import HistoryReader, HookDialect, InstallReport, finding, greet, own_command
from truemem.hosts.health import Mark
from truemem.hosts.opencode import forwarders, history, settings
from truemem.hosts.opencode.presence import health, mismatch_advice, running_bridges
from truemem.hosts.opencode.settings import PROTOCOL, SLASH_NAME, TUI_ENTRY
from truemem.hosts.settings_files import edit_settings, remove_if_empty, remove_installed, revert_settings, write_file
from truemem.hosts.slash import skill_text
from truemem.hosts.tools import TOOLS
from truemem.models import CheckStatus, Finding
from truemem.store.foreign import foreign_database
from truemem.text.display import count
from truemem.text.front_matter import read_front_matter
from truemem.version import __version__

#: JSON spends at most six bytes on a character, so a message of this length fits in a request.
_MAX_MESSAGE_CHARS = 2_000_000

#: In milliseconds: a hook while the child starts, a hook after that, a tool or command, and a child that is silent.
_DEADLINES = {"starting": 2000, "hook": 300, "asked": 12_000, "hung": 15_000}

#: What the plugins say when they cannot reach us.
_WORDING = {
    "slow": "Memory did not answer in time, so the turn went on without it.",
    "stopped": "The memory process stopped",
    "hung": "it no longer answered",
    "failed": "The memory plugin failed",
    "unavailable": "Memory is not available.",
    "advice": "Run `truemem doctor`.",
}
_REINSTALL = "Run: truemem install opencode"
_UPGRADE = "Upgrade truemem and run: truemem install opencode. If that does not help, report your OpenCode version"
_ROUND_TRIP_SECONDS = 20
# Conversations that a person began after a given time, as each version stores them.
_CONVERSATIONS = (
    "SELECT id FROM session s WHERE parent_id IS NULL AND time_created > ?1 AND EXISTS (SELECT 1 FROM message m"
    " WHERE m.session_id = s.id AND m.time_created > ?1 AND json_extract(m.data, '$.role') = 'user')",
    "SELECT id FROM session_v2 s WHERE parent_id IS NULL AND time_created > ?1 AND EXISTS (SELECT 1 FROM"
    " session_message m WHERE m.session_id = s.id AND m.time_created > ?1 AND m.type = 'user')",
)


def shim_file() -> Path:
    return paths.opencode_config_folder() / "plugins" / "truemem.js"


def support_folder() -> Path:
    """The folder beside the shim that holds the TUI plugin, the manifest that both read, and the skill."""
    return paths.opencode_config_folder() / "plugins" / "truemem"


def manifest_file() -> Path:
    return support_folder() / "manifest.json"


def plugin_files() -> dict[Path, bytes]:
    """Each file with its content. The shim comes last, because OpenCode 2 loads it on sight and it reads the rest."""
    package = resources.files("truemem.hosts.opencode")
    return {
        _skill_file(): skill_text().encode(),
        manifest_file(): json.dumps(_manifest(), indent=2).encode() + b"\n",
        support_folder() / "tui.js": (package / "tui.js").read_bytes(),
        shim_file(): (package / "shim.js").read_bytes(),
    }


def _forwarder_files() -> dict[Path, bytes]:
    return forwarders.files(shim_file(), support_folder() / "tui.js")


def _all_files() -> dict[Path, bytes]:
    return plugin_files() | _forwarder_files()


def _skill_file() -> Path:
    return support_folder() / "skills" / "memory" / "SKILL.md"


def _manifest() -> dict[str, Any]:
    lines = skill_text().splitlines()
    header = read_front_matter(lines)
    skill = {key: header.get(key) for key in ("name", "description")}
    body = "\n".join(lines[header.length :])
    return {
        "version": __version__,
        "protocol": PROTOCOL,
        "command": own_command(),
        "deadlines": _DEADLINES,
        "maxMessageChars": _MAX_MESSAGE_CHARS,
        "permission": "memory_sensitive",
        "slash": {"name": SLASH_NAME, "description": "list, pin, remove or save memories and notes; turn memory off"},
        "picker": {"title": "Browse memories and notes", "slash": "truemem", "key": "ctrl+alt+m"},
        "wording": _WORDING,
        "tools": [{"name": tool.name, "description": tool.description, "schema": tool.schema} for tool in TOOLS],
        "skill": {**skill, "path": str(_skill_file()), "content": body.strip()},
    }


class OpenCode:
    name = "opencode"
    history = HistoryReader(history.files, history.read, history.bookmark_at)
    hooks: HookDialect | None = None

    def detected(self) -> bool:
        # Our notes live in OpenCode's config folder, so that folder alone proves nothing.
        configured = any((paths.opencode_config_folder() / name).exists() for name in settings.CONFIG_NAMES)
        if os.environ.get("OPENCODE_CONFIG_DIR"):
            return True
        return configured or paths.opencode_data_folder().is_dir() or shutil.which("opencode") is not None

    def installed(self) -> bool:
        return shim_file().exists() or manifest_file().exists()

    def install(self) -> InstallReport:
        changes = [f"wrote {path}" for path, data in _all_files().items() if write_file(path, data)]
        forwarders.record_folders()
        if changes or not health().time_of(Mark.INSTALLED):
            health().clear_faults()
            health().mark(Mark.INSTALLED)
        warnings = [f"{fault}. {next_step}" for fault, next_step in settings.replaced_plugins()]
        file = settings.tui_settings_files()[0]
        try:
            if edit_settings(file, settings.add_tui_entry):
                changes.append(f"added {TUI_ENTRY} to {file}")
        except SettingsError as error:
            warnings.append(
                f"{error}. Memory works, but OpenCode 1 has no toasts or picker until you fix it and install again"
            )
        return InstallReport(changes, warnings, "Restart OpenCode to load it." if changes else "")

    def uninstall(self) -> InstallReport:
        files, config = list(reversed(plugin_files())), paths.opencode_config_folder()
        changes = [f"removed {path}" for path in _forwarder_files() if remove_installed(path)]
        for folder in forwarders.folders():
            remove_if_empty(folder / "plugins" / "truemem", folder / "plugins")
        changes += [f"removed {path}" for path in files if remove_installed(path)]
        warnings = []
        # OpenCode 2 copies tui.json's entries into its own cli.json, under another key.
        lists = dict.fromkeys(settings.tui_settings_files(), "plugin") | {config / "cli.json": "plugins"}
        for file, key in lists.items():
            try:
                if revert_settings(file, partial(settings.remove_tui_entry, key=key)):
                    changes.append(f"removed {TUI_ENTRY} from {file}")
            except SettingsError as error:
                warnings.append(f"{error}. If it lists {TUI_ENTRY}, remove that entry")
        for record in list(health().folder.glob("*")):
            with suppress(OSError):
                remove_file(record)
        remove_if_empty(health().folder)
        if changes:
            remove_if_empty(*(path for path in files[-1].parents if path.is_relative_to(config)))
        remove_if_empty(paths.state_folder())
        return InstallReport(changes, warnings, "Restart OpenCode to unload it." if changes else "")

    def checks(self) -> list[Finding]:
        return [_check_files(), _check_round_trip(), _check_events(), *_warnings()]


class _Manifest(msgspec.Struct):
    protocol: int
    command: list[str]


class _BridgeReply(msgspec.Struct):
    id: int | None = None
    fault: str | None = None


_ok = partial(finding, OpenCode.name, CheckStatus.OK)
_warning = partial(finding, OpenCode.name, CheckStatus.WARNING)
_failed = partial(finding, OpenCode.name, CheckStatus.FAILED)


def _check_files() -> Finding:
    for path in _forwarder_files():
        if not path.exists():
            return _failed(f"{path} is missing, and OpenCode 2 loads plugins from OPENCODE_CONFIG_DIR", _REINSTALL)
    for path, data in _all_files().items():
        try:
            current = path.read_bytes() == data
        except OSError as error:
            return _failed(f"cannot read {path}: {error.strerror}", _REINSTALL)
        if not current:
            return _warning(f"{path} was edited, or comes from another copy of truemem", _REINSTALL)
    if not settings.has_tui_entry():
        file = settings.tui_settings_files()[0]
        return _warning(f"{file} does not load the toasts and picker for OpenCode 1", _REINSTALL)
    return _ok(f"the plugin at {shim_file()} is current")


def _check_round_trip() -> Finding:
    """Start the bridge as the shim does, and have it capture and search without saving anything."""
    try:
        manifest = decode_json(read_settings_text(manifest_file()), _Manifest)
    except (SettingsError, ValueError) as error:
        return _failed(f"the plugin cannot start the bridge: {error}", _REINSTALL)
    requests = [{"id": 1, "op": "hello", "protocol": manifest.protocol}, {"id": 2, "op": "probe"}]
    lines, ending = greet([*manifest.command, "bridge"], requests, _ROUND_TRIP_SECONDS)
    for line in lines:
        with suppress(ValueError):
            reply = decode_json(line, _BridgeReply)
            if reply.fault:
                return _failed("the bridge answers with a fault", reply.fault)
            if reply.id == 2:
                return _ok("the bridge starts and answers")
    return _failed(f"the plugin cannot start the bridge: {ending}", _REINSTALL)


def _check_events() -> Finding:
    record = health()
    installed, loaded, heard = map(record.time_of, (Mark.INSTALLED, Mark.LOADED, Mark.HEARD))
    last = f"the last one did at {record.when(Mark.HEARD)}" if heard else "none ever has"
    if record.time_of(Mark.MISUNDERSTOOD) > heard:
        return _failed(f"the plugin sends events that we do not know, and no message; {last}", _UPGRADE)
    if missed := _conversations_since(max(heard, installed or time.time())):
        fault = f"{count(missed, 'conversation')} began and no message reached truemem; {last}"
        if loaded > installed:
            return _failed(f"the plugin loaded, but {fault}", _UPGRADE)
        log = paths.opencode_data_folder() / "log"
        return _failed(f"the plugin has not loaded: {fault}", f"Restart OpenCode, then look in {log}")
    if record.time_of(Mark.ASKED) < loaded < heard < time.time() - _ROUND_TRIP_SECONDS:
        return _warning("messages reach truemem, but OpenCode has not asked for memory", _UPGRADE)
    return _ok(f"the last message came at {record.when(Mark.HEARD)}" if heard else "no conversation yet")


def _conversations_since(moment: float) -> int:
    found: set[object] = set()
    for query in _CONVERSATIONS:
        with suppress(StoreError, OSError), foreign_database(history.history_database()) as database:
            found.update(database.query(query, (moment * 1000,)))
    return len(found)


def _warnings() -> Iterator[Finding]:
    """A recent fault, bridges that run with other variables, and plugins that we replace."""
    record = health()
    if record.has_recent_fault():
        next_step = "If the other checks pass, it is over. plugin-debug.log has the details"
        yield _warning(f"at {record.when(Mark.FAULT)} the plugin reported: {record.detail(Mark.FAULT)}", next_step)
    mismatches = sorted({mismatch_advice(bridge) for bridge in running_bridges() if bridge.differences()})
    for fault, next_step in [*mismatches, *settings.replaced_plugins()]:
        yield _warning(fault, next_step)
