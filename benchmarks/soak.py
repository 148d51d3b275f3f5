"""10,000 prompts through one bridge, watching its memory and the size of the store: python -m benchmarks.soak"""

import random
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.processes import Bridge
from benchmarks.workload import ROOT, Place, Texts, isolate, make_store
from truemem import TrueMem

_PROMPTS = 10_000
_PER_CONVERSATION = 20
_STEPS = 5
#: Users come back to the same rules and facts, so the store's memories level off too.
_LASTING = 300
#: Caches fill during the first step. After it, memory may grow by this share at most.
_FLAT = 0.1


def _messages() -> list[str]:
    rows = [line.split("\t") for line in (ROOT / "training" / "corpus" / "en.tsv").read_text("utf-8").splitlines()]
    rng = random.Random(1)
    lasting = rng.sample([text for label, text in rows if label != "skip"], _LASTING)
    ordinary = [text for label, text in rows if label == "skip"]
    # The identifier makes each ordinary message unlike any before it, which a cache without a bound would show.
    return [rng.choice(lasting) if rng.random() < 0.1 else f"{rng.choice(ordinary)} (job{n})" for n in range(_PROMPTS)]


def _megabytes(place: Place) -> float:
    return sum(path.stat().st_size for path in place.home.glob("memory.db*")) / 1e6


def _soak(place: Place, messages: list[str], name: str) -> list[float | None]:
    peaks = []
    with Bridge(place) as bridge:
        for number, message in enumerate(messages, 1):
            bridge.prompt(message, session=f"{name}{number // _PER_CONVERSATION}")
            if number % (_PROMPTS // _STEPS) == 0:
                # The bridge does its maintenance when it is left alone.
                time.sleep(1)
                peaks.append(bridge.peak_megabytes())
                print(
                    f"{number:>6} prompts: peak {peaks[-1] or 0:.1f} MB, store {_megabytes(place):.1f} MB", flush=True
                )
    return peaks


def main() -> int:
    messages, sizes, flat = _messages(), [], True
    with tempfile.TemporaryDirectory() as scratch:
        isolate(scratch)
        place = make_store(Path(scratch), Texts().short(1000))
        for round_ in range(3):
            first, *_, last = _soak(place, messages, f"round{round_}-")
            flat &= not (first and last) or last <= first * (1 + _FLAT)
            # Months later, maintenance prunes the old conversations, and the next round reuses their space.
            later = datetime.now(UTC) + timedelta(days=100)
            with TrueMem(place.home, clock=lambda later=later: later) as memory:
                memory.sync()
                active = len(memory.memories(project=place.project))
            sizes.append(_megabytes(place))
            print(f"round {round_ + 1}: {active:,} active memories, store {sizes[-1]:.1f} MB")
    return 0 if flat and sizes[-1] <= sizes[-2] * (1 + _FLAT) else 1


if __name__ == "__main__":
    sys.exit(main())
