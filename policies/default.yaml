# Always on. Edits are kept and conflicts are held, except where a rule says otherwise.
apiVersion: gitsync.dev/v1
kind: Policy
metadata: {name: default}
spec:
  skipLabels:
    - kyma-project.io/skip-reconciliation
    - kustomize.toolkit.fluxcd.io/reconcile=disabled
  merge:
    # Who may do what is decided in git alone.
    - match:
        kind:
          - "*.rbac.authorization.k8s.io"
          - "*.admissionregistration.k8s.io"
          - NetworkPolicy.networking.k8s.io
      edits: revert
      skip: ignore

    # What controllers fill in is theirs.
    - fields: [spec.replicas]
      when: autoscaled
      edits: ignore
    - match: {kind: ClusterRole, has: aggregationRule}
      fields: [rules]
      edits: ignore
    - fields: &caBundles
        - webhooks.*.clientConfig.caBundle
        - spec.conversion.webhook.clientConfig.caBundle
        - spec.caBundle
      when: injected
      edits: ignore
    - {match: {has: 'metadata.annotations["cert-manager.io/inject-ca-from"]'}, fields: *caBundles, edits: ignore}
    - {match: {has: 'metadata.annotations["cert-manager.io/inject-ca-from-secret"]'}, fields: *caBundles, edits: ignore}
    - match: {kind: Secret, has: 'metadata.annotations["kubernetes.io/service-account.name"]'}
      fields: [data.token, data.namespace, 'data["ca.crt"]']
      edits: ignore
    - match: {kind: ConfigMap}
      fields: ['data["service-ca.crt"]', 'data["ca-bundle.crt"]']
      when: injected
      edits: ignore
  checks:
    - name: plaintext-secret
      match: {kind: Secret, has: data}
      rule: encrypted
      message: its values stand in git as plain text; encrypt the file with SOPS
      severity: warn
