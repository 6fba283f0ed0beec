apiVersion: v1
kind: Secret
metadata:
  name: operator-credentials
  namespace: ${{ secret("broker-system/input", "management_namespace", "broker-system") }}
  annotations:
    gitsync.dev/template: "true"
stringData:
  clientid: ${{ secret("broker-system/input", "clientid") }}
  clientsecret: ${{ secret("broker-system/input", "clientsecret") }}
  sm_url: ${{ secret("broker-system/input", "sm_url") }}
  tokenurl: ${{ secret("broker-system/input", "tokenurl") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: operator-config
  namespace: broker-system
  annotations:
    gitsync.dev/template: "true"
data:
  CLUSTER_ID: ${{ secret("broker-system/input", "cluster_id") }}
  MANAGEMENT_NAMESPACE: ${{ secret("broker-system/input", "management_namespace", "broker-system") }}
  RELEASE_NAMESPACE: ${{ secret("broker-system/input", "management_namespace", "broker-system") }}
