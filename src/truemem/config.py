"""The settings: their names, defaults and meanings, and which values are in force."""

import json
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from truemem import paths
from truemem.errors import InputError, SettingsError, StoreError
from truemem.files import file_stamp, private_folder, read_settings_text, remove_file, write_atomically
from truemem.jsonc import parse_jsonc, read_jsonc, set_value
from truemem.text.addresses import PASSWORD_ADVICE, without_password


@dataclass(frozen=True, slots=True)
class Settings:
    injection_mode: int = 1
    subagent_mode: int = 1
    embeddings_enabled: int = 0
    max_memories: int = 20
    ranker: str = "bm25"
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    ask_agent: int = 1
    review_all: int = 0
    guards: int = 1
    archive: int = 0
    archive_days: int = 0
    reflect_with: str = ""
    reflect_daily_tokens: int = 30_000
    reflect_timeout: int = 300
    remote: str = ""
    episodic_days: int = 7
    toasts: int = 1
    storage_location: str = "legacy"


def switch(value: object) -> int:
    word = str(value).strip().lower()
    if word not in {"0", "1", "false", "true"}:
        raise InputError("must be 0 or 1")
    return int(word in {"1", "true"})


def _count(value: object) -> int:
    digits = str(value).strip().removesuffix(".0")
    if not (digits.isdecimal() and len(digits) <= 9 and int(digits) >= 1):
        raise InputError("must be a whole number, 1 or more")
    return int(digits)


def _count_or_zero(value: object) -> int:
    try:
        return 0 if str(value).strip() == "0" else _count(value)
    except InputError:
        raise InputError("must be a whole number, 0 or more") from None


