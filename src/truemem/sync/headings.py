"""The headings that a place in a file stands under: real ones, tags, bold lines and lead-ins to whole sections."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from truemem.sync.markdown import BlockType, MarkdownBlock
from truemem.sync.passages import has_example_below
from truemem.sync.rule_wording import (
    acts_as_heading,
    ends_with_colon,
    is_dependent,
    is_neutral,
    is_project_name,
    limits_section,
    may_limit,
)

#: A bold line ranks below every real heading.
_BOLD_LEVEL = 7
#: These rank between their section's heading and those of its subsections.
_CONDITION_STEP, _LEAD_IN_STEP = 0.25, 0.5
_MOST_OPEN_TAGS = 10
_MOST_LEAD_IN_CHARS = 300
_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[\w-]+)(?P<attributes>[^>]*)>")
_LAYOUT_TAGS = frozenset({"details", "summary", "div", "p", "center", "section", "span", "br", "hr", "img", "a"})


@dataclass(slots=True)
class _Heading:
    block: MarkdownBlock
    text: str
    level: float
    is_neutral: bool
    #: Whether it may negate or limit. Below such a one, even "Do" and "Good" say something.
    limits: bool
    #: A tag's name. Only its closing tag ends it.
    tag: str = ""
    is_used: bool = False


def is_title_of_file(blocks: list[MarkdownBlock], project_name: str | None) -> bool:
    """Whether the first block is a title that only names the project. Of several titles, none is."""
    titles = [block for block in blocks if block.type is BlockType.HEADING and block.number == 1]
    if project_name is None or len(titles) != 1 or titles[0] is not blocks[0]:
        return False
    return is_project_name(titles[0].text, project_name)


class HeadingTrail:
    """Follows a file from top to bottom. `on_empty` is given each heading that had nothing below it."""

    def __init__(
        self, blocks: list[MarkdownBlock], titles: Sequence[str], on_empty: Callable[[list[str], MarkdownBlock], None]
    ) -> None:
        self._blocks, self._outer, self._on_empty = blocks, list(titles), on_empty
        self._tag_lines = {block.text.lower() for block in blocks if block.type is BlockType.TAG}
        self._headings: list[_Heading] = []

    def enter(self, position: int) -> bool:
        """Take in that block if it is a heading of any kind. Returns whether it was."""
        blocks, block = self._blocks, self._blocks[position]
        if block.type is BlockType.HEADING:
            self._open(block, block.number)
        elif block.type is BlockType.TAG:
            self._enter_tag(block)
        elif block.type is not BlockType.PARAGRAPH:
            return False
        elif _is_bold_heading(blocks, position):
            self._open(block, _BOLD_LEVEL)
        elif len(block.text) > _MOST_LEAD_IN_CHARS or position + 1 == len(blocks):
            return False
        elif limits_section(block.text):
            self._open(block, self._level_above(position + 1) + _CONDITION_STEP)
        elif _leads_into_headings(blocks, position):
            self._open(block, self._level_above(position + 1) + _LEAD_IN_STEP)
        else:
            return False
        return True

    def use(self) -> tuple[list[str], str]:
        """The titles that a rule here must keep, and the nearest heading if that is not among them."""
        titles, topic = list(self._outer), ""
        is_limited = False
        for heading in self._headings:
            heading.is_used = True
            if heading.is_neutral and not is_limited:
                topic = heading.text
            else:
                titles.append(heading.text)
                topic = ""
            is_limited = is_limited or heading.limits
        return titles, topic

    def close(self) -> None:
        while self._headings:
            self._pop()

    def _level_above(self, position: int) -> int:
        """The level of the section that this block is in. A bold line ends the one before it."""
        block = self._blocks[position]
        is_heading = block.type is BlockType.HEADING or acts_as_heading(block.text)
        levels = [int(heading.level) for heading in self._headings]
        return max((level for level in levels if level < _BOLD_LEVEL or not is_heading), default=0)

    def _open(self, block: MarkdownBlock, level: float) -> None:
        while self._headings and self._headings[-1].level >= level and not self._headings[-1].tag:
            self._pop()
        if block.text:
            self._push(block, block.text, level)

    def _push(self, block: MarkdownBlock, text: str, level: float, tag: str = "") -> None:
        neutral = is_neutral(text)
        self._headings.append(_Heading(block, text, level, neutral, not neutral and may_limit(text), tag))

    def _pop(self) -> None:
        heading = self._headings.pop()
        if not (heading.is_used or heading.tag):
            self._on_empty(self.use()[0], heading.block)

    def _enter_tag(self, block: MarkdownBlock) -> None:
        tag = _TAG.fullmatch(block.text)
        if tag is None or tag["name"].lower() in _LAYOUT_TAGS or tag["attributes"].endswith("/"):
            return
        name = tag["name"].lower()
        open_tags = [heading.tag for heading in self._headings if heading.tag]
        if tag["closes"] and name in open_tags:
            while self._headings[-1].tag != name:
                self._pop()
            self._pop()
        elif not tag["closes"]:
            text = tag["name"].replace("_", " ") + tag["attributes"]
            if f"</{name}>" in self._tag_lines and len(open_tags) < _MOST_OPEN_TAGS:
                self._push(block, text, 0, name)
            else:
                self._open(replace(block, text=text), _BOLD_LEVEL)


def _is_bold_heading(blocks: list[MarkdownBlock], position: int) -> bool:
    block = blocks[position]
    if not acts_as_heading(block.text) or has_example_below(blocks, position):
        return False
    if block.text.endswith(("**", "__")) or position + 1 == len(blocks):
        return True
    # A plain line above a list or code introduces that alone.
    return blocks[position + 1].type not in (BlockType.LIST, BlockType.CODE)


def _leads_into_headings(blocks: list[MarkdownBlock], position: int) -> bool:
    """Whether a lead-in holds for all that follows in its section, as "Avoid:" above several bold lines does."""
    text = blocks[position].text
    below = blocks[position + 1]
    if not ends_with_colon(text) or has_example_below(blocks, position + 1):
        return False
    if below.type is BlockType.PARAGRAPH:
        return not is_dependent(below.text) and (acts_as_heading(below.text) or ends_with_colon(below.text))
    return below.type in (BlockType.HEADING, BlockType.TAG)
