"""What a person typed in Codex, out of a prompt, and the turns of its rollout files."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from truemem import paths
from truemem.errors import SettingsError
from truemem.files import decode_json, file_stamp, read_settings_text
from truemem.hosts import claude_code_history
from truemem.hosts.history import Content, HistoryStats, LineReader, blocks_of, done, loose_text, said, text_of
from truemem.hosts.hook_protocol import without_elements
from truemem.hosts.tool_uses import PATCH_TOOL, ToolUse, argument, patched_files
from truemem.projects.remotes import normalise_remote
from truemem.text.times import parse_time
from truemem.turns import HistoryTurn

if TYPE_CHECKING:
    from truemem.hosts.opencode.typed_text import Template

_ELEMENTS = ("environment_context", "user_instructions", "skill", "image", "in-app-browser-context")
_OPENINGS = re.compile(
    r"<(?:user_shell_command|user_action|turn_aborted|subagent_notification|hook_prompt|heartbeat|goal_context"
    r"|codex_[a-z_]+)[\s>]"
    r"|# AGENTS\.md instructions"
    r"|Another language model started to solve this problem"
    # The text of /init.
    r"|Generate a file named AGENTS\.md that serves as a contributor guide"
    # The model's plan, once it is approved.
    r"|PLEASE IMPLEMENT THIS PLAN:"
    r"|A previous agent produced the plan below"
)
#: A custom prompt keeps the blank line below its front matter, whereas Codex trims what is typed.
_TEMPLATE_OPENING = re.compile(r"(?:\r?\n)++#{1,6} |## User Input\s++```text")
_PLACEHOLDER = re.compile(r"\$\$|\$[A-Z][A-Z0-9_]*+")
_EDITOR_OPENINGS = ("# Context from my IDE", "# Files ")
_IMPORTED_TURN = "external-import-turn-"
#: Codex's editor extensions put open files and selections above this heading.
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
#: A fork starts with a copy of its parent's file, header included, and dates every copied line anew.
_COPYING_SECONDS = 2
_SHELL_TOOLS = ("exec_command", "shell", "shell_command", "container.exec")
_STATUS = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)


def typed_text(message: str) -> str:
    """What a person typed, out of a prompt or a rollout's message. It may be empty."""
    text = without_elements(_ELEMENTS, message)
    if _OPENINGS.match(text):
        return ""
    if text.startswith(_EDITOR_OPENINGS):
        text = _REQUEST.split(text)[-1].strip()
    elif _TEMPLATE_OPENING.match(message) and not _REQUEST.search(text):
        return ""
    return "" if _OPENINGS.match(text) or _is_custom_prompt(text) else text


def _is_custom_prompt(text: str) -> bool:
    """Whether a message is one of the user's prompt files, expanded."""
    folder = paths.from_variable("CODEX_HOME", Path.home() / ".codex") / "prompts"
    try:
        files = [file for file in folder.iterdir() if file.suffix == ".md"]
    except OSError:
        return False
    for file in files:
        template = _template_in(file, file_stamp(file))
        if template and template.distinctive and template.fillings(text) is not None:
            return True
    return False


@lru_cache(maxsize=512)
def _template_in(file: Path, _stamp: object) -> "Template | None":
    # A hook is waiting, and most users have no prompt files.
    from truemem.hosts.opencode.typed_text import Template
    from truemem.text.front_matter import read_front_matter

    try:
        lines = read_settings_text(file).replace("\r\n", "\n").split("\n")
    except SettingsError:
        return None
    body = "\n".join(lines[read_front_matter(lines).length :])
    return Template.parse(_PLACEHOLDER.sub("$ARGUMENTS", body))


class _Git(msgspec.Struct):
    repository_url: str | None = None
    branch: str = ""


class _Item(msgspec.Struct):
    """A message, a command or a change of files that is complete."""

    type: str = ""
    id: str | None = None
    content: Content = None
    command: str | list[str] = ""
    status: Any = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    changes: dict[str, Any] = {}


