"""The image and the manifests, on a real kubelet."""

import json

import pytest

from tests.e2e.cluster import LOG_FILE_BYTES, POD_LOGS
from tests.e2e.deployment import Deployment
from tests.harness.objects import Space, batch_job, condition
from tests.harness.service import ROOT
from tests.harness.waiting import eventually

OBJECTIVE = {"type": "maximize", "objectiveMetricName": "accuracy"}


def experiment(job, values, algorithm, parallel):
    """Two Trials over the parameter x."""
    spec = {
        "objective": OBJECTIVE,
        "algorithm": algorithm,
        "parameters": [{"name": "x", **values}],
        "maxTrialCount": 2,
        "parallelTrialCount": parallel,
        "trialTemplate": {
            "retain": True,
            "trialParameters": [{"name": "x", "reference": "x"}],
            "trialSpec": job,
        },
    }
    return {
        "apiVersion": "kubeflow.org/v1beta1",
        "kind": "Experiment",
        "metadata": {"name": "e"},
        "spec": spec,
    }


def observed(found):
    """The lowest, highest and latest accuracy."""
    (metric,) = found.get("status", {}).get("observation", {}).get("metrics") or [{}]
    return tuple(metric.get(key) for key in ("min", "max", "latest"))


@pytest.fixture
def running_trial(space, gate):
    """A Trial that has reported and waits at the gate. Call it to end it and check that it ran once."""
    script = f"print('accuracy=0.9')\n{gate.wait()}\nprint('accuracy=0.5')"
    space.trials.add("t", gate.job(script), objective=OBJECTIVE)
    eventually(lambda: observed(space.trials.get("t")) == ("0.9", "0.9", "0.9"))
    job = space.trials.get("t")["status"]["job"]

    def finish():
        gate.open()
        found = space.trials.reach("t", "TrialSucceeded")
        assert (found["status"]["job"], observed(found)) == (job, ("0.5", "0.9", "0.5"))

    return finish


def test_two_restricted_replicas_are_ready_and_one_leads(deployment):
    leaders = [pod for pod in deployment.replicas() if deployment.logged(pod, "leading")]
    assert leaders == [deployment.leader()]
    assert deployment.restarts() == 0
    assert deployment.kubectl("exec", leaders[0], "--", "id", "-u").stdout == "65532\n"

    def allowed_disruptions():
        budget = deployment.kubectl("get", "poddisruptionbudget/trial-watcher", "--output=json")
        return json.loads(budget.stdout)["status"]["disruptionsAllowed"]

    eventually(lambda: allowed_disruptions() == 1)


def test_an_experiment_keeps_metrics_that_log_rotation_has_removed(admin, space, gate):
    script = "\n".join(
        [
            "print('accuracy=${trialParameters.x}')",
            gate.wait("followed"),
            f"for _ in range({LOG_FILE_BYTES // 1000 + 100}): print('.' * 1000)",
            "print('accuracy=0.1')",
            gate.wait("rotated"),
            "print('accuracy=0.3')",
        ]
    )
    values = {"parameterType": "categorical", "feasibleSpace": {"list": ["0.6", "0.8"]}}
    space.experiments.create(experiment(gate.job(script), values, {"algorithmName": "grid"}, parallel=2))

    # What is rotated away before the pod is even reported as running, nobody can read.
    eventually(lambda: sorted(observed(each)[1] or "" for each in space.trials.list()) == ["0.6", "0.8"])
    gate.open("followed")
    eventually(lambda: len({file.parent for file in POD_LOGS.glob(f"{space.name}_*/main/0.log.*")}) == 2)
    gate.open("rotated")

    eventually(lambda: condition(space.experiments.get("e")).get("type") == "Succeeded")
    assert sorted(map(observed, space.trials.list())) == [("0.1", "0.6", "0.3"), ("0.1", "0.8", "0.3")]
    best = space.experiments.get("e")["status"]["currentOptimalTrial"]
    assert best["parameterAssignments"] == [{"name": "x", "value": "0.8"}]
    logs = [admin.request("GET", f"{space.pods.path}/{pod}/log") for pod in space.pods.names()]
    assert ["accuracy=0.3" in log for log in logs] == [True, True]
    assert not any("accuracy=0.6" in log or "accuracy=0.8" in log for log in logs)


def test_the_image_can_run_a_sampler_from_the_search_extra(space):
    values = {"parameterType": "double", "feasibleSpace": {"min": "0", "max": "1"}}
    settings = [{"name": "n_initial_points", "value": "1"}]
    algorithm = {"algorithmName": "bayesianoptimization", "algorithmSettings": settings}
    job = batch_job("print('accuracy=${trialParameters.x}')")
    space.experiments.create(experiment(job, values, algorithm, parallel=1))

    eventually(lambda: condition(space.experiments.get("e")).get("type") == "Succeeded", timeout=120)
    assert space.experiments.get("e")["status"]["trialsSucceeded"] == 2


def test_a_late_crd_and_a_configmap_edit_need_no_restart(deployment, space, new_widgets):
    pods = deployment.replicas()
    widgets = new_widgets(install=False)
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "KindNotInstalled")

    widgets.install()
    space.trials.reach("t", "TrialRunning")
    widgets.set_status("t", {"stage": "Done"})
    entry = {"kind": widgets.kind, "success": 'status.[@this].#(stage=="Done")#'}
    deployment.reconfigure(json.dumps({"kinds": [entry]}))

    space.trials.reach("t", "TrialSucceeded")
    assert (deployment.replicas(), deployment.restarts()) == (pods, 0)


def test_the_standby_carries_on_when_the_leaders_pod_is_deleted(deployment, running_trial):
    leader = deployment.leader()
    (standby,) = set(deployment.replicas()) - {leader}

    deployment.pods.delete(leader)

    eventually(lambda: deployment.leader() not in (leader, ""))
    assert deployment.leader() == standby
    running_trial()


def test_a_rolling_upgrade_loses_nothing(deployment, running_trial):
    old = set(deployment.replicas())

    deployment.kubectl("rollout", "restart", "deployment/trial-watcher")
    deployment.wait_ready()

    assert old.isdisjoint(deployment.replicas())
    running_trial()


def test_a_trial_outlasts_uninstall_and_install(admin, deployment, running_trial):
    admin.kubectl("delete", "-k", ROOT / "deploy")
    assert deployment.replicas() == []

    admin.kubectl("apply", "-k", ROOT / "deploy")
    deployment.wait_ready()
    running_trial()


def test_the_single_namespace_install_runs_a_trial(admin, deployment):
    overlay = ROOT / "deploy" / "overlays" / "single-namespace"
    team = Space(admin, "my-team")
    admin.create_namespace(team.name)
    deployment.kubectl("scale", "deployment/trial-watcher", "--replicas=0")
    eventually(lambda: not deployment.replicas())
    try:
        admin.kubectl("apply", "-k", overlay)
        Deployment(admin, team.name).wait_ready()
        team.trials.add("t", batch_job("print('accuracy=0.5')"), objective=OBJECTIVE)
        assert observed(team.trials.reach("t", "TrialSucceeded")) == ("0.5", "0.5", "0.5")
    finally:
        admin.kubectl("delete", "-k", overlay)
        deployment.kubectl("scale", "deployment/trial-watcher", "--replicas=2")
