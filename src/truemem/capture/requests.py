"""Explicit requests to remember: finding the lead-in, and the text that it is about."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from truemem.capture import layout
from truemem.capture.clauses import NOT_ASSERTED, has_question_mark, tidy, without_joint
from truemem.capture.evidence import kind_of
from truemem.capture.parsing import ParsedText, parse
from truemem.capture.patterns import PatternHit
from truemem.capture.source import Sentence
from truemem.models import MAX_MEMORY_CHARS, Scope, Statement
from truemem.text.terms import terms

_MOST_ON_A_LINE = 60
_WORDS_TO_A_COLON = 8
_ENDINGS = " .!?。！？؟।:：-"


class RememberRequest(NamedTuple):
    #: What the request's own sentence says, without the lead-in; empty if it only points at other sentences.
    text: str
    #: The lead-in ends with a colon, so what follows belongs to it.
    introduces: bool
    #: Its lead-in is one such as "remember to", and nothing in it says that it lasts.
    is_reminder: bool
    #: No task stands before it in its sentence, and it points at nothing on the screen.
    is_whole_sentence: bool


def find_request(clause: ParsedText) -> RememberRequest | None:
    hits = clause.find("requests.remember") or _verb_before_a_colon(clause)
    if not hits:
        return None
    lead = min(hits, key=lambda hit: (hit.start, -hit.end))
    if any(hit.start <= lead.start and not _precedes_a_colon(hit, clause) for hit in clause.find(*NOT_ASSERTED)):
        return None
    forms = clause.find("skip.question")
    polite = any(lead.start <= hit.start < lead.end for hit in forms)
    if not polite and (has_question_mark(clause) or clause.opens_with("skip.question")):
        return None
    before = _without_scope(without_joint(clause.part(clause.start, lead.start)))
    after = _without_scope(clause.part(lead.end, clause.end))
    parts = [part.text.strip() for part in (before, after) if part.without_fillers().size]
    text = tidy(" ".join(parts).rstrip("?？؟"))
    colon = clause.words.between(lead.end - 1, min(lead.end + 1, clause.end)) if after.start == lead.end else ":"
    introduces = any(mark in colon for mark in ":：") or clause.text.rstrip().endswith((":", "："))
    introduces = introduces or lead.name == "marks.remember"
    is_reminder = not introduces and not clause.covered("marks.reminder").isdisjoint(range(lead.start, lead.end))
    is_reminder = is_reminder and not clause.find("marks.standing", "scope.")
    has_a_task = clause.start > 0 or len(parts) > 1 or bool(clause.find("doubt.pointing"))
    return RememberRequest(text, introduces, is_reminder, not has_a_task)


def _verb_before_a_colon(clause: ParsedText) -> list[PatternHit]:
    verbs = clause.find("marks.remember")
    opening = clause.part(clause.start, min(clause.start + _WORDS_TO_A_COLON, clause.end)).text
    return verbs if verbs and re.search(r":(?!\S)|：", opening) else []


def _precedes_a_colon(hit: PatternHit, clause: ParsedText) -> bool:
    """Whether a reminiscence such as "remember that error" is in fact the title of what follows."""
    return hit.name == "skip.recall" and clause.words.text[clause.words.spans[hit.end - 1][1] :].startswith(":")


def referenced_sentences(request: RememberRequest, sentences: Sequence[Sentence], index: int) -> list[Sentence]:
    """The sentences after a request that belong to it: the rest of its line, and a list or a command below it."""
    own, last = sentences[index], index
    is_open = request.introduces or not request.text
    for sentence in sentences[index + 1 : index + _MOST_ON_A_LINE]:
        if sentence.line != own.line or not _goes_on(
            sentence, is_open=is_open, is_first=last == index and not request.text
        ):
            break
        last += 1
    end, below = sentences[last], sentences[last + 1 : last + 2]
    is_unfinished = bool(below) and below[0].line > end.line and end.text[-1].isalnum()
    opens_lines = is_unfinished and (below[0].marker or (is_open and below[0].line == end.line + 1))
    if (opens_lines and not own.marker and not has_question_mark(parse(below[0].text))) or (
        last == index and not request.text
    ):
        return [*sentences[index + 1 : last + 1], *layout.block(end, sentences[last + 1 :])]
    return [*sentences[index + 1 : last + 1], *layout.following(sentences, last, is_rule=True)]


def _goes_on(sentence: Sentence, *, is_open: bool, is_first: bool) -> bool:
    """Whether the next sentence on a request's line is part of it. After a colon, most are."""
    if is_first:
        return True
    parsed = parse(sentence.text)
    if parsed.opens_with("marks.qualifier") and not has_question_mark(parsed):
        return True
    return is_open and not layout.changes_subject(sentence)


