"""The way of a Trial, and the invariants that hold on it."""

import json

import pytest

from tests.harness.objects import TRIAL_UID, batch_job, condition, message, trial, until_exists
from tests.harness.proxy import Cut, Linger
from tests.harness.waiting import eventually


def states(found):
    return [(each["type"], each["status"], each["reason"]) for each in found["status"]["conditions"]]


def owned_by(found):
    reference = {"apiVersion": found["apiVersion"], "kind": "Trial", "controller": True}
    return [{**reference, "name": found["metadata"]["name"], "uid": found["metadata"]["uid"]}]


def test_a_batch_job_runs_a_real_process_and_is_cleaned_up(service, space, tmp_path):
    proof = tmp_path / "proof"
    space.trials.add(
        "t", batch_job(f"import os; open({str(proof)!r}, 'w').write(os.environ['KATIB_TRIAL_NAME'])")
    )

    found = space.trials.reach("t", "TrialSucceeded")

    assert proof.read_text() == "t"
    assert states(found) == [
        ("Created", "True", "TrialCreated"),
        ("Running", "False", "TrialRunning"),
        ("Succeeded", "True", "TrialSucceeded"),
    ]
    status = found["status"]
    assert status["startTime"] <= status["completionTime"]
    assert status["observedGeneration"] == 1
    assert (status["job"]["kind"], status["job"]["name"]) == ("Job", "t")
    assert "finalizers" not in found["metadata"]
    managers = [each for each in found["metadata"]["managedFields"] if each.get("subresource") == "status"]
    assert [(each["manager"], each["operation"]) for each in managers] == [("trial-watcher", "Apply")]
    eventually(lambda: not space.jobs.names() and not space.pods.names())
    assert service.metric("katib_trial_succeeded_total", namespace=space.name) == 1
    assert service.metric("trial_watcher_trials", state="Succeeded", reason="TrialSucceeded") == 1


def test_a_failed_job_gives_its_own_reason_and_can_be_retained(service, space):
    space.trials.add("t", batch_job("raise SystemExit(3)"), retainRun=True)

    assert "BackoffLimitExceeded" in message(space.trials.reach("t", "TrialFailed"))
    event = eventually(lambda: [each for each in space.events.list() if each["reason"] == "JobFailed"])[0]
    assert (event["type"], event["involvedObject"]["kind"]) == ("Warning", "Trial")
    service.wait_idle()
    assert space.jobs.names() == ["t"]

    space.trials.edit("t", retainRun=False)
    space.jobs.wait_gone("t")


def test_a_plain_trial_costs_five_requests_and_rest_and_restart_cost_none(
    start_service, proxy, space, widgets
):
    service = start_service(through=proxy)
    space.trials.add("live", widgets.template())
    space.trials.reach("live", "TrialRunning")
    eventually(lambda: proxy.watching("widgets"))
    mark = len(proxy.requests)

    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")
    widgets.finish("t")
    widgets.wait_gone("t")
    eventually(space.events.list)
    service.wait_idle()

    assert sorted(str(seen) for seen in proxy.requests[mark:] if not seen.is_watch) == [
        "DELETE widgets",
        "PATCH trials/status",
        "PATCH trials/status",
        "PATCH widgets",
        "POST events",
    ]
    deletion = next(seen for seen in proxy.requests if seen.method == "DELETE")
    assert json.loads(deletion.body) == {
        "preconditions": {"uid": space.trials.get("t")["status"]["job"]["uid"]},
        "propagationPolicy": "Background",
    }

    mark = len(proxy.requests)
    service.restart()
    eventually(lambda: proxy.watching("widgets"))
    service.wait_idle()
    assert [
        str(seen) for seen in proxy.requests[mark:] if not seen.is_watch and "limit" not in seen.query
    ] == []


def test_a_trials_own_rules_win_and_failure_is_tried_first(service, space, widgets):
    rules = {
        "successCondition": 'status.[@this].#(stage=="Done")#',
        "failureCondition": "status.errors.#(fatal==true)#",
    }
    for name in ("good", "both"):
        space.trials.add(name, widgets.template(), **rules)
        widgets.finish(name, "Failed")  # which convention would take for a failure
    widgets.set_status("good", {"stage": "Done", "errors": [{"fatal": False}]})
    widgets.set_status("both", {"stage": "Done", "errors": [{"fatal": True, "reason": "Boom"}]})

    space.trials.reach("good", "TrialSucceeded")
    space.trials.reach("both", "TrialFailed", "Boom")


