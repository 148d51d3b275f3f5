"""A request about messages: which memories go with it, and what its proposals may do.

The model may have been talked round by something in the messages. So the checks here rest on the user's own words, and
nothing here changes a global memory, or makes one that capture does not also read as global.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import chain, zip_longest

from truemem.archive.policy import Policy
from truemem.arguments import optional_choice
from truemem.capture import classify, explain, read
from truemem.compare import compare
from truemem.context.render import tokens
from truemem.errors import InputError, ModelError
from truemem.memories import edit, query
from truemem.memories.backing import addresses_in
from truemem.memories.operation import Operation
from truemem.memories.placing import with_folders
from truemem.memories.save import Authority, SaveRequest, save
from truemem.memories.similar import find_similar
from truemem.models import EventAction, Filters, Intent, Kind, Reach, Record, Relation, Scope, Statement, Status
from truemem.redact import holds_personal_data
from truemem.reflection import prompts, tidying
from truemem.reflection.prompts import MOST_MEMORIES, SOURCE, Shown
from truemem.reflection.replies import Proposed, Result, require_quote, result_of
from truemem.reflection.unread import UnreadMessage, mark_read
from truemem.text.display import UNSAFE
from truemem.text.terms import terms
from truemem.text.times import local_day
from truemem.turns import CLOCK_SLACK

_NEAREST = 3
#: A message this short may name its subject only in the turn before.
_TERSE_CHARS = 80
_LONGEST_TEXT = 500
_CONFIDENCE, _DOUBTFUL_CONFIDENCE = 0.8, 0.5
#: The share of a memory's words that must come from the conversation.
_GROUNDED = 0.3
#: Two wordings of one statement have this share of the shorter one's words in common.
_SAME = 0.6
#: About one message in ten is lasting. A model that finds far more in a long run of them is not telling them apart.
_LONG_RUN, _TOO_MANY = 10, 0.7
_TOKENS_A_MEMORY, _REPLY_TOKENS_A_MESSAGE = 30, 10
_PLAIN_SENTENCES = 2
_NEVER_ACTIVE = (EventAction.CANDIDATE, EventAction.FORGOTTEN)


class Learning:
    def __init__(self, messages: Sequence[UnreadMessage]) -> None:
        self.messages, self.project, self.host = messages, messages[0].project, messages[0].host
        self._shown: Shown
        self._is_indiscriminate = False
        self._retired: list[Record] = []
        self._edited: list[tuple[str, datetime]] = []

    def estimate(self) -> int:
        """The tokens of the request and its reply."""
        memories = min(MOST_MEMORIES, _NEAREST * len(self.messages)) * _TOKENS_A_MEMORY
        own = sum(message.tokens + _REPLY_TOKENS_A_MESSAGE for message in self.messages)
        return tokens(prompts.instructions("messages")) + memories + own

    def prompt(self, op: Operation) -> str:
        self._erase_purged(op)
        queries = [
            each.text if len(each.text) > _TERSE_CHARS else f"{each.text} {each.before}" for each in self.messages
        ]
        nearest = [op.searcher.neighbours(text, project=op.project_key, limit=_NEAREST) for text in queries]
        # The best match of every message comes before the second best of any.
        ids = list(dict.fromkeys(found.id for found in chain(*zip_longest(*nearest)) if found))
        stored = op.db.records.get_many(ids)
        records = [stored[id_] for id_ in ids if id_ in stored and _may_be_shown(op, stored[id_])]
        self._shown = Shown(op, records[:MOST_MEMORIES], op.project_key)
        return prompts.about_messages(op, self._shown, self.messages)

    def begin(self, op: Operation, proposals: Sequence[Proposed]) -> None:
        self._erase_purged(op)
        sources = {proposal.message for proposal in proposals if proposal.do == "add"}
        self._is_indiscriminate = len(self.messages) >= _LONG_RUN and len(sources) > _TOO_MANY * len(self.messages)
        retired = Filters((Status.FORGOTTEN, Status.SUPERSEDED), project=op.project_key)
        self._retired = [old for old in query.scan(op, retired) if old.updated_at >= self.messages[0].at]
        self._edited = op.db.history.former_texts(op.project_key, self.messages[0].at)

    def carry_out(self, op: Operation, proposal: Proposed) -> Result:
        if proposal.do not in ("add", "drop") or not 1 <= (proposal.message or 0) <= len(self.messages):
            raise ModelError("a proposal names an unknown action or message")
        message = self.messages[(proposal.message or 0) - 1]
        require_quote(proposal.quote, message.text)
        change = op.new_change(SOURCE, session=message.session, at=message.at, number=op.change.number)
        op, said = op._replace(project=message.project, change=change), _Said(message, proposal.quote)
        if proposal.do == "drop":
            return self._drop(op, self._shown.find(op, proposal.id), said)
        old = self._shown.find(op, proposal.replaces) if proposal.replaces else None
        return self._add(op, _statement(op, proposal, said), old, said)

    def finish(self, op: Operation) -> None:
        mark_read(op, self.messages)
        # The model has seen these candidates with their conversations, which tidying would not show it.
        sessions = {message.session for message in self.messages}
        tidying.mark_tidied(op, [r for r in self._shown.records.values() if not r.is_active and r.session in sessions])

    def _erase_purged(self, op: Operation) -> None:
        """Something may have been purged since the messages were gathered, or while the model was thinking."""
        erase = Policy(op).erase
        self.messages = [
            each._replace(text=erase(each.text), before=erase(each.before), whole=erase(each.whole))
            for each in self.messages
        ]

    def _add(self, op: Operation, statement: Statement, old: Record | None, said: "_Said") -> Result:
        wanted_global = statement.scope is Scope.GLOBAL
        statement = _placed(op, statement, said)
        self._refuse_what_is_over(op, statement, old, said)
        similar = find_similar(op, statement.text, op.project_key, op.now, statement.paths).within(statement.paths)
        # What capture made of the same words.
        own = [record for each in said.statements for record in op.db.records.same_text(each.text, op.project_key)]
        same = [*similar.duplicates, *(record for record in own if _is_same(record.text, statement.text))]
        known = next((record for record in same if record.is_active and record != old), None)
        is_related = old and (said.names(old) or not _words(old.text).isdisjoint(_words(statement.text)))
        replaces = old if old and old.is_active and is_related else None
        if replaces and _fields(replaces) == _fields(statement):
            return Result("known", statement.text, said.quote, replaces)
        if known and not (replaces and not self._shown.lock(op, replaces)):
            return Result("known", statement.text, said.quote, known)

        touched = [*filter(None, [old]), *(each for each in (*similar.conflicts, *similar.rivals) if each.project)]
        lock = next(filter(None, (self._shown.lock(op, each) for each in touched)), "")
        if doubt := (lock and f"it may go against a memory, and {lock}") or self._doubt(op, statement, old, said):
            return _leave_candidate(op, statement, said, doubt)

        waiting = [each for each in (*filter(None, [old]), *own) if each.status is Status.CANDIDATE]
        confirms = next((each for each in waiting if not self._shown.lock(op, each)), None)
        if known:
            # All that is left to do is the replacement.
            statement = replace(statement, text=known.text, scope=Scope.PROJECT, paths=known.paths)
        request = SaveRequest(statement, Authority.AGENT, replaces=replaces, confirms=confirms, confirmer="agent")
        outcome = save(op, request._replace(late=True, may_change=lambda each: not self._shown.lock(op, each)))
        result = result_of(op, outcome, said.quote)
        if wanted_global and result.action == "added" and outcome.memory.project:
            return result._replace(reason="your words alone do not show that it is for all projects")
        return result

    def _refuse_what_is_over(self, op: Operation, statement: Statement, old: Record | None, said: "_Said") -> None:
        if statement.until and statement.until < op.today:
            raise InputError("its last day has passed")
        if old and old.is_active and said.is_older_than(old):
            raise InputError(f"you said {old.short_id} later")
        texts = [statement.text, *(each.text for each in said.statements)]
        was_edited = any(at >= said.at and _is_same(text, statement.text) for text, at in self._edited)
        if was_edited or any(op.db.fingerprints.has_tombstone(text, op.project_key) for text in texts):
            raise InputError("you forgot or edited it")
        for retired in self._retired:
            if retired.updated_at > said.at + CLOCK_SLACK or retired.status is Status.FORGOTTEN:
                is_alike = retired.updated_at >= said.at and _is_same(retired.text, statement.text)
                if is_alike and _stays_out(op, retired):
                    raise InputError(f"{retired.short_id} said so, and is {retired.status}")

    def _doubt(self, op: Operation, statement: Statement, old: Record | None, said: "_Said") -> str:
        """Why the user has to confirm it, or ""."""
        own = _words(statement.text)
        typed = own & _words(f"{said.typed} {old.text if old else ''}")
        borrowed = own & _words(said.message.before) - typed
        pasted = own & _words(said.message.text) - typed
        points_back = said.intent & Intent.SAVE or not all(each.stands_alone for each in said.statements)
        doubts = {
            "reviewAll is on": bool(op.settings.review_all),
            "the model found something in nearly every message": self._is_indiscriminate and not said.statements,
            "its words seem to be pasted or quoted": not said.is_typed or len(pasted) > len(typed),
            "it holds an address that you did not type": any(
                address.rstrip(".,)`") not in said.message.text for address in addresses_in(statement.text)
            ),
            "few of its words are from the conversation": len(typed | borrowed | pasted) < _GROUNDED * len(own),
            "its words are the agent's more than yours": len(borrowed) > len(typed) and not points_back,
            "it may say the opposite of your words": any(
                compare(statement.text, sentence).relation is Relation.CONFLICT for sentence in said.sentences
            ),
        }
        return next((doubt for doubt, applies in doubts.items() if applies), "")

    def _drop(self, op: Operation, old: Record, said: "_Said") -> Result:
        if lock := self._shown.lock(op, old):
            raise InputError(lock)
        if old.is_active:
            tidying.refuse_under_review(op)
            if said.is_older_than(old) or not said.is_typed or not said.takes_back(old):
                raise InputError(f"those words do not clearly take back “{prompts.shown_text(old)}”")
        return Result("dropped", old.text, said.quote, op.change.retire(old, Status.FORGOTTEN, quote=said.quote))


class _Said:
    """A quote, and what capture makes of it in its message."""

    def __init__(self, message: UnreadMessage, quote: str) -> None:
        self.message, self.quote, self.at = message, " ".join(quote.split()), message.at
        self.verdicts = explain(message.whole, today=local_day(message.at))
        own = [each for each in self.verdicts if _overlap(each.sentence, self.quote)]
        self.sentences = [each.sentence for each in own]
        self.statements = [each.statement for each in own if each.statement]
        typed = [each.statement.text if each.statement else "" for each in self.verdicts]
        typed += [each.sentence for each in self.verdicts if each.is_own]
        #: The message without what was pasted or quoted in it.
        self.typed = " ".join(typed)
        self.is_typed = any(_overlap(each, self.quote) for each in typed if each)

    @cached_property
    def intent(self) -> Intent:
        return read(self.message.whole).intent

    @property
    def is_plain(self) -> bool:
        """Whether the message leaves no room for pasted prose, which looks like typed prose."""
        is_short = len(self.verdicts) <= _PLAIN_SENTENCES and self.message.text == self.message.whole
        return is_short and all(each.is_own and each.layer != "question" for each in self.verdicts)

    def names(self, record: Record) -> bool:
        about = [*self.sentences, self.message.before if self.intent & Intent.FORGET else ""]
        return not _words(" ".join(about)).isdisjoint(_words(record.text))

    def is_older_than(self, record: Record) -> bool:
        return self.at + CLOCK_SLACK < record.said_at

    def takes_back(self, record: Record) -> bool:
        """Whether it speaks against a memory, or is all that capture had to go on when it stored that unasked."""
        if not self.names(record):
            return False
        if any(each.text == record.text for each in self.statements):
            return record.times_said == 1 and not any(each.explicit for each in self.statements)
        is_at_odds = compare(self.quote, record.text).relation in (Relation.CONFLICT, Relation.UNSURE)
        # To lose a rule is worse than to lose a fact.
        return is_at_odds or bool(self.intent & (Intent.CHANGE | Intent.FORGET)) or not record.is_rule


def _statement(op: Operation, proposal: Proposed, said: _Said) -> Statement:
    text = " ".join((proposal.text or "").split())
    if not _words(text) or len(text) > _LONGEST_TEXT or UNSAFE.search(text):
        raise ModelError(f"a proposal's text is not one plain statement of up to {_LONGEST_TEXT} characters")
    text = edit.memory_text(text)
    if holds_personal_data(text) or holds_personal_data(said.quote):
        raise InputError("it holds personal data")
    kind = Kind(proposal.kind) if proposal.kind in list(Kind) else classify(text).kind
    scope = optional_choice("scope", proposal.scope, Scope) or Scope.PROJECT
    statement = Statement(text, kind, scope, _CONFIDENCE, sure=True, signals=2, quote=said.quote, reach=Reach.PROJECT)
    return edit.limited(statement, proposal.paths, proposal.commands, proposal.until, said.at)


def _placed(op: Operation, statement: Statement, said: _Said) -> Statement:
    """A global memory is in the user's own words, and needs capture to read those as global too."""
    if statement.scope is Scope.GLOBAL:
        for own in said.statements if said.is_plain else ():
            is_global = own.scope is Scope.GLOBAL and own.stands_alone and _is_same(own.text, statement.text)
            if is_global and not _meets_a_global(op, own):
                commands = tuple(each for each in statement.commands if _words(each) <= _words(own.text))
                return replace(own, kind=statement.kind, confidence=_CONFIDENCE, sure=True, commands=commands)
        # The user's saying it in a second project makes it global.
        statement = replace(statement, scope=Scope.PROJECT, reach=Reach.DOUBTFUL)
    return with_folders(statement, said.message.project)


