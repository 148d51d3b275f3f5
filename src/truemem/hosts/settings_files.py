"""Our entries in a host's settings files, as edits that leave the rest as it is and can be taken back exactly."""

import hashlib
import os
import re
import shlex
import stat
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from truemem import paths
from truemem.errors import SettingsError
from truemem.files import (
    UnreadableSettingsError,
    decode_json,
    encode_json,
    private_folder,
    read_settings_text,
    write_atomically,
)
from truemem.hosts.base import own_command
from truemem.hosts.hook_protocol import EVENTS, TOOL_PREFIX
from truemem.jsonc import append_item, parse_jsonc, remove_items, remove_key, set_value

Edit = Callable[[str], str]
NAME = "truemem"
OUR_TOOLS = f"{TOOL_PREFIX}.*"
#: The hook keeps its own, shorter deadline. This one is for a Python that never gets as far as our code.
_HOOK_SECONDS = 5


class _Receipt(msgspec.Struct):
    #: The file's text before our edit, or None if there was no file.
    original: str | None
    #: A digest of its text after that edit.
    edited: str


def write_file(path: Path, data: bytes) -> bool:
    """Make the file hold `data`, keeping its permissions and any link to it. True if that changed it."""
    target = path.resolve()
    try:
        exists = target.exists()
        if exists and target.read_bytes() == data:
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, data, mode=stat.S_IMODE(target.stat().st_mode) if exists else 0o644)
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror}") from error
    return True


def remove_file(path: Path) -> bool:
    """Remove a file, and say whether there was one."""
    try:
        path.unlink()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise SettingsError(f"cannot remove {path}: {error.strerror}") from error
    return True


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def edit_settings(path: Path, add: Edit) -> bool:
    """Apply `add` to a settings file, which may be missing. True if that changed it."""
    before = read_settings_text(path) if path.exists() else None
    after = _apply(add, before or "", path)
    if after == before:
        return False
    receipt = encode_json(_Receipt(_original(path, before), _digest(after)))
    _write_text(path, after)
    # Without a receipt our entries can still be removed; only an empty list or file may be left behind.
    with suppress(OSError):
        private_folder(_receipt_file(path).parent)
        write_atomically(_receipt_file(path), receipt)
    return True


def revert_settings(path: Path, remove: Edit) -> bool:
    """Put back the file that `edit_settings` found or, if it was edited since, apply `remove`. True if changed."""
    changed = False
    if path.exists():
        current = read_settings_text(path)
        original = _original(path, current)
        restored = None if original is None else _apply(remove, original, path)
        changed = remove_file(path.resolve()) if restored is None else _write_text(path, restored)
    remove_file(_receipt_file(path))
    remove_if_empty(_receipt_file(path).parent, paths.state_folder())
    return changed


def _apply(edit: Edit, text: str, path: Path) -> str:
    try:
        return edit(text)
    except UnreadableSettingsError as error:
        raise SettingsError(f"{path} was left as it is: {error.reason}") from error


def _write_text(path: Path, text: str) -> bool:
    had_mark = path.exists() and path.read_bytes().startswith(BOM_UTF8)
    return write_file(path, text.encode("utf-8-sig" if had_mark else "utf-8"))


def _original(path: Path, current: str | None) -> str | None:
    """The text before our edit if ours was the last one, else `current`. None stands for no file."""
    with suppress(OSError, ValueError):
        receipt = decode_json(_receipt_file(path).read_bytes(), _Receipt)
        if current is not None and receipt.edited == _digest(current):
            return receipt.original
    return current


def _receipt_file(path: Path) -> Path:
    return paths.state_folder() / "originals" / f"{_digest(str(path))[:16]}.json"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class SettingsEntry(Protocol):
    """One thing that we add to a settings file. Each method raises `UnreadableSettingsError` on a broken text."""

    @property
    def path(self) -> Path: ...

    @property
    def label(self) -> str: ...

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...

    def program(self, text: str) -> str | None:
        """The executable that our entry names, or None if there is no entry."""


def shell_line(words: Sequence[str]) -> str:
    if os.name != "nt":
        return shlex.join(words)
    import subprocess

    # `cmd /c call` is how a quoted path can be run from both cmd and PowerShell.
    return f"cmd /d /c call {subprocess.list2cmdline(words)}"


