"""The five layers, from a message to its statements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import NamedTuple

from truemem.capture import layout, requests
from truemem.capture.clauses import has_subject, is_question, split_clauses, wording
from truemem.capture.days import find_limit
from truemem.capture.evidence import CANDIDATE, Evidence, kind_of, likeliest_kind, scope_of, weigh
from truemem.capture.intent import asks_to_forget, intent_of
from truemem.capture.lexicon import mark
from truemem.capture.parsing import ParsedText, parse
from truemem.capture.patterns import PatternHit
from truemem.capture.scope import Placement, place
from truemem.capture.setting import MessageParts
from truemem.capture.source import Sentence, sentences_of
from truemem.capture.surroundings import LONGEST_ANTECEDENT_CHARS, Surroundings, is_sensitive
from truemem.models import MAX_MEMORY_CHARS, RULE_KINDS, Intent, Kind, Scope, Statement
from truemem.text.times import local_day

SURE = 0.6
CANDIDATE_QUESTION = 0.12
_NEGATIVE = {
    "skip.recall": "recalls something",
    "skip.remind": "asks to be reminded",
    "skip.meta": "a model's talk about the conversation",
    "skip.this_turn": "holds for this turn only",
    "skip.hypothetical": "a hypothetical",
    "skip.manage": "asks to list or delete memories",
    "skip.quoted": "someone else's words, or text for the product",
}
_MAX_CANDIDATES = 3
#: Only a message of so few sentences, of so few words, is compared with memory for want of any cue.
_MOST_REMARKS, _LONGEST_REMARK_WORDS = 3, 20
_LONGEST_SURE_CHARS = 400
_JUST_UNDER_SURE = SURE - 0.01


class Verdict(NamedTuple):
    """What became of one sentence or clause, and which layer decided it."""

    sentence: str
    statement: Statement | None
    #: source, request, privacy, question, negative, evidence or confidence.
    layer: str
    reason: str

    @property
    def is_own(self) -> bool:
        """Whether the words are the user's own, and were not withheld."""
        return self.layer not in ("source", "privacy") and self.reason != _NEGATIVE["skip.quoted"]


class Reading(NamedTuple):
    """All that capture makes of a message."""

    statements: list[Statement]
    intent: Intent
    #: Short sentences with no cue, which are worth a candidate only if they go against a stored memory.
    remarks: list[Statement]
    #: The clauses that the user states, and neither asks, quotes nor pastes.
    stated: list[str]


def read(text: str, *, today: date | None = None) -> Reading:
    return _Extractor(sentences_of(text), today).reading()


def extract(text: str, *, role: str = "user", today: date | None = None) -> list[Statement]:
    """The statements in a message that may be worth keeping, already redacted.

    `today` is the local day on which it was typed, from which a limit such as "until Friday" is counted.
    """
    return _statements(_Extractor(sentences_of(text), today).verdicts()) if role == "user" else []


def explain(text: str, *, role: str = "user", today: date | None = None) -> list[Verdict]:
    """A verdict on each sentence of a message, in order."""
    sentences = sentences_of(text)
    if role != "user":
        return [Verdict(sentence.text, None, "source", "not typed by the user") for sentence in sentences]
    return _Extractor(sentences, today).verdicts()


def classify(text: str, kind: Kind | None = None) -> Statement:
    """`text`, unchanged, with its kind (inferred unless given) and the scope that follows."""
    parsed = parse(text)
    kind = kind or kind_of(parsed)
    return Statement(text, kind, scope_of(parsed, kind), 1.0, sure=True, explicit=True, signals=3, quote=text)


