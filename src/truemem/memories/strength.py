"""A memory's strength: how it starts, what a rehearsal adds, and how it ages. Pure, given the time."""

import math
import operator
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from truemem.models import DECAY_PER_DAY, Kind, Record, Statement, Status, Store

FADED_STRENGTH = 0.1
CANDIDATE_LIFE = timedelta(days=30)
_RECENCY_HALF_LIFE_DAYS = 7
_FREQUENCY_CEILING = 15
_LOG_CEILING = math.log(1 + _FREQUENCY_CEILING)
#: Beyond this an episode's life makes no difference to a list or a curve, and dates would overflow.
LONGEST_LIFE_DAYS = 36_500
_CURVE_POINTS = 120
_STRENGTH_SHARE = 0.25
PROMOTION_STRENGTH = 0.7
PROMOTION_TIMES_SAID = 3
#: Each signal closes this share of the gap to full importance.
_SIGNAL_GAIN = 0.35
_EXPLICIT_SIGNALS = 2
_REPEAT_GAIN = 0.15
_UTILITY_STEP = 0.3
_STRENGTH_FIELD = Record._fields.index("strength")


class Features(NamedTuple):
    recency: float
    frequency: float
    importance: float
    utility: float
    novelty: float
    confidence: float
    interference: float


WEIGHTS = Features(0.20, 0.15, 0.25, 0.20, 0.10, 0.10, -0.10)


def idle_days(record: Record, now: datetime) -> float:
    return max(0.0, (now - record.rehearsed_at).total_seconds() / 86_400)


def features(record: Record, now: datetime) -> Features:
    """The parts of a memory's strength."""
    return Features(*_feature_values(record, idle_days(record, now), record.utility))


def _feature_values(record: Record, idle: float, utility: float) -> tuple[float, ...]:
    recency = 0.5 ** (idle / _RECENCY_HALF_LIFE_DAYS)
    frequency = math.log(1 + record.frequency) / _LOG_CEILING if record.frequency < _FREQUENCY_CEILING else 1.0
    return recency, frequency, record.importance, utility, record.novelty, record.confidence, record.interference


def decays(record: Record) -> bool:
    return record.kind is Kind.EPISODIC and not record.pinned


def strength(record: Record, now: datetime, *, relevance: float | None = None) -> float:
    """A memory's strength at `now`. While ranking for a prompt, utility is its `relevance` to that prompt."""
    idle = idle_days(record, now)
    values = _feature_values(record, idle, record.utility if relevance is None else relevance)
    total: float = min(1.0, max(0.0, sum(map(operator.mul, WEIGHTS, values))))
    return total * math.exp(-DECAY_PER_DAY[record.store] * idle) if decays(record) else total


def by_usefulness(records: Iterable[Record], relevance: Mapping[str, float], now: datetime) -> list[Record]:
    """Sort matches, best first. Relevance leads, and strength decides between memories that match about equally."""

    def usefulness(record: Record) -> float:
        match = relevance[record.id]
        return (1 - _STRENGTH_SHARE) * match + _STRENGTH_SHARE * strength(record, now, relevance=match)

    return sorted(records, key=usefulness, reverse=True)


def as_of(record: Record, now: datetime, episodic_days: int) -> Record:
    """The record with its strength at `now`, and `decayed` if it is an episode whose time is up."""
    value = strength(record, now)
    if record.status is Status.ACTIVE and decays(record):
        faded = idle_days(record, now) >= episodic_days if record.store is Store.STM else value < FADED_STRENGTH
        if faded:
            return record._replace(strength=value, status=Status.DECAYED)
    # A prompt does this for every memory in its block, and `_replace` takes four times as long.
    fields: list[object] = list(record)
    fields[_STRENGTH_FIELD] = value
    return Record._make(fields)


class Curve(NamedTuple):
    """An episode's strength at even steps, from its last rehearsal to the day on which it fades."""

    strengths: list[float]
    life_days: int
    idle_days: float


def forgetting_curve(record: Record, now: datetime, episodic_days: int) -> Curve | None:
    """The curve of an episode that is fading or has faded, and None for any other memory."""

    def after(days: float) -> float:
        return strength(record._replace(rehearsed_at=now - timedelta(days=days)), now)

    if not decays(record) or record.status not in {Status.ACTIVE, Status.DECAYED}:
        return None
    life = min(episodic_days, LONGEST_LIFE_DAYS)
    if record.store is Store.LTM:
        life = next(day for day in range(1, LONGEST_LIFE_DAYS) if after(day) < FADED_STRENGTH)
    return Curve([after(life * step / _CURVE_POINTS) for step in range(_CURVE_POINTS)], life, idle_days(record, now))


def first_store(kind: Kind) -> Store:
    return Store.LTM if kind in {Kind.LEARNING, Kind.DECISION} else Store.STM


def importance(statement: Statement) -> float:
    signals = max(1, statement.signals)
    if statement.explicit:
        signals += _EXPLICIT_SIGNALS
    return 1 - (1 - _SIGNAL_GAIN) ** signals


def with_rivals(record: Record, rivals: tuple[str, ...]) -> Record:
    distinct = tuple(dict.fromkeys(rivals))
    return record._replace(rivals=distinct, interference=1 - 0.5 ** len(distinct))


def said_again(record: Record, statement: Statement, at: datetime, *, rehearsed: bool) -> Record:
    """The memory after a repeat. `rehearsed` means that this conversation has already counted, by recalling it."""
    repeated = record._replace(
        frequency=record.frequency if rehearsed else record.frequency + 1,
        times_said=record.times_said + 1,
        importance=1 - (1 - max(record.importance, importance(statement))) * (1 - _REPEAT_GAIN),
        confidence=1 - (1 - record.confidence) * (1 - statement.confidence / 2),
        created_at=min(record.created_at, at),
        said_at=max(record.said_at, at),
        rehearsed_at=max(record.rehearsed_at, at),
    )
    return _promoted(repeated, at)


def recalled(record: Record, relevance: float, at: datetime) -> Record:
    # Passing the relevance floor is already evidence of use, so the scale starts at the neutral 0.5.
    usefulness = 0.5 + relevance / 2
    used = record._replace(
        frequency=record.frequency + 1,
        times_recalled=record.times_recalled + 1,
        utility=record.utility + _UTILITY_STEP * (usefulness - record.utility),
        rehearsed_at=max(record.rehearsed_at, at),
    )
    return _promoted(used, at)


def _promoted(record: Record, at: datetime) -> Record:
    value = strength(record, at)
    strong = record.kind is not Kind.EPISODIC and value >= PROMOTION_STRENGTH
    earned = record.status is Status.ACTIVE and (strong or record.times_said >= PROMOTION_TIMES_SAID)
    return record._replace(strength=value, store=Store.LTM if earned else record.store)
