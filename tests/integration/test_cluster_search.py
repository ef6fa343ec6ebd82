"""`tune --code` and `--outputs` against the API server. `make e2e` has the same road on a real kubelet."""

import json
import os
import shlex

import pytest
import yaml

import watcher
from tests.harness import cli
from tests.harness.objects import message
from tests.harness.service import write_kubeconfig
from tests.harness.waiting import eventually
from watcher.client.errors import SearchFailedError

TRAIN = """
import json, os, pathlib, sys
from helper import FACTOR
given = dict(zip(sys.argv[1::2], map(float, sys.argv[2::2])))
parent = os.environ.get("TRIAL_PARENT_DIR")
earlier = float(pathlib.Path(parent, "model").read_text()) if parent else 0
score = earlier + given["--x"] * FACTOR + json.load(open("config.json"))["bonus"]
pathlib.Path("model").write_text(str(score))
print(f"score={score}")
"""


@pytest.fixture
def service(start_service):
    return start_service(arguments=["--relay-image=relay:1"])


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    for name, text in {"train.py": TRAIN, "helper.py": "FACTOR = 10", "config.json": '{"bonus": 0}'}.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def secrets(space):
    return space.of("v1", "secrets")


def claim(space, name, mode="ReadWriteMany"):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    space.of("v1", "persistentvolumeclaims").create({"metadata": {"name": name}, "spec": spec})


def tune(where, options, words="--x {1,2}", **more):
    line = f"tune e --maximize score --image none {options} {shlex.join(where)} -- python train.py {words}"
    return cli.run(*shlex.split(line), **more)


def scores(space, name="e"):
    trials = space.trials.list(f"katib.kubeflow.org/experiment={name}")
    return sorted(
        float(each["status"]["objectiveValue"]) for each in trials if "objectiveValue" in each["status"]
    )


def test_the_code_is_stored_once_goes_with_its_experiment_and_a_rerun_keeps_its_own(
    service, space, where, project, secrets
):
    (project / "vocabulary.bin").write_bytes(os.urandom(3 * 2**19))  # so that it takes two Secrets
    tuned = tune(where, "--code . --algorithm grid --set-in config.json bonus={0,1}", "--x {1,2}")
    assert scores(space) == [10, 11, 20, 21]
    assert tuned.stderr.count("go with their pods") == 1
    uid = space.experiments.get("e")["metadata"]["uid"]
    assert [
        (each["immutable"], each["metadata"]["ownerReferences"][0]["uid"]) for each in secrets.list()
    ] == [(True, uid)] * 2
    assert "has no --outputs" in cli.run("best", "e", "--download=new", *where, code=1).stderr

    (project / "helper.py").write_text("FACTOR = -1")
    cli.run("rerun", "e", "--best", "--set", "x=3", *where)
    cli.run("delete", "e", *where)
    (rerun,) = space.experiments.names()
    eventually(lambda: [name.startswith(rerun) for name in secrets.names()] == [True] * 2)
    assert scores(space, rerun) == [31]


def test_retry_and_continue_send_the_code_anew_and_extend_does_not(service, space, where, project, secrets):
    (project / "helper.py").write_text("FACTOR = oops")
    tune(where, "--code . --trials 1 --env A=1", "--x {1..9}", code=3)

    (project / "helper.py").write_text("FACTOR = 1")
    cli.run("retry", "e", "--failed", *where)
    cli.run("status", "e", "--watch", *where)
    (project / "helper.py").write_text("FACTOR = 100")
    assert "has changed since" in cli.run("extend", "e", "--trials=1", *where).stderr
    cli.run("status", "e", "--watch", *where)
    assert len(scores(space)) == 2 and max(scores(space)) < 10

    for _ in range(2):
        tune(where, "--continue --trials 1 --env B=2", "--x {1..9}")
    assert min(scores(space)[2:]) >= 100 and len(secrets.list()) == 3
    assert len(cli.data("status", "e", *where)["earlierCode"]) == 2
    assert '"name": "A"' in json.dumps(space.experiments.get("e")["spec"])


def test_a_printed_search_gets_its_code_from_apply_and_only_in_its_own_folder(
    service, space, where, project, secrets, tmp_path
):
    printed = tune(where, "--code . --dry-run").stdout
    for _ in range(2):
        cli.run("apply", "-", *where, stdin=printed)
    assert scores(space) == [10, 20] and len(secrets.list()) == 1

    (tmp_path / "private").mkdir()
    foreign = tune(where, "--code ../private --dry-run").stdout
    assert "apply it in that folder" in cli.run("apply", "-", *where, stdin=foreign, code=2).stderr

    manifest = yaml.safe_load(printed) | {"metadata": {"name": "by-kubectl"}}
    space.experiments.create(manifest)
    eventually(lambda: "trial-watcher apply" in message(space.experiments.get("by-kubectl")))


