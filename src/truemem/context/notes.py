"""What a conversation is told about the notes: the index and rules once, then outside edits and relevant excerpts."""

import zlib
from typing import Self

from msgspec import Struct

from truemem.context.render import tokens
from truemem.errors import StoreError
from truemem.files import decode_json, encode_json
from truemem.log import log
from truemem.models import ProjectNotes, Scope
from truemem.notes.folder import Folder
from truemem.notes.index import IndexEntry, NoteIndex, parse_line
from truemem.notes.notebook import Notebook
from truemem.notes.prompt import exceeded_limit, rules_text, shown_lines
from truemem.notes.search import NoteMatch
from truemem.text.display import escape

MAX_EXCERPTS = 2
MAX_CHANGED_LINES = 20
#: Other tools leave a few files unlisted in a shared folder, so only more than this earns a hint.
MAX_UNINDEXED = 5

_HEADINGS = {Scope.GLOBAL: "## Notes for all projects", Scope.PROJECT: "## Notes for this project"}
_USAGE = (
    "Use `remember` for one lasting statement, and `write_memory` for a topic that needs more. "
    "`read_memory` opens a topic."
)


class NoteHit(Struct, frozen=True):
    name: str
    file: str
    excerpt: str


class _SentNotes(Struct, array_like=True):
    """What one conversation has been given, as digests. The store keeps it as `notes_state`."""

    rules: str = ""
    folder: str = ""
    lines: list[str] = []
    files: list[str] = []
    excerpts: list[str] = []
    #: What the notes cost in the standing block.
    tokens: int = 0

    @classmethod
    def load(cls, state: str) -> Self:
        try:
            return decode_json(state, cls)
        except ValueError:
            return cls()

    def dump(self) -> str:
        return encode_json(self).decode()


def notes_tokens(state: str) -> int:
    """The tokens of a standing block that are notes and not memories."""
    return _SentNotes.load(state).tokens


