"""The plain ways in which one claim contradicts another, and the ways in which it may."""

from truemem.compare.claims import PREPOSITIONS, Claim, content_of, in_same_order
from truemem.compare.lexicon import Marker as M
from truemem.compare.lexicon import word_class
from truemem.compare.tokens import Form, Token
from truemem.models import Comparison, Relation

NEGATES = Comparison(Relation.CONFLICT, "negates the same claim")
SWAPS = Comparison(Relation.CONFLICT, "reverses the same choice or order")
CHANGED = Comparison(Relation.CONFLICT, "says that it changed")
NEW_VALUE = Comparison(Relation.CONFLICT, "gives the same subject a new value")
MAY_NEGATE = Comparison(Relation.UNSURE, "may say the opposite")
MAY_HAVE_CHANGED = Comparison(Relation.UNSURE, "may say that it changed")
MAY_BE_NEW_VALUE = Comparison(Relation.UNSURE, "may give the same subject a new value")
MAY_DIFFER = Comparison(Relation.UNSURE, "says something else about the same things")
UNRELATED = Comparison(Relation.COMPLEMENT)

_CONDITIONS = frozenset({M.FOR, M.IF, M.EXCEPT, M.WITHOUT, M.BEFORE})
_PLACES = _CONDITIONS | {M.IN, M.TO, M.AFTER}
_DIRECTIONS = frozenset({M.FROM, M.BEFORE, M.AFTER, M.WITHOUT, M.EXCEPT})
_BOUNDS = frozenset({M.MOST, M.LEAST, M.EXCEED})


class Difference:
    """The content terms that two claims share, and those that only the new or only the old one has."""

    def __init__(self, new: Claim, old: Claim) -> None:
        self.new, self.old = new, old
        self.keys = new.keys & old.keys
        self.shared = [term for term in new.content if term.key in self.keys]
        self.added = _without(new.content, self.keys)
        self.missing = _without(old.content, self.keys)

    def shares(self, class_name: str) -> bool:
        return not self.keys.isdisjoint(word_class(class_name))

    def has_two_subjects(self) -> bool:
        """Whether each claim starts with a term of its own."""
        return self.new.content[0] in self.added and self.old.content[0] in self.missing

    def narrows(self, terms: list[Token]) -> bool:
        """Whether any of these terms says which thing, place or occasion is meant."""
        for term in terms:
            is_modifier = term.following is not None and term.following.key in self.keys
            is_subject = term.form is not Form.WORD and term.lead is None
            if is_modifier or is_subject or term.lead in _PLACES or term.key in word_class("scope"):
                return True
        return False

    def directions_agree(self) -> bool:
        """Whether "from", "before" and their like govern the same shared terms in both claims."""
        ours = {(term.key, term.lead) for term in self.new.terms if term.lead in _DIRECTIONS}
        theirs = {(term.key, term.lead) for term in self.old.terms if term.lead in _DIRECTIONS}
        return not any(key in self.keys for key, _ in ours ^ theirs)


def contradiction(new: Claim, old: Claim) -> Comparison:
    """How a claim stands to an older one that it does not repeat."""
    if (new.negated and old.negated) or M.ALSO in new.markers or new.topics.isdisjoint(old.topics):
        return UNRELATED
    diff = Difference(new, old)
    scopes = word_class("scope")
    if _keys(diff.added) & scopes and _keys(diff.missing) & scopes:
        return UNRELATED
    if new.negated != old.negated:
        found = _negation(diff)
    else:
        found = _choice(diff) or _order(diff) or _listed_value(diff) or _unlisted_value(diff)
    if found is None:
        return _doubt(diff)
    is_two_bans = M.NOT in new.markers & old.markers
    if found.relation is Relation.CONFLICT and (is_two_bans or _names_differ(new, old)):
        return MAY_NEGATE
    return found


def _names_differ(new: Claim, old: Claim) -> bool:
    """Whether two forms of one word stand before a noun, as names do: "the user table" and "the users table"."""
    names = {(term.key, term.following.key): term.text for term in old.terms if term.following}
    for term in new.terms:
        is_verb = term.is_light or (term is new.terms[0] and term.lead is None and M.IS not in new.markers)
        if term.following and not is_verb and names.get((term.key, term.following.key), term.text) != term.text:
            return True
    return False


def _keys(terms: list[Token]) -> set[str]:
    return {term.key for term in terms}


def _without(terms: list[Token], keys: set[str]) -> list[Token]:
    return [term for term in terms if term.key not in keys]


