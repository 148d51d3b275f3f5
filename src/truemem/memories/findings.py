"""What an agent found out by working. It is sent as information, so it must be no order in disguise."""

import re
import zlib
from collections.abc import Iterator, Mapping

from truemem.capture import classify, extract
from truemem.memories.backing import addresses_in
from truemem.models import RULE_KINDS, Kind, Statement
from truemem.redact import redact

_LONGEST_LINE_CHARS = 2000
_LONGEST_UNQUOTED_WORDS = 16
# Compiled on first use, which most prompts never reach.
_SEPARATOR = r"&&|\|\||[;|\n]"
_REDIRECTION = r"\s\d?>>?\s?\S+"
_QUOTED = r"`+([^`]+)`+"
_LOOKS_LIKE_A_COMMAND = r"(?<!\S)(?:--?[A-Za-z]|\./\w|&&|\|(?!\S)|\$\()|\b(?:sudo|curl|wget|chmod)\s"
_FETCHING = r"(?<![\w./-])(?:curl|wget|gh|glab|lynx|w3m|httpie)\s"


def fetches(command: str) -> bool:
    """Whether a shell line may bring in text from outside the machine."""
    line = command[:_LONGEST_LINE_CHARS]
    is_local = "localhost" in line or "127.0.0.1" in line
    return any("://" in address for address in addresses_in(line)) or (
        not is_local and bool(re.search(_FETCHING, line))
    )


def command_digests(line: str) -> set[int]:
    """Hashes of a shell line and of each command in it, by which a finding that quotes one is recognised."""
    if len(line) > _LONGEST_LINE_CHARS:
        return set()
    line = redact(line)
    # After `a || b`, `a; b` or `a | b`, the exit status says nothing about `a`.
    parts = line.split("&&") if "||" not in line else []
    commands = [re.split(_SEPARATOR, part)[-1] for part in parts]
    return {_digest(command) for command in (line, *commands) if command.strip()}


def is_finding(statement: Statement, commands: Mapping[int, bool]) -> bool:
    """Whether it is a fact, a lesson or a command that worked. `commands` are those that ran, and if they passed."""
    passed, rest = _without_known_commands(statement.text, commands)
    if any(" " in span.strip() and not span[0].isupper() for span in re.findall(_QUOTED, rest)) or re.search(
        _LOOKS_LIKE_A_COMMAND, rest
    ):
        return False
    if any(passed):
        return statement.kind not in (Kind.CONSTRAINT, Kind.PREFERENCE)
    if passed or statement.kind in RULE_KINDS:
        return False
    # A rule is still one if the agent labels it a fact.
    return not any(found.kind in RULE_KINDS for found in (classify(statement.text), *extract(statement.text)))


def quotes_a_success(text: str, commands: Mapping[int, bool]) -> bool:
    return any(_without_known_commands(text, commands)[0])


def _without_known_commands(text: str, commands: Mapping[int, bool]) -> tuple[list[bool], str]:
    """Whether each command that the text quotes has passed, and the text without those."""
    passed = []
    for written in _possible_commands(text):
        command = written.strip("`")
        digests = [_digest(command)] if _digest(command) in commands else list(map(_digest, command.split("&&")))
        if written in text and all(digest in commands for digest in digests):
            passed.append(all(commands[digest] for digest in digests))
            text = text.replace(written, " ", 1)
    return passed, text


def _possible_commands(text: str) -> Iterator[str]:
    """What stands in backticks, and then each run of two or more other words, longest first."""
    yield from (quoted[0] for quoted in re.finditer(_QUOTED, text))
    words = re.sub(_QUOTED, "`", text).split()
    for length in range(min(len(words), _LONGEST_UNQUOTED_WORDS), 0, -1):
        for start in range(len(words) - length + 1):
            run = " ".join(words[start : start + length])
            if "`" not in run and (length > 1 or "/" in run):
                yield run
                yield run.strip("\"'(),;:").removesuffix(".").strip("\"')")


def _digest(command: str) -> int:
    return zlib.crc32(" ".join(re.sub(_REDIRECTION, "", command).split()).encode())
