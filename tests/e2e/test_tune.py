"""From a folder on the host to the winner's model on the host, as a user with only the documented roles."""

import json
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import watcher
from tests.e2e.images import PYTHON_IMAGE
from tests.harness import cli
from tests.harness.service import write_kubeconfig
from tests.harness.waiting import eventually

ROLES = ("view", "trial-watcher-editor", "trial-watcher-uploader", "trial-watcher-downloader")
# It fits a line, goes on from its checkpoint, and waits after its second epoch until the data has `go`.
TRAIN = """
import argparse, getpass, json, os, pathlib, pickle, shutil, time
from model import loss_of

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
rate, points = parser.parse_args().lr, json.load(open("data/points.json"))
assert (os.environ["TOKEN"], os.environ["NOTE"]) == ("s3cret", "$(HOME) $$ {x}")
assert not os.path.exists(".env") and os.getpid() != 1
assert shutil.disk_usage("/dev/shm").total > 2**27 and getpass.getuser()
pathlib.Path("~/.cache/hub").expanduser().mkdir(parents=True)
saved = pathlib.Path("out/model.pkl")
model = pickle.loads(saved.read_bytes()) if saved.exists() else {"slope": 0.0, "epoch": 0, "starts": 0}
model["starts"] += 1
saved.parent.mkdir(exist_ok=True)
while model["epoch"] < json.load(open("config.json"))["epochs"]:
    while model["epoch"] == 2 and not os.path.exists("data/go"):
        time.sleep(0.1)
    model["slope"] -= rate * sum(2 * x * (model["slope"] * x - y) for x, y in points) / len(points)
    model["epoch"] += 1
    saved.write_bytes(pickle.dumps(model))
    print(f"epoch {model['epoch']} val_loss={loss_of(model, points)}")
saved.chmod(0o600)
"""
MODEL = "def loss_of(model, points):\n    return sum((model['slope'] * x - y) ** 2 for x, y in points)\n"
POINTS = [[1, 3], [2, 6]]


def claim(admin, space, name, folder, mode):
    """The node has no provisioner, so we lend it a folder."""
    folder.mkdir()
    folder.chmod(mode)
    shape = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}
    volume = shape | {"claimRef": {"namespace": space.name, "name": name}, "hostPath": {"path": str(folder)}}
    admin.collection("v1", "persistentvolumes").create(
        {"metadata": {"name": f"{space.name}-{name}"}, "spec": volume}
    )
    wanted = {"accessModes": shape["accessModes"], "resources": {"requests": shape["capacity"]}}
    space.of("v1", "persistentvolumeclaims").create({"metadata": {"name": name}, "spec": wanted})
    return folder


def user(admin, space, folder, name, roles):
    login = {"token": admin.user_token(space.name, name, *roles)}
    return write_kubeconfig(folder / name, admin.cluster.server, login, admin.cluster.ca_file)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    files = {"train.py": TRAIN, "model.py": MODEL, "config.json": '{"epochs": 1}', ".env": "KEY=1"}
    for name, text in files.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(("level", "mode"), [("restricted", 0o777), ("baseline", 0o755)])
