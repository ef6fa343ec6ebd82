"""Experiments on a real API server. Jobs are real processes, or Widgets that nobody runs."""

import json

import pytest

from tests.harness.objects import batch_job, condition, message, until_exists
from tests.harness.proxy import Cut, Refuse
from tests.harness.service import ROOT
from tests.harness.waiting import eventually
from tests.unit.experiments.builders import algorithm, categorical, double, integer, manifest

X = "${trialParameters.x}"
CRD = "experiments.kubeflow.org"
TEMPLATE_LABEL = {"katib.kubeflow.org/component": "trial-templates"}


def running(script, parameters=None, template=None, **spec):
    return manifest(parameters, {"trialSpec": batch_job(script), **(template or {})}, **spec)


def scoring(parameters=None, **spec):
    return running(f"print('loss={X}')", parameters, **spec)


def idle(widgets, parameters=None, **spec):
    return manifest(parameters, {"trialSpec": widgets.template(x=X)}, **spec)


def reach(space, reason, saying="", name="tune", **counters):
    """The Experiment's status, once its current condition and its counters are these."""

    def reached():
        found = space.experiments.get(name)
        assert condition(found).get("reason") == reason and saying in message(found), condition(found)
        assert found["status"]["observedGeneration"] == found["metadata"]["generation"]
        assert {key: found["status"].get(key, 0) for key in counters} == counters
        return found["status"]

    return eventually(reached)


def edit(space, **spec):
    space.experiments.patch("tune", {"spec": spec})


def value_of(trial):
    return trial["spec"]["parameterAssignments"][0]["value"]


def is_trial_creation(seen):
    return str(seen) == "POST trials"


def once_for_each_trial(fault):
    spoilt = set()

    def choose(seen):
        if is_trial_creation(seen) and (name := json.loads(seen.body)["metadata"]["name"]) not in spoilt:
            spoilt.add(name)
            return fault
        return None

    return choose


def test_an_experiment_finds_the_best_value_and_comes_to_rest(start_service, proxy, space):
    service = start_service(through=proxy)
    space.experiments.create(scoring(maxTrialCount=4, parallelTrialCount=2, algorithm=algorithm("tpe")))

    status = reach(space, "ExperimentMaxTrialsReached", trials=4, trialsSucceeded=4)

    trials = space.trials.list("katib.kubeflow.org/experiment=tune")
    best = min(trials, key=lambda trial: float(value_of(trial)))
    assert status["currentOptimalTrial"] == {
        "bestTrialName": best["metadata"]["name"],
        "parameterAssignments": best["spec"]["parameterAssignments"],
        "observation": best["status"]["observation"],
        "objectiveValue": value_of(best),
        "result": {"step": 1, "metrics": {"loss": value_of(best)}},
    }
    assert sorted(status["succeededTrialList"]) == space.trials.names()
    assert value_of(best) in space.admin.kubectl("get", "experiments", "-n", space.name).stdout
    for metric in ("created_total", "succeeded_total"):
        assert service.metric(f"katib_experiment_{metric}", namespace=space.name) == 1
    assert service.metric("katib_experiments_current", namespace=space.name, status="Succeeded") == 1

    eventually(lambda: not space.jobs.names())
    service.wait_idle()
    seen = len(proxy.requests)
    service.restart()
    eventually(lambda: service.metric("workqueue_adds_total", name="experiments"))
    service.wait_idle()
    assert proxy.writes(seen) == []


@pytest.mark.parametrize("after", [False, True])
def test_kill_9_at_every_creation_leaves_exactly_max_trial_count(
    start_service, proxy, space, tmp_path, after
):
    service = start_service(through=proxy)
    proxy.fault = once_for_each_trial(Cut(after, then=lambda: service.process.kill()))
    script = f"open({str(tmp_path / 'runs')!r}, 'a').write('{X} '); print('loss={X}')"
    space.experiments.create(running(script, [integer("x", 1, 5)], maxTrialCount=4, parallelTrialCount=2))
    for _ in range(4):
        service.process.wait(60)
        service.start(ready=False)

    reach(space, "ExperimentMaxTrialsReached", trials=4, trialsSucceeded=4)
    runs = (tmp_path / "runs").read_text().split()
    assert sorted(runs) == sorted({value_of(trial) for trial in space.trials.list()})
    assert len(runs) == len(space.trials.names()) == 4


