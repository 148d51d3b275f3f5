"""Parsing a Markdown file into blocks, as its writer meant them."""

import re
import textwrap
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from truemem.files import MEGABYTE, bad_line, read_lines
from truemem.redact import without_private
from truemem.sync.found_rules import Omission
from truemem.sync.markdown_export import BEGIN, END
from truemem.text.front_matter import FrontMatter, read_front_matter

MAX_MARKDOWN_BYTES = MEGABYTE
_DEEPEST = 40
_FRONT_MATTERS = 2
_TYPED_BULLET = re.compile(r"^([ \t]*+)(?:[•◦▪‣–—][ \t]|[•-](?=[^\W\d_]))")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TAG_LINE = re.compile(r"</?[A-Za-z][\w-]*+(?:\s[^<>]*+)?/?>")
#: It needs an extension or the start of a path, since `@types/node` is a package.
_FILE_LINE = re.compile(r"@(?:[.~]{0,2}/\S++|(?=\S*\.\w+\Z)\S++|README)")
_LABEL_LINE = re.compile(r".{1,200}[:：][*_]*|\W{0,3}\*\*[^*]{1,100}\*\*")
_ITEM_LINE = re.compile(r"(?:[-*+]|\d+[.)])\s")
_INLINE_COMMENT = re.compile(r"(`[^`]*+`)|<!--(?:(?!<!--).)*?-->", re.DOTALL)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


class BlockType(Enum):
    HEADING = auto()
    PARAGRAPH = auto()
    CODE = auto()
    LIST = auto()
    ITEM = auto()
    #: A line that holds only a tag, such as `<never>`.
    TAG = auto()
    #: A line that holds only `@file`.
    INCLUDE = auto()
    #: The part of a file that `truemem export` wrote.
    EXPORT = auto()
    TABLE = auto()
    ROW = auto()
    CELL = auto()


@dataclass(slots=True)
class MarkdownBlock:
    type: BlockType
    #: Its first and last lines, counted from 1.
    line: int
    end: int
    text: str = ""
    #: A heading's level, or the number that a numbered list starts with.
    number: int = 0
    is_numbered: bool = False
    #: A list whose items were the rows of a table.
    is_table: bool = False
    language: str = ""
    #: Code that is too long to keep. Its text then says where to find it.
    is_left_out: bool = False
    indent: int = 0
    children: list["MarkdownBlock"] = field(default_factory=list)


class MarkdownFile(NamedTuple):
    path: Path
    #: Cursor puts one of its own above the one that a model wrote, so there are two. Either may be empty.
    front_matters: list[FrontMatter]
    #: Front matter and private text are blank here, which keeps the line numbers.
    lines: list[str]
    #: The same, with what a terminal or a word processor did to them undone.
    tidy_lines: list[str]
    blocks: list[MarkdownBlock]
    omissions: list[Omission]


_CONTAINERS = {
    "bullet_list_open": BlockType.LIST,
    "ordered_list_open": BlockType.LIST,
    "list_item_open": BlockType.ITEM,
    "heading_open": BlockType.HEADING,
    "paragraph_open": BlockType.PARAGRAPH,
    "table_open": BlockType.TABLE,
    "tr_open": BlockType.ROW,
    "th_open": BlockType.CELL,
    "td_open": BlockType.CELL,
}
_LEAVES = {"fence": BlockType.CODE, "tag": BlockType.TAG, "include": BlockType.INCLUDE, "export": BlockType.EXPORT}


def read_document(path: Path) -> MarkdownFile:
    lines = read_lines(path, MAX_MARKDOWN_BYTES, "a Markdown file")
    lines = [_COLOUR.sub("", line).replace("\xa0", " ") for line in lines]
    document = MarkdownFile(path, [], lines, [], [], [])
    for _ in range(_FRONT_MATTERS):
        header = read_front_matter(lines)
        document.front_matters.append(header)
        lines[: header.length] = [""] * header.length
    _blank_private_text(document)
    lines[:] = textwrap.dedent("\n".join(lines)).split("\n")
    document.tidy_lines.extend(_TYPED_BULLET.sub(r"\1- ", line) for line in lines)
    parser = _parser().enable("table")
    parser.block.ruler.before("table", "own_line", _own_line, {"alt": ["paragraph", "blockquote"]})
    document.blocks.extend(_blocks(document, parser.parse("\n".join(document.tidy_lines)), 0))
    return document


def export_blocks(document: MarkdownFile, section: MarkdownBlock) -> list[MarkdownBlock]:
    """The blocks between an export's two markers, where no line has a meaning beyond CommonMark's."""
    lines = document.tidy_lines[section.line : section.end]
    if lines and lines[-1].strip() == END:
        lines.pop()
    # Its items are read from the lines themselves, so nothing that the parser skips is left out.
    return _blocks(document._replace(omissions=[]), _parser().parse("\n".join(lines)), section.line)


def _parser() -> MarkdownIt:
    # An indented list is not code, and a tag does not hide the Markdown after it.
    return MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).disable(["code", "html_block", "inline", "reference"])


