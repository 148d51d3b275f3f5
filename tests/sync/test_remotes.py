"""What both remotes promise, and what is particular to each, with real git and a real PostgreSQL server."""

import base64
import os
import shutil
import subprocess
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psycopg
import pytest
from support import remotes
from support.postgres import postgres_address, run_sql

from truemem.errors import RemoteError
from truemem.sync.remotes import git, postgres
from truemem.sync.remotes.base import MAX_ITEM_BYTES, RemoteItem

remote_address = remotes.remote_address
only_git = pytest.mark.parametrize("remote_address", ["git"], indirect=True)
only_postgres = pytest.mark.parametrize("remote_address", ["postgres"], indirect=True)
posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell script")


def key(number):
    return f"memories/{number:016x}"


def item(number, text="text"):
    return RemoteItem(key(number), f'"{text}"\n')


class Device:
    """A remote with its cursor, and all that it has fetched."""

    def __init__(self, address, name, folder):
        self.folder, self.cursor, self.seen = folder, "", set()
        if is_postgres(address):
            self.remote = postgres.PostgresRemote(address, name)
        else:
            self.remote = git.GitRemote(address, name, folder, may_prompt=False)

    def fetch(self):
        fetched = self.remote.fetch(self.cursor)
        self.cursor = fetched.cursor
        self.seen |= set(fetched.items)
        return fetched

    def push(self, *items, erase=()):
        cursor = self.remote.push(self.cursor, items, erase)
        self.cursor = cursor or self.cursor
        return cursor

    def sync(self, *items, erase=()):
        for _ in range(50):
            self.fetch()
            if self.push(*items, erase=erase):
                return self
        pytest.fail("the push was overtaken every time")


@pytest.fixture
def device(remote_address, tmp_path):
    made = []

    def make(name="new", address=remote_address):
        made.append(Device(address, name, tmp_path / f"device{len(made)}"))
        return made[-1]

    yield make
    for each in made:
        each.remote.close()


def is_postgres(address):
    return address.startswith("postgresql://")


def run_git(repository, *arguments, given=None):
    command = ["git", f"--git-dir={repository}", *arguments]
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def commit(repository, branch, path, data):
    """Write a file on a branch, as another program would."""
    script = f"commit refs/heads/{branch}\ncommitter A <a@localhost> 1 +0000\ndata 0\n"
    if run_git(repository, "branch", "--list", branch):
        script += f"from refs/heads/{branch}^0\n"
    script += f"M 100644 inline {path}\ndata {len(data)}\n"
    run_git(repository, "fast-import", given=script.encode() + data)


def objects(repository):
    return run_git(repository, "cat-file", "--batch-all-objects", "--batch")


def contents(address):
    if is_postgres(address):
        return repr(run_sql(address, "SELECT * FROM truemem.items ORDER BY seq")).encode()
    return objects(address)


def back_up(address):
    """Returns a function that restores the remote to what it is now."""
    if not is_postgres(address):
        shutil.copytree(address, f"{address}.backup")
        return lambda: (Path(address).rename(f"{address}.old"), Path(f"{address}.backup").rename(address))
    tables = ["remote", "pushes", "items"]
    run_sql(address, "".join(f"CREATE TABLE public.{name} AS TABLE truemem.{name};" for name in tables))
    restore = "".join(f"TRUNCATE truemem.{name}; INSERT INTO truemem.{name} TABLE public.{name};" for name in tables)
    return lambda: run_sql(address, restore)


def plant(address, data):
    if is_postgres(address):
        run_sql(address, "UPDATE truemem.items SET text = convert_from(%s, 'SQL_ASCII')", [data])
    else:
        commit(address, "truemem/a", f"memories/01/{1:016x}.jsonl", data)


def refusal(action):
    """All that a traceback would show of the error."""
    with pytest.raises(RemoteError) as caught:
        action()
    return "".join(traceback.format_exception(caught.value.with_traceback(None)))


