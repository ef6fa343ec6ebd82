"""The relay of the Push collector as a real process, on ports that the kernel picks."""

import json
import subprocess
import sys

from tests.harness.service import ROOT
from tests.harness.waiting import eventually
from watcher.relay import COMPLAINT

COMMAND = [sys.executable, "-m", "watcher.relay", "--push", "--katib-port=0", "--trainer-port=0"]


class Receiver:
    """Listens once it is constructed. Use it in a `with` block."""

    def __init__(self, folder, *options):
        self._log, ready = folder / "relay.log", folder / "ready"
        with self._log.open("wb") as log:  # like a container's log, it has both streams
            command = [*COMMAND, f"--ready-file={ready}", *options]
            self.process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or (ready.exists() and ready.read_text()))
        assert self.process.poll() is None, self._log.read_text()
        ports = json.loads(ready.read_text())
        self.katib_port, self.trainer_port = ports["katib"], ports["trainer"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """As the kubelet does once the job has ended."""
        self.process.terminate()
        assert self.process.wait() == 0

    def lines(self):
        return self._log.read_bytes().splitlines()

    def steps(self):
        """Fails on a line that is neither JSON nor a complaint, such as a traceback."""
        return [json.loads(line) for line in self.lines() if not line.startswith(COMPLAINT)]

    def complaints(self):
        return [line.removeprefix(COMPLAINT).decode() for line in self.lines() if line.startswith(COMPLAINT)]
