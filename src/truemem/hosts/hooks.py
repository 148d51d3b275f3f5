"""`truemem hook HOST`: one event of a host on stdin, and at most one JSON object on stdout.

It ends with status 0 and within its deadline whatever happens, because status 2 makes a host drop the prompt.
"""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from truemem.config import Config
from truemem.errors import InputError, TrueMemError
from truemem.files import decode_json, encode_json
from truemem.hosts.base import HookDialect
from truemem.hosts.health import Mark, hook_health
from truemem.hosts.hook_formats import FORMATS, ForeignEvent, ForeignReply, foreign_output, parse_foreign
from truemem.hosts.hook_protocol import MAX_EVENT_BYTES, HookEvent, HookReply, UnknownEventError, parse_event
from truemem.hosts.registry import HOST_NAMES, all_hosts, get_host
from truemem.log import log, log_to

if TYPE_CHECKING:
    from truemem.engine import Engine

DEADLINE_SECONDS = 2.0
#: How long a command waits for another writer. Prompts wait less, and leave their statements in the spool.
_TIMEOUT = 0.25
_CATCH_UP_SECONDS = 120


def main(arguments: Sequence[str], *, begun: bytes = b"", detached: bool = False) -> NoReturn:
    """Answer one event, of which `begun` has been read. If `detached`, the host has had its answer and is gone."""
    # The process is too short-lived to gain from collecting garbage, or from loading the embedding model.
    gc.disable()
    os.environ["TRUE_MEM_EMBEDDINGS"] = "0"
    try:
        # Further words are ignored, so that the command line of another version still works.
        name = arguments[0] if arguments else ""
        dialect = get_host(name).hooks if name in HOST_NAMES else None
        if dialect:
            _HookRun(name, dialect, begun, detached).answer()
        else:
            names = ", ".join(host.name for host in all_hosts() if host.hooks)
            _complain(f"name one of {names}")
    except OSError as error:
        _complain(error.strerror or str(error))
    finally:
        os._exit(0)


def _complain(message: str) -> None:
    with suppress(OSError):
        print(f"truemem hook: {message}", file=sys.stderr, flush=True)


