"""What the user's messages in a conversation allow an agent to do to memory.

Messages are kept only as hashes of their words, so every check here compares words, and none of them meaning.
"""

import re
import zlib
from collections.abc import Sequence
from datetime import timedelta

from truemem.compare import compare, is_negative
from truemem.memories.operation import Operation
from truemem.models import Author, Intent, Reach, Record, Relation, Status
from truemem.store.conversations import Fetched, TurnState, UserMessage
from truemem.text.terms import terms

#: The share of a statement's words that one message must hold, and the share once the turn has read outside content.
_SUPPORT, _SUPPORT_AFTER_FETCH = 0.6, 0.75
#: Two wordings of one statement have this share of the shorter one's words in common.
_SAME_STATEMENT = 0.6
#: An MCP server is not told the conversation, so it goes by what hooks have just heard in the project.
_LATELY = timedelta(hours=1)
_STATED, _AFFIRMED = "stated ", "affirmed "
_MOST_STATED = 12
#: So many words pick out a long memory.
_ENOUGH_WORDS = 3
_CHANGING = Intent.SAVE | Intent.FORGET | Intent.CHANGE
_AT_ODDS = (Relation.CONFLICT, Relation.UNSURE)
_ADDRESS = re.compile(
    r"\b[a-z]{2,9}://\S+|\bwww\.\S+|\b\d{1,3}(?:\.\d{1,3}){3}\b|[\w.+-]{1,64}@[\w-]+\.[a-z]\S*"
    r"|\b[\w-]{1,63}\.(?:com|org|dev|ai|co|app|xyz|info|me|ru|cn|top|site|cloud|example|invalid)\b(?!\.\w)\S*"
    # Alone, these are as often names: socket.io, ASP.NET.
    r"|\b[\w-]{1,63}\.(?:io|net)/\S*|\b[\w-]{1,63}\.[\w-]{1,63}\.(?:io|net)\b",
    re.IGNORECASE,
)
_LOCAL_ADDRESS = re.compile(r"(?:\w+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?![\w.@-])")


def hashed_terms(text: str, role: str = "") -> frozenset[int]:
    return frozenset(zlib.crc32(f"{role}{term}".encode()) for term in terms(text))


def hashed_message(text: str, stated: Sequence[str]) -> frozenset[int]:
    """A message's words, again those that the user stated, and once more those stated in a clause with no "not"."""
    clauses = [clause for sentence in stated[:_MOST_STATED] for clause in re.split("[,;，、]", sentence)]
    affirmed = " ".join(clause for clause in clauses if not is_negative(clause))
    return hashed_terms(text) | hashed_terms(" ".join(clauses), _STATED) | hashed_terms(affirmed, _AFFIRMED)


def addresses_in(text: str) -> list[str]:
    """The addresses of other machines that a text holds."""
    return [address for address in _ADDRESS.findall(text) if not _LOCAL_ADDRESS.match(address)]


