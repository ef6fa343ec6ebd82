"""A fresh local cluster, the controller under measurement, and the server's record of its requests."""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import hindrances, manifests
from benchmarks.api import CRD, PATIENCE_SECONDS, Api, Json, Kind, until
from benchmarks.process import Process
from watcher.local.cluster import LocalCluster
from watcher.local.component import free_port

WATCHER, FLOOR, KOPF = "trial-watcher", "floor", "Kopf"

_ACCOUNT = "controller"
_ACCOUNTS = Kind("v1", "ServiceAccount")
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": [f"system:serviceaccount:default:{_ACCOUNT}"]}],
}
_MOST_BYTES = 4 * 2**30


class Rig:
    def __init__(self, cluster: LocalCluster, api: Api, token: str, profiles: Path | None) -> None:
        self.api = api
        self.account = ("default", _ACCOUNT)
        self.folder = cluster.directory
        self._cluster = cluster
        self._token = token
        self._profiles = profiles
        self._audit_position = 0

    @asynccontextmanager
    async def controller(
        self, name: str = WATCHER, patience: float = PATIENCE_SECONDS
    ) -> AsyncIterator[Process]:
        """Runs trial-watcher as it is deployed, or a peer, from the moment that it is ready."""
        port = free_port()
        if name == WATCHER:
            arguments = [
                *("watcher", "run", "--log-format=json", f"--lease=default/{_ACCOUNT}"),
                f"--kubeconfig={self._kubeconfig()}",
                f"--listen=127.0.0.1:{port}",
            ]
        else:
            cluster = self._cluster
            arguments = [f"benchmarks.peers.on_{name.lower()}", cluster.server, str(cluster.ca_file)]
            arguments += [str(self.folder / "token"), str(port)]
            (self.folder / "token").write_text(self._token)
        component = self._cluster.launch(name, [sys.executable, "-m", *arguments])
        # So that a fault in what is measured cannot take the machine's memory.
        psutil.Process(component.pid).rlimit(psutil.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        process = Process(component, port, self.server_cpu_seconds)
        try:
            await process.wait_ready(patience)
            async with process.profiled(self._profiles if name == WATCHER else None):
                yield process
            process.check()
        finally:
            component.stop(grace=5)

    def requests(self) -> Counter[tuple[str, str]]:
        """The controller's requests since the last call, by verb and resource, from the audit log."""
        with (self.folder / "audit.log").open("rb") as log:
            log.seek(self._audit_position)
            lines = [line for line in log if line.endswith(b"\n")]
        self._audit_position += sum(map(len, lines))
        counts: Counter[tuple[str, str]] = Counter()
        for entry in map(json.loads, lines):
            target = entry.get("objectRef", {})
            resource = "/".join(target[part] for part in ("resource", "subresource") if part in target)
            is_long = entry["verb"] == "watch" or resource == "pods/log"  # logged at its start and its end
            if entry["stage"] == ("ResponseStarted" if is_long else "ResponseComplete"):
                counts[entry["verb"], resource] += 1
        return counts

    def work_requests(self) -> Counter[tuple[str, str]]:
        """Like `requests`, without the upkeep: watches and the Lease."""
        counts = self.requests().items()
        return Counter({what: n for what, n in counts if what[0] != "watch" and what[1] != "leases"})

    def server_cpu_seconds(self) -> float:
        servers = [each for each in psutil.Process().children() if each.name() in ("kube-apiserver", "etcd")]
        return sum(sum(server.cpu_times()[:2]) for server in servers)

    async def etcd_megabytes(self) -> float:
        """The size of etcd's database, which is what its quota limits."""
        families = text_string_to_metric_families((await self.api.send("GET", "/metrics")).decode())
        [family] = (each for each in families if each.name == "apiserver_storage_size_bytes")
        return family.samples[0].value / 1e6

    async def add_namespace(self, name: str) -> None:
        await self.api.send("POST", Kind("v1", "Namespace").path(), {"metadata": {"name": name}})

    async def install(self, crd: Json) -> None:
        async def established() -> bool:
            found = await self.api.get(CRD.path("", crd["metadata"]["name"]))
            return found is not None and found.holds("Established")

        await self.api.send("POST", CRD.path(), crd)
        await until("a CRD to be established", established, interval=0.1)

    async def uninstall(self, kind: Kind) -> None:
        path = CRD.path("", manifests.crd(kind)["metadata"]["name"])

        async def gone() -> bool:
            return await self.api.get(path) is None

        await self.api.send("DELETE", path)
        await until("a CRD to go", gone, interval=0.1)

    def _kubeconfig(self) -> Path:
        cluster = {"server": self._cluster.server, "certificate-authority": str(self._cluster.ca_file)}
        content = {
            "current-context": "local",
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": _ACCOUNT}}],
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": _ACCOUNT, "user": {"token": self._token}}],
        }
        path = self.folder / "controller.kubeconfig"
        path.write_text(json.dumps(content))
        return path


@asynccontextmanager
async def fresh_rig(profiles: Path | None, *, node: bool, limit_events: bool) -> AsyncIterator[Rig]:
    """There is no controller manager: the driver stands in for the Job controller."""
    with tempfile.TemporaryDirectory(prefix="trial-watcher-bench-") as name:
        folder = Path(name)
        (folder / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
        flags = [
            f"--audit-policy-file={folder / 'audit.json'}",
            f"--audit-log-path={folder / 'audit.log'}",
            "--audit-log-maxsize=10000",
            *(hindrances.event_rate_limit(folder) if limit_events else ()),
        ]
        with LocalCluster(folder, node=node, controllers=False, apiserver_args=flags) as cluster:
            cluster.install_crds()
            async with Api(cluster.server, str(cluster.ca_file), cluster.admin_token) as api:
                yield Rig(cluster, api, await _controller_token(api), profiles)


async def _controller_token(api: Api) -> str:
    """Of a ServiceAccount, which the server's priority and fairness applies to, unlike its administrator."""
    metadata = {"metadata": {"name": _ACCOUNT}}
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": _ACCOUNT}],
    }
    await api.send("POST", _ACCOUNTS.path("default"), metadata)
    await api.send("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", metadata | binding)
    request = {"spec": {"expirationSeconds": 86400}}
    answer = await api.send("POST", _ACCOUNTS.path("default", _ACCOUNT, "token"), request)
    return str(json.loads(answer)["status"]["token"])
