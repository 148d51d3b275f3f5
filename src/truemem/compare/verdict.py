"""The comparison of two whole statements."""

from collections import Counter
from collections.abc import Sequence

from truemem.compare.claims import PREPOSITIONS, Claim, ParsedStatement, in_same_order, parse
from truemem.compare.conflicts import UNRELATED, contradiction
from truemem.compare.lexicon import Marker
from truemem.compare.tokens import Form, Token
from truemem.models import MAX_MEMORY_CHARS, Comparison, Relation

REPEATS = Comparison(Relation.DUPLICATE, "says the same in the same words")
IN_PART = Comparison(Relation.UNSURE, "contradicts only a part of it")
IN_DOUBT = Comparison(Relation.UNSURE, "may contradict it, or be about something else")

M = Marker
#: Markers that a repeat must share with its original. Other prepositions are checked term by term.
_MEANINGFUL = frozenset({M.WAIVED, M.MAY, M.PREFER, M.LIKE, M.PAST, M.OR, M.MOST, M.LEAST, M.EXCEED, M.ANYMORE})
_MEANINGFUL |= {M.REPLACE, M.REPLACED, M.BEFORE, M.AFTER, M.WITHOUT, M.EXCEPT}
# A longer statement says too many things for one to replace another. The limits also bound the time.
_MAX_CLAIMS = 6
_MAX_TERMS = 60
_MAX_HINTS = 48


def compare(new: str, old: str) -> Comparison:
    """How `new` stands to `old`, and why."""
    if new.split() == old.split():
        return REPEATS
    if max(len(new), len(old)) > MAX_MEMORY_CHARS:
        return UNRELATED
    ours, theirs = parse(new), parse(old)
    is_doubtful = ours.is_doubtful or theirs.is_doubtful
    is_same_shape = len(ours.claims) == len(theirs.claims) > 0
    if is_same_shape and not is_doubtful and all(map(_repeats, ours.claims, theirs.claims)):
        return REPEATS
    if _is_long(ours) or _is_long(theirs):
        return UNRELATED
    found = [_answer(ours, claim) for claim in theirs.claims if not claim.is_remark]
    conflicts = [one for one in found if one.relation is Relation.CONFLICT]
    if not conflicts:
        return next((one for one in found if one.relation is Relation.UNSURE), UNRELATED)
    if is_doubtful:
        return IN_DOUBT
    if len(conflicts) + found.count(REPEATS) < len(found):
        return IN_PART
    return conflicts[0]


def is_negative(text: str) -> bool:
    """Whether any part of a text denies or turns down something."""
    return any(claim.negated or claim.rejected for claim in parse(text[:MAX_MEMORY_CHARS]).claims)


def may_lift(text: str) -> bool:
    """Whether a text denies, allows or changes something, as one must to lift a rule."""
    claims = parse(text[:MAX_MEMORY_CHARS]).claims
    return is_negative(text) or any(claim.changed or claim.markers & {M.MAY, M.WAIVED, M.PAST} for claim in claims)


def search_hints(text: str) -> Sequence[str]:
    """Words under which an older rival may be found although it shares none with the text."""
    terms: list[Token] = []
    for claim in parse(text[:MAX_MEMORY_CHARS]).claims:
        terms += claim.terms + claim.rejected
    hints: list[str] = []
    for term in sorted(terms, key=lambda term: term.form is not Form.TOOL):
        for role in term.roles:
            hints += [member.replace("_", " ") for member in role.members]
    return tuple(dict.fromkeys(hints))[:_MAX_HINTS]


def _is_long(statement: ParsedStatement) -> bool:
    size = sum(len(claim.terms) + len(claim.rejected) for claim in statement.claims)
    return len(statement.claims) > _MAX_CLAIMS or size > _MAX_TERMS


def _answer(new: ParsedStatement, old: Claim) -> Comparison:
    """The most telling thing that any claim of the new statement says about an old claim."""
    if any(_repeats(claim, old) for claim in new.claims):
        return REPEATS
    best = UNRELATED
    for position, claim in enumerate(new.claims):
        if claim.is_remark:
            continue
        found = contradiction(claim, old)
        if found.relation is Relation.CONFLICT:
            # An earlier clause may have set the scene: "the admin panel is old, use npm".
            is_first = position == 0 or best is not UNRELATED or new.claims[0].negated
            if is_first or claim.changed:
                return found
            found = IN_DOUBT
        if best is UNRELATED:
            best = found
    return best


def _repeats(new: Claim, old: Claim) -> bool:
    """Whether two claims have the same words in the same roles, and the same polarity."""
    if len(new.terms) != len(old.terms) or new.negated != old.negated or new.verbs != old.verbs:
        return False
    differing = new.markers ^ old.markers
    # "My branches" are not "your branches", although either word may be left out.
    if differing & _MEANINGFUL or differing >= {M.ME, M.YOU}:
        return False
    if [term.word for term in new.rejected] != [term.word for term in old.rejected]:
        return False
    return _have_same_roles(new.terms, old.terms) or _is_passive(new, old) or _is_passive(old, new)


def _is_passive(claim: Claim, active: Claim) -> bool:
    """Whether a claim is "DNS is managed by Terraform" to the other's "Terraform manages DNS"."""
    leads = [term.lead for term in claim.terms]
    if M.WITH not in leads or leads.count(M.IS) != 1:
        return False
    turned = [(term.word, None) for lead in (M.WITH, M.IS, None) for term in claim.terms if term.lead is lead]
    return len(turned) == len(leads) and turned == [(term.word, term.lead) for term in active.terms]


def _have_same_roles(ours: list[Token], theirs: list[Token]) -> bool:
    """Whether the same words come in the same order, each under the same preposition."""
    if not in_same_order(ours, theirs):
        return False
    # Inflection is free in an opening verb and in "before committing". Elsewhere "user" and "users" may be two names.
    verbs = [terms[0].word for terms in (ours, theirs) if terms[0].lead is None]
    roles: list[Counter[tuple[str, Marker | None]]] = [Counter(), Counter()]
    for counter, terms in zip(roles, (ours, theirs), strict=True):
        for term in terms:
            is_free = term.word in verbs or term.lead in (M.BEFORE, M.AFTER, M.FOR)
            counter[term.word if is_free else term.text, term.lead if term.lead in PREPOSITIONS else None] += 1
    return roles[0] == roles[1]
