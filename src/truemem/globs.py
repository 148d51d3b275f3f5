"""The globs that limit a memory to some of a project's files: checking them, and whether two can mean the same file.

A glob starts at the project's root. A plain folder means everything below it, and a lone pattern such as `*.sql` means
that file name at any depth.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import product

from truemem.errors import InputError

MAX_GLOBS = 20
MAX_GLOB_CHARS = 200
_MOST_ALTERNATIVES = 32
_ANY_DEPTH = "**"
_EXAMPLE = "write it from the project's root, such as src/api/** or **/*.sql"
_BRACES = re.compile(r"\{([^{}]*)\}")
_CHARACTER_CLASS = re.compile(r"\[!?+\]?+[^\]/]*+\]")
_WILDCARD = re.compile(rf"[*?]|{_CHARACTER_CLASS.pattern}")
_FAULTS = (
    (re.compile(r"\A(?:/|~/|[A-Za-z]:/)"), "is an absolute path"),
    (re.compile(r"(?:\A|/)\.\.(?:/|\Z)"), "leads out of the project"),
    (re.compile(r"\A!"), "is negated, which is not supported"),
    (re.compile(r"\*{3}|[^/{,]\*\*|\*\*[^/},]"), "has a ** that is not a whole part of the path"),
    (re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]"), "holds a control character"),
)
Segments = tuple[str, ...]


def as_globs(value: object) -> tuple[str, ...]:
    """Check what a caller gave as `paths`: one glob, or several."""
    if isinstance(value, str):
        value = [value]
    if not isinstance(value, list | tuple | set | frozenset) or not all(isinstance(glob, str) for glob in value):
        raise InputError("paths must be a list of globs")
    if len(value) > MAX_GLOBS:
        raise InputError(f"a memory has at most {MAX_GLOBS} paths")
    return tuple(dict.fromkeys(map(_checked, value)))


def _checked(given: str) -> str:
    if len(given) > MAX_GLOB_CHARS:
        raise InputError(f"a path has at most {MAX_GLOB_CHARS} characters")
    glob = given.strip().replace("\\", "/").removeprefix("./")
    fault = next((fault for pattern, fault in _FAULTS if pattern.search(glob)), None)
    outside_classes = _CHARACTER_CLASS.sub("", glob)
    if glob in ("", "."):
        fault = "is empty"
    elif "[" in outside_classes:
        fault = "has a [ that is not closed"
    elif any(low > high for low, high in re.findall(r"(\w)-(\w)", "".join(_CHARACTER_CLASS.findall(glob)))):
        fault = "has a range that runs backwards"
    elif re.search("[{}]", _BRACES.sub("", outside_classes)):
        fault = "has braces that are not closed, or are nested"
    elif len(_alternatives(glob)) > _MOST_ALTERNATIVES:
        fault = f"has over {_MOST_ALTERNATIVES} alternatives"
    if fault:
        raise InputError(f"the path {given!r} {fault}; {_EXAMPLE}")
    return glob


def folder_glob(folder: str) -> str:
    """The glob for everything below a folder, which is given from the project's root."""
    return re.sub(r"[*?[]", r"[\g<0>]", folder).replace("{", "?").replace("}", "?") + "/**"


def fixed_start(glob: str) -> str:
    """The part of a glob before its first pattern: "src/api" of "src/api/**/*.py"."""
    fixed = []
    for segment in glob.split("/"):
        if _WILDCARD.search(segment) or "{" in segment:
            break
        fixed.append(segment)
    return "/".join(fixed).rstrip("/")


def overlap(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether some file may match both lists. An empty list means every file."""
    if not (ours and theirs):
        return True
    return any(_meet(first, second) for first, second in product(_patterns(ours), _patterns(theirs)))


def cover(outer: Sequence[str], inner: Sequence[str]) -> bool:
    """Whether every file of `inner` is plainly one of `outer`. An empty list means every file."""
    if not (outer and inner):
        return not outer
    wide = _patterns(outer)
    return all(any(_contains(each, pattern) for each in wide) for pattern in _patterns(inner))


def matches(glob: str, file: str) -> bool:
    """Whether a file, given from the project's root, is one of a glob's."""
    names = file.split("/")
    for pattern in _patterns([glob]):
        reached = {0}
        for segment in pattern:
            if segment == _ANY_DEPTH:
                reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
            else:
                fitting = (at for at in reached if at < len(names))
                reached = {at + 1 for at in fitting if names[at] == segment or fnmatchcase(names[at], segment)}
        if len(names) in reached:
            return True
    return False


def _contains(outer: Segments, inner: Segments) -> bool:
    folder = outer[:-1]
    return outer == inner or (outer[-1] == _ANY_DEPTH and inner[: len(folder)] == folder)


def _patterns(globs: Iterable[str]) -> list[Segments]:
    # A row from the sqlite3 shell was never checked.
    alternatives = (each for glob in list(globs)[:MAX_GLOBS] for each in _alternatives(glob[:MAX_GLOB_CHARS]))
    return [_segments(each) for each in alternatives]


def _alternatives(glob: str) -> list[str]:
    """The globs that its braces stand for. It stops soon after there are too many."""
    found = [""]
    for position, part in enumerate(_BRACES.split(glob)):
        choices = part.split(",") if position % 2 else [part]
        found = [start + choice for start in found for choice in choices][: _MOST_ALTERNATIVES + 1]
    return found


def _segments(glob: str) -> Segments:
    segments = tuple(segment for segment in glob.split("/") if segment not in ("", ".")) or (_ANY_DEPTH,)
    last = segments[-1]
    if _WILDCARD.search(last):
        return segments if "/" in glob or last == _ANY_DEPTH else (_ANY_DEPTH, last)
    return (*segments, _ANY_DEPTH)


@lru_cache(maxsize=1024)
def _meet(first: Segments, second: Segments) -> bool:
    @cache
    def meet(i: int, j: int) -> bool:
        if i == len(first) or j == len(second):
            return all(segment == _ANY_DEPTH for segment in (*first[i:], *second[j:]))
        if _ANY_DEPTH in (first[i], second[j]):
            return meet(i + 1, j) or meet(i, j + 1)
        return _names_meet(first[i], second[j]) and meet(i + 1, j + 1)

    return meet(0, 0)


def _names_meet(first: str, second: str) -> bool:
    """Whether one name may match both. Two patterns are told apart only by how they begin and end."""
    ours, theirs = _WILDCARD.split(first), _WILDCARD.split(second)
    if len(ours) == 1 or len(theirs) == 1:
        return first == second or fnmatchcase(first, second) or fnmatchcase(second, first)
    begin_alike = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    return begin_alike and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))
