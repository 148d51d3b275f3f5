"""Finding the blocks of a file that belong together, such as a rule, its command and its exception."""

import re
from dataclasses import dataclass, field

from truemem.sync.markdown import BlockType, MarkdownBlock
from truemem.sync.rule_wording import (
    acts_as_heading,
    ends_with_colon,
    has_word,
    introduces_list,
    is_dependent,
    is_example_label,
    is_sentence,
)

_LISTINGS = (BlockType.LIST, BlockType.INCLUDE)
_COMMAND = re.compile(r"`[^`]++`\.?\Z|\$ ")


@dataclass(slots=True)
class RulePassage:
    """Text, the list or `@file` line that it introduces, and what is then said about that. Each may be missing."""

    lead: list[MarkdownBlock] = field(default_factory=list)
    listing: MarkdownBlock | None = None
    tail: list[MarkdownBlock] = field(default_factory=list)

    def append(self, block: MarkdownBlock) -> None:
        if self.listing:
            self.tail.append(block)
        elif block.type in _LISTINGS:
            self.listing = block
        else:
            self.lead.append(block)

    def blocks(self) -> list[MarkdownBlock]:
        if self.listing:
            return [*self.lead, self.listing, *self.tail]
        return self.lead


def passage_of(blocks: list[MarkdownBlock]) -> RulePassage:
    passage = RulePassage()
    for block in blocks:
        passage.append(block)
    return passage


def passage_at(blocks: list[MarkdownBlock], start: int) -> RulePassage:
    """The passage that starts with that block."""
    passage = passage_of([blocks[start]])
    # "Never do these:" may be followed by paragraphs, and nothing tells where they end.
    is_open = False
    for position in range(start + 1, len(blocks)):
        block, before = blocks[position], blocks[position - 1]
        if block.type is BlockType.CODE:
            belongs, is_open = True, False
        elif block.type in _LISTINGS:
            belongs, is_open = _introduces(passage, before, block), False
        elif block.type is not BlockType.PARAGRAPH:
            belongs = False
        elif has_example_below(blocks, position):
            belongs = passage.listing is None
        elif _continues(before, block):
            # "These are forbidden:" is about the list below it, and not the one above.
            belongs = passage.listing is None or not _has_list_below(blocks, position)
        else:
            is_open = is_open or (before.type is BlockType.PARAGRAPH and _points_at_text(before.text))
            belongs = is_open and not (acts_as_heading(block.text) or ends_with_colon(block.text))
        if not belongs:
            break
        passage.append(block)
    return passage


def has_example_below(blocks: list[MarkdownBlock], position: int) -> bool:
    """Whether that block is a label such as "Bad:", with code below it."""
    is_above_code = position + 1 < len(blocks) and blocks[position + 1].type is BlockType.CODE
    return is_above_code and is_example_label(blocks[position].text)


def _has_list_below(blocks: list[MarkdownBlock], position: int) -> bool:
    is_above_list = position + 1 < len(blocks) and blocks[position + 1].type is BlockType.LIST
    text = blocks[position].text
    return is_above_list and is_sentence(text) and has_word("pointing", text)


def _points_at_text(text: str) -> bool:
    return ends_with_colon(text) or has_word("announcing", text)


def _introduces(passage: RulePassage, before: MarkdownBlock, listing: MarkdownBlock) -> bool:
    """Whether a list goes with the passage so far."""
    if before.type is BlockType.PARAGRAPH:
        return introduces_list(before.text)
    if before.type is BlockType.CODE:
        return bool(passage.lead) and has_word("pointing", passage.lead[0].text[:500])
    # Several lists or `@file` lines share their lead-in. A table's columns introduce its rows.
    return bool(passage.lead) and not listing.is_table


def _continues(before: MarkdownBlock, paragraph: MarkdownBlock) -> bool:
    text = paragraph.text
    if is_dependent(text) or _COMMAND.match(text):
        return True
    if before.type is BlockType.CODE:
        return text[0].islower()
    # It may be indented code.
    return before.type is BlockType.PARAGRAPH and paragraph.indent >= before.indent + 4
