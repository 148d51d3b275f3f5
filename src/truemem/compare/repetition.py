"""Two claims of one polarity with the same terms: a repeat, unless order or force sets them apart."""

from truemem.compare.claims import BOUNDS, Claim, are_alternatives
from truemem.compare.difference import Difference, precedence, telling
from truemem.compare.lexicon import Marker, word_class
from truemem.compare.substitution import narrows
from truemem.compare.tokens import Form, Term
from truemem.models import Relation

M = Marker
PARAPHRASE_COSINE = 0.9
_DIRECTIONS = (M.FROM, M.TO)


def repetition(diff: Difference) -> Relation:
    new, old = diff.new, diff.old
    is_reworded = [term.key for term in new.terms] != [term.key for term in old.terms]
    if not diff.shared or (is_reworded and not telling(diff.shared)):
        return Relation.COMPLEMENT
    if (order := _order(new, old)) is not Relation.DUPLICATE:
        return order
    for force in (M.MAY, M.WAIVED):
        if (force in new.markers) != (force in old.markers) and not (force is M.MAY and new.negated):
            return Relation.UNSURE
    if (M.PAST in new.markers) != (M.PAST in old.markers) or _swaps_weak_nouns(diff):
        return Relation.COMPLEMENT
    if (new.terms[0].lead is M.OVER) != (old.terms[0].lead is M.OVER):
        # "Prefer ... over X", with a choice that was not understood.
        return Relation.UNSURE
    turned_down = {term.key for term in old.rivals}
    for rival in telling(new.rivals):
        # "Tabs, not spaces" says no more than "tabs".
        if rival.key not in turned_down and (old.rivals or not any(are_alternatives(rival, one) for one in new.terms)):
            return Relation.COMPLEMENT
    return Relation.DUPLICATE


def is_paraphrase(diff: Difference, added: list[Term], missing: list[Term], cosine: float | None) -> bool:
    """Whether the embedding vouches for plain words that no list joins.

    Two sentences that differ in one word lie close together whatever the word, so there it is not believed.
    """
    both = [*added, *missing]
    return (
        cosine is not None
        and cosine >= PARAPHRASE_COSINE
        and 0 < len(added) <= len(missing)
        and len(diff.added) + len(diff.missing) > 2
        and all(term.form is Form.WORD and not term.roles for term in both)
        and not narrows(both)
        and not any(term.key in word_class("reversing") for term in both)
        and not diff.new.changed
    )


def unshared(diff: Difference) -> tuple[list[Term], list[Term]]:
    """What each claim says that the other does not."""
    known = [*diff.shared, *diff.new.rivals, *diff.old.rivals]
    added, missing = telling(diff.added, known), telling(diff.missing, known)
    if _are_two_purposes(telling(diff.added), telling(diff.missing), known):
        return telling(diff.added), telling(diff.missing)
    is_plain = not narrows(diff.shared) and len(added) + len(missing) == 1 and (added or missing)[0].text == "only"
    if is_plain or M.BEFORE in diff.new.markers & diff.old.markers or precedence(diff.new) or precedence(diff.old):
        added, missing = (
            [term for term in terms if term.key not in word_class("ordering")] for terms in (added, missing)
        )
    if len(added) + len(missing) == 1 and _only_names_a_number((added or missing)[0]):
        return [], []
    if len(added) + len(missing) == 1 and _only_spells_out_use((added or missing)[0], diff):
        return [], []
    if not added and len(missing) == 1 and _is_detail(missing[0], diff):
        return [], []
    return added, missing


def reverses(diff: Difference, added: list[Term], missing: list[Term]) -> bool:
    """As in "add trailing commas" and "remove trailing commas"."""
    if diff.new.negated or len(added) + len(missing) != 1 or not telling(diff.shared):
        return False
    if narrows(added or missing):
        return False
    other = diff.old if added else diff.new
    keeps = not other.markers.isdisjoint((M.USE, M.MAY)) or not other.keys.isdisjoint(word_class("keeping"))
    return keeps and (added or missing)[0].key in word_class("reversing")


def _are_two_purposes(added: list[Term], missing: list[Term], known: list[Term]) -> bool:
    """Ruff implies both linting and formatting, but to use it for one is not to use it for the other."""
    if not added or not missing:
        return False
    if all(term.lead is M.FOR for term in (*added, *missing)):
        return True
    implying = [
        {role for one in known for role in one.roles if any(term.key in role.implied for term in terms)}
        for terms in (added, missing)
    ]
    return all(implying) and implying[0].isdisjoint(implying[1])


