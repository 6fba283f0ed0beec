# Copy to .github/workflows/. Comments on each pull request with what merging it would do to the cluster.
#
# This job has secrets, so it must never run anything from the pull request. pull_request_target takes this file
# from your own branch, and gitsync reads the pull request as data. Do not add a checkout step.
#
# 1. Set the repository variable GITSYNC_PACKAGE to what pip installs gitsync from, at a pinned version.
# 2. Create the environment gitsync-review, limit it to the default branch, and give it the secret KUBECONFIG_YAML.
#    Anyone who can push a branch can read a plain repository secret.
name: gitsync review

on:
  pull_request_target:
    branches: [main]

permissions:
  contents: read
  pull-requests: write
  statuses: write

concurrency: gitsync-review-${{ github.event.pull_request.number }}

jobs:
  review:
    runs-on: ubuntu-latest # it must be able to reach the cluster's API server
    timeout-minutes: 15
    environment: gitsync-review
    steps:
      - run: pipx install "$PACKAGE"
        env:
          PACKAGE: ${{ vars.GITSYNC_PACKAGE }}
      - name: Review
        env:
          SYNC: shop
          NUMBER: ${{ github.event.pull_request.number }}
          GITHUB_TOKEN: ${{ github.token }}
          KUBECONFIG_YAML: ${{ secrets.KUBECONFIG_YAML }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_YAML > "$KUBECONFIG")
          unset KUBECONFIG_YAML
          gh auth setup-git # lets git fetch a private repository if the Sync has no gitSecret
          gitsync review "$SYNC" --pr "$NUMBER"
