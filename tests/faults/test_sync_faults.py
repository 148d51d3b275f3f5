"""Syncs that race, die or meet a full disk. The machines still end as if nothing had happened."""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from support import remotes
from support.command_line import truemem
from support.interruptions import FAULTS, Trial
from support.postgres import run_sql
from support.stores import files_holding
from support.transcripts import claude_code

from truemem.errors import RemoteError
from truemem.hosts.archiving import catch_up
from truemem.hosts.registry import all_hosts
from truemem.notes import writing
from truemem.notes.folder import Folder
from truemem.sync import exchange
from truemem.sync.remotes.git import GitRemote
from truemem.sync.remotes.postgres import PostgresRemote
from truemem.sync.status import sync_status
from truemem.text.addresses import is_postgres

remote_address = remotes.remote_address
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")

RULE, SECRET = "Never push to main.", "The codename is Falcon."
NPM, PNPM = "I prefer npm over pnpm.", "I prefer pnpm over npm."
SYNC = """
    from pathlib import Path
    folder = Path(sys.argv[1])
    try:
        with Engine(folder / "home", notes_home=folder / "config") as engine:
            engine.sync_with(sys.argv[2])
    except TrueMemError as error:
        sys.exit(str(error))
"""


@pytest.fixture
def trial_of(child, long):
    """A trial of one machine's sync. The others are put back each time too."""

    def make(address, syncing, *others):
        folders, tables = [each.folder for each in (syncing, *others)], []
        for each in (syncing, *others):
            each.close()
        if is_postgres(address):
            tables = ["remote", "pushes", "items"]
        else:
            folders.append(Path(address))
        for table in tables:
            run_sql(address, f"CREATE TABLE saved_{table} AS TABLE truemem.{table}")

        def restore():
            for table in tables:
                run_sql(address, f"TRUNCATE truemem.{table}; INSERT INTO truemem.{table} TABLE saved_{table}")

        return Trial(child, long, folders, SYNC, syncing.folder, address, restore=restore)

    return make


def sync(address, *machines):
    for each in machines:
        each.sync_with(address)


def outcome(machine):
    """What a machine holds, without the times at which it synced. It is then closed."""
    memories = {
        id_: (fields, sorted(action for _, action, _ in events)) for id_, (fields, events) in machine.state().items()
    }
    notes = {note.name: (note.summary, note.pinned) for note in machine.notes.list()}
    with machine:
        return memories, notes, machine.note_texts()


def holds(place, word):
    """Whether a remote or a mirror has a word anywhere, in use or not."""
    if is_postgres(str(place)):
        return word in str(run_sql(place, "SELECT text FROM truemem.items"))
    command = ["git", f"--git-dir={place}", "cat-file", "--batch-all-objects", "--batch"]
    return word.encode() in subprocess.check_output(command)


