"""`tune` and the everyday verbs, on a real cluster."""

import json
import re
import shlex
import signal
import subprocess
import sys

import pytest
import yaml

from tests.harness import cli
from tests.harness.manual import assert_keys_documented
from tests.harness.objects import TRIAL_UID, batch_job, crd, pod_spec
from tests.harness.service import ROOT, write_kubeconfig
from tests.harness.training import LOSS, add_pod, owned_by
from tests.harness.waiting import eventually
from watcher.cli.output import yaml_text


def test_tune_passes_text_as_text_and_best_gives_it_back(admin, service, space, where, tune, tmp_path):
    odd = '$(HOME) $$ `id`; it\'s "é" *'
    lines = ("open(given['--act'], 'w').write(given['--note'])", "say(f\"acc={len(given['--act'])}\")")

    printed = tune("--maximize acc", ["--act", "{n,y,a b}", "--note", odd], *lines).stdout

    assert [(tmp_path / each).read_text() for each in ("n", "y", "a b")] == [odd] * 3
    assert shlex.split(printed.partition("Best acc: 3, in Trial e-")[2])[-4:] == [
        "--act",
        "a b",
        "--note",
        odd,
    ]
    assert cli.run("best", "e", "-o", "args", *where).stdout == "--act 'a b'\n"
    assert cli.run("best", "e", "-o", "env", *where).stdout == "act='a b'\n"
    best = cli.data("best", "e", *where)
    assert (best["parameters"], best["objectiveValue"], best["command"][-1]) == ({"act": "a b"}, "3", odd)
    assert_keys_documented(best, "best")
    listed = admin.kubectl("get", "trial", best["name"], "-n", space.name).stdout.splitlines()
    assert dict(zip(*map(str.split, listed), strict=True))["RESULT"] == "3"

    assert "tried every point" in cli.run("extend", "e", "--trials", 1, *where, code=1).stderr
    assert "or --replace" in tune("--maximize acc", ["--x", "{1,2}"], code=1).stderr
    assert (
        "Best acc: 2,"
        in tune("--maximize acc --replace", ["--x", "{1,2}"], "say('acc=' + given['--x'])").stdout
    )


