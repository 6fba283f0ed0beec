apiVersion: gitsync.dev/v1
kind: Policy
metadata:
  name: house-rules
spec:
  merge:
    # Scaling by hand gets a team through an incident, and is undone the next day.
    - match: {kind: Deployment, namespace: shop}
      fields: [spec.replicas]
      keepFor: 24h
    # Edits to different lines of this file do not conflict.
    - match: {kind: ConfigMap, namespace: shop, name: proxy}
      fields: ['data["nginx.conf"]']
      format: lines
  skipLabels: [example.com/hands-off]
  checks:
    - name: no-latest
      match: {kind: Deployment}
      rule: object.spec.template.spec.containers.all(c, !c.image.endsWith(":latest"))
      message: name the image's version, so that a rollback brings the old one back
      severity: deny
  health:
    - match: {kind: Certificate.cert-manager.io}
      healthy: has(object.status) && object.status.conditions.exists(c, c.type == "Ready" && c.status == "True")
