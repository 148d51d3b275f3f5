"""The fourth and fifth layers: weighing a clause's cues and the model's opinion, and naming its kind and scope."""

import math
import re
from typing import TYPE_CHECKING, NamedTuple

from truemem.capture.clauses import is_strong
from truemem.capture.parsing import ParsedText
from truemem.capture.patterns import PatternHit
from truemem.capture.words import CODE
from truemem.models import PERSONAL_KINDS, Kind, Scope

if TYPE_CHECKING:
    from truemem.capture.linear import Prediction

CANDIDATE = 0.04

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
_PLAIN = 1.5
_JUST_SURE = 0.5
_ORDINARY_MESSAGE_CHARS = 200
_PLAIN_WORDS = 12

_KIND_CUE = {"strong": 2.0, "weak": 0.3}
_SHORT_CLAUSE_WORDS = 18
_SURE_UNCUED = 0.9
_SURE_UNCUED_CRAFT = 0.8
_MAX_CUES = 8
_SUBORDINATE_REACH = 5
_FACTS = ("cues.semantic", "cues.decision", "cues.episodic")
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
    #: A firm cue governs the clause, or the rest of the evidence is all but certain.
    firm: bool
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
    if context.alone and not doubts and _is_plain(clause, strong):
        log_odds += _PLAIN
        if not clause.find("topic.product"):
            log_odds = max(log_odds, _JUST_SURE)
        signals.append("plain")
    confidence = 1 / (1 + math.exp(-max(log_odds, -30)))
    # Whatever the model thinks, a clause worded as a rule is worth the agent's look. So is a corrected fact.
    if leading or (clause.find("cues.correction") and clause.find("cues.semantic") and "doubt.report" not in doubts):
        confidence = max(confidence, CANDIDATE)
    firm = leading or confidence >= (_SURE_UNCUED_CRAFT if craft else _SURE_UNCUED)
    return Evidence(confidence, signals, [name.removeprefix("doubt.") for name in doubts], firm, prediction)


def kind_of(clause: ParsedText) -> Kind:
    """The kind of a text that will be stored whatever it says."""
    prediction = _predict(clause)
    return likeliest_kind(clause, prediction) if clause.find("cues.") or prediction.keep > 0 else Kind.SEMANTIC


def scope_of(clause: ParsedText, kind: Kind) -> Scope:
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


def _is_plain(clause: ParsedText, strong: list[PatternHit]) -> bool:
    """Whether it is a whole short sentence that opens with its cue and has no condition, reason or second part."""
    start = clause.without_fillers().start
    whole = clause.start == 0 and clause.end == len(clause.words.folded) and clause.size <= _PLAIN_WORDS
    if not whole or not clause.opens_with("grammar.plain"):
        return False
    if any(hit.start > start for hit in clause.find("grammar.subordinators", "grammar.joints")):
        return False
    ends = [hit.end for hit in strong if hit.start <= start]
    return bool(ends) and clause.words.pauses.isdisjoint(range(max(ends) + 1, clause.end))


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
