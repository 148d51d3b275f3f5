"""Answer the conversations that answer a question."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from truemem.archive.asking import points_at_past, subject_terms
from truemem.archive.periods import Period, find_period, read_period
from truemem.archive.reading import FOR_EVER, ArchiveView
from truemem.errors import InputError
from truemem.store.archive import PastConversation, PastTurn
from truemem.text.highlights import passage
from truemem.text.terms import terms
from truemem.text.times import local_day
from truemem.turns import Excerpt

if TYPE_CHECKING:
    from truemem.archive.ranking import Scores

EXCERPT_CHARS = 400
_END_CHARS = 2000
#: The weight of a word such as "decide", which is about the asking more than about the subject.
_ASKING_WEIGHT = 0.3


class Timespan(NamedTuple):
    """In milliseconds since the epoch, both ends included."""

    since: int = 0
    until: int = FOR_EVER


class Answer(NamedTuple):
    conversation: PastConversation
    turn: PastTurn
    excerpt: Excerpt
    #: The share of the question's terms, by their rarity, that this turn and its neighbours hold.
    coverage: float


class SearchResult(NamedTuple):
    found: list[Answer] = []  # noqa: RUF012 - never changed
    #: The terms to highlight.
    terms: frozenset[str] = frozenset()
    #: The time that the question named.
    period: Period | None = None
    #: Nothing matched in that time, so these are from others.
    is_elsewhen: bool = False


def timespan(since: object, until: object, now: datetime, *, prefix: str = "") -> Timespan:
    """Check what a caller gave as limits: each a moment, a day or a wording such as "last week".

    An error names a limit with `prefix` before it, which for a command is its dashes.
    """
    first = _moment(f"{prefix}since", since, now) if since else 0
    last = _moment(f"{prefix}until", until, now) if until else FOR_EVER
    if first > last:
        raise InputError(f"{prefix}since is later than {prefix}until")
    return Timespan(first, last)


def _moment(name: str, value: object, now: datetime) -> int:
    if isinstance(value, str) and ":" in value:
        with suppress(ValueError):
            value = datetime.fromisoformat(value.strip())
    if isinstance(value, datetime):
        return _milliseconds(value, now)
    period = read_period(value, local_day(now)) if isinstance(value, str) else None
    period = Period(value, value) if isinstance(value, date) else period
    if period is None:
        raise InputError(f'{name} must be a day such as 2026-03-05, or words such as "last week", not {value!r}')
    return _span_of(period, now)[name.endswith("until")]


def _span_of(period: Period, now: datetime) -> Timespan:
    first, last = datetime.combine(period.first, time.min), datetime.combine(period.last, time.max)
    return Timespan(_milliseconds(first, now), _milliseconds(last, now))


def _milliseconds(moment: datetime, now: datetime) -> int:
    if not 1971 < moment.year < 3000:
        return 0 if moment.year <= 1971 else FOR_EVER
    # As in `local_day`, a clock in UTC stands for the machine's own zone.
    zone = moment.tzinfo or (None if now.tzinfo == UTC else now.tzinfo)
    return int(moment.replace(tzinfo=zone).timestamp() * 1000)


def search(
    view: ArchiveView, question: str, span: Timespan, limit: int, *, besides: str = "", by_meaning: bool = True
) -> SearchResult:
    """The best turn of each matching conversation. A question with no subject gets the latest conversations."""
    question = question if len(question) <= 2 * _END_CHARS else f"{question[:_END_CHARS]} {question[-_END_CHARS:]}"
    period, rest = find_period(question, local_day(view.op.now))
    named = _span_of(period, view.op.now) if period else span
    narrow = Timespan(max(span.since, named.since), min(span.until, named.until))
    subject = subject_terms(rest)
    if not subject and (period or not rest.strip() or points_at_past(question)):
        return _without_subject(view, terms(rest), narrow, limit, besides)._replace(period=period)
    query = {term: 1.0 if term in subject or not subject else _ASKING_WEIGHT for term in terms(rest)}
    query |= dict.fromkeys(subject, 1.0)
    scores = _scores(view, query, rest if by_meaning else "")
    found = list(islice(_ranked(view, scores, narrow, besides, query), limit))
    if found or not period:
        return SearchResult(found, frozenset(query), period)
    # People misremember when, and a date may be what was talked about.
    query |= {term: 1.0 for term in terms(question) if term not in query}
    scores = _scores(view, query, question if by_meaning else "")
    found = list(islice(_ranked(view, scores, span, besides, query), limit))
    return SearchResult(found, frozenset(query), period, is_elsewhen=bool(found))


def _without_subject(view: ArchiveView, asking: list[str], span: Timespan, limit: int, besides: str) -> SearchResult:
    """The latest conversations, each by a turn that has a word such as "decide", or else by how it ended."""
    scores = _scores(view, dict.fromkeys(asking, 1.0), "")
    found: list[Answer] = []
    for conversation in view.latest(limit, *span, besides):
        if ids := view.archive.ids_between(conversation, *span):
            best = scores.best_turn(*ids) if scores else None
            said = [turn.id for turn in view.ends(conversation, ids[1]) if ids[0] <= turn.id]
            found += _answers(view, conversation, best[0] if best else (said or ids)[-1], 1, asking)
    return SearchResult(found, frozenset(asking))


def _scores(view: ArchiveView, query: dict[str, float], meaning: str) -> "Scores | None":
    from truemem.archive import ranking

    shelf, settings = view.shelf, view.op.settings
    if not len(shelf.ids):
        return None
    scores = ranking.score(view.archive, shelf, query)
    vector = view.op.searcher.embed(meaning) if meaning and settings.embeddings_enabled else None
    if vector is None:
        return scores
    from truemem.archive.meaning import with_meaning

    return with_meaning(view.archive, shelf, scores, settings.embedding_model, vector)


def _ranked(
    view: ArchiveView, scores: "Scores | None", span: Timespan, besides: str, query: dict[str, float]
) -> Iterator[Answer]:
    if scores is None:
        return
    shelf, seen = view.shelf, {besides}
    slots = ((scores.conversations > 0) & (shelf.ended >= span.since) & (shelf.began <= span.until)).nonzero()[0]
    # Of equal matches, the newer comes first.
    slots = slots[(-shelf.ended[slots]).argsort(kind="stable")]
    for slot in slots[(-scores.conversations[slots]).argsort(kind="stable")]:
        conversation = view.conversation(int(shelf.ids[slot]))
        if conversation is None or conversation.session in seen:
            continue
        is_inside = span.since <= conversation.began and conversation.ended <= span.until
        ids = conversation.span if is_inside else view.archive.ids_between(conversation, *span)
        if best := ids and scores.best_turn(*ids):
            seen.add(conversation.session)
            yield from _answers(view, conversation, *best, list(query))


def _answers(
    view: ArchiveView, conversation: PastConversation, turn_id: int, coverage: float, shown: list[str]
) -> Iterator[Answer]:
    for turn in view.archive.turns(turn_id, turn_id):
        whole = view.excerpt(conversation, turn)
        yield Answer(conversation, turn, replace(whole, text=passage(whole.text, shown, EXCERPT_CHARS)), coverage)
