# Needs the Prometheus operator. The label is the one that Grafana's sidecar looks for.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: classpulse
resources: [pod-monitor.yaml, alerts.yaml]
# kube-prometheus-stack selects monitors and rules by the name of its Helm release: set yours here.
labels:
  - pairs: {release: kube-prometheus-stack}
configMapGenerator:
  - name: classpulse-dashboards
    files: [dashboards/rooms.json, dashboards/operations.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
