"""The notes as an agent meets them: through its tools, and in what a conversation is sent."""

import pytest

from truemem.hosts.tools import call_tool, needs_approval

VPN = {"topic": "Office VPN", "content": "The tunnel uses WireGuard on UDP 51820.", "summary": "How to connect"}


@pytest.fixture
def call(memory, project):
    conversation = memory.conversation("one", project=project)
    return lambda name, approved=False, **arguments: (
        call_tool(memory, conversation, name, arguments, approved=approved).text
    )


def test_each_tool_replies_as_openclaude_memory_does(call, folder):
    reply = call("write_memory", **VPN, pin="true")
    assert [line.partition(":")[0] for line in reply.splitlines()] == ["Memory created", "Index updated", "Entry"]
    assert "51820" in call("search_memory", query="wireguard")
    assert call("remove_memory", topic="vpn").startswith("Error:")
    assert "[pin]" not in call("pin_memory", topic="vpn", pin=False)
    assert call("write_memory", **VPN | {"content": "Tailscale"}, mode="replace").startswith("Memory updated:")
    assert call("read_memory", topic="vpn").endswith(")\n\nTailscale")
    assert call("remove_memory", topic="vpn").startswith("Index entry removed")
    assert call("repair_memory").startswith("Nothing to repair")
    assert (folder / "office-vpn.md").exists()


@pytest.mark.parametrize(
    ("tool", "arguments", "named"),
    [
        ("write_memory", {"topic": "A", "content": "text"}, "summary"),
        ("write_memory", VPN | {"content": 7}, "content"),
        ("write_memory", VPN | {"mode": "prepend"}, "mode"),
        ("pin_memory", {"topic": "vpn"}, "pin"),
        ("pin_memory", {"topic": "vpn", "pin": "maybe"}, "pin"),
        ("remove_memory", {}, "topic"),
        ("read_memory", {"topic": ["vpn"]}, "topic"),
    ],
)
def test_a_missing_or_mistyped_argument_is_named(call, index, tool, arguments, named):
    call("write_memory", **VPN)
    before = index.read_bytes()
    reply = call(tool, **arguments)
    assert reply.startswith("Error:")
    assert named in reply
    assert index.read_bytes() == before


@pytest.mark.parametrize("field", ["topic", "content", "summary"])
@pytest.mark.parametrize("text", ["postgres://app:s3cr3tPw9@db.example/shop", "My card is 4111 1111 1111 1111"])
def test_sensitive_text_needs_approval_even_with_always_ask_emptied(memory, call, configure, field, text):
    configure(always_ask=[])
    arguments = VPN | {field: text}
    assert needs_approval("write_memory", arguments)
    assert call("write_memory", **arguments).startswith("Error:")
    assert memory.notes.list() == []
    call("write_memory", approved=True, **arguments)
    (note,) = memory.notes.list()
    assert text in memory.notes.read(note.file) + note.summary


def test_a_note_written_in_mid_conversation_leaves_the_standing_block_alone(memory, project):
    first = memory.context("hello", project=project, session="one").standing
    memory.notes.write(**VPN)
    later = [memory.context("thanks", project=project, session="one") for _ in range(2, 8)]
    assert {context.standing for context in later} == {first}
    assert [number for number, context in enumerate(later, 2) if "Office VPN" in context.addition] == [6]

    fresh = memory.context("which UDP port does the WireGuard tunnel use?", project=project, session="two")
    assert fresh.standing.count("## Notes for all projects") == fresh.standing.count("## Memory Rules") == 1
    assert "[Office VPN]" in fresh.standing
    assert "51820" in fresh.addition


def test_compaction_brings_the_index_up_to_date(memory, project):
    conversation = memory.conversation("one", project=project)
    conversation.prompt("hello")
    memory.notes.write(**VPN)
    conversation.compacted()
    assert "[Office VPN]" in conversation.standing()
