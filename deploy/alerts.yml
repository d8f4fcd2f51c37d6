# About fleetwhy itself. A fleet's incidents go straight to Alertmanager.
groups:
  - name: fleetwhy
    rules:
      - alert: FleetwhyServiceDown
        # Listed, because a container that has stopped has no address, and so no series that could be 0.
        expr: |
          (
            label_replace(vector(1), "service", "monitor", "", "")
            or label_replace(vector(1), "service", "rootcause", "", "")
            or label_replace(vector(1), "service", "actions", "", "")
            or label_replace(vector(1), "service", "generator", "", "")
            or label_replace(vector(1), "service", "explainer", "", "")
          ) unless on (service) fleetwhy_service_healthy == 1
        for: 2m
        labels:
          # No incident waits for the generator.
          severity: '{{ if eq $labels.service "generator" }}warning{{ else }}critical{{ end }}'
        annotations:
          summary: "{{ $labels.service }} has no healthy replica."
      - alert: FleetwhyRestarting
        expr: max by (service) (changes(process_start_time_seconds{job="fleetwhy"}[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} keeps restarting."
      - alert: FleetwhyFallingBehind
        expr: sum by (service) (fleetwhy_lag_messages) > 10000
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} has been over 10,000 messages behind for 15 minutes."
      - alert: FleetwhyDeadLetters
        expr: sum by (service) (increase(fleetwhy_messages_total{outcome="dead"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} refused messages; `fleetwhy dead-letters list` says why."
      - alert: FleetwhyNotificationsStuck
        expr: max by (receiver) (fleetwhy_notification_delay_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: "A notification has waited over 10 minutes for {{ $labels.receiver }}; the explainer's log says why."
