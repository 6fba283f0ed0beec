# The default pack's warning about plaintext Secrets becomes a refusal.
apiVersion: gitsync.dev/v1
kind: Policy
metadata: {name: no-plaintext-secrets}
spec:
  checks:
    - name: plaintext-secret
      match: {kind: Secret, has: data}
      rule: encrypted
      message: its values stand in git as plain text; encrypt the file with SOPS, or use password()
