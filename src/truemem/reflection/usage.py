"""What reflection has cost, and when it failed. Tokens are estimates, since a command does not report them."""

from contextlib import suppress
from datetime import date, datetime

import msgspec

from truemem.memories.operation import Operation
from truemem.text.display import count

_FACT = "reflection"


class Usage(msgspec.Struct):
    requests: int = 0
    failures: int = 0
    messages: int = 0
    tokens: int = 0
    #: What was spent in the background on `day`, which is what the budget limits.
    background_tokens: int = 0
    day: date | None = None
    asked_at: datetime | None = None
    #: Why a request of the latest run failed, if one did.
    last_failure: str = ""

    def summary(self, budget: int) -> str:
        return (
            f"about {self.tokens:,} tokens for {count(self.messages, 'message')} in {count(self.requests, 'request')},"
            f" {self.failures:,} failed; today {self.background_tokens:,} of {budget:,} in the background"
        )


def usage(op: Operation) -> Usage:
    found = Usage()
    with suppress(ValueError, TypeError):
        found = msgspec.json.decode(op.db.metadata.get(_FACT, "{}"), type=Usage)
    if found.day != op.today:
        found.day, found.background_tokens = op.today, 0
    return found


def record_request(op: Operation, tokens: int, *, background: bool) -> None:
    """It is counted before it is sent, so that a run that is killed has still paid."""
    spent = usage(op)
    spent.requests, spent.asked_at = spent.requests + 1, op.now
    _add(op, spent, tokens, background)


def record_reply(
    op: Operation, tokens: int, messages: int, failure: str, last_failure: str, *, background: bool
) -> None:
    spent = usage(op)
    spent.messages += messages
    spent.failures += bool(failure)
    spent.last_failure = last_failure
    _add(op, spent, tokens, background)


def _add(op: Operation, spent: Usage, tokens: int, background: bool) -> None:
    spent.tokens += tokens
    spent.background_tokens += tokens if background else 0
    op.db.metadata.set(_FACT, msgspec.json.encode(spent).decode())
