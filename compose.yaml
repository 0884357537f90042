# The service, Prometheus and Grafana on one machine. See docs/deploying.md.
name: classpulse

services:
  classpulse:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 512m
    environment:
      CLASSPULSE_HOST: 0.0.0.0
      CLASSPULSE_METRICS_TOKEN: ${METRICS_TOKEN:?put a random METRICS_TOKEN in .env}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data", "cache:/cache"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8000/readyz"]
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    environment:
      METRICS_TOKEN: ${METRICS_TOKEN}
    # The alerts are written once, as a PrometheusRule, whose spec is a rules file.
    entrypoint:
      - sh
      - -ec
      - |
        printf %s "$$METRICS_TOKEN" > /tmp/token
        sed '1,/^spec:/d' /etc/prometheus/alerts.yaml > /tmp/rules.yaml
        exec prometheus --config.file /etc/prometheus/prometheus.yaml --storage.tsdb.path /prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./k8s/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a GRAFANA_PASSWORD in .env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/classpulse.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/classpulse.yaml:ro
      - ./k8s/monitoring/dashboards:/etc/grafana/classpulse:ro
      - grafana:/var/lib/grafana

volumes: {data: {}, cache: {}, prometheus: {}, grafana: {}}
