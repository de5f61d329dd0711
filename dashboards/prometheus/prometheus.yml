# Whoever runs Prometheus puts two files beside this one. `tailwatch up` writes both.
#   metrics-token   the value of TAILWATCH_METRICS_TOKEN
#   targets.json    the web servers, as in [{"targets": ["127.0.0.1:8000"]}]
global:
  scrape_interval: 5s
  evaluation_interval: 30s

rule_files: [rules.yml]

scrape_configs:
  - job_name: tailwatch
    metrics_path: /metrics
    authorization:
      type: Bearer
      credentials_file: metrics-token
    file_sd_configs:
      - files: [targets.json]
