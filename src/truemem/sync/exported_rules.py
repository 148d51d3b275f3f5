"""Reading back truemem's own Markdown export, where headings give scope and kind, and an item is one memory."""

import re
from datetime import date

from truemem.errors import InputError
from truemem.files import bad_line
from truemem.globs import as_globs
from truemem.models import Scope
from truemem.sync.found_rules import FoundRules, Rule
from truemem.sync.markdown import BlockType, MarkdownBlock, MarkdownFile, export_blocks
from truemem.sync.markdown_export import ELSEWHERE_TITLE, GLOBAL_TITLE, HERE_TITLE, KIND_TITLES, outside_fences
from truemem.sync.rule_wording import ends_with_colon, is_neutral, prefixed

_KINDS = {title.casefold(): kind for kind, title in KIND_TITLES.items()}
_SCOPES = {GLOBAL_TITLE.casefold(): Scope.GLOBAL, HERE_TITLE.casefold(): Scope.PROJECT}
_ITEM_START = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]*")
_CHECKBOX = re.compile(r"\A\[[ xX]\] ")
_ESCAPE = re.compile(r"(`[^`]*`)|\\(?=`)|\\([!-/:-@\[-_{-~])")
_LIMITS = re.compile(
    r"\s\(only(?:\s+for\s+(?P<paths>`[^`]++`(?:,\s+`[^`]++`)*+))?(?:\s+until\s+(?P<until>[\d./-]++))?\)\Z", re.I
)


def read_export_section(document: MarkdownFile, section: MarkdownBlock, found: FoundRules) -> None:
    found.has_export = True
    headings: list[MarkdownBlock] = []
    base, titles = _under(headings, Rule("", document.path))
    lead: list[str] = []
    for block in export_blocks(document, section):
        if block.type is BlockType.HEADING:
            headings = [above for above in headings if above.number < block.number] + [block]
            base, titles = _under(headings, Rule("", document.path))
            lead = []
        elif block.type is BlockType.LIST:
            for item in block.children:
                rule = _with_limits(base._replace(text=_item_text(document, item), line=item.line))
                if rule.text:
                    found.add(rule._replace(text=prefixed(titles + lead, _unescaped(rule.text))))
            lead = []
        elif block.type is BlockType.PARAGRAPH and ends_with_colon(block.text):
            lead = [block.text]
        else:
            found.leave_out(document.path, block.line, "text in truemem's export that is not a list item")


def _under(headings: list[MarkdownBlock], rule: Rule) -> tuple[Rule, list[str]]:
    """The rule with the scope and kind that its headings give, and the headings that someone added by hand."""
    titles = []
    for heading in headings:
        plain = heading.text.casefold()
        if plain in _KINDS:
            rule = rule._replace(kind=_KINDS[plain])
        elif plain in _SCOPES:
            rule = rule._replace(scope=_SCOPES[plain])
        elif plain.startswith(ELSEWHERE_TITLE.casefold()):
            rule = rule._replace(scope=Scope.PROJECT, folder=_unescaped(heading.text[len(ELSEWHERE_TITLE) :]))
        elif not is_neutral(heading.text):
            titles.append(heading.text)
    return rule, titles


def _item_text(document: MarkdownFile, item: MarkdownBlock) -> str:
    """An item as it was written. Parsing its further lines would lose their numbers and indentation."""
    first = document.tidy_lines[item.line - 1]
    start = _ITEM_START.match(first)
    width = start.end() if start else 0
    lines = [_CHECKBOX.sub("", " ".join(first[width:].split()))]
    for line in document.lines[item.line : item.end]:
        lines.append((line[:width].lstrip() + line[width:]).rstrip())
    return "\n".join(lines).strip()


def _with_limits(rule: Rule) -> Rule:
    """The rule, with the limits at its end taken out of its text."""
    found = _LIMITS.search(rule.text)
    if not (found and (found["paths"] or found["until"])):
        return rule
    try:
        paths = as_globs(re.findall(r"`([^`]+)`", found["paths"] or ""))
        until = date.fromisoformat(re.sub("[./]", "-", found["until"])) if found["until"] else None
    except InputError as error:
        raise bad_line(rule.path, rule.line, error) from None
    except ValueError:
        raise bad_line(rule.path, rule.line, f"write the day as YYYY-MM-DD, not {found['until']}") from None
    return rule._replace(text=rule.text[: found.start()].rstrip(), paths=paths, until=until)


def _unescaped(text: str) -> str:
    first, *rest = text.split("\n")
    return "\n".join([_unescaped_line(first), *outside_fences(rest, _unescaped_line)])


def _unescaped_line(line: str) -> str:
    return _ESCAPE.sub(r"\1\2", line)
