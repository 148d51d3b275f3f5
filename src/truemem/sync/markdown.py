"""Memories as a Markdown list, and rules out of one."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from truemem.compare.lexicon import Marker
from truemem.compare.tokens import tokens
from truemem.errors import InputError
from truemem.files import MEGABYTE, bad_line, read_lines
from truemem.models import Kind, Record, Scope
from truemem.text.front_matter import FrontMatter, read_front_matter

MAX_MARKDOWN_BYTES = MEGABYTE
BEGIN, END = "<!-- truemem export: begin -->", "<!-- truemem export: end -->"

_GLOBAL, _HERE, _ELSEWHERE = "All projects", "This project", "Project at "
_TITLES = {
    Kind.CONSTRAINT: "Constraints",
    Kind.PREFERENCE: "Preferences",
    Kind.PROCEDURAL: "Procedures",
    Kind.LEARNING: "Learnings",
    Kind.DECISION: "Decisions",
    Kind.SEMANTIC: "Facts",
    Kind.EPISODIC: "Episodes",
}
_KINDS = {title.casefold(): kind for kind, title in _TITLES.items()}
_SCOPES = {_GLOBAL.casefold(): Scope.GLOBAL, _HERE.casefold(): Scope.PROJECT}

#: What would open a block at the start of an item, and what would be a tag or an escape outside a code span.
_BLOCK_OPENING = re.compile(r"\A(?:\d+(?=[.)](?: |\Z))|(?=[#>+*_~=\[-]|```))")
_MARKUP = re.compile(r"(`[^`]*`)|[<\\]")
_ESCAPE = re.compile(r"(`[^`]*`)|\\(?=`)|\\([!-/:-@\[-_{-~])")
_MARKER = re.compile(rf"(?<![^\r\n\ufeff])(?:{BEGIN}|{END})")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_TYPED_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪‣–—][ \t]|[•-](?=[^\W\d_]))")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_CHECKBOX = re.compile(r"\A\[[ xX]\] ")
_LISTS = ("bullet_list", "ordered_list")
_DEEPEST = 40
#: An item this short, with a list below it, is that list's title.
_TITLE_WORDS = 3


class Rule(NamedTuple):
    text: str
    #: Where it was read.
    path: Path = Path()
    line: int = 1
    kind: Kind | None = None
    scope: Scope | None = None
    #: Its project, if not the one that the import is for.
    folder: str | None = None
    at: datetime | None = None


def write_markdown(records: Sequence[Record], here: str | None) -> str:
    """A list of memories under headings for scope and kind. A project other than `here` is named by its path."""
    kinds = list(_TITLES)
    ordered = sorted(records, key=lambda r: (r.project or "", kinds.index(r.kind), r.created_at, r.text))
    blocks = []
    for project, in_project in groupby(ordered, key=lambda record: record.project):
        blocks.append(f"## {_project_title(project, here)}")
        for kind, of_kind in groupby(in_project, key=lambda record: record.kind):
            blocks += [f"### {_TITLES[kind]}", "\n".join(f"- {_escaped(record.text)}" for record in of_kind)]
    return "\n\n".join([BEGIN, *blocks, END]) + "\n"


def _project_title(project: str | None, here: str | None) -> str:
    if project is None:
        return _GLOBAL
    return _HERE if project == here else _ELSEWHERE + _escaped(project)


def _escaped(text: str) -> str:
    inline = _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", " ".join(_CONTROL.sub(" ", text).split()))
    return _BLOCK_OPENING.sub(r"\g<0>\\", inline)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1\2", text)


def placed_in(document: str, section: str, path: Path) -> str:
    """The document with `section` in the place of an earlier export, or else at its end."""
    newline = "\r\n" if "\r\n" in document else "\n"
    section = section.replace("\n", newline)
    markers = list(_MARKER.finditer(document))
    if not markers:
        gap = newline * (1 if document.endswith("\n") else 2)
        return document + gap + section if document.strip() else section
    if [marker[0] for marker in markers] != [BEGIN, END]:
        raise InputError(f"{path} should have {BEGIN} once, and then {END}; correct or remove them")
    return document[: markers[0].start()] + section.rstrip() + document[markers[1].end() :]


class MarkdownFile(NamedTuple):
    path: Path
    front_matter: FrontMatter
    body: str
    tree: SyntaxTreeNode


def read_document(path: Path) -> MarkdownFile:
    lines = read_lines(path, MAX_MARKDOWN_BYTES, "a Markdown file")
    lines = [_TYPED_BULLET.sub(r"\1- ", _COLOUR.sub("", line).replace("\xa0", " ")) for line in lines]
    header = read_front_matter(lines)
    # Blank lines stand in for the front matter, to keep the line numbers. An indented list is not code.
    body = "\n" * header.length + "\n".join(lines[header.length :])
    found = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).disable(["code", "inline", "reference"]).parse(body)
    for token in found:
        if token.level >= _DEEPEST - 1 and token.map:
            raise bad_line(path, token.map[0] + 1, "this list is nested too deeply")
    return MarkdownFile(path, header, body, SyntaxTreeNode(found))


def read_rules(path: Path) -> tuple[list[Rule], list[int]]:
    """A file's list items, and the line of each paragraph, which is left out."""
    document = read_document(path)
    rules = list(rules_in(document, paragraphs=False))
    if not rules and BEGIN not in document.body:
        raise InputError(f'{path} has no list items; write one rule to a line, each starting with "- "')
    items = {rule.line for rule in rules}
    return rules, [rule.line for rule in rules_in(document, paragraphs=True) if rule.line not in items]


