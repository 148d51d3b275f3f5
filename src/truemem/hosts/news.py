"""The lines that tell the user what has just taken effect, and where."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from truemem.engine import Engine
from truemem.errors import NotFoundError
from truemem.models import Action, Advice, Author, Event, EventAction, Memory, Outcome
from truemem.text.display import limits, scope_words, shortened

_LINE_CHARS = 160
_MOST_LINES = 8
_VERBS = {
    EventAction.STORED: "Remembered",
    EventAction.CONFIRMED: "Remembered",
    EventAction.EDITED: "Now remembered",
    EventAction.SUPERSEDED: "Replaced",
    EventAction.FORGOTTEN: "Forgotten",
}


def outcome_lines(outcomes: Sequence[Outcome]) -> list[str]:
    lines = []
    for outcome in outcomes:
        if outcome.action in (Action.STORED, Action.SUPERSEDED):
            lines.append(_line(EventAction.STORED, outcome.memory))
        lines += [_line(EventAction.SUPERSEDED, old) for old in outcome.replaced]
    return _cut(lines)


def held_line(advice: Advice) -> str:
    return f"Held a tool call: {shortened(' '.join(advice.memories[0].text.split()), _LINE_CHARS)}"


def change_lines(engine: Engine, events: Sequence[Event]) -> list[str]:
    """The same for events of the history, which come newest first."""
    return _cut(list(_event_lines(engine, events)))


def _event_lines(engine: Engine, events: Sequence[Event]) -> Iterator[str]:
    for _, group in groupby(reversed(events), key=lambda event: event.change):
        for event in sorted(group, key=lambda event: event.action == EventAction.SUPERSEDED):
            if event.action in _VERBS:
                with suppress(NotFoundError):
                    memory = engine.find(event.memory_id)._replace(text=event.text).public()
                    yield _line(EventAction(event.action), memory)


def _line(action: EventAction, memory: Memory) -> str:
    text = shortened(" ".join(memory.text.split()), _LINE_CHARS)
    if action in (EventAction.SUPERSEDED, EventAction.FORGOTTEN):
        return f"{_VERBS[action]}: {text}"
    finding = ["the agent's finding"] if memory.author is Author.AGENT else []
    details = shortened(", ".join([f"for {scope_words(memory)}", *limits(memory), *finding]), _LINE_CHARS)
    return f"{_VERBS[action]}: {text} ({details})"


def _cut(lines: list[str]) -> list[str]:
    hidden = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {hidden} more; `truemem history` lists them"] if hidden > 1 else lines
