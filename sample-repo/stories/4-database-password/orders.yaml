apiVersion: gitsync.dev/v1
kind: Chart
metadata:
  name: orders
  namespace: orders-prod
spec:
  source: {path: charts/orders}
  valuesFiles: [values/common.yaml, values/production.yaml]
  valuesMerge:
    extraEnv: {mergeStrategy: arrayMergeById, mergeOptions: {idRef: name}}
  values:
    db: # the alias, not the chart's name
      auth:
        # gitsync generates this password. The chart generates the administrator's.
        password: ${{ password("orders-db") }}