def rules_in(document: MarkdownFile, *, paragraphs: bool) -> Iterator[Rule]:
    """A rule for each list item, and for each paragraph if asked. In an export, headings give scope and kind."""
    headings: dict[str, str] = {}
    is_export, lead = False, ""
    blocks = document.tree.children
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        base = _under(list(headings.values())) if is_export else Rule("")
        if block.type == "html_block" and (BEGIN in block.content or END in block.content):
            is_export, headings = END not in block.content, {}
        elif block.type == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag} | {block.tag: _text(block)}
        elif block.type == "paragraph" and following and following.type in _LISTS and _leads(_text(block)):
            lead = _text(block)
            continue
        elif block.type in _LISTS or (paragraphs and block.type == "paragraph"):
            above = [] if is_export else [*list(headings.values())[-1:], lead]
            # Without a title such as "Never" or "Things to avoid", an item would say the opposite.
            titles = [title for title in above if _is_negative(title)][-1:]
            for line, text in _items(block, titles) if block.type in _LISTS else [(_line(block), _text(block))]:
                yield base._replace(text=_unescaped(text) if is_export else text, path=document.path, line=line)
        lead = ""


def _under(headings: list[str]) -> Rule:
    rule = Rule("")
    for title in headings:
        plain = title.casefold()
        rule = rule._replace(kind=_KINDS.get(plain, rule.kind), scope=_SCOPES.get(plain, rule.scope))
        if plain.startswith(_ELSEWHERE.casefold()):
            rule = rule._replace(scope=Scope.PROJECT, folder=_unescaped(title[len(_ELSEWHERE) :]))
    return rule


def _items(listing: SyntaxTreeNode, titles: list[str]) -> Iterator[tuple[int, str]]:
    for item in listing.children:
        below = [child for child in item.children if child.type in _LISTS]
        text = _CHECKBOX.sub("", " ".join(filter(None, (_text(c) for c in item.children if c.type not in _LISTS))))
        is_title = below and (_leads(text) or len(text.split()) <= _TITLE_WORDS)
        if text and not is_title:
            yield _line(item), ": ".join([*(title.strip("*_:： ") for title in titles), text])
        for sublist in below:
            yield from _items(sublist, [*titles, text] if is_title and text else titles)


def _text(node: SyntaxTreeNode) -> str:
    parts = (part.content for part in node.walk() if part.type in ("inline", "fence"))
    return " ".join(" ".join(parts).split())


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 1


def _leads(text: str) -> bool:
    return text.rstrip("*_").endswith((":", "：")) or (len(text.split()) <= _TITLE_WORDS and _is_negative(text))


def _is_negative(title: str) -> bool:
    """Whether a title negates its items. One like "Dos and don'ts" leaves each item to say which it is."""
    plain = re.sub(r"(?i)\bdon['’]?ts\b", "do not", title.strip("*_:： "))[:200]
    if re.search(r"(?i)\bdo['’]?s?\s*(?:and|&|/)", plain):
        return False
    return any(token is Marker.NOT or token is Marker.AVOID for token in tokens(plain)[0])
