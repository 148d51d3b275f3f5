import pytest
from support.command_line import truemem
from support.stores import files_holding, sql, texts

from truemem.engine import Engine
from truemem.errors import AmbiguousError, InputError, NotFoundError
from truemem.hosts.tools import call_tool

NPM, PNPM = "I prefer npm over pnpm", "I prefer pnpm over npm"


def test_a_swapped_preference_replaces_and_never_reinforces(memory, project):
    [old] = memory.observe(NPM, project=project, session="a")
    [new] = memory.observe(PNPM, project=project, session="b")
    assert (new.action, texts(new.replaced)) == ("superseded", [NPM])
    assert texts(memory.memories()) == [PNPM]
    assert memory.details(old.memory.id).replaced_by.id == new.memory.id
    [again] = memory.observe(NPM, project=project, session="c")
    assert (again.memory.id, texts(memory.memories())) == (old.memory.id, [NPM])


def test_staging_and_production_both_stay(memory, project):
    for place in ("staging", "production"):
        memory.observe(f"Remember this: the {place} database listens on port 5433", project=project, session="s")
    assert len(memory.memories(project=project)) == 2


def test_a_conflict_is_found_among_many_weaker_and_newer_memories(memory, project):
    memory.remember("The staging database listens on port 5433", project=project)
    for n in range(60):
        memory.remember(f"Service svc{n} listens on port {7000 + n}", project=project)
    outcome = memory.remember("The staging database listens on port 6000", project=project)
    assert texts(outcome.replaced) == ["The staging database listens on port 5433"]


def test_a_rule_that_was_given_project_scope_widens_only_when_the_user_says_so(memory, project):
    first = memory.remember("Never use var", scope="project", project=project).memory
    [outcome] = memory.observe("Never use var", project=project, session="s")
    assert (outcome.memory.id, outcome.memory.scope) == (first.id, "project")
    [outcome] = memory.observe("Remember this for all projects: never use var", project=project, session="t")
    assert (outcome.action, outcome.memory.id, outcome.memory.scope) == ("reinforced", first.id, "global")


def test_an_exception_overrides_a_global_rule_in_its_project_only(memory, project, tmp_path):
    memory.remember(NPM)
    conversation = memory.conversation("s", project=project)
    conversation.prompt("hi")
    exception = memory.remember(PNPM, scope="project", project=project).memory
    turn = conversation.prompt("npm or pnpm?")
    assert (NPM in turn.standing, PNPM in turn.standing) == (False, True)
    assert "does not apply here now" in turn.addition
    assert texts(memory.search("npm", project=project)) == [PNPM]
    assert texts(memory.context("npm", project=tmp_path, session="t").memories) == [NPM]
    memory.forget(exception.id)
    assert texts(memory.context("npm", project=project, session="u").memories) == [NPM]


def test_a_pinned_memory_yields_only_to_an_explicit_request(memory, project):
    pinned = memory.remember(NPM, pin=True).memory
    conversation = memory.conversation("s", project=project)
    conversation.prompt("hi")
    turn = conversation.prompt(PNPM)
    assert texts(memory.memories()) == [NPM, PNPM]
    assert f"newer than [{pinned.id[:8]}]" in turn.addition
    assert "`replaces`" in turn.addition
    assert memory.details(pinned.id).features.interference > 0

    call_tool(memory, conversation, "remember", {"text": PNPM, "replaces": pinned.id[:8]})
    [winner] = memory.memories()
    assert (winner.text, winner.pinned, memory.details(winner.id).features.interference) == (PNPM, True, 0)


def test_replaces_works_whatever_the_two_say(memory, project):
    old = memory.remember("Releases go out on Fridays", scope="project", project=project).memory
    new = memory.remember("Never ship before the standup", project=project, replaces=old.id[:6])
    assert (new.action, new.memory.scope) == ("superseded", "project")


