"""What both peers write, and how they are started."""

import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.api import TRIAL, Json
from benchmarks.manifests import now

LABEL = "example.com/trial"


class Arguments(NamedTuple):
    server: str
    ca_file: str
    token: str
    port: int  # answers /readyz


def arguments() -> Arguments:
    server, ca_file, token_file, port = sys.argv[1:]
    return Arguments(server, ca_file, Path(token_file).read_text(), int(port))


def job_of(name: str, uid: str, run_spec: Json) -> Json:
    owner = {"apiVersion": TRIAL.api_version, "kind": "Trial", "name": name, "uid": uid, "controller": True}
    return run_spec | {"metadata": {"name": name, "labels": {LABEL: "true"}, "ownerReferences": [owner]}}


def running_status() -> Json:
    return {"startTime": now(), "conditions": [_condition("Created"), _condition("Running")]}


def succeeded_status() -> Json:
    conditions = [_condition("Created"), _condition("Running", "False"), _condition("Succeeded")]
    return {"completionTime": now(), "conditions": conditions}


def _condition(name: str, status: str = "True") -> Json:
    stamp = now()
    return {
        "type": name,
        "status": status,
        "reason": f"Trial{name}",
        "message": f"Trial is {name.lower()}",
        "lastUpdateTime": stamp,
        "lastTransitionTime": stamp,
    }
