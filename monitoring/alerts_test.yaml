# For "promtool test rules": each alert fires for the series that is in trouble,
# and not for its healthy neighbor.

rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'asyncpool_pool_jobs_failed_total{pool="failing"}', values: 0+10x70}
      - {series: 'asyncpool_pool_jobs_succeeded_total{pool="failing"}', values: 0+90x70}
      - {series: 'asyncpool_pool_jobs_failed_total{pool="well"}', values: 0+1x70}
      - {series: 'asyncpool_pool_jobs_succeeded_total{pool="well"}', values: 0+99x70}
      - {series: 'asyncpool_pool_jobs_failed_total{pool="idle"}', values: 7+0x70}
      - {series: 'asyncpool_pool_jobs_succeeded_total{pool="idle"}', values: 7+0x70}

      - {series: 'asyncpool_pool_oldest_ready_age_seconds{pool="slow"}', values: 0+60x70}
      - {series: 'asyncpool_pool_stopped{pool="slow"}', values: 0+0x70}
      - {series: 'asyncpool_pool_ready_jobs{pool="slow"}', values: 5+0x70}
      - {series: 'asyncpool_pool_oldest_ready_age_seconds{pool="paused"}', values: 0+60x70}
      - {series: 'asyncpool_pool_stopped{pool="paused"}', values: 1+0x70}
      - {series: 'asyncpool_pool_ready_jobs{pool="paused"}', values: 5+0x70}
      - {series: 'asyncpool_pool_stopped{pool="idle"}', values: 1+0x70}
      - {series: 'asyncpool_pool_ready_jobs{pool="idle"}', values: 0+0x70}

      - {series: 'asyncpool_pool_queue_depth{pool="full"}', values: 95+0x70}
      - {series: 'asyncpool_pool_queue_capacity{pool="full"}', values: 100+0x70}
      - {series: 'asyncpool_pool_queue_depth{pool="well"}', values: 50+0x70}
      - {series: 'asyncpool_pool_queue_capacity{pool="well"}', values: 100+0x70}

      - {series: 'asyncpool_server_memory_bytes{server="small"}', values: 95+0x70}
      - {series: 'asyncpool_server_max_memory_bytes{server="small"}', values: 100+0x70}
      - {series: 'asyncpool_server_worker_start_failures_total{server="small"}', values: 0+1x70}
      - {series: 'asyncpool_server_memory_bytes{server="well"}', values: 50+0x70}
      - {series: 'asyncpool_server_max_memory_bytes{server="well"}', values: 100+0x70}
      - {series: 'asyncpool_server_worker_start_failures_total{server="well"}', values: 3+0x70}

      - {series: 'asyncpool_cron_active{name="broken"}', values: 1+0x70}
      - {series: 'asyncpool_cron_last_run_failed{name="broken"}', values: 1+0x70}
      - {series: 'asyncpool_cron_overdue_seconds{name="broken"}', values: 0+0x70}
      - {series: 'asyncpool_cron_active{name="late"}', values: 1+0x70}
      - {series: 'asyncpool_cron_last_run_failed{name="late"}', values: 0+0x70}
      - {series: 'asyncpool_cron_overdue_seconds{name="late"}', values: 0+60x70}
      - {series: 'asyncpool_cron_active{name="off"}', values: 0+0x70}
      - {series: 'asyncpool_cron_last_run_failed{name="off"}', values: 1+0x70}
      - {series: 'asyncpool_cron_overdue_seconds{name="off"}', values: 0+60x70}

    promql_expr_test:
      - expr: count by (alertname, pool, server, name) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="AsyncpoolJobsFailing", pool="failing"}', value: 1}
          - {labels: '{alertname="AsyncpoolJobsWaiting", pool="slow"}', value: 1}
          - {labels: '{alertname="AsyncpoolPoolLeftStopped", pool="paused"}', value: 1}
          - {labels: '{alertname="AsyncpoolQueueNearlyFull", pool="full"}', value: 1}
          - {labels: '{alertname="AsyncpoolMemoryNearlyFull", server="small"}', value: 1}
          - {labels: '{alertname="AsyncpoolWorkersNotStarting", server="small"}', value: 1}
          - {labels: '{alertname="AsyncpoolCronFailed", name="broken"}', value: 1}
          - {labels: '{alertname="AsyncpoolCronOverdue", name="late"}', value: 1}
