"""`share` and `unshare`, with real git."""

import os

import pytest
from support.command_line import stored, truemem
from support.stores import git, repository, sql

from truemem.engine import Engine
from truemem.errors import InputError
from truemem.models import Author, Status

RULE = "Never edit generated code"


def commit(repo):
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Share")


def test_a_rule_reaches_a_team_mate_and_comes_back_as_it_was(memory, repo, own, file, tmp_path):
    mine = own(RULE, paths=["gen/**"], commands=["make gen"], until="2099-03-05", pin=True)
    assert "has no pin" in truemem("share", mine.id[:4]).output
    assert file.read_text().endswith(f"- {RULE} (paths: `gen/**`; commands: `make gen`; until: 2099-03-05)\n")
    assert stored() == {}
    commit(repo)
    git(tmp_path, "clone", "-q", repo, "clone")
    with Engine(tmp_path / "mate") as mate:
        [item] = mate.memories(project=tmp_path / "clone")
    assert (item.text, item.author, item.paths, item.commands) == (RULE, Author.TEAM, mine.paths, mine.commands)
    assert sql(tmp_path / "mate", "SELECT * FROM memory_units") == []

    truemem("unshare", item.id[:8])
    [back] = memory.memories(project=repo)
    assert (back.id, back.pinned, back.author) == (mine.id, True, Author.USER)
    assert RULE not in file.read_text()


def test_unsharing_a_team_mates_item_replaces_nothing(memory, repo, own, write, file):
    own("We use npm")
    write("- We no longer use npm (kind: decision)\n" * 2)
    [item] = [each for each in memory.memories(project=repo) if each.author is Author.TEAM]
    assert memory.unshare(item.id, project=repo).author is Author.USER
    assert stored().keys() == {"We use npm", "We no longer use npm"}
    assert file.read_text() == ""


@pytest.mark.parametrize("exists", [False, True], ids=["both create the file", "the file exists"])
@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_two_branches_that_each_add_a_rule_merge(memory, repo, own, exists, how):
    rules = ["To release:\n```\nmake dist\n```", "To test:\n```\nmake check\n```"]
    if exists:
        memory.share(own("Add a test for each fix").id, project=repo)
        commit(repo)
    for branch, rule in zip("ab", rules, strict=True):
        git(repo, "switch", "-qc", branch, "main")
        memory.share(own(rule).id, project=repo)
        commit(repo)
    git(repo, how, "a")
    assert sorted(item.text for item in memory.memories(project=repo))[exists:] == rules
    assert memory.team_problems(repo) == []


def test_each_checkout_has_its_own_file_and_a_shared_memory_can_be_restored(memory, repo, own, block, tmp_path):
    worktree = tmp_path / "feature"
    git(repo, "worktree", "add", "-q", worktree)
    (worktree / "web").mkdir()
    mine = own(RULE)
    memory.share(mine.id, project=worktree / "web")
    assert RULE in block(worktree)
    assert RULE not in block(repo)
    assert "shared in .truemem/memory.md" in truemem("why", mine.id).output
    memory.restore(mine.id)
    assert block(repo).count(RULE) == block(worktree).count(RULE) == 1


def test_what_must_not_be_shared(memory, repo, own, file, tmp_path):
    other = repository(tmp_path / "blog")
    refused = {
        "all your projects": memory.remember("Never use var"),
        "another project": memory.remember("We use Hugo", project=other),
        "secret": memory.remember("The staging password is Zx81!kq0Pw", project=repo, scope="project"),
        "personal data": memory.remember("Call Ana on +44 7911 123456", project=repo, scope="project"),
        "not active": memory.remember("We freeze", project=repo, scope="project", until="2020-01-01"),
    }
    for cause, outcome in refused.items():
        assert cause in truemem("share", outcome.memory.id, status=1).output
    assert "is not in" in truemem("unshare", own(RULE).id, status=1).output
    assert not file.parent.exists()


def test_a_share_that_fails_loses_nothing_and_can_be_repeated(memory, repo, own, file, home, block):
    mine = own(RULE)
    file.parent.write_text("not a folder")
    assert "cannot write" in truemem("share", mine.id, status=1).output
    file.parent.unlink()
    sql(home, "CREATE TRIGGER full BEFORE UPDATE OF status ON memory_units BEGIN SELECT RAISE(ABORT, 'full'); END")
    truemem("share", mine.id, status=1)
    assert memory.find(mine.id).status is Status.ACTIVE
    assert block().count(RULE) == 1
    sql(home, "DROP TRIGGER full")
    truemem("share", mine.id)
    assert file.read_text().count(RULE) == 1


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
@pytest.mark.parametrize("linked", ["file", "missing file", "folder"])
def test_no_link_is_followed(memory, repo, own, file, block, tmp_path, linked):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "memory.md").write_text("- Private diary\n")
    if linked == "folder":
        file.parent.symlink_to(outside)
    else:
        file.parent.mkdir()
        file.symlink_to(outside / ("memory.md" if linked == "file" else "new.md"))
    with pytest.raises(InputError, match="symbolic link"):
        memory.share(own(RULE).id, project=repo)
    assert "diary" not in block()
    assert [path.read_text() for path in outside.iterdir()] == ["- Private diary\n"]