def test_items_arrive_unchanged_and_once(device):
    items = [item(1, "żółć 🙂"), RemoteItem("notes/" + "f" * 32, "a\r\n\\N\tb\ndone\n\\."), RemoteItem(key(2), "")]
    a, b = device("a").sync(*items), device("b")
    assert sorted(b.fetch().items) == sorted(items)
    assert b.fetch() == ([], b.cursor, False)
    assert a.fetch() == ([], a.cursor, False)
    a.sync(item(1, "edited"))
    assert b.fetch() == ([item(1, "edited")], b.cursor, False)
    assert item(1, "żółć 🙂") not in device().fetch().items


def test_a_push_needs_a_fetch_first_and_may_be_empty(device):
    a = device("a")
    assert a.push(item(1)) is None
    assert a.fetch() == ([], a.cursor, False)
    assert a.push() == a.cursor


@pytest.mark.parametrize("other", ["a", "b"])
def test_a_push_neither_replaces_nor_skips_what_it_has_not_fetched(device, other):
    a = device("a").sync(item(1))
    device(other).sync(item(1, "theirs"))
    if not a.push(item(1, "ours")):
        a.fetch()
        assert a.push(item(1, "ours and theirs"))
    a.fetch()
    assert item(1, "theirs") in a.seen
    assert any("theirs" in text for _, text in device().fetch().items)


def test_erasing_destroys_every_version_and_is_no_loss(device, remote_address):
    a = device("a").sync(item(1, "secret one"), item(2)).sync(item(1, "secret two"))
    b = device("b").sync(item(1, "secret three"), item(3))
    reader = device("c").sync()
    a.sync(item(1, "purged"), erase=[key(1)])
    assert b"secret" not in contents(remote_address)
    a.sync(erase=[key(2)])
    assert [each.fetch().has_lost_items for each in (a, b, reader)] == [False] * 3
    assert item(1, "purged") in reader.seen
    assert sorted(device().fetch().items) == [item(1, "purged"), item(3)]


def test_erasing_spares_what_was_not_fetched(device):
    b = device("b").sync(item(1))
    a = device("a").sync()
    b.sync(item(1, "later"), item(2))
    a.push(erase=[key(1)])
    assert sorted(device().fetch().items) == [item(1, "later"), item(2)]


@pytest.mark.parametrize("then", ["nothing", "pushes", "erasure"])
def test_a_restored_backup_is_noticed(device, remote_address, then):
    a = device("a").sync(item(1), item(9))
    restore = back_up(remote_address)
    a.sync(item(2))
    restore()
    if then != "nothing":
        device("a").sync(item(3)).sync(item(4), erase=[key(9)] if then == "erasure" else [])
    assert a.push(item(5)) is None
    fetched = a.fetch()
    assert fetched.has_lost_items
    assert set(fetched.items) == set(device().fetch().items)
    assert not a.sync(item(2)).fetch().has_lost_items


def test_the_loss_of_a_push_that_followed_unread_ones_is_noticed(device, remote_address):
    a = device("a").sync()
    device("b").sync(item(1))
    restore = back_up(remote_address)
    assert a.push(item(2))
    restore()
    assert a.fetch().has_lost_items


def test_an_emptied_remote_is_noticed(device, remote_address):
    a = device("a").sync(item(1))
    if is_postgres(remote_address):
        run_sql(remote_address, "DROP SCHEMA truemem CASCADE")
    else:
        run_git(remote_address, "update-ref", "-d", "refs/heads/truemem/a")
    assert a.push(item(2)) is None
    assert a.fetch() == ([], a.cursor, True)
    assert a.push(item(1))


@pytest.mark.parametrize("cursor", ["nonsense", '{"a": "--all"}', "0123:4:5678"])
def test_another_remotes_cursor_starts_again(device, cursor):
    a = device("a").sync(item(1))
    a.cursor = cursor
    assert a.push(item(2)) is None
    assert a.fetch() == ([item(1)], a.cursor, True)


def test_devices_that_write_at_once_miss_nothing(device, remote_address):
    names = [f"d{number}" for number in range(50)] if is_postgres(remote_address) else ["a", "a", "b", "c"]
    devices = [device(name) for name in names]
    start = threading.Barrier(len(devices))

    def work(number):
        start.wait()
        for turn in range(4):
            devices[number].sync(item(number * 4 + turn))
            devices[number].seen.add(item(number * 4 + turn))

    with ThreadPoolExecutor(len(devices)) as pool:
        list(pool.map(work, range(len(devices))))
    for each in [*devices, device()]:
        assert not each.fetch().has_lost_items
        assert each.seen == {item(number) for number in range(len(devices) * 4)}


