"""Gathering the parts of a message that bear on where one of its statements holds."""

from collections.abc import Iterable, Sequence

from truemem.capture.clauses import split_clauses
from truemem.capture.layout import leads_of
from truemem.capture.lexicon import mark
from truemem.capture.parsing import ParsedText, parse
from truemem.capture.scope import Setting, place
from truemem.capture.source import Sentence, sentences_of
from truemem.models import MAX_MEMORY_CHARS, Kind, Reach
from truemem.text.times import EPOCH

#: A message with more sentences or bytes than these is a brief or a paste more often than a statement of taste.
_PLAIN_SENTENCES = 6
_PLAIN_BYTES = 500
_NEARBY_SENTENCES = 2
_LONGEST_CONTEXT_CHARS = 400


class MessageParts:
    """The sentences of a message, each marked by its lexicon when it is first needed."""

    def __init__(self, sentences: Sequence[Sentence], parsed: dict[str, ParsedText]) -> None:
        self._sentences = sentences
        self._parsed = parsed
        self._marked: dict[str, ParsedText] = {}
        self._clauses: dict[int, list[ParsedText]] = {}
        self.clutter = _clutter(sentences)

    def marked(self, clause: ParsedText) -> ParsedText:
        """A clause of one of the sentences, with the hits of its lexicon."""
        return self._mark(clause.words.text, clause).part(clause.start, clause.end)

    def setting(self, clause: ParsedText, index: int, last: int | None = None) -> Setting:
        """What surrounds a clause of sentence `index`. The sentences after that, up to `last`, are part of it."""
        last = index if last is None else last
        leads = leads_of(self._sentences, index)
        neighbours = [other for other in self._clauses_at(index) if other.start != clause.start]
        neighbours += self._clauses_among({index - 1, last + 1} - set(leads))
        nearby = _NEARBY_SENTENCES if self.clutter else _PLAIN_SENTENCES
        others = {0, *range(index - nearby, index - 1), *range(last + 2, last + nearby + 1)}
        others -= {*leads, *range(index - 1, last + 2)}
        return Setting(self._clauses_among(leads), neighbours, self._clauses_among(others), self.clutter)

    def _clauses_among(self, indexes: Iterable[int]) -> list[ParsedText]:
        return [clause for at in sorted(indexes) if 0 <= at < len(self._sentences) for clause in self._clauses_at(at)]

    def _clauses_at(self, index: int) -> list[ParsedText]:
        if index not in self._clauses:
            sentence = self._sentences[index]
            parsed = self._parsed.get(sentence.text)
            if sentence.heading_level:
                parsed = parse(sentence.text[:_LONGEST_CONTEXT_CHARS].strip("#* "))
            clauses = split_clauses(parsed) if parsed and parsed.size else []
            self._clauses[index] = [self.marked(clause) for clause in clauses]
        return self._clauses[index]

    def _mark(self, text: str, clause: ParsedText) -> ParsedText:
        if text not in self._marked:
            is_whole = clause.start == 0 and clause.end == len(clause.words.folded)
            self._marked[text] = mark(clause if is_whole else self._parsed.get(text) or parse(text))
        return self._marked[text]


def reach_of(text: str, kind: Kind, quote: str = "") -> Reach:
    """Where a memory's words, and those of the sentence that it came from, show that it holds.

    The memory is taken to be a statement, so it needs no cue.
    """
    clause = mark(parse(text[:MAX_MEMORY_CHARS]))
    sentences = sentences_of(quote[:MAX_MEMORY_CHARS]) if quote != text else []
    said = [mark(parse(sentence.text)) for sentence in sentences if not sentence.pasted or sentence.heading_level]
    leads, neighbours = [], []
    for part in (part for sentence in said for part in split_clauses(sentence)):
        if part.find("cues.", "requests.remember") or part.text.strip() in text:
            leads.append(part)
        else:
            neighbours.append(part)
    requested = any(part.find("requests.remember") for part in (clause, *leads))
    clutter = "" if requested else _clutter(sentences)
    # The day is needed only to read a time limit, and any day shows that there is one.
    return place(clause, kind, Setting(leads, neighbours, (), clutter, requested=requested), EPOCH.date()).reach


def _clutter(sentences: Sequence[Sentence]) -> str:
    if len(sentences) > _PLAIN_SENTENCES or sum(len(sentence.text.encode()) for sentence in sentences) > _PLAIN_BYTES:
        return "it is part of a long message"
    if any(sentence.pasted for sentence in sentences):
        return "it stands beside pasted text or under a heading"
    return ""
