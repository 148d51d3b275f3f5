"""A memory's triggers: those that it was given, and those that a command or a path in its words implies."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from truemem.compare import is_negative
from truemem.errors import InputError
from truemem.globs import as_globs
from truemem.models import RULE_KINDS, Record, Trigger
from truemem.triggers.patterns import as_patterns, longest_literal, words_of

_MOST_INFERRED = 12
#: These are commands even without backticks, when a subcommand or an option follows.
_PROGRAMS = "git|npm|pnpm|yarn|pip|uv|cargo|docker|kubectl|helm|terraform|prisma|alembic|gh|aws|gcloud|rm|chmod"
_SUBCOMMANDS = (
    "add|apply|checkout|clean|commit|compose|delete|deploy|destroy|install|merge|migrate|prune|publish|pull|push|rebase"
    "|reset|restore|rm|stash|system|tag|uninstall|update|upgrade"
)
_WRITTEN = re.compile(
    rf"`(?P<quoted>[^`]+)`|\b(?P<command>(?:{_PROGRAMS})(?: (?:{_SUBCOMMANDS})\b| --?[\w-]+| \.(?!\S))+(?: [/~.]\S*)?)"
    r"|(?<![\w/:.@*-])(?P<path>(?:[\w.*-]+/)+(?:[\w.*-]*[\w*])?|\.env\b(?!\.\w)|[\w-]+[.-]lock(?:\.json|\.yaml)?\b)"
)
#: After one of these, a clause has stopped saying what it bans.
_TURN = re.compile(
    r"[,;:](?=\s)|\.(?=\s+\S)|[，；。]|\s[-–—]\s"
    r"|\b(?=(?:instead of|rather than|without|before|after|unless|except|but) )"
)
_REJECTS = ("instead of ", "rather than ")
_CONDITIONS = ("without ", "before ", "after ", "unless ", "except ")
#: A ban that names a file holds a write to it only if it speaks of one.
_CHANGING = re.compile(
    r"(?i)\b(?:edit|modif|touch|chang|writ|overwrit|delet|remov|alter|updat|hand|manual)|[^\x00-\x7f]"
)


def triggers_of(record: Record) -> list[Trigger]:
    triggers = [_command(record, pattern, inferred=False, forbids=True) for pattern in record.commands]
    triggers += [_path(record, glob, inferred=False, forbids=True) for glob in record.paths]
    if record.kind in RULE_KINDS and not (record.commands or record.paths):
        triggers += list(dict.fromkeys(_inferred(record)))[:_MOST_INFERRED]
    return triggers


def _inferred(record: Record) -> Iterator[Trigger]:
    lowered = record.text.lower()
    if not (_WRITTEN.search(record.text) or _any_ban().search(lowered)):
        return
    for clause in _clauses(record.text):
        is_ban, changes = _is_ban(clause), bool(_CHANGING.search(clause))
        for found in _WRITTEN.finditer(clause):
            with suppress(InputError):
                yield from _written(record, found, forbids=is_ban, changes=changes)
        for words, patterns in _common_bans() if is_ban else ():
            if ban := words.search(clause.lower().replace("`", "").strip(" .!")):
                for pattern in patterns:
                    yield _command(record, pattern.format("", *ban.groups()), inferred=True, forbids=True)


def _clauses(text: str) -> list[str]:
    """The parts of a rule that each say what to do or what not to. Nothing in backticks parts them."""
    masked = re.sub(r"`[^`]+`", lambda quoted: "x" * len(quoted[0]), text)
    cuts = [0, *(turn.end() for turn in _TURN.finditer(masked)), len(text)]
    return [text[start:end].strip(" ,;:") for start, end in pairwise(cuts)]


def _is_ban(clause: str) -> bool:
    lowered = clause.lower()
    if lowered.startswith(_CONDITIONS):
        return False
    return lowered.startswith(_REJECTS) or is_negative(re.sub(r"`[^`]+`", "code", clause))


def _written(record: Record, found: re.Match[str], *, forbids: bool, changes: bool) -> Iterator[Trigger]:
    text = found["quoted"] or found["command"] or found["path"]
    is_file = " " not in text and bool(re.search(r"/|\.\w+$", text))
    if is_file:
        [glob] = as_globs(text)
        # A file's bare name means it in any folder.
        yield _path(
            record, glob if "/" in glob or "*" in glob else f"**/{glob}", inferred=True, forbids=forbids and changes
        )
    if not found["path"] and re.fullmatch(r"[a-z./][\w./-]*(?: .*)?", text) and (not is_file or text.endswith(".sh")):
        [pattern] = as_patterns(text)
        yield _command(record, pattern, inferred=True, forbids=forbids)


def _command(record: Record, pattern: str, *, inferred: bool, forbids: bool) -> Trigger:
    return Trigger(record.id, pattern, longest_literal(words_of(pattern)), False, inferred, forbids)


def _path(record: Record, glob: str, *, inferred: bool, forbids: bool) -> Trigger:
    return Trigger(record.id, glob, longest_literal([glob]), True, inferred, forbids)


@cache
def _common_bans() -> list[tuple[re.Pattern[str], list[str]]]:
    bans = tomllib.loads(Path(__file__).with_name("common_bans.toml").read_text("utf-8"))["ban"]
    return [(re.compile(ban["words"]), ban["commands"]) for ban in bans]


@cache
def _any_ban() -> re.Pattern[str]:
    """A quick test for whether any common ban can apply, as few rules hold one."""
    return re.compile("push|verify|hook|reset|amend|rm -|np[mx]|yarn|bun|pip|poetry|conda|sudo")