def _implied(terms: list[Token]) -> set[str]:
    """The words that go without saying beside these terms: "test" beside Jest."""
    implied: set[str] = set()
    for term in terms:
        for role in term.roles:
            implied |= role.implied
        if term.form is Form.NUMBER:
            implied |= word_class("dimension")
    return implied


def _is_one_phrase(terms: list[Token]) -> bool:
    return sum(term.previous not in terms for term in terms) <= 1


def _falls_whole(diff: Difference, given_up: set[str]) -> bool:
    """Whether nothing is left of the old claim once these terms are given up."""
    if diff.old.markers & {M.AND, M.OR, M.PAST} or _keys(diff.missing) & word_class("scope"):
        return False
    # Giving up Docker says nothing plain about "Docker Compose", nor about "when Docker is down".
    terms = [term for term in diff.old.terms if term.key in given_up]
    others = _without(diff.missing, given_up | _implied(terms))
    if any(term.form in (Form.TOOL, Form.NAME) for term in others):
        return False
    return not any(term.following in others or term.lead in _CONDITIONS for term in terms)


def _negation(diff: Difference) -> Comparison | None:
    """The verdict on two claims of which one affirms and the other denies."""
    new, old = diff.new, diff.old
    if not diff.shared or {M.MAY, M.WAIVED} <= new.markers | old.markers:
        return None
    if diff.added and diff.missing:
        return None
    if diff.missing and new.changed and new.negated:
        return CHANGED if _falls_whole(diff, diff.keys) else MAY_HAVE_CHANGED
    if diff.added or diff.missing:
        is_exception = any(term.lead in _CONDITIONS | {M.IN} for term in diff.added)
        return None if is_exception or len(diff.added + diff.missing) > 2 * len(diff.shared) else MAY_NEGATE
    # A phrase with "in" or "for" may stand anywhere. The order of the rest says who does what to whom.
    places = [{term.key for term in claim.terms if term.lead in (M.IN, M.FOR)} for claim in (new, old)]
    movable = places[0] | places[1] if places[0] == places[1] or not all(places) else set()
    if not in_same_order(_without(diff.shared, movable), _without(old.content, movable)):
        return UNRELATED if _ends_are_swapped(diff.shared, old.content) else MAY_NEGATE
    has_other_limits = new.markers & _BOUNDS != old.markers & _BOUNDS or _keys(new.rejected) != _keys(old.rejected)
    if has_other_limits or not diff.directions_agree():
        return MAY_NEGATE
    # "Never run migrations" does not deny "write migrations".
    ours, theirs = (claim.keys | (claim.markers & {M.USE, M.WAIVED}) for claim in (new, old))
    if new.changed:
        return CHANGED
    return MAY_NEGATE if ours - theirs and theirs - ours else NEGATES


def _ends_are_swapped(ours: list[Token], theirs: list[Token]) -> bool:
    """Whether two terms changed places, as in "the app may import core" and "core must not import the app"."""
    moved = [at for at, (one, other) in enumerate(zip(ours, theirs, strict=False)) if one.key != other.key]
    return len(moved) == 2 and moved[1] - moved[0] > 1


def _choice(diff: Difference) -> Comparison | None:
    """The verdict where one claim turns down what the other chooses."""
    new, old = diff.new, diff.old
    if not (new.rejected or old.rejected):
        return None
    given_up = _keys(content_of(new.rejected)) & _keys(diff.missing)
    taken_up = _keys(old.rejected) & _keys(diff.added)
    if not given_up and not taken_up:
        return None
    implied = _implied(new.rejected)
    added = _without(diff.added, taken_up | implied)
    missing = _without(diff.missing, given_up | implied)
    if not given_up:
        return _listed_value(diff)
    if taken_up and not added and not missing:
        return SWAPS
    if diff.narrows(missing) and (diff.narrows(added) if taken_up else not _is_one_phrase(added)):
        return UNRELATED
    # A second phrase, beside what it chooses, is a subject or a condition of the new claim's own.
    if not taken_up and _is_one_phrase(added) and given_up == _keys(content_of(new.rejected)):
        if new.changed and _falls_whole(diff, given_up):
            return CHANGED
        if not old.rejected and not missing:
            return SWAPS
    return MAY_NEGATE


