"""Bad Trials get a reason and a remedy, cause no retry loop, and hold up nobody."""

import json

import pytest
import yaml

from tests.harness.admin import HttpError
from tests.harness.objects import batch_job, trial
from tests.harness.service import ROOT
from tests.harness.waiting import eventually

JOB = batch_job()
NESTED = json.loads("[" * 200 + "]" * 200)


def job_with(**fields):
    return {"runSpec": {**JOB, **fields}}


def bare(api_version, kind):
    return {"runSpec": {"apiVersion": api_version, "kind": kind}}


# Our CRD's schema lets the API server refuse these; Katib's does not.
WRONG_TYPES = {
    "retain": ({"runSpec": JOB, "retainRun": "yes"}, "InvalidSpec", "spec.retainRun: expected bool, got str"),
    "run-spec": ({"runSpec": "a: b"}, "InvalidSpec", "spec.runSpec must be the job's manifest as an object"),
    "rule-type": (
        {"runSpec": JOB, "successCondition": [1]},
        "InvalidSpec",
        "spec.successCondition: expected",
    ),
    "size": ({"runSpec": JOB, "podGroup": {"size": "2"}}, "InvalidSpec", "spec.podGroup.size: expected int"),
    "spec": ("text", "InvalidSpec", "spec: expected an object"),
}
CASES = {
    "no-run-spec": ({}, "InvalidSpec", "spec.runSpec is missing"),
    "no-kind": ({"runSpec": {"apiVersion": "v1"}}, "InvalidSpec", "spec.runSpec.kind"),
    "path": (bare("../../api/v1", "Secret"), "InvalidSpec", "spec.runSpec.apiVersion"),
    "negative": ({"runSpec": JOB, "retryLimit": -1}, "InvalidSpec", "spec.retryLimit: expected int >= 0"),
    "item": ({"runSpec": JOB, "parameterAssignments": [{"name": 1}]}, "InvalidSpec", "Assignments[0].name"),
    "label": (job_with(metadata={"labels": {"n": 1}}), "InvalidSpec", "labels['n'] must be a string"),
    "unknown-field": (job_with(spec={**JOB["spec"], "nope": 1}), "InvalidSpec", 'unknown field "spec.nope"'),
    "field-type": (job_with(spec={**JOB["spec"], "parallelism": "x"}), "InvalidSpec", "parallelism"),
    "rejected": (job_with(spec={"template": {}}), "InvalidSpec", "spec.template.spec.containers"),
    "rule": ({"runSpec": JOB, "failureCondition": "status.c.#(a=="}, "InvalidSpec", "spec.failureCondition"),
    "rule-start": (
        {"runSpec": JOB, "successCondition": "spec.x"},
        "InvalidSpec",
        "must start with 'status.'",
    ),
    "namespace": (job_with(metadata={"namespace": "default"}), "InvalidSpec", "metadata.namespace"),
    "deep": (job_with(spec=NESTED), "InvalidSpec", "levels deep"),
    "large": (job_with(spec="x" * 600_000), "InvalidSpec", "the limit is"),
    "group": ({"runSpec": JOB, "podGroup": {"size": 2}}, "InvalidSpec", "spec.podGroup needs a v1 Pod"),
    "cluster-scoped": (bare("v1", "Namespace"), "KindNotAllowed", "cluster-scoped"),
    "secret": (bare("v1", "Secret"), "KindNotAllowed", "built-in kind"),
    "binding": (bare("rbac.authorization.k8s.io/v1", "RoleBinding"), "KindNotAllowed", "built-in kind"),
    "itself": (bare("kubeflow.org/v1beta1", "Trial"), "KindNotAllowed", "is not a job"),
    "version": (bare("batch/v2", "Job"), "VersionNotServed", "served versions: v1"),
    "spelling": (bare("batch/v1", "Jobs"), "KindNotInstalled", "did you mean Job?"),
    "foreign": ({"runSpec": JOB}, "JobNameTaken", "Rename the Trial"),
}


def use_crd(admin, path):
    wanted = yaml.safe_load(path.read_text())
    change = [{"op": "replace", "path": "/spec/versions", "value": wanted["spec"]["versions"]}]
    admin.crds.patch(wanted["metadata"]["name"], change, manager="kubectl")


def accepts_wrong_types(space):
    try:
        space.admin.request("POST", space.trials.path, {**trial("probe", JOB), "spec": "text"}, dryRun="All")
    except HttpError as error:
        assert error.code in (400, 422)
        return False
    return True


@pytest.fixture(params=["ours", "katibs"])
def cases(request, admin, space):
    if request.param == "ours":
        assert not accepts_wrong_types(space)
        yield CASES
        return
    use_crd(admin, request.getfixturevalue("upstream") / "crds" / "katib" / "trial.yaml")
    eventually(lambda: accepts_wrong_types(space))
    yield CASES | WRONG_TYPES
    space.trials.delete()
    use_crd(admin, ROOT / "deploy" / "crds" / "trials.yaml")
    eventually(lambda: not accepts_wrong_types(space))


def test_bad_trials_explain_themselves_and_harm_nobody(cases, start_service, proxy, space):
    foreign = space.jobs.create({**batch_job(suspend=True), "metadata": {"name": "foreign"}})
    for name, (spec, _, _) in cases.items():
        space.trials.create({**trial(name, None), "spec": spec})
    service = start_service(through=proxy)
    space.trials.add("good", JOB)

    space.trials.reach("good", "TrialSucceeded")
    for name, (_, reason, words) in cases.items():
        space.trials.reach(name, reason, words)

    space.jobs.wait_gone("good")
    service.wait_idle()
    assert service.metric("workqueue_retries_total") == 0
    assert [job["metadata"]["uid"] for job in space.jobs.list()] == [foreign["metadata"]["uid"]]
    assert space.jobs.get("foreign")["metadata"]["generation"] == 1
    assert not any("secrets" in seen.path or "rolebindings" in seen.path for seen in proxy.requests)


def test_an_object_too_deep_for_python_does_not_spoil_the_list(start_service, space, admin):
    text = json.dumps(trial("deep", {**JOB, "spec": "HERE"})).replace('"HERE"', "[" * 3000 + "]" * 3000)
    admin.kubectl("create", "--raw", space.trials.path, "-f", "-", stdin=text)
    space.trials.add("good", JOB)
    try:
        service = start_service()
        space.trials.reach("good", "TrialSucceeded")
        eventually(lambda: service.metric("trial_watcher_trials", reason="InvalidSpec") == 1)
    finally:
        admin.kubectl("delete", "--raw", f"{space.trials.path}/deep")


def test_a_job_deleted_mid_run_is_lost(service, space):
    space.trials.add("t", batch_job("import time; time.sleep(600)"))
    space.trials.reach("t", "TrialRunning")

    space.jobs.delete("t")

    space.trials.reach("t", "JobLost", "spec.retryLimit")
    service.wait_idle()
    assert space.jobs.names() == []
