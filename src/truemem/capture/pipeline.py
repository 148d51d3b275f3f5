"""The five layers, from a message to its statements."""

from collections.abc import Iterator
from typing import NamedTuple

from truemem.capture import requests
from truemem.capture.clauses import has_subject, is_question, only_limits, split_clauses, wording
from truemem.capture.evidence import CANDIDATE, ClauseContext, kind_of, likeliest_kind, scope_of, weigh
from truemem.capture.parsing import ParsedText, parse
from truemem.capture.source import Sentence, is_heading, sentences_of, worth_parsing
from truemem.models import MAX_MEMORY_CHARS, Kind, Statement
from truemem.redact import holds_personal_data

SURE = 0.6
CANDIDATE_QUESTION = 0.12
_NEGATIVE = {
    "skip.recall": "recalls something",
    "skip.remind": "asks to be reminded",
    "skip.meta": "a model's talk about the conversation",
    "skip.choice": "chooses from a list",
    "skip.this_turn": "holds for this turn only",
    "skip.hypothetical": "a hypothetical",
    "skip.manage": "asks to list or delete memories",
    "skip.quoted": "someone else's words, or text for the product",
}
_REDACTED = "[REDACTED]"
_MAX_CANDIDATES = 3
_MAX_REQUESTED = 60
_LONGEST_SURE_CHARS = 400
_LONGEST_ANTECEDENT_CHARS = 250
_HEADINGS_OF_A_DOCUMENT = 2
_REACH_OF_A_BRIEF = 12
_JUST_UNDER_SURE = SURE - 0.01


class Verdict(NamedTuple):
    """What became of one sentence or clause, and which layer decided it."""

    sentence: str
    statement: Statement | None
    #: source, request, privacy, question, negative, evidence or confidence.
    layer: str
    reason: str


def extract(text: str, *, role: str = "user") -> list[Statement]:
    """The statements in a message that may be worth keeping, already redacted."""
    if role != "user":
        return []
    found: dict[str, Statement] = {}
    for verdict in explain(text):
        if verdict.statement:
            found.setdefault(verdict.statement.text, verdict.statement)
    return list(found.values())


def explain(text: str, *, role: str = "user") -> list[Verdict]:
    """A verdict on each sentence of a message, in order."""
    sentences = sentences_of(text)
    if role != "user":
        return [Verdict(sentence.text, None, "source", "not typed by the user") for sentence in sentences]
    return _best_candidates(_Extractor(sentences).verdicts())


def classify(text: str, kind: Kind | None = None) -> Statement:
    """`text`, unchanged, with its kind (inferred unless given) and the scope that follows."""
    parsed = parse(text)
    kind = kind or kind_of(parsed)
    return Statement(text, kind, scope_of(parsed, kind), 1.0, sure=True, explicit=True, signals=3, quote=text)


