"""Times hooks as a host meets them through the running MCP server. Run with `python -m benchmarks.served`."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.workload import Place, Texts, Timing, elapsed, make_store
from truemem import TrueMem
from truemem.hosts.base import own_command

MEMORIES, TRIGGERS = 10_000, 1_000
CALL_TARGET_MS, PROMPT_TARGET_MS = 2, 10
_RUNS = 101
_WARM_UP_SECONDS = 3
_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "benchmark", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}


def _hook(server: subprocess.Popen[bytes], place: Place, fields: dict[str, Any], expect: str = "") -> None:
    assert server.stdin and server.stdout
    arguments = {"host": "claude-code", "session_id": "b", "cwd": str(place.project)} | fields
    params = {"name": "hook", "arguments": arguments, "_meta": _META}
    request = {"jsonrpc": "2.0", "id": time.monotonic_ns() % 2**50, "method": "tools/call", "params": params}
    server.stdin.write(json.dumps(request).encode() + b"\n")
    server.stdin.flush()
    output = server.stdout.readline().decode()
    if '"result"' not in output or expect not in output or "truemem doctor" in output:
        raise SystemExit(f"the hook did not do its work: {output[:300]}")


def _call(event: str, line: str) -> dict[str, Any]:
    return {"hook_event_name": event, "tool_name": "Bash", "tool_input": json.dumps({"command": line})}


def _prompt(text: str) -> dict[str, Any]:
    return {"hook_event_name": "UserPromptSubmit", "prompt": text}


def main() -> int:
    memories = Texts().short(MEMORIES - TRIGGERS)
    runs = range(_RUNS)
    cases = [
        ("before a command", [_call("PreToolUse", f"cd web && npm test {n}") for n in runs], "", CALL_TARGET_MS),
        ("after a command", [_call("PostToolUse", f"cd web && npm test {n}") for n in runs], "", CALL_TARGET_MS),
        ("a command that is held", [_call("PreToolUse", f"job{n}x --force") for n in runs], "deny", None),
        ("a prompt", [_prompt(f"what do we know about {memories[n]}?") for n in runs], "", PROMPT_TARGET_MS),
    ]
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        place = make_store(Path(scratch).resolve(), memories)
        with TrueMem(place.home, notes_home=scratch) as memory:
            for number in range(TRIGGERS):
                rule, command = f"Never run job{number}x with --force", f"job{number}x --force"
                memory.remember(rule, kind="constraint", project=place.project, commands=[command])
            memory.sync()
        inherited = {name: v for name, v in os.environ.items() if not name.startswith(("TRUE_MEM_", "OCL_", "CLAUDE_"))}
        environment = inherited | {"TRUE_MEM_HOME": str(place.home), "XDG_CONFIG_HOME": scratch}
        command_line = [*own_command(), "mcp"]
        with subprocess.Popen(command_line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as server:
            _hook(server, place, _prompt("hello"), "<truemem>")
            time.sleep(_WARM_UP_SECONDS)
            print(f"{f'At {MEMORIES:,} memories, ms':<28}{'median / p95':>14}{'target':>8}")
            for label, events, expect, target in cases:
                timing = Timing.of([elapsed(_hook, server, place, event, expect) for event in events])
                print(f"{label:<28}{timing!s:>14}{target or '':>8}")
                met = met and (target is None or timing.median <= target)
    print("Met." if met else "Missed.")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
