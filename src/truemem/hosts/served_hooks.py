"""The hooks of Claude Code and Codex, answered by the running MCP server through a tool that it does not list."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

from truemem.context.conversation import Conversation
from truemem.engine import Engine
from truemem.errors import TrueMemError
from truemem.files import decode_json, encode_json
from truemem.hosts import hook_events
from truemem.hosts.base import HookDialect
from truemem.hosts.health import HealthRecord, Mark, hook_health
from truemem.hosts.hook_protocol import (
    MAX_CONTEXT_BYTES,
    TOOL_EVENTS,
    TOOL_PREFIX,
    HookEvent,
    HookReply,
    UnknownEventError,
    checked_event,
)
from truemem.hosts.registry import HOST_NAMES, get_host
from truemem.log import log

DEADLINE_SECONDS = 0.3
#: For what may have to load code or build the index first.
FIRST_DEADLINE_SECONDS = 2.0
_MOST_KEPT = 200
_Value = TypeVar("_Value")


class _ServedHost(NamedTuple):
    name: str
    dialect: HookDialect
    health: HealthRecord


class ServedHooks:
    """Answers hooks, and remembers from them which conversation each of the model's calls comes from."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._host = cache(self._find_host)
        # One thread, so that events are handled in the order in which they came.
        self._worker = ThreadPoolExecutor(1, "hooks")
        self._overdue: Future[HookReply] | None = None
        self._warm: set[tuple[str, str | None]] = set()
        #: The PreToolUse of each call to one of our tools, by the call's id.
        self._callers: dict[str, tuple[_ServedHost, HookEvent]] = {}
        #: For each conversation, what is to go with its next reply.
        self._unsent: dict[str, list[HookReply]] = {}
        self._unsent_lock = threading.Lock()

    def answer(self, arguments: Mapping[str, Any], meta: Mapping[str, Any]) -> str:
        """The hook's output. It is empty if there is nothing to say, and after any fault that cannot be shown."""
        host = self._host(str(arguments.get("host")))
        if host is None:
            return ""
        try:
            event = _event(arguments, meta)
            self._engine.source = host.name
            output = self._output(host, event, self._reply(host, event))
            return encode_json(output).decode() if output else ""
        except UnknownEventError as error:
            log.warning("%s: %s", host.name, error)
            host.health.mark(Mark.MISUNDERSTOOD, str(error))
        except Exception as error:
            log.error("the %s hook failed", host.name, exc_info=error)
        return ""

    async def caller(self, tool: str, meta: Mapping[str, Any]) -> Conversation | None:
        """The conversation that a call of the model's comes from, if our hooks follow it."""
        found = self._callers.get(str(meta.get("claudecode/toolUseId") or meta.get("callId")))
        if found is None and (found := self._codex_caller(meta)) is None:
            return None
        host, event = found
        # Behind any hook that is still at work, since that may have noted a fetch.
        return await asyncio.get_running_loop().run_in_executor(
            self._worker, hook_events.conversation_of, self._engine, host.dialect, event, host.health, tool
        )

    def show(self, conversation: str, text: str) -> None:
        """Show the user a text with the conversation's next hook. A tool's result is for the model alone."""
        self._keep(conversation, HookReply(shown=text))

    def close(self) -> None:
        """Wait for the hooks that missed their deadline, so that no message is lost."""
        self._worker.shutdown()

    def _find_host(self, name: str) -> _ServedHost | None:
        dialect = get_host(name).hooks if name in HOST_NAMES else None
        return _ServedHost(name, dialect, hook_health(self._engine.config, name)) if dialect else None

    def _codex_caller(self, meta: Mapping[str, Any]) -> tuple[_ServedHost, HookEvent] | None:
        """Codex names the conversation in each call, which is all there is to go by beside command hooks."""
        session, host = meta.get("sessionId"), self._host("codex")
        if not (host and isinstance(session, str) and (folder := host.health.folder_of(session))):
            return None
        return host, HookEvent("PreToolUse", session, folder, _sub_agent(session, meta))

    def _reply(self, host: _ServedHost, event: HookEvent) -> HookReply:
        if (event.tool_name or "").startswith(TOOL_PREFIX):
            if event.name == "PreToolUse" and event.tool_use_id:
                _put(self._callers, event.tool_use_id, (host, event))
            return HookReply()
        if event.begins_history:
            host.health.note_block_lost(event.conversation)
            with self._unsent_lock:
                self._unsent.pop(event.conversation, None)
        seconds = self._deadline(host, event)
        work = self._worker.submit(self._respond, host, event)
        if wait([work], seconds).done:
            return work.result()
        self._overdue = work
        log.warning("%s hook: %s took more than %g seconds", host.name, event.name, seconds)
        work.add_done_callback(lambda late: self._keep_late(event, late.result()))
        return HookReply(faults=["a hook missed its deadline, and the host went on without it"])

    def _deadline(self, host: _ServedHost, event: HookEvent) -> float:
        if event.name in TOOL_EVENTS and self._overdue and not self._overdue.done():
            # Parallel calls would otherwise each wait out a deadline, one after another.
            return 0
        if (event.name, event.tool_name) not in self._warm:
            return FIRST_DEADLINE_SECONDS
        # A command such as `/truemem repair` would otherwise be carried out and go to the model as well.
        is_long = event.name not in TOOL_EVENTS and (
            hook_events.is_command(event) or not host.health.got_block(event.conversation)
        )
        return FIRST_DEADLINE_SECONDS if is_long else DEADLINE_SECONDS

    def _respond(self, host: _ServedHost, event: HookEvent) -> HookReply:
        try:
            reply = hook_events.respond(self._engine, host.dialect, event, host.health)
        except TrueMemError as error:
            log.warning("%s hook: %s", host.name, error)
            return HookReply(faults=[str(error)])
        except Exception as error:
            log.error("the %s hook failed", host.name, exc_info=error)
            return HookReply(faults=[f"an unexpected {type(error).__name__}"])
        finally:
            self._warm.add((event.name, event.tool_name))
        if event.name not in TOOL_EVENTS:
            host.health.mark(Mark.HEARD)
        if event.name == "SessionStart":
            host.health.prune()
        return reply

    def _keep_late(self, event: HookEvent, reply: HookReply) -> None:
        """The store counts a late reply as sent, so it follows. A block is built anew, and a hold is too late."""
        if not reply.instead:
            self._keep(event.conversation, HookReply("" if reply.with_block else reply.context, reply.shown))

    def _keep(self, conversation: str, reply: HookReply) -> None:
        if reply.context or reply.shown:
            with self._unsent_lock:
                _put(self._unsent, conversation, [*self._unsent.get(conversation, []), reply])

    def _output(self, host: _ServedHost, event: HookEvent, reply: HookReply) -> dict[str, Any]:
        if not reply.instead:
            reply = self._with_unsent(event.conversation, reply)
        faults = host.health.unshown(event.conversation, reply.faults)
        if faults or event.name not in TOOL_EVENTS:
            host.health.note_answer(event.conversation, faults, with_block=reply.with_block)
        return reply.output(event.name, faults)

    def _with_unsent(self, conversation: str, reply: HookReply) -> HookReply:
        with self._unsent_lock:
            unsent = self._unsent.pop(conversation, [])
        for earlier in reversed(unsent):
            context = "\n".join(filter(None, (earlier.context, reply.context)))
            if len(context.encode()) > MAX_CONTEXT_BYTES:
                self._keep(conversation, earlier)
            else:
                reply = reply._replace(context=context, shown="\n".join(filter(None, (earlier.shown, reply.shown))))
        return reply


def _event(arguments: Mapping[str, Any], meta: Mapping[str, Any]) -> HookEvent:
    """The event in a hook's arguments. Claude Code gives an object as JSON text, and "" for a missing field."""
    fields = {name: value for name, value in arguments.items() if value != "" or name == "prompt"}
    for name in ("tool_input", "tool_response"):
        if isinstance(fields.get(name), str):
            text = fields.pop(name)
            with suppress(ValueError):
                fields[name] = decode_json(text, dict[str, Any], lenient=True)
            if name == "tool_response":
                # In Codex it is what a command printed.
                fields.setdefault(name, text)
    event = checked_event(fields)
    event.agent_id = event.agent_id or _sub_agent(event.session_id, meta)
    event.is_ephemeral = arguments.get("transcript_path", "") is None
    return event


def _sub_agent(session: str, meta: Mapping[str, Any]) -> str | None:
    """Codex's id for the sub-agent. A hook cannot ask for `agent_id`, as it would then fail outside one."""
    thread = meta.get("threadId")
    return thread if isinstance(thread, str) and thread and thread != session else None


def _put(recent: dict[str, _Value], key: str, value: _Value) -> None:
    recent[key] = value
    if len(recent) > _MOST_KEPT:
        del recent[next(iter(recent))]