def test_kubectl_reads_our_yaml_as_we_meant_it(admin):
    texts = [
        *("n", "N", "y", "Yes", "on", "OFF", "null", "~", "", "true", "1e3", "1_000", "0o17", "0x1F", "1:30"),
        *(
            ".5",
            ".inf",
            "-.inf",
            "+1",
            "2026-01-01",
            "<<",
            "=",
            "a: b",
            "a #b",
            "- a",
            " a",
            "a\n b\n",
            "é😀",
        ),
        *(
            "\x1b[2J",
            "a\x85b",
            "a\u2028b",
            "a\r\nb",
            "--lr",
            "$(A)",
            "*a",
            "&a",
            "!a",
            "%a",
            "@a",
            "inf",
            "NaN",
        ),
    ]
    data = {f"k{number}": text for number, text in enumerate(texts)} | {"n": "key", "1e3": "key"}
    printed = yaml_text({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": data})
    read = admin.kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", stdin=printed).stdout
    assert json.loads(read)["data"] == data == yaml.safe_load(printed)["data"]


def test_failures_are_grouped_retried_and_the_search_extended_and_rerun(
    service, space, where, tune, go, tmp_path
):
    lines = (
        "if not os.path.exists('mended'): raise MemoryError(f\"CUDA out of memory. Tried {given['--x']}\")",
        "say(f\"loss={float(given['--x']) + int(given.get('--seed', 0))}\")",
    )
    printed = tune("--minimize loss --trials 2", ["--x", "{0.0..1.0}"], *lines, code=3).stdout
    assert "2 failed: MemoryError: CUDA out of memory\n" in printed
    [group] = cli.data("status", "e", *where)["failures"]
    assert "CUDA out of memory. Tried 0." in cli.run("logs", group["trials"][0], "--tail", 1, *where).stdout
    assert "has no result" in cli.run("best", "e", *where, code=1).stderr

    def values(state):
        trials = cli.data("report", "e", *where)["trials"]
        return sorted(each["parameters"]["x"] for each in trials if each["state"] == state)

    go("mended")
    assert "Retrying 2 failed Trials" in cli.run("retry", "e", "--failed", *where).stdout
    cli.run("status", "e", "--watch", *where)
    assert values("Succeeded") == values("Failed") and cli.data("status", "e", *where)["failures"] == []
    assert "no failed Trial that is still" in cli.run("retry", "e", "--failed", *where).stdout

    assert "1 more Trial, 5 in all" in cli.run("extend", "e", "--trials", 1, *where).stdout
    cli.run("status", "e", "--watch", *where)
    assert len(values("Succeeded")) == 3

    best = float(cli.data("best", "e", *where)["objectiveValue"])
    (tmp_path / "mended").unlink()
    cli.run("rerun", "e", "--best", "--set", "seed=1,2,3", *where, code=3)
    go("mended")
    result = cli.data("rerun", "e", "--best", "--set", "seed=1,2,3", *where)
    spread = {"count": 3, "mean": best + 2, "stdev": 1, "min": best + 1, "max": best + 3}
    assert result["objectives"]["loss"] == pytest.approx(spread)
    assert_keys_documented(result | spread, "rerun")
    again = cli.run("rerun", "e", "--best", "--set", "seed=1,2,3", "--detach", *where)
    assert "standard deviation 1," in again.stdout
    assert len(space.experiments.names()) == 3


def test_a_misspelt_metric_is_pointed_out_before_the_budget_is_spent(service, space, tune):
    lines = ("say('Namespace(lr=0.1)')", "say('epoch 1, val_acc: 0.5')")
    result = tune("--maximize val_accuracy --trials 1000 --parallel 5", ["--x", "{0.0..1.0}"], *lines, code=3)
    assert "failed: No finite value of val_accuracy" in result.stdout
    assert "The closest line: 'epoch 1, val_acc: 0.5'" in result.stdout
    assert "the search is suspended" in result.stderr and "NotSeen" not in result.stdout
    assert space.experiments.get("e")["spec"]["suspend"]


def test_a_running_search_is_shown_suspended_resumed_and_stopped(service, space, where, tune):
    def status():
        return cli.data("status", "e", *where)

    lines = ("say('loss=2\\nloss=3')", "wait('never')")
    assert "stop e" in tune("--minimize loss --parallel 1 -d", ["--x", "{1..99}"], *lines).stderr
    [running] = eventually(lambda: [each for each in status()["runningTrials"] if each["step"] == 2])
    row = rf"{running['name']} +2 +3 +2 +\d+ s +x={running['parameters']['x']}"
    assert re.search(row, cli.run("status", "e", *where).stdout)

    cli.run("suspend", "e", *where)
    space.trials.reach(running["name"], "TrialSuspended")
    assert "resume e" in cli.run("resume", running["name"], *where, code=1).stderr
    cli.run("resume", "e", *where)
    eventually(lambda: [each for each in status()["runningTrials"] if each["latestValue"]])

    cli.run("stop", "e", *where)
    cli.run("status", "e", "--watch", *where)
    assert (status()["counts"]["EarlyStopped"], status()["best"]["objectiveValue"]) == (1, "2")
    assert "has ended already" in cli.run("stop", "e", *where).stdout
    assert "nothing to suspend" in cli.run("suspend", "e", *where, code=1).stderr

    cli.run("resume", "e", *where)
    [second] = eventually(lambda: [each for each in status()["runningTrials"] if each["step"]])
    cli.run("stop", second["name"], *where)
    space.trials.reach(second["name"], "TrialEarlyStopped")


def test_ctrl_c_says_how_to_come_back_and_a_quiet_search_is_not_polled(
    admin, service, space, proxy, script, tmp_path
):
    kubeconfig = write_kubeconfig(tmp_path / "k", proxy.url, {"token": admin.cluster.admin_token})
    options = [
        "--minimize=loss",
        "--parallel=1",
        "--trials=20",
        "--image=none",
        f"--kubeconfig={kubeconfig}",
        "-n",
        space.name,
    ]
    training = ["python3", "-S", "-c", script("wait(sys.argv[1])"), "{a,b}"]
    command = [sys.executable, "-m", "watcher", "tune", "e", *options, "--", *training]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        try:
            eventually(lambda: proxy.watching("trials") and proxy.watching("experiments"))
            before = len(proxy.requests)
            space.trials.edit(eventually(space.trials.names)[0], stop="Killed")
            assert any("1/20 finished" in line for line in process.stdout)
            # One reading may have been under way when the watches began.
            assert len(proxy.requests[before:]) <= 2
        finally:
            process.send_signal(signal.SIGINT)
        said = process.communicate()[1]

    assert process.returncode == 130 and "Traceback" not in said
    [way_back] = re.findall(r"To follow it: +.* (status e .*)", said)
    assert cli.data(*shlex.split(way_back.replace(" --watch", "")))["state"] == "Running"


def test_logs_follows_through_a_retry_and_then_gives_the_stored_tail(service, space, where, script, go):
    lines = ("first = is_first()", "say(f'first={first}')", "wait(f'go-{first}')", "sys.exit('broken')")
    space.trials.add("t", batch_job(script(*lines), backoffLimit=1))
    command = [sys.executable, "-m", "watcher", "logs", "t", "-f", *where]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        for first in (True, False):
            assert process.stdout.readline() == f"first={first}\n"
            go(f"go-{first}")
            assert process.stdout.readline() == "broken\n"
        assert process.stdout.read() == ""
    assert process.returncode == 0

    eventually(lambda: not space.pods.names())
    stored = cli.run("logs", "t", *where)
    assert (stored.stdout, "The stored end" in stored.stderr) == ("first=False\nbroken\n", True)


def test_the_pods_of_a_custom_kind_named_job_are_found(admin, service, space, where, script, request):
    admin.grant("own.example.com", "jobs")
    admin.install_crd(crd("own.example.com", "Job"))
    request.addfinalizer(lambda: admin.remove_crd("jobs.own.example.com"))
    job = {"apiVersion": "own.example.com/v1", "kind": "Job", "spec": {"template": {"spec": pod_spec()}}}
    space.trials.add("t", job, objective=LOSS)
    created = space.of("own.example.com/v1", "jobs").wait("t")
    labels = {TRIAL_UID: created["metadata"]["labels"][TRIAL_UID]}
    add_pod(space, "worker", script("say('loss=1')", "wait('never')"), labels=labels, **owned_by(created))

    eventually(lambda: cli.data("status", "t", *where)["latestValue"])
    assert [each["name"] for each in cli.data("status", "t", *where)["pods"]] == ["worker"]
    assert cli.run("logs", "t", *where).stdout == "loss=1\n"
