"""Reflection's two ends: the hosts' histories and the model. Run as a module, it reflects in the background."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

from truemem.engine import Engine
from truemem.errors import InputError
from truemem.files import private_folder
from truemem.hosts.base import Host
from truemem.hosts.health import Mark
from truemem.hosts.history import HistoryStats, read_recent
from truemem.hosts.low_priority import run_at_low_priority
from truemem.hosts.model_command import run_command
from truemem.hosts.opencode import side_request
from truemem.hosts.opencode.presence import health
from truemem.hosts.registry import all_hosts, get_host
from truemem.hosts.side_requests import ask_claude_code, ask_codex
from truemem.log import log
from truemem.paths import reflection_folder
from truemem.reflection.prompts import SOURCE
from truemem.reflection.run import ANY_HOST, Estimate, ModelAccess, Options, Reflection

HOST = "host"
NOT_SET = (
    "reflection is off. To use your agent's own model, run: truemem config set reflectWith host\n"
    'Or name a command that reads a prompt and prints the reply: truemem config set reflectWith "llm -m MODEL"'
)
#: Older messages wait for `truemem reflect`, which first says what they will cost.
_BACKGROUND_REACH = timedelta(days=3)
_REST_AFTER_FAILURE = timedelta(minutes=30)
_BACKGROUND_WAIT_SECONDS = 3
#: It takes the prompt, the folder to run in and the seconds to wait.
_AskIn = Callable[[str, Path, float], str]
#: Each with the tokens that the host adds to a request. Codex always describes two tools.
_OWN_MODELS: dict[str, tuple[_AskIn, int]] = {
    "opencode": (side_request.ask, 0),
    "claude-code": (ask_claude_code, 200),
    "codex": (ask_codex, 2300),
}


def readable(engine: Engine, hosts: Sequence[Host]) -> list[Host]:
    """The hosts whose messages have a model to go to. With `host`, a message goes only to the one it was typed in."""
    if not engine.settings.reflect_with:
        raise InputError(NOT_SET)
    return [host for host in hosts if engine.settings.reflect_with != HOST or host.name in _OWN_MODELS]


def gather(
    engine: Engine, job: Reflection, hosts: Sequence[Host], advance: Callable[[int], None] = lambda files: None
) -> tuple[Estimate, list[str]]:
    """Find what is unread. Returns what it will cost, and the faults that the files had."""
    faults = []
    for host in readable(engine, hosts):
        stats = HistoryStats()
        for file in host.history.files():
            job.gather(host.name, read_recent(host.history, Path(file), job.options.since, stats))
            advance(1)
        faults += stats.faults(host.name)
    return job.plan(_models(engine)), faults


def _models(engine: Engine) -> dict[str, ModelAccess]:
    """How to ask about what was typed in each host."""
    command, folder = engine.settings.reflect_with, private_folder(reflection_folder(engine.config.home))

    def bound(ask: _AskIn, overhead: int = 0) -> ModelAccess:
        return ModelAccess(lambda prompt: ask(prompt, folder, engine.settings.reflect_timeout), overhead)

    if command != HOST:
        return {ANY_HOST: bound(partial(run_command, command))}
    own = {name: bound(*way) for name, way in _OWN_MODELS.items()}
    return own | {ANY_HOST: own[_tidying_host()]}


def _tidying_host() -> str:
    """Memories belong to no host, so they go to one that is sent them anyway."""
    hosts = [host for host in all_hosts() if host.name in _OWN_MODELS]
    return max(hosts, key=lambda host: (host.installed(), any(host.history.files()), host.detected())).name


def _reflect_on_the_latest(engine: Engine) -> None:
    if not engine.settings.reflect_with:
        return
    spent, now = engine.reflection_usage(), engine.now()
    if spent.last_failure and spent.asked_at and abs(now - spent.asked_at) < _REST_AFTER_FAILURE:
        return
    options = Options(everywhere=True, since=now - _BACKGROUND_REACH, background=True)
    with engine.reflecting(None, options, wait=_BACKGROUND_WAIT_SECONDS) as job:
        gather(engine, job, all_hosts())
        for answer in job.run():
            log.info("reflection: %s", "a request failed" if answer.failure else f"{len(answer.results)} proposals")
        if job.change and get_host("opencode").installed():
            health().mark(Mark.NEWS)


if __name__ == "__main__":
    run_at_low_priority(_reflect_on_the_latest, name="reflection", source=SOURCE)
