"""Redacting megabytes. The result is that of `redact`, but each distinct word is examined only once."""

from truemem.redact import redact, without_private
from truemem.redact.hinted import hinted_secrets, possible_values
from truemem.redact.labelled import labelled_secrets, labels
from truemem.redact.shapes import CLUES, shaped_secrets
from truemem.redact.words import Span, lowercase, normalize_width

_MOST_WORDS_KEPT = 150_000


class BulkRedactor:
    def __init__(self) -> None:
        self._labels = frozenset(labels(ascii_only=False))
        # A phrase is known by its longest word.
        self._keys: dict[str, list[str]] = {}
        for clue in {*self._labels, *(clue for clue, _ in CLUES)}:
            self._keys.setdefault(max(clue.split(), key=len), []).append(clue)
        self._ascii_keys = [key for key in self._keys if key.isascii()]
        self._seen: set[str] = set()
        #: For the few words that have any: the clues that they hold, and where a value lies in them.
        self._clues: dict[str, list[str]] = {}
        self._values: dict[str, list[Span]] = {}

    def __call__(self, text: str) -> str:
        return redact(text) if without_private(text) != text or self._holds_secret(normalize_width(text)) else text

    def _holds_secret(self, text: str) -> bool:
        words = set(text.split())
        if len(self._seen) > _MOST_WORDS_KEPT:
            self._seen, self._clues, self._values = set(), {}, {}
        self._examine(words - self._seen)
        clues = {clue for word in self._clues.keys() & words for clue in self._clues[word]}
        valued = self._values.keys() & words
        if not (clues or valued):
            return False
        lower = lowercase(text)
        shapes = [(clue, pattern) for clue, pattern in CLUES if clue in clues]
        if any(shaped_secrets(text, lower, shapes)) or any(labelled_secrets(text, lower, clues & self._labels)):
            return True
        # Finding each of very many values again would take longer than reading the text.
        return len(valued) > 100 or any(hinted_secrets(text, lower, self._value_spans(text, valued)))

    def _examine(self, words: set[str]) -> None:
        if not words:
            return
        self._seen |= words
        joined = " ".join(words)
        lower = lowercase(joined)
        for key in filter(lower.__contains__, self._ascii_keys if lower.isascii() else self._keys):
            for word, lower_word in zip(joined.split(), lower.split(), strict=True):
                if key in lower_word:
                    self._clues.setdefault(word, []).extend(self._keys[key])
        for start, end in possible_values(joined):
            first = joined.rfind(" ", 0, start) + 1
            last = joined.find(" ", start)
            word = joined[first:last] if last >= 0 else joined[first:]
            self._values.setdefault(word, []).append((start - first, end - first))

    def _value_spans(self, text: str, words: set[str]) -> list[Span]:
        spans = []
        for word in words:
            at = text.find(word)
            while at >= 0:
                spans += [(at + start, at + end) for start, end in self._values[word]]
                at = text.find(word, at + len(word))
        return spans
