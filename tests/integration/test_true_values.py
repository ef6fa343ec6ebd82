"""Values and steps that stay true when pods are stopped, streams are glued, or the status has them."""

import json
import threading

import pytest

from tests.harness import seams
from tests.harness.katib import observed
from tests.harness.objects import batch_job, message, pod_spec
from tests.harness.operators import conditions
from tests.harness.proxy import Linger
from tests.harness.training import LOSS, add_pod, history, metric, owned_by, wait_for_latest, wait_for_phase
from tests.harness.upstream import installed
from tests.harness.waiting import eventually
from tests.unit.experiments.builders import algorithm, categorical, manifest
from watcher.api.results import CutOff
from watcher.experiments.editor import stop_patch
from watcher.search.schedulers import Stop

# As torchrun does, it exits with an error of its own when told to stop, and takes its time.
SLOW_TO_STOP = "import signal; signal.signal(15, lambda *_: (say('loss=0.2'), wait('exit'), os._exit(1)))"


def progress(space):
    return space.trials.get("t")["status"]["internal"].get("progress", {})


def confirmed_as_deleted(space, name):
    return space.pods.get(name)["metadata"].get("deletionGracePeriodSeconds") == 0


def test_a_suspended_run_keeps_its_values_and_their_order_while_its_last_read_is_slow(
    start_service, proxy, space, script, go
):
    start_service(through=proxy)
    text = script(SLOW_TO_STOP, "if is_first(): say('loss=0.1'); wait('never')", "say('loss=0.5')")
    space.trials.add("t", batch_job(text), objective=LOSS)
    wait_for_latest(space, "0.1")
    (first,) = space.pods.names()
    answer = threading.Event()
    proxy.fault = lambda seen: Linger(answer.wait) if seen.path.endswith(f"{first}/log") else None

    try:
        space.trials.edit("t", suspend=True)
        go("exit")
        space.pods.wait_gone(first)
        space.trials.edit("t", suspend=False)
        eventually(lambda: space.jobs.get("t")["status"].get("succeeded"))
    finally:
        answer.set()

    found = space.trials.reach("t", "TrialSucceeded")
    assert (metric(found), history(found)) == (("0.1", "0.5", "0.5"), [0.1, 0.2, 0.5])
    assert "failed" not in message(found) and "failure" not in found["status"]


@pytest.mark.parametrize("how", ["deleted before", "deleted meanwhile", "preempted meanwhile", "crashed"])
def test_the_verdict_on_a_deleted_pod_holds_across_a_restart(service, space, widgets, script, go, how):
    space.trials.add("t", widgets.template(), objective=LOSS)
    owner = owned_by(widgets.wait("t"))
    handler = "" if how == "deleted meanwhile" else SLOW_TO_STOP
    text = script(handler, "say('loss=0.1'); wait('crash'); sys.exit(1)")
    spec = pod_spec(text, terminationGracePeriodSeconds=8 if how == "deleted before" else 2)
    if (
        how != "crashed"
    ):  # it outlasts the grace period, so the node confirms the deletion well after the exit
        spec["containers"].append(
            {"name": "slow", "image": "sh", "command": ["sh", "-c", "trap '' TERM; sleep 99"]}
        )
    space.pods.create(
        {"metadata": {"name": "first", "finalizers": ["example.com/hold"], **owner}, "spec": spec}
    )
    try:
        wait_for_latest(space, "0.1")
        if how == "deleted before":
            space.pods.delete("first")
            eventually(lambda: progress(space).get("stoppingPods"))
        service.kill()
        if how == "preempted meanwhile":
            told = {
                "op": "add",
                "path": "/status/conditions/-",
                "value": {"type": "TerminationTarget", "status": "True"},
            }
            space.pods.patch("first", [told], "status")
        if how == "crashed":
            go("crash")
            wait_for_phase(space, "first", "Failed")
        space.pods.delete("first")
        go("exit")
        eventually(lambda: confirmed_as_deleted(space, "first"))
        add_pod(space, "second", "print('loss=0.5')", **owner)
        wait_for_phase(space, "second")
        service.start()
        widgets.finish("t")
        found = space.trials.reach("t", "TrialSucceeded")
    finally:
        space.pods.patch("first", {"metadata": {"finalizers": None}})
    assert metric(found) == ("0.5" if how == "crashed" else "0.1", "0.5", "0.5")


def test_a_resumed_job_replaces_the_epochs_that_it_repeats(service, space, script):
    text = script(
        "def epoch(number, loss): say(f'Epoch {number}/4\\n9/9 - loss: {loss}')",
        "if is_first(): epoch(1, 0.9); epoch(2, 0.8); epoch(3, 0.01); wait('never')",
        "epoch(3, 0.7); epoch(4, 0.6)",
    )
    space.trials.add("t", batch_job(text), objective=LOSS)
    wait_for_latest(space, "0.01")
    space.trials.edit("t", suspend=True)
    eventually(lambda: not space.pods.names())
    space.trials.edit("t", suspend=False)

    found = space.trials.reach("t", "TrialSucceeded")
    assert (metric(found), history(found)) == (("0.6", "0.9", "0.6"), [0.9, 0.8, 0.7, 0.6])


