"""What every remote provides. It keeps texts under keys, and knows nothing of what they mean."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from truemem.files import MEGABYTE

#: Of the layout and of the texts. A remote that states a higher one is refused untouched.
REMOTE_FORMAT = 1
MAX_ITEM_BYTES = 8 * MEGABYTE
MAX_FETCH_BYTES = 512 * MEGABYTE


class RemoteItem(NamedTuple):
    #: A word, a slash and 16 to 32 hexadecimal digits, as in "memories/03f2a9c1e8b41d07".
    key: str
    #: Lines of JSON.
    text: str


class FetchResult(NamedTuple):
    #: One key may come several times, from different devices.
    items: list[RemoteItem]
    #: Where the next fetch goes on from.
    cursor: str
    #: The remote no longer has all that it had at the given cursor, so everything must be sent again.
    has_lost_items: bool = False


class Remote(Protocol):
    """Faults are raised as `RemoteError`, whose message holds no password. Two devices may have the same id."""

    def fetch(self, cursor: str) -> FetchResult:
        """What was pushed after a cursor, which is "" at first. It may repeat items, and never misses one."""

    def push(self, cursor: str, items: Sequence[RemoteItem], erase: Collection[str]) -> str | None:
        """Add items, each of which holds all that was fetched under its key up to `cursor`.

        It first destroys every text that was fetched under a key in `erase`, whoever pushed it, with its past versions.
        Nothing that has not been fetched is ever lost. Returns the cursor to go on from or, if the caller must fetch
        again first, None. So it is always None for the cursor "".
        """

    def warnings(self) -> list[str]:
        """What the calls so far have had to leave for a later sync."""

    def close(self) -> None: ...
