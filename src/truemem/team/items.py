"""One item of the team's file, and how it is written: its text, and then its details in brackets.

    - Never edit generated code (paths: `gen/**`; commands: `make gen`; until: 2027-03-05)

An item is written on one line, so that git can never merge half of it.
"""

import re
from datetime import date
from typing import NamedTuple

from truemem.arguments import as_choice
from truemem.errors import InputError
from truemem.globs import as_globs
from truemem.models import MAX_MEMORY_CHARS, Kind, fingerprint
from truemem.redact import redact
from truemem.team import ID_SUFFIX
from truemem.triggers.patterns import as_patterns

_LONGEST_WRITTEN = 5 * MAX_MEMORY_CHARS
_CODE = r"`{3,}|`[^`\n]+`"
#: The second form is that of a Markdown export: (only for `src/**` until 2027-03-05).
_OPENING = r"\(\s*+(?:(?:paths?|commands?|until|kind|pin|pinned|scope)\s*+:|only\s++(?:for\s++`|until\s++\d))"
_TO_ESCAPE = re.compile(rf"({_CODE})|[<\\`\n]|\A[#>+*_~=\[-]|(?={_OPENING})\(", re.IGNORECASE)
_NUMBER = re.compile(r"\A\d+(?=[.)](?:\s|\Z))")
_TO_UNESCAPE = re.compile(rf"({_CODE})|\\([!-/:-@\[-`{{-~])|(<br ?/?>)|<!--(?:(?!<!--).)*?-->", re.I | re.DOTALL)
_DETAILS_START = re.compile(rf"{_CODE}|\\.|({_OPENING})", re.IGNORECASE)
_NAME = r"(?:(?P<name>[a-z]++)\s*+:(?!/)|(?:only\s++)?(?P<word>for(?=\s++`)|until(?=\s++\d)))"
_DETAIL = re.compile(rf"[\s,;]*+(?:{_NAME}|`(?P<code>[^`]++)`|(?P<bare>(?:\{{[^{{}}]*+\}}|[^`,;])++))", re.IGNORECASE)
_NAMES = {"path": "paths", "for": "paths", "command": "commands"}


class TeamItem(NamedTuple):
    text: str
    kind: Kind = Kind.CONSTRAINT
    paths: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    until: date | None = None

    @property
    def id(self) -> str:
        """It follows from what the item says, so every clone has the same."""
        digest = fingerprint(self.text, self.kind, *self.paths, "", *self.commands, str(self.until))
        return f"{digest << 1:016x}{ID_SUFFIX}"


def write_item(item: TeamItem) -> str:
    """An item's line, without a line ending."""
    details = []
    for name, values in (("paths", item.paths), ("commands", item.commands)):
        if values:
            details.append(f"{name}: " + ", ".join(f"`{value}`" for value in values))
    if item.until:
        details.append(f"until: {item.until}")
    if item.kind is not Kind.CONSTRAINT:
        details.append(f"kind: {item.kind}")
    text = _NUMBER.sub(r"\g<0>\\", _TO_ESCAPE.sub(_escaped, item.text))
    return f"- {text} ({'; '.join(details)})" if details else f"- {text}"


def read_item(written: str, titles: list[str]) -> TeamItem:
    """Read what follows an item's bullet. `titles` are the headings above it that are part of what it says."""
    too_long = InputError(f"an item holds at most {MAX_MEMORY_CHARS:,} characters")
    if len(written) > _LONGEST_WRITTEN:
        raise too_long
    written, details = _split(written)
    text = _TO_UNESCAPE.sub(_unescaped, written).strip()
    if text:
        text = ": ".join([*titles, text])
    if len(text) > MAX_MEMORY_CHARS:
        raise too_long
    paths = details.get("paths", [])
    if any(redact(path) != path for path in paths):
        raise InputError("a path must not hold a secret; put * in its place")
    return TeamItem(
        redact(text).strip(),
        as_choice("kind", " ".join(details.get("kind", [Kind.CONSTRAINT])), Kind),
        as_globs(paths),
        as_patterns(details.get("commands", [])),
        _day(" ".join(details["until"])) if "until" in details else None,
    )


def _escaped(found: re.Match[str]) -> str:
    if found[0] == "\n":
        return "<br>"
    return found[1] or f"\\{found[0]}"


def _unescaped(found: re.Match[str]) -> str:
    return "\n" if found[3] else found[1] or found[2] or ""


def _split(written: str) -> tuple[str, dict[str, list[str]]]:
    """An item's text, and the values of each detail after it."""
    start = next((found.start() for found in _DETAILS_START.finditer(written) if found[1]), None)
    if start is None:
        return written, {}
    brackets = " ".join(written[start:].partition("<!--")[0].split()).removesuffix(".")
    if not brackets.endswith(")"):
        raise InputError("the details in brackets must be closed, and end the item")
    return written[:start], _details(brackets[1:-1].replace(") (", "; ").strip(" ,;"))


def _details(written: str) -> dict[str, list[str]]:
    details: dict[str, list[str]] = {}
    values: list[str] = []
    position = 0
    while position < len(written):
        found = _DETAIL.match(written, position)
        if found is None:
            raise InputError("a backtick in the details is not closed")
        position = found.end()
        if name := (found["name"] or found["word"] or "").lower():
            values = details.setdefault(_NAMES.get(name, name), [])
        elif found["code"]:
            values.append(found["code"])
        elif found["bare"].strip() != "and":
            values.append(_unquoted(found["bare"].strip()))
    for name, given in details.items():
        if name not in {"paths", "commands", "until", "kind"}:
            raise InputError(f"an item can have paths, commands, until and kind, but not {name[:20]}")
        if not given:
            raise InputError(f"{name} has no value")
    return details


def _unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"""["'“‘][^"']+["'”’]""", value) else value


def _day(written: str) -> date:
    try:
        return date.fromisoformat(re.sub("[./]", "-", written))
    except ValueError:
        raise InputError(f"write the day as YYYY-MM-DD, not {written[:40]}") from None
