"""Keeping a statement whole: the headings and lead-ins above it, and the steps, commands and remedies after it."""

import re
from collections.abc import Sequence

from truemem.capture.clauses import is_question, is_strong
from truemem.capture.lexicon import mark
from truemem.capture.parsing import ParsedText, parse
from truemem.capture.source import Sentence
from truemem.text.terms import terms
from truemem.text.topics import is_neutral_heading

_COLONS = (":", "：")
_ENDINGS = tuple(".!?。！？؟।")
_REACH_OF_A_LEAD = 30
_MOST_FOLLOWING = 60
_MOST_QUALIFIERS = 3
_LONGEST_SCENE_CHARS = 32
_LONGEST_QUALIFIER_WORDS = 20
#: The fence and a blank line may stand between a sentence and its command.
_LINES_TO_A_COMMAND = 3
_COMMAND = r"`?(?:\$ )?(?:[A-Z_]+=\S* )*[a-z./][\w./-]*(?: (?![=(])[^{};]{1,200})?`?\.?"
#: A lead-in that has only these says where or how long, which a statement's scope records.
_ONLY_SCOPE = ("scope.", "cues.lasting", "requests.remember", "grammar.fillers")


def leads_of(sentences: Sequence[Sentence], index: int) -> list[int]:
    """The headings, lead-ins and parent items above a sentence, nearest first."""
    leads: list[int] = []
    own, level, in_block = sentences[index], 7, True
    indent = own.indent if own.marker else -1
    for at in range(index - 1, max(index - _REACH_OF_A_LEAD, -1), -1):
        sentence, following = sentences[at], sentences[at + 1]
        if sentence.heading_level:
            if sentence.heading_level < level:
                leads.append(at)
            level, in_block = min(level, sentence.heading_level), False
        elif at == index - 1 and _sets_a_scene(sentence):
            leads.append(at)
        elif not in_block or sentence.pasted or sentence.line == following.line:
            if in_block and sentence.text.endswith(_COLONS) and not sentence.pasted:
                leads.append(at)
        elif sentence.marker and own.marker:
            if sentence.indent < indent:
                leads.append(at)
                indent = sentence.indent
        elif sentence.text.endswith(_COLONS) or (following.marker and not sentence.text.endswith(_ENDINGS)):
            leads.append(at)
            # A lead-in directly under another is part of it.
            in_block = at > 0 and sentences[at - 1].text.endswith(_COLONS)
        elif following.line - sentence.line > 1:
            in_block = False
    return leads


def under(titles: Sequence[str], text: str) -> str:
    """The text behind each of its titles that is not plainly neutral, outermost first."""
    kept = [title.strip("#*_:：.。 ") for title in titles if not _is_neutral(title)]
    return ": ".join([*kept, text])


def following(sentences: Sequence[Sentence], index: int, *, is_rule: bool) -> list[Sentence]:
    """The sentences after one that belong to it: the block that its colon opens, its command, or a rule's remedy."""
    own, rest = sentences[index], sentences[index + 1 : index + 1 + _MOST_FOLLOWING]
    if own.text.endswith(_COLONS):
        return block(own, rest)
    taken: list[Sentence] = []
    for sentence in rest:
        last = taken[-1] if taken else own
        is_near = sentence.line - last.line <= 1 and (sentence.line == last.line or not sentence.marker)
        may_qualify = is_rule and is_near and len(taken) < _MOST_QUALIFIERS
        if not (_is_its_command(last, sentence) or (may_qualify and _qualifies(own, sentence))):
            break
        taken.append(sentence)
    return taken


def block(own: Sentence, rest: Sequence[Sentence]) -> list[Sentence]:
    """The list, paragraph or code that a sentence opens."""
    taken: list[Sentence] = []
    for at, sentence in enumerate(rest[:_MOST_FOLLOWING]):
        if own.marker and sentence.line != own.line and sentence.marker and sentence.indent <= own.indent:
            break
        leads_a_list = any(below.marker and below.line == sentence.line + 1 for below in rest[at + 1 : at + 2])
        is_title = leads_a_list and not changes_subject(sentence)
        if taken and sentence.line != taken[-1].line and not (is_title or _goes_on(taken[-1], sentence)):
            break
        taken.append(sentence)
    while taken and (taken[-1].heading_level or taken[-1].text.endswith(_COLONS)):
        taken.pop()
    return taken


