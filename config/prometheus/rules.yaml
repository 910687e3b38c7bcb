# Alerting rules for Prometheus. They expect the scrape job to be called dropflow; see docs/alerts.md.
groups:
  - name: dropflow
    rules:
      # The stack cannot tell of this by itself.
      - alert: DropflowDown
        expr: up{job="dropflow"} == 0 or absent(up{job="dropflow"})
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Dropflow's webserver or Postgres does not answer.}
      - alert: DropflowServiceDown
        expr: dropflow_service_up == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "Dropflow's {{ $labels.service }} does not work."}
      - alert: DropflowFeedStalled
        expr: dropflow_feed_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Feed {{ $labels.feed }} is not moving."}
      - alert: DropflowFeedLate
        expr: dropflow_feed_late == 1
        labels: {severity: warning}
        annotations: {summary: "Feed {{ $labels.feed }} is late."}
      - alert: DropflowFilesQuarantined
        expr: dropflow_feed_quarantined_files > 0
        labels: {severity: warning}
        annotations: {summary: "Feed {{ $labels.feed }} has {{ $value }} in quarantine."}
      - alert: DropflowDiskNearlyFull
        expr: dropflow_data_disk_used_ratio >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations: {summary: The disk that holds data/ is nearly full.}
