name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # before a release

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.15"] # the oldest that we support, the image's, and the newest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade tests start from released commits
      - uses: actions/setup-python@v6 # Katib's SDK does not run on the newest
        id: sdk
        with:
          python-version: "3.11"
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Cache the control plane, Prometheus and Helm
        uses: actions/cache@v4
        with:
          path: ~/.cache/trial-watcher
          key: programs-${{ hashFiles('watcher/local/binaries.py', 'tests/harness/prometheus.py', 'tests/harness/tools.py') }}
      - name: Update the package lists, for promtool
        run: sudo apt-get update -qq
      - run: make upstream
      - run: make test ARGS=--require-upstream
        env:
          SDK_PYTHON: ${{ steps.sdk.outputs.python-path }}

  test-oldest:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # the oldest libraries have no wheels for the newest
      - run: make test-oldest

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag trial-watcher .
      - name: Load the service as confined as the Deployment runs it
        run: |
          docker run --rm --read-only --tmpfs /tmp --cap-drop ALL --network none trial-watcher run --help
          docker run --rm --read-only --tmpfs /tmp --cap-drop ALL --network none \
            --entrypoint python trial-watcher -c 'import watcher.service'
