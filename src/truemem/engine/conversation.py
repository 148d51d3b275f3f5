"""A conversation that also tells its user of what only the engine knows."""

from collections.abc import Callable

from truemem.context.conversation import Conversation, Turn


class EngineConversation(Conversation, frozen=True):
    _loss: Callable[[], str | None]

    def prompt(self, text: str, typed: bool = True, *, requests_only: bool = False) -> Turn:
        turn = super().prompt(text, typed, requests_only=requests_only)
        if loss := self._loss():
            turn.notices.append(loss)
        return turn