def test_the_winners_model_comes_back_after_an_eviction(admin, space, project, tmp_path, level, mode):
    admin.namespaces.patch(
        space.name, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}}
    )
    data = claim(admin, space, "datasets", tmp_path / "datasets", 0o755)
    results = claim(admin, space, "results", tmp_path / "results", mode)
    (data / "points.json").write_text(json.dumps(POINTS))
    space.of("v1", "secrets").create({"metadata": {"name": "token"}, "stringData": {"TOKEN": "s3cret"}})
    where = f"--kubeconfig={user(admin, space, tmp_path, 'engineer', ROLES)}", f"--namespace={space.name}"
    command = [
        *(sys.executable, "-m", "watcher", "tune", "line", "--minimize=val_loss", "--algorithm=grid", *where),
        *(f"--image={PYTHON_IMAGE}", "--code=.", "--outputs=results", "--volume=datasets:data:ro"),
        *("--secret=token", "--env=NOTE=$(HOME) $$ {x}", "--memory=256Mi", "--cpus=0.1", "--parallel=4"),
        *("--set-in", "config.json", "epochs={4,5}", "--", "python", "train.py", "--lr", "{0.01,0.1}"),
    ]

    def paused_winner():
        for each in cli.data("status", "line", *where)["runningTrials"]:
            if each["parameters"] == {"lr": "0.1", "epochs": "5"} and each["step"] == 2:
                return space.pods.names(f"katib.kubeflow.org/trial={each['name']}")[0]
        return None

    with ThreadPoolExecutor() as meanwhile:
        tuning = meanwhile.submit(subprocess.run, command, capture_output=True, text=True)
        try:
            eventually(lambda: tuning.done() or space.experiments.get("line"))
            assert not tuning.done(), tuning.result().stderr
            (project / "model.py").write_text("raise SystemExit('an edit in mid-search')")
            pod = eventually(paused_winner, timeout=120)
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
            admin.request("POST", f"/api/v1/namespaces/{space.name}/pods/{pod}/eviction", eviction)
            space.pods.wait_gone(pod)
        except BaseException:
            space.experiments.delete()
            raise
        (data / "go").touch()
    tuned = tuning.result()
    assert tuned.returncode == 0, tuned.stderr
    assert (
        "Only one node can mount the claim results" in tuned.stderr
        and "may hold secrets: .env" in tuned.stderr
    )

    best = cli.data("best", "line", "--download", tmp_path / "winner", *where)
    assert f"line/{best['name']} on the claim results" in tuned.stdout
    assert (best["parameters"], best["dir"]) == ({"lr": "0.1", "epochs": "5"}, f"results:line/{best['name']}")
    model = pickle.loads((tmp_path / "winner/out/model.pkl").read_bytes())
    assert (model["epoch"], model["starts"]) == (5, 2)
    assert sum((model["slope"] * x - y) ** 2 for x, y in POINTS) == float(best["objectiveValue"])
    assert "epoch 5 val_loss" in (tmp_path / "winner/trial.log").read_text()
    assert json.loads((tmp_path / "winner/trial.json").read_text())["name"] == best["name"]
    assert len(list((results / "line").iterdir())) == 4
    eventually(lambda: len(space.trials.list()) == 4, what="for the download's Trial to go")


def test_a_functions_large_model_comes_back_whole(admin, space, project, tmp_path):
    claim(admin, space, "results", tmp_path / "results", 0o755)
    pieces = 300

    def train(seed):
        with Path("weights.bin").open("wb") as file:
            file.writelines(random.Random(seed + each).randbytes(2**20) for each in range(pieces))
        Path("last.bin").symlink_to(Path("weights.bin").absolute())
        return seed

    options = {"namespace": space.name, "kubeconfig": user(admin, space, tmp_path, "engineer", ROLES)}
    search = watcher.tune(
        "big",
        train,
        space={"seed": [1, 2]},
        maximize="score",
        image=PYTHON_IMAGE,
        outputs="results",
        **options,
    )
    search.wait(timeout=120)

    with (search.download(tmp_path / "winner") / "last.bin").open("rb") as file:
        assert all(file.read(2**20) == random.Random(2 + each).randbytes(2**20) for each in range(pieces))
        assert not file.read()


@pytest.mark.expects_403("get pods/portforward")
def test_a_download_names_the_missing_role_and_leaves_nothing_behind(admin, space, project, tmp_path):
    claim(admin, space, "results", tmp_path / "results", 0o755)
    where = f"--kubeconfig={user(admin, space, tmp_path, 'engineer', ROLES[:2])}", f"--namespace={space.name}"
    script = "open('model', 'w'); print('loss=1')"
    options = ("--minimize=loss", "--trials=1", f"--image={PYTHON_IMAGE}", "--outputs=results")
    cli.run("tune", "e", *options, *where, "--", "python", "-c", script, "{1,2}")

    refused = cli.run("best", "e", "--download", tmp_path / "new" / "winner", *where, code=1)
    assert "the role trial-watcher-downloader" in refused.stderr
    assert not list((tmp_path / "new").iterdir()) and list(tmp_path.glob("results/e/*/model"))
    eventually(lambda: len(space.trials.list()) == 1, what="for the download's Trial to go")
