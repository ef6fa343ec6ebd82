"""The Push collector with the real SDKs, and on the local cluster. tests/e2e has it in real pods."""

import json
import socket
import subprocess

import pytest

from tests.harness.katib import LOSS
from tests.harness.objects import batch_job, pod, pod_spec
from tests.harness.receiver import Receiver
from tests.harness.training import history, owned_by, wait_for_phase
from tests.sdk.environment import FOLDER, sdk_python
from watcher.api.collectors import RELAY_CONTAINER
from watcher.relay import CALLS_DROPPED, STEP_KEY, TRAINER_PORT
from watcher.trials.push_routing import route_to_relay

PUSH = {"collector": {"kind": "Push"}}


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize("no_proxy", [None, "", "*"])
def test_both_sdks_report_with_the_variables_that_a_container_gets(tmp_path, closed_port, no_proxy):
    proxy = f"http://127.0.0.1:{closed_port}"
    given = {} if no_proxy is None else {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": no_proxy}
    container = {"env": [{"name": name, "value": value} for name, value in given.items()]}
    route_to_relay({"spec": {"containers": [container]}})
    (tmp_path / "namespace").write_text("default")

    with Receiver(tmp_path, "--metric=loss", "--step-metric=epoch") as relay:
        env = {"KATIB_TRIAL_NAME": "t"}
        for entry in container["env"]:  # the port and the volume are elsewhere in this test
            value = entry["value"].replace(f":{TRAINER_PORT}/", f":{relay.trainer_port}/")
            env[entry["name"]] = value.replace(container["volumeMounts"][0]["mountPath"], str(tmp_path))
        command = [sdk_python(), "-P", FOLDER / "push_metrics.py", f"127.0.0.1:{relay.katib_port}"]
        subprocess.run(command, env=env, check=True, timeout=200)
        relay.stop()

    steps = [("0.5", "0"), ("tensor(0.3000)", "1"), ("nan", "2"), ("0.25", "40")]
    *katibs, trainers = [{"loss": loss, STEP_KEY: step} for loss, step in steps]
    assert relay.steps() == [*katibs, json.loads(CALLS_DROPPED), trainers]
    assert relay.complaints() == []


@pytest.mark.parametrize(("drops_calls", "expected"), [(True, [0.9, 0.2, 0.5]), (False, [0.5])])
def test_the_jobs_own_log_counts_if_its_sdk_drops_calls(start_service, space, widgets, drops_calls, expected):
    """The pod is made by hand, since the local node refuses a real receiver."""
    start_service(
        f"kinds: [{{kind: {widgets.kind}, podTemplates: [spec.template]}}]",
        arguments=["--relay-image=relay:1"],
    )
    job = widgets.template(template={"spec": pod_spec()})
    space.trials.add("t", job, objective=LOSS, metricsCollector=PUSH)
    made = widgets.wait("t")
    spec = pod_spec("for loss in (0.9, 0.2, 0.5): print({'loss': loss})")
    relayed = [CALLS_DROPPED.decode()] * drops_calls + ['{"loss": "0.5"}']
    spec["containers"].append(
        {"name": RELAY_CONTAINER, "image": "none", "command": ["printf", "%s\\n", *relayed]}
    )
    metadata = {"name": "p", "labels": made["spec"]["template"]["metadata"]["labels"]}
    space.pods.create(
        {"metadata": metadata | {"ownerReferences": owned_by(made)["ownerReferences"]}, "spec": spec}
    )
    wait_for_phase(space, "p")
    widgets.finish("t")

    assert history(space.trials.reach("t", "TrialSucceeded")) == expected


def test_the_local_node_fails_the_pod_before_anything_runs(start_service, space, tmp_path):
    start_service(arguments=["--relay-image=relay:1"])
    script = f"open({str(tmp_path / 'ran')!r}, 'w')"
    for name, job in (("job", batch_job(script, backoffLimit=6)), ("pod", pod(script))):
        space.trials.add(name, job, objective=LOSS, metricsCollector=PUSH)

    space.trials.reach("pod", "TrialFailed", "the local cluster does not have; use the StdOut collector")
    space.trials.reach("job", "TrialRunning", "PushCollectorNeedsRealCluster")  # while the Job retries
    assert not (tmp_path / "ran").exists()


def test_without_a_relay_image_the_trial_names_the_option(service, space):
    space.trials.add("t", batch_job(), objective=LOSS, metricsCollector=PUSH)
    space.trials.reach("t", "JobNotCreated", "start the controller with --relay-image")


def test_the_nodes_network_is_refused_before_any_job(service, space):
    space.trials.add("t", pod(hostNetwork=True), objective=LOSS, metricsCollector=PUSH)
    space.trials.reach("t", "InvalidSpec", "remove hostNetwork")
    assert space.pods.names() == []
