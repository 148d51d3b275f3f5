"""Asking the model of a real OpenCode from outside any conversation."""

import json
import os
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support.model_server import MODEL, PROVIDER, Text, ToolCall, main_requests
from support.plugin import bridge_pids, eventually

from truemem.errors import ModelError
from truemem.hosts.opencode.side_request import ask

SECONDS = 120
RULE = "Always use quokka-style tabs, never spaces."
PROMPT = (
    f'{RULE}\n"Quoted", naïve, @AGENTS.md, !`ls`, $HOME and {{env:HOME}}.\n' + "A line of history.\n" * 1600 + "End."
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "empty").mkdir()
    return tmp_path / "empty"


@pytest.fixture
def opencode(bare_host, monkeypatch):
    """The host, with its offline environment as ours and its program on PATH."""
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    for name, value in bare_host.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(bare_host.binary).parent), prepend=os.pathsep)
    return bare_host


def configure(host, *, connection=None, **settings):
    """Give the provider a second model, `small`, and leave `small_model` unset unless it is given."""
    file = host.config_dir / "opencode.json"
    config = json.loads(file.read_text())
    provider = config["provider" if host.major == 1 else "providers"][PROVIDER]
    provider["models"]["small"] = provider["models"][MODEL]
    if connection:
        provider["options" if host.major == 1 else "settings"] = connection
    config.pop("small_model", None)
    file.write_text(json.dumps(config | settings))


def log_in(host, key):
    data = host.home / ".local" / "share" / "opencode"
    if host.major == 1:
        data.mkdir(parents=True, exist_ok=True)
        (data / "auth.json").write_text(json.dumps({PROVIDER: {"type": "api", "key": key}}))
    else:
        login = {"id": "cred_1", "integrationID": PROVIDER, "label": "Key", "active": True}
        logins = json.dumps([login | {"value": {"type": "key", "key": key}}])
        assert host.cli("auth", "import", "--standalone", stdin=logins).returncode == 0


def rows(host):
    """The number of rows in each table of the user's database."""
    with closing(sqlite3.connect(host.home / ".local" / "share" / "opencode" / "opencode.db")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: database.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for name in tables}


def files_with(text, *folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return [file for file in files if text.encode() in file.read_bytes()]


def processes(host):
    """The command lines of the OpenCode processes that have this test's home."""
    listing = subprocess.run(["ps", "axeww", "-o", "command="], capture_output=True, text=True).stdout
    return [line for line in listing.splitlines() if line.startswith(host.binary) and f"HOME={host.home}" in line]


@pytest.mark.opencode
def test_the_small_model_gets_the_prompt_alone_with_the_stored_login(opencode, plugin, store, model, folder, repo):
    """truemem is installed, and the user has instructions, an MCP server and a conversation."""
    store.remember("Never use wombat-style braces", pin=True)
    opencode.run("Hello", repo)
    log_in(opencode, "stored-key")
    started = opencode.home / "mcp-started"
    for place in (opencode.config_dir, folder.parent):
        (place / "AGENTS.md").write_text("Speak like a pirate.")
    configure(
        opencode,
        connection={"baseURL": f"{model.url}/v1"},
        small_model=f"{PROVIDER}/small",
        permission={"*": "allow"},
        share="auto",
        mcp={"mine": {"type": "local", "command": ["touch", str(started)]}},
    )
    before = rows(opencode)
    model.requests.clear()
    model.script([Text('{"reply": "café"}\n\nSecond line')])

    assert ask(PROMPT, folder, SECONDS) == '{"reply": "café"}\n\nSecond line'

    (request,) = model.requests
    assert request.body["model"] == "small"
    assert request.headers["authorization"] == "Bearer stored-key"
    assert request.tools == {}
    assert request.system == ("Do as the message asks." if opencode.major == 1 else "")
    assert request.texts("user") == [PROMPT]
    assert not started.exists()
    eventually(lambda: not processes(opencode) and not bridge_pids(), "OpenCode to end")
    assert rows(opencode) == before
    assert files_with("quokka", opencode.home) == []
    assert list(folder.iterdir()) == []

    assert opencode.run("Hello", repo).main[0].body["model"] == MODEL
    assert started.exists(), "a conversation does start the server"


@pytest.mark.opencode
def test_without_a_small_model_the_default_is_used_even_from_inline_settings(opencode, model, folder, monkeypatch):
    configure(opencode)
    ask("One", folder, SECONDS)
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps({"model": f"{PROVIDER}/small"}))
    ask("Two", folder, SECONDS)
    assert [request.body["model"] for request in model.requests] == [MODEL, "small"]
    assert not (opencode.home / ".local" / "state" / "opencode" / "service.json").exists()


