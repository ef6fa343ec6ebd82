"""The service as a process: probes, start-up without its CRDs, an absent API server, and signals."""

import signal

import pytest

from tests.harness.objects import batch_job
from tests.harness.proxy import Cut, Hang, Refuse
from tests.harness.waiting import eventually


def test_it_waits_for_its_own_crds_and_outlives_their_removal(admin, cluster, start_service, space):
    try:
        admin.remove_crd("trials.kubeflow.org")
        service = start_service(ready=False)
        eventually(lambda: b"deploy/crds" in service.http("/readyz").data)
        assert (service.http("/readyz").status, service.http("/healthz").status) == (503, 200)
        cluster.install_crds()
        service.wait_ready()

        admin.remove_crd("trials.kubeflow.org")
        eventually(lambda: b"deploy/crds" in service.http("/readyz").data)
    finally:
        cluster.install_crds()
    service.wait_ready()
    space.trials.add("t", batch_job())
    space.trials.reach("t", "TrialSucceeded")


def test_an_absent_api_server_is_not_ill_health(start_service, proxy, space, widgets):
    proxy.fault = lambda seen: Cut()
    service = start_service(through=proxy, ready=False)
    eventually(lambda: b"no answer from the API server" in service.http("/readyz").data)
    assert service.http("/healthz").status == 200

    proxy.fault = lambda seen: None
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")
    widgets.finish("t", "Running")  # or the Trial would soon say that no operator has seen it
    space.trials.add("later", widgets.template())
    widgets.finish("later")
    space.trials.reach("later", "TrialSucceeded")  # so the watch has delivered that status too
    running = space.trials.get("t")
    eventually(lambda: proxy.watching("widgets"))
    proxy.fault = lambda seen: Cut()
    proxy.cut_watches()
    eventually(lambda: service.metric("trial_watcher_informers_failing", group=widgets.group))
    assert service.http("/healthz").status == 200

    proxy.fault = lambda seen: None
    eventually(lambda: service.metric("trial_watcher_informers_failing") == 0)
    assert space.trials.get("t") == running


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_cleanly_even_with_a_request_hanging(start_service, proxy, space, signal_number):
    service = start_service(through=proxy, forked=False)
    proxy.fault = lambda seen: Hang() if seen.is_write else None
    space.trials.add("t", batch_job())
    eventually(proxy.writes)

    assert service.stop(signal_number) == 0
    assert service.log_file.read_text().count("\n") == len(service.logged())
    assert service.logged()[-1]["event"] == "stopped"


def test_named_namespaces_are_served_and_no_others(start_service, new_space, space):
    second, other = new_space(), new_space()
    other.trials.add("t", batch_job())
    service = start_service(arguments=["--namespace", space.name, "--namespace", second.name])
    for served in (space, second):
        served.trials.add("t", batch_job())
        served.trials.reach("t", "TrialSucceeded")

    assert "status" not in other.trials.get("t")
    assert service.metric("trial_watcher_informers", group="batch", kind="Job") == 1


def test_metrics_follow_trials_and_hold_no_text_of_theirs(service, space, widgets):
    space.trials.add("secret-name", {"apiVersion": "secret.example.com/v1", "kind": "Secretive"})
    space.trials.reach("secret-name", "KindNotInstalled")
    space.trials.add("t", widgets.template())
    widgets.finish("t")
    space.trials.reach("t", "TrialSucceeded")
    widgets.wait_gone("t")
    odd = {"conditions": [{"type": "Succeeded", "status": "True", "reason": "secret words"}]}
    space.trials.set_status("t", odd)
    eventually(lambda: service.metric("trial_watcher_trials", state="Succeeded", reason="Unknown"))

    assert service.metric("trial_watcher_trials", state="Running", reason="KindNotInstalled") == 1
    assert service.metric("katib_trials_current", namespace=space.name) == 2
    assert service.metric("katib_trial_created_total") == 2
    assert service.metric("rest_client_requests_total", method="PATCH", code="201") == 1
    assert service.metric("trial_watcher_reconcile_duration_seconds_count", controller="trials") >= 2
    assert b"secret" not in service.http("/metrics").data.lower()

    space.trials.delete()
    eventually(lambda: service.metric("katib_trial_deleted_total") == 2)
    assert not [each for each in service.samples() if each.name == "trial_watcher_trials"]


def test_the_errors_of_an_api_server_that_starts_do_not_flip_trials(start_service, proxy, space, widgets):
    start_service(through=proxy)
    space.trials.add("t", widgets.template())
    running = space.trials.reach("t", "TrialRunning")
    eventually(lambda: proxy.watching("widgets"))
    answers = [Cut(), Refuse(503), Refuse(403), Refuse(410)]

    proxy.fault = lambda seen: answers.pop(0) if answers and seen.resource == "widgets" else None
    proxy.cut_watches()

    eventually(lambda: not answers and proxy.watching("widgets"))
    assert space.trials.get("t") == running
