"""The text of the team's file: finding its items, and adding or removing one with every other byte kept."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from markdown_it import MarkdownIt

from truemem.errors import InputError
from truemem.redact import redact
from truemem.team import TEAM_FILE
from truemem.team.items import TeamItem, read_item, write_item
from truemem.text.display import one_line
from truemem.text.front_matter import read_front_matter
from truemem.text.topics import is_neutral_heading

MAX_ITEMS = 500
_MAX_LINES = 5000
_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CONFLICT = re.compile(r"^<{7}.*?(?:^>{7}[^\n]*|\Z)|^(?:>{7}|\|{7})[^\n]*", re.MULTILINE | re.DOTALL)
_HIDDEN = re.compile(r"^[ \t]*+(?:<!--.*?(?:-->|\Z)|<private>.*?(?:</private>|\Z))", re.MULTILINE | re.DOTALL)
_TYPED_BULLET = re.compile(r"^([ \t]*+)(?:[•◦▪‣–—][ \t]|[•-](?=[^\W\d_]))", re.MULTILINE)
_BULLET = re.compile(r"[ \t>]*+(?:[-*+]|\d+[.)])(?:[ \t]++|$)")
_CHECKBOX = re.compile(r"\A\[[ xX]\] ")
#: A line such as "Never:" is read as the lowest heading. Right after an item, Markdown would make it part of that.
_LEAD_IN = re.compile(r"^(?![\s#>]|(?:[-*+]|\d+[.)])\s|```)(?=.*[:：][*_]*[ \t]*$)", re.MULTILINE)
_LEAD_IN_LEVEL = 6


class PlacedItem(NamedTuple):
    item: TeamItem
    #: Its lines, counted from 0.
    lines: range
    #: A heading or a lead-in is part of its text.
    has_titles: bool


class TeamDocument(NamedTuple):
    text: str
    #: In the file's order, with any that are doubled.
    placed: tuple[PlacedItem, ...]
    #: What was left out and why, worded for the user.
    problems: tuple[str, ...]
    #: The line before which a first item can stand under no heading that would be part of it.
    free_line: int
    #: By id. Of doubled ones, the first counts.
    items: dict[str, TeamItem]


@lru_cache(maxsize=8)
def parse(text: str) -> TeamDocument:
    """Find the items. One that cannot be read is left out, and the others hold."""
    lines = [line.rstrip("\r\n") for line in _lines(text)]
    if len(lines) > _MAX_LINES:
        raise InputError(f"{TEAM_FILE} is over the limit of {_MAX_LINES:,} lines")
    for number, line in enumerate(lines):
        if "\0" in line:
            raise InputError(_problem(number, "there is a NUL character, which UTF-8 text does not have"))
    header = read_front_matter(lines).length
    source = "\n".join([""] * header + lines[header:]).replace("\xa0", " ")
    problems = []
    if conflict := _CONFLICT.search(source):
        cause = "git left conflict markers, and the items between them are not sent; finish the merge"
        problems.append(_problem(source.count("\n", 0, conflict.start()), cause))
    source = _TYPED_BULLET.sub(r"\1- ", _HIDDEN.sub(_blank, _CONFLICT.sub(_blank, source)))
    tidy, placed, free_line = source.split("\n"), list[PlacedItem](), len(lines)
    for number, (span, titles) in enumerate(_list_items(source)):
        if titles:
            free_line = min(free_line, titles[0].line)
        if number == MAX_ITEMS:
            problems.append(_problem(span.start, f"only the first {MAX_ITEMS} items are read; remove some"))
            break
        while len(span) > 1 and not tidy[span.stop - 1].strip():
            span = span[:-1]
        try:
            item = read_item(_item_text(tidy[span.start : span.stop]), [title.text for title in titles])
        except InputError as error:
            problems.append(_problem(span.start, f"{error}. This item is not sent"))
            continue
        if item.text:
            placed.append(PlacedItem(item, span, bool(titles)))
    items: dict[str, TeamItem] = {}
    for each in placed:
        items.setdefault(each.item.id, each.item)
    return TeamDocument(text, tuple(placed), tuple(problems), free_line, items)


def with_item(document: TeamDocument, item: TeamItem) -> str:
    """The text with one more item. It goes in alphabetical order, so two branches seldom add at the same place."""
    lines = _lines(document.text)
    plain = [each for each in document.placed if not each.has_titles]
    later = [each.lines.start for each in plain if each.item.text.casefold() > item.text.casefold()]
    last = plain[-1].lines.stop if plain else document.free_line
    headings = [number for number, line in enumerate(lines) if line.startswith("#")]
    ending = next((end for end in ("\r\n", "\n", "\r") if end in document.text), "\n")
    for position in [*later[:1], last, *headings[1:2], 0]:
        before = "".join(lines[:position])
        if before and not before.endswith(("\n", "\r")):
            before += ending
        text = _bom_of(document.text) + before + write_item(item) + ending + "".join(lines[position:])
        # An open comment, an indented list or a heading there would change this item or another.
        if parse(text).items == document.items | {item.id: item}:
            return text
    raise InputError(f"that memory cannot be added to {TEAM_FILE} as it is; add it by hand")


def without_item(document: TeamDocument, item_id: str) -> str:
    gone = {number for each in document.placed if each.item.id == item_id for number in each.lines}
    kept = (line for number, line in enumerate(_lines(document.text)) if number not in gone)
    text = _bom_of(document.text) + "".join(kept)
    # An empty bullet that comes to stand below a sentence makes a heading of it.
    if document.items.keys() - parse(text).items.keys() - {item_id}:
        raise InputError(f"taking that item out of {TEAM_FILE} would change others; remove it by hand")
    return text


class _Title(NamedTuple):
    line: int
    text: str


def _list_items(source: str) -> Iterator[tuple[range, list[_Title]]]:
    """The lines of each outermost list item, with the headings above it that may limit or negate it."""
    # An indented list is not code, and a tag does not hide the list after it.
    parser = MarkdownIt("commonmark").disable(["code", "html_block", "inline", "reference"])
    tokens = parser.parse(_LEAD_IN.sub("#" * _LEAD_IN_LEVEL + " ", source))
    titles: dict[int, _Title] = {}
    end, name = 0, None
    for position, token in enumerate(tokens):
        if token.map is None or token.map[0] < end:
            continue
        if token.type == "list_item_open":
            end = token.map[1]
            yield range(*token.map), list(titles.values())
        elif token.type == "paragraph_open":
            titles.pop(_LEAD_IN_LEVEL, None)
        elif token.type == "heading_open":
            level, text = int(token.tag[1]), tokens[position + 1].content.strip("*_:： ")
            titles = {above: title for above, title in titles.items() if above < level}
            # The first main heading is the file's name. A merge may double it.
            if level == 1 and name is None:
                name = text
            if text and text != name and not is_neutral_heading(text):
                titles[level] = _Title(token.map[0], text)


def _item_text(lines: list[str]) -> str:
    """An item without its bullet. Wrapped lines are joined; steps and code keep their lines."""
    bullet = _BULLET.match(lines[0])
    width = bullet.end() if bullet else 0
    text, in_code = _CHECKBOX.sub("", lines[0][width:].rstrip()), False
    for line in filter(str.strip, lines[1:]):
        is_fence = line.lstrip().startswith("```")
        if in_code or is_fence or _BULLET.match(line):
            text += "\n" + (line[:width].lstrip() + line[width:]).rstrip()
        else:
            text += " " + line.strip()
        in_code ^= is_fence
    return text


def _lines(text: str) -> list[str]:
    return _LINE.findall(text.removeprefix(_BOM))


def _bom_of(text: str) -> str:
    return _BOM if text.startswith(_BOM) else ""


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _problem(line: int, cause: str) -> str:
    return f"{TEAM_FILE}, line {line + 1}: {one_line(redact(cause))}"
