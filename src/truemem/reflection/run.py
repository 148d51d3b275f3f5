"""One run of reflection: gather the unread messages, ask the model batch by batch, and carry out its proposals."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from truemem.archive.policy import Policy
from truemem.archive.upkeep import take_over_disabled
from truemem.context.render import tokens
from truemem.errors import InputError, ModelError
from truemem.memories.operation import Operation
from truemem.projects.registry import Project, project_with_key
from truemem.redact import redact
from truemem.reflection.learning import Learning
from truemem.reflection.prompts import SOURCE
from truemem.reflection.replies import Proposed, Result, as_proposal, parse_reply
from truemem.reflection.tidying import Tidying, open_questions
from truemem.reflection.unread import Unread, has_failed, in_batches, mark_failed
from truemem.reflection.usage import record_reply, record_request, usage
from truemem.text.display import shortened
from truemem.turns import HistoryTurn

#: Among a run's models, the one for what was typed in any host that has none of its own, and for tidying.
ANY_HOST = ""
_FAILURES_IN_A_ROW = 3
_SHOWN_CHARS = 500


class ModelAccess(NamedTuple):
    #: Gives the reply to a prompt, or raises `ModelError`.
    ask: Callable[[str], str]
    #: The tokens that its host adds to each request.
    overhead: int = 0


class Options(NamedTuple):
    #: Every project that is not isolated, beside the one that the run is in.
    everywhere: bool = False
    since: datetime | None = None
    again: bool = False
    dry_run: bool = False
    background: bool = False


class Estimate(NamedTuple):
    messages: int
    #: Those that are to be tidied.
    memories: int
    requests: int
    tokens: int
    #: Unread messages of the projects that the run leaves out.
    elsewhere: int


class Exchange(NamedTuple):
    """What came of one request."""

    messages: int
    tokens: int
    results: list[Result]
    failure: str = ""


class _DryRunError(Exception):
    """Rolls a transaction back."""


class Reflection:
    """Call `gather` for each file of history, then `plan` and `run`."""

    def __init__(
        self, read: Callable[[], AbstractContextManager[Operation]], project: Project | None, options: Options
    ) -> None:
        self._read, self._project, self.options = read, project, options
        self._unread = Unread(since=options.since, again=options.again)
        self._batches: list[Learning] = []
        self._models: Mapping[str, ModelAccess] = {}
        self._last_failure = ""
        #: The run's number in the history, once it has changed something.
        self.change: int | None = None
        with read() as op:
            take_over_disabled(op)

    def gather(self, host: str, turns: Iterable[HistoryTurn]) -> None:
        with self._read() as op:
            self._unread.take(Policy(op), host, turns)

    def plan(self, models: Mapping[str, ModelAccess]) -> Estimate:
        """Make the requests for these models, which are given by host."""
        self._models = models
        with self._read() as op:
            policy = Policy(op)
            messages = [each for each in self._unread.messages if self._covers(policy, each.project)]
            others = [each for each in self._unread.messages if not policy.is_isolated(each.project)]
            elsewhere = sum(not self._covers(policy, each.project) for each in others)
            # Those that a model cannot cope with must not keep it from the rest for ever.
            batches = sorted(in_batches(messages, by_host=len(models) > 1), key=partial(has_failed, op))
        self._batches = [Learning(batch) for batch in batches]
        tidyings = self._tidyings()
        requests: list[Learning | Tidying] = [*self._batches, *tidyings]
        cost = sum(request.estimate() + self._model(request).overhead for request in requests)
        return Estimate(
            len(messages),
            len({record.id for each in tidyings for record in each.records}),
            len(requests),
            cost,
            elsewhere,
        )

    def run(self) -> Iterator[Exchange]:
        """Each answer is written before it is yielded, so a later run goes on from wherever this one stops."""
        failures = dict.fromkeys(self._models.values(), 0)
        for request in self._requests():
            model = self._model(request)
            if failures[model] < _FAILURES_IN_A_ROW and (prompt := self._prompt(request, model)):
                answer = self._ask(request, model, prompt)
                failures[model] = failures[model] + 1 if answer.failure else 0
                yield answer
        if self.change:
            with self._read() as op:
                op.searcher.maintain()

    def _model(self, request: Learning | Tidying) -> ModelAccess:
        return self._models.get(request.host) or self._models[ANY_HOST]

    def _requests(self) -> Iterator[Learning | Tidying]:
        yield from self._batches
        # The messages have settled some questions, and raised others.
        yield from self._tidyings()

    def _covers(self, policy: Policy, project: Project) -> bool:
        if self._project and project.key == self._project.key:
            return True
        return self.options.everywhere and not policy.is_isolated(project)

    def _tidyings(self) -> list[Tidying]:
        with self._read() as op:
            policy, since, again = Policy(op), self.options.since, self.options.again
            keys = {*op.db.checkouts.scopes(), *(batch.project.key for batch in self._batches)}
            projects = filter(None, map(project_with_key, sorted(keys)))
            scopes = [each.key for each in projects if self._covers(policy, each) and not op.projects.paused_by(each)]
            return [each for scope in (*scopes, None) for each in open_questions(op, scope, since=since, again=again)]

    def _prompt(self, request: Learning | Tidying, model: ModelAccess) -> str | None:
        """A request's text, once it is paid for. None if it is over the budget, or the user has closed it off since."""
        with self._read() as op:
            if _is_closed_off(op, request):
                return None
            prompt = request.prompt(op._replace(project=request.project))
            spent = usage(op).background_tokens + max(tokens(prompt), request.estimate()) + model.overhead
            if self.options.background and spent > op.settings.reflect_daily_tokens:
                return None
            with op.transaction():
                record_request(op, tokens(prompt) + model.overhead, background=self.options.background)
        return prompt

    def _ask(self, request: Learning | Tidying, model: ModelAccess, prompt: str) -> Exchange:
        reply, results, failure = "", [], ""
        try:
            reply = model.ask(prompt)
            results = self._write(request, parse_reply(reply))
        except ModelError as error:
            failure = str(error)
        messages = 0 if failure else len(request.messages)
        self._last_failure = failure or self._last_failure
        with self._read() as op, op.transaction():
            if failure and request.messages:
                mark_failed(op, request.messages)
            record_reply(op, tokens(reply), messages, failure, self._last_failure, background=self.options.background)
        return Exchange(messages, tokens(prompt) + model.overhead + tokens(reply), results, failure)

    def _write(self, request: Learning | Tidying, entries: list[object]) -> list[Result]:
        results: list[Result] = []
        with self._read() as op, suppress(_DryRunError):
            if _is_closed_off(op, request):
                return []
            with op.transaction(searches=True):
                number = self.change or op.db.metadata.add("changes")
                op = op._replace(project=request.project, change=op.new_change(SOURCE, number=number))
                results = _carry_out(op, request, entries)
                request.finish(op)
                if self.options.dry_run:
                    raise _DryRunError
                if not (self.change or op.db.history.has_change(number)):
                    op.db.metadata.set("changes", number - 1)
                    return results
            self.change = number
        return results


