"""`tune --local` as its users run it: each Trial's folder, code and GPU, and what a search survives."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.harness import cli
from tests.harness.browser import chromium, dashboard, shows
from tests.harness.released import LATEST, checkout_of
from tests.harness.waiting import eventually
from tests.integration.local_api import is_alive
from tests.integration.test_local_cluster import descendants
from watcher.api.times import seconds_of
from watcher.local import background, disk

TOKEN = "tok-4f9a1c77e2"


@pytest.fixture(scope="module")
def data_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local-search")
    yield folder
    background.stop(folder)


@pytest.fixture(autouse=True)
def project(data_folder, tmp_path, monkeypatch):
    """The current folder. Scripts wait for files in `$GATES`, which is outside it."""
    for name in ("project", "gates"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("TRIAL_WATCHER_LOCAL_DIR", str(data_folder))
    monkeypatch.setenv("GATES", str(tmp_path / "gates"))
    return tmp_path / "project"


def local(words, **options):
    command, *rest = shlex.split(words)
    return cli.run(command, "--local", *rest, **options)


def data(words):
    return cli.data(*shlex.split(words), "--local")


def trials(name):
    return data(f"report {name}")["trials"]


def stored_spec(name):
    config = f"--kubeconfig={background.default_directory()}/kubeconfig"
    command = [background.find_binaries().kubectl, config, "get", "experiment", name, "-ojson"]
    return json.loads(subprocess.check_output(command))["spec"]


def gate(name):
    return Path(os.environ["GATES"], name)


def wait_for(name):
    return f'until [ -e "$GATES/{name}" ]; do sleep 0.05; done'


def watching(words):
    command = [sys.executable, "-m", "watcher", *shlex.split(words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def processes(data_folder):
    """The command line of each process of the cluster, by its id."""
    owner = int((data_folder / "serving").read_text())
    return {owner: "owner"} | descendants(owner)


def test_each_trial_has_its_own_model_log_and_code_until_it_is_deleted(project, data_folder, monkeypatch):
    script = f"""mkdir -p runs; echo $1 > runs/model; touch "$GATES/$1"; {wait_for("go")}
        echo "token $HF_TOKEN in $2"; [ $1 != 0.5 ] && echo acc=$(cat runs/model)"""
    Path("train.sh").write_text(script)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"]):
        subprocess.run([*git, *words], check=True)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    local(
        "tune own --maximize acc --trials 3 --parallel 2 -d "
        "-- sh train.sh {0.1,0.5,0.9} {trial.dir}/{trial.name}"
    )
    eventually(lambda: len(list(gate("").iterdir())) == 2)
    Path("train.sh").write_text("echo acc=$1$MORE")
    gate("go").touch()

    printed = local("status own --watch").stdout

    folder = Path(local("best own -o dir").stdout.strip())
    assert folder.parent == project / "trial-runs/own" and f"Its files are in {folder}\n" in printed
    assert f"sh train.sh 0.9 ./{folder.name}\n" in printed
    assert sorted(each["objectiveValue"] or "" for each in trials("own")) == ["", "0.1", "0.9"]
    assert (folder / "runs/model").read_text() == "0.9\n" and not Path("runs").exists()
    record = json.loads(eventually(lambda: next(folder.glob("trial.json"), None)).read_text())
    assert (record["parameters"], record["result"]["metrics"]) == ({"arg2": "0.9"}, {"acc": "0.9"})
    status = data("status own")
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert (status["gitCommit"], status["code"]) == (head, record["code"])
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b" M train.sh\n"

    assert "token *** in" in status["failedTrials"][0]["failure"]["logTail"]
    stored = [each for each in (data_folder / "cluster").rglob("*") if each.is_file()]
    assert not [each for each in stored if TOKEN.encode() in each.read_bytes()]
    assert "has changed since" in local("extend own --trials 1", code=1).stderr

    monkeypatch.setenv("MORE", "5")
    local("retry own --failed")
    assert re.search(r"0\.9 \(earlier code\).*\n.* 0\.55 +1 ", local("status own --watch").stdout)
    monkeypatch.delenv("MORE")
    rerun = re.search(r"Experiment (own-rerun-\w+)", local("rerun own --best").stderr)[1]

    assert "nothing was deleted" in local("delete own", stdin="n\n", code=1).stderr and folder.exists()
    assert re.search(r"with 4 Trials. That freed \d", local("delete own", stdin="y\n").stdout)
    assert not folder.parent.exists()
    again = data(f"rerun {rerun} --best")
    assert [each["objectiveValue"] for each in again["trials"]] == ["0.95"]
    assert Path(again["trials"][0]["dir"]).parent.name == again["experiment"]
    for name in (rerun, again["experiment"]):
        local(f"delete {name} --yes")
    eventually(lambda: not list((data_folder / "launches").iterdir()))


def test_trials_get_their_own_gpus_ports_and_threads(tmp_path, monkeypatch):
    smi = tmp_path / "nvidia-smi"
    smi.write_text("#!/bin/sh\nprintf 'GPU-a, 0\\nGPU-b, 1\\nGPU-c, 2\\n'")
    smi.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,1")
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    said = 'echo $CUDA_VISIBLE_DEVICES $OMP_NUM_THREADS $2 $MASTER_PORT $PET_MASTER_PORT > "$GATES/$3"'
    Path("t.sh").write_text(f"{said}; {wait_for('go')}; echo acc=$1")
    command = "-- sh t.sh {1..99} {trial.port} {trial.name}"
    assert "than the 2 that CUDA_V" in local(f"tune no --maximize acc --gpus 3 {command}", code=1).stderr

    local(f"tune half --maximize acc --trials 4 --gpus 0.5 -d {command}")
    eventually(lambda: len([each for each in gate("").iterdir() if each.read_text()]) == 4)
    rows = [each.read_text().split() for each in gate("").iterdir()]
    assert sorted(row[0] for row in rows) == ["1", "1", "2", "2"]
    assert {row[1] for row in rows} == {str(max(1, len(os.sched_getaffinity(0)) // 4))}
    assert len({row[2] for row in rows}) == 4 and all(row[2] == row[3] == row[4] for row in rows)

    local(f"tune both --maximize acc --trials 1 --gpus 2 -d {command}")
    eventually(lambda: "waits for a GPU" in local("status both").stdout)
    gate("go").touch()
    local("status both --watch")
    assert next(gate("").glob("both-*")).read_text().split()[0] == "2,1"


def test_a_stopped_trial_keeps_its_place_until_it_is_gone_and_keeps_its_log():
    Path("t.sh").write_text(
        f"""trap 'touch "$GATES/asked"; {wait_for("end")}; echo saved; touch "$GATES/ended"; exit' TERM
        [ -e "$GATES/asked" ] && exec sh -c '[ -e "$GATES/ended" ] && echo acc=2'
        echo acc=1; {wait_for("never")}"""
    )
    local("tune stubborn --maximize acc --trials 2 --parallel 1 -d -- sh t.sh {1..99}")
    (first,) = eventually(lambda: [each for each in trials("stubborn") if each["step"]])
    local(f"stop {first['name']}")
    eventually(lambda: gate("asked").exists() and data("status stubborn")["counts"]["EarlyStopped"])

    assert len(trials("stubborn")) == 1
    gate("end").touch()
    assert "Best acc: 2," in local("status stubborn --watch").stdout
    assert re.fullmatch(r"acc=1\n(Terminated\n)?saved\n", local(f"logs {first['name']}").stdout)


def test_a_search_goes_on_through_each_kind_of_interruption_at_no_cost(data_folder):
    Path("t.sh").write_text(
        f'[ ! -e half-written ]; touch half-written; echo $$ > "$GATES/run"; {wait_for("go")}; echo acc=$1'
    )

    def next_run():
        pid = int(eventually(lambda: gate("run").exists() and gate("run").read_text()))
        gate("run").unlink()
        return pid

    def kill(program):
        (pid,) = [
            pid for pid, command in processes(data_folder).items() if program in command.split("\0")[0:4][-1]
        ]
        os.kill(pid, signal.SIGKILL)

    with watching("tune hard --local --maximize acc --trials 1 -- sh -e t.sh {1..99}") as tune:
        for interrupt in (
            lambda: kill("launcher.py"),
            lambda: kill("owner"),
            lambda: background.stop(data_folder),
        ):
            script = next_run()
            eventually(lambda: background.is_running(data_folder))
            interrupt()
            eventually(lambda pid=script: not is_alive(pid))
        next_run()
        gate("go").touch()
        printed = tune.stdout.read()

    assert tune.returncode == 0 and printed.count("The local cluster has ended.") == 2, printed
    (trial,) = trials("hard")
    kubectl = [background.find_binaries().kubectl, f"--kubeconfig={data_folder}/kubeconfig", "get", "trial"]
    reasons = subprocess.check_output([*kubectl, trial["name"], "-ojsonpath={.status.attempts[*].reason}"])
    assert reasons == b"Interrupted Interrupted Interrupted TrialSucceeded"
    assert not any("--unsafe-no-fsync" in command for command in processes(data_folder).values())


def test_the_time_in_which_the_machine_sleeps_is_not_charged(data_folder):
    Path("t.sh").write_text(f"echo acc=0; {wait_for('go')}; echo acc=$1")
    limits = "--max-trial-time 600s --max-time 600s --max-compute 600s"
    local(f"tune nap --maximize acc --trials 1 {limits} -d -- sh t.sh {{1..99}}")
    eventually(lambda: [each for each in trials("nap") if each["step"]])
    asleep = list(processes(data_folder))
    for signal_number, seconds in ((signal.SIGSTOP, 6), (signal.SIGCONT, 0)):
        subprocess.run(["kill", f"-{signal_number}", *map(str, asleep)], capture_output=True)
        time.sleep(seconds)  # this is the sleep under test
    gate("go").touch()

    local("status nap --watch")

    kubectl = [background.find_binaries().kubectl, f"--kubeconfig={data_folder}/kubeconfig", "get", "-ojson"]
    status = json.loads(subprocess.check_output([*kubectl, "experiment", "nap"]))["status"]
    assert status["internal"]["pausedSeconds"] >= 6
    (trial,) = trials("nap")
    wall = seconds_of(trial["completionTime"], 0) - seconds_of(trial["startTime"], 0)
    assert trial["state"] == "Succeeded" and trial["activeSeconds"] < wall - 4


def test_a_search_waits_for_a_program_that_is_gone(tmp_path, monkeypatch):
    (tmp_path / "venv/bin").mkdir(parents=True)
    python = tmp_path / "venv/bin/python"
    python.write_text(f'#!/bin/sh\ntouch "$GATES/run"; {wait_for("go")}; [ -e "$0" ] && echo acc=1')
    python.chmod(0o755)
    monkeypatch.setenv("PATH", f"{python.parent}:{os.environ['PATH']}")
    local("tune gone --maximize acc --trials 1 -d -- python {1..99}")
    eventually(gate("run").exists)

    (tmp_path / "venv").rename(tmp_path / "elsewhere")
    gate("go").touch()

    eventually(lambda: f"cannot start yet: {python} is gone" in local("status gone").stdout)
    (tmp_path / "elsewhere").rename(tmp_path / "venv")
    assert "1/1 finished: 1 Succeeded" in local("status gone --watch").stdout


def test_a_project_that_is_moved_away_is_named_and_its_folders_are_completed_once_it_is_back(project):
    Path("t.sh").write_text(f'touch "$GATES/run"; {wait_for("go")}; echo acc=$1')
    local("tune moved --maximize acc --trials 1 -d -- sh t.sh {1..99}")
    eventually(gate("run").exists)
    elsewhere = project.rename(project.with_name("elsewhere"))
    gate("go").touch()

    assert "is gone. If you have moved the project" in local("status moved --watch").stdout
    elsewhere.rename(project)
    eventually(Path(data("best moved")["dir"], "trial.json").exists)


def test_a_search_waits_for_room_on_a_full_disk(tmp_path, request):
    small = tmp_path / "small"
    small.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={disk.LEAST_FREE_BYTES + 2**23}", "none", small]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", small], check=True))
    Path("t.sh").write_text(
        f'[ -e "$GATES/room" ] || cat /dev/zero > {small}/filler; echo 1 > model; echo acc=1'
    )

    local(f"tune full --maximize acc --trials 1 --dir {small} -d -- sh -e t.sh {{1..99}}")

    eventually(lambda: f"cannot start yet: The disk {small}, " in local("status full").stdout)
    gate("room").touch()
    (small / "filler").unlink()
    assert "1/1 finished: 1 Succeeded" in local("status full --watch").stdout


def test_advice_names_what_each_trial_downloads_and_the_checkpoint_that_all_load():
    Path("out/checkpoint-40").mkdir(parents=True)
    Path("t.sh").write_text(
        "mkdir -p data; head -c 9000000 /dev/zero > data/set.tgz; touch out/done; echo acc=1"
    )

    printed = local("tune alike --maximize acc --trials 2 -- sh t.sh {1..99}").stdout

    assert "the same 9.0 MB, such as data/set.tgz" in printed and "add --share data." in printed
    assert "may all go on from out/checkpoint-40, " in printed
    local("tune place --maximize acc --trials 1 --in-place -- sh t.sh {1..99}")
    assert Path("out/done").exists() and Path(data("best place")["dir"], "trial.log").read_text() == "acc=1\n"


def test_a_config_file_is_tuned_from_its_baseline_and_the_search_goes_on_under_wider_ranges():
    Path("c.yaml").write_text(config := "seed: 0\noptim:\n  lr: 1  # today's\n")
    Path("t.py").write_text(
        "import sys, yaml; c = yaml.safe_load(open('c.yaml'))\n"
        "print('acc:', round(c['optim']['lr'] * 1e5) + c['seed'] + 10 * ('--amp' in sys.argv))"
    )

    def tune(options, choices, more="", code=0):
        setting = f"--set-in c.yaml optim.lr={choices}"
        return local(
            f"tune file --maximize acc {options} {setting} -- {sys.executable} t.py {more}", code=code
        )

    first = tune("--baseline optim.lr=2e-5", "{1e-05,2e-05}").stdout
    assert "There is no gain over the baseline, which has 2." in first
    assert "set these in c.yaml: optim.lr=2e-05" in first and Path("c.yaml").read_text() == config
    assert Path(data("best file")["dir"], "c.yaml").read_text() == config.replace("1 ", "2.0e-05 ")

    assert re.search("--continue .* --replace", tune("", "{1e-05,2e-05}", code=1).stderr)
    assert "values of optim.lr that the new ranges lack" in tune("--continue", "{2e-05,5e-05}", code=2).stderr
    assert "in more than its ranges" in tune("--continue", "{1e-05,2e-05}", "--amp", code=2).stderr
    assert "has another algorithm" in tune("--continue --seed 1", "{1e-05,2e-05}", code=2).stderr
    wider = tune("--continue --trials 1", "{1e-05,2e-05,5e-05}").stdout
    assert "3/3 finished" in wider and "The best result is 3 better than the baseline's 2." in wider
    assert data("best file")["baseline"]["gain"] == data("status file")["baseline"]["gain"] == 3
    local("report file -o page.html")
    assert "3 better than the baseline" in Path("page.html").read_text()
    assert data("rerun file --best --set seed=1,3")["objectives"]["acc"]["mean"] == 7


def test_a_search_that_goes_on_keeps_the_options_that_are_not_given_again(tmp_path):
    Path("t.sh").write_text('echo "acc=$1" > val; echo acc=99 > train; echo "$1" >> common/seen')
    Path("val").touch(), Path("train").touch()
    options = "--metrics-from val --metric other --goal 50 --algorithm grid --seed 1 --no-early-stopping"
    options += f" --max-trial-time 1h --dir {tmp_path}/runs --share common"
    local(f"tune keep --maximize acc {options} -- sh t.sh {{1,2}}")
    before = stored_spec("keep")

    refusal = local("tune keep --continue --metrics-from train -- sh t.sh {1,2,3}", code=2).stderr
    assert "another file or from other lines" in refusal
    local("tune keep --continue -- sh t.sh {1,2,3}")

    after = stored_spec("keep")
    assert {key for key in before | after if before.get(key) != after.get(key)} <= {
        *("parameters", "trialTemplate", "stop", "suspend")
    }
    assert after["trialTemplate"]["activeDeadlineSeconds"] == 3600
    assert sorted(Path("common/seen").read_text().split()) == ["1", "2", "3"]
    best = data("best keep")
    assert best["metrics"] == {"acc": "3"} and Path(best["dir"]).parent == tmp_path / "runs/keep"


def test_the_file_of_a_dry_run_runs_the_project_in_which_it_is_applied(tmp_path, monkeypatch):
    Path("t.sh").write_text("echo acc=1")
    manifest = local("tune cloned --maximize acc --trials 1 --dry-run -- sh t.sh {1,2}").stdout
    (tmp_path / "clone").mkdir()
    monkeypatch.chdir(tmp_path / "clone")
    Path("t.sh").write_text("echo acc=2")
    Path("search.yaml").write_text(manifest)

    local("apply search.yaml")

    best = data("best cloned")
    assert best["metrics"] == {"acc": "2"} and Path(best["dir"]).is_relative_to(tmp_path / "clone")


EVENTS = """from tensorboard.summary import Writer
writer = Writer("logs/run")
for step, value in enumerate(values):
    writer.add_scalar("acc", value, step)
