"""The error lines in a command's output or in a message, and the form in which one error is compared with another."""

import re

_MOST_LINES = 4
_LINE_CHARS = 240
_READ_CHARS = 20_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_IN_OUTPUT = re.compile(
    r"(?i)error|exception|fatal|panic|fail|\bERR\b|not found|no such|denied|refused|cannot|can't|could not|couldn't"
    r"|unable to|undefined|unknown|unrecogni[sz]ed|invalid|missing|timed out|no module|no rule|does not exist"
    r"|conflict"
)
#: In prose, only what a program prints counts.
_IN_PROSE = re.compile(
    r"\b(?:\w{0,60}(?:Error|Exception)|[Ee]rror(?: TS\d+|\[\w+\])?|ERROR|[Ff]atal|FATAL|panic): \S|\bERR! \S"
)
#: These quote code, lead up to the error, or are remarks that a run that passes prints too.
_NOT_THE_ERROR = re.compile(
    r"Traceback |File \"|at \S|raise |throw |except\b|assert |[=_]{3}|(?:\d+ )?\||[<>#+-]|//"
    r"|(?:\S+ ){0,3}\W?(?:(?i:warn|warning|note|hint)[:\]]|\w+Warning:|WARN|INFO|DEBUG|PASSED)|npm warn"
)
#: Programs indent the code that they quote. So an indented line must begin as an error does.
_INDENTED_ERROR = re.compile(r"[\w.]{0,80}(?:Error|Exception): [^=]*$|(?:ERROR:|Cannot|Could not|Unable to) ")
#: A count of errors, an exit status, or words that only introduce what follows.
_SUMMARY = re.compile(r"(?<!\S)\d+ (?:errors?|failed|failures?)(?![\w:])|exit (?:code|status)|exited with|:$")
#: A frame of a Python or JavaScript stack, and what marks one as a library's.
_FRAME = re.compile(r'File ".+", line \d|at \S.*:\d+:\d+\)?$')
_LIBRARY = re.compile(r"(?i)[/\\](?:site-packages|dist-packages|node_modules|lib[/\\]python[\d.]*)[/\\]|node:|<frozen ")
#: The cause of these lies outside the code, so it does not matter which code meets it.
_FROM_OUTSIDE = re.compile(r"(?i)not found|no such|no module|cannot find|denied|refused|in use")
_FOLDERS = re.compile(r"(?<![\w.@/-])(?:[a-z]:)?[/\\](?:([\w.@-]+[/\\]))+")
_VARYING = re.compile(
    r"^(?:e {2,}|\[?[\d:.tz /-]{8,}\]? )|\[ *\d+%\]$"  # pytest's margins, a log's time
    r"|(?<=[a-z])(?:(?<=\.\w)|(?<=\.\w\w)|(?<=\.\w{3})|(?<=\.\w{4}))(?::\d+){1,2}|\(\d+,\d+\)|\bline \d+"  # positions
    r"|\b(?:0x[0-9a-f]+|[0-9a-f]{7,})\b|\bpid:? \d+"  # addresses and hashes
    r"|\b\d+(?:\.\d+)? ?m?s\b|\b\d{4}-\d\d-\d\d[t ][\d:._]+"  # durations and times
)
_GENERIC = frozenset(
    "a an and at build code command err error errors exit exited fail failed failure failures fatal found in make "  # noqa: SIM905
    "npm non of passed pnpm process run script skipped status suites task test tests the this total warning warnings "
    "with yarn zero".split()
)


def error_lines(output: str) -> list[str]:
    """The first lines of a failed command's output that tell what went wrong, and where, if that matters."""
    lines = _lines(output)
    found = _signalled(lines)
    errors = list(filter(_is_specific, found))
    if not errors:
        return found[:1]
    place = [] if any(map(_FROM_OUTSIDE.search, errors)) else _own_frame(lines)
    return [*errors[: _MOST_LINES - len(place)], *place]


def errors_in_output(output: str) -> list[str]:
    """The first lines that tell what went wrong. Empty if none does."""
    return list(filter(_is_specific, _signalled(_lines(output))))[:_MOST_LINES]


def recurs_in(kept: str, text: str) -> bool:
    """Whether a text holds every error line that was kept of a failure. Unlike errors often share their first."""
    lines = _lines(text)
    lines = [line for line in lines if not _FRAME.match(line.lstrip())] + _own_frame(lines)
    plain = "\n".join(map(comparable, lines))
    return all(holds_whole(plain, comparable(line)) for line in kept.splitlines())


def holds_whole(text: str, error: str) -> bool:
    """Whether an error is in a text and ends there as it did: "no module x" is not "no module xyz"."""
    return any(f"{error}{stop}" in f"{text}\n" for stop in "\n '\"?,)")


def errors_in_prose(text: str) -> list[str]:
    """The errors that a message quotes, each from its first telling word."""
    if not any(sign in text for sign in ("rror", "xception: ", "ERR", "atal: ", "FATAL", "panic: ")):
        return []
    found = (line[match.start() :] for line in _lines(text) if (match := _IN_PROSE.search(line)))
    return [line for line in found if _is_specific(line)][:_MOST_LINES]


def error_key(lines: list[str]) -> str | None:
    """What stays the same of the first error when it happens again."""
    return next((comparable(line) for line in lines if _is_specific(line) and not _FRAME.match(line)), None)


def comparable(line: str) -> str:
    line = line.strip().lower()
    # A file that is missing is told from others of its name by the folder that it should be in.
    line = _FOLDERS.sub(r"\1" if "no such file" in line else "", line)
    return " ".join(_VARYING.sub("", line).replace("`", "'").split()).strip(" .'\"")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _READ_CHARS:
        text = f"{text[:_READ_CHARS]}\n{text[-_READ_CHARS:]}"
    return [line.rstrip()[:_LINE_CHARS] for line in without_colour(text).splitlines() if line.strip()]


def _signalled(lines: list[str]) -> list[str]:
    """The lines that speak of an error. One in a program's own form for errors goes before one that has such a word."""
    found = []
    for line in filter(_IN_OUTPUT.search, lines):
        text = line.lstrip()
        is_code = line.startswith(("  ", "\t")) and not _INDENTED_ERROR.match(text)
        if not (is_code or _NOT_THE_ERROR.match(text)):
            found.append(text)
    found.sort(key=lambda line: not _IN_PROSE.search(line))
    return list(dict.fromkeys(found))[:100]


def _own_frame(lines: list[str]) -> list[str]:
    """The innermost frame of a stack that is not a library's, if there is one."""
    frames = [line for line in map(str.lstrip, lines) if _FRAME.match(line) and not _LIBRARY.search(line)]
    # Python prints it last, and JavaScript first.
    return frames[-1:] if frames and frames[0].startswith("File") else frames[:1]


def _is_specific(line: str) -> bool:
    """Whether it says more than that something failed. A path counts as one word, and a tag in brackets as none."""
    plain = comparable(line)
    if _SUMMARY.search(plain):
        return False
    words = {word.strip(":,.!()") for word in re.sub(r"\[.*?\]", "", plain).split() if re.search(r"[^\W\d_]", word)}
    return len(words - _GENERIC) >= 2
