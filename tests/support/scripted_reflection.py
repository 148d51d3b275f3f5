"""A scripted model for reflection. Run as a command with a folder, it answers from the script in that folder.

A scripted proposal names memories by their text, and its message by its quote. Each request that shows them gets it.
"""

import json
import shlex
import sys
from pathlib import Path


def data_of(prompt):
    """The memories and the messages of a request."""
    lines = [json.loads(line) for line in prompt.partition("## Memories\n")[2].split("\n") if line.startswith("{")]
    return [line for line in lines if "id" in line], [line for line in lines if "message" in line]


def answer(prompt, proposals):
    memories, messages = data_of(prompt)
    ids, made = {memory["text"]: memory["id"] for memory in memories}, []
    for scripted in proposals:
        proposal = dict(scripted)
        source = proposal.pop("source", proposal.get("quote"))
        if source is None:
            if not messages and proposal["id"] in ids and proposal.get("other", proposal["id"]) in ids:
                proposal["quote"] = proposal["id"]
            else:
                continue
        else:
            proposal["message"] = next((each["message"] for each in messages if source in each["text"]), None)
            if proposal["message"] is None:
                continue
        for name in {"id", "other", "replaces"} & set(proposal):
            proposal[name] = ids.get(proposal[name], proposal[name])
        made.append(proposal)
    return json.dumps({"proposals": made})


def add(text, quote, kind="constraint", scope="project", **fields):
    return {"do": "add", "text": text, "quote": quote, "kind": kind, "scope": scope, **fields}


def drop(memory, quote, **fields):
    return {"do": "drop", "id": memory, "quote": quote, **fields}


def tidy(do, memory, other=None):
    return {"do": do, "id": memory} | ({"other": other} if other else {})


class ScriptedModel:
    def __init__(self, folder):
        self.folder = folder
        self.command = shlex.join([sys.executable, "-S", __file__, str(folder)])
        folder.mkdir()
        self.proposes()

    def proposes(self, *proposals, first=()):
        """`first` are whole replies, with which the next requests are answered."""
        script = {"proposals": proposals, "first": [None] * len(self.prompts) + list(first)}
        (self.folder / "script.json").write_text(json.dumps(script))

    @property
    def prompts(self):
        return [path.read_text("utf-8") for path in sorted(self.folder.glob("*.prompt"))]

    @property
    def messages(self):
        return [message["text"] for prompt in self.prompts for message in data_of(prompt)[1]]


if __name__ == "__main__":
    folder, prompt = Path(sys.argv[1]), sys.stdin.buffer.read().decode()
    script, number = json.loads((folder / "script.json").read_text()), len(list(folder.glob("*.prompt")))
    (folder / f"{number:04}.prompt").write_text(prompt, "utf-8")
    fixed = script["first"][number] if number < len(script["first"]) else None
    print(answer(prompt, script["proposals"]) if fixed is None else fixed)
