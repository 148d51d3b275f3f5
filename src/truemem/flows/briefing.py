"""Working out what a conversation is to be sent next. It only reads."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from truemem.checkout import missing_files
from truemem.context import render
from truemem.context.render import Line, tokens
from truemem.context.selection import Choice, block_slots, by_usefulness, choose_block
from truemem.flows.lookup import overridden
from truemem.flows.notes_context import NotesContext
from truemem.flows.projects import Project, key_of
from truemem.flows.workspace import Workspace
from truemem.models import SHORT_ID_CHARS, Record, Status, fingerprint, message_print
from truemem.store.conversations import LAPSED, Block, Progress

#: With headings and instructions, memories stay within 4,000 tokens.
_MEMORY_TOKENS = 3700
_BLOCK_TOKENS = 2700
#: Of a host's size limit, memories take this share and leave the rest to notes and headings.
_MEMORY_SHARE_OF_LIMIT = 0.55
_WRAPPER_BYTES = 40
_MOST_RETRACTIONS = 12
#: Strength may lift this many further matches into the addition.
_CONTENDERS = 2
_NOTES_HEADING = "\n\n## Global Memory"


class Audience(NamedTuple):
    session: str
    project: Project | None
    #: The most that the host takes in one piece.
    max_bytes: int | None = None


@dataclass(slots=True)
class Briefing:
    """What to send, and what to write down once it is sent."""

    block: Block
    #: The store's revision when it was made.
    revision: int
    progress: Progress
    notes_state: str
    #: The block is not the one that the store has for this conversation.
    rebuilt: bool = False
    #: Nothing of an earlier block or addition is left in the conversation.
    afresh: bool = False
    #: Why each memory is in the block, if it was just built.
    in_block: list[Choice] = field(default_factory=list)
    #: Each memory that was sent and no longer holds, with its record unless it was deleted.
    withdrawn: dict[str, Record | None] = field(default_factory=dict)
    #: Those of the old block that the rebuilt one leaves out.
    dropped: set[str] = field(default_factory=set)
    addition: str = ""
    added: list[Choice] = field(default_factory=list)
    #: The memories that this prompt recalls, sent now or earlier, with their relevance.
    recalled: dict[str, float] = field(default_factory=dict)


class _Budget:
    def __init__(self, most_tokens: int, max_bytes: int | None) -> None:
        self._tokens = most_tokens
        self._bytes = max_bytes * _MEMORY_SHARE_OF_LIMIT if max_bytes else float("inf")

    def admits(self, text: str) -> bool:
        cost, size = tokens(text) + 1, len(text.encode()) + 1
        if cost > self._tokens or size > self._bytes:
            return False
        self._tokens -= cost
        self._bytes -= size
        return True


class Briefer:
    """Prepares one request."""

    def __init__(self, workspace: Workspace, notes: NotesContext, audience: Audience) -> None:
        self._workspace = workspace
        self._db = workspace.db
        self._notes = notes
        self._audience = audience
        self._project = key_of(audience.project)
        self._now = workspace.now()
        self._revision = self._db.revisions.latest()
        self._overridden = overridden(workspace, self._project)

    def standing(self, unsaved: Block | None = None) -> Briefing:
        """The conversation's block, built anew only if there is none or something in it no longer holds."""
        conversations, session = self._db.conversations, self._audience.session
        progress, block = conversations.progress(session), unsaved or conversations.block(session)
        moved = block is not None and block.project != self._project
        sent = dict(unsaved.members) if unsaved else {}
        if self._revision != progress.revision and not moved:
            sent |= conversations.sent_and_changed(session, progress.revision)
            sent |= conversations.sent_among(session, self._overridden)
        stored = self._db.records.get_many(sent) if sent else {}
        withdrawn = {id_: stored.get(id_) for id_ in sent if not self._holds(stored.get(id_), sent[id_])}
        if block and block.text and not moved and withdrawn.keys().isdisjoint(block.members):
            rebuilt = unsaved is not None
            return Briefing(block, self._revision, progress, progress.notes_state, rebuilt, withdrawn=withdrawn)
        former = block.members if block else {}
        chosen, block, notes_state = self._build_block()
        dropped = former.keys() - block.members.keys()
        afresh = moved or not conversations.sent(session)
        return Briefing(block, self._revision, progress, notes_state, True, afresh, chosen, withdrawn, dropped)

    def prompt(self, briefing: Briefing, prompt: str, *, just_said: Collection[str] = ()) -> None:
        """Fill in the addition. `just_said` are the memories that this very prompt gave."""
        settings, progress = self._workspace.settings, briefing.progress
        room = settings.max_memories - min(len(briefing.block.members), block_slots(settings))
        spent = tokens(briefing.block.text.partition(_NOTES_HEADING)[0])
        budget = _Budget(_MEMORY_TOKENS - spent, self._audience.max_bytes)
        retractions = list(filter(budget.admits, self._retractions(briefing)))
        news = self._admit(briefing, self._news(briefing, max(1, room)), budget)
        matches = self._recall(briefing, prompt, room - len(news), just_said) if settings.injection_mode else []
        recalled = self._admit(briefing, matches, budget)

        notes, notes_state = self._notes.addition(
            prompt, state=briefing.notes_state, prompt_number=progress.prompts + 1, recall=bool(settings.injection_mode)
        )
        ask = render.ASK if settings.ask_agent and progress.doubtful == message_print(prompt) else ""
        briefing.addition = render.addition(retractions, news, recalled, notes, ask)
        if len(briefing.addition.encode()) > (self._audience.max_bytes or float("inf")):
            briefing.addition = render.addition(retractions, news, recalled, ask)
        else:
            briefing.notes_state = notes_state

    def line(self, record: Record) -> Line:
        project = self._audience.project
        rivals = self._usable(self._db.records.get_many(record.rivals).values()) if record.rivals else []
        return Line(record, rivals, missing_files(record.files, project.root) if project and record.project else ())

    def _holds(self, record: Record | None, sent_print: int) -> bool:
        """An episode that fades was not wrong, so it is no reason to break the provider's cache."""
        if record is None or record.status not in {Status.ACTIVE, Status.DECAYED}:
            return False
        return self._applies(record) and sent_print in {LAPSED, fingerprint(record.text)}

    def _applies(self, record: Record) -> bool:
        return record.visible_in(self._project) and record.id not in self._overridden

    def _usable(self, records: Iterable[Record]) -> list[Record]:
        live = (self._workspace.live(record, self._now) for record in records if self._applies(record))
        return [record for record in live if record.status is Status.ACTIVE and record.text.strip()]

    def _build_block(self) -> tuple[list[Choice], Block, str]:
        records, settings, max_bytes = self._db.records, self._workspace.settings, self._audience.max_bytes
        # The stored strength may lag behind the clock, so more are read than can be chosen.
        strongest = records.strongest(self._project, 2 * settings.max_memories)
        read = [*strongest, *records.pinned(self._project), *records.newest_constraints(self._project)]
        active = {record.id: record for record in read if record.status is Status.ACTIVE}
        pool = self._usable(active.values())
        total = records.count_active(self._project) - (len(active) - len(pool))
        budget = _Budget(_BLOCK_TOKENS, max_bytes)
        offered = ((choice, self.line(choice.record)) for choice in choose_block(pool, total, settings))
        admitted = [(choice, line) for choice, line in offered if budget.admits(str(line))]
        memories = render.memories_section([line for _, line in admitted], max(0, total - len(admitted)))
        notes, notes_state = self._notes.standing(max_bytes and max_bytes - len(memories.encode()) - _WRAPPER_BYTES)
        members = {choice.record.id: fingerprint(choice.record.text) for choice, _ in admitted}
        block = Block(self._project, members, render.standing(memories, notes))
        return [choice for choice, _ in admitted], block, notes_state

    def _retractions(self, briefing: Briefing) -> list[str]:
        lines = [
            render.retraction(id_[:SHORT_ID_CHARS], record, reworded=bool(record and self._usable([record])))
            for id_, record in briefing.withdrawn.items()
        ]
        if len(lines) <= _MOST_RETRACTIONS:
            return lines
        others = " ".join(render.id_tag(id_[:SHORT_ID_CHARS]) for id_ in list(briefing.withdrawn)[_MOST_RETRACTIONS:])
        return [*lines[:_MOST_RETRACTIONS], f"- Likewise {others}"]

    def _news(self, briefing: Briefing, room: int) -> list[Choice]:
        """What takes the place of withdrawn memories, and then the rules that are new since the last prompt."""
        records, since, session = self._db.records, briefing.progress.revision, self._audience.session
        if briefing.afresh or since == self._revision:
            return []
        heirs = {record.superseded_by or record.id for record in briefing.withdrawn.values() if record}
        heirs -= self._db.conversations.held_among(session, heirs - briefing.withdrawn.keys())
        reasons = {record.id: (record, "corrects what was sent") for record in records.get_many(heirs).values()}
        if self._workspace.settings.injection_mode or briefing.withdrawn:
            for record in self._db.revisions.unsent_news(session, self._project, since, 2 * room):
                if self._workspace.settings.injection_mode or record.overrides:
                    reasons.setdefault(record.id, (record, "new since the last prompt"))
        unsent = (record for record, _ in reasons.values() if record.id not in briefing.block.members)
        return [Choice(record, reasons[record.id][1]) for record in self._usable(unsent)][:room]

    def _recall(self, briefing: Briefing, prompt: str, room: int, just_said: Collection[str]) -> list[Choice]:
        session, most = self._audience.session, self._workspace.settings.max_memories
        hits = self._workspace.searcher.search(prompt, project=self._project, limit=most, floor=True)
        relevance = {
            hit.id: hit.relevance for hit in hits if hit.id not in just_said and hit.id not in self._overridden
        }
        if not relevance:
            return []
        earlier = set() if briefing.afresh else self._db.conversations.held_among(session, relevance) - briefing.dropped
        sent = {*briefing.block.members, *earlier, *(choice.record.id for choice in briefing.added)}
        unsent = [id_ for id_ in relevance if id_ not in sent][: max(0, room) + _CONTENDERS]
        stored = self._db.records.get_many(unsent)
        usable = self._usable(stored[id_] for id_ in unsent if id_ in stored)
        chosen = by_usefulness(usable, relevance, self._now)[: max(0, room)]
        leading = (id_ for id_ in list(relevance)[: max(1, room)] if id_ in sent)
        briefing.recalled = _only(relevance, [*leading, *(record.id for record in chosen)])
        return [Choice(record, f"matches the prompt (relevance {relevance[record.id]:.2f})") for record in chosen]

    def _admit(self, briefing: Briefing, choices: Iterable[Choice], budget: _Budget) -> list[Line]:
        lines = []
        for choice in choices:
            if budget.admits(str(line := self.line(choice.record))):
                lines.append(line)
                briefing.added.append(choice)
            else:
                briefing.recalled.pop(choice.record.id, None)
        return lines


def _only(values: Mapping[str, float], keys: Iterable[str]) -> dict[str, float]:
    return {key: values[key] for key in keys}
