"""`truemem sync`: what travels, and what happens when things go wrong."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.command_line import stored, truemem
from support.hostrig import Host
from support.model_server import ModelServer
from support.plugin import PATIENT, edit_manifest, eventually
from support.stores import files_holding, git, insert_rows, repository

from truemem.errors import RemoteError
from truemem.hosts.opencode.host import OpenCode
from truemem.sync.remotes.base import RemoteItem
from truemem.sync.remotes.git import GitRemote
from truemem.sync.remotes.postgres import PostgresRemote
from truemem.text.addresses import is_postgres, without_password

RULE, FACT = "Never push to main.", "We decided to use SQLite."


@pytest.fixture
def address(remote_address):
    return remote_address


@pytest.fixture
def remote(address, tmp_path):
    """The remote as a third program sees it."""
    device = "f" * 16
    opened = PostgresRemote(address, device) if is_postgres(address) else None
    with closing(opened or GitRemote(address, device, tmp_path / "mirror", may_prompt=False)) as opened:
        yield opened


def text_on(remote):
    return "".join(item.text for item in remote.fetch("").items)


def test_a_new_machine_needs_one_command_and_finds_its_clone(address, switch_to, tmp_path, monkeypatch):
    assert "truemem sync ADDRESS" in truemem("sync", status=1).stderr
    truemem("remember", FACT, "--project", repository(tmp_path / "desk" / "shop", "https://example.com/team/shop"))
    truemem("remember", RULE)
    assert "Sent     2 memories" in truemem("sync", address).stdout
    shutil.rmtree(tmp_path / "desk")
    switch_to("laptop")
    assert "Received 2 new memories\n  Sent     nothing" in truemem("sync", address).stdout
    assert set(stored(project=repository(tmp_path / "code", "git@example.com:team/shop.git"))) == {RULE, FACT}
    again = json.loads(truemem("sync", "--json").stdout)
    assert not any({**again["received"], "sent": any(again["sent"].values())}.values())
    assert truemem("doctor").stdout.count("last synced") == 2
    assert "nothing to undo" in truemem("undo", status=1).stderr


def test_candidates_isolated_and_paused_projects_stay_at_home_until_they_are_opened(desk, remote, address, tmp_path):
    for name in ("isolated", "paused"):
        (tmp_path / name).mkdir()
        desk.remember(f"We decided to keep the {name} plan.", project=tmp_path / name)
        desk.notes.write("Plan", f"A note of the {name} plan.", "a plan", project=tmp_path / name, scope="project")
    desk.remember(RULE, project=tmp_path / "isolated")
    for text in ("I don't like fat handlers.", "I don't like long names."):
        [outcome] = desk.observe(text, project=tmp_path, session=text)
    desk.forget(outcome.memory.id)
    [outcome] = desk.observe("I don't like deep nesting.", project=tmp_path, session="s")
    desk.accept(outcome.memory.id)
    desk.undo()
    desk.isolate(tmp_path / "isolated")
    desk.pause(tmp_path / "paused")
    desk.sync_with(address)
    assert RULE in text_on(remote)
    assert [
        word for word in ("plan", "/isolated", "/paused", "like") if word in text_on(remote).replace(str(tmp_path), "")
    ] == []
    desk.isolate(tmp_path / "isolated", on=False)
    desk.resume(tmp_path / "paused")
    desk.sync_with(address)
    assert all(f"{way} the {name} plan" in text_on(remote) for name in ("isolated", "paused") for way in ("keep", "of"))


def test_a_purge_clears_the_remote_of_the_text_and_of_quotes_of_it(desk, laptop, remote, address, project):
    desk.observe("I prefer tabs, and we decided to use Falcon.", project=project, session="s")
    secret = next(record for record in desk.all().values() if "Falcon" in record.text)
    [other] = set(desk.all()) - {secret.id}
    for each in (desk, laptop):
        each.sync_with(address)
    for memory_id in (secret.id, other):
        laptop.pin(memory_id)
    laptop.sync_with(address)
    desk.forget(secret.id, purge=True)
    desk.sync_with(address)
    assert "Falcon" not in text_on(remote)
    if not is_postgres(address):
        assert b"Falcon" not in subprocess.check_output(
            ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=address
        )
    laptop.sync_with(address)
    assert desk.state() == laptop.state()
    assert desk.find(other).pinned and "Falcon" not in text_on(remote)


def test_a_copied_home_loses_and_doubles_nothing(desk, machine, address):
    rule = desk.remember(RULE).memory.id
    desk.sync_with(address)
    desk.remember("Said before the copy.")
    desk.close()
    shutil.copytree(desk.folder, desk.folder.with_name("copy"))
    copy = machine("copy")
    desk.remember("Always use tabs."), desk.pin(rule)
    copy.remember("I like short answers."), copy.edit(rule, text="Never push to trunk.")
    for each in (desk, copy, desk, new := machine("new")):
        each.sync_with(address)
    assert desk.state() == copy.state() == new.state()
    assert len(desk.active()) == 4 and (desk.find(rule).text, desk.find(rule).pinned) == ("Never push to trunk.", True)


def test_it_works_offline_and_fills_a_remote_that_was_emptied(desk, laptop, git_remote, tmp_path):
    desk.remember(RULE)
    desk.sync_with(git_remote)
    shutil.rmtree(git_remote)
    desk.remember(FACT, scope="global")
    with pytest.raises(RemoteError):
        desk.sync_with(git_remote)
    git(tmp_path, "init", "--bare", git_remote)
    for each in (desk, laptop):
        each.sync_with(git_remote)
    assert laptop.active() == [RULE, FACT]


_KILLED = """
import os, sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from support.machines import Machine
left = int(sys.argv[4])
def count(frame, event, _):
    global left
    if frame.f_code.co_name in ("transaction", "push", "fetch", "_run", "write_atomically"):
        left -= 1
        if left == 0:
            os._exit(9)