writer.close()"""


@pytest.mark.parametrize(
    ("name", "path", "code"),
    [
        ("jsonl", "m.jsonl", """for v in values: print('{"acc": %s}' % v, file=open('m.jsonl', 'a'))"""),
        (
            "csv",
            "logs/*/m.csv",
            "os.makedirs(d := f'logs/v{len(os.listdir(\"logs\"))}')\n"
            "rows = [f'{n},{v}' for n, v in enumerate(values)]\n"
            "print('epoch,acc', *rows, sep='\\n', file=open(d + '/m.csv', 'w'))",
        ),
        ("events", "logs", EVENTS),
    ],
)
def test_metrics_come_from_a_trials_own_file_and_not_from_an_old_one(name, path, code):
    Path("logs").mkdir()
    Path("t.py").write_text(f"import os, sys\nprint('acc=7')\nvalues = [0.125, float(sys.argv[1])]\n{code}")
    subprocess.run([sys.executable, "t.py", "99"], check=True)

    local(f"tune {name} --maximize acc --metrics-from {path} -- {sys.executable} t.py {{0.25,0.75}}")

    curves = [[point["value"] for point in each["history"]["acc"]] for each in trials(name)]
    assert sorted(curves) == [[0.125, 0.25], [0.125, 0.75]]


def test_a_dry_run_that_is_applied_runs_as_tune_does_and_can_be_edited(project, monkeypatch, tmp_path):
    Path("t.sh").write_text("echo $1 > model; touch cache/$1; echo acc=$1$MORE")
    monkeypatch.setenv("MORE", "5")
    manifest = local("tune kept --maximize acc --share cache --dir out --dry-run -- sh t.sh {1,2}").stdout
    monkeypatch.chdir(tmp_path)

    assert "Best acc: 25," in local("apply -", stdin=manifest).stdout
    folder = Path(data("best kept")["dir"])
    assert folder.parent == project / "out/kept" and (folder / "model").read_text() == "2\n"
    assert sorted(each.name for each in (project / "cache").iterdir()) == ["1", "2"]
    assert local("best kept --download copy -o dir").stdout == "copy\n"
    assert Path("copy/model").read_text() == "2\n"
    assert "replaces nothing" in local("best kept --download copy", code=2).stderr

    assert "is unchanged" in local("apply -", stdin=manifest).stderr
    assert "may only get wider" in local("apply -", stdin=manifest.replace('"2"', '"3"'), code=2).stderr
    typo = local("apply -", stdin=manifest.replace("maxTrainings", "maxTrialsCount"), code=1).stderr
    assert re.search(r"-:\d+: spec.maxTrialsCount", typo)
    assert "Best acc: 35," in local("apply -", stdin=manifest.replace('- "2"', '- "2"\n      - "3"')).stdout

    monkeypatch.chdir(project)
    by_hand = local("tune hand --maximize acc --dry-run -- sh t.sh {4,5}").stdout
    by_hand = re.sub(r"(?s) *metadata:\n +annotations:.*?\}\"\n", "", by_hand)
    assert "local-options" not in by_hand and "Best acc: 55," in local("apply -", stdin=by_hand).stdout
    assert Path(data("best hand")["dir"]).parent == project / "trial-runs/hand"


def test_a_folder_of_the_last_release_opens_with_its_searches(tmp_path, monkeypatch, request):
    monkeypatch.setenv("TRIAL_WATCHER_LOCAL_DIR", str(folder := tmp_path / "old"))
    request.addfinalizer(lambda: background.stop(folder))
    Path("t.sh").write_text(f'[ $1 = 1 ] || {{ touch "$GATES/run"; {wait_for("go")}; }}; echo acc=$1$MORE')
    variables = os.environ | {"PYTHONPATH": str(checkout_of(LATEST, tmp_path)), "MORE": "5"}
    old = "-m watcher tune old --local --maximize acc -d -- sh t.sh {1,2}"
    subprocess.run([sys.executable, *old.split()], env=variables, check=True, capture_output=True)
    eventually(lambda: gate("run").exists() and data("status old")["counts"]["Succeeded"])
    assert "an older release runs" in local("tune new --maximize acc -- sh t.sh {1,2}", code=1).stderr
    background.stop(folder)
    gate("go").touch()

    assert "2/2 finished: 2 Succeeded" in local("status old --watch").stdout

    assert sorted(each["objectiveValue"] for each in trials("old")) == ["15", "25"]
    assert "Deleted Experiment old with 2 Trials.\n" in local("delete old").stdout


def test_the_dashboard_leads_to_the_model_and_follows_a_restart_of_the_cluster(
    project, data_folder, tmp_path
):
    Path("train.sh").write_text(f"""echo $1 > model.pt; [ $1 != 0.9 ] || {wait_for("go")}
        echo "epoch 1 acc=0.1"; echo "epoch 2 acc=$1" """)
    local("tune shown --maximize acc --trials 2 --baseline arg2=0.5 -d -- sh train.sh {0.5,0.9}")
    with dashboard("--local") as address, chromium(tmp_path / "profile") as tab:
        tab.open(address.replace("/?", "/experiments/default/shown?"))
        shows(tab, "#model pre", "sh train.sh 0.5")

        background.stop(data_folder)
        shows(tab, "#trouble", "The local cluster has ended")
        tab.value("scrollTo(0, 800)")
        assert tab.value(
            "scrollY == 800 && document.querySelector('#trouble').getBoundingClientRect().top > 0"
        )
        gate("go").touch()
        local("status shown --watch")
        shows(tab, "#model pre", "sh train.sh 0.9")
        assert tab.texts("#trouble") == []

        folder = local("best shown -o dir").stdout.strip()
        assert tab.texts("#model pre") == [folder, "sh train.sh 0.9"]
        shows(tab, "#tiles p", "At step 2")
        shows(tab, "#baseline", "0.4 better than the baseline's 0.5")
        shows(tab, "#lines pre", "epoch ")
        tab.click("#tiles a")
        eventually(lambda: tab.texts("#folder td")[:2] == ["model.pt", "4 bytes"])