def test_text_in_a_template_arrives_intact(service, space, widgets):
    text = "🚀 \"double\" 'single' \\ \n\t: # {a} \x7f \x85 \x9f \u2028 \ufeff \x00 é"
    spec = {"text": text, text: 1e-7, "k" * 2000: "long key", "<<": {"on": "yes"}, "big": 2**62}
    template = {**widgets.template(**spec), "metadata": {"annotations": {"note": text}}}
    space.trials.add("with-long-key", template)
    del spec["k" * 2000]
    space.trials.add("t", {**template, "spec": spec})

    assert widgets.wait("with-long-key")["spec"] == template["spec"]
    job = widgets.wait("t")
    assert (job["spec"], job["metadata"]["annotations"]) == (spec, {"note": text})
    assert job["metadata"]["managedFields"][0]["operation"] == "Apply"
    widgets.set_status("t", {"phase": "Failed", "message": "🚀 said\nno"})
    space.trials.reach("t", "TrialFailed", "🚀 said no")


def test_only_labels_and_annotations_are_taken_from_a_templates_metadata(service, space, widgets):
    metadata = {
        "name": "other",
        "finalizers": ["example.com/stuck"],
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "x", "uid": "1"}],
        "labels": {"team": "a", TRIAL_UID: "forged"},
    }
    created = space.trials.add(
        "t", {**widgets.template(), "metadata": metadata, "status": {"phase": "Failed"}}
    )

    job = widgets.wait("t")["metadata"]
    assert job["labels"] == {"team": "a", TRIAL_UID: created["metadata"]["uid"]}
    assert [owner["kind"] for owner in job["ownerReferences"]] == ["Trial"]
    assert "finalizers" not in job


def test_a_template_that_only_post_accepts_runs(service, space):
    job = batch_job()
    job["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": each} for each in "12"]
    space.trials.add("t", job)
    space.trials.reach("t", "TrialSucceeded")


def test_a_job_with_the_owner_but_not_the_label_is_adopted(start_service, space, widgets):
    created = space.trials.add("t", widgets.template(ours=True))
    job = widgets.create(
        {**widgets.template(), "metadata": {"name": "t", "ownerReferences": owned_by(created)}}
    )
    start_service()

    assert space.trials.reach("t", "TrialRunning")["status"]["job"]["uid"] == job["metadata"]["uid"]
    assert widgets.get("t")["spec"] == {}
    widgets.finish("t")
    space.trials.reach("t", "TrialSucceeded")


def test_a_status_by_another_manager_is_replaced_whole_once(start_service, proxy, space, widgets):
    created = space.trials.add("a" * 70, widgets.template())
    name = created["metadata"]["name"]  # which we would shorten, but Katib did not
    widgets.create({**widgets.template(), "metadata": {"name": name, "ownerReferences": owned_by(created)}})
    old = {"type": "Created", "status": "True", "reason": "TrialCreated", "message": "by Katib"}
    katibs = {"conditions": [old], "startTime": "2020-01-01T00:00:00Z", "lastReconcileTime": "2020"}
    space.trials.set_status(name, katibs, manager="katib-controller")
    start_service(through=proxy)

    assert "lastReconcileTime" not in space.trials.reach(name, "TrialRunning")["status"]
    assert widgets.names() == [name]
    widgets.finish(name)
    status = space.trials.reach(name, "TrialSucceeded")["status"]
    assert status["startTime"] == katibs["startTime"]
    assert "activeSince" not in status  # first written by the replacement, and removed by an apply
    writes = [seen for seen in proxy.writes() if seen.resource == "trials/status"]
    assert ["force" in seen.query for seen in writes] == [False, True]


def test_a_removed_label_is_put_back(service, space, widgets):
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")

    widgets.patch("t", {"metadata": {"labels": {TRIAL_UID: None}}})

    eventually(lambda: TRIAL_UID in widgets.get("t")["metadata"].get("labels", {}))
    widgets.finish("t")
    space.trials.reach("t", "TrialSucceeded")


def test_a_job_that_lost_its_owner_is_left_alone(service, space, widgets):
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")

    orphan = widgets.patch("t", {"metadata": {"ownerReferences": None}})

    space.trials.reach("t", "JobLost")
    service.wait_idle()
    assert widgets.get("t") == orphan


def test_a_trial_applied_again_waits_for_its_namesakes_job_and_then_runs(service, space, tmp_path):
    space.trials.add("t", batch_job(until_exists(tmp_path / "never")))
    first = space.trials.reach("t", "TrialRunning")["status"]["job"]["uid"]
    space.jobs.patch("t", {"metadata": {"finalizers": ["example.com/slow"]}})
    space.trials.delete("t")
    space.trials.add("t", batch_job())

    space.trials.reach("t", "JobNotCreated", "is held by")
    space.jobs.patch("t", {"metadata": {"finalizers": None}})

    assert space.trials.reach("t", "TrialSucceeded")["status"]["job"]["uid"] != first