def test_lost_answers_and_a_stale_cache_make_no_extra_trial(start_service, proxy, space, widgets):
    service = start_service(through=proxy)
    eventually(lambda: proxy.watching("trials"))
    proxy.hold_watches("trials")
    proxy.fault = once_for_each_trial(Cut(after=True))
    space.experiments.create(idle(widgets, [integer("x", 1, 3)]))

    reach(space, "ExperimentRunning", trialsRunning=3)
    proxy.release_watches()
    service.wait_idle()
    assert sorted(value_of(trial) for trial in space.trials.list()) == ["1", "2", "3"]


def test_deleted_trials_and_a_raised_budget(service, space):
    space.experiments.create(scoring([integer("x", 1, 4)], maxTrialCount=2, resumePolicy="LongRunning"))
    before = reach(space, "ExperimentMaxTrialsReached", trialsSucceeded=2)
    done = {value_of(trial) for trial in space.trials.list()}
    service.kill()
    space.trials.delete()
    service.start()
    eventually(lambda: "succeededTrialList" not in space.experiments.get("tune")["status"])
    assert (
        reach(space, "ExperimentMaxTrialsReached", trials=2)["currentOptimalTrial"]
        == before["currentOptimalTrial"]
    )

    edit(space, maxTrialCount=10)

    status = reach(space, "ExperimentSuggestionEndReached", trials=4, trialsSucceeded=4)
    assert {value_of(trial) for trial in space.trials.list()} == {"1", "2", "3", "4"} - done
    assert status["currentOptimalTrial"]["objectiveValue"] == "1"


def test_an_unfinished_trial_is_replaced_unless_the_experiment_has_gone(start_service, proxy, space, widgets):
    service = start_service(through=proxy)
    space.experiments.create(idle(widgets, parallelTrialCount=1))
    [name] = reach(space, "ExperimentRunning", trialsRunning=1)["runningTrialList"]
    first = space.trials.get(name)
    space.trials.delete(name)
    second = space.trials.wait(name)
    assert (second["spec"], second["metadata"]["uid"] == first["metadata"]["uid"]) == (first["spec"], False)

    proxy.hold_watches("experiments")
    space.experiments.delete("tune")
    space.trials.wait_gone(name)
    service.wait_idle()
    assert len([seen for seen in proxy.requests if is_trial_creation(seen)]) == 2

    space.experiments.create(idle(widgets, parallelTrialCount=1))
    proxy.release_watches()
    assert reach(space, "ExperimentRunning", trials=1, trialsRunning=1)["runningTrialList"] != [name]


def test_suspend_resumes_only_what_it_suspended(service, space, tmp_path):
    space.experiments.create(running(until_exists(tmp_path / X), parallelTrialCount=2))
    by_hand, other = reach(space, "ExperimentRunning", trialsRunning=2)["runningTrialList"]
    space.trials.edit(by_hand, suspend=True)
    reach(space, "ExperimentRunning", "1 of 2 Trials wait")

    edit(space, suspend=True, parallelTrialCount=3)
    reach(space, "ExperimentSuspended", trials=2, trialsPending=2)
    assert space.jobs.get(other)["spec"]["suspend"]

    edit(space, suspend=None)
    assert reach(space, "ExperimentRunning", trialsRunning=2)["pendingTrialList"] == [by_hand]


def test_the_failure_budget_can_kill_what_still_runs(service, space, tmp_path):
    script = f"assert {X} != 1\n{until_exists(tmp_path / 'never')}"
    space.experiments.create(
        running(script, [integer("x", 1, 3)], maxFailedTrialCount=1, unfinishedTrials="Kill")
    )

    reach(space, "ExperimentFailed", "BackoffLimitExceeded", trials=3, trialsFailed=1, trialsKilled=2)
    eventually(lambda: not space.jobs.names())


