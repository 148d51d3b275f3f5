"""Two claims that differ in one place: is that a new value for one subject, or a new subject?"""

from truemem.compare.claims import BOUNDS, Claim, are_alternatives
from truemem.compare.difference import Difference, is_negative_of, telling
from truemem.compare.lexicon import Marker, key_of, word_class
from truemem.compare.quantities import DURATION
from truemem.compare.tokens import Form, Term
from truemem.models import Relation

M = Marker
_CHOOSING = frozenset({M.USE, M.IS, M.WITH, M.TO, M.MOVE, M.PREFER, M.OVER, M.REPLACED})
_CONDITIONS = frozenset({M.FOR, M.EXCEPT, M.WITHOUT, M.BEFORE, M.AFTER})

Pair = tuple[Term, Term]


def substitution(diff: Difference) -> Relation:
    """Judge two affirmative claims, each of which holds something that the other lacks."""
    found = _substitution(diff)
    # "We moved from Qt 5 to Qt 6" replaces Qt 5, and perhaps nothing else.
    is_elsewhere = (
        diff.new.changed
        and bool(telling(diff.new.rivals))
        and diff.old.keys.isdisjoint(term.key for term in diff.new.rivals)
    )
    return Relation.UNSURE if found is Relation.CONFLICT and is_elsewhere else found


def _substitution(diff: Difference) -> Relation:
    new, old = diff.new, diff.old
    pairs = _rival_values(diff)
    if not pairs:
        return _unlisted_value(diff)
    values = [term for pair in pairs for term in pair]
    # Bun is a runtime too, but only the role in dispute makes its words go without saying.
    disputed = tuple(role for one, other in pairs for role in one.roles if role in other.roles)
    known = [Term("", Form.WORD, roles=disputed), *diff.shared]
    added, missing = (_rest(terms, values, known) for terms in (diff.added, diff.missing))
    if not _names_a_subject(diff, values) or any(term.form is Form.LABEL for term in (*added, *missing)):
        return Relation.COMPLEMENT
    if any(_is_the_subject(one, pairs) and _is_the_subject(other, pairs) for one, other in pairs):
        return Relation.COMPLEMENT
    if not telling([term for term in diff.shared if term.key not in BOUNDS]) and _are_of_two_things(diff, pairs):
        return Relation.COMPLEMENT
    if M.ALSO in new.markers and not new.changed:
        return Relation.COMPLEMENT
    if _is_event(new) and _is_event(old) and not new.changed:
        return Relation.COMPLEMENT
    if added and missing:
        if (
            new.changed
            and disputed
            and telling(diff.shared)
            and _only_reword(added, new)
            and _only_reword(missing, old)
        ):
            return Relation.CONFLICT
        return Relation.COMPLEMENT
    if added or missing:
        return _with_one_side_narrower(diff, pairs, added, missing)
    if new.changed:
        return Relation.CONFLICT
    if new.rivals and old.rivals and not {term.key for term in new.rivals} & {term.key for term in old.rivals}:
        return Relation.UNSURE
    is_shared = all(role.shared for role in disputed)
    if is_shared and all(one.form is Form.TOOL for one, _ in pairs) and not diff.shared:
        return Relation.UNSURE
    is_stated = not new.markers.isdisjoint(_CHOOSING | {M.LIKE}) or any(role.binary for role in values[0].roles)
    if not diff.shared and values[0].form is Form.WORD and not is_stated and M.NOT not in new.markers:
        return Relation.UNSURE
    kinds = {one.roles or one.unit for one, _ in pairs}
    is_one_change = len(pairs) == 1 or (
        len(kinds) == len(pairs) == 2 and any(one.form is Form.TOOL for one, _ in pairs)
    )
    return Relation.CONFLICT if is_one_change else Relation.UNSURE