class NotesContext:
    """The notes' part of each request. A fault never stops a prompt: it is logged, and `problems` explains it."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    def within(self, project: ProjectNotes | None) -> "NotesContext":
        return NotesContext(self._notebook.within(project))

    @property
    def consolidate_on_compact(self) -> bool:
        return self._notebook.settings.consolidate_on_compact

    def standing(self, max_bytes: int | None = None) -> tuple[str, str]:
        """The text for the system prompt, within a host's `max_bytes`, and the state that `addition` starts from."""
        settings = self._notebook.settings
        rules = rules_text(settings, None if max_bytes is None else max_bytes // 2)
        sent = _SentNotes(rules=_digest(rules_text(settings)))

        def text(*body: str) -> str:
            return "\n".join([_HEADINGS[Scope.GLOBAL], *map(escape, body), "", rules])

        def finished(*body: str) -> tuple[str, str]:
            whole = text(*body)
            sent.tokens = tokens(whole)
            return whole, sent.dump()

        try:
            *of_project, folder = self._notebook.folders(wait=False)
            index, own = self._notebook.index(folder), list(map(self._notebook.index, of_project))
            hint = _repair_hint(folder, index)
        except StoreError as error:
            log.warning("notes are not available: %s", error)
            return finished(_USAGE, f"The notes cannot be read: {error}")
        opening, shown, own_shown = [_folder_line(folder), _USAGE], self._shown([index]), self._shown(own)
        # Lines that the host has no room for count as sent, or they would come back as edits.
        sent.folder, sent.lines = _digest(str(folder.path)), list(map(_digest, [*own_shown, *shown]))
        heading = [_HEADINGS[Scope.PROJECT]] if own_shown else []
        if max_bytes is not None:
            own_shown = self._shown(own, room=(max_bytes - len(text(*opening, *hint, *heading).encode())) // 2)
            shown = self._shown([index], room=max_bytes - len(text(*opening, *hint, *heading, *own_shown).encode()))
        sent.files = _files([*own_shown, *shown])
        return finished(*opening, *(shown or ["No notes yet."]), *hint, *heading, *own_shown)

    def addition(self, prompt: str, *, state: str, prompt_number: int, recall: bool) -> tuple[str, str]:
        """The text for this prompt, often empty, and the new state. Prompts count from 1."""
        look_for_edits = (prompt_number - 1) % self._notebook.settings.inject_every_n_turns == 0
        if not (look_for_edits or recall):
            return "", state
        sent = _SentNotes.load(state)
        try:
            folders = self._notebook.folders(wait=False)
            parts = self._edits(folders, sent) if look_for_edits else []
            if recall:
                parts += _new_excerpts(self._find(prompt, folders, floor=True), sent)
        except StoreError as error:
            log.warning("notes are not available: %s", error)
            return "", state
        return ("\n".join(parts), sent.dump()) if parts else ("", state)

    def search(self, query: str, limit: int) -> list[NoteHit]:
        """The best passage of each matching note. The names and excerpts are as stored, not escaped."""
        try:
            matches = self._find(query, self._notebook.folders(wait=False), floor=False)
        except StoreError as error:
            log.warning("notes are not available: %s", error)
            return []
        return [NoteHit(match.topic.name, match.topic.file, _excerpt(match)) for match in matches[:limit]]

    def problems(self) -> list[str]:
        """Each fault, with the next step."""
        max_lines = self._notebook.settings.max_lines
        found = list(self._notebook.settings_file.problems)
        try:
            for folder in self._notebook.folders(wait=False):
                found += self._problems_in(folder, max_lines)
        except StoreError as error:
            found.append(str(error))
        return found

    def _problems_in(self, folder: Folder, max_lines: int) -> list[str]:
        index, found = self._notebook.index(folder), []
        if _repair_hint(folder, index):
            found.append(f"{folder.path} has topic files that are not in the index. Run `truemem notes repair`.")
        if limit := exceeded_limit(index, max_lines):
            found.append(
                f"{folder.index_path} exceeds the {limit}, so agents see only its pinned and newest entries. "
                "Remove or merge notes, or raise max_lines in memory.jsonc."
            )
        for file in index.merged():
            try:
                folder.topic(file)
            except StoreError as error:
                found.append(str(error))
        return found

    def _find(self, query: str, folders: list[Folder], *, floor: bool) -> list[NoteMatch]:
        return self._notebook.topic_search.find(query, self._notebook.topics(folders), floor=floor)

    def _shown(self, indexes: list[NoteIndex], room: int | None = None) -> list[str]:
        lines = (line for index in indexes for line in shown_lines(index, self._notebook.settings.max_lines, room))
        return [line for line in lines if line and line != "# Memory Index"]

    def _edits(self, folders: list[Folder], sent: _SentNotes) -> list[str]:
        """What has changed since `sent`, which is brought up to date."""
        parts, folder, indexes = [], folders[-1], list(map(self._notebook.index, folders))
        shown, seen = self._shown(indexes), set(sent.lines)
        present = {entry.file for index in indexes for entry in index.entries}
        place = _digest(str(folder.path))
        if place != sent.folder:
            parts.append(_folder_line(folder))
            sent.folder = place
        if changed := [line for line in shown if _digest(line) not in seen]:
            parts += ["New or changed in MEMORY.md:", *_first_few(changed)]
        if gone := [f"- {file}" for file in sent.files if file not in present]:
            parts += ["No longer in MEMORY.md; disregard:", *_first_few(gone)]
        sent.lines = list(map(_digest, shown))
        sent.files = [file for file in dict.fromkeys([*sent.files, *_files(shown)]) if file in present]
        parts = list(map(escape, parts))
        rules = rules_text(self._notebook.settings)
        if _digest(rules) != sent.rules:
            parts += ["These rules replace the earlier Memory Rules.", rules]
            sent.rules = _digest(rules)
        return parts


def _new_excerpts(matches: list[NoteMatch], sent: _SentNotes) -> list[str]:
    lines = []
    for match in matches[:MAX_EXCERPTS]:
        entry, excerpt = match.topic.entry, _excerpt(match)
        digest = _digest(entry.file + excerpt)
        if digest not in sent.excerpts:
            sent.excerpts.append(digest)
            if entry.file not in sent.files:
                sent.files.append(entry.file)
            lines.append(escape(f"- {entry.name} ({entry.file}){' [stale?]' if entry.stale else ''}: {excerpt}"))
    return ["From the notes (`read_memory` opens one):", *lines] if lines else []


def _excerpt(match: NoteMatch) -> str:
    return " ".join(match.excerpt.split()) or match.topic.entry.summary


def _folder_line(folder: Folder) -> str:
    return f"Memory dir: {folder.path}"


def _repair_hint(folder: Folder, index: NoteIndex) -> list[str]:
    count = len(folder.unindexed(index)) if folder.shared else 0
    if count > MAX_UNINDEXED:
        return [f"{count} topic files are not in the index; `repair_memory` adds them."]
    return []


def _files(lines: list[str]) -> list[str]:
    return [entry.file for entry in map(parse_line, lines) if isinstance(entry, IndexEntry)]


def _first_few(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_CHANGED_LINES
    return lines if more <= 0 else [*lines[:MAX_CHANGED_LINES], f"...and {more} more; see MEMORY.md."]


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"