def _order(diff: Difference) -> Comparison | None:
    """The verdict on claims that have the same terms."""
    if diff.added or diff.missing:
        return None
    for side in (M.BEFORE, M.AFTER):
        ours = {term.key for term in diff.shared if term.lead is side}
        theirs = {term.key for term in diff.old.content if term.lead is side}
        if ours and theirs and ours.isdisjoint(theirs):
            return SWAPS
    if not diff.directions_agree():
        return MAY_NEGATE
    last, old_last = diff.new.terms[-1], diff.old.terms[-1]
    is_respelled = last.lead is M.IS and last.key == old_last.key and last.word != old_last.word
    return MAY_BE_NEW_VALUE if is_respelled and diff.shares("single") else UNRELATED


def _are_alternatives(one: Token, other: Token) -> bool:
    """Whether two terms answer one question: two numbers, two tools of a role, or opposites."""
    if one.form is other.form is Form.NUMBER:
        return one.measure == other.measure or not (one.measure and other.measure)
    if one.roles and other.roles and any(role in other.roles for role in one.roles):
        return True
    shorter, longer = (one.text, other.text) if len(one.text) < len(other.text) else (other.text, one.text)
    return longer.endswith(shorter) and len(shorter) > 3 and longer.removesuffix(shorter) in word_class("negative")


def _listed_value(diff: Difference) -> Comparison | None:
    """The verdict where each claim has a value, and the two are known alternatives."""
    new, old = diff.new, diff.old
    pairs = [(one, other) for one in diff.added for other in diff.missing if _are_alternatives(one, other)]
    if not pairs:
        return None
    value, old_value = pairs[0]
    is_case = any(_is_case(one, new, diff) or _is_case(other, old, diff) for one, other in pairs)
    if is_case or {M.MOST, M.LEAST} <= new.markers ^ old.markers:
        return None if new.changed or value.form is Form.WORD else UNRELATED
    added, missing = _without(diff.added, {value.key}), _without(diff.missing, {old_value.key})
    if diff.narrows(added) and diff.narrows(missing):
        return UNRELATED
    implied = _implied([value]) & _implied([old_value])
    added, missing = _without(added, implied), _without(missing, implied)
    if not added and not missing and diff.directions_agree() and _has_only_one(value, old_value, diff):
        return NEW_VALUE
    if added and missing:
        has_two_subjects = new.content[0] in added and old.content[0] in missing
        is_close = not has_two_subjects and bool(diff.shared) and not (diff.narrows(missing) and not value.lead)
    else:
        is_close = bool(diff.shared) or new.changed or _is_exclusive(value, old_value) or not (added or missing)
    return MAY_BE_NEW_VALUE if is_close else None


def _is_case(value: Token, claim: Claim, diff: Difference) -> bool:
    """Whether a value says which thing or occasion a claim is about, or is one of several that hold together."""
    if value.lead is M.IF or (claim.markers & {M.PAST, M.ALSO} and not claim.changed):
        return True
    if value.form is Form.NUMBER and _is_amount(value) and not (value.measure and value is claim.terms[0]):
        return False
    noun = value.previous
    # "Rule 4" is a label. "Port 80" and "Node 22" are not.
    if value.key.isdigit() and noun and noun.form is not Form.TOOL and noun.key not in word_class("single"):
        return True
    if value.lead in _CONDITIONS or (diff.shares("several") and value.lead is not M.IS):
        return True
    # "Jest is slow" is about Jest, and "Jest is the test runner" is not.
    position = claim.terms.index(value)
    rest = _without(content_of(claim.terms[position:]), {value.key, *_implied([value]), *word_class("single")})
    is_first = value.lead is None and position <= (value.form is Form.NUMBER)
    return is_first and (len(rest) > 1 or any(term.lead for term in rest))


def _is_amount(number: Token) -> bool:
    """Whether a number has a unit, or counts the noun after it. In "writer 3 line 17", no lines are counted."""
    noun = number.following
    if noun is None or (noun.following and noun.following.form is Form.NUMBER):
        return bool(number.measure)
    return bool(number.measure) or noun.key in word_class("counted")


def _is_exclusive(value: Token, other: Token) -> bool:
    return any(role in other.roles and not role.allows_several for role in value.roles)


