"""The service as users run it: a process with a kubeconfig, a config file and a port."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.forked import Forked
from tests.harness.waiting import eventually

ROOT = Path(__file__).resolve().parents[2]


def write_kubeconfig(path, server, user, ca_file=None, settings=None):
    """`settings` are more keys of the cluster's entry."""
    cluster = {"server": server, **({"certificate-authority": str(ca_file)} if ca_file else {})}
    cluster |= settings or {}
    content = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }
    path.write_text(json.dumps(content))
    return path


class Service:
    def __init__(self, folder, kubeconfig, config_file, arguments=(), source=ROOT, prelude="", forked=False):
        """`prelude` is Python code that the process runs first, to put a fault or a limit into it.

        `forked` saves the imports, where the process needs no prelude and no other source.
        """
        self._program = (
            ("-c", f"{prelude}\nfrom watcher.cli import main\nmain()") if prelude else ("-m", "watcher")
        )
        self._is_forked = forked and not prelude and source == ROOT
        self._source = source
        self.config_file = config_file
        self.log_file = folder / "service.log"
        self._arguments = [
            *("run", "--listen=127.0.0.1:0", "--log-format=json"),
            *([f"--kubeconfig={kubeconfig}"] if kubeconfig else []),
            *(f"--config={config_file}", *arguments),
        ]
        self.process = None

    def start(self, ready=True):
        starts = len(self.logged("starting"))
        if self._is_forked:
            self.process = Forked(self._arguments, self._source, self.log_file)
        else:
            with self.log_file.open("ab") as log:
                command = [sys.executable, *self._program, *self._arguments]
                self.process = subprocess.Popen(command, cwd=self._source, stdout=log, stderr=log)
        self.port = eventually(lambda: self._check_alive() and self.logged("starting")[starts:])[0]["port"]
        if ready:
            self.wait_ready()
        return self

    def wait_ready(self):
        eventually(lambda: self._check_alive() and self.http("/readyz").status == 200, what="for /readyz")

    def _check_alive(self):
        if self.process.poll() is not None:
            raise RuntimeError(
                f"the service exited with {self.process.returncode}: {self.log_file.read_text()}"
            )
        return True

    def stop(self, signal_number=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(signal_number)
        return self.process.wait(30)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        self.kill()
        self.start()

    def http(self, path):
        return urllib3.request("GET", f"http://127.0.0.1:{self.port}{path}", retries=False, timeout=30)

    def samples(self):
        families = text_string_to_metric_families(self.http("/metrics").data.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, metric, /, **labels):
        """The sum of the series that have these labels; 0 if there is none."""
        return sum(
            sample.value
            for sample in self.samples()
            if sample.name == metric and labels.items() <= sample.labels.items()
        )

    def logged(self, event=None):
        lines = self.log_file.read_text().split("\n")[:-1] if self.log_file.exists() else []
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return [record for record in records if event in (None, record["event"])]

    def reconfigure(self, text):
        reloads = self.metric("trial_watcher_config_reloads_total", result="ok")
        draft = self.config_file.with_suffix(".new")
        draft.write_text(text)
        draft.replace(self.config_file)
        eventually(lambda: self.metric("trial_watcher_config_reloads_total", result="ok") > reloads)

    def wait_idle(self):
        """Until no queue has work, and none has had any since the last look."""
        last = None

        def idle():
            nonlocal last
            queues = [each for each in self.samples() if each.name.startswith("workqueue_")]
            busy = ("workqueue_depth", "workqueue_unfinished_work_seconds")
            before, last = last, queues
            return queues == before and not any(each.value for each in queues if each.name in busy)

        eventually(idle, what="for the queues to empty")
