"""Namespaces and cgroups in which a kubelet can run without touching the machine.

When the sandbox's first process ends, the kernel ends all others, and its mounts and network go with them.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.harness.waiting import eventually

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CONTROLLERS = {"cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "name=systemd"}
_UNSHARE = (
    *("unshare", "--net", "--mount", "--pid", "--cgroup", "--uts", "--ipc"),
    *("--fork", "--kill-child", "--mount-proc", "--propagation=private"),
)


def check_machine():
    if os.geteuid() != 0:
        sys.exit("The end-to-end tests run a kubelet, which needs root: sudo make e2e")
    present = {name for hierarchy in _own_cgroups() for name in hierarchy.split(",")}
    if missing := sorted(_CONTROLLERS - present):
        sys.exit(
            f"The end-to-end tests need cgroup v1, and this machine lacks {', '.join(missing)} there. "
            "Run them in a virtual machine booted with systemd.unified_cgroup_hierarchy=0."
        )


def run_confined(command):
    """Returns the exit code, once every process and cgroup of the sandbox is gone."""
    with ExitStack() as cleanup:
        cgroups = {}
        for hierarchy, parent in _own_cgroups().items():
            cgroup = cgroups[hierarchy] = parent / f"trial-watcher-e2e-{os.getpid()}"
            cgroup.mkdir()
            cleanup.callback(_remove, cgroup)
            if "cpuset" in hierarchy.split(","):  # a new cpuset is empty, and takes no process
                for name in ("cpuset.cpus", "cpuset.mems"):
                    (cgroup / name).write_text((parent / name).read_text())

        def join():
            for cgroup in cgroups.values():
                (cgroup / "cgroup.procs").write_text(str(os.getpid()))

        inside = ["bash", Path(__file__).with_name("sandbox.sh"), " ".join(cgroups), *command]
        process = subprocess.Popen([*_UNSHARE, *inside], preexec_fn=join)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        return process.wait()


def _own_cgroups():
    """This process's folder in each hierarchy that a kubelet uses, by the hierarchy's mount option."""
    folders = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, hierarchy, path = line.split(":", 2)
        if _CONTROLLERS.intersection(hierarchy.split(",")):
            folders[hierarchy] = _CGROUP_ROOT / hierarchy.removeprefix("name=") / path.lstrip("/")
    return folders


def _remove(cgroup):
    def removed():
        try:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                Path(folder).rmdir()
        except OSError:  # a process is still dying
            return False
        return True

    eventually(removed, what=f"for {cgroup} to empty")
