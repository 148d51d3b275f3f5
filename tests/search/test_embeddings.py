"""Search by meaning, with the real model in a real worker."""

import os
import re
import shutil
import signal
import sys
import time

import pytest
from support.embedding_model import real_model_folder

from truemem.search.embeddings import embedder, model_files
from truemem.search.snapshot import read_snapshot

pytestmark = pytest.mark.embeddings

OFFLINE = "The mobile app has to work offline"
PARAPHRASE = "what if the phone loses its internet connection?"
INVOICES = "Invoices are numbered without gaps"


@pytest.fixture
def shop(shop, monkeypatch):
    monkeypatch.setattr(embedder, "DEBOUNCE_SECONDS", 0.05)
    # On a busy machine an answer can miss a prompt's deadline.
    monkeypatch.setattr("truemem.search.embeddings.semantic._QUERY_SECONDS", 10)
    shop.models = real_model_folder().parent
    shop.set(embeddings_enabled=1)
    shop.searcher = shop.start()
    return shop


def workers(caplog):
    return [int(pid) for pid in re.findall(r"embedding worker, process (\d+)", caplog.text)]


def kill_worker(shop, caplog):
    os.kill(workers(caplog)[-1], getattr(signal, "SIGKILL", signal.SIGTERM))
    while shop.searcher.embeddings_in_use:
        assert shop.found("invoices")[0] == INVOICES


def saved_vectors(shop):
    (path,) = shop.index_folder.glob("*.vectors")
    return read_snapshot(path, dict)[1]["rows"]


def test_a_paraphrase_is_found_once_the_worker_is_ready(shop):
    assert shop.found(PARAPHRASE) == []
    assert shop.found("invoices") == [INVOICES]
    shop.searcher.sync()
    assert shop.sent(PARAPHRASE) == [OFFLINE]
    assert shop.sent("thanks") == shop.sent("who painted the Mona Lisa?") == []
    assert shop.searcher.problems() == []


def test_meaning_respects_projects_and_long_pastes_and_odd_text(shop):
    shop.add("Tablets must cope without a network", project="/blog")
    shop.searcher.sync()
    assert "Tablets must cope without a network" not in shop.found(PARAPHRASE)
    assert OFFLINE in shop.sent("at Runner.tick(Runner.java:1)\n" * 500 + PARAPHRASE)
    for text in ("\0", "\ud800", "x" * 10_000_000):
        assert shop.found(f"{text} invoices")[0] == INVOICES
    assert shop.searcher.embeddings_in_use


def test_texts_in_a_language_that_the_model_cannot_read_do_not_all_look_alike(shop):
    shop.add("Посылки уходят в понедельник", "Шрифты лежат локально")
    shop.searcher.sync()
    assert shop.sent("отмени посылку") == ["Посылки уходят в понедельник"]
    assert {each.cosine for each in shop.searcher.neighbours("отмени посылку", project=None, limit=3)} == {None}


def test_neighbours_come_with_their_cosine(shop):
    shop.searcher.sync()
    nearest, other = shop.searcher.neighbours("Phones need no internet connection", project=None, limit=2)
    assert nearest.id == OFFLINE
    assert nearest.cosine > other.cosine + 0.1


def test_maintenance_alone_embeds_old_and_new_memories(shop):
    for text, prompt in ((OFFLINE, PARAPHRASE), ("Dogs are welcome in the office", "can I bring my puppy?")):
        shop.add(text)
        while shop.searcher.maintain():
            pass
        assert shop.found(prompt)[0] == text


def test_vectors_are_stored_and_not_made_twice(shop, monkeypatch):
    shop.searcher.sync()
    assert saved_vectors(shop).shape == (8, 384)
    shop.add("Dogs are welcome in the office")
    sent, send = [], embedder.Embedder.send
    monkeypatch.setattr(embedder.Embedder, "send", lambda *given, **how: (sent.append(given[2]), send(*given, **how)))
    restarted = shop.start()
    restarted.sync()
    assert set(sent) == {"Dogs are welcome in the office"}
    assert shop.found(PARAPHRASE, by=restarted)[0] == OFFLINE


