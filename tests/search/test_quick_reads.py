"""The store's short cuts give what the plain way would."""

from contextlib import closing, suppress

import pytest
from support.search_rig import START

from truemem.models import Filters
from truemem.store.database import Database


@pytest.fixture
def db(rig):
    rig.add("a")
    with closing(Database(rig.path, now=START, timeout=5)) as database:
        assert times_said(database) == 1
        yield database


def times_said(db):
    return db.records.get_many(["a"])["a"].times_said


def test_another_connections_write_is_seen(rig, db):
    rig.sql("UPDATE memory_units SET times_said = 2")
    assert times_said(db) == 2


def test_our_own_writes_are_seen(db):
    db.connection.query("UPDATE memory_units SET times_said = 2")
    assert times_said(db) == 2
    db.records.delete("a")
    assert db.records.get_many(["a"]) == {}


def test_what_was_rolled_back_is_not_kept(db):
    with suppress(KeyboardInterrupt), db.connection.transaction():
        db.connection.query("UPDATE memory_units SET times_said = 2")
        assert times_said(db) == 2
        raise KeyboardInterrupt
    assert times_said(db) == 1


@pytest.mark.parametrize("project", [None, "/shop"])
def test_the_start_of_a_list_is_the_start_of_the_whole_list(rig, db, project):
    for scope in (None, "/shop", "/blog"):
        rig.add(*(f"{scope} {number}" for number in range(60)), project=scope)
    rig.sql(
        "UPDATE memory_units SET strength = rowid * 7 % 10 / 10.0, pinned = rowid % 25 = 0,"
        " classification = iif(rowid % 4, 'semantic', 'constraint'), status = iif(rowid % 9, 'active', 'decayed')"
    )
    whole = list(db.records.scan(Filters(project=project), fresh_since=START))
    assert list(db.records.scan(Filters(project=project), fresh_since=START, limit=11)) == whole[:11]
