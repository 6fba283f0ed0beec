apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
configMapGenerator:
  - name: worker
    literals: [QUEUE=test, BATCH_SIZE=10]
generatorOptions:
  # gitsync restarts the Deployment when this changes, and a stable name lets it keep an edit.
  disableNameSuffixHash: true
