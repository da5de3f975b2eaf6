# Metrics for the Prometheus postgres_exporter.  Connect it to a database that
# has the extension, as a role with these rights:
#
#   GRANT pg_monitor TO prometheus;
#   GRANT USAGE ON SCHEMA asyncpool TO prometheus;
#
# and start it with --extend.query-path=/path/to/queries.yaml.
#
# No query reads the job history, so a scrape costs the same however long that is.

asyncpool_pool:
  query: |
    SELECT current_database() AS datname, pool,
           (state = 'stopped')::int AS stopped,
           workers, busy_workers, max_workers, queue_depth, queue_capacity,
           blocked AS blocked_jobs, delayed AS delayed_jobs,
           ready AS ready_jobs, running AS running_jobs,
           coalesce(extract(epoch FROM oldest_ready_age), 0)::float8 AS oldest_ready_age_seconds,
           jobs_submitted AS jobs_submitted_total,
           jobs_succeeded AS jobs_succeeded_total,
           jobs_failed AS jobs_failed_total,
           jobs_canceled AS jobs_canceled_total,
           jobs_skipped AS jobs_skipped_total,
           jobs_retried AS jobs_retried_total,
           jobs_rejected AS jobs_rejected_total,
           total_queue_time / 1000 AS queue_seconds_total,
           total_exec_time / 1000 AS exec_seconds_total,
           workers_started AS workers_started_total
    FROM asyncpool.stat_pools
  metrics:
    - datname: {usage: LABEL, description: Database}
    - pool: {usage: LABEL, description: Pool}
    - stopped: {usage: GAUGE, description: 1 if the pool is stopped}
    - workers: {usage: GAUGE, description: Workers in the pool}
    - busy_workers: {usage: GAUGE, description: Workers that are running a job}
    - max_workers: {usage: GAUGE, description: Limit on workers}
    - queue_depth: {usage: GAUGE, description: Unfinished jobs}
    - queue_capacity: {usage: GAUGE, description: Limit on unfinished jobs}
    - blocked_jobs: {usage: GAUGE, description: Jobs waiting for a dependency or key}
    - delayed_jobs: {usage: GAUGE, description: Jobs waiting for their time or a retry}
    - ready_jobs: {usage: GAUGE, description: Jobs waiting for a worker}
    - running_jobs: {usage: GAUGE, description: Jobs running}
    - oldest_ready_age_seconds: {usage: GAUGE, description: Longest current wait for a worker}
    - jobs_submitted_total: {usage: COUNTER, description: Jobs submitted}
    - jobs_succeeded_total: {usage: COUNTER, description: Jobs that ended ok}
    - jobs_failed_total: {usage: COUNTER, description: Jobs that failed their last attempt}
    - jobs_canceled_total: {usage: COUNTER, description: Jobs canceled}
    - jobs_skipped_total: {usage: COUNTER, description: Jobs skipped}
    - jobs_retried_total: {usage: COUNTER, description: Retries}
    - jobs_rejected_total: {usage: COUNTER, description: Submissions refused for lack of room}
    - queue_seconds_total: {usage: COUNTER, description: Time that jobs waited for a worker}
    - exec_seconds_total: {usage: COUNTER, description: Time that jobs ran}
    - workers_started_total: {usage: COUNTER, description: Workers started}

asyncpool_server:
  master: true
  query: |
    SELECT preloaded::int, workers, max_workers, memory_bytes, max_memory_bytes,
           worker_start_failures AS worker_start_failures_total
    FROM asyncpool.stat_server
  metrics:
    - preloaded: {usage: GAUGE, description: 1 if jobs resume by themselves after a restart}
    - workers: {usage: GAUGE, description: Workers in the whole server}
    - max_workers: {usage: GAUGE, description: Limit on workers in the whole server}
    - memory_bytes: {usage: GAUGE, description: Shared memory in use}
    - max_memory_bytes: {usage: GAUGE, description: Limit on shared memory}
    - worker_start_failures_total: {usage: COUNTER, description: Workers that could not be started}

asyncpool_cron:
  query: |
    SELECT current_database() AS datname, name, coalesce(owner, '') AS owner, active::int,
           (last_status IS NOT DISTINCT FROM 'failed')::int AS last_run_failed,
           coalesce(extract(epoch FROM last_success_at), 0)::float8 AS last_success_timestamp_seconds,
           greatest(extract(epoch FROM now() - next_run_at), 0)::float8 AS overdue_seconds
    FROM asyncpool.cron_jobs
  metrics:
    - datname: {usage: LABEL, description: Database}
    - name: {usage: LABEL, description: Cron entry}
    - owner: {usage: LABEL, description: Role that it belongs to}
    - active: {usage: GAUGE, description: 1 if the entry is active}
    - last_run_failed: {usage: GAUGE, description: 1 if any job of its latest run failed}
    - last_success_timestamp_seconds: {usage: GAUGE, description: "When a whole run last succeeded, or 0"}
    - overdue_seconds: {usage: GAUGE, description: How long ago it should have fired}
