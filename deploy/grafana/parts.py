"""What the dashboards share."""

from inspect import cleandoc
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import DataSourceRef, LegendDisplayMode, LegendPlacement

POSTGRES = DataSourceRef("grafana-postgresql-datasource", "fleetwhy-postgres")
PROMETHEUS = DataSourceRef("prometheus", "fleetwhy-prometheus")

IN_RANGE = "$__unixEpochFilter(epoch)"
"""Unlike `time`, `epoch` has an index."""
BUCKET = "$__unixEpochGroupAlias(epoch, $__interval)"
LASTS_INTO_RANGE = "started_at < $__timeTo() AND coalesce(ended_at, 'infinity') > $__timeFrom()"
AROUND_INCIDENT = """
    (extract(epoch FROM started_at - interval '1 day') * 1000)::bigint::text AS "from",
    (extract(epoch FROM coalesce(ended_at + interval '6 hours', as_of)) * 1000)::bigint::text AS "to"
""".strip()
_LATEST = "incident = ANY (ARRAY(SELECT incident FROM incidents ORDER BY opened_at DESC LIMIT 100))"
"""A dashboard waits for its variables, and the symptoms of thousands of incidents take seconds to read."""
_TO_INCIDENT = "/d/fleetwhy-incident?var-incident=${__data.fields.id}&from=${__data.fields.from}&to=${__data.fields.to}"


class Sql(Builder[Dataquery]):
    """The SDK has no builder for PostgreSQL."""

    def __init__(self, text: str, kind: str = "table", name: str = "A") -> None:
        self._fields = {"rawSql": cleandoc(text), "format": kind, "refId": name}

    def build(self) -> Dataquery:
        return UnknownDataquery(self._fields | {"datasource": POSTGRES, "editorMode": "code", "rawQuery": True})


def key_of(name: str) -> str:
    """A variable holds a name in hexadecimal. Quoting is not enough: Grafana expands macros inside of SQL's strings."""
    return f"encode(convert_to({name}, 'UTF8'), 'hex')"


def chosen(variable: str) -> str:
    """The name that a variable holds."""
    return f"convert_from(decode(${{{variable}:sqlstring}}, 'hex'), 'UTF8')"


def all_chosen(variable: str) -> str:
    """A query for the names that a variable with many values holds. In the collation "C" they would fit no index."""
    keys = f"unnest(ARRAY[${{{variable}:sqlstring}}]::text[])"
    return f"""SELECT convert_from(decode(key, 'hex'), 'UTF8') COLLATE "default" FROM {keys} key"""


def as_html(text: str) -> str:
    """An annotation is shown as HTML."""
    return f"replace(replace({text}, '&', '&amp;'), '<', '&lt;')"


def variable(name: str, query: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(POSTGRES)
        .query(cleandoc(query))
        .refresh(model.VariableRefresh.ON_DASHBOARD_LOAD)
        .allow_custom_value(False)
    )


def name_variable(name: str, column: str, rest: str) -> dashboard.QueryVariable:
    """`rest` is the query from its FROM on."""
    return variable(name, f"SELECT {column} AS __text, {key_of(column)} AS __value FROM {rest}")


def metric_variable(incidents: str = _LATEST) -> dashboard.QueryVariable:
    """The metrics that those incidents hurt most often come first."""
    hurt = f"SELECT metric, sum(worse::int + 1.0 / rank) AS weight FROM symptoms WHERE {incidents} GROUP BY 1"
    return name_variable(
        "metric", "metric", f"metrics LEFT JOIN ({hurt}) s USING (metric) ORDER BY weight DESC NULLS LAST, 1"
    )


def attribute_variable() -> dashboard.QueryVariable:
    """Those that most devices have, with few values but more than one, make the best groups."""
    order = "count(DISTINCT value) = 1, count(DISTINCT device) DESC, count(DISTINCT value), 1"
    return name_variable("attribute", "attribute", f"attributes GROUP BY attribute ORDER BY {order}")


def with_attribute(view: str) -> str:
    """The chosen metric as `m`, beside the value that the chosen attribute had at the time, as `a`."""
    return f"""{view} m JOIN attributes a ON a.device = m.device AND m.time >= a.since AND m.time < a.until
        WHERE a.attribute = {chosen("attribute")} AND m.metric = {chosen("metric")} AND {IN_RANGE}"""


def board(name: str, title: str, since: str) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("fleetwhy").type(model.DashboardLinkType.DASHBOARDS).tags(["fleetwhy"])
    return (
        dashboard.Dashboard(title)
        .uid(f"fleetwhy-{name}")
        .tags(["fleetwhy"])
        .time(f"now-{since}", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True))
    )


def marks(name: str, colour: str, query: str) -> dashboard.AnnotationQuery:
    return (
        dashboard.AnnotationQuery().name(name).datasource(POSTGRES).enable(True).icon_color(colour).target(Sql(query))
    )


def setting(values: dict[str, Any]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(name, value) for name, value in values.items()]


def link(title: str, url: str) -> list[model.DynamicConfigValue]:
    return setting({"links": [{"title": title, "url": url}]})


PERCENT = setting({"unit": "percentunit", "decimals": 0})
HIDDEN = setting({"custom.hidden": True, "custom.hideFrom.viz": True})  # before and since Grafana 12.2
WRAPPED = setting({"custom.wrapText": True, "custom.minWidth": 320})


def rows(title: str, query: str, span: int = 24, height: int = 8) -> table.Panel:
    return table.Panel().title(title).datasource(POSTGRES).with_target(Sql(query)).span(span).height(height)


def incident_rows(title: str, rest: str, height: int) -> table.Panel:
    """Each leads to its explanation, over its own time. `rest` is the query from its WHERE on."""
    query = f"""
        SELECT title AS "Incident", status AS "Status", started_at AS "Since", cause AS "Cause",
            confidence AS "Confidence", action AS "Action", round(cost_so_far) AS "Loss", incident AS id,
            {AROUND_INCIDENT}
        FROM incidents WHERE {rest}
    """
    return (
        rows(title, query, height=height)
        .override_by_name("Incident", link("Explain it", _TO_INCIDENT) + WRAPPED)
        .override_by_name("Confidence", PERCENT)
        .override_by_regexp("^(id|from|to)$", HIDDEN)
    )


def plot(title: str, span: int = 12) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    return timeseries.Panel().title(title).span(span).height(9).legend(legend.placement(LegendPlacement.BOTTOM))


def lines(title: str, query: str, span: int = 12) -> timeseries.Panel:
    return plot(title, span).datasource(POSTGRES).with_target(Sql(query, "time_series")).max_data_points(500)
