"""What is wrong now, what it costs, and which devices suffer most."""

from grafana_foundation_sdk.builders import barchart, common, dashboard, stat
from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueTextMode, VizOrientation

from . import parts as p

# Joined unmaterialised, an incident would be parsed again for each of its devices.
_FIGURES = """
    WITH lasting AS MATERIALIZED (SELECT * FROM incidents WHERE ended_at IS NULL)
    SELECT (SELECT count(*) FROM devices) AS "Devices",
        (SELECT count(DISTINCT device) FROM incident_devices JOIN lasting USING (incident) WHERE status = 'open')
            AS "Devices affected",
        count(*) FILTER (WHERE status = 'open') AS "Open incidents",
        count(*) FILTER (WHERE status = 'recurring') AS "Patterns",
        round(coalesce(sum(cost_per_hour) FILTER (WHERE status = 'open'), 0)) AS "Loss an hour"
    FROM lasting
"""
_JUDGED = """
    SELECT judged_until AS "Judged until",
        (extract(epoch FROM judged_until - interval '2 days') * 1000)::bigint::text AS "from",
        (extract(epoch FROM judged_until) * 1000)::bigint::text AS "to"
    FROM fleet
"""
_SPREAD = f"""
    SELECT {p.BUCKET}, min(value) AS lowest, percentile_cont(0.5) WITHIN GROUP (ORDER BY value) AS median,
        max(value) AS highest
    FROM windows WHERE metric = {p.chosen("metric")} AND {p.IN_RANGE} GROUP BY 1 ORDER BY 1
"""
_DAYS = f"""
    SELECT m.time, a.value AS metric, avg(m.value) AS value FROM {p.with_attribute("days")}
    GROUP BY 1, 2 ORDER BY 1
"""
_CAUSES = f"""
    SELECT mode() WITHIN GROUP (ORDER BY cause) AS "Cause", round(coalesce(sum(cost_so_far), 0)) AS "Loss"
    FROM incidents WHERE status <> 'false alarm' AND {p.LASTS_INTO_RANGE}
    GROUP BY lower(regexp_replace(cause, '[[:space:]]+', ' ', 'g')) ORDER BY 2 DESC, count(*) DESC LIMIT 12
"""
_DEVICES = f"""
    WITH shown AS MATERIALIZED (
        SELECT * FROM incidents WHERE status <> 'false alarm' AND (ended_at IS NULL OR {p.LASTS_INTO_RANGE})
    )
    SELECT device AS "Device", count(*) FILTER (WHERE status = 'open') AS "Open", count(incident) AS "Incidents",
        coalesce(sum(active_hours), 0) AS "Their hours", updated_at AS "Latest window", {p.key_of("device")} AS key
    FROM devices LEFT JOIN (incident_devices JOIN shown USING (incident)) USING (device)
    GROUP BY device, updated_at ORDER BY 2 DESC, 4 DESC, 1
"""
_PAGES = f"""
    SELECT opened_at AS time, {p.as_html("title || ': ' || cause")} AS text
    FROM incidents WHERE $__timeFilter(opened_at)
"""
_TO_COMPARISON = "/d/fleetwhy-comparison?var-devices=${__data.fields.key}&${metric:queryparam}&${__url_time_range}"
_TO_LATEST = "/d/fleetwhy-fleet?from=${__data.fields.from}&to=${__data.fields.to}"


def fleet() -> dashboard.Dashboard:
    figures = stat.Panel().title("Now").datasource(p.POSTGRES).with_target(p.Sql(_FIGURES)).span(18).height(4)
    causes = barchart.Panel().title("Loss by cause").datasource(p.POSTGRES).with_target(p.Sql(_CAUSES))
    incidents = f"ended_at IS NULL OR {p.LASTS_INTO_RANGE} ORDER BY status <> 'open', cost_so_far DESC NULLS LAST"
    return (
        p.board("fleet", "Fleet", "2d")
        .with_variable(p.metric_variable())
        .with_variable(p.attribute_variable())
        .annotation(p.marks("Incidents", "red", _PAGES))
        .with_panel(
            figures.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
            .text_mode(BigValueTextMode.VALUE_AND_NAME)
            .color_mode(BigValueColorMode.NONE)
        )
        .with_panel(
            p.rows("The fleet's time", _JUDGED, 6, 4)
            .override_by_name("Judged until", p.link("Show the two days before", _TO_LATEST))
            .override_by_regexp("^(from|to)$", p.HIDDEN)
        )
        .with_panel(p.incident_rows("Incidents", incidents, 9))
        .with_panel(p.lines("${metric:text} on all devices", _SPREAD))
        .with_panel(p.lines("${metric:text} each day, by ${attribute:text}", _DAYS).time_from("16w"))
        .with_panel(causes.x_field("Cause").orientation(VizOrientation.HORIZONTAL).span(10).height(10))
        .with_panel(
            p.rows("Devices, worst first", _DEVICES, 14, 10)
            .override_by_name("Device", p.link("Compare it", _TO_COMPARISON))
            .override_by_name("key", p.HIDDEN)
        )
    )
