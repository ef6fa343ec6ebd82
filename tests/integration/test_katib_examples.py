"""Katib's own examples, unmodified: stored under its CRDs, and then run under ours."""

import json
from contextlib import ExitStack

import pytest

from tests.harness.katib import SIDECAR
from tests.harness.objects import Space, condition
from tests.harness.service import ROOT
from tests.harness.upstream import first_document, installed
from tests.harness.waiting import eventually

REFUSED = {"custom-metrics-collector": "the Custom collector is not supported"}
RELAYED = {
    "file-metrics-collector": ["--file=/katib/mnist.log"],
    "file-metrics-collector-with-json-format": ["--file=/katib/mnist.json"],
    "tfjob-mnist-with-summaries": ["--events=/mnist-with-summaries-logs/test", "--metric=accuracy"],
}
JOB_CRDS = (
    "training-operator/kubeflow.org_pytorchjobs.yaml",
    "training-operator/kubeflow.org_tfjobs.yaml",
    "argo-workflows/argoproj.io_workflows.yaml",
)


def apply_our_crds(admin):
    admin.kubectl("apply", "--server-side", "--force-conflicts", "-k", ROOT / "deploy" / "crds")


@pytest.fixture
def spaces(admin, upstream):
    """The examples' namespaces, under Katib's CRDs. A quota keeps their programs from being run here."""
    made = {name: Space(admin, name) for name in ("kubeflow", "argo")}
    for name, space in made.items():
        admin.create_namespace(name)
        quotas = space.of("v1", "resourcequotas")
        quotas.create({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}})
        quotas.set_status("none", {"hard": {"pods": "0"}, "used": {"pods": "0"}})
    with ExitStack() as stack:
        stack.callback(apply_our_crds, admin)
        for kind in ("experiment", "trial"):
            admin.remove_crd(f"{kind}s.kubeflow.org")
            admin.kubectl("apply", "-f", upstream / "crds" / "katib" / f"{kind}.yaml")
            admin.wait_established(f"{kind}s.kubeflow.org")
        for path in JOB_CRDS:
            stack.enter_context(installed(admin, upstream / "crds" / path))
        yield made
        for space in made.values():
            space.experiments.delete()
            space.trials.delete()
            space.jobs.delete()


def holds(whole, part):
    """Whether `whole` has all of `part`. Defaults and our additions may come on top."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(part) <= len(whole) and all(map(holds, whole[len(whole) - len(part) :], part))
    return whole == part or (part, whole) == ("0.5", "500m")  # the server respells quantities


def expected_job(template, trial):
    """By Katib's rule: each placeholder is replaced in the text."""
    job = template["trialSpec"]
    values = {
        **{each["name"]: each["value"] for each in trial["spec"]["parameterAssignments"]},
        "${trialSpec.Name}": trial["metadata"]["name"],
        "${trialSpec.Namespace}": trial["metadata"]["namespace"],
        "${trialSpec.Kind}": job["kind"],
        "${trialSpec.APIVersion}": job["apiVersion"],
        "${trialSpec.Labels[custom-key]}": "custom-label",
        "${trialSpec.Annotations[custom-key]}": "custom-annotation",
    }
    text = json.dumps(job)
    for each in template["trialParameters"]:
        text = text.replace(f"${{trialParameters.{each['name']}}}", values[each["reference"]])
    return json.loads(text)


def relay_arguments(tree):
    if isinstance(tree, dict) and tree.get("name") == SIDECAR:
        return tree["args"]
    children = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    return [argument for child in children for argument in relay_arguments(child)]


def check_jobs(space, name, spec):
    def started():
        trials = space.trials.list(f"katib.kubeflow.org/experiment={name}")
        running = [trial for trial in trials if "job" in trial.get("status", {})]
        assert len(running) == spec["parallelTrialCount"], condition(space.experiments.get(name))
        return running

    for trial in eventually(started, timeout=120):
        expected = expected_job(spec["trialTemplate"], trial)
        jobs = space.of(expected["apiVersion"], f"{expected['kind'].lower()}s")
        job = jobs.get(trial["status"]["job"]["name"])
        assert holds(job, expected), (job, expected)
        assert relay_arguments(job["spec"]) == RELAYED.get(name, [])
        assigned = {each["name"]: float(each["value"]) for each in trial["spec"]["parameterAssignments"]}
        for parameter in spec["parameters"]:
            bounds = parameter["feasibleSpace"]
            assert float(bounds["min"]) <= assigned[parameter["name"]] <= float(bounds["max"])


def test_each_example_keeps_its_spec_and_yields_its_jobs_or_a_refusal(admin, upstream, spaces, start_service):
    examples = [first_document(path) for path in sorted((upstream / "experiments").glob("*.yaml"))]
    assert {*REFUSED, *RELAYED} < {example["metadata"]["name"] for example in examples}
    admin.kubectl("apply", "-f", upstream / "experiments")
    apply_our_crds(admin)
    eventually(lambda: "resumePolicy" in spaces["kubeflow"].experiments.get("random")["spec"])

    start_service(arguments=["--relay-image=relay:1"])

    for example in examples:
        space, name = spaces[example["metadata"]["namespace"]], example["metadata"]["name"]
        state = eventually(lambda: condition(space.experiments.get(name)))  # noqa: B023
        if name in REFUSED:
            assert state["reason"] == "InvalidSpec" and REFUSED[name] in state["message"]
            assert space.trials.list(f"katib.kubeflow.org/experiment={name}") == []
        else:
            check_jobs(space, name, example["spec"])
        assert holds(space.experiments.get(name)["spec"], example["spec"])
