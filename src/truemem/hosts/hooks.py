"""`truemem hook HOST`: one event of Claude Code or Codex on stdin, and at most one JSON object on stdout.

It ends with status 0 and within its deadline whatever happens, because status 2 makes both hosts drop the prompt.
"""

import gc
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from truemem.config import Config
from truemem.errors import InputError, TrueMemError
from truemem.files import encode_json
from truemem.hosts.base import HookDialect
from truemem.hosts.health import Mark, hook_health
from truemem.hosts.hook_protocol import MAX_EVENT_BYTES, HookEvent, HookReply, UnknownEventError, parse_event
from truemem.hosts.registry import HOST_NAMES, all_hosts, get_host
from truemem.log import log, log_to

DEADLINE_SECONDS = 2.0
#: How long a command waits for another writer. Prompts wait less, and leave their statements in the spool.
_TIMEOUT = 0.25
_CATCH_UP_SECONDS = 120


def main(arguments: Sequence[str]) -> NoReturn:
    # The process is too short-lived to gain from collecting garbage, or from loading the embedding model.
    gc.disable()
    os.environ["TRUE_MEM_EMBEDDINGS"] = "0"
    try:
        # Further words are ignored, so that the command line of another version still works.
        name = arguments[0] if arguments else ""
        dialect = get_host(name).hooks if name in HOST_NAMES else None
        if dialect:
            _HookRun(name, dialect).answer()
        else:
            names = ", ".join(host.name for host in all_hosts() if host.hooks)
            print(f"truemem hook: name one of {names}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


class _HookRun:
    def __init__(self, host: str, dialect: HookDialect) -> None:
        self._host, self._dialect = host, dialect
        self._data = b""
        self._event: HookEvent | None = None
        #: Held by whichever answers first, the work or the deadline.
        self._answered = threading.Lock()
        config = Config()
        self._health = hook_health(config, host)
        log_to(config.home)

    def answer(self) -> None:
        worker = threading.Thread(target=self._work, daemon=True)
        worker.start()
        worker.join(DEADLINE_SECONDS)
        if worker.is_alive():
            unanswered = self._fail(f"the hook took more than {DEADLINE_SECONDS:g} seconds")
            if self._event:
                self._hand_over(self._data if unanswered else b"")

    def _work(self) -> None:
        try:
            self._data = _read_input()
            self._event = event = parse_event(self._data)
            if event.begins_history:
                self._health.note_block_lost(event.conversation)

            from truemem.engine import Engine
            from truemem.hosts.hook_events import respond

            with Engine(source=self._host, timeout=_TIMEOUT) as engine:
                reply = respond(engine, self._dialect, event, self._health)
                if self._send(reply):
                    self._health.mark(Mark.HEARD)
                    # A hook may be the only process that this user's store ever has.
                    engine.maintain()
                    if event.name == "SessionStart":
                        self._health.prune()
        except UnknownEventError as error:
            log.warning("%s: %s", self._host, error)
            self._health.mark(Mark.MISUNDERSTOOD, str(error))
        except TrueMemError as error:
            self._fail(str(error))
        except Exception as error:
            log.error("the %s hook failed", self._host, exc_info=error)
            self._fail(f"an unexpected {type(error).__name__}")

    def _fail(self, fault: str) -> bool:
        log.warning("%s hook: %s", self._host, fault)
        return self._send(HookReply(faults=[fault]))

    def _send(self, reply: HookReply) -> bool:
        """Answer the host. False if it has had its answer already."""
        if not self._answered.acquire(blocking=False):
            return False
        event = self._event or HookEvent()
        output = reply.output(event.name, self._health.unshown(event.conversation, reply.faults))
        if output:
            sys.stdout.buffer.write(encode_json(output) + b"\n")
            sys.stdout.buffer.flush()
        # Only now, so that a block which could not be written to the host is sent again.
        self._health.note_answer(event.conversation, reply.faults, with_block=reply.with_block)
        return True

    def _hand_over(self, event: bytes) -> None:
        """Leave the work to a background process. The first index of a large store would be too slow every time."""
        import subprocess

        with suppress(OSError):
            child = subprocess.Popen(
                [sys.executable, "-E", "-P", "-m", __name__, self._host],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            if child.stdin:
                child.stdin.write(event)
                child.stdin.close()


def _read_input() -> bytes:
    data = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
    if len(data) > MAX_EVENT_BYTES:
        # Codex reports a hook that stops reading as failed.
        while sys.stdin.buffer.read(MAX_EVENT_BYTES):
            pass
        raise InputError("the event is over the 16 MB limit")
    return data


def _catch_up(host: str, data: bytes) -> None:
    """Save the message of a hook that ran out of time, and the search index, while the host goes on."""
    from truemem.engine import Engine
    from truemem.hosts.hook_events import typed_text

    dialect = get_host(host).hooks
    with Engine(source=host) as engine:
        if data and dialect:
            event = parse_event(data)
            if text := typed_text(dialect, event, hook_health(engine.config, host)):
                engine.observe(text, project=event.cwd, session=event.conversation)
        engine.search("memory", limit=1)
        while engine.maintain():
            pass


if __name__ == "__main__":
    _late = threading.Thread(target=_catch_up, args=(sys.argv[1], _read_input()), daemon=True)
    _late.start()
    _late.join(_CATCH_UP_SECONDS)
    os._exit(0)
