global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: fleetwhy
    # Compose gives a service's name one address for each replica.
    dns_sd_configs:
      - names: [monitor, rootcause, actions, generator, explainer]
        type: A
        port: 8701
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
