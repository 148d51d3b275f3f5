"""`embeddingsEnabled: 1` as a user meets it: through the command line, the engine and the log."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support.embedding_model import real_model_folder

from truemem.memories import similar

pytestmark = pytest.mark.embeddings

OFFLINE = "The mobile app has to work offline"
PARAPHRASE = "what if the phone loses its internet connection?"
TRUEMEM = (sys.executable, "-m", "truemem")


@pytest.fixture
def stocked(memory, home, monkeypatch):
    """Two memories and the setting, with no model and no network."""
    real_model_folder()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("truemem.search.embeddings.semantic._QUERY_SECONDS", 10)
    for text in (OFFLINE, "Invoices are numbered without gaps"):
        memory.remember(text, scope="global")
    (home / "config.jsonc").write_text('{"embeddingsEnabled": 1}')
    return memory


@pytest.fixture
def downloaded(stocked, home):
    shutil.copytree(real_model_folder(), home / "models" / real_model_folder().name)
    return stocked


def run(*arguments, cwd):
    return subprocess.run([*TRUEMEM, *arguments], cwd=cwd, capture_output=True, encoding="utf-8")


def on_terminal(*arguments, cwd):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    pytest.importorskip("termios").tcsetwinsize(theirs, (24, 100))
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*TRUEMEM, *arguments], cwd=cwd, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):
            while more := screen.read(4096):
                shown += more
    return shown.decode()


def test_the_setting_alone_makes_the_search_command_go_by_meaning(downloaded, project):
    done = run("search", "--limit", "1", PARAPHRASE, cwd=project)
    assert (OFFLINE in done.stdout, done.stderr) == (True, "")


def test_embed_downloads_the_model_and_shows_progress(stocked, project, home, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    shown = on_terminal("embed", cwd=project)
    if "could not be downloaded" in shown and not os.environ.get("CI"):
        pytest.skip("Hugging Face cannot be reached")
    for text in ("model_quantized.onnx", "100%", "Embedding memories", "Every memory is embedded."):
        assert text in shown
    assert list(home.glob("models/*/onnx/model_quantized.onnx"))


def test_without_the_network_search_is_lexical_and_doctor_says_what_to_do(stocked, project):
    failed = run("embed", cwd=project)
    assert (failed.returncode, "could not be downloaded" in failed.stderr) == (1, True)
    assert "Invoices are" in run("search", "invoices", cwd=project).stdout
    assert "truemem embed" in " ".join(run("doctor", cwd=project).stdout.split())


def test_embed_says_how_to_turn_embeddings_on(project):
    done = run("embed", cwd=project)
    assert (done.returncode, "config set embeddingsEnabled 1" in done.stderr) == (1, True)


def test_log_lines_are_tagged_only_while_the_model_is_in_use(downloaded, home):
    def last_line_after(message):
        assert downloaded.observe(message)
        return (home / "plugin-debug.log").read_text("utf-8").splitlines()[-1]

    downloaded.sync()
    assert "[embeddings=true]" in last_line_after("Remember that deploys happen on Tuesdays")
    (home / "config.jsonc").write_text("{}")
    assert "[embeddings=true]" not in last_line_after("Remember that fonts are self-hosted")


def test_a_new_statement_is_compared_with_one_that_shares_no_word(downloaded, monkeypatch):
    compared, compare = [], similar.compare
    monkeypatch.setattr(similar, "compare", lambda new, old: compared.append(old) or compare(new, old))
    downloaded.sync()
    downloaded.remember("Phones need no internet connection", scope="global")
    assert compared[0] == OFFLINE


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_runtime_is_started_with_its_telemetry_off(downloaded, home):
    downloaded.sync()
    pid = (home / "plugin-debug.log").read_text("utf-8").partition("worker, process ")[2].split()[0]
    assert b"ORT_DISABLE_TELEMETRY=1" in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
