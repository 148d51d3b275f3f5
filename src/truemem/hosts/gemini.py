"""Gemini CLI, which gets the MCP server."""

from collections.abc import Iterator
from pathlib import Path

from truemem import paths
from truemem.hosts.install import SettingsHost
from truemem.hosts.settings_files import NAME, JsonServerEntry, table_at
from truemem.jsonc import read_jsonc


class Gemini(SettingsHost):
    name, title, executable = "gemini", "Gemini CLI", "gemini"

    def __init__(self) -> None:
        self.folder = paths.from_variable("GEMINI_CLI_HOME", Path.home()) / ".gemini"
        self._settings = self.folder / "settings.json"
        # Gemini CLI starts its servers in the project.
        self.entries = [JsonServerEntry(self._settings, ["--project", "."])]

    def obstacles(self) -> Iterator[tuple[str, str]]:
        lists = table_at(read_jsonc(self._settings), "mcp")
        excluded, allowed = lists.get("excluded"), lists.get("allowed")
        if isinstance(excluded, list) and NAME in excluded:
            yield f"{self._settings} excludes our MCP server", f"Take {NAME} out of mcp.excluded"
        if isinstance(allowed, list) and allowed and NAME not in allowed:
            yield f"{self._settings} allows only other MCP servers", f"Add {NAME} to mcp.allowed"
