"""Cutting a sentence where a lasting clause meets a task or a question, so that the clause can be kept alone."""

import re

from truemem.capture.parsing import ParsedText, profiles
from truemem.capture.patterns import PatternHit
from truemem.capture.words import CODE, QUOTED
from truemem.text.terms import terms

_QUESTION_MARK = re.compile(r"[?？؟][\s?!.)\"”*]*$")
_TRANSIENT = ("doubt.task", "doubt.report", "skip.this_turn", "skip.choice")
#: After these, the user is not stating something.
NOT_ASSERTED = ("skip.recall", "skip.remind", "skip.manage", "skip.quoted", "skip.meta", "skip.hypothetical")
#: These govern the rest of their sentence, which therefore stays with them.
_GOVERNING = (*NOT_ASSERTED, "skip.question")
_CONDITIONS = ("grammar.subordinators", "cues.procedural")
_RULES = ("cues.constraint", "cues.lasting", "requests.")
_UNRELATED = (
    (("cues.preference.strong", "cues.constraint.strong"), "cues.decision.strong"),
    (("cues.decision.strong", "cues.semantic.strong"), "cues.preference.strong"),
    (("cues.preference.strong",), "cues.procedural.strong"),
)
_EDGE = " \t,;:，、；：،؛—–"
_SHORTEST_CLAUSE = 3
#: More words than these before a rule are a story of their own, not the rule's setting.
_LONGEST_LEAD_IN = 14
_MAX_BOUNDARIES = 12


def split_clauses(sentence: ParsedText) -> list[ParsedText]:
    """The parts of a sentence that are judged apart. Most sentences are one part."""
    joints = {hit.start for hit in sentence.find("grammar.joints")}
    boundaries = sorted(at for at in sentence.words.pauses | joints if 0 < at < sentence.end)[:_MAX_BOUNDARIES]
    if not any(hit.name == "skip.question" or hit.name.startswith(("cues.", "requests.")) for hit in sentence.hits):
        return [sentence]
    checks = (_question_follows, _statement_follows, _task_follows, _other_kind_follows)
    parts, start = [], 0
    for at in boundaries:
        left, right = sentence.part(start, at), sentence.part(at, sentence.end)
        if any(follows(left, right) for follows in checks):
            cut = _before_a_condition(left, boundaries)
            parts.append(sentence.part(start, cut))
            start = cut
    return [*parts, sentence.part(start, sentence.end)]


def _before_a_condition(left: ParsedText, boundaries: list[int]) -> int:
    """Where to cut, so that "if it fails" stays with the rule after it in "fix it, and if it fails, always retry"."""
    last = max((at for at in boundaries if left.start < at < left.end), default=left.end)
    is_a_task = not any(map(_is_statement_cue, left.part(left.start, last).hits))
    opens_a_condition = without_joint(left.part(last, left.end)).opens_with(*_CONDITIONS, "scope.project")
    return last if is_a_task and opens_a_condition else left.end


def has_question_mark(clause: ParsedText) -> bool:
    last = clause.end == len(clause.words.folded)
    return last and bool(_QUESTION_MARK.search(clause.words.text[-12:]))


def is_question(clause: ParsedText) -> bool:
    """Whether it has a question mark, or opens or ends in the form of a question."""
    closes = any(hit.end == clause.end for hit in clause.find("skip.question"))
    return has_question_mark(clause) or closes or clause.opens_with("skip.question")


def has_subject(clause: ParsedText) -> bool:
    """Whether it names anything, unlike "from now on" or "never do that again"."""
    said = clause.covered("cues.lasting", "cues.correction", "marks.standing", "marks.rebuke")
    return bool(terms("".join(_spaced(word) for at, word in enumerate(clause.folded, clause.start) if at not in said)))


def _spaced(word: str) -> str:
    return word if word >= "\u3005" else f" {'code' if word in (CODE, QUOTED) else word} "


