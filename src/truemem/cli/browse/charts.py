"""The feature bars and the forgetting curve, drawn to the width that they are given."""

from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from truemem.cli.browse.look import ACCENT, BAD, FAINT, MUTED, WARNING
from truemem.flows.catalogue import Curve
from truemem.memories.strength import WEIGHTS, Features

_WIDEST = 64
_NAME_CELLS = 13
_AXIS_CELLS = 5
_CURVE_ROWS = 4
_EIGHTHS = " ▁▂▃▄▅▆▇█"


@dataclass(frozen=True, slots=True)
class FeatureBars:
    features: Features

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for name, value, weight in zip(Features._fields, self.features, WEIGHTS, strict=True):
            figures = Text.assemble(f" {value:.2f}", (f" ×{weight: .2f}", MUTED))
            cells = max(1, min(options.max_width, _WIDEST) - _NAME_CELLS - figures.cell_len)
            full = round(value * cells)
            bar = Text.assemble(("━" * full, ACCENT if weight > 0 else BAD), ("·" * (cells - full), FAINT))
            yield Text.assemble((name.ljust(_NAME_CELLS), MUTED), bar, figures)


@dataclass(frozen=True, slots=True)
class CurveChart:
    curve: Curve

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        curve, cells = self.curve, max(1, min(options.max_width, _WIDEST) - _AXIS_CELLS)
        top = max(*curve.strengths, 0.01)
        samples = (curve.strengths[cell * len(curve.strengths) // cells] for cell in range(cells))
        heights = [round(8 * _CURVE_ROWS * value / top) for value in samples]
        today = int(cells * curve.idle_days / max(1, curve.life_days))
        for level in reversed(range(_CURVE_ROWS)):
            axis = f"{top:.2f}" if level == _CURVE_ROWS - 1 else "" if level else "0"
            blocks = "".join(_EIGHTHS[max(0, min(8, height - 8 * level))] for height in heights)
            past, future = blocks[: today + 1], blocks[today + 1 :]
            yield Text.assemble((f"{axis:>4} ", MUTED), (past, WARNING), (future, FAINT))
        yield Text(" " * _AXIS_CELLS + _time_axis(cells, today, f"day {curve.life_days:,}"), MUTED)


def _time_axis(cells: int, today: int, end: str) -> str:
    """A label at either end gives way to today's mark."""
    if today >= cells:
        return "day 0".ljust(cells - len(end)) + end
    mark = "▲ today" if today + len("▲ today") <= cells else "today ▲"
    before = today - mark.index("▲")
    line = ("day 0" if before > len("day 0") else "").ljust(before) + mark
    return line + end.rjust(cells - len(line)) if cells - len(line) > len(end) else line
