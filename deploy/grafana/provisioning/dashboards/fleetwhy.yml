apiVersion: 1

providers:
  - name: fleetwhy
    folder: fleetwhy
    type: file
    options:
      path: /etc/fleetwhy/dashboards
