"""Pod groups on real processes."""

import pytest

from tests.harness.objects import pod, until_exists
from tests.harness.waiting import eventually

INDEX = "trial-watcher/pod-index"


def pod_in(folder, script):
    template = pod(script)
    template["spec"]["containers"][0]["workingDir"] = str(folder)
    return template


def member(space, index):
    """The pod of this index that runs."""

    def running():
        pods = space.pods.list(f"{INDEX}={index}")
        alive = [each for each in pods if "deletionTimestamp" not in each["metadata"]]
        return [each["metadata"]["name"] for each in alive if each["status"]["phase"] == "Running"]

    [name] = eventually(running)
    return name


def test_each_member_knows_its_place_and_all_must_succeed(service, space, tmp_path):
    script = "import os; open(os.environ['POD_GROUP_INDEX'], 'x').write(os.environ['POD_GROUP_SIZE'])"
    template = pod_in(tmp_path, script)
    del template["spec"]["restartPolicy"]
    space.trials.add("t", template, podGroup={"size": 3})

    status = space.trials.reach("t", "TrialSucceeded")["status"]

    assert status["podGroup"] == {"size": 3, "succeededIndexes": [0, 1, 2]}
    assert [(tmp_path / index).read_text() for index in "012"] == ["3"] * 3
    eventually(lambda: not space.pods.names())


def test_members_are_replaced_until_the_budget_is_spent(service, space, tmp_path):
    wait = "import os, time\nwhile not os.path.exists(os.environ['HOSTNAME']): time.sleep(0.05)"
    script = f"{wait}\nraise SystemExit(os.environ['POD_GROUP_INDEX'] != '0')"
    space.trials.add(
        "t", pod_in(tmp_path, script), podGroup={"size": 3, "maxReplacements": 2}, retainRun=True
    )
    done, failing, deleted = (member(space, index) for index in range(3))

    (tmp_path / done).touch()
    eventually(lambda: space.trials.get("t")["status"]["podGroup"].get("succeededIndexes") == [0])
    space.pods.delete(done)  # its success is stored, so it is not run again
    (tmp_path / failing).touch()
    eventually(lambda: member(space, 1) != failing)
    service.kill()
    space.pods.delete(deleted)
    space.pods.wait_gone(deleted)
    service.start()
    last = member(space, 2)
    assert space.trials.get("t")["status"]["podGroup"]["replacements"] == 2
    assert space.pods.names(f"{INDEX}=0") == []

    second = member(space, 1)
    (tmp_path / second).touch()

    space.trials.reach("t", "TrialFailed", "maxReplacements, 2")
    space.pods.wait_gone(last)
    assert space.pods.names() == sorted([failing, second])  # retained, for their logs


@pytest.mark.expects_403("patch pods")
def test_a_quota_that_admits_only_some_members_is_named(service, space, tmp_path):
    quotas = space.of("v1", "resourcequotas")
    quotas.create({"metadata": {"name": "q"}, "spec": {"hard": {"pods": "1"}}})
    eventually(lambda: quotas.get("q")["status"].get("used"))
    space.trials.add("t", pod(until_exists(tmp_path / "go")), podGroup={"size": 2})

    space.trials.reach("t", "JobNotCreated", "exceeded quota")
    quotas.delete("q")

    space.trials.reach("t", "TrialRunning")
    assert len(space.pods.names()) == 2
    space.trials.edit("t", suspend=True, podGroup={"size": 5})
    space.trials.reach("t", "TrialRunning", "cannot be suspended")
    (tmp_path / "go").touch()
    assert space.trials.reach("t", "TrialSucceeded")["status"]["podGroup"]["size"] == 2


def test_a_member_that_exits_with_0_when_deleted_is_replaced(service, space, script, tmp_path):
    text = script(
        "import signal",
        "signal.signal(signal.SIGTERM, lambda *_: (wait('go'), sys.exit(0)))",
        "if is_first(): wait('never')",
    )
    space.trials.add("t", pod(text), podGroup={"size": 1, "maxReplacements": 1})
    eventually((tmp_path / "ran").exists)

    space.pods.delete(*space.pods.names())
    space.trials.reach("t", "TrialRunning", "is terminating")
    (tmp_path / "go").touch()

    assert space.trials.reach("t", "TrialSucceeded")["status"]["podGroup"]["replacements"] == 1
