"""What the operator's pages have in common: the address names a span and filters, and there may be nothing yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Query, Response
from pydantic import BeforeValidator
from sqlalchemy import Connection

from fleetwhy_explainer.operator.scope import SPANS, Scope
from fleetwhy_explainer.operator.sheets import Cell, sheet
from fleetwhy_explainer.web.pages.frame import Page
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.store.rollups import HOUR, rolled
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.errors import InputError

PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]


@dataclass
class Question:
    page: Page
    span: Literal["1d", "7d", "28d", "112d"] | None = None
    until: Annotated[date | None, BeforeValidator(lambda text: text or None), Query()] = None
    where: Annotated[list[str] | None, Query(max_length=20)] = None

    def show(self, template: str, span: str, values: Callable[[Scope], dict[str, object]]) -> Response:
        """`span` is the page's default. A choice that gives nothing keeps the page and its form, and says why."""
        with self.page.site.database.reading() as connection:
            time, state = fleet_time(connection), rolled(connection)
            if time is None or state is None or state.start == state.until:
                return self.page("operator_empty.html", is_coming=time is not None)
            scope, trouble = self._scope(connection, span), ""
            try:
                found = values(scope)
            except InputError as error:
                found, trouble = {}, str(error)
            is_behind = state.start > time.origin or state.until + HOUR < time.judged_until
            query = dict(self.page.request.query_params) | {"where": scope.where, "span": self.span or span}
            common = {"scope": scope, "query": query, "spans": SPANS, "trouble": trouble}
            return self.page(
                template, 200, rolled=is_behind and (utc(state.start), utc(state.until)), **common, **found
            )

    def download(self, name: str, span: str, rows: Callable[[Scope], Iterable[Iterable[Cell]]]) -> Response:
        with self.page.site.database.reading() as connection:
            content = sheet(rows(self._scope(connection, span)))
        headers = {"Content-Disposition": f'attachment; filename="{name}.csv"', "Cache-Control": "no-store"}
        return Response(content, 200, headers, "text/csv; charset=utf-8")

    def _scope(self, connection: Connection, span: str) -> Scope:
        site, state = self.page.site, rolled(connection)
        if state is None or state.start == state.until:
            raise HTTPException(404, "no window has been summed up yet")
        changes, incidents = site.changes, site.reports.summaries(connection)
        return Scope.of(
            connection, site.project, changes, incidents, state, self.span or span, self.until, self.where or ()
        )


Asked = Annotated[Question, Depends()]
