"""An import keeps the memories that it has read, which must never make it or a later reader see a stale one."""

import pytest
from support.command_line import stored, truemem

from truemem.engine import Engine


def test_a_rule_that_gains_rivals_twice_in_one_import_keeps_both(project):
    rules = [f"The API port is {port}" for port in (3000, 4000, 5000)]
    (project / "AGENTS.md").write_text("".join(f"- {rule}\n" for rule in rules))
    truemem("import", project / "AGENTS.md")
    first, *later = (stored()[rule] for rule in rules)
    assert set(first.rivals) == {memory.id for memory in later}


def test_what_was_read_before_a_rollback_is_read_again(project):
    truemem("remember", "The API port is 3000")
    [memory] = stored().values()

    def fail_after_a_change(op):
        with op.transaction(), op.db.records.cached():
            op.db.records.update(memory, memory._replace(pinned=True))
            assert op.db.records.get_many([memory.id])[memory.id].pinned
            raise KeyboardInterrupt

    with Engine() as engine, engine.read(project) as op:
        with pytest.raises(KeyboardInterrupt):
            fail_after_a_change(op)
        assert not op.db.records.get_many([memory.id])[memory.id].pinned
