"""What a person typed in Gemini CLI, out of a prompt, and the turns of its chat files."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from truemem.files import decode_json, read_loosely
from truemem.hosts.history import MAX_LINE_BYTES, HistoryStats, LineReader, done, files_in, said
from truemem.hosts.hook_protocol import without_elements
from truemem.hosts.settings_files import table_at
from truemem.hosts.tool_calls import HOST_TOOLS
from truemem.hosts.tool_uses import ToolUse, argument
from truemem.turns import Bookmark, HistoryTurn

#: What `@file` brings in follows this line.
_REFERENCES = "--- Content from referenced files ---"
#: Prompts that Gemini CLI writes itself: to go on after a cut, for /init, and to tell of a shell line that was typed.
_OPENINGS = (
    "/",
    "System: ",
    "You are an AI agent that brings the power of Gemini",
    "I ran the following shell command:",
)
_TOOLS = HOST_TOOLS["gemini"]


def typed_text(prompt: str) -> str:
    """What a person typed, out of a prompt. It may be empty."""
    text = without_elements(("hook_context", "session_context", "state_snapshot"), prompt.partition(_REFERENCES)[0])
    return "" if text.startswith(_OPENINGS) else text


def shell_result(text: str) -> tuple[int | None, str]:
    """The exit status and the output in what the shell tool tells the model. A cancelled command has no status."""
    start = re.search(r"^Output: ", text, re.MULTILINE)
    if not start or re.search(r"^Signal: (?!\(none\))", text, re.MULTILINE):
        return None, ""
    output = re.split(r"\n(?:Exit Code|Process Group PGID): ", text[start.end() :], maxsplit=1)[0]
    statuses = re.findall(r"^Exit Code: (\d{1,9})$", text, re.MULTILINE)
    return int(statuses[-1]) if statuses else 0, output


class _GeminiPart(msgspec.Struct):
    text: str = ""
    thought: Any = None


class _GeminiCall(msgspec.Struct):
    id: str = ""
    name: str = ""
    args: Any = None
    status: str = ""
    result: list[Any] | None = None

    def uses(self) -> list[ToolUse]:
        if self.name == _TOOLS.shell:
            return [ToolUse(command=argument(self.args, "command"))]
        return [ToolUse(path=argument(self.args, "file_path"), writes=self.name in _TOOLS.writes)]


class _GeminiLine(msgspec.Struct, rename="camel"):
    """The header or a message. A message is written again each time that one of its tool calls moves on."""

    session_id: str = ""
    kind: str = ""
    #: The older form is one object, with all messages in its header.
    messages: list["_GeminiLine"] = []
    id: str = ""
    type: str = ""
    timestamp: str | float | None = None
    content: str | list[_GeminiPart] = ""
    #: What was typed, where the content is its expansion.
    display_content: str | list[_GeminiPart] = ""
    tool_calls: list[_GeminiCall] = []


def _text(content: str | list[_GeminiPart]) -> str:
    return content if isinstance(content, str) else "\n".join(part.text for part in content if not part.thought)


class _ChatReader(LineReader):
    shape = _GeminiLine
    session: str = ""
    folder: str = ""

    def turns(self, line: _GeminiLine, path: Path, stats: HistoryStats) -> Iterator[HistoryTurn]:
        if line.session_id:
            stats.records -= 1
            self.session, self.is_done = line.session_id, line.kind == "subagent"
            stats.recognised += self.is_done
        if not self.is_done:
            for message in (line, *line.messages):
                if message.type in ("user", "gemini"):
                    yield from self._message(message, path, stats)

    def _message(self, message: _GeminiLine, path: Path, stats: HistoryStats) -> Iterator[HistoryTurn]:
        self.folder = self.folder or _project_folder(path.parents[1])
        place = stats.place(self.folder, self.session or path.stem, message.timestamp, id=message.id)
        if place is None:
            return
        if message.type == "user":
            yield place._replace(text=typed_text(_text(message.display_content or message.content)))
            return
        yield said(place, _text(message.content))
        for call in message.tool_calls:
            result = argument(table_at(next(iter(call.result or ()), None), "functionResponse", "response"), "output")
            status, output = shell_result(result) if call.name == _TOOLS.shell else (None, "")
            if call.status == "success" or status:
                yield from done(place, call.id, call.uses(), status, output)


def _project_folder(data_folder: Path) -> str:
    """The folder that one of Gemini's is about. An older one is named by a hash, which stands in if none fits."""
    if root := read_loosely(data_folder / ".project_root").strip():
        return root
    with suppress(ValueError):
        known = table_at(decode_json(read_loosely(data_folder.parents[1] / "projects.json"), dict), "projects")
        for folder, name in known.items():
            if data_folder.name in (name, hashlib.sha256(folder.encode()).hexdigest()):
                return folder
    return data_folder.name


def chat_files(home: Path) -> Iterator[str]:
    for project in sorted(home.glob("tmp/*/chats")):
        files = list(files_in(project, 0))
        # Resuming an older chat copies it into the newer form.
        yield from (file for file in files if file.endswith((".jsonl", ".json")) and f"{file}l" not in files)


def read_chat(path: Path, bookmark: Bookmark | None, stats: HistoryStats) -> Iterator[HistoryTurn | Bookmark]:
    if path.suffix == ".jsonl":
        yield from _ChatReader.read(path, bookmark, stats)
    elif path.stat().st_size > MAX_LINE_BYTES:
        raise OSError("it is over the 64 MB limit for a chat in one piece")
    elif path.stat().st_size and (chat := stats.parse(path.read_bytes(), _GeminiLine)):
        yield from _ChatReader().turns(chat, path, stats)
