# promtool test rules tests/monitoring/rules_test.yml
rule_files: [../../dashboards/prometheus/rules.yml]

tests:
  - name: one web server of two is enough
    interval: 1m
    input_series:
      - {series: 'up{job="tailwatch", instance="a"}', values: 1 0x20}
      - {series: 'up{job="tailwatch", instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 11m, alertname: TailwatchDown, exp_alerts: []}
      - eval_time: 13m
        alertname: TailwatchDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No web server answers Prometheus. Check that one runs, and the metrics token.

  - name: one web server loses Redis, and the database restarts
    interval: 1m
    input_series:
      - {series: 'tailwatch_reachable{service="redis", instance="a"}', values: 1x9}
      - {series: 'tailwatch_reachable{service="redis", instance="b"}', values: 0x9}
      - {series: 'tailwatch_reachable{service="database", instance="a"}', values: 1 1 0 1x6}
    alert_rule_test:
      - {eval_time: 1m, alertname: TailwatchServiceUnreachable, exp_alerts: []}
      - eval_time: 3m
        alertname: TailwatchServiceUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, service: redis}
            exp_annotations:
              summary: A web server cannot reach its redis. Run `tailwatch doctor`.

  - name: one queue loses its worker, and another's restarts
    interval: 1m
    input_series:
      - {series: 'tailwatch_workers{queue="deliver"}', values: 1 0x9}
      - {series: 'tailwatch_workers{queue="measure"}', values: 2 2 2 0 2x6}
    alert_rule_test:
      - {eval_time: 2m, alertname: TailwatchNoWorker, exp_alerts: []}
      - eval_time: 4m
        alertname: TailwatchNoWorker
        exp_alerts:
          - exp_labels: {severity: critical, queue: deliver}
            exp_annotations:
              summary: No worker serves the queue deliver.

  - name: both schedulers stop
    interval: 1m
    input_series:
      - {series: 'tailwatch_schedulers', values: 2 1 1 1 0x9}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailwatchNoScheduler, exp_alerts: []}
      - eval_time: 7m
        alertname: TailwatchNoScheduler
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No scheduler runs, so no repository is polled and no expired lease is destroyed.

  - name: a run may wait longer than a delivery
    interval: 1m
    input_series:
      - {series: 'tailwatch_step_wait_seconds{task="send_delivery"}', values: 0+60x70}
      - {series: 'tailwatch_step_wait_seconds{task="advance_run"}', values: 0+60x70}
    alert_rule_test:
      - {eval_time: 15m, alertname: TailwatchStepsWaiting, exp_alerts: []}
      - eval_time: 17m
        alertname: TailwatchStepsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, task: send_delivery}
            exp_annotations:
              summary: A step of send_delivery has long been due. Add workers or threads.
      - eval_time: 67m
        alertname: TailwatchStepsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, task: send_delivery}
            exp_annotations:
              summary: A step of send_delivery has long been due. Add workers or threads.
          - exp_labels: {severity: warning, task: advance_run}
            exp_annotations:
              summary: A step of advance_run has long been due. Add workers or threads.

  - name: a run waits in one fleet
    interval: 1m
    input_series:
      - {series: 'tailwatch_queue_age_seconds{fleet="aws"}', values: 21300+60x20}
      - {series: 'tailwatch_queue_age_seconds{fleet="local"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: TailwatchQueueOld, exp_alerts: []}
      - eval_time: 12m
        alertname: TailwatchQueueOld
        exp_alerts:
          - exp_labels: {severity: warning, fleet: aws}
            exp_annotations:
              summary: A run has waited over 6 hours for room in the fleet aws.

  - name: a destroy fails, and another is never tried
    interval: 1m
    input_series:
      - {series: 'tailwatch_stuck_leases{fleet="aws"}', values: 0 1x40}
      - {series: 'tailwatch_stuck_leases{fleet="gcp"}', values: 0x41}
      - {series: 'tailwatch_lease_overdue_seconds{fleet="gcp"}', values: 0+60x41}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailwatchLeaseNotDestroyed, exp_alerts: []}
      - eval_time: 30m
        alertname: TailwatchLeaseNotDestroyed
        exp_alerts:
          - exp_labels: {severity: critical, fleet: aws}
            exp_annotations:
              summary: The fleet aws has machines that should be gone, and may be paid for.
      - eval_time: 37m
        alertname: TailwatchLeaseNotDestroyed
        exp_alerts:
          - exp_labels: {severity: critical, fleet: aws}
            exp_annotations:
              summary: The fleet aws has machines that should be gone, and may be paid for.
          - exp_labels: {severity: critical, fleet: gcp}
            exp_annotations:
              summary: The fleet gcp has machines that should be gone, and may be paid for.

  - name: either limit counts, and a fleet may have none
    interval: 1m
    input_series:
      - {series: 'tailwatch_month_cost{fleet="aws"}', values: 85+1x20}
      - {series: 'tailwatch_month_cost_limit{fleet="aws"}', values: 100x20}
      - {series: 'tailwatch_month_vm_hours{fleet="gcp"}', values: 85+1x20}
      - {series: 'tailwatch_month_vm_hours_limit{fleet="gcp"}', values: 100x20}
      - {series: 'tailwatch_month_vm_hours{fleet="local"}', values: 5000x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: TailwatchBudgetNearlySpent, exp_alerts: []}
      - eval_time: 12m
        alertname: TailwatchBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, fleet: aws}
            exp_annotations:
              summary: The fleet aws has used over 90% of this month's limit, at which runs stop.
          - exp_labels: {severity: warning, fleet: gcp}
            exp_annotations:
              summary: The fleet gcp has used over 90% of this month's limit, at which runs stop.

  - name: only a new failure counts, for an hour
    interval: 1m
    input_series:
      - {series: 'tailwatch_deliveries{kind="slack", state="failed"}', values: 3x9 4x70}
      - {series: 'tailwatch_deliveries{kind="email", state="sent"}', values: 0+1x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: TailwatchDeliveryFailed, exp_alerts: []}
      - eval_time: 11m
        alertname: TailwatchDeliveryFailed
        exp_alerts:
          - exp_labels: {severity: warning, kind: slack}
            exp_annotations:
              summary: A message to a channel of kind slack was given up in the last hour.
      - {eval_time: 75m, alertname: TailwatchDeliveryFailed, exp_alerts: []}

  - name: Slack is down for 40 minutes
    interval: 1m
    input_series:
      - {series: 'tailwatch_delivery_age_seconds{kind="slack"}', values: 0+60x40 0x5}
    alert_rule_test:
      - {eval_time: 35m, alertname: TailwatchDeliveryLate, exp_alerts: []}
      - eval_time: 37m
        alertname: TailwatchDeliveryLate
        exp_alerts:
          - exp_labels: {severity: warning, kind: slack}
            exp_annotations:
              summary: A message to a channel of kind slack has been pending for over 30 minutes.
      - {eval_time: 43m, alertname: TailwatchDeliveryLate, exp_alerts: []}

  - name: one project stalls, and another cannot be polled
    interval: 1m
    input_series:
      - {series: 'tailwatch_project_stalled{project="shop"}', values: 0 1x20}
      - {series: 'tailwatch_project_stalled{project="blog"}', values: 0x21}
      - {series: 'tailwatch_poll_failing_seconds{project="blog"}', values: 3000+60x21}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailwatchProjectSilent, exp_alerts: []}
      - eval_time: 10m
        alertname: TailwatchProjectSilent
        exp_alerts:
          - exp_labels: {severity: warning, project: shop}
            exp_annotations:
              summary: The project shop gets no new results. Its page says why.
      - eval_time: 17m
        alertname: TailwatchProjectSilent
        exp_alerts:
          - exp_labels: {severity: warning, project: shop}
            exp_annotations:
              summary: The project shop gets no new results. Its page says why.
          - exp_labels: {severity: warning, project: blog}
            exp_annotations:
              summary: The project blog gets no new results. Its page says why.

  - name: a project passes the limit
    interval: 1m
    input_series:
      - {series: 'tailwatch_results_left_out{project="shop"}', values: 0 7x9}
      - {series: 'tailwatch_results_left_out{project="blog"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailwatchResultsLeftOut, exp_alerts: []}
      - eval_time: 7m
        alertname: TailwatchResultsLeftOut
        exp_alerts:
          - exp_labels: {severity: info, project: shop}
            exp_annotations:
              summary: The project shop has more series than /metrics gives. The SQL views have all.