def only_limits(clause: ParsedText) -> bool:
    """Whether it is no more than "just for now" or the like, and so is about the words beside it."""
    limits = clause.covered("skip.this_turn")
    common = frozenset[str]().union(*(profiles()[code].common for code in clause.languages))
    return bool(limits) and all(at in limits or word in common for at, word in enumerate(clause.folded, clause.start))


def is_strong(name: str) -> bool:
    return name.endswith(".strong") or name == "cues.lasting"


def _is_statement_cue(hit: PatternHit) -> bool:
    return is_strong(hit.name) or hit.name == "requests.remember"


def _question_follows(left: ParsedText, right: ParsedText) -> bool:
    if left.without_fillers().size < _SHORTEST_CLAUSE or left.find(*_GOVERNING) or left.opens_with(*_CONDITIONS):
        return False
    if not has_question_mark(right) and right.opens_with("grammar.subordinators"):
        return False
    asks = right.opens_with("skip.question")
    # Where the question word comes last, only a firm statement shows that the question began after the comma.
    firm = any(map(_is_statement_cue, left.hits))
    last = not any(right.start < at < right.end for at in right.words.pauses)
    return asks or (firm and last and right.start in right.words.pauses and is_question(right))


def _statement_follows(left: ParsedText, right: ParsedText) -> bool:
    opening = without_joint(right)
    if not any(hit.start <= opening.start and _is_statement_cue(hit) for hit in right.hits):
        return False
    if opening.size < _SHORTEST_CLAUSE or left.find(*_GOVERNING, "requests.") or left.opens_with(*_CONDITIONS):
        return False
    if left.opens_with("doubt.task") and left.text.rstrip().endswith(":"):
        return False  # It is the text that the task is about.
    if only_limits(left) and not right.opens_with("requests.remember", "cues.lasting"):
        return False
    rambles = left.size > _LONGEST_LEAD_IN and right.start in right.words.pauses
    return (rambles or bool(left.find(*_TRANSIENT))) and not any(is_strong(hit.name) for hit in left.hits)


def _other_kind_follows(left: ParsedText, right: ParsedText) -> bool:
    """Whether a joint separates a preference from a procedure or a fact about the project, which change separately."""
    opening = without_joint(right)
    if opening.start == right.start or left.find(*_GOVERNING, "requests."):
        return False
    return any(left.opens_with(*first) and opening.opens_with(second) for first, second in _UNRELATED)


def _task_follows(left: ParsedText, right: ParsedText) -> bool:
    opening = without_joint(right)
    if not opening.opens_with("doubt.task") or any(is_strong(hit.name) for hit in right.hits):
        return False
    if left.without_fillers().size < _SHORTEST_CLAUSE or left.find(*_CONDITIONS, "requests."):
        return False
    if not any(hit.name.endswith(".strong") for hit in left.hits):
        return False
    # After a rule, an order is usually its other half: "never use var, change it to const".
    return not left.find(*_RULES) or bool(right.find("doubt.pointing", "skip.this_turn"))


def without_joint(clause: ParsedText) -> ParsedText:
    """The clause without the joint ("and", "but") and the fillers that open it."""
    start = max((hit.end for hit in clause.find("grammar.joints") if hit.start == clause.start), default=clause.start)
    return clause.part(start, clause.end).without_fillers()


def wording(clause: ParsedText) -> str:
    """The clause as it is stored: without a joint, fillers or "add a rule that" before it, or loose punctuation."""
    clause = without_joint(clause) if clause.start else clause.without_fillers()
    end = max((hit.end for hit in clause.find("requests.record") if hit.start == clause.start), default=clause.start)
    rule = clause.part(min(end, clause.end), clause.end)
    if rule.size >= _SHORTEST_CLAUSE and any(is_strong(hit.name) and hit.end > end for hit in clause.hits):
        return tidy(rule.text)
    return tidy(clause.text)


def tidy(text: str) -> str:
    text = text.strip(_EDGE).removeprefix("- ").rstrip(_EDGE + "(").removesuffix(" -")
    return text.replace("**", "") if text.count("**") == 1 and "/" not in text else text
