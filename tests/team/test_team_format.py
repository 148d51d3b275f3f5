"""What people may write in the team's file, and what truemem writes there."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.models import Kind
from truemem.team.document import parse, with_item, without_item
from truemem.team.file import HEADER
from truemem.team.items import TeamItem, write_item

RULE = TeamItem("Never edit generated code", paths=("gen/**", "*.{pb,rs}"), commands=("make gen",))
MARKUP = ["`", "```", "\n", "\\", "<br>", "<!--", "-->", "(paths: a)", "(only for `a`)", "# ", "1. ", "- ", "[ ] ", ":"]
texts = st.lists(st.sampled_from([*MARKUP, "word", " ", "  ", "é", "(", ")"]), min_size=1).map("".join).map(str.strip)


def read(text):
    document = parse(text)
    assert document.problems == ()
    return list(document.items.values())


def test_an_item_is_one_readable_line():
    item = RULE._replace(kind=Kind.DECISION, until=date(2027, 3, 5))
    details = "paths: `gen/**`, `*.{pb,rs}`; commands: `make gen`; until: 2027-03-05; kind: decision"
    assert write_item(item) == f"- Never edit generated code ({details})"
    assert read(write_item(item)) == [item]


@given(texts.filter(bool), st.sampled_from([RULE, TeamItem("")]))
def test_any_text_comes_back_as_it_was(text, limits):
    item = limits._replace(text=text)
    assert read(HEADER + write_item(item)) == [item]


@pytest.mark.parametrize(
    "written",
    [
        "* Never edit generated code (Path: gen/**, *.{pb,rs}; command: make gen).",
        "1. Never edit\n   generated code\n   (paths: `gen/**` and `*.{pb,rs}`, commands: `make gen`)",
        "\ufeff• Never edit generated code (paths: gen/**, *.{pb,rs}) (commands: “make gen”) <!-- why -->\r\n",
        "    - [x] Never edit generated code (only for `gen/**`, `*.{pb,rs}`; commands: `make gen`)",
        f"---\ntags:\n- a\n---\nProse.\n\n<!--\n- Off\n-->\n```\n- Code\n```\n## Rules\n{write_item(RULE)}\n",
        f"{HEADER}{write_item(RULE)}\n{HEADER}{write_item(RULE)}\n",
    ],
)
def test_the_ways_in_which_people_write_an_item(written):
    assert read(written) == [RULE]


def test_a_heading_that_negates_or_limits_is_part_of_its_items():
    items = read("# Shop\n- Use pnpm\nNever:\n- use var\n\n## In Makefiles\n- Use tabs\n  1. first\n  2. second\n")
    assert [item.text for item in items] == [
        "Use pnpm",
        "Never: use var",
        "In Makefiles: Use tabs\n1. first\n2. second",
    ]


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        ("(until: 05/03/2027)", "YYYY-MM-DD"),
        ("(paths: ../other)", "leads out"),
        ("(paths: `gen/**`", "must be closed"),
        ("(paths: `gen/**)", "backtick"),
        ("(paths:)", "no value"),
        ("(kind: law)", "kind must be"),
        ("(scope: global)", "but not scope"),
        ("(commands: `ls`; pinned: yes)", "but not pinned"),
        ("x" * 2000, "2,000 characters"),
    ],
)
def test_a_bad_item_is_left_out_and_its_line_is_named(details, cause):
    document = parse(f"- Use pnpm\n- Never deploy {details}\n")
    assert list(document.items.values()) == [TeamItem("Use pnpm")]
    [problem] = document.problems
    assert "line 2" in problem
    assert cause in problem


@pytest.mark.parametrize(
    "text",
    [
        HEADER,
        "\ufeff# Ours \r\n\r\n*  Add tests\r\n   for all\r\n* Use  pnpm\r\n\r\nThanks!",
        "# Ours\n\n## Never\n- use var\n",
        "# Ours\n\n## Never\n",
        "<!-- not closed\n",
    ],
)
def test_adding_and_removing_keep_every_other_byte(text):
    added = with_item(parse(text), RULE)
    assert RULE in read(added)
    assert ("\r\n" in text) == (f"{write_item(RULE)}\r\n" in added)
    assert without_item(parse(added), RULE.id) == text
