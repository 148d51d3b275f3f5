"""Which projects a captured statement reaches."""

import pytest
from support.command_line import truemem
from support.stores import files_holding, repository, sql, texts

from truemem.errors import InputError, PausedError
from truemem.hosts.tools import call_tool

PNPM, NPM = "Always use pnpm.", "Always use npm."
#: No lexicon knows this tool, so nothing shows that the rule is general.
UNKNOWN = "Always use quillfmt for formatting."


@pytest.mark.parametrize(
    "message",
    [
        "Remember that in this repo we always use pnpm.",
        "For this client, always use British spelling.",
        "Never restart db7.corp.example without asking.",
    ],
)
def test_a_tied_rule_reaches_only_its_project(say, sent, project, blog, message):
    memory = say(message, project).memory
    assert (sent(project), sent(blog)) == ([memory.text], [])


def test_a_second_project_that_disagrees_gets_an_exception(say, sent, memory, project, blog, third):
    say(PNPM, project)
    outcome = say(NPM, blog)
    assert (outcome.action, outcome.memory.scope) == ("stored", "project")
    assert [sent(folder) for folder in (project, blog, third)] == [[PNPM], [NPM], [PNPM]]
    assert say(NPM, blog).memory.scope == "project"
    say(PNPM, blog)
    assert [sent(folder) for folder in (project, blog, third)] == [[PNPM]] * 3


def test_a_change_of_mind_where_it_was_said_replaces_the_rule_everywhere(say, sent, project, blog):
    say(PNPM, project)
    assert texts(say(NPM, project).replaced) == [PNPM]
    assert sent(blog) == [NPM]


def test_a_rule_that_two_projects_said_is_replaced_by_neither_alone(say, sent, project, blog):
    say(PNPM, project)
    say(PNPM, blog)
    say(NPM, project)
    assert (sent(project), sent(blog)) == ([NPM], [PNPM])


def test_saying_that_it_is_for_all_projects_replaces_the_rule_and_untied_exceptions(say, sent, project, blog, third):
    say(PNPM, project)
    say(NPM, blog)
    yarn = say("Remember this for all projects: always use yarn.", third).memory
    assert [sent(folder) for folder in (project, blog, third)] == [[yarn.text]] * 3


def test_a_later_global_rule_does_not_enter_a_project_that_has_said_otherwise(say, sent, memory, project, blog, third):
    memory.remember(NPM, scope="project", project=blog)
    say(PNPM, project)
    assert [sent(folder) for folder in (project, blog, third)] == [[PNPM], [NPM], [PNPM]]


def test_a_doubtful_rule_widens_when_a_second_project_says_it(say, sent, memory, project, blog, third):
    first = say(UNKNOWN, project).memory
    assert (say(UNKNOWN, project).memory.scope, sent(third)) == ("project", [])
    second = say(UNKNOWN, blog).memory
    assert (second.id, second.scope, sent(third)) == (first.id, "global", [UNKNOWN])
    memory.undo()
    assert (sent(project), sent(blog)) == ([UNKNOWN], [])


def test_neither_a_tied_rule_nor_a_nested_project_widens(say, sent, project, blog, third):
    for folder in (project, blog):
        say("In this repo, always use quillfmt.", folder)
    for folder in (project, repository(project / "vendor" / "lib")):
        say(UNKNOWN, folder)
    assert sent(third) == []


def test_a_request_through_the_api_keeps_the_scope_of_its_kind(memory, project):
    kept = memory.remember("Never deploy the orders service today", kind="constraint", project=project).memory
    assert (kept.scope, kept.paths, kept.until) == ("global", (), None)


def test_an_agent_that_names_no_scope_does_not_widen_what_the_user_tied(memory, sent, project, blog):
    conversation = memory.conversation("s", project=project)
    conversation.prompt("For this client, always use British spelling.")
    reply = call_tool(memory, conversation, "remember", {"text": "Always use British spelling"}).text
    assert "for this project" in reply
    assert sent(blog) == []


def test_an_agent_cannot_replace_another_projects_rule(say, sent, memory, project, blog):
    rule = say(PNPM, project).memory
    conversation = memory.conversation("s", project=blog)
    conversation.prompt(NPM)
    call_tool(memory, conversation, "remember", {"text": NPM, "scope": "global", "replaces": rule.id})
    assert (sent(project), sent(blog)) == ([PNPM], [NPM])


def test_a_pause_covers_a_repository_nested_in_the_folder(memory, project):
    nested = repository(project / "clients" / "acme")
    memory.pause(project)
    assert memory.observe("Never use var", project=nested, session="s") == []
    with pytest.raises(PausedError, match="every folder below"):
        memory.remember("Never use var", project=nested / "src")
    memory.resume(nested)
    assert memory.paused(nested)
    memory.resume(project)
    assert memory.observe("Never use var", project=nested, session="s")


def test_nothing_said_below_an_isolated_folder_leaves_it(say, sent, memory, project, blog):
    nested = repository(project / "acme")
    say(PNPM, blog)
    say(UNKNOWN, blog)
    truemem("isolate", "--project", project)
    for message in ("Never use var.", "Remember this for all projects: never use eval.", UNKNOWN):
        assert say(message, nested).memory.scope == "project"
    rule = memory.remember("Never use goto", scope="global", project=nested).memory
    with pytest.raises(InputError, match="isolated"):
        memory.edit(rule.id, scope="global")
    say("The Falcon merger is next. Always use pnpm.", nested)
    memory.notes.write("Servers", "db7", "Where things run", scope="global", project=nested)
    assert sent(blog) == [PNPM, UNKNOWN]
    assert PNPM in sent(nested)
    assert memory.notes.list(project=blog) == []
    for arguments in (("--project", blog), ("--all", "--format", "markdown")):
        exported = truemem("export", *arguments).stdout
        assert PNPM in exported
        assert not any(word in exported for word in ("goto", "Falcon", "acme"))
    assert "isolated" in truemem("export").stderr
    assert "still isolated" in truemem("isolate", "--off", "--project", nested).stderr
    truemem("isolate", "--off", "--project", project)
    assert say("Never use tabs.", nested).memory.scope == "global"


def test_isolating_tells_of_what_has_already_left(say, project):
    say(PNPM, project)
    assert "review --global" in truemem("isolate", "--project", project).stderr
    assert PNPM in truemem("review", "--global").stdout


def test_only_deliberate_changes_are_operations_and_a_purge_leaves_no_text(memory, home, clock, project):
    def operations():
        return dict(sql(home, "SELECT field, clock FROM operations"))

    rule = memory.remember("The codename is Falcon", project=project, until="tomorrow").memory
    first = operations()
    memory.context("what is the codename?", project=project, session="s")
    clock.advance(days=3)
    memory.sync()
    assert operations() == first
    clock.advance(days=-30)
    memory.edit(rule.id, paths=["src"])
    assert operations()["paths"] > first["created"]
    memory.forget(rule.id, purge=True)
    assert (list(operations()), files_holding(home, "Falcon")) == (["purged"], [])