@pytest.mark.opencode
def test_a_request_that_is_killed_leaves_nothing(opencode, plugin, model, folder, repo, monkeypatch):
    """The time runs out once the model has the prompt, which ends OpenCode with SIGKILL."""
    opencode.run("Hello", repo)
    log_in(opencode, "stored-key")
    before = rows(opencode)
    released = threading.Event()
    seen = []

    def never_answer(_request):
        seen.extend(processes(opencode))
        monkeypatch.setattr("truemem.hosts.model_command.time", type("Late", (), {"monotonic": lambda: float("inf")}))
        released.wait(SECONDS)

    model.responder = never_answer
    try:
        with pytest.raises(ModelError, match="no reply came within"):
            ask(PROMPT, folder, SECONDS)
        eventually(lambda: not processes(opencode) and not bridge_pids(), "OpenCode to end", seconds=30)
    finally:
        released.set()
    assert seen
    assert "quokka" not in "".join(seen), "other users can read a command line"
    assert rows(opencode) == before
    assert files_with("quokka", opencode.home, folder) == []


@pytest.mark.opencode
@pytest.mark.parametrize("bare_host", [2], indirect=True)
def test_a_background_service_in_the_middle_of_a_turn_is_left_alone(opencode, plugin, store, model, folder, repo):
    store.remember("Never use wombat-style braces", pin=True)
    record = opencode.home / ".local" / "state" / "opencode" / "service.json"
    replies = []

    def ask_meanwhile(request):
        if request.kind == "main" and request.last_user.startswith("First"):
            replies.append(ask(PROMPT, folder, SECONDS))

    model.responder = ask_meanwhile
    with opencode.serve(repo, service=True) as service:
        session = service.new_session()
        before = record.read_text()
        assert len(main_requests(service.prompt(session, "First"))) == 2
        assert replies == ["OK."]
        assert record.read_text() == before
        assert [found["id"] for found in service.api("GET", "/api/session")["data"]] == [session]
        later = service.say(session, "Second")
        assert "wombat" in later.text
        assert "quokka" not in later.text


@pytest.fixture(params=[401, 500])
def refusing_provider(request):
    """Its address, and a list with an entry for each request."""
    received = []

    class Refusal(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(request.param)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"error": {"message": "The key has expired"}}')

        def log_message(self, *_):
            """Stay quiet."""

    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", received
        server.shutdown()


@pytest.mark.opencode
def test_the_providers_error_reaches_the_user_after_one_request(opencode, folder, refusing_provider):
    address, received = refusing_provider
    configure(opencode, connection={"baseURL": address, "apiKey": "old"})
    with pytest.raises(ModelError, match=r"^cannot ask OpenCode's model: [\w :]*The key has expired$"):
        ask("Hello", folder, SECONDS)
    assert len(received) == 1


@pytest.mark.opencode
def test_an_unknown_small_model_is_an_error_and_no_other_is_asked(opencode, model, folder):
    configure(opencode, small_model=f"{PROVIDER}/absent")
    with pytest.raises(ModelError, match="absent"):
        ask("Hello", folder, SECONDS)
    assert model.requests == []


@pytest.mark.opencode
def test_a_model_that_calls_a_tool_all_the_same_runs_nothing_and_is_not_asked_again(opencode, model, folder):
    model.script([ToolCall("bash" if opencode.major == 1 else "shell", {"command": f"touch {folder}/ran"})])
    with suppress(ModelError):
        assert ask("Hello", folder, SECONDS) == ""
    assert len(model.requests) == 1
    assert list(folder.iterdir()) == []


def test_a_missing_program_is_named(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(ModelError, match="no `opencode` on PATH"):
        ask("Hello", folder, SECONDS)
