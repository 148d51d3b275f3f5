"""Cursor, which gets the MCP server."""

from pathlib import Path

from truemem.hosts.install import SettingsHost
from truemem.hosts.settings_files import JsonServerEntry


class Cursor(SettingsHost):
    name, title, executable = "cursor", "Cursor", "cursor"

    def __init__(self) -> None:
        self.folder = Path.home() / ".cursor"
        self.entries = [JsonServerEntry(self.folder / "mcp.json", ["--project", "${workspaceFolder}"], typed=True)]
