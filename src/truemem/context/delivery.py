"""Working out what a conversation is to be sent next, and recording it in the store once it is."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from truemem.context import render
from truemem.context.instructions import Instructions
from truemem.context.notes import NotesContext, notes_tokens
from truemem.context.render import MemoryLine, tokens
from truemem.context.selection import Choice, choose_block, rank_team
from truemem.context.sent import Delivery, quotation_key, sent_form, sent_forms
from truemem.globs import fixed_start, folder_glob, overlap
from truemem.memories.notes import project_notes
from truemem.memories.operation import Operation
from truemem.memories.query import matching_candidates, overridden, scan
from truemem.memories.strength import by_usefulness
from truemem.memories.team import Team, read_team
from truemem.models import (
    SHORT_ID_CHARS,
    Filters,
    HostTraits,
    Intent,
    Record,
    Status,
    message_digest,
)
from truemem.projects.files import missing_files
from truemem.store.conversations import LAPSED, Block, UserMessage
from truemem.team import ID_SUFFIX
from truemem.text.topics import names_danger

if TYPE_CHECKING:
    from truemem.archive.reading import ArchiveView

#: With headings and instructions, memories stay within 4,000 tokens.
_MEMORY_TOKENS = 3700
_BLOCK_TOKENS = 2700
_HEADING_TOKENS = 150
#: Of a host's size limit, memories take this share and leave the rest to notes and headings.
_MEMORY_SHARE_OF_LIMIT = 0.55
#: The team's items have these besides, so that a repository cannot push the user's memories out.
_TEAM_TOKENS = 1000
_TEAM_SHARE_OF_LIMIT = 0.15
_MOST_TEAM_ADDED = 3
_WRAPPER_BYTES = 40
_LEFT_OFF_BYTES = 300
_MOST_RETRACTIONS = 12
_MOST_QUOTED = 2
#: Strength may lift this many further matches into the addition.
_CONTENDERS = 2
_ADDITION_SHARE = 0.3
#: Of each scope and group, no more memories than this are considered for the block.
_MOST_READ = 2000


class _Budget:
    def __init__(self, most_tokens: int, max_bytes: int | None, share: float = _MEMORY_SHARE_OF_LIMIT) -> None:
        self._tokens = most_tokens
        self._bytes = max_bytes * share if max_bytes else float("inf")

    def spend(self, text: str) -> bool:
        """Take a line's cost from the budget, if it fits."""
        cost, size = tokens(text) + 1, len(text.encode()) + 1
        if cost > self._tokens or size > self._bytes:
            return False
        self._tokens -= cost
        self._bytes -= size
        return True


