"""Finding the stored memories that are like a statement, and how it stands to each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from truemem.compare import compare, search_hints
from truemem.globs import cover, overlap
from truemem.memories import strength
from truemem.memories.operation import Operation
from truemem.models import Record, Relation, Status, fingerprint
from truemem.text.terms import terms

_NEAREST = 8
#: "Actually, make that 8080" shares few words with what it corrects, which is usually the last thing said.
_LATEST = 2
_CLOSE = 0.2
_LIKELY_REPEATS, _REPEAT_OVERLAP = 3, 0.5


@dataclass(slots=True)
class Similar:
    """The stored memories that are like a statement, by how it stands to them."""

    #: Active memories and candidates that say the same, the best to keep first.
    duplicates: list[Record] = field(default_factory=list)
    conflicts: list[Record] = field(default_factory=list)
    #: Those that it may conflict with.
    rivals: list[Record] = field(default_factory=list)
    #: Those with the same text that are out of use.
    retired: list[Record] = field(default_factory=list)
    novelty: float = 1.0
    #: By id, the rule that made a memory a duplicate, a conflict or a rival.
    reasons: dict[str, str] = field(default_factory=dict)
    #: Others that are alike enough to be the same statement in other words.
    close: list[Record] = field(default_factory=list)

    def within(self, paths: Sequence[str], *, keep_narrower: bool = False) -> "Similar":
        """What is left for a statement with these paths. A narrower duplicate does not say all that it says."""

        def competes(old: Record) -> bool:
            # A rule for one folder and a rule for the whole project hold side by side.
            return bool(old.paths) == bool(paths) and overlap(old.paths, paths)

        says_it = overlap if keep_narrower else cover
        conflicts = list(filter(competes, self.conflicts))
        partly = [old for old in conflicts if not cover(paths, old.paths)]
        return Similar(
            [old for old in self.duplicates if says_it(old.paths, paths)],
            [old for old in conflicts if old not in partly],
            [*filter(competes, self.rivals), *partly],
            [old for old in self.retired if set(old.paths) == set(paths)],
            self.novelty,
            self.reasons,
        )


def find_similar(op: Operation, text: str, project: str | None, at: datetime, paths: tuple[str, ...] = ()) -> Similar:
    """Compare a text with the nearest and the latest memories that a project sees."""
    records = op.db.records
    nearest = op.searcher.neighbours(text, project=project, limit=_NEAREST, hints=search_hints(text))
    cosines = {neighbour.id: neighbour.cosine for neighbour in nearest}
    others = [*records.same_text(text, project), *_in_order(op, cosines), *records.latest(project, _LATEST)]
    if paths:
        # In a large monorepo, other packages' memories may fill the nearest places.
        others += records.latest_with_paths(project, paths, _NEAREST)
    return _sorted(op, text, others, cosines, at)


def may_be_a_repeat(op: Operation, text: str) -> bool:
    """Whether a memory or a candidate has most of a text's words. It is much quicker than comparing."""
    own = _terms_of(text)
    nearest = op.searcher.neighbours(text, project=op.project_key, limit=_LIKELY_REPEATS)
    others = op.db.records.get_many(neighbour.id for neighbour in nearest).values()
    return not own or any(_similarity(own, _terms_of(other.text), None) >= _REPEAT_OVERLAP for other in others)


def find_elsewhere(op: Operation, text: str) -> Similar:
    """Compare a text with the nearest memories of the other projects."""
    hints = search_hints(text)
    nearest = op.searcher.neighbours(text, project=op.project_key, limit=_NEAREST, hints=hints, elsewhere=True)
    cosines = {neighbour.id: neighbour.cosine for neighbour in nearest}
    return _sorted(op, text, _in_order(op, cosines), cosines, op.change.at).within(())


def _in_order(op: Operation, ids: Iterable[str]) -> list[Record]:
    stored = op.db.records.get_many(ids)
    return [stored[id_] for id_ in ids if id_ in stored]


def _sorted(
    op: Operation, text: str, others: list[Record], cosines: Mapping[str, float | None], at: datetime
) -> Similar:
    found, own_terms, own_fingerprint = Similar(), _terms_of(text), fingerprint(text)
    for record in {other.id: other for other in others}.values():
        status = record.status
        if (record.until or strength.decays(record)) and status is not Status.EXPIRED:
            status = op.current(record, at).status
        # What was said long before a candidate was made is no closer to it than what is said long after.
        is_far_ahead = status is Status.CANDIDATE and record.created_at - at >= strength.CANDIDATE_LIFE
        if is_far_ahead or op.is_lapsed(record, at):
            continue
        if status not in {Status.ACTIVE, Status.CANDIDATE}:
            if fingerprint(record.text) == own_fingerprint:
                found.retired.append(record)
            continue
        cosine = cosines.get(record.id)
        relation, found.reasons[record.id] = compare(text, record.text)
        if relation is Relation.DUPLICATE:
            found.duplicates.append(record)
        elif status is Status.ACTIVE:
            similarity = _similarity(own_terms, _terms_of(record.text), cosine)
            if relation is Relation.CONFLICT:
                found.conflicts.append(record)
            elif relation is Relation.UNSURE:
                found.rivals.append(record)
            elif similarity >= _CLOSE:
                found.close.append(record)
            found.novelty = min(found.novelty, 1 - similarity)
    found.duplicates.sort(key=lambda other: (other.status is Status.CANDIDATE, other.project is not None))
    return found


@lru_cache(maxsize=2048)
def _terms_of(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def _similarity(ours: frozenset[str], theirs: frozenset[str], cosine: float | None) -> float:
    jaccard = len(ours & theirs) / max(1, len(ours | theirs))
    return jaccard if cosine is None else (jaccard + max(0.0, cosine)) / 2
