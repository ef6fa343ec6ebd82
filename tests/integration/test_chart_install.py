"""The chart, installed by real Helm. These tests replace the install, so they have their own cluster."""

import subprocess

import pytest
import yaml

from tests.harness.admin import Admin
from tests.harness.kustomize import DEPLOY, rights
from tests.harness.manual import commands, write_files
from tests.harness.objects import Space, Widgets, batch_job
from tests.harness.released import LATEST, checkout_of
from tests.harness.service import ROOT, Service, write_kubeconfig
from tests.harness.tools import CHART, Helm
from tests.harness.waiting import eventually
from watcher import __version__
from watcher.local.cluster import LocalCluster

RELEASES = ("c90df2a46c3f9747b424635f6b819d928e527af9", "b4d0effb2ca0dc7742bf344025e0aa7dd9f4b4d5")
CRDS = ("experiments", "trials")
NAME = "trial-watcher"
IMAGE = f"registry.example.com/trial-watcher:{__version__}"
INSTALL, TAKE_OVER, FOR_ONE_TEAM = (
    [CHART if word == "deploy/chart" else word for word in each] for each in commands("operations.md", "helm")
)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("helm"), node=False) as cluster:
        yield Admin(cluster)


@pytest.fixture
def helm(own, tmp_path):
    """On a cluster with nothing of ours, and it is left so. Its folder has the manual's values.yaml."""
    write_files("operations.md", tmp_path)
    helm = Helm(tmp_path, own.cluster.kubeconfig)
    yield helm
    for release in yaml.safe_load(helm("list", "--all-namespaces", "--output=yaml").stdout):
        helm("uninstall", release["name"], f"--namespace={release['namespace']}")
    own.kubectl("delete", "clusterrole", f"{NAME}-kinds", "--ignore-not-found")
    for plural in CRDS:
        own.remove_crd(f"{plural}.kubeflow.org")


def installed(own, namespace):
    """The names of all that has our label."""
    kinds = "deployments,services,configmaps,serviceaccounts,poddisruptionbudgets,roles,rolebindings"
    kinds += ",clusterroles,clusterrolebindings,flowschemas,networkpolicies,customresourcedefinitions"
    selector = f"--selector=app.kubernetes.io/part-of={NAME}"
    return own.kubectl("get", kinds, selector, f"--namespace={namespace}", "--output=name").stdout.split()


def assert_crds_are_current(own):
    for plural in CRDS:
        wanted = yaml.safe_load((DEPLOY / "crds" / f"{plural}.yaml").read_text())["spec"]["versions"]
        assert own.crds.get(f"{plural}.kubeflow.org")["spec"]["versions"] == wanted


def test_install_a_change_of_config_and_uninstall(own, helm, tmp_path, request):
    own.create_namespace("team")
    team, ours = Space(own, "team"), Space(own, "tuning")
    widgets = Widgets(team, "example.com")
    widgets.install()
    values = {
        "extraKinds": [widgets.crd_name],
        "config": {"unlistedKinds": "refuse"},
        "components": {"flow-schema": {"enabled": True}, "network-policy": {"enabled": True}},
    }
    install = ("upgrade", "--install", NAME, CHART, "--namespace=tuning", "--create-namespace")
    helm(*install, values=values)
    assert_crds_are_current(own)

    # No pod comes of the Deployment here, so its account, flags and config go to a process.
    def config():
        return ours.of("v1", "configmaps").get(NAME)["data"]["watcher.yaml"]

    deployment = ours.of("apps/v1", "deployments").get(NAME)
    arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    lease = [each.replace("$(POD_NAMESPACE)", "tuning") for each in arguments if each.startswith("--lea")]
    user = {"token": own.kubectl("create", "token", NAME, "--namespace=tuning").stdout.strip()}
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", own.cluster.server, user, own.cluster.ca_file)
    (tmp_path / "watcher.yaml").write_text(config())
    service = Service(tmp_path, kubeconfig, tmp_path / "watcher.yaml", lease)
    request.addfinalizer(service.kill)
    service.start()
    team.trials.add("t", widgets.template())
    team.trials.reach("t", "KindNotAllowed")
    ours.trials.add("t", batch_job())
    ours.trials.reach("t", "NamespaceNotAllowed")

    values["config"]["kinds"] = [widgets.kind]
    helm(*install, values=values)
    service.reconfigure(config())
    running = team.trials.reach("t", "TrialRunning")
    assert ours.of("apps/v1", "deployments").get(NAME)["spec"] == deployment["spec"]  # so no pod restarts

    service.kill()
    helm("uninstall", NAME, "--namespace=tuning")
    assert [name.partition("/")[2] for name in installed(own, "tuning")] == [
        f"{NAME}-kinds",  # which nothing binds any more
        *(f"{plural}.kubeflow.org" for plural in CRDS),
    ]
    assert team.trials.get("t")["status"]["job"]["uid"] == widgets.get("t")["metadata"]["uid"]

    helm(*install, values=values)  # takes back what was kept
    helm(*install, values={**values, "crds": {"install": False}})
    assert team.trials.get("t")["metadata"]["uid"] == running["metadata"]["uid"]
    assert "deletionTimestamp" not in own.crds.get("trials.kubeflow.org")["metadata"]


@pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])
def test_it_takes_over_the_released_manifests(own, helm, tmp_path, commit):
    archive = subprocess.run(["git", "archive", commit, "deploy", "config"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"the git history lacks the released commit {commit}")
    subprocess.run(["tar", "--extract"], input=archive.stdout, cwd=tmp_path, check=True)
    own.kubectl("apply", "--server-side", "-k", tmp_path / "deploy" / "crds")
    own.kubectl("apply", "-k", tmp_path / "deploy")
    own.wait_established("trials.kubeflow.org")
    trials, deployments = Space(own, "default").trials, Space(own, NAME).of("apps/v1", "deployments")
    trial, before = trials.add("t", batch_job()), deployments.get(NAME)

    assert "cannot be imported into the current release" in helm(*INSTALL, check=False).stderr
    helm(*TAKE_OVER)

    wanted = helm.template(yaml.safe_load((tmp_path / "values.yaml").read_text()))
    after = deployments.get(NAME)
    assert_crds_are_current(own)
    assert trials.get("t") == trial
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert image_of(before) != image_of(after) == IMAGE
    assert own.cluster_roles.get(NAME)["rules"] == wanted[f"ClusterRole/{NAME}"]["rules"]
    kinds = rights(each for each in wanted.values() if f"{NAME}/aggregate-to-controller" in labels_of(each))
    eventually(lambda: rights([own.cluster_roles.get(f"{NAME}-kinds")]) == kinds)
    assert len(installed(own, NAME)) == len(wanted)

    # kubectl still shares the fields that the takeover did not change.
    helm(*INSTALL, "--force-conflicts", values={"replicas": 3})
    assert deployments.get(NAME)["spec"]["replicas"] == 3


def test_an_upgrade_that_reuses_values_and_its_rollback_run_their_own_images(own, helm, tmp_path):
    image, (old, new) = "registry.example.com/owner/trial-watcher", (f"sha256:{each * 64}" for each in "12")
    old_chart = helm.package(checkout_of(LATEST, tmp_path, ["."]), image, old)
    upgrade = ("upgrade", NAME, helm.package(ROOT, image, new), "--namespace=reused", "--reuse-values")

    def runs():
        return image_of(Space(own, "reused").of("apps/v1", "deployments").get(NAME)).removeprefix(image)

    helm("install", NAME, old_chart, "--namespace=reused", "--create-namespace", "--set=replicas=1")
    assert runs().endswith(old)
    helm(*upgrade)
    assert runs() == f":{__version__}@{new}"
    assert_crds_are_current(own)
    helm(*upgrade, "--set=image.tag=dev")
    assert runs() == ":dev"
    assert (
        "--reset-then-reuse"
        in helm(*upgrade, "--set=image.repository=mirror.example.com/a", check=False).stderr
    )
    helm(*upgrade[:-1], "--reset-then-reuse-values", "--set=image.repository=mirror.example.com/a")
    assert runs() == "mirror.example.com/a:dev"
    helm("rollback", NAME, "1", "--namespace=reused")
    assert runs().endswith(old)


def test_a_release_for_one_team_has_rights_only_in_its_namespace(own, helm):
    own.create_namespace("vision")
    helm(*FOR_ONE_TEAM)

    def may(verb, resource, namespace):
        account = f"--as=system:serviceaccount:vision:{NAME}"
        return not own.kubectl(
            "auth", "can-i", verb, resource, account, "-n", namespace, check=False
        ).returncode

    eventually(lambda: may("create", "jobs.batch", "vision"))
    assert not may("create", "jobs.batch", "default")
    assert image_of(Space(own, "vision").of("apps/v1", "deployments").get(NAME)) == IMAGE
    helm("uninstall", NAME, "--namespace=vision")
    assert installed(own, "vision") == []


def image_of(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"]


def labels_of(found):
    return found["metadata"]["labels"]
