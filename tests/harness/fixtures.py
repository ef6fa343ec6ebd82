"""Fixtures for tests on the local cluster. The service runs as the ServiceAccount from deploy/."""

import itertools
import shlex

import pytest

from tests.harness import cli
from tests.harness.admin import Admin
from tests.harness.audit import AuditLog
from tests.harness.objects import Space, Widgets
from tests.harness.proxy import Proxy
from tests.harness.service import ROOT, Service, write_kubeconfig
from tests.harness.waiting import eventually
from watcher.local.cluster import LocalCluster

OPT_IN_KINDS = ("pods", "argo", "tekton", "appwrapper")
_numbers = itertools.count()


def deploy(admin):
    """Apply the manifests. The local cluster has no Deployment controller, so no pod comes of them."""
    admin.kubectl("apply", "-k", ROOT / "deploy")
    for component in OPT_IN_KINDS:
        admin.kubectl("apply", "-k", ROOT / "deploy" / "components" / component)
    eventually(lambda: admin.service_may("create", "workload.codeflare.dev", "appwrappers"))


@pytest.fixture(scope="session")
def audit_log(tmp_path_factory):
    return AuditLog(tmp_path_factory.mktemp("audit"))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, audit_log):
    with LocalCluster(tmp_path_factory.mktemp("cluster"), apiserver_args=audit_log.apiserver_args) as started:
        started.install_crds()
        yield started


@pytest.fixture(autouse=True)
def no_unexpected_403(request, audit_log):
    """Fails a test in which the server refused a request that no `expects_403` mark declares."""
    audit_log.start_afresh()
    yield
    expected = [pattern for mark in request.node.iter_markers("expects_403") for pattern in mark.args]
    refused = audit_log.refusals(but=expected)
    assert not refused, f"grant these in deploy/, or declare them with @pytest.mark.expects_403: {refused}"


@pytest.fixture(scope="session")
def admin(cluster):
    client = Admin(cluster)
    deploy(client)
    return client


@pytest.fixture
def new_space(admin):
    """Makes namespaces. Their Trials go with the test, so that the next service starts with none."""
    spaces = []

    def make():
        spaces.append(Space(admin, f"test-{next(_numbers)}"))
        admin.create_namespace(spaces[-1].name)
        return spaces[-1]

    yield make
    for space in spaces:
        if admin.crds.get("experiments.kubeflow.org"):
            space.experiments.delete()
        space.trials.delete()
        space.jobs.delete()
        space.pods.delete(gracePeriodSeconds=0)


@pytest.fixture
def space(new_space):
    return new_space()


@pytest.fixture
def where(cluster, space):
    """The options that point a command at the test's namespace."""
    return f"--kubeconfig={cluster.kubeconfig}", f"--namespace={space.name}"


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as started:
        yield started


@pytest.fixture
def start_service(admin, space, tmp_path, new_widgets):
    """Starts services, and fails the test if one hit a bug. Pass `through=proxy` to see or spoil requests.

    It asks for `new_widgets` so that the services stop before the test's CRDs are deleted.
    """
    services = []

    def start(config="{}", arguments=(), through=None, ready=True, user=None, config_file=None, **options):
        folder = tmp_path / f"service-{len(services)}"
        folder.mkdir()
        route = (through.url, None) if through else (admin.cluster.server, admin.cluster.ca_file)
        user = user or {"token": admin.service_token()}
        kubeconfig = write_kubeconfig(folder / "kubeconfig", route[0], user, route[1])
        if config_file is None:
            config_file = folder / "watcher.yaml"
            config_file.write_text(config)
        services.append(Service(folder, kubeconfig, config_file, arguments, **{"forked": True} | options))
        return services[-1].start(ready)

    yield start
    for service in services:
        service.kill()
        print(service.log_file.read_text()[-20_000:])
    tracebacks = [record.get("traceback") for service in services for record in service.logged()]
    assert not [text for text in tracebacks if text and "InjectedError" not in text]


@pytest.fixture
def service(start_service):
    return start_service()


@pytest.fixture
def new_widgets(admin, space):
    """Makes custom kinds, installed and granted unless told otherwise, and removes them afterwards."""
    made = []

    def make(install=True, grant=True, **options):
        made.append(Widgets(space, f"group-{next(_numbers)}.example.com"))
        if grant:
            admin.grant(made[-1].group, "widgets")
        if install:
            made[-1].install(**options)
        return made[-1]

    yield make
    for kind in made:
        if admin.crds.get(kind.crd_name):
            admin.crds.delete(kind.crd_name)


@pytest.fixture
def widgets(new_widgets):
    return new_widgets()


@pytest.fixture
def tune(where, script):
    """Tunes a script of these lines, which finds its flags in `given`."""

    def run(options, ranges, *lines, **more):
        text = script("given = dict(zip(sys.argv[1::2], sys.argv[2::2]))", *lines)
        command = ["python3", "-S", "-c", text, *ranges]
        return cli.run("tune", "e", "--image=none", *shlex.split(options), *where, "--", *command, **more)

    return run
