"""The fourth and fifth layers: weighing a clause's cues and the model's opinion, and naming its kind and scope."""

import math
import re
from typing import TYPE_CHECKING, NamedTuple

from truemem.capture.clauses import is_strong
from truemem.capture.parsing import ENGLISH, ParsedText
from truemem.capture.patterns import PatternHit
from truemem.capture.words import CODE
from truemem.models import PERSONAL_KINDS, Kind, Scope

if TYPE_CHECKING:
    from truemem.capture.linear import Prediction

CANDIDATE = 0.046

# Log-odds, added to the model's.
_BASE = -3.0
_LEADING_CUE = 2.6
_BURIED_CUE = 1.2
_SECOND_CUE = 0.6
_AFTER_ANOTHER_CLAUSE = -0.4
_DOUBT = {
    "doubt.hedge": -0.8,
    "doubt.feature": -0.8,
    "doubt.pointing": -0.6,
    "doubt.report": -0.3,
    "doubt.task": -0.3,
    "doubt.brief": -0.3,
}
_PER_DOUBLING = -0.4
_LISTED = -0.3
_AMID_PASTED_TEXT = -0.5
_AFTER_AN_ORDER = -0.9
_AFTER_A_COMPLAINT = 0.7
_AMID_PRODUCT_TALK = -0.6
_ABOUT_THE_CRAFT = 0.6
_SAYS_IT_LASTS = 0.8
_PLAIN = 1.5
_JUST_SURE = 0.5
_ORDINARY_MESSAGE_CHARS = 200
_PLAIN_WORDS = 14

_KIND_CUE = {"strong": 2.0, "weak": 0.3}
_SHORT_CLAUSE_WORDS = 18
_MAX_CUES = 8
_VERB_ENDING = 4
_SUBORDINATE_REACH = 5
_FACTS = ("cues.semantic", "cues.decision", "cues.episodic")
_PLAIN_WITHOUT_A_STANDING_WORD = (*_FACTS, "cues.learning", "cues.procedural")
# Compiled on first use, which most messages never reach.
_PROJECT_FILE = (
    r"(?<![\w/~.:@-])@?(?:\./[\w.-]+|(?:src|lib|app|apps|packages|tests?|docs|scripts|internal|cmd|pkg)/[\w.*-]*"
    r"|[\w.-]+/(?![\w/.*])|(?:[\w.-]+/)+[\w*-]*\.[a-z]{1,5}\b|[\w-]+\.(?:py|tsx?|jsx|go|rs|rb|java|kt|cs|php|sql|sh|swift)\b"
    r"|(?-i:[a-z][\w-]*(?<!node)(?<!next)(?<!vue)(?<!three)(?<!nuxt)(?<!express)\.js\b))"
)


class ClauseContext(NamedTuple):
    """Where a clause stands. Long and pasted messages have many chances to look lasting, so each counts for less."""

    message_chars: int
    amid_pasted_text: bool
    listed: bool
    #: The message has no other sentence.
    alone: bool
    #: The message opens with a one-off order, which a rule after it may only qualify.
    after_an_order: bool
    after_a_complaint: bool
    #: Sentences beside it describe the product.
    amid_product_talk: bool

    @property
    def log_odds(self) -> float:
        doublings = math.log2(max(self.message_chars / _ORDINARY_MESSAGE_CHARS, 1))
        adjustments = (
            (self.listed, _LISTED),
            (self.amid_pasted_text, _AMID_PASTED_TEXT),
            (self.after_an_order, _AFTER_AN_ORDER),
            (self.after_a_complaint, _AFTER_A_COMPLAINT),
            (self.amid_product_talk, _AMID_PRODUCT_TALK),
        )
        total = _PER_DOUBLING * min(doublings, 3)
        for applies, weight in adjustments:
            if applies:
                total += weight
        return total


class Evidence(NamedTuple):
    confidence: float
    #: What speaks for keeping it: names of cue lists, "model" and "plain".
    signals: list[str]
    doubts: list[str]
    #: It is a plain form, or the cue that governs it says that it lasts.
    firm: bool
    #: A strong cue governs the clause.
    cued: bool
    prediction: "Prediction"


def weigh(clause: ParsedText, context: ClauseContext) -> Evidence:
    prediction = _predict(clause)
    cues = clause.find("cues.", "requests.record")
    firm_cues = [hit for hit in cues if is_strong(hit.name) or hit.name == "requests.record"]
    strong = [hit for hit in firm_cues[:_MAX_CUES] if not _is_subordinate(hit, clause)]
    doubts = sorted({hit.name for hit in clause.find("doubt.") if not _dates_a_fact(hit, strong)})
    log_odds = _BASE + prediction.keep + context.log_odds + sum(_DOUBT[name] for name in doubts)
    leading = not all(_is_buried(hit, clause) for hit in strong)
    if strong:
        log_odds += _LEADING_CUE if leading else _BURIED_CUE
    if clause.start > 0:
        log_odds += _AFTER_ANOTHER_CLAUSE
    if len({hit.name for hit in strong}) > 1:
        log_odds += _SECOND_CUE
    signals = sorted({hit.name.split(".")[1] for hit in cues})
    if prediction.keep > 0:
        signals.append("model")
    # An order that follows a rule only applies it: "never use var, fix those".
    doubted = any(name != "doubt.task" for name in doubts) or clause.opens_with("doubt.task")
    craft = bool(clause.find("topic.craft")) and not (doubted or clause.find("topic.product"))
    if craft and leading:
        log_odds += _ABOUT_THE_CRAFT
    governing = [hit for hit in strong if not _is_buried(hit, clause)]
    lasts = any(_says_it_lasts(hit, clause) for hit in governing)
    if lasts and not doubted:
        log_odds += _SAYS_IT_LASTS
    is_plain = context.alone and not doubts and _is_plain(clause, governing, lasts=lasts)
    if is_plain and _has_one_part(clause, governing):
        log_odds += _PLAIN
        if not clause.find("topic.product"):
            log_odds = max(log_odds, _JUST_SURE)
        signals.append("plain")
    confidence = 1 / (1 + math.exp(-max(log_odds, -30)))
    # Whatever the model thinks, a rule, a rebuke or a corrected fact is worth the agent's look.
    corrects = clause.find("cues.correction") and clause.find("cues.semantic") and "doubt.report" not in doubts
    if leading or corrects or clause.find("marks.rebuke"):
        confidence = max(confidence, CANDIDATE)
    doubts = [name.removeprefix("doubt.") for name in doubts]
    return Evidence(confidence, signals, doubts, lasts or is_plain, leading, prediction)