def _name(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError("must be a name or a folder, in quotes")
    return value.strip()


def _command(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError('must be "host", a command in quotes, or "" for none')
    return "host" if value.strip().lower() == "host" else value.strip()


def _address(value: object) -> str:
    if not isinstance(value, str) or not value.isprintable() or value.strip().startswith("-"):
        raise InputError('must be an address in quotes, or "" for none')
    return value.strip()


def _one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            raise InputError(f"must be {' or '.join(choices)}")
        return word

    return parse


class Option(NamedTuple):
    key: str
    variable: str | None
    parse: Callable[[object], Any]
    meaning: str

    @property
    def field(self) -> str:
        """Its name in `Settings`."""
        return re.sub("([A-Z])", r"_\1", self.key).lower()

    @property
    def default(self) -> Any:
        return getattr(Settings(), self.field)


OPTIONS = (
    Option(
        "injectionMode",
        "TRUE_MEM_INJECTION_MODE",
        switch,
        "0: memories as of the conversation's start. 1: also recall on every prompt",
    ),
    Option("subagentMode", "TRUE_MEM_SUBAGENT_MODE", switch, "1: sub-agents receive memory"),
    Option(
        "embeddingsEnabled",
        "TRUE_MEM_EMBEDDINGS",
        switch,
        "1: search by meaning as well as by words. Downloads the model once",
    ),
    Option("maxMemories", "TRUE_MEM_MAX_MEMORIES", _count, "Memories in the standing block. 10 to 50 works well"),
    Option("ranker", None, _one_of("bm25", "jaccard"), "bm25, or jaccard for plain word overlap"),
    Option("embeddingModel", None, _name, "A Hugging Face name or a folder"),
    Option("askAgent", "TRUE_MEM_ASK_AGENT", switch, "1: point the agent at statements that may be worth keeping"),
    Option("reviewAll", None, switch, "1: nothing takes effect unless you ask for it or accept it in review"),
    Option("guards", "TRUE_MEM_GUARDS", switch, "0: tool calls get advice, and are never held"),
    Option("archive", "TRUE_MEM_ARCHIVE", switch, "1: keep and search your past conversations with every agent"),
    Option("archiveDays", None, _count_or_zero, "Days that the archive keeps a conversation. 0: for ever"),
    Option(
        "reflectWith",
        "TRUE_MEM_REFLECT_WITH",
        _command,
        "The model that reads what you typed: host, or a command. Empty: no model is ever asked",
    ),
    Option("reflectDailyTokens", None, _count_or_zero, "Tokens a day for reflecting in the background. 0: never"),
    Option("reflectTimeout", None, _count, "Seconds to wait for that model's reply"),
    Option("remote", "TRUE_MEM_REMOTE", _address, "A git or postgresql:// address to sync with. Empty: none"),
    Option("episodicDays", None, _count, "Days that an episode lasts unless it comes up again"),
    Option("toasts", None, switch, "1: the host shows a line when something is remembered or replaced"),
    Option(
        "storageLocation",
        "TRUE_MEM_STORAGE_LOCATION",
        _one_of("legacy", "opencode"),
        "Where memory.db is. legacy: ~/.true-mem. opencode: ~/.config/opencode/true-mem",
    ),
)


def find_option(key: str) -> Option | None:
    """The option of that name, in any letter case."""
    return next((option for option in OPTIONS if option.key.lower() == key.strip().lower()), None)


def require_option(key: str) -> Option:
    if option := find_option(key):
        return option
    raise InputError(f"there is no setting {key!r}; the settings are {', '.join(option.key for option in OPTIONS)}")


def settings_file(values: dict[str, Any]) -> str:
    """A commented config.jsonc that holds `values`, and the defaults for the rest."""
    entries = (
        f"  // {option.meaning}.\n  {json.dumps(option.key)}: {json.dumps(values.get(option.key, option.default))}"
        for option in OPTIONS
    )
    header = "// truemem's settings. Edits apply at once, and TRUE_MEM_* variables take precedence.\n"
    return header + "{\n" + ",\n\n".join(entries) + "\n}\n"


_DISABLED = "memory is off because TRUE_MEM_DISABLED is set; unset it to go on"
_VARIABLES = tuple(option.variable for option in OPTIONS if option.variable)


class Config:
    """Follows config.jsonc and the environment. Environment beats file beats default."""

    def __init__(self, home: paths.Folder | None = None) -> None:
        self._folders = paths.storage_folders(home)
        #: Holds the log, the models and the pause, wherever the database is.
        self.home = self._folders["legacy"]
        self._pause_marker = paths.pause_marker(self.home)
        self.file = self._find_file()
        self.settings = Settings()
        #: For each key: "default", "file", or the variable's name.
        self.sources: dict[str, str] = {}
        self.problems: list[str] = []
        self.database = self.home / paths.DATABASE_NAME
        self._seen: object = None
        self._lock = threading.Lock()
        self.refresh()

    @property
    def other_databases(self) -> list[Path]:
        """Databases in the other places where True-Mem kept one."""
        places = dict.fromkeys(folder / paths.DATABASE_NAME for folder in self._folders.values())
        return [path for path in places if path != self.database and path.is_file()]

    def refresh(self) -> Settings:
        with self._lock:
            seen = (file_stamp(self.file), [os.environ.get(name) for name in _VARIABLES])
            if seen != self._seen:
                self._seen = seen
                self._load()
            return self.settings

    def create_file(self) -> None:
        """Write config.jsonc on first run, carrying forward the config.json of True-Mem 1.2."""
        if not self.file.exists() and not self.problems:
            with suppress(OSError):
                private_folder(self.file.parent)
                write_atomically(self.file, settings_file(self._file_values()).encode())

    def set(self, option: Option, value: str) -> None:
        try:
            parsed = option.parse(value)
        except InputError as error:
            raise InputError(f"{option.key} {error}") from None
        if option.key == "remote" and without_password(parsed) != parsed:
            raise InputError(f"remote must hold no password. {PASSWORD_ADVICE}")
        text = read_settings_text(self.file) if self.file.exists() else settings_file(self._file_values())
        spelling = next((name for name in parse_jsonc(text, self.file) if find_option(name) is option), option.key)
        try:
            private_folder(self.file.parent)
            write_atomically(self.file.resolve(), set_value(text, [spelling], parsed).encode())
        except OSError as error:
            raise SettingsError(f"cannot write {self.file}: {error.strerror}") from error
        self.refresh()

    def paused(self) -> str | None:
        """Why memory is paused everywhere, if it is. A file of its own holds this, so no typo can lift it."""
        if disabled := os.environ.get("TRUE_MEM_DISABLED", "").strip():
            try:
                off = bool(switch(disabled))
            except InputError:
                off = True
            if off:
                return _DISABLED
        if self._pause_marker.exists():
            return "memory is paused everywhere; run `truemem resume --all` to go on"
        return None

    def note_disabled(self, session: str) -> None:
        """Keep a conversation that runs with TRUE_MEM_DISABLED from being read by a process that runs without."""
        settings = self.refresh()
        if (settings.archive or settings.reflect_with) and self.paused() == _DISABLED:
            from urllib.parse import quote

            with suppress(OSError):
                (private_folder(paths.disabled_folder(self.home)) / quote(session, safe="")).touch(mode=0o600)

    def paused_since(self) -> datetime | None:
        stamp = file_stamp(self._pause_marker)
        return datetime.fromtimestamp(stamp[1] / 1e9, UTC) if stamp else None

    def pause(self, paused: bool) -> None:
        try:
            private_folder(self.home)
            if not paused:
                remove_file(self._pause_marker)
            elif not self._pause_marker.exists():
                self._pause_marker.touch(mode=0o600)
        except OSError as error:
            raise StoreError(f"cannot write to {self.home}: {error.strerror}") from error

    def _find_file(self) -> Path:
        location = os.environ.get("TRUE_MEM_STORAGE_LOCATION", "").strip().lower()
        order = ("opencode", "legacy") if location == "opencode" else ("legacy", "opencode")
        places = [self._folders[name] / paths.CONFIG_NAME for name in order]
        return next((path for path in places if path.exists()), self.home / paths.CONFIG_NAME)

    def _load(self) -> None:
        self.problems = []
        from_file = self._file_values()
        values = {}
        for option in OPTIONS:
            self.sources[option.key] = "file" if option.key in from_file else "default"
            values[option.field] = from_file.get(option.key, option.default)
            given = os.environ.get(option.variable or "", "").strip()
            if option.variable and given:
                try:
                    values[option.field] = option.parse(given)
                    self.sources[option.key] = option.variable
                except InputError as error:
                    self.problems.append(f"{option.variable} {error}, and is ignored")
        self.settings = Settings(**values)
        self.database = self._folders[self.settings.storage_location] / paths.DATABASE_NAME

    def _file_values(self) -> dict[str, Any]:
        path = self.file if self.file.exists() else self.file.with_name("config.json")
        if not path.exists():
            return {}
        last_good = self._last_good()
        try:
            text = read_settings_text(path)
            written = parse_jsonc(text, path)
        except SettingsError as error:
            self.problems.append(f"{error}. The last good settings stay in force")
            return last_good
        values, faults = _checked(written, strict=path == self.file)
        for key, fault in faults.items():
            line = text.count("\n", 0, max(0, text.find(f'"{key}"'))) + 1
            self.problems.append(f"{path}, line {line}: {key} {fault}")
        if faults:
            # A misspelt key looks like a missing one, so what is missing keeps its last good value too.
            return last_good | values
        if values != last_good:
            with suppress(OSError):
                write_atomically(
                    self.file.with_name(paths.LAST_GOOD_CONFIG_NAME), json.dumps(values).encode(), durable=False
                )
        return values

    def _last_good(self) -> dict[str, Any]:
        try:
            return _checked(read_jsonc(self.file.with_name(paths.LAST_GOOD_CONFIG_NAME)), strict=False)[0]
        except SettingsError:
            return {}


def _checked(written: dict[str, Any], *, strict: bool) -> tuple[dict[str, Any], dict[str, str]]:
    """The usable values by key, and what is wrong with the others."""
    values, faults = {}, {}
    for key, value in written.items():
        if option := find_option(key):
            try:
                values[option.key] = option.parse(value)
            except InputError as error:
                faults[key] = str(error)
        elif strict and not key.startswith("$"):
            faults[key] = "is not a setting"
    return values, faults
