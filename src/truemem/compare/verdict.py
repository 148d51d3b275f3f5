"""The comparison of two statements, clause by clause."""

import re
from collections.abc import Sequence
from functools import lru_cache

from truemem.compare.claims import Claim, ParsedClaims, read
from truemem.compare.difference import difference, is_slip, telling
from truemem.compare.glance import may_be_related
from truemem.compare.lexicon import fold, word_class
from truemem.compare.opposition import denial, rejection
from truemem.compare.repetition import PARAPHRASE_COSINE, is_paraphrase, repetition, reverses, unshared
from truemem.compare.substitution import substitution
from truemem.models import Relation

# Longer texts say too many things for one to replace another.
MAX_CHARS = 600
_MAX_CLAIMS = 6
_MAX_HINTS = 48


def compare(new: str, old: str, *, cosine: float | None = None) -> Relation:
    """How `new` stands to `old`. `cosine`, of their embeddings, never overrules polarity or a value."""
    if new.casefold().split() == old.casefold().split():
        return Relation.DUPLICATE
    if max(len(new), len(old)) > MAX_CHARS:
        return Relation.COMPLEMENT
    if not (cosine is not None and cosine >= PARAPHRASE_COSINE) and not may_be_related(new, old):
        return Relation.COMPLEMENT
    ours, theirs = read(new), read(old)
    if ours.keys.isdisjoint(theirs.keys) and ours.roles.isdisjoint(theirs.roles):
        return Relation.COMPLEMENT
    is_alike = ours.asks == theirs.asks and _symbols(new) == _symbols(old)
    polarities = [[claim.negated for claim in reading.claims] for reading in (ours, theirs)]
    if polarities[0] == polarities[1] and is_alike and _is_retyped(_spelling(new), _spelling(old)):
        return Relation.DUPLICATE
    if max(len(ours.claims), len(theirs.claims)) > _MAX_CLAIMS:
        return Relation.COMPLEMENT
    table = [[_relation(claim, other, cosine) for other in theirs.claims] for claim in ours.claims]
    if is_alike and _repeats(table, ours, theirs):
        return Relation.DUPLICATE
    # A pair that both sides also state elsewhere is no disagreement: "A for x; B for y" said twice.
    settled = {column for row in table for column, found in enumerate(row) if found is Relation.DUPLICATE}
    disputes = [
        (line, column, found)
        for line, row in enumerate(table)
        for column, found in enumerate(row)
        if found in (Relation.CONFLICT, Relation.UNSURE) and not (column in settled and Relation.DUPLICATE in row)
    ]
    conflicts = [(line, column) for line, column, found in disputes if found is Relation.CONFLICT]
    if conflicts and _replaces(conflicts, settled, ours, theirs):
        return Relation.CONFLICT
    is_central = any(line == column == 0 for line, column, _ in disputes)
    return Relation.UNSURE if conflicts or is_central or _leaves_behind(ours, theirs) else Relation.COMPLEMENT


def search_hints(text: str) -> Sequence[str]:
    """Words under which an older rival may be found although it shares none with the text."""
    if len(text) > MAX_CHARS:
        return ()
    terms = [term for claim in read(text).claims for term in (*claim.terms, *claim.rivals)]
    terms.sort(key=lambda term: term.key[0] != "=")
    hints = (member for term in terms for role in term.roles for member in role.members)
    return tuple(dict.fromkeys(hints))[:_MAX_HINTS]


@lru_cache(maxsize=2048)
def _spelling(text: str) -> tuple[str, ...]:
    """The words, numbers and signs that carry meaning, however they were spaced."""
    return tuple(
        re.findall(
            r"-?[0-9][0-9.,:]*[0-9]|-?[0-9]|!=|(?<!\S)[._/-]+(?=\w)|[^\s0-9_.,;:!'\"`/-]+",
            fold(text).casefold().replace("'", ""),
        )
    )


def _symbols(text: str) -> set[str]:
    """Signs that are spoken of as things, as in "use === for comparisons"."""
    return set(re.findall(r"""(?<![^\s`])(?:[=!]=+|[*_#~^'"?|/%$@]+|&&)(?![^\s`,.])""", text)) - {"?", "/"}


def _is_retyped(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    """The same words but for slips."""
    return len(ours) == len(theirs) > 2 and all(
        one == other or (one.isascii() and is_slip(one, other)) for one, other in zip(ours, theirs, strict=True)
    )


def _relation(new: Claim, old: Claim, cosine: float | None) -> Relation:
    diff = difference(new, old)
    if diff.splits_subject:
        return Relation.COMPLEMENT
    if new.negated != old.negated:
        return denial(diff)
    if not new.negated and (found := rejection(diff)):
        return found
    added, missing = unshared(diff)
    if not (added or missing):
        return repetition(diff)
    if reverses(diff, added, missing):
        return Relation.CONFLICT
    found = Relation.COMPLEMENT if new.negated else substitution(diff)
    if found is Relation.COMPLEMENT and is_paraphrase(diff, added, missing, cosine):
        return repetition(diff)
    return found


def _repeats(table: list[list[Relation]], ours: ParsedClaims, theirs: ParsedClaims) -> bool:
    """Every new claim repeats an old one, or only gives a reason that names nothing new."""
    return (
        bool(table)
        and all(Relation.DUPLICATE in row or claim.is_reason for row, claim in zip(table, ours.claims, strict=True))
        and any(row[0] is Relation.DUPLICATE for row in table)
        and all(
            Relation.DUPLICATE in column or (set(column) == {Relation.COMPLEMENT} and not _disowns(claim))
            for column, claim in zip(zip(*table, strict=True), theirs.claims, strict=True)
        )
        and ours.cited <= theirs.cited | theirs.keys
    )


def _leaves_behind(ours: ParsedClaims, theirs: ParsedClaims) -> bool:
    """Whether the new statement gives up a tool that the old one, among other things, still counts on."""
    given_up = {key for claim in ours.claims for key in claim.abandoned}
    given_up -= {key for claim in ours.claims if not claim.negated for key in claim.keys}
    return any(not claim.negated and not given_up.isdisjoint(claim.keys) for claim in theirs.claims)


def _disowns(claim: Claim) -> bool:
    """As in "..., that is a mistake"."""
    return not claim.stands_alone and not claim.keys.isdisjoint(word_class("reversing"))


def _replaces(conflicts: list[tuple[int, int]], settled: set[int], ours: ParsedClaims, theirs: ParsedClaims) -> bool:
    """Whether the old statement can go whole, with nothing lost that the new one leaves untouched."""
    answered = settled | {column for _, column in conflicts}
    untouched = [claim for column, claim in enumerate(theirs.claims) if column not in answered]
    if ours.asks or 0 not in answered or any(claim.stands_alone for claim in untouched):
        return False
    line = conflicts[0][0]
    # An earlier clause may have set the scene: "the admin panel is old, use npm".
    scene = [term for claim in ours.claims[:line] for term in telling(claim.terms) if term.key not in theirs.keys]
    return ours.claims[line].changed or not scene
