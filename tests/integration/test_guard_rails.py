"""ttlSecondsAfterFinished, and the config's defaults and limits for Experiments."""

import json

from tests.harness import cli
from tests.harness.objects import message
from tests.harness.proxy import Refuse
from tests.harness.waiting import eventually
from tests.integration.test_experiments import edit, idle, reach, scoring


def named(name, manifest):
    return manifest | {"metadata": {"name": name}}


def deletes(proxy):
    return [seen for seen in proxy.requests if str(seen) == "DELETE experiments"]


def test_a_finished_experiment_is_deleted_but_not_while_another_warm_starts_from_it(
    start_service, proxy, space
):
    service = start_service(through=proxy)
    space.experiments.create(scoring(maxTrialCount=1, ttlSecondsAfterFinished=3600))
    reach(space, "ExperimentMaxTrialsReached")
    service.wait_idle()
    assert deletes(proxy) == []

    # The controller sees the TTL run out before it sees the learner.
    proxy.hold_watches("experiments")
    service.kill()
    edit(space, ttlSecondsAfterFinished=0)
    learner = named("learner", scoring(maxTrialCount=1, suspend=True, warmStart={"experiments": ["tune"]}))

    def create_learner_at_the_status_write(seen):
        if seen.resource == "experiments/status" and not space.experiments.get("learner"):
            space.experiments.create(learner)

    proxy.fault, mark = create_learner_at_the_status_write, len(proxy.requests)
    service.start()
    lists = f"/namespaces/{space.name}/experiments"
    eventually(lambda: [seen for seen in proxy.requests[mark:] if seen.path.endswith(lists) and seen.code])
    service.wait_idle()
    proxy.release_watches()
    reach(space, "ExperimentSuspended", "1 earlier results are used", name="learner")
    service.wait_idle()
    assert deletes(proxy) == []

    space.experiments.patch("learner", {"spec": {"suspend": False}})
    space.experiments.wait_gone("tune")
    reach(space, "ExperimentMaxTrialsReached", name="learner")
    assert [json.loads(seen.body)["propagationPolicy"] for seen in deletes(proxy)] == ["Background"]


def test_an_edit_at_the_last_moment_saves_it_and_a_refused_delete_is_shown(start_service, proxy, space):
    def extend_first(seen):
        if str(seen) == "DELETE experiments":
            if len(deletes(proxy)) > 1:
                return Refuse(403, 'admission webhook "keep" denied the request')
            edit(space, maxTrialCount=2)
        return None

    proxy.fault = extend_first
    start_service("experimentDefaults: {ttlSecondsAfterFinished: 1}", through=proxy)
    space.experiments.create(scoring(maxTrialCount=1, resumePolicy="LongRunning"))

    reach(space, "ExperimentMaxTrialsReached", "config: ttlSecondsAfterFinished 1", trials=2)
    [event] = eventually(
        lambda: [each for each in space.events.list() if each["reason"] == "ExperimentNotDeleted"]
    )
    assert "keep" in event["message"] and deletes(proxy)[0].code == 409


def test_a_new_default_ttl_deletes_only_later_experiments(service, space):
    space.experiments.create(scoring(maxTrialCount=1))
    reach(space, "ExperimentMaxTrialsReached")
    service.reconfigure("experimentDefaults: {ttlSecondsAfterFinished: 0}")

    space.experiments.create(named("later", scoring(maxTrialCount=1)))
    space.experiments.wait_gone("later")
    assert space.experiments.names() == ["tune"]


def test_over_a_limit_it_waits_and_goes_on_once_either_side_gives_way(start_service, space, widgets, where):
    config = "experimentLimits: {{parallelTrialCount: 2, maxTrialCount: {}}}"
    service = start_service(config.format(10))
    space.experiments.create(idle(widgets, parallelTrialCount=5))

    reach(
        space, "OverLimit", "spec.maxTrialCount is not set, and the limit is 10; spec.parallelTrialCount is 5"
    )
    assert "and the limit is 2" in cli.run("status", "tune", *where).stdout
    edit(space, maxTrialCount=20, parallelTrialCount=2)
    reach(space, "OverLimit", "spec.maxTrialCount is 20, and the limit is 10. ", trials=0)
    service.reconfigure(config.format(20))
    reach(space, "ExperimentRunning", trialsRunning=2)

    service.reconfigure(config.format(10))
    reach(space, "OverLimit", trialsRunning=2)
    widgets.finish(space.trials.names()[0])
    reach(space, "OverLimit", trials=2, trialsRunning=1)


def test_a_default_fills_only_what_the_author_left_out(admin, start_service, space, widgets):
    start_service("experimentDefaults: {parallelTrialCount: 1, maxTrialCount: 2}")
    expected = {}
    for number, flags in enumerate((["apply"], ["apply", "--server-side"], ["create"])):
        for given, count in (({}, 1), ({"parallelTrialCount": 3, "maxTrialCount": 9}, 3)):
            manifest = idle(widgets)
            manifest["spec"].pop("parallelTrialCount", None)
            manifest["spec"] |= given
            expected[name := f"e-{number}-{count}"] = count
            admin.kubectl(*flags, "-n", space.name, "-f", "-", stdin=json.dumps(named(name, manifest)))

    for name, count in expected.items():
        reach(space, "ExperimentRunning", name=name, trials=count, trialsRunning=count)
        assert ("maxTrialCount 2" in message(space.experiments.get(name))) == (count == 1)
    for finished in range(2):
        running = reach(space, "ExperimentRunning", name="e-0-1", trials=finished + 1, trialsRunning=1)
        widgets.finish(running["runningTrialList"][0])
    reach(space, "ExperimentFailed", "2 Trials have finished", name="e-0-1")
    assert "maxTrialCount" not in space.experiments.get("e-0-1")["spec"]
