"""The requests that the shim sends to the bridge. Fields that we do not know are ignored."""

from typing import Any

import msgspec

from truemem.errors import InputError

#: Raise this, here and in shim.js, only for a change that an installed shim cannot survive.
PROTOCOL = 1
SLASH_NAME = "memory"
REINSTALL = "run `truemem install opencode` and restart OpenCode"


class _BridgeRequest(msgspec.Struct, tag_field="op", tag=str.lower):
    pass


class Hello(_BridgeRequest):
    """The first line. Doctor sends it without a host."""

    protocol: int
    host: str | None = None
    #: The host is OpenCode 2's background service.
    service: bool = False


class Probe(_BridgeRequest):
    """Doctor's round trip."""


class InConversation(_BridgeRequest, kw_only=True):
    session: str
    directory: str
    subagent: bool = False
    parent: str | None = None


class Prompt(InConversation):
    text: str
    typed: bool = True


class Standing(InConversation):
    pass


class Compact(InConversation):
    pass


class SlashCommand(InConversation, tag="command"):
    """`/memory`, where the host lets it skip the model. `text` holds the arguments."""

    text: str


class ToolCall(InConversation, tag="tool"):
    name: str
    arguments: Any = None
    approved: bool = False


Request = Hello | Probe | Prompt | Standing | Compact | SlashCommand | ToolCall


def parse_request(fields: dict[str, Any]) -> Request:
    try:
        request: Request = msgspec.convert(fields, Request)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"the plugin sent a request that this truemem does not know; {REINSTALL}") from error
    return request