def statements(
    request: RememberRequest, taken: Sequence[Sentence], own: Sentence, clause: ParsedText
) -> Iterator[tuple[Statement, ParsedText]]:
    """A statement for each line or list item of a request, yet to be placed, and its words."""
    ending = ":" if own.text.endswith((":", "：")) else ""
    sentences = [own._replace(text=request.text + ending), *taken] if request.text else taken
    for item in _items(sentences):
        if not item.replace("[REDACTED]", "").strip(_ENDINGS):
            continue
        for text in _split_to_limit(item.rstrip(":：")):
            parsed = parse(text, end_of=clause)
            quote = (own.text if text in own.text else f"{own.text} {text}")[:MAX_MEMORY_CHARS]
            kind = kind_of(parsed)
            yield Statement(text, kind, Scope.PROJECT, 1.0, sure=True, explicit=True, signals=3, quote=quote), parsed


def _items(sentences: Sequence[Sentence]) -> Iterator[str]:
    """Each line with its command, behind the titles that it needs. A list of steps stays one text with its lead-in."""
    lines: list[list[int]] = []
    for at, sentence in enumerate(sentences):
        if at and layout.is_part_of_item(sentences[at - 1], sentence):
            lines[-1].append(at)
        else:
            lines.append([at])
    number_of = {at: number for number, line in enumerate(lines) for at in line}
    texts = [_text_of([sentences[at] for at in line]) for line in lines]
    leads = [sorted({number_of[at] for at in layout.leads_of(sentences, line[0])}) for line in lines]
    titles = {number for above in leads for number in above}
    loose = [
        text for number, text in enumerate(texts) if number not in titles and not sentences[lines[number][0]].marker
    ]
    if len(lines) > 1 and not all(parse(text).find("marks.standing") and not _refers_back(text) for text in loose):
        # A line that is neither an item nor a rule of its own may change what the others mean.
        yield "\n".join(f"{sentences[line[0]].marker} {text}".strip() for line, text in zip(lines, texts, strict=True))
        return
    for above, group in groupby((n for n in range(len(lines)) if n not in titles), key=leads.__getitem__):
        numbers, headings = list(group), [texts[number] for number in above]
        items = [texts[number] for number in numbers]
        markers = [sentences[lines[number][0]].marker for number in numbers]
        if _are_steps(headings, markers, items):
            steps = "\n".join(f"{number}. {item}" for number, item in enumerate(items, 1))
            yield layout.under(headings, f"\n{steps}").replace(": \n", ":\n").strip()
        else:
            yield from (layout.under(headings, item) for item in items)


def _refers_back(text: str) -> bool:
    parsed = parse(text)
    return bool(parsed.find("grammar.dangling")) or len(terms(text)) < 2


def _text_of(line: Sequence[Sentence]) -> str:
    return layout.joined(line[0].text, line[1:], line[0].line)


def _are_steps(headings: Sequence[str], markers: Sequence[str], items: Sequence[str]) -> bool:
    if len(items) < 2 or not all(markers):
        return False
    if headings and parse(headings[-1]).find("cues.procedural"):
        return True
    is_numbered = all(marker[-2:-1].isdigit() for marker in markers)
    return is_numbered and not all(parse(item).find("marks.standing") for item in items)


def _without_scope(part: ParsedText) -> ParsedText:
    """The part without a phrase such as "for all projects:" that belongs to the lead-in."""
    ends = [hit.end for hit in part.find("scope.global") if hit.start == part.start]
    ends = [end for end in ends if end in part.words.pauses or end == part.end]
    return part.part(min(max(ends), part.end), part.end) if ends else part


def _split_to_limit(text: str) -> Iterator[str]:
    while len(text) > MAX_MEMORY_CHARS:
        cuts = (text.rfind(mark, MAX_MEMORY_CHARS // 2, MAX_MEMORY_CHARS) + 1 for mark in (". ", "。", " "))
        cut = next((cut for cut in cuts if cut), MAX_MEMORY_CHARS)
        yield text[:cut].strip()
        text = text[cut:].strip()
    if text:
        yield text
