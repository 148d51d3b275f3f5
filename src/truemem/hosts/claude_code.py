"""Claude Code: its hooks, MCP server and /truemem command."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from truemem import paths
from truemem.errors import SettingsError
from truemem.files import decode_json, read_settings_text
from truemem.hosts.base import HistoryReader, HookDialect, Sender, own_command
from truemem.hosts.claude_code_history import history_files, read_history_file, typed_text
from truemem.hosts.hook_protocol import CHANGING_TOOLS, EVENTS, OUTSIDE_TOOLS, TOOL_PREFIX, HookEvent
from truemem.hosts.hook_settings import AllowedToolsEntry, HooksEntry, any_of, command_handler, served_handler
from truemem.hosts.install import SettingsHost
from truemem.hosts.settings_files import NAME, JsonServerEntry, SettingsEntry, shell_line, table_at
from truemem.hosts.tool_uses import READING_TOOLS, SHELLS, WRITING_TOOLS
from truemem.jsonc import parse_jsonc, read_jsonc
from truemem.models import InstructionFiles

_AGENT_TOOLS = ("Agent", "Task")
_INSTRUCTIONS = (("CLAUDE.md",), (".claude/CLAUDE.md",), ("CLAUDE.local.md",))
_SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
_CALL_FIELDS = ("agent_id", "tool_name", "tool_input", "tool_use_id")
#: The events that the server answers, and what it needs of each. It is not yet connected at SessionStart.
_SERVED = {
    "UserPromptSubmit": ("agent_id", "prompt", "source"),
    "SubagentStart": ("agent_id",),
    "PreToolUse": _CALL_FIELDS,
    "PostToolUse": (*_CALL_FIELDS, "tool_response"),
    "PostToolUseFailure": (*_CALL_FIELDS, "error"),
}
_MATCHERS = {
    "PreToolUse": any_of(*SHELLS, *READING_TOOLS, *WRITING_TOOLS, *_AGENT_TOOLS, *_SCHEDULING_TOOLS, OUTSIDE_TOOLS),
    "PostToolUse": any_of(*SHELLS, *(TOOL_PREFIX + tool for tool in CHANGING_TOOLS)),
    "PostToolUseFailure": any_of(*SHELLS),
}
#: Programs in which a person types, though they drive Claude Code through its SDK.
_EDITORS = ("claude-vscode", "claude-desktop")
#: A shell's result has one of these if the command is still running, was stopped, or failed in a way that is usual.
_NOT_PASSED = ("backgroundTaskId", "interrupted", "returnCodeInterpretation")
#: Claude Code passes a command to hooks only if a file defines it. The hook does the work.
_COMMAND_FILE = """\
---
description: Show or change truemem's memory
argument-hint: "[off | on | pin X | unpin X | remove X | repair | consolidate | text to save]"
disable-model-invocation: true
# Written by `truemem install`.
---
The user asks this of truemem, their memory: $ARGUMENTS

Follow the truemem-update that comes with this message. If there is none, tell them to run `truemem doctor`.
"""


class ClaudeCode(SettingsHost):
    name, title, executable = "claude-code", "Claude Code", "claude"
    #: Sub-agents' transcripts lie deeper.
    transcripts = "projects/*/*.jsonl"

    def __init__(self) -> None:
        self.folder = paths.from_variable("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
        self._settings = self.folder / "settings.json"
        self._server = JsonServerEntry(
            paths.from_variable("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json", typed=True
        )
        self.files = {self.folder / "commands" / f"{NAME}.md": _COMMAND_FILE}
        self.history = HistoryReader(lambda: history_files(self.folder), read_history_file)
        # Claude Code keeps /memory for itself.
        self.hooks = HookDialect(
            typed_text,
            f"/{NAME}",
            InstructionFiles(_INSTRUCTIONS, (self.folder / "CLAUDE.md",), ("CLAUDE.md", "CLAUDE.local.md")),
            _AGENT_TOOLS,
            _SCHEDULING_TOOLS,
            folder_variable="CLAUDE_PROJECT_DIR",
            can_ask=True,
            sender=_sender,
            has_passed=_has_passed,
        )

    @cached_property
    def entries(self) -> Sequence[SettingsEntry]:  # type: ignore[override]
        handlers = dict.fromkeys(EVENTS, command_handler(self.name, takes_args=True))
        if self._will_have_server():
            handlers |= {event: served_handler(self.name, event, fields) for event, fields in _SERVED.items()}
        hooks = HooksEntry(self._settings, self.name, handlers, _MATCHERS)
        return [hooks, AllowedToolsEntry(self._settings), self._server]

    def obstacles(self) -> Iterator[tuple[str, str]]:
        if read_jsonc(self._settings).get("disableAllHooks") is True:
            yield f"{self._settings} switches all hooks off", "Remove disableAllHooks"

    def by_hand(self, entry: SettingsEntry) -> str | None:
        # Claude Code keeps its own state in the server's file too, which can take it past our limit.
        if not isinstance(entry, JsonServerEntry):
            return None
        add_server = f"claude mcp add --scope user {NAME} -- {shell_line([*own_command(), 'mcp'])}"
        return f"The hooks work without it, but slowly. For the tools, run: {add_server}; then install again"

    def _will_have_server(self) -> bool:
        """Whether we can add our server to its file or, if that is too large for us, the user has."""
        path = self._server.path
        try:
            parse_jsonc(read_settings_text(path) if path.exists() else "", path)
        except SettingsError:
            try:
                return NAME in table_at(decode_json(path.read_bytes(), dict[str, Any]), "mcpServers")
            except (OSError, ValueError):
                return False
        return True


def _sender(event: HookEvent) -> Sender:
    if event.source not in (None, "user", "sdk"):
        return Sender.HOST
    entrypoint = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
    is_script = entrypoint.startswith("sdk") or (event.source == "sdk" and entrypoint not in _EDITORS)
    return Sender.SCRIPT if is_script else Sender.PERSON


def _has_passed(event: HookEvent) -> bool:
    result = table_at(event.tool_response)
    is_over = not (event.tool_input.get("run_in_background") or any(map(result.get, _NOT_PASSED)))
    return event.name == "PostToolUse" and is_over
