"""A cluster of one real node: containerd, a kubelet, the scheduler and all controllers.

It has no DNS and no kube-proxy. Tests reach pods at their own addresses, and pods reach the API server
because its Service's address is on the loopback device. The sandbox's end is what stops it.
"""

import json
import os
import resource
import subprocess
from pathlib import Path

import urllib3

from tests.e2e.images import PYTHON_IMAGE
from tests.harness.admin import Admin, HttpError
from tests.harness.service import write_kubeconfig
from tests.harness.waiting import eventually
from watcher.local import commands
from watcher.local.binaries import KUBERNETES_VERSION, Bundle, cached_programs, find_binaries
from watcher.local.credentials import Credentials

FOLDER_VARIABLE = "TRIAL_WATCHER_E2E_FOLDER"  # set only inside the sandbox
CNI_PLUGINS = "/usr/lib/cni"
POD_LOGS = Path("/var/log/pods")
LOG_FILE_BYTES = 2**20  # the kubelet rotates a log beyond this
NODE_PROGRAMS = Bundle(
    folder=f"kubernetes-node-{KUBERNETES_VERSION}",
    title=f"the kubelet and scheduler of Kubernetes {KUBERNETES_VERSION}",
    packages=(f"kubernetes-server =={KUBERNETES_VERSION}", f"kubernetes-node =={KUBERNETES_VERSION}"),
    programs=("kubelet", "kube-scheduler"),
    other_ways="run `make test`, which needs no kubelet",
)

_NODE_ADDRESS = "10.200.0.1"
_SERVICE_ADDRESS = "10.96.0.1"
_ETCD_PORT = 2379
_RUNTIME = "/run/containerd/containerd.sock"


