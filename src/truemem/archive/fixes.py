"""Errors that were met before, and what was run or changed until the command passed."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truemem.archive.failures import comparable, holds_whole
from truemem.archive.reading import ArchiveView
from truemem.store.archive import PastConversation, PastTurn
from truemem.turns import Role

_MOST_SIGHTINGS = 30
_MOST_TURNS_TO_A_FIX = 120
#: These look at things, and so fix nothing, unless their output is sent to a file.
_LOOKING = (
    *("cat", "cd", "diff", "echo", "find", "grep", "head", "less", "ls", "nl", "pwd", "rg", "sed -n", "tail", "tree"),
    *("wc", "which", "git diff", "git log", "git show", "git status"),
)
#: These change only how much is printed. Alone, `-v` may ask for the version.
_VERBOSITY = frozenset({"2>&1", "-q", "-v", "-vv", "--quiet", "--verbose"})
_CHANGE_OF_FOLDER = re.compile(r"""\s*cd\s+("[^"]*"|'[^']*'|[^\s;&]+)\s*(?:&&|;)""")


class Fix(NamedTuple):
    conversation: PastConversation
    failure: PastTurn
    #: The commands that did not fail and the files that were changed, in order.
    steps: list[PastTurn]


def sightings(view: ArchiveView, errors: Sequence[str], besides: str) -> Iterator[tuple[PastConversation, PastTurn]]:
    """The turns of other conversations that met one of these errors, newest first."""
    text = "\n".join(map(comparable, errors))
    for turn in view.archive.with_error_in(text, view.projects, _MOST_SIGHTINGS) if errors else ():
        conversation = view.conversation(turn.conversation)
        if holds_whole(text, turn.error or "") and conversation and conversation.session != besides:
            yield conversation, turn


def fix_after(view: ArchiveView, conversation: PastConversation, failure: PastTurn) -> Fix | None:
    """What came between a failure and that command's passing. None if it never passed, or passed by itself."""
    # Two commands that are kept in part may have differed in the rest.
    if failure.role is not Role.COMMAND or "…" in failure.text:
        return None
    root = str(view.op.project.root) if view.op.project else ""
    command = _spelling(failure.text, root)
    steps: dict[str, PastTurn] = {}
    may_have_passed = False
    for turn in view.archive.turns(failure.id + 1, conversation.span[1], _MOST_TURNS_TO_A_FIX):
        if turn.role is Role.USER and may_have_passed:
            return None  # What follows is likely to be other work.
        if turn.role is Role.FILE:
            steps.setdefault(turn.text, turn)
        if turn.role is not Role.COMMAND:
            continue
        if _spelling(turn.text, root) == command:
            if turn.status == 0:
                return Fix(conversation, failure, list(steps.values())) if steps else None
            if turn.status and turn.error == failure.error:
                return None  # These steps did not help. The later failure has its own.
        elif task_of(turn.text) == task_of(failure.text):
            # Another option or folder may skip what failed, and a pipe hides the exit status.
            may_have_passed = not turn.status
        elif not turn.status and not _only_looks(turn.text):
            steps.setdefault(turn.text, turn)
    return None


def task_of(line: str) -> list[str]:
    """The words of a command, less its options, a leading `cd`, and where its output goes."""
    if change := _CHANGE_OF_FOLDER.match(line):
        line = line[change.end() :]
    command = re.split(r"\d?[|>]", line, maxsplit=1)[0]
    return [word for word in command.split() if not word.startswith("-")]


def _spelling(line: str, root: str) -> list[str]:
    """The words of a command, less those that cannot change whether it passes."""
    change = _CHANGE_OF_FOLDER.match(line)
    if change and change[1].strip("\"'").rstrip("/") == root:
        line = line[change.end() :]
    words = line.split()
    return words if words[1:] == ["-v"] else [word for word in words if word not in _VERBOSITY]


def _only_looks(line: str) -> bool:
    commands = line.replace("&&", "|").replace(";", "|").replace("2>", "").split("|")
    starts = tuple(f"{program} " for program in _LOOKING)
    return all(f"{command.strip()} ".startswith(starts) and ">" not in command for command in commands)