def _is_closed_off(op: Operation, request: Learning | Tidying) -> bool:
    sessions = {message.session for message in request.messages}
    return bool(op.projects.paused_by(request.project)) or any(map(op.db.conversations.was_ever_off, sessions))


def _carry_out(op: Operation, request: Learning | Tidying, entries: list[object]) -> list[Result]:
    """A proposal that is unfounded is refused by itself. If all are, the whole reply has failed."""
    results, proposals, faults = [], [], []
    for entry in entries:
        try:
            proposals.append(as_proposal(entry))
        except ModelError as error:
            faults.append(error)
            results.append(Result("refused", "", "", reason=str(error)))
    request.begin(op, proposals)
    for proposal in proposals:
        try:
            results.append(request.carry_out(op, proposal))
        except (ModelError, InputError) as error:
            faults += [error] if isinstance(error, ModelError) else []
            results.append(_refusal(proposal, error))
    if entries and len(faults) == len(entries):
        raise faults[0]
    return results


def _refusal(proposal: Proposed, error: Exception) -> Result:
    asked = proposal.text or f"{proposal.do} {proposal.id or ''}".strip()
    text, quote = (shortened(redact(each[: 4 * _SHOWN_CHARS]), _SHOWN_CHARS) for each in (asked, proposal.quote))
    return Result("refused", text, quote, reason=str(error))
