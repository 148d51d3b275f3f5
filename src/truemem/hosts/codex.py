"""Codex: its hooks and MCP server."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from truemem import paths
from truemem.config import OPTIONS
from truemem.errors import SettingsError
from truemem.files import MEGABYTE, UnreadableSettingsError, decode_json, read_settings_text
from truemem.hosts.base import HistoryReader, HookDialect, InstallReport, Sender
from truemem.hosts.codex_history import RolloutReader, rollout_files, typed_text
from truemem.hosts.hook_protocol import CHANGING_TOOLS, DIRECT_TOOLS, OUTSIDE_TOOLS, TOOL_PREFIX, HookEvent
from truemem.hosts.hook_settings import WITHOUT_PROMPT, HooksEntry, PlacedHook, any_of, served_handler
from truemem.hosts.install import SettingsHost
from truemem.hosts.settings_files import NAME, server_command, table_at
from truemem.hosts.tool_uses import PATCH_TOOL
from truemem.models import InstructionFiles

#: Codex gives a server only the variables that are listed, and it must find the same store and notes as the hooks.
_VARIABLES = (
    "TRUE_MEM_HOME",
    "TRUE_MEM_DISABLED",
    *(option.variable for option in OPTIONS if option.variable),
    "XDG_CONFIG_HOME",
    "OCL_SHARED_MEMORY_HOME",
    # Where the archive finds the hosts' histories.
    "XDG_DATA_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
)
_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")
_CALL_FIELDS = ("tool_name", "tool_input", "tool_use_id")
#: What the server needs of each event. A hook fails if it names a field that the event lacks.
_SERVED = {
    "SessionStart": ("source",),
    "UserPromptSubmit": ("prompt", "transcript_path"),
    "SubagentStart": ("agent_id",),
    "PreToolUse": _CALL_FIELDS,
    "PostToolUse": (*_CALL_FIELDS, "tool_response"),
}
_MATCHERS = {
    "PreToolUse": any_of("Bash", PATCH_TOOL, OUTSIDE_TOOLS),
    "PostToolUse": any_of("Bash", *(TOOL_PREFIX + tool for tool in CHANGING_TOOLS)),
}
#: Otherwise the model has to search for our tools, or to call them from a script.
_DIRECT = ("deferred", "code_mode")
_SERVERS = "mcp_servers"
_OUR_HEADER = re.compile(rf"""^[ \t]*+\[[ \t"']*+{_SERVERS}[ \t"']*+\.[ \t"']*+{NAME}[ \t"']*+[.\]]""", re.MULTILINE)
_NEXT_HEADER = re.compile(r"\n[ \t]*+\[|\Z")


class Codex(SettingsHost):
    name, title, executable = "codex", "Codex", "codex"
    after_restart = " and trust truemem's hooks in /hooks, as it skips them until then"
    transcripts = "sessions/*/*/*/rollout-*.jsonl"

    def __init__(self) -> None:
        self.folder = paths.from_variable("CODEX_HOME", Path.home() / ".codex")
        self._settings = self.folder / "config.toml"
        handlers = {event: served_handler(self.name, event, fields) for event, fields in _SERVED.items()}
        self._hooks_entry = HooksEntry(self.folder / "hooks.json", self.name, handlers, _MATCHERS)
        self.entries = [self._hooks_entry, TomlServerEntry(self._settings, _VARIABLES)]
        self.history = HistoryReader(lambda: rollout_files(self.folder), RolloutReader.read)
        instructions = InstructionFiles((_INSTRUCTIONS,), tuple(self.folder / name for name in _INSTRUCTIONS))
        # Codex's prompt lets no command of ours through but a `$` mention.
        self.hooks = HookDialect(typed_text, f"${NAME}", instructions, sender=_sender)

    def install(self) -> InstallReport:
        report = super().install()
        if any(change.endswith(str(self._settings)) for change in report.changes):
            report.changes.append(f"added {WITHOUT_PROMPT} to {self._settings}")
        return report

    def is_trusted(self) -> bool:
        try:
            wanted = self.trust()
            states = table_at(_parse_toml(read_settings_text(self._settings)), "hooks", "state")
        except SettingsError:
            return True  # The file's own check reports that.
        # Codex may have reached the file through a link.
        found = {_resolved(key): table_at(states, key) for key in states}
        trusted = {key: state.get("trusted_hash") for key, state in found.items() if state.get("enabled") is not False}
        return all(trusted.get(_resolved(key)) == digest for key, digest in wanted.items())

    def trust(self) -> dict[str, str]:
        """What Codex writes under `hooks.state` once the user trusts our hooks: the key of each, and its hash."""
        path = self._hooks_entry.path
        return {
            f"{path}:{_snake_case(hook.event)}:{hook.group_number}:{hook.number}": _trusted_hash(hook)
            for hook in self._hooks_entry.placed(read_settings_text(path))
        }

    def obstacles(self) -> Iterator[tuple[str, str]]:
        settings = self._settings
        config = _parse_toml(read_settings_text(settings))
        for name in ("hooks", "codex_hooks"):
            if table_at(config, "features").get(name) is False:
                yield f"{settings} switches all hooks off", f"Remove {name} = false from [features]"
        if table_at(config, _SERVERS, NAME).get("enabled") is False:
            yield f"{settings} switches our MCP server off", f"Remove enabled = false from [{_SERVERS}.{NAME}]"


def _sender(event: HookEvent) -> Sender:
    """Only the first line of the rollout tells `codex exec` from a person. With --ephemeral there is none."""
    if event.is_ephemeral:
        return Sender.SCRIPT
    if event.transcript_path:
        with suppress(OSError, ValueError), Path(event.transcript_path).open("rb") as rollout:
            source = table_at(decode_json(rollout.readline(MEGABYTE), dict[str, Any]), "payload").get("source")
            if source in ("exec", "mcp"):
                return Sender.SCRIPT
    return Sender.PERSON


def _trusted_hash(hook: PlacedHook) -> str:
    handler = {"async": False} | hook.handler if "command" in hook.handler else hook.handler
    matcher = {} if hook.matcher is None else {"matcher": hook.matcher}
    identity = {"event_name": _snake_case(hook.event), "hooks": [handler]} | matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _snake_case(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def _resolved(key: str) -> tuple[object, ...]:
    path, *position = key.rsplit(":", 3)
    return (os.path.realpath(path.replace("\0", "")), *position)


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
        # What the user has set in these stays.
        if "omit_tools_from" not in found:
            wanted["omit_tools_from"] = list(_DIRECT)
        wanted = {key: value for key, value in wanted.items() if found.get(key) != value}
        unlisted = [tool for tool in DIRECT_TOOLS if tool not in table_at(found, "tools")]
        if not (wanted or unlisted):
            return text
        approvals = found["tools"] if isinstance(found.get("tools"), Mapping) else tomlkit.inline_table()
        for tool in unlisted:
            approval = tomlkit.inline_table()
            approval["approval_mode"] = "approve"
            approvals[tool] = approval
        if approvals is not found.get("tools"):
            wanted["tools"] = approvals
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
        document = tomlkit.parse(text)
        document.unwrap()  # A table that is given twice, in two places, is only found when it is read.
    except tomlkit.exceptions.TOMLKitError as error:
        raise UnreadableSettingsError(f"it is not valid TOML: {error}") from error
    except RecursionError as error:
        raise UnreadableSettingsError("a value is too deeply nested") from error
    return document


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
