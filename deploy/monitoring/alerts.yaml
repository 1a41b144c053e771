# Prometheus rules. Each process serves the whole installation's figures, so `max by` merges the targets.
groups:
  - name: wireloom
    rules:
      - alert: WireloomMetricsMissing
        expr: absent(wireloom_processes)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Wireloom process serves metrics.
          description: Redis does not answer, or no process that is scraped is running. See `wireloom status`.

      # Near its limit Redis refuses only the large writes, so the gauge can drop between two attempts.
      - alert: WireloomRedisFull
        expr: max by (installation) (max_over_time(wireloom_redis_full[1m])) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The Redis of {{ $labels.installation }} is full."
          description: Caches fall behind and keys wait. Raise its maxmemory, and all catches up by itself.

      - alert: WireloomRoleMissing
        expr: max by (installation, role) (wireloom_processes{role!="worker"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.installation }} has no {{ $labels.role }}."
          description: No change is reconciled until one runs. See `wireloom status`.

      - alert: WireloomNoWorker
        expr: |
          max by (installation, controller) (wireloom_controller_workers) == 0
          and on (installation, controller) wireloom_queue_depth
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Keys of {{ $labels.controller }} are due, and no worker runs it."
          description: Start `wireloom worker` with its APP or, if it has gone for good, run `wireloom queue forget`.

      - alert: WireloomClusterDown
        expr: |
          max by (installation, cluster) (wireloom_cluster_ready) == 0
          and on (installation) wireloom_processes{role="watcher"} > 0
          unless on (installation) wireloom_redis_full == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster }} is not ready."
          description: It does not answer, refuses its credentials or has not synced. See `wireloom cluster list`.

      - alert: WireloomSecretRefused
        expr: max by (installation) (wireloom_secrets_refused) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Kubeconfig Secrets that give no cluster: {{ $value }}."
          description: "`wireloom cluster list` says why."

      - alert: WireloomCacheUnsynced
        expr: |
          max by (installation, cluster) (wireloom_caches_unsynced) > 0
          and on (installation, cluster) wireloom_cluster_ready == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A cache of cluster {{ $labels.cluster }} does not sync."
          description: "A permission may be missing. See `wireloom status --cluster {{ $labels.cluster }}`."

      - alert: WireloomWatchSilent
        expr: |
          max by (installation, cluster) (wireloom_watch_lag_seconds) > 600
          and on (installation, cluster) wireloom_cluster_ready == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A watch of cluster {{ $labels.cluster }} has been silent for {{ $value | humanizeDuration }}."
          description: "Its cache may be out of date. See `wireloom status --cluster {{ $labels.cluster }}`."

      - alert: WireloomQueueStuck
        expr: |
          max by (installation, controller) (
            (wireloom_queue_age_seconds{lane="fresh"} > 120 or wireloom_queue_age_seconds > 1800)
            unless on (installation, controller) wireloom_paused
            unless on (installation, cluster) wireloom_paused
            unless on (installation) wireloom_paused{controller="", cluster=""}
            unless on (installation) wireloom_redis_full == 1
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A key of {{ $labels.controller }} has waited {{ $value | humanizeDuration }} for a worker."
          description: See `wireloom status` for what holds keys back, or add workers.

      - alert: WireloomKeysFailing
        expr: |
          sum by (installation, controller) (
            max by (installation, controller, cluster, state) (wireloom_keys_unfinished{state!="parked"})
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Keys of {{ $labels.controller }} that fail: {{ $value }}."
          description: "See `wireloom queue list --controller {{ $labels.controller }}`, then `wireloom why KEY`."

      - alert: WireloomDeletionsHeld
        expr: sum by (installation, controller) (max by (installation, controller, cluster) (wireloom_deletions_held))
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Deletions of {{ $labels.controller }} that are held: {{ $value }}."
          description: See `wireloom deletes list`. Undo their cause, or run `wireloom deletes approve`.

      - alert: WireloomHotLoop
        expr: max by (installation, controller, cluster) (wireloom_keys_looping)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Keys of {{ $labels.controller }} in {{ $labels.cluster }} keep waking themselves or each other."
          description: "`wireloom queue` and the fleet page name them, and what they fight over."

      - alert: WireloomRolloutHalted
        expr: max by (installation, type) (wireloom_rollouts{state="halted"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of a new {{ $labels.type }} is halted, and its first clusters still have it."
          description: "`wireloom rollout status` says why, and what can be done."

      - alert: WireloomWebhookUnregistered
        expr: max by (installation) (wireloom_webhook_registration_problems) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} clusters may store objects without asking the admission handlers."
          description: "`wireloom status` names them, and says why."

      - alert: WireloomApiErrors
        expr: |
          sum by (installation, cluster) (max by (installation, controller, cluster, result) (
            rate(wireloom_api_calls_total{result=~"401|403|429|5..|unreachable"}[10m])
          ))
          / sum by (installation, cluster) (max by (installation, controller, cluster, result) (
            rate(wireloom_api_calls_total[10m])
          )) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to cluster {{ $labels.cluster }} fail."
          description: "See `wireloom queue list --cluster {{ $labels.cluster }}`."

      - alert: WireloomStillPaused
        expr: max by (installation, controller, cluster) (wireloom_paused)
        for: 12h
        labels: {severity: info}
        annotations:
          summary: '{{ or $labels.controller $labels.cluster "Everything" }} has been paused for 12 hours.'
          description: "`wireloom status` gives the reason, and the command that ends it."
