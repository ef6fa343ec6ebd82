"""What a failed Trial keeps of the cause, and what is kept of its job."""

import pytest

from tests.harness import cli
from tests.harness.objects import TRIAL_UID, batch_job, pod
from tests.harness.proxy import Refuse
from tests.harness.training import LOSS, add_pod, logs_read, owned_by, wait_for_latest, wait_for_phase
from tests.harness.waiting import eventually
from tests.unit.experiments.builders import manifest

RAISES = "print(*range(100), sep='\\n', flush=True); import sys; print('CUDA out of memory'); sys.exit(3)"
TAIL = "\n".join([*map(str, range(81, 100)), "CUDA out of memory"])


def failure_of(space, name="t"):
    return space.trials.reach(name, "TrialFailed")["status"].get("failure")


@pytest.mark.parametrize("spec", [{}, {"objective": LOSS}], ids=["plain", "with an objective"])
def test_the_cause_is_stored_before_the_job_is_deleted(admin, service, space, spec):
    space.trials.add("t", batch_job(RAISES), **spec)
    space.trials.add("pod", pod(RAISES), **spec)
    space.trials.add("group", pod(RAISES), podGroup={"size": 2}, **spec)

    for name in ("t", "pod", "group"):
        failure = failure_of(space, name)
        assert failure.pop("pod").startswith(name)
        assert failure == {"container": "main", "exitCode": 3, "reason": "Error", "logTail": TAIL}
    space.jobs.wait_gone("t")
    shown = cli.run("status", "trial/t", "-n", space.name, "--kubeconfig", admin.cluster.kubeconfig).stdout
    assert "exit code 3" in shown and "CUDA out of memory" in shown


def test_a_crash_loop_is_the_cause_though_its_pod_is_deleted_before_the_job_fails(service, space):
    job = batch_job("import time; time.sleep(1)\n" + RAISES, backoffLimit=2)
    job["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure"
    space.trials.add("t", job, retainOnFailure=True)

    failure = failure_of(space)
    assert (failure["exitCode"], failure["logTail"], space.pods.names()) == (3, TAIL, [])


def test_a_failure_outlives_its_pod_and_our_restart_and_a_strangers_log_is_never_read(
    start_service, proxy, space, widgets
):
    service = start_service(f"kinds: [{{kind: {widgets.kind}, podLabels: spec.labels}}]", through=proxy)
    labels = {TRIAL_UID: space.trials.add("t", widgets.template())["metadata"]["uid"]}
    add_pod(space, "stranger", "print('secret'); raise SystemExit(9)", labels=labels)
    wait_for_phase(space, "stranger", "Failed")
    add_pod(space, "worker", RAISES, labels=labels, **owned_by(widgets.wait("t")))
    eventually(lambda: space.trials.get("t")["status"]["internal"].get("lastFailure", {}).get("logTail"))
    assert "failure" not in space.trials.get("t")["status"]

    space.pods.delete("worker")
    service.restart()
    widgets.finish("t", "Failed")

    failure = failure_of(space)
    assert (failure["pod"], failure["logTail"], logs_read(proxy)) == ("worker", TAIL, {"worker"})


def test_an_init_container_and_an_evicted_pod_are_causes_too(service, space, script):
    job = batch_job()
    spec = job["spec"]["template"]["spec"]
    spec["initContainers"] = [{**pod(RAISES)["spec"]["containers"][0], "name": "fetch"}]
    space.trials.add("init", job)
    assert failure_of(space, "init")["container"] == "fetch"

    space.trials.add("t", batch_job(script("say('loss=1'); wait('never')")), objective=LOSS)
    wait_for_latest(space, "1")
    (name,) = space.pods.names("job-name=t")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    space.admin.request("POST", f"{space.pods.path}/{name}/eviction", eviction)

    failure = failure_of(space)
    assert (failure["exitCode"], failure["reason"], failure["logTail"]) == (
        143,
        "EvictionByEvictionAPI",
        "loss=1",
    )


@pytest.mark.parametrize(("lines", "tail"), [(0, None), (2, "99\nCUDA out of memory")])
def test_the_config_says_how_many_lines_are_kept(start_service, proxy, space, lines, tail):
    start_service(f"failureLogLines: {lines}", through=proxy)
    space.trials.add("t", batch_job(RAISES))

    failure = failure_of(space)
    assert (failure["exitCode"], failure.get("logTail"), bool(logs_read(proxy))) == (3, tail, bool(lines))


@pytest.mark.parametrize(("resource", "exit_code"), [("pods", None), ("pods/log", 3)])
def test_a_trial_fails_with_what_is_known_when_the_rest_is_refused(
    start_service, proxy, space, resource, exit_code
):
    start_service(through=proxy)
    refusal = Refuse(403, f'User "x" cannot get resource "{resource}"')
    proxy.fault = lambda seen: refusal if seen.resource == resource else None
    space.trials.add("t", batch_job(RAISES))

    failure = failure_of(space) or {}
    assert (failure.get("exitCode"), failure.get("logTail")) == (exit_code, None)


def test_a_retry_shows_the_last_failure_until_it_starts(service, space, script, go):
    text = script("if is_first(): say('first try'); sys.exit(3)", "wait('end')")
    space.trials.add("t", batch_job(text), retryLimit=1)

    assert space.trials.reach("t", "RetryPending")["status"]["failure"]["logTail"] == "first try"
    go("end")
    assert "failure" not in space.trials.reach("t", "TrialSucceeded")["status"]


def test_retain_on_failure_keeps_only_the_jobs_that_are_worth_a_look(service, space):
    space.trials.add("fails", batch_job(RAISES), retainOnFailure=True)
    space.trials.add("silent", batch_job(), retainOnFailure=True, objective=LOSS)
    space.trials.add("works", batch_job(), retainOnFailure=True)
    template = {"trialSpec": batch_job("raise SystemExit('${trialParameters.x}')"), "retainOnFailure": True}
    space.experiments.create(manifest(None, template, maxTrialCount=1))

    eventually(
        lambda: [("completionTime" in each.get("status", {})) for each in space.trials.list()] == [True] * 4
    )
    space.jobs.wait_gone("works")
    service.wait_idle()
    assert [name.partition("-")[0] for name in space.jobs.names()] == ["fails", "silent", "tune"]
