"""Finding the passages of topic files that answer a query."""

import re
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from truemem.errors import StoreError
from truemem.files import file_stamp
from truemem.notes.folder import Folder, Listed
from truemem.notes.topic import MAX_NOTE_BYTES

if TYPE_CHECKING:
    from truemem.search.scoring import PassageIndex

_PASSAGE_CHARS = 500
# On more passages than this, a topic's name would look like a common word.
_NAMED_PASSAGES = 4
# What a new process can index within a prompt's deadline.
_PROMPT_PASSAGES = 800
# A process that gets a second prompt will get more, so one larger build pays for itself.
_LATER_PROMPT_PASSAGES = 3000
_MAX_NEEDLES = 48
_NEEDLE_CHARS = 6
_DATED_HEADING = re.compile(r"^## \d{4}-\d\d-\d\d\S*$", re.MULTILINE)


class NoteMatch(NamedTuple):
    topic: Listed
    excerpt: str


class TopicSearch:
    def __init__(self) -> None:
        self._files: dict[str, tuple[object, list[str]]] = {}
        self._version: object = None
        self._passages: list[NoteMatch] = []
        self._texts: list[str] = []
        self._index: PassageIndex | None = None
        self._prompt_passages = _PROMPT_PASSAGES
        self._lock = threading.Lock()

    def find(self, query: str, topics: Sequence[Listed], *, floor: bool) -> list[NoteMatch]:
        """The best passage of each matching topic, best topic first. `floor` is for a prompt, which cannot wait."""
        if not topics:
            return []
        # Another thread's search would swap the passages, even for those of another project.
        with self._lock:
            self._refresh(topics)
            return self._best_passages(query, floor=floor)

    def _best_passages(self, query: str, *, floor: bool) -> list[NoteMatch]:
        from truemem.search.scoring import PassageIndex

        if floor and self._index is None and len(self._texts) > self._prompt_passages:
            self._prompt_passages = _LATER_PROMPT_PASSAGES
            shortlist = _shortlist(query, self._texts)
            hits = PassageIndex([self._texts[at] for at in shortlist]).search(query, limit=len(shortlist), floor=floor)
            positions = [shortlist[hit.number] for hit in hits]
        else:
            self._index = self._index or PassageIndex(self._texts)
            positions = [hit.number for hit in self._index.search(query, limit=len(self._texts), floor=floor)]
        best: dict[str, NoteMatch] = {}
        for position in positions:
            best.setdefault(self._passages[position].topic.file, self._passages[position])
        return list(best.values())

    def _refresh(self, topics: Sequence[Listed]) -> None:
        self._files = {entry.file: self._read(entry.file, folder) for entry, folder in topics}
        version = [(entry.line, self._files[entry.file][0]) for entry, _ in topics]
        if version == self._version:
            return
        self._version, self._passages, self._texts, self._index = version, [], [], None
        for topic in topics:
            entry = topic.entry
            for number, passage in enumerate(self._files[entry.file][1] or [""]):
                name = entry.name if number < _NAMED_PASSAGES else ""
                summary = entry.summary if number == 0 else ""
                self._passages.append(NoteMatch(topic, passage))
                self._texts.append(f"{name} {summary} {passage}")

    def _read(self, file: str, folder: Folder) -> tuple[object, list[str]]:
        stamp = (folder.path, file_stamp(folder.path / file))
        known = self._files.get(file)
        if known and known[0] == stamp:
            return known
        try:
            return stamp, list(split_passages(folder.topic(file).text[:MAX_NOTE_BYTES]))
        except StoreError:  # Doctor names the file. Its name and summary can still be found.
            return stamp, []


def split_passages(body: str) -> Iterator[str]:
    """Pieces short enough to quote, cut at a paragraph, a line, a sentence or a word, whichever is near."""
    text = _DATED_HEADING.sub("", body)
    start = 0
    while start < len(text):
        end = start + _PASSAGE_CHARS
        if end < len(text):
            cuts = (text.rfind(mark, start + _PASSAGE_CHARS // 3, end) for mark in ("\n\n", "\n", ". ", "。", " "))
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
        if passage := text[start:end].strip():
            yield passage
        start = end


def _shortlist(query: str, texts: list[str]) -> list[int]:
    """The texts that hold the query's rarest words, and an even sample of the rest to show which words are common."""
    from truemem.text.terms import terms

    # A request stands at the start or the end of what was pasted with it.
    words = (query if len(query) <= 2000 else f"{query[:1000]} {query[-1000:]}").split()
    needles = []
    for word in (word for pair in zip(words, reversed(words), strict=True) for word in pair):
        found = terms(word)
        if found:
            # Terms have no accents, so the word's own spelling is looked for too.
            needles += [*found, *re.findall(r"\w{3,}", word.casefold())]
    folded = [text.casefold() for text in texts]
    beginnings = list(dict.fromkeys(needle[:_NEEDLE_CHARS] for needle in needles))[:_MAX_NEEDLES]
    holders = [[at for at, text in enumerate(folded) if beginning in text] for beginning in beginnings]
    rarest = list(dict.fromkeys(at for each in sorted(holders, key=len) for at in each))[: _PROMPT_PASSAGES // 2]
    return sorted({*rarest, *range(0, len(texts), 2 * len(texts) // _PROMPT_PASSAGES)})
