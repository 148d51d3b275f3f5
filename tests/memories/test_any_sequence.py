"""Whatever is said, corrected, forgotten, undone and waited for, the store keeps its promises."""

import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from truemem.engine import Engine
from truemem.errors import InputError

SAYINGS = st.sampled_from(
    [
        "I prefer npm over pnpm",
        "I prefer pnpm over npm",
        "Remember that I prefer pnpm over npm",
        "Never use semicolons",
        "Always use semicolons",
        "Never use semicolons in this repo",
        "Remember that the staging database listens on port 5433",
        "Remember that the staging database listens on port 6000",
        "We decided to use SQLite",
        "We moved from SQLite to Postgres",
        "Yesterday we refactored auth",
        "can you always use named exports?",
    ]
)
PROJECTS = st.sampled_from(["shop", "blog"])
SESSIONS = st.sampled_from("abcd")
PICKS = st.integers(0, 50)


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.root = Path(self.scratch.name).resolve()
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self.engine = Engine(self.root / "home", clock=lambda: self.now, notes_home=self.root / "notes")
        #: Every memory that was ever active and was not purged, with its text.
        self.kept = {}

    def teardown(self):
        self.engine.close()
        self.scratch.cleanup()

    def all(self):
        return {record.id: record for record in self.engine.records(everywhere=True, statuses=[])}

    def pick(self, number):
        return list(self.kept)[number % len(self.kept)]

    def in_project(self, name, action):
        def others():
            return {id_: r for id_, r in self.all().items() if r.project not in (None, str(self.root / name))}

        before = others()
        with suppress(InputError):
            action(self.root / name)
        assert others() == before

    @rule(text=SAYINGS, project=PROJECTS, session=SESSIONS)
    def say(self, text, project, session):
        self.in_project(project, lambda p: self.engine.conversation(project + session, project=p).prompt(text))

    @precondition(lambda self: self.kept)
    @rule(text=SAYINGS, project=PROJECTS, number=PICKS)
    def correct(self, text, project, number):
        self.in_project(project, lambda p: self.engine.remember(text, project=p, replaces=self.pick(number)))

    @precondition(lambda self: self.kept)
    @rule(number=PICKS, verb=st.sampled_from(["forget", "restore", "pin", "undo"]))
    def handle(self, number, verb):
        with suppress(InputError):
            getattr(self.engine, verb)(self.pick(number))

    @precondition(lambda self: len(self.kept) > 3)
    @rule(number=PICKS)
    def purge(self, number):
        gone = self.engine.forget(self.pick(number), purge=True)
        # Retired copies of the same text go with it.
        left = self.all()
        assert gone.id not in left
        self.kept = {id_: text for id_, text in self.kept.items() if id_ in left or text != gone.text}

    @rule()
    def undo(self):
        with suppress(InputError):
            self.engine.undo()

    @rule(days=st.sampled_from([1, 8, 40, 400]), tended=st.booleans())
    def wait(self, days, tended):
        self.now += timedelta(days=days)
        if tended:
            self.engine.sync()

    @rule(project=PROJECTS, session=SESSIONS)
    def only_active_memories_of_this_project_are_sent(self, project, session):
        folder = self.root / project
        context = self.engine.context("npm staging semicolons SQLite", project=folder, session=project + session)
        assert all(m.project in (None, str(folder)) and m.status in ("active", "decayed") for m in context.memories)

    @invariant()
    def nothing_is_lost_and_no_rule_decays(self):
        records = self.all()
        for id_, text in list(self.kept.items()):
            # Undoing a confirmation makes it a candidate again, and those expire.
            if id_ in records and records[id_].status == "candidate":
                del self.kept[id_]
            else:
                assert records[id_].text == text
        self.kept |= {id_: record.text for id_, record in records.items() if record.status == "active"}
        assert all(record.kind == "episodic" for record in records.values() if record.status == "decayed")


def test_no_sequence_loses_a_memory_decays_a_rule_or_crosses_projects():
    run_state_machine_as_test(Store, settings=settings(max_examples=25, stateful_step_count=40))
