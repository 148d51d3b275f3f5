import runpy
import shutil
from pathlib import Path

import pytest
from support.stores import texts

from truemem.engine import Engine
from truemem.memories.edit import was_forgotten
from truemem.store.migrations import FORMAT_VERSION

HERE = Path(__file__).parent
SHOP, BLOG = "/projects/shop", "/projects/blog"


def test_the_public_surface_has_lost_nothing_and_its_additions_are_recorded(project):
    now = runpy.run_path(str(HERE / "surface.py"))["surface"](project)
    promised = set((HERE / "surface.txt").read_text("utf-8").splitlines())
    # What was required may become optional.
    lost = [line for line in promised - now if line.replace(" required", "") not in now]
    assert sorted(lost) == [], "programs rely on these"
    assert sorted(now - promised) == [], "if these are meant to last, run: python tests/compatibility/surface.py"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_every_released_format_opens_whole(home, clock, version):
    home.mkdir()
    shutil.copyfile(HERE / "stores" / f"format-{version}.db", home / "memory.db")
    with Engine(clock=clock) as memory:
        assert [finding for finding in memory.examine(SHOP) if finding.status == "failed"] == []
        stored = {(r.text, r.kind, r.project, r.status, r.pinned) for r in memory.records(everywhere=True, statuses=[])}
        assert stored == {
            ("Never push to main", "constraint", None, "active", True),
            ("I prefer npm over pnpm", "preference", None, "superseded", False),
            ("I prefer pnpm over npm", "preference", None, "active", False),
            ("I prefer npm over pnpm", "preference", BLOG, "active", False),
            ("We decided to use SQLite", "decision", SHOP, "active", False),
            ("测试环境的端口是 5433", "semantic", SHOP, "active", False),
            ("Yesterday we refactored auth", "episodic", SHOP, "active", False),
            ("Never write documentation", "constraint", None, "candidate", False),
            ("Never use var", "constraint", None, "forgotten", False),
        }
        assert texts(memory.search("pnpm", project=BLOG)) == ["I prefer npm over pnpm"]
        assert memory.details(memory.search("pnpm")[0].id).origin.session == "second"
        assert "Memory dir: /notes" in memory.context("go on", project=SHOP, session="open").standing
        assert memory.conversation("private", project=SHOP).is_off
        assert memory.paused("/projects/secret")
        with memory.read() as op:
            assert was_forgotten(op, "Never use var", None)
        memory.undo()
        assert memory.remember("Never use var").action == "reinforced"