def hook(remote, name, body):
    path = Path(remote, "hooks", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return path


def date_files(remote, from_now, pattern="*"):
    for path in () if is_postgres(remote) else Path(remote).rglob(pattern):
        os.utime(path, (time.time() + from_now.total_seconds(),) * 2)


def archive_the_secret(machine, project, monkeypatch):
    """The archive is switched off again, so that no later run over the histories clears it."""
    claude_code(project, "s1", SECRET)
    with monkeypatch.context() as patch:
        patch.setenv("TRUE_MEM_ARCHIVE", "1")
        assert catch_up(machine, all_hosts(), wait=0)[0] == 1


def test_an_interrupted_sync_ends_as_an_undisturbed_one(desk, laptop, remote_address, trial_of):
    rule = desk.remember(RULE).memory.id
    sync(remote_address, desk, laptop)
    desk.remember(NPM), desk.pin(rule), laptop.remember(PNPM), laptop.edit(rule, text="Never push to trunk.")
    for each in (desk, laptop):
        each.remember("Always use tabs."), each.remember(f"The {each.folder.name} is grey.", scope="global")
        each.notes.write("Deploys", f"From the {each.folder.name}.", "how we deploy")
    sync(remote_address, desk)
    trial = trial_of(remote_address, laptop, desk)
    sync(remote_address, desk)
    assert len(desk.active()) == 5 and PNPM in desk.active() and len(desk.note_texts()) == 2
    expected = outcome(desk)
    for fault in FAULTS:
        for _ in trial.interruptions(fault, quick=1):
            sync(remote_address, laptop, desk)
            assert outcome(laptop) == outcome(desk) == expected


@pytest.mark.parametrize("change", ["removed", "rewritten"])
def test_a_note_that_was_half_taken_in_is_no_edit_of_this_machines(desk, laptop, git_remote, trial_of, change):
    desk.notes.write("Deploys", "Use the blue cluster.", "blue")
    sync(git_remote, desk, laptop)
    if change == "removed":
        desk.notes.remove("Deploys")
    else:
        desk.notes.write("Deploys", "Use the green cluster.", "green", mode="replace")
    sync(git_remote, desk)
    trial = trial_of(git_remote, laptop, desk)
    for _ in trial.interruptions("kill", quick=3, among=f"os.rename {laptop.folder / 'config'}"):
        if change == "rewritten":
            desk.notes.write("Deploys", "Use the red cluster.", "red", mode="replace")
            sync(git_remote, desk)
        expected = outcome(desk)
        sync(git_remote, laptop)
        assert outcome(laptop) == expected


@pytest.mark.parametrize("purged_on", ["laptop", "desk"])
def test_a_purge_leaves_the_remote_and_the_archive_though_its_sync_is_interrupted(
    desk, laptop, remote_address, trial_of, project, monkeypatch, long, purged_on
):
    if not long and is_postgres(remote_address) == (purged_on == "desk"):
        pytest.skip("needs --long")
    desk.remember(RULE)
    secret = desk.remember(SECRET, scope="global").memory.id
    sync(remote_address, desk, laptop)
    archive_the_secret(laptop, project, monkeypatch)
    (laptop if purged_on == "laptop" else desk).forget(secret, purge=True)
    sync(remote_address, desk)
    trial = trial_of(remote_address, laptop)
    for fault in FAULTS:
        among = "" if long or purged_on == "laptop" else "archive"
        for _ in trial.interruptions(fault, quick=1, among=among):
            # The limit on files kills a git outright, and its locks hold until they are old.
            date_files(remote_address, timedelta(hours=-1), "*.lock")
            sync(remote_address, laptop)
            assert laptop.active() == [RULE]
            laptop.close()
            assert files_holding(laptop.folder, "Falcon") == []
            assert not any(holds(place, "Falcon") for place in (remote_address, *laptop.folder.rglob("mirror.git")))


def test_a_damaged_archive_does_not_keep_a_purge_from_the_remote(desk, laptop, git_remote, project, monkeypatch):
    secret = desk.remember(SECRET, scope="global").memory.id
    sync(git_remote, desk, laptop)
    archive_the_secret(laptop, project, monkeypatch)
    (laptop.config.home / "archive.db").write_bytes(b"garbage " * 2000)
    desk.forget(secret, purge=True)
    sync(git_remote, desk)
    laptop.remember(RULE)
    assert "may remain in the archive" in laptop.sync_with(git_remote).warnings[0]
    assert holds(git_remote, RULE)


def test_machines_that_write_and_sync_at_once_end_equal(child, machine, remote_address, long):
    code = """
        from pathlib import Path
        folder, name = Path(sys.argv[1]), sys.argv[3]
        with Engine(folder / "home", notes_home=folder / "config") as engine:
            engine.open()
            print("ready")
            sys.stdin.readline()
            for n in range(int(sys.argv[4])):
                engine.remember(f"service {name}x{n} listens on port {7000 + n}", scope="global")
                engine.remember("Never push to main.")
                engine.notes.write(f"Log of {name}", f"Line {n}.", "a log")
                engine.sync_with(sys.argv[2], wait=200)
    """
    rounds, (desk, laptop) = 10 if long else 2, (machine("desk"), machine("laptop"))
    writers = [child(code, each.folder, remote_address, f"w{n}", rounds) for n, each in enumerate((desk, desk, laptop))]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    for writer in writers:
        complaint = writer.communicate()[1]
        assert writer.returncode == 0, complaint
    sync(remote_address, desk, laptop, desk)
    assert len(desk.active()) == 3 * rounds + 1
    assert [text.count("Line") for text in desk.note_texts().values()] == [rounds] * 3
    assert outcome(desk) == outcome(laptop)


def meanwhile(monkeypatch, owner, name, action):
    """Have something happen just before the next call of a function."""
    original = getattr(owner, name)

    def once(*arguments):
        monkeypatch.setattr(owner, name, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(owner, name, once)


def test_statements_that_cross_on_their_way_are_still_compared(desk, laptop, remote_address, monkeypatch):
    desk.remember(NPM), laptop.remember(PNPM)
    kind = PostgresRemote if is_postgres(remote_address) else GitRemote
    meanwhile(monkeypatch, kind, "push", lambda: sync(remote_address, desk))
    assert laptop.sync_with(remote_address).sent_memories
    sync(remote_address, desk)
    assert desk.active() == laptop.active() == [PNPM]


def test_what_is_said_or_purged_in_the_middle_of_a_merge_holds(desk, laptop, machine, git_remote, monkeypatch):
    secret = desk.remember(SECRET, scope="global").memory.id
    sync(git_remote, desk, laptop)
    desk.pin(secret), desk.remember(NPM)
    sync(git_remote, desk)
    same_home = machine("laptop")
    meanwhile(
        monkeypatch, exchange, "_in_turns", lambda: (same_home.remember(PNPM), same_home.forget(secret, purge=True))
    )
    sync(git_remote, laptop)
    assert laptop.active() == [PNPM]
    assert not holds(git_remote, "Falcon")


def test_a_note_that_an_export_sees_first_is_still_sent(desk, laptop, machine, git_remote, monkeypatch):
    desk.notes.write("Deploys", "Use the blue cluster.", "how we deploy")
    same_home = machine("desk")

    def write_and_export():
        for name in ("Deploys", "Releases"):
            same_home.notes.write(name, "On Fridays.", "when")
        same_home.export(None, None, markdown=False)

    meanwhile(monkeypatch, GitRemote, "fetch", write_and_export)
    sync(git_remote, desk, desk, laptop)
    assert laptop.note_texts() == desk.note_texts()


def test_a_note_that_is_being_written_is_not_sent_with_its_old_date(desk, laptop, machine, git_remote, monkeypatch):
    desk.notes.write("Deploys", "Use the blue cluster.", "how we deploy")
    sync(git_remote, desk)
    writer, is_half_written, may_go_on = machine("desk"), threading.Event(), threading.Event()
    writer.skew = timedelta(minutes=5)
    meanwhile(monkeypatch, writing, "save_index", lambda: (is_half_written.set(), may_go_on.wait()))
    with ThreadPoolExecutor() as pool:
        written = pool.submit(writer.notes.write, "Deploys", "On Fridays.", "how we deploy")
        is_half_written.wait(60)
        meanwhile(monkeypatch, Folder, "locked", may_go_on.set)
        try:
            sync(git_remote, desk)
        finally:
            may_go_on.set()
        written.result()
    sync(git_remote, desk, laptop)
    assert laptop.note_texts() == desk.note_texts()


def test_a_clock_that_was_a_year_ahead_stops_no_change_and_no_purge(desk, laptop, remote_address):
    desk.skew = timedelta(days=365)
    rule, secret = desk.remember(RULE).memory.id, desk.remember(SECRET, scope="global").memory.id
    desk.notes.write("Deploys", "Use the blue cluster.", "blue")
    sync(remote_address, desk, laptop)
    date_files(remote_address, desk.skew)
    desk.skew = timedelta()
    laptop.edit(rule, text="Never push to trunk."), desk.forget(secret, purge=True), desk.remember(PNPM)
    laptop.notes.write("Deploys", "Use the green cluster.", "green", mode="replace")
    sync(remote_address, laptop, desk, laptop)
    assert desk.active() == laptop.active() == [PNPM, "Never push to trunk."]
    assert [note.summary for note in desk.notes.list()] == ["green"]
    assert not holds(remote_address, "Falcon")
    with laptop.read() as op:
        assert all(device.synced_at <= op.now for device in sync_status(op).devices.values())


def test_an_address_is_remembered_though_the_environment_names_it_too(git_remote, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TRUE_MEM_REMOTE", git_remote)
        assert truemem("sync", git_remote).stderr == ""
    assert git_remote in truemem("sync").stdout


@posix_only
def test_the_lock_of_a_git_that_was_killed_on_the_remote_is_broken_once_it_is_old(desk, laptop, git_remote):
    desk.remember(RULE)
    killer = hook(git_remote, "reference-transaction", "kill -9 $PPID")
    with pytest.raises(RemoteError):
        desk.sync_with(git_remote)
    killer.unlink()
    with pytest.raises(RemoteError, match=r"\.lock"):
        desk.sync_with(git_remote)
    (others := Path(git_remote, "refs", "heads", "main.lock")).touch()
    date_files(git_remote, timedelta(hours=-1))
    sync(git_remote, desk, laptop)
    assert laptop.active() == [RULE]
    assert others.exists()


@pytest.mark.parametrize("leftover", ["gc.pid.lock", "packed-refs.lock", "keep"])
def test_what_a_killed_git_left_on_the_remote_only_delays_an_erasure(desk, git_remote, leftover):
    secret = desk.remember(SECRET, scope="global").memory.id
    sync(git_remote, desk)
    if leftover != "keep":
        Path(git_remote, leftover).touch()
    else:
        subprocess.run(["git", f"--git-dir={git_remote}", "repack", "-adq"], check=True)
        [pack] = Path(git_remote).rglob("*.pack")
        pack.with_suffix(".keep").write_text("receive-pack 4321 on desk\n")
    desk.forget(secret, purge=True)
    assert "may remain" in desk.sync_with(git_remote).warnings[0]
    date_files(git_remote, timedelta(hours=-1))
    assert desk.sync_with(git_remote).warnings == []
    assert not holds(git_remote, "Falcon")


@posix_only
@pytest.mark.parametrize("full", ["remote", "mirror"])
def test_a_full_disk_under_git_is_reported_and_only_delays(desk, laptop, git_remote, tmp_path, monkeypatch, full):
    desk.remember(RULE), laptop.remember(PNPM)
    sync(git_remote, laptop)
    real = subprocess.check_output("command -v git", shell=True, text=True).strip()
    writers = "*' push '*" if full == "remote" else "*' fetch '* | *' fast-import '*"
    git = hook(tmp_path, "git", f"case \"$*\" in {writers}) trap '' XFSZ; ulimit -f 0;; esac\nexec '{real}' \"$@\"")
    with monkeypatch.context() as patch, pytest.raises(RemoteError, match="File too large"):
        patch.setenv("PATH", str(git.parent), prepend=os.pathsep)
        desk.sync_with(git_remote)
    sync(git_remote, desk, laptop)
    assert desk.active() == laptop.active() == [PNPM, RULE]


@pytest.mark.parametrize("remote_address", ["postgres"], indirect=True)
def test_a_full_disk_under_postgres_is_reported_and_only_delays(desk, laptop, remote_address):
    secret = desk.remember(SECRET, scope="global").memory.id
    sync(remote_address, desk)
    desk.forget(secret, purge=True), desk.remember(RULE)
    run_sql(
        remote_address,
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE 'No space left on device' USING ERRCODE = 'disk_full'; END $$;"
        "CREATE TRIGGER no_space AFTER INSERT ON truemem.pushes EXECUTE FUNCTION fail()",
    )
    with pytest.raises(RemoteError, match="No space left"):
        desk.sync_with(remote_address)
    run_sql(remote_address, "DROP FUNCTION fail CASCADE")
    sync(remote_address, desk, laptop)
    assert laptop.active() == [RULE]
    assert not holds(remote_address, "Falcon")
