"""How a new statement stands to an older one."""

import subprocess
import sys
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.compare import compare, search_hints
from truemem.models import MAX_MEMORY_CHARS, Relation

LANGUAGES = ["en", "it", "es", "fr", "de", "pt", "nl", "pl", "tr", "ru", "ja", "zh", "ko", "ar", "hi"]
LOSSES = (Relation.CONFLICT, Relation.DUPLICATE)


def rows(name):
    lines = Path(__file__).with_name(name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def relation(old, new):
    return compare(new, old).relation


PAIRS = rows("pairs.tsv")


@pytest.mark.parametrize("language", LANGUAGES)
def test_most_conflicts_are_resolved_and_nearly_all_are_noticed(language):
    seen = Counter(relation(old, new) for code, truth, old, new in PAIRS if (code, truth) == (language, "conflict"))
    assert seen[Relation.CONFLICT] >= 0.6 * seen.total()
    assert seen[Relation.COMPLEMENT] <= 0.15 * seen.total()


def test_every_repeat_is_found_in_either_order():
    for _, truth, old, new in PAIRS:
        if truth == "duplicate":
            assert relation(old, new) is relation(new, old) is Relation.DUPLICATE, (old, new)


def test_no_pair_loses_a_statement_wrongly():
    """Missing a conflict or a repeat costs little. Replacing or merging the wrong thing loses a memory."""
    for _, truth, old, new in PAIRS:
        found = relation(old, new)
        assert found not in LOSSES or found == truth, (old, new)


def test_a_reversal_in_few_words_is_never_a_repeat():
    for one, other in rows("contrary_pairs.tsv"):
        assert Relation.DUPLICATE not in (relation(one, other), relation(other, one)), (one, other)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("Run tests before committing", "Before you commit, please run the tests.", "says the same in the same words"),
        ("The timeout is 60s", "the timeout is one minute", "says the same in the same words"),
        ("Terraform manages DNS", "DNS is managed by Terraform", "says the same in the same words"),
        ("Always use semicolons", "No semicolons", "negates the same claim"),
        ("I prefer npm over pnpm", "I prefer pnpm over npm", "reverses the same choice or order"),
        ("Run lint before tests", "Run tests before lint", "reverses the same choice or order"),
        ("We deploy with Helm", "We dropped Helm, we deploy with Kustomize", "says that it changed"),
        ("We use Helm", "Helm is gone, it's Kustomize now", "says that it changed"),
        ("Never squash commits", "You can squash commits now", "says that it changed"),
        ("We bundle with Webpack", "We moved from Webpack to Vite", "says that it changed"),
        ("Always use pnpm.", "Always use npm.", "gives the same subject a new value"),
        ("This package uses Vitest.", "This package uses Jest.", "gives the same subject a new value"),
        ("The default branch is master", "The default branch is main", "gives the same subject a new value"),
        ("Keep answers short", "Give detailed answers", "gives the same subject a new value"),
    ],
)
def test_a_merge_or_a_replacement_names_its_reason(old, new, reason):
    found = compare(new, old)
    assert (found.relation in LOSSES, found.reason) == (True, reason)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        # Operators, flags and near spellings
        ("Always use ===", "Never use == in JavaScript"),
        ("Never use ++", "Never use --"),
        ("Always use ?.", "Always use ??"),
        ("Never run git branch -d", "Never run git branch -D"),
        ("Never run git checkout .", "Never run git checkout"),
        ("The default branch is develop", "The default branch is development"),
        ("Never touch the user table", "Never touch the users table"),
        ("Never use the color package", "Never use the colour package"),
        ("Never skip tests", "Never disable tests"),
        ("Always use TypeScript", "Never use any in TypeScript"),
        # Roles
        ("The API calls the worker", "The worker calls the API"),
        ("The app may import core", "Core must never import the app"),
        ("Back up before migrating", "Back up after migrating"),
        ("Never delete my branches", "Never delete your branches"),
        # Two bans, and an exception with its rule
        ("Never use npm", "Never use yarn"),
        ("Use tabs", "Use spaces in YAML files"),
        ("Never use mocks", "Mocks are fine in unit tests"),
        # Things of which one can have several
        ("We support Node 20", "We support Node 22"),
        ("Test on Python 3.12", "Test on Python 3.13"),
        ("We use Postgres", "We use SQLite"),
        ("I prefer pnpm over npm", "I prefer pnpm over yarn"),
        ("The default branch is main", "The default branch is protected"),
        # Other subjects, conditions and headings
        ("Frontend: Use Vitest", "Backend: Use Jest"),
        ("The read timeout is 5s", "The write timeout is 30s"),
        ("Jest is slow", "Mocha is slow"),
        ("Document public functions", "Document private functions"),
        ("Retry if the request fails", "Retry if the request does not fail"),
        # Words of change that change nothing
        ("Lint files", "Lint changed files"),
        ("Temp files are in /tmp", "Temp files are deleted"),
        ("The API has rate limiting", "The API now has pagination"),
    ],
)
def test_look_alikes_are_both_kept(one, other):
    assert relation(one, other) not in LOSSES
    assert relation(other, one) not in LOSSES


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("the backend uses npm", "use pnpm"),
        ("the gateway timeout is 10 seconds", "the timeout is 45 seconds"),
        ("We use Jest. Deploys need two approvals.", "We use Vitest"),
        ("We use Redis and Postgres", "We dropped Redis"),
        ("Usiamo Redis e Postgres", "Non usiamo più Redis"),
        ("This project uses Astro 4 and deploys to Netlify", "we moved from Netlify to Cloudflare Pages"),
        ("the staging DB is on port 5433, password is [REDACTED]", "actually staging DB is on port 6543 now"),
        ("We use Jest", "Do we use Vitest?"),
    ],
)
def test_doubt_keeps_both_as_rivals(old, new):
    assert relation(old, new) is Relation.UNSURE


