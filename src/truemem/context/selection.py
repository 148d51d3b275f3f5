"""Which memories go into the standing block. One more memory never pushes out more than one."""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from truemem.models import Kind, Record, Scope
from truemem.text.topics import names_danger

_SCOPE_SHARE = 0.3
_GROUP_NAMES = ("constraints", "preferences and procedures", "facts, decisions and episodes")
#: In a smaller block, the newest constraint would take too large a share.
_SLOTS_FOR_NEWEST = 5


class Choice(NamedTuple):
    record: Record
    reason: str


def choose_block(pool: Sequence[Record], slots: int) -> list[Choice]:
    """The block, most important first."""
    strongest = sorted(pool, key=lambda record: (record.strength, record.created_at, record.id), reverse=True)
    pinned = [record for record in strongest if record.pinned]
    chosen = {record.id: Choice(record, "pinned") for record in pinned}

    def take(choices: Iterable[Choice]) -> None:
        chosen.update((choice.record.id, choice) for choice in choices)

    def waiting() -> list[Record]:
        return [record for record in strongest if record.id not in chosen]

    # A prohibition said once has had no time to grow strong, and is the one that the user expects to hold.
    constraints = [record for record in waiting() if record.kind is Kind.CONSTRAINT]
    if constraints and slots >= _SLOTS_FOR_NEWEST:
        take([Choice(max(constraints, key=lambda record: (record.created_at, record.id)), "newest constraint")])
    # Each scope is ranked alone for its share, so that a memory of one cannot shift the other's.
    for scope in Scope:
        lacking = min(math.ceil(slots * _SCOPE_SHARE), slots // 2) - sum(record.scope is scope for record in pinned)
        take(_ranked([record for record in waiting() if record.scope is scope])[: max(0, lacking)])
    take(_ranked(waiting()))
    kept = dict(list(chosen.items())[:slots])
    in_order = [*pinned, *(choice.record for choice in _ranked([r for r in strongest if not r.pinned]))]
    return [kept[record.id] for record in in_order if record.id in kept]


def rank_team(items: Sequence[Record]) -> list[Choice]:
    """The team's items, most important first. They have no strength, so the file's order stands in for it."""
    return [Choice(choice.record, "in the team's file") for choice in _ranked(items)]


def _ranked(strongest: Sequence[Record]) -> list[Choice]:
    """Bans on what cannot be undone, and then the three groups in turn."""
    ranked, groups = [], [list[Choice]() for _ in _GROUP_NAMES]
    for record in strongest:
        group = 0 if record.kind is Kind.CONSTRAINT else 1 if record.is_rule else 2
        if group == 0 and names_danger(record.text):
            ranked.append(Choice(record, "guards against what cannot be undone"))
        else:
            groups[group].append(Choice(record, f"among the strongest {_GROUP_NAMES[group]}"))
    return [*ranked, *(choice for turn in zip_longest(*groups) for choice in turn if choice)]
