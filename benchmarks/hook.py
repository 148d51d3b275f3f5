"""Times a command hook as a host meets it: a new process for each event. Run with `python -m benchmarks.hook`."""

import compileall
import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.workload import ROOT, Place, Texts, Timing, elapsed, make_store
from truemem import TrueMem
from truemem.hosts.base import own_command

MEMORIES = 10_000
TARGET_MS = 250
_RUNS = 21


def _run(place: Place, event: dict[str, str], *, expect: str = "") -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TRUE_MEM_", "OCL_"))}
    environment |= {"TRUE_MEM_HOME": str(place.home), "XDG_CONFIG_HOME": str(place.home.parent)}
    payload = json.dumps({"cwd": str(place.project), **event}).encode()
    command = [*own_command(), "hook", "claude-code"]
    output = subprocess.run(command, input=payload, env=environment, capture_output=True, check=True).stdout.decode()
    if expect not in output or "systemMessage" in output:
        raise SystemExit(f"the hook did not do its work: {output[:300]}")


def _measure(place: Place, label: str, events: list[dict[str, str]], expect: str = "") -> bool:
    before = os.times()
    timing = Timing.of([elapsed(lambda event: _run(place, event, expect=expect), event) for event in events])
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{label:<28}{timing!s:>14}{1000 * seconds / len(events):>10.0f}")
    return timing.median < TARGET_MS


def _prompts(texts: list[str]) -> list[dict[str, str]]:
    return [{"hook_event_name": "UserPromptSubmit", "session_id": f"b{n}", "prompt": t} for n, t in enumerate(texts)]


def main() -> int:
    # An installed package has its bytecode, which a checkout may lack.
    compileall.compile_dir(ROOT / "src", quiet=1)
    texts = Texts()
    memories = texts.short(MEMORIES)
    starts = [{"hook_event_name": "SessionStart", "session_id": f"b{n}", "source": "startup"} for n in range(_RUNS)]
    questions = [f"what do we know about {text}?" for text in memories[:_RUNS]]
    rules = [
        f"Remember that we never restart worker{number}x by hand. Now fix the login test." for number in range(_RUNS)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        place = make_store(Path(scratch).resolve(), memories)
        with TrueMem(place.home, notes_home=scratch) as memory:
            memory.sync()
        print(f"{f'Hook at {MEMORIES:,} memories, ms':<28}{'median / p95':>14}{'mean CPU':>10}")
        met = [
            _measure(place, "conversation starts", starts, "<truemem>"),
            _measure(place, "prompt that recalls", _prompts(questions), "<truemem-update>"),
            _measure(place, "prompt that states a rule", _prompts(rules)),
        ]
        with TrueMem(place.home, notes_home=scratch) as memory:
            if not any("worker0x" in found.text for found in memory.search("worker0x", project=place.project)):
                raise SystemExit("the hook did not capture the rule")
    print(f"Target: a median under {TARGET_MS} ms. {'Met' if all(met) else 'Missed'}.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
