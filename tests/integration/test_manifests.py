"""The single-namespace overlay grants the rights of the cluster-wide install, and they are enough."""

import pytest
import yaml

from tests.harness.objects import Space, batch_job
from tests.harness.service import ROOT
from tests.harness.waiting import eventually

OVERLAY = ROOT / "deploy" / "overlays" / "single-namespace"
NAMESPACE = "my-team"
READ_CRDS = {("apiextensions.k8s.io", "customresourcedefinitions", verb) for verb in ("list", "watch")}


def render(admin, folder):
    return list(yaml.safe_load_all(admin.kubectl("kustomize", folder).stdout))


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def rights(roles):
    return {
        (group, resource, verb)
        for role in roles
        for rule in role.get("rules", [])
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def test_the_overlay_has_the_rights_of_the_base_and_outside_its_namespace_only_reads_crds(admin):
    base, overlay = render(admin, ROOT / "deploy"), render(admin, OVERLAY)
    for_users = ("trial-watcher-viewer", "trial-watcher-editor")
    base_roles = [
        each for each in of_kind(base, "Role", "ClusterRole") if each["metadata"]["name"] not in for_users
    ]

    assert rights(of_kind(overlay, "ClusterRole")) == READ_CRDS
    assert rights(of_kind(overlay, "Role")) == rights(base_roles) - READ_CRDS
    outside = [each for each in overlay if each["metadata"].get("namespace") != NAMESPACE]
    assert [(each["kind"], each["metadata"]["name"]) for each in outside] == [
        ("ClusterRole", f"trial-watcher-crds.{NAMESPACE}"),
        ("ClusterRoleBinding", f"trial-watcher-crds.{NAMESPACE}"),
    ]


def test_both_installs_name_the_same_image(admin):
    deployments = of_kind([*render(admin, ROOT / "deploy"), *render(admin, OVERLAY)], "Deployment")
    first, second = (each["spec"]["template"]["spec"]["containers"][0]["image"] for each in deployments)
    assert first == second


@pytest.fixture
def team(admin):
    admin.create_namespace(NAMESPACE)
    admin.kubectl("apply", "-k", OVERLAY)
    yield Space(admin, NAMESPACE)
    admin.kubectl("delete", "-k", OVERLAY)
    admin.kubectl("delete", "trials,jobs", "--all", "--namespace", NAMESPACE)


def test_the_overlays_own_account_and_flags_run_a_trial_with_metrics(admin, team, start_service, proxy):
    container = team.of("apps/v1", "deployments").get("trial-watcher")["spec"]["template"]["spec"][
        "containers"
    ][0]
    flags = [each.replace("$(POD_NAMESPACE)", NAMESPACE) for each in container["args"][1:]]
    flags = [each for each in flags if not each.startswith(("--config", "--listen"))]
    token = admin.kubectl("create", "token", "trial-watcher", "--namespace", NAMESPACE).stdout.strip()
    start_service(arguments=flags, user={"token": token}, through=proxy)

    objective = {"type": "maximize", "objectiveMetricName": "accuracy"}
    team.trials.add("t", batch_job("print('accuracy=0.5')"), objective=objective)

    assert team.trials.reach("t", "TrialSucceeded")["status"]["observation"]["metrics"][0]["latest"] == "0.5"
    team.jobs.wait_gone("t")
    eventually(team.events.list)
    assert team.of("coordination.k8s.io/v1", "leases").names() == ["trial-watcher"]
    assert [seen.path for seen in proxy.requests if seen.code == 403] == []