def _blank_private_text(document: MarkdownFile) -> None:
    """Drop `<private>` text before the file is cut into rules, as the tags may enclose several."""
    numbered = "".join(f"\0{index} {line}\n" for index, line in enumerate(document.lines))
    public = without_private(numbered)
    if public == numbered:
        return
    kept = {}
    for piece in public.split("\0")[1:]:
        index, _, line = piece.rstrip("\n").partition(" ")
        kept[int(index)] = line
    for position, line in enumerate(document.lines):
        document.lines[position] = kept.get(position, "")
        if document.lines[position] != line:
            document.omissions.append(Omission(document.path, position + 1, "text after a <private> tag"))


def _line_at(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()


def _own_line(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A parser rule for the lines that begin a block of their own. With `silent`, it only ends the block before."""
    text = _line_at(state, start)
    if text == BEGIN and not state.blkIndent:
        kind = "export"
    elif text.startswith("<!--"):
        kind = "comment"
    elif _TAG_LINE.fullmatch(text):
        kind = "tag"
    elif _FILE_LINE.fullmatch(text):
        kind = "include"
    else:
        return silent and _is_label_after_item(state, start, end)
    if silent:
        return True
    last = start
    while last + 1 < end and not _ends_block(state, kind, start, last):
        last += 1
    token = state.push(kind, "", 0)
    token.map = [start, last + 1]
    token.content = _line_at(state, last)
    state.line = last + 1
    return True


def _ends_block(state: StateBlock, kind: str, start: int, line: int) -> bool:
    if kind == "export":
        return _line_at(state, line) == END and state.sCount[line] <= state.sCount[start]
    return kind != "comment" or "-->" in _line_at(state, line)


def _is_label_after_item(state: StateBlock, line: int, end: int) -> bool:
    """Whether a line such as "Don't:" follows a list item at once. CommonMark would make it that item's last words."""
    if state.sCount[line] >= state.blkIndent or state.parentType != "paragraph":
        return False
    text = _line_at(state, line)
    if text[:1].islower():
        return False
    has_list_below = line + 1 < end and bool(_ITEM_LINE.match(_line_at(state, line + 1)))
    return bool(_LABEL_LINE.fullmatch(text)) or (has_list_below and not text.endswith((".", "`", ")")))


def _blocks(document: MarkdownFile, tokens: list[Token], offset: int) -> list[MarkdownBlock]:
    """The tokens as a tree. A quotation's blocks take its place, and rulers go."""
    root = MarkdownBlock(BlockType.ITEM, offset + 1, offset + 1)
    open_blocks = [root]
    for token in tokens:
        parent = open_blocks[-1]
        line, end = parent.line, parent.end
        if token.map:
            line, end = offset + token.map[0] + 1, offset + token.map[1]
        if token.level >= _DEEPEST - 1:
            raise bad_line(document.path, line, "this list is nested too deeply")
        if token.type in _CONTAINERS:
            open_blocks.append(_container(token, line, end, document.tidy_lines[line - 1]))
            parent.children.append(open_blocks[-1])
        elif token.type.replace("_close", "_open") in _CONTAINERS:
            _finish(open_blocks.pop(), token)
        elif token.type == "inline":
            parent.text = _without_comments(document, line, token.content)
        elif token.type == "comment":
            document.omissions.append(Omission(document.path, line, "a comment"))
            after = _without_comments(document, line, token.content.partition("-->")[2])
            if after:
                parent.children.append(MarkdownBlock(BlockType.PARAGRAPH, end, end, after))
        elif token.type in _LEAVES:
            language = token.info.strip().partition(" ")[0]
            parent.children.append(MarkdownBlock(_LEAVES[token.type], line, end, token.content, language=language))
    return root.children


def _container(token: Token, line: int, end: int, source: str) -> MarkdownBlock:
    block = MarkdownBlock(_CONTAINERS[token.type], line, end)
    block.indent = len(source.expandtabs(4)) - len(source.expandtabs(4).lstrip())
    if token.type == "ordered_list_open":
        block.is_numbered, block.number = True, int(token.attrs.get("start", 1))
    elif block.type is BlockType.HEADING:
        block.number = int(token.tag[1])
    elif block.type is BlockType.ROW:
        block.text = source.strip()
    return block


def _finish(block: MarkdownBlock, closing: Token) -> None:
    if block.type is BlockType.HEADING and closing.markup == "-" and block.text.endswith((".", "!", "。")):
        # A sentence with a ruler right below it.
        block.type = BlockType.PARAGRAPH
    elif block.type is BlockType.ROW:
        borders = len(_CELL_BORDER.findall(block.text.removeprefix("|").removesuffix("|")))
        if borders >= len(block.children) or "|" not in block.text:
            # The parser drops the cells beyond the last column, as a pipe in a command makes them.
            block.children = []


def _without_comments(document: MarkdownFile, line: int, text: str) -> str:
    kept = _INLINE_COMMENT.sub(r"\1", text) if "-->" in text else text
    if kept != text:
        document.omissions.append(Omission(document.path, line, "a comment"))
    return kept.strip()