def test_undo_walks_back_through_changes_and_can_itself_be_undone(memory):
    first = memory.remember(NPM).memory
    second = memory.remember(PNPM).memory
    memory.edit(second.id, text="I prefer yarn", kind="constraint")
    memory.forget(second.id)
    states = []
    for _ in range(4):
        memory.undo()
        states.append([(m.text, m.kind) for m in memory.memories()])
    assert states == [[("I prefer yarn", "constraint")], [(PNPM, "preference")], [(NPM, "preference")], []]
    with pytest.raises(NotFoundError, match="nothing to undo"):
        memory.undo()
    memory.undo(change=memory.last_change())
    assert [m.id for m in memory.memories()] == [first.id]


def test_undo_spares_what_was_changed_since(memory):
    rule = memory.remember("Never use var").memory
    stored = memory.last_change()
    memory.pin(rule.id)
    with pytest.raises(InputError, match="later changes first"):
        memory.undo(change=stored)
    assert [m.pinned for m in memory.memories()] == [True]


def test_a_forgotten_memory_returns_by_restore_or_by_saying_it(memory, project):
    rule = memory.remember("Never use var").memory
    memory.forget(rule.id)
    assert memory.restore(rule.id).status == "active"
    memory.forget(rule.id)
    memory.observe("Never use var", project=project, session="s")
    assert [m.id for m in memory.memories()] == [rule.id]


def test_history_has_who_when_where_and_the_quote(memory, project, clock):
    with Engine(clock=clock, source="opencode") as host:
        host.conversation("ses_1", project=project).prompt("Fix the test, and never use var.")
    [event] = memory.history(memory.memories(project=project)[0].id)
    assert (event.source, event.at, event.session) == ("opencode", clock.now, "ses_1")
    assert event.quote == "Fix the test, and never use var."


def test_an_ambiguous_or_mistyped_id_changes_nothing(memory, home):
    memory.memories()
    sql(home, "INSERT INTO memory_units (id, summary) VALUES ('abcd1111', 'one'), ('abcd2222', 'two')")
    for action in (memory.forget, memory.pin, lambda id_: memory.edit(id_, text="three")):
        with pytest.raises(AmbiguousError, match=r"abcd1111  one\n  abcd2222  two"):
            action("abcd")
        with pytest.raises(NotFoundError, match="abcd1111"):
            action("abcd1112")
    assert [(m.text, m.pinned) for m in memory.memories()] == [("two", False), ("one", False)]


def test_purge_leaves_the_text_in_no_file(memory, home, project):
    memory.remember("Never use var")
    conversation = memory.conversation("s", project=project)
    said = "Never mention quokkaproject in commits, and always sign the tags."
    secret = next(o.memory for o in conversation.prompt(said).outcomes if "quokka" in o.memory.text)
    memory.edit(secret.id, text="Never mention quokkaproject or wombatproject")
    memory.context("quokkaproject", project=project, session="other")
    memory.sync()
    assert {"backups", "index"} <= {path.parent.name for path in files_holding(home, "quokka")}

    memory.forget(secret.id, purge=True)
    assert files_holding(home, "quokka") == files_holding(home, "wombat") == []
    turn = conversation.prompt("go on")
    assert "quokka" not in turn.standing + turn.addition
    assert "Never use var" in turn.standing
    with pytest.raises(NotFoundError):
        memory.restore(secret.id)


def test_purge_removes_the_text_from_the_history_of_what_it_replaced(memory, home, project):
    memory.observe("We deploy with Helm", project=project, session="a")
    [new] = memory.observe("Remember that we deploy with Quokkadeploy, not Helm", project=project, session="b")
    assert new.replaced
    memory.forget(new.memory.id, purge=True)
    assert files_holding(home, "quokka") == []


@pytest.mark.parametrize("exception", [PNPM, "Ask Ops which installer to run"])
def test_saying_the_global_rule_for_a_project_ends_its_exception(memory, project, exception):
    rule = memory.remember(NPM).memory
    memory.remember(exception, scope="project", project=project, replaces=rule.id, pin=True)
    outcome = memory.remember(NPM, scope="project", project=project)
    assert (outcome.memory.id, texts(outcome.replaced), outcome.memory.pinned) == (rule.id, [exception], False)
    assert texts(memory.context("hello", project=project, session="a").memories) == [NPM]
    memory.undo()
    assert texts(memory.context("hello", project=project, session="b").memories) == [exception]


