"""Where and how long a statement holds, from its own words and the rest of its message.

A statement is global only on evidence: it says so, or all its words are general ones and nothing ties it to a place.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from truemem.capture import ties
from truemem.capture.clauses import is_question, is_strong, without_joint
from truemem.capture.days import Limit, find_limit, kind_with_limit
from truemem.capture.globs import Target, find_targets
from truemem.capture.lexicon import lexicon_of
from truemem.capture.parsing import ParsedText
from truemem.models import PERSONAL_KINDS, RULE_KINDS, Kind, Reach, Scope, Statement

_LONGEST_PLAIN_WORDS = 30
_UNKNOWN_IN_A_LESSON = 3
#: A remark such as "this goes for all projects" has at most so many words of its own.
_REMARK_WORDS = 3


class Setting(NamedTuple):
    """The rest of a statement's message. Every text in it is marked by its lexicon."""

    #: Headings and lead-ins. What they say holds for the statement.
    leads: Sequence[ParsedText] = ()
    #: The clauses next to it.
    neighbours: Sequence[ParsedText] = ()
    #: Other clauses near it.
    others: Sequence[ParsedText] = ()
    #: Why the message is not a plain one, or "".
    clutter: str = ""
    #: Why the clause is not a plain rule, or "".
    weakness: str = ""
    requested: bool = False


class Placement(NamedTuple):
    kind: Kind
    reach: Reach
    #: The evidence, in words for the user.
    reason: str
    paths: tuple[str, ...]
    until: date | None
    #: Words that limit it in time and give no last day.
    open_limit: str

    def applied_to(self, statement: Statement) -> Statement:
        scope = Scope.GLOBAL if self.reach in (Reach.EVERYWHERE, Reach.GENERAL) else Scope.PROJECT
        return replace(statement, kind=self.kind, scope=scope, reach=self.reach, paths=self.paths, until=self.until)


def place(clause: ParsedText, kind: Kind, setting: Setting, today: date) -> Placement:
    """Where and how long a marked clause holds."""
    kind = kind_with_limit(clause, kind, today)
    remarks = [text for text in setting.neighbours if _is_remark(text, today)]
    setting = setting._replace(leads=[*setting.leads, *remarks])
    targets = find_targets(clause, kind)
    skipped = {at for target in targets for at in range(target.start, target.end)}
    if kind is Kind.LEARNING:
        # When a lesson was learnt, and of which part or version of a tool, say nothing about where it holds.
        skipped |= clause.covered("when.today") | ties.parts_of_a_tool(clause)
    for lead in setting.leads:
        targets = targets or find_targets(lead, kind)
    limit = _limit(clause, kind, setting, today)

    if words := _everywhere(clause, setting, skipped):
        reach, reason = Reach.EVERYWHERE, f"global, since it says “{words}”"
        targets = [target for target in targets if not target.is_folder]
    else:
        reach, reason = _reach(clause, kind, setting, _bound(targets, limit), skipped)
    paths = tuple(dict.fromkeys(glob for target in targets for glob in target.globs))
    if paths:
        reason += f"; only for {', '.join(paths)}"
    if limit and limit.until:
        return Placement(kind, reach, f"{reason}; until {limit.until}", paths, limit.until, "")
    return Placement(kind, reach, reason, paths, None, limit.wording if limit else "")


def _is_remark(text: ParsedText, today: date) -> bool:
    """Whether it says only where or how long, and so is about the words beside it: "Just for today."."""
    if is_question(text) or any(is_strong(hit.name) and hit.name != "cues.lasting" for hit in text.hits):
        return False
    said = text.covered("where.projects", "where.anywhere")
    if limit := find_limit(text, Kind.CONSTRAINT, today):
        said.update(range(limit.start, limit.end))
    if not said or text.opens_with("doubt.task"):
        return False
    said |= text.covered("where.pointing", "where.remark", "grammar.fillers", "when.fill", "skip.this_turn")
    small = lexicon_of(text).small
    rest = [word for at, word in enumerate(text.folded, text.start) if at not in said and word not in small]
    # What is left of a Chinese, Japanese or Korean remark is a few characters of grammar.
    return len(rest) <= _REMARK_WORDS and all(word >= "\u3005" for word in rest)


def _limit(clause: ParsedText, kind: Kind, setting: Setting, today: date) -> Limit | None:
    if limit := find_limit(clause, kind, today):
        return limit
    if clause.find("cues.lasting"):
        return None
    for lead in setting.leads:
        if limit := find_limit(lead, kind, today):
            return limit
    if kind in RULE_KINDS and kind is not Kind.PREFERENCE:
        # After "there is a freeze until Friday", a rule may or may not end with the freeze.
        for neighbour in setting.neighbours:
            limit = find_limit(neighbour, Kind.SEMANTIC, today)
            if limit and limit.until and not (limit.bare and _is_task(neighbour)):
                return limit._replace(until=None)
    return None


