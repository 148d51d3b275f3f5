"""What is timed from outside: starting the bridge and the command line, and following another process's writes."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

from benchmarks.workload import Place, Timing, timed
from truemem import TrueMem
from truemem.hosts.opencode.settings import PROTOCOL
from truemem.paths import LOG_NAME

_TRUEMEM = (sys.executable, "-m", "truemem")
_STARTS = 7


class Bridge:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._process = subprocess.Popen(
            [*_TRUEMEM, "bridge"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment(place), text=True
        )
        self._ask(op="hello", protocol=PROTOCOL, host="opencode-1")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def prompt(self, text: str, session: str = "") -> str:
        """What is added to the prompt."""
        session = session or f"b{self._process.pid}"
        reply = self._ask(op="prompt", session=session, directory=str(self._place.project), text=text)
        return str(reply["addition"])

    def before_tool(self, name: str, session: str, **arguments: str) -> bool:
        """Whether the call is held."""
        folder = str(self._place.project)
        return bool(self._ask(op="before", session=session, directory=folder, name=name, arguments=arguments)["hold"])

    def peak_megabytes(self) -> float | None:
        """Only Linux tells a child's peak apart from its parent's."""
        status = Path(f"/proc/{self._process.pid}/status")
        found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
        return int(found[1]) * 1024 / 1e6 if found else None

    def _ask(self, **request: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps({"id": 1, **request}), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        if "fault" in reply:
            raise SystemExit(f"the bridge failed: {reply['fault']}")
        return reply


class Start(NamedTuple):
    first_prompt: Timing
    megabytes: float | None


def bridge_start(place: Place, prompts: list[str], starts: int = _STARTS) -> Start:
    """From starting the process to the answer to its first prompt, and its peak memory after all the prompts."""
    times, peaks = [], []
    for _ in range(starts):
        start = time.perf_counter()
        with Bridge(place) as bridge:
            bridge.prompt(prompts[0])
            times.append(1000 * (time.perf_counter() - start))
            for prompt in prompts[1:]:
                bridge.prompt(prompt)
            peaks.append(bridge.peak_megabytes())
    return Start(Timing.of(times), max(filter(None, peaks), default=None))


def prompt_after_outside_write(place: Place, prompts: list[str]) -> tuple[Timing, int]:
    """This process stores a memory and the bridge is asked about it. Also gives how often the index was rebuilt."""
    times, before = [], _builds(place)
    with Bridge(place) as bridge, TrueMem(place.home) as writer:
        bridge.prompt(prompts[0])
        for number, prompt in enumerate(prompts):
            name = f"outside{number}x"
            writer.remember(f"{name} {prompt}", kind="semantic", project=place.project)
            start = time.perf_counter()
            addition = bridge.prompt(f"what about {name}?")
            times.append(1000 * (time.perf_counter() - start))
            if name not in addition:
                raise SystemExit("the bridge did not recall another process's write")
    return Timing.of(times), _builds(place) - before


def command_start(place: Place, *arguments: str) -> Timing:
    def run(_: object = None) -> None:
        command = [*_TRUEMEM, *arguments]
        subprocess.run(command, cwd=place.project, env=_environment(place), capture_output=True, check=True)

    run()
    return timed(run, range(_STARTS))


def _builds(place: Place) -> int:
    return (place.home / LOG_NAME).read_text("utf-8").count("built the search index")


def _environment(place: Place) -> dict[str, str]:
    return {**os.environ, "TRUE_MEM_HOME": str(place.home)}
