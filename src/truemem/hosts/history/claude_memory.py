"""Claude Code's memory folder: MEMORY.md, and a Markdown file for each topic."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from truemem.errors import InputError
from truemem.flows.transfer.markdown import MarkdownFile, read_document, rules_in
from truemem.flows.transfer.rules import Rule
from truemem.hosts.history.reading import Tally, json_lines
from truemem.models import MAX_MEMORY_CHARS, Scope
from truemem.store.rows import to_moment

_INDEX = "memory.md"
#: An entry of the index, which only points to a topic.
_POINTER = re.compile(r"(?i)(?:see:? )?[*_`]*(?:\[[^\]]*\]\(<?[^):]*\.md>?\)|[\w.-]+\.md\b[*_`]* ?[-:—–])")
_FIELD = re.compile(r"""\s*(\w+)\s*:\s*["']?(.*?)["']?\s*""")


def read_memory_folder(folder: Path) -> list[Rule]:
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".md" and path.is_file())
    if not files:
        raise InputError(f"{folder} holds neither memory.db nor Markdown files")
    return [rule for path in files for rule in _rules(read_document(path))]


def _rules(document: MarkdownFile) -> Iterator[Rule]:
    """A topic with a type is one memory, with its reasons. Any other file is a list of them."""
    path = document.path
    matches = (_FIELD.fullmatch(line[:200]) for line in document.front_matter)
    fields = {match[1].lower(): match[2] for match in matches if match}
    at = to_moment(fields.get("modified"), datetime.fromtimestamp(int(path.stat().st_mtime), UTC))
    scope = Scope.GLOBAL if fields.get("type", "").lower() == "user" else None
    whole = " ".join(re.sub(r"\A\s*# .*\n", "", document.body).split())
    if "type" in fields and 0 < len(whole) <= MAX_MEMORY_CHARS:
        yield Rule(whole, path, scope=scope, at=at)
        return
    for rule in rules_in(document, paragraphs=True):
        if not (path.name.lower() == _INDEX and _POINTER.match(rule.text)):
            yield rule._replace(scope=rule.scope or scope, at=at)


def project_of_folder(folder: Path) -> str:
    """The project that a memory folder is about. One that has been moved out of `projects/` is taken for this one's."""
    parent, here = folder.resolve().parent, Path.cwd()
    if parent.parent.name != "projects":
        return str(here)
    for transcript in sorted(parent.glob("*.jsonl")):
        folders = (record.get("cwd") for record in json_lines(transcript, Tally()))
        if found := next((cwd for cwd in folders if isinstance(cwd, str) and cwd), None):
            return found
    for candidate in (here, *here.parents):
        if re.sub(r"[^A-Za-z0-9]", "-", str(candidate)) == parent.name:
            return str(candidate)
    raise InputError(f"no transcript is left to tell which project {folder} is about; name it with --project")
