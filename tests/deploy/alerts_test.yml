# For `promtool test rules`.
rule_files: [../../deploy/alerts.yml]

tests:
  - name: a service is down once none of its replicas is healthy or there
    interval: 1m
    input_series:
      - {series: 'fleetwhy_service_healthy{service="monitor", instance="1"}', values: 0x20}
      - {series: 'fleetwhy_service_healthy{service="monitor", instance="2"}', values: 1x20}
      - {series: 'fleetwhy_service_healthy{service="rootcause"}', values: 1x9 0x10}
      - {series: 'fleetwhy_service_healthy{service="actions"}', values: 1x9 0 1x10}
      - {series: 'fleetwhy_service_healthy{service="generator"}', values: 1x9 stale}
      - {series: 'fleetwhy_service_healthy{service="explainer"}', values: 1x20}
    alert_rule_test:
      - {alertname: FleetwhyServiceDown, eval_time: 11m}
      - alertname: FleetwhyServiceDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {service: rootcause, severity: critical}
            exp_annotations: {summary: rootcause has no healthy replica.}
          - exp_labels: {service: generator, severity: warning}
            exp_annotations: {summary: generator has no healthy replica.}

  - name: one restart is no alert, and many are
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="fleetwhy", service="monitor"}', values: 0+60x10}
      - {series: 'process_start_time_seconds{job="fleetwhy", service="actions"}', values: 0x5 300x5}
    alert_rule_test:
      - alertname: FleetwhyRestarting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {service: monitor, severity: warning}
            exp_annotations: {summary: monitor keeps restarting.}

  - name: a backlog counts over all partitions, and only if it lasts
    interval: 1m
    input_series:
      - {series: 'fleetwhy_lag_messages{service="monitor", partition="0"}', values: 6000x20}
      - {series: 'fleetwhy_lag_messages{service="monitor", partition="1"}', values: 6000x20}
      - {series: 'fleetwhy_lag_messages{service="actions", partition="0"}', values: 90000x10 0x10}
    alert_rule_test:
      - {alertname: FleetwhyFallingBehind, eval_time: 5m}
      - alertname: FleetwhyFallingBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {service: monitor, severity: critical}
            exp_annotations: {summary: "monitor has been over 10,000 messages behind for 15 minutes."}

  - name: a dead letter is an alert for a while
    interval: 1m
    input_series:
      - {series: 'fleetwhy_messages_total{service="monitor", outcome="dead"}', values: 0x5 1x30}
      - {series: 'fleetwhy_messages_total{service="actions", outcome="handled"}', values: 0+100x35}
    alert_rule_test:
      - alertname: FleetwhyDeadLetters
        eval_time: 8m
        exp_alerts:
          - exp_labels: {service: monitor, severity: warning}
            exp_annotations: {summary: "monitor refused messages; `fleetwhy dead-letters list` says why."}
      - {alertname: FleetwhyDeadLetters, eval_time: 30m}

  - name: a receiver may fail for ten minutes
    interval: 1m
    input_series:
      - {series: 'fleetwhy_notification_delay_seconds{receiver="slack", instance="1"}', values: 0+60x20}
      - {series: 'fleetwhy_notification_delay_seconds{receiver="slack", instance="2"}', values: 0+60x20}
      - {series: 'fleetwhy_notification_delay_seconds{receiver="email", instance="1"}', values: 0x20}
    alert_rule_test:
      - {alertname: FleetwhyNotificationsStuck, eval_time: 10m}
      - alertname: FleetwhyNotificationsStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {receiver: slack, severity: critical}
            exp_annotations: {summary: "A notification has waited over 10 minutes for slack; the explainer's log says why."}