def test_a_trial_that_trails_is_stopped_with_its_observation(service, space, tmp_path):
    report = f"for _ in range(5 if {X} == 1 else 4): print('loss={X}', flush=True)"
    script = f"{report}\nif {X} == 1: raise SystemExit\n{until_exists(tmp_path / 'never')}"
    stopping = algorithm("medianstop", min_trials_required=1)
    space.experiments.create(running(script, [categorical("x", "1", "9")], earlyStopping=stopping))

    status = reach(space, "ExperimentSuggestionEndReached", trialsSucceeded=1, trialsEarlyStopped=1)

    stopped = space.trials.get(status["earlyStoppedTrialList"][0])
    assert stopped["status"]["observation"]["metrics"] == [
        {"name": "loss", "min": "9", "max": "9", "latest": "9"}
    ]
    assert "medianstop stopped it at step 4: its best loss by then, 9, was worse than 1" in message(stopped)
    eventually(lambda: not space.jobs.names())


def test_a_missing_kind_shows_in_the_experiment(service, space, new_widgets):
    widgets = new_widgets(install=False)
    space.experiments.create(idle(widgets))
    reach(space, "KindNotInstalled", widgets.kind, trialsPending=3)
    widgets.install()
    reach(space, "ExperimentRunning", trialsRunning=3)


def test_a_refused_trial_shows_in_the_experiment(start_service, proxy, space, widgets):
    start_service(through=proxy)
    proxy.fault = lambda seen: Refuse(403, "exceeded quota: trials") if is_trial_creation(seen) else None
    space.experiments.create(idle(widgets))
    reach(space, "TrialNotCreated", "exceeded quota")
    proxy.fault = lambda seen: None
    reach(space, "ExperimentRunning", trialsRunning=3)


def test_a_misspelt_job_fails_before_any_trial_and_can_be_corrected(service, space):
    space.experiments.create(
        manifest(template={"trialSpec": batch_job(f"print('loss={X}')", backofLimit=1)}, maxTrialCount=1)
    )
    reach(space, "InvalidSpec", "spec.backofLimit", trials=0)
    assert space.trials.names() == space.jobs.names() == []

    edit(space, trialTemplate={"trialSpec": {"spec": {"backofLimit": None}}})
    status = reach(space, "ExperimentMaxTrialsReached", trials=1)
    assert "Failed" not in [entry["type"] for entry in status["conditions"]]


def test_a_config_map_is_waited_for_until_it_may_be_used(start_service, proxy, space, new_space, widgets):
    service = start_service(through=proxy)
    shared = new_space()
    config_maps = shared.of("v1", "configmaps")
    text = f"apiVersion: {widgets.api_version}\nkind: Widget\nspec:\n  replicas: {X}\n"
    config_maps.create({"metadata": {"name": "templates"}, "data": {"widget.yaml": text}})
    source = {"configMapName": "templates", "configMapNamespace": shared.name, "templatePath": "widget.yml"}
    space.experiments.create(manifest([integer("x", 7, 7)], {"trialSpec": None, "configMap": source}))

    reach(space, "TemplateUnavailable", "templateNamespaces")
    assert not proxy.watching("configmaps")
    service.reconfigure(f"templateNamespaces: [{shared.name}]\nidleTimeout: 1s")
    reach(space, "TemplateUnavailable", "katib.kubeflow.org/component=trial-templates")
    config_maps.patch("templates", {"metadata": {"labels": TEMPLATE_LABEL}})
    reach(space, "TemplateUnavailable", "did you mean widget.yaml")
    edit(space, trialTemplate={"configMap": {"templatePath": "widget.yaml"}})
    reach(space, "ExperimentRunning", trialsRunning=1)
    assert widgets.list()[0]["spec"] == {"replicas": 7}

    space.experiments.delete("tune")
    eventually(lambda: not proxy.watching("configmaps"))


def test_status_writes_are_coalesced(start_service, proxy, space, widgets):
    start_service(through=proxy)
    space.experiments.create(idle(widgets, parallelTrialCount=100))
    reach(space, "ExperimentRunning", trialsRunning=100)
    assert len([seen for seen in proxy.writes() if seen.resource == "experiments/status"]) < 30


