"""The general rule: a random-looking value near a hint of logging in is a secret, whatever stands between them."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from truemem.redact.randomness import randomness
from truemem.redact.words import Span, findable_words, holds_whole_word, holds_word, words

_REACH_CHARS = 80
_CLOSE_CHARS = 30
_SHORTEST = 8
# The randomness that a value needs near a word for a secret or for logging in, near a looser hint, and with none.
_NEAR_STRONG_HINT, _NEAR_LOOSE_HINT, _ALONE = 0, 1, 3
_LONG_CHARS = 32

_RUN = re.compile(r"(?<![!#-&(-_a-~])(?![A-Z]?[a-z]{1,13}+[.,:;?!)]?(?![!-~]))[!#-&(-_a-~]{8,}+")
_LOCATION = (
    r"(?:[a-z0-9+]{2,12}://|arn:aws|(?<![\w/:])(?:~?\.{0,2}/[a-z.][a-z_.-]{1,40}/|[A-Za-z]:\\|[a-z_.-]{3,40}+/[a-z0-9_.-]{1,40}+/))"
    r"[^?#;@=,)]{0,200}+(?!@)"
)
_PART = r"[a-z]{2,12}://|\\[nrt]|\[REDACTED\]|(?P<field>[^=:/\\@,;&?|%()<>\[\]{}]+)"
_NO_SECRET = (
    r"(?:[a-z]{2,}-)+[0-9a-f]{8,10}-[a-z0-9]{5}$|[a-z]+-0[0-9a-f]{16}$"  # pod, cloud resource
    r"|sha(?:1|256|384|512)-|AAAA|0x[0-9a-fA-F]{1,40}$"  # integrity hash, public SSH key, address
    r"|.*(?:a-z|A-Z|0-9\]|(?:%[A-Za-z]){3})"  # regular expression, date format
    r"|.*\.[a-z]{2,4}$|(?:[\w-]*?[-_]|v)?[0-9]+\.[0-9]+[.+-]"  # file, version
    r"|[0-9-]{8,10}T[0-9:]{4}|#[0-9a-fA-F]{8}$|\$[A-Z_]+[0-9]?$"  # time, colour, variable
)
_ID = r"[0-9a-f]{7,12}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# A short option, `p:` and `name:value` are how commands and notes hand over a password without naming it.
_OPTION_BEFORE = r"""(?:^|\s)(?:-[pPwauUkK]\s?["']?(?:[\w.@-]*[:%])?|[pP][:=]\s?)$"""
_NAME_BEFORE = r"[a-z0-9](?::|/| / )$"
#: How people make up a password: `hunter2!x`, `Summer2024`.
_CHOSEN_WITH_SYMBOL = r"(?=.*[0-9])(?=.*[A-Za-z]{3})[A-Za-z0-9]+(?:[!@$&*][A-Za-z0-9]*)+(?<![@&])"
_CHOSEN = r"[A-Za-z][a-z]{3,}(?:[0-9]{3,}|[0-9]+[a-z]{3,}[0-9]*)|[0-9a-f]{10,12}"


def hinted_secrets(text: str, lower: str, values: Iterable[Span] | None = None) -> Iterator[Span]:
    """The spans of the values that look random enough for the hints around them. `lower` is the text in lower case."""
    for start, end in _values(text) if values is None else values:
        if _is_secret(text, lower, start, end) and not _is_named_public(lower, start, end):
            yield start, end


def possible_values(text: str) -> Iterator[Span]:
    """The values that some hint would make a secret. Each depends only on its own word."""
    for start, end in _values(text):
        value = text[start:end]
        is_chosen = re.fullmatch(_CHOSEN, value) or re.fullmatch(_CHOSEN_WITH_SYMBOL, value[:40])
        if is_chosen or randomness(value) >= _NEAR_STRONG_HINT:
            yield start, end


def has_random_value(text: str, lower: str) -> bool:
    for start, end in _values(text):
        value = text[start:end]
        if randomness(value) >= _ALONE and not re.fullmatch(_ID, value) and not _is_named_public(lower, start, end):
            return True
    return False


def _is_secret(text: str, lower: str, start: int, end: int) -> bool:
    value = text[start:end]
    score = randomness(value)
    if re.fullmatch(_CHOSEN_WITH_SYMBOL, value[:40]):
        score = max(score, _NEAR_LOOSE_HINT)
    is_chosen = re.fullmatch(_CHOSEN, value)
    if is_chosen and holds_word(_around(lower, start, end, _CLOSE_CHARS), "password"):
        return True
    if score < _NEAR_STRONG_HINT or re.fullmatch(_ID, value):
        return False
    is_mixed = value not in (value.lower(), value.upper())
    if is_mixed and len(value) >= _LONG_CHARS and score >= 2 * _ALONE:
        return True
    if holds_word(_around(lower, start, end, _REACH_CHARS), "password", "token", "login"):
        return True
    # Short values in one case are often product codes.
    needed = _NEAR_LOOSE_HINT if len(value) >= 12 or is_mixed or not value.isalnum() else _ALONE
    return score >= needed and _has_loose_hint(text, lower, start, end, is_mixed)


def _has_loose_hint(text: str, lower: str, start: int, end: int, is_mixed: bool) -> bool:
    before = text[max(start - _CLOSE_CHARS, 0) : start]
    is_before_host = before.endswith((":", "/")) and text.startswith(("@", ":@"), end)
    if is_before_host or re.search(_OPTION_BEFORE, before) or (is_mixed and re.search(_NAME_BEFORE, before)):
        return True
    may_be_commit = re.fullmatch(r"[0-9a-f]{40}", text[start:end])
    near = _around(lower, start, end, _CLOSE_CHARS if may_be_commit else _REACH_CHARS)
    return holds_word(near, "loose") or holds_whole_word(near, "short")


def _around(lower: str, start: int, end: int, reach: int) -> str:
    return f"{lower[max(start - reach, 0) : start]}\n{lower[end : end + reach]}"


def _is_named_public(lower: str, start: int, end: int) -> bool:
    """Whether the words beside it call it a commit, a checksum, an id or a public key."""
    before = lower[max(start - _REACH_CHARS, 0) : start]
    if re.fullmatch(r"[0-9a-f]+", lower[start:end]):
        labels = map(before.rfind, findable_words(("password", "token"), before.isascii()))
        beside = f"{before[max(0, *labels) :]} {lower[end : end + _CLOSE_CHARS]}"
        if before.endswith("@") or holds_whole_word(beside, "hash"):
            return True
    last = [word for word in re.findall(r"[^\W_]+", before) if word not in words("copula")][-3:]
    # A "secret id" or a "session id" lets its holder in.
    is_id = holds_whole_word("".join(last[-1:]), "id") and not re.search("secret|session|app", "".join(last[-2:-1]))
    return is_id or holds_whole_word(" ".join(last), "public")


def _values(text: str) -> Iterator[Span]:
    """What is left of each run of characters once its paths, its names and the punctuation around them are off."""
    for run in _RUN.finditer(text):
        for start, end in _unnamed_spans(text, run.start(), run.end(), f"{_LOCATION}|{_PART}"):
            value = text[start:end].rstrip(".")
            if re.match(r"-[pP](?![a-z]{3})", value):
                start += 2
            elif value[:1] in ("*", "_") and value[0] == value[-1]:
                start += len(value) - len(value.lstrip(value[0]))
                end -= len(text[start:end]) - len(text[start:end].rstrip(f".{value[0]}"))
            value = text[start:end].rstrip(".")
            head = value[:200]
            if len(value) < _SHORTEST or sum(map(str.isalpha, head)) < 2:
                continue
            if head.lower() not in words("technology") and not re.match(_NO_SECRET, head):
                padding = re.compile(r"(?:={1,2}(?![\w=]))?").match(text, start + len(value))
                yield start, padding.end() if padding else end


def _unnamed_spans(text: str, start: int, end: int, pattern: str) -> Iterator[Span]:
    """Neighbouring fields that are not names are one value, since a password may hold any punctuation."""
    span = None
    for part in re.compile(pattern).finditer(text, start, end):
        is_inner = span is not None and part.end() < end
        if part["field"] and not _is_name(part[0], text[part.end() : part.end() + 1], is_inner):
            span = (span[0] if span else part.start(), part.end())
            continue
        if span:
            yield span
        span = None
        is_url = "://" in part[0] and not part[0].endswith("://")
        if is_url and holds_word(part[0].lower(), "token", "secret_path"):
            yield from _unnamed_spans(text, part.start(), part.end(), _PART)
    if span:
        yield span


@lru_cache(maxsize=8192)
def _is_name(field: str, following: str, is_inner: bool) -> bool:
    """Whether the field is a word or a setting's name. Inside a value, a few letters may well be chance."""
    if len(field) < (4 if is_inner else 2) and not (following == "=" and field.islower()):
        return False
    if re.fullmatch(r"-*[a-z]{1,13}|[A-Z]{2,13}", field) and (following in ("=", ":") or field.islower()):
        return True
    is_words = re.fullmatch(r"[-_.]*+(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+)[-_.]*+)++[0-9]?", field)
    return bool(is_words) and len(field) > 2 and randomness(field) < -1
