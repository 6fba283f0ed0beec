name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      PYTHON: python3 # the one from setup-python
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade test takes the first release's code from the history
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Allow user namespaces, which some tests use and Ubuntu restricts
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: make test-long
      - run: make upgrade-test

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make image IMAGE=gitsync:ci
      - run: docker run --rm --read-only --tmpfs /tmp gitsync:ci tools
