"""What a host already tells its agent from AGENTS.md or CLAUDE.md, which we need not repeat.

A memory that is wrongly left out is a rule lost, so only the very same sentence counts.
"""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from truemem.files import file_stamp, read_loosely
from truemem.models import InstructionFiles
from truemem.projects.files import folders_up_from
from truemem.projects.registry import Project
from truemem.text.sentences import split_sentences
from truemem.text.topics import is_neutral_heading

#: Codex sends no more than this.
_MOST_CHARS = 32 * 1024
_LARGEST_FILE = 1024 * 1024
_TITLE_WORDS = 4
_NOT_PROSE = re.compile(r"<!--.*?(?:-->|\Z)|^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)", re.DOTALL | re.MULTILINE)
_ITEM_START = re.compile(r"^[ \t>]*+(?:[-*+]|\d+[.)])[ \t]++(?:\[[ xX]\][ \t])?|^[ \t]*+#.*|^[ \t]*+$", re.MULTILINE)
_IMPORT = re.compile(r"^@(\S+\.md)[ \t]*$", re.MULTILINE | re.IGNORECASE)
_EMPHASIS = re.compile(r"\*\*|`")


class Instructions:
    def __init__(self, files: InstructionFiles, project: Project | None) -> None:
        self._sentences: set[str] = set()
        for path in _sent_files(files, project):
            sentences, imports = _read(path)
            self._sentences |= sentences
            for name in imports if path.name in files.importing else ():
                self._sentences |= _read(path.parent / name)[0]

    def say(self, text: str) -> bool:
        return bool(self._sentences) and all(_plain(each) in self._sentences for each in split_sentences(text))


def _sent_files(files: InstructionFiles, project: Project | None) -> Iterator[Path]:
    yield from [path for path in files.of_user if file_stamp(path)][:1]
    if project is None:
        return
    folders = [*folders_up_from(project.subfolder), ""]
    for names in files.of_project:
        for name in names:
            # Every prompt asks, and making a path costs more than looking for it.
            paths = (f"{project.root}/{folder}{name}" for folder in folders)
            if found := [Path(path) for path in paths if os.access(path, os.F_OK)]:
                yield from found
                break


def _read(path: Path) -> tuple[frozenset[str], tuple[str, ...]]:
    """A file's sentences, and the files that it includes."""
    stamp = file_stamp(path)
    return _parsed(path, stamp) if stamp and 0 < stamp[2] <= _LARGEST_FILE else (frozenset(), ())


@lru_cache(maxsize=32)
def _parsed(path: Path, stamp: object) -> tuple[frozenset[str], tuple[str, ...]]:
    prose = _NOT_PROSE.sub("\n", read_loosely(path)[:_MOST_CHARS])
    imports, prose = tuple(_IMPORT.findall(prose)), "\n".join(_unlimited_lines(prose))
    # A sentence may be wrapped over several lines, or each line may be a sentence without its full stop.
    items = [" ".join(item.split()) for item in _ITEM_START.split(prose)]
    lines = [line for line in _ITEM_START.sub("", prose).splitlines() if line.lstrip()[:1].isupper()]
    sentences = (sentence for item in (*items, *lines) for sentence in split_sentences(_EMPHASIS.sub("", item)))
    return frozenset(map(_plain, sentences)), imports


def _unlimited_lines(prose: str) -> Iterator[str]:
    """The lines that stand under no heading or lead-in which may limit or cancel them, such as "In Makefiles:"."""
    neutral: dict[int, bool] = {}
    lead_indent = None
    for line in prose.splitlines():
        text, indent = line.strip(), len(line) - len(line.lstrip())
        is_item = bool(_ITEM_START.match(line))
        if level := len(text) - len(text.lstrip("#")):
            # The file's title is usually the project's name.
            is_title = level == 1 and not neutral and len(text.split()) <= _TITLE_WORDS
            neutral = {above: kept for above, kept in neutral.items() if above < level}
            neutral[level], lead_indent = is_title or is_neutral_heading(text), None
        elif text and lead_indent is not None and indent + is_item <= lead_indent:
            lead_indent = None
        if lead_indent is None and text.rstrip("*").endswith((":", "：")) and not is_neutral_heading(text):
            lead_indent = indent + is_item
        yield line if lead_indent is None and all(neutral.values()) else ""


def _plain(sentence: str) -> str:
    return " ".join(_EMPHASIS.sub("", sentence).casefold().split()).rstrip(".!。！")
