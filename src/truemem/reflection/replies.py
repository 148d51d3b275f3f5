"""What a model may propose, and reading that out of its reply."""

import re
from typing import Any, Literal, NamedTuple

import msgspec

from truemem.errors import ModelError
from truemem.files import decode_json
from truemem.memories.operation import Operation
from truemem.models import Action, Outcome, Record, Status
from truemem.turns import REFLECTION_MARK

_MOST_PROPOSALS = 200
_THOUGHTS = re.compile(r"\A\s*+(?![{`]).*?(?:</think(?:ing)?>|\.\.\.done thinking\.)", re.DOTALL)
_EMPTY: tuple[object, ...] = (None, "", "null", [], [""])
_PLAIN_MARKS = str.maketrans("‘’“”", "''\"\"")


class Proposed(msgspec.Struct):
    """One entry of a reply. The two prompts say which fields each `do` takes."""

    do: str
    quote: str
    message: int | None = None
    id: str | None = None
    other: str | None = None
    text: str | None = None
    kind: str | None = None
    scope: str | None = None
    paths: list[str] | str | None = None
    commands: list[str] | str | None = None
    until: str | None = None
    replaces: str | None = None


Done = Literal["added", "candidate", "known", "dropped", "merged", "retired", "kept", "narrowed", "refused"]


class Result(NamedTuple):
    """What became of a proposal."""

    action: Done
    text: str
    quote: str
    memory: Record | None = None
    #: The memories that it replaced, or the one that it gave way to or was kept beside.
    others: tuple[Record, ...] = ()
    #: Why it was refused, or did not get all that it asked for.
    reason: str = ""


def result_of(op: Operation, outcome: Outcome, quote: str) -> Result:
    stored = op.db.records.get_many([outcome.memory.id, *(old.id for old in outcome.replaced)])
    record = stored.pop(outcome.memory.id)
    if record.status is Status.SUPERSEDED:
        return Result("retired", record.text, quote, record, reason="a later memory replaces it")
    action: Done = "known" if outcome.action is Action.REINFORCED else "added"
    return Result(action, record.text, quote, record, tuple(stored.values()))


class _Reply(msgspec.Struct):
    proposals: list[Any]


def parse_reply(reply: str) -> list[Any]:
    """The entries of a reply, each still unchecked. Models like to put thoughts or a code fence round their JSON."""
    if REFLECTION_MARK in reply:
        raise ModelError("the reply repeats the prompt")
    answer = _THOUGHTS.sub("", reply, count=1)
    if not answer.strip():
        raise ModelError("the reply was empty")
    try:
        entries = decode_json(answer[answer.find("{") : answer.rfind("}") + 1], _Reply).proposals
    except ValueError:
        raise ModelError("the reply was not the JSON that was asked for, or was cut short") from None
    if len(entries) > _MOST_PROPOSALS:
        raise ModelError(f"the reply had over {_MOST_PROPOSALS} proposals")
    return entries


def as_proposal(entry: object) -> Proposed:
    if isinstance(entry, dict):
        entry = {name: value for name, value in entry.items() if value not in _EMPTY}
    try:
        proposal = msgspec.convert(entry, Proposed, strict=False)
        msgspec.json.encode(proposal)  # It refuses half a surrogate pair.
    except ValueError as error:
        raise ModelError(f"a proposal has the wrong form ({error})") from None
    return proposal


def require_quote(quote: str, text: str) -> None:
    """Spacing, capitals and the shape of quotation marks may differ."""
    plain_quote, plain_text = (" ".join(each.translate(_PLAIN_MARKS).lower().split()) for each in (quote, text))
    if not (re.search(r"\w\w|[^\W\x00-\x7f]", quote) and plain_quote in plain_text):
        raise ModelError("a proposal quotes what was not said")
