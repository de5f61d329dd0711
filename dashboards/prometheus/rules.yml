# Every web server reports the whole installation, so each rule folds `instance` away.
groups:
  - name: tailwatch
    rules:
      - alert: TailwatchDown
        expr: absent(up{job="tailwatch"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web server answers Prometheus. Check that one runs, and the metrics token.

      - alert: TailwatchServiceUnreachable
        expr: min by (service) (tailwatch_reachable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A web server cannot reach its {{ $labels.service }}. Run `tailwatch doctor`.

      - alert: TailwatchNoWorker
        expr: max by (queue) (tailwatch_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker serves the queue {{ $labels.queue }}.

      - alert: TailwatchNoScheduler
        expr: max(tailwatch_schedulers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler runs, so no repository is polled and no expired lease is destroyed.

      # A run's step may wait long for a thread behind a soak. The others should not.
      - alert: TailwatchStepsWaiting
        expr: >-
          max by (task) (tailwatch_step_wait_seconds{task!~"advance_run|advance_check"}) > 600
          or max by (task) (tailwatch_step_wait_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A step of {{ $labels.task }} has long been due. Add workers or threads.

      - alert: TailwatchQueueOld
        expr: max by (fleet) (tailwatch_queue_age_seconds) > 6 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A run has waited over 6 hours for room in the fleet {{ $labels.fleet }}.

      - alert: TailwatchLeaseNotDestroyed
        expr: >-
          max by (fleet) (tailwatch_stuck_leases) > 0
          or max by (fleet) (tailwatch_lease_overdue_seconds) > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The fleet {{ $labels.fleet }} has machines that should be gone, and may be paid for.

      - alert: TailwatchBudgetNearlySpent
        expr: >-
          max by (fleet) (tailwatch_month_cost / (tailwatch_month_cost_limit > 0)) > 0.9
          or max by (fleet) (tailwatch_month_vm_hours / (tailwatch_month_vm_hours_limit > 0)) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The fleet {{ $labels.fleet }} has used over 90% of this month's limit, at which runs stop.

      - alert: TailwatchDeliveryFailed
        expr: >-
          max by (kind) (tailwatch_deliveries{state="failed"})
          > min by (kind) (min_over_time(tailwatch_deliveries{state="failed"}[1h]))
        labels: {severity: warning}
        annotations:
          summary: A message to a channel of kind {{ $labels.kind }} was given up in the last hour.

      - alert: TailwatchDeliveryLate
        expr: max by (kind) (tailwatch_delivery_age_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message to a channel of kind {{ $labels.kind }} has been pending for over 30 minutes.

      - alert: TailwatchProjectSilent
        expr: >-
          max by (project) (tailwatch_project_stalled) == 1
          or max by (project) (tailwatch_poll_failing_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The project {{ $labels.project }} gets no new results. Its page says why.

      - alert: TailwatchResultsLeftOut
        expr: max by (project) (tailwatch_results_left_out) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: The project {{ $labels.project }} has more series than /metrics gives. The SQL views have all.
