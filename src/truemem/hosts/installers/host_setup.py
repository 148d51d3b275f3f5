"""Installing, removing and checking a list of entries, which is all that these hosts need."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from truemem.config import Config
from truemem.errors import SettingsError
from truemem.files import read_settings_text
from truemem.hosts.hook_records import HookRecords, Mark
from truemem.hosts.host_files import edit_settings, remove_file, remove_if_empty, revert_settings, write_file
from truemem.hosts.installers.entries import NAME, Entry, Hooks
from truemem.hosts.setup import Check, Report, own_command
from truemem.models import CheckStatus

_START_SECONDS = 30
_RECENT_SECONDS = 24 * 3600
_TRANSCRIPTS_EXAMINED = 3
#: A transcript's name ends with its conversation's UUID.
_UUID_CHARS = 36


@dataclass(frozen=True)
class Setup:
    host: str
    title: str
    executable: str
    folder: Path
    entries: Sequence[Entry]
    #: Files that are wholly ours. One of the same name that does not mention us is the user's, and stays.
    files: Mapping[Path, str] = field(default_factory=dict)
    #: For a file that can do without our edit, how the user can make it.
    by_hand: Mapping[Path, str] = field(default_factory=dict)
    #: What the user must do after a restart for the hooks to run.
    then: str = ""
    #: A pattern within `folder`.
    transcripts: str = ""
    #: The host's settings that switch us off, each as a fault and its next step.
    obstacles: Callable[[], Iterable[tuple[str, str]]] = tuple
    #: Whether the host would run our hooks without first asking the user.
    is_trusted: Callable[[], bool] = lambda: True

    def detected(self) -> bool:
        return self.folder.is_dir() or shutil.which(self.executable) is not None

    def installed(self) -> bool:
        return any(map(_is_present, self.entries)) or any(path.exists() and _is_ours(path) for path in self.files)

    def install(self) -> Report:
        changes, warnings, usable = [], [], []
        # Every edit is tried first, so that a broken file does not leave half an installation.
        for entry in self.entries:
            try:
                entry.add(_text(entry.path))
                usable.append(entry)
            except SettingsError as error:
                fault = f"{entry.path} was left as it is: {_reason(error, entry.path)}"
                if entry.path not in self.by_hand:
                    raise SettingsError(fault) from error
                warnings.append(f"{fault}. {self.by_hand[entry.path]}")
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
            self._clear_marks()
        warnings += [f"{fault}. {next_step}" for fault, next_step in self._obstacles()]
        return Report(changes, warnings, self._restart if changes else "")

    def uninstall(self) -> Report:
        changes, warnings = [], []
        for entry in self.entries:
            try:
                if revert_settings(entry.path, entry.remove):
                    changes.append(f"removed {entry.label} from {entry.path}")
            except SettingsError as error:
                warnings.append(f"{error}. If it names {NAME}, remove that entry")
        for path in self.files:
            if _is_ours(path) and remove_file(path):
                changes.append(f"removed {path}")
                remove_if_empty(path.parent)
        if changes:
            self._clear_marks()
            remove_if_empty(self.folder)
        return Report(changes, warnings, f"Restart {self.title} to unload it." if changes else "")

    def checks(self) -> list[Check]:
        found = [*map(self._entry, self.entries), self._server()]
        found += [Check(self.host, CheckStatus.FAILED, fault, next_step) for fault, next_step in self._obstacles()]
        return found + [check for entry in self.entries if isinstance(entry, Hooks) for check in self._events(entry)]

    @property
    def _restart(self) -> str:
        return f"Restart {self.title}{self.then or ' to load it'}."

    @property
    def _reinstall(self) -> str:
        return f"Run: truemem install {self.host}"

    def _obstacles(self) -> list[tuple[str, str]]:
        try:
            return list(self.obstacles())
        except SettingsError:
            return []  # The file's own check reports that.

    def _clear_marks(self) -> None:
        for mark in (Mark.FAULT, Mark.MISUNDERSTOOD):
            with suppress(SettingsError):
                remove_file(HookRecords(Config(), self.host).folder / mark)

    def _entry(self, entry: Entry) -> Check:
        where = f"{entry.label} in {entry.path}"
        try:
            text = _text(entry.path)
            program, is_current = entry.program(text), entry.add(text) == text
        except SettingsError as error:
            status = CheckStatus.WARNING if entry.path in self.by_hand else CheckStatus.FAILED
            next_step = self.by_hand.get(entry.path, f"Fix the file. {self._reinstall}")
            return Check(self.host, status, f"cannot check {where}: {_reason(error, entry.path)}", next_step)
        if program is None:
            return Check(self.host, CheckStatus.FAILED, f"missing: {where}", self._reinstall)
        if not shutil.which(program):
            return Check(self.host, CheckStatus.FAILED, f"{where} cannot start, as {program} is gone", self._reinstall)
        if not is_current:
            return Check(
                self.host, CheckStatus.WARNING, f"edited, or from another copy of truemem: {where}", self._reinstall
            )
        return Check(self.host, CheckStatus.OK, f"up to date: {where}")

    def _server(self) -> Check:
        if fault := _server_fault(tuple(own_command())):
            return Check(self.host, CheckStatus.FAILED, f"the MCP server does not start: {fault}", "Reinstall truemem")
        return Check(self.host, CheckStatus.OK, "the MCP server starts and answers")

    def _events(self, hooks: Hooks) -> Iterator[Check]:
        config = Config()
        records = HookRecords(config, self.host)
        (heard, _), (misunderstood, what), (failed, fault) = map(
            records.last, (Mark.HEARD, Mark.MISUNDERSTOOD, Mark.FAULT)
        )
        history = f"the hooks last worked at {_when(heard)}" if heard else "the hooks have never run"
        if misunderstood > heard:
            next_step = f"Upgrade truemem. {self._reinstall}"
            yield Check(self.host, CheckStatus.FAILED, f"{what}; {history}", next_step)
        elif not self.is_trusted():
            yield Check(self.host, CheckStatus.WARNING, f"the hooks are not trusted yet; {history}", self._restart)
        elif (
            not config.paused() and (latest := self._conversations(hooks.path)) and not any(map(records.knows, latest))
        ):
            yield Check(
                self.host, CheckStatus.WARNING, f"the latest conversations did not reach us; {history}", self._restart
            )
        else:
            yield Check(self.host, CheckStatus.OK, history if heard else "no conversation yet")
        if failed > time.time() - _RECENT_SECONDS:
            next_step = "It is over if the other checks pass; plugin-debug.log has the details"
            yield Check(self.host, CheckStatus.WARNING, f"a hook reported at {_when(failed)}: {fault}", next_step)

    def _conversations(self, settings: Path) -> list[str]:
        """The latest of those that went on after `settings` was written."""
        try:
            since = settings.stat().st_mtime
            dated = sorted((path.stat().st_mtime, path.stem) for path in self.folder.glob(self.transcripts))
        except OSError:
            return []
        return [name[-_UUID_CHARS:] for at, name in dated[-_TRANSCRIPTS_EXAMINED:] if at > since]


def as_installer(setup: Callable[[], Setup]) -> Callable[[str], object]:
    """A module's `__getattr__` that makes it an `Installer`. Paths follow the environment at each call."""
    return lambda name: getattr(setup(), name)


def moved_folder(variable: str) -> Path | None:
    return Path(value).expanduser().absolute() if (value := os.environ.get(variable)) else None


@cache
def _server_fault(command: tuple[str, ...]) -> str:
    """Start the server as a host would, and greet it."""
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}}
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client}) + "\n"
    try:
        done = subprocess.run([*command, "mcp"], input=hello.encode(), capture_output=True, timeout=_START_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if b'"serverInfo"' in done.stdout:
        return ""
    return done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {done.returncode}"


def _text(path: Path) -> str:
    return read_settings_text(path) if path.exists() else ""


def _is_present(entry: Entry) -> bool:
    """A file that does not parse counts if it mentions us, so that doctor reports it."""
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


def _reason(error: SettingsError, path: Path) -> str:
    return str(error).removeprefix(f"{path} ").removeprefix(str(path)).lstrip(",: ")


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