class HooksEntry(NamedTuple):
    """Our command hooks, in the format that Claude Code and Codex share."""

    path: Path
    host: str
    #: The tools for which PreToolUse runs.
    tools: str
    #: The host can run a command without a shell.
    takes_args: bool = False
    label: str = "the hooks"

    def add(self, text: str) -> str:
        for event in EVENTS:
            wanted = ({"matcher": self.tools} if event == "PreToolUse" else {}) | {"hooks": [self._handler()]}
            if [group for group in self._groups(text, event) if self._ours(group)] != [wanted]:
                text = append_item(self._without(text, event), ["hooks", event], wanted)
        return text

    def remove(self, text: str) -> str:
        before = text
        for event in EVENTS:
            edited = self._without(text, event)
            if edited != text:
                text = edited if self._groups(edited, event) else remove_key(edited, ["hooks", event])
        return text if text == before or parse_jsonc(text, self.path)["hooks"] else remove_key(text, ["hooks"])

    def program(self, text: str) -> str | None:
        for group in self._groups(text, "UserPromptSubmit"):
            for handler in self._ours(group):
                command = str(handler["command"])
                if "args" in handler:
                    return command
                try:
                    return shlex.split(command.removeprefix("cmd /d /c call "), posix=os.name != "nt")[0].strip('"')
                except ValueError:
                    return command
        return None

    def position(self, text: str, event: str) -> int | None:
        """Which of the event's groups is ours."""
        return next((number for number, group in enumerate(self._groups(text, event)) if self._ours(group)), None)

    def _handler(self) -> dict[str, Any]:
        words = [*own_command(), "hook", self.host]
        if os.name != "nt":
            # The prompt must go through even when this Python is gone.
            command: dict[str, Any] = {"command": f"{shell_line(words)} || true"}
        else:
            command = {"command": words[0], "args": words[1:]} if self.takes_args else {"command": shell_line(words)}
        return {"type": "command"} | command | {"timeout": _HOOK_SECONDS}

    def _groups(self, text: str, event: str) -> list[Any]:
        groups = table_at(parse_jsonc(text, self.path), "hooks").get(event)
        return groups if isinstance(groups, list) else []

    def _ours(self, group: object) -> list[dict[str, Any]]:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        return list(filter(self._is_ours, handlers)) if isinstance(handlers, list) else []

    def _is_ours(self, handler: object) -> bool:
        if not isinstance(handler, dict) or "command" not in handler:
            return False
        line = f"{handler['command']} {handler.get('args', '')}"
        return bool(re.search(rf"(?<![\w-]){NAME}(?:\.exe)?\W+hook\W+{self.host}\b", line))

    def _is_wholly_ours(self, group: Any) -> bool:
        own = self._ours(group)
        return bool(own) and own == group["hooks"]

    def _without(self, text: str, event: str) -> str:
        if not any(map(self._ours, self._groups(text, event))):
            return text
        text = remove_items(text, ["hooks", event], self._is_wholly_ours)
        groups = self._groups(text, event)
        if any(map(self._ours, groups)):
            # The user has put a handler of their own into our group.
            for group in filter(self._ours, groups):
                group["hooks"] = [handler for handler in group["hooks"] if not self._is_ours(handler)]
            text = set_value(text, ["hooks", event], groups)
        return text


def server_command(arguments: Sequence[str]) -> dict[str, Any]:
    program, *options = own_command()
    return {"command": program, "args": [*options, "mcp", *arguments]}


class JsonServerEntry(NamedTuple):
    """Our MCP server under `mcpServers`. Keys that the user adds to it, such as `env`, survive another install."""

    path: Path
    arguments: Sequence[str] = ()
    #: The host wants the entry to say that it is of the type "stdio".
    typed: bool = False
    label: str = "the MCP server"

    def add(self, text: str) -> str:
        wanted, found = server_command(self.arguments), self._found(text)
        if self.typed:
            wanted = {"type": "stdio"} | wanted
        if not found:
            return set_value(text, ["mcpServers", NAME], wanted)
        for key, value in wanted.items():
            if found.get(key) != value:
                text = set_value(text, ["mcpServers", NAME, key], value)
        return text

    def remove(self, text: str) -> str:
        if not self._found(text):
            return text
        text = remove_key(text, ["mcpServers", NAME])
        return text if parse_jsonc(text, self.path)["mcpServers"] else remove_key(text, ["mcpServers"])

    def program(self, text: str) -> str | None:
        found = self._found(text)
        return str(found.get("command", "")) if found else None

    def _found(self, text: str) -> Mapping[str, Any]:
        return table_at(parse_jsonc(text, self.path), "mcpServers", NAME)


def table_at(settings: object, *keys: str) -> Mapping[str, Any]:
    """The table at `keys`, or an empty one."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, Mapping) else None
    return settings if isinstance(settings, Mapping) else {}
