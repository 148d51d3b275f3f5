"""What two claims have in common, and what is left of each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from truemem.compare.claims import BOUNDS, Claim, are_alternatives
from truemem.compare.lexicon import Marker, key_of, near_words, word_class
from truemem.compare.tokens import Form, Term

_SHORTEST_ROOT = 5
_LONGEST_ENDING = 3
_NEGATIVE_PREFIXES = ("un", "non", "in")


@dataclass(slots=True)
class Difference:
    new: Claim
    old: Claim
    shared: list[Term]
    added: list[Term]
    missing: list[Term]
    splits_subject: bool  # "new endpoints" and "existing endpoints"


def difference(new: Claim, old: Claim) -> Difference:
    new = _in_words_of(old, new)
    added = [term for term in new.terms if term.key not in old.keys]
    missing = [term for term in old.terms if term.key not in new.keys]
    shared = [term for term in new.terms if term.key in old.keys]
    is_split = any(_contrast(one, other) for one in added for other in missing) or _are_two_subjects(new, old)
    # A ban that shares one word with a rule is told from it by whatever else it says.
    is_one_topic = len(telling(shared)) > (new.negated != old.negated)
    if is_one_topic or any(are_alternatives(one, other) for one in added for other in missing):
        added, missing = _without_padding(added, missing, shared), _without_padding(missing, added, shared)
    return Difference(new, old, shared, added, missing, is_split)


def _in_words_of(old: Claim, new: Claim) -> Claim:
    """The new claim, with the old one's key wherever it has another word or spelling for the same thing."""
    spare = [term for term in old.terms if term.key not in new.keys]
    keys: dict[str, str] = {}
    for term in new.terms:
        if term.key in old.keys or term.key in keys:
            continue
        twins = [other for other in spare if _is_twin(term, other, inflected=new.language.code != "en")]
        if twins:
            twin = (telling(twins) or twins)[0]
            keys[term.key] = twin.key
            spare.remove(twin)
    if not keys:
        return new
    copies = {term: replace(term, key=keys.get(term.key, term.key)) for term in new.terms}
    for copy in copies.values():
        copy.modifies = copy.modifies and copies.get(copy.modifies, copy.modifies)
    return replace(new, terms=list(copies.values()))


def _without_padding(terms: list[Term], others: list[Term], shared: list[Term]) -> list[Term]:
    """One side's own terms, less the vague ones that nothing on the other side stands against."""
    # A name stands against a name if there is one, and otherwise against a word.
    forms = (Form.WORD,) if any(term.form is not Form.WORD for term in terms) else (Form.WORD, Form.NAME)
    words = [term for term in telling(others, shared) if term.form in forms]
    against = {word.key for word in words if not any(are_alternatives(word, term) for term in terms)}
    against = against - word_class("light", "ordering") - BOUNDS
    if against - word_class("generic"):
        return terms
    if any(term.key in word_class("noun") and _in_one_place(term, other) for term in others for other in terms):
        return terms
    vague, near = word_class("light"), set[str]()
    core = [term for term in telling(shared) if term.form is not Form.NUMBER]
    has_value = any(term.form is not Form.WORD or term.roles for term in (*core, *telling(others)))
    # "Keep the module" is not "update the module".
    is_left_be = any(term.text in ("keep", "leave") for term in others) and all(term.lead is None for term in shared)
    if (
        not against
        and not is_left_be
        and (len({term.key for term in core}) > 1 or (has_value and len(telling(terms, shared)) < 2))
    ):
        vague = word_class("light", "generic")
        near.update(*(near_words().get(term.key, ()) for term in core))
    return [
        term
        for term in terms
        if not (term.form is Form.WORD and (term.key in vague or term.key in near))
        or term.key in word_class("scope")
        or (term.key in word_class("sorting") and term.modifies and any(other.roles for other in others))
        or _is_a_whole_condition(term, [*terms, *shared])
        or any(are_alternatives(term, other) for other in others)
    ]


