"""Accounts of the store for people: one memory's story, and the totals."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from truemem.checkout import missing_files
from truemem.flows.lookup import find_stored
from truemem.flows.projects import Project
from truemem.flows.workspace import Workspace
from truemem.memories.strength import Features, features
from truemem.models import Event, EventAction, Record, Status

_LISTED = 5
_FATES = ("confirmed_by_agent", "confirmed_by_user", "confirmed_by_repetition", "rejected", "expired")


class Story(NamedTuple):
    record: Record
    features: Features
    events: list[Event]
    replaced: list[Record]
    replaced_by: Record | None
    overrides: list[Record]
    rivals: list[Record]
    missing_files: list[str]

    @property
    def origin(self) -> Event | None:
        """The event in which it was first said. A row from True-Mem or the sqlite3 shell has none."""
        return next(
            (event for event in self.events if event.action in {EventAction.STORED, EventAction.CANDIDATE}), None
        )


class Totals(NamedTuple):
    by_status: dict[str, int]
    #: These three count active memories.
    by_kind: dict[str, int]
    by_scope: dict[str, int]
    by_store: dict[str, int]
    most_recalled: list[Record]
    never_recalled: list[Record]
    never_recalled_count: int
    #: How many there have been in the whole store, and what became of them.
    candidates: dict[str, int]
    prompts: int
    tokens_added_per_prompt: int
    standing_tokens: int


def story(workspace: Workspace, memory_id: str, here: Project | None) -> Story:
    records, record = workspace.db.records, workspace.live(find_stored(workspace, memory_id))
    return Story(
        record,
        features(record, workspace.now()),
        workspace.db.history.of(record.id),
        records.replaced_by(record.id),
        records.get(record.superseded_by) if record.superseded_by else None,
        list(records.get_many(record.overrides).values()),
        list(records.get_many(record.rivals).values()),
        gone_files(record, here),
    )


def gone_files(record: Record, here: Project | None) -> list[str]:
    """The files that it names and that no longer exist, in the working copy in use or else in the main one."""
    if not (record.project and record.files):
        return []
    root = here.root if here and here.key == record.project else Path(record.project)
    return missing_files(record.files, root) if root.is_dir() else []


def totals(workspace: Workspace, project: str | None, *, everywhere: bool) -> Totals:
    from truemem.context.render import tokens

    db, now = workspace.db, workspace.now()
    statuses, kinds, scopes, stores = Counter[str](), Counter[str](), Counter[str](), Counter[str]()
    recalled: list[Record] = []
    never: list[Record] = []
    never_count = 0
    for stored in db.records.scan(project=project, everywhere=everywhere):
        record = workspace.live(stored, now)
        statuses[record.status] += 1
        if record.status is Status.ACTIVE:
            kinds[record.kind] += 1
            scopes[record.scope] += 1
            stores[record.store] += 1
            if record.times_recalled:
                recalled = sorted([*recalled, record], key=lambda each: -each.times_recalled)[:_LISTED]
            else:
                never_count += 1
                never = sorted([*never, record], key=lambda each: each.created_at)[:_LISTED]
    prompts, added, blocks = db.conversations.costs(project, everywhere=everywhere)
    return Totals(
        by_status=dict(statuses.most_common()),
        by_kind=dict(kinds.most_common()),
        by_scope=dict(scopes.most_common()),
        by_store=dict(stores.most_common()),
        most_recalled=recalled,
        never_recalled=never,
        never_recalled_count=never_count,
        candidates={"total": db.facts.get("candidates", 0)} | {fate: db.facts.get(fate, 0) for fate in _FATES},
        prompts=prompts,
        tokens_added_per_prompt=round(added / max(1, prompts)),
        standing_tokens=round(sum(map(tokens, blocks)) / max(1, len(blocks))),
    )
