# For `promtool test rules`.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a cluster that two targets report as dead gives one alert, after five minutes
    interval: 1m
    input_series:
      - {series: 'wireloom_processes{installation="w", role="watcher"}', values: 1x10}
      - {series: 'wireloom_cluster_ready{installation="w", cluster="edge1", instance="a"}', values: 1 0x10}
      - {series: 'wireloom_cluster_ready{installation="w", cluster="edge1", instance="b"}', values: 1 0x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 5m, exp_samples: []}
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WireloomClusterDown", cluster="edge1"}', value: 1}]

  - name: with no watcher there is one alert, and none for each cluster
    interval: 1m
    input_series:
      - {series: 'wireloom_processes{installation="w", role="watcher"}', values: 0x10}
      - {series: 'wireloom_cluster_ready{installation="w", cluster="edge1"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 10m
        exp_samples: [{labels: '{alertname="WireloomRoleMissing"}', value: 1}]

  - name: a full Redis gives one alert, and none for each cluster or controller, until it has room
    interval: 1m
    input_series:
      - {series: 'wireloom_processes{installation="w", role="watcher"}', values: 1x20}
      - {series: 'wireloom_redis_full{installation="w", instance="a"}', values: 0 1x10 0x8}
      - {series: 'wireloom_redis_full{installation="w", instance="b"}', values: 0 1x10 0x8}
      - {series: 'wireloom_cluster_ready{installation="w", cluster="edge1"}', values: 1 0x10 1x8}
      - {series: 'wireloom_queue_age_seconds{installation="w", controller="c", cluster="edge1", lane="fresh"}', values: 0 200x10 0x8}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="WireloomRedisFull"}', value: 1}]
      - {expr: ALERTS, eval_time: 14m, exp_samples: []}

  - name: a line is stuck unless its controller, its cluster or everything is paused
    interval: 1m
    input_series:
      - {series: 'wireloom_queue_age_seconds{installation="w", controller="stuck", cluster="a", lane="fresh"}', values: 200x10}
      - {series: 'wireloom_queue_age_seconds{installation="w", controller="resync", cluster="a", lane="backlog"}', values: 200x10}
      - {series: 'wireloom_queue_age_seconds{installation="w", controller="off", cluster="a", lane="fresh"}', values: 200x10}
      - {series: 'wireloom_queue_age_seconds{installation="w", controller="away", cluster="b", lane="fresh"}', values: 200x10}
      - {series: 'wireloom_queue_age_seconds{installation="x", controller="any", cluster="a", lane="fresh"}', values: 200x10}
      - {series: 'wireloom_paused{installation="w", controller="off"}', values: 1x10}
      - {series: 'wireloom_paused{installation="w", cluster="b"}', values: 1x10}
      - {series: 'wireloom_paused{installation="x"}', values: 1x10}
    promql_expr_test:
      - expr: count by (controller) (ALERTS{alertname="WireloomQueueStuck", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{controller="stuck"}', value: 1}]

  - name: the alerts that no running fleet in the tests gives
    interval: 1m
    input_series:
      - {series: 'wireloom_cluster_ready{installation="w", cluster="a"}', values: 1x30}
      - {series: 'wireloom_caches_unsynced{installation="w", cluster="a"}', values: 1x30}
      - {series: 'wireloom_watch_lag_seconds{installation="w", cluster="a"}', values: 0+60x30}
      - {series: 'wireloom_secrets_refused{installation="w"}', values: 1x30}
      - {series: 'wireloom_webhook_registration_problems{installation="w"}', values: 1x30}
      - {series: 'wireloom_rollouts{installation="w", type="revision", state="halted"}', values: 1x30}
      - {series: 'wireloom_rollouts{installation="w", type="edit", state="halted"}', values: 0x30}
      - {series: 'wireloom_rollouts{installation="w", type="edit", state="progressing"}', values: 1x30}
      - {series: 'wireloom_api_calls_total{installation="w", controller="c", cluster="a", result="ok"}', values: 0+4x30}
      - {series: 'wireloom_api_calls_total{installation="w", controller="c", cluster="a", result="503"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WireloomApiErrors"}', value: 1}
          - {labels: '{alertname="WireloomCacheUnsynced"}', value: 1}
          - {labels: '{alertname="WireloomMetricsMissing"}', value: 1}
          - {labels: '{alertname="WireloomRolloutHalted"}', value: 1}
          - {labels: '{alertname="WireloomSecretRefused"}', value: 1}
          - {labels: '{alertname="WireloomWatchSilent"}', value: 1}
          - {labels: '{alertname="WireloomWebhookUnregistered"}', value: 1}
