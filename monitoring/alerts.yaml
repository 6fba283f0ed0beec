# Prometheus alert rules for gitsync. `cluster` is your own target or external label; the rules also work without it.
# Each rule drops `instance`, so that an alert keeps its timer when a Sync moves to another replica.
groups:
  - name: gitsync
    rules:
      - alert: GitsyncDown
        expr: |
          group by (cluster) (last_over_time(gitsync_build_info[1d]))
            unless group by (cluster) (gitsync_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gitsync controller answers
          description: A controller was scraped within the last day and none is now, so nothing applies git.

      - alert: GitsyncSyncFailing
        expr: max by (cluster, sync_namespace, sync) (gitsync_sync_phase{phase="Failed"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Sync {{ $labels.sync }} has been failing for 10 minutes
          description: gitsync status {{ $labels.sync }} -n {{ $labels.sync_namespace }} shows the cause.

      - alert: GitsyncSyncStalled
        expr: |
          time() - max by (cluster, sync_namespace, sync) (gitsync_last_success_timestamp_seconds) > 3600
            unless max by (cluster, sync_namespace, sync) (gitsync_sync_phase{phase=~"Failed|Suspended"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Sync {{ $labels.sync }} has not finished a poll for an hour
          description: It reports no failure either. Look at the controller's log.

      - alert: GitsyncDecisionNeeded
        expr: max by (cluster, sync_namespace, sync) (gitsync_objects{state="conflict"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sync {{ $labels.sync }} holds {{ $value }} object(s) until a person decides
          description: gitsync status {{ $labels.sync }} -n {{ $labels.sync_namespace }} shows the choices.

      - alert: GitsyncRolloutStuck
        expr: max by (cluster, sync_namespace, sync) (gitsync_sync_phase{phase="Progressing"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Sync {{ $labels.sync }} has not become healthy in 30 minutes
          description: gitsync status {{ $labels.sync }} -n {{ $labels.sync_namespace }} shows what it waits for.

      - alert: GitsyncEditsLinger
        expr: max by (cluster, sync_namespace, sync) (gitsync_objects{state="edited"}) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Sync {{ $labels.sync }} has kept edits for a day
          description: gitsync capture {{ $labels.sync }} -n {{ $labels.sync_namespace }} writes them back to git.
