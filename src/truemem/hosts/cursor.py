"""Cursor: its hooks, MCP server and allowlist."""

from contextlib import suppress
from pathlib import Path

from truemem.errors import SettingsError
from truemem.hosts.base import HistoryReader, HookDialect, InstallReport, own_command
from truemem.hosts.cursor_history import CursorReader, transcript_files, typed_text
from truemem.hosts.hook_lists import HOOK_SECONDS, HookListsEntry, matcher
from truemem.hosts.hook_protocol import DIRECT_TOOLS
from truemem.hosts.install import SettingsHost
from truemem.hosts.settings_files import NAME, JsonServerEntry, edit_settings, revert_settings, shell_line
from truemem.hosts.tool_calls import HOST_TOOLS
from truemem.jsonc import append_item, parse_jsonc, read_jsonc, remove_items
from truemem.models import InstructionFiles

_ALLOWLIST = "mcpAllowlist"
_ALLOWED = [f"{NAME}:{tool}" for tool in DIRECT_TOOLS]


class Cursor(SettingsHost):
    name, title, executable = "cursor", "Cursor", "cursor"

    def __init__(self) -> None:
        self.folder = Path.home() / ".cursor"
        self._permissions = self.folder / "permissions.json"
        tools = HOST_TOOLS[self.name]
        # Cursor may append the event as a here-document, which `|| true` would take. Only status 2 blocks a call.
        handler = {"command": shell_line([*own_command(), "hook", self.name]), "timeout": HOOK_SECONDS}
        handlers = {
            "sessionStart": handler,
            "beforeSubmitPrompt": handler,
            "beforeShellExecution": handler,
            "preToolUse": handler | {"matcher": matcher(*tools.writes, *tools.fetches, f"{tools.mcp}.*")},
            "postToolUse": handler | {"matcher": matcher(tools.shell, *tools.writes, *tools.reads)},
            "postToolUseFailure": handler | {"matcher": matcher(tools.shell, *tools.writes)},
            "preCompact": handler,
        }
        self.entries = [
            HookListsEntry(self.folder / "hooks.json", self.name, handlers, required={"version": 1}),
            JsonServerEntry(self.folder / "mcp.json", ["--project", "${workspaceFolder}"], typed=True),
        ]
        self.history = HistoryReader(lambda: transcript_files(self.folder), CursorReader.read)
        self.hooks = HookDialect(typed_text, f"${NAME}", InstructionFiles((("AGENTS.md",),)))

    def install(self) -> InstallReport:
        report = super().install()
        # A list in this file replaces the one in the app, so we add to it but never start it.
        if self._has_allowlist():
            if edit_settings(self._permissions, self._allow):
                report.changes.append(f"allowed {', '.join(DIRECT_TOOLS)} without a prompt in {self._permissions}")
        elif report.changes:
            advice = f"To spare the prompts, add {', '.join(_ALLOWED)} to the MCP allowlist in Cursor's settings."
            return report._replace(next_step=f"{report.next_step} {advice}")
        return report

    def uninstall(self) -> InstallReport:
        changed = self._has_allowlist() and revert_settings(self._permissions, self._disallow)
        report = super().uninstall()
        if changed:
            report.changes.append(f"removed our tools from {self._permissions}")
        return report

    def _has_allowlist(self) -> bool:
        with suppress(SettingsError):
            return self._permissions.exists() and isinstance(read_jsonc(self._permissions).get(_ALLOWLIST), list)
        return False

    def _allow(self, text: str) -> str:
        for item in _ALLOWED:
            if item not in parse_jsonc(text, self._permissions)[_ALLOWLIST]:
                text = append_item(text, [_ALLOWLIST], item)
        return text

    def _disallow(self, text: str) -> str:
        return remove_items(text, [_ALLOWLIST], lambda item: item in _ALLOWED)
