"""How long a standby takes to lead and to be ready, and how much memory each replica holds.

Run from the repository's root: python -m benchmarks.failover [--trials N] [--rounds N]
"""

import argparse
import random
import signal
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from tests.harness.admin import Admin
from tests.harness.fixtures import deploy
from tests.harness.objects import Space, batch_job
from tests.harness.service import Service, write_kubeconfig
from tests.harness.waiting import eventually
from watcher.kube.lease import RENEW_SECONDS
from watcher.local.cluster import LocalCluster


def start_replica(admin, folder):
    home = Path(tempfile.mkdtemp(dir=folder))
    user = {"token": admin.service_token()}
    kubeconfig = write_kubeconfig(home / "kubeconfig", admin.cluster.server, user, admin.cluster.ca_file)
    (home / "watcher.yaml").write_text("{}")
    return Service(home, kubeconfig, home / "watcher.yaml", ["--leader-elect"]).start()


def add_finished_trials(admin, leader, count):
    space = Space(admin, "default")
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda number: space.trials.add(f"t-{number}", batch_job(), stop="Killed"), range(count))
        )
    eventually(lambda: leader.metric("trial_watcher_trials", state="Killed") == count, timeout=900)


def time_takeover(leader, standby, signal_number):
    """Seconds from the signal until the standby leads, and until it has listed everything."""
    time.sleep(random.uniform(0, RENEW_SECONDS))  # anywhere between two renewals
    signalled = time.time()
    leader.process.send_signal(signal_number)
    eventually(lambda: standby.logged("ready"))
    leader.kill()
    records = [standby.logged(event)[0] for event in ("leading", "ready")]
    return [datetime.fromisoformat(record["time"]).timestamp() - signalled for record in records]


def spread(seconds):
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def mebibytes(service):
    return round(service.metric("process_resident_memory_bytes") / 2**20)


def measure(admin, folder, trials, rounds):
    replicas = [start_replica(admin, folder)]
    try:
        add_finished_trials(admin, replicas[0], trials)
        for signal_number in (signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP):
            times = []
            for _ in range(rounds):
                replicas.append(start_replica(admin, folder))
                times.append(time_takeover(*replicas[-2:], signal_number))
            leading, ready = zip(*times, strict=True)
            print(f"{signal_number.name}: leads after {spread(leading)}, ready after {spread(ready)}")
        replicas.append(start_replica(admin, folder))
        print(f"Memory: leader {mebibytes(replicas[-2])} MiB, standby {mebibytes(replicas[-1])} MiB")
    finally:
        for replica in replicas:
            replica.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5000, help="finished Trials in the cluster")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(Path(folder, "cluster"), node=False) as cluster,
    ):
        cluster.install_crds()
        admin = Admin(cluster)
        deploy(admin)
        measure(admin, folder, options.trials, options.rounds)


if __name__ == "__main__":
    main()