def test_a_newer_format_is_refused_untouched(device, remote_address):
    a = device("a").sync(item(1))
    if is_postgres(remote_address):
        run_sql(remote_address, "UPDATE truemem.remote SET format = 2; ALTER TABLE truemem.remote DROP last_seq")
    else:
        commit(remote_address, "truemem/b", "FORMAT", b"truemem 2\n")
    before = contents(remote_address)
    assert "newer format 2" in refusal(lambda: a.sync(item(2)))
    assert contents(remote_address) == before


def test_a_foreign_remote_is_refused(device, remote_address):
    if is_postgres(remote_address):
        run_sql(remote_address, "CREATE SCHEMA truemem; CREATE TABLE truemem.orders (id integer)")
    else:
        commit(remote_address, "truemem/feature", "README", b"hello")
    assert "not truemem's" in refusal(device().fetch)


def test_a_stray_entry_is_refused(device, remote_address):
    device("a").sync(item(1))
    if is_postgres(remote_address):
        run_sql(remote_address, "UPDATE truemem.items SET key = '../x'")
    else:
        commit(remote_address, "truemem/a", "memories/x", b"{}")
    assert "damaged" in refusal(device().fetch)


def test_too_much_is_not_fetched(device, remote_address, monkeypatch):
    device("a").sync(item(1), item(2))
    for module in (git, postgres):
        monkeypatch.setattr(module, "MAX_FETCH_BYTES", 10)
    assert "for one sync" in refusal(device().fetch)
    plant(remote_address, b"x" * (MAX_ITEM_BYTES + 1))
    assert "8 MB for one item" in refusal(device().fetch)


