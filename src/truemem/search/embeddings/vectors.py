"""One vector for each slot of the index, as signed bytes. On disk they are keyed by a hash of the text."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from truemem.files import remove_file
from truemem.search.index import Index
from truemem.search.postings import Array, with_capacity
from truemem.search.scoring import top_indices
from truemem.search.snapshot import read_snapshot, write_snapshot

# Above this many vectors, their sign bits choose the few whose cosine is worked out.
_EXACT_UP_TO = 2000
_SHORTLIST = 600
_ROWS_PER_BLOCK = 4096


class _VectorsHeader(msgspec.Struct):
    model: int


class Vectors:
    def __init__(self, index: Index, dimensions: int) -> None:
        self.index = index
        self._rows: Array = np.zeros((0, dimensions), np.int8)
        self._signs: Array = np.zeros((0, -(-dimensions // 64)), np.uint64)
        #: One over each row's length; zero where there is no vector yet.
        self._scales: Array = np.zeros(0, np.float32)
        self.follow(index)

    @property
    def present(self) -> Array:
        return self._scales[: self.index.size] > 0

    def follow(self, index: Index) -> None:
        """Make room for new slots, or move the vectors to the slots of a new index."""
        kept = None
        if index is not self.index:
            held = np.flatnonzero(self._scales)
            kept = self.index.keys[held], self._rows[held]
            self.index, self._scales = index, np.zeros_like(self._scales)
        self._rows, self._signs, self._scales = (
            with_capacity(array, index.size) for array in (self._rows, self._signs, self._scales)
        )
        if kept:
            self.fill(*kept)

    def fill(self, keys: Array, rows: Array) -> int:
        """Give these vectors to the slots that have their text and no vector. Returns the number of slots."""
        lacking = np.flatnonzero(~self.present)
        if not len(keys) or not len(lacking):
            return 0
        order = keys.argsort()
        wanted = self.index.keys[lacking]
        places = order.take(keys.searchsorted(wanted, sorter=order), mode="clip")
        found = keys[places] == wanted
        slots, places = lacking[found], places[found]
        for start in range(0, len(slots), _ROWS_PER_BLOCK):
            to, block = slots[start : start + _ROWS_PER_BLOCK], rows[places[start : start + _ROWS_PER_BLOCK]]
            self._rows[to] = block
            self._signs[to] = _signs(block)
            self._scales[to] = 1 / np.linalg.norm(block.astype(np.float32), axis=1).clip(min=1)
        return len(slots)

    def nearest(self, queries: Array, among: Array, count: int) -> Array:
        """About the `count` slots most like any of the queries, of those marked in `among`."""
        slots = np.flatnonzero(among & self.present)
        if len(slots) > max(_EXACT_UP_TO, count):
            distances = np.min([self._hamming(signs) for signs in _signs(queries)], axis=0)
            slots = slots[top_indices(-distances[slots].astype(np.int32), max(_SHORTLIST, count))]
        nearest: Array = slots[top_indices(self.cosines(queries, slots).max(axis=1), count)]
        return nearest

    def cosines(self, queries: Array, slots: Array) -> Array:
        """A row for each slot and a column for each query."""
        units = queries.astype(np.float32)
        units /= np.linalg.norm(units, axis=1, keepdims=True).clip(min=1)
        cosines: Array = self._rows[slots].astype(np.float32) @ units.T * self._scales[slots, None]
        return cosines

    def load(self, path: Path, fingerprint: int) -> None:
        header, arrays = read_snapshot(path, _VectorsHeader) or (None, {})
        if header and header.model == fingerprint and arrays["rows"].shape[1:] == self._rows.shape[1:]:
            self.fill(arrays["keys"], arrays["rows"])

    def save(self, path: Path, fingerprint: int) -> None:
        slots = np.flatnonzero(self.present & self.index.alive)
        write_snapshot(path, _VectorsHeader(fingerprint), {"keys": self.index.keys[slots], "rows": self._rows[slots]})

    def _hamming(self, signs: Array) -> Array:
        counts = np.bitwise_count(self._signs[: self.index.size] ^ signs)
        # Adding columns is several times quicker than summing short rows.
        distances = np.zeros(len(counts), np.uint16)
        for column in counts.T:
            distances += column
        return distances


def rows_of(vectors: Iterable[bytes]) -> Array:
    return np.array([np.frombuffer(vector, np.int8) for vector in vectors])


def drop_removed(path: Path, index: Index) -> None:
    """Rewrite a file of vectors, of any model, without those of texts that are no longer in the index."""
    header, arrays = read_snapshot(path, _VectorsHeader) or (None, {})
    if header is None:
        remove_file(path)
        return
    keep = np.isin(arrays["keys"], index.keys[index.alive])
    write_snapshot(path, header, {name: array[keep] for name, array in arrays.items()})


def _signs(rows: Array) -> Array:
    packed = np.zeros((len(rows), -(-rows.shape[1] // 64) * 8), np.uint8)
    bits = np.packbits(rows > 0, axis=1)
    packed[:, : bits.shape[1]] = bits
    return packed.view(np.uint64)