def _everywhere(clause: ParsedText, setting: Setting, skipped: set[int]) -> str:
    """The words that say that it is for all projects."""
    if words := ties.all_projects(clause):
        return words
    # Under "for all projects:", an item that names a place is an exception. The lead's own sentence is not.
    names_a_place = ties.named_place(clause)
    for lead in setting.leads:
        if (words := ties.all_projects(lead)) and (not names_a_place or clause.text.strip() in lead.text):
            return words
    if names_a_place:
        return ""
    # In a brief, or beside "this repo", "everywhere" means all over the project.
    words = next(filter(None, map(ties.anywhere, (clause, *setting.leads))), "")
    if not words or setting.clutter or any(map(ties.named_place, (*setting.leads, *setting.neighbours))):
        return ""
    if setting.requested:
        return words
    # So it does in "use the Acme logger everywhere".
    is_tied = ties.find_tie(clause, skipped) or _tie_around(setting)
    return "" if is_tied or any(doubt.is_name for doubt in ties.find_doubts(clause, skipped)) else words


def _bound(targets: list[Target], limit: Limit | None) -> str:
    """The folder or the time limit that keeps it in the project."""
    for target in targets:
        if target.is_folder:
            return "a folder"
    return f"“{limit.wording}”" if limit else ""


def _reach(clause: ParsedText, kind: Kind, setting: Setting, bound: str, skipped: set[int]) -> tuple[Reach, str]:
    for text in (clause, *setting.leads):
        if (words := ties.package(text)) and bound != "a folder":
            return Reach.PACKAGE, f"for one package, since it says “{words}”"
    if bound:
        return Reach.PROJECT, f"for this project, since it is limited by {bound}"
    if words := ties.find_tie(clause, skipped):
        return Reach.PROJECT, f"for this project, tied by “{words}”"
    if words := _tie_around(setting):
        return Reach.PROJECT, f"for this project, tied by “{words}” in the same message"
    if setting.requested:
        for text in (clause, *setting.leads):
            if text.find("scope.global"):
                return _requested_always(clause, setting, skipped)
    if kind not in PERSONAL_KINDS:
        return Reach.PROJECT, "for this project, like any decision, fact or event"
    if doubt := _doubt(clause, kind, setting, skipped):
        return Reach.DOUBTFUL, f"for this project, since {doubt}"
    if ties.find_doubts(clause, skipped):
        return Reach.GENERAL, "global, since it is a lesson about a well-known tool and nothing ties it to a place"
    return Reach.GENERAL, "global, since all its words are general and nothing ties it to a place"


def _tie_around(setting: Setting) -> str:
    for lead in setting.leads:
        if words := ties.find_tie(lead, _target_words(lead)):
            return words
    for text in (*setting.neighbours, *setting.others):
        if not _is_task(text):
            words = ties.find_tie(text, set())
        else:
            # "Can you fix the header?" is about this project, and says nothing about the rule beside it.
            words = ties.named_place(text) if text.find("scope.project") else ""
        if words:
            return words
    return ""


def _requested_always(clause: ParsedText, setting: Setting, skipped: set[int]) -> tuple[Reach, str]:
    """In a request, "always" is enough, unless something looks like the name of one of the project's things."""
    doubts = ties.find_doubts(clause, skipped)
    for text in (*setting.leads, *setting.neighbours):
        if not _is_task(text):
            doubts += ties.find_doubts(text, _target_words(text))
    for doubt in doubts:
        if doubt.is_name:
            return Reach.DOUBTFUL, f"for this project, since “{doubt.word}” may be something of its own"
    return Reach.GENERAL, "global, since the request says that it always holds and nothing ties it to a place"


def _doubt(clause: ParsedText, kind: Kind, setting: Setting, skipped: set[int]) -> str:
    """Why a statement with no tie is not shown to be general, or ""."""
    if setting.requested:
        return "the request has no global word"
    if setting.clutter or setting.weakness:
        return setting.clutter or setting.weakness
    if clause.size > _LONGEST_PLAIN_WORDS:
        return "it is too long to be a plain rule"
    doubts = ties.find_doubts(clause, skipped)
    if kind is Kind.LEARNING and len(doubts) <= _UNKNOWN_IN_A_LESSON and ties.is_about_a_tool(clause, skipped):
        # No vocabulary covers all that a tool does, so here only the name of something else is a doubt.
        doubts = [doubt for doubt in doubts if doubt.is_name]
    if doubts:
        return f"“{doubts[0].word}” is not a word known to be general"
    for text in (*setting.leads, *setting.neighbours, *setting.others):
        if not _is_task(text) and (doubts := ties.find_doubts(text, _target_words(text))):
            return f"“{doubts[0].word}” in the same message is not a word known to be general"
    return ""


def _target_words(text: ParsedText) -> set[int]:
    targets = find_targets(text, Kind.CONSTRAINT)
    return {at for target in targets if not target.is_folder for at in range(target.start, target.end)}


def _is_task(text: ParsedText) -> bool:
    """Whether it asks for something to be done or answered now."""
    if text.find("requests.remember") or any(is_strong(hit.name) for hit in text.hits):
        return False
    if lexicon_of(text).head_final and text.find("doubt.task"):
        return True  # The verb comes last.
    return is_question(text) or without_joint(text).opens_with("doubt.task")
