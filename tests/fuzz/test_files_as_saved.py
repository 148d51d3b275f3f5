"""Files as people and their editors save them. Each gives what the clean one does, or a message with the cause."""

import pytest
from support.command_line import stored, truemem

from truemem.notes.index import NoteIndex, new_entry

SCOPED = "---\ndescription: API rules\nglobs: src/api/**\n---\n\n- Always validate input.\n"
ENTRY = "- [VPN](vpn.md) [pin] 2026-03-02 -- How to connect\n"


@pytest.fixture
def rule_file(project, monkeypatch):
    monkeypatch.chdir(project)
    return project / "api.mdc"


@pytest.mark.parametrize(
    "text",
    [
        SCOPED,
        "\ufeff\r\n" + SCOPED.replace("\n", "\r\n"),
        SCOPED.replace("\n", "\n\n"),
        SCOPED.replace("globs", "Globs"),
    ],
)
def test_a_rule_keeps_its_paths(rule_file, text):
    rule_file.write_bytes(text.encode())
    truemem("import", rule_file)
    assert stored()["Always validate input."].paths == ("src/api/**",)


@pytest.mark.parametrize(
    ("text", "line"), [(f"# API\n\n{SCOPED}", 3), (f"API\n{SCOPED}", 2), (SCOPED.replace("**\n---", "**"), 1)]
)
def test_front_matter_below_a_title_or_left_open_is_refused(rule_file, text, line):
    rule_file.write_text(text)
    assert f"line {line}: front matter must be at the very top" in truemem("import", rule_file, status=1).output
    assert stored() == {}


def test_an_example_of_front_matter_is_not_refused(rule_file):
    rule_file.write_text(f"```\n{SCOPED}```\n\n- Never use var.\n")
    truemem("import", rule_file)
    assert any("Never use var." in text for text in stored())


@pytest.mark.parametrize(
    "line", [ENTRY, "*" + ENTRY[1:], "  +" + ENTRY[1:], "2." + ENTRY[1:], ENTRY.replace("pin", "PIN")]
)
def test_an_index_entry_is_read_with_any_bullet_and_letter_case(line):
    index = NoteIndex.parse(line.encode())
    [entry] = index.entries
    assert (entry.name, entry.pinned, entry.summary) == ("VPN", True, "How to connect")
    assert not entry.with_flags(pinned=False, stale=False).pinned
    index.put(new_entry("VPN", "vpn.md", "2026-03-03", "New"))
    assert index.to_bytes().lstrip() == b"- [VPN](vpn.md) 2026-03-03 -- New\n"


@pytest.mark.parametrize("date", ["2026-02-03", "2026/02/03", "2026.02.03", "2026/02/03T00:00Z"])
def test_an_index_entry_is_dated_in_any_spelling_that_starts_with_the_year(date):
    [entry] = NoteIndex.parse(f"- [VPN](vpn.md) {date} -- How to connect".encode()).entries
    assert entry.moment.isoformat() == "2026-02-03T00:00:00+00:00"
