"""What reading Markdown gives: rules, and a record of what was left out."""

from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from truemem.files import bad_line
from truemem.models import Kind, Scope

MAX_RULES = 5000


class Rule(NamedTuple):
    text: str
    #: Where it was read.
    path: Path = Path()
    line: int = 1
    kind: Kind | None = None
    scope: Scope | None = None
    #: Its project, if not the one that the import is for.
    folder: str | None = None
    at: datetime | None = None
    paths: tuple[str, ...] = ()
    until: date | None = None


class Omission(NamedTuple):
    path: Path
    #: None for a whole file.
    line: int | None
    #: What it is, in words that follow "left out".
    what: str


@dataclass(slots=True)
class FoundRules:
    rules: list[Rule] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    #: Whether truemem's own export was among the text. That alone may rightly be empty.
    has_export: bool = False

    def add(self, rule: Rule) -> None:
        if len(self.rules) == MAX_RULES:
            raise bad_line(rule.path, rule.line, f"one import takes {MAX_RULES:,} rules at most")
        self.rules.append(rule)

    def leave_out(self, path: Path, line: int | None, what: str) -> None:
        self.omissions.append(Omission(path, line, what))