def joined(first: str, sentences: Sequence[Sentence], line: int) -> str:
    """A text, which is on that line, and the sentences after it. Items keep their lines, and code gets backticks."""
    text = first
    for sentence in sentences:
        if sentence.marker and sentence.line != line:
            text += f"\n{sentence.marker} {sentence.text}"
        elif sentence.pasted == "code" and "`" not in sentence.text:
            text += f" `{sentence.text}`"
        else:
            text += f" {sentence.text}"
        line = sentence.line
    return text.strip()


def is_part_of_item(last: Sentence, sentence: Sentence) -> bool:
    """Whether it is on the same line, is indented under it, or is its command."""
    is_indented = bool(last.marker) and not sentence.marker and sentence.indent > last.indent
    return sentence.line == last.line or is_indented or _is_its_command(last, sentence)


def changes_subject(sentence: Sentence) -> bool:
    """Whether it is a question, a task, another request or a pleasantry. A list item never is."""
    if sentence.marker or sentence.pasted:
        return False
    parsed = parse(sentence.text)
    if is_question(parsed) or parsed.opens_with("requests."):
        return True
    return not parsed.without_fillers().size or (parsed.opens_with("doubt.task") and not parsed.find("cues."))


def _goes_on(last: Sentence, sentence: Sentence) -> bool:
    if last.heading_level or last.text.endswith(_COLONS) or sentence.heading_level or is_part_of_item(last, sentence):
        return True
    if sentence.marker:
        return bool(last.marker or last.pasted) or sentence.line == last.line + 1
    if sentence.text.endswith(_COLONS):
        return not changes_subject(sentence)
    # A closing fence takes a line.
    is_next = sentence.line - last.line <= 1 + bool(last.pasted)
    # Lines with no bullets and no full stops are a list too, even of orders.
    is_listed = not last.marker and last.text[-1].isalnum() and sentence.text[-1].isalnum()
    is_a_step = is_listed or parse(sentence.text).opens_with("marks.qualifier")
    return is_next and (is_a_step or not changes_subject(sentence))


def _is_its_command(last: Sentence, sentence: Sentence) -> bool:
    gap = sentence.line - last.line
    if not 0 < gap <= _LINES_TO_A_COMMAND or sentence.marker or sentence.heading_level:
        return False
    is_code = sentence.pasted == "code" or sentence.text[0] == "`" == sentence.text.rstrip(".")[-1:]
    if last.pasted == "code":
        return is_code and gap == 1
    breaks_off = last.text[-1].isalpha() and not terms(last.text.split()[-1])
    if is_code:
        return breaks_off or last.text.endswith(_COLONS) or bool(re.fullmatch(_COMMAND, sentence.text))
    # Without backticks, only a sentence that breaks off at a small word shows that the next line goes on.
    return breaks_off and gap == 1 and sentence.text[0].islower()


def _qualifies(rule: Sentence, sentence: Sentence) -> bool:
    """Whether a sentence gives the remedy, the reason or an exception of the rule before it."""
    parsed = parse(sentence.text)
    if sentence.pasted or parsed.size > _LONGEST_QUALIFIER_WORDS or is_question(parsed):
        return False
    if parsed.find("skip.", "requests.", "doubt.report", "doubt.pointing") or changes_subject(sentence):
        return False
    if parsed.find("marks.standing") and _has_strong_cue(parsed) and not parsed.opens_with("marks.qualifier"):
        return False
    is_marked = bool(parsed.find("marks.qualifier")) or parsed.opens_with("grammar.dangling")
    return is_marked or not set(terms(rule.text)).isdisjoint(terms(sentence.text))


def _sets_a_scene(sentence: Sentence) -> bool:
    """Whether it is a fragment such as "For Python files only.", which limits what comes next."""
    text = sentence.text
    if sentence.pasted or sentence.marker or len(text) > _LONGEST_SCENE_CHARS or "," in text or text.endswith(_COLONS):
        return False
    parsed = parse(text)
    if is_question(parsed) or _has_strong_cue(parsed) or parsed.find("doubt.", "skip."):
        return False
    return mark(parsed).opens_with("files.inside")


def _has_strong_cue(parsed: ParsedText) -> bool:
    return any(is_strong(hit.name) for hit in parsed.hits)


def _is_neutral(title: str) -> bool:
    parsed = parse(title.strip("#*_ "))
    said = parsed.covered(*_ONLY_SCOPE)
    return is_neutral_heading(" ".join(word for at, word in enumerate(parsed.folded) if at not in said))
