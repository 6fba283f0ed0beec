# Git declares one registry. Any others in the live Secret are the customer's, and stay.
apiVersion: v1
kind: Secret
metadata:
  name: pull-secret
  namespace: cluster-config
  annotations:
    gitsync.dev/template: "true"
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: ${{ dockerconfig("registry.example.com", "robot", file("token.secret.txt").trim()) }}