class DeliveryBuilder:
    """Prepares one request, and only reads. With no `session`, it shows what a new conversation would be sent."""

    def __init__(
        self,
        op: Operation,
        notes: NotesContext,
        session: str = "",
        traits: HostTraits = HostTraits(),
        archive: Callable[[Operation], "ArchiveView | None"] | None = None,
    ) -> None:
        self._view = partial(archive, op) if archive and op.settings.archive and op.project else None
        self._op, self._db, self._notes = op, op.db, notes.within(project_notes(op))
        self._session, self._max_bytes, self._append_only = session, traits.max_bytes, traits.append_only
        self._sees_tool_calls = traits.attached
        self._project, self._instruction_files = op.project_key, traits.instructions
        self._revision = op.db.revisions.latest()
        self._overridden = overridden(op)

    def build(self, prompt: str | None, just_said: Collection[str] = ()) -> Delivery:
        """The block and, for a prompt, the addition. `just_said` are the memories that this very prompt gave."""
        conversations = self._db.conversations
        unsaved = conversations.unsaved_block(self._session)
        former = unsaved or conversations.block(self._session)
        if self._append_only and self._max_bytes and prompt is not None and former is None:
            # The block missed the start, and has to share one reply with the addition.
            self._max_bytes = self._max_bytes // 2 - 1
        delivery = self._with_block(former, is_unsaved=unsaved is not None)
        delivery.team = self._team
        if prompt is not None:
            self._add_for_prompt(delivery, prompt, just_said)
        if self._view:
            from truemem.context import past

            past.unfailing(partial(past.add_to, delivery, prompt, self._session, self._max_bytes), self._view)
        return delivery

    def line(self, record: Record) -> MemoryLine:
        """A memory with the warnings that it carries in this project."""
        project = self._op.project
        rivals = self._usable(self._db.records.get_many(record.rivals).values()) if record.rivals else []
        missing = missing_files(record.files, project.root) if project and record.project else []
        return MemoryLine(record, rivals, missing, self._op.now)

    def count_rules(self) -> int:
        """How many standing rules a block without a limit would hold."""
        rules = (record for record in scan(self._op, Filters(project=self._project)) if record.is_rule)
        return len(self._standing(rules))

    def _contenders(self) -> tuple[list[Record], int]:
        """The memories that may get into the block, and how many more would be sent if it had no limit."""
        records, project, most = self._db.records, self._project, self._op.settings.max_memories
        read = [*records.pinned(project), *records.newest_constraints(project)]
        if self._op.project and self._op.project.subfolder:
            read += records.with_paths(self._op.project.key)
        # The stored strength may lag behind the clock, so more are read than can be chosen.
        limit = 2 * most
        while True:
            strongest = records.strongest(project, limit)
            active = {record.id: record for record in (*strongest, *read) if record.is_active}
            pool = self._standing(active.values())
            if limit >= _MOST_READ or len(strongest) < limit or len(active) - len(pool) <= limit - most:
                break
            limit *= 4
        if len(strongest) >= limit:
            texts = records.constraint_texts(project, _MOST_READ)
            bans = [id_ for id_, text in texts if id_ not in active and names_danger(text)]
            active |= (further := records.get_many(bans[: 2 * limit]))
            pool += self._standing(further.values())
        return pool, max(0, records.count_active(project) - len(active))

    def _with_block(self, former: Block | None, *, is_unsaved: bool) -> Delivery:
        """Keep the conversation's block, or build one if there is none or something in it no longer holds."""
        conversations, session = self._db.conversations, self._session
        progress = conversations.progress(session)
        moved = former is not None and former.project != self._project
        sent = dict(former.members) if former and is_unsaved else {}
        if self._revision != progress.revision and not moved:
            sent |= conversations.sent_and_changed(session, progress.revision)
            sent |= conversations.sent_among(session, self._overridden)
        if not moved and (due := self._db.records.out_of_date(self._op.today)):
            # The store could not be written, so their revision is as it was.
            sent |= conversations.sent_among(session, [record.id for record in due])
        if not moved:
            # The team's file has no revisions, so all that was sent from it is checked.
            sent |= conversations.sent_ending(session, ID_SUFFIX)
        stored = self._db.records.get_many(sent)
        stored |= {id_: self._op.current(record) for id_, record in stored.items() if record.until}
        stored |= self._team.records
        withdrawn = {id_: stored.get(id_) for id_ in sent if not self._holds(stored.get(id_), sent[id_])}
        if former and former.text and not moved and withdrawn.keys().isdisjoint(former.members):
            return Delivery(former, self._revision, progress, progress.notes_state, withdrawn, former, is_unsaved)
        chosen, block, notes_state = self._build_block()
        if self._append_only and former:
            # The host keeps the notes of the first block, so edits to them still count from there.
            notes_state = progress.notes_state
        afresh = moved or not conversations.sent(session)
        return Delivery(block, self._revision, progress, notes_state, withdrawn, former, True, afresh, chosen)

    def _holds(self, record: Record | None, sent_fingerprint: int) -> bool:
        """Whether a memory is still as it was sent. A faded episode is: it is no reason to break a prompt cache."""
        if record is None or record.status not in {Status.ACTIVE, Status.DECAYED}:
            return False
        return self._applies(record) and sent_fingerprint in {LAPSED, sent_form(record)}

    def _applies(self, record: Record) -> bool:
        return record.visible_in(self._project) and record.id not in self._overridden

    def _usable(self, records: Iterable[Record]) -> list[Record]:
        current = (self._op.current(record) for record in records if self._applies(record))
        return [record for record in current if record.is_active and record.text.strip()]

    def _wanted(self, records: Iterable[Record], prompt: str = "") -> list[Record]:
        """Those that bear on the work here, and that the host does not send by itself."""
        near = (record for record in self._usable(records) if not record.paths or self._is_near(record, prompt))
        return [record for record in near if not self._instructions.say(record.text)]

    def _first_wanted(self, ids: list[str], prompt: str, count: int) -> list[Record]:
        """The first `count` of these memories that are wanted. Most are, so the rest are read only if needed."""
        wanted: list[Record] = []
        for batch in (ids[:count], ids[count:]):
            if len(wanted) < count:
                stored = self._db.records.get_many(batch)
                wanted += self._wanted((stored[id_] for id_ in batch if id_ in stored), prompt)
        return wanted[:count]

    def _standing(self, records: Iterable[Record]) -> list[Record]:
        """Those that are sent whatever the prompt. One for other files waits until the agent touches one."""
        wanted, project = self._wanted(records), self._op.project
        if project is None or not self._sees_tool_calls:
            return wanted
        folder = f"{project.subfolder}/"

        def is_opened_inside(record: Record) -> bool:
            return any(folder.startswith(f"{fixed_start(glob)}/") for glob in record.paths if fixed_start(glob))

        return [record for record in wanted if not record.paths or is_opened_inside(record)]

    def _is_near(self, record: Record, prompt: str) -> bool:
        """Whether a memory's paths may hold files of the conversation's folder, or the prompt names them."""
        project, starts = self._op.project, list(map(fixed_start, record.paths))
        if project is None or any(start and start in prompt for start in starts):
            return True
        if record.origin != project.key and record.project is None and missing_files(starts, project.root) == starts:
            return False
        return not project.subfolder or overlap(record.paths, [folder_glob(project.subfolder)])

    @cached_property
    def _instructions(self) -> Instructions:
        return Instructions(self._instruction_files, self._op.project)

    @cached_property
    def _team(self) -> Team:
        return read_team(self._op)

    def _team_block(self, own: Collection[int]) -> tuple[list[Choice], list[MemoryLine], int]:
        """The team's part of a block, and how many items it leaves out. `own` are the user's memories as sent."""
        pool = [record for record in self._standing(self._team.active) if sent_form(record) not in own]
        budget = _Budget(_TEAM_TOKENS, self._max_bytes, _TEAM_SHARE_OF_LIMIT)
        chosen, lines = self._fit(rank_team(pool)[: self._op.settings.max_memories], budget)
        return chosen, lines, len(pool) - len(chosen)

    def _build_block(self) -> tuple[list[Choice], Block, str]:
        pool, unread = self._contenders()
        choices = choose_block(pool, self._op.settings.max_memories)
        if len(choices) == len(pool):
            choices = [
                choice if choice.record.pinned else Choice(choice.record, "all memories fit") for choice in choices
            ]
        chosen, lines = self._fit(choices, _Budget(_BLOCK_TOKENS, self._max_bytes))
        shared, shared_lines, unshown = self._team_block(set(sent_forms(chosen).values()))
        memories = render.memories_section([*lines, *shared_lines], len(pool) + unread - len(lines) + unshown)
        chosen += shared
        room = self._max_bytes - len(memories.encode()) - _WRAPPER_BYTES if self._max_bytes else None
        notes, notes_state = self._notes.standing(room - _LEFT_OFF_BYTES if room and self._view else room)
        return chosen, Block(self._project, sent_forms(chosen), render.standing(memories, notes)), notes_state

    def _fit(self, choices: Iterable[Choice], budget: _Budget) -> tuple[list[Choice], list[MemoryLine]]:
        """The choices that the budget allows, and their lines."""
        kept, lines = [], []
        for choice in choices:
            line = self.line(choice.record)
            if budget.spend(str(line)):
                kept.append(choice)
                lines.append(line)
        return kept, lines

    def _add_for_prompt(self, delivery: Delivery, prompt: str, just_said: Collection[str]) -> None:
        settings, progress, block = self._op.settings, delivery.progress, delivery.block
        room = max(1, int(settings.max_memories * _ADDITION_SHARE))
        spent = min(tokens(block.text) - notes_tokens(delivery.notes_state), _BLOCK_TOKENS + _HEADING_TOKENS)
        budget = _Budget(_MEMORY_TOKENS - spent, self._max_bytes)
        retractions = [line for line in self._retractions(delivery) if budget.spend(line)]
        entered = self._entered(delivery, budget) if self._append_only else []
        from_team = set(self._held(delivery, of_team=True).values())
        unsaid = [choice for choice in self._news(delivery, room) if sent_form(choice.record) not in from_team]
        delivery.added, news = self._fit(unsaid, budget)
        recalled = self._recall(delivery, prompt, room - len(news), just_said, from_team, budget)
        recalled += self._add_from_team(delivery, prompt, budget)
        notes, notes_state = self._notes.addition(
            prompt, state=delivery.notes_state, prompt_number=progress.prompts + 1, recall=bool(settings.injection_mode)
        )
        delivery.typed = progress.unanswered == message_digest(prompt)
        message = self._db.conversations.messages_in(self._session, limit=1) if delivery.typed else []
        delivery.quoted = self._quotations(prompt, message[0].memories if message else (), budget)
        ask = self._about(message[0], delivery) if message and settings.ask_agent else ""
        memories = [
            *render.changes(retractions, entered, news, recalled),
            *render.quotations(delivery.quoted, self._op.now),
        ]
        delivery.addition = render.update(*memories, notes, ask)
        if self._max_bytes and len(delivery.addition.encode()) > self._max_bytes:
            delivery.addition = render.update(*memories, ask)
        else:
            delivery.notes_state = notes_state

    def _held(self, delivery: Delivery, *, of_team: bool) -> dict[str, int]:
        """The team's items that the agent has, or else the user's memories, to send the same words only once."""
        if not self._team.records:
            return {}
        earlier = {} if delivery.afresh else self._db.conversations.sent_ending(self._session)
        gone = delivery.dropped | delivery.withdrawn.keys()
        held = {id_: form for id_, form in earlier.items() if form != LAPSED and id_ not in gone}
        held |= delivery.block.members | sent_forms(delivery.added)
        return {id_: form for id_, form in held.items() if id_.endswith(ID_SUFFIX) == of_team}

    def _add_from_team(self, delivery: Delivery, prompt: str, budget: _Budget) -> list[MemoryLine]:
        """Add the items that a new block would have, as after a pull, and those that match the prompt."""
        if not (self._team.records and self._op.settings.injection_mode):
            return []
        own, held = set(self._held(delivery, of_team=False).values()), self._held(delivery, of_team=True)
        offered = {}
        if not delivery.unsaved:
            for record, _ in self._team_block(set(delivery.block.members.values()) & own)[0]:
                offered[record.id] = Choice(record, "new in the team's file")
        most = len(offered.keys() - held.keys()) + _MOST_TEAM_ADDED
        relevance = self._team.search(prompt, self._op.settings.max_memories, floor=True)
        for record in self._wanted((self._team.records[id_] for id_ in relevance), prompt):
            offered.setdefault(record.id, Choice(record, f"matches the prompt (relevance {relevance[record.id]:.2f})"))
        unsent = [choice for id_, choice in offered.items() if id_ not in held and sent_form(choice.record) not in own]
        kept, lines = self._fit(unsent[:most], budget)
        delivery.added += kept
        return lines

    def _about(self, message: UserMessage, delivery: Delivery) -> str:
        """What was stored from the message just typed, and what the agent is asked to do about it."""
        made = self._db.records.get_many(message.made)
        stored = [made[id_] for id_ in message.made if id_ in made]
        shown = {*delivery.block.members, *(choice.record.id for choice in delivery.added)}
        lines = [render.saved(self._usable(stored), shown)]
        if message.intent & Intent.ASKED or (message.intent & Intent.SAVE and not message.memories):
            lines.append(render.ASK)
        if message.intent & Intent.FORGET:
            lines.append(render.ASK_TO_FORGET)
        return "\n".join(filter(None, lines))

    def _quotations(self, prompt: str, just_said: Collection[str], budget: _Budget) -> list[Record]:
        """What the user said here in other conversations, was never confirmed, and closely matches the prompt."""
        settings = self._op.settings
        if not settings.injection_mode or settings.review_all or not self._db.records.has_candidates():
            return []
        matches = [record for record in matching_candidates(self._op, prompt) if record.session != self._session]
        matches = [record for record in matches if record.id not in just_said]
        sent = self._db.conversations.sent_among(self._session, map(quotation_key, matches))
        unsent = [record for record in matches if quotation_key(record) not in sent][:_MOST_QUOTED]
        return [record for record in unsent if budget.spend(render.plain(record.text))]

    def _retractions(self, delivery: Delivery) -> list[str]:
        lines = []
        former, ids = delivery.former or Block(None, {}, ""), self._retracted(delivery)
        for id_ in ids:
            record = delivery.withdrawn[id_]
            if record is None and id_.endswith(ID_SUFFIX):
                lines.append(render.team_retraction(id_, former.text))
                continue
            reworded = bool(record and self._usable([record]))
            lines.append(render.retraction(id_[:SHORT_ID_CHARS], record, reworded=reworded))
        if len(lines) <= _MOST_RETRACTIONS:
            return lines
        others = " ".join(render.id_tag(id_[:SHORT_ID_CHARS]) for id_ in ids[_MOST_RETRACTIONS:])
        return [*lines[:_MOST_RETRACTIONS], f"- Likewise {others}"]

    def _retracted(self, delivery: Delivery) -> list[str]:
        """The withdrawn memories, but for those that were only shared or unshared: their words still hold."""
        before = delivery.former.members if delivery.former and delivery.withdrawn else {}
        standing = {(id_.endswith(ID_SUFFIX), form) for id_, form in delivery.block.members.items()}
        return [id_ for id_ in delivery.withdrawn if (not id_.endswith(ID_SUFFIX), before.get(id_)) not in standing]

    def _entered(self, delivery: Delivery, budget: _Budget) -> list[MemoryLine]:
        """What a rebuilt block holds and the conversation lacks, for a host that cannot replace the former block."""
        if delivery.former is None:
            return []
        members = delivery.block.members
        sent = self._db.conversations.sent_among(self._session, members)
        new = [choice for choice in delivery.in_block if sent.get(choice.record.id) != members[choice.record.id]]
        kept, lines = self._fit(new, budget)
        # What does not fit is not sent, so a later prompt may recall it.
        for choice in new:
            if choice not in kept:
                del members[choice.record.id]
        return lines

    def _news(self, delivery: Delivery, room: int) -> list[Choice]:
        """What takes the place of withdrawn memories, and then the rules that are new since the last prompt."""
        since, session, recalls = delivery.progress.revision, self._session, self._op.settings.injection_mode
        if delivery.afresh or (since == self._revision and not delivery.withdrawn):
            return []
        withdrawn = [record for record in delivery.withdrawn.values() if record]
        # What an exception set aside holds again once that is gone.
        successors = {id_ for record in withdrawn for id_ in (record.superseded_by or record.id, *record.overrides)}
        successors -= self._db.conversations.held_among(session, successors - delivery.withdrawn.keys())
        records = self._db.records.get_many(successors)
        if recalls or delivery.withdrawn:
            for record in self._db.revisions.unsent_news(session, self._project, since, 2 * room):
                if recalls or record.overrides:
                    records.setdefault(record.id, record)
        unsent = self._standing(record for record in records.values() if record.id not in delivery.block.members)
        return [
            Choice(record, "corrects what was sent" if record.id in successors else "new since the last prompt")
            for record in unsent[:room]
        ]

    def _recall(
        self,
        delivery: Delivery,
        prompt: str,
        room: int,
        just_said: Collection[str],
        from_team: Collection[int],
        budget: _Budget,
    ) -> list[MemoryLine]:
        """Add the memories that match the prompt and have not been sent, by themselves or as a team item."""
        settings, room = self._op.settings, max(0, room)
        if not settings.injection_mode:
            return []
        hits = self._op.searcher.search(prompt, project=self._project, limit=settings.max_memories, floor=True)
        relevance = {
            hit.id: hit.relevance for hit in hits if hit.id not in just_said and hit.id not in self._overridden
        }
        if not relevance:
            return []
        sent = {*delivery.block.members, *(choice.record.id for choice in delivery.added)}
        if not delivery.afresh:
            sent |= self._db.conversations.held_among(self._session, relevance) - delivery.dropped
        unsent = [id_ for id_ in relevance if id_ not in sent][: 2 * room + _CONTENDERS]
        usable = self._first_wanted(unsent, prompt, room + _CONTENDERS)
        usable = [record for record in usable if not from_team or sent_form(record) not in from_team]
        best = by_usefulness(usable, relevance, self._op.now)[:room]
        offered = [Choice(record, f"matches the prompt (relevance {relevance[record.id]:.2f})") for record in best]
        kept, lines = self._fit(offered, budget)
        delivery.added += kept
        # A leading match counts as recalled even if the conversation already has it.
        leading = [id_ for id_ in list(relevance)[: max(1, room)] if id_ in sent]
        delivery.recalled = {id_: relevance[id_] for id_ in [*leading, *(choice.record.id for choice in kept)]}
        return lines