class _Payload(_Item):
    """The fields that we read of a header, a turn's context, an event or a tool call."""

    cwd: str | None = None
    source: Any = None
    originator: str = ""
    parent_thread_id: Any = None
    git: _Git | None = None
    message: Content = None
    item: _Item | None = None
    turn_id: str = ""
    started_at: str | float | None = None
    role: str = ""
    name: str = ""
    call_id: str = ""
    arguments: str = ""
    input: str = ""
    output: Any = None

    @property
    def remote(self) -> str | None:
        url = self.git.repository_url if self.git else None
        if url and ":" in url and url.isprintable() and not url.startswith("file:"):
            return normalise_remote(url, Path())
        return None

    @property
    def is_another_agent(self) -> bool:
        """Whether a header is a sub-agent's, or that of another agent which uses Codex as its MCP tool."""
        names = self.source if isinstance(self.source, dict) else [self.source]
        return bool(self.parent_thread_id) or any(name in ("subagent", "internal", "mcp") for name in names)

    @property
    def is_program(self) -> bool:
        """Whether a header is that of `codex exec`, or of an SDK."""
        return self.source == "exec" or self.originator.startswith(("codex_exec", "codex_sdk", "codex_python_sdk"))

    def event_item(self) -> _Item:
        """What an event tells of, in the form that newer versions use."""
        if self.type in ("user_message", "agent_message"):
            return _Item("UserMessage" if self.type == "user_message" else "AgentMessage", content=self.message)
        if self.type == "exec_command_end":
            return msgspec.structs.replace(self, type="CommandExecution", id=self.call_id)
        return self.item if self.type == "item_completed" and self.item else _Item()

    def uses(self) -> list[ToolUse]:
        """What a tool call of the model's does."""
        arguments: dict[str, Any] = {"input": self.input}
        if self.name in (*_SHELL_TOOLS, PATCH_TOOL):
            with suppress(ValueError):
                arguments = decode_json(self.arguments, dict[str, Any])
        if self.name == PATCH_TOOL:
            return _patching(argument(arguments, "input"))
        return _running(arguments.get("cmd") or arguments.get("command")) if self.name in _SHELL_TOOLS else []


def _patching(patch: str) -> list[ToolUse]:
    return [ToolUse(path=file, writes=True) for file in patched_files(patch)]


def _running(command: object) -> list[ToolUse]:
    words = list(map(str, command)) if isinstance(command, list) else ["-c", str(command or "")]
    line = words[-1] if words[-2:-1] in (["-c"], ["-lc"], ["-Command"]) else shlex.join(words)
    # A patch in a shell line is the contents of files.
    return (_patching("\n".join(words)) if PATCH_TOOL in line else []) or [ToolUse(command=line)]


def _result(output: object) -> tuple[int | None, str] | None:
    """The exit status and the output in what a tool tells the model. None for a call that never ran."""
    text = loose_text(output)
    if text.startswith("{"):
        with suppress(ValueError, KeyError, TypeError, OverflowError):
            fields = decode_json(text, dict[str, Any])
            return int(fields["metadata"]["exit_code"]), argument(fields, "output")
    head, has_run, printed = text.partition("Output:\n")
    status = _STATUS.search(head)
    return (int(status[1]) if status else None, printed) if status or has_run else None


class _RolloutLine(msgspec.Struct):
    type: str = ""
    timestamp: str | float | None = None
    payload: _Payload = msgspec.field(default_factory=_Payload)

    def is_preamble(self) -> bool:
        """Whether Codex writes this line even in a conversation that is opened and left."""
        if self.type != "response_item":
            return self.type in ("session_meta", "turn_context")
        if self.payload.role == "user":
            return not any(typed_text(block.text or "") for block in blocks_of(self.payload.content))
        return self.payload.role in ("developer", "system")


