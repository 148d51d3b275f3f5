"""Choosing which sentences of a long message get a close reading, so that no message takes long."""

from collections.abc import Sequence

from truemem.capture.language import ENGLISH, detect, key_words
from truemem.capture.source import Sentence
from truemem.capture.words import split_words
from truemem.models import MAX_MEMORY_CHARS

_BUDGET_BYTES = 6000
#: What a sentence costs however short it is, in the time of that many bytes.
_OVERHEAD_BYTES = 40
_EDGE_SENTENCES = 3
_REQUESTS = ("requests.remember", "requests.dont_remember")
_RULES = ("cues.lasting", "cues.constraint.strong", "cues.preference.strong", "cues.decision.strong")


def worth_reading(sentences: Sequence[Sentence]) -> set[str]:
    """The texts to read: all, or those with a request's words, then the outermost, then those with a rule's words."""
    texts = list(dict.fromkeys(sentence.text for sentence in sentences if not sentence.pasted))
    if sum(map(_cost, texts)) <= _BUDGET_BYTES:
        return set(texts)
    samples = (texts[0], texts[len(texts) // 2], texts[-1])
    codes = {ENGLISH, *(code for text in samples for code in detect(split_words(text[:200])))}
    lowered = [text[:MAX_MEMORY_CHARS].lower() for text in texts]
    whole = "\n".join(lowered)
    requests, rules = (
        [key for code in codes for key in key_words(code, names) if key in whole] for names in (_REQUESTS, _RULES)
    )

    def priority(index: int) -> tuple[bool, bool, bool, int]:
        depth, holds = min(index, len(texts) - 1 - index), lowered[index].__contains__
        return not any(map(holds, requests)), depth >= _EDGE_SENTENCES, not any(map(holds, rules)), depth

    chosen, spent = set(), 0
    for index in sorted(range(len(texts)), key=priority):
        if spent < _BUDGET_BYTES:
            chosen.add(texts[index])
            spent += _cost(texts[index])
    return chosen


def _cost(text: str) -> int:
    return _OVERHEAD_BYTES + len(text[:MAX_MEMORY_CHARS].encode())
