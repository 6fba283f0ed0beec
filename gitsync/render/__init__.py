"""Files to objects: YAML, SOPS, kustomize, expressions and charts. It never talks to the cluster."""
