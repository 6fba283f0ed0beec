apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  namespace: broker-system
spec:
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      containers:
        - name: operator
          image: registry.example.com/broker-operator:1.0.0
          envFrom:
            - configMapRef: {name: operator-config}
---
# At its start the operator records its cluster id in a Secret, and it crashes if that Secret holds another.
apiVersion: gitsync.dev/v1
kind: Reaction
metadata:
  name: new-cluster-id
  namespace: broker-system
spec:
  when: {object: ConfigMap/broker-system/operator-config, field: data.CLUSTER_ID}
  steps:
    - delete: Secret/broker-system/operator-clusterid
    - restart: Deployment.apps/broker-system/operator
    - wait:
        object: Secret/broker-system/operator-clusterid
        until: object.data.INITIAL_CLUSTER_ID == b64enc(new)
        timeout: 2m
