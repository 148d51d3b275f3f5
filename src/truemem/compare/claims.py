"""A statement as claims: what each clause affirms or denies, and what it turns down."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from truemem.compare.lexicon import LanguageWords, Marker, word_class
from truemem.compare.tokens import Form, Token, marker_token, tokenize

M = Marker
_SILENT = frozenset({M.FILLER, M.ME, M.YOU, M.CHANGE})
_BREAKS = frozenset({M.COMMA, M.COLON, M.STOP, M.QUESTION, M.BUT, M.BECAUSE})
_CHOOSING = frozenset({M.USE, M.PREFER, M.LIKE})
_VERBS = _CHOOSING | {M.IS, M.MOVE, M.DROP, M.REPLACE, M.AVOID, M.MAY}
_OPENERS = frozenset({M.FOR, M.IF, M.IN, M.WITH, M.WITHOUT, M.EXCEPT, M.BEFORE, M.AFTER, M.INSTEAD})
PREPOSITIONS = _OPENERS | {M.FROM, M.TO, M.OVER, M.THAN}
_LEADS = PREPOSITIONS | _CHOOSING | {M.IS, M.REPLACE, M.REPLACED, M.MOVE}
_ACTIONS = frozenset({M.AVOID, M.DROP, M.MOVE})
_BEFORE_KEYWORDS = frozenset({M.USE, M.PREFER, M.OVER})
_CHANGES = frozenset({M.CHANGE, M.MOVE, M.DROP, M.REPLACE, M.REPLACED})


@dataclass(slots=True)
class Claim:
    """What one clause says."""

    terms: list[Token] = field(default_factory=list)
    #: "npm" in "pnpm, not npm", "pnpm over npm" and "from npm to pnpm".
    rejected: list[Token] = field(default_factory=list)
    markers: set[Marker] = field(default_factory=set)
    #: The words behind markers that mean more than their marker: "skip" is not "disable".
    verbs: set[str] = field(default_factory=set)
    #: The keys and roles of all its terms. Claims that share none have nothing to do with each other.
    topics: set[object] = field(default_factory=set)
    #: The keys of `terms`, and those terms that are not light, or all if each is. Every comparison needs both.
    keys: set[str] = field(default_factory=set)
    content: list[Token] = field(default_factory=list)
    negated: bool = False
    #: It says that something was different before.
    changed: bool = False
    #: It only explains the clause before it.
    is_remark: bool = False


@dataclass(slots=True)
class ParsedStatement:
    claims: list[Claim]
    #: It is a question, or takes itself back.
    is_doubtful: bool


@lru_cache(maxsize=2048)
def parse(text: str) -> ParsedStatement:
    """The claims of a text. The words of a heading, as in "Frontend: use Vitest", become a condition of each."""
    tokens, spoken = tokenize(text)
    statement = ParsedStatement([], any(token.marker is M.QUESTION for token in tokens))
    heading: list[Token] = []
    changed = False
    for opener, clause, closer in _clauses(tokens, spoken):
        claim = _claim(clause, spoken)
        if not claim.terms:
            # "Actually, ..." and "No, ..." announce a correction. "... Actually, don't." takes one back.
            changed = changed or claim.changed or (claim.negated and closer is not M.COLON)
            bears_on_a_claim = bool(statement.claims) or (claim.negated and closer is M.COLON)
            statement.is_doubtful |= bears_on_a_claim and not claim.markers <= {M.FILLER, M.ME, M.YOU, M.MAY}
        elif closer is M.COLON and not claim.negated and not statement.claims and claim.markers <= _OPENERS | _SILENT:
            for term in claim.terms:
                term.lead = term.lead or M.FOR
            heading += claim.terms
        else:
            is_about_it = opener is M.COMMA and _first(clause) is M.IT and not claim.changed
            claim.is_remark = bool(statement.claims) and (opener is M.BECAUSE or is_about_it)
            claim.terms += heading
            statement.claims.append(claim)
    if heading and not statement.claims:
        statement.claims.append(Claim(heading))
    for claim in statement.claims:
        claim.changed = claim.changed or changed
        claim.keys, claim.content = {term.key for term in claim.terms}, content_of(claim.terms)
        for term in claim.terms + claim.rejected:
            claim.topics.update((term.key, *term.roles))
            if term.form is Form.NUMBER:
                claim.topics.add(Form.NUMBER)
    return statement


def content_of(terms: list[Token]) -> list[Token]:
    return [term for term in terms if not term.is_light] or terms


def in_same_order(ours: list[Token], theirs: list[Token]) -> bool:
    """Whether terms come in one order, but for a verb that the passive moved: "pin versions", "versions are pinned"."""
    for active, passive in ((ours, theirs), (theirs, ours)):
        keys = [term.key for term in active]
        rest = [term.key for term in passive if term.key not in keys[:1] or term.lead is not M.IS]
        if keys == [term.key for term in passive] or (rest == keys[1:] and len(passive) == len(keys)):
            return True
    return False


def _markers(tokens: list[Token]) -> set[Marker]:
    return {token.marker for token in tokens if token.marker}


def _count_terms(tokens: list[Token]) -> int:
    return sum(token.marker is None for token in tokens)


def _first(tokens: list[Token]) -> Marker | None:
    """The marker that a clause starts with, fillers aside. None if it starts with a term."""
    for token in tokens:
        if token.marker not in _SILENT:
            return token.marker
    return M.FILLER


def _clauses(tokens: list[Token], spoken: LanguageWords) -> list[tuple[Marker, list[Token], Marker]]:
    """Each clause, between the markers that open and close it. A phrase such as "in tests," joins its clause."""
    clauses: list[tuple[Marker, list[Token], Marker]] = []
    opener, part = M.STOP, list[Token]()
    for position, token in enumerate([*tokens, marker_token(M.STOP)]):
        if token.marker is None:
            part.append(token)
            continue
        ahead = tokens[position + 1 : position + 5]
        if token.marker is M.COLON and _count_terms(part) and _is_value(ahead):
            token.marker = M.IS
        elif token.marker is M.AND and _starts_clause(ahead, part):
            token.marker = M.BUT
        if token.marker not in _BREAKS:
            part.append(token)
            continue
        if part:
            part = _markers_first(part, spoken)
            joined = _joined(clauses[-1][1], part) if clauses and opener is M.COMMA else None
            if joined:
                opener, part = clauses.pop()[0], joined
            clauses.append((opener, part, token.marker))
        opener, part = token.marker, []
    return clauses


def _is_value(ahead: list[Token]) -> bool:
    """Whether a colon gives a value, as in "API port: 3000", and ends no heading."""
    return bool(ahead) and ahead[0].marker is None and (len(ahead) == 1 or ahead[1].marker is M.STOP)


def _starts_clause(ahead: list[Token], before: list[Token]) -> bool:
    """Whether "and" joins two clauses, so that a negation covers only one of them."""
    if _first(ahead) in _VERBS or _first(ahead) in (M.NOT, M.HALF_NOT):
        return True
    return not _markers(before).isdisjoint(_VERBS) and not _markers(ahead).isdisjoint(_VERBS)


def _joined(clause: list[Token], part: list[Token]) -> list[Token] | None:
    """One clause from the two sides of a comma, or None if each stands alone."""
    if not _count_terms(clause) or not _count_terms(part):
        return None
    comma = marker_token(M.COMMA)
    # A fronted phrase goes last, where it is in the other wording. "We're on Node 22" is no such phrase.
    if _first(clause) in _OPENERS and M.COMMA not in _markers(clause[:-1]) and clause[0].marker is not M.FILLER:
        return [*part, comma, *clause]
    if not _markers(part).isdisjoint(_VERBS - {M.USE}):
        return None
    if _first(part) in PREPOSITIONS:
        return [*clause, comma, *part]
    if M.USE in _markers(part) or M.NOT in _markers(clause) or _count_terms(part) > 2:
        return None
    if _first(part) is M.NOT and part[-1].marker is None and _markers(part).isdisjoint(PREPOSITIONS):
        return [*clause, marker_token(M.INSTEAD), *(token for token in part if token.marker is not M.NOT)]
    if _first(part) is None and _markers(part) <= _SILENT | {M.AND, M.OR}:
        return [*clause, marker_token(M.AND), *part]
    return None


def _markers_first(clause: list[Token], spoken: LanguageWords) -> list[Token]:
    """Put each postposition before its phrase, where English has it."""
    if not spoken.postpositions:
        return clause
    ordered: list[Token] = []
    for token in clause:
        if token.marker not in spoken.postpositions:
            ordered.append(token)
            continue
        start = len(ordered)
        while start and ordered[start - 1].marker in (M.FILLER, M.IS):
            start -= 1
        # Nothing shows where the phrase starts, so it is taken to be one word. A word may be several characters.
        while start and ordered[start - 1].marker is None:
            start -= 1
            if len(ordered[start].text) > 1 and Form.NUMBER not in (ordered[start].form, ordered[start - 1].form):
                break
        ordered.insert(start, token)
        ordered.append(marker_token(M.COMMA))
    return ordered


def _mark_plain_words(clause: list[Token], spoken: LanguageWords) -> None:
    """Turn the markers that are ordinary words in this clause into terms."""
    markers = [M.STOP, *(token.marker for token in clause), M.STOP]
    light = word_class("light")
    content = [at for at, token in enumerate(clause) if not token.marker and token.key not in light]
    in_condition = False
    for at, token in enumerate(clause):
        before, marker, after = markers[at : at + 3]
        if marker is None:
            continue
        is_relative = marker is M.IT and before is None and after is M.IS
        in_condition = (in_condition or is_relative or marker is M.IF) and marker is not M.COMMA
        # Nothing changed in "lint changed files", "dropped frames are counted" or "logs are removed after a week".
        is_inside = bool(content) and content[-1] > at and (content[0] < at or M.IS in markers[at + 1 :])
        is_plain = marker is M.DROP and is_inside
        # "Retry if it does not answer" denies nothing.
        is_plain |= in_condition and marker in (M.NOT, M.AVOID, M.PAST, *_CHANGES)
        if spoken.code == "en":
            is_plain |= marker is M.MOVE and is_inside and after is None
            is_plain |= before in _OPENERS and marker in (M.MOVE, M.DROP, M.REPLACE)
            is_plain |= marker is M.NOT and M.NOT in markers[: at + 1]
            # A keyword: "never use with", "prefer for over while".
            is_object = before in _BEFORE_KEYWORDS and after in (M.FOR, M.OVER, M.IN, M.STOP)
            is_plain |= is_object and marker in (M.IS, M.FILLER, *PREPOSITIONS)
        if is_plain:
            token.marker = None
        elif marker is M.FROM and before is M.FILLER and clause[at - 1].text == token.text and M.MOVE not in markers:
            # French "de" is "of", unless something moved.
            token.marker = M.FILLER


def _link_terms(clause: list[Token]) -> None:
    """Tell each term its neighbours, and give "Postgres and MySQL" the order of "MySQL and Postgres"."""
    for token, following in pairwise(clause):
        if token.marker is None and following.marker is None:
            token.following, following.previous = following, token
    if len(clause) > 2 and clause[-2].marker is M.AND and clause[-3].form is clause[-1].form is Form.TOOL:
        clause[-3::2] = sorted(clause[-3::2], key=lambda tool: tool.key)


def _claim(clause: list[Token], spoken: LanguageWords) -> Claim:
    """Sort a clause's terms into those that it states and those that it turns down, and settle its polarity."""
    _mark_plain_words(clause, spoken)
    _link_terms(clause)
    claim = Claim(markers=_markers(clause))
    lead, side = None, claim.terms
    for token in clause:
        if token.marker is None:
            token.lead, token.is_light = lead, _is_light(token, lead)
            side.append(token)
        elif token.marker is M.COMMA:
            lead, side = None, claim.terms
        elif token.marker is M.REPLACED:
            claim.terms, claim.rejected = [], claim.terms
            lead, side = M.TO, claim.terms
        elif token.marker in _LEADS and (side or side is claim.terms):
            lead, side = token.marker, claim.terms
            if _rejects(token.marker, claim, clause):
                side = claim.rejected
        if token.marker in _ACTIONS:
            claim.verbs.add(token.text)
    markers = claim.markers
    if markers >= {M.NOT, M.EXCEED}:
        # "Never more than 80" sets a limit and denies nothing.
        markers ^= {M.NOT, M.EXCEED}
        markers.add(M.MOST)
    is_denied = M.NOT in markers or markers >= {M.HALF_NOT, M.ANYMORE}
    claim.negated = is_denied != (M.AVOID in markers or (M.DROP in markers and not claim.rejected))
    claim.changed = not markers.isdisjoint(_CHANGES) or (is_denied and M.ANYMORE in markers)
    if not claim.terms and claim.rejected:
        # "We moved off Heroku"
        claim.terms, claim.rejected, claim.negated = claim.rejected, [], not claim.negated
    return claim


def _is_light(term: Token, lead: Marker | None) -> bool:
    """Whether a term adds nothing here. "Write" does in "the write timeout", and "work" in "at work"."""
    if term.key not in word_class("light") or term.form is not Form.WORD:
        return False
    if term.following:
        return term.following.key not in word_class("single")
    return term.previous is not None or lead not in (M.USE, M.PREFER, M.FOR, M.IF, M.IN, M.BEFORE, M.AFTER)


def _rejects(marker: Marker, claim: Claim, clause: list[Token]) -> bool:
    """Whether a marker opens the phrase that its clause turns down."""
    if marker in (M.INSTEAD, M.REPLACE):
        return True
    if claim.rejected:
        return False
    if marker is M.FROM and M.MOVE in claim.markers:
        return True
    if marker is M.OVER:
        return not claim.markers.isdisjoint(_CHOOSING) or _count_terms(clause) == 2
    if marker in (M.TO, M.FROM):
        is_only_word = claim.markers.isdisjoint((M.OVER, M.THAN, M.INSTEAD, M.IS))
        return M.PREFER in claim.markers and bool(claim.terms) and is_only_word
    return marker is M.THAN and M.PREFER in claim.markers