class _HookRun:
    def __init__(self, host: str, dialect: HookDialect, begun: bytes, detached: bool) -> None:
        self._host, self._dialect = host, dialect
        self._data, self._detached = begun, detached
        self._event: HookEvent | None = None
        #: The event as Gemini CLI or Cursor sent it.
        self._foreign: ForeignEvent | None = None
        #: Held by whichever answers first, the work or the deadline.
        self._answered = threading.Lock()
        config = Config()
        self._health = hook_health(config, host)
        log_to(config.home)

    def answer(self) -> None:
        worker = threading.Thread(target=self._work_or_give_up, daemon=True)
        worker.start()
        worker.join(DEADLINE_SECONDS)
        if worker.is_alive():
            unanswered = self._fail(f"the hook took more than {DEADLINE_SECONDS:g} seconds")
            if self._event and not self._is_foreign_call:
                self._hand_over(self._data if unanswered else b"")

    @property
    def _is_foreign_call(self) -> bool:
        return bool(self._foreign and self._foreign.call)

    def _work_or_give_up(self) -> None:
        # Reporting a fault fails too if there is no way to answer.
        with suppress(InputError):
            self._work()

    def _work(self) -> None:
        try:
            self._data = _read_input(self._data)
            if self._host in FORMATS:
                self._foreign = parse_foreign(self._host, self._data)
            elif _is_from_cursor(self._data):
                return
            self._event = event = self._foreign.event if self._foreign else parse_event(self._data)
            if event.begins_history:
                self._health.note_block_lost(event.conversation)

            from truemem.engine import Engine

            with Engine(source=self._host, timeout=_TIMEOUT) as engine:
                if self._send(*self._respond(engine, event)):
                    self._health.mark(Mark.HEARD)
                    if self._is_foreign_call:
                        return
                    if event.name == "SessionStart":
                        from truemem.hosts.background import start_archiving

                        start_archiving(engine.config)
                    # A hook may be the only process that this user's store ever has.
                    engine.maintain()
                    if event.name == "SessionStart":
                        self._health.prune()
        except UnknownEventError as error:
            log.warning("%s: %s", self._host, error)
            self._health.mark(Mark.MISUNDERSTOOD, str(error))
            if self._answered.acquire(blocking=False):
                self._print({})
        except TrueMemError as error:
            self._fail(str(error))
        except Exception as error:
            log.error("the %s hook failed", self._host, exc_info=error)
            self._fail(f"an unexpected {type(error).__name__}")

    def _respond(self, engine: "Engine", event: HookEvent) -> ForeignReply:
        if self._foreign:
            from truemem.hosts.foreign_events import ForeignResponder

            responder = ForeignResponder(engine, self._host, self._dialect, self._health)
            return responder.respond(self._foreign, detached=self._detached)
        from truemem.hosts.hook_events import respond

        return ForeignReply(respond(engine, self._dialect, event, self._health))

    def _fail(self, fault: str) -> bool:
        log.warning("%s hook: %s", self._host, fault)
        if self._detached:
            # Nobody would see it, and it must not count as shown.
            self._health.mark(Mark.FAULT, fault)
            return False
        return self._send(HookReply(faults=[fault]))

    def _send(self, reply: HookReply, asks: bool = False) -> bool:
        """Answer the host. False if it has had its answer already."""
        if not self._answered.acquire(blocking=False):
            return False
        event = self._event or HookEvent()
        faults = self._health.unshown(event.conversation, reply.faults)
        if self._host in FORMATS:
            name = self._foreign.name if self._foreign else ""
            self._print(foreign_output(self._host, name, ForeignReply(reply, asks), faults))
        else:
            self._print(reply.output(event.name, faults))
        if self._is_foreign_call and not reply.faults:
            # Hooks of parallel calls would overwrite each other's record.
            return True
        # Only now, so that a block which could not be written to the host is sent again.
        self._health.note_answer(event.conversation, reply.faults, with_block=reply.with_block)
        return True

    def _print(self, output: dict[str, object]) -> None:
        # Cursor takes no output for a fault.
        if output or self._host == "cursor":
            try:
                sys.stdout.buffer.write(encode_json(output) + b"\n")
                sys.stdout.buffer.flush()
            except OSError as error:
                raise _stream_fault("the answer cannot be written", error) from error

    def _hand_over(self, event: bytes) -> None:
        """Leave the work to a background process. The first index of a large store would be too slow every time."""
        from subprocess import PIPE

        from truemem.hosts.processes import start_detached

        with suppress(OSError):
            child = start_detached(__name__, self._host, stdin=PIPE)
            if child.stdin:
                child.stdin.write(event)
                child.stdin.close()


def _is_from_cursor(data: bytes) -> bool:
    """Whether Cursor is running the hooks that it found in Claude Code's settings. It has its own."""
    with suppress(ValueError):
        return b'"cursor_version"' in data and "cursor_version" in decode_json(data, dict[str, object])
    return False


def _read_input(begun: bytes = b"") -> bytes:
    try:
        data = begun + sys.stdin.buffer.read(MAX_EVENT_BYTES + 1 - len(begun))
    except OSError as error:
        raise _stream_fault("the event cannot be read", error) from error
    if len(data) > MAX_EVENT_BYTES:
        # Codex reports a hook that stops reading as failed.
        while sys.stdin.buffer.read(MAX_EVENT_BYTES):
            pass
        raise InputError("the event is over the 16 MB limit")
    return data


def _stream_fault(what: str, error: OSError) -> InputError:
    """The host may not get to hear of it in an answer, so it goes to stderr too."""
    _complain(f"{what}: {error.strerror}")
    return InputError(f"{what}: {error.strerror}")


def _catch_up(host: str, data: bytes) -> None:
    """Save the message of a hook that ran out of time, and the search index, while the host goes on."""
    from truemem.engine import Engine
    from truemem.hosts.hook_events import conversation_folders, typed_text

    dialect = get_host(host).hooks
    with Engine(source=host) as engine:
        if data and dialect:
            event = parse_foreign(host, data).event if host in FORMATS else parse_event(data)
            health = hook_health(engine.config, host)
            if text := typed_text(dialect, event, health):
                _, folder = conversation_folders(engine, dialect, event, health)
                engine.observe(text, project=folder, session=event.conversation)
        engine.search("memory", limit=1)
        while engine.maintain():
            pass


if __name__ == "__main__":
    _late = threading.Thread(target=_catch_up, args=(sys.argv[1], _read_input()), daemon=True)
    _late.start()
    _late.join(_CATCH_UP_SECONDS)
    os._exit(0)