def test_damaged_vectors_are_made_again_and_erased_ones_are_gone(shop):
    shop.searcher.sync()
    next(shop.index_folder.glob("*.vectors")).write_bytes(b"damaged")
    restarted = shop.start()
    restarted.sync()
    assert len(saved_vectors(shop)) == 8
    shop.remove(OFFLINE)
    restarted.erase()
    assert len(saved_vectors(shop)) == 7


def test_a_killed_worker_is_replaced_until_the_third_failure(shop, caplog):
    for _ in range(3):
        shop.searcher.sync()
        assert shop.sent(PARAPHRASE) == [OFFLINE]
        kill_worker(shop, caplog)
    shop.searcher.sync()
    assert len(set(workers(caplog))) == 3
    assert (shop.found(PARAPHRASE), shop.found("invoices")) == ([], [INVOICES])
    assert "three times in five minutes" in shop.searcher.problems()[0]
    assert "truemem embed" in shop.start().problems()[0]


def test_no_worker_starts_in_the_pause_after_a_stop(shop, caplog, monkeypatch):
    monkeypatch.setattr(embedder, "DEBOUNCE_SECONDS", 3600)
    shop.searcher.sync()
    shop.set(embeddings_enabled=0)
    assert shop.found(PARAPHRASE) == []
    shop.set(embeddings_enabled=1)
    assert shop.searcher.maintain() and shop.searcher.maintain()
    assert len(workers(caplog)) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_hung_worker_leaves_search_lexical_and_is_replaced(shop, caplog, monkeypatch):
    shop.searcher.sync()
    os.kill(workers(caplog)[0], signal.SIGSTOP)
    with monkeypatch.context() as impatient:
        impatient.setattr("truemem.search.embeddings.semantic._QUERY_SECONDS", 0.01)
        impatient.setattr(embedder, "_HUNG_SECONDS", 0.05)
        while shop.searcher.embeddings_in_use:
            assert shop.found("invoices") == [INVOICES]
            time.sleep(0.01)
    assert "stopped answering" in caplog.text
    shop.searcher.sync()
    assert shop.sent(PARAPHRASE) == [OFFLINE]


@pytest.mark.skipif(sys.platform == "win32", reason="signal 0 ends a process on Windows")
def test_closing_ends_the_worker(shop, caplog):
    shop.searcher.sync()
    shop.searcher.close()
    with pytest.raises(ProcessLookupError):
        os.kill(workers(caplog)[0], 0)


@pytest.mark.parametrize("damaged", ["onnx/model_quantized.onnx", "tokenizer.json"])
def test_a_model_folder_with_a_damaged_file_is_named_and_works_once_mended(shop, tmp_path, damaged):
    folder = shutil.copytree(real_model_folder(), tmp_path / "my model")
    (folder / damaged).write_bytes((folder / damaged).read_bytes()[:5000])
    shop.set(embedding_model=str(folder))
    shop.searcher.sync()
    assert shop.found("invoices") == [INVOICES]
    assert f"{folder} cannot be loaded" in shop.searcher.problems()[0]
    shutil.copy(real_model_folder() / damaged, folder / damaged)
    restarted = shop.start()
    restarted.sync()
    assert (shop.found(PARAPHRASE, by=restarted)[0], restarted.problems()) == (OFFLINE, [])


@pytest.mark.parametrize(
    ("model", "advice"),
    [("nobody/nothing", "could not be downloaded"), ("../up/here", "not a model"), ("~/empty", "holds no model")],
)
def test_a_model_that_cannot_be_had_leaves_search_lexical(shop, tmp_path, monkeypatch, model, advice):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shop.models = tmp_path / "models"
    shop.set(embedding_model=model)
    searcher = shop.start()
    searcher.sync()
    assert shop.found("invoices", by=searcher) == [INVOICES]
    assert advice in shop.start().problems()[0]


def test_a_downloaded_model_needs_no_network(shop, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shop.searcher.sync()
    assert shop.searcher.embeddings_in_use


def test_without_the_extra_search_is_lexical_and_says_what_to_install(shop, caplog, monkeypatch):
    monkeypatch.setattr(model_files, "_LIBRARIES", ("a_library_that_is_not_installed",))
    shop.searcher.sync()
    assert (shop.found("invoices"), workers(caplog)) == ([INVOICES], [])
    assert "extra `embeddings`" in shop.searcher.problems()[0]
