"""Cutting a Markdown file into rules, each of which means alone what it meant in its place."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from truemem.models import MAX_MEMORY_CHARS
from truemem.sync.block_text import item_lines, text_of
from truemem.sync.exported_rules import read_export_section
from truemem.sync.found_rules import FoundRules, Rule
from truemem.sync.headings import HeadingTrail, is_title_of_file
from truemem.sync.markdown import BlockType, MarkdownBlock, MarkdownFile
from truemem.sync.outline import outline
from truemem.sync.passages import RulePassage, passage_at, passage_of
from truemem.sync.rule_wording import (
    ends_with_colon,
    has_word,
    is_dependent,
    is_neutral,
    is_sentence,
    prefixed,
    starts_with,
)
from truemem.text.sentences import split_sentences

#: A longer lead-in is stored once, with its whole list, and not before each item.
_MOST_PREFIX_CHARS = 200
#: How much of a memory the words that are repeated in each of its parts may fill.
_MOST_REPEATED_CHARS = MAX_MEMORY_CHARS // 2
_PART_LABEL_CHARS = len("(part 1000 of 1000) ")
_TOO_LONG = f"text that cannot be cut to fit a memory's {MAX_MEMORY_CHARS:,} characters"
_MENTIONED_FILE = re.compile(r"`[^`]*+`|(?<![^\s(])(@[\w./~-]+\.mdc?)\b")

#: Reads the file of an `@file` line, under these titles. Returns whether it did.
Include = Callable[[MarkdownBlock, list[str]], bool]


@dataclass(frozen=True, slots=True)
class RuleContext:
    """What holds for every rule of a file."""

    #: The fields that its rules share, such as their paths.
    base: Rule
    titles: tuple[str, ...] = ()
    #: The name of the project's folder. It is None for a file about one topic, whose title is no project's name.
    project_name: str | None = None
    include: Include | None = None
    #: Paragraphs and items that start like this are no rules.
    ignoring: re.Pattern[str] | None = None


class _Place(NamedTuple):
    """What stands above a passage."""

    titles: list[str]
    #: The nearest title, if it was left off as neutral. Steps and bare code need it to say what they are for.
    topic: str = ""

    def under(self, title: str) -> "_Place":
        if not title:
            return self
        if is_neutral(title) and not self.titles:
            return _Place([], title)
        return _Place([*self.titles, title])

    def with_topic(self) -> list[str]:
        return [*self.titles, self.topic] if self.topic else self.titles


def read_rules(document: MarkdownFile, context: RuleContext, found: FoundRules) -> None:
    """Add a file's rules to `found`, and a note of whatever is left out."""
    found.omissions += document.omissions
    _RuleReader(document, context, found).read()


