# Until `people` has an integration, alerts only show on Alertmanager's page. docs/operation.md has an example.
route:
  receiver: people
  group_by: [alertname, project, incident, service, receiver]  # one message for an incident and its follow-ups
  group_wait: 0s
  group_interval: 1m
  repeat_interval: 12h
  routes:
    - matchers: ['severity="warning"']  # among them patterns, which last for weeks
      repeat_interval: 4d

receivers:
  - name: people
