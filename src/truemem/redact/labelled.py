"""Secrets that a name or a sentence points at: `DB_PASSWORD=x`, `--token x`, "the password is x"."""

import re
from collections.abc import Iterator
from functools import cache

from truemem.redact.shapes import is_reference
from truemem.redact.words import MARK, words

Span = tuple[int, int]

_MAX_WORDS_BETWEEN = 8
_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”", "„": "“", "‘": "’", "«": "»", "「": "」", "『": "』"}
_SIGNS = frozenset({":", "=", "：", "=>", ":=", "->"})
_INSIDE_CODE = (*"_-/.@<>()[]{}`$%&*+!?#;0123456789", "==", "::")
_CLAUSE_ENDS = ".,;!?)\n\r。，、！；،।"
_ASSIGNMENT = r"""([A-Za-z0-9_-]{0,30}+)(?:\\?["'`]\]?|\*\*)?([ \t]{0,8})(:=|=>|=(?!=)|:(?!:))(?:\*\* )?([ \t]{0,8})"""
# Scripts without spaces end a value where they begin. The bound keeps a long run of labels from being read many times.
_WORD = r"[ \t]{0,8}+(=>|:=|->|[:=：,]|[^\s\u0900-\U0010ffff]{1,100}+|[^\s!-~：“„‘「『。，、]{1,20}+|[“„‘「『])"
_ASIDE = r" \([^()\n]{1,60}+\)(?= is |:)"
_REST_OF_VALUE = r"""[^\s"`\u2000-\U0010ffff]*+"""
_REST_OF_PARAMETER = r"""(?:[^\s"'`&;\u2000-\U0010ffff]|[&;](?![\w ]{1,30}+=|\s|&))*+"""
_LOOSE_VALUE = r"""["'`]?(?P<value>[!#-&*-+\--:=?-Z^_a-z~]{8,200})(?<![.:?])"""
_NEXT_FIELD = (
    r"""(?:["'], ?(?=["'])|["']? value=| ?\| ?|:[ \t]{0,8}\r?\n[ \t]{1,16}|["']?\r?\n[ \t]{1,16}value: )"""
    rf"{_LOOSE_VALUE}(?![\w:])"
)
_AFTER_A_QUALIFIER = rf"[^\W\d]{{0,3}} ((?:[^\W\d]{{1,20}}+ ){{1,3}}){_LOOSE_VALUE}"
_BEFORE_ITS_NAME = rf"""(?<!\S){_LOOSE_VALUE}["'`]? (?:as|is) (?:(?:the|my|our|your) )?(?:[A-Za-z]{{1,20}} ){{0,2}}$"""
_MEASURE = (
    r"(?i)v?[0-9]+(?:[.-][0-9]+){1,2}$|[0-9]{1,4}\+?-?(?:[smhdk]|ms|min|bits?|bytes?|chars?|characters?|digits?|days?)$"
)


@cache
def _labels(ascii_only: bool) -> tuple[tuple[str, str], ...]:
    labels = ((label, group) for group in ("password", "token", "name_only", "everyday") for label in words(group))
    return tuple(entry for entry in labels if entry[0].isascii() or not ascii_only)


def labelled_secrets(text: str, lower: str) -> Iterator[Span]:
    """The spans of the secrets that follow or precede a label. `lower` is the text in lower case."""
    for label, group in [entry for entry in _labels(lower.isascii()) if entry[0] in lower]:
        start = lower.find(label)
        while start >= 0:
            end = start + len(label.removesuffix("="))
            span = _after_everyday_word(text, start, end) if group == "everyday" else _labelled(text, start, end, group)
            if span and not _is_redacted(text, span):
                yield span
            start = lower.find(label, max(span[1], end) if span else end)


def _labelled(text: str, start: int, end: int, group: str) -> Span | None:
    span = _assigned(text, start, end, group) or _beside(text, end, group)
    return span or _stated(text, start, end, group) or _named_afterwards(text, start, end, group)


def _after_everyday_word(text: str, start: int, end: int) -> Span | None:
    """The value in "the key for mail is x". Such words mostly name other things, so it must look random."""
    is_word = not text[start - 1 : start].isalnum() and text.startswith((" ", ":"), end)
    found = _find_value(text, end) if is_word else None
    if not found:
        return None
    span, quoted = _value_at(text, found[0], _REST_OF_VALUE)
    value = text[span[0] : span[1]]
    is_pin = found[1] and text[start:end].lower() == "pin" and value.isdigit() and len(value) >= 4
    return _full_span(text, span, quoted) if is_pin or _looks_random(value) else None


