"""A request about memories alone: rivals, candidates, near repeats, and guesses that something is global.

The global memories have requests of their own, which hold no text from a conversation or a project.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from truemem.compare import compare, is_negative
from truemem.context.render import tokens
from truemem.errors import InputError, ModelError
from truemem.memories import edit, query
from truemem.memories.operation import Operation
from truemem.memories.save import Authority, SaveRequest, save
from truemem.memories.similar import find_similar
from truemem.memories.strength import with_rivals
from truemem.models import Author, EventAction, Filters, Reach, Record, Relation, Scope, Statement, Status
from truemem.projects.registry import project_with_key
from truemem.reflection import prompts
from truemem.reflection.prompts import MOST_MEMORIES, Shown, is_guessed_global, shown_text
from truemem.reflection.replies import Proposed, Result, require_quote, result_of
from truemem.text.terms import terms
from truemem.text.times import EPOCH
from truemem.triggers.patterns import MAX_PATTERNS

_NEAREST = 4
_MADE = (EventAction.STORED, EventAction.CONFIRMED)
#: Two memories with this share of their words in common may say the same.
_CLOSE = 0.3
_TOKENS_FOR_FIELDS = 25
#: Numbers, paths, identifiers, and capitals inside a sentence.
_NAME = re.compile(r"\S*(?:\d|\w[./_]\w)\S*|(?<=\s)[A-Z]\w+|`[^`]+`")


class Tidying:
    #: Any host's model will do.
    host = ""
    messages = ()

    def __init__(self, scope: str | None, records: Sequence[Record]) -> None:
        self._scope, self.records = scope, records
        self.project = project_with_key(scope)
        self._shown: Shown

    def estimate(self) -> int:
        own = sum(tokens(shown_text(record)) + _TOKENS_FOR_FIELDS for record in self.records)
        return tokens(prompts.instructions("memories")) + own

    def prompt(self, op: Operation) -> str:
        now = op.db.records.get_many(record.id for record in self.records).values()
        self._shown = Shown(op, [each for each in now if each.status in (Status.ACTIVE, Status.CANDIDATE)], self._scope)
        return prompts.about_memories(self._shown)

    def begin(self, op: Operation, proposals: Sequence[Proposed]) -> None:
        pass

    def carry_out(self, op: Operation, proposal: Proposed) -> Result:
        alone = {"confirm": self._confirm, "drop": _drop, "narrow": _narrow}
        in_pairs = {"merge": _merge, "retire": _retire, "keep": _keep}
        if proposal.do not in (*alone, *in_pairs):
            raise ModelError("a proposal names an unknown action")
        record = self._shown.find(op, proposal.id)
        require_quote(proposal.quote, shown_text(record))
        other = self._shown.find(op, proposal.other) if proposal.do in in_pairs else None
        if lock := self._shown.lock(op, record):
            raise InputError(lock)
        if proposal.do != "drop":
            refuse_under_review(op)
        if other is None:
            return alone[proposal.do](op, record)._replace(quote=proposal.quote)
        if record.id == other.id or not (record.is_active and other.is_active):
            raise InputError("that takes two active memories")
        is_from_a_model = any(
            each.source == prompts.SOURCE and each.action in _MADE for each in op.db.history.of(other.id)
        )
        if self._scope is None and proposal.do != "keep" and is_from_a_model:
            raise InputError(f"reflection made {other.short_id}, so no global memory gives way to it")
        result = in_pairs[proposal.do](op, record, other, not self._shown.lock(op, other))
        return result._replace(quote=proposal.quote, others=(other,))

    def finish(self, op: Operation) -> None:
        now = op.db.records.get_many(record.id for record in self.records).values()
        # A global memory that is only beside a project's has not had its own turn.
        mark_tidied(op, [record for record in now if _scope_of(record) == self._scope])

    def _confirm(self, op: Operation, record: Record) -> Result:
        """It stays in its project, as a candidate's words may be anyone's."""
        _require_candidate(record)
        similar = find_similar(op, record.text, op.project_key, op.now)
        for other in (*similar.conflicts, *similar.rivals):
            if lock := self._shown.lock(op, other):
                raise InputError(f"it may go against a memory, and {lock}")
        statement = Statement(record.text, record.kind, Scope.PROJECT, 0.8, sure=True, signals=2, reach=Reach.PROJECT)
        statement = edit.limited(statement, record.paths, record.commands, record.until, op.now)
        change = op.new_change(prompts.SOURCE, at=record.said_at, number=op.change.number)
        request = SaveRequest(statement, Authority.AGENT, confirms=record, confirmer="agent", late=True)
        return result_of(op, save(op._replace(change=change), request), "")


def open_questions(op: Operation, scope: str | None, *, since: datetime | None, again: bool) -> Iterator[Tidying]:
    """Requests for the memories of a project, or the global ones, that may need a decision and have not been shown."""
    batch: dict[str, Record] = {}
    asked: set[str] = set()
    for record in list(query.scan(op, Filters((Status.ACTIVE, Status.CANDIDATE), project=scope))):
        is_due = _scope_of(record) == scope and record.id not in asked and record.updated_at >= (since or EPOCH)
        if not is_due or (not again and op.db.fingerprints.was_seen(*_state(record), EPOCH)):
            continue
        group = _with_partners(op, record)
        if len(batch) + len(group) > MOST_MEMORIES:
            yield Tidying(scope, list(batch.values()))
            batch = {}
        batch |= {each.id: each for each in group}
        asked |= {each.id for each in group if not each.rivals}
    if batch:
        yield Tidying(scope, list(batch.values()))


def mark_tidied(op: Operation, records: Iterable[Record]) -> None:
    for record in records:
        op.db.fingerprints.mark_seen(*_state(record), op.now, change=None, lasting=record.is_active)


def refuse_under_review(op: Operation) -> None:
    if op.settings.review_all:
        raise InputError("reviewAll is on")


def _state(record: Record) -> tuple[str, str]:
    return f"tidied {record.id}", " ".join([record.text, *record.rivals])


def _scope_of(record: Record) -> str | None:
    """A candidate is the business of the project where it was said. "" is nobody's."""
    return record.project or record.origin or "" if record.status is Status.CANDIDATE else record.project


