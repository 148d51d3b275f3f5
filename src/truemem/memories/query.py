"""Reading memories: by name, by search, and as lists."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from truemem.errors import AmbiguousError, InputError, NotFoundError
from truemem.memories.operation import Operation
from truemem.memories.strength import LONGEST_LIFE_DAYS, by_usefulness
from truemem.memories.team import read_team, refusal
from truemem.models import MAX_MEMORY_CHARS, SHORT_ID_CHARS, Author, Filters, Record, Status, fingerprint
from truemem.redact import redact
from truemem.team import ID_SUFFIX

_SHORTEST_PREFIX = 4
_MATCHES_LISTED = 8
_PHRASE_POOL = 30
_CANDIDATE_POOL = 8
_CLOSE_SHARE = 0.5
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


def find_by_id(op: Operation, memory_id: str, *, team_too: bool = False) -> Record:
    """The stored record with that id, or the only one whose id starts so. A team item is refused, unless `team_too`."""
    wanted = _bare_id(memory_id)
    if not wanted:
        raise InputError("give a memory's id, as `truemem list` shows it")
    found = _starting_with(op, wanted) or read_team(op).starting_with(wanted)
    is_of_team = found[0].author is Author.TEAM if found else wanted.endswith(ID_SUFFIX)
    if is_of_team and not team_too:
        raise refusal(found[0].id if found else wanted)
    if len(found) > 1:
        raise AmbiguousError(_listed(f"several ids start with {_quoted(wanted)}; nothing was changed", found))
    if found and _is_enough(wanted, found[0]):
        return found[0]
    present = op.db.operations.present_id(wanted) if len(wanted) >= _SHORTEST_PREFIX else None
    if present and (merged := op.db.records.get(present)):
        return merged
    similar = found or op.db.records.starting_with(wanted[: _SHORTEST_PREFIX - 1].lower(), _MATCHES_LISTED)
    raise NotFoundError(_listed(f"no memory has the id {_quoted(wanted)}", similar))


def match_name(op: Operation, name: str, *, any_status: bool = False) -> NameMatches:
    """Match a name against every id, and against the words of the memories that the project sees.

    The team's items count only where nothing of the user's matches.
    """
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
    if not (by_id or by_words):
        team = read_team(op)
        by_words = [record for record in team.active if words and words <= set(terms(record.text))]
        return NameMatches(team.starting_with(wanted) or by_words)
    # "5433" and "face" may be words of one memory, and the start of another's id.
    return NameMatches(list({record.id: record for record in (*by_id, *by_words)}.values()), whole=bool(same))


def find_by_name(op: Operation, name: str, *, any_status: bool = False) -> Record:
    """The only memory that a name means. By its words it must be active, unless `any_status`."""
    if len(name) > MAX_MEMORY_CHARS:
        raise InputError("that is longer than any memory; give an id, or a few words of the memory")
    found = match_name(op, name, any_status=any_status).records
    if found and found[0].author is Author.TEAM:
        raise refusal(found[0].id)
    if len(found) == 1:
        return found[0]
    if found:
        raise AmbiguousError(_listed(f"several memories match {_quoted(name)}; nothing was changed", found))
    if _looks_like_id(name):
        return find_by_id(op, name)
    near = search(op, name, _MATCHES_LISTED, overridden_too=True)
    raise NotFoundError(_listed(f"no memory matches {_quoted(name)}", near))


def search(
    op: Operation, query: str, limit: int, *, overridden_too: bool = False, team_too: bool = False
) -> list[Record]:
    """The active memories that match, best first. A team item that repeats one of them is left out."""
    hits = op.searcher.search(query, project=op.project_key, limit=limit + _SEARCH_MARGIN)
    hidden = set() if overridden_too else overridden(op)
    relevance = {hit.id: hit.relevance for hit in hits if hit.id not in hidden}
    stored = op.db.records.get_many(relevance)
    current = (op.current(stored[id_]) for id_ in relevance if id_ in stored)
    found = [record for record in current if record.is_active]
    if team_too:
        team = read_team(op)
        shared = team.search(query, limit)
        own = {(fingerprint(record.text), record.paths) for record in found} if shared else set()
        items = [team.records[id_] for id_ in shared]
        found += [item for item in items if (fingerprint(item.text), item.paths) not in own]
        relevance |= shared
    return by_usefulness(found, relevance, op.now)[:limit]


def matching_candidates(op: Operation, prompt: str) -> list[Record]:
    """The user's own candidates from this project that share most of their words with a prompt, or most of its."""
    from truemem.text.terms import terms

    ids = op.searcher.candidates(prompt, project=op.project_key, limit=_CANDIDATE_POOL)
    stored = op.db.records.get_many(ids)
    asked = set(terms(prompt[:MAX_MEMORY_CHARS])) if stored else set()
    matches = []
    for record in filter(None, map(stored.get, ids)):
        own = set(terms(record.text))
        is_close = len(own & asked) >= max(2, _CLOSE_SHARE * min(len(own), len(asked)))
        is_waiting = record.status is Status.CANDIDATE and not (record.proposed or op.is_lapsed(record))
        if is_close and is_waiting and record.origin == op.project_key:
            matches.append(record)
    return matches


