"""Our hooks and permissions in the settings of Claude Code and Codex."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from truemem.hosts.base import own_command
from truemem.hosts.hook_protocol import DIRECT_TOOLS, EVENTS, HOOK_TOOL, TOOL_PREFIX
from truemem.hosts.settings_files import NAME, shell_line, table_at
from truemem.jsonc import append_item, parse_jsonc, remove_items, remove_key, replace_item, set_value

#: A hook keeps its own, shorter deadline. These are for a Python that never gets as far as our code.
_COMMAND_SECONDS = 5
_SERVED_SECONDS = 10
_ALLOW = ("permissions", "allow")
WITHOUT_PROMPT = f"permission to call {', '.join(DIRECT_TOOLS[:-1])} and {DIRECT_TOOLS[-1]} without a prompt"


def command_handler(host: str, *, takes_args: bool = False) -> dict[str, Any]:
    """A hook that starts `truemem hook`. With `takes_args` the host can do that without a shell."""
    words = [*own_command(), "hook", host]
    if os.name != "nt":
        # The prompt must go through even when this Python is gone.
        command: dict[str, Any] = {"command": f"{shell_line(words)} || true"}
    else:
        command = {"command": words[0], "args": words[1:]} if takes_args else {"command": shell_line(words)}
    return {"type": "command"} | command | {"timeout": _COMMAND_SECONDS}


def served_handler(host: str, event: str, fields: Sequence[str]) -> dict[str, Any]:
    """A hook that passes these fields of the event to our MCP server."""
    passed = {name: f"${{{name}}}" for name in ("session_id", "cwd", *fields)}
    arguments = {"host": host, "hook_event_name": event} | passed
    return {"type": "mcp_tool", "server": NAME, "tool": HOOK_TOOL, "input": arguments, "timeout": _SERVED_SECONDS}


def any_of(*tools: str) -> str:
    return f"^({'|'.join(tools)})$"


class PlacedHook(NamedTuple):
    """One of our handlers, and where it stands."""

    event: str
    group_number: int
    number: int
    matcher: str | None
    handler: dict[str, Any]


class HooksEntry(NamedTuple):
    """Our hooks, in the format that Claude Code and Codex share."""

    path: Path
    host: str
    #: The handler of each event.
    handlers: Mapping[str, dict[str, Any]]
    #: For an event around a tool call, the tools at which it runs.
    matchers: Mapping[str, str]
    label: str = "the hooks"

    def add(self, text: str) -> str:
        """Bring our handlers up to date where they stand, since Codex trusts each hook by its position."""
        for event, handler in self.handlers.items():
            matcher = {"matcher": self.matchers[event]} if event in self.matchers else {}
            groups = self._groups(text, event)
            if not any(map(self._ours, groups)):
                text = append_item(text, ["hooks", event], matcher | {"hooks": [handler]})
            for number, group in enumerate(groups):
                if not self._ours(group):
                    continue
                handlers = [handler if self._is_ours(found) else found for found in group["hooks"]]
                # A group that holds a handler of the user's keeps its matcher.
                wanted = (matcher if self._is_wholly_ours(group) else group) | {"hooks": handlers}
                if wanted != group:
                    text = replace_item(text, ["hooks", event], number, wanted)
        return text

    def remove(self, text: str) -> str:
        before = text
        for event in EVENTS:
            edited = self._without(text, event)
            if edited != text:
                text = edited if self._groups(edited, event) else remove_key(edited, ["hooks", event])
        return text if text == before or parse_jsonc(text, self.path)["hooks"] else remove_key(text, ["hooks"])

    def program(self, text: str) -> str | None:
        handlers = [hook.handler for hook in self.placed(text)]
        for handler in handlers:
            command = str(handler.get("command", ""))
            if "args" in handler:
                return command
            try:
                return shlex.split(command.removeprefix("cmd /d /c call "), posix=os.name != "nt")[0].strip('"')
            except ValueError:
                return command
            except IndexError:
                continue
        # Hooks that the server answers name no program of their own.
        return sys.executable if handlers else None

    def placed(self, text: str) -> Iterator[PlacedHook]:
        for event in EVENTS:
            for group_number, group in enumerate(self._groups(text, event)):
                for handler in self._ours(group):
                    yield PlacedHook(event, group_number, group["hooks"].index(handler), group.get("matcher"), handler)

    def _groups(self, text: str, event: str) -> list[Any]:
        groups = table_at(parse_jsonc(text, self.path), "hooks").get(event)
        return groups if isinstance(groups, list) else []

    def _ours(self, group: object) -> list[dict[str, Any]]:
        handlers = group.get("hooks") if isinstance(group, dict) else None
        return list(filter(self._is_ours, handlers)) if isinstance(handlers, list) else []

    def _is_ours(self, handler: object) -> bool:
        if not isinstance(handler, dict):
            return False
        if "command" not in handler:
            return (handler.get("server"), handler.get("tool")) == (NAME, HOOK_TOOL)
        line = f"{handler['command']} {handler.get('args', '')}"
        return bool(re.search(rf"(?<![\w-]){NAME}(?:\.exe)?\W+hook\W+{self.host}\b", line))

    def _is_wholly_ours(self, group: Any) -> bool:
        own = self._ours(group)
        return bool(own) and own == group["hooks"]

    def _without(self, text: str, event: str) -> str:
        if not any(map(self._ours, self._groups(text, event))):
            return text
        text = remove_items(text, ["hooks", event], self._is_wholly_ours)
        for number, group in enumerate(self._groups(text, event)):
            if self._ours(group):
                # The user has put a handler of their own into our group.
                theirs = [handler for handler in group["hooks"] if not self._is_ours(handler)]
                text = replace_item(text, ["hooks", event], number, group | {"hooks": theirs})
        return text


class AllowedToolsEntry(NamedTuple):
    """Claude Code's rules that let the model call three of our tools unasked.

    They come and go together, so one that the user wrote earlier is never taken for ours.
    """

    path: Path
    label: str = WITHOUT_PROMPT

    def add(self, text: str) -> str:
        if not self._has_all(text):
            for tool in DIRECT_TOOLS:
                text = append_item(text, _ALLOW, TOOL_PREFIX + tool)
        return text

    def remove(self, text: str) -> str:
        if not self._has_all(text):
            return text
        ours = [TOOL_PREFIX + tool for tool in DIRECT_TOOLS]
        kept = self._rules(text)[::-1]
        for rule in ours:
            kept.remove(rule)
        if any(rule in kept for rule in ours):
            return set_value(text, _ALLOW, kept[::-1])
        if kept:
            return remove_items(text, _ALLOW, lambda rule: rule in ours)
        text = remove_key(text, _ALLOW)
        return text if parse_jsonc(text, self.path)[_ALLOW[0]] else remove_key(text, _ALLOW[:1])

    def program(self, text: str) -> str | None:
        return sys.executable if self._has_all(text) else None

    def _rules(self, text: str) -> list[Any]:
        rules = table_at(parse_jsonc(text, self.path), _ALLOW[0]).get(_ALLOW[1])
        return rules if isinstance(rules, list) else []

    def _has_all(self, text: str) -> bool:
        rules = self._rules(text)
        return all(TOOL_PREFIX + tool in rules for tool in DIRECT_TOOLS)
