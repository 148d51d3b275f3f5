"""Mending a file's blocks, so that the tree has the shape that a reader sees, and holds only what may be a rule."""

import re
from dataclasses import replace

from truemem.models import MAX_MEMORY_CHARS
from truemem.sync.block_text import row_texts
from truemem.sync.found_rules import FoundRules
from truemem.sync.markdown import BlockType, MarkdownBlock, MarkdownFile
from truemem.sync.rule_wording import acts_as_heading, ends_with_colon

_MOST_EXAMPLE_CHARS = 600
#: Commands are what agents most need, so they may fill a memory, but for room for their sentence.
_MOST_COMMANDS_CHARS = MAX_MEMORY_CHARS - 500
_SHELLS = frozenset({"bash", "sh", "shell", "zsh", "fish", "console", "powershell", "pwsh", "cmd", "bat"})
_NAVIGATION = re.compile(r"(?:\[?!\[[^\[\]]*+\]\([^()]*+\)(?:\]\([^()]*+\))?|\[[^\[\]]*+\]\(#[^()]*+\)|[\s|·])++")
#: The sentence that the hosts' own /init commands put first.
_PREAMBLE = re.compile(r"This file provides guidance (?:to|for) .{1,200} (?:in|with) this repo(?:sitory)?\.", re.DOTALL)
_INSIDE_STEPS = (BlockType.PARAGRAPH, BlockType.CODE, BlockType.LIST)


def outline(document: MarkdownFile, found: FoundRules, ignoring: re.Pattern[str] | None) -> list[MarkdownBlock]:
    """A file's blocks, with each table as a list. Text that starts with `ignoring` is dropped without a word."""
    return _Outliner(document, found, ignoring).mended(document.blocks, is_top=True)


class _Outliner:
    def __init__(self, document: MarkdownFile, found: FoundRules, ignoring: re.Pattern[str] | None) -> None:
        self._path, self._found, self._ignoring = document.path, found, ignoring

    def mended(self, blocks: list[MarkdownBlock], *, is_top: bool = False) -> list[MarkdownBlock]:
        kept: list[MarkdownBlock] = []
        for block in blocks:
            if block.type is BlockType.PARAGRAPH:
                kept += self._paragraph(block, is_top=is_top)
            elif block.type is BlockType.CODE:
                kept += self._code(block)
            elif block.type is BlockType.TABLE:
                if not any("|" in row.text for row in block.children[1:]):
                    self._found.leave_out(self._path, block.line, "a table with no rows")
                kept += _table_as_list(block)
            elif block.type is BlockType.LIST:
                kept += self._list(block)
            else:
                kept.append(block)
        return _with_whole_lists(kept)

    def _paragraph(self, block: MarkdownBlock, *, is_top: bool) -> list[MarkdownBlock]:
        if not block.text or (self._ignoring and self._ignoring.match(block.text)):
            return []
        if _NAVIGATION.fullmatch(block.text):
            self._found.leave_out(self._path, block.line, "a picture or a link within the page")
            return []
        if _PREAMBLE.fullmatch(block.text):
            self._found.leave_out(self._path, block.line, "the sentence that says what the file is for")
            return []
        first, _, rest = block.text.partition("\n")
        if is_top and rest and first.startswith("**") and acts_as_heading(first.strip()) and not rest[0].islower():
            return [replace(block, text=first.strip()), replace(block, text=rest, line=block.line + 1)]
        return [block]

    def _code(self, block: MarkdownBlock) -> list[MarkdownBlock]:
        if not block.text.strip():
            return []
        is_commands = block.language.lower() in _SHELLS
        if len(block.text) <= (_MOST_COMMANDS_CHARS if is_commands else _MOST_EXAMPLE_CHARS):
            return [block]
        if is_commands:
            groups = [group for group in re.split(r"\n[ \t]*\n(?=#)", block.text) if group.strip()]
            if max(map(len, groups)) <= _MOST_COMMANDS_CHARS:
                return [replace(block, text=group) for group in groups]
        self._found.leave_out(self._path, block.line, "a long code example")
        # Its sentence, such as "Follow this pattern:", must still lead somewhere.
        return [replace(block, text=f"(see the example in {self._path.name})", is_left_out=True)]

    def _list(self, block: MarkdownBlock) -> list[MarkdownBlock]:
        items = []
        for item in block.children:
            children = self.mended(item.children)
            if children:
                items.append(replace(item, children=children))
        if not block.is_numbered:
            items = _under_their_labels(items)
        return [replace(block, children=items)] if items else []


def _table_as_list(table: MarkdownBlock) -> list[MarkdownBlock]:
    items = []
    for row, text in zip(table.children[1:], row_texts(table), strict=True):
        if text:
            paragraph = MarkdownBlock(BlockType.PARAGRAPH, row.line, row.end, text)
            items.append(MarkdownBlock(BlockType.ITEM, row.line, row.end, children=[paragraph]))
    return [replace(table, type=BlockType.LIST, is_table=True, children=items)] if items else []


def _under_their_labels(items: list[MarkdownBlock]) -> list[MarkdownBlock]:
    """Move the items that follow one such as "Never do these:" below it, though nobody indented them."""
    kept: list[MarkdownBlock] = []
    label = None
    for item in items:
        if ends_with_colon(item.children[0].text):
            label = item if len(item.children) == 1 else None
            kept.append(item)
        elif label:
            if len(label.children) == 1:
                label.children.append(MarkdownBlock(BlockType.LIST, item.line, item.end))
            label.children[-1].children.append(item)
        else:
            kept.append(item)
    return kept


def _with_whole_lists(blocks: list[MarkdownBlock]) -> list[MarkdownBlock]:
    """Give an item the code and the notes that were not indented below it, and join the list that they broke."""
    kept: list[MarkdownBlock] = []
    #: The place in `kept` of the numbered list that may still go on.
    steps = None
    for block in blocks:
        last = kept[-1] if kept else None
        if steps is not None and block.is_numbered and _goes_on(kept[steps], block, is_next=last is kept[steps]):
            kept[steps].children[-1].children += kept[steps + 1 :]
            kept[steps].children += block.children
            del kept[steps + 1 :]
        elif last and last.type is BlockType.LIST and _belongs_to_last_item(last, block):
            last.children[-1].children.append(block)
        elif last and _has_bullets(last) and _has_bullets(block):
            last.children += block.children
        else:
            if block.is_numbered:
                steps = len(kept)
            elif block.type not in _INSIDE_STEPS:
                steps = None
            kept.append(block)
    return kept


def _has_bullets(block: MarkdownBlock) -> bool:
    return block.type is BlockType.LIST and not (block.is_numbered or block.is_table)


def _goes_on(steps: MarkdownBlock, later: MarkdownBlock, *, is_next: bool) -> bool:
    # Some writers number every step 1.
    is_after_code = is_next and steps.children[-1].children[-1].type is BlockType.CODE
    return is_after_code or later.number == steps.number + len(steps.children)


def _belongs_to_last_item(listing: MarkdownBlock, block: MarkdownBlock) -> bool:
    if listing.is_table:
        return False
    if block.type is BlockType.CODE:
        return True
    if block.type is not BlockType.LIST:
        return False
    is_indented = listing.is_numbered and block.indent > listing.indent
    return is_indented or ends_with_colon(listing.children[-1].children[-1].text)
