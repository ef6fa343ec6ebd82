import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

# As in the samplers' own process: more threads only fight the other test worker for the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A background job ignores Ctrl-C. The commands under test would inherit that, and never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("tests.harness", "tests.faults")
pytest_plugins = ["tests.harness.fixtures", "tests.harness.training"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-faults", action="store_true", help="run the whole fault suite, not a sample")
    parser.addoption(
        "--require-upstream", action="store_true", help="fail the tests on real CRDs, if they would skip"
    )


@pytest.fixture(scope="session", autouse=True)
def away_from_the_developers_local_cluster(tmp_path_factory):
    os.environ["TRIAL_WATCHER_LOCAL_DIR"] = str(tmp_path_factory.mktemp("local"))


@pytest.fixture(scope="session")
def upstream(request):
    """The folder of other projects' CRDs and examples, which is not part of this repository."""
    if not (SHARED / "upstream" / "crds").is_dir():
        end = pytest.fail if request.config.getoption("--require-upstream") else pytest.skip
        end("other projects' CRDs and examples are not in ../shared/upstream: run `make upstream`")
    return SHARED / "upstream"


@pytest.fixture(scope="session")
def curves():
    return optional_folder("upstream/curves", "the search benchmark's data")


@pytest.fixture(scope="session")
def traces():
    return optional_folder("traces", "the recordings of which tests/traces has a few")


def optional_folder(name, what):
    if not (SHARED / name).is_dir():
        pytest.skip(f"{what} are not in ../shared/{name}")
    return SHARED / name
