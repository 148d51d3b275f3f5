"""Reading memories: by name, by search, and as lists."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from truemem.errors import AmbiguousError, InputError, NotFoundError
from truemem.memories.operation import Operation
from truemem.memories.strength import LONGEST_LIFE_DAYS, by_usefulness, is_lapsed
from truemem.models import MAX_MEMORY_CHARS, SHORT_ID_CHARS, Filters, Record, Status, fingerprint
from truemem.redact import redact

_SHORTEST_PREFIX = 4
_MATCHES_LISTED = 8
_PHRASE_POOL = 30
#: Strength may lift a memory over this many that match a little better.
_SEARCH_MARGIN = 10
_LONGEST_CHAIN = 50
#: Words that speak of the memory, as in "the true-mem memory about using bun", and need not be in it.
_FRAMING = "truemem true-mem memory about regarding"


class NameMatches(NamedTuple):
    """The memories that a name may mean. A name is an id, the start of one, or words of a memory."""

    records: list[Record]
    #: The name is an id as `truemem list` shows it, or a memory's whole text.
    whole: bool = False


def find_by_id(op: Operation, memory_id: str) -> Record:
    """The stored record with that id, or the only one whose id starts so."""
    wanted = _bare_id(memory_id)
    if not wanted:
        raise InputError("give a memory's id, as `truemem list` shows it")
    found = _starting_with(op, wanted)
    if len(found) > 1:
        raise AmbiguousError(_listed(f"several ids start with {_quoted(wanted)}; nothing was changed", found))
    if found and _is_enough(wanted, found[0]):
        return found[0]
    similar = found or op.db.records.starting_with(wanted[: _SHORTEST_PREFIX - 1].lower(), _MATCHES_LISTED)
    raise NotFoundError(_listed(f"no memory has the id {_quoted(wanted)}", similar))


def match_name(op: Operation, name: str, *, any_status: bool = False) -> NameMatches:
    """Match a name against every id, and against the words of the memories that the project sees."""
    from truemem.text.terms import terms

    wanted = _bare_id(name)
    if not wanted or len(name) > MAX_MEMORY_CHARS:
        return NameMatches([])
    by_id = [record for record in _starting_with(op, wanted) if _is_enough(wanted, record)]
    if len(by_id) == 1 and len(name.strip()) >= SHORT_ID_CHARS:
        return NameMatches(by_id, whole=True)
    pool = search(op, name, _PHRASE_POOL, overridden_too=True)
    if any_status:
        unused = tuple(status for status in Status if status is not Status.ACTIVE)
        pool += list_records(op, Filters(unused, project=op.project_key))
    words = set(terms(name)) - set(terms(_FRAMING)) or set(terms(name))
    same = [record for record in pool if fingerprint(record.text) == fingerprint(name)]
    by_words = same or [record for record in pool if words and words <= set(terms(record.text))]
    # "5433" and "face" may be words of one memory, and the start of another's id.
    return NameMatches(list({record.id: record for record in (*by_id, *by_words)}.values()), whole=bool(same))


def find_by_name(op: Operation, name: str, *, any_status: bool = False) -> Record:
    """The only memory that a name means. By its words it must be active, unless `any_status`."""
    if len(name) > MAX_MEMORY_CHARS:
        raise InputError("that is longer than any memory; give an id, or a few words of the memory")
    found = match_name(op, name, any_status=any_status).records
    if len(found) == 1:
        return found[0]
    if found:
        raise AmbiguousError(_listed(f"several memories match {_quoted(name)}; nothing was changed", found))
    if _looks_like_id(name):
        return find_by_id(op, name)
    near = search(op, name, _MATCHES_LISTED, overridden_too=True)
    raise NotFoundError(_listed(f"no memory matches {_quoted(name)}", near))


def search(op: Operation, query: str, limit: int, *, overridden_too: bool = False) -> list[Record]:
    """The active memories that match, best first."""
    hits = op.searcher.search(query, project=op.project_key, limit=limit + _SEARCH_MARGIN)
    hidden = set() if overridden_too else overridden(op)
    relevance = {hit.id: hit.relevance for hit in hits if hit.id not in hidden}
    stored = op.db.records.get_many(relevance)
    current = (op.current(stored[id_]) for id_ in relevance if id_ in stored)
    return by_usefulness([record for record in current if record.is_active], relevance, op.now)[:limit]


def overridden(op: Operation) -> set[str]:
    """The global memories that this project's exceptions set aside, and those that have since replaced them."""
    if op.project is None:
        return set()
    found: set[str] = set()
    pending = {id_ for exception in op.db.records.exceptions(op.project.key) for id_ in exception.overrides}
    for _ in range(_LONGEST_CHAIN):
        if not pending:
            break
        rules = [record for record in op.db.records.get_many(pending).values() if record.project is None]
        found |= {rule.id for rule in rules}
        pending = {rule.superseded_by for rule in rules if rule.superseded_by} - found
    return found


