"""Recall at 20 for each kind of prompt: `python -m benchmarks.prompt_kinds FILE [--model NAME_OR_FOLDER]`.

FILE is JSON: {"memories": [{"id", "text"}], "prompts": [{"text", "tag", "relevant": [ids]}]}.
"""

import argparse
import json
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.workload import LIMIT, ROOT, isolate, make_store
from truemem.engine import Engine
from truemem.search.embeddings.model_files import fetch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", help="turn embeddings on, with this embeddingModel")
    args = parser.parse_args()
    data = json.loads(args.file.read_text("utf-8-sig"))
    texts = {memory["id"]: memory["text"] for memory in data["memories"]}
    recalls = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        place = make_store(Path(scratch).resolve(), list(texts.values()), per_conversation=1)
        if args.model:
            folder = fetch(args.model, ROOT / ".cache" / "models")[0].parent
            settings = {"embeddingsEnabled": 1, "embeddingModel": str(folder)}
            (place.home / "config.jsonc").write_text(json.dumps(settings), "utf-8")
        with Engine(place.home) as memory:
            if problems := memory.load_embeddings():
                parser.exit(1, f"{problems[0]}\n")
            for prompt in data["prompts"]:
                if wanted := {texts[id_] for id_ in prompt["relevant"]}:
                    found = {each.text for each in memory.search(prompt["text"], project=place.project, limit=LIMIT)}
                    for tag in ("all", prompt["tag"]):
                        recalls[tag].append(len(wanted & found) / len(wanted))
    for tag, values in sorted(recalls.items()):
        print(f"{tag:14} {statistics.mean(values):.2f} of {len(values)} prompts")


if __name__ == "__main__":
    main()