def _meets_a_global(op: Operation, statement: Statement) -> bool:
    similar = find_similar(op, statement.text, op.project_key, op.now)
    return any(old.project is None for old in (*similar.conflicts, *similar.rivals))


def _leave_candidate(op: Operation, statement: Statement, said: _Said, doubt: str) -> Result:
    """Its time to be confirmed begins now, however old the message is."""
    doubtful = replace(statement, scope=Scope.PROJECT, sure=False, confidence=_DOUBTFUL_CONFIDENCE)
    change = op.new_change(SOURCE, session=said.message.session, number=op.change.number)
    outcome = save(op._replace(change=change), SaveRequest(doubtful, Authority.AGENT, proposed=True))
    record = query.find_by_id(op, outcome.memory.id)
    return Result("known" if record.is_active else "candidate", statement.text, said.quote, record, reason=doubt)


def _stays_out(op: Operation, retired: Record) -> bool:
    """Whether a later word replaced it, or the user removed it. Undoing a whole run says nothing of one memory."""
    if retired.status is Status.SUPERSEDED:
        return True
    events = op.db.history.of(retired.id)
    if op.db.history.was_taken_back(retired):
        return not events[0].source.startswith(("backfill", SOURCE))
    # A model that dropped a candidate may only have lacked its message.
    return not (events and events[-1].source == SOURCE and all(each.action in _NEVER_ACTIVE for each in events))


def _may_be_shown(op: Operation, record: Record) -> bool:
    if record.status is Status.CANDIDATE:
        return (record.project or record.origin) == op.project_key and not op.is_lapsed(record)
    return op.current(record).is_active


def _fields(memory: Record | Statement) -> tuple[object, ...]:
    return memory.text, memory.kind, memory.scope, memory.paths, memory.until, memory.commands


def _words(text: str) -> set[str]:
    return set(terms(text))


def _overlap(sentence: str, quote: str) -> bool:
    first, second = (" ".join(each.split()).rstrip(".。!！") for each in (sentence, quote))
    return bool(first) and (first in second or second in first or _is_same(first, second))


def _is_same(first: str, second: str) -> bool:
    ours, theirs = _words(first), _words(second)
    return len(ours & theirs) >= _SAME * max(1, min(len(ours), len(theirs)))
