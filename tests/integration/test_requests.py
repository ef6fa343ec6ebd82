"""What Trials cost the API server. test_trials.py has the five requests of a plain Trial."""

import subprocess
import sys
from collections import Counter
from decimal import Decimal

from tests.harness.objects import batch_job, condition, until_exists
from tests.harness.proxy import long_list
from tests.harness.service import ROOT
from tests.harness.waiting import eventually
from tests.unit.experiments.builders import manifest

LOSS = {"type": "minimize", "objectiveMetricName": "loss"}


def requests_since(proxy, mark):
    return Counter(str(seen) for seen in proxy.requests[mark:] if not seen.is_watch)


def test_a_trial_with_metrics_adds_only_its_log_and_its_values(start_service, proxy, space, tmp_path):
    service = start_service(through=proxy)
    space.trials.add("live", batch_job(until_exists(tmp_path / "never")), objective=LOSS)
    eventually(lambda: logs_opened(proxy) == 1)
    mark = len(proxy.requests)

    script = "print('loss=1', flush=True)\n" + until_exists(tmp_path / "end")
    space.trials.add("t", batch_job(script), objective=LOSS)
    eventually(lambda: "observation" in space.trials.get("t").get("status", {}))
    (tmp_path / "end").touch()
    space.trials.reach("t", "TrialSucceeded")
    space.jobs.wait_gone("t")
    eventually(lambda: any(event["reason"] == "JobSucceeded" for event in space.events.list()))
    service.wait_idle()

    requests = requests_since(proxy, mark)
    # Followed, then read to its end; on a slow machine, also asked for while the pod's status lags.
    assert 2 <= requests.pop("GET pods/log") <= 4
    assert 3 <= requests.pop("PATCH trials/status") <= 4  # running, the values, the outcome
    assert requests == {"PATCH jobs": 1, "POST events": 1, "DELETE jobs": 1}


def logs_opened(proxy):
    return sum(seen.resource == "pods/log" and seen.code == 200 for seen in proxy.requests)


def test_a_restart_costs_one_list_for_each_cache_however_many_trials_live(
    start_service, proxy, space, widgets
):
    service = start_service(through=proxy)
    template = {"trialSpec": widgets.template(x="${trialParameters.x}")}
    space.experiments.create(manifest(None, template, maxTrialCount=50, parallelTrialCount=20))
    for number in range(10):
        space.trials.add(f"done-{number}", widgets.template(), retainRun=bool(number % 2))
        widgets.finish(f"done-{number}")
    eventually(lambda: len(widgets.names()) == 25)
    for name in widgets.names():
        if not name.startswith("done"):
            widgets.set_status(name, {"phase": "Running"})
    eventually(lambda: service.metric("trial_watcher_trials", state="Succeeded") == 10)
    eventually(lambda: space.experiments.get("tune")["status"].get("trialsRunning") == 20)
    eventually(lambda: sum(event["reason"] == "JobSucceeded" for event in space.events.list()) == 10)
    # The jobs have no pods. After a few seconds, the service starts to watch Events to find out why.
    eventually(lambda: proxy.watching("events"))
    service.wait_idle()
    service.kill()
    mark = len(proxy.requests)

    service.start()
    eventually(lambda: service.metric("trial_watcher_cached_objects", kind="Widget") == 25)
    eventually(lambda: service.metric("workqueue_adds_total", name="experiments"))
    eventually(lambda: requests_since(proxy, mark)["GET events"])
    service.wait_idle()

    requests = requests_since(proxy, mark)
    del requests["GET customresourcedefinitions"]  # its pages depend on what other tests have left
    assert requests == {f"GET {cache}": 1 for cache in ("trials", "experiments", "widgets", "pods", "events")}


def test_new_trials_run_while_a_restart_still_reads_the_old_ones(start_service, proxy, space, widgets):
    service = start_service()
    for name in "abc":
        space.trials.add(name, widgets.template())
        space.trials.reach(name, "TrialRunning")
    service.kill()
    widgets.finish("c")
    space.trials.add("while-down", widgets.template())

    with long_list(proxy) as prelude:
        service = start_service(through=proxy, prelude=prelude, ready=False)
        space.trials.reach("while-down", "TrialRunning")
        for name in ("deleted", "finished"):
            space.trials.add(name, widgets.template())
            space.trials.reach(name, "TrialRunning")
        space.trials.delete("deleted")
        widgets.finish("finished")
        space.trials.reach("finished", "TrialSucceeded")
        assert service.http("/readyz").status == 503

    space.trials.reach("c", "TrialSucceeded")
    eventually(lambda: service.metric("trial_watcher_trials", state="Running") == 3)
    assert service.metric("trial_watcher_trials") == 5
    eventually(lambda: sorted(widgets.names()) == ["a", "b", "while-down"])
    assert sum(str(seen) == "PATCH widgets" for seen in proxy.requests) == 3


def test_a_new_trial_gets_one_job_while_its_kinds_jobs_are_still_being_listed(
    start_service, proxy, space, widgets
):
    service = start_service()
    for name in ("a", "b", "c", "unrecorded"):
        space.trials.add(name, widgets.template())
        space.trials.reach(name, "TrialRunning")
    service.kill()
    space.trials.patch("unrecorded", {"status": None}, "status")  # as after a crash right after the create
    uid = widgets.get("unrecorded")["metadata"]["uid"]
    space.trials.add("new", widgets.template())

    with long_list(proxy, "widgets") as prelude:
        start_service(through=proxy, prelude=prelude)
        space.trials.reach("new", "TrialRunning")
        assert space.trials.reach("unrecorded", "TrialRunning")["status"]["job"]["uid"] == uid
        widgets.finish("new")

    space.trials.reach("new", "TrialSucceeded")
    eventually(lambda: widgets.names() == ["a", "b", "c", "unrecorded"])
    assert {condition(each)["reason"] for each in space.trials.list()} == {"TrialRunning", "TrialSucceeded"}


def test_our_own_writes_do_not_wake_us(service, space, widgets):
    def reconciles():
        service.wait_idle()
        return service.metric("trial_watcher_reconcile_duration_seconds_count", controller="trials")

    space.trials.add("live", widgets.template())
    space.trials.reach("live", "TrialRunning")
    before = reconciles()

    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")
    assert reconciles() == before + 1

    widgets.finish("t")
    widgets.wait_gone("t")
    assert reconciles() == before + 2


def test_the_benchmark_runs_and_the_servers_audit_log_shows_five_writes():
    command = [sys.executable, "-m", "benchmarks", "throughput", "--scale=0.02", "--rounds=1", "--no-peers"]
    done = subprocess.run(command, cwd=ROOT, text=True, capture_output=True)

    assert done.returncode == 0, done.stderr
    cells = [[cell.strip() for cell in line.split("|")] for line in done.stdout.splitlines()]
    rows = {row[1]: row[2] for row in cells if len(row) > 2}
    assert Decimal(rows["Requests per Trial"]) + Decimal(rows["saved by jobs that ended at once"]) == 5
    assert rows["of which reads"] == "0.00"
