"""When a worker may be started again."""

import time
from collections import deque
from collections.abc import Callable

MAX_FAILURES = 3
WINDOW_SECONDS = 300
DEBOUNCE_SECONDS = 1


class Breaker:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures: deque[float] = deque(maxlen=MAX_FAILURES)
        self._stopped_at = float("-inf")

    def stopped(self, *, failed: bool) -> None:
        self._stopped_at = self._clock()
        if failed:
            self._failures.append(self._stopped_at)

    @property
    def is_open(self) -> bool:
        """Whether the worker has failed too often lately to be started."""
        return len(self._failures) == MAX_FAILURES and self._clock() - self._failures[0] < WINDOW_SECONDS

    @property
    def delay(self) -> float:
        """The seconds left of the pause after a stop."""
        return max(0.0, self._stopped_at + DEBOUNCE_SECONDS - self._clock())
