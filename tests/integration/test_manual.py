"""The commands of the README and of the tutorial, run as a newcomer would."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.harness import cli
from tests.harness.manual import write_files
from tests.harness.service import ROOT
from tests.harness.waiting import eventually
from watcher.local import background
from watcher.local.binaries import find_binaries
from watcher.local.files import is_locked

README = (ROOT / "README.md").read_text()
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def commands_in(text):
    """Leaves out those that install, which .ci/run does."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "").splitlines()
    return [line for line in lines if not line.startswith(("make", "pip"))]


@pytest.fixture
def shell(tmp_path):
    """Options for a shell with python, trial-watcher and kubectl on its PATH, and no kubeconfig yet."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "bin").mkdir()
    for name, words in (("python", ""), ("trial-watcher", "-m watcher")):
        command = tmp_path / "bin" / name
        command.write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" {words} "$@"\n')
        command.chmod(0o755)
    (tmp_path / "bin" / "kubectl").symlink_to(find_binaries().kubectl)
    environment = {
        **os.environ,
        "PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(tmp_path / "cluster" / "kubeconfig"),
        "KUBECACHEDIR": str(tmp_path / "kubectl-cache"),
        "TRIAL_WATCHER_LOCAL_DIR": str(tmp_path / "local"),
        "COLUMNS": "200",
    }
    yield {"shell": True, "cwd": tmp_path, "env": environment, "text": True}
    background.stop(tmp_path / "local")


@contextmanager
def running(command, shell, until):
    """For a command that runs until Ctrl-C. Yields what it has printed, once that has the text `until`."""
    log = shell["cwd"] / "running.log"
    with (
        log.open("w") as output,
        subprocess.Popen(f"exec {command}", stdout=output, stderr=output, **shell) as process,
    ):
        try:
            eventually(lambda: until in log.read_text() or process.poll() is not None)
            yield log.read_text()
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0, log.read_text()


def run(command, shell):
    if command.startswith("trial-watcher ui"):
        with running(f"{command} --no-browser", shell, until="?token=") as printed:
            return printed
    done = subprocess.run(command, capture_output=True, **shell)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def test_the_demo_tells_its_story(shell):
    story = run("trial-watcher demo", shell)

    beats = [
        "without isolation",
        "5050",
        "KindNotInstalled",
        "second-widget: Succeeded",
        'cause="crd"} 1',
        "est Trial",
    ]
    assert re.search(".*".join(map(re.escape, beats)), story, re.DOTALL), story


def test_the_readme_and_the_tutorial_lead_from_a_script_to_a_cluster(shell, tmp_path):
    script = re.search("```python\n(.*?)```", TUTORIAL, re.DOTALL)[1]
    shell["cwd"] = project = tmp_path / "line"
    project.mkdir()
    (tmp_path / "examples").rename(project / "examples")
    (project / "train.py").write_text(script.replace("sleep(0.5)", "sleep(0)"))
    on_this_machine, _, on_a_cluster = TUTORIAL.partition("## 7. Move to a cluster")
    # The README's training is a real one, so two Trials must do.
    commands = [
        *commands_in(README.replace("--trainings 30", "--trainings 2")),
        *commands_in(on_this_machine),
    ]

    said = "\n".join(run(command, shell) for command in commands)

    assert re.search(
        r"Best val_acc: 0.*\n(  .*\n)+python examples/train.py --lr \S+ --hidden \d+ --optimizer", said
    )
    assert re.search(
        r"Best val_loss: .*\n  .* better than .*\n(  .*\n)+python train.py --lr \S+ --batch \d+\n", said
    )
    assert re.search(r"^slope=\d", said, re.MULTILINE)
    assert (
        "22/22 finished" in said
        and "(3 of 3 Trials)" in said
        and said.splitlines()[-1].startswith("epoch=5 ")
    )
    assert "<html" in (tmp_path / "line.html").read_text()
    run("trial-watcher local --stop", shell)
    assert not is_locked(tmp_path / "local" / "serving")

    # A second local cluster stands in for the real one. It forwards no ports, so `make e2e` has the download.
    write_files("tutorial.md", project)
    with running(f"trial-watcher local --dir {tmp_path}/cluster", shell, until="Ready.") as printed:
        assert f"export KUBECONFIG={shell['env']['KUBECONFIG']}" in printed
        said = "\n".join(run(each, shell) for each in commands_in(on_a_cluster) if "winner" not in each)
    assert re.search(
        r"line/line-\w+ on the claim results. To get them: trial-watcher best line --download", said
    )
    assert "12/12 finished" in said and "4/4 finished" in said


def test_the_local_cluster_has_the_users_environment_ends_when_idle_and_keeps_results(
    shell, tmp_path, monkeypatch
):
    for name, value in (shell["env"] | {"API_TOKEN": "7 $(secret)"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(background, "IDLE_SECONDS", 0)
    (tmp_path / "t.sh").write_text('[ "$API_TOKEN" = "7 \\$(secret)" ] && echo score=$1 && [ $1 != 3 ]')
    tune = ("tune", "e", "--maximize", "score", "--local", "--")
    assert "name its interpreter first" in cli.run(*tune, "t.sh", "{1,2}", code=2).stderr

    assert "there is no file 'x.sh'" in cli.run(*tune, "sh", "x.sh", "{1,2}", code=2).stderr

    assert "sh t.sh 2" in cli.run(*tune, "sh", "t.sh", "{1,2,3}").stdout

    eventually(lambda: not is_locked(tmp_path / "local" / "serving"))
    monkeypatch.setattr(background, "IDLE_SECONDS", 300)
    exported = cli.run("report", "e", "-o", "json")  # with no kubeconfig, --local goes without saying
    assert "Starting the local cluster" in exported.stderr
    assert json.loads(exported.stdout)["experiment"]["best"]["objectiveValue"] == "2"
    [failed] = cli.data("status", "e")["failedTrials"]
    assert cli.run("logs", failed["name"]).stdout == "score=3\n"


def test_the_make_targets_exist():
    targets = {
        target
        for page in PAGES
        for target in re.findall(r"(?m)(?:^|`)make ([a-z][-a-z0-9]*)", page.read_text())
    }
    assert {"demo", "test"} <= targets <= set(re.findall(r"(?m)^([-\w]+):", (ROOT / "Makefile").read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_readme_lists_the_page(page):
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in README
