"""What only a real runtime and kubelet do to logs and to failing containers."""

from tests.harness import seams
from tests.harness.katib import LOSS, observed
from tests.harness.objects import batch_job, message
from tests.harness.waiting import eventually


def test_lines_that_the_runtime_glues_together_give_true_values(admin, space):
    space.trials.add("t", batch_job(seams.GLUED), objective=seams.OBJECTIVE, retainRun=True)

    assert observed(space.trials.reach("t", "TrialSucceeded")) == seams.EXPECTED
    log = admin.request("GET", f"{space.pods.path}/{space.pods.names()[0]}/log")
    assert [seam for seam in seams.SEAMS if seam in log] == seams.SEAMS


def test_a_suspended_runs_values_stay_and_a_long_log_is_resumed_from_its_tail(space, gate):
    script = f"for _ in range(3000): print('.' * 100)\nprint('loss=0.1')\n{gate.wait()}\nprint('loss=0.5')"
    space.trials.add("t", gate.job(script), objective=LOSS)
    eventually(lambda: "observation" in space.trials.get("t").get("status", {}))

    space.trials.edit("t", suspend=True)
    eventually(lambda: not space.pods.names())
    gate.open()
    space.trials.edit("t", suspend=False)

    found = space.trials.reach("t", "TrialSucceeded")
    assert [point[1] for point in found["status"]["internal"]["progress"]["history"]["loss"]] == [
        0.1,
        0.1,
        0.5,
    ]
    assert "failed" not in message(found) and "missing" not in message(found)


def test_the_cause_of_a_failure_is_kept(space):
    hungry = batch_job("print('allocating', flush=True); data = b'x' * 2**29")
    hungry["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"memory": "64Mi"}}
    looping = batch_job("import time; time.sleep(3); raise KeyError('rate')", backoffLimit=1)
    looping["spec"]["template"]["spec"] |= {"restartPolicy": "OnFailure", "terminationGracePeriodSeconds": 1}
    space.trials.add("hungry", hungry)
    space.trials.add("looping", looping)

    failure = space.trials.reach("hungry", "TrialFailed")["status"]["failure"]
    assert (failure["exitCode"], failure["reason"], failure["logTail"]) == (137, "OOMKilled", "allocating")
    failure = space.trials.reach("looping", "TrialFailed")["status"]["failure"]
    assert failure["exitCode"] == 1 and failure["logTail"].endswith("KeyError: 'rate'")
