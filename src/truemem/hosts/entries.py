"""Our entries in a host's settings, as edits of the file's text that leave the rest as it is."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from truemem.hosts.base import own_command
from truemem.hosts.hook_protocol import EVENTS, TOOL_PREFIX
from truemem.jsonc import append_item, parse_jsonc, remove_items, remove_key, set_value

NAME = "truemem"
OUR_TOOLS = f"{TOOL_PREFIX}.*"
#: The hook keeps its own, shorter deadline. This one is for a Python that never gets as far as our code.
_HOOK_SECONDS = 5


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