machine = Machine(Path(sys.argv[2]))
sys.settrace(count)
machine.sync_with(sys.argv[3])
"""


def test_a_sync_that_is_killed_at_each_step_in_turn_loses_and_doubles_nothing(desk, laptop, machine, address, request):
    doomed = desk.remember("The codename is Falcon.", scope="global").memory.id
    for each in (desk, laptop):
        each.sync_with(address)
    desk.forget(doomed, purge=True)
    for each in (desk, laptop):
        each.remember(RULE), each.remember(f"The {each.folder.name} is grey.", scope="global")
        each.notes.write("Deploys", f"From the {each.folder.name}.", "how we deploy")
    desk.sync_with(address)
    words = [sys.executable, "-c", _KILLED, Path(__file__).parents[1], laptop.folder, address]
    steps = range(1, 500, 1 if request.config.getoption("--long") else 5)
    kills = next(step for step in steps if subprocess.run([*words, str(step)]).returncode == 0)
    assert kills > 10
    for each in (desk, laptop, new := machine("new")):
        each.sync_with(address)
    assert desk.state() == laptop.state() == new.state()
    assert desk.active() == [RULE, "The desk is grey.", "The laptop is grey."]
    assert len(desk.note_texts()) == 2 and desk.note_texts() == laptop.note_texts() == new.note_texts()
    assert files_holding(laptop.folder, "Falcon") == []


def planted(remote, desk, address, old, new):
    desk.remember(RULE)
    desk.notes.write("Deploys", "Use the blue cluster.", "how we deploy")
    desk.sync_with(address)
    fetched = remote.fetch("")
    remote.push(
        fetched.cursor, [RemoteItem(key, text.replace(old, new)) for key, text in fetched.items if old in text], ()
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (RULE, "x" * 2001, "2000"),
        ('"kind"', '"colour":1,"kind"', "colour"),
        ('{"type":"memory"', "{{", "JSON"),
        ("deploys.md", "../../escape.md", "cannot be a note's file"),
    ],
    ids=["too long", "unknown field", "not JSON", "a path"],
)
def test_a_damaged_remote_is_refused_with_its_cause(desk, remote, address, old, new, cause):
    planted(remote, desk, address, old, new)
    truemem("config", "set", "remote", address)
    assert cause in truemem("sync", status=1).stderr
    assert stored() == {}
    assert cause in truemem("doctor").stdout


@pytest.mark.parametrize("old", [RULE, "Use the blue cluster."])
def test_what_arrives_is_redacted(desk, laptop, remote, address, old):
    planted(remote, desk, address, old, "The password is hunter2hunter2")
    laptop.sync_with(address)
    assert [path for path in files_holding(laptop.folder, "hunter2") if "mirror.git" not in path.parts] == []


def test_a_row_that_others_would_refuse_stays_at_home(desk, laptop, git_remote):
    desk.remember(RULE)
    desk.sync_with(git_remote)
    insert_rows(desk.config.home, ["x" * 3000, "A row of the shell"])
    [warning] = desk.sync_with(git_remote).warnings
    laptop.sync_with(git_remote)
    assert "stays on this machine" in warning
    assert laptop.active() == ["A row of the shell", RULE]


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ("postgresql://me:s3:c@ret@db/memory", "postgresql://me@db/memory"),
        ("postgresql://db:5433/memory?password=x&sslmode=require", "postgresql://db:5433/memory?sslmode=require"),
        (f"https://{'t' * 40}@example.com/me/memory.git", "https://example.com/me/memory.git"),
        ("git@example.com:me/memory.git", "git@example.com:me/memory.git"),
        ("ssh://git@example.com:22/me/memory.git", "ssh://git@example.com:22/me/memory.git"),
    ],
)
def test_a_password_is_found_wherever_an_address_has_it(given, plain):
    assert without_password(given) == plain


@pytest.mark.parametrize("remote_address", ["postgres"], indirect=True)
def test_no_password_is_written_or_shown(address, user_home):
    secret = f"{address}&password=Zx81kQ0pLmN4"
    shown = truemem("sync", secret).output + truemem("config", "set", "remote", secret, status=1).output
    for command in ("config", "doctor", "sync"):
        shown += truemem(command, env={"TRUE_MEM_REMOTE": secret}).output
    assert "without its password" in shown and "Zx81" not in shown
    assert files_holding(user_home, "Zx81kQ0pLmN4") == []


@pytest.mark.opencode
@pytest.mark.skipif(os.name != "posix", reason="the rig runs on POSIX systems only")
def test_opencode_syncs_in_the_background(laptop, git_remote, user_home):
    truemem("sync", git_remote)
    laptop.remember("I like short answers.")
    laptop.sync_with(git_remote)
    with ModelServer() as model:
        host = Host(1, model, user_home)
        OpenCode().install()
        edit_manifest(deadlines=PATIENT)
        host.run(RULE, host.project("shop"))
    eventually(lambda: laptop.sync_with(git_remote) and RULE in laptop.active(), "the rule to reach the laptop")
    assert "I like short answers." in stored()
