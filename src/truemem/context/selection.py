"""Which memories go into the standing block, and in what order matches are offered."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from truemem.config import Settings
from truemem.models import RULE_KINDS, Kind, Record, Scope

_BLOCK_SHARE = 0.7
_SCOPE_SHARE = 0.3
_GROUP_NAMES = ("constraints", "preferences and procedures", "facts, decisions and episodes")


class Choice(NamedTuple):
    record: Record
    reason: str


def block_slots(settings: Settings) -> int:
    """The size of the block when not all memories fit. The rest is left for recall."""
    share = _BLOCK_SHARE if settings.injection_mode else 1
    return max(1, round(settings.max_memories * share))


def choose_block(pool: Sequence[Record], total: int, settings: Settings) -> list[Choice]:
    """The block, most important first. `pool` has the strongest of each group and scope, out of `total` memories."""
    ranked = _ranked(pool)
    if total <= settings.max_memories:
        return [choice if choice.record.pinned else Choice(choice.record, "all memories fit") for choice in ranked]
    slots = block_slots(settings)
    chosen, waiting = ranked[:slots], ranked[slots:]
    quota = min(math.ceil(slots * _SCOPE_SHARE), slots // 2)
    for scope in Scope:
        lacking = max(0, quota - sum(choice.record.scope is scope for choice in chosen))
        entering = [choice.record for choice in waiting if choice.record.scope is scope][:lacking]
        leaving = [at for at, c in enumerate(chosen) if c.record.scope is not scope and not c.record.pinned]
        for record, at in zip(entering, reversed(leaving), strict=False):
            chosen[at] = Choice(record, f"keeps the {scope} share of the block")
    return chosen


def _ranked(pool: Sequence[Record]) -> list[Choice]:
    strongest = sorted(pool, key=lambda record: (record.strength, record.created_at, record.id), reverse=True)
    ranked = [Choice(record, "pinned") for record in strongest if record.pinned]
    groups = [[r for r in strongest if not r.pinned and _group(r) == group] for group in range(len(_GROUP_NAMES))]
    # A prohibition said once has had no time to grow strong, and is the one that the user expects to hold.
    newest = max(groups[0], key=lambda record: record.created_at, default=None)
    if newest:
        groups[0] = [newest, *(record for record in groups[0] if record is not newest)]
    for turn in zip_longest(*groups):
        for record in filter(None, turn):
            reason = "newest constraint" if record is newest else f"among the strongest {_GROUP_NAMES[_group(record)]}"
            ranked.append(Choice(record, reason))
    return ranked


def _group(record: Record) -> int:
    if record.kind is Kind.CONSTRAINT:
        return 0
    return 1 if record.kind in RULE_KINDS else 2
