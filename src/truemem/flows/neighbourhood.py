"""The stored memories that a new statement has to be compared with, and how it stands to each."""

from dataclasses import dataclass, field
from datetime import datetime

from truemem.compare import compare, search_hints
from truemem.flows.workspace import Workspace
from truemem.memories.strength import CANDIDATE_LIFE, expired
from truemem.models import Record, Relation, Status, fingerprint
from truemem.text.terms import terms

_NEAREST = 8
#: "Actually, make that 8080" shares few words with what it corrects, which is usually the last thing said.
_LATEST = 2


@dataclass(slots=True)
class Neighbourhood:
    """Records as they are stored."""

    #: Active memories and candidates that say the same, the best to keep first.
    twins: list[Record] = field(default_factory=list)
    conflicts: list[Record] = field(default_factory=list)
    doubts: list[Record] = field(default_factory=list)
    #: A memory with the same text that is out of use.
    retired: list[Record] = field(default_factory=list)
    novelty: float = 1.0


def survey(workspace: Workspace, text: str, project: str | None, at: datetime) -> Neighbourhood:
    records = workspace.db.records
    nearest = workspace.searcher.neighbours(text, project=project, limit=_NEAREST, hints=search_hints(text))
    cosines = {neighbour.id: neighbour.cosine for neighbour in nearest}
    same = {record.id: record for record in records.same_text(text, project)}
    near = records.get_many(cosines)
    ranked = {id_: near[id_] for id_ in cosines if id_ in near}
    latest = {record.id: record for record in records.latest(project, _LATEST)}

    found, own_terms, own_print = Neighbourhood(), set(terms(text)), fingerprint(text)
    for record in (same | ranked | latest).values():
        status, identical = workspace.live(record, at).status, fingerprint(record.text) == own_print
        # A saying from long before a candidate was made is no closer to it than one from long after.
        if expired(record, at) or (status is Status.CANDIDATE and record.created_at - at >= CANDIDATE_LIFE):
            continue
        if status not in {Status.ACTIVE, Status.CANDIDATE}:
            found.retired += [record] * identical
            continue
        cosine = cosines.get(record.id)
        relation = Relation.DUPLICATE if identical else compare(text, record.text, cosine=cosine)
        if relation is Relation.DUPLICATE:
            found.twins.append(record)
        elif status is Status.ACTIVE:
            found.conflicts += [record] * (relation is Relation.CONFLICT)
            found.doubts += [record] * (relation is Relation.UNSURE)
            found.novelty = min(found.novelty, 1 - _likeness(own_terms, set(terms(record.text)), cosine))
    found.twins.sort(key=lambda twin: (twin.status is Status.CANDIDATE, twin.project is not None))
    return found


def _likeness(ours: set[str], theirs: set[str], cosine: float | None) -> float:
    jaccard = len(ours & theirs) / max(1, len(ours | theirs))
    return jaccard if cosine is None else (jaccard + max(0.0, cosine)) / 2
