"""Values that a label points straight at, however little random they look: `DB_PASSWORD=x`, "the password is x"."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from truemem.redact.randomness import randomness
from truemem.redact.shapes import is_reference
from truemem.redact.words import MARK, Clues, Span, findable_words, holds_word, words

_GROUPS = ("password", "token", "name_only", "everyday")
_MAX_WORDS_BETWEEN = 8
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "„": "“", "‘": "’", "«": "»", "「": "」", "『": "』"}
_SIGNS = frozenset({":", "=", "：", "=>", ":=", "->"})
_CLAUSE_ENDS = ".,;!)}\n\r。，、！；،।"
_ASSIGNMENT = r"""([A-Za-z0-9_-]{0,30}+)(?:\\?["'`]\]?|\*\*)?([ \t]{0,8}(?::=|=>|=(?!=)|:(?!:))(?:\*\* )?[ \t]{0,8})"""
_INFLECTION = r"[^\W\d_\u0900-\U0010ffff]{0,4}+(?=[\s,：'’\u0900-\U0010ffff])"
# Scripts without spaces end a value where they begin. The bound keeps a long run of labels from being read many times.
_WORD = r"[ \t]{0,8}+(=>|:=|->|[:=：,]|[^\s\u0900-\U0010ffff]{1,100}+|[^\s!-~：“„‘「『。，、]{1,20}+|[“„‘「『])"
_REST_OF_VALUE = r"""[^\s"`\u2000-\U0010ffff]*+"""
_REST_OF_PARAMETER = r"""(?:[^\s"'`&;\u2000-\U0010ffff]|[&;](?![\w ]{1,30}+=|\s|&))*+"""
_PHRASE = r"[a-z]{3,12}+(?: [a-z]{3,12}+){3,23}+(?![^.,;\n])"
_MEASURE = r"v?[0-9]+(?:[.-][0-9]+){1,2}$|[0-9]{1,4}\+?-?(?:[smhdk]|ms|min|(?:bit|byte|char|digit|hour|day)[a-z]*)$"


def labels(*, ascii_only: bool) -> tuple[str, ...]:
    return findable_words(_GROUPS, ascii_only)


@cache
def _label_clues(ascii_only: bool) -> Clues:
    return Clues(labels(ascii_only=ascii_only))


def labelled_secrets(text: str, lower: str, among: Iterable[str] | None = None) -> Iterator[Span]:
    """The spans of the secrets that follow a label. `lower` is the text in lower case."""
    for label in _label_clues(lower.isascii()).within(lower) if among is None else filter(lower.__contains__, among):
        group = next(group for group in _GROUPS if label in words(group))
        start = lower.find(label)
        while start >= 0:
            end = start + len(label)
            span = _assigned(text, start, end, group) or _stated(text, start, end, group)
            if span:
                yield span
            start = lower.find(label, span[1] if span else end)


def _assigned(text: str, start: int, end: int, group: str) -> Span | None:
    """The value in `name=value` or `name: value`, where the name holds the label."""
    match = re.compile(_ASSIGNMENT).match(text, end)
    if not match or (match[1] and group in ("name_only", "everyday")) or _is_descriptive(match[1]):
        return None
    tight = match[2] == "="
    span, quoted = _value_at(text, match.end(), _REST_OF_PARAMETER if tight else _REST_OF_VALUE)
    value = text[span[0] : span[1]]
    is_setting = tight and text[start:end].isupper() and not match[1]
    if not _may_be_secret(value) or (_is_variable(value) and not quoted and not is_setting):
        return None
    if group == "everyday":
        secret = _suits_everyday_label(text, start, value)
    elif group == "token":
        # Lexers and themes have tokens too, and a secret in a cluster has a name.
        is_name = text[start:end].lower() == "token" or re.fullmatch(r"[a-z]+(?:-[a-z]+)+", value)
        is_literal = is_setting or (quoted and len(value) >= 8 and " " not in value and not is_name)
        secret = _looks_like_token(value) or (is_literal and not value.isdigit())
    else:
        is_plain = match[1].lower() != "s" and _ends_clause(text, span[1]) and _may_be_plain_password(value)
        secret = quoted or tight or _looks_like_password(value) or is_plain
    return span if secret else None


def _stated(text: str, start: int, end: int, group: str) -> Span | None:
    """The value after a label in a sentence or on a command line."""
    # In the scripts from Devanagari on, what follows a label is read as a word of its own.
    inflection = re.compile(_INFLECTION if text[end - 1] < "\u0900" else "").match(text, end)
    if not inflection or group == "name_only" or _is_descriptive(inflection[0]):
        return None
    found = _find_value(text, inflection.end())
    if not found:
        return None
    position, copula = found
    if copula and "phrase" in text[start:end].lower():
        phrase = re.compile(_PHRASE).match(text, position)
        if phrase and words("grammar").isdisjoint(phrase[0].split()) and not _is_adjective(phrase[0].split()[0]):
            return phrase.span()
    span, quoted = _value_at(text, position, _REST_OF_VALUE)
    value = text[span[0] : span[1]]
    if not _may_be_secret(value) or _is_variable(value) or value.startswith(("--", "(", "#")):
        return None
    if group == "everyday":
        secret = copula and _suits_everyday_label(text, start, value)
    elif group == "token":
        secret = _looks_like_token(value)
    else:
        is_option = text[max(start - 20, 0) : end].rpartition(" ")[2].startswith("--") and position == end + 1
        is_closed = text[span[1] : span[1] + 8].lstrip(" ").startswith(tuple(words("closing"))) and value.isascii()
        is_last = is_closed or ((copula or is_option) and _ends_clause(text, span[1]))
        is_plain = is_last and inflection[0].lower() != "s" and _may_be_plain_password(value)
        is_count = value.isdigit() and not copula and len(value) < 6
        secret = (
            (_looks_like_password(value) and not is_count) or is_plain or (quoted and (copula or text[position] != "`"))
        )
    return span if secret else None


def _suits_everyday_label(text: str, start: int, value: str) -> bool:
    """Whether "PIN" or "pass" is a word of its own, and the value is four digits or more, or a word with a number."""
    return not text[start - 1 : start].isalnum() and bool(re.fullmatch(r"[0-9]{4,}|[A-Za-z][a-z]{4,}[0-9]+", value))


def _find_value(text: str, position: int) -> tuple[int, bool] | None:
    """Where the value starts, after words like "for the staging database is now", and whether an "is" led to it."""
    copula = linked = qualified = False
    for _ in range(_MAX_WORDS_BETWEEN):
        match = re.compile(_WORD).match(text, position)
        if not match:
            return None
        word = match[1].lower()
        if word in _SIGNS or word.removesuffix(":") in words("copula"):
            copula = linked = True
        # "to" links in "set the password to x1", and only qualifies in "the password to the server".
        elif word in words("link") and not copula and (word not in words("connector") or _has_value(text, match.end())):
            linked = True
        elif word in words("filler") or (linked and word == "to"):
            pass
        elif linked or not (qualified or word in words("connector")):
            return match.start(1), copula
        elif word.endswith(":"):
            copula = linked = True
        elif word[-1] in f"?{_CLAUSE_ENDS}":
            return None
        else:
            qualified = True
        position = match.end()
    return None


def _has_value(text: str, position: int) -> bool:
    following = text[position : position + 100].split(maxsplit=1)
    return bool(following) and (following[0][0] in _QUOTES or _looks_like_password(following[0]))


def _value_at(text: str, start: int, pattern: str) -> tuple[Span, bool]:
    """The span of the value that starts here, or of its first 200 characters, and whether it is in quotes."""
    if text.startswith('\\"', start):
        start += 1
    closer = _QUOTES.get(text[start : start + 1])
    if closer:
        start += 1
        end = text.find(closer, start, start + 200)
        if end >= 0 and "\n" not in text[start:end]:
            inside = text[start:end].rstrip(" \\")
            return (start + len(inside) - len(inside.lstrip(" ")), start + len(inside)), True
    match = re.compile(pattern).match(text, start, start + 200)
    value = match[0].rstrip(".,;:)}'?،।") if match else ""
    return (start, start + len(value)), False


def _is_descriptive(suffix: str) -> bool:
    """Whether the suffix makes a name that is only about secrets, like `password_file` or `tokenizer`."""
    endings = (suffix.lower(), suffix.lower().removeprefix("s"))
    return bool(suffix) and any(ending.lstrip("_-").startswith(tuple(words("descriptive"))) for ending in endings)


def _ends_clause(text: str, position: int) -> bool:
    following = text[position : position + 8].lstrip(" \t")
    return not following or following[0] in _CLAUSE_ENDS or following.startswith(("and ", "--", "`", "\\", "|", "&"))


def _may_be_secret(value: str) -> bool:
    """Whether it is not a reference, a quantity, a technology, a word that describes secrets, or redacted already."""
    lower = value.lower()
    if len(value) < 3 or MARK in value or lower.partition("|")[0].rstrip("!") in words("ordinary"):
        return False
    is_technology = lower in words("technology") or re.split(r"[-'/]", lower)[0] in words("technology")
    return not (is_technology or is_reference(value) or re.match(_MEASURE, lower))


def _is_variable(value: str) -> bool:
    """Whether it is a name such as `db_password`, `userToken` or `CharField`."""
    is_name = re.fullmatch(r"[a-z]+(?:_[a-z]+)+|[A-Z]?[a-z]+(?:[A-Z][a-z]+)+", value) is not None
    return is_name and holds_word(value.lower(), "variable")


def _is_adjective(value: str) -> bool:
    return value.lower().endswith(tuple(words("ordinary_ending")))


def _may_be_plain_password(value: str) -> bool:
    """Whether a word with no digit may be the password. Short words and pairs like "per-tenant" mostly describe it."""
    return len(value) >= 5 and value.count("-") != 1 and not _is_adjective(value)


def _looks_like_password(value: str) -> bool:
    """Whether it holds a digit or a symbol, as no word of any language does."""
    return len(value) >= 4 and any(char.isdigit() or char in "!@#$%^&*+=?" for char in value)


def _looks_like_token(value: str) -> bool:
    """Whether it is more than a name such as `blue-500`, `ERC721` or `Uint8Array`."""
    if value.isdigit():
        return len(value) >= 12
    if re.fullmatch(r"[a-z]{3,}[0-9]{3,}[a-z0-9]*", value):
        return True
    return len(value) >= 8 and " " not in value and _looks_like_password(value) and randomness(value) >= -1
