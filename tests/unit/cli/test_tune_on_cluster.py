"""The pods that `tune` describes for a cluster, as the controller then makes them."""

import json
import shlex

import pytest
import yaml

from tests.harness.cli import data, run
from tests.harness.objects import batch_job
from tests.unit.cli.test_tune import spec_of
from watcher.api import fields
from watcher.kinds.primary import pods_in

COMMAND = "python train.py --lr {1..9}"
USUAL = "--maximize acc --image trainer:1"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("depth: 1")
    monkeypatch.chdir(tmp_path)


def pods_of(options, command=COMMAND, template=None):
    given = shlex.split(f"{USUAL} {options}" + " --template -" * bool(template))
    printed = run("tune", "e", "--dry-run", *given, "--", *shlex.split(command), stdin=json.dumps(template))
    (job,) = data("check", "-", "--render", stdin=printed.stdout)["rendered"]
    return [each["spec"] for each in pods_in(job)]


def mounts_of(container):
    return {each["mountPath"]: each for each in container.get("volumeMounts", [])}


def pod(name="main"):
    return {"spec": {"containers": [{"name": name, "image": "x"}, {"name": "other", "image": "y"}]}}


def job(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "spec": spec}


LAUNCHER = {"spec": {"containers": [{"name": "main", "image": "x", "command": ["mpirun", "{command}"]}]}}
RAY = {"headGroupSpec": {"template": pod()}, "workerGroupSpecs": [{"template": pod()}]}
MARKED_JOB = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": LAUNCHER}}
TEMPLATES = [
    job(
        "kubeflow.org/v1",
        "PyTorchJob",
        pytorchReplicaSpecs={role: {"template": pod("pytorch")} for role in ("Master", "Worker")},
    ),
    job(
        "kubeflow.org/v2beta1",
        "MPIJob",
        mpiReplicaSpecs={"Launcher": {"template": LAUNCHER}, "Worker": {"template": pod()}},
    ),
    job("ray.io/v1", "RayJob", entrypoint="{command}", rayClusterSpec=RAY),
    job("ray.io/v1", "RayJob", entrypoint="{command}", rayClusterSpec=RAY, submissionMode="SidecarMode"),
    job("workload.codeflare.dev/v1beta2", "AppWrapper", components=[{"template": MARKED_JOB}] * 2),
    job("example.com/v1", "Widget", leader=LAUNCHER, followers={"template": pod()}),
]


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda each: each["kind"])
def test_every_replica_of_any_kind_gets_the_folder_and_the_inputs(template):
    options = "--code . --outputs results --volume sets:/data --secret token --env A=1"
    options += " --set-in config.yaml depth={1..3}"
    pods = pods_of(options, template=template)

    assert len(pods) == 2
    for each in pods:
        main, *others = each["containers"]
        (preparer,) = each["initContainers"]
        variables = {entry["name"]: entry["value"] for entry in main["env"]}
        assert (main["workingDir"], variables["TRIAL_DIR"], variables["A"]) == ("/trial", "/trial", "1")
        assert main["envFrom"] == [{"secretRef": {"name": "token"}}]
        assert mounts_of(main).keys() == {"/trial", "/data"} and not any(map(mounts_of, others))
        assert mounts_of(preparer)["/trial"] == mounts_of(main)["/trial"]
        assert mounts_of(main)["/trial"]["subPath"].startswith("e/e-")
        assert "TRIAL_WATCHER_SET_1" in fields.find_all(preparer, "env.*.name")
        assert sorted(fields.find_all(each, "volumes.*.persistentVolumeClaim.claimName")) == [
            "results",
            "sets",
        ]


def test_one_claim_for_data_and_outputs_is_one_volume_that_can_be_written():
    (spec,) = pods_of("--code . --outputs home --volume home:data:ro")
    assert [each["persistentVolumeClaim"] for each in spec["volumes"]] == [{"claimName": "home"}]
    assert mounts_of(spec["containers"][0])["/trial/data"]["readOnly"]


def test_a_claim_that_the_template_only_reads_can_take_the_outputs():
    given = (template := batch_job())["spec"]["template"]["spec"]
    given["volumes"] = [{"name": "own", "persistentVolumeClaim": {"claimName": "home", "readOnly": True}}]
    given["containers"][0]["volumeMounts"] = [{"name": "own", "mountPath": "/data"}]
    (spec,) = pods_of("--code . --outputs home", template=template)
    assert spec["volumes"] == [{"name": "own", "persistentVolumeClaim": {"claimName": "home"}}]
    mounts = mounts_of(spec["containers"][0])
    assert (mounts["/data"].get("readOnly"), mounts["/trial"].get("readOnly")) == (True, None)


@pytest.mark.parametrize(
    ("options", "is_given"), [("", False), ("--cpus 2", False), ("--gpus 1", True), ("--memory 1Gi", True)]
)
def test_a_job_with_gpus_or_a_memory_limit_gets_shared_memory(options, is_given):
    (spec,) = pods_of(options)
    assert ("/dev/shm" in mounts_of(spec["containers"][0])) == is_given
    assert list(fields.find_all(spec, "volumes.*.emptyDir")) == [{"medium": "Memory"}] * is_given


