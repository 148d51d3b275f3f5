"""Markdown blocks as the text of a memory."""

import re
from collections.abc import Sequence

from truemem.sync.markdown import BlockType, MarkdownBlock
from truemem.sync.rule_wording import ends_with_colon, has_word, is_sentence, plain_title

#: A shorter line was ended by its writer, and not by an editor's margin.
_WRAPPED_LINE_CHARS = 60
_CHECKBOX = re.compile(r"\A\[[ xX]\] ")
_LINE_WITH_MARK = re.compile(r"(?:[-*+$]|\d+[.)])\s")


def text_of(blocks: Sequence[MarkdownBlock]) -> str:
    """Blocks as one text. Sentences run on; list items and code keep their lines."""
    parts: list[str] = []
    follows_lines = False
    for block in blocks:
        text = _block_text(block)
        has_lines = block.type is BlockType.LIST or "\n" in text
        if parts:
            parts.append("\n" if has_lines or follows_lines else " ")
        parts.append(text)
        follows_lines = has_lines
    return "".join(parts).strip()


def item_lines(listing: MarkdownBlock) -> list[str]:
    """Each item of a list, with its number or bullet."""
    lines = []
    for position, item in enumerate(listing.children):
        mark = f"{listing.number + position}. " if listing.is_numbered else "- "
        lines.append(mark + text_of(item.children).replace("\n", "\n" + " " * len(mark)))
    return lines


def row_texts(table: MarkdownBlock) -> list[str]:
    """Each row of a table as one line, in which the columns name the cells: "Avoid: var; Use: const"."""
    header, *rows = table.children
    names = [plain_title(cell.text)[:100] for cell in header.children]
    is_glossary = len(names) == 2 and all(map(_is_glossary_column, names))
    texts = []
    subject = ""
    for row in rows:
        cells = [cell.text for cell in row.children]
        if len(cells) != len(names) or not cells:
            texts.append(f"{header.text[:200]}\n{row.text}" if "|" in row.text else row.text)
            continue
        # An empty first cell stands for the one above it.
        subject = cells[0] or subject[:200]
        cells[0] = subject if any(cells) else ""
        if is_glossary:
            texts.append(": ".join(filter(None, cells)))
        else:
            named = [f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True) if cell]
            texts.append("; ".join(named))
    return texts


def _is_glossary_column(name: str) -> bool:
    return not name or (name.isalpha() and has_word("glossary", name))


def _block_text(block: MarkdownBlock) -> str:
    if block.type is BlockType.LIST:
        return "\n".join(item_lines(block))
    if block.type is BlockType.CODE:
        return _code_text(block)
    return _unwrapped(_CHECKBOX.sub("", block.text))


def _code_text(block: MarkdownBlock) -> str:
    if block.is_left_out:
        return block.text
    code = block.text.strip("\n").rstrip()
    if "\n" not in code and "`" not in code:
        return f"`{code.strip()}`"
    lines = [line.rstrip() for line in code.split("\n") if line.strip()]
    return "\n".join([f"```{block.language}", *lines, "```"])


def _unwrapped(paragraph: str) -> str:
    """A paragraph on one line, except where only a line break parts two statements."""
    parts = []
    before = ""
    has_full_stops = is_sentence(paragraph)
    for line in paragraph.split("\n"):
        words = " ".join(line.split())
        if before:
            is_unfinished = len(before) < _WRAPPED_LINE_CHARS and not (is_sentence(before) or ends_with_colon(before))
            is_statement = is_unfinished and words[:1].isupper() and not has_full_stops
            parts.append("\n" if is_statement or _LINE_WITH_MARK.match(words) else " ")
        parts.append(words)
        before = words
    return "".join(parts)