def narrows(terms: list[Term]) -> bool:
    """Whether the terms limit a claim to some part, place or occasion."""
    return any(
        term.key in word_class("scope")
        or term.key in BOUNDS
        or term.lead in _CONDITIONS
        or term.lead is M.IN
        or term.form is Form.LABEL
        for term in terms
    )


def _are_of_two_things(diff: Difference, pairs: list[Pair]) -> bool:
    """Numbers with no subject in common: a line's length and a file's, or versions of Android and of iOS."""
    sides = (diff.added, diff.missing)
    if all(one.form is Form.NUMBER for one, _ in pairs):
        return all(any(term.key in word_class("noun") for term in terms) for terms in sides)
    live_together = any(role.shared for one, _ in pairs for role in one.roles) and not diff.new.changed
    return live_together and all(any(term.form is Form.NUMBER for term in terms) for terms in sides)


def _is_the_subject(term: Term, pairs: list[Pair]) -> bool:
    """As the number is in "API v1 uses XML"."""
    is_bare_number = term.form is Form.NUMBER and term.lead is None and not term.unit
    choices = [value for pair in pairs for value in pair if value.form is not Form.NUMBER]
    return is_bare_number and bool(choices) and term.modifies not in choices


def _only_reword(terms: list[Term], claim: Claim) -> bool:
    """Whether the terms are a verb or the like, and neither the subject nor a word that describes another."""
    return (
        len(terms) == 1
        and terms[0].form is Form.WORD
        and terms[0] is not claim.terms[0]
        and terms[0].modifies is None
        and not narrows(terms)
    )


def _is_event(claim: Claim) -> bool:
    """Two things that happened do not exclude each other: "deployed on Monday", "deployed on Friday"."""
    if M.PAST in claim.markers:
        return True
    is_dated = any(term.key in word_class("date") for term in claim.terms)
    verbs = (term for term in claim.terms if term.text.endswith("ed") and term.lead is None)
    return M.IS not in claim.markers and any(is_dated or term is claim.terms[0] for term in verbs)


def _rest(terms: list[Term], values: list[Term], known: list[Term]) -> list[Term]:
    """What is left when the rival values are taken out, with their versions, counts and units."""
    keys = {term.key for term in values}
    units = {term.modifies.key for term in values if term.form is Form.NUMBER and term.modifies}
    return [
        term
        for term in telling(terms, known)
        if term.key not in keys
        and term.unit not in keys
        and term.key not in units & word_class("counted")
        and not (term.form is Form.NUMBER and term.modifies and term.modifies.key in keys)
        and not (term.key in BOUNDS and not any(other.key in BOUNDS for other in known))
    ]


def _rival_values(diff: Difference) -> list[Pair]:
    if {"<", ">"} <= {term.key for term in (*diff.added, *diff.missing)}:
        return []
    pairs = []
    missing = list(diff.missing)
    for term in diff.added:
        other = next((other for other in missing if _compete(term, other, diff)), None)
        if other:
            missing.remove(other)
            pairs.append((term, other))
    return pairs


def _compete(one: Term, other: Term, diff: Difference) -> bool:
    if one.form is Form.NUMBER and other.form is Form.NUMBER:
        is_refinement = f"{one.key}.".startswith(f"{other.key}.") or f"{other.key}.".startswith(f"{one.key}.")
        if is_refinement and one.unit.startswith("="):
            return False
        if one.unit == DURATION and one.recurs != other.recurs and "keep" in diff.new.keys ^ diff.old.keys:
            # How often a thing is done, and how long it is kept.
            return False
        counts = {term.modifies.key for term in (one, other) if term.modifies} & word_class("counted") - {"time"}
        is_alike = one.unit == other.unit or (not (one.unit and other.unit) and bool(diff.shared))
        return is_alike and len(counts) < 2 and _is_amount(one, diff) and _is_amount(other, diff)
    if are_alternatives(one, other) or is_negative_of(one, other) or is_negative_of(other, one):
        return is_chosen(one, diff.new) and is_chosen(other, diff.old)
    return False


