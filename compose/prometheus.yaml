global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [/tmp/rules.yaml]
scrape_configs:
  - job_name: classpulse
    authorization: {credentials_file: /tmp/token}
    static_configs:
      - targets: ["classpulse:8000"]
