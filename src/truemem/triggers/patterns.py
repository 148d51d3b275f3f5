"""A command pattern, such as `git push --force*`: a program, and globs that must each be among its arguments."""

import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from truemem.errors import InputError
from truemem.redact import holds_secret

MAX_PATTERNS = 20
MAX_PATTERN_CHARS = 200
_EXAMPLE = "write one command, such as git push --force*"
_OPERATORS = frozenset({"&&", "||", "|", ";", "&"})


def as_patterns(value: object) -> tuple[str, ...]:
    """Check what a caller gave as `commands`: one pattern, or several."""
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, list | tuple | set | frozenset) or not all(isinstance(each, str) for each in value):
        raise InputError("commands must be a list of patterns")
    if len(value) > MAX_PATTERNS:
        raise InputError(f"a memory has at most {MAX_PATTERNS} commands")
    return tuple(dict.fromkeys(map(_checked, value)))


def _checked(given: str) -> str:
    if len(given) > MAX_PATTERN_CHARS:
        raise InputError(f"a command has at most {MAX_PATTERN_CHARS} characters")
    if holds_secret(given):
        raise InputError("a command must not hold a secret; put * in its place")
    pattern, words = given.strip(), words_of(given)
    if not pattern.isprintable():
        raise InputError(f"the command {given!r} holds a control character; {_EXAMPLE}")
    if not words:
        raise InputError(f"the command {given!r} is empty, or has a quote that is not closed; {_EXAMPLE}")
    if words[0].startswith("-") or not _OPERATORS.isdisjoint(words):
        raise InputError(f"the command {given!r} is not a program and its arguments; {_EXAMPLE}")
    return pattern


@lru_cache(maxsize=2048)
def words_of(pattern: str) -> tuple[str, ...]:
    """Its program, without a folder, and its other words. A row from the sqlite3 shell may have none."""
    try:
        words = shlex.split(pattern[:MAX_PATTERN_CHARS])
    except ValueError:
        return ()
    return (words[0].rpartition("/")[2], *words[1:]) if words else ()


def matches(pattern: str, program: str, arguments: Sequence[str]) -> bool:
    words = words_of(pattern)
    if not (words and fnmatchcase(program, words[0])):
        return False
    return all(any(word == given or fnmatchcase(given, word) for given in arguments) for word in words[1:])


def longest_literal(globs: Sequence[str]) -> str:
    """The longest text that anything must hold to match all these globs."""
    pieces = [piece for glob in globs for piece in re.split(r"\[[^\]]*\]|\{[^}]*\}|[*?/\s\"'\\]", glob)]
    return max(pieces, key=len, default="")
