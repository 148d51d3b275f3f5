"""Explicit requests to remember: finding the lead-in, and the text that it is about."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truemem.capture.clauses import NOT_ASSERTED, has_question_mark, tidy, without_joint
from truemem.capture.evidence import kind_of
from truemem.capture.parsing import ParsedText, parse
from truemem.capture.source import Sentence
from truemem.models import MAX_MEMORY_CHARS, Scope, Statement

_ENDINGS = " .!?。！？؟।:：-"


class RememberRequest(NamedTuple):
    #: What the request's own sentence says, without the lead-in; empty if it only points at other sentences.
    text: str
    everywhere: bool
    #: The lead-in ends with a colon, so what follows belongs to it.
    introduces: bool


def find_request(clause: ParsedText) -> RememberRequest | None:
    hits = clause.find("requests.remember")
    if not hits:
        return None
    lead = min(hits, key=lambda hit: (hit.start, -hit.end))
    if any(hit.start <= lead.start for hit in clause.find(*NOT_ASSERTED)):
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
    return RememberRequest(text, _is_global(clause), introduces)


def referenced_sentences(request: RememberRequest, following: Sequence[Sentence], own: Sentence) -> list[Sentence]:
    """The sentences after a request that belong to it: the rest of its line, and a list or paragraph that it opens."""
    if request.text and not request.introduces:
        return []
    opens_block = not request.text or own.text.endswith((":", "："))
    taken: list[Sentence] = []
    for sentence in following:
        last = taken[-1] if taken else own
        if sentence.line == last.line:
            if (taken or request.text) and not sentence.listed and _changes_subject(sentence):
                break
        elif not opens_block or (taken and not _same_block(last, sentence)):
            break
        taken.append(sentence)
    return taken


def statements(
    request: RememberRequest, sentences: Sequence[Sentence], own: Sentence, clause: ParsedText
) -> Iterator[Statement]:
    """One statement for each line or list item of a request. A heading that ends in a colon goes before each."""
    lines: dict[int, str] = {own.line: request.text}
    number = own.line
    for sentence in sentences:
        if sentence.pasted != "code":
            number = sentence.line
        lines[number] = f"{lines.get(number, '')} {sentence.text}".strip()
    heading = f"{lines.pop(own.line)}: " if request.text and len(lines) > 1 else ""
    for line in lines.values():
        if not line.replace("[REDACTED]", "").strip(_ENDINGS):
            continue
        for text in _split_to_limit(heading + line):
            parsed = parse(text, end_of=clause)
            scope = Scope.GLOBAL if request.everywhere or _is_global(parsed) else Scope.PROJECT
            quote = (own.text if text in own.text else f"{own.text} {text}")[:MAX_MEMORY_CHARS]
            yield Statement(text, kind_of(parsed), scope, 1.0, sure=True, explicit=True, signals=3, quote=quote)


def _is_global(clause: ParsedText) -> bool:
    return bool(clause.find("scope.global"))


def _without_scope(part: ParsedText) -> ParsedText:
    """The part without a phrase such as "for all projects:" that belongs to the lead-in."""
    ends = [hit.end for hit in part.find("scope.global") if hit.start == part.start]
    ends = [end for end in ends if end in part.words.pauses or end == part.end]
    return part.part(min(max(ends), part.end), part.end) if ends else part


def _changes_subject(sentence: Sentence) -> bool:
    parsed = parse(sentence.text)
    if has_question_mark(parsed) or parsed.opens_with("skip.question", "requests."):
        return True
    return not parsed.without_fillers().size or (parsed.opens_with("doubt.task") and not parsed.find("cues."))


def _same_block(last: Sentence, sentence: Sentence) -> bool:
    if last.listed:
        return sentence.listed
    return sentence.line == last.line + 1 and (last.pasted == "code") == (sentence.pasted == "code")


def _split_to_limit(text: str) -> Iterator[str]:
    while len(text) > MAX_MEMORY_CHARS:
        cuts = (text.rfind(mark, MAX_MEMORY_CHARS // 2, MAX_MEMORY_CHARS) + 1 for mark in (". ", "。", " "))
        cut = next((cut for cut in cuts if cut), MAX_MEMORY_CHARS)
        yield text[:cut].strip()
        text = text[cut:].strip()
    if text:
        yield text
