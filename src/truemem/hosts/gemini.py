"""Gemini CLI: its hooks, MCP server and policy."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from truemem import paths
from truemem.hosts.base import HistoryReader, HookDialect, InstallReport, own_command
from truemem.hosts.gemini_history import chat_files, read_chat, typed_text
from truemem.hosts.hook_lists import HOOK_SECONDS, HookListsEntry, matcher
from truemem.hosts.hook_protocol import DIRECT_TOOLS
from truemem.hosts.install import SettingsHost
from truemem.hosts.settings_files import NAME, JsonServerEntry, shell_line, table_at
from truemem.hosts.tool_calls import HOST_TOOLS
from truemem.jsonc import read_jsonc
from truemem.models import InstructionFiles

_POLICY = "# Written by `truemem install`. The priority is the lowest, so that any rule of yours wins.\n" + "".join(
    f'\n[[rule]]\nmcpName = "{NAME}"\ntoolName = {json.dumps(tool)}\ndecision = "allow"\npriority = 0\n'
    for tool in DIRECT_TOOLS
)


class Gemini(SettingsHost):
    name, title, executable = "gemini", "Gemini CLI", "gemini"

    def __init__(self) -> None:
        self.folder = paths.from_variable("GEMINI_CLI_HOME", Path.home()) / ".gemini"
        self._settings = self.folder / "settings.json"
        self._policy = self.folder / "policies" / f"{NAME}.toml"
        tools = HOST_TOOLS[self.name]
        groups = {
            "SessionStart": self._group(reports=True),
            "BeforeAgent": self._group(),
            "BeforeTool": self._group(matcher(tools.shell, *tools.writes, *tools.fetches, f"{tools.mcp}.*")),
            "AfterTool": self._group(matcher(tools.shell, *tools.writes, *tools.reads)),
            # With "auto" it fires before every request, whether or not anything is then compressed.
            "PreCompress": self._group("manual"),
        }
        self.entries = [HookListsEntry(self._settings, self.name, groups), JsonServerEntry(self._settings)]
        self.files = {self._policy: _POLICY}
        self.history = HistoryReader(lambda: chat_files(self.folder), read_chat)
        instructions = InstructionFiles((("GEMINI.md",),), (self.folder / "GEMINI.md",), ("GEMINI.md",))
        # Gemini CLI keeps /memory for itself, and hooks see a custom command only after its expansion.
        self.hooks = HookDialect(typed_text, f"${NAME}", instructions)

    def install(self) -> InstallReport:
        report = super().install()
        if f"wrote {self._policy}" in report.changes:
            report.changes.append(f"allowed {', '.join(DIRECT_TOOLS)} without a prompt, by that policy")
        return report

    def obstacles(self) -> Iterator[tuple[str, str]]:
        settings = read_jsonc(self._settings)
        lists, switches = table_at(settings, "mcp"), table_at(settings, "hooksConfig")
        excluded, allowed, disabled = lists.get("excluded"), lists.get("allowed"), switches.get("disabled")
        if isinstance(excluded, list) and NAME in excluded:
            yield f"{self._settings} excludes our MCP server", f"Take {NAME} out of mcp.excluded"
        if isinstance(allowed, list) and allowed and NAME not in allowed:
            yield f"{self._settings} allows only other MCP servers", f"Add {NAME} to mcp.allowed"
        if switches.get("enabled") is False:
            yield f"{self._settings} switches all hooks off", "Remove hooksConfig.enabled"
        if isinstance(disabled, list) and NAME in disabled:
            yield f"{self._settings} switches our hooks off", f"Take {NAME} out of hooksConfig.disabled"

    def _group(self, pattern: str = "", *, reports: bool = False) -> dict[str, Any]:
        command = shell_line([*own_command(), "hook", self.name])
        if os.name != "nt":
            # If this Python is gone, the shell's status would block the call. Its complaint is shown, so once will do.
            command += " || true" if reports else " 2>/dev/null || true"
        handler = {"name": NAME, "type": "command", "command": command, "timeout": HOOK_SECONDS * 1000}
        return ({"matcher": pattern} if pattern else {}) | {"hooks": [handler]}