def _is_amount(number: Term, diff: Difference) -> bool:
    """Not a case that a rule covers, as in "retry on 503" and "for files over 100 lines"."""
    if number.unit.startswith("=") or diff.new.changed:
        return True
    is_status = len(number.key) == 3 and "400" <= number.key < "600" and not number.unit
    is_counting = number.modifies is not None and number.modifies.key in word_class("counted")
    if is_status and not is_counting and number.lead not in _CHOOSING:
        return any(term.modifies is number and term.key != "retri" for term in (*diff.new.terms, *diff.old.terms))
    return True


def is_chosen(term: Term, claim: Claim) -> bool:
    """Whether a claim picks the thing ("we use Postgres"), and does not just speak of it ("Postgres is slow")."""
    others = [other for other in telling(claim.terms, [term]) if other is not term and other.form is not Form.NUMBER]
    if term.lead is M.LIKE or (M.LIKE in claim.markers and not claim.rivals):
        return term.form is not Form.TOOL
    if term.lead is M.FOR:
        return not others and claim.changed
    is_first = term is claim.terms[0] and term.lead is None and M.USE not in claim.markers
    if is_first and term.form is Form.TOOL and any(_is_property(other, term) for other in claim.terms):
        return False
    if not others:
        return True
    modifies = term.modifies is not None and any(other is term.modifies for other in others)
    if term.form is not Form.TOOL:
        is_subject = modifies and term is claim.terms[0] and term.lead is None and len(others) > 1
        return not is_subject and not (modifies and term.key in word_class("qualifier"))
    if modifies and not claim.verb_last:
        return False
    if any(other.modifies is term and other.text in ("returns", "return", "outputs") for other in claim.terms):
        return True
    if term.lead is M.IN:
        return not any(role.setting for role in term.roles) or _places(claim, term)
    if term.lead is None and term is claim.terms[0]:
        # In "Python uses double quotes", Python is the subject.
        is_object = claim.verb_last and M.USE in claim.markers and not any(role.setting for role in term.roles)
        return is_object or all(other.lead is M.FOR for other in others)
    return term.lead in _CHOOSING or (term.lead is M.FROM and term is claim.terms[-1])


def _is_property(number: Term, tool: Term) -> bool:
    """As the port is in "Redis listens on 6379"."""
    return number.form in (Form.NUMBER, Form.LITERAL) and number.unit != tool.key


def _places(claim: Claim, term: Term) -> bool:
    """Whether "in X" is where or how the subject is."""
    if any(other.lead is M.USE for other in claim.terms if other is not term):
        return False
    return M.IS in claim.markers or claim.changed or not claim.keys.isdisjoint(word_class("placing"))


def _names_a_subject(diff: Difference, values: list[Term]) -> bool:
    """A bare number or adjective says nothing without the thing that it describes."""
    return bool(diff.shared) or any(term.form is not Form.NUMBER and term.roles for term in values)


def _with_one_side_narrower(diff: Difference, pairs: list[Pair], added: list[Term], missing: list[Term]) -> Relation:
    extra = added or missing
    has_subject = bool(telling(diff.shared)) or any(one.form is Form.TOOL for one, _ in pairs)
    if not has_subject or len(extra) > 3:
        return Relation.COMPLEMENT
    if diff.new.changed:
        return Relation.UNSURE if added and narrows(added) else Relation.CONFLICT
    if narrows(extra) or len(extra) > 1:
        return Relation.UNSURE if missing and len(extra) == 1 else Relation.COMPLEMENT
    return Relation.UNSURE