class _Extractor:
    """Judges each sentence of one message, with its neighbours in view."""

    def __init__(self, sentences: list[Sentence]) -> None:
        self._sentences = sentences
        self._parsed = {text: parse(text) for text in worth_parsing(sentences)}
        self._chars = sum(len(sentence.text) for sentence in sentences)
        self._has_pasted_text = any(sentence.pasted for sentence in sentences)
        self._withheld = any(parsed.find("requests.dont_remember") for parsed in self._parsed.values())
        self._by_a_model = self._is_by_a_model()
        self._is_document = sum(map(is_heading, sentences)) >= _HEADINGS_OF_A_DOCUMENT
        self._verdicts: dict[int, list[Verdict]] = {}
        self._judged: set[str] = set()
        self._seen_requests: set[tuple[str, ...]] = set()

    def verdicts(self) -> list[Verdict]:
        for index in range(len(self._sentences)):
            if index not in self._verdicts:
                self._verdicts[index] = list(self._judge_sentence(index))
        return [verdict for index in sorted(self._verdicts) for verdict in self._verdicts[index]]

    def _parsed_at(self, index: int) -> ParsedText | None:
        inside = 0 <= index < len(self._sentences) and not self._sentences[index].pasted
        return self._parsed.get(self._sentences[index].text) if inside else None

    def _is_by_a_model(self) -> bool:
        """Whether the message opens the way a model's reply, or a prompt for one, does."""
        first = self._sentences[0].text if self._sentences else ""
        parsed = parse(first) if first.startswith("#") else self._parsed.get(first)
        return parsed is not None and bool(parsed.find("skip.meta"))

    def _parsed_among(self, *indexes: int) -> list[ParsedText]:
        return [parsed for parsed in map(self._parsed_at, indexes) if parsed]

    def _judge_sentence(self, index: int) -> Iterator[Verdict]:
        sentence, parsed = self._sentences[index], self._parsed_at(index)
        if sentence.pasted:
            yield Verdict(sentence.text, None, "source", sentence.pasted)
        elif self._by_a_model:
            yield Verdict(sentence.text, None, "source", "written by a model, or as a prompt for one")
        elif parsed is None:
            yield Verdict(sentence.text, None, "source", "deep inside a long message, with no cue")
        elif sentence.text in self._judged and not parsed.find("requests.remember"):
            yield Verdict(sentence.text, None, "source", "repeats an earlier sentence")
        elif self._is_withheld(index):
            yield Verdict(sentence.text, None, "privacy", "the user asked not to remember it")
        else:
            self._judged.add(sentence.text)
            for clause in split_clauses(parsed):
                if request := requests.find_request(clause):
                    yield from self._judge_request(request, clause, index)
                else:
                    yield self._judge_clause(clause, index)

    def _is_withheld(self, index: int) -> bool:
        """Whether "don't remember" covers this sentence. Only a separate request to remember escapes it."""
        if not self._withheld:
            return False
        before, own, after = (self._parsed_at(index + step) for step in (-1, 0, 1))
        if own is None or own.find("requests.dont_remember") or not own.find("requests.remember"):
            return True
        if before and before.find("requests.dont_remember") and before.text.endswith((":", "：")):
            return True
        return after is not None and any(hit.end == after.end for hit in after.find("requests.dont_remember"))

    def _judge_request(self, request: requests.RememberRequest, clause: ParsedText, index: int) -> Iterator[Verdict]:
        own = self._sentences[index]
        following = self._sentences[index + 1 : index + 1 + _MAX_REQUESTED]
        points_back = not request.text and not request.introduces and self._is_statement(index - 1)
        if points_back:
            start, taken = index - 1, [self._sentences[index - 1]]
        else:
            start, taken = index + 1, requests.referenced_sentences(request, following, own)
        if self._withheld and any(parse(sentence.text).find("requests.dont_remember") for sentence in taken):
            yield Verdict(own.text, None, "privacy", "the user asked not to remember it")
            return
        for at, sentence in enumerate(taken, start):
            self._verdicts[at] = [Verdict(sentence.text, None, "request", "part of the request beside it")]
        asked = (clause.text, *(sentence.text for sentence in taken))
        if asked in self._seen_requests:
            yield Verdict(own.text, None, "source", "repeats an earlier sentence")
            return
        self._seen_requests.add(asked)
        before = self._antecedent(index) if request.text else ""
        if before and parse(request.text).opens_with("grammar.dangling"):
            request = request._replace(text=f"{before} {request.text}")
        found = list(requests.statements(request, taken, own, clause))
        for statement in found:
            yield Verdict(clause.text.strip(), statement, "request", "asked to be remembered")
        if not found:
            yield Verdict(clause.text.strip(), None, "request", "names nothing to remember")

    def _is_statement(self, index: int) -> bool:
        parsed = self._parsed_at(index)
        if parsed is None or parsed.find("requests.") or is_question(parsed):
            return False
        return parsed.without_fillers().size > 2

    def _antecedent(self, index: int) -> str:
        """The sentence before, if it is fit to be stored in front of one that depends on it."""
        if not self._is_statement(index - 1):
            return ""
        before = self._sentences[index - 1]
        near = self._sentences[index].line - before.line <= 1 and len(before.text) <= _LONGEST_ANTECEDENT_CHARS
        return before.text if near and not _is_sensitive(before.text) else ""

    def _judge_clause(self, clause: ParsedText, index: int) -> Verdict:
        sentence, shown = self._sentences[index], clause.text.strip() or self._sentences[index].text
        question = is_question(clause)
        if question and all(hit.name == "cues.semantic.weak" for hit in clause.find("cues.", "requests.record")):
            return Verdict(shown, None, "question", "a question")
        for hit in clause.find(*_NEGATIVE):
            if hit.name == "skip.quoted" and hit.start < clause.without_fillers().start:
                continue  # "As I said" quotes nobody else.
            return Verdict(shown, None, "negative", _NEGATIVE[hit.name])
        if introduction := self._quoting(index):
            return Verdict(shown, None, "source", f"quoted after “{introduction}”")
        if clause.without_fillers().size < 2 or len(shown) > MAX_MEMORY_CHARS - _LONGEST_ANTECEDENT_CHARS - 1:
            return Verdict(shown, None, "evidence", "too short or too long to be one statement")

        cut_off = clause.end < len(clause.words.folded)
        if cut_off and any((hit.start, hit.end) == (clause.start, clause.end) for hit in clause.find("cues.lasting")):
            return Verdict(shown, None, "evidence", "a cue with nothing after it")

        evidence = weigh(clause, self._context(clause, index))
        reason = "for: " + (", ".join(evidence.signals) or "nothing")
        if evidence.doubts:
            reason += "; against: " + ", ".join(evidence.doubts)
        if evidence.confidence < (CANDIDATE_QUESTION if question and not evidence.firm else CANDIDATE):
            if question:
                return Verdict(shown, None, "question", "a question")
            return Verdict(shown, None, "evidence", reason)
        if _is_sensitive(sentence.text):
            return Verdict(shown, None, "privacy", "holds a secret or personal data")

        text, kind = wording(clause), likeliest_kind(clause, evidence.prediction)
        first_pause = min((at for at in clause.words.pauses if at > clause.start), default=clause.end)
        refers_back = any(hit.start < first_pause for hit in clause.without_fillers().find("grammar.dangling"))
        if refers_back and (before := self._antecedent(index)):
            text = f"{before} {text}"
        limits = {
            "a rule put as a question": question,
            "one signal only": len(evidence.signals) < 2,
            "no cue governs it": not evidence.firm,
            "does not stand alone": refers_back or not has_subject(clause) or sentence.text.endswith((":", "：")),
            "part of a brief for one job": self._is_in_a_brief(index) and not _says_it_lasts(clause),
            "a sentence beside it may limit it to this turn": self._is_limited(index) and not _says_it_lasts(clause),
            "an event told as background": kind is Kind.EPISODIC and len(self._sentences) > 1,
            "too long to trust": len(text) > _LONGEST_SURE_CHARS,
        }
        limit = next((name for name, applies in limits.items() if applies), "")
        confidence = round(min(evidence.confidence, _JUST_UNDER_SURE if limit else 0.99), 2)
        scope = scope_of(clause, kind)
        signals, quote = max(len(evidence.signals), 1), sentence.text[:MAX_MEMORY_CHARS]
        statement = Statement(text, kind, scope, confidence, confidence >= SURE, signals=signals, quote=quote)
        return Verdict(shown, statement, "confidence", f"{reason}; {limit}" if limit else reason)

    def _context(self, clause: ParsedText, index: int) -> ClauseContext:
        first = self._parsed_at(0) if index else None
        before = self._parsed_among(index - 2, index - 1)
        beside = before + self._parsed_among(index + 1, index + 2)
        general = bool(clause.find("cues.lasting", "scope.project"))
        may_be_product = not general and not clause.find("topic.craft")
        return ClauseContext(
            self._chars,
            self._has_pasted_text,
            self._sentences[index].listed,
            alone=len(self._sentences) == 1,
            after_an_order=not general and first is not None and first.opens_with("doubt.task"),
            after_a_complaint=any(parsed.find("topic.complaint") for parsed in before),
            amid_product_talk=may_be_product and any(parsed.find("topic.product") for parsed in beside),
        )

    def _is_in_a_brief(self, index: int) -> bool:
        """Whether headings, or an earlier sentence that describes a feature, tie this one to the job at hand."""
        earlier = self._parsed_among(*range(max(index - _REACH_OF_A_BRIEF, 0), index))
        return self._is_document or any(parsed.find("doubt.brief") for parsed in earlier)

    def _is_limited(self, index: int) -> bool:
        return any(map(only_limits, self._parsed_among(index - 1, index + 1)))

    def _quoting(self, index: int) -> str:
        """The line, such as "the reviewer wrote:", that introduces this sentence as someone else's."""
        for at in range(index - 1, max(index - 12, -1), -1):
            if self._sentences[at].text.endswith((":", "：")):
                parsed = self._parsed_at(at)
                return parsed.text if parsed and parsed.find("skip.quoted") else ""
            if self._sentences[at + 1].line - self._sentences[at].line > 1:
                break
        return ""


def _says_it_lasts(clause: ParsedText) -> bool:
    return bool(clause.find("cues.lasting", "requests.record"))


def _is_sensitive(text: str) -> bool:
    return _REDACTED in text or holds_personal_data(text)


def _best_candidates(verdicts: list[Verdict]) -> list[Verdict]:
    """Drop all but the best few candidates, so that a pasted document cannot flood the review queue."""
    doubtful = {at: v.statement.confidence for at, v in enumerate(verdicts) if v.statement and not v.statement.sure}
    for at in sorted(doubtful, key=doubtful.__getitem__, reverse=True)[_MAX_CANDIDATES:]:
        verdicts[at] = verdicts[at]._replace(statement=None, reason="the message has better candidates")
    return verdicts