def overridden(op: Operation) -> set[str]:
    """The memories that an exception sets aside here and now, and the global ones that have since replaced them."""
    exceptions = [record for record in op.db.records.exceptions(op.project_key) if not op.is_past(record)]
    found: set[str] = set()
    pending = {id_ for exception in exceptions if exception.project for id_ in exception.overrides}
    for _ in range(_LONGEST_CHAIN):
        if not pending:
            break
        rules = [record for record in op.db.records.get_many(pending).values() if record.project is None]
        found |= {rule.id for rule in rules}
        pending = {rule.superseded_by for rule in rules if rule.superseded_by} - found
    return found | {id_ for exception in exceptions if exception.until for id_ in exception.overrides}


def list_records(op: Operation, filters: Filters, limit: int | None = None, *, team_too: bool = False) -> list[Record]:
    """The memories that pass, pinned first and then strongest."""
    found = []
    # Sorting a few rows is much quicker than sorting them all, and is nearly always enough.
    if limit and Status.DECAYED not in filters.statuses:
        found = [record for record in scan(op, filters, 2 * limit) if _passes(op, record, filters)]
    if limit is None or len(found) < limit:
        found = [record for record in scan(op, filters) if _passes(op, record, filters)]
    if team_too:
        found += read_team(op).passing(filters)
    found.sort(key=lambda record: (not record.pinned, -record.strength))
    return found[:limit]


def list_ids(op: Operation, filters: Filters) -> list[str]:
    """The ids of the same memories, pinned first, then newest, then the team's, to read a long list in pages."""
    ids, doubtful = op.db.records.ids(filters, fresh_since=_fresh_since(op))
    stored = op.db.records.get_many(doubtful).values()
    failing = {record.id for record in stored if not _passes(op, op.current(record), filters)}
    own = [id_ for id_ in ids if id_ not in failing] if failing else ids
    return own + [record.id for record in read_team(op).passing(filters)]


def get_many(op: Operation, ids: Collection[str]) -> dict[str, Record]:
    """The memories and the team's items with these ids that exist."""
    found = op.db.records.get_many(ids)
    if any(id_.endswith(ID_SUFFIX) for id_ in ids):
        found |= {id_: record for id_, record in read_team(op).records.items() if id_ in ids}
    return found


def scan(op: Operation, filters: Filters, limit: int = -1) -> Iterator[Record]:
    """The rows that pass as they are stored, each brought up to date."""
    return map(op.current, op.db.records.scan(filters, fresh_since=_fresh_since(op), limit=limit))


def _passes(op: Operation, current: Record, filters: Filters) -> bool:
    return not op.is_lapsed(current) and (not filters.statuses or current.status in filters.statuses)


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
