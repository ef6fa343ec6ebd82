"""Trials that continue from a parent by reference, with real jobs."""

from tests.harness.proxy import Cut
from tests.harness.training import metric
from tests.integration.test_experiments import X, is_trial_creation, reach, running, value_of
from tests.unit.experiments.builders import algorithm

# The checkpoint is the list of the values that the Trial and its ancestors have trained with.
TRAIN = """
import os, pathlib
os.chdir({folder!r})
parent = os.environ["TRIAL_PARENT_NAME"]
values = [*(pathlib.Path(parent).read_text().split() if parent else []), "{x}"]
pathlib.Path("${{trialParameters.own}}").write_text(" ".join(values))
print("loss=%r" % -sum(map(float, values)))
"""


def test_pbt_keeps_its_lineage_through_kill_9(start_service, proxy, space, tmp_path):
    # Not forked, so that each start has another order of its sets.
    service, creations = start_service(through=proxy, forked=False), []

    def kill_within_the_later_generations(seen):
        creations.extend([seen] * is_trial_creation(seen))
        is_due = is_trial_creation(seen) and len(creations) in (5, 8)
        return Cut(after=True, then=lambda: service.process.kill()) if is_due else None

    proxy.fault = kill_within_the_later_generations
    (folder := tmp_path / "checkpoints").mkdir()
    space.experiments.create(
        running(
            TRAIN.format(folder=str(folder), x=X),
            template={"trialParameters": [{"name": "own", "reference": "${trialSpec.Name}"}]},
            algorithm=algorithm("pbt", n_population=3, truncation_threshold=0.3),
            maxTrialCount=9,
        )
    )
    for _ in range(2):
        service.process.wait(120)
        service.start(ready=False)
    reach(space, "ExperimentMaxTrialsReached", trials=9, trialsSucceeded=9)

    def generation(number):
        found = space.trials.list(f"pbt.suggestion.katib.kubeflow.org/generation={number}")
        return {each["metadata"]["name"]: each for each in found}

    for number in (1, 2):
        parents = generation(number - 1)
        best, middle, _ = sorted(parents, key=lambda name: float(metric(parents[name])[-1]))
        children = generation(number)
        lineage = {
            name: each["metadata"]["annotations"]["trial-watcher/parent"] for name, each in children.items()
        }
        assert sorted(lineage.values()) == sorted([best, best, middle])
        for name, parent in lineage.items():
            assert (
                folder / name
            ).read_text() == f"{(folder / parent).read_text()} {value_of(children[name])}"


def test_a_pbt_member_gets_a_copy_of_its_parents_folder_on_the_local_node(service, space):
    script = "import os; n = len(os.listdir()) + 1; open(str(n), 'w'); print(f'loss=-{n}')  # " + X
    settings = {"n_population": 2, "truncation_threshold": 0.5, "suggestion_trial_dir": "/checkpoint"}
    experiment = running(script, algorithm=algorithm("pbt", **settings), maxTrialCount=4)
    (container,) = experiment["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"]
    container["workingDir"] = "/checkpoint"
    space.experiments.create(experiment)

    reach(space, "ExperimentMaxTrialsReached", trials=4, trialsSucceeded=4)

    assert sorted(metric(each)[-1] for each in space.trials.list()) == ["-1", "-1", "-2", "-2"]
