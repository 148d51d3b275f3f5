"""One conversation in a host. Every host goes through this, so that all behave alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from truemem.context import render
from truemem.errors import InputError, PausedError, StoreError
from truemem.flows import lookup
from truemem.flows.arguments import as_text
from truemem.flows.briefing import Audience, Briefer
from truemem.flows.curation import Curator
from truemem.flows.projects import Folder, Project, key_of
from truemem.flows.services import Services
from truemem.log import log
from truemem.models import Kind, Outcome, Record, Scope, Status, fingerprint

LIST_WORDS = frozenset({"list-memories", "list-memory", "show-memory"})
#: A host waits 300 ms for us. After this long, a message is left in the spool.
_PROMPT_TIMEOUT = 0.15


@dataclass(frozen=True, slots=True)
class Turn:
    #: Empty while memory is paused or off. None after a fault, when the host should keep the last block.
    standing: str | None = ""
    addition: str = ""
    outcomes: Sequence[Outcome] = ()
    #: Faults, worded for the user.
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Conversation:
    """It holds no state of its own, so a host may make one for each event."""

    _services: Services
    session: str
    #: Any folder in the project.
    project: Folder | None
    source: str
    subagent: bool = False
    #: A sub-agent's parent conversation.
    parent: str | None = None
    #: The most that the host takes as a block or as an addition.
    max_bytes: int | None = None
    #: False where the host does not say which of its conversations is calling, as over MCP.
    attached: bool = True

    @property
    def is_off(self) -> bool:
        with self._services.operation() as workspace:
            return any(map(workspace.db.conversations.is_off, filter(None, (self.session, self.parent))))

    def prompt(self, text: str, typed: bool = True) -> Turn:
        """Take in a message, and say what to send with it. A fault of the store comes back as a notice."""
        text, services = as_text("prompt", text), self._services
        wants_list = typed and len(text) < 40 and text.strip().lower() in LIST_WORDS
        outcomes: list[Outcome] = []
        notices: list[str] = []
        try:
            if typed and not (self.subagent or wants_list):
                outcomes = services.observe(text, self.project, self.session, self.source, _PROMPT_TIMEOUT)
        except StoreError as error:
            notices.append(_notice(error))
        try:
            with services.operation() as workspace:
                if not (audience := self._audience()):
                    return Turn()
                said = [outcome.memory.id for outcome in outcomes]
                briefing = services.courier.deliver(audience, "" if wants_list else text, self.source, said)
                listing = render.addition((), (), (), render.SHOW_LISTING, self.listing()) if wants_list else ""
                addition = "\n".join(filter(None, (briefing.addition, listing)))
                return Turn(briefing.block.text, addition, outcomes, [*notices, *workspace.config.problems])
        except StoreError as error:
            return Turn(None, "", outcomes, notices or [_notice(error)])

    def standing(self) -> str:
        """The block for a request that has no new prompt, such as one after a tool call."""
        with self._services.operation():
            audience = self._audience()
            return self._services.courier.deliver(audience, None, self.source).block.text if audience else ""

    def compacted(self) -> None:
        """Earlier additions are gone from the conversation, so the block is built anew and they may be sent again."""
        with self._services.operation():
            if self._audience():
                self._services.courier.start_afresh(self.session)

    def switch(self, on: bool) -> None:
        with self._services.operation() as workspace:
            self._services.require_active(None)
            with workspace.transaction():
                workspace.db.conversations.switch(self.session, workspace.now(), off=not on)

    def listing(self) -> str:
        with self._services.operation():
            return render.listing(self._services.courier.sent(self.session) if self._audience() else [])

    def require_active(self) -> Project | None:
        """Its project, unless memory is paused there or off in this conversation."""
        with self._services.operation():
            project = self._services.require_active(self.project)
            if self.is_off:
                raise PausedError("memory is off in this conversation; `/memory on` turns it on")
            return project

    def remember(self, text: str, kind: Kind | None, scope: Scope | None, replaces: str | None) -> Outcome:
        """The agent's request. Its result tells the agent, so no addition need repeat it."""
        from truemem.flows.proposals import Proposals

        with self._services.operation() as workspace:
            proposals = Proposals(workspace, self.require_active(), self.session, self.source)
            outcome = proposals.remember(text, kind, scope, replaces, subagent=self.subagent, attached=self.attached)
            if outcome.memory.status is Status.ACTIVE:
                self._services.courier.told(self.session, {outcome.memory.id: fingerprint(outcome.memory.text)})
            return outcome

    def search(self, query: str, limit: int) -> list[render.Line]:
        with self._services.operation() as workspace:
            project = self.require_active()
            if self.subagent and not workspace.settings.subagent_mode:
                raise PausedError("sub-agents do not receive memory, because subagentMode is 0")
            records = lookup.search(workspace, query, key_of(project), limit)
            self._services.courier.told(self.session, {record.id: fingerprint(record.text) for record in records})
            return self.lines([record.id for record in records])

    def lines(self, ids: Sequence[str]) -> list[render.Line]:
        """Memories with the warnings that they carry in this project."""
        with self._services.operation() as workspace:
            audience = Audience(self.session, self.require_active())
            briefer, records = Briefer(workspace, self._services.notes_context, audience), workspace.db.records
            return [briefer.line(record) for record in map(records.get, ids) if record]

    def forget(self, target: str) -> Record:
        with self._services.operation() as workspace:
            project = key_of(self.require_active())
            if self.subagent:
                raise InputError("a sub-agent cannot forget memories; report this to the user instead")
            record = lookup.find_target(workspace, target, project)
            if not record.visible_in(project):
                raise InputError(f"{record.short_id} belongs to another project")
            forgotten = Curator(workspace, f"agent in {self.source}", self.session).forget(record.id)
            self._services.courier.retracted(self.session, record.id)
            return forgotten

    def _audience(self) -> Audience | None:
        """None if this conversation is to be sent nothing."""
        if self.subagent and not self._services.workspace.settings.subagent_mode:
            return None
        try:
            return Audience(self.session, self.require_active(), self.max_bytes)
        except PausedError:
            return None


def _notice(error: StoreError) -> str:
    log.warning("a prompt went without memory: %s", error)
    return str(error)