@pytest.mark.parametrize(
    "shape",
    [
        "writer {0} fact {1}",
        "writer 3 fact {0}",
        "rule number {0}",
        "note {0} is important",
        "service svc{0} listens on port 80{0}",
        "Fact {0} about module {0}",
        "decision {0}: keep the cache warm",
        "deployed build {0} on Monday",
        "规则{0}：保持整洁",
    ],
)
@given(first=st.integers(1, 99), step=st.integers(1, 50))
def test_numbered_look_alikes_are_all_kept(shape, first, step):
    assert relation(shape.format(first, 7), shape.format(first + step, 8)) is Relation.COMPLEMENT


OBJECTS = ["npm", "pnpm", "tabs", "spaces", "port 80", "port 443", "==", "===", "--force", "mocks", "long answers"]
PLACES = ["the docs site", "the billing service", "staging", "scripts", "the mobile app"]


def test_two_bans_never_replace_each_other():
    for one, other in permutations(OBJECTS, 2):
        assert relation(f"Never use {one}", f"Don't use {other}") is Relation.COMPLEMENT


@given(things=st.lists(st.sampled_from(OBJECTS), min_size=2, max_size=2), places=st.permutations(PLACES))
@pytest.mark.parametrize("shape", ["Use {} for {}", "{1}: use {0}", "In {1}, always use {0}"])
@pytest.mark.parametrize("other_shape", ["Use {} for {}", "Never use {} in {}"])
def test_rules_for_two_places_never_replace_each_other(shape, other_shape, things, places):
    assert relation(shape.format(things[0], places[0]), other_shape.format(things[1], places[1])) not in LOSSES


WORDS = sorted({word for row in PAIRS for text in row[2:] for word in text.split()})
SALAD = st.lists(st.sampled_from(WORDS) | st.text(st.characters(), max_size=3), max_size=8).map(" ".join)


@given(common=SALAD, one=SALAD, other=SALAD)
def test_any_text_gets_a_verdict_and_all_but_a_complement_a_reason(common, one, other):
    found = compare(f"{common} {one}", f"{other} {common}")
    assert bool(found.reason) == (found.relation is not Relation.COMPLEMENT)
    assert relation(one, f" {one}\r\n") is Relation.DUPLICATE
    assert all(search_hints(one))


@given(text=SALAD, other=SALAD)
def test_a_repeat_is_a_repeat_in_either_order(text, other):
    assert (relation(text, other) is Relation.DUPLICATE) == (relation(other, text) is Relation.DUPLICATE)


@given(row=st.sampled_from(PAIRS), name=st.from_regex(r"zq[a-z]{3}_[0-9]", fullmatch=True))
def test_a_statement_that_names_something_more_is_no_repeat(row, name):
    assert relation(row[2], f"{row[2]} {name}") is not Relation.DUPLICATE


@pytest.mark.parametrize("unit", ["a ", "x, ", "not ", "1 ", "-", "(", "a'", "npm over ", "x: ", "の", "를 "])
def test_the_longest_memory_is_compared_quickly(unit):
    text = (unit * MAX_MEMORY_CHARS)[:MAX_MEMORY_CHARS]
    start = time.process_time()
    compare(text, text[:-9] + "z")
    assert time.process_time() - start < 1


def test_a_long_text_only_repeats_itself():
    text = "we use npm. " * 100_000
    assert relation(text, f"{text}\n") is Relation.DUPLICATE
    assert relation(text[:200], "we use pnpm") is relation(text, "we use pnpm") is Relation.COMPLEMENT


def test_hints_name_the_other_tools_of_a_role():
    assert {"npm", "yarn"} <= set(search_hints("パッケージはpnpmを使う"))
    assert not search_hints("invoices are archived")


def test_comparing_loads_neither_capture_nor_numpy():
    code = (
        "import sys; from truemem.compare import compare; compare('use npm', 'use yarn');"
        "print({'numpy', 'truemem.capture'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"