def _is_a_whole_condition(term: Term, terms: list[Term]) -> bool:
    """As in "for scripts", and not in "in JSON format"."""
    is_alone = not term.modifies and not any(other.modifies is term for other in terms)
    return is_alone and term.lead in (Marker.FOR, Marker.IN)


def _in_one_place(one: Term, other: Term) -> bool:
    return bool(one.modifies and other.modifies and one.modifies.key == other.modifies.key)


def _contrast(one: Term, other: Term) -> bool:
    """Two words in one place, of which one would mean little if it stood alone."""
    if one.form is not Form.WORD or other.form is not Form.WORD or one.roles or other.roles:
        return False
    sorting = [term for term in (one, other) if term.key in word_class("sorting")]
    return (
        _in_one_place(one, other) and bool(sorting) and all(term in sorting or telling([term]) for term in (one, other))
    )


def _are_two_subjects(new: Claim, old: Claim) -> bool:
    """As in "the library is MIT" and "the app is GPL", where neither word would count by itself."""
    if min(len(new.terms), len(old.terms)) < 2 or new.terms[0].key in old.keys or old.terms[0].key in new.keys:
        return False
    return all(
        claim.terms[0].lead is None
        and claim.terms[1].lead in (Marker.IS, Marker.USE)
        and claim.terms[0].key in word_class("noun", "generic", "scope")
        and claim.terms[0].key not in word_class("whole")
        for claim in (new, old)
    )


def is_negative_of(one: Term, other: Term) -> bool:
    """As "unsigned" is of "signed"."""
    if not one.text.startswith(_NEGATIVE_PREFIXES):
        return False
    root = without_negative_prefix(one.text)
    return (
        root != one.text
        and one.form is Form.WORD
        and (root == other.text or (one.text[0] != "i" and key_of(root) == other.key))
    )


def without_negative_prefix(word: str) -> str:
    root = word[3:] if word.startswith("non") else word[2:]
    return root if word.startswith(_NEGATIVE_PREFIXES) and len(root) > 3 else word


def telling(terms: Iterable[Term], known: Iterable[Term] = ()) -> list[Term]:
    """The terms that carry meaning, less those that a known one implies: "database" adds nothing to "Postgres"."""
    weak = word_class("weak")
    implied = {key for term in known for role in term.roles for key in role.implied}
    return [
        term
        for term in terms
        if (term.key not in weak or term.form is Form.LITERAL) and term.key.lstrip("=") not in implied
    ]


def precedence(claim: Claim) -> set[tuple[str, str]]:
    """Pairs of which the first comes before, or ranks above, the second."""
    terms = telling(claim.terms)
    return {
        (term.key, other.key) if term.side is Marker.AFTER else (other.key, term.key)
        for term in terms
        for other in terms
        if term.side and not other.side and term.key != other.key
    }


def _is_twin(one: Term, other: Term, *, inflected: bool) -> bool:
    """A near synonym, a slip of the fingers, or another ending in a language that has no stemmer here."""
    if other.key in near_words().get(one.key, ()):
        return not are_alternatives(one, other)
    if one.text[:1] != other.text[:1]:
        return False
    if one.form not in (Form.WORD, Form.NAME) or other.form not in (Form.WORD, Form.NAME) or one.roles or other.roles:
        return False
    return is_slip(one.text, other.text) or (inflected and _shares_root(one.text, other.text))


def _shares_root(one: str, other: str) -> bool:
    length = max(_SHORTEST_ROOT, max(len(one), len(other)) - _LONGEST_ENDING)
    return min(len(one), len(other)) >= length and one[:length] == other[:length]


def is_slip(one: str, other: str) -> bool:
    """Two letters changed round, or a vowel or doubled letter left out."""
    short, long = sorted((one, other), key=len)
    if len(short) < _SHORTEST_ROOT or short[0] != long[0] or not (one + other).isalpha():
        return False
    same = next((place for place, letter in enumerate(short) if letter != long[place]), len(short))
    if len(short) == len(long):
        return short[same : same + 2] == long[same : same + 2][::-1] and short[same + 2 :] == long[same + 2 :]
    return (long[same] in "aeiou" or long[same] == long[same - 1]) and short[same:] == long[same + 1 :]
