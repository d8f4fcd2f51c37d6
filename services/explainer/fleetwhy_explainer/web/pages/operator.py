"""The fleet operator's pages. Each gives its figures as CSV too, under the same query."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from fleetwhy_explainer.live.devices import statuses
from fleetwhy_explainer.operator.attributes import DEVICE
from fleetwhy_explainer.operator.compare import compare, suggestions
from fleetwhy_explainer.operator.costs import cost_by_cause
from fleetwhy_explainer.operator.device import DeviceView
from fleetwhy_explainer.operator.heat import heat_map
from fleetwhy_explainer.operator.scope import Scope
from fleetwhy_explainer.operator.sheets import Cell
from fleetwhy_explainer.operator.week import patterns_in, slots_of, week
from fleetwhy_explainer.pages.charts import chart
from fleetwhy_explainer.web.pages.question import Asked, PageNumber
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import WEEKDAYS
from fleetwhy_schemas.typed_names import quote, suggestion

router = APIRouter()
_Text = Annotated[str, Query(max_length=1000)]
_Values = dict[str, object]
_Rows = Iterator[list[Cell]]
_WEEK, _MONTH = "7d", "28d"


@router.get("/fleet")
def show_heat_map(asked: Asked, metric: _Text = "", by: _Text = DEVICE, number: PageNumber = 1) -> Response:
    def values(scope: Scope) -> _Values:
        return {"heat": heat_map(scope, scope.metric(metric), by), "by": by, "number": number}

    return asked.show("fleet.html", _WEEK, values)


@router.get("/fleet.csv")
def get_heat_map(asked: Asked, metric: _Text = "", by: _Text = DEVICE) -> Response:
    def rows(scope: Scope) -> _Rows:
        heat = heat_map(scope, scope.metric(metric), by)
        yield [by, f"mean {heat.shades.metric.name}", *heat.periods.starts]
        for name, mean, cells in zip(heat.names, heat.means.tolist(), heat.values.tolist(), strict=True):
            yield [name, mean, *cells]

    return asked.download("fleet", _WEEK, rows)


@router.get("/compare")
def show_comparison(asked: Asked, metric: _Text = "", a: _Text = "", b: _Text = "") -> Response:
    def values(scope: Scope) -> _Values:
        if not a:
            return {"suggestions": suggestions(scope)}
        found = compare(scope, chosen := scope.metric(metric), a, b)
        names = scope.label(a), scope.label(b) if b else "the others"
        lines = dict(zip(names, (found.difference.a.line(), found.difference.b.line()), strict=True))
        plot = chart(chosen, found.periods.starts, found.periods.hours, lines, 260)
        return {"found": found, "metric": chosen, "names": names, "plot": plot}

    return asked.show("compare.html", _MONTH, values)


@router.get("/compare.csv")
def get_comparison(asked: Asked, a: _Text, b: _Text = "", metric: _Text = "") -> Response:
    def rows(scope: Scope) -> _Rows:
        found = compare(scope, chosen := scope.metric(metric), a, b)
        yield [
            "metric",
            scope.label(a),
            scope.label(b) if b else "the others",
            "difference",
            "standard deviations",
            "days",
        ]
        for each, apart in [(chosen, found.difference), *found.metrics]:
            yield [each.name, apart.a.mean, apart.b.mean, apart.value, apart.spreads, found.days[each is chosen]]

    return asked.download("comparison", _MONTH, rows)


@router.get("/patterns")
def show_patterns(asked: Asked, metric: _Text = "", pattern: _Text = "") -> Response:
    def values(scope: Scope) -> _Values:
        patterns, part = patterns_in(scope), _of_pattern(scope, pattern)
        shown = [each for each in patterns if each.id == pattern] or patterns
        slots = slots_of([each.recurrence for each in shown if each.recurrence])
        return {"week": week(part, scope.metric(metric)), "patterns": patterns, "slots": slots, "weekdays": WEEKDAYS}

    return asked.show("patterns.html", _MONTH, values)


@router.get("/patterns.csv")
def get_patterns(asked: Asked, metric: _Text = "", pattern: _Text = "") -> Response:
    def rows(scope: Scope) -> _Rows:
        found = week(_of_pattern(scope, pattern), chosen := scope.metric(metric))
        yield [f"{chosen.name}, {scope.zone}", *(f"{hour:02}:00" for hour in range(24))]
        yield from ([day, *cells] for day, cells in zip(WEEKDAYS, found.values.tolist(), strict=True))

    return asked.download("week", _MONTH, rows)


@router.get("/costs")
def show_costs(asked: Asked) -> Response:
    return asked.show("costs.html", _MONTH, lambda scope: {"causes": cost_by_cause(scope)})


@router.get("/costs.csv")
def get_costs(asked: Asked) -> Response:
    def rows(scope: Scope) -> _Rows:
        loss = f"loss {asked.page.site.project.currency or ''}".rstrip()
        yield ["cause", "confirmed", "incident", "title", "started", "ended", "devices", "device hours", loss]
        for cause in cost_by_cause(scope):
            for share in cause.shares:
                each = share.incident
                times = (time and time.astimezone(scope.zone) for time in (each.started_at, each.ended_at))
                known = "yes" if each.confidence is None else "no"
                yield [cause.cause, known, each.id, each.title, *times, share.devices, share.device_hours, share.cost]

    return asked.download("costs", _MONTH, rows)


@router.get("/devices")
def show_device(asked: Asked, name: _Text) -> Response:
    """The name is in the query, since a browser would resolve one such as `..` in a path."""

    def values(scope: Scope) -> _Values:
        site, device = asked.page.site, _device(scope, name)
        status = statuses(scope.connection, site.reports.open(scope.connection), site.clock())[name]
        return {"device": device, "plots": device.plots(), "now": status, "clock": utc(site.clock())}

    return asked.show("device.html", _WEEK, values)


@router.get("/devices.csv")
def get_device(asked: Asked, name: _Text) -> Response:
    def rows(scope: Scope) -> _Rows:
        courses = _device(scope, name).courses(periods := scope.periods(len(scope.hours)))
        yield ["time", "device", *(course.metric.name for course in courses)]
        for start, *cells in zip(periods.starts, *(course.line.tolist() for course in courses), strict=True):
            yield [start, name, *cells]

    return asked.download("device", _WEEK, rows)


def _device(scope: Scope, name: str) -> DeviceView:
    if name not in scope.devices:
        raise HTTPException(404, f"no window of {quote(name)} has been summed up{suggestion(name, scope.devices)}")
    return DeviceView(scope, name)


def _of_pattern(scope: Scope, pattern: str) -> Scope:
    return next((scope.only(each.devices) for each in scope.incidents if each.id == pattern), scope)
