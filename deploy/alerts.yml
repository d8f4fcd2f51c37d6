# About fleetwhy itself. A fleet's incidents do not pass through Prometheus.
groups:
  - name: fleetwhy
    rules:
      - alert: FleetwhyServiceDown
        # Counted, because a container that has stopped has no address, and so no series that could be 0.
        expr: (count(max by (service) (fleetwhy_service_healthy) == 1) or vector(0)) < 4
        for: 2m
        annotations:
          summary: One of the four services has no healthy replica, so incidents are held up.
      - alert: FleetwhyFallingBehind
        expr: min_over_time((sum by (service) (fleetwhy_lag_messages))[15m:]) > 10000
        annotations:
          summary: "{{ $labels.service }} has been over 10,000 messages behind for 15 minutes."
      - alert: FleetwhyDeadLetters
        expr: sum by (service) (increase(fleetwhy_messages_total{outcome="dead"}[15m])) > 0
        annotations:
          summary: "{{ $labels.service }} refused messages; `fleetwhy dead-letters list` says why."
