"""Claude Code's own memory folder, for `truemem import`."""

import re
from datetime import UTC, datetime
from pathlib import Path

from truemem.errors import InputError
from truemem.hosts.claude_code_history import first_line, folder_name
from truemem.models import MAX_MEMORY_CHARS, Scope
from truemem.sync.found_rules import FoundRules, Rule
from truemem.sync.markdown import read_document
from truemem.sync.markdown_rules import RuleContext, read_rules
from truemem.text.times import parse_time

#: An entry of its MEMORY.md, which only points to a topic.
_POINTER = re.compile(r"(?i)(?:see:? )?[*_`]*+(?:\[[^\]]*\]\(<?[^):]*\.md>?\)|[\w.-]+\.md\b[*_`]* ?[-:—–])")


def read_memory_folder(folder: Path) -> FoundRules:
    """What Claude Code's model has written down: MEMORY.md, and a Markdown file for each topic."""
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".md" and path.is_file())
    if not files:
        raise InputError(f"{folder} holds neither memory.db nor Markdown files")
    found = FoundRules()
    for path in files:
        _read_memory_file(path, found)
    return found


def _read_memory_file(path: Path, found: FoundRules) -> None:
    """Read a topic that has a type as one memory, with its reasons, and any other file as a list of them."""
    document = read_document(path)
    kind, modified = (document.front_matters[0].get(key, anywhere=True) for key in ("type", "modified"))
    at = parse_time(modified, datetime.fromtimestamp(int(path.stat().st_mtime), UTC))
    base = Rule("", path, scope=Scope.GLOBAL if kind.lower() == "user" else None, at=at)
    whole = " ".join(re.sub(r"\A\s*# .*\n", "", "\n".join(document.tidy_lines)).split())
    if kind and 0 < len(whole) <= MAX_MEMORY_CHARS:
        found.add(base._replace(text=whole))
    elif path.name.lower() == "memory.md":
        read_rules(document, RuleContext(base, project_name="", ignoring=_POINTER), found)
    else:
        read_rules(document, RuleContext(base), found)


def project_of_memory_folder(folder: Path) -> str:
    """The project that a memory folder is about. One that has been moved out of `projects/` is taken for this one's."""
    parent, here = folder.resolve().parent, Path.cwd()
    if parent.parent.name != "projects":
        return str(here)
    for transcript in sorted(parent.glob("*.jsonl")):
        if opened_in := first_line(transcript).cwd:
            return opened_in
    for candidate in (here, *here.parents):
        if folder_name(str(candidate)) == parent.name:
            return str(candidate)
    raise InputError(f"no transcript is left to tell which project {folder} is about; name it with --project")