class _Extractor:
    """Judges each sentence of one message, with its neighbours in view."""

    def __init__(self, sentences: list[Sentence], today: date | None) -> None:
        self._today = today or local_day(datetime.now(UTC))
        self._sentences = sentences
        self._around = Surroundings(sentences)
        self._message = MessageParts(sentences, self._around.parsed)
        self._by_a_model = self._around.is_by_a_model()
        self._verdicts: dict[int, list[Verdict]] = {}
        self._judged: set[str] = set()
        self._seen_requests: set[tuple[str, ...]] = set()
        #: The clauses that gave no statement for want of evidence, each with its sentence.
        self._unproven: list[tuple[ParsedText, Sentence, Evidence]] = []
        self._asks_to_save = False

    def reading(self) -> Reading:
        verdicts, stated = self.verdicts(), []
        for verdict in verdicts:
            if verdict.statement:
                stated.append(verdict.statement.text)
            elif verdict.layer in ("evidence", "confidence"):
                stated.append(verdict.sentence)
        is_read = not (self._by_a_model or self._around.withholds)
        intent = intent_of(list(self._around.parsed.values())) if is_read else Intent.NONE
        if self._asks_to_save:
            intent |= Intent.SAVE
        return Reading(_statements(verdicts), intent, list(self._remarks()), stated)

    def _remarks(self) -> Iterator[Statement]:
        for clause, sentence, evidence in self._unproven:
            is_short = len(self._sentences) <= _MOST_REMARKS and clause.size <= _LONGEST_REMARK_WORDS
            is_about_the_task = clause.opens_with("doubt.task") or clause.find("doubt.report")
            if is_short and not is_about_the_task and not is_sensitive(sentence.text):
                kind = likeliest_kind(clause, evidence.prediction)
                remark = Statement(wording(clause), kind, Scope.PROJECT, CANDIDATE, sure=False, quote=sentence.text)
                yield replace(remark, stands_alone=False)

    def verdicts(self) -> list[Verdict]:
        for index in range(len(self._sentences)):
            if index not in self._verdicts:
                self._verdicts[index] = list(self._judge_sentence(index))
        return _best_candidates([verdict for index in sorted(self._verdicts) for verdict in self._verdicts[index]])

    def _judge_sentence(self, index: int) -> Iterator[Verdict]:
        sentence, parsed = self._sentences[index], self._around.parsed_at(index)
        if sentence.pasted:
            yield Verdict(sentence.text, None, "source", sentence.pasted)
        elif self._by_a_model:
            yield Verdict(sentence.text, None, "source", "written by a model, or as a prompt for one")
        elif parsed is None:
            yield Verdict(sentence.text, None, "source", "deep inside a long message, with no cue")
        elif sentence.text in self._judged and not parsed.find("requests.remember"):
            yield Verdict(sentence.text, None, "source", "repeats an earlier sentence")
        elif self._around.is_withheld(index):
            yield Verdict(sentence.text, None, "privacy", "the user asked not to remember it")
        else:
            self._judged.add(sentence.text)
            for clause in split_clauses(parsed):
                if request := requests.find_request(clause):
                    yield from self._judge_request(request, clause, index)
                else:
                    yield self._judge_clause(clause, index)

    def _judge_request(self, request: requests.RememberRequest, clause: ParsedText, index: int) -> Iterator[Verdict]:
        own = self._sentences[index]
        points_back = not request.text and not request.introduces and self._around.is_statement(index - 1)
        if points_back:
            start, taken = index - 1, [self._sentences[index - 1]]
        else:
            start, taken = index + 1, requests.referenced_sentences(request, self._sentences, index)
        if self._around.withholds and any(parse(sentence.text).find("requests.dont_remember") for sentence in taken):
            yield Verdict(own.text, None, "privacy", "the user asked not to remember it")
            return
        self._claim(start, taken, "part of the request beside it")
        asked = (clause.text, *(sentence.text for sentence in taken))
        if asked in self._seen_requests:
            yield Verdict(own.text, None, "source", "repeats an earlier sentence")
            return
        self._seen_requests.add(asked)
        before = self._around.antecedent(index) if request.text else ""
        if before and parse(request.text).opens_with("grammar.dangling"):
            request = request._replace(text=f"{before} {request.text}")
        found = list(requests.statements(request, taken, own, clause))
        setting = self._message.setting(clause, index, start + len(taken) - 1 + points_back)
        leads = [self._message.marked(clause), *setting.leads]
        setting = setting._replace(leads=leads, others=(), clutter="", requested=True)
        is_in_a_task = request.is_reminder and not (len(self._sentences) == 1 and request.is_whole_sentence)
        self._asks_to_save |= not is_in_a_task
        for statement, parsed in found:
            placement = place(mark(parsed), statement.kind, setting, self._today)
            placed, reason = placement.applied_to(statement), "asked to be remembered"
            if is_in_a_task or not _stands_alone(parsed):
                placed = replace(placed, confidence=_JUST_UNDER_SURE, sure=False, explicit=False, stands_alone=False)
                reason = "a reminder inside a task" if is_in_a_task else "does not stand alone"
            yield Verdict(clause.text.strip(), placed, "request", f"{reason}; {placement.reason}")
        if not found:
            yield Verdict(clause.text.strip(), None, "request", "names nothing to remember")

    def _claim(self, start: int, taken: Sequence[Sentence], reason: str) -> None:
        """Keep sentences that have become part of another's statement from being judged on their own."""
        for at, sentence in enumerate(taken, start):
            self._verdicts[at] = [Verdict(sentence.text, None, "source", reason)]

    def _judge_clause(self, clause: ParsedText, index: int) -> Verdict:
        sentence, shown = self._sentences[index], clause.text.strip() or self._sentences[index].text
        question = is_question(clause)
        if question and all(hit.name == "cues.semantic.weak" for hit in clause.find("cues.", "requests.record")):
            return Verdict(shown, None, "question", "a question")
        if negative := self._negative(clause):
            return Verdict(shown, None, "negative", negative)
        if introduction := self._around.quoting(index):
            return Verdict(shown, None, "source", f"quoted after “{introduction}”")
        if clause.without_fillers().size < 2 or len(shown) > MAX_MEMORY_CHARS - LONGEST_ANTECEDENT_CHARS - 1:
            return Verdict(shown, None, "evidence", "too short or too long to be one statement")

        cut_off = clause.end < len(clause.words.folded)
        if cut_off and any((hit.start, hit.end) == (clause.start, clause.end) for hit in clause.find("cues.lasting")):
            return Verdict(shown, None, "evidence", "a cue with nothing after it")

        evidence = weigh(clause, self._around.context(clause, index))
        reason = "for: " + (", ".join(evidence.signals) or "nothing")
        if evidence.doubts:
            reason += "; against: " + ", ".join(evidence.doubts)
        is_choice = bool(clause.find("skip.choice")) and not question
        if evidence.confidence >= (CANDIDATE_QUESTION if question and not evidence.cued else CANDIDATE) or is_choice:
            return self._keep(clause, index, evidence, reason)
        if question:
            return Verdict(shown, None, "question", "a question")
        self._unproven.append((clause, sentence, evidence))
        return Verdict(shown, None, "evidence", reason)

    def _keep(self, clause: ParsedText, index: int, evidence: Evidence, reason: str) -> Verdict:
        """Make a statement of a clause, and decide whether it is sure."""
        sentence, kind = self._sentences[index], likeliest_kind(clause, evidence.prediction)
        text, is_cut_off = self._whole(clause, index, kind, evidence)
        first_pause = min((at for at in clause.words.pauses if at > clause.start), default=clause.end)
        refers_back = any(hit.start < first_pause for hit in clause.without_fillers().find("grammar.dangling"))
        if refers_back and (before := self._around.antecedent(index)):
            text = f"{before} {text}"
        leads = [self._sentences[at] for at in reversed(layout.leads_of(self._sentences, index))]
        titles = [lead.text for lead in leads if len(lead.text) <= LONGEST_ANTECEDENT_CHARS]
        text = layout.under(titles, text)[:MAX_MEMORY_CHARS]
        if is_sensitive(text) or (sentence.text not in text and is_sensitive(sentence.text)):
            return Verdict(clause.text.strip(), None, "privacy", "holds a secret or personal data")
        placement = self._place(clause, index, kind, evidence, refers_back)
        is_fragment = refers_back or is_cut_off or not _stands_alone(clause) or len(titles) < len(leads)
        lasts = _says_it_lasts(clause)
        is_bare_order = kind in (Kind.CONSTRAINT, Kind.PROCEDURAL) and not lasts
        rebukes = clause.without_fillers().find("marks.rebuke")
        limits = {
            f"“{placement.open_limit}” may limit it, and gives no last day": bool(placement.open_limit),
            "does not stand alone": is_fragment,
            "a rule put as a question": is_question(clause),
            "it rebukes the agent, or points at something": bool(rebukes) and not lasts,
            "one signal only": len(evidence.signals) < 2,
            "nothing says that it lasts": not evidence.firm,
            "part of a brief for one job": self._around.is_in_a_brief(index) and not lasts,
            "a sentence beside it may limit it to this turn": self._around.is_limited(index) and not lasts,
            "it stands among lines that may be pasted": is_bare_order and self._around.is_among_strange_lines(index),
            "an event told as background": placement.kind is Kind.EPISODIC and len(self._sentences) > 1,
            "too long to trust": len(text) > _LONGEST_SURE_CHARS,
        }
        limit = next((name for name, applies in limits.items() if applies), "")
        confidence = round(min(max(evidence.confidence, CANDIDATE), _JUST_UNDER_SURE if limit else 0.99), 2)
        statement = Statement(text, kind, Scope.PROJECT, confidence, confidence >= SURE)
        is_an_order = clause.opens_with("doubt.task") and not evidence.cued
        statement = replace(
            statement,
            signals=max(len(evidence.signals), 1),
            quote=sentence.text[:MAX_MEMORY_CHARS],
            stands_alone=not (is_fragment or is_an_order or placement.open_limit),
        )
        reason = "; ".join(filter(None, (reason, limit, placement.reason)))
        return Verdict(clause.text.strip(), placement.applied_to(statement), "confidence", reason)

    def _whole(self, clause: ParsedText, index: int, kind: Kind, evidence: Evidence) -> tuple[str, bool]:
        """The clause's text with the sentences that belong to it, and whether it still breaks off at a colon."""
        text, sentence = wording(clause), self._sentences[index]
        if clause.end < len(clause.words.folded):
            return text, False
        has_colon = sentence.text.endswith((":", "："))
        # "From now on:" only introduces statements, each of which is judged by itself.
        is_rule = evidence.cued and has_subject(clause) and (kind in RULE_KINDS or not has_colon)
        taken = layout.following(self._sentences, index, is_rule=kind in RULE_KINDS) if is_rule else []
        whole = layout.joined(f"{text}:" if has_colon else text, taken, sentence.line)
        if not taken or len(whole) > MAX_MEMORY_CHARS or is_sensitive(whole):
            return text, has_colon or bool(taken)
        self._claim(index + 1, taken, "part of the statement before it")
        return whole, False

    def _negative(self, clause: ParsedText) -> str:
        """Why a negative pattern drops the clause, or ""."""
        if asks_to_forget(clause):
            return _NEGATIVE["skip.manage"]
        for hit in clause.find(*_NEGATIVE):
            if hit.name == "skip.quoted" and hit.start < clause.without_fillers().start:
                continue  # "As I said" quotes nobody else.
            if hit.name == "skip.quoted" and hit.end == len(clause.words.folded) and clause.find("marks.standing"):
                continue  # Nothing follows the last word of "never leave debug prints".
            if hit.name == "skip.this_turn" and self._gives_a_last_day(hit, clause):
                continue
            return _NEGATIVE[hit.name]
        return ""

    def _gives_a_last_day(self, hit: PatternHit, clause: ParsedText) -> bool:
        """Whether the hit is "for today" or the like beside a firm rule, which then lasts longer than this turn."""
        if not clause.find("cues.constraint.strong", "cues.preference.strong", "cues.procedural.strong"):
            return False
        limit = find_limit(self._message.marked(clause), Kind.CONSTRAINT, self._today)
        return limit is not None and limit.until is not None and limit.start < hit.end and hit.start < limit.end

    def _place(self, clause: ParsedText, index: int, kind: Kind, evidence: Evidence, refers_back: bool) -> Placement:
        setting = self._message.setting(clause, index)
        if self._around.is_in_a_brief(index):
            setting = setting._replace(clutter="it is part of a brief for one job")
        lasts = kind is Kind.PREFERENCE or _says_it_lasts(clause)
        weaknesses = {
            "no strong cue governs it": not evidence.cued,
            "it leans on another sentence": refers_back,
            "it may describe a feature": "feature" in evidence.doubts or "brief" in evidence.doubts,
            "it may only qualify the order before it": not lasts and self._around.follows_an_order(clause, index),
        }
        weakness = next((name for name, applies in weaknesses.items() if applies), "")
        return place(self._message.marked(clause), kind, setting._replace(weakness=weakness), self._today)


def _statements(verdicts: list[Verdict]) -> list[Statement]:
    found: dict[str, Statement] = {}
    for verdict in verdicts:
        if verdict.statement:
            found.setdefault(verdict.statement.text, verdict.statement)
    return list(found.values())


def _stands_alone(text: ParsedText) -> bool:
    """Whether it names something, and is no choice from a list."""
    return has_subject(text) and not text.find("skip.choice")


def _says_it_lasts(clause: ParsedText) -> bool:
    return bool(clause.find("cues.lasting", "requests.record"))


def _best_candidates(verdicts: list[Verdict]) -> list[Verdict]:
    """Drop all but the best few candidates, so that a pasted document cannot flood the review queue."""
    doubtful = {at: v.statement.confidence for at, v in enumerate(verdicts) if v.statement and not v.statement.sure}
    for at in sorted(doubtful, key=doubtful.__getitem__, reverse=True)[_MAX_CANDIDATES:]:
        verdicts[at] = verdicts[at]._replace(statement=None, reason="the message has better candidates")
    return verdicts
