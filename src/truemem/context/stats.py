"""What the memories of a project amount to, how they are used, and what they cost in tokens."""

from collections import Counter
from typing import NamedTuple

from truemem.context.render import tokens
from truemem.memories.operation import Operation
from truemem.memories.query import scan
from truemem.models import Filters, Record

_LISTED = 5
_OUTCOMES = ("confirmed_by_agent", "confirmed_by_user", "confirmed_by_repetition", "rejected", "expired")


class Totals(NamedTuple):
    by_status: dict[str, int]
    #: These three count active memories.
    by_kind: dict[str, int]
    by_scope: dict[str, int]
    by_store: dict[str, int]
    most_recalled: list[Record]
    never_recalled: list[Record]
    never_recalled_count: int
    #: How many there have been in the whole store, and what became of them.
    candidates: dict[str, int]
    prompts: int
    tokens_added_per_prompt: int
    standing_tokens: int
    #: Tool calls that were held, in the whole store.
    holds: int


def totals(op: Operation, *, everywhere: bool) -> Totals:
    db = op.db
    statuses, kinds, scopes, stores = Counter[str](), Counter[str](), Counter[str](), Counter[str]()
    recalled: list[Record] = []
    never: list[Record] = []
    never_count = 0
    for record in scan(op, Filters((), project=op.project_key, everywhere=everywhere)):
        statuses[record.status] += 1
        if record.is_active:
            kinds[record.kind] += 1
            scopes[record.scope] += 1
            stores[record.store] += 1
            if record.times_recalled:
                recalled = sorted([*recalled, record], key=lambda each: -each.times_recalled)[:_LISTED]
            else:
                never_count += 1
                never = sorted([*never, record], key=lambda each: each.created_at)[:_LISTED]
    prompts, added, blocks = db.conversations.costs(op.project_key, everywhere=everywhere)
    return Totals(
        by_status=dict(statuses.most_common()),
        by_kind=dict(kinds.most_common()),
        by_scope=dict(scopes.most_common()),
        by_store=dict(stores.most_common()),
        most_recalled=recalled,
        never_recalled=never,
        never_recalled_count=never_count,
        candidates={"total": db.metadata.get("candidates", 0)} | {name: db.metadata.get(name, 0) for name in _OUTCOMES},
        prompts=prompts,
        tokens_added_per_prompt=round(added / max(1, prompts)),
        standing_tokens=round(sum(map(tokens, blocks)) / max(1, len(blocks))),
        holds=db.metadata.get("holds", 0),
    )
