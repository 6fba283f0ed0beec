# Each target sets up what it needs. A fresh machine needs Python 3.11 or later, git and make.
# It prefers the distribution's Python, which is optimised. One that pyenv has built can take twice as long.
PYTHON ?= $(shell /usr/bin/python3 -c 'import ensurepip, tomllib' 2>/dev/null && echo /usr/bin/python3 || echo python3)
BIN := .venv/bin
ARGS ?=
IMAGE ?= gitsync:$(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
BASE ?=
# Tests write many small files, so they keep them in memory where there is room.
IN_MEMORY = $(shell findmnt -bno AVAIL,OPTIONS /dev/shm 2>/dev/null | awk '$$1 > 4e9 && !/noexec/ { print "TMPDIR=/dev/shm"; exit }')
# Cluster tests often wait, so two cores can carry four workers. A file stays on one worker, so its servers start once.
# Files go out in their own order, which leaves the short unit tests to even out the end.
PYTEST = $(IN_MEMORY) $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder -o tmp_path_retention_count=0

# If Playwright has to fetch a browser, it goes into .venv.
export PLAYWRIGHT_BROWSERS_PATH ?= 0

.PHONY: help demo test test-long lint programs browser bench soak takeover image image-test upgrade-test

help:
	@echo "make demo          sync a sample repository to a local control plane   ARGS=--keep"
	@echo "make test          ruff, mypy, import-linter and pytest                ARGS='-k merge'"
	@echo "make test-long     the long stories and comparisons that it leaves out"
	@echo "make lint          ruff, mypy and import-linter alone"
	@echo "make bench         gitsync beside kubectl and Argo CD                  ARGS=--help"
	@echo "make soak          random changes under random faults                  ARGS=--help"
	@echo "make takeover      take over from a real Argo CD, and hand back        ARGS=--help"
	@echo "make image         build the controller's image                        IMAGE=NAME BASE=NAME"
	@echo "make image-test    build it with buildah and run it, as root           IMAGE=NAME BASE=NAME"
	@echo "make upgrade-test  upgrade from the first release's own code"

demo: .venv/.installed
	@$(BIN)/gitsync demo $(ARGS)

test: .venv/.installed-dev
	@$(MAKE) --no-print-directory --jobs 2 lint browser
	$(PYTEST) -m 'not long' $(ARGS)

test-long: browser
	$(PYTEST) -m long $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev
	@$(BIN)/python -m tests.bench $(ARGS)

soak: .venv/.installed-dev
	@$(IN_MEMORY) $(BIN)/python -m tests.soak $(ARGS)

takeover: .venv/.installed-dev
	@$(BIN)/python -m tests.takeover $(ARGS)

image:
	@.ci/build-image '$(IMAGE)' '$(BASE)'

# The controller listens on every address, so it gets a network that has only loopback.
image-test: programs
	@BUILDER=buildah .ci/build-image '$(IMAGE)' '$(BASE)'
	IMAGE='$(IMAGE)' unshare --net sh -c 'ip link set lo up && exec "$$@"' sh $(BIN)/pytest tests/image/check_image.py $(ARGS)

upgrade-test: programs
	$(BIN)/pytest tests/cluster/stored/check_upgrade.py $(ARGS)

# Ahead of the tests, so that no download counts against a test's deadline.
programs: .venv/.installed-dev
	@$(BIN)/gitsync tools --all --pinned > /dev/null
	@.ci/get-from-debian promtool promtool prometheus
	@.ci/get-from-debian docker-registry docker-registry

# After the programs, since only one apt-get can run at a time.
browser: programs
	@.ci/get-chromium

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gitsync needs Python 3.11: set PYTHON")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch .venv/.installed $@