def test_an_episode_that_is_asked_for_again_as_a_decision_lasts(memory, clock, project):
    memory.remember("We froze the public schema", kind="episodic", project=project)
    memory.remember("We froze the public schema", kind="decision", project=project)
    clock.advance(days=400)
    assert [kept.kind for kept in memory.memories(project=project)] == ["decision"]


def test_purge_reaches_the_quote_of_a_very_short_memory(memory, home, project):
    old = memory.remember("端口是5433", project=project).memory
    new = memory.remember("端口是7q88", project=project, replaces=old.id).memory
    memory.forget(new.id, purge=True)
    assert files_holding(home, "7q88") == []


def test_undo_after_a_purge_does_not_bring_back_a_doubt_about_the_purged(memory):
    kept = memory.remember(NPM, pin=True).memory
    [rival] = memory.observe(PNPM, session="s")
    assert memory.find(kept.id).rivals
    memory.forget(rival.memory.id, purge=True)
    memory.undo()
    assert memory.find(kept.id).rivals == ()


def test_purge_reaches_the_store_that_a_new_storage_location_left_behind(memory, user_home, monkeypatch):
    doomed = memory.remember("Never mention zebrafish").memory
    memory.remember(NPM)
    memory.sync()
    monkeypatch.setenv("TRUE_MEM_STORAGE_LOCATION", "opencode")
    memory.forget(doomed.id, purge=True)
    assert files_holding(user_home, "zebrafish") == []
    monkeypatch.delenv("TRUE_MEM_STORAGE_LOCATION")
    assert texts(memory.search("npm zebrafish")) == [NPM]


def test_a_memory_that_was_forgotten_first_can_be_purged_by_its_words(home):
    truemem("remember", "Never mention zebrafish")
    truemem("forget", "zebrafish")
    truemem("remember", "The zebrafish tank is upstairs")
    assert "several memories match" in truemem("forget", "--purge", "zebrafish", status=1).output
    truemem("forget", "--purge", "mention zebrafish")
    assert sql(home, "SELECT summary FROM memory_units") == [("The zebrafish tank is upstairs",)]


@pytest.mark.parametrize(("reworded", "rule_is_back"), [("Never use var", True), ("I prefer yarn over npm", False)])
def test_a_reworded_exception_sets_aside_only_what_it_still_contradicts(memory, project, reworded, rule_is_back):
    memory.remember(NPM)
    exception = memory.remember(PNPM, scope="project", project=project).memory
    memory.edit(exception.id, text=reworded)
    assert (NPM in texts(memory.context("hello", project=project, session="s").memories)) is rule_is_back


def test_an_exception_that_is_made_global_is_shown_as_a_conflict(memory, project):
    memory.remember(NPM)
    memory.edit(memory.remember(PNPM, scope="project", project=project).memory.id, scope="global")
    assert "may conflict" in memory.context("hello", project=project, session="s").standing


def test_an_outcome_and_why_name_the_rule_behind_a_merge_a_replacement_or_a_doubt(memory, project):
    memory.remember(NPM)
    repeat, change = memory.remember(f"{NPM}!"), memory.remember(PNPM)
    assert (repeat.action, change.action) == ("reinforced", "superseded")
    assert "" != repeat.reason != change.reason != ""
    assert memory.details(change.memory.id).reasons == [change.reason]
    assert memory.details(repeat.memory.id).reasons[-1] == change.reason
    old = memory.remember("The backend uses Jest", project=project).memory
    new = memory.remember("We use Vitest", project=project)
    assert (new.action, new.reason, [rival.id for rival in new.rivals]) == ("stored", "", [old.id])


def test_items_of_one_list_never_replace_each_other(memory, project):
    outcomes = memory.observe("Remember this:\n- we use npm\n- we use pnpm", project=project)
    assert [(outcome.action, len(outcome.rivals)) for outcome in outcomes] == [("stored", 0), ("stored", 1)]


def test_a_flag_in_another_case_is_another_statement(memory):
    assert [memory.remember(f"Never run git branch {flag}").action for flag in ("-d", "-D")] == ["stored", "stored"]
