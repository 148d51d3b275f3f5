"""What two machines end with, whether they exchange exports or sync."""

import json
from datetime import timedelta

import pytest
from support.command_line import stored, truemem
from support.stores import files_holding, repository, sql

RULE, BETTER = "Never push to main.", "Never push to main or release."


@pytest.fixture
def rule(desk, laptop, exchange):
    memory_id = desk.remember(RULE).memory.id
    exchange(desk, laptop)
    return memory_id


def test_an_edit_stands_against_a_recall_and_beside_a_pin(desk, laptop, exchange, rule, project):
    desk.edit(rule, text=BETTER)
    laptop.context("may I push to main?", project=project, session="s")
    laptop.observe(RULE, project=project, session="t")
    laptop.pin(rule)
    exchange(laptop, desk)
    assert (desk.find(rule).text, desk.find(rule).pinned) == (BETTER, True)
    assert desk.state() == laptop.state()
    assert {event.action for event in desk.history(rule)} >= {"stored", "edited", "reinforced", "pinned"}


def test_a_forget_stands_against_a_pin_and_a_restore_against_that(desk, laptop, exchange, rule):
    desk.forget(rule)
    laptop.pin(rule)
    exchange(desk, laptop)
    assert desk.active() == laptop.active() == []
    laptop.skew = -timedelta(hours=5)
    laptop.restore(rule)
    exchange(desk, laptop)
    assert desk.active() == laptop.active() == [RULE]


def test_a_purge_travels_and_beats_an_edit(desk, laptop, exchange, rule):
    laptop.back_up()
    desk.forget(rule, purge=True)
    laptop.edit(rule, text=BETTER)
    exchange(laptop, desk)
    assert desk.all() == laptop.all() == {}
    assert files_holding(laptop.config.home, "push to main") == files_holding(desk.config.home, "push to main") == []
    laptop.remember(RULE)
    exchange(laptop, desk)
    assert laptop.active() == [RULE]


@pytest.mark.parametrize("again", [RULE, "never push to main"])
def test_one_statement_on_two_machines_becomes_one_memory_under_either_id(desk, laptop, exchange, again):
    ids = desk.remember(RULE, pin=True).memory.id, laptop.remember(again).memory.id
    exchange(desk, laptop)
    assert desk.state() == laptop.state()
    [record] = desk.all().values()
    assert record.pinned
    laptop.edit(max(ids), text=BETTER)
    exchange(desk, laptop)
    assert desk.active() == [BETTER]


@pytest.mark.parametrize("purge", [False, True])
def test_removing_a_statement_reaches_its_twin_on_the_other_machine(desk, laptop, exchange, purge):
    laptop.skew = -timedelta(minutes=1)
    laptop.remember(RULE)
    desk.forget(desk.remember(RULE).memory.id, purge=purge)
    exchange(desk, laptop)
    assert desk.active() == laptop.active() == []


def test_of_two_statements_that_conflict_the_later_holds(desk, laptop, exchange):
    laptop.skew = timedelta(hours=1)
    laptop.remember("I prefer pnpm over npm.")
    desk.remember("I prefer npm over pnpm.")
    exchange(laptop, desk)
    assert desk.active() == laptop.active() == ["I prefer pnpm over npm."]


def test_an_edit_in_the_sqlite3_shell_travels(desk, laptop, exchange, rule):
    sql(desk.config.home, "UPDATE memory_units SET summary = 'A rule of the shell'")
    exchange(laptop, desk)
    assert desk.active() == laptop.active() == ["A rule of the shell"]


def test_notes_travel_with_their_pins_and_removals(desk, laptop, exchange, project):
    desk.notes.write("Deploys", "Use the blue cluster.", "how we deploy")
    desk.notes.write("Schema", "Orders have lines.", "the tables", project=project, scope="project")
    exchange(desk, laptop)
    assert laptop.note_texts(project) == desk.note_texts(project) != laptop.note_texts()
    desk.notes.pin("Deploys")
    laptop.notes.write("Deploys", "And drain it first.", "how we deploy")
    laptop.notes.remove("Schema", project=project)
    exchange(desk, laptop)
    for each in (desk, laptop):
        [note] = each.notes.list(project=project)
        assert note.pinned and "drain it first" in each.notes.read("Deploys")


def test_a_note_that_was_changed_on_both_sides_is_kept_twice(desk, laptop, machine, exchange):
    desk.notes.write("Deploys", "Use the blue cluster.", "how we deploy")
    exchange(desk, laptop, tablet := machine("tablet"))
    desk.notes.write("Deploys", "Warn the desk.", "how we deploy")
    laptop.notes.write("Deploys", "Warn the laptop.", "how we deploy")
    tablet.notes.remove("Deploys")
    exchange(tablet, desk, laptop)
    assert desk.note_texts() == laptop.note_texts() == tablet.note_texts()
    assert sorted(text.split()[-1] for text in desk.note_texts().values()) == ["desk.", "laptop."]


def test_a_note_with_a_secret_stays_at_home_and_is_not_overwritten(desk, laptop, exchange):
    desk.notes.write("Staging", "It runs on port 81.", "the server")
    exchange(desk, laptop)
    file = desk.notebook.folder().path / "staging.md"
    file.write_text(file.read_text() + "The password is hunter2hunter2\n")
    laptop.notes.write("Staging", "It restarts at night.", "the server")
    exchange(desk, laptop)
    assert files_holding(laptop.folder, "hunter2") == []
    assert all(any(word in text for text in desk.note_texts().values()) for word in ("hunter2", "at night"))