def test_a_job_deleted_right_after_it_finished_keeps_its_outcome(start_service, proxy, space, widgets):
    start_service(through=proxy)
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")
    eventually(lambda: proxy.watching("widgets"))

    proxy.hold_watches("widgets")
    widgets.finish("t")
    widgets.delete("t")
    proxy.release_watches()

    space.trials.reach("t", "TrialSucceeded")


def test_a_ttl_of_zero_is_held_back_until_the_outcome_is_stored(service, space, tmp_path):
    go = tmp_path / "go"
    space.trials.add("t", batch_job(until_exists(go), ttlSecondsAfterFinished=0), retainRun=True)
    space.trials.reach("t", "TrialRunning")
    service.kill()
    go.touch()
    eventually(lambda: space.jobs.get("t")["status"].get("completionTime"))
    assert "ttlSecondsAfterFinished" not in space.jobs.get("t")["spec"]

    service.start()

    space.trials.reach("t", "TrialSucceeded")
    space.jobs.wait_gone("t")  # by the TTL, since the Trial retains it


def test_a_job_deleted_while_we_are_down_is_lost_and_not_made_again(service, space, widgets):
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")
    service.kill()
    widgets.delete("t")

    service.start()

    space.trials.reach("t", "JobLost")
    assert widgets.names() == []


def test_a_crash_before_clean_up_leaves_no_job_behind(start_service, proxy, space, widgets):
    service = start_service("idleTimeout: 0s", through=proxy)
    proxy.fault = lambda seen: Cut(then=service.process.kill) if seen.method == "DELETE" else None
    space.trials.add("t", widgets.template())
    widgets.finish("t")
    service.process.wait(60)
    proxy.fault = lambda seen: None
    assert (condition(space.trials.get("t"))["type"], widgets.names()) == ("Succeeded", ["t"])

    service.start()

    widgets.wait_gone("t")
    eventually(lambda: service.metric("trial_watcher_informer_stops_total", cause="idle") == 1)


def test_a_finished_trial_never_changes(service, space, widgets):
    space.trials.add("t", widgets.template(), retainRun=True)
    widgets.finish("t")
    status = space.trials.reach("t", "TrialSucceeded")["status"]

    widgets.finish("t", "Failed")
    space.trials.edit("t", retryLimit=3, stop="Killed")
    widgets.delete("t")
    service.restart()
    service.wait_idle()

    assert (space.trials.get("t")["status"], widgets.names()) == (status, [])


def test_edits_to_a_running_trial_that_cannot_apply_are_named(service, space, widgets):
    space.trials.add("t", widgets.template(size=1), retainrun=True)
    space.trials.reach("t", "TrialRunning", "unknown key spec.retainrun (did you mean retainRun?)")

    space.trials.edit("t", runSpec={"kind": "Other", "spec": {"size": 2}}, successCondition="status.#(")

    space.trials.reach("t", "TrialRunning", "spec.runSpec was edited")
    space.trials.reach("t", "TrialRunning", "counts as unset. spec.successCondition")
    assert widgets.get("t")["spec"] == {"size": 1}
    widgets.finish("t")
    space.trials.reach("t", "TrialSucceeded")


@pytest.mark.expects_403("patch jobs")
def test_a_quota_holds_the_job_back_until_it_has_room(service, space):
    quotas = space.of("v1", "resourcequotas")
    quotas.create({"metadata": {"name": "q"}, "spec": {"hard": {"count/jobs.batch": "0"}}})
    eventually(lambda: quotas.get("q")["status"].get("used"))
    space.trials.create(trial("t", batch_job()))

    space.trials.reach("t", "JobNotCreated", "exceeded quota")
    quotas.delete("q")

    space.trials.reach("t", "TrialSucceeded")


def test_a_name_that_the_server_refuses_gives_way_to_a_plain_one(service, space):
    space.trials.add("lr-0.01", batch_job(completionMode="Indexed", completions=2))
    assert space.trials.reach("lr-0.01", "TrialSucceeded")["status"]["job"]["name"].startswith("lr-0-01-")


def test_a_job_that_ends_and_goes_within_one_reconcile_is_deleted_once(start_service, proxy, space, widgets):
    service = start_service(through=proxy)

    def cache_holds(count):
        eventually(lambda: service.metric("trial_watcher_cached_objects", group=widgets.group) == count)

    def finish():
        widgets.finish("t")
        widgets.create({**widgets.template(), "metadata": {"name": "marker", "labels": {TRIAL_UID: "none"}}})
        cache_holds(2)

    overtaken = {"PATCH widgets": Linger(finish), "DELETE widgets": Linger(lambda: cache_holds(1))}
    proxy.fault = lambda seen: overtaken.get(str(seen))
    space.trials.add("t", widgets.template())

    space.trials.reach("t", "TrialSucceeded")
    widgets.wait_gone("t")
    service.wait_idle()
    assert [seen.code for seen in proxy.requests if seen.method == "DELETE"] == [200]
