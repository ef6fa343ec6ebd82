"""Jobs that exist but cannot run: why they wait, what their deadline counts, and a webhook that came late."""

import time

from tests.harness.objects import batch_job, condition, pod
from tests.harness.proxy import Refuse
from tests.harness.training import LOSS, add_pod, metric, owned_by
from tests.harness.waiting import eventually
from tests.harness.webhook import defaulting_webhook
from watcher.api.times import seconds_of
from watcher.diagnosis.findings import PATIENCE_SECONDS


def obstacle(space, name, reason):
    def found():
        stored = space.trials.get(name).get("status", {}).get("obstacle", {})
        assert stored.get("reason") == reason, space.trials.get(name).get("status")
        return stored["message"]

    return eventually(found)


def test_a_wait_for_a_quota_or_a_node_is_shown_and_costs_no_time(service, new_space, new_widgets, space):
    full, widgets = space, new_widgets()
    quotas, free = full.of("v1", "resourcequotas"), new_space()
    quotas.create({"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}})
    quotas.set_status("none", {"hard": {"pods": "0"}, "used": {"pods": "0"}})
    choosy = pod("print('loss=1')", nodeSelector={"gpu": "yes"})
    full.trials.add("job", batch_job(), activeDeadlineSeconds=8)
    full.trials.add("nested", widgets.template(), activeDeadlineSeconds=8)
    free.trials.add("pod", choosy, activeDeadlineSeconds=1, objective=LOSS)
    free.trials.add("group", choosy, activeDeadlineSeconds=1, podGroup={"size": 2})
    full.jobs.create(
        batch_job() | {"metadata": {"name": "nested-worker", **owned_by(widgets.wait("nested"))}}
    )
    free.trials.add("clock", pod(schedulerName="absent"), activeDeadlineSeconds=9)

    for name in ("job", "nested"):
        assert "exceeded quota" in obstacle(full, name, "PodsNotCreated")
    for name in ("pod", "group"):
        assert "didn't match" in obstacle(free, name, "Unschedulable")
    service.restart()
    free.trials.reach("clock", "DeadlineExceeded")  # no evidence of a wait; and by now all were out of time
    service.wait_idle()
    for found in (*full.trials.list(), free.trials.get("pod"), free.trials.get("group")):
        assert condition(found)["reason"] == "TrialRunning" and "activeSince" not in found["status"]
    for reason in ("PodsNotCreated", "Unschedulable"):
        assert service.metric("trial_watcher_trial_obstacles", reason=reason) == 2

    quotas.delete("none")
    full.jobs.patch("job", {"spec": {"parallelism": 2}})  # cuts the Job controller's back-off short
    assert "obstacle" not in full.trials.reach("job", "TrialSucceeded")["status"]


def test_a_trial_that_starts_promptly_costs_no_look_and_can_keep_its_values(
    start_service, proxy, space, script, go
):
    start_service(through=proxy)
    space.trials.add("plain", batch_job(script("wait('go')")))
    space.trials.reach("plain", "TrialRunning")
    started = space.trials.get("plain")["status"]
    eventually(lambda: time.time() > seconds_of(started["activeSince"], 0) + PATIENCE_SECONDS + 1)
    go("go")
    space.trials.reach("plain", "TrialSucceeded")
    assert not {"pods", "events"} & {seen.resource for seen in proxy.requests if seen.method == "GET"}

    text = script("say('loss=3')", "say('loss=2')", "wait('never')")
    space.trials.add("t", batch_job(text), objective=LOSS, activeDeadlineSeconds=3, onDeadline="Keep")
    found = space.trials.reach("t", "DeadlineExceeded")
    assert condition(found)["type"] == "EarlyStopped" and metric(found) == ("2", "3", "2")


def test_a_job_that_missed_its_operators_webhook_is_replaced(service, admin, space, new_widgets, tmp_path):
    widgets = new_widgets(install=False)
    for name in ("t", "has-status", "has-pod"):
        space.trials.add(name, widgets.template(size=1))
        space.trials.reach(name, "KindNotInstalled")
    widgets.install()
    widgets.finish("has-status", "Running")
    add_pod(space, "its-pod", "import time; time.sleep(600)", **owned_by(widgets.wait("has-pod")))
    obstacle(space, "t", "NoOperator")

    with defaulting_webhook(admin, tmp_path, widgets.group, lambda name: {"subdomain": name}):
        attempts = eventually(
            lambda: space.trials.get("t")["status"]["attempts"][1:] and space.trials.get("t")
        )
        first, second = attempts["status"]["attempts"]
        assert first["reason"] == "MissedDefaults" and "spec.subdomain" in first["message"]
        assert widgets.get(second["jobName"])["spec"] == {"size": 1, "subdomain": second["jobName"]}
    assert widgets.names() == sorted(["has-pod", "has-status", second["jobName"]])

    widgets.finish(second["jobName"], "Failed")
    space.trials.reach("t", "TrialFailed")  # that attempt was its only one


def warn_of_full_quota(space, job):
    about = {"apiVersion": job["apiVersion"], "kind": job["kind"]}
    about |= {key: job["metadata"][key] for key in ("name", "namespace", "uid")}
    words = {"type": "Warning", "reason": "FailedCreate", "message": "exceeded quota: gpus"}
    space.events.create({"metadata": {"name": "full"}, "involvedObject": about, **words})


def test_a_wait_for_a_quota_stays_off_the_clock_while_a_watch_fails(start_service, proxy, space, widgets):
    service = start_service(through=proxy)
    space.trials.add("t", widgets.template(), activeDeadlineSeconds=3)
    warn_of_full_quota(space, widgets.wait("t"))
    obstacle(space, "t", "PodsNotCreated")
    waiting = space.trials.get("t")
    assert len([seen for seen in proxy.writes() if seen.resource == "trials/status"]) <= 3

    proxy.fault = lambda seen: Refuse(503) if seen.resource == "pods" else None
    proxy.cut_watches()
    eventually(lambda: service.logged("informer is failing"))
    widgets.patch("t", {"metadata": {"annotations": {"wake": "up"}}})
    service.wait_idle()

    assert space.trials.get("t") == waiting

    space.trials.edit("t", primaryContainerName="other")  # the collection of results starts again
    eventually(lambda: space.trials.get("t")["status"]["observedGeneration"] == 2)
    service.wait_idle()
    assert "activeSince" not in space.trials.get("t")["status"] and obstacle(space, "t", "PodsNotCreated")

    waiting = space.trials.get("t")
    proxy.fault = lambda seen: Refuse(503) if seen.resource == "events" else None
    service.restart()
    eventually(lambda: service.metric("trial_watcher_informers_failing", kind="Event"))
    service.wait_idle()
    assert space.trials.get("t") == waiting


def test_a_quota_that_was_full_once_does_not_refund_the_time_of_a_deleted_pod(service, space, widgets):
    space.trials.add("t", widgets.template(), activeDeadlineSeconds=8, objective=LOSS)
    job = widgets.wait("t")
    warn_of_full_quota(space, job)
    widgets.finish("t", "Running")
    add_pod(space, "first", "import time; print('loss=1', flush=True); time.sleep(600)", **owned_by(job))
    started = seconds_of(space.trials.reach("t", "TrialRunning")["status"]["activeSince"], 0)
    eventually(lambda: time.time() > started + PATIENCE_SECONDS + 1)

    space.pods.delete("first")

    assert space.trials.reach("t", "DeadlineExceeded")["status"]["activeSeconds"] >= 8
