# Copy to .github/workflows/. Checks every pull request, forks too, with no cluster and no secret.
# Set the repository variable GITSYNC_PACKAGE to what pip installs gitsync from, at a pinned version.
name: gitsync check

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      FOLDER: clusters/prod
    steps:
      - run: pipx install "$PACKAGE"
        env:
          PACKAGE: ${{ vars.GITSYNC_PACKAGE }}
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge commit, and the base as its first parent
          persist-credentials: false
      - run: gitsync check "$FOLDER" --no-decrypt -o github
      - run: gitsync diff HEAD^1 HEAD --path "$FOLDER" --no-decrypt -o markdown >> "$GITHUB_STEP_SUMMARY"