class _RuleReader:
    def __init__(self, document: MarkdownFile, context: RuleContext, found: FoundRules) -> None:
        self._document, self._context, self._found = document, context, found

    def read(self) -> None:
        blocks = outline(self._document, self._found, self._context.ignoring)
        trail = HeadingTrail(blocks, self._context.titles, self._empty_heading)
        position = 0
        if is_title_of_file(blocks, self._context.project_name):
            position = 1
        while position < len(blocks):
            block = blocks[position]
            if block.type is BlockType.EXPORT:
                trail.use()
                read_export_section(self._document, block, self._found)
            elif not trail.enter(position):
                passage = passage_at(blocks, position)
                self._passage(passage, _Place(*trail.use()))
                position += len(passage.blocks()) - 1
            position += 1
        trail.close()

    def _empty_heading(self, titles: list[str], heading: MarkdownBlock) -> None:
        """A heading with nothing below it may be a rule, as "## Never use var" is."""
        is_order = starts_with("rule_opening", heading.text) and " " in heading.text
        if is_order or (len(heading.text.split()) > 2 and not is_neutral(heading.text)):
            self._prose([heading], _Place(titles))
        else:
            self._leave_out(heading.line, "a heading with no rule below it")

    def _passage(self, passage: RulePassage, place: _Place, *, is_item: bool = False) -> None:
        listing = passage.listing
        if listing is None:
            self._prose(passage.lead, place, is_item=is_item)
            return
        lead = text_of(passage.lead)
        inner = place.under(lead)
        if all(block.type is BlockType.INCLUDE for block in [listing, *passage.tail]):
            followed = [self._include(block, inner.titles) for block in [listing, *passage.tail]]
            if lead and not all(followed):
                self._prose(passage.blocks(), place)
        elif listing.is_numbered and not _are_separate_rules(listing, inner, has_lead=bool(lead)):
            self._whole_list(passage, _Place(place.titles if lead else place.with_topic()))
        elif passage.tail or _keeps_its_items(lead, listing) or (is_item and is_sentence(lead)):
            self._whole_list(passage, place)
        else:
            for blocks in _independent_items(listing):
                self._passage(passage_of(blocks), inner, is_item=True)

    def _prose(self, blocks: list[MarkdownBlock], place: _Place, *, is_item: bool = False) -> None:
        line, titles = blocks[0].line, place.titles
        if all(block.is_left_out for block in blocks):
            return
        if all(block.type is BlockType.CODE for block in blocks):
            titles = place.with_topic()
            if not (titles or is_item):
                self._leave_out(line, "code with no heading or sentence above it")
                return
        text = text_of(blocks)
        pieces = [text]
        if len(text) > _room(titles, ""):
            pieces = _sentences_and_code(blocks)
        if is_item and len(pieces) == 1 and len(text) > MAX_MEMORY_CHARS:
            # Saving it fails the import, and names the line.
            self._add(text, line)
        else:
            self._add_in_parts(titles, pieces, " ", "", line)

    def _whole_list(self, passage: RulePassage, place: _Place) -> None:
        """One memory for a list and the text round it or, if that is too long, parts that each repeat that text."""
        blocks = passage.blocks()
        line, text = blocks[0].line, text_of(blocks)
        listing = passage.listing
        inner = place.under(text_of(passage.lead))
        for block in _includes_in(blocks):
            self._include(block, inner.titles)
        if listing is None or listing.type is not BlockType.LIST or len(text) <= _room(place.titles, ""):
            self._add_in_parts(place.titles, [text], "\n", "", line)
            return
        lead, tail = self._repeatable(passage.lead, place, -1), self._repeatable(passage.tail, place, 0)
        titles = [*place.titles, lead] if lead else place.titles
        room = _room(titles, tail) - _PART_LABEL_CHARS
        pieces = []
        for item in item_lines(listing):
            if len(item) <= room:
                pieces.append(item)
            else:
                pieces += _pieces_of_long_item(item)
        self._add_in_parts(titles, pieces, "\n", tail, line)

    def _repeatable(self, blocks: list[MarkdownBlock], place: _Place, nearest: int) -> str:
        """The text before or after a long list. If it is long too, it is stored alone, and one sentence is repeated."""
        text = text_of(blocks)
        if len(text) <= _MOST_REPEATED_CHARS // 2:
            return text
        self._prose(blocks, place)
        return split_sentences(text)[nearest]

    def _add_in_parts(self, titles: list[str], pieces: list[str], joiner: str, tail: str, line: int) -> None:
        room = _room(titles, tail)
        if len(pieces) > 1:
            room -= _PART_LABEL_CHARS
        is_mostly_repeats = len(pieces) > 1 and room < MAX_MEMORY_CHARS - _MOST_REPEATED_CHARS * 3 // 2
        if is_mostly_repeats or max(map(len, pieces)) > room:
            # Without one of its pieces, the rest may say something else.
            self._leave_out(line, _TOO_LONG)
            return
        parts = _packed(pieces, joiner, room)
        for number, part in enumerate(parts, 1):
            head = prefixed(titles, "")
            if len(parts) > 1:
                head += f"(part {number} of {len(parts)}) "
            if head and re.match(r"\d+\. |- |```", part):
                head = head.rstrip() + "\n"
            self._add(f"{head}{part}\n{tail}".strip(), line)

    def _add(self, text: str, line: int) -> None:
        self._found.add(self._context.base._replace(text=text, line=line))
        if "@" in text and any(_MENTIONED_FILE.findall(text)):
            self._leave_out(line, "the content of an @file that is named within a sentence")

    def _include(self, block: MarkdownBlock, titles: list[str]) -> bool:
        if self._context.include:
            return self._context.include(block, titles)
        self._leave_out(block.line, block.text)
        return False

    def _leave_out(self, line: int, what: str) -> None:
        self._found.leave_out(self._document.path, line, what)


