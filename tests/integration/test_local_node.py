"""The local node, seen through the API server."""

import json
import os
import re
import subprocess
import sys
from urllib.error import HTTPError, URLError

import pytest

from tests.integration.local_api import PODS, Api, eventually, is_alive, python, shell
from watcher.local.cluster import LocalCluster
from watcher.local.node import LOG_MAX_BYTES_ANNOTATION

HOLD = {"finalizers": ["example.com/hold"]}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("local")) as cluster:
        yield cluster
        cluster.check()


@pytest.fixture(scope="module")
def api(local):
    return Api.of(local)


def until(path):
    return f"until [ -e {path} ]; do sleep 0.02; done"


def ended(status, index=0, key="containerStatuses"):
    return status[key][index]["state"]["terminated"]


def refusal(call):
    with pytest.raises(HTTPError) as caught:
        call()
    with caught.value as response:
        return response.code, json.load(response)["message"]


def test_a_job_runs_and_its_pod_is_collected_with_it(api, local):
    jobs = "/apis/batch/v1/namespaces/default/jobs"
    pod = {"restartPolicy": "Never", "containers": [python("import sys; print(sys.prefix)")]}
    api.call("POST", jobs, {"metadata": {"name": "job"}, "spec": {"template": {"spec": pod}}})
    eventually(lambda: api.call("GET", f"{jobs}/job")["status"].get("succeeded"))
    command = [local.kubectl, "--kubeconfig", local.kubeconfig, "--cache-dir", local.directory / "cache"]
    assert subprocess.check_output([*command, "logs", "job/job"], text=True) == f"{sys.prefix}\n"
    api.call("DELETE", f"{jobs}/job", {"propagationPolicy": "Background"})
    eventually(lambda: not api.call("GET", PODS, labelSelector="job-name=job")["items"])


def test_each_container_reports_its_own_end(api):
    api.create_pod(
        "ends",
        shell("true", "a"),
        shell("exit 3", "b"),
        shell("kill -9 $$$$", "c"),
        {"name": "d", "image": "none", "command": ["no-such-program"]},
        {"name": "e", "image": "none", "args": ["true"]},
        shell("true", "f", workingDir="/no/such/folder"),
    )
    status = api.finished("ends")
    ends = [ended(status, index) for index in range(6)]
    assert status["phase"] == "Failed"
    assert [(end["exitCode"], end["reason"]) for end in ends] == [
        (0, "Completed"),
        (3, "Error"),
        (137, "Error"),
        *[(128, "StartError")] * 3,
    ]
    for end, cause in zip(ends[3:], ["no-such-program", "`command`", "/no/such/folder"], strict=True):
        assert cause in end["message"]
    assert len({end["containerID"] for end in ends}) == 6
    assert status["startTime"] <= ends[0]["startedAt"] <= ends[0]["finishedAt"]


def test_the_environment_is_the_specs_and_not_the_users(api, tmp_path):
    env = [
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        {"name": "TEXT", "value": "$(POD) on $(NODE) '🙂'"},
    ]
    container = python("import json, os, sys; print(json.dumps([sys.argv[1:], os.getcwd(), [*os.environ]]))")
    container["args"] += ["$(TEXT)", "$$(POD)"]
    api.create_pod("env", container | {"env": env, "workingDir": str(tmp_path)})
    api.finished("env")
    arguments, directory, names = json.loads(api.log("env"))
    assert arguments == ["env on local '🙂'", "$(POD)"]
    assert directory == str(tmp_path)
    assert set(names) & set(os.environ) <= {"PATH", "HOME", "HOSTNAME", "LANG", "PYTHONUNBUFFERED"}


def test_init_containers_run_in_order_and_sidecars_end_last(api, tmp_path):
    trace = tmp_path / "trace"
    sidecar = f"trap 'echo sidecar >> {trace}; exit 0' TERM; touch up; while :; do sleep 0.02; done"
    init = [
        shell(f"echo first >> {trace}", "first"),
        shell(sidecar, "sidecar", restartPolicy="Always"),
        shell(f"{until('up')}; echo second >> {trace}", "second"),
    ]
    api.create_pod("order", shell(f"echo main >> {trace}"), initContainers=init)
    status = api.finished("order")
    assert status["phase"] == "Succeeded"
    assert trace.read_text().split() == ["first", "second", "main", "sidecar"]
    assert ended(status, 1, "initContainerStatuses")["exitCode"] == 0