def _has_only_one(value: Token, old_value: Token, diff: Difference) -> bool:
    """Whether the subject can have only one of two alternatives."""
    both = diff.new.markers & diff.old.markers
    if (M.MAY in both and not both & _BOUNDS) or M.LEAST in diff.new.markers ^ diff.old.markers:
        return False
    if diff.new.changed:
        return True
    # Two preferences may hold together, and so may "restart nginx" and "restart Caddy".
    is_object = value.form is Form.TOOL and value.previous in diff.shared and not value.lead
    if is_object or (diff.new.rejected and diff.old.rejected):
        return False
    if value.form is Form.NUMBER and not value.measure:
        if value.previous and value.previous.form is Form.TOOL and not _is_amount(value):
            return not diff.shares("matrix")
        return _is_amount(value) or value.lead is M.IS or diff.shares("single")
    if value.form is not Form.TOOL and value.following in diff.shared:
        # "Document public functions" picks some functions out, and "write short functions" says how to write them.
        is_sorting = value.key in word_class("sorting") or not (value.roles or value.measure)
        if is_sorting or value.lead in PREPOSITIONS or value.following is not diff.shared[0]:
            return False
    if value.roles and not _is_exclusive(value, old_value):
        # "The database is MySQL" names the one, and "we use MySQL" does not.
        return M.IS in both or (value.form is Form.TOOL and any(term.lead is M.FOR for term in diff.shared))
    return True


def _unlisted_value(diff: Difference) -> Comparison | None:
    """The verdict where the claims differ in one phrase, and no list says whether the two exclude each other."""
    new, old = diff.new, diff.old
    if not (diff.added and diff.missing and diff.keys and _is_one_phrase(diff.added) and _is_one_phrase(diff.missing)):
        return None
    value, old_value = diff.added[-1], diff.missing[-1]
    leads = {value.lead, old_value.lead}
    holds_too = diff.shares("several") or M.PAST in old.markers or bool(value.roles or old_value.roles)
    if leads & _CONDITIONS or (holds_too and M.MOVE not in new.markers):
        return None
    if None in leads:
        # "Marta owns billing", and "Marta is the release manager".
        is_held = value.following is not None and value.following.key in word_class("held")
        titles = [term for term in new.terms[-1:] + old.terms[-1:] if term.lead is M.IS and term.key in diff.keys]
        if is_held or _keys(titles) & word_class("single"):
            return CHANGED if new.changed and (is_held or len(titles) == 2) else MAY_BE_NEW_VALUE
        return None
    words = [term.text for term in (value, old_value) if term.form is Form.WORD]
    # "The default branch is protected" gives it no name.
    is_adjective = any(word.endswith(tuple(word_class("adjectival"))) for word in words)
    if is_adjective or (value.following in diff.shared and new.terms[0] is not diff.shared[0]):
        return None
    if _is_only_name(value, old_value, diff):
        return NEW_VALUE
    if new.changed and not words and diff.shared and (M.USE not in leads or M.FOR in new.markers):
        return CHANGED
    return MAY_BE_NEW_VALUE if diff.shared or not words else None


def _is_only_name(value: Token, old_value: Token, diff: Difference) -> bool:
    """Whether each value is the one name or place of the subject: "the region is X", "the docs live in X"."""
    leads, forms = {value.lead, old_value.lead}, {value.form, old_value.form}
    subject = [term for term in diff.shared if term.lead in (None, M.MOVE)]
    if not subject:
        return False
    if leads == {M.IN}:
        return forms == {Form.LITERAL} and (diff.shares("placing") or M.IS in diff.new.markers)
    if leads not in ({M.IS}, {M.IS, M.TO}) or subject[-1].key not in word_class("single"):
        return False
    return Form.WORD not in forms or (diff.shares("naming") and len(diff.added + diff.missing) == 2)


def _doubt(diff: Difference) -> Comparison:
    """The verdict on claims that meet no rule. They are rivals if one may undo or update the other."""
    new, old = diff.new, diff.old
    if not diff.shared:
        return UNRELATED
    for ours, theirs in ((diff.added, diff.missing), (diff.missing, diff.added)):
        if ours and _keys(ours) <= word_class("undoing") and len(theirs) <= 1 and new.negated == old.negated:
            return MAY_NEGATE
    fewest = min(len(diff.added), len(diff.missing))
    is_telling = len(diff.shared) > 1 or diff.shared[0].form is not Form.WORD or not diff.has_two_subjects()
    if new.changed and is_telling and len(diff.shared) * 2 >= fewest:
        return MAY_HAVE_CHANGED
    if not fewest or len(diff.shared) < fewest or _is_one_phrase(diff.shared) or diff.shares("several"):
        return UNRELATED
    has_conditions = any(term.lead in _CONDITIONS for term in diff.added + diff.missing)
    if has_conditions or diff.has_two_subjects() or (diff.narrows(diff.added) and diff.narrows(diff.missing)):
        return UNRELATED
    return MAY_DIFFER