def test_the_local_node_neither_glues_lines_nor_cuts_a_value(admin, service, space):
    across = "print('.' * 16376, 'loss=0.731')"
    space.trials.add("t", batch_job(seams.GLUED), objective=seams.OBJECTIVE, retainRun=True)
    space.trials.add("across", batch_job(across), objective=LOSS)

    assert metric(space.trials.reach("across", "TrialSucceeded")) == ("0.731",) * 3
    assert observed(space.trials.reach("t", "TrialSucceeded")) == seams.EXPECTED
    (pod,) = space.pods.names("katib.kubeflow.org/trial=t")
    log = admin.request("GET", f"{space.pods.path}/{pod}/log")
    assert "\nacc=0.5\n" in log and not any(seam in log for seam in seams.SEAMS)


@pytest.mark.parametrize(("lines_while_down", "whole_reads"), [(10, 0), (2000, 1)])
def test_a_long_log_is_resumed_from_its_tail_if_that_reaches_back(
    start_service, proxy, space, script, go, lines_while_down, whole_reads
):
    service = start_service(through=proxy)
    more = f"say('loss=2'); say('.\\n' * {lines_while_down}); say('loss=3')"
    text = script("say(('x' * 99 + '\\n') * 3000); time.sleep(0.1); say('loss=1'); wait('more')", more)
    space.trials.add("t", batch_job(text), objective=LOSS)
    wait_for_latest(space, "1")
    service.kill()
    go("more")
    eventually(lambda: space.jobs.get("t")["status"].get("succeeded"))
    mark = len(proxy.requests)
    service.start()

    found = space.trials.reach("t", "TrialSucceeded")
    assert history(found) == [1, 2, 3] and "missing" not in message(found)
    reads = ["tailLines" in seen.query for seen in proxy.requests[mark:] if seen.resource == "pods/log"]
    assert reads == [True] + [False] * whole_reads


def test_under_latest_a_run_that_ends_in_nan_has_no_result(service, space):
    objective = {**LOSS, "metricStrategies": [{"name": "loss", "value": "latest"}]}
    space.trials.add("t", batch_job("print('loss=0.1\\nloss=nan')"), objective=objective)

    found = space.trials.reach("t", "MetricsUnavailable", "the training diverged")
    assert metric(found) == ("0.1", "0.1", "unavailable")


def ended(space):
    eventually(lambda: "completionTime" in space.experiments.get("tune").get("status", {}))
    return space.experiments.get("tune")


def test_a_bar_that_repeats_a_value_does_not_get_the_best_trial_stopped(service, space, script, go):
    text = script(
        "batch = ${trialParameters.batch}",
        "curve = [0.9, 0.6, 0.4, 0.3, 0.2] if batch == 16 else [1.0, 0.8, 0.6, 0.5, 0.45]",
        "if batch == 16: wait('others')",
        "for epoch, value in enumerate(curve):",
        "    say(''.join(f'\\rEpoch {epoch}: {i} [loss={value}]' for i in range(256 // batch)))",
        "    if batch == 16 and epoch == 3: wait('judged')",
    )
    stopping = algorithm("medianstop", min_trials_required=2)
    parameters = [categorical("batch", "16", "128", "256")]
    template = {"trialSpec": batch_job(text)}
    space.experiments.create(
        manifest(parameters, template, algorithm=algorithm("grid"), earlyStopping=stopping)
    )
    eventually(lambda: space.experiments.get("tune").get("status", {}).get("trialsSucceeded") == 2)
    go("others")
    eventually(lambda: ("0.3", "0.9", "0.3") in map(metric, space.trials.list()))
    service.wait_idle()
    go("judged")

    status = ended(space)["status"]
    assert (status["trialsSucceeded"], status["currentOptimalTrial"]["objectiveValue"]) == (3, "0.2")
    assert [len(history(trial)) for trial in space.trials.list()] == [5] * 3


def test_a_trial_and_its_experiment_warn_of_values_that_are_skipped(service, space):
    template = {"trialSpec": batch_job("print('loss=1.2k loss=${trialParameters.x}')")}
    space.experiments.create(manifest(None, template, maxTrialCount=2))
    warning = "such as '1.2k' were skipped"

    assert message(ended(space)).count(warning) == 1
    assert [message(trial).count(warning) for trial in space.trials.list()] == [1, 1]
    before = space.experiments.get("tune")
    service.restart()
    eventually(lambda: service.metric("workqueue_adds_total", name="experiments"))
    service.wait_idle()
    assert space.experiments.get("tune") == before