def _room(titles: Sequence[str], tail: str) -> int:
    """How many characters a memory has left, beside its titles and the text that ends it."""
    room = MAX_MEMORY_CHARS - sum(len(title) + len(": ") for title in titles)
    return room - len(tail) - 1 if tail else room


def _are_separate_rules(numbered: MarkdownBlock, place: _Place, *, has_lead: bool) -> bool:
    """Whether a numbered list is plainly not a sequence of steps."""
    texts = [item.children[0].text for item in numbered.children]
    if len(texts) == 1 and numbered.number == 1:
        return True
    if any(has_word("sequence", text) for text in texts):
        return False
    if has_word("rules", place.topic):
        return True
    if has_lead or (place.titles and not place.topic):
        return False
    return all(starts_with("rule_opening", text) for text in texts)


def _keeps_its_items(lead: str, listing: MarkdownBlock) -> bool:
    if not lead:
        return False
    if len(lead) > _MOST_PREFIX_CHARS or "```" in lead or has_word("together", lead):
        return True
    # Below a lead-in, a later item depends on the one before it. Below a rule, it depends on that rule.
    items = listing.children[:1] if ends_with_colon(lead) else listing.children
    return any(is_dependent(item.children[0].text) for item in items)


def _independent_items(listing: MarkdownBlock) -> list[list[MarkdownBlock]]:
    """The blocks of each item, followed by any item that depends on it, such as "Run make gen instead"."""
    groups: list[list[MarkdownBlock]] = []
    for item in listing.children:
        if groups and is_dependent(item.children[0].text):
            groups[-1].append(MarkdownBlock(BlockType.LIST, item.line, item.end, children=[item]))
        else:
            groups.append(list(item.children))
    return groups


def _includes_in(blocks: list[MarkdownBlock]) -> list[MarkdownBlock]:
    includes = []
    for block in blocks:
        if block.type is BlockType.INCLUDE:
            includes.append(block)
        includes += _includes_in(block.children)
    return includes


def _sentences_and_code(blocks: list[MarkdownBlock]) -> list[str]:
    """The smallest pieces that long text may be cut into. A remedy or a command stays with the sentence before it."""
    pieces: list[str] = []
    for block in blocks:
        text = text_of([block])
        is_code = block.type is BlockType.CODE
        for piece in [text] if is_code else split_sentences(text):
            is_tied = is_code or is_dependent(piece)
            if pieces and is_tied and len(pieces[-1]) + len(piece) < _MOST_REPEATED_CHARS:
                pieces[-1] += f" {piece}"
            else:
                pieces.append(piece)
    return [f"{piece}\n" if piece.endswith("```") else piece for piece in pieces]


def _pieces_of_long_item(item: str) -> list[str]:
    first, *rest = split_sentences(item)
    # Each repeats how the item starts, since it may land in another part.
    return [first, *(f"{first[:_MOST_PREFIX_CHARS]} … {sentence}" for sentence in rest)]


def _packed(pieces: list[str], joiner: str, room: int) -> list[str]:
    parts = [pieces[0]]
    for piece in pieces[1:]:
        if len(parts[-1]) + len(joiner) + len(piece) <= room:
            parts[-1] += joiner + piece
        else:
            parts.append(piece)
    return parts
