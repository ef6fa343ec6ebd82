"""The examples that continue from a checkpoint, on a real volume."""

import json
import subprocess
import sys

import numpy
import yaml

from tests.harness.objects import condition
from tests.harness.service import ROOT
from tests.harness.training import metric
from tests.harness.waiting import eventually


def run_example(admin, space, name, folder):
    """Returns the Experiment once it has succeeded. The node has no provisioner, so we lend it `folder`."""
    path = ROOT / "examples" / f"experiment-{name}.yaml"
    claim, experiment = yaml.safe_load_all(path.read_text())
    volume = {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "claimRef": {"namespace": space.name, "name": claim["metadata"]["name"]},
        "hostPath": {"path": str(folder), "type": "DirectoryOrCreate"},
    }
    admin.collection("v1", "persistentvolumes").create({"metadata": {"name": space.name}, "spec": volume})
    admin.kubectl("apply", "-n", space.name, "-f", path)

    def ended():
        found = space.experiments.get(experiment["metadata"]["name"])
        return condition(found).get("type") in ("Succeeded", "Failed") and found

    found = eventually(ended, timeout=300)
    assert found["status"]["trialsSucceeded"] == experiment["spec"]["maxTrialCount"], found["status"]
    return found


def test_pbt_beats_the_best_fixed_rate(admin, space, tmp_path):
    found = run_example(admin, space, "pbt", tmp_path / "volume")
    best = found["status"]["currentOptimalTrial"]
    [container] = found["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"]
    generations = 7

    def least_loss(rate):
        (folder := tmp_path / str(rate)).mkdir()
        command = [sys.executable, "-S", *container["command"][1:], str(rate)]
        outputs = (subprocess.check_output(command, cwd=folder, text=True) for _ in range(generations))
        return min(float(each.removeprefix("loss=")) for each in outputs)

    fixed = min(map(least_loss, numpy.geomspace(0.003, 1, 60)))
    print(f"pbt reached {best['objectiveValue']}, and the best fixed rate {fixed}")
    assert float(best["objectiveValue"]) < 0.75 * fixed
    [saved] = (tmp_path / "volume" / "descent" / best["bestTrialName"]).glob("*/model.json")
    assert json.loads(saved.read_text())[0] == 10 * generations


def test_a_promotion_trains_only_the_missing_epochs(admin, space, tmp_path):
    run_example(admin, space, "hyperband", tmp_path / "volume")
    trained = sorted(metric(each, "epochs_trained")[-1] for each in space.trials.list())
    assert trained == ["1"] * 9 + ["2"] * 3 + ["6"]
