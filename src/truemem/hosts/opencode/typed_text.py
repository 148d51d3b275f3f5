"""What a person typed, out of a message as OpenCode delivers or stores it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from truemem.errors import SettingsError
from truemem.files import file_stamp, read_settings_text
from truemem.hosts.opencode.settings import config_sources
from truemem.jsonc import parse_jsonc
from truemem.text.front_matter import read_front_matter

# OpenCode's own commands have no file, so they are known by their opening words: /init, /review and /schedule.
_BUILT_IN = (
    "Create or update `AGENTS.md` for this repository.",
    "You are a code reviewer. Your job is to review code changes",
    "Manage scheduled prompts for this session.",
)
# With less text of its own ("Fix $ARGUMENTS"), a template also fits messages that were typed.
_DISTINCTIVE_CHARS = 20

_PLACEHOLDER = re.compile(r"\$ARGUMENTS|\$\d+|!`[^`]++`|\{env:[^}]++\}")
_FILE_REFERENCE = re.compile(r"\{file:([^}]++)\}")
_PASTED_FILE = re.compile(r'^<file name="[^\n]*">$', re.MULTILINE)
_LOST_ATTACHMENT = re.compile(r"\[Attachment unavailable after migration: [^\n]*+")
_RUN_ARGUMENT = re.compile(r'"((?:\\"(?!\Z)|[^"])*+)"(?=\n|\Z)')


@dataclass(frozen=True, slots=True)
class Template:
    """A command's fixed text, in the pieces that its placeholders separate."""

    pieces: tuple[str, ...]
    distinctive: bool

    @classmethod
    def parse(cls, source: str) -> "Template":
        pieces = _PLACEHOLDER.split(source.replace("\r\n", "\n").strip())
        if "$ARGUMENTS" not in source and not re.search(r"\$\d", source):
            pieces.append("")  # Arguments that have no place are appended.
        pieces = [piece.strip() for piece in pieces]
        fixed = sum(map(len, pieces))
        return cls(tuple(pieces), fixed >= _DISTINCTIVE_CHARS or (fixed > 0 and "!`" in source))

    def fillings(self, text: str) -> list[str] | None:
        """What stands in for the placeholders, if `text` is this template expanded."""
        first, *middle, last = self.pieces
        if not any(self.pieces) or not text.startswith(first):
            return None
        found, at = [], len(first)
        for piece in middle:
            start = text.find(piece, at)
            if start < 0:
                return None
            found.append(text[at:start])
            at = start + len(piece)
        return [*found, text[at : len(text) - len(last)]] if text.endswith(last, at) else None


def typed_text(message: str, templates: Iterable[Template] = ()) -> str:
    """The message without attachments, command templates and the quotes of `opencode run`. It may be empty."""
    text = _without_attachments(message.replace("\r\n", "\n")).strip()
    if text.startswith(_BUILT_IN):
        return ""
    for template in sorted(templates, key=lambda template: not template.distinctive):
        fillings = template.fillings(text)
        if fillings is not None:
            return "" if template.distinctive else " ".join(fillings).strip()
    argument = _RUN_ARGUMENT.match(text)
    if argument and " " in argument[1]:
        # More lines after the quotes are a file piped into `run`, or else the quotes are a quotation.
        return argument[1].replace('\\"', '"') if argument.end() == len(text) else ""
    return text


def _without_attachments(text: str) -> str:
    if opening := _PASTED_FILE.search(text):
        # Up to the last closing tag, because a file may hold one itself.
        _, closing, rest = text[opening.end() :].rpartition("\n</file>")
        text = text[: opening.start()] + (rest if closing else "")
    return _LOST_ATTACHMENT.sub("", text)


def command_templates(directory: Path) -> list[Template]:
    """The user's commands that OpenCode offers in `directory`. A file that cannot be read offers none."""
    folders, files = config_sources(directory)
    for folder in folders:
        for name in ("command", "commands"):
            for parent, _, names in os.walk(folder / name, followlinks=True):
                files += [Path(parent, name) for name in names if name.endswith(".md")]
    templates = [template for file in files for template in _templates_in(file, file_stamp(file))]
    with suppress(SettingsError):
        templates += _configured(os.environ.get("OPENCODE_CONFIG_CONTENT", ""), directory / "opencode.json")
    return templates


@lru_cache(maxsize=2048)
def _templates_in(file: Path, _stamp: object) -> tuple[Template, ...]:
    try:
        text = read_settings_text(file).replace("\r\n", "\n")
        if file.suffix == ".md":
            lines = text.split("\n")
            return (Template.parse("\n".join(lines[read_front_matter(lines).length :])),)
        return tuple(_configured(text, file))
    except SettingsError:
        return ()


def _configured(text: str, file: Path) -> Iterator[Template]:
    def included(reference: re.Match[str]) -> str:
        try:
            return read_settings_text(file.parent / Path(reference[1]).expanduser()).strip()
        except (RuntimeError, ValueError) as error:
            raise SettingsError(f"{file} names a file that cannot exist") from error

    config = parse_jsonc(text, file)
    for commands in (config.get("command"), config.get("commands")):
        for command in commands.values() if isinstance(commands, dict) else ():
            match command:
                case {"template": str(source)}:
                    yield Template.parse(_FILE_REFERENCE.sub(included, source))
