"""Puts the relay, our sidecar, into a job's pod templates for the collectors that need it. No I/O."""

import posixpath
from typing import Any, NamedTuple

from watcher.api import fields
from watcher.api.collectors import EVENTS, RELAY_CONTAINER, Files, files_of
from watcher.api.errors import InvalidSpecError
from watcher.api.model import Json
from watcher.api.objective import MetricsCollector, Objective
from watcher.kinds.primary import containers_of, primary_containers
from watcher.kinds.profiles import Profile

_VOLUME = "trial-watcher-metrics"
_PROGRAM_FOLDERS = ("opt", "usr", "bin", "lib", "lib64", "etc")  # a mount there could hide the relay itself
_REQUESTS = {"cpu": "10m", "memory": "48Mi"}
_LIMITS = {"cpu": "250m", "memory": "128Mi"}


class Primary(NamedTuple):
    """What a Trial or an Experiment says of the pods and the container that report."""

    container: str = ""
    labels: dict[str, str] | None = None


def check_relay(
    spec: MetricsCollector | None, job: Json, profile: Profile, primary: Primary, path: str
) -> None:
    """Raise InvalidSpecError if the collector needs a relay and the job has no place for one."""
    if (files := files_of(spec, path)) is None:
        return
    # Under a jobNameLabel, the operator makes the pods that report, whatever templates there are.
    hosts = [] if profile.job_name_label else _hosts(job, profile, primary)
    if not hosts:
        raise InvalidSpecError(
            f"{path}.collector.kind: the {files.kind} collector is not supported for this "
            f"{job.get('kind')}, which has no pod template with the primary container to put a sidecar in; "
            "use the StdOut collector and print each metric as name=value, or, if the kind does have "
            "templates, set its podTemplates in the watcher's config"
        )
    for pod, _ in hosts:
        if any(container.get("name") == RELAY_CONTAINER for container in containers_of(pod)):
            raise InvalidSpecError(
                f"{path}: the {files.kind} collector adds a container {RELAY_CONTAINER}; rename yours"
            )


def add_relay(
    job: Json, profile: Profile, primary: Primary, files: Files, objective: Objective, image: str
) -> None:
    """In place. Whatever has the wrong shape is left for the server to refuse."""
    for pod, container in _hosts(job, profile, primary):
        spec = pod["spec"]
        mounts = fields.find_all(container, "volumeMounts.*")
        mount = next((each for each in mounts if _is_mounted_at(each, files.folder)), None)
        if mount is None:
            mount = {"name": _VOLUME, "mountPath": files.folder}
            _extend(spec, "volumes", {"name": _VOLUME, "emptyDir": {}})
            _extend(container, "volumeMounts", mount)
        relay = _relay(files, objective, image, mount)
        if "subPathExpr" in mount:
            relay["env"] += fields.find_all(container, "env.*")
        relay["securityContext"] = _security_context(pod, container)
        relay["resources"] = {
            "requests": _LIMITS if _is_guaranteed(container) else _REQUESTS,
            "limits": _LIMITS,
        }
        # First, so that it is stopped last and also serves a primary that is an init container.
        _extend(spec, "initContainers", relay, first=True)


def _relay(files: Files, objective: Objective, image: str, mount: Json) -> Json:
    root = "/mnt" if files.folder.split("/")[1] in _PROGRAM_FOLDERS else ""
    arguments = [f"--file={root}{files.path}"]
    if files.kind == EVENTS:
        names = dict.fromkeys(objective.metric_names)
        arguments = [f"--events={root}{files.path}", *(f"--metric={name}" for name in names)]
    return {
        "name": RELAY_CONTAINER,
        "image": image,
        "restartPolicy": "Always",
        "command": ["python3", "-m", "watcher.relay"],
        "args": [argument.replace("$", "$$") for argument in arguments],  # or the kubelet expands $(NAME)
        "env": [{"name": "OPENBLAS_NUM_THREADS", "value": "1"}],  # NumPy would start one for each core
        "volumeMounts": [
            {
                **{key: mount[key] for key in ("name", "subPath", "subPathExpr") if key in mount},
                "mountPath": root + files.folder,
                "readOnly": True,
            }
        ],
    }


def _security_context(pod: Json, container: Json) -> Json:
    """Fit for the restricted Pod Security level, unless the job asks for root.

    It runs as the job's user where the template states one, so that it can read even private files.
    """
    context: Json = {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    for key in ("runAsUser", "runAsGroup"):
        for value in (
            *fields.find_all(pod, f"spec.securityContext.{key}"),
            *fields.find_all(container, f"securityContext.{key}"),
        ):
            context[key] = value
    context["runAsNonRoot"] = context.get("runAsUser") != 0
    return context


def _is_guaranteed(container: Json) -> bool:
    """One container that requests less than its limits would cost the pod its class, and its pinned cores."""
    for resource in _LIMITS:
        limit = next(fields.find_all(container, f"resources.limits.{resource}"), None)
        request = next(fields.find_all(container, f"resources.requests.{resource}"), limit)
        if limit is None or _quantity(request) != _quantity(limit):
            return False
    return True


def _quantity(value: Any) -> object:
    from kubernetes.utils.quantity import parse_quantity  # slow to load, and most commands never need it

    try:
        return parse_quantity(value)
    except (ValueError, TypeError, ArithmeticError):
        return value


def _hosts(job: Json, profile: Profile, primary: Primary) -> list[tuple[Json, Json]]:
    """The pod templates that may give a primary pod, each with its primary container."""
    hosts = primary_containers(job, profile, primary.container)
    # Operators label a pod with its template's role, as in job-role=master. Other labels rule nothing out.
    label_maps = fields.find_all([pod for _, pod, _ in hosts], "*.metadata.labels")
    written = {name for labels in label_maps if isinstance(labels, dict) for name in labels}
    for wanted in [primary.labels] if primary.labels else profile.primary_pod:
        roles = {value.lower() for name, value in wanted.items() if name not in written}
        if chosen := [(pod, container) for role, pod, container in hosts if role and role in roles]:
            return chosen
    return [(pod, container) for _, pod, container in hosts]


def _is_mounted_at(mount: Any, folder: str) -> bool:
    return isinstance(mount, dict) and posixpath.normpath(str(mount.get("mountPath"))) == folder


def _extend(parent: Json, key: str, item: Json, first: bool = False) -> None:
    items = parent.get(key) or []
    if isinstance(items, list):
        parent[key] = [item, *items] if first else [*items, item]
