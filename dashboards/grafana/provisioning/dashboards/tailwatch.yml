apiVersion: 1

providers:
  - name: Tailwatch
    folder: Tailwatch
    type: file
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards
