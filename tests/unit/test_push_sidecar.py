"""What the Push collector adds to a job's pod templates, and which templates it refuses."""

import pytest

from tests.harness.katib import SIDECAR
from tests.harness.objects import pod_spec
from tests.unit.test_sidecar import injected, pod_of
from watcher.api.errors import InvalidSpecError
from watcher.api.objective import Objective
from watcher.local.node.environment import declared_variables

PUSH = {"collector": {"kind": "Push"}}
HOSTS = [f"katib-db-manager.kubeflow{suffix}" for suffix in ("", ".svc", ".svc.cluster.local")]
OURS = ",".join([*HOSTS, "127.0.0.1"])
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
URL = "KUBEFLOW_TRAINER_SERVER_URL"


def pytorch_job(**specs):
    replicas = {role: {"template": {"spec": spec}} for role, spec in specs.items()}
    return {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "spec": {"pytorchReplicaSpecs": replicas}}


def variables(container):
    """As a kubelet works them out, in a pod named `p`."""
    names = [entry["name"] for entry in container["env"]]
    assert len(names) == len(set(names)), "an apply refuses a name that repeats"
    return declared_variables({"metadata": {"name": "p"}}, container)


@pytest.mark.parametrize(("step", "options"), [("", []), ("$(epoch)", ["--step-metric=$$(epoch)"])])
def test_the_relay_gets_the_names_and_starts_first(step, options):
    objective = Objective("minimize", "loss", additional_metric_names=("-a b", "loss"), step_metric_name=step)
    relay, fetch = pod_of(PUSH, objective=objective, initContainers=[{"name": "fetch"}])["initContainers"]
    push, ready, *names = relay["args"]
    assert (push, names) == ("--push", ["--metric=loss", "--metric=-a b", *options])
    ready_file = ready.removeprefix("--ready-file=")
    assert ready_file in relay["startupProbe"]["exec"]["command"][-1]
    assert ready_file.startswith(relay["volumeMounts"][0]["mountPath"])
    assert URL in variables(fetch)


def test_every_template_gets_it_even_one_without_the_primary_container():
    master, worker = pod_spec(), pod_spec(containers=[{"name": "other"}])
    injected(pytorch_job(Master=master, Worker=worker), PUSH, container="main")
    for spec in (master, worker):
        assert [each["name"] for each in spec["initContainers"]] == [SIDECAR]
        assert variables(spec["containers"][0])[URL].startswith("http://127.0.0.1:")


def test_the_templates_own_aliases_and_variables_stay():
    aliases = [{"ip": "127.0.0.1", "hostnames": ["own"]}]
    pod = pod_of(PUSH, {"env": [{"name": URL, "value": "own"}]}, hostAliases=aliases)
    assert pod["hostAliases"] == [
        {"ip": "127.0.0.1", "hostnames": ["own", *HOSTS]},
        {"ip": "::1", "hostnames": HOSTS},
    ]
    assert variables(pod["containers"][0])[URL] == "own"


@pytest.mark.parametrize(
    ("automount", "own_mount", "expected"),
    [
        (None, "/data", False),
        (True, "/data", False),
        (False, "/data", True),
        (False, f"{ACCOUNT}/", False),
        (False, f"{ACCOUNT}/token", False),
    ],
)
def test_the_namespace_file_is_mounted_only_where_no_token_is(automount, own_mount, expected):
    container = {"volumeMounts": [{"name": "own", "mountPath": own_mount}]}
    pod = pod_of(PUSH, container, automountServiceAccountToken=automount)
    assert (ACCOUNT in [mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]]) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"no_proxy": "a"}, {"no_proxy": "a"}),
        ({"https_proxy": "x"}, {"no_proxy": OURS}),
        ({"HTTP_PROXY": "x", "no_proxy": "a"}, {"no_proxy": f"a,{OURS}"}),
        ({"http_proxy": "x", "no_proxy": "*"}, {"no_proxy": "*", "no_grpc_proxy": OURS}),
        ({"http_proxy": "x", "NO_PROXY": "a"}, {"no_proxy": f"a,{OURS}", "NO_PROXY": f"a,{OURS}"}),
        ({"grpc_proxy": "x", "no_grpc_proxy": ""}, {"no_proxy": OURS, "no_grpc_proxy": OURS}),
        ({"https_proxy": "x", "no_proxy": None}, {"no_proxy": f"p,{OURS}"}),
    ],
)
def test_our_names_join_the_exclusions_of_a_proxy(given, expected):
    """None stands for a value that only the kubelet knows."""
    from_pod = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    env = [{"name": name, **(from_pod if text is None else {"value": text})} for name, text in given.items()]
    found = variables(pod_of(PUSH, {"env": env})["containers"][0])
    assert {name: value for name, value in found.items() if name.lower().startswith("no_")} == expected


def test_exclusions_that_may_come_by_env_from_are_kept():
    container = {"env": [{"name": "https_proxy", "value": "x"}], "envFrom": [{"configMapRef": {"name": "c"}}]}
    last = pod_of(PUSH, container)["containers"][0]["env"][-1]
    assert last == {"name": "no_proxy", "value": f"$(no_proxy),$(NO_PROXY),{OURS}"}


@pytest.mark.parametrize(
    ("worker", "expected"),
    [
        ({"hostNetwork": True}, "remove hostNetwork"),
        ({"hostAliases": [{"ip": "10.0.0.1", "hostnames": HOSTS[:1]}]}, "remove that name"),
        ({"containers": [{"name": "main", "ports": [{"containerPort": 6789}]}]}, "port 6789"),
        ({"initContainers": [{"name": SIDECAR}]}, "rename yours"),
    ],
)
def test_any_template_whose_calls_could_go_astray_is_refused(worker, expected):
    with pytest.raises(InvalidSpecError, match=f"the Push collector .*{expected}"):
        injected(pytorch_job(Master=pod_spec(), Worker=pod_spec(**worker)), PUSH)


def test_a_train_job_is_told_that_it_needs_no_collector():
    with pytest.raises(
        InvalidSpecError, match=r"no pod template .* status\.trainerStatus\.metrics is read with no"
    ):
        injected({"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "spec": {}}, PUSH)


def test_fields_of_the_wrong_shape_are_left_for_the_server_to_refuse():
    pod = pod_of(PUSH, {"env": "x", "volumeMounts": 1}, hostAliases={}, volumes="x")
    (main,) = pod["containers"]
    assert (main["env"], main["volumeMounts"], pod["hostAliases"], pod["volumes"]) == ("x", 1, {}, "x")
