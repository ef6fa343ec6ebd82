"""What a shared cluster can put in the controller's way. The tests use these too."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import manifests
from benchmarks.api import Json

# A shell script that draws a bar at about 3 MB a second, with a new value in each redraw.
ENDLESS_BAR = r"""
bar=$(seq -f ' 45%%|####      | 9/20 [00:01<00:01, 8.1it/s, loss=0.%g]' 5000 | tr '\n' '\r')
while printf %s "$bar"; do sleep 0.1; done
"""


@contextmanager
def silent_port() -> Iterator[int]:
    """Takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        yield listener.getsockname()[1]


def webhook(namespace: str, port: int) -> Json:
    """Sends the creation of each Job in `namespace` to `port`, and waits as long as a webhook may."""
    hook = {
        "name": "slow.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{port}/"},
        "rules": [
            {"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]}
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "timeoutSeconds": 30,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": f"slow-{namespace}"},
        "webhooks": [hook],
    }


def costly_search(name: str) -> Json:
    """An Experiment whose sampler needs many seconds for each point."""
    experiment = manifests.experiment(name, 1000, 30)
    settings = {"n_EI_candidates": "100000", "n_startup_trials": "0"}
    listed = [{"name": key, "value": value} for key, value in settings.items()]
    names = [f"p{number}" for number in range(200)]
    space = {"parameterType": "double", "feasibleSpace": {"min": "0", "max": "1"}}
    experiment["spec"] |= {
        "algorithm": {"algorithmName": "tpe", "algorithmSettings": listed},
        "parameters": [{"name": each, **space} for each in names],
        "trialTemplate": {
            "trialParameters": [{"name": each, "reference": each} for each in names],
            "trialSpec": manifests.pod(
                " ".join(["echo", *(f"${{trialParameters.{each}}}" for each in names)])
            ),
        },
    }
    return experiment


def rejecting_level(account: tuple[str, str]) -> list[Json]:
    """Gives a ServiceAccount the least share of the API server, with no queue."""
    name, version = "rejecting", "flowcontrol.apiserver.k8s.io/v1"
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    rule = {
        "subjects": [
            {"kind": "ServiceAccount", "serviceAccount": {"namespace": account[0], "name": account[1]}}
        ],
        "resourceRules": [
            {
                "verbs": ["*"],
                "apiGroups": ["*"],
                "resources": ["*"],
                "namespaces": ["*"],
                "clusterScope": True,
            }
        ],
    }
    schema = {"priorityLevelConfiguration": {"name": name}, "matchingPrecedence": 500, "rules": [rule]}
    head = {"apiVersion": version, "metadata": {"name": name}}
    return [
        {**head, "kind": "PriorityLevelConfiguration", "spec": {"type": "Limited", "limited": limited}},
        {**head, "kind": "FlowSchema", "spec": schema},
    ]


def event_rate_limit(folder: Path) -> list[str]:
    """The API server's flags for accepting one Event a second."""
    limits = {
        "apiVersion": "eventratelimit.admission.k8s.io/v1alpha1",
        "kind": "Configuration",
        "limits": [{"type": "Server", "qps": 1, "burst": 1}],
    }
    admission = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "EventRateLimit", "configuration": limits}],
    }
    (folder / "admission.json").write_text(json.dumps(admission))
    return [
        "--enable-admission-plugins=EventRateLimit",
        f"--admission-control-config-file={folder}/admission.json",
    ]
