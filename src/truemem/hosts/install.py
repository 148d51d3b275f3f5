"""A host that is set up through entries in its settings files: installing, removing and checking them."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from truemem.config import Config
from truemem.errors import SettingsError
from truemem.files import UnreadableSettingsError, read_settings_text
from truemem.hosts.base import HistoryReader, HookDialect, InstallReport, finding, greet, own_command
from truemem.hosts.health import Mark, hook_health
from truemem.hosts.hook_lists import HookListsEntry
from truemem.hosts.hook_settings import HooksEntry
from truemem.hosts.settings_files import (
    NAME,
    SettingsEntry,
    drop_receipt,
    edit_settings,
    remove_if_empty,
    remove_installed,
    revert_settings,
    write_file,
)
from truemem.models import CheckStatus, Finding

_START_SECONDS = 30
_TRANSCRIPTS_EXAMINED = 3
#: A transcript's name ends with its conversation's UUID.
_UUID_CHARS = 36


class SettingsHost:
    """The base of every host but OpenCode. A subclass names its folder and its entries."""

    name: str
    title: str
    executable: str
    folder: Path
    entries: Sequence[SettingsEntry]
    history: HistoryReader
    hooks: HookDialect | None = None
    #: Files that are wholly ours. One of the same name that does not mention us is the user's, and stays.
    files: Mapping[Path, str] = {}
    #: How the sentence goes on that asks the user to restart the host.
    after_restart = " to load it"
    #: A pattern for its transcripts, within `folder`.
    transcripts = ""

    def obstacles(self) -> Iterator[tuple[str, str]]:
        """The host's settings that switch us off, each as a fault and its next step."""
        return iter(())

    def is_trusted(self) -> bool:
        """Whether the host would run our hooks without first asking the user."""
        return True

    def by_hand(self, entry: SettingsEntry) -> str | None:
        """For an entry that the rest can do without, how the user can make it if we cannot."""
        return None

    def detected(self) -> bool:
        return self.folder.is_dir() or shutil.which(self.executable) is not None

    def installed(self) -> bool:
        return any(map(_is_present, self.entries)) or any(map(_is_ours, self.files))

    def install(self) -> InstallReport:
        changes, warnings, usable = [], [], []
        # Every edit is tried first, so that a broken file does not leave half an installation.
        for entry in self.entries:
            try:
                entry.add(_text(entry.path))
                usable.append(entry)
            except UnreadableSettingsError as error:
                fault = f"{entry.path} was left as it is: {error.reason}"
                if not self.by_hand(entry):
                    raise SettingsError(fault) from error
                warnings.append(f"{fault}. {self.by_hand(entry)}")
                drop_receipt(entry.path)
        for entry in usable:
            is_new = not entry.path.exists()
            if edit_settings(entry.path, entry.add):
                changes.append(f"added {entry.label} to {entry.path}")
            if is_new:
                entry.path.chmod(0o600)  # The host may come to keep keys in it.
        for path, text in self.files.items():
            if path.exists() and not _is_ours(path):
                warnings.append(f"{path} is not ours, and was left as it is")
            elif write_file(path, text.encode()):
                changes.append(f"wrote {path}")
        if changes:
            hook_health(Config(), self.name).clear_faults()
        warnings += [f"{fault}. {next_step}" for fault, next_step in self._readable_obstacles()]
        return InstallReport(changes, warnings, self._restart if changes else "")

    def uninstall(self) -> InstallReport:
        changes, warnings = [], []
        for entry in self.entries:
            try:
                if revert_settings(entry.path, entry.remove):
                    changes.append(f"removed {entry.label} from {entry.path}")
            except SettingsError as error:
                warnings.append(f"{error}. If it names {NAME}, remove that entry")
        for path in self.files:
            if _is_ours(path) and remove_installed(path):
                changes.append(f"removed {path}")
                remove_if_empty(path.parent)
        if changes:
            hook_health(Config(), self.name).clear_faults()
            remove_if_empty(self.folder)
        return InstallReport(changes, warnings, f"Restart {self.title} to unload it." if changes else "")

    def checks(self) -> list[Finding]:
        found = [*map(self._check_entry, self.entries), self._check_server()]
        found += [self._failed(fault, next_step) for fault, next_step in self._readable_obstacles()]
        for entry in self.entries:
            if isinstance(entry, HooksEntry | HookListsEntry):
                found += self._check_events(entry.path)
        return found

    @property
    def _restart(self) -> str:
        return f"Restart {self.title}{self.after_restart}."

    @property
    def _reinstall(self) -> str:
        return f"Run: truemem install {self.name}"

    def _failed(self, message: str, next_step: str) -> Finding:
        return finding(self.name, CheckStatus.FAILED, message, next_step)

    def _warning(self, message: str, next_step: str) -> Finding:
        return finding(self.name, CheckStatus.WARNING, message, next_step)

    def _readable_obstacles(self) -> list[tuple[str, str]]:
        try:
            return list(self.obstacles())
        except SettingsError:
            return []  # The file's own check reports that.

    def _check_entry(self, entry: SettingsEntry) -> Finding:
        where = f"{entry.label} in {entry.path}"
        try:
            text = _text(entry.path)
            program, is_current = entry.program(text), entry.add(text) == text
        except UnreadableSettingsError as error:
            fault = f"cannot check {where}: {error.reason}"
            if advice := self.by_hand(entry):
                return self._warning(fault, advice)
            return self._failed(fault, f"Fix the file. {self._reinstall}")
        if program is None:
            return self._failed(f"missing: {where}", self._reinstall)
        if not shutil.which(program):
            return self._failed(f"{where} cannot start, as {program} is gone", self._reinstall)
        if not is_current:
            return self._warning(f"edited, or from another copy of truemem: {where}", self._reinstall)
        return finding(self.name, CheckStatus.OK, f"up to date: {where}")

    def _check_server(self) -> Finding:
        if fault := _server_fault(tuple(own_command())):
            return self._failed(f"the MCP server does not start: {fault}", "Reinstall truemem")
        return finding(self.name, CheckStatus.OK, "the MCP server starts and answers")

    def _check_events(self, settings: Path) -> Iterator[Finding]:
        config = Config()
        health = hook_health(config, self.name)
        heard = health.time_of(Mark.HEARD)
        history = f"the hooks last worked at {health.when(Mark.HEARD)}" if heard else "the hooks have never run"
        latest = self._conversations_since(settings) if self.transcripts and not config.paused() else []
        if health.time_of(Mark.MISUNDERSTOOD) > heard:
            yield self._failed(f"{health.detail(Mark.MISUNDERSTOOD)}; {history}", f"Upgrade truemem. {self._reinstall}")
        elif not self.is_trusted():
            yield self._warning(f"the hooks are not trusted yet; {history}", self._restart)
        elif latest and not any(map(health.knows, latest)):
            yield self._warning(f"the latest conversations did not reach us; {history}", self._restart)
        else:
            yield finding(self.name, CheckStatus.OK, history if heard else "no conversation yet")
        if health.has_recent_fault():
            next_step = "It is over if the other checks pass; plugin-debug.log has the details"
            yield self._warning(f"a hook reported at {health.when(Mark.FAULT)}: {health.detail(Mark.FAULT)}", next_step)

    def _conversations_since(self, settings: Path) -> list[str]:
        """The latest of the conversations that went on after `settings` was written."""
        try:
            since = settings.stat().st_mtime
            dated = sorted((path.stat().st_mtime, path.stem) for path in self.folder.glob(self.transcripts))
        except OSError:
            return []
        return [name[-_UUID_CHARS:] for at, name in dated[-_TRANSCRIPTS_EXAMINED:] if at > since]


@cache
def _server_fault(command: tuple[str, ...]) -> str:
    """What goes wrong when the MCP server is started, if anything. Every host has the same server."""
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}}
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}
    lines, ending = greet([*command, "mcp"], [hello], _START_SECONDS)
    return "" if any(b'"serverInfo"' in line for line in lines) else ending


def _text(path: Path) -> str:
    return read_settings_text(path) if path.exists() else ""


def _is_present(entry: SettingsEntry) -> bool:
    """Whether the entry is in its file. A broken file counts if it mentions us, so that doctor reports it."""
    text = ""
    try:
        text = _text(entry.path)
        return entry.program(text) is not None
    except SettingsError:
        return NAME in text


def _is_ours(path: Path) -> bool:
    try:
        return f"`{NAME} install`" in _text(path)
    except SettingsError:
        return False
