"""Writing memories as a Markdown list, which `exported_rules` reads back."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

from truemem.errors import InputError
from truemem.models import Kind, Record

BEGIN, END = "<!-- truemem export: begin -->", "<!-- truemem export: end -->"
GLOBAL_TITLE, HERE_TITLE, ELSEWHERE_TITLE = "All projects", "This project", "Project at "
KIND_TITLES = {
    Kind.CONSTRAINT: "Constraints",
    Kind.PREFERENCE: "Preferences",
    Kind.PROCEDURAL: "Procedures",
    Kind.LEARNING: "Learnings",
    Kind.DECISION: "Decisions",
    Kind.SEMANTIC: "Facts",
    Kind.EPISODIC: "Episodes",
}

#: What would open a block at the start of an item.
_BLOCK_OPENING = re.compile(r"\A(?:\d+(?=[.)](?: |\Z))|(?=[#>+*_~=\[-]|```))")
#: What would be a tag, an escape or a memory's limits, outside a code span.
_MARKUP = re.compile(r"(`[^`]*`)|[<\\]|\((?=(?i:only (?:for|until) ))")
_MARKER = re.compile(rf"(?<![^\r\n\ufeff])(?:{BEGIN}|{END})")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def write_markdown(records: Sequence[Record], here: str | None) -> str:
    """A list of memories under headings for scope and kind. A project other than `here` is named by its path."""
    kinds = list(KIND_TITLES)
    ordered = sorted(records, key=lambda r: (r.project or "", kinds.index(r.kind), r.created_at, r.text))
    blocks = []
    for project, in_project in groupby(ordered, key=lambda record: record.project):
        blocks.append(f"## {_project_title(project, here)}")
        for kind, of_kind in groupby(in_project, key=lambda record: record.kind):
            blocks += [f"### {KIND_TITLES[kind]}", "\n".join(map(_item, of_kind))]
    return "\n\n".join([BEGIN, *blocks, END]) + "\n"


def _item(record: Record) -> str:
    """A list item. A memory's further lines are indented, so numbered steps show as a list within it."""
    first, *rest = _CONTROL.sub(" ", record.text).strip().split("\n")
    lines = [f"- {_first_line(first)}"]
    for line in outside_fences(rest, _escaped):
        lines.append(f"  {line}".rstrip())
    limits = _limits(record)
    if limits and rest:
        lines += ["", f"  {limits}"]
    elif limits:
        lines[0] += f" {limits}"
    return "\n".join(lines)


def outside_fences(lines: Sequence[str], change: Callable[[str], str]) -> list[str]:
    """The lines, changed except in fenced code, where a backslash would show."""
    result = []
    is_code = False
    for line in lines:
        is_fence = line.lstrip().startswith("```")
        if is_fence:
            is_code = not is_code
        result.append(line if is_code or is_fence else change(line))
    return result


def _limits(record: Record) -> str:
    limits = ""
    if record.paths:
        limits += " for " + ", ".join(f"`{glob.replace('`', '?')}`" for glob in record.paths)
    if record.until:
        limits += f" until {record.until}"
    return f"(only{limits})" if limits else ""


def _project_title(project: str | None, here: str | None) -> str:
    if project is None:
        return GLOBAL_TITLE
    if project == here:
        return HERE_TITLE
    return ELSEWHERE_TITLE + _first_line(_CONTROL.sub(" ", project))


def _first_line(text: str) -> str:
    return _BLOCK_OPENING.sub(r"\g<0>\\", _escaped(" ".join(text.split())))


def _escaped(line: str) -> str:
    return _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", line)


def placed_in(document: str, section: str, path: Path) -> str:
    """The document with `section` in the place of an earlier export, or else at its end."""
    newline = "\r\n" if "\r\n" in document else "\n"
    section = section.replace("\n", newline)
    markers = list(_MARKER.finditer(document))
    if not markers:
        gap = newline * (1 if document.endswith("\n") else 2)
        return document + gap + section if document.strip() else section
    if [marker[0] for marker in markers] != [BEGIN, END]:
        raise InputError(f"{path} should have {BEGIN} once, and then {END}; correct or remove them")
    return document[: markers[0].start()] + section.rstrip() + document[markers[1].end() :]