def test_a_failed_init_container_fails_the_pod(api):
    api.create_pod("bad-init", shell("true"), initContainers=[shell("exit 1", "init")])
    assert api.finished("bad-init")["phase"] == "Failed"
    assert refusal(lambda: api.log("bad-init", container="main")) == (
        400,
        'container "main" in pod "bad-init" is waiting to start: PodInitializing',
    )


def test_on_failure_restarts_and_keeps_the_previous_log(api):
    script = "if [ -e tried ]; then echo second; else touch tried; echo first; exit 7; fi"
    api.create_pod("retry", shell(script), restartPolicy="OnFailure")
    status = api.finished("retry")
    (container,) = status["containerStatuses"]
    assert (status["phase"], container["restartCount"]) == ("Succeeded", 1)
    assert container["lastState"]["terminated"]["exitCode"] == 7
    assert container["lastState"]["terminated"]["containerID"] != container["containerID"]
    assert (api.log("retry", previous="true"), api.log("retry")) == (b"first\n", b"second\n")


def test_always_restarts_after_success_until_deleted(api):
    api.create_pod("always", shell("true"), restartPolicy="Always")
    status = api.wait_for(
        "always", lambda status: status.get("containerStatuses", [{}])[0].get("restartCount")
    )
    assert status["phase"] == "Running"
    api.call("DELETE", f"{PODS}/always")
    eventually(lambda: api.is_gone("always"))


@pytest.mark.parametrize(
    ("handler", "grace", "code"), [("'exit 5'", 600, 5), ("-", 600, 143), ("''", 1, 137)]
)
def test_deletion_is_graceful(api, handler, grace, code):
    name = f"delete-{code}"
    script = f"trap {handler} TERM; echo up; while :; do sleep 0.02; done"
    api.create_pod(name, shell(script), metadata=HOLD, terminationGracePeriodSeconds=600)
    api.first_line(name)
    api.call("DELETE", f"{PODS}/{name}")
    api.call("DELETE", f"{PODS}/{name}", {"gracePeriodSeconds": grace})
    assert ended(api.finished(name))["exitCode"] == code
    api.call("PATCH", f"{PODS}/{name}", {"metadata": {"finalizers": None}})
    eventually(lambda: api.is_gone(name))


def test_a_forced_delete_kills_at_once_and_frees_the_name(api):
    api.create_pod("forced", shell("trap '' TERM; echo $$$$; exec sleep 600"))
    pid = int(api.first_line("forced"))
    api.call("DELETE", f"{PODS}/forced", {"gracePeriodSeconds": 0})
    api.create_pod("forced", shell("echo namesake"))
    eventually(lambda: not is_alive(pid), timeout=20)
    assert api.finished("forced")["phase"] == "Succeeded"
    assert api.log("forced") == b"namesake\n"


def test_children_die_with_their_container(api):
    script = (
        "import subprocess\n"
        "for leave in (False, True): print(subprocess.Popen(['sleep', '600'], start_new_session=leave).pid)"
    )
    api.create_pod("children", python(script))
    assert api.finished("children")["phase"] == "Succeeded"
    assert [is_alive(int(pid)) for pid in api.log("children").split()] == [False, False]


def test_a_pods_deadline_ends_it(api):
    api.create_pod("deadline", shell("sleep 600"), activeDeadlineSeconds=1)
    status = api.finished("deadline")
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")


def test_unsupported_env_waits_with_the_reason(api):
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]
    api.create_pod("secret", shell("true", env=env))
    api.wait_for("secret", lambda status: "does not support secretKeyRef" in json.dumps(status))
    assert refusal(lambda: api.log("secret"))[0] == 400
    api.call("DELETE", f"{PODS}/secret")
    eventually(lambda: api.is_gone("secret"))