def _is_redacted(text: str, span: Span) -> bool:
    """Whether the span is only what an earlier redaction left. Stored text is redacted again whenever shown."""
    value = text[span[0] : span[1]]
    if value.endswith("=") and text.startswith((f'"{MARK}', f"'{MARK}"), span[1]):
        return True
    return MARK in value and not any(map(str.isalnum, value.replace(MARK, "")))


def _assigned(text: str, start: int, end: int, group: str) -> Span | None:
    """The value in `name=value` or `name: value`, where the name holds the label."""
    match = re.compile(_ASSIGNMENT).match(text, end)
    if not match:
        return None
    suffix = match[1].lower()
    if (suffix and group == "name_only") or _is_descriptive(suffix):
        return None
    tight = match[3] == "=" and not match[2] and not match[4]
    span, quoted = _value_at(text, match.end(), _REST_OF_PARAMETER if tight else _REST_OF_VALUE)
    value = text[span[0] : span[1]]
    if not _may_be_secret(value) or (not quoted and _is_variable(value)):
        return None
    label = text[start:end].lower()
    in_capitals = text[start:end].isupper()
    if group == "name_only" and label not in ("_pass", "-pass", "_pw"):
        # Most things that are called a key are not secret: cache_key, sort_key.
        secret = len(value) >= 16 and value.replace("-", "").isalnum() and not value.replace("-", "").isalpha()
    elif group == "token":
        literal = (in_capitals and tight) or (quoted and len(value) >= 8 and " " not in value)
        secret = _looks_like_token(value) or (literal and not value.isdigit())
    else:
        plain = suffix != "s" and _ends_clause(text, span[1]) and not _is_adjective(value)
        secret = quoted or tight or _looks_like_password(value) or plain
    return _full_span(text, span, quoted) if secret else None


def _stated(text: str, start: int, end: int, group: str) -> Span | None:
    """The value after a label in a sentence or on a command line."""
    if group == "name_only" and text[start:end] != "-pass":
        return None
    ending = re.compile(r"[^\W\d_\u0900-\U0010ffff]{0,12}+|").match(text, end) if text[end - 1] < "\u0900" else None
    inflection = ending[0].lower() if ending else ""
    if len(inflection) > 4 or _is_descriptive(inflection) or text.startswith(_INSIDE_CODE, end + len(inflection)):
        return None
    found = _find_value(text, end + len(inflection))
    if not found:
        return None
    position, copula = found
    span, quoted = _value_at(text, position, _REST_OF_VALUE)
    value = text[span[0] : span[1]]
    if not _may_be_secret(value) or _is_variable(value) or value.startswith(("-", "(", "#")):
        return None
    if group == "token":
        return _full_span(text, span, quoted) if _looks_like_token(value) and " " not in value else None
    flag = text[max(start - 20, 0) : end].rpartition(" ")[2].startswith("--") and position == end + 1
    closed = text[span[1] : span[1] + 8].lstrip(" ").startswith(tuple(words("closing"))) and value.isascii()
    at_end = closed or (copula and _ends_clause(text, span[1]))
    plain = at_end and inflection != "s" and not _is_adjective(value)
    literal = quoted and (copula or text[position] != "`")
    secret = _looks_like_password(value) or plain or literal or (flag and _ends_argument(text, span[1]))
    return _full_span(text, span, quoted) if secret else None


def _beside(text: str, end: int, group: str) -> Span | None:
    """The value in the next cell, argument, attribute or line, or a word or two on with no "is" between."""
    match = re.compile(_NEXT_FIELD).match(text, end)
    if not match and group != "name_only":
        match = re.compile(_AFTER_A_QUALIFIER).match(text, end)
        if match and not all(word.lower() in words("connector") or not word.isascii() for word in match[1].split()[:1]):
            return None
    return match.span("value") if match and _is_unmistakable(match["value"], group) else None


def _named_afterwards(text: str, start: int, end: int, group: str) -> Span | None:
    """The value in "use x as the password" and "x is the root password"."""
    if group == "name_only" or (not _ends_argument(text, end) and not text.startswith((" for ", " on "), end)):
        return None
    before = text[max(start - 160, 0) : start]
    match = re.search(_BEFORE_ITS_NAME, before) if " as " in before or " is " in before else None
    if not match or not _is_unmistakable(match["value"], group):
        return None
    return start - len(before) + match.start("value"), start - len(before) + match.end("value")


