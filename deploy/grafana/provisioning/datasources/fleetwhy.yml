apiVersion: 1

datasources:
  - name: fleetwhy views
    uid: fleetwhy-postgres
    type: grafana-postgresql-datasource
    url: postgres:5432
    user: fleetwhy_public_reader
    secureJsonData:
      password: $FLEETWHY_VIEWS_PASSWORD
    jsonData:
      database: fleetwhy
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 10  # below the role's limit
      timeInterval: 1m

  - name: fleetwhy services
    uid: fleetwhy-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
