"""fleetwhy itself."""

from grafana_foundation_sdk.builders import dashboard, prometheus

from . import parts as p

_PLOTS = (
    ("Healthy replicas", "none", "{{service}}", "sum by (service) (fleetwhy_service_healthy)"),
    (
        "Alerts",
        "none",
        "{{alertname}} {{alertstate}}",
        'count by (alertname, alertstate) (ALERTS{alertname=~"Fleetwhy.+"})',
    ),
    (
        "Messages",
        "cps",
        "{{service}} {{outcome}}",
        "sum by (service, outcome) (rate(fleetwhy_messages_total[$__rate_interval]))",
    ),
    ("Messages that wait", "short", "{{service}}", "sum by (service) (fleetwhy_lag_messages)"),
    (
        "From a window's end to its incident, over an hour",
        "s",
        "95th percentile",
        "histogram_quantile(0.95, sum by (le) (rate(fleetwhy_window_to_page_seconds_bucket[1h])))",
    ),
    (
        "Failed attempts",
        "cps",
        "{{service}} {{part}}",
        "sum by (service, part) (rate(fleetwhy_errors_total[$__rate_interval]))",
    ),
    ("Notifications that wait", "none", "{{receiver}}", "max by (receiver) (fleetwhy_notifications_waiting)"),
    ("The longest that one has waited", "s", "{{receiver}}", "max by (receiver) (fleetwhy_notification_delay_seconds)"),
    ("Memory", "bytes", "{{service}}", 'sum by (service) (process_resident_memory_bytes{job="fleetwhy"})'),
    (
        "Processor cores",
        "none",
        "{{service}}",
        'sum by (service) (rate(process_cpu_seconds_total{job="fleetwhy"}[$__rate_interval]))',
    ),
)


def health() -> dashboard.Dashboard:
    board = p.board("health", "Service health", "6h")
    for title, unit, legend, expression in _PLOTS:
        query = prometheus.Dataquery().ref_id("A").expr(expression).legend_format(legend).range()
        board.with_panel(p.plot(title).datasource(p.PROMETHEUS).with_target(query).unit(unit).min(0))
    return board
