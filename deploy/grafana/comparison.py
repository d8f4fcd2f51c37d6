"""Devices against the rest of the fleet, and groups against each other."""

from grafana_foundation_sdk.builders import dashboard

from . import parts as p

_IS_CHOSEN = f"device IN ({p.all_chosen('devices')})"
_WINDOWS = f"windows WHERE metric = {p.chosen('metric')} AND {p.IN_RANGE}"
_DEVICES = f"""
    SELECT {p.BUCKET}, CASE WHEN {_IS_CHOSEN} THEN device ELSE '(all others)' END AS metric, avg(value) AS value
    FROM {_WINDOWS} GROUP BY 1, 2 ORDER BY 1
"""
_DIFFERENCES = f"""
    WITH means AS (
        SELECT device, {_IS_CHOSEN} AS is_chosen, avg(value) AS mean, count(value) AS windows
        FROM {_WINDOWS} GROUP BY device
    ), others AS (SELECT avg(mean) AS usual, nullif(stddev(mean), 0) AS spread FROM means WHERE NOT is_chosen)
    SELECT device AS "Device", mean AS "Mean", usual AS "Mean of the others", mean - usual AS "Difference",
        (mean - usual) / spread AS "In σ between the others", windows AS "Windows"
    FROM means, others WHERE is_chosen ORDER BY abs(mean - usual) DESC NULLS LAST
"""
_GROUPS = f"""
    SELECT {p.BUCKET}, a.value AS metric, avg(m.value) AS value FROM {p.with_attribute("windows")}
    GROUP BY 1, 2 ORDER BY 1
"""
_GROUP_MEANS = f"""
    WITH means AS (
        SELECT a.value AS name, avg(m.value) AS mean FROM {p.with_attribute("windows")}
        GROUP BY a.value, m.device
    )
    SELECT name AS "Group", count(mean) AS "Devices", avg(mean) AS "Mean", stddev(mean) AS "σ between its devices",
        avg(mean) - (SELECT avg(mean) FROM means other WHERE other.name <> means.name) AS "Difference from the rest"
    FROM means GROUP BY name ORDER BY 3
"""
_ATTRIBUTES = f"""
    WITH held AS (
        SELECT *, {_IS_CHOSEN} AS is_chosen FROM attributes WHERE since <= $__timeTo() AND until > $__timeTo()
    )
    SELECT attribute AS "Attribute", value AS "Value",
        string_agg(device, ', ' ORDER BY device) FILTER (WHERE is_chosen) AS "Chosen devices",
        count(*) FILTER (WHERE NOT is_chosen) AS "Other devices"
    FROM held GROUP BY 1, 2 HAVING bool_or(is_chosen) ORDER BY 4, 1, 2
"""
_CHANGE = "device || ': ' || concat_ws(' → ', trim(component || ' ' || old), nullif(new, ''))"
_CHANGES = f"""
    SELECT time, {p.as_html(_CHANGE)} AS text
    FROM changes WHERE {_IS_CHOSEN} AND $__timeFilter(time)
"""


def comparison() -> dashboard.Dashboard:
    return (
        p.board("comparison", "Device comparison", "2d")
        .with_variable(p.name_variable("devices", "device", "devices ORDER BY 1").multi(True))
        .with_variable(p.metric_variable())
        .with_variable(p.attribute_variable())
        .annotation(p.marks("Changes", "blue", _CHANGES))
        .with_panel(p.lines("${metric:text} by device", _DEVICES, 24))
        .with_panel(p.rows("Against the other devices", _DIFFERENCES, 14))
        .with_panel(p.rows("What they have that others lack", _ATTRIBUTES, 10))
        .with_panel(p.lines("${metric:text} by ${attribute:text}", _GROUPS))
        .with_panel(p.rows("Groups by ${attribute:text}", _GROUP_MEANS, 12, 9))
    )
