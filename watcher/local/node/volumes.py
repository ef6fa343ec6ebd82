"""The volumes that the controller adds to a pod: a collector's files, checkpoints, and a Trial's folder.

A process cannot always mount, so a mount's path is replaced wherever the command or a variable has it. For a
path that only the script knows, the launcher tries a mount. The user's other volumes are ignored.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from watcher.api import fields
from watcher.api.collectors import RELAY_CONTAINER
from watcher.api.model import Json
from watcher.local.node.environment import expand
from watcher.workspace.launcher import Plan

_OURS = "trial-watcher-"
_IN_THE_POD = {"emptyDir", "projected"}
_UNMOVED = ("PATH", "HOME", "PYTHONPATH")
_LOGS = "/var/log"  # holds the collectors' default paths, which do not exist on this machine


def with_volumes(plan: Plan, pod: Json, container: Json, own: Path, claims: Path) -> Plan:
    """`own` is a folder that goes with the pod. Nothing is made outside it and `claims`. Raises OSError."""
    for mount in container.get("volumeMounts", []):
        if (source := _source_of(mount, pod, plan["environment"], own, claims)) is None:
            continue
        source.mkdir(parents=True, exist_ok=True)
        target = Path(mount["mountPath"])
        moved = _moved(plan, str(target), str(source))
        plan = moved if moved != plan or source.is_relative_to(target) else _bound(plan, target, source, own)
    return plan


def projected_secrets(pod: Json, container: Json, own: Path) -> Iterator[tuple[Path, str]]:
    """The Secrets in the container's volumes of ours, each with the volume's folder."""
    mounted = set(fields.find_all(container, "volumeMounts.*.name"))
    for volume in pod["spec"].get("volumes", []):
        if volume["name"] in mounted and volume["name"].startswith(_OURS):
            names = fields.find_all(volume, "projected.sources.*.secret.name")
            yield from ((own / volume["name"], name) for name in names)


def _moved(plan: Plan, target: str, source: str) -> Plan:
    path = re.compile(rf"(?<![\w./-]){re.escape(target)}(?![\w.-])")

    def move(text: str) -> str:
        return path.sub(lambda _: source, text)

    variables = plan["environment"]
    return plan | {
        "command": list(map(move, plan["command"])),
        "directory": plan["directory"] if plan["directory"] == variables["HOME"] else move(plan["directory"]),
        "environment": {
            name: value if name in _UNMOVED else move(value) for name, value in variables.items()
        },
    }


def _bound(plan: Plan, target: Path, source: Path, own: Path) -> Plan:
    binds = [[str(source), str(target)]]
    if not target.exists():
        if not target.is_relative_to(_LOGS):
            return plan
        (own / ".logs" / target.relative_to(_LOGS)).mkdir(parents=True, exist_ok=True)
        binds.insert(0, [str(own / ".logs"), _LOGS])
    return plan | {"binds": [*plan.get("binds", []), *binds], "may_skip_binds": "overlay" not in plan}


def _source_of(mount: Json, pod: Json, variables: Mapping[str, str], own: Path, claims: Path) -> Path | None:
    spec, name = pod["spec"], mount["name"]
    relays = (each for each in spec.get("initContainers", []) if each["name"] == RELAY_CONTAINER)
    is_collected = any(name == each["name"] for relay in relays for each in relay.get("volumeMounts", []))
    volume = next(each for each in spec["volumes"] if each["name"] == name)
    claim = volume.get("persistentVolumeClaim")
    if not ((is_collected or name.startswith(_OURS)) and (claim or volume.keys() & _IN_THE_POD)):
        return None
    root: Path = claims / pod["metadata"]["namespace"] / claim["claimName"] if claim else own / name
    return root / str(expand(mount.get("subPathExpr", ""), variables) or mount.get("subPath", ""))
