# The customer may label this kyma-project.io/skip-reconciliation: "true", edit it, and add management_namespace.
apiVersion: v1
kind: Secret
metadata:
  name: input
  namespace: broker-system
stringData:
  clientid: made-up-client
  clientsecret: made-up-client-secret
  sm_url: https://services.example.com
  tokenurl: https://login.example.com
  cluster_id: cluster-one
