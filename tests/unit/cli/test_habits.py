"""What all commands share: a fast start, completion, and one line for a user's mistake."""

import configparser
import socket
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from tests.harness.cli import run
from tests.harness.service import ROOT, write_kubeconfig


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "watcher", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"kubernetes", "aiohttp", "optuna", "plotly", "numpy", "rich", "yaml"}


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        (["status"], 1, "cannot reach the cluster at http://127.0.0.1"),
        (["kinds", "--context", "tset"], 1, "no context 'tset' (did you mean test?)"),
        (["status", "--kubeconfig", "absent"], 1, "no kubeconfig at absent"),
        (["status", "--kubeconfig", ROOT / "LICENSE"], 1, "cannot load kubeconfig"),
        (["status", "-n", "a/b"], 2, "not the name of a namespace"),
        (["status", "--watch"], 2, "needs the NAME"),
        (["status", "x", "-A"], 2, "use -n"),
        (["status", "pod/x"], 2, "experiment/NAME or trial/NAME"),
        (["report", "x", "-o", "x.pdf"], 2, "must end in .html"),
        (["kinds", "--rbac", "job"], 2, "Job.batch or Job.batch.volcano.sh"),
        (["kinds", "--rbac", "Trial.kubeflow.org"], 1, "is not a job"),
        (["kinds", "--rbac", "*"], 2, "must be Kind.group"),
        (["check"], 2, "name a file"),
        (["check", "-", "--log", "-"], 2, "only one file"),
    ],
)
def test_a_mistake_gets_a_message(tmp_path, arguments, code, says):
    with socket.socket() as closed:  # bound but not listening, so that it refuses
        closed.bind(("127.0.0.1", 0))
        kubeconfig = write_kubeconfig(
            tmp_path / "k", f"http://127.0.0.1:{closed.getsockname()[1]}", {"token": "t"}
        )
        assert says in run(*arguments, code=code, env={"KUBECONFIG": str(kubeconfig)}).stderr


@pytest.fixture
def script(monkeypatch):
    """Calls what setup.cfg installs under a name."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    targets = dict(
        line.split(" = ") for line in setup["options.entry_points"]["console_scripts"].strip().split("\n")
    )

    def call(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        resolve_name(targets[name])()

    return call


def test_kubectl_gets_a_plugin_with_completion(script, capsys):
    with pytest.raises(SystemExit):
        script("kubectl-trials", "--help")
    assert capsys.readouterr().out.startswith("Usage: kubectl trials ")
    script("kubectl_complete-trials", "status", "--wa")
    assert capsys.readouterr().out == "--watch\n:4\n"
    script("kubectl_complete-trials", "check", "")
    assert capsys.readouterr().out == ":0\n"


def test_bash_completes_a_command(tmp_path):
    program = tmp_path / "trial-watcher"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m watcher "$@"\n')
    program.chmod(0o755)
    ask = f'COMP_WORDS=(trial-watcher sta) COMP_CWORD=1; _trial_watcher_completion "{program}"'
    script = f"{run('completion', 'bash').stdout}\n{ask}\necho $COMPREPLY"
    assert (
        subprocess.run(["bash", "-c", script], cwd=ROOT, capture_output=True, text=True).stdout == "status\n"
    )
