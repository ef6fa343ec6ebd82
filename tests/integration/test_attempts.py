"""Retries, deadlines and stops."""

import pytest

from tests.harness.objects import batch_job, until_exists
from tests.harness.waiting import eventually


def attempt(space, number):
    """The job's name, once that attempt runs."""
    return eventually(lambda: space.trials.reach("t", "TrialRunning")["status"]["attempts"][number - 1 :])[0][
        "jobName"
    ]


def test_failed_and_lost_jobs_run_again_one_at_a_time_from_the_first_template(service, space, widgets):
    space.trials.add("t", widgets.template(size=1), retryLimit=2)
    assert attempt(space, 1) == "t"
    space.trials.edit("t", runSpec=widgets.template(size=2))
    widgets.patch("t", {"metadata": {"finalizers": ["example.com/slow"]}})
    widgets.set_status("t", {"phase": "Failed", "reason": "OutOfMemory"})

    space.trials.reach("t", "RetryPending", "t is still terminating")
    assert widgets.names() == ["t"]
    widgets.patch("t", {"metadata": {"finalizers": None}})
    second = attempt(space, 2)
    assert widgets.get(second)["spec"] == {"size": 1}

    widgets.delete(second)
    service.restart()
    third = attempt(space, 3)
    widgets.finish(third, "Failed")

    attempts = space.trials.reach("t", "TrialFailed")["status"]["attempts"]
    assert [(each["number"], each["jobName"], each["reason"]) for each in attempts] == [
        (1, "t", "TrialFailed"),
        (2, second, "JobLost"),
        (3, third, "TrialFailed"),
    ]
    assert "OutOfMemory" in attempts[0]["message"]
    assert len({"t", second, third}) == 3


def test_a_real_job_succeeds_at_its_second_attempt(service, space, tmp_path):
    mark = repr(str(tmp_path / "ran"))
    script = f"import os; first = not os.path.exists({mark}); open({mark}, 'w'); raise SystemExit(first)"
    space.trials.add("t", batch_job(script), retryLimit=5)

    attempts = space.trials.reach("t", "TrialSucceeded")["status"]["attempts"]

    assert [each["reason"] for each in attempts] == ["TrialFailed", "TrialSucceeded"]


def test_a_deadline_fires_with_no_event_and_is_never_retried(start_service, proxy, space, widgets):
    start_service(through=proxy)
    space.trials.add("t", widgets.template(), activeDeadlineSeconds=2, retryLimit=3)

    status = space.trials.reach("t", "DeadlineExceeded")["status"]

    assert status["activeSeconds"] >= 2
    assert len(status["attempts"]) == 1
    widgets.wait_gone("t")
    assert len([seen for seen in proxy.writes() if seen.resource == "trials/status"]) == 2


def test_a_deadline_counts_only_running_time_and_survives_a_restart(service, space, tmp_path):
    space.trials.add(
        "t", batch_job(until_exists(tmp_path / "never")), activeDeadlineSeconds=600, retainRun=True
    )
    space.trials.reach("t", "TrialRunning")
    space.trials.edit("t", suspend=True)
    paused = space.trials.reach("t", "TrialSuspended")["status"]
    assert paused["activeSeconds"] > 0
    assert "activeSince" not in paused

    service.restart()
    space.trials.edit("t", suspend=False)
    assert space.trials.reach("t", "TrialRunning")["status"]["activeSeconds"] == paused["activeSeconds"]
    service.kill()
    space.trials.edit("t", activeDeadlineSeconds=int(paused["activeSeconds"]) + 3)
    service.start()

    space.trials.reach("t", "DeadlineExceeded")
    eventually(lambda: space.jobs.get("t")["spec"]["suspend"])  # retained, so suspended and not deleted
    eventually(lambda: not space.pods.names())


def test_a_trial_can_be_stopped_whatever_it_waits_for(service, space, widgets):
    space.trials.add("running", widgets.template(), retainRun=True)
    space.trials.add("waiting", {"apiVersion": "absent.example.com/v1", "kind": "Widget"})
    space.trials.reach("running", "TrialRunning")
    space.trials.reach("waiting", "KindNotInstalled")

    for name in ("running", "waiting"):
        space.trials.edit(name, stop="Killed")
        space.trials.reach(name, "TrialKilled")

    widgets.wait_gone("running")  # its kind cannot be suspended


def test_a_retry_outlasts_the_pods_of_a_job_that_someone_deleted(service, space, tmp_path):
    stubborn = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN); print('ready')\n"
    space.trials.add("t", batch_job(stubborn + until_exists(tmp_path / "go")), retryLimit=1)
    [name] = eventually(
        lambda: [
            each["metadata"]["name"] for each in space.pods.list() if each["status"]["phase"] == "Running"
        ]
    )
    eventually(lambda: space.admin.request("GET", f"{space.pods.path}/{name}/log"))

    space.jobs.delete("t")

    space.trials.reach("t", "RetryPending", f"Its pod {name} has not stopped")
    assert space.jobs.names() == []
    (tmp_path / "go").touch()
    space.trials.reach("t", "TrialSucceeded")


@pytest.mark.expects_403("delete widgets")
def test_a_clean_up_that_is_refused_says_so(service, space, admin, new_widgets):
    widgets = new_widgets(grant=False)
    admin.grant(widgets.group, "widgets", ["get", "list", "watch", "create", "patch"])
    space.trials.add("t", widgets.template())
    widgets.finish("t")

    [event] = eventually(lambda: [each for each in space.events.list() if each["reason"] == "CleanUpRefused"])
    assert "cannot delete" in event["message"]

    admin.grant(widgets.group, "widgets")
    widgets.wait_gone("t")
