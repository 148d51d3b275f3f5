"""The files that `install` puts in OpenCode's plugins folder."""

import json
from importlib import resources
from pathlib import Path
from typing import Any

from truemem import paths
from truemem.hosts.base import own_command
from truemem.hosts.opencode.protocol import PROTOCOL, SLASH_NAME
from truemem.hosts.slash import skill_text
from truemem.hosts.tools import TOOLS
from truemem.text.front_matter import read_front_matter
from truemem.version import __version__

#: JSON spends at most six bytes on a character, so a message of this length fits in a request.
_MAX_MESSAGE_CHARS = 2_000_000

#: In milliseconds: a hook while the child starts, a hook after that, a tool or command, and a child that is silent.
_DEADLINES = {"starting": 2000, "hook": 300, "asked": 12_000, "hung": 15_000}

#: What the plugins say when they cannot reach us.
_WORDING = {
    "slow": "Memory did not answer in time, so the turn went on without it.",
    "stopped": "The memory process stopped",
    "hung": "it no longer answered",
    "failed": "The memory plugin failed",
    "unavailable": "Memory is not available.",
    "advice": "Run `truemem doctor`.",
}


def shim_file() -> Path:
    return paths.opencode_config_folder() / "plugins" / "truemem.js"


def support_folder() -> Path:
    """The folder beside the shim that holds the TUI plugin, the manifest that both read, and the skill."""
    return paths.opencode_config_folder() / "plugins" / "truemem"


def manifest_file() -> Path:
    return support_folder() / "manifest.json"


def plugin_files() -> dict[Path, bytes]:
    """Each file with its content. The shim comes last, because OpenCode 2 loads it on sight and it reads the rest."""
    package = resources.files("truemem.hosts.opencode")
    return {
        _skill_file(): skill_text().encode(),
        manifest_file(): json.dumps(_manifest(), indent=2).encode() + b"\n",
        support_folder() / "tui.js": (package / "tui.js").read_bytes(),
        shim_file(): (package / "shim.js").read_bytes(),
    }


def _skill_file() -> Path:
    return support_folder() / "skills" / "memory" / "SKILL.md"


def _manifest() -> dict[str, Any]:
    lines = skill_text().splitlines()
    header = read_front_matter(lines)
    skill = {key: header.get(key) for key in ("name", "description")}
    body = "\n".join(lines[header.length :])
    return {
        "version": __version__,
        "protocol": PROTOCOL,
        "command": own_command(),
        "deadlines": _DEADLINES,
        "maxMessageChars": _MAX_MESSAGE_CHARS,
        "permission": "memory_sensitive",
        "slash": {"name": SLASH_NAME, "description": "list, pin, remove or save memories and notes; turn memory off"},
        "picker": {"title": "Browse memories and notes", "slash": "truemem", "key": "ctrl+alt+m"},
        "wording": _WORDING,
        "tools": [{"name": tool.name, "description": tool.description, "schema": tool.schema} for tool in TOOLS],
        "skill": {**skill, "path": str(_skill_file()), "content": body.strip()},
    }