def test_a_member_of_a_population_finds_its_parent_on_the_claim(service, space, where, cluster):
    claim(space, "results", "ReadWriteOnce")
    settings = "--algorithm-setting n_population=2 --algorithm-setting truncation_threshold=0.5"
    tuned = tune(where, f"--code . --outputs results --algorithm pbt {settings} --trials 4", "--x {1.0..1.1}")

    assert [each // 10 for each in scores(space)] == [1, 1, 2, 2]
    assert "Only one node can mount the claim results" in tuned.stderr and "go with" not in tuned.stderr
    best = cli.data("best", "e", *where)
    assert best["dir"] == f"results:e/{best['name']}"
    (model,) = cluster.directory.glob(f"**/{space.name}/results/e/{best['name']}/model")
    assert model.read_text() == best["objectiveValue"]
    assert f"score={best['objectiveValue']}" in cli.run("logs", best["name"], *where).stdout


def test_all_that_is_missing_is_named_before_anything_is_made(space, where, secrets):
    claim(space, "results")
    refused = tune(where, "--code . --outputs result --secret token --volume sets:/data", code=1).stderr
    assert "no Secret 'token'" in refused and "no PersistentVolumeClaim 'sets'" in refused
    assert "'result' (did you mean results?)" in refused
    assert not space.experiments.list() and not secrets.list()


@pytest.mark.expects_403("create secrets")
def test_a_missing_right_is_named_with_its_role_and_replaces_nothing(admin, space, where, tmp_path):
    def login(name, *roles):
        token = admin.user_token(space.name, name, "view", "trial-watcher-editor", *roles)
        kubeconfig = write_kubeconfig(
            tmp_path / name, admin.cluster.server, {"token": token}, admin.cluster.ca_file
        )
        return f"--kubeconfig={kubeconfig}", where[1]

    tune(login("whole", "trial-watcher-uploader"), "--code . --detach")
    uid = space.experiments.get("e")["metadata"]["uid"]
    refused = tune(login("part"), "--code . --detach --replace", code=1).stderr
    assert "which the role trial-watcher-uploader has" in refused
    assert space.experiments.get("e")["metadata"]["uid"] == uid


def test_the_pods_pass_pod_security_where_a_namespace_enforces_it(admin, service, space, where):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.namespaces.patch(space.name, {"metadata": {"labels": level}})
    claim(space, "results")
    tune(where, "--code . --outputs results --memory 1Gi --max-time 60s")
    assert scores(space) == [10, 20]


def test_a_function_travels_with_its_modules_and_names_another_python(
    service, space, cluster, where, project, monkeypatch
):
    def train(x):
        from helper import FACTOR

        yield {"score": x * FACTOR + 0.1}

    options = {"space": {"x": [1, 2]}, "maximize": "score", "image": "none", "code": project}
    options |= {"kubeconfig": cluster.kubeconfig, "namespace": space.name}
    (project / "helper.py").write_text("FACTOR = None")
    with pytest.raises(SearchFailedError, match="TypeError"):
        (search := watcher.tune("e", train, **options)).wait()
    (project / "helper.py").write_text("FACTOR = 10")
    cli.run("retry", "e", "--failed", *where)
    search.wait()
    assert (search.best.parameters, search.best.value) == ({"x": 2}, 20.1)

    monkeypatch.setattr("watcher.client.tune.function.PYTHON", "3.99")
    with pytest.raises(SearchFailedError, match=r"use an image with Python 3\.99"):
        watcher.tune("newer", train, **options).wait()


def test_an_exported_search_teaches_the_next_one(service, space, where, tmp_path):
    tune(where, "--code . --trials 1", "--x {0.0..1.0}")
    exported = json.loads(cli.run("report", "e", "-o", "json", *where).stdout)
    (trial,) = exported["trials"]
    exported["trials"] = [
        trial | {"parameters": {"x": str(x / 10)}, "result": {"metrics": {"score": str(-abs(x - 8))}}}
        for x in range(12)
    ]
    (tmp_path / "local.json").write_text(json.dumps(exported))

    options = f"--code . --trials 1 --seed 0 --replace --warm-start {tmp_path}/local.json"
    tune(where, options, "--x {0.0..1.0}")

    assert 0.7 < float(cli.data("best", "e", *where)["parameters"]["x"]) < 0.9
    assert "11 earlier results are used, and 1 outside" in message(space.experiments.get("e"))
