"""Helm and actionlint. `python -m tests.harness.tools` fetches them ahead of time."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.harness.service import ROOT
from watcher.local.binaries import Bundle, cached_programs

CHART = ROOT / "deploy" / "chart"
HELM_VERSION = "4.2.0"

_TOOLS = Bundle(
    folder=f"helm-{HELM_VERSION}-actionlint-1.7.12",
    title="Helm and actionlint",
    packages=(f"kubernetes-helm =={HELM_VERSION}", "actionlint ==1.7.12", "shellcheck ==0.11.0"),
    programs=("helm", "actionlint", "shellcheck"),
    other_ways="name a folder that holds your own helm, actionlint and shellcheck in TEST_TOOLS",
)


def find_tool(name):
    """Not from PATH, since the flags of Helm 3 and 4 differ."""
    return f"{os.environ.get('TEST_TOOLS') or cached_programs(_TOOLS)}/{name}"


class Helm:
    """Runs and keeps its files in `folder`, and knows no cluster but the one that it is given."""

    def __init__(self, folder, kubeconfig=None):
        self.folder = folder
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("HELM_")},
            **{f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
            "KUBECONFIG": str(kubeconfig or os.devnull),
            "KUBECACHEDIR": str(folder / "kubectl-cache"),
        }

    def __call__(self, *arguments, values=None, check=True):
        command = [find_tool("helm"), *arguments, *(["--values=-"] if values else [])]
        stdin = yaml.safe_dump(values) if values else ""
        done = subprocess.run(
            command, input=stdin, cwd=self.folder, env=self.environment, text=True, capture_output=True
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def package(self, checkout, repository, digest):
        """Returns the chart as that checkout's release workflow would publish it."""
        path = f"{Path(find_tool('helm')).parent}{os.pathsep}{os.environ['PATH']}"
        folder = self.folder / digest[-8:]
        command = [sys.executable, "-S", "-m", "tools.release", "chart", repository, digest, folder]
        subprocess.run(command, cwd=checkout, env=self.environment | {"PATH": path}, check=True)
        (chart,) = folder.iterdir()
        return chart

    def template(self, values=None, namespace="trial-watcher", chart=CHART):
        text = self("template", "trial-watcher", chart, f"--namespace={namespace}", values=values).stdout
        return by_name(yaml.safe_load_all(text))


def by_name(objects):
    """By `KIND/NAME`."""
    objects = [each for each in objects if each]
    found = {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}
    assert len(found) == len(objects)
    return found


if __name__ == "__main__":
    print(find_tool("helm"))
