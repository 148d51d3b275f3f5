"""What the rest of a message shows about whether one of its sentences is the user's, and lasts."""

from truemem.capture.clauses import is_question, only_limits
from truemem.capture.evidence import ClauseContext
from truemem.capture.parsing import ParsedText, parse
from truemem.capture.source import Sentence, worth_parsing
from truemem.redact import holds_personal_data, holds_random_value

LONGEST_ANTECEDENT_CHARS = 250
_REDACTED = "[REDACTED]"
_HEADINGS_OF_A_DOCUMENT = 2
_REACH_OF_A_BRIEF = 12


def is_sensitive(text: str) -> bool:
    return _REDACTED in text or holds_personal_data(text) or holds_random_value(text)


class Surroundings:
    """A message's sentences, parsed. Each `index` is a sentence's place among them."""

    def __init__(self, sentences: list[Sentence]) -> None:
        self._sentences = sentences
        self.parsed = {text: parse(text) for text in worth_parsing(sentences)}
        #: Somewhere it says "don't remember".
        self.withholds = any(parsed.find("requests.dont_remember") for parsed in self.parsed.values())
        self._chars = sum(len(sentence.text) for sentence in sentences)
        self._has_pasted_text = any(sentence.pasted for sentence in sentences)
        self._is_document = sum(sentence.heading_level > 1 for sentence in sentences) >= _HEADINGS_OF_A_DOCUMENT

    def parsed_at(self, index: int) -> ParsedText | None:
        inside = 0 <= index < len(self._sentences) and not self._sentences[index].pasted
        return self.parsed.get(self._sentences[index].text) if inside else None

    def is_by_a_model(self) -> bool:
        """Whether the message opens the way a model's reply, or a prompt for one, does."""
        first = self._sentences[0].text if self._sentences else ""
        parsed = parse(first) if first.startswith("#") else self.parsed.get(first)
        return parsed is not None and bool(parsed.find("skip.meta"))

    def parsed_among(self, *indexes: int) -> list[ParsedText]:
        return [parsed for parsed in map(self.parsed_at, indexes) if parsed]

    def is_withheld(self, index: int) -> bool:
        """Whether "don't remember" covers this sentence. Only a separate request to remember escapes it."""
        if not self.withholds:
            return False
        before, own, after = (self.parsed_at(index + step) for step in (-1, 0, 1))
        if own is None or own.find("requests.dont_remember") or not own.find("requests.remember"):
            return True
        if before and before.find("requests.dont_remember") and before.text.endswith((":", "：")):
            return True
        return after is not None and any(hit.end == after.end for hit in after.find("requests.dont_remember"))

    def is_statement(self, index: int) -> bool:
        parsed = self.parsed_at(index)
        if parsed is None or parsed.find("requests.") or is_question(parsed):
            return False
        return parsed.without_fillers().size > 2

    def antecedent(self, index: int) -> str:
        """The sentence before, if it is fit to be stored in front of one that depends on it."""
        if not self.is_statement(index - 1):
            return ""
        before = self._sentences[index - 1]
        near = self._sentences[index].line - before.line <= 1 and len(before.text) <= LONGEST_ANTECEDENT_CHARS
        return before.text if near and not is_sensitive(before.text) else ""

    def is_among_strange_lines(self, index: int) -> bool:
        """Whether it has a line to itself, between prose that nothing shows to be addressed to the agent."""
        own = self._sentences[index]
        if own.marker or sum(each.line == own.line for each in self._sentences[max(index - 1, 0) : index + 2]) > 1:
            return False
        beside = self.parsed_among(index - 1, index + 1)
        for parsed in beside:
            is_addressed = parsed.opens_with("doubt.task", "grammar.fillers") or is_question(parsed)
            is_a_rule = parsed.find("marks.standing", "marks.rebuke", "requests.", "scope.")
            if is_addressed or is_a_rule or parsed.text.endswith((":", "：")):
                return False
        return len(beside) == 2

    def follows_an_order(self, clause: ParsedText, index: int) -> bool:
        earlier = self.parsed_among(*range(max(index - _REACH_OF_A_BRIEF, 0), index + bool(clause.start)))
        return any(parsed.opens_with("doubt.task") for parsed in earlier)

    def context(self, clause: ParsedText, index: int) -> ClauseContext:
        first = self.parsed_at(0) if index else None
        before = self.parsed_among(index - 2, index - 1)
        beside = before + self.parsed_among(index + 1, index + 2)
        general = bool(clause.find("cues.lasting", "scope.project"))
        may_be_product = not general and not clause.find("topic.craft")
        return ClauseContext(
            self._chars,
            self._has_pasted_text,
            bool(self._sentences[index].marker),
            alone=len(self._sentences) == 1,
            after_an_order=not general and first is not None and first.opens_with("doubt.task"),
            after_a_complaint=any(parsed.find("topic.complaint") for parsed in before),
            amid_product_talk=may_be_product and any(parsed.find("topic.product") for parsed in beside),
        )

    def is_in_a_brief(self, index: int) -> bool:
        """Whether headings, or an earlier sentence that describes a feature, tie this one to the job at hand."""
        earlier = self.parsed_among(*range(max(index - _REACH_OF_A_BRIEF, 0), index))
        return self._is_document or any(parsed.find("doubt.brief", "skip.quoted") for parsed in earlier)

    def is_limited(self, index: int) -> bool:
        return any(map(only_limits, self.parsed_among(index - 1, index + 1)))

    def quoting(self, index: int) -> str:
        """The line, such as "the reviewer wrote:", that introduces this sentence as someone else's."""
        for at in range(index - 1, max(index - 12, -1), -1):
            if self._sentences[at].text.endswith((":", "：")):
                parsed = self.parsed_at(at)
                return parsed.text if parsed and parsed.find("skip.quoted") else ""
            if self._sentences[at + 1].line - self._sentences[at].line > 1:
                break
        return ""
