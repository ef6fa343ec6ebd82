"""Moving over from Katib, by running the commands that `migrate` prints."""

import json
import shlex

import pytest
import yaml

from tests.harness.katib import CONFIG, LOSS, SIDECAR, Installation, migrate, observed
from tests.harness.objects import batch_job, condition, pod_spec, trial
from tests.harness.proxy import Refuse
from tests.harness.service import ROOT, write_kubeconfig
from tests.harness.waiting import eventually
from tests.unit.experiments.builders import algorithm, integer, manifest
from watcher.config.loading import parse_config

CONVERTED = {"unlistedKinds": "refuse", "kinds": ["Job.batch", "MPIJob.kubeflow.org"]}
RUNNING = {"conditions": [{"type": "Running", "status": "True", "reason": "TrialRunning"}]}


@pytest.fixture
def katib(admin, new_space):
    installation = Installation(admin, new_space().name)
    installation.add_controller()
    yield installation
    installation.remove()


def owned_by(owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    return [
        {**reference, "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "controller": True}
    ]


def katibs_experiment(space, name, **spec):
    experiment = manifest(
        [integer("x", 1, 4)], {"trialSpec": batch_job("print('loss=${trialParameters.x}')")}, **spec
    )
    experiment["metadata"] = {"name": name, "finalizers": ["update-prometheus-metrics"]}
    space.experiments.create(experiment)
    return space.experiments.set_status(name, RUNNING, "katib-controller")


def katibs_trial(space, experiment, name, x, status, finalizers=()):
    assignments = [{"name": "x", "value": x}]
    made = trial(
        name, batch_job(), objective=LOSS, parameterAssignments=assignments, primaryContainerName="main"
    )
    made["spec"]["metricsCollector"] = {"collector": {"kind": "StdOut"}}
    made["metadata"] |= {
        "ownerReferences": owned_by(experiment),
        "finalizers": ["clean-metrics-in-db", *finalizers],
    }
    space.trials.create(made)
    return space.trials.set_status(name, status, "katib-controller")


def test_the_printed_commands_hand_an_experiment_over_with_its_history(
    admin, katib, space, start_service, proxy
):
    katib.add_webhooks()
    experiment = katibs_experiment(space, "tune", maxTrialCount=4)
    katibs_experiment(space, "evolve", algorithm=algorithm("enas"))
    metrics = [{"name": "loss", "min": "1", "max": "1", "latest": "1"}]
    done = {"conditions": [{"type": "Succeeded", "status": "True"}], "observation": {"metrics": metrics}}
    katibs_trial(space, experiment, "tune-done", "1", done, ["example.com/keep"])
    in_flight = katibs_trial(space, experiment, "tune-flying", "2", RUNNING)
    job = batch_job()  # as Katib's webhook leaves its pod: the output is in the sidecar's log
    sidecar = pod_spec("print('I1225 06:00:00.000000 14 main.go:139] loss=2')")["containers"][0]
    job["spec"]["template"]["spec"]["containers"].append({**sidecar, "name": SIDECAR})
    space.jobs.create({**job, "metadata": {"name": "tune-flying", "ownerReferences": owned_by(in_flight)}})
    flags = [f"--kubeconfig={admin.cluster.kubeconfig}", f"--namespace={space.name}"]

    service = start_service(through=proxy, ready=False)
    eventually(lambda: f"{katib.namespace}/katib-controller" in service.http("/readyz").data.decode())
    assert service.http("/healthz").status == 200
    refused = migrate(*flags, "--apply")
    assert refused.returncode == 1 and "nothing was changed" in refused.stderr
    found = json.loads(migrate(*flags, "-o", "json").stdout)
    assert found["controllers"] == [
        {"namespace": katib.namespace, "name": "katib-controller", "running": True}
    ]
    assert (len(found["webhooks"]), len(found["finalizers"]), found["config"]) == (2, 4, CONVERTED)
    assert found["trialsInFlight"] == [{"kind": "Trial", "namespace": space.name, "name": "tune-flying"}]
    assert ["enas" in each.get("problem", "") for each in found["experiments"]] == [True, False]
    text = migrate(*flags).stdout
    assert all(command in text for command in found["commands"]) and "enas" in text
    assert proxy.writes() == []

    for command in found["commands"]:
        program, *words = [
            str(ROOT / word) if word.startswith("deploy/crds") or word == "deploy" else word
            for word in shlex.split(command)
        ]
        if program == "kubectl":
            admin.kubectl(*words)
        else:
            assert migrate(*words[1:]).returncode == 0

    eventually(lambda: condition(space.experiments.get("tune"))["type"] == "Succeeded")
    status = space.experiments.get("tune")["status"]
    assert (status["trialsSucceeded"], status["currentOptimalTrial"]["bestTrialName"]) == (4, "tune-done")
    writers = space.experiments.get("tune")["metadata"]["managedFields"]
    assert [each["manager"] for each in writers if each.get("subresource") == "status"] == ["trial-watcher"]
    assert sorted(observed(each)["loss"][0] for each in space.trials.list()) == ["1", "2", "3", "4"]
    assert space.trials.get("tune-done")["metadata"]["finalizers"] == ["example.com/keep"]
    space.trials.patch("tune-done", {"metadata": {"finalizers": None}})
    assert space.experiments.names() == ["evolve", "tune"]
    assert "Nothing is left to do" in migrate(*flags).stdout


def test_a_namesake_of_the_controller_in_a_tenants_namespace_blocks_nothing(katib, start_service):
    assert start_service().http("/readyz").status == 200


def test_a_guard_that_cannot_see_does_not_block(katib, start_service, proxy):
    katib.add_webhooks()
    proxy.fault = lambda seen: Refuse(403) if "/deployments/" in seen.path else None
    service = start_service(through=proxy)
    assert service.logged("cannot tell whether Katib runs; going on")


def test_the_service_stops_when_katib_turns_up(katib, start_service, proxy):
    katib.add_webhooks()
    proxy.fault = lambda seen: Refuse(503) if "/deployments/" in seen.path else None
    service = start_service(through=proxy)
    proxy.fault = lambda seen: None
    assert service.process.wait(30) == 1
    assert "migrate" in service.logged("Katib has started; exiting")[0]["reason"]


def test_the_service_stops_when_katib_takes_hold_of_a_trial(katib, start_service, proxy, space):
    katib.add_webhooks()
    proxy.fault = lambda seen: Refuse(403) if "/deployments/" in seen.path else None
    service = start_service(through=proxy)  # as if Katib had not been there at the start
    proxy.fault = lambda seen: None
    space.trials.add("t", {"apiVersion": "absent.example.com/v1", "kind": "Widget"})
    space.trials.reach("t", "KindNotInstalled")

    space.trials.patch("t", {"metadata": {"finalizers": ["clean-metrics-in-db"]}})

    assert service.process.wait(30) == 1
    space.trials.patch("t", {"metadata": {"finalizers": None}})


@pytest.mark.expects_403("get *", "list *", "patch experiments")
def test_a_user_with_few_rights_learns_what_was_not_seen_or_done(admin, space, tmp_path):
    katibs_experiment(space, "tune")
    user = {"token": admin.viewer_token(space.name)}
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", admin.cluster.server, user, admin.cluster.ca_file)
    done = migrate("--kubeconfig", kubeconfig, "-n", space.name, "--apply")
    space.experiments.patch("tune", {"metadata": {"finalizers": None}})
    assert done.returncode == 1 and f"Experiment {space.name}/tune" in done.stderr
    assert "Unknown: configmaps kubeflow/katib-config" in done.stdout


@pytest.mark.parametrize(
    "text", [CONFIG, json.dumps({"kind": "ConfigMap", "data": {"katib-config.yaml": CONFIG}})]
)
def test_a_katib_config_is_converted_without_a_cluster(text):
    converted = migrate("--katib-config=-", stdin=text).stdout
    assert yaml.safe_load(converted) == CONVERTED
    assert len(parse_config(converted.encode()).kinds) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[", "not one YAML"),
        ("kind: Job", "neither"),
        (CONFIG.replace("Job.v1.batch", "a b"), "trialResources[0]"),
    ],
)
def test_a_file_that_is_no_katib_config_is_refused(text, expected):
    done = migrate("--katib-config=-", stdin=text)
    assert done.returncode == 1 and expected in done.stderr and "Traceback" not in done.stderr
