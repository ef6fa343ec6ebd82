"""Each built-in profile on its operator's real CRD and example. The test plays the operator."""

import copy
import re

import pytest

from tests.harness.objects import TRIAL_UID, condition
from tests.harness.operators import BUILT_IN, CUSTOM
from tests.harness.service import ROOT
from tests.harness.upstream import first_document, installed
from tests.harness.waiting import eventually
from watcher.api import fields
from watcher.api.meta import KindRef
from watcher.config.loading import parse_config
from watcher.kinds.profiles import profile_of

LONG_NAME = "9.starts-with-a-digit-and-is-" + "much-" * 12 + "too-long"


def example_of(kind, upstream):
    example = first_document(upstream / "jobs" / kind.example)
    example["metadata"].pop("namespace", None)
    return example


def profile_for(kind):
    return profile_of(KindRef.of(kind.api_version, kind.kind), parse_config(b""))


def schema_at(schema, path):
    for step in path.split("."):
        if step == "*" and not schema.get("x-kubernetes-preserve-unknown-fields"):
            schema = schema.get("items") or schema["additionalProperties"]
        elif "properties" in schema or not schema.get("x-kubernetes-preserve-unknown-fields"):
            schema = schema["properties"][step]
    return schema


@pytest.mark.parametrize("name", CUSTOM)
def test_a_kind_runs_on_its_real_crd(upstream, admin, service, space, name):
    kind = CUSTOM[name]
    profile, example = profile_for(kind), example_of(kind, upstream)
    jobs = space.of(kind.api_version, kind.plural)
    ttl = {"secondsAfterCompletion": 7} if name == "Workflow" else 2
    if profile.ttl:
        parent, _, field = profile.ttl.rpartition(".")
        fields.ensure_map(example, parent)[field] = ttl
    space.trials.add("good", example, retainRun=True)
    space.trials.add(LONG_NAME, example)

    with installed(admin, upstream / "crds" / kind.crd) as crd:
        [version] = [
            each for each in crd["spec"]["versions"] if kind.api_version.endswith(f"/{each['name']}")
        ]
        paths = [*profile.cached_fields, *profile.pod_templates, *profile.env, *profile.message]
        for path in filter(None, [*paths, profile.name_suffixes]):
            assert schema_at(version["schema"]["openAPIV3Schema"], path)

        def report(job, status):
            subresource = "status" if "status" in version.get("subresources", {}) else ""
            status = {"podName": "p", **status} if name == "TaskRun" else status
            jobs.patch(job, [{"op": "add", "path": "/status", "value": status}], subresource)

        uid = space.trials.reach("good", "TrialRunning")["metadata"]["uid"]
        job = jobs.get("good")
        pod_labels = [
            *(
                pod["metadata"]["labels"]
                for path in profile.pod_templates
                for pod in fields.find_all(job, path)
            ),
            *(labels for path in profile.pod_labels for labels in fields.find_all(job, path)),
        ]
        assert pod_labels or profile.job_name_label
        assert all(labels[TRIAL_UID] == uid for labels in pod_labels)
        assert not profile.ttl or not list(fields.find_all(job, profile.ttl))

        check_suspension(kind, space, jobs)

        for status in kind.passing:
            report("good", status)
            service.wait_idle()
            assert condition(space.trials.get("good"))["type"] in ("Running", "Suspended"), status
        report("good", kind.success[0])
        space.trials.reach("good", "TrialSucceeded")
        if not profile.ttl_editable:
            jobs.wait_gone("good")
        elif profile.ttl:
            eventually(lambda: list(fields.find_all(jobs.get("good"), profile.ttl)) == [ttl])

        shortened = space.trials.reach(LONG_NAME, "TrialRunning")["status"]["job"]["name"]
        assert re.fullmatch("[a-z][-a-z0-9]*[a-z0-9]", shortened)
        assert len(shortened) <= profile.max_name_length
        report(shortened, kind.failure[-1])
        space.trials.reach(LONG_NAME, "TrialFailed")
        jobs.wait_gone(shortened)


def check_suspension(kind, space, jobs):
    before = jobs.get("good")["spec"]

    def with_suspend(value):
        expected = {"spec": copy.deepcopy(before)}
        parent, _, field = kind.suspend.rpartition(".")
        fields.ensure_map(expected, parent)[field] = value
        return expected["spec"]

    space.trials.edit("good", suspend=True)
    if kind.suspend:
        space.trials.reach("good", "TrialSuspended")
        suspended = jobs.get("good")["spec"]
        for defaulted in suspended.get("runPolicy", {}).keys() - {
            "suspend"
        }:  # by the CRD, once there is a policy
            before.setdefault("runPolicy", {}).setdefault(defaulted, suspended["runPolicy"][defaulted])
        assert suspended == with_suspend(True)
    else:
        space.trials.reach("good", "TrialRunning", "cannot be suspended")
    space.trials.edit("good", suspend=False)
    space.trials.reach("good", "TrialRunning")
    assert jobs.get("good")["spec"] == (with_suspend(False) if kind.suspend else before)


@pytest.mark.parametrize("name", ["PyTorchJob", "MPIJob-v2beta1", "RayJob", "Workflow"])
def test_our_example_is_accepted_by_the_real_crd(upstream, admin, service, space, name):
    example = ROOT / "examples" / f"trial-{CUSTOM[name].kind.lower()}.yaml"
    created = space.trials.create(first_document(example))
    with installed(admin, upstream / "crds" / CUSTOM[name].crd):
        found = space.trials.reach(created["metadata"]["name"], "TrialRunning")
    assert "Warning" not in condition(found)["message"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_kind_runs_its_example(upstream, service, space, name):
    kind = BUILT_IN[name]
    example = example_of(kind, upstream)
    [pod] = fields.find_all(example, profile_for(kind).pod_templates[0])
    pod["spec"]["containers"][0] |= {"command": ["true"], "args": []}
    space.trials.add(LONG_NAME, example)

    job = space.trials.reach(LONG_NAME, "TrialSucceeded")["status"]["job"]

    assert (job["name"] == LONG_NAME) == (name == "Pod")


def test_a_template_for_the_other_mpi_operator_says_which_version_is_served(upstream, admin, service, space):
    old, new = CUSTOM["MPIJob-v1"], CUSTOM["MPIJob-v2beta1"]
    space.trials.add("t", example_of(new, upstream))
    with installed(admin, upstream / "crds" / old.crd):
        space.trials.reach("t", "VersionNotServed", "served versions: v1")
    with installed(admin, upstream / "crds" / new.crd):
        space.trials.reach("t", "TrialRunning")
