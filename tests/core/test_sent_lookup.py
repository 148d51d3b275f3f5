"""That a conversation has no id with some ending is remembered, but never beyond a write."""

import pytest
from support.stores import sql


def sent(engine, session="s"):
    with engine.read() as op:
        return op.db.conversations.sent_ending(session, "-team")


def test_an_id_that_this_process_sends_is_found(memory):
    assert sent(memory) == {}
    with memory.write() as op:
        op.db.conversations.mark_sent("s", {"a": 1, "b-team": 2})
    assert sent(memory) == {"b-team": 2}


def test_an_id_that_another_process_sends_is_found(memory, home):
    assert sent(memory) == {}
    sql(home, "INSERT INTO deliveries VALUES ('s', 'b-team', 2)")
    assert sent(memory) == {"b-team": 2}


def test_an_id_is_found_after_its_deletion_is_rolled_back(memory):
    def forget_and_fail():
        with memory.write() as op:
            op.db.conversations.forget_sent("s")
            assert op.db.conversations.sent_ending("s", "-team") == {}
            raise KeyboardInterrupt

    with memory.write() as op:
        op.db.conversations.mark_sent("s", {"b-team": 2})
    assert sent(memory, "another") == {}
    with pytest.raises(KeyboardInterrupt):
        forget_and_fail()
    assert sent(memory) == {"b-team": 2}
