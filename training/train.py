"""Rebuild capture's linear model from training/corpus: python training/train.py [--out FOLDER] [--folds N]"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from truemem.capture import linear
from truemem.capture.parsing import parse

CORPUS = Path(__file__).with_name("corpus")
SEED = 7
KEEP_C = 8.0
KIND_C = 8.0
#: What a line of a `-chat` file, which is in the register of real messages, counts for.
CHAT_WEIGHT = 3.0
#: Run-on sentences made for each line of a corpus: wholly passing, and with one lasting part.
PASSING_RUN_ONS, MIXED_RUN_ONS = 0.4, 0.13
JOINTS = {"en": (", ", " and ", " ", ", and ", " so ", " but ")}
MIXED = "mixed"


class Example(NamedTuple):
    language: str
    label: str
    text: str
    weight: float = 1.0


def examples() -> list[Example]:
    """Every line of every corpus. `en.tsv` and `en-chat.tsv` are both English."""
    found = []
    for path in sorted(CORPUS.glob("*.tsv")):
        weight = CHAT_WEIGHT if path.stem.endswith("-chat") else 1.0
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            label, _, text = line.partition("\t")
            if label not in (*linear.KINDS, "skip") or not text:
                raise SystemExit(f"{path}:{number}: expected a kind or skip, a tab and a sentence")
            found.append(Example(path.stem.partition("-")[0], label, text, weight))
    return found


def run_ons(rows: list[Example]) -> list[Example]:
    """Sentences joined at random. Real ones ramble, and without these the model takes length for importance."""
    rng, made = random.Random(SEED), []
    for language in sorted({row.language for row in rows}):
        own = [row for row in rows if row.language == language]
        passing, lasting = ([row.text for row in own if (row.label == "skip") is side] for side in (True, False))
        if len(passing) < 4 or not lasting:
            continue
        groups = [
            ("skip", rng.sample(passing, rng.choice((2, 2, 3, 4)))) for _ in range(int(PASSING_RUN_ONS * len(own)))
        ]
        for _ in range(int(MIXED_RUN_ONS * len(own))):
            groups.append((MIXED, rng.sample([rng.choice(passing), rng.choice(lasting)], 2)))
        for label, (*firsts, last) in groups:
            joints = JOINTS.get(language, (", ", " "))
            made.append(
                Example(language, label, "".join(t.rstrip(".?!。？") + rng.choice(joints) for t in firsts) + last)
            )
    return made


def matrices(texts: list[str]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The features as the keep model and the kind model see them."""
    hashes, values = zip(*(linear.features(parse(text).without_fillers()) for text in texts), strict=True)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(row) for row in hashes])
    columns, data = np.concatenate(hashes), np.concatenate(values)
    keep, kind = (
        sparse.csr_array((data, (rows, (columns % size).astype(np.int32))), shape=(len(texts), size))
        for size in (linear.KEEP_BUCKETS, linear.KIND_BUCKETS)
    )
    return keep, kind


def fit(features: sparse.csr_array, wanted: np.ndarray, weights: np.ndarray, strength: float) -> np.ndarray:
    """Logistic regression, with each feature scaled by how well it tells the classes apart on its own."""
    present = features > 0
    inside, outside = (1 + present[side].sum(axis=0) for side in (wanted, ~wanted))
    scale = 0.5 + 0.5 * np.abs(np.log(inside / inside.sum() * outside.sum() / outside))
    model = LogisticRegression(C=strength, solver="liblinear", dual=True, fit_intercept=False, random_state=SEED)
    return model.fit(sparse.csr_array(features * scale), wanted, weights).coef_[0] * scale


def train(written: list[Example]) -> tuple[np.ndarray, np.ndarray]:
    rows = written + run_ons(written)
    keep, kind = matrices([row.text for row in rows])
    labels, weights = np.array([row.label for row in rows]), np.array([row.weight for row in rows])
    named = np.isin(labels, linear.KINDS)
    kinds = [fit(kind[named], labels[named] == name, weights[named], KIND_C) for name in linear.KINDS]
    return fit(keep, labels != "skip", weights, KEEP_C).astype("<f2"), np.stack(kinds, axis=1).astype("<f2")


def cross_validate(rows: list[Example], folds: int) -> None:
    keep, kind = matrices([row.text for row in rows])
    labels = np.array([row.label for row in rows])
    kept, guessed = np.zeros(len(rows), bool), np.empty_like(labels)
    for known, unknown in KFold(folds, shuffle=True, random_state=SEED).split(labels):
        keep_weights, kind_weights = train([rows[index] for index in known])
        kept[unknown] = keep[unknown] @ keep_weights.astype(float) > 0
        guessed[unknown] = np.array(linear.KINDS)[(kind[unknown] @ kind_weights.astype(float)).argmax(axis=1)]
    by_language = defaultdict(list)
    for index, row in enumerate(rows):
        by_language[row.language].append(index)
    print("language sentences precision recall kind")
    for language, indexes in by_language.items():
        lasting, found = labels[indexes] != "skip", kept[indexes]
        figures = lasting[found].mean(), found[lasting].mean(), (guessed == labels)[indexes][lasting].mean()
        print(f"{language:8} {len(indexes):9}", *(f"{figure:7.3f}" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=linear.FOLDER, help="where to write the weights")
    parser.add_argument("--folds", type=int, help="cross-validate by language, and write nothing")
    args = parser.parse_args()
    rows = examples()
    if args.folds:
        cross_validate(rows, args.folds)
        return
    keep, kind = train(rows)
    args.out.mkdir(parents=True, exist_ok=True)
    np.save(args.out / "keep.npy", keep)
    np.save(args.out / "kind.npy", kind)
    print(f"Trained on {len(rows)} sentences; wrote {args.out}")


if __name__ == "__main__":
    main()