def kind_of(clause: ParsedText) -> Kind:
    """The kind of a text that will be stored whatever it says."""
    prediction = _predict(clause)
    return likeliest_kind(clause, prediction) if clause.find("cues.") or prediction.keep > 0 else Kind.SEMANTIC


def scope_of(clause: ParsedText, kind: Kind) -> Scope:
    """The scope of a text that is given to be stored, which follows from its kind. Captured text needs evidence."""
    if kind not in PERSONAL_KINDS or clause.find("scope.project"):
        return Scope.PROJECT
    # "Always" says when, not where; a longer global phrase such as "in every project" outweighs a file's name.
    everywhere = any(clause.part(hit.start, hit.end).size > 1 for hit in clause.find("scope.global"))
    may_name_a_file = CODE in clause.folded or "/" in clause.text
    if may_name_a_file and not everywhere and re.search(_PROJECT_FILE, clause.text[:600], re.ASCII):
        return Scope.PROJECT
    return Scope.GLOBAL


def _predict(clause: ParsedText) -> "Prediction":
    from truemem.capture.linear import predict  # NumPy loads only when a clause gets this far.

    return predict(clause.without_fillers())


def likeliest_kind(clause: ParsedText, prediction: "Prediction") -> Kind:
    names, scores = {hit.name for hit in clause.hits}, prediction.kinds()

    def score(kind: Kind) -> float:
        return scores[kind] + sum(bonus for cue, bonus in _KIND_CUE.items() if f"cues.{kind}.{cue}" in names)

    return max(Kind, key=score)


def _is_plain(clause: ParsedText, cues: list[PatternHit], *, lasts: bool) -> bool:
    """Whether it is a whole short sentence with no condition, that states a fact or a lasting rule."""
    start = clause.without_fillers().start
    if clause.start or clause.end < len(clause.words.folded) or clause.size > _PLAIN_WORDS:
        return False
    cue_end = max((hit.end for hit in cues), default=start)
    if any(hit.start > cue_end for hit in clause.find("grammar.subordinators")):
        return False
    return lasts or any(hit.name.startswith(_PLAIN_WITHOUT_A_STANDING_WORD) for hit in cues)


def _has_one_part(clause: ParsedText, cues: list[PatternHit]) -> bool:
    """Whether it opens with a cue, and no comma or joint comes after that."""
    ends = [hit.end for hit in cues if hit.start <= clause.without_fillers().start]
    if not ends or any(hit.start > max(ends) for hit in clause.find("grammar.joints")):
        return False
    return clause.words.pauses.isdisjoint(range(max(ends) + 1, clause.end))


def _says_it_lasts(cue: PatternHit, clause: ParsedText) -> bool:
    # Where the verb ends the clause, so does the cue, and "always" may stand anywhere before it.
    start = clause.start if cue.end >= clause.end - _VERB_ENDING and clause.languages[0] != ENGLISH else cue.start - 1
    return not clause.covered("marks.standing").isdisjoint(range(start, cue.end + 1))


def _dates_a_fact(doubt: PatternHit, strong: list[PatternHit]) -> bool:
    """Whether it is the last word of a fact's cue, as in "the port is 81 now", where it points at nothing."""
    return doubt.name == "doubt.pointing" and any(
        hit.name == "cues.semantic.strong" and hit.end == doubt.end == doubt.start + 1 for hit in strong
    )


def _is_buried(cue: PatternHit, clause: ParsedText) -> bool:
    """Whether the clause is first of all something else: an order, a guess, a story, a condition and its outcome."""
    if cue.name == "requests.record":
        return True
    if cue.start <= clause.without_fillers().start:
        return False
    if clause.size > _SHORT_CLAUSE_WORDS and clause.words.pauses.isdisjoint((cue.start - 1, cue.start, cue.end)):
        return True
    conditions = clause.find("grammar.subordinators") if cue.name.startswith(_FACTS) else []
    if clause.opens_with("requests.record"):
        return False
    return any(hit.start < cue.start for hit in conditions + clause.find("doubt.", "skip.question"))


def _is_subordinate(cue: PatternHit, clause: ParsedText) -> bool:
    """Whether a word such as "if" or "which" comes shortly before the cue, with no punctuation between."""
    return any(
        0 <= cue.start - hit.end < _SUBORDINATE_REACH and clause.words.pauses.isdisjoint(range(hit.end, cue.start + 1))
        for hit in clause.find("grammar.subordinators")
    )
