"""Experiments that are corrected, resumed, taught by earlier ones, or cut off, on a real API server."""

from tests.harness import cli
from tests.harness.objects import batch_job, message, until_exists
from tests.harness.proxy import Refuse
from tests.harness.waiting import eventually
from tests.integration.test_experiments import X, edit, idle, reach, running, scoring, value_of
from tests.unit.experiments.builders import algorithm, double, integer, manifest


def test_a_job_of_any_kind_is_tried_before_any_trial(start_service, proxy, admin, space, widgets):
    known = {"type": "object", "properties": {"x": {"type": "string"}}}
    schema = {
        "type": "object",
        "properties": {"spec": known, "status": {"x-kubernetes-preserve-unknown-fields": True}},
    }
    path = "/spec/versions/0/schema/openAPIV3Schema"
    admin.crds.patch(widgets.crd_name, [{"op": "replace", "path": path, "value": schema}])
    start_service(through=proxy)
    space.experiments.create(manifest(template={"trialSpec": widgets.template(x=X, colour="red")}))
    reach(space, "InvalidSpec", "spec.colour", trials=0)

    refusal = Refuse(400, 'admission webhook "widgets" denied the request: no such runtime')
    proxy.fault = lambda seen: refusal if str(seen) == "POST widgets" else None
    edit(space, trialTemplate={"trialSpec": {"spec": {"colour": None}}})
    reach(space, "JobNotCreated", "no such runtime", trials=0)

    proxy.fault = lambda seen: None
    reach(space, "ExperimentRunning", trialsRunning=3)


def test_a_corrected_template_reaches_the_trials_that_wait(service, space, widgets):
    misspelt = widgets.template(x=X, old=1) | {"kind": "Widgit"}
    space.experiments.create(manifest(template={"trialSpec": misspelt}))
    reach(space, "KindNotInstalled", trialsPending=3)
    before = {each["metadata"]["uid"]: value_of(each) for each in space.trials.list()}

    edit(space, trialTemplate={"trialSpec": {"kind": "Widget", "spec": {"old": None}}})

    reach(space, "ExperimentRunning", trials=3, trialsRunning=3)
    assert {each["metadata"]["ownerReferences"][0]["uid"]: each["spec"] for each in widgets.list()} == {
        uid: {"x": value} for uid, value in before.items()
    }


def test_a_trial_that_cannot_be_changed_holds_up_no_other(start_service, proxy, space, widgets):
    start_service(through=proxy)
    space.experiments.create(idle(widgets, parallelTrialCount=2))
    first, second = reach(space, "ExperimentRunning", trialsRunning=2)["runningTrialList"]
    edit(space, suspend=True)
    eventually(lambda: all(each["spec"].get("suspend") for each in space.trials.list()))

    proxy.fault = lambda seen: (
        Refuse(400, "frozen") if seen.path.split("?")[0].endswith(f"trials/{first}") else None
    )
    edit(space, suspend=False, parallelTrialCount=3)

    reach(space, "TrialNotChanged", f"{first}, which is tried again: frozen", trials=3)
    assert "suspend" not in space.trials.get(second)["spec"]
    proxy.fault = lambda seen: None
    reach(space, "ExperimentRunning", trialsRunning=3)


def test_a_failed_search_is_mended_and_then_teaches_another(service, cluster, space):
    later = scoring(
        [double("x", 0, 2.5)],
        algorithm=algorithm("tpe"),
        maxTrialCount=1,
        warmStart={"experiments": ["tune"]},
    )
    space.experiments.create(later | {"metadata": {"name": "later"}})
    reach(space, "WaitingForWarmStart", "no Experiment tune", "later", trials=0)
    space.experiments.patch("later", {"spec": {"suspend": True}})
    by_variable = batch_job("import os; print('loss=' + os.environ['KUBEFLOW_TRAINER_OPT_x'])")
    space.experiments.create(
        running(
            f"print('los={X}')", [integer("x", 1, 2)], {"trialParameters": None}, algorithm=algorithm("grid")
        )
    )
    reach(space, "ExperimentFailed", "no Trial has a result", trialMetricsUnavailable=2)
    cli.run("status", "tune", "--watch", f"--kubeconfig={cluster.kubeconfig}", "-n", space.name, code=3)

    edit(
        space,
        resumePolicy="LongRunning",
        trialTemplate={"trialSpec": by_variable},
        parameters=[integer("x", 1, 3)],
        initialPoints=[{"x": 1}],
    )

    status = reach(space, "ExperimentSuggestionEndReached", trials=4, trialsSucceeded=2)
    assert status["currentOptimalTrial"]["objectiveValue"] == "1"
    space.experiments.patch("later", {"spec": {"suspend": False}})
    reach(space, "ExperimentMaxTrialsReached", "1 earlier results are used, and 1 outside", "later", trials=1)


def test_trial_time_runs_out_with_no_event_and_across_a_restart(service, space, tmp_path):
    script = f"print('loss={X}', flush=True)\n{until_exists(tmp_path / 'never')}"
    space.experiments.create(running(script, parallelTrialCount=2, maxTrialSeconds=16))
    reach(space, "ExperimentRunning", trialsRunning=2)
    service.restart()

    status = reach(space, "ExperimentMaxTrialSecondsReached", trials=2, trialsEarlyStopped=2)

    assert status["trialSeconds"] >= 16 and "currentOptimalTrial" in status
    assert all("maxTrialSeconds, 16" in message(each) for each in space.trials.list())
    eventually(lambda: not space.jobs.names())


def test_a_misspelt_budget_waits_and_patience_then_ends_the_search(service, space):
    undeclared = {"trialParameters": None}
    space.experiments.create(
        running("print('loss=1')", None, undeclared, maxTrialsCount=3, parallelTrialCount=1)
    )
    reach(space, "UnknownBudget", "maxTrialsCount", trials=0)
    edit(space, maxTrialsCount=None, patience=2)
    reach(space, "ExperimentPatienceExhausted", trialsSucceeded=3)


def test_a_held_trial_is_named_and_stop_and_the_deadline_end_an_experiment(service, space, widgets):
    space.experiments.create(idle(widgets, parallelTrialCount=1, resumePolicy="LongRunning"))
    [name] = reach(space, "ExperimentRunning", trialsRunning=1)["runningTrialList"]
    space.trials.patch(name, {"metadata": {"finalizers": ["example.com/hold"]}})
    space.trials.delete(name)
    reach(space, "TrialBeingDeleted", name)
    space.trials.patch(name, {"metadata": {"finalizers": None}})
    reach(space, "ExperimentRunning", trialsRunning=1)

    edit(space, stop=True)
    reach(space, "ExperimentStopped", trialsEarlyStopped=1)
    edit(space, stop=None, activeDeadlineSeconds=1)
    reach(space, "ExperimentDeadlineReached", trialsRunning=0)