def test_a_templates_own_shared_memory_and_user_stay():
    template = batch_job()
    given = template["spec"]["template"]["spec"]
    given |= {"securityContext": {"runAsUser": 7}, "volumes": [{"name": "own", "emptyDir": {}}]}
    given["containers"][0]["volumeMounts"] = [{"name": "own", "mountPath": "/dev/shm/"}]
    (spec,) = pods_of("--gpus 1 --code . --outputs results", template=template)
    assert mounts_of(spec["containers"][0]).keys() == {"/dev/shm/", "/trial"}
    context = spec["initContainers"][0]["securityContext"]
    assert (context["runAsUser"], context["capabilities"]) == (7, {"drop": ["ALL"]})


def test_a_command_that_names_the_folder_keeps_the_images_working_directory():
    (spec,) = pods_of("--outputs results", COMMAND + " --out {trial.dir}/model")
    main = spec["containers"][0]
    assert "workingDir" not in main and main["command"][-1] == "$(TRIAL_DIR)/model"


def test_a_relative_file_of_metrics_is_read_in_the_trials_folder():
    (spec,) = pods_of("--code . --outputs results --metrics-from logs/metrics.csv")
    relay = spec["initContainers"][0]
    assert relay["args"][0] == "--file=$(TRIAL_DIR)/logs/metrics.csv"
    assert relay["volumeMounts"] == [mounts_of(spec["containers"][0])["/trial"] | {"readOnly": True}]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--code train.py", "'train.py' is no folder"),
        ("--outputs results", "where there is no train.py: add --code ."),
        ("--code . --outputs results:/out", "takes the name of a claim"),
        ("--volume /home/me/data:/data", "takes the name of a claim"),
        ("--volume sets", "must be CLAIM:PATH"),
        ("--volume sets:data", "is relative: add --code"),
        ("--code . --volume sets:.", "needs a folder of its own"),
        ("--volume a:/data --volume b:/data/", "two volumes would be at /data"),
        ("--secret HF_TOKEN=abc", "takes the name of a Secret"),
        ("--env HF_TOKEN", "Give a token through --secret"),
        ("--env LR={1..9}", "start the command with: env 'LR={1..9}'"),
        ("--set-in config.yaml depth={1..3}", "use --code"),
        ("--metrics-from log.csv", "needs --code, or an absolute path"),
        ("--code . --local", "cannot heed --image or --code"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(options, said):
    words = shlex.split(f"tune e --dry-run {USUAL} {options} -- {COMMAND}")
    refused = run(*words, code=2).stderr
    assert said in refused and "abc" not in refused


def test_a_kind_without_pod_templates_cannot_take_code():
    template = job("trainer.kubeflow.org/v1alpha1", "TrainJob", trainer={"command": ["{command}"]})
    words = shlex.split(f"tune e --dry-run --maximize acc --code . --template - -- {COMMAND}")
    assert "TrainJob has no pod template" in run(*words, code=2, stdin=yaml.safe_dump(template)).stderr


def export(results, goal="maximize"):
    trials = [
        {"parameters": {"lr": lr}, "result": value and {"metrics": {"acc": value}}} for lr, value in results
    ]
    return json.dumps({"experiment": {"objective": {"type": goal, "metric": "acc"}}, "trials": trials})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_gives_its_results_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a.json").write_text(export([("1", "0.5"), ("2", None), ("3", "nan")]), encoding)
    spec = spec_of(COMMAND, *USUAL.split(), "--warm-start=a.json", "--warm-start=old")
    result = {"parameters": {"lr": "1"}, "metrics": {"acc": "0.5"}}
    assert spec["warmStart"] == {"experiments": ["old"], "results": [result]}


def test_a_long_export_is_thinned_and_keeps_its_best(tmp_path):
    (tmp_path / "a.json").write_text(export(("1", str(each)) for each in range(1, 1201)))
    results = spec_of(COMMAND, *USUAL.split(), "--warm-start=a.json")["warmStart"]["results"]
    assert (len(results), results[0]["metrics"], results[-1]["metrics"]) == (
        500,
        {"acc": "1200"},
        {"acc": "3"},
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "No such file"),
        ("name,state", "is not a search's export"),
        ('{"name": "e"}', "make one with `report"),
        (export([("1", "0.5")], "minimize"), "would minimize acc"),
        (export([("1", "0.5")]).replace("acc", "val_acc"), "has no result with acc"),
        (export([("100", "0.5")]), "would teach nothing"),
    ],
)
def test_an_export_that_cannot_teach_is_refused(tmp_path, text, said):
    if text:
        (tmp_path / "a.json").write_text(text)
    assert (
        said in run(*shlex.split(f"tune e --dry-run {USUAL} --warm-start a.json -- {COMMAND}"), code=2).stderr
    )