class RealCluster:
    """Has the attributes of a LocalCluster that Admin and Proxy use."""

    def __init__(self):
        self.directory = Path(os.environ[FOLDER_VARIABLE])
        self.server = f"https://{_SERVICE_ADDRESS}"
        self.kubeconfig = self.directory / "kubeconfig"
        self.ca_file = self.directory / "serving.crt"
        self._serving_key = self.directory / "serving.key"
        self._binaries = find_binaries()
        self.kubectl = self._binaries.kubectl
        self._state = Path("/var/lib/e2e")  # in memory
        self._state.mkdir()
        self._credentials = Credentials(self._state)
        self.admin_token = self._credentials.tokens["admin"]
        self._processes = {}

    def start(self):
        for address in (_NODE_ADDRESS, _SERVICE_ADDRESS):
            subprocess.run(["ip", "address", "add", f"{address}/32", "dev", "lo"], check=True)
        self._write_serving_certificate()
        write_kubeconfig(self.kubeconfig, self.server, {"token": self.admin_token}, self.ca_file)
        admin = Admin(self)
        self._start_containerd()
        self._start_control_plane(admin)
        for archive in sorted((self.directory / "images").iterdir()):
            subprocess.run(["ctr", "--namespace=k8s.io", "images", "import", archive], check=True)
        self._start_kubelet()
        nodes = admin.collection("v1", "nodes")
        self._wait(lambda: any(map(_takes_pods, nodes.list())), "for the node")

    def log_tails(self):
        logs = {name: (self._state / f"{name}.log").read_text(errors="replace") for name in self._processes}
        return "\n".join(f"--- {name}\n{text[-2000:]}" for name, text in logs.items())

    def _launch(self, name, command):
        with (self._state / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(command, stdout=log, stderr=log)

    def _wait(self, probe, what):
        def ready():
            if dead := [name for name, process in self._processes.items() if process.poll() is not None]:
                raise RuntimeError(f"{dead} died\n{self.log_tails()}")
            try:
                return probe()
            except (HttpError, urllib3.exceptions.HTTPError):
                return False

        eventually(ready, timeout=120, what=what)

    def _write_serving_certificate(self):
        """The local cluster's certificates name only the loopback address, which pods cannot reach."""
        command = [
            *("openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=e2e", "-newkey", "rsa:2048"),
            *("-addext", f"subjectAltName=IP:{_SERVICE_ADDRESS},IP:{_NODE_ADDRESS}"),
            *("-addext", "keyUsage=digitalSignature,keyEncipherment,keyCertSign"),
            *("-keyout", self._serving_key, "-out", self.ca_file),
        ]
        subprocess.run(command, check=True, capture_output=True)

    def _start_control_plane(self, admin):
        binaries, credentials = self._binaries, self._credentials
        self._launch(
            "etcd", commands.etcd(binaries.etcd, _ETCD_PORT, self._state / "etcd", credentials, durable=False)
        )
        apiserver = [
            *commands.apiserver(binaries.apiserver, 443, _ETCD_PORT, credentials, controllers=True),
            # The last of a repeated flag counts.
            f"--bind-address={_SERVICE_ADDRESS}",
            f"--advertise-address={_SERVICE_ADDRESS}",
            f"--tls-cert-file={self.ca_file}",
            f"--tls-private-key-file={self._serving_key}",
            f"--kubelet-certificate-authority={self.ca_file}",
            "--kubelet-preferred-address-types=InternalIP",
        ]
        self._launch("kube-apiserver", apiserver)
        self._wait(lambda: admin.request("GET", "/readyz"), "for the API server")
        shared = [f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        manager = [
            *(binaries.controller_manager, *shared, f"--root-ca-file={self.ca_file}"),
            f"--service-account-private-key-file={credentials.service_account_key}",
            f"--flex-volume-plugin-dir={self._state}/volume-plugins",
        ]
        self._launch("kube-controller-manager", manager)
        self._launch("kube-scheduler", [cached_programs(NODE_PROGRAMS) / "kube-scheduler", *shared])

    def _start_containerd(self):
        networks = self._state / "cni"
        networks.mkdir()
        addresses = {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "10.0.0.0/8"}]}
        bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "ipam": addresses}
        network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
        (networks / "pods.conflist").write_text(json.dumps(network))
        config = self._state / "containerd.toml"
        config.write_text(f"""
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]  # it would write to /opt
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PYTHON_IMAGE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "{networks}" }}
        """)
        self._launch("containerd", ["containerd", f"--config={config}"])

    def _start_kubelet(self):
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{_RUNTIME}",
            "tlsCertFile": str(self.ca_file),
            "tlsPrivateKeyFile": str(self._serving_key),
            "authentication": {
                "x509": {"clientCAFile": str(self._credentials.ca_file)},
                "webhook": {"enabled": False},
            },
            "authorization": {"mode": "AlwaysAllow"},
            # Change nothing outside the sandbox, and ask for no more than it has.
            "protectKernelDefaults": True,
            "cgroupDriver": "cgroupfs",
            "failCgroupV1": False,
            "failSwapOn": False,
            "oomScoreAdj": 0,
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            "enforceNodeAllocatable": [],
            "makeIPTablesUtilChains": False,
            "hairpinMode": "none",
            "resolvConf": "",
            "volumePluginDir": f"{self._state}/volume-plugins",
            "evictionHard": {"memory.available": "100Mi"},
            "imageGCHighThresholdPercent": 100,
            # Make ConfigMap edits and log rotation quick.
            "syncFrequency": "3s",
            "containerLogMaxSize": str(LOG_FILE_BYTES),
            "containerLogMonitorInterval": "3s",
        }
        config = self._state / "kubelet.json"
        config.write_text(json.dumps(settings))
        command = [
            *(cached_programs(NODE_PROGRAMS) / "kubelet", f"--config={config}"),
            *(f"--kubeconfig={self.kubeconfig}", "--hostname-override=node", f"--node-ip={_NODE_ADDRESS}"),
        ]
        self._launch("kubelet", command)


def _takes_pods(node):
    conditions = node["status"].get("conditions", [])
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    return ready and not node["spec"].get("taints")