def _with_partners(op: Operation, record: Record) -> list[Record]:
    """A memory and those that it must be judged beside, or nothing if there is no question about it."""
    if record.status is Status.CANDIDATE:
        return [] if record.proposed or op.is_lapsed(record) else [record]
    if not record.is_active:
        return []
    nearest = op.searcher.neighbours(record.text, project=record.project, limit=_NEAREST)
    close = op.db.records.get_many(each.id for each in nearest if each.id != record.id).values()
    partners = [other for other in close if other.project == record.project and _is_close(record, other)]
    partners += op.db.records.get_many(record.rivals[:_NEAREST]).values()
    partners = [other for other in partners if other.is_active and other.visible_in(record.project)]
    return [record, *partners] if partners or is_guessed_global(record) else []


def _is_close(first: Record, second: Record) -> bool:
    ours, theirs = set(terms(first.text)), set(terms(second.text))
    return len(ours & theirs) >= _CLOSE * max(1, len(ours | theirs))


def _require_candidate(record: Record) -> None:
    if record.status is not Status.CANDIDATE:
        raise InputError(f"{record.short_id} is not a candidate")


def _require_rivals(record: Record, other: Record) -> None:
    if other.id not in record.rivals and record.id not in other.rivals:
        raise InputError(f"{record.short_id} and {other.short_id} are not rivals")


def _drop(op: Operation, record: Record) -> Result:
    _require_candidate(record)
    op.db.metadata.add("rejected")
    return Result("dropped", record.text, "", op.change.retire(record, Status.FORGOTTEN))


def _narrow(op: Operation, record: Record) -> Result:
    if not is_guessed_global(record):
        raise InputError(f"{record.short_id} is not global by a guess")
    narrowed = record._replace(project=record.origin, reach=Reach.PROJECT)
    return Result("narrowed", record.text, "", op.change.update(record, narrowed, EventAction.EDITED))


def _merge(op: Operation, record: Record, other: Record, may_change_other: bool) -> Result:
    names = set(terms(" ".join(_NAME.findall(record.text))))
    differs = (
        compare(record.text, other.text).relation is Relation.CONFLICT
        or is_negative(record.text) != is_negative(other.text)
        or not (_is_close(record, other) and names <= set(terms(other.text)))
        or (record.project, record.paths, record.until) != (other.project, other.paths, other.until)
        or (record.is_rule and not other.is_rule)
        or not set(record.overrides) <= set(other.overrides)
    )
    commands = tuple(dict.fromkeys((*other.commands, *record.commands)))[:MAX_PATTERNS]
    if differs or (commands != other.commands and not may_change_other):
        raise InputError(f"{other.short_id} may not say all that it says")
    if commands != other.commands:
        op.change.update(other, other._replace(commands=commands), EventAction.REINFORCED)
    merged = op.change.retire(record, Status.SUPERSEDED, successor=other.id, reason="a model found them the same")
    return Result("merged", record.text, "", merged)


def _retire(op: Operation, record: Record, other: Record, may_change_other: bool) -> Result:
    _require_rivals(record, other)
    if other.said_at < record.said_at or (other.author is Author.AGENT and record.author is not Author.AGENT):
        raise InputError(f"{other.short_id} is not your later word")
    if other.until or other.paths != record.paths:
        raise InputError(f"{other.short_id} does not hold as long or as widely")
    reason = "a model found that they cannot both hold"
    return Result(
        "retired", record.text, "", op.change.retire(record, Status.SUPERSEDED, successor=other.id, reason=reason)
    )


def _keep(op: Operation, record: Record, other: Record, may_change_other: bool) -> Result:
    _require_rivals(record, other)
    for one, rival in ((other, record), (record, other)):
        if rival.id in one.rivals and (one is record or may_change_other):
            settled = with_rivals(one, tuple(id_ for id_ in one.rivals if id_ != rival.id))
            op.change.update(one, settled, EventAction.SETTLED)
    return Result("kept", record.text, "", record)
