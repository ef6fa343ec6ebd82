PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
EXTRAS := events,local,push,report,search,dev,bench

.PHONY: demo test upstream unit test-oldest faults frameworks e2e bench bench-large bench-tenants bench-search bench-start-up soak lint lock version clean

demo: $(READY)
	$(BIN)/trial-watcher demo

# Each worker has a cluster of its own, and most tests spend their time waiting for it.
# The tests start many processes, and under PYTHONDONTWRITEBYTECODE each would compile our code again.
test: $(READY)
	$(BIN)/python -m compileall -q watcher
	$(BIN)/python -m watcher.local.binaries
	$(BIN)/python -m tests.harness.prometheus
	$(BIN)/python -m tests.harness.tools
	$(BIN)/python -m tests.sdk.environment
	$(BIN)/pytest --numprocesses 5 --dist loadfile $(ARGS)

# Other projects' CRDs and examples, for the tests that would else be skipped. They go beside the checkout.
upstream: $(READY)
	$(BIN)/python -m tests.harness.upstream

# The quick tests that need no cluster.
unit: $(READY)
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow" tests/unit $(ARGS)

# The tests that touch the libraries of tests/oldest/requirements.txt, with the versions that it pins.
OLDEST_TESTS := tests/oldest tests/unit/cli tests/unit/experiments tests/unit/test_kubeconfig.py \
	tests/integration/test_commands.py tests/integration/test_dashboard.py
# These two run with more seeds instead, in tests/oldest/test_tpe.py.
OLDEST_TESTS += --deselect tests/unit/experiments/test_search.py::test_tpe_climbs_when_maximizing \
	--deselect 'tests/unit/experiments/test_search.py::test_learning_beats_random_search_on_branin[multivariate-tpe-80-10]'

test-oldest: .venv-oldest/.ready
	.venv-oldest/bin/python -m watcher.local.binaries
	.venv-oldest/bin/pytest --numprocesses 2 --dist loadfile $(OLDEST_TESTS) $(ARGS)

# Two installs, as for a user: the second may replace what the first brought, and tests/oldest then fails.
.venv-oldest/.ready: tests/oldest/requirements.txt setup.cfg pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --requirement $<
	.venv-oldest/bin/python -m pip install --quiet --editable '.[local,search,report]'
	touch $@

# Every fault at every write; `make test` runs a sample.
faults: $(READY)
	$(BIN)/python -m watcher.local.binaries
	$(BIN)/pytest tests/faults --all-faults --numprocesses 4 $(ARGS)

# `tune` on scripts of the real training frameworks, which get an environment of their own.
frameworks: $(READY) .venv-frameworks/.ready
	$(BIN)/pytest tests/frameworks $(ARGS)

.venv-frameworks/.ready: tests/frameworks/requirements.txt
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/python -m pip install --quiet --requirement $<
	touch $@

# The image and the manifests on a real kubelet. Needs root; see CONTRIBUTING.md.
e2e: $(READY)
	$(BIN)/python -m tests.e2e $(ARGS)

# See benchmarks/README.md. For a quick look: make bench ARGS=--scale=0.1
bench: $(READY)
	$(BIN)/python -m benchmarks main $(ARGS)

bench-large: $(READY)
	$(BIN)/python -m benchmarks large $(ARGS)

bench-tenants: $(READY)
	$(BIN)/python -m benchmarks tenants $(ARGS)

# See benchmarks/README.md. For a quick look: make bench-search ARGS=--quick
# The peers bring many packages, so they get an environment of their own.
bench-search:
	$(MAKE) VENV=.venv-search EXTRAS=local,search,bench-search .venv-search/.ready
	.venv-search/bin/python -m benchmarks.search $(ARGS)

# The same for Ray Tune.
bench-start-up:
	$(MAKE) VENV=.venv-start-up EXTRAS=local,search,bench-start-up .venv-start-up/.ready
	.venv-start-up/bin/python -m benchmarks.start_up

soak: $(READY)
	$(BIN)/python -m benchmarks soak $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What the image installs, for every platform and supported Python. Pins stay unless ARGS=--upgrade is given.
# setuptools is there to build the package itself.
lock: $(READY)
	$(BIN)/python -m pip install --quiet 'uv>=0.13,<0.14'
	echo 'setuptools>=70.1' | $(BIN)/uv pip compile setup.cfg - --extra search --extra events --extra push \
		--universal --python-version 3.11 --generate-hashes --custom-compile-command 'make lock' \
		--quiet --output-file requirements.lock $(ARGS)

# Copies watcher.__version__ into the manifests and the manual.
version:
	$(PYTHON) -m tools.release version

clean:
	rm -rf $(VENV) .venv-sdk .venv-search .venv-start-up .venv-frameworks .venv-oldest build dist *.egg-info

$(READY): setup.cfg pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@