def _is_unmistakable(value: str, group: str) -> bool:
    """Whether it is a secret even where the wording is loose: letters with digits, and no commit hash or UUID."""
    shortest = 8 if group == "password" else 16
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    is_id = re.fullmatch(
        r"[0-9a-f]{7,12}|[0-9a-f]{40}|[0-9a-f]{8}-[0-9a-f-]{27}|.*[/=].*|[a-z]+(?:_[a-z]+)+[0-9]?", value
    )
    return len(value) >= shortest and is_mixed and not is_id and _may_be_secret(value)


def _find_value(text: str, position: int) -> tuple[int, bool] | None:
    """Where the value starts, after words like "for the staging database is now", and whether an "is" led to it."""
    copula = linked = qualified = False
    if aside := re.compile(_ASIDE).match(text, position):
        position = aside.end()
    for _ in range(_MAX_WORDS_BETWEEN):
        match = re.compile(_WORD).match(text, position)
        if not match:
            return None
        word = match[1].lower()
        if word in _SIGNS or word in words("copula") or word.removesuffix(":") in words("copula"):
            copula = linked = True
        elif word in words("link") and not copula and not _is_qualifier(text, word, match.end()):
            linked = True
        elif word in words("filler") or word == "," or (linked and word == "to"):
            pass
        elif linked or not (qualified or word in words("connector")):
            return match.start(1), copula
        elif word.endswith(":"):
            copula = linked = True
        elif word[-1] in _CLAUSE_ENDS:
            return None
        else:
            qualified = True
        position = match.end()
    return None


def _is_qualifier(text: str, word: str, position: int) -> bool:
    """Whether the word qualifies the label, as in "the password to the server", not "set the password to x"."""
    if word not in words("connector"):
        return False
    following = text[position : position + 100].split(maxsplit=1)
    return not following or not (following[0][0] in _QUOTES or _looks_like_password(following[0]))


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
    if value.endswith("!") and value[:-1].lower() in words("ordinary"):
        value = value[:-1]
    return (start, start + len(value)), False


def _full_span(text: str, span: Span, quoted: bool) -> Span:
    """Extend a value that was cut short for judging."""
    rest = re.compile(_REST_OF_VALUE).match(text, span[1]) if not quoted and span[1] - span[0] > 190 else None
    return (span[0], rest.end()) if rest else span


def _is_descriptive(suffix: str) -> bool:
    """Whether the suffix makes a name that is only about secrets, like `password_file` or `tokenizer`."""
    return bool(suffix) and suffix.removeprefix("s").lstrip("_-").startswith(tuple(words("descriptive")))


def _ends_clause(text: str, position: int) -> bool:
    following = text[position : position + 8].lstrip(" \t")
    return not following or following[0] in _CLAUSE_ENDS.replace("?", "") or following.startswith(("and ", "}"))


def _ends_argument(text: str, position: int) -> bool:
    return _ends_clause(text, position) or text.startswith((" -", "`", " \\", " |", " &"), position)


def _may_be_secret(value: str) -> bool:
    """Whether it is not a reference, a quantity, the name of a technology or a word that describes secrets."""
    lower = value.lower()
    return not (
        len(value) < 3
        or lower in words("ordinary")
        or lower.partition("'")[0] in words("technology")
        or lower.removesuffix("-encoded").removesuffix("-hashed") in words("technology")
        or is_reference(value)
        or re.match(_MEASURE, value)
    )


def _is_variable(value: str) -> bool:
    """Whether it is a name such as `db_password` or `userToken`."""
    is_name = re.fullmatch(r"[a-z]+(?:_[a-z]+)+|[a-z]+(?:[A-Z][a-z]+)+", value) is not None
    return is_name and any(part in value.lower() for part in ("pass", "pwd", "token", "key", "hash", "value", "input"))


def _is_adjective(value: str) -> bool:
    return value.lower().endswith(tuple(words("ordinary_ending")))


def _looks_like_password(value: str) -> bool:
    """Whether it holds a digit or a symbol, as no word of any language does."""
    return len(value) >= 4 and any(char.isdigit() or char in "!@#$%^&*+=?" for char in value)


def _looks_like_token(value: str) -> bool:
    if any(char.isdigit() for char in value):
        return len(value) >= (12 if value.isdigit() else 6)
    return len(value) >= 16 and value.isascii() and value.isalpha() and not value.istitle()


def _looks_random(value: str) -> bool:
    """Whether it has both cases, with digits scattered among them, unlike `userId2` or `Ctrl+F5`."""
    is_mixed = value != value.lower() and value != value.upper()
    return len(value) >= 8 and is_mixed and len(re.findall("[0-9]+", value)) > 1 and not re.search(r"[/:{\s]", value)
