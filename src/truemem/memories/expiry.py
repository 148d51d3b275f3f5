"""A memory's last day: reading one that was given, and writing down that it has passed."""

from contextlib import suppress
from datetime import date, datetime

from truemem.errors import InputError, StoreError
from truemem.memories.operation import UPKEEP, Operation
from truemem.models import EventAction, Status
from truemem.text.times import local_day

_NO_END = frozenset({"", "never", "none"})
_LONGEST_WORDING = 80
_TIMEOUT = 0.02


def as_last_day(value: object, now: datetime) -> date | None:
    """Check what a caller gave as `until`: a date, or text such as "2027-03-05", "friday" or "never"."""
    if isinstance(value, datetime):
        return local_day(value, now) if value.tzinfo else value.date()
    if value is None or isinstance(value, date):
        return value
    if isinstance(value, str) and len(value) <= _LONGEST_WORDING:
        if value.strip().lower() in _NO_END:
            return None
        with suppress(ValueError):
            return as_last_day(datetime.fromisoformat(value.strip()), now)
        from truemem.capture import read_day

        if day := read_day(value, local_day(now)):
            return day
    shown = repr(value[:_LONGEST_WORDING]) if isinstance(value, str) else type(value).__name__
    raise InputError(f'until must be a day, such as {local_day(now)}, "friday" or "in 2 weeks", not {shown}')


def write_expiries(op: Operation) -> None:
    """Bring stored statuses in line with the day, if the store allows it now. Reading never depends on this."""
    records, today = op.db.records, op.today
    if not records.out_of_date(today):
        return
    with suppress(StoreError), op.transaction(timeout=_TIMEOUT, durable=False):
        for stored in records.out_of_date(today):
            current = op.current(stored)
            if current.status is Status.EXPIRED:
                op.new_change(UPKEEP).update(stored, current, EventAction.EXPIRED)
            elif current.status is not stored.status:
                # The clock was wrong, or the user has flown west.
                records.update(stored, current)
