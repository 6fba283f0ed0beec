# Git always wins: every edit is reverted. What the default pack leaves to controllers stays theirs.
apiVersion: gitsync.dev/v1
kind: Policy
metadata: {name: strict}
spec:
  merge:
    - edits: revert
