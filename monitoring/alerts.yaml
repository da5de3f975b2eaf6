# Prometheus alert rules over the metrics of queries.yaml.  Add this file to
# rule_files, and fit the thresholds to your work.

groups:
  - name: asyncpool
    rules:
      - alert: AsyncpoolJobsFailing
        expr: |
          rate(asyncpool_pool_jobs_failed_total[10m])
            / (rate(asyncpool_pool_jobs_failed_total[10m]) + rate(asyncpool_pool_jobs_succeeded_total[10m]))
            > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the jobs in pool {{ $labels.pool }} fail; see error_message in asyncpool.jobs.

      - alert: AsyncpoolJobsWaiting
        expr: asyncpool_pool_oldest_ready_age_seconds > 300 and asyncpool_pool_stopped == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs in pool {{ $labels.pool }} wait over five minutes to start; see wait_reason in asyncpool.jobs.

      - alert: AsyncpoolPoolLeftStopped
        expr: asyncpool_pool_stopped == 1 and asyncpool_pool_ready_jobs > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has been stopped for an hour with jobs ready; asyncpool.start() resumes it.

      - alert: AsyncpoolQueueNearlyFull
        expr: asyncpool_pool_queue_depth / asyncpool_pool_queue_capacity > 0.9
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The queue of pool {{ $labels.pool }} is over 90% full; at 100% submitters wait.

      - alert: AsyncpoolMemoryNearlyFull
        expr: asyncpool_server_memory_bytes / asyncpool_server_max_memory_bytes > 0.9
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 90% of asyncpool.max_memory is in use; at 100% submitters wait.

      - alert: AsyncpoolWorkersNotStarting
        expr: increase(asyncpool_server_worker_start_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers cannot be started; see the server's log and max_worker_processes.

      - alert: AsyncpoolCronFailed
        expr: asyncpool_cron_last_run_failed == 1 and asyncpool_cron_active == 1
        labels: {severity: warning}
        annotations:
          summary: The latest run of {{ $labels.name }} failed; see that task in asyncpool.tasks and asyncpool.jobs.

      - alert: AsyncpoolCronOverdue
        expr: asyncpool_cron_overdue_seconds > 300 and asyncpool_cron_active == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} is not firing; a restored database needs asyncpool.adopt()."
