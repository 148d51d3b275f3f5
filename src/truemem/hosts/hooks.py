"""`truemem hook HOST`: one event of Claude Code or Codex on stdin, and at most one JSON object on stdout.

It ends with status 0 and within its deadline whatever happens, because status 2 makes both hosts drop the prompt.
"""

import gc
import json
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from truemem.config import Config
from truemem.errors import InputError, TrueMemError
from truemem.hosts.hook_protocol import HOSTS, MAX_EVENT_BYTES, Event, Reply, UnknownEventError, parse_event
from truemem.hosts.hook_records import HookRecords, Mark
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
        if arguments and arguments[0] in HOSTS:
            _Run(arguments[0]).answer()
        else:
            print(f"truemem hook: name one of {', '.join(HOSTS)}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)


class _Run:
    def __init__(self, host: str) -> None:
        self._host = host
        self._data = b""
        self._event: Event | None = None
        #: Held by whichever answers first, the work or the deadline.
        self._answered = threading.Lock()
        config = Config()
        self._records = HookRecords(config, host)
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
                self._records.forget(event.conversation)

            from truemem.engine import Engine
            from truemem.hosts.hook_events import respond

            with Engine(source=self._host, timeout=_TIMEOUT) as engine:
                reply = respond(engine, self._host, event, self._records)
                if self._send(reply):
                    self._records.mark(Mark.HEARD)
                    # A hook may be the only process that this user's store ever has.
                    engine.upkeep()
                    if event.name == "SessionStart":
                        self._records.prune()
        except UnknownEventError as error:
            log.warning("%s: %s", self._host, error)
            self._records.mark(Mark.MISUNDERSTOOD, str(error))
        except TrueMemError as error:
            self._fail(str(error))
        except Exception as error:
            log.error("the %s hook failed", self._host, exc_info=error)
            self._fail(f"an unexpected {type(error).__name__}")

    def _fail(self, fault: str) -> bool:
        log.warning("%s hook: %s", self._host, fault)
        return self._send(Reply(faults=[fault]))

    def _send(self, reply: Reply) -> bool:
        """False if the host has had its answer already."""
        if not self._answered.acquire(blocking=False):
            return False
        event = self._event
        conversation = event.conversation if event else ""
        memo = self._records.memo(conversation)
        fresh = [fault for fault in reply.faults if memo.is_new_fault(fault)]
        if output := reply.output(event.name if event else "", fresh):
            sys.stdout.buffer.write(json.dumps(output).encode() + b"\n")
            sys.stdout.buffer.flush()
        if reply.faults:
            self._records.mark(Mark.FAULT, reply.faults[0])
        self._records.save(conversation)
        return True

    def _hand_over(self, event: bytes) -> None:
        """What took too long, such as the first index of a large store, would do so again at every prompt."""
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

    with Engine(source=host) as engine:
        if data and (event := parse_event(data)).name == "UserPromptSubmit":
            text = typed_text(host, event, HookRecords(engine.config, host))
            engine.observe(text, project=event.folder, session=event.conversation)
        if not engine.paused():
            engine.search("memory", limit=1)
        while engine.upkeep():
            pass


if __name__ == "__main__":
    _late = threading.Thread(target=_catch_up, args=(sys.argv[1], _read_input()), daemon=True)
    _late.start()
    _late.join(_CATCH_UP_SECONDS)
    os._exit(0)
