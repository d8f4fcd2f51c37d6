# See docs/operation.md. It needs POSTGRES_PASSWORD, VIEWS_PASSWORD and GRAFANA_PASSWORD in a file .env beside it.
name: fleetwhy

x-fleetwhy: &fleetwhy
  build: {context: ., dockerfile: deploy/Dockerfile}
  env_file: deploy/services.env
  volumes:
    - &project
      type: bind
      source: ${PROJECT:-./app/fleetwhy/demo/project.yaml}
      target: /etc/fleetwhy/project.yaml
      read_only: true
      bind: {create_host_path: false}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}

x-lasting: &lasting
  restart: unless-stopped
  logging: {driver: local}  # rotates, unlike the default

x-service: &service
  <<: [*fleetwhy, *lasting]
  environment: &environment
    FLEETWHY_DATABASE_PASSWORD: &password ${POSTGRES_PASSWORD:?put a password of your own in .env, as docs/operation.md shows}
  stop_grace_period: 30s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import os, urllib.request; urllib.request.urlopen(f"http://127.0.0.1:{os.environ['FLEETWHY_HEALTH_PORT']}/healthz")
    interval: 10s
    timeout: 5s
    retries: 3
    start_period: 90s

services:
  kafka:
    <<: *lasting
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"  # the services make them, with their own settings
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "127.0.0.1:9092"]
      interval: 20s
      timeout: 15s
      retries: 5
      start_period: 60s

  postgres:
    <<: *lasting
    image: postgres:17.6-bookworm
    environment:
      POSTGRES_USER: fleetwhy
      POSTGRES_DB: fleetwhy
      POSTGRES_PASSWORD: *password
    shm_size: 256mb
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fleetwhy]
      interval: 5s
      timeout: 5s
      retries: 5
      start_period: 30s

  monitor:
    <<: *service
    command: [fleetwhy, run, monitor]

  rootcause:
    <<: *service
    command: [fleetwhy, run, rootcause]

  actions:
    <<: *service
    command: [fleetwhy, run, actions]
    environment:
      <<: *environment
      FLEETWHY_SIGNING_KEY_FILE: /var/lib/fleetwhy-key/signing-key.pem
      FLEETWHY_PUBLIC_URL: &public-url ${PUBLIC_URL:-http://127.0.0.1:8700}
      FLEETWHY_WORK_ORDER_URL: ${WORK_ORDER_URL:-}
    volumes: [*project, "key:/var/lib/fleetwhy-key"]

  generator:
    <<: *service
    command: [fleetwhy, run, generator]

  explainer:
    <<: *service
    command: [fleetwhy, run, explainer]
    environment:
      <<: *environment
      FLEETWHY_PUBLIC_URL: *public-url
      FLEETWHY_ALERTMANAGER_URLS: ${ALERTMANAGER_URLS-http://alertmanager:9093}
      FLEETWHY_NOTIFY_URLS: ${NOTIFY_URLS:-}
    ports: ["127.0.0.1:8700:8700"]

  prometheus:
    <<: *lasting
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck: &probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 15s
      timeout: 5s
      retries: 3
      start_period: 30s

  alertmanager:
    <<: *lasting
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ${ALERTMANAGER_CONFIG:-./deploy/alertmanager.yml}:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  # Makes what Grafana reads, and ends.
  views:
    <<: *fleetwhy
    command: [fleetwhy, views]
    environment:
      <<: *environment
      FLEETWHY_VIEWS_PASSWORD: &views-password ${VIEWS_PASSWORD:?put a password of your own in .env, as docs/operation.md shows}
    depends_on:
      postgres: {condition: service_healthy}

  grafana:
    <<: *lasting
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a password of your own in .env, as docs/operation.md shows}
      FLEETWHY_VIEWS_PASSWORD: *views-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/fleetwhy/dashboards/fleet.json
      # Each of these would call out of the plant.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/fleetwhy/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      views: {condition: service_completed_successfully}
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  # Twelve simulated cameras with real agents. It plays once, and only for the demo's project file.
  demo:
    <<: *fleetwhy
    command: [python, -m, fleetwhy.demo.on_kafka]

volumes:
  kafka:
  postgres:
  key:
  prometheus:
  alertmanager:
  grafana:
