"""What a shell gives the routes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Request
from prometheus_client import CollectorRegistry, Counter, ProcessCollector
from sqlalchemy import Connection

from fleetwhy_explainer.live.explanations import Explanations
from fleetwhy_explainer.live.reports import Reports
from fleetwhy_explainer.operator.attributes import ChangeLog
from fleetwhy_explainer.pages import templates
from fleetwhy_explainer.web.rate import Allowances
from fleetwhy_runtime.incoming import read
from fleetwhy_runtime.store.database import Database
from fleetwhy_schemas import wire
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project

_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass
class Site:
    project: Project
    database: Database
    clock: Callable[[], float]
    accept: Callable[[Sequence[wire.AnyEvent]], dict[int, str]]
    """Returns once the events are safe, with the reasons for those that it refused, by their place."""
    trouble: Callable[[], str | None]
    """Why the services cannot work, if they cannot."""
    needs_tokens: bool
    hosts: Collection[str] | None
    """The names under which the server answers; None for any."""
    registry: CollectorRegistry = field(default_factory=CollectorRegistry)

    def __post_init__(self) -> None:
        self.reports, self.templates = Reports(self.project), templates(self.project)
        self.file = self.project
        """The project as its file has it. `project` follows the edits."""
        self.changes = ChangeLog()
        self.allowances = Allowances()
        self.registry.register(self.allowances.refusals)
        self.events = Counter("fleetwhy_events", "Events received over HTTP", ["outcome"], registry=self.registry)
        ProcessCollector(registry=self.registry)

    def use(self, project: Project) -> None:
        """Call it before the first request, and when the project changes. Returns once the incidents are in step."""
        with self.database.writing() as connection:
            Explanations(project).update(connection)
        reports = Reports(project)
        self.read(reports.open)  # or the first to ask would wait for thousands of summaries
        self.project, self.reports, self.templates = project, reports, templates(project)

    def send(self, facts: Sequence[wire.Data]) -> None:
        """Hands facts to the monitor, as a device would. Raises InputError if one is refused."""
        try:
            events = [read(wire.encode(each, "fleetwhy")) for each in facts]
        except ValueError as error:
            raise InputError(str(error)) from None
        if refused := self.accept(events):
            raise InputError(next(iter(refused.values())))

    def read(self, what: Callable[Concatenate[Connection, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        with self.database.reading() as connection:
            return what(connection, *args, **kwargs)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


Here = Annotated[Site, Depends(_site)]