def test_a_kind_with_no_pods_reports_through_its_status_and_a_restart_counts_nothing_twice(
    start_service, space, widgets
):
    service = start_service(f"kinds: [{{kind: {widgets.kind}, statusMetrics: status.scores}}]")
    space.trials.add("t", widgets.template(), objective=LOSS)
    space.trials.add("misnamed", widgets.template(), objective=LOSS)
    space.trials.reach("t", "TrialRunning")
    for status in [{"scores": {"loss": 0.9}}, {"note": "the same again"}, {"scores": {"loss": "0.25"}}]:
        widgets.set_status("t", status)
    wait_for_latest(space, "0.25")
    service.restart()
    widgets.set_status("t", {"phase": "Succeeded", "scores": [{"name": "loss", "value": "0.5"}]})
    widgets.set_status("misnamed", {"phase": "Succeeded", "scores": {"cost": 1, "loss": None}})

    found = space.trials.reach("t", "TrialSucceeded")
    assert (metric(found), history(found)) == (("0.25", "0.9", "0.5"), [0.9, 0.25, 0.5])
    space.trials.reach(
        "misnamed", "MetricsUnavailable", "status.scores has no finite value of 'loss'; it has cost"
    )


def test_a_train_jobs_status_is_read_and_its_log_takes_precedence(admin, service, space, upstream):
    api_version = "trainer.kubeflow.org/v1alpha1"
    with installed(admin, upstream / "crds" / "trainer" / "trainer.kubeflow.org_trainjobs.yaml"):
        jobs = space.of(api_version, "trainjobs")
        job = {"apiVersion": api_version, "kind": "TrainJob", "spec": {"runtimeRef": {"name": "torch"}}}
        space.trials.add("t", job, objective={**LOSS, "additionalMetricNames": ["acc"]})
        owner = owned_by(jobs.wait("t"))
        metrics = [{"name": "loss", "value": "0.1"}, {"name": "acc", "value": "0.75"}]
        jobs.set_status(
            "t", {"trainerStatus": {"lastUpdatedTime": "2027-01-15T08:00:00Z", "metrics": metrics}}
        )
        wait_for_latest(space, "0.1")
        add_pod(space, "node", "print('loss=0.5')", labels={"jobset.sigs.k8s.io/jobset-name": "t"}, **owner)
        wait_for_phase(space, "node")
        jobs.set_status("t", conditions("Complete"))

        found = space.trials.reach("t", "TrialSucceeded")
    assert observed(found) == {"loss": ("0.5",) * 3, "acc": ("0.75",) * 3}


def test_the_largest_trial_fits_in_etcd_and_can_be_stopped(service, space, script):
    names = [f"{index:02}" + "m" * 126 for index in range(64)]
    text = script(
        "names = [f'{n:02}' + 'm' * 126 for n in range(64)]",
        "for step in range(80): say(' '.join(f'{name}={1 / (step + 3)}' for name in names))",
        "wait('never')",
    )
    job = batch_job(text, parallelism=8, completions=8)
    job["spec"]["template"]["metadata"] = {"annotations": {"quotes": '"' * 100_000}}
    job["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": '"' * 100_000}]
    objective = {"type": "minimize", "objectiveMetricName": names[0], "additionalMetricNames": names[1:]}
    space.trials.add("t", job, objective=objective, retryLimit=1, labels={"padding": "x" * 650_000})

    def kept():
        return progress(space).get("history", {}).get(names[0], [[0]])

    space.trials.reach("t", "TrialRunning")
    eventually(lambda: kept()[-1][0] == 80 and len(progress(space)["openLogs"]) == 8)
    assert 2 < len(kept()) < 64
    space.trials.edit("t", stop="EarlyStopped")

    found = space.trials.reach("t", "TrialEarlyStopped")
    # Not the latest value: it is that of whichever replica was read furthest in time.
    assert metric(found, names[-1])[:2] == (str(1 / 82), str(1 / 3))
    assert len(json.dumps(found)) < 1536 * 1024


def test_a_stop_that_comes_after_the_scripts_end_changes_nothing(service, space, widgets):
    space.trials.add("t", widgets.template(), objective=LOSS)
    add_pod(space, "pod", "print('loss=0.9\\nloss=0.5')", **owned_by(widgets.wait("t")))
    eventually(lambda: progress(space)["closedRuns"])

    edited = space.trials.patch("t", stop_patch(Stop("t", "It is behind.", cut_off=CutOff(1, 0.3))))
    eventually(
        lambda: space.trials.get("t")["status"]["observedGeneration"] == edited["metadata"]["generation"]
    )
    widgets.finish("t")

    assert history(space.trials.reach("t", "TrialSucceeded")) == [0.9, 0.5]
