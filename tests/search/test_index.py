"""The index follows the store, lasts between starts, and is never more than a cache."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.models import Document
from truemem.search.index import Index
from truemem.search.snapshot import read_snapshot, write_snapshot
from truemem.text.terms import chunk_terms

INVOICES = "Invoices are numbered without gaps"


def builds(caplog):
    return caplog.text.count("built the search index")


def test_inserts_edits_and_deletes_are_followed_without_a_rebuild(shop, caplog):
    assert shop.found("zebra") == []
    shop.add("Labels print on a zebra")
    assert shop.found("zebra") == ["Labels print on a zebra"]
    shop.sql("UPDATE memory_units SET summary = 'Giraffes are tall' WHERE id = ?", INVOICES)
    assert (shop.found("gaps"), shop.found("giraffe")) == ([], [INVOICES])
    shop.sql("UPDATE memory_units SET project_scope = '/blog' WHERE id = ?", INVOICES)
    assert (shop.found("giraffe"), shop.found("giraffe", project="/blog")) == ([], [INVOICES])
    shop.remove("Labels print on a zebra")
    assert shop.found("zebra") == []
    assert builds(caplog) == 1


def test_a_write_by_another_process_is_seen_by_the_next_search(shop, caplog):
    shop.searcher.sync()
    insert = "INSERT INTO memory_units (id, summary) VALUES ('z', 'Labels print on a zebra')"
    script = f"import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute({insert!r})"
    subprocess.run([sys.executable, "-c", script, shop.path], check=True)
    assert shop.found("zebra") == ["z"]
    assert builds(caplog) == 1


def test_a_new_start_loads_the_saved_index_and_catches_up(shop, caplog):
    shop.searcher.sync()
    shop.add("Labels print on a zebra")
    shop.remove(INVOICES)
    assert shop.found("zebra gaps", by=shop.start()) == ["Labels print on a zebra"]
    assert builds(caplog) == 1


def test_searching_writes_nothing_and_maintenance_saves(shop):
    shop.found("invoices")
    assert not shop.index_folder.exists()
    assert shop.searcher.maintain() is False
    assert (shop.index_folder / "bm25.index").exists()


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:],
    "header length": lambda data: data[:12] + b"\xff" * 4 + data[16:],
    "another file": lambda data: b"hello",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_built_and_saved_again(shop, caplog, damage):
    shop.searcher.sync()
    path = shop.index_folder / "bm25.index"
    whole = path.read_bytes()
    path.write_bytes(DAMAGE[damage](whole))
    restarted = shop.start()
    assert shop.found("invoices", by=restarted) == [INVOICES]
    restarted.close()
    assert builds(caplog) == 2
    assert path.read_bytes() == whole


def test_an_index_saved_with_other_terms_is_built_again(shop, caplog, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("truemem.search.index.terms_version", lambda: "earlier")
        shop.searcher.sync()
    assert shop.found("invoices", by=shop.start()) == [INVOICES]
    assert builds(caplog) == 2


def test_the_index_of_another_store_is_not_used(shop):
    shop.searcher.sync()
    shop.sql("UPDATE facts SET value = 'other' WHERE name = 'store_id'")
    shop.sql("DROP TRIGGER memory_deleted")
    shop.remove(INVOICES)
    assert shop.found("invoices", by=shop.start()) == []


def test_a_store_put_back_to_an_earlier_state_is_indexed_again(shop):
    shop.add("Labels print on a zebra")
    shop.searcher.sync()
    shop.remove("Labels print on a zebra")
    shop.sql("DELETE FROM revisions WHERE memory_id = 'Labels print on a zebra'")
    assert shop.found("zebra") == shop.found("zebra", by=shop.start()) == []


def test_search_works_where_the_index_cannot_be_saved(shop):
    shop.index_folder.write_text("in the way")
    shop.searcher.sync()
    assert shop.found("invoices") == [INVOICES]
    assert "cannot be saved" in shop.searcher.problems()[0]
    shop.index_folder.unlink()
    shop.searcher.sync()
    assert shop.searcher.problems() == []


def test_erasing_leaves_no_word_of_a_removed_memory_in_any_file(shop):
    shop.add("Labels print on a zebra")
    for ranker in ("jaccard", "bm25"):
        shop.set(ranker=ranker)
        shop.searcher.sync()
    other = shop.start()
    other.refresh()
    assert sum(b"zebra" in path.read_bytes() for path in shop.index_folder.iterdir()) == 2
    shop.remove("Labels print on a zebra")
    shop.searcher.erase()
    other.sync()
    assert not any(b"zebra" in path.read_bytes() for path in shop.index_folder.iterdir())
    assert shop.found("invoices") == [INVOICES]


def contents(index):
    """Each term's memories and counts, and who may see each memory."""
    postings = index.postings
    holders = {}
    for term in postings.terms:
        slots, counts = postings.find(term)
        assert (np.diff(slots) > 0).all()
        holders[term] = {
            index.ids[slot]: (count, postings.lengths[slot]) for slot, count in zip(slots, counts, strict=True)
        }
    seen = index.visible_to("/shop", candidates=False)(np.arange(index.size))
    return holders, dict(zip(index.ids, seen, strict=True))


_TEXTS = st.lists(st.sampled_from(["van", "vans", "zebra", "getUser", "包裹", "the"]), max_size=4).map(" ".join)
_STATES = st.none() | st.tuples(_TEXTS, st.sampled_from([None, "/shop", "/blog"]), st.booleans())


@given(st.lists(st.tuples(st.sampled_from("abcde"), _STATES, st.booleans()), max_size=25))
def test_any_series_of_changes_ends_in_the_index_that_a_build_gives(changes):
    index, documents = Index.build([], chunk_terms), {}
    for key, state, pack in changes:
        documents[key] = state and Document(key, state[0], state[1], None, 0, candidate=state[2])
        index.apply(key, documents[key])
        if pack:
            index = index.packed()
    assert contents(index.packed()) == contents(Index.build(filter(None, documents.values()), chunk_terms))


@given(st.text(st.characters()), st.lists(st.integers(-128, 127)), st.sampled_from([np.int8, np.int64, np.float32]))
def test_a_snapshot_reads_back_as_written(tmp_path, text, numbers, dtype):
    arrays = {"odd": np.array(numbers, np.int8), "rows": np.array([numbers] * 3, dtype)}
    write_snapshot(tmp_path / "file", {"text": text}, arrays)
    header, read = read_snapshot(tmp_path / "file", dict)
    assert header == {"text": text}
    np.testing.assert_equal(read, arrays)
