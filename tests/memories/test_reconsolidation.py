"""How a new statement stands to an older one."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.embedding_model import MODELS, real_model_folder

from truemem.compare import compare, search_hints
from truemem.compare.glance import may_be_related
from truemem.config import Settings
from truemem.models import Relation
from truemem.search.embeddings.model_files import fetch
from truemem.search.embeddings.worker import Model

LANGUAGES = ["en", "it", "es", "fr", "de", "pt", "nl", "pl", "tr", "ru", "ja", "zh", "ko", "ar", "hi"]


def rows(*names):
    lines = (line for name in names for line in Path(__file__).with_name(name).read_text("utf-8").splitlines())
    return [line.split("\t") for line in lines if not line.startswith("#")]


PAIRS = rows("pairs.tsv", "loose_pairs.tsv", "varied_pairs.tsv")


@pytest.mark.parametrize("language", LANGUAGES)
def test_most_conflicts_and_repeats_are_found_in_each_language(language):
    seen = Counter((truth, compare(new, old) == truth) for code, truth, old, new in PAIRS if code == language)
    for truth in ("conflict", "duplicate"):
        assert seen[truth, True] >= max(3 * seen[truth, False], 1)


def test_no_pair_loses_a_statement_wrongly():
    """Missing a conflict or a repeat costs little. Replacing or merging the wrong thing loses a memory."""
    losses = (Relation.CONFLICT, Relation.DUPLICATE)
    verdicts = ((compare(new, old), truth, old, new) for _, truth, old, new in PAIRS)
    assert [row for row in verdicts if row[0] in losses and row[0] != row[1]] == []


def test_a_close_embedding_replaces_nothing():
    assert [
        row for row in PAIRS if (compare(row[3], row[2], cosine=0.99) is Relation.CONFLICT) > (row[1] == "conflict")
    ] == []


def test_the_real_model_merges_no_look_alike_and_no_conflict():
    real_model_folder()
    model = Model(*fetch(Settings().embedding_model, MODELS))

    def direction(text):
        vector = np.frombuffer(model.embed(text)[0], np.int8).astype(float)
        return vector / np.linalg.norm(vector)

    distinct = [(old, new) for _, truth, old, new in PAIRS if truth != "duplicate"] + rows("contrary_pairs.tsv")
    at_risk = [(old, new) for old, new in distinct if compare(new, old, cosine=1.0) is Relation.DUPLICATE]
    verdicts = [compare(new, old, cosine=direction(old) @ direction(new)) for old, new in at_risk]
    assert verdicts
    assert Relation.DUPLICATE not in verdicts


def test_a_reversal_in_few_words_is_never_a_repeat():
    contrary = rows("contrary_pairs.tsv")
    assert [pair for pair in contrary if Relation.DUPLICATE in (compare(*pair), compare(*reversed(pair)))] == []


def test_a_reason_makes_no_new_memory_unless_it_names_something():
    assert compare("We use Vitest because it is faster", "We use Vitest") is Relation.DUPLICATE
    assert compare("We use Vitest because Jest broke", "We use Vitest") is Relation.COMPLEMENT


def test_a_glance_rules_out_a_neighbour_that_only_shares_a_word():
    assert not may_be_related("Never log customer addresses", "The customer portal sends invoices every Friday")
    assert may_be_related("Never log customer addresses", "Customer addresses must stay out of the logs")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I prefer npm over pnpm", "I prefer pnpm over npm"),
        ("never skip the tests", "skip the tests"),
        ("never merge without a review", "merge without a review"),
        ("add trailing commas", "remove trailing commas"),
        ("use semicolons", "Use semicolons. Actually, don't."),
        ("the offset is 5", "the offset is -5"),
        ("the timeout is 1.5 seconds", "the timeout is 15 seconds"),
        ("the service is written in C++", "the service is written in C#"),
        ("we raised the limit", "we lowered the limit"),
        ("staging is on 5433 and production is on 5432", "staging is on 5432 and production is on 5433"),
        ("merge develop into main", "merge main into develop"),
        ("code review is optional", "never do code review"),
        ("never use any", "use any"),
        ("lint changed files", "lint files"),
        ("do not use deprecated calls", "use deprecated calls"),
    ],
)
def test_a_difference_in_sense_is_never_a_repeat(old, new):
    assert Relation.DUPLICATE not in (compare(new, old, cosine=1.0), compare(old, new, cosine=1.0))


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
    old, new = shape.format(first, 7), shape.format(first + step, 8)
    assert compare(new, old, cosine=0.99) is Relation.COMPLEMENT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("the backend uses npm", "use pnpm"),
        ("the gateway timeout is 10 seconds", "the timeout is 45 seconds"),
        ("We use Jest. Deploys need two approvals.", "We use Vitest"),
        ("This project uses Astro 4 and deploys to Netlify", "we moved from Netlify to Cloudflare Pages"),
        ("the staging DB is on port 5433, password is [REDACTED]", "actually staging DB is on port 6543 now"),
        ("We use Jest", "Do we use Vitest?"),
    ],
)
def test_doubt_keeps_both(old, new):
    assert compare(new, old) is Relation.UNSURE


def test_a_negation_covers_only_its_own_clause():
    assert compare("use single quotes", "use single quotes and no semicolons") is Relation.DUPLICATE


def test_a_close_embedding_joins_a_paraphrase_but_not_a_look_alike():
    old, new = "keep the onboarding wizard uncluttered", "onboarding flow should stay tidy"
    assert compare(new, old) is Relation.COMPLEMENT
    assert compare(new, old, cosine=0.95) is Relation.DUPLICATE
    assert compare("invoices are archived", "receipts are archived", cosine=0.95) is Relation.COMPLEMENT


def test_hints_name_the_other_tools_of_a_role():
    assert {"npm", "yarn"} <= set(search_hints("パッケージはpnpmを使う"))
    assert not search_hints("invoices are archived")


def test_a_long_text_only_repeats_itself():
    text = "we use npm. " * 100_000
    assert compare(text.upper(), text) is Relation.DUPLICATE
    assert compare(text, "we use pnpm") is Relation.COMPLEMENT


WORDS = sorted({word for row in PAIRS for text in row[2:] for word in text.split()})
SALAD = st.lists(st.sampled_from(WORDS) | st.text(st.characters(), max_size=3), max_size=8).map(" ".join)


@given(common=SALAD, one=SALAD, other=SALAD)
def test_any_text_gets_a_verdict_and_repeats_itself(common, one, other):
    assert compare(f"{common} {one}", f"{other} {common}") in Relation
    assert compare(one, f" {one}\r\n") is Relation.DUPLICATE
    assert all(search_hints(one))


def test_comparing_loads_neither_capture_nor_numpy():
    code = (
        "import sys; from truemem.compare import compare; compare('use npm', 'use yarn');"
        "print({'numpy', 'truemem.capture'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"