class Backing:
    """One conversation's latest messages, and the state of its turn. `session` is None if the host does not say."""

    def __init__(self, op: Operation, session: str | None) -> None:
        self._op, conversations = op, op.db.conversations
        if session is None:
            self._messages = conversations.messages_since(op.project_key, op.now - _LATELY)
        else:
            self._messages = conversations.messages_in(session)
        #: No host tells us what the user types, so the host's own permission prompt is the only guard.
        self.is_deaf = session is None and not self._messages
        self.session = self._messages[0].session if self._messages else session
        self._turn = conversations.turn(self.session) if self.session else TurnState()
        #: The message that began this turn, unless a command or a program did.
        self.message = self._messages[0] if self._messages and self._turn.typed else None
        self.has_fetched = self._turn.fetched is Fetched.THIS_TURN

    def says(self, intent: Intent) -> bool:
        return self.message is not None and bool(self.message.intent & intent)

    def trusts(self, text: str) -> bool:
        """Whether we asked or the user said yes to saving, so that the agent may choose the words."""
        if self.has_fetched:
            return False
        if self.says(Intent.SAVE | Intent.ASKED):
            return True
        # A bare "yes" may answer anything, so it counts only for what the agent has already proposed.
        same = self._op.db.records.same_text(text, self._op.project_key)
        return self._agrees() and any(old.proposed and old.status is Status.CANDIDATE for old in same)

    def typed_every_address(self, text: str) -> bool:
        typed = [message.terms for message in self._messages]
        return all(any(hashed_terms(address) <= words for words in typed) for address in addresses_in(text))

    def gave(self, message: UserMessage | None) -> list[Record]:
        """The memories and candidates that a message gave or repeated."""
        return list(self._op.db.records.get_many(message.memories).values()) if message else []

    def just_stored(self) -> list[Record]:
        """The memories that this turn's message made."""
        made = self._op.db.records.get_many(self.message.made if self.message else ()).values()
        return [record for record in made if record.is_active and not record.pinned]

    def reworded_by(self, text: str) -> Record | None:
        """The memory that was just stored of which the text is another wording."""
        words = hashed_terms(text)
        record = closest(text, self.just_stored())
        if record is None or compare(text, record.text).relation is Relation.CONFLICT:
            return None
        own = hashed_terms(record.text)
        is_alike = len(words & own) >= _SAME_STATEMENT * max(1, min(len(words), len(own)))
        return record if is_alike or text == record.text else None

    def support_for(self, text: str) -> UserMessage | None:
        """The message that holds most of a statement's words, unless the statement twists what that gave."""
        words = hashed_terms(text)
        needed = _SUPPORT_AFTER_FETCH if self.has_fetched else _SUPPORT
        wanted = hashed_terms(text, _STATED if is_negative(text) else _AFFIRMED)
        message = max(self._messages, key=lambda message: len(wanted & message.terms), default=None)
        if message is None or len(wanted & message.terms) < needed * max(1, len(wanted)):
            return None
        for record in self.gave(message):
            swaps_a_word = words & message.terms < hashed_terms(record.text) and not words <= message.terms
            if compare(text, record.text).relation is Relation.CONFLICT or (swaps_a_word and record.is_active):
                return None
        return message

    def may_replace(self, old: Record, text: str, support: UserMessage | None) -> bool:
        """Whether the user's words call for `old` to give way to a statement."""
        if old.author is Author.AGENT:
            return not old.pinned
        message = support or self.message
        # The words of a mere task are no change of mind.
        if message is None or message not in self._since(old) or not (message.memories or message.intent & _CHANGING):
            return False
        if support and compare(text, old.text).relation is not Relation.COMPLEMENT:
            return not (old.pinned and self.has_fetched)
        if old.pinned or self.has_fetched:
            return bool(message.intent & (Intent.FORGET | Intent.SAVE)) and _spells_out(message, old)
        return _names(message, old)

    def may_forget(self, old: Record) -> bool:
        if old.author is Author.AGENT and not old.pinned:
            return True
        # The request may be a message back, if the agent had to ask which memory was meant.
        latest = self._since(old)[:2] if self.message else []
        requests = [message for message in latest if message.intent & Intent.FORGET]
        if old.pinned or self.has_fetched:
            return any(_spells_out(message, old) for message in requests)
        if requests or self.is_deaf or old in self.just_stored():
            return True
        if not latest:
            return False
        lifts = any(compare(said.text, old.text).relation in _AT_ODDS for said in self.gave(latest[0]))
        return lifts or (self.says(Intent.CHANGE) and _names(latest[0], old))

    def may_limit(self, old: Record, *, to_project: bool, paths: Sequence[str], until: bool) -> bool:
        """Whether the message names an earlier memory, and the place, files or day that it is to be limited to."""
        message = self.message
        if message is None or self.has_fetched or old.pinned:
            return False
        is_own_guess = old.reach is Reach.GENERAL and old.origin == self._op.project_key
        if old.id in message.memories:
            return is_own_guess and not (paths or until)
        is_meant = _names(message, old) or (is_own_guess and old.session == self.session)
        has_paths = all(not message.terms.isdisjoint(hashed_terms(glob)) for glob in paths)
        has_day = not until or self.says(Intent.DATED)
        return is_meant and has_paths and has_day and (not to_project or self.says(Intent.HERE))

    def _agrees(self) -> bool:
        return self.says(Intent.YES) and self._turn.fetched is Fetched.NEVER

    def _since(self, record: Record) -> list[UserMessage]:
        """The messages after the last one that stated a memory, newest first."""
        later = []
        for message in self._messages:
            if record.id in message.memories:
                break
            later.append(message)
        return later


def closest(text: str, records: list[Record]) -> Record | None:
    words = hashed_terms(text)
    return max(records, key=lambda record: len(words & hashed_terms(record.text)), default=None)


def _spells_out(message: UserMessage, record: Record) -> bool:
    """Whether a message holds most of the memory's words, or its id."""
    own = hashed_terms(record.text)
    has_id = bool(hashed_terms(record.short_id)) and hashed_terms(record.short_id) <= message.terms
    return has_id or len(own & message.terms) >= min(len(own) / 2 + 0.5, _ENOUGH_WORDS)


def _names(message: UserMessage, record: Record) -> bool:
    """Whether a message holds any word of the memory, or its id."""
    return _spells_out(message, record) or not message.terms.isdisjoint(hashed_terms(record.text))
