"""Checking what callers pass in, once, at the edge."""

from enum import StrEnum
from typing import TypeVar

from truemem.errors import InputError

ChoiceT = TypeVar("ChoiceT", bound=StrEnum)


def as_text(name: str, value: object) -> str:
    """Text that SQLite and JSON can carry: no NUL and no lone surrogate."""
    if not isinstance(value, str):
        raise InputError(f"{name} must be text")
    return value.encode(errors="replace").decode().replace("\0", " ")


def optional_text(name: str, value: object) -> str | None:
    return None if value is None else as_text(name, value)


def as_choice(name: str, value: object, choices: type[ChoiceT]) -> ChoiceT:
    try:
        return choices(value.strip().lower() if isinstance(value, str) else "")
    except ValueError:
        raise InputError(f"{name} must be one of {', '.join(choices)}") from None


def optional_choice(name: str, value: object, choices: type[ChoiceT]) -> ChoiceT | None:
    return None if value is None else as_choice(name, value, choices)


def as_count(name: str, value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise InputError(f"{name} must be a whole number, 0 or more")
    return min(value, 10**9)