def test_what_is_not_utf8_is_not_fetched(device, remote_address):
    if is_postgres(remote_address):
        remote_address = postgres_address("ENCODING 'SQL_ASCII' TEMPLATE template0")
    device("a", remote_address).sync(item(1))
    plant(remote_address, b"caf\xe9")
    assert "not UTF-8" in refusal(device("b", remote_address).fetch)


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [("é", key(2), "8 MB"), ("\ud800", key(2), "not UTF-8"), ("", "../x\n", "not a key")],
    ids=["size", "surrogate", "key"],
)
def test_a_bad_item_stops_the_whole_push(device, text, name, cause):
    bad = RemoteItem(name, text * (MAX_ITEM_BYTES // 2 + 1))
    assert cause in refusal(lambda: device("a").sync(item(1), bad))
    assert device().fetch().items == []


@only_git
def test_git_has_plain_files_and_leaves_other_branches_alone(device, remote_address):
    commit(remote_address, "main", "README", b"our product")
    run_git(remote_address, "tag", "v1", "main")
    device("b").sync(item(2))
    before = run_git(remote_address, "rev-parse", "main", "v1", "truemem/b")
    a = device("a").sync(item(1), item(0x3AB)).sync(erase=[key(1)])
    assert run_git(remote_address, "rev-parse", "main", "v1", "truemem/b") == before
    listed = run_git(remote_address, "ls-tree", "-r", "--name-only", "truemem/a")
    assert listed.split() == [b"FORMAT", b"memories/ab/00000000000003ab.jsonl"]
    assert run_git(remote_address, "rev-list", "--count", "truemem/a") == b"1\n"
    assert b"our product" not in objects(a.folder / "mirror.git")


@only_git
def test_erased_text_leaves_every_mirror_and_a_remote_with_reflogs(device, remote_address):
    run_git(remote_address, "config", "core.logAllRefUpdates", "true")
    a = device("a").sync(item(1, "secret"), *map(item, range(2, 200)))
    b, killed = device("b").sync(), device("c").sync()
    killed.cursor = ""
    for pack in b.folder.glob("mirror.git/objects/pack/*.pack"):
        pack.with_suffix(".keep").touch()
    a.sync(erase=[key(1)])
    b.fetch()
    killed.fetch()
    for repository in [remote_address, *(each.folder / "mirror.git" for each in (a, b, killed))]:
        assert b"secret" not in objects(repository)


@only_git
def test_an_interrupted_erasure_is_finished_by_the_next_fetch(device, remote_address, monkeypatch):
    a = device("a").sync(item(1, "secret"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(git.GitRemote, "_prune", lambda self: 1 / 0)
        a.push(erase=[key(1)])
    assert not a.fetch().has_lost_items
    assert b"secret" not in objects(remote_address)


@only_git
@pytest.mark.parametrize("first", ["fetch", "push", "erase"])
@pytest.mark.parametrize("harm", ["deleted", "locked", "HEAD", "config", "refs/heads/truemem/a", "objects/??/*"])
def test_a_damaged_mirror_is_rebuilt(device, harm, first):
    a = device("a").sync(item(1))
    device("b").sync(item(2))
    mirror = a.folder / "mirror.git"
    if harm == "deleted":
        a.folder.rename(f"{a.folder}.gone")
    elif harm == "locked":
        (mirror / "refs/heads/truemem/a.lock").touch()
    for path in mirror.glob(harm):
        path.chmod(0o600)
        path.write_bytes(b"[rubbish")
    if first != "fetch":
        a.push(item(3), erase=[key(3)] if first == "erase" else [])
    assert not a.fetch().has_lost_items
    assert item(2) in a.sync(item(3)).seen
    assert sorted(device().fetch().items) == [item(1), item(2), item(3)]


@only_git
def test_an_absent_repository_costs_no_mirror(device, remote_address):
    a = device("a").sync(item(1, "kept"))
    Path(remote_address).rename(f"{remote_address}.away")
    assert "not appear to be a git repository" in refusal(a.fetch)
    assert "not appear to be a git repository" in refusal(lambda: a.push(item(2)))
    assert b"kept" in objects(a.folder / "mirror.git")
    Path(f"{remote_address}.away").rename(remote_address)
    assert a.fetch() == ([], a.cursor, False)


@only_git
def test_a_refused_rewrite_is_reported_and_changes_nothing(device, remote_address):
    run_git(remote_address, "config", "receive.denyNonFastForwards", "true")
    device("b").sync(item(1))
    assert "non-fast-forward" in refusal(lambda: device("a").sync(item(2), erase=[key(1)]))
    assert device().fetch().items == [item(1)]


@only_git
def test_a_missing_git_is_named(device, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "cannot use git" in refusal(device().fetch)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return str(path)


@posix
@only_git
def test_the_users_git_settings_do_not_disturb(device, user_home, tmp_path, monkeypatch):
    for hook in ("pre-push", "pre-commit", "pre-auto-gc"):
        script(tmp_path / "hooks" / hook, "exit 1")
    (user_home / ".gitconfig").write_text(
        f"[core]\nhooksPath={tmp_path}/hooks\nautocrlf=true\n[commit]\ngpgSign=true\n[user]\nuseConfigOnly=true\n"
        "[push]\ngpgSign=true\npushOption=x\nrecurseSubmodules=check\n[color]\nui=always\n[diff]\nrenames=copies\n"
        "[safe]\nbareRepository=explicit\n[i18n]\nlogOutputEncoding=UTF-16\n[transfer]\nfsckObjects=true\n"
    )
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_TRACE"):
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))
    a = device("a").sync(RemoteItem(key(1), "1\r\n2\n"), item(2))
    device("b").sync(erase=[key(2)])
    assert a.fetch() == ([RemoteItem(key(1), "1\r\n2\n")], a.cursor, False)
    assert not (tmp_path / "elsewhere").exists()


@posix
@only_git
@pytest.mark.parametrize("address", ["--upload-pack={}", "ext::{}", "", "a\0b"])
def test_an_address_runs_no_command(device, address, user_home, tmp_path, monkeypatch):
    (user_home / ".gitconfig").write_text('[protocol "ext"]\nallow=always\n')
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "ext")
    program = script(tmp_path / "program", f"touch {tmp_path}/ran")
    refusal(lambda: device("a", address.format(program)).fetch())
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def web_host(remote_address, monkeypatch):
    """Our own server, which shows the repository to ann with the password hunter2."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = Path(remote_address + self.path.partition("?")[0])
            allowed = self.headers["Authorization"] == "Basic " + base64.b64encode(b"ann:hunter2").decode()
            self.send_response((200 if path.is_file() else 404) if allowed else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()
            if allowed and path.is_file():
                self.wfile.write(path.read_bytes())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@only_git
def test_a_password_reaches_no_file_or_message(device, remote_address, web_host, user_home, tmp_path):
    device("a").sync(item(1))
    run_git(remote_address, "update-server-info")
    trace = (tmp_path / "trace").as_posix()
    settings = f"[credential]\nhelper=store\n[core]\nlogAllRefUpdates=always\n[trace2]\neventTarget={trace}\n"
    (user_home / ".gitconfig").write_text(settings)
    b = device("b", f"http://ann:hunter2@{web_host}")
    assert b.fetch().items == [item(1)]
    assert "hunter2" not in refusal(lambda: b.push(item(2)))
    for address in (f"http://bob:hunter2@{web_host}", f"http://hunter2@{web_host}", f"http://{web_host}/?t=hunter2"):
        assert "hunter2" not in refusal(device("c", address).fetch)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


@posix
@only_git
def test_git_prompts_only_when_it_may(device, remote_address, web_host, tmp_path, monkeypatch):
    run_git(remote_address, "update-server-info")
    monkeypatch.setenv("GIT_ASKPASS", script(tmp_path / "ask", f"touch {tmp_path}/asked; echo hunter2"))
    assert "prompts disabled" in refusal(device("a", f"http://ann@{web_host}").fetch)
    assert not (tmp_path / "asked").exists()
    assert git.GitRemote(f"http://ann@{web_host}", "a", tmp_path / "mine", may_prompt=True).fetch("").items == []


@posix
@only_git
def test_a_silent_ssh_is_given_up_on(device, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", script(tmp_path / "ssh", "sleep 60"))
    monkeypatch.setattr(git, "TIMEOUT_SECONDS", 2)
    began = time.monotonic()
    assert "did not finish within 2 s" in refusal(device("a", "git@127.0.0.1:memory").fetch)
    assert time.monotonic() - began < 20


@only_postgres
def test_an_ordinary_owner_of_an_empty_schema_erases_from_the_tables_files(device, remote_address):
    run_sql(remote_address, "CREATE ROLE ann LOGIN; CREATE SCHEMA truemem AUTHORIZATION ann")
    a = device("a", remote_address.replace("truemem@", "ann@")).sync(item(2), item(1, "secret"))

    def table_file():
        run_sql(remote_address, "CHECKPOINT")
        return run_sql(remote_address, "SELECT pg_read_binary_file(pg_relation_filepath('truemem.items'))")[0][0]

    assert b"secret" in table_file()
    a.sync(erase=[key(1)])
    assert b"secret" not in table_file()


@only_postgres
def test_a_blocked_push_times_out_and_the_next_one_works(device, remote_address, monkeypatch):
    monkeypatch.setattr(postgres, "STATEMENT_SECONDS", 1)
    a = device("a").sync()
    with psycopg.connect(remote_address) as other:
        other.execute("SELECT FROM truemem.remote FOR UPDATE")
        assert a.fetch().items == []
        assert "timeout" in refusal(lambda: a.push(item(1)))
    assert a.push(item(1))


@only_postgres
def test_no_failure_to_connect_shows_the_password(device, remote_address, tmp_path):
    causes = {
        f"postgresql://ann:hunter2@/db?host={tmp_path}": "cannot reach",
        remote_address.replace("truemem@", "stranger:hunter2@"): "does not exist",
        remote_address.replace("truemem@", "ann:hunter2%zz@"): "not the address",
        remote_address + "&password=hunter2&sslmode=hunter2": "sslmode",
    }
    for address, cause in causes.items():
        message = refusal(device("a", address).fetch)
        assert cause in message
        assert "hunter2" not in message
