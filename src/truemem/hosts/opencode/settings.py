"""OpenCode's settings files: where they are, and the plugins that they list."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from truemem import paths
from truemem.errors import SettingsError
from truemem.jsonc import append_item, parse_jsonc, read_jsonc, remove_items

#: Raise this, here and in shim.js, only for a change that an installed shim cannot survive.
PROTOCOL = 1
SLASH_NAME = "memory"
CONFIG_NAMES = ("opencode.json", "opencode.jsonc", "config.json")
#: OpenCode 2 finds the TUI plugin by itself; OpenCode 1 needs this entry.
TUI_ENTRY = "./plugins/truemem/tui.js"

_REPLACED = {
    "True-Mem": re.compile(r"(?:^|[/\\:])true-mem(?:$|[@/\\.#])", re.IGNORECASE),
    "openclaude-memory": re.compile(r"openclaude-memory|ocl-memory", re.IGNORECASE),
}


def config_sources(directory: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the settings files that OpenCode reads when it is opened in `directory`."""
    ancestors = [directory, *directory.parents]
    candidates = [
        paths.opencode_config_folder(),
        Path.home() / ".opencode",
        *(folder / ".opencode" for folder in ancestors),
    ]
    if extra := os.environ.get("OPENCODE_CONFIG_DIR"):
        candidates.append(Path(extra))
    folders = [folder for folder in dict.fromkeys(candidates) if os.access(folder, os.R_OK)]
    files = [f"{folder}{os.sep}{name}" for folder in folders for name in CONFIG_NAMES]
    files += [f"{folder}{os.sep}{name}" for folder in ancestors for name in CONFIG_NAMES[:2]]
    files.append(os.environ.get("OPENCODE_CONFIG", ""))
    return folders, [Path(file) for file in dict.fromkeys(files) if os.access(file, os.R_OK)]


def tui_settings_files() -> list[Path]:
    """The TUI's settings file under both of its names, the one in use first."""
    return sorted(
        (paths.opencode_config_folder() / name for name in ("tui.json", "tui.jsonc")), key=lambda f: not f.exists()
    )


def has_tui_entry() -> bool:
    return any(TUI_ENTRY in _plugins_in(file) for file in tui_settings_files())


def add_tui_entry(text: str) -> str:
    listed = TUI_ENTRY in _plugins(parse_jsonc(text, tui_settings_files()[0]))
    return text if listed else append_item(text, ["plugin"], TUI_ENTRY)


def remove_tui_entry(text: str, *, key: str) -> str:
    return remove_items(text, [key], lambda entry: _name(entry) == TUI_ENTRY) if TUI_ENTRY in text else text


def replaced_plugins() -> Iterator[tuple[str, str]]:
    """For each plugin that we replace and that is still enabled: the fault, and the next step."""
    folders, files = config_sources(Path.cwd())
    enabled = [(name, f'"{name}" from {file}') for file in files for name in _plugins_in(file)]
    loose = [file for folder in folders for name in ("plugin", "plugins") for file in (folder / name).glob("*")]
    enabled += [(file.name, str(file)) for file in loose if file.is_dir() or file.suffix in {".js", ".ts"}]
    for plugin, pattern in _REPLACED.items():
        for name, place in enabled:
            if pattern.search(name) and not name.startswith("-"):
                yield f"{plugin} is still enabled, so memory would be sent twice", f"Remove {place}; its data stays"


def _plugins_in(file: Path) -> list[str]:
    with suppress(SettingsError):
        return _plugins(read_jsonc(file))
    return []


def _plugins(config: dict[str, Any]) -> list[str]:
    lists = (config.get("plugin"), config.get("plugins"))
    return [_name(entry) for entries in lists if isinstance(entries, list) for entry in entries]


def _name(entry: object) -> str:
    match entry:
        case str(name) | [str(name), *_] | {"package": str(name)}:
            return name
    return ""
