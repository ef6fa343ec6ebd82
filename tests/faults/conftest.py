from contextlib import ExitStack

import pytest

from tests.faults.run import Run
from tests.faults.scenarios import SCENARIOS
from tests.harness.objects import Widgets, crd
from tests.harness.proxy import Proxy

GROUP = "faults.example.com"


@pytest.fixture(scope="package")
def shared_kind(admin):
    """One CRD for all runs, since the garbage collector takes up to 30 s to notice a new one."""
    admin.grant(GROUP, "widgets")
    admin.install_crd(crd(GROUP))
    yield
    admin.remove_crd(f"widgets.{GROUP}")


@pytest.fixture
def whole_suite(request):
    if not request.config.getoption("--all-faults"):
        pytest.skip("runs in `make faults`")


@pytest.fixture
def new_run(shared_kind, cluster, new_space, start_service):
    with ExitStack() as stack:

        def make(scenario, group=GROUP, **options):
            space, proxy = new_space(), stack.enter_context(Proxy(cluster))
            return Run(SCENARIOS[scenario], space, Widgets(space, group), proxy, start_service, **options)

        yield make


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.stats.get("passed", [])
    struck = [value for report in passed for name, value in report.user_properties if name == "writes struck"]
    if struck:
        terminalreporter.write_line(f"{sum(struck)} runs with a fault at one write came out right")