def list_records(op: Operation, filters: Filters, limit: int | None = None) -> list[Record]:
    """The memories that pass, pinned first and then strongest."""
    found = []
    # Sorting a few rows is much quicker than sorting them all, and is nearly always enough.
    if limit and Status.DECAYED not in filters.statuses:
        found = [record for record in scan(op, filters, 2 * limit) if _passes(op, record, filters)]
    if limit is None or len(found) < limit:
        found = [record for record in scan(op, filters) if _passes(op, record, filters)]
    found.sort(key=lambda record: (not record.pinned, -record.strength))
    return found[:limit]


def list_ids(op: Operation, filters: Filters) -> list[str]:
    """The ids of the same memories, pinned first and then newest, so that a long list can be read in pages."""
    ids, doubtful = op.db.records.ids(filters, fresh_since=_fresh_since(op))
    stored = op.db.records.get_many(doubtful).values()
    failing = {record.id for record in stored if not _passes(op, op.current(record), filters)}
    return [id_ for id_ in ids if id_ not in failing] if failing else ids


def scan(op: Operation, filters: Filters, limit: int = -1) -> Iterator[Record]:
    """The rows that pass as they are stored, each brought up to date."""
    return map(op.current, op.db.records.scan(filters, fresh_since=_fresh_since(op), limit=limit))


def _passes(op: Operation, current: Record, filters: Filters) -> bool:
    return not is_lapsed(current, op.now) and (not filters.statuses or current.status in filters.statuses)


def _fresh_since(op: Operation) -> datetime:
    """When a short-term episode must have been rehearsed to be sure to hold, with a day to spare for time zones."""
    return op.now - timedelta(days=min(op.settings.episodic_days, LONGEST_LIFE_DAYS) - 1)


def _bare_id(name: str) -> str:
    """An id without the brackets in which an agent is shown it."""
    return name.strip().strip("[]")


def _starting_with(op: Operation, prefix: str) -> list[Record]:
    records = op.db.records
    if record := records.get(prefix):
        return [record]
    return records.starting_with(prefix, _MATCHES_LISTED) or records.starting_with(prefix.lower(), _MATCHES_LISTED)


def _is_enough(prefix: str, record: Record) -> bool:
    return len(prefix) >= _SHORTEST_PREFIX or prefix == record.id


def _looks_like_id(name: str) -> bool:
    word = _bare_id(name).lower()
    return not word or (len(word) >= 6 and not word.strip("0123456789abcdef-") and not word.isalpha())


def _listed(problem: str, records: Sequence[Record]) -> str:
    if not records:
        return problem
    are_distinct = len({record.short_id for record in records}) == len(records)
    lines = [f"{problem}. Name one of these by its id:"]
    for record in records[:_MATCHES_LISTED]:
        text = " ".join(redact(record.text).split())[:120]
        lines.append(f"  {record.short_id if are_distinct else record.id}  {text}")
    return "\n".join(lines)


def _quoted(text: str) -> str:
    return f'"{" ".join(redact(text[:200]).split())[:80]}"'