def test_defaults_are_stored_and_nothing_is_pruned(space):
    sdk_choices = {"name": "c", "parameterType": "categorical", "feasibleSpace": {"distribution": ["a", 1]}}
    numbers = {"name": "n", "parameterType": "double", "feasibleSpace": {"min": 0.5, "max": 2, "later": 1}}
    sent = manifest([double("x"), sdk_choices, numbers], later={"a": 1})

    stored = space.experiments.create(sent)["spec"]

    for parameter in sent["spec"]["parameters"]:
        parameter["feasibleSpace"].setdefault("distribution", "uniform")
    sent["spec"]["trialTemplate"]["retain"] = False
    collector = {"collector": {"kind": "StdOut"}}
    assert stored == {
        **sent["spec"],
        "resumePolicy": "Never",
        "metricsCollectorSpec": collector,
    }


def test_katibs_experiments_are_carried_on_or_left_alone(start_service, space, widgets):
    owner = space.experiments.create(idle(widgets, maxTrialCount=3))["metadata"]
    reference = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "controller": True}
    spec = {"runSpec": widgets.template(), "objective": {"type": "minimize", "objectiveMetricName": "loss"}}
    metadata = {
        "name": "tune-b2x9k7qz",
        "ownerReferences": [{**reference, "name": "tune", "uid": owner["uid"]}],
    }
    space.trials.create({**reference, "kind": "Trial", "metadata": metadata, "spec": spec})
    succeeded = [{"type": "Succeeded", "status": "True", "reason": "ExperimentMaxTrialsReached"}]
    observation = {"metrics": [{"name": "loss", "min": "0.25", "max": "1", "latest": "0.5"}]}
    space.trials.set_status(metadata["name"], {"conditions": succeeded, "observation": observation}, "katib")
    started = {
        "startTime": "2026-01-01T00:00:00Z",
        "trialsPending": 9,
        "currentOptimalTrial": {"observation": {}},
    }
    space.experiments.set_status("tune", started, "katib")
    space.experiments.create({**idle(widgets, maxTrialCount=3), "metadata": {"name": "done"}})
    done = space.experiments.set_status("done", {"conditions": succeeded, "trials": 3}, "katib")

    start_service()

    status = reach(space, "ExperimentRunning", trials=3, trialsRunning=2, trialsSucceeded=1, trialsPending=0)
    assert status["startTime"] == started["startTime"]
    assert status["currentOptimalTrial"]["objectiveValue"] == "0.25"
    assert space.experiments.get("done") == done


@pytest.mark.expects_403("create trials")  # the server checks owners against a list of kinds that lags
def test_trials_run_without_the_experiment_crd_and_experiments_start_with_it(service, admin, space, widgets):
    try:
        admin.remove_crd(CRD)
        service.restart()
        space.trials.add("plain", widgets.template())
        space.trials.reach("plain", "TrialRunning")
    finally:
        admin.cluster.install_crds()
    space.experiments.create(idle(widgets))
    reach(space, "ExperimentRunning", trialsRunning=3)


def test_the_grid_example(service, space):
    text = (ROOT / "examples" / "experiment-grid.yaml").read_text()
    space.admin.kubectl(
        "apply", "-f", "-", stdin=text.replace("amespace: default", f"amespace: {space.name}")
    )
    status = reach(space, "ExperimentSuggestionEndReached", name="waves", trialsSucceeded=6)
    assert [entry["value"] for entry in status["currentOptimalTrial"]["parameterAssignments"]] == [
        "sin",
        "1.5",
    ]


def test_a_long_name_runs(service, space):
    name = "1." + "long" * 62
    space.experiments.create({**scoring(maxTrialCount=1), "metadata": {"name": name}})
    reach(space, "ExperimentMaxTrialsReached", name=name, trialsSucceeded=1)


def test_a_sampler_that_cannot_run_harms_only_its_experiment(
    start_service, space, widgets, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['sklearn'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    start_service(forked=False)  # Python reads that variable only at its start
    space.experiments.create(idle(widgets, algorithm=algorithm("bayesianoptimization", base_estimator="RF")))
    space.experiments.create({**idle(widgets), "metadata": {"name": "other"}})

    reach(space, "SearchFailed", "install the extra `search`", trials=0)
    reach(space, "ExperimentRunning", name="other", trialsRunning=3)
    edit(space, algorithm=None)  # the default needs no extra
    reach(space, "ExperimentRunning", trialsRunning=3)
