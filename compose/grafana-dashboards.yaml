apiVersion: 1
providers:
  - {name: classpulse, type: file, options: {path: /etc/grafana/classpulse}}
