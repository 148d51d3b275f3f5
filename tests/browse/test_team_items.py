import pytest

pytestmark = pytest.mark.anyio


async def test_a_team_item_is_listed_and_keys_leave_it_alone(browse, memory, project):
    (project / ".truemem").mkdir()
    (project / ".truemem" / "memory.md").write_text("- Never deploy on Fridays\n")
    async with browse() as window:
        await window.press(*"fps")
        await window.shows("Never deploy on Fridays", "to change it, edit")
    assert memory.last_change() == 0
