"""The manifests, applied with kubectl as the README says."""

import pytest
import yaml

from tests.harness.admin import HttpError
from tests.harness.fixtures import deploy
from tests.harness.objects import batch_job, trial, until_exists
from tests.harness.service import ROOT
from tests.harness.waiting import eventually
from watcher.config.loading import parse_config

DEPLOY = ROOT / "deploy"


@pytest.fixture(scope="module")
def base(admin):
    return list(yaml.safe_load_all(admin.kubectl("kustomize", DEPLOY).stdout))


def only(objects, kind):
    [found] = [each for each in objects if each["kind"] == kind]
    return found


def test_the_crds_explain_themselves_and_list_the_state(admin, service, space):
    admin.kubectl("apply", "--server-side", "--force-conflicts", "-k", DEPLOY / "crds")
    space.trials.add("t", {"apiVersion": "ray.example.com/v1", "kind": "RayJob"})
    space.trials.reach("t", "KindNotInstalled")

    header, row = admin.kubectl("get", "trials", "-n", space.name).stdout.splitlines()

    assert header.split() == ["NAME", "KIND", "STATE", "STATUS", "REASON", "RESULT", "AGE"]
    assert row.split()[:5] == ["t", "RayJob", "Running", "False", "KindNotInstalled"]
    eventually(lambda: "run again" in admin.kubectl("explain", "trial.spec.retryLimit", check=False).stdout)


def test_the_trial_schema_prunes_nothing(space):
    manifest = trial(
        "t",
        {"kind": "X", "metadata": {"extra": 1}},
        extra=1,
        podGroup={"size": 1, "extra": 1},
        objective={"extra": 1, "metricStrategies": [{"extra": 1}]},
    )
    assert space.trials.create(manifest)["spec"] == manifest["spec"]


def test_the_pod_passes_the_restricted_level(admin, base):
    template = only(base, "Deployment")["spec"]["template"]
    pod = {"metadata": {"name": "probe"}, "spec": template["spec"]}
    pods = "/api/v1/namespaces/trial-watcher/pods"

    assert admin.request("POST", pods, pod, dryRun="All")["kind"] == "Pod"
    with pytest.raises(HttpError, match="violates PodSecurity"):
        admin.request("POST", pods, {**pod, "spec": {**pod["spec"], "securityContext": {}}}, dryRun="All")


def test_the_config_is_mounted_so_that_edits_arrive(base):
    config_map = only(base, "ConfigMap")
    pod = only(base, "Deployment")["spec"]["template"]["spec"]
    [container] = pod["containers"]
    [mount] = [each for each in container["volumeMounts"] if each["name"] == "config"]

    assert config_map["metadata"]["name"] == "trial-watcher"
    assert {"name": "config", "configMap": {"name": "trial-watcher"}} in pod["volumes"]
    assert "subPath" not in mount
    assert f"--config={mount['mountPath']}/watcher.yaml" in container["args"]
    shipped, defaults = parse_config(config_map["data"]["watcher.yaml"].encode()), parse_config(b"")
    assert {**vars(shipped), "kinds": {}} == vars(defaults)


def test_rbac_is_narrow(base):
    roles = [each for each in base if each["kind"].endswith("Role")]
    # This one is for users, and nobody has it until an administrator binds it.
    [uploader] = (each for each in roles if each["metadata"]["name"] == "trial-watcher-uploader")
    assert "aggregate-to" not in str(uploader["metadata"])
    assert "trial-watcher-uploader" not in [each["roleRef"]["name"] for each in base if "roleRef" in each]
    rules = [rule for each in roles if each is not uploader for rule in each.get("rules", [])]
    rights = {
        (group, resource, verb)
        for rule in rules
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }

    assert not [right for right in rights if "*" in "".join(right) or right[1] == "secrets"]
    assert {verb for _, resource, verb in rights if resource == "customresourcedefinitions"} == {
        "list",
        "watch",
    }
    creatable = {resource for _, resource, verb in rights if verb == "create"}
    assert not creatable & {"pods", "workflows", "pipelineruns", "taskruns", "appwrappers"}


def test_deleting_the_base_keeps_trials_and_their_jobs(admin, start_service, space, tmp_path):
    service = start_service()
    space.trials.add("t", batch_job(until_exists(tmp_path / "go")))
    job = space.trials.reach("t", "TrialRunning")["status"]["job"]
    service.kill()

    admin.kubectl("delete", "-k", DEPLOY)
    deploy(admin)
    start_service()
    (tmp_path / "go").touch()

    assert space.trials.reach("t", "TrialSucceeded")["status"]["job"] == job
