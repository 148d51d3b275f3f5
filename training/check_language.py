"""Check a language file against its training sentences: python training/check_language.py CODE"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from truemem.capture.parsing import ENGLISH, ParsedText, parse, read_lists
from truemem.capture.patterns import END, GAP, START

CORPUS = Path(__file__).with_name("corpus")


def faults(code: str) -> Iterator[str]:
    """What is wrong with the form of a language file."""
    lists, word_lists = read_lists(code)
    for name in sorted(lists.keys() ^ read_lists(ENGLISH)[0].keys()):
        yield f"{name}: missing, or not a key of en.toml"
    for name, patterns in {**lists, "words": list(word_lists.values())}.items():
        for pattern in patterns:
            slots = pattern.split()
            if not slots or GAP in (slots[0], slots[-1]) or slots.count(GAP) > 2 or (name == "words" and slots[1:]):
                yield f"{name}: empty, or a misplaced gap or space, in {pattern!r}"
            for slot in set(slots) - {GAP, START, END}:
                for word in slot.lstrip("!=").removesuffix("?").split("|"):
                    unknown = word.startswith("@") and word[1:] not in word_lists
                    if unknown or "" in word.split("_") or set(word) & set("()[]\\?^$!+,:") or GAP in word:
                        yield f"{name}: cannot read {word!r} in {pattern!r}"


def matched(parsed: ParsedText, *prefixes: str, suffix: str = "") -> str:
    hits = (hit for hit in parsed.hits if hit.name.startswith(prefixes) and hit.name.endswith(suffix))
    return ", ".join(f"{hit.name}={' '.join(parsed.words.folded[hit.start : hit.end])}" for hit in hits)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code")
    parser.add_argument("--show", type=int, default=15, help="sentences to list for each finding")
    parser.add_argument("--form", action="store_true", help="check only the file's form")
    args = parser.parse_args()
    if found := list(faults(args.code)):
        print(*found, sep="\n")
        return 1
    if args.form:
        return 0
    rows = [line.split("\t") for line in (CORPUS / f"{args.code}.tsv").read_text("utf-8-sig").splitlines()]
    lasting = [parse(text) for label, text in rows if label != "skip"]
    passing = [parse(text) for label, text in rows if label == "skip"]
    findings = [
        ("taken for another language", lasting + passing, lambda r: args.code not in r.languages and r.languages),
        ("lasting, with a negative pattern", lasting, lambda r: matched(r, "skip.", "requests.dont")),
        ("lasting, with no cue", lasting, lambda r: not matched(r, "cues.", "requests.") and "-"),
        ("lasting, with no strong cue", lasting, lambda r: not matched(r, "cues.", suffix="strong") and "-"),
        ("skip, with a request", passing, lambda r: not r.find("skip.") and matched(r, "requests.remember")),
        ("skip, with a strong cue", passing, lambda r: not r.find("skip.") and matched(r, "cues.", suffix="strong")),
    ]
    for title, sentences, test in findings:
        cases = [f"  {parsed.text}  [{why}]" for parsed in sentences if (why := test(parsed))]
        print(f"{title}: {len(cases)} of {len(sentences)}", *cases[: args.show], sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