def test_pods_that_are_not_for_this_node_are_left_alone(api):
    gated = api.create_pod("gated", shell("true"), schedulingGates=[{"name": "example.com/gate"}])
    foreign = api.create_pod("foreign", shell("true"), schedulerName="by-hand")
    api.create_pod("picky", shell("true"), nodeSelector={"gpu": "big"})
    api.create_pod("suited", shell("true"), nodeSelector={"kubernetes.io/hostname": "local"})
    (condition,) = api.wait_for("picky", lambda status: status.get("conditions"))["conditions"]
    assert [condition[key] for key in ("type", "status", "reason")] == [
        "PodScheduled",
        "False",
        "Unschedulable",
    ]
    assert api.finished("suited")["phase"] == "Succeeded"
    assert [api.pod("gated"), api.pod("foreign")] == [gated, foreign]

    api.call("PATCH", f"{PODS}/gated", {"spec": {"schedulingGates": None}})
    api.call("PATCH", "/api/v1/nodes/local", {"metadata": {"labels": {"gpu": "big"}}})
    assert [api.finished(name)["phase"] for name in ("gated", "picky")] == ["Succeeded"] * 2


def test_logs_keep_every_byte_and_take_a_kubelets_options(api):
    script = "import sys; sys.stdout.buffer.write(b'one\\n\\xff\\x00\\r\\n' + b'x' * 2**20 + b'\\nlast')"
    api.create_pod("bytes", python(script), shell("echo problem >&2", "errors"))
    api.finished("bytes")

    def log(**query):
        return api.log("bytes", container="main", **query)

    whole = b"one\n\xff\x00\r\n" + b"x" * 2**20 + b"\nlast"
    assert log() == log(follow="true") == log(sinceTime="2001-01-01T00:00:00Z") == whole
    assert re.subn(rb"(?m)^[\d-]{10}T[\d:]{8}\.\d{9}Z ", b"", log(timestamps="true")) == (whole, 4)
    assert (log(tailLines=1), log(tailLines=0), log(limitBytes=2)) == (b"last", b"", b"on")
    assert (log(sinceTime="2200-01-01T00:00:00Z"), log(sinceSeconds=3600)) == (b"", whole)
    assert api.log("bytes", container="errors") == b"problem\n"
    assert refusal(lambda: log(previous="true"))[0] == 400


def test_a_follower_outlives_rotation_but_a_late_reader_does_not(api, tmp_path):
    metadata = {"annotations": {LOG_MAX_BYTES_ANNOTATION: "4096"}}
    api.create_pod("rotate", shell(f"echo 0; {until(tmp_path / 'go')}; seq 5000"), metadata=metadata)
    api.running("rotate")
    with api.follow("rotate") as stream:
        assert stream.readline() == b"0\n"
        (tmp_path / "go").touch()
        followed = stream.read()
    assert followed.split() == [b"%d" % number for number in range(1, 5001)]
    late = api.log("rotate")
    assert 0 < len(late) < 4096
    assert followed.endswith(late)


def test_the_node_serves_logs_only_to_the_api_server(api, local):
    port = api.call("GET", "/api/v1/nodes/local")["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    direct = Api(f"https://127.0.0.1:{port}", local.ca_file, local.admin_token)
    with pytest.raises((URLError, OSError)) as caught:
        direct.open("GET", "/containerLogs/default/any/main")
    assert not isinstance(caught.value, HTTPError)
    credentials = local.ca_file.parent
    direct.tls.load_cert_chain(credentials / "apiserver-client.crt", credentials / "apiserver-client.key")
    with pytest.raises(HTTPError, match="404"):
        direct.open("GET", "/containerLogs/default/any/main")


def test_pods_outlive_a_restart_of_the_api_server(api, local, tmp_path):
    api.create_pod("across", shell(f"echo before; {until(tmp_path / 'go')}; echo after"))
    api.running("across")
    (tmp_path / "go").touch()
    local.restart_apiserver()
    api.create_pod("later", shell("true"))
    assert [api.finished(name)["phase"] for name in ("across", "later")] == ["Succeeded"] * 2
    assert api.log("across") == b"before\nafter\n"
