"""What a message tells about the agent's use of memory: a yes to saving, or a request to forget."""

import re
from collections.abc import Sequence

from truemem.capture.clauses import is_question
from truemem.capture.parsing import ParsedText
from truemem.models import Intent
from truemem.text.topics import has_relative_date

#: "Save it" in a longer message is about the work.
_LONGEST_ANSWER_WORDS = 12
_KEEPING = ("marks.reminder", "requests.remember", "requests.dont_remember", "skip.recall")


def intent_of(sentences: Sequence[ParsedText]) -> Intent:
    intent = Intent.NONE
    is_short = sum(sentence.size for sentence in sentences) <= _LONGEST_ANSWER_WORDS
    for sentence in sentences:
        if asks_to_forget(sentence):
            intent |= Intent.FORGET
        if is_short and _agrees_to_save(sentence):
            intent |= Intent.SAVE
        if sentence.find("cues.correction"):
            intent |= Intent.CHANGE
        if has_relative_date(sentence.text) or re.search(r"\d[-./]\d", sentence.text):
            intent |= Intent.DATED
        if sentence.find("scope.project"):
            intent |= Intent.HERE
        # "Always" says when, not where.
        if is_short and any(sentence.part(hit.start, hit.end).size > 1 for hit in sentence.find("scope.global")):
            intent |= Intent.EVERYWHERE
    if sentences and all(map(_is_only_yes, sentences)):
        intent |= Intent.YES
    return intent


def asks_to_forget(text: ParsedText) -> bool:
    keeping = text.find(*_KEEPING)
    hits = text.find("marks.forget")
    return any(all(hit.end <= other.start or other.end <= hit.start for other in keeping) for hit in hits)


def _agrees_to_save(sentence: ParsedText) -> bool:
    """Whether nothing but a yes stands before the words for saving, as "don't" would."""
    if is_question(sentence) or sentence.find("requests.dont_remember"):
        return False
    spare = sentence.covered("marks.yes", "grammar.fillers", "grammar.joints")
    return any(spare.issuperset(range(hit.start)) for hit in sentence.find("marks.save"))


def _is_only_yes(sentence: ParsedText) -> bool:
    return sentence.size > 0 and sentence.covered("marks.yes").issuperset(range(sentence.end))
