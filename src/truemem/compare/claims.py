"""A statement as claims: what each clause affirms or denies, and what it turns down."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from truemem.compare.lexicon import LanguageWords, Marker, Role, word_class
from truemem.compare.quantities import with_quantities
from truemem.compare.tokens import Form, Term, Token, tokens

M = Marker
_BREAKS = frozenset({M.COMMA, M.STOP, M.QUESTION, M.BUT, M.BECAUSE})
_VERBS = frozenset({M.USE, M.IS, M.PREFER, M.LIKE, M.MOVE, M.DROP, M.REPLACE, M.AVOID, M.MAY})
_PREPOSITIONS = frozenset({M.FOR, M.IN, M.WITH, M.WITHOUT, M.EXCEPT, M.FROM, M.TO, M.OVER, M.THAN, M.BEFORE, M.AFTER})
_LEADS = _PREPOSITIONS | {M.USE, M.IS, M.PREFER, M.LIKE, M.INSTEAD, M.REPLACE, M.REPLACED, M.MOVE}
_OPENERS = frozenset({M.FOR, M.IN, M.BEFORE, M.AFTER, M.WITH, M.INSTEAD})
_SIDES = frozenset({M.BEFORE, M.AFTER, M.THAN})
_AS_TERMS = {M.MOST: "<", M.LEAST: ">", M.EXCEPT: "except", M.OR: "or"}
BOUNDS = frozenset({"<", ">"})
_FRAGMENT_TERMS = 2
_REQUEST = re.compile(r"(?i)\b(?:can|could|would|will) you\b")


@dataclass(slots=True)
class Claim:
    terms: list[Term]
    rivals: list[Term]  # "npm" in "pnpm, not npm" and in "from npm to pnpm"
    markers: frozenset[Marker]
    negated: bool
    changed: bool  # it says that something was different before
    language: LanguageWords
    stands_alone: bool = True  # not a remark on the clause before it
    is_reason: bool = False
    keys: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self.keys = frozenset(term.key for term in self.terms)

    @property
    def abandoned(self) -> frozenset[str]:
        """The tools that it says were given up: Netlify in "we moved from Netlify" and in "we dropped Netlify"."""
        terms = () if not self.changed else self.terms if self.negated else self.rivals
        tools = frozenset(term.key for term in terms if term.form is Form.TOOL)
        return tools if not self.negated or len(self.terms) == 1 else frozenset()

    @property
    def verb_last(self) -> bool:
        return M.USE in self.language.follows


class ParsedClaims(NamedTuple):
    claims: tuple[Claim, ...]
    cited: frozenset[str]  # the names and numbers in its reasons
    keys: frozenset[str]
    roles: frozenset[Role]
    asks: bool
    language: LanguageWords


@lru_cache(maxsize=2048)
def read(text: str) -> ParsedClaims:
    found, spoken = tokens(text)
    found = with_quantities(found)
    claims: list[Claim] = []
    cited: set[str] = set()
    changed, asks = False, M.QUESTION in found and not _REQUEST.search(text)
    for opener, clause in _clauses(found):
        if opener is M.BECAUSE and claims:
            cited.update(token.key for token in clause if isinstance(token, Term) and token.form is not Form.WORD)
            continue
        claim = _claim(
            _with_conditions(_with_adjectives(clause)) if spoken.code == "en" else _markers_first(clause, spoken),
            spoken,
        )
        if not claim.terms and not claim.rivals:
            changed = changed or claim.changed or (claim.negated and not claims)
            # "... but I was wrong"
            asks = asks or (bool(claims) and claim.changed and opener is M.BUT)
            if (
                claims
                and claim.negated
                and (opener is M.QUESTION or claim.changed or not _VERBS.isdisjoint(claim.markers))
            ):
                # "Semicolons? Never." and "semicolons are noise, don't use them".
                claims[-1].negated = True
                asks = found[-1] is M.QUESTION
        elif not (claims and _absorb(claims, claim)):
            claim.stands_alone = not claims or not _is_remark(clause, claim)
            claim.is_reason = bool(claims) and opener is not M.QUESTION and _is_reason(clause, claim)
            claims.append(claim)
    for claim in claims:
        claim.changed = claim.changed or changed
    terms = [term for claim in claims for term in (*claim.terms, *claim.rivals)]
    return ParsedClaims(
        tuple(claims),
        frozenset(cited),
        frozenset(term.key for term in terms),
        frozenset(role for term in terms for role in term.roles),
        asks=asks,
        language=spoken,
    )


def _is_remark(clause: list[Token], claim: Claim) -> bool:
    """As in "use uv, it is faster"."""
    return M.IT in clause[:2] or (len(claim.terms) == 1 and claim.terms[0].form is Form.WORD and not claim.negated)


def _is_reason(clause: list[Token], claim: Claim) -> bool:
    """A remark that brings no value of its own and takes nothing back."""
    are_words = all(term.form in (Form.WORD, Form.NAME) for term in claim.terms) and claim.keys.isdisjoint(
        word_class("reversing")
    )
    return M.IT in clause[:2] and are_words and not (claim.changed or claim.negated)


def _clauses(found: list[Token]) -> Iterator[tuple[Marker | None, list[Token]]]:
    """Each clause with the marker before it. A comma after "in tests", or inside a list, ends no clause."""
    parts: list[tuple[Marker | None, list[Token]]] = [(None, [])]
    for position, token in enumerate(found):
        if token is M.AND:
            token = M.BUT if _starts_clause(found[position + 1 : position + 4], parts[-1][1]) else M.FILLER
        if isinstance(token, Marker) and token in _BREAKS:
            if parts[-1][1]:
                parts.append((token, []))
            elif token is M.BECAUSE or (token is M.BUT and parts[-1][0] is M.COMMA):
                parts[-1] = (token, [])
        else:
            parts[-1][1].append(token)
    opener, clause = parts[0]
    for separator, part in parts[1:]:
        if separator is M.COMMA and part and M.DROP not in clause and (_is_opening(clause, part) or _is_fragment(part)):
            clause = [*clause, M.COMMA, *part]
        else:
            yield opener, clause
            opener, clause = separator, part
    yield opener, clause


def _starts_clause(following: list[Token], before: list[Token]) -> bool:
    """Whether "and" joins two clauses, so that a negation covers only one of them."""
    first = next((token for token in following if token is not M.FILLER), None)
    if M.DROP in before and not _PREPOSITIONS.isdisjoint(following):
        return True
    return first in (M.NOT, M.HALF_NOT, M.AVOID, M.USE, M.PREFER) or (M.IS in before and M.IS in following)


def _is_opening(clause: list[Token], rest: list[Token]) -> bool:
    first = next((token for token in clause if token not in (M.FILLER, M.IT, M.CHANGE)), None)
    if M.COMMA in clause or M.NOT in clause:
        return False
    is_topic = len(clause) <= 3 and _is_fragment(clause) and _PREPOSITIONS.isdisjoint(clause[1:-1])
    if M.NOT in rest and not _VERBS.isdisjoint(rest) and clause[-1] not in _OPENERS | {M.IS}:
        # "Short answers, I don't like essays"
        is_topic = False
    # "We're on Node 22" opens nothing.
    is_statement = first is M.IN and clause[0] is M.FILLER
    return is_topic or (isinstance(first, Marker) and first in _OPENERS and not is_statement)


def _is_fragment(part: list[Token]) -> bool:
    markers = [token for token in part if isinstance(token, Marker)]
    if isinstance(part[0], Term) and part[0].key in word_class("command"):
        # "Don't guess, check the docs"
        return False
    if part[0] in (M.EXCEPT, M.INSTEAD, M.THAN, M.BEFORE):
        return True
    return (
        part[0] is not M.IT
        and M.NOT not in markers
        and _VERBS.isdisjoint(markers)
        and len(part) - len(markers) <= _FRAGMENT_TERMS
    )


def _with_adjectives(clause: list[Token]) -> list[Token]:
    """In "lint changed files" and "avoid deprecated calls", nothing has changed or been dropped."""
    found = list(clause)
    for position, (token, following) in enumerate(pairwise(clause)):
        if token in (M.MOVE, M.DROP) and isinstance(following, Term) and following.form is Form.WORD:
            is_verb = all(earlier in (M.FILLER, M.CHANGE, M.IT) for earlier in clause[:position])
            is_verb = is_verb or following.key in word_class("direction")
            if not is_verb or (position == 0 and M.IS in clause):
                found[position] = Term("changed" if token is M.MOVE else "dropped", Form.WORD)
    return found


def _with_conditions(clause: list[Token]) -> list[Token]:
    """In "retry if it does not answer" and "delete imports that are not used", the rule itself is not denied."""
    found = list(clause)
    is_inside = False
    for position, token in enumerate(clause):
        if token is M.IF:
            is_inside = M.COMMA in clause[position:] or any(isinstance(earlier, Term) for earlier in clause[:position])
        elif token is M.IT and position and isinstance(noun := clause[position - 1], Term):
            is_inside = noun.text.endswith(("s", "code")) and not any(
                isinstance(one, Term) for one in clause[position : position + 2]
            )
        elif token is M.COMMA:
            is_inside = False
        elif token in (M.NOT, M.AVOID) and is_inside:
            found[position] = Term("not", Form.WORD)
        elif token in (M.MOVE, M.DROP) and is_inside:
            found[position] = Term("changed" if token is M.MOVE else "dropped", Form.WORD)
    return found


def _markers_first(clause: list[Token], spoken: LanguageWords) -> list[Token]:
    """Put each postposition before its phrase, where English has it."""
    if not spoken.follows:
        return clause
    ordered: list[Token] = []
    for token in clause:
        if isinstance(token, Term) or token not in spoken.follows:
            ordered.append(token)
            continue
        start = len(ordered)
        while start and (ordered[start - 1] is M.FILLER or (token in _SIDES and ordered[start - 1] is M.COMMA)):
            start -= 1
        if token in _SIDES and start and ordered[start - 1] in (M.FROM, M.IS):
            start -= 1
        while start and isinstance(term := ordered[start - 1], Term):
            start -= 1
            # Where words are spaced, nothing shows where the phrase starts, so it is taken to be one word.
            if term.form is not Form.NUMBER and (spoken.code not in ("ja", "zh") or len(term.text) > 1):
                break
        ordered.insert(start, token)
        ordered.append(M.COMMA)
    return ordered


def _claim(clause: list[Token], spoken: LanguageWords) -> Claim:
    markers = frozenset(token for token in clause if isinstance(token, Marker))
    verb_last = M.USE in spoken.follows
    denied = M.NOT in markers or (M.HALF_NOT in markers and M.ANYMORE in markers)
    terms: list[Term] = []
    rivals: list[Term] = []
    lead = side = None
    turned_down = False
    # With no comma to end it, the "before" of "before committing run tests" covers one word.
    is_fronted = M.COMMA not in clause and next((token for token in clause if token is not M.FILLER), None) in _SIDES
    for position, token in enumerate(clause):
        following = clause[position + 1] if position + 1 < len(clause) else None
        if isinstance(token, Term):
            token.lead, token.side = lead, side if token.form is not Form.NUMBER else None
            token.modifies = following if isinstance(following, Term) else None
            (rivals if turned_down else terms).append(token)
            if is_fronted and len(terms) == 1:
                lead = side = None
            continue
        if token in (M.EXCEED, M.OVER) and _is_number(following):
            # "Never more than 80" sets a limit and denies nothing.
            terms.append(Term("<" if denied else ">", Form.WORD))
            denied = False
            continue
        if token is M.MOST and isinstance(following, Term) and following.form is Form.LITERAL:
            # "Under src/"
            token = M.IN
        if token is M.EXCEED:
            token = M.THAN
        if token is M.THAN and spoken.code in ("de", "nl", "es", "it") and M.PREFER not in markers:
            # Without a comparative, "als", "dan", "que" and "che" mean "as", "then" and "that".
            continue
        is_carried = token is M.OVER and any(term.key in word_class("carrying") for term in terms[-1:])
        if token is M.OVER and (spoken.code != "en" or is_carried) and M.PREFER not in markers:
            token = M.WITH
        if token in _AS_TERMS:
            terms.append(Term(_AS_TERMS[token], Form.WORD, lead=lead))
        elif token is M.ANYMORE and not denied:
            terms.append(Term("more", Form.WORD, "more", lead=lead))
        if token is M.REPLACED:
            rivals, terms = terms, []
        if token is M.COMMA:
            lead = side = None
            turned_down = False
        elif token is M.NOT and _contrasts(terms, following, verb_last):
            turned_down, denied = True, False
        elif token in _LEADS and not (turned_down and not rivals):
            turned_down = _turns_down(token, markers, _holds_content(terms) or verb_last, rivals)
            side = M.AFTER if token is M.WITHOUT else token if token in _SIDES and not turned_down else side
            lead = M.TO if rivals and not turned_down and M.MOVE in markers and token in (M.IN, M.FOR) else token
    if spoken.code != "en":
        _free_the_object(terms)
    if M.DROP in markers and rivals and terms:
        markers -= {M.DROP}
    negated = denied != (M.AVOID in markers or M.DROP in markers)
    # "Never merge without a review" asks for a review before a merge, and "merge without a review" denies that.
    negated ^= M.WITHOUT in markers
    changed = not markers.isdisjoint((M.CHANGE, M.MOVE, M.DROP, M.REPLACE, M.REPLACED))
    if rivals and not terms:
        terms, rivals, negated = rivals, [], not negated
    terms = _subject_first(terms)
    return Claim(terms, rivals, markers, negated, changed or (denied and M.ANYMORE in markers), spoken)


def _free_the_object(terms: list[Term]) -> None:
    """In "führe vor jedem Commit die Tests aus", the "vor" cannot cover everything."""
    solid = [term for term in terms if term.key not in word_class("weak")]
    if len(solid) > 1 and solid[0].side and all(term.lead is solid[0].lead for term in solid):
        solid[-1].lead = solid[-1].side = None


def _subject_first(terms: list[Term]) -> list[Term]:
    """Turn "main is the default branch" into "the default branch is main"."""
    if len(terms) < 2 or terms[0].lead or any(term.lead is not M.IS for term in terms[1:]):
        return terms
    value, *subject = terms
    is_subject = value.form is Form.TOOL or value.key in word_class("attribute", "scope", "weak")
    if is_subject or subject[-1].key not in word_class("attribute" if len(subject) > 1 else "holding"):
        return terms
    value.lead = M.IS
    for term in subject:
        term.lead = None
    return [*subject, value]


def _holds_content(terms: list[Term]) -> bool:
    return any(term.key not in word_class("weak") for term in terms)


def _is_number(token: Token | None) -> bool:
    return isinstance(token, Term) and token.form is Form.NUMBER


def _contrasts(terms: list[Term], following: Token | None, verb_last: bool) -> bool:
    """As in "tabs not spaces", with no comma."""
    if verb_last or not terms or not isinstance(following, Term):
        return False
    last = terms[-2] if terms[-1].text == "only" and len(terms) > 1 else terms[-1]
    return are_alternatives(last, following) or (_is_number(terms[-1]) and _is_number(following))


def _turns_down(marker: Marker, markers: frozenset[Marker], has_terms: bool, rivals: list[Term]) -> bool:
    if marker in (M.INSTEAD, M.REPLACE):
        return True
    if rivals:
        return False
    if marker is M.FROM and M.MOVE in markers:
        return True
    if marker is M.OVER and markers.isdisjoint((M.IS, M.PREFER)):
        return has_terms and markers <= {M.OVER, M.FILLER, M.IT, M.USE, M.LIKE, M.CHANGE, M.FOR, M.COMMA}
    is_choosing = M.PREFER in markers and has_terms
    if marker in (M.TO, M.FROM):
        return is_choosing and markers.isdisjoint((M.OVER, M.THAN, M.INSTEAD, M.IS))
    return is_choosing and marker in (M.OVER, M.THAN)


def _absorb(claims: list[Claim], claim: Claim) -> bool:
    """Join "use pnpm" and "not npm", in either order, into one claim with a rival."""
    last = claims[-1]
    if last.negated == claim.negated or M.WITHOUT in last.markers | claim.markers:
        return False
    kept, denied = (claim, last) if last.negated else (last, claim)
    is_bare = denied is claim and M.NOT in claim.markers and _VERBS.isdisjoint(claim.markers) and len(claim.terms) <= 2
    opposed = [term for term in denied.terms if any(are_alternatives(term, other) for other in kept.terms)]
    if is_bare and not claim.markers & _PREPOSITIONS:
        opposed = denied.terms
    if not opposed:
        return False
    context = [term for term in denied.terms if term.key not in kept.keys and all(term is not one for one in opposed)]
    if any(term.key not in word_class("weak") for term in context) and denied is claim:
        return False
    markers = kept.markers | (denied.markers & {M.USE})
    changed = last.changed or claim.changed
    claims[-1] = Claim([*context, *kept.terms], [*kept.rivals, *opposed], markers, False, changed, kept.language)
    return True


def are_alternatives(one: Term, other: Term) -> bool:
    """Two things that fill one role."""
    return bool(one.roles) and one.key != other.key and any(role in other.roles for role in one.roles)
