# Every target sets up what it needs in .venv. Choose the interpreter with `make PYTHON=python3.12 ...`,
# and pass arguments on with ARGS, as in `make test ARGS="-k restart"`.

BIN := $(CURDIR)/.venv/bin
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python $(IS_RECENT) 2>/dev/null && echo $$python && exit; done; echo python3)

# Test processes. Each starts servers of its own, and needs about 2 GB.
JOBS ?= 3

# What `make test` runs: all, or some of quick, servers and system. tests/support/tiers.py sorts the tests.
comma := ,
TIERS ?= $(or $(WIRELOOM_TEST_TIERS),quick$(comma)servers)

# These install inside the wireloom package: see package-dir in pyproject.toml.
MAPPED := operators scheduler watchers webhook workers

# Python compiles what is imported, once. pip would take minutes over all that never is.
INSTALL := .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-quick test-system test-lowest lint docs chart stubs record chaos bench
.NOTPARALLEL:

help:
	@echo "make demo    run the example on a local fleet of real API servers"
	@echo "make test    run the quick tests, then those on real servers (TIERS=all adds the system tests)"
	@echo "make test-quick    run the tests that need no server"
	@echo "make test-system   run those that need root or Debian's programs, or take long: it starts privileged Pods"
	@echo "make test-lowest   run a few tests on the lowest versions that pyproject.toml allows"
	@echo "make lint    check style, types and layers"
	@echo "make docs    build the manual into site/"
	@echo "make record  add new public names, flags and fields to what releases promise"
	@echo "make chart   write the Helm chart's roles, CRDs and schema from the code"
	@echo "make stubs   write the types of AsyncContext's calls from those of Context"
	@echo "make chaos   ten minutes of edits and faults on local servers"
	@echo "make bench   measure speed and memory, against kopf and the targets (an hour)"

demo: .venv/installed-all
	.venv/bin/wireloom demo $(ARGS)

# A file's tests stay in one process, since they may share servers.
PYTEST := .venv/bin/python -m pytest --dist loadfile --no-loadscope-reorder

# The quick tier goes first, so that a plain mistake shows within a minute. With ARGS, which may choose nothing
# from a tier, or with other TIERS, which pytest checks, there is just one run.
ifeq "$(ARGS)$(TIERS)" "quick,servers"
AFTER_QUICK := servers
else ifeq "$(ARGS)$(TIERS)" "all"
AFTER_QUICK := servers,system
endif
test: .venv/installed-dev $(if $(AFTER_QUICK),test-quick)
	WIRELOOM_TEST_TIERS="$(or $(AFTER_QUICK),$(TIERS))" $(PYTEST) --numprocesses $(JOBS) $(ARGS)

# These tests never wait, so more processes than cores would only repeat the imports.
test-quick: .venv/installed-dev
	WIRELOOM_TEST_TIERS=quick $(PYTEST) --numprocesses auto --maxprocesses $(JOBS) $(ARGS)

test-system: .venv/installed-dev
	WIRELOOM_TEST_TIERS=system $(PYTEST) --numprocesses $(JOBS) $(ARGS)

# In a venv that is thrown away. The test tools have no lower bounds, so they are installed apart.
LOWEST_TESTS := tests/kube/credentials/test_credentials.py tests/end_to_end/test_secrecy.py \
	tests/end_to_end/test_roles.py::test_the_example_over_a_fleet
test-lowest: | .venv/bin/pip
	@set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --target "$$scratch/uv" uv; \
	uv="$$scratch/uv/bin/uv"; python="$$scratch/venv/bin/python"; \
	"$$uv" venv --quiet --python .venv/bin/python "$$scratch/venv"; \
	"$$uv" pip install --python "$$python" --resolution lowest-direct -r pyproject.toml; \
	"$$uv" pip install --quiet --python "$$python" -e . pytest pytest-timeout; \
	"$$python" -m pytest $(or $(ARGS),$(LOWEST_TESTS))

docs: .venv/installed-dev
	.venv/bin/mkdocs build

record: .venv/installed-dev
	WIRELOOM_TEST_RECORD=1 .venv/bin/python -m pytest tests/compatibility

chart: .venv/installed-all
	.venv/bin/python deploy/generate.py

stubs: .venv/installed-dev
	.venv/bin/python .ci/async_stubs.py > wireloom/client/asynchronous/calls.pyi

chaos: .venv/installed-all
	PYTHONPATH=tests .venv/bin/python -m chaos $(ARGS)

bench: .venv/installed-dev
	.venv/bin/python -m benchmarks $(ARGS)

# mypy and import-linter name modules by their paths, so they get a copy that is laid out as installed.
lint: .venv/installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	@set -e; tree=$$(mktemp -d); trap 'rm -rf "$$tree"' EXIT; \
	cp -pR wireloom pyproject.toml .importlinter .ci/contracts.py "$$tree"; \
	cp -pR $(MAPPED) "$$tree/wireloom"; \
	for folder in benchmarks deploy docs examples; do \
		if find $$folder -name '*.py' 2>/dev/null | grep -q .; then cp -pR $$folder "$$tree"; fi; \
	done; \
	cd "$$tree"; \
	rm -f examples/*/test_*.py; \
	echo mypy */; "$(BIN)/mypy" --cache-dir "$(CURDIR)/.mypy_cache/installed" */ contracts.py; \
	echo lint-imports; "$(BIN)/lint-imports" --no-cache

.venv/installed-all: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e '.[all]'
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) -e '.[all,bench,dev]'
	@touch .venv/installed-all $@

.venv/bin/pip:
	@$(PYTHON) $(IS_RECENT) 2>/dev/null || { \
		echo "Wireloom needs Python 3.11 or later, and $(PYTHON) is older or missing." \
			"Install one, or name it: make PYTHON=/path/to/python3" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
		echo "$(PYTHON) cannot make virtual environments." \
			"On Debian or Ubuntu: sudo apt install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv .venv