def test_a_team_mates_export_changes_none_of_your_global_memories(desk, machine, project):
    mate = machine("mate")
    mine = desk.remember("I prefer pnpm over npm.").memory.id
    desk.send_export(mate)
    mate.edit(mine, text="I prefer yarn.")
    mate.remember("I prefer npm over pnpm.", pin=True)
    mate.forget(mate.remember("Never use var.").memory.id, purge=True)
    mate.remember("We decided to use SQLite.", project=project)
    mate.notes.write("Diary", "Private thoughts.", "mine")
    desk.remember("Never use var.")
    before = desk.state()
    for _ in range(2):
        mate.send_export(desk, project)
    assert {id_: desk.state()[id_] for id_ in before} == before
    assert "We decided to use SQLite." in desk.active(project)
    [candidate] = [record for record in desk.all().values() if record.status == "candidate"]
    assert (candidate.text, candidate.pinned, desk.note_texts()) == ("I prefer npm over pnpm.", False, {})
    desk.accept(candidate.id)
    assert "I prefer npm over pnpm." in desk.active()


def test_an_export_without_stamps_still_merges_by_field(desk, laptop, tmp_path):
    desk.skew = laptop.skew = -timedelta(hours=1)
    rule = desk.remember(RULE).memory.id
    desk.send_export(laptop)
    desk.skew, laptop.skew = -timedelta(minutes=2), timedelta()
    desk.edit(rule, text=BETTER)
    laptop.pin(rule)
    header, *lines = map(json.loads, desk.export(None, None, markdown=False).data.splitlines())
    old = [header | {"version": 1}, *({k: v for k, v in line.items() if k != "stamps"} for line in lines)]
    (tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, old)))
    laptop.import_store(tmp_path / "old.jsonl", is_database=False, source="import")
    assert (laptop.find(rule).text, laptop.find(rule).pinned) == (BETTER, True)


def test_export_says_what_went_in_and_can_leave_the_global_ones_out(project):
    truemem("remember", RULE)
    truemem("remember", "We decided to use SQLite.")
    assert "1 project memory, 1 global memory" in truemem("export", "AGENTS.md").stdout
    for file in ("AGENTS.md", "shop.jsonl"):
        assert "1 project memory, 0 global memories" in truemem("export", file, "--scope", "project").stdout
        assert "push" not in (project / file).read_text()
    assert len(stored()) == 2


@pytest.mark.parametrize("word", ["forget", "I prefer pnpm over npm."])
def test_saying_it_again_later_outlasts_its_removal_elsewhere(desk, laptop, exchange, word):
    npm = desk.remember("I prefer npm over pnpm.").memory
    exchange(desk, laptop)
    desk.forget(npm.id) if word == "forget" else desk.remember(word)
    laptop.skew = timedelta(minutes=1)
    laptop.remember(npm.text)
    exchange(desk, laptop)
    assert desk.active() == laptop.active() == [npm.text]


def test_a_purge_spares_a_former_wording_and_a_team_mates_own_copy(desk, laptop, machine, exchange, project):
    first = desk.remember("The staging server is hermes.", project=project).memory
    desk.edit(first.id, text="We decided that the door code stays.")
    desk.remember(first.text, project=project)
    (mate := machine("mate")).remember("We decided that the door code stays.", project=project)
    desk.forget(first.id, purge=True)
    exchange(desk, laptop)
    desk.send_export(mate, project)
    assert desk.active() == laptop.active() == [first.text]
    assert len(mate.active()) == 2


def test_a_quote_of_a_purged_sentence_does_not_come_in_with_its_twin(desk, laptop, exchange, project):
    for each in (laptop, desk):
        each.observe("I prefer tabs, and we decided to use Falcon.", project=project, session="s")
        each.skew = timedelta(seconds=1)
    desk.forget(next(record.id for record in desk.all().values() if "Falcon" in record.text), purge=True)
    exchange(laptop, desk)
    assert desk.active() == ["I prefer tabs"]
    assert files_holding(desk.config.home, "Falcon") == files_holding(laptop.config.home, "Falcon") == []


@pytest.mark.parametrize("lost", ["MEMORY.md", "*"])
def test_notes_that_one_machine_has_lost_come_back(desk, laptop, exchange, lost):
    desk.notes.write("Deploys", "Use the blue cluster.", "how we deploy")
    exchange(desk, laptop)
    for file in laptop.notebook.folder().path.glob(lost):
        file.unlink()
    laptop.notes.write("Schema", "Orders have lines.", "the tables")
    exchange(laptop, desk)
    assert set(desk.note_texts()) == set(laptop.note_texts()) == {"Deploys", "Schema"}


def test_an_unreadable_note_stops_nothing_else(desk, laptop, exchange):
    desk.notes.write("Deploys", "Use the blue cluster.", "how we deploy")
    exchange(desk, laptop)
    (desk.notebook.folder().path / "deploys.md").write_bytes(b"caf\xe9")
    laptop.notes.write("Deploys", "And drain it first.", "how we deploy")
    desk.remember(RULE)
    exchange(laptop, desk)
    assert laptop.active() == [RULE]
    assert files_holding(desk.folder / "config", "drain it first")


def test_merging_two_projects_travels(desk, laptop, exchange, tmp_path):
    for name in ("one", "two"):
        repository(tmp_path / name, f"https://example.com/team/{name}")
        desk.remember(f"We decided to call it {name}.", project=tmp_path / name)
    exchange(desk, laptop)
    desk.merge_projects(str(tmp_path / "one"), str(tmp_path / "two"))
    exchange(desk, laptop)
    assert len(laptop.active(tmp_path / "two")) == 2
