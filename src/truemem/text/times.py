"""Times as text, in the store and in other programs' files."""

from datetime import UTC, date, datetime
from typing import Any

EPOCH = datetime.fromtimestamp(0, UTC)


def format_time(moment: datetime) -> str:
    """True-Mem's time format, which sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(value: Any, fallback: datetime = EPOCH) -> datetime:
    """Read an ISO date, or seconds or milliseconds since the epoch. Anything else gives `fallback`."""
    if value is None:
        return fallback
    try:
        if isinstance(value, str) and not value.replace(".", "").isdecimal():
            moment = datetime.fromisoformat(value)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        seconds = float(value)
        return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return fallback


def parse_day(value: object) -> date | None:
    """Read the ISO date that a value begins with, if it does."""
    try:
        return date.fromisoformat(value[:10]) if isinstance(value, str) else None
    except ValueError:
        return None


def local_day(moment: datetime, now: datetime | None = None) -> date:
    """The user's date at that moment: in the zone of the clock that gave `now`, or the machine's if that is UTC."""
    zone = (now or moment).tzinfo
    try:
        return moment.astimezone(None if zone == UTC else zone).date()
    except (OverflowError, OSError, ValueError):
        return moment.date()


def to_milliseconds(moment: datetime) -> datetime:
    """Cut a time to what the store keeps, so that it compares equal to its stored form."""
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)
