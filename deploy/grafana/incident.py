"""One incident: its causal chain first, then the evidence."""

from grafana_foundation_sdk.builders import dashboard, nodegraph

from . import parts as p

_THIS = "incident = ${incident:sqlstring}"
_SHOWN = f"{_THIS} AND rank <= 3"
_STEP = "upper(left(step, 1)) || replace(substr(step, 2), '_', ' ')"
_CHOICES = """
    SELECT to_char(opened_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI "UTC, "') || title || ' (' || incident || ')'
        AS __text, incident AS __value
    FROM incidents ORDER BY status <> 'open', opened_at DESC
"""
_NODES = f"""
    SELECT step AS id, {_STEP} AS title, position::text AS mainstat, text AS detail__claim,
        CASE WHEN known THEN 'blue' ELSE 'gray' END AS color
    FROM chain WHERE {_THIS}
    UNION ALL
    SELECT 'cause' || rank, cause, round(100 * confidence) || '%', evidence, 'orange' FROM causal_factors WHERE {_SHOWN}
    UNION ALL
    SELECT 'action' || rank, action, coalesce(round(100 * confidence) || '%', '?'), evidence, 'green'
    FROM actions WHERE {_SHOWN}
"""
_EDGES = f"""
    SELECT source || '-' || target AS id, source, target FROM (
        SELECT step AS source, lead(step) OVER (ORDER BY position) AS target FROM chain WHERE {_THIS}
        UNION ALL
        SELECT 'causal_factors', 'cause' || rank FROM causal_factors WHERE {_SHOWN}
        UNION ALL
        SELECT 'responsive_action', 'action' || rank FROM actions WHERE {_SHOWN}
        UNION ALL
        SELECT 'cause' || f.rank, 'action' || a.rank FROM causal_factors f JOIN actions a USING (incident)
        WHERE {_THIS} AND f.rank <= 3 AND a.rank <= 3 AND f.cause = ANY (a.addresses)
    ) edges WHERE target IS NOT NULL
"""
_CHAIN = f'SELECT {_STEP} AS "Step", text AS "Claim" FROM chain WHERE {_THIS} ORDER BY position'
_METRIC = f"""
    WITH hit AS (SELECT device FROM incident_devices WHERE {_THIS}),
        normal AS (SELECT low, high FROM symptoms WHERE {_THIS} AND metric = {p.chosen("metric")})
    SELECT {p.BUCKET}, avg(value) FILTER (WHERE hit.device IS NOT NULL) AS "its devices",
        avg(value) FILTER (WHERE hit.device IS NULL) AS "all others",
        (SELECT low FROM normal) AS "normal from", (SELECT high FROM normal) AS "normal to"
    FROM windows LEFT JOIN hit USING (device) WHERE metric = {p.chosen("metric")} AND {p.IN_RANGE}
    GROUP BY 1 ORDER BY 1
"""
_SYMPTOMS = f"""
    SELECT metric AS "Metric", observed AS "Observed", expected AS "Expected", shift AS "Shift in σ"
    FROM symptoms WHERE {_THIS} ORDER BY rank
"""
_CAUSES = f"""
    SELECT cause AS "Cause", confidence AS "Confidence", evidence AS "Evidence"
    FROM causal_factors WHERE {_THIS} ORDER BY rank
"""
_ACTIONS = f"""
    SELECT action AS "Action", confidence AS "Chance of a fix", round(cost) AS "Cost",
        round(cost_low) || '–' || round(cost_high) AS "Its 80% range", downtime_minutes AS "Downtime per device",
        evidence AS "Evidence"
    FROM actions WHERE {_THIS} ORDER BY rank
"""
_TIMELINE = f'SELECT time AS "When", text AS "What", person AS "Who" FROM timeline WHERE {_THIS} ORDER BY time'
_MOMENTS = f"SELECT time, {p.as_html('text')} AS text, kind AS tags FROM timeline WHERE {_THIS}"


def incident() -> dashboard.Dashboard:
    graph = nodegraph.Panel().title("Causal chain").datasource(p.POSTGRES).span(12).height(14)
    dashed = p.setting({"custom.lineStyle": {"fill": "dash"}, "color": {"mode": "fixed", "fixedColor": "gray"}})
    return (
        p.board("incident", "Incident explanation", "2d")
        .with_variable(p.variable("incident", _CHOICES))
        .with_variable(p.metric_variable(_THIS))
        .annotation(p.marks("Timeline", "orange", _MOMENTS))
        .with_panel(p.incident_rows("Incident (its title leads to its time range)", _THIS, 4))
        .with_panel(
            p.rows("In words", _CHAIN, 12, 14)
            .override_by_name("Step", p.setting({"custom.width": 170}))
            .override_by_name("Claim", p.WRAPPED)
        )
        .with_panel(graph.with_target(p.Sql(_NODES, name="nodes")).with_target(p.Sql(_EDGES, name="edges")))
        .with_panel(p.lines("${metric:text}", _METRIC, 15).override_by_regexp("^normal (from|to)$", dashed))
        .with_panel(p.rows("Symptoms", _SYMPTOMS, 9, 9))
        .with_panel(
            p.rows("Causal factors", _CAUSES)
            .override_by_name("Confidence", p.PERCENT)
            .override_by_name("Evidence", p.WRAPPED)
        )
        .with_panel(
            p.rows("Actions", _ACTIONS)
            .override_by_name("Chance of a fix", p.PERCENT)
            .override_by_name("Downtime per device", p.setting({"unit": "m"}))
            .override_by_name("Evidence", p.WRAPPED)
        )
        .with_panel(p.rows("Timeline", _TIMELINE).override_by_name("What", p.WRAPPED))
    )
