"""A command of ours in a process of its own, forked from one that has imported the controller already.

The tests start the controller over 400 times, and its imports would take a quarter of their CPU.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "uvloop", "watcher.cli.run", "watcher.service"])


def _run(arguments, folder, environment, log_file):
    from watcher.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with log_file.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    main(arguments, prog_name="trial-watcher")


class Forked:
    """It has the part of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, folder, log_file):
        self._process = _FORKS.Process(target=_run, args=(arguments, folder, dict(os.environ), log_file))
        self._process.start()
        self.pid, self.returncode = self._process.pid, None

    def poll(self):
        self.returncode = self._process.exitcode
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("trial-watcher", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)
