"""Our hooks in the settings of Gemini CLI and Cursor, which each have a format of their own."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from truemem.hosts.settings_files import NAME, table_at
from truemem.jsonc import append_item, parse_jsonc, remove_items, remove_key, set_value

#: The hook keeps its own, shorter deadline. This one is for a Python that never gets as far as our code.
HOOK_SECONDS = 5


class HookListsEntry(NamedTuple):
    """An item of ours in each of several lists under `hooks`. An item is a handler, or a group of handlers."""

    path: Path
    host: str
    #: Our item for each event.
    items: Mapping[str, Mapping[str, Any]]
    #: Keys that the host needs at the top of the file.
    required: Mapping[str, object] = {}
    label: str = "the hooks"

    def add(self, text: str) -> str:
        for key, value in self.required.items():
            if key not in parse_jsonc(text, self.path):
                text = set_value(text, [key], value)
        for event, wanted in self.items.items():
            if [item for item in self._listed(text, event) if self._our_commands(item)] != [wanted]:
                text = append_item(self._without(text, event), ["hooks", event], wanted)
        return text

    def remove(self, text: str) -> str:
        before = text
        for event in table_at(parse_jsonc(text, self.path), "hooks"):
            edited = self._without(text, event)
            if edited != text:
                text = edited if self._listed(edited, event) else remove_key(edited, ["hooks", event])
        return text if text == before or parse_jsonc(text, self.path)["hooks"] else remove_key(text, ["hooks"])

    def program(self, text: str) -> str | None:
        for event in self.items:
            for item in self._listed(text, event):
                for command in self._our_commands(item):
                    try:
                        words = shlex.split(command.removeprefix("cmd /d /c call "), posix=os.name != "nt")
                    except ValueError:
                        return command
                    return words[0].strip('"')
        return None

    def _listed(self, text: str, event: str) -> list[Any]:
        items = table_at(parse_jsonc(text, self.path), "hooks").get(event)
        return items if isinstance(items, list) else []

    def _is_ours(self, handler: object) -> bool:
        command = str(table_at(handler).get("command"))
        return bool(re.search(rf"(?<![\w-]){NAME}(?:\.exe)?\W+hook\W+{self.host}\b", command))

    def _our_commands(self, item: object) -> list[str]:
        return [str(handler["command"]) for handler in _handlers(item) if self._is_ours(handler)]

    def _is_wholly_ours(self, item: object) -> bool:
        return 0 < len(self._our_commands(item)) == len(_handlers(item))

    def _without(self, text: str, event: str) -> str:
        if not any(map(self._our_commands, self._listed(text, event))):
            return text
        text = remove_items(text, ["hooks", event], self._is_wholly_ours)
        groups = self._listed(text, event)
        if any(map(self._our_commands, groups)):
            # The user has put a handler of their own into our group.
            for group in filter(self._our_commands, groups):
                group["hooks"] = [handler for handler in group["hooks"] if not self._is_ours(handler)]
            text = set_value(text, ["hooks", event], groups)
        return text


def _handlers(item: object) -> list[Any]:
    handlers = table_at(item).get("hooks")
    return handlers if isinstance(handlers, list) else [item]


def matcher(*tools: str) -> str:
    return f"^({'|'.join(tools)})$"