def _unlisted_value(diff: Difference) -> Relation:
    """The shape "X is Y" or "X uses Y", where no table knows Y."""
    new, old = diff.new, diff.old
    added, missing = telling(diff.added, diff.shared), telling(diff.missing, diff.shared)
    if any(term.key in word_class("unit") for term in added):
        return Relation.COMPLEMENT
    if new.changed and 0 < len(missing) <= 3:
        # A correction may name its subject more briefly.
        missing = [term for term in missing if term.lead is not None or missing[-1].lead is None or narrows([term])]
    if not (0 < len(added) <= 2 and 0 < len(missing) <= 2 and diff.shared) or M.ALSO in new.markers:
        return Relation.COMPLEMENT
    both = [*added, *missing]
    if any(term.form in (Form.LABEL, Form.NUMBER) or term.key in BOUNDS for term in both):
        return Relation.COMPLEMENT
    if added[0].roles and missing[0].roles:
        has_moved = (
            new.changed
            and added[0].lead in (M.TO, missing[0].lead)
            and missing[0].lead in (M.IN, M.WITH)
            and len(both) == 2
        )
        is_place = all(term.form is Form.TOOL and not any(role.setting for role in term.roles) for term in both)
        return Relation.CONFLICT if has_moved and is_place and telling(diff.shared) else Relation.COMPLEMENT
    is_attribute = any(term.key in word_class("attribute") for term in diff.shared)
    are_names = all(term.form is not Form.WORD for term in both)
    if not (_is_value(added, new) and _is_value(missing, old)):
        is_holder = len(both) == 2 and all(
            term.form is Form.NAME or (term is claim.terms[0] and term.key not in word_class("scope"))
            for term, claim in zip(both, (new, old), strict=True)
        )
        if is_holder and not new.keys.isdisjoint(word_class("holding")) and telling(diff.shared):
            is_first = added[0] is new.terms[0] or added[0].lead in _CHOOSING
            return Relation.COMPLEMENT if not is_first else Relation.CONFLICT if new.changed else Relation.UNSURE
        return Relation.COMPLEMENT
    has_subject = bool(telling(diff.shared)) or (are_names and added[0].lead is missing[0].lead is M.IN)
    has_purpose = any(term.lead is M.FOR for term in diff.shared)
    if is_attribute and (are_names or not any(term.text.endswith("ed") for term in both)):
        is_plain = len(both) == 2 and (has_subject or are_names) and _ends_with_attribute(diff)
        if are_names or new.changed or is_plain:
            return Relation.CONFLICT
    if not has_subject:
        return Relation.COMPLEMENT
    if are_names:
        is_placed = added[0].lead in (M.IS, M.IN) or not new.keys.isdisjoint(word_class("placing"))
        is_place = is_placed and all(term.form is Form.LITERAL for term in both)
        return Relation.CONFLICT if new.changed or has_purpose or is_place else Relation.UNSURE
    if new.changed and (has_purpose or telling(new.terms)[0].key == telling(old.terms)[0].key):
        return Relation.CONFLICT if M.MOVE in new.markers or added[0].lead is missing[0].lead else Relation.UNSURE
    return Relation.COMPLEMENT


def _ends_with_attribute(diff: Difference) -> bool:
    """The subject is the attribute itself: "the log level", and not "the branch protection"."""
    return diff.shared[-1].key in word_class("attribute")


def _is_value(terms: list[Term], claim: Claim) -> bool:
    first = terms[0]
    if any(term.lead is not first.lead for term in terms):
        return False
    if first.form is Form.NAME and any(
        term.modifies is first and term.key == key_of("nickname") for term in claim.terms
    ):
        return True
    if first is claim.terms[0] and first.lead not in (M.USE, M.PREFER, M.TO):
        return False
    if terms[-1].modifies and telling([terms[-1].modifies]) and not claim.verb_last:
        return False
    if first.lead is M.FROM:
        return first is claim.terms[-1] or not telling(claim.terms[-1:])
    if first.lead is M.IN:
        return _places(claim, first) and (first.form is Form.LITERAL or first.key not in word_class("scope"))
    return first.lead in _CHOOSING or (first.lead is None and terms[-1] is claim.terms[-1] and claim.verb_last)
