"""Both SDKs, unmodified and at their default addresses, push from Jobs on a real kubelet."""

from tests.e2e.images import SDK_IMAGE
from tests.e2e.test_file_collectors import restricted
from tests.harness.katib import LOSS, observed

PUSH = {"collector": {"kind": "Push"}}
KATIB = """
from kubeflow.katib import report_metrics
report_metrics({"loss": 0.5, "undeclared": 1})
report_metrics({"loss": 0.75})
"""
# Trainer's SDK drops every call for 5 seconds after one that it has sent.
TRAINER = """
import time
from kubeflow.trainer import update_trainjob_status
assert update_trainjob_status(50, metrics={"loss": 0.5})
deadline = time.monotonic() + 30
while not update_trainjob_status(100, metrics={"loss": 0.75}):
    assert time.monotonic() < deadline
    time.sleep(0.2)
"""
BOTH = """
from kubeflow.katib import report_metrics
from kubeflow.trainer import update_trainjob_status
report_metrics({"loss": 0.5})
assert update_trainjob_status(100, metrics={"loss": 0.75})
"""
HAS_TOKEN = "import os; assert os.path.exists('/var/run/secrets/kubernetes.io/serviceaccount/token') is %s"


def sdk_job(script, env=(), **pod):
    job = restricted(script, image=SDK_IMAGE, env=list(env))
    job["spec"]["template"]["spec"] |= pod
    return job


def enforce_restricted(admin, space):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.namespaces.patch(space.name, {"metadata": {"labels": level}})


def test_both_sdks_report_in_a_restricted_namespace_with_and_without_a_token(admin, space):
    enforce_restricted(admin, space)
    jobs = {
        "katib": sdk_job(HAS_TOKEN % True + KATIB),
        "trainer": sdk_job(TRAINER),
        "no-token": sdk_job(HAS_TOKEN % False + BOTH, automountServiceAccountToken=False),
    }
    for name, job in jobs.items():
        space.trials.add(name, job, objective=LOSS, metricsCollector=PUSH, retainRun=True)

    for name in jobs:
        assert observed(space.trials.reach(name, "TrialSucceeded")) == {"loss": ("0.5", "0.75", "0.75")}
    relays = [pod["status"]["initContainerStatuses"][0] for pod in space.pods.list()]
    endings = [(each["restartCount"], each["state"]["terminated"]["exitCode"]) for each in relays]
    assert endings == [(0, 0)] * len(jobs)


def test_calls_bypass_the_jobs_proxy_and_its_own_aliases_stay(admin, space):
    enforce_restricted(admin, space)
    space.of("v1", "configmaps").create({"metadata": {"name": "proxy"}, "data": {"list": "own.test"}})
    closed_port = "http://127.0.0.1:9"  # in the pod itself
    env = [
        {"name": "http_proxy", "value": closed_port},
        {"name": "https_proxy", "value": closed_port},
        {"name": "NO_PROXY", "valueFrom": {"configMapKeyRef": {"name": "proxy", "key": "list"}}},
    ]
    checks = (
        "import os, socket\n"
        "assert os.environ['no_proxy'].startswith('own.test,')\n"
        "assert socket.gethostbyname('own.test') == '127.0.0.1'"
    )
    job = sdk_job(checks + BOTH, env, hostAliases=[{"ip": "127.0.0.1", "hostnames": ["own.test"]}])
    space.trials.add("t", job, objective=LOSS, metricsCollector=PUSH)

    assert observed(space.trials.reach("t", "TrialSucceeded")) == {"loss": ("0.5", "0.75", "0.75")}


def test_a_trial_whose_objective_was_not_pushed_names_what_was(space):
    objective = {**LOSS, "objectiveMetricName": "accuracy"}
    space.trials.add("t", sdk_job(KATIB), objective=objective, metricsCollector=PUSH)

    space.trials.reach("t", "MetricsUnavailable", "name one of them: loss, undeclared.")