def rollout_files(home: Path) -> Iterator[str]:
    for top in ("sessions", "archived_sessions"):
        for folder, _, names in sorted(os.walk(home / top)):
            for name in sorted(names):
                # While a file is being packed or unpacked, both forms exist.
                is_packed = name.endswith(".jsonl.zst") and name.removesuffix(".zst") not in names
                if name.startswith("rollout-") and (is_packed or name.endswith(".jsonl")):
                    yield f"{folder}{os.sep}{name}"


class RolloutReader(LineReader):
    """Takes messages from the events alone. The model's input repeats them, mixed with other text."""

    shape = _RolloutLine
    session: str | None = None
    opened_in: str | None = None
    folder: str | None = None
    remote: str | None = None
    branch: str = ""
    by_program: bool = False
    has_prompt: bool = False
    #: In seconds, when a fork copied its parent, and when the turn began if it was imported from another host.
    copied_at: float | None = None
    imported_from: float | None = None

    def turns(self, line: _RolloutLine, path: Path, stats: HistoryStats) -> Iterator[HistoryTurn]:
        payload = line.payload
        if not self.has_prompt and line.is_preamble():
            stats.records -= 1
        if line.type == "session_meta" and self.session is None:
            self._begin(payload)
            stats.recognised += self.is_done
        elif line.type == "session_meta" and payload.id != self.session:
            self.copied_at = parse_time(line.timestamp).timestamp()
        elif line.type == "turn_context":
            self.folder = payload.cwd or self.folder
        elif payload.type in ("task_started", "turn_started"):
            is_imported = payload.turn_id.startswith(_IMPORTED_TURN)
            self.imported_from = parse_time(payload.started_at).timestamp() if is_imported else None
        elif self.copied_at is not None and parse_time(line.timestamp).timestamp() - self.copied_at < _COPYING_SECONDS:
            stats.recognised += 1
        elif line.type == "event_msg":
            yield from self._event(line, payload.event_item(), stats)
        elif payload.type in ("function_call", "custom_tool_call"):
            self.open_call(payload.call_id, payload.uses())
        elif uses := self.calls.pop(payload.call_id, None):
            result = _result(payload.output)
            if result and (place := self._place(line, stats)):
                yield from done(place, payload.call_id, uses, *result)

    def _begin(self, header: _Payload) -> None:
        self.session, self.opened_in, self.folder = header.id, header.cwd, header.cwd
        self.remote, self.branch = header.remote, header.git.branch if header.git else ""
        self.by_program, self.is_done = header.is_program, header.is_another_agent

    def _event(self, line: _RolloutLine, item: _Item, stats: HistoryStats) -> Iterator[HistoryTurn]:
        is_known = item.type in ("UserMessage", "AgentMessage", "CommandExecution", "FileChange")
        place = self._place(line, stats) if is_known else None
        if place is None:
            return
        text = text_of(item.content)
        if item.type == "UserMessage":
            self.has_prompt = True
            self.calls.clear()
            # An imported text may be the other host's own.
            text = text if self.imported_from is None else claude_code_history.typed_text(text)
            yield place._replace(text=typed_text(text))
        elif item.type == "AgentMessage":
            yield said(place, text)
        else:
            self.calls.pop(item.id or "", None)
            uses = (
                _running(item.command) if item.command else [ToolUse(path=file, writes=True) for file in item.changes]
            )
            if item.status != "declined" and (item.command or item.status != "failed"):
                yield from done(place, item.id or "", uses, item.exit_code, item.aggregated_output or "")

    def _place(self, line: _RolloutLine, stats: HistoryStats) -> HistoryTurn | None:
        # An imported line is dated by the import.
        time = line.timestamp if self.imported_from is None else self.imported_from
        remote = self.remote if self.folder == self.opened_in else None
        return stats.place(
            self.folder, self.session, time, branch=self.branch, remote=remote, by_program=self.by_program
        )