def _only_names_a_number(term: Term) -> bool:
    """As "port" does in "on port 80"."""
    is_before_number = term.modifies is not None and term.modifies.form is Form.NUMBER
    return is_before_number and term.lead is M.IN and term.key in word_class("measure")


def _only_spells_out_use(verb: Term, diff: Difference) -> bool:
    """As "wrap" does in "wrap writes in a transaction", beside "use a transaction for writes"."""
    own, other = (diff.new, diff.old) if verb in diff.added else (diff.old, diff.new)
    is_verb = verb is own.terms[0] if verb.lead is None else verb.lead is M.IS and verb.text.endswith("ed")
    if not is_verb or verb.form is not Form.WORD or verb.roles or verb.key in word_class("reversing", "scope"):
        return False
    means = {term.key for term in telling(own.terms) if term.lead in (M.WITH, M.IN)}
    purpose = {term.key for term in telling(other.terms) if term.lead is M.FOR}
    is_used = any(term.lead is M.USE and term.key in means for term in other.terms)
    return (
        is_used
        and bool(purpose - means)
        and (verb.modifies is None or verb.lead is None)
        and not verb.text.endswith("s")
    )


def _is_detail(term: Term, diff: Difference) -> bool:
    """Whether a repeat may leave the word out. A verb or a verdict ("X is bad") may be the whole point."""
    old = diff.old
    if term.key in BOUNDS:
        return any(other.form is Form.NUMBER for other in diff.shared)
    if term.lead is M.IS and old.language.code == "en":
        return False
    if term.form is not Form.WORD or term.roles or term.key in word_class("reversing") or narrows([term]):
        return False
    if any(other.key in word_class("noun") for other in diff.added):
        return False
    is_outermost = term is old.terms[0] or (term is old.terms[-1] and old.language.code != "en")
    core = {other.key for other in telling(diff.shared) if other.key != "1"}
    return not (is_outermost or diff.new.changed or (old.negated and term.modifies)) and len(core) > 1


def _swaps_weak_nouns(diff: Difference) -> bool:
    """In "never delete files" and "never delete branches", the weak words are the whole point."""
    return all(any(term.key in word_class("noun") for term in terms) for terms in (diff.added, diff.missing))


def _order(new: Claim, old: Claim) -> Relation:
    ours, theirs = precedence(new), precedence(old)
    if any((second, first) in theirs for first, second in ours):
        return Relation.COMPLEMENT if new.negated else Relation.CONFLICT
    pivots = [claim.markers & {M.BEFORE, M.AFTER} for claim in (new, old)]
    if not ours and not theirs and all(pivots) and pivots[0] != pivots[1]:
        return Relation.UNSURE
    if bool(ours) != bool(theirs) and (new.negated or M.WITHOUT not in new.markers | old.markers):
        return Relation.COMPLEMENT
    first, second = ([term for term in telling(claim.terms) if term.key in new.keys & old.keys] for claim in (new, old))
    if [term.key for term in first] == [term.key for term in second]:
        is_turned = any({one.lead, other.lead} == set(_DIRECTIONS) for one, other in zip(first, second, strict=True))
        return Relation.UNSURE if is_turned else Relation.DUPLICATE
    if len(first) == len(second) and _trade_places(first, second):
        return Relation.UNSURE
    values = [[term.key for term in terms if term.form is Form.NUMBER] for terms in (first, second)]
    return Relation.UNSURE if values[0] != values[1] else Relation.DUPLICATE


def _trade_places(first: list[Term], second: list[Term]) -> bool:
    """Whether terms changed places in a sentence that kept its build: "A calls B" and "B calls A"."""
    if [term.lead for term in first] != [term.lead for term in second]:
        return False
    moved = [place for place, term in enumerate(first) if term.key != second[place].key]
    if {first[place].text for place in moved}.isdisjoint(second[place].text for place in moved):
        # Other forms of the words: "install globally" and "global installs".
        return False
    span = first[moved[0] : moved[-1] + 1]
    leads = {term.lead for term in span}
    return len(span) > len(moved) or (len(leads) > 1 and leads != {None, M.IS})
