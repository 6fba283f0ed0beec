# promtool test rules monitoring/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 5m

tests:
  - name: a cluster whose last controller goes away is down, and one that keeps a replica is not
    interval: 5m
    input_series:
      - {series: 'gitsync_build_info{cluster="eu", instance="a"}', values: 1 1 stale}
      - {series: 'gitsync_build_info{cluster="us", instance="a"}', values: 1 1 stale}
      - {series: 'gitsync_build_info{cluster="us", instance="b"}', values: 1x6}
    alert_rule_test:
      - {eval_time: 10m, alertname: GitsyncDown}
      - eval_time: 20m
        alertname: GitsyncDown
        exp_alerts:
          - exp_labels: {severity: critical, cluster: eu}
            exp_annotations:
              summary: No gitsync controller answers
              description: A controller was scraped within the last day and none is now, so nothing applies git.

  - name: a lasting failure fires, also across a change of replica, and a short one does not
    interval: 5m
    input_series:
      - series: gitsync_sync_phase{instance="a", sync_namespace="ops", sync="shop", phase="Failed"}
        values: 1 1 stale
      - series: gitsync_sync_phase{instance="b", sync_namespace="ops", sync="shop", phase="Failed"}
        values: _ _ 1 0
      - series: gitsync_sync_phase{instance="a", sync_namespace="ops", sync="blip", phase="Failed"}
        values: 0 1 0 0
    alert_rule_test:
      - eval_time: 10m
        alertname: GitsyncSyncFailing
        exp_alerts:
          - exp_labels: {severity: critical, sync_namespace: ops, sync: shop}
            exp_annotations:
              summary: Sync shop has been failing for 10 minutes
              description: gitsync status shop -n ops shows the cause.
      - {eval_time: 15m, alertname: GitsyncSyncFailing}

  - name: a silent Sync is stalled, and an idle or suspended one is not
    interval: 5m
    input_series:
      - {series: 'gitsync_last_success_timestamp_seconds{sync_namespace="ops", sync="shop"}', values: 0x16}
      - {series: 'gitsync_last_success_timestamp_seconds{sync_namespace="ops", sync="idle"}', values: 0+300x16}
      - {series: 'gitsync_last_success_timestamp_seconds{sync_namespace="ops", sync="paused"}', values: 0x16}
      - {series: 'gitsync_sync_phase{sync_namespace="ops", sync="paused", phase="Suspended"}', values: 1x16}
    alert_rule_test:
      - {eval_time: 60m, alertname: GitsyncSyncStalled}
      - eval_time: 75m
        alertname: GitsyncSyncStalled
        exp_alerts:
          - exp_labels: {severity: critical, sync_namespace: ops, sync: shop}
            exp_annotations:
              summary: Sync shop has not finished a poll for an hour
              description: It reports no failure either. Look at the controller's log.

  - name: conflicts, slow rollouts and old edits each fire after their own time
    interval: 5m
    input_series:
      - {series: 'gitsync_objects{sync_namespace="ops", sync="shop", state="conflict"}', values: 2x4 0x300}
      - {series: 'gitsync_objects{sync_namespace="ops", sync="shop", state="edited"}', values: 1x300}
      - {series: 'gitsync_sync_phase{sync_namespace="ops", sync="shop", phase="Progressing"}', values: 1x8 0x4}
    alert_rule_test:
      - {eval_time: 10m, alertname: GitsyncDecisionNeeded}
      - eval_time: 15m
        alertname: GitsyncDecisionNeeded
        exp_alerts:
          - exp_labels: {severity: warning, sync_namespace: ops, sync: shop}
            exp_annotations:
              summary: Sync shop holds 2 object(s) until a person decides
              description: gitsync status shop -n ops shows the choices.
      - {eval_time: 25m, alertname: GitsyncDecisionNeeded}
      - {eval_time: 25m, alertname: GitsyncRolloutStuck}
      - eval_time: 30m
        alertname: GitsyncRolloutStuck
        exp_alerts:
          - exp_labels: {severity: warning, sync_namespace: ops, sync: shop}
            exp_annotations:
              summary: Sync shop has not become healthy in 30 minutes
              description: gitsync status shop -n ops shows what it waits for.
      - {eval_time: 23h, alertname: GitsyncEditsLinger}
      - eval_time: 24h
        alertname: GitsyncEditsLinger
        exp_alerts:
          - exp_labels: {severity: info, sync_namespace: ops, sync: shop}
            exp_annotations:
              summary: Sync shop has kept edits for a day
              description: gitsync capture shop -n ops writes them back to git.
