"""Putting turns into the index and taking them out."""

from collections import Counter

from truemem.store.archive import NUMBER_BITS, Archive, PastTurn
from truemem.text import terms
from truemem.turns import Role

_MOST_CHUNKS_KEPT = 150_000
_MOST_WAITING = 1000
#: A file's name is short, and would otherwise outrank any sentence about it.
_LEAST_ACTION_LENGTH = 40
_TERMS_FACT = "terms"


class _ChunkTerms(dict[str, str]):
    """The terms of each piece of text between spaces, each followed by a space."""

    def __missing__(self, chunk: str) -> str:
        if len(self) > _MOST_CHUNKS_KEPT:
            self.clear()
        found = self[chunk] = "".join([f"{term} " for term in terms.chunk_terms(chunk)])
        return found


class Indexer:
    """Call `flush` before the transaction ends."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._chunks = _ChunkTerms()
        # FTS5 writes out what it holds whenever another statement comes between, so additions are made together.
        self._waiting: dict[int, PastTurn] = {}
        self._growth: Counter[int] = Counter()

    def add(self, turn: PastTurn) -> None:
        self._waiting[turn.id] = turn
        if len(self._waiting) >= _MOST_WAITING:
            self._add_waiting()

    def remove(self, turn: PastTurn) -> None:
        if not self._waiting.pop(turn.id, None):
            text, length = self._terms(turn)
            self._archive.unindex(turn.id, text, length)
            self._growth[turn.conversation] -= length

    def flush(self) -> Counter[int]:
        """Returns by how many terms each conversation has grown since the last time."""
        self._add_waiting()
        growth, self._growth = self._growth, Counter()
        return growth

    def _add_waiting(self) -> None:
        rows = [(turn_id, *self._terms(turn)) for turn_id, turn in sorted(self._waiting.items())]
        self._archive.index(rows)
        for turn_id, _, length in rows:
            self._growth[turn_id >> NUMBER_BITS] += length
        self._waiting = {}

    def follow_upgrade(self) -> None:
        """Build the index anew if this version makes other terms than the one that built it."""
        if self._archive.fact(_TERMS_FACT) != _terms_version():
            self._archive.clear_index()
            for turn in self._archive.each_turn():
                self.add(turn)
            self.flush()
            self._archive.set_fact(_TERMS_FACT, _terms_version())

    def _terms(self, turn: PastTurn) -> tuple[str, int]:
        text = "".join(map(self._chunks.__getitem__, f"{turn.text} {turn.output}".split()))
        is_action = turn.role in (Role.COMMAND, Role.FILE)
        return text, max(text.count(" "), _LEAST_ACTION_LENGTH if is_action else 1)


def _terms_version() -> str:
    return f"{terms.terms_version()} {_LEAST_ACTION_LENGTH}"
