"""The single-namespace overlay grants the rights of the cluster-wide install, and they are enough."""

import shutil
import subprocess

import pytest
import yaml

from tests.harness.kustomize import OVERLAY, rights
from tests.harness.manual import commands, write_files
from tests.harness.objects import Space, batch_job, condition
from tests.harness.service import ROOT
from tests.harness.waiting import eventually
from watcher import __version__

NAMESPACE = "my-team"
READ_CRDS = {("apiextensions.k8s.io", "customresourcedefinitions", verb) for verb in ("list", "watch")}
SEE_KATIB = {
    ("apps", "deployments", "get"),
    ("admissionregistration.k8s.io", "validatingwebhookconfigurations", "get"),
    ("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "get"),
}


def render(admin, folder):
    return list(yaml.safe_load_all(admin.kubectl("kustomize", folder).stdout))


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def test_the_overlay_has_the_rights_of_the_base_and_outside_its_namespace_reads_little(admin):
    base, overlay = render(admin, ROOT / "deploy"), render(admin, OVERLAY)
    for_users = [f"trial-watcher-{name}" for name in ("viewer", "editor", "uploader", "downloader")]
    base_roles = [
        each for each in of_kind(base, "Role", "ClusterRole") if each["metadata"]["name"] not in for_users
    ]

    assert rights(of_kind(overlay, "ClusterRole")) == READ_CRDS | SEE_KATIB
    assert rights(of_kind(overlay, "Role")) == rights(base_roles) - READ_CRDS - SEE_KATIB
    outside = [each for each in overlay if each["metadata"].get("namespace") != NAMESPACE]
    assert [(each["kind"], each["metadata"]["name"]) for each in outside] == [
        ("ClusterRole", f"trial-watcher-crds.{NAMESPACE}"),
        ("ClusterRoleBinding", f"trial-watcher-crds.{NAMESPACE}"),
    ]


def test_both_installs_name_the_same_image(admin):
    deployments = of_kind([*render(admin, ROOT / "deploy"), *render(admin, OVERLAY)], "Deployment")
    first, second = (each["spec"]["template"]["spec"]["containers"][0]["image"] for each in deployments)
    assert first == second


def test_the_manuals_kustomizations_build_from_a_remote_base(admin, tmp_path):
    repository = tmp_path / "repository"
    for folder in ("deploy", "config"):
        shutil.copytree(ROOT / folder, repository / folder, symlinks=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"]
    for step in ("init", "add .", "commit --message=release", f"update-ref refs/tags/v{__version__} HEAD"):
        subprocess.run([*git, *step.split()], cwd=repository, check=True, capture_output=True)

    def local(text):
        text = text.replace("https://github.com/OWNER/trial-watcher", repository.as_uri())
        assert "https:" not in text
        return text

    write_files("operations.md", tmp_path)
    for file in tmp_path.glob("*/kustomization.yaml"):
        file.write_text(local(file.read_text()))
    [crds] = [each[-1] for each in commands("operations.md", "kubectl") if "?ref=" in each[-1]]
    whole, part = built = [
        {each["kind"]: each for each in render(admin, tmp_path / name)} for name in ("site", "part-a")
    ]

    assert render(admin, local(crds)) == render(admin, ROOT / "deploy" / "crds")
    assert "FlowSchema" in whole
    # With a hash in its name, each change of the config would restart the pods.
    assert whole["ConfigMap"]["metadata"]["name"] == "trial-watcher"
    assert whole["ConfigMap"]["data"] == {"watcher.yaml": (tmp_path / "site" / "watcher.yaml").read_text()}
    for objects in built:
        (container,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
        assert container["image"] == f"registry.example.com/trial-watcher:{__version__}"
    # A pod that two budgets select cannot be evicted.
    assert part["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"]["app.kubernetes.io/instance"] == "a"
    pod = part["Deployment"]["spec"]["template"]["spec"]
    assert pod["serviceAccountName"] == part["RoleBinding"]["subjects"][0]["name"] == "trial-watcher-a"
    assert pod["volumes"][0]["configMap"]["name"] == part["ConfigMap"]["metadata"]["name"]


@pytest.fixture
def team(admin):
    admin.create_namespace(NAMESPACE)
    admin.kubectl("apply", "-k", OVERLAY)
    yield Space(admin, NAMESPACE)
    admin.kubectl("delete", "-k", OVERLAY)
    admin.kubectl("delete", "experiments,trials,jobs", "--all", "--namespace", NAMESPACE)


def test_the_overlays_own_account_and_flags_run_an_experiment(admin, team, start_service, proxy):
    container = team.of("apps/v1", "deployments").get("trial-watcher")["spec"]["template"]["spec"][
        "containers"
    ][0]
    flags = [each.replace("$(POD_NAMESPACE)", NAMESPACE) for each in container["args"][1:]]
    flags = [each for each in flags if not each.startswith(("--config", "--listen"))]
    token = admin.kubectl("create", "token", "trial-watcher", "--namespace", NAMESPACE).stdout.strip()
    start_service(arguments=flags, user={"token": token}, through=proxy)

    template = yaml.safe_dump(batch_job("print('accuracy=${trialParameters.x}')"))
    labels = {"katib.kubeflow.org/component": "trial-templates"}
    team.of("v1", "configmaps").create(
        {"metadata": {"name": "c", "labels": labels}, "data": {"job": template}}
    )
    source = {"configMapName": "c", "configMapNamespace": NAMESPACE, "templatePath": "job"}
    spec = {
        "objective": {"type": "maximize", "objectiveMetricName": "accuracy"},
        "algorithm": {"algorithmName": "grid"},
        "parameters": [{"name": "x", "parameterType": "categorical", "feasibleSpace": {"list": ["0.5"]}}],
        "trialTemplate": {"configMap": source, "trialParameters": [{"name": "x", "reference": "x"}]},
    }
    team.experiments.create(
        {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": "e"}, "spec": spec}
    )

    eventually(lambda: condition(team.experiments.get("e")).get("type") == "Succeeded")
    best = team.experiments.get("e")["status"]["currentOptimalTrial"]
    assert best["observation"]["metrics"][0]["latest"] == "0.5"
    eventually(lambda: not team.jobs.names())
    eventually(team.events.list)
    assert team.of("coordination.k8s.io/v1", "leases").names() == ["trial-watcher"]
    assert [seen.path for seen in proxy.requests if seen.code == 403] == []
    assert [seen.code for seen in proxy.katib_checks] == [404] * 3
