"""Times a command hook as a host meets it: a new process for each event. Run with `python -m benchmarks.hook`."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.workload import ROOT, Place, Texts, Timing, elapsed, make_store
from truemem import TrueMem
from truemem.hosts.base import own_command
from truemem.hosts.quick_hook import await_detached

MEMORIES = 10_000
TARGET_MS = 250
TRIGGERS = 1_000
#: For a tool call with nothing to say, in bare starts of Python.
TARGET_STARTS = 2
_RUNS = 21
_LINE = "cd web && npm test"
_SHELL = {"tool_name": "run_shell_command", "tool_input": {"command": _LINE}}
_SILENT_CALLS = {
    "Gemini, before a command": ("gemini", {"hook_event_name": "BeforeTool", **_SHELL}),
    "Gemini, after a command": ("gemini", {"hook_event_name": "AfterTool", **_SHELL}),
    "Cursor, before a command": ("cursor", {"hook_event_name": "beforeShellExecution", "command": _LINE}),
}


def _environment(place: Place) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TRUE_MEM_", "OCL_"))}
    return environment | {"TRUE_MEM_HOME": str(place.home), "XDG_CONFIG_HOME": str(place.home.parent)}


def _run(place: Place, event: dict[str, str], *, expect: str = "") -> None:
    environment = _environment(place)
    payload = json.dumps({"cwd": str(place.project), **event}).encode()
    command = [*own_command(), "hook", "claude-code"]
    output = subprocess.run(command, input=payload, env=environment, capture_output=True, check=True).stdout.decode()
    if expect not in output or "truemem doctor" in output:
        raise SystemExit(f"the hook did not do its work: {output[:300]}")


def _measure(place: Place, label: str, events: list[dict[str, str]], expect: str = "") -> bool:
    before = os.times()
    timing = Timing.of([elapsed(lambda event: _run(place, event, expect=expect), event) for event in events])
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{label:<28}{timing!s:>14}{1000 * seconds / len(events):>10.0f}")
    return timing.median < TARGET_MS


def _measure_silent(place: Place, label: str, host: str, event: dict[str, object]) -> bool:
    """Time a hook by turns with a bare Python, so that both meet the same load."""
    payload = json.dumps({"session_id": "b0", "cwd": str(place.project), **event}).encode()

    def run(command: list[str]) -> None:
        done = subprocess.run(command, input=payload, env=_environment(place), capture_output=True, check=True)
        if done.stdout.strip() not in (b"", b"{}"):
            raise SystemExit(f"the hook had something to say: {done.stdout[:300]!r}")

    bare, hooked = [], []
    for _ in range(2 * _RUNS):
        bare.append(elapsed(run, [sys.executable, "-c", "pass"]))
        hooked.append(elapsed(run, [*own_command(), "hook", host]))
        await_detached()
    starts = Timing.of(hooked).median / Timing.of(bare).median
    print(f"{label:<28}{Timing.of(hooked)!s:>14}{starts:>10.2f}")
    return starts <= TARGET_STARTS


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
            for number in range(TRIGGERS):
                rule, command = f"Never run job{number}x with --force", f"job{number}x --force"
                memory.remember(rule, kind="constraint", project=place.project, commands=[command])
        os.environ["TRUE_MEM_HOME"] = str(place.home)
        print(f"{'Nothing to say, ms':<28}{'median / p95':>14}{'x Python':>10}")
        met += [_measure_silent(place, label, host, event) for label, (host, event) in _SILENT_CALLS.items()]
    print(f"Targets: a median under {TARGET_MS} ms, and {TARGET_STARTS} x Python. {'Met' if all(met) else 'Missed'}.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
