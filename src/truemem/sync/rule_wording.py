"""What the wording of a heading, a lead-in or a paragraph says about the rules next to it."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from truemem.text.sentences import split_sentences
from truemem.text.terms import folded
from truemem.text.topics import is_neutral_heading

#: Longer text is a statement, whatever its words.
_MOST_TITLE_WORDS = 5
_MOST_NAME_WORDS = 2
#: From here on, scripts have no spaces or put prefixes on their words.
_FIRST_UNSPACED_LETTER = "\u0600"
_FULL_STOPS = (".", "!", "?", "。", "！", "？", "।")
_COLONS = (":", "：")
_MARKER = re.compile("[❌✅✓✔✗✘✖❎☑☒🚫⛔🛑⚠👍👎🔴🟢🙅×]|~~|:(?:x|no_entry\\w*|white_check_mark):")
_BOLD = re.compile(r"(?<![\w/*])\*\*([^*\s/][^*]*+)\*\*(?!/)")
_ITALIC_LINE = re.compile(r"\A(_{1,2}|\*)([^*_]++)\1(?=:?\Z)")
_BOLD_LINE = re.compile(r"[^\w*]{0,4}(?:\*\*[^*\n]++\*\*|__[^_\n]++__)")
_BOTH_SIDES = re.compile(r"\W*do['’]?s? ?(?:and|&|/) ?don['’]?t['’]?s?\W*", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;.:—–-] ")
#: Alone, "Development" may mean "not in production".
_DEVELOPMENT_GUIDE = re.compile(r"\bdevelopment (?=guide|rules)", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)


def prefixed(titles: Sequence[str], text: str) -> str:
    """A rule's text after the titles that it stands under, as in "Frontend: Use Vitest"."""
    parts = []
    for title in map(plain_title, titles):
        parts.append(title if title.endswith(_FULL_STOPS) else f"{title}:")
    return " ".join([*parts, text])


def plain_title(title: str) -> str:
    text = _ITALIC_LINE.sub(r"\2", _BOLD.sub(r"\1", " ".join(title.split())))
    return text.rstrip(":： ")


def is_neutral(title: str) -> bool:
    """Whether the rules below a title mean the same without it."""
    if _BOTH_SIDES.fullmatch(title):
        # Each item says which it is.
        return True
    if len(_WORD.findall(title)) > _MOST_TITLE_WORDS or not any(map(str.isalpha, title)):
        return False
    return is_neutral_heading(title) and not (may_limit(title) or starts_with("condition", title))


def may_limit(title: str) -> bool:
    return bool(_MARKER.search(title)) or has_word("limiting", title)


def is_project_name(title: str, folder_name: str) -> bool:
    """Whether a file's first title only names the project, as "Shop" and "CLAUDE.md for Shop" do."""
    title = _DEVELOPMENT_GUIDE.sub("", title)
    words = [word.strip("*_`:,") for word in title.split()]
    if len(words) > _MOST_TITLE_WORDS or _MARKER.search(title):
        return False
    names = [word for word in words if not is_neutral_heading(word)]
    if names and _WORD.findall(folded(" ".join(names))) == _WORD.findall(folded(folder_name)):
        return not may_limit(" ".join(word for word in words if word not in names))
    if not names or len(names) > _MOST_NAME_WORDS or may_limit(title) or starts_with("condition", title):
        return False
    # "Footguns", "Debugging" and "Deprecated" are topics.
    return all(_NAME.fullmatch(name) and not name.lower().endswith(("s", "ing", "ed")) for name in names)


def ends_with_colon(text: str) -> bool:
    return text.rstrip("*_ ").endswith(_COLONS)


def is_sentence(text: str) -> bool:
    return text.rstrip("*_\"'”’) ").endswith(_FULL_STOPS)


def acts_as_heading(line: str) -> bool:
    """Whether a line of text is a heading in all but its markup: short, and bold or a bare topic."""
    words = line.split()
    if not words or len(words) > _MOST_TITLE_WORDS or "\n" in line or is_sentence(line) or ends_with_colon(line):
        return False
    if _BOLD_LINE.fullmatch(line):
        return True
    if len(words) == 1:
        return line.isascii() and line.replace("-", "").isalpha() and line[0].isupper()
    return is_neutral(line) and line.istitle()


def is_example_label(text: str) -> bool:
    """Whether it is a label such as "Bad:" or "✅ Correct"."""
    if len(text.split()) > _MOST_TITLE_WORDS:
        return False
    return bool(_MARKER.search(text)) or starts_with("example", text)


def introduces_list(paragraph: str) -> bool:
    """Whether the list right below a paragraph may need it."""
    ends_in_command = paragraph.endswith("`") and len(paragraph.split()) > _MOST_TITLE_WORDS
    if not (is_sentence(paragraph) or ends_in_command) or has_word("pointing", paragraph):
        return True
    last = split_sentences(paragraph)[-1]
    is_fragment = len(last.split()) <= _MOST_NAME_WORDS and may_limit(last)
    return is_fragment or (starts_with("condition", last) and "," not in last)


def limits_section(paragraph: str) -> bool:
    """Whether it says something like "Everything below applies only to legacy/"."""
    return has_word("whole_section", paragraph) and may_limit(paragraph)


def is_dependent(text: str) -> bool:
    """Whether it is the remedy, the exception or the reason of the text before it."""
    words = _WORD.findall(text.lower())
    if words[:2] == ["instead", "of"]:
        return False
    if starts_with("dependent", text.replace("*", "")):
        return True
    # "Don't use var; use const instead" says itself what it replaces.
    return has_word("dependent_ending", "".join(words[-1:])) and not _CLAUSE_END.search(text)


def has_word(name: str, text: str) -> bool:
    """Whether a text has a word of that list in rule_words.toml."""
    return bool(_word_pattern(name).search(folded(text)))


def starts_with(name: str, text: str) -> bool:
    """Whether a text starts with a word of that list, after any marks."""
    plain = folded(text[:100])
    first = _WORD.search(plain)
    return bool(first and _word_pattern(name).match(plain[first.start() :]))


@cache
def _word_pattern(name: str) -> re.Pattern[str]:
    spaced, unspaced = [], []
    for word in folded(_word_lists()[name]).split():
        pattern = re.escape(word).replace("_", r"\s").replace(r"\*", r"\w*")
        if word < _FIRST_UNSPACED_LETTER:
            spaced.append(pattern)
        else:
            unspaced.append(pattern)
    return re.compile("|".join([rf"(?<![^\W_])(?:{'|'.join(spaced)})(?![^\W_])", *unspaced]))


@cache
def _word_lists() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("rule_words.toml").read_text("utf-8"))
