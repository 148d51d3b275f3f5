"""memory.jsonc: the rules shown to the model, and the settings of the notes."""

import json
import math
import re
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from truemem.errors import SettingsError
from truemem.files import file_stamp, read_settings_text, replace_file, write_atomically
from truemem.jsonc import blank, parse_jsonc, read_jsonc
from truemem.notes.lines import with_line_feeds

_SHARED_DIR_ON = re.compile(r'"shared_dir"\s*:?\s*true')


@dataclass(frozen=True, slots=True)
class NoteSettings:
    always_persist: tuple[str, ...] = (
        "Problems solved: cause and outcome",
        "Server and infrastructure configuration",
        "Reusable commands and workflows",
        "Facts about hardware, models and the environment",
    )
    never_persist: tuple[str, ...] = (
        "What the code or git history already shows",
        "Step-by-step fix recipes",
        "Passing task state",
        "What AGENTS.md, CLAUDE.md or project config already says",
        "Large code blocks",
    )
    always_ask: tuple[str, ...] = ("Credentials", "Personal data", "Anything marked private or ephemeral")
    max_lines: int = 300
    stale_after_days: float = 180
    inject_every_n_turns: int = 5
    shared_dir: bool = False
    consolidate_on_compact: bool = False


DEFAULTS = NoteSettings()

_COMMENTS = {
    "always_persist": "What the agent should save as a note without being asked.",
    "never_persist": "What it should leave out.",
    "always_ask": "What it must ask you about first. You can add to these three, but not lift them.",
    "max_lines": "Lines of MEMORY.md that the agent is shown, from 50 to 1000.",
    "stale_after_days": "Days after which an unpinned entry is marked [stale?]. 0 turns this off.",
    "inject_every_n_turns": "Look for outside edits to the index and these rules every so many prompts.",
    "shared_dir": "Keep notes in ~/.agents/memory/, with other tools. Existing notes are copied there once.",
    "consolidate_on_compact": "After an automatic compaction, have the agent save what is missing and a recap.",
}


def default_text() -> str:
    values = asdict(DEFAULTS)
    items = (f'// {comment}\n"{key}": {json.dumps(values[key], indent=2)}' for key, comment in _COMMENTS.items())
    body = "\n".join(f"  {line}".rstrip() for line in ",\n\n".join(items).splitlines())
    return f"// Settings for truemem's notes. Edits apply without a restart.\n{{\n{body}\n}}\n"


def parse_settings(values: dict[str, Any]) -> tuple[NoteSettings, list[str]]:
    """The settings, and the keys whose values had the wrong type and gave way to the default."""
    accepted: dict[str, Any] = {}
    mistyped = []
    for key in (field.name for field in fields(NoteSettings) if field.name in values):
        value = _checked(key, values[key])
        if value is None:
            mistyped.append(key)
        else:
            accepted[key] = value
    return NoteSettings(**accepted), mistyped


def _checked(key: str, value: object) -> object:
    default = getattr(DEFAULTS, key)
    if isinstance(default, tuple):
        if not isinstance(value, list):
            return None
        rules = (" ".join(rule.encode(errors="replace").decode().split()) for rule in value if isinstance(rule, str))
        return tuple(filter(None, rules))
    if isinstance(default, bool):
        return value if isinstance(value, bool) else None
    if isinstance(value, bool) or not isinstance(value, int | float) or not -math.inf < value < math.inf:
        return None
    if key == "stale_after_days":
        return value
    if value != int(value):
        return None
    return min(max(int(value), 50), 1000) if key == "max_lines" else max(int(value), 1)


class SettingsFile:
    """Follows memory.jsonc. The last good settings are kept on disk, since each command hook is a new process."""

    def __init__(self, root: Path) -> None:
        self.path = root / "memory.jsonc"
        self.problems: list[str] = []
        self._last_good_path = root / ".memory.last-good.json"
        self._old_path = root / "memory" / "RULES.jsonc"
        self._stamp: object = ()
        self._settings = DEFAULTS
        self._lock = threading.Lock()

    def current(self) -> NoteSettings:
        with self._lock:
            stamp = file_stamp(self.path)
            if stamp is None:
                with suppress(OSError):  # A read-only folder is no reason to hide the notes.
                    self._create()
                stamp = file_stamp(self.path)
            if stamp != self._stamp:
                self._settings = self._load(self.path if stamp else self._old_path)
                self._stamp = stamp
            return self._settings

    def _create(self) -> None:
        try:
            old = self._old_path.read_bytes()
        except FileNotFoundError:
            old = None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Checked after reading the old file, which another process may just have moved here.
        if self.path.exists() or self.path.is_symlink():
            return
        write_atomically(self.path, default_text().encode() if old is None else old)
        backup = self._old_path.with_name("RULES.jsonc.bak")
        if old is not None and not backup.exists():
            replace_file(self._old_path, backup)

    def _load(self, path: Path) -> NoteSettings:
        last_good = self._last_good()
        self.problems = []
        text = ""
        try:
            text = with_line_feeds(read_settings_text(path)) if file_stamp(path) else ""
            values = parse_jsonc(text, path)
        except SettingsError as error:
            self.problems = [
                f"{error}. Until it is fixed, the {'last good' if last_good else 'default'} settings apply."
            ]
            return last_good or replace(DEFAULTS, shared_dir=bool(_SHARED_DIR_ON.search(blank(text))))
        if not text.strip():  # Some editors empty a file before they write it.
            return last_good or DEFAULTS
        settings, mistyped = parse_settings(values)
        self.problems = [
            f"{path}: the value of {key} has the wrong type and is ignored. Correct it." for key in mistyped
        ]
        unknown = [key for key in values if key not in _COMMENTS and not key.startswith("$")]
        self.problems += [f"{path}: {key!r} is not a setting and is ignored. Correct or remove it." for key in unknown]
        misspelt = unknown and "shared_dir" not in values
        if last_good and last_good.shared_dir and (misspelt or "shared_dir" in mistyped):
            settings = replace(settings, shared_dir=True)
            self.problems.append(f'{path}: notes stay in the shared folder. Set "shared_dir" to true or false.')
        if settings != last_good:
            with suppress(OSError):
                write_atomically(self._last_good_path, json.dumps(asdict(settings)).encode(), durable=False)
        return settings

    def _last_good(self) -> NoteSettings | None:
        try:
            values = read_jsonc(self._last_good_path)
        except SettingsError:
            return None
        return parse_settings(values)[0] if values else None
