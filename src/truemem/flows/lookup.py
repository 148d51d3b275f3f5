"""Reading memories: by id, by phrase, by search, and as lists. All are as of now."""

from collections.abc import Iterator, Sequence
from itertools import islice

from truemem.context.selection import by_usefulness
from truemem.errors import AmbiguousError, InputError, NotFoundError
from truemem.flows.workspace import Workspace
from truemem.memories.strength import expired
from truemem.models import MAX_MEMORY_CHARS, SHORT_ID_CHARS, Kind, Record, Status, fingerprint
from truemem.redact import redact

_SHORTEST_PREFIX = 4
_MATCHES_LISTED = 8
_PHRASE_POOL = 30
#: Strength may lift a memory over this many that match a little better.
_SEARCH_MARGIN = 10
_LONGEST_CHAIN = 50
#: Words that speak of the memory, as in "the true-mem memory about using bun", and need not be in it.
_FRAMING = "truemem true-mem memory about regarding"


def find_stored(workspace: Workspace, memory_id: str) -> Record:
    """The record with that id, or the only one whose id starts so."""
    wanted, records = memory_id.strip().strip("[]"), workspace.db.records
    if not wanted:
        raise InputError("give a memory's id, as `truemem list` shows it")
    if record := records.get(wanted):
        return record
    matches = records.starting_with(wanted, _MATCHES_LISTED) or records.starting_with(wanted.lower(), _MATCHES_LISTED)
    if len(matches) > 1:
        raise AmbiguousError(listed(f"several ids start with {_quoted(wanted)}; nothing was changed", matches))
    if matches and len(wanted) >= _SHORTEST_PREFIX:
        return matches[0]
    similar = matches or records.starting_with(wanted[: _SHORTEST_PREFIX - 1].lower(), _MATCHES_LISTED)
    raise NotFoundError(listed(f"no memory has the id {_quoted(wanted)}", similar))


def find_target(workspace: Workspace, target: str, project: str | None, *, any_status: bool = False) -> Record:
    """The memory that an id names, or the only one, active unless `any_status`, that holds every word of a phrase."""
    from truemem.text.terms import terms

    if len(target) > MAX_MEMORY_CHARS:
        raise InputError("that is longer than any memory; give an id, or a few words of the memory")
    # "5433" and "face" may be words of one memory, and the start of another's id.
    by_id, refusal = [], None
    try:
        by_id = [find_stored(workspace, target)]
    except (NotFoundError, AmbiguousError) as error:
        refusal = error
    if by_id and len(target.strip()) >= SHORT_ID_CHARS:
        return by_id[0]
    wanted = set(terms(target)) - set(terms(_FRAMING)) or set(terms(target))
    near = search(workspace, target, project, _PHRASE_POOL, overridden_too=True)
    unused = [status for status in Status if status is not Status.ACTIVE]
    pool = [*near, *scan(workspace, project, statuses=unused)] if any_status else near
    holding = [record for record in pool if wanted and wanted <= set(terms(record.text))]
    matches = [record for record in pool if fingerprint(record.text) == fingerprint(target)] or holding
    is_prefix = len(target.strip()) >= _SHORTEST_PREFIX and isinstance(refusal, AmbiguousError)
    if refusal and (is_prefix or (not matches and _looks_like_id(target))):
        raise refusal
    matches = list({record.id: record for record in (*by_id, *matches)}.values())
    if len(matches) == 1:
        return find_stored(workspace, matches[0].id)
    if matches:
        raise AmbiguousError(listed(f"several memories match {_quoted(target)}; nothing was changed", matches))
    raise NotFoundError(listed(f"no memory matches {_quoted(target)}", near))


def listed(problem: str, records: Sequence[Record]) -> str:
    width = max((len(record.short_id) for record in records), default=0)
    if len({record.short_id for record in records}) < len(records):
        width = max(len(record.id) for record in records)
    lines = [f"  {r.id[:width]}  {' '.join(redact(r.text).split())[:120]}" for r in records[:_MATCHES_LISTED]]
    return "\n".join([f"{problem}. Name one of these by its id:", *lines]) if lines else problem


def search(
    workspace: Workspace, query: str, project: str | None, limit: int, *, overridden_too: bool = False
) -> list[Record]:
    hits = workspace.searcher.search(query, project=project, limit=limit + _SEARCH_MARGIN)
    hidden, now = set() if overridden_too else overridden(workspace, project), workspace.now()
    relevance = {hit.id: hit.relevance for hit in hits if hit.id not in hidden}
    stored = workspace.db.records.get_many(relevance)
    live = (workspace.live(stored[id_], now) for id_ in relevance if id_ in stored)
    return by_usefulness([record for record in live if record.status is Status.ACTIVE], relevance, now)[:limit]


def overridden(workspace: Workspace, project: str | None) -> set[str]:
    """The global memories that this project's exceptions set aside, and those that have since replaced them."""
    records, found = workspace.db.records, set[str]()
    pending = {id_ for exception in (records.exceptions(project) if project else ()) for id_ in exception.overrides}
    for _ in range(_LONGEST_CHAIN):
        if not pending:
            break
        rules = [record for record in records.get_many(pending).values() if record.project is None]
        found |= {rule.id for rule in rules}
        pending = {rule.superseded_by for rule in rules if rule.superseded_by} - found
    return found


def scan(
    workspace: Workspace,
    project: str | None,
    *,
    statuses: Sequence[Status],
    everywhere: bool = False,
    kind: Kind | None = None,
    limit: int = -1,
    offset: int = 0,
) -> list[Record]:
    """Pinned first, then strongest. No `statuses` means all."""
    now = workspace.now()
    # An episode may have faded since upkeep last wrote its status.
    stored = [*statuses, Status.ACTIVE] if Status.DECAYED in statuses else statuses
    exact = Status.DECAYED not in statuses

    def read(most: int) -> Iterator[Record]:
        rows = workspace.db.records.scan(project=project, everywhere=everywhere, statuses=stored, kind=kind, limit=most)
        live = (workspace.live(record, now) for record in rows if not expired(record, now))
        return (record for record in live if not statuses or record.status in statuses)

    end = None if limit < 0 else offset + limit
    # Sorting a few rows is much quicker than sorting them all, and is nearly always enough.
    found = list(read(2 * end)) if end and exact else []
    if end is None or len(found) < end:
        found = list(read(-1))
    found.sort(key=lambda record: (not record.pinned, -record.strength))
    return list(islice(found, offset, end))


def _looks_like_id(target: str) -> bool:
    word = target.strip().strip("[]").lower()
    return len(word) >= 6 and not word.strip("0123456789abcdef-") and not word.isalpha()


def _quoted(text: str) -> str:
    return f'"{" ".join(redact(text[:200]).split())[:80]}"'
