"""Codex: its hooks and MCP server, and the rollout files in which it keeps conversations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from truemem import paths
from truemem.config import OPTIONS
from truemem.errors import SettingsError
from truemem.files import UnreadableSettingsError, read_settings_text
from truemem.hosts.base import HistoryReader, HookDialect
from truemem.hosts.history import Content, HistoryStats, json_lines, text_of
from truemem.hosts.hook_protocol import without_elements
from truemem.hosts.install import SettingsHost
from truemem.hosts.settings_files import NAME, OUR_TOOLS, HooksEntry, server_command, table_at
from truemem.models import TypedMessage
from truemem.projects import normalise_remote
from truemem.text.times import parse_time

#: Codex gives a server only the variables that are listed, and it must find the same store and notes as the hooks.
_VARIABLES = (
    "TRUE_MEM_HOME",
    "TRUE_MEM_DISABLED",
    *(option.variable for option in OPTIONS if option.variable),
    "XDG_CONFIG_HOME",
    "OCL_SHARED_MEMORY_HOME",
)
_SERVERS = "mcp_servers"
_OUR_HEADER = re.compile(rf"""^[ \t]*+\[[ \t"']*+{_SERVERS}[ \t"']*+\.[ \t"']*+{NAME}[ \t"']*+[.\]]""", re.MULTILINE)
_NEXT_HEADER = re.compile(r"\n[ \t]*+\[|\Z")
_ELEMENTS = ("environment_context", "user_instructions", "skill", "image", "in-app-browser-context")
_OPENINGS = re.compile(
    r"<(?:user_shell_command|user_action|turn_aborted|subagent_notification|hook_prompt|heartbeat|goal_context"
    r"|codex_[a-z_]+)[\s>]"
    r"|# AGENTS\.md instructions"
    r"|Another language model started to solve this problem"
    # The text of /init.
    r"|Generate a file named AGENTS\.md that serves as a contributor guide"
)
#: Codex's editor extensions put open files and selections above this heading.
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
#: A fork starts with a copy of its parent's file, header included, and dates every copied line anew.
_COPYING_TIME = timedelta(seconds=2)


class Codex(SettingsHost):
    name, title, executable = "codex", "Codex", "codex"
    after_restart = " and trust truemem's hooks in /hooks, as it skips them until then"
    transcripts = "sessions/*/*/*/rollout-*.jsonl"

    def __init__(self) -> None:
        self.folder = paths.from_variable("CODEX_HOME", Path.home() / ".codex")
        self._settings = self.folder / "config.toml"
        self._hooks_entry = HooksEntry(self.folder / "hooks.json", self.name, OUR_TOOLS)
        self.entries = [self._hooks_entry, TomlServerEntry(self._settings, _VARIABLES)]
        self.history = HistoryReader(self._rollout_files, _read_rollout)
        # Codex's prompt lets no command of ours through but a `$` mention.
        self.hooks = HookDialect(typed_text, f"${NAME}")

    def is_trusted(self) -> bool:
        hooks = self._hooks_entry
        try:
            position = hooks.position(read_settings_text(hooks.path), "UserPromptSubmit")
            states = table_at(_parse_toml(read_settings_text(self._settings)), "hooks", "state")
        except SettingsError:
            return True  # The file's own check reports that.
        return any(key.endswith(f"{hooks.path.name}:user_prompt_submit:{position}:0") for key in states)

    def obstacles(self) -> Iterator[tuple[str, str]]:
        settings = self._settings
        config = _parse_toml(read_settings_text(settings))
        for name in ("hooks", "codex_hooks"):
            if table_at(config, "features").get(name) is False:
                yield f"{settings} switches all hooks off", f"Remove {name} = false from [features]"
        if table_at(config, _SERVERS, NAME).get("enabled") is False:
            yield f"{settings} switches our MCP server off", f"Remove enabled = false from [{_SERVERS}.{NAME}]"

    def _rollout_files(self) -> Iterator[Path]:
        for folder in ("sessions", "archived_sessions"):
            for path in sorted((self.folder / folder).rglob("rollout-*.jsonl*")):
                # While a file is being packed or unpacked, both forms exist.
                is_packed = path.name.endswith(".jsonl.zst") and not path.with_suffix("").exists()
                if (is_packed or path.suffix == ".jsonl") and path.is_file():
                    yield path


def typed_text(message: str) -> str:
    """What a person typed, out of a prompt or a rollout's message. It may be empty."""
    text = without_elements(_ELEMENTS, message)
    if _OPENINGS.match(text):
        return ""
    return _REQUEST.split(text)[-1].strip() if text.startswith(("# Context from my IDE", "# Files ")) else text


class _Git(msgspec.Struct):
    repository_url: str | None = None


class _Item(msgspec.Struct):
    type: str = ""
    content: Content = None


class _Payload(msgspec.Struct):
    """The fields that we read of a header, a turn's context or an event."""

    type: str = ""
    id: str | None = None
    cwd: str | None = None
    source: Any = None
    parent_thread_id: Any = None
    git: _Git | None = None
    message: Content = None
    item: _Item | None = None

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

    def user_message(self) -> str | None:
        if self.type == "user_message":
            return text_of(self.message)
        if self.type == "item_completed" and self.item and self.item.type == "UserMessage":
            return text_of(self.item.content)
        return None


class _RolloutLine(msgspec.Struct):
    type: str = ""
    timestamp: str | float | None = None
    payload: _Payload = msgspec.field(default_factory=_Payload)


def _read_rollout(path: Path, stats: HistoryStats) -> Iterator[TypedMessage]:
    """Read the events alone. The model's input repeats them, mixed with other text."""
    header = _Payload()
    folder = copied_until = None
    for line in json_lines(path, _RolloutLine, stats):
        payload, time = line.payload, line.timestamp
        text = payload.user_message() if line.type == "event_msg" else None
        if line.type == "session_meta" and header.id is None:
            header, folder = payload, payload.cwd
            if header.is_another_agent:
                stats.recognised += 1
                return
        elif line.type == "session_meta" and payload.id != header.id:
            copied_until = parse_time(time)
        elif line.type == "turn_context":
            folder = payload.cwd or folder
        elif text is not None:
            is_copy = copied_until is not None and parse_time(time) - copied_until < _COPYING_TIME
            for turn in stats.turn("" if is_copy else typed_text(text), folder, header.id, time):
                yield turn._replace(remote=header.remote if folder == header.cwd else None)


class TomlServerEntry(NamedTuple):
    """Our MCP server's table in config.toml. Keys that the user adds to it survive another install."""

    path: Path
    #: Variables that the host is to pass on to the server.
    variables: Sequence[str]
    label: str = "the MCP server"

    def add(self, text: str) -> str:
        import tomlkit

        document = _parse_toml(text)
        servers, found = document.get(_SERVERS, {}), table_at(document, _SERVERS, NAME)
        if not isinstance(servers, Mapping):
            raise UnreadableSettingsError(f"expected {_SERVERS} to be a table")
        listed = found.get("env_vars")
        passed = list(listed) if isinstance(listed, list) else []
        wanted = server_command(()) | {"env_vars": [*passed, *(name for name in self.variables if name not in passed)]}
        if all(found.get(key) == value for key, value in wanted.items()):
            return text
        if isinstance(servers.get(NAME), Mapping):
            document[_SERVERS][NAME].update(wanted)
        elif isinstance(servers, tomlkit.items.InlineTable):
            servers[NAME] = wanted
        else:
            gap = "\n" if text.endswith("\n") else "\n\n"
            return _checked((text + gap if text else "") + tomlkit.dumps({_SERVERS: {NAME: wanted}}), text)
        return _checked(document.as_string(), text)

    def remove(self, text: str) -> str:
        # tomlkit would take the comments after our table with it, and those are about what follows.
        others = _others(text)
        for header in reversed(list(_OUR_HEADER.finditer(text))):
            shorter = _without_table(text, header.start())
            # What looks like our header may stand inside a string.
            with suppress(SettingsError):
                text = shorter if _others(shorter) == others else text
        document = _parse_toml(text)
        if NAME not in table_at(document, _SERVERS):
            return text
        del document[_SERVERS][NAME]
        return _checked(document.as_string(), text)

    def program(self, text: str) -> str | None:
        found = table_at(_parse_toml(text), _SERVERS, NAME)
        return str(found.get("command", "")) if found else None


def _parse_toml(text: str) -> Any:
    import tomlkit  # Not at the top, where every hook would wait for it.

    try:
        return tomlkit.parse(text)
    except tomlkit.exceptions.TOMLKitError as error:
        raise UnreadableSettingsError(f"it is not valid TOML: {error}") from error
    except RecursionError as error:
        raise UnreadableSettingsError("a value is too deeply nested") from error


def _without_table(text: str, start: int) -> str:
    following = _NEXT_HEADER.search(text, start)
    lines = text[start : following.start() + 1 if following else None].splitlines(keepends=True)
    while lines[-1].strip()[:1] in ("", "#"):
        lines.pop()
    return re.sub(r"(?<=\n)\r?\n\Z", "", text[:start]) + text[start + sum(map(len, lines)) :]


def _others(text: str) -> dict[str, Any]:
    """Every setting but ours."""
    settings: dict[str, Any] = _parse_toml(text).unwrap()
    return settings | {_SERVERS: {name: entry for name, entry in table_at(settings, _SERVERS).items() if name != NAME}}


def _checked(edited: str, before: str) -> str:
    """The edited text, once it is sure to hold the same other settings. A mistake would keep Codex from starting."""
    if 0 < before.count("\r\n") == before.count("\n"):
        edited = re.sub(r"\r?\n", "\r\n", edited)
    with suppress(SettingsError):
        if _others(edited) == _others(before):
            return edited
    raise UnreadableSettingsError(f"it cannot be edited safely; write each server as a [{_SERVERS}.NAME] table")
