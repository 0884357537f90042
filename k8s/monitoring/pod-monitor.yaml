apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: classpulse}
spec:
  jobLabel: app
  # Every pod exports the whole service's metrics, so one is enough.
  selector:
    matchLabels: {app: classpulse, ray.io/node-type: head}
  podMetricsEndpoints:
    - port: serve
      path: /metrics
      interval: 15s
      authorization:
        credentials: {name: classpulse, key: metrics_token}
