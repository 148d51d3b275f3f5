"""What the hosts' own tools do, in the terms of `Conversation.before_tool`."""

import re
from pathlib import Path
from typing import NamedTuple

from truemem.hosts.hook_protocol import HookEvent

#: Codex calls each of its shell tools "Bash" in a hook.
SHELLS = ("Bash", "PowerShell")
READING_TOOLS = ("Read",)
WRITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
PATCH_TOOL = "apply_patch"
OPENCODE_SHELLS = ("bash", "shell")
_OPENCODE_WRITING_TOOLS = ("apply_patch", "edit", "multiedit", "patch", "write")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_MOST_FILES = 50


class ToolUse(NamedTuple):
    """A shell line that is run, or a file that is read or written."""

    command: str | None = None
    path: str | None = None
    writes: bool = False


def tool_uses(tool: str | None, arguments: object, folder: str) -> list[ToolUse]:
    """What a call in Claude Code or Codex does. It is nothing for a tool that we do not know."""
    if tool in READING_TOOLS or tool in WRITING_TOOLS:
        file = argument(arguments, "file_path") or argument(arguments, "notebook_path")
        return [ToolUse(path=str(Path(folder, file)), writes=tool in WRITING_TOOLS)] if file else []
    text = argument(arguments, "command")
    uses = [ToolUse(command=text)] if text and tool in SHELLS else []
    # Codex also applies a patch that it finds in a shell line.
    if tool == PATCH_TOOL or (uses and PATCH_TOOL in text):
        uses += [ToolUse(path=str(Path(folder, file)), writes=True) for file in patched_files(text)]
    return uses


def opencode_tool_uses(tool: str, arguments: object) -> list[ToolUse]:
    if tool in OPENCODE_SHELLS:
        return [ToolUse(command=argument(arguments, "command"))]
    files = [argument(arguments, "filePath"), argument(arguments, "path")]
    files += patched_files(argument(arguments, "patchText"))
    return [ToolUse(path=file, writes=tool in _OPENCODE_WRITING_TOOLS) for file in files if file]


def patched_files(patch: str) -> list[str]:
    """The files that a patch changes, in the format that Codex, OpenCode and Cursor share."""
    return list(dict.fromkeys(name.strip() for name in _PATCHED_FILE.findall(patch)))[:_MOST_FILES]


def shell_command(event: HookEvent) -> str:
    return argument(event.tool_input, "command") if event.tool_name in SHELLS else ""


def argument(arguments: object, name: str) -> str:
    value = arguments.get(name) if isinstance(arguments, dict) else None
    # JavaScript can send half of a surrogate pair, which is not text.
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
