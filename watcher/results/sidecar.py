"""The file collectors: which file a spec names, and the relay that goes into pods to read it. No I/O."""

import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from watcher.api import fields
from watcher.api.errors import InvalidSpecError
from watcher.api.model import Json
from watcher.api.objective import FileSystemPath, MetricsCollector, Objective
from watcher.api.text import quoted
from watcher.kinds.profiles import Profile
from watcher.results.pods import DEFAULT_CONTAINER, MESH_PROXIES

FILE, EVENTS = "File", "TensorFlowEvent"
CONTAINER = "metrics-logger-and-collector"  # Katib's name for it, which clients ask for

_VOLUME = "trial-watcher-metrics"
_DEFAULTS = {
    FILE: FileSystemPath("/var/log/katib/metrics.log", "File"),
    EVENTS: FileSystemPath("/var/log/katib/tfevent", "Directory"),
}
_PROGRAM_FOLDERS = ("opt", "usr", "bin", "lib", "lib64", "etc")  # a mount there could hide the relay itself
_REQUESTS = {"cpu": "10m", "memory": "48Mi"}
_LIMITS = {"cpu": "250m", "memory": "128Mi"}


class Files(NamedTuple):
    """Where a job writes its metrics."""

    kind: str
    path: str

    @property
    def folder(self) -> str:
        return self.path if self.kind == EVENTS else posixpath.dirname(self.path)


class Primary(NamedTuple):
    """What a Trial or an Experiment says of the pods and the container that report."""

    container: str = ""
    labels: dict[str, str] | None = None


def reads_files(objective: Objective | None, spec: MetricsCollector | None) -> bool:
    return bool(objective and spec and spec.collector and spec.collector.kind in _DEFAULTS)


def files_of(spec: MetricsCollector | None, path: str) -> Files | None:
    """None for other collectors. `path` is where the collector stands, for InvalidSpecError."""
    if spec is None or spec.collector is None or spec.collector.kind not in _DEFAULTS:
        return None
    kind = spec.collector.kind
    default = _DEFAULTS[kind]
    given = (spec.source and spec.source.file_system_path) or default
    path = f"{path}.source.fileSystemPath"
    if given.kind not in ("", default.kind):
        raise InvalidSpecError(
            f"{path}.kind: the {kind} collector needs {default.kind}, not {quoted(given.kind)}"
        )
    place = given.path or default.path
    files = Files(kind, posixpath.normpath("/" + place.lstrip("/")))
    names_folder = kind == FILE and place.endswith("/")
    if not place.startswith("/") or not place.isprintable() or names_folder or files.folder == "/":
        raise InvalidSpecError(
            f"{path}.path: {quoted(place)} cannot be shared with the collector; give the absolute path of a "
            f"{default.kind.lower()} in a folder that a volume can replace, such as {default.path}"
        )
    return files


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
        if any(container.get("name") == CONTAINER for container in _containers(pod)):
            raise InvalidSpecError(
                f"{path}: the {files.kind} collector adds a container {CONTAINER}; rename the template's"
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
        "name": CONTAINER,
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
    hosts = [
        (role, pod, container)
        for path in profile.pod_templates
        for role, pod in _templates(job, path)
        if (container := _primary_container(pod, profile, primary.container))
    ]
    # Operators label a pod with its template's role, as in job-role=master. Other labels rule nothing out.
    label_maps = fields.find_all([pod for _, pod, _ in hosts], "*.metadata.labels")
    written = {name for labels in label_maps if isinstance(labels, dict) for name in labels}
    for wanted in [primary.labels] if primary.labels else profile.primary_pod:
        roles = {value.lower() for name, value in wanted.items() if name not in written}
        if chosen := [(pod, container) for role, pod, container in hosts if role and role in roles]:
            return chosen
    return [(pod, container) for _, pod, container in hosts]


def _templates(job: Json, path: str) -> Iterator[tuple[str, Json]]:
    """Each with its role: the key or the name of the item that the path's first * stands for."""
    above, star, below = path.partition(".*")
    items: list[tuple[Any, Any]] = []
    for parent in fields.find_all(job, above):
        if not star:
            items.append(("", parent))
        elif isinstance(parent, dict):
            items += parent.items()
        elif isinstance(parent, list):
            items += [(next(fields.find_all(item, "name"), ""), item) for item in parent]
    for role, item in items:
        pods = fields.find_all(item, below.removeprefix("."))
        yield from ((str(role).lower(), pod) for pod in pods if isinstance(pod, dict))


def _primary_container(pod: Json, profile: Profile, required: str) -> Json | None:
    """The same choice that `Target` makes in the pod."""
    containers = _containers(pod)
    annotations = next(fields.find_all(pod, "metadata.annotations"), None)
    default = annotations.get(DEFAULT_CONTAINER) if isinstance(annotations, dict) else None
    own = [each.get("name") for each in containers if str(each.get("name")) not in MESH_PROXIES]
    for name in [required] if required else [profile.primary_container, default, *own[:1]]:
        for container in containers:
            if name and container.get("name") == name:
                return container
    return None


def _containers(pod: Json) -> list[Json]:
    found = (*fields.find_all(pod, "spec.containers.*"), *fields.find_all(pod, "spec.initContainers.*"))
    return [container for container in found if isinstance(container, dict)]


def _is_mounted_at(mount: Any, folder: str) -> bool:
    return isinstance(mount, dict) and posixpath.normpath(str(mount.get("mountPath"))) == folder


def _extend(parent: Json, key: str, item: Json, first: bool = False) -> None:
    items = parent.get(key) or []
    if isinstance(items, list):
        parent[key] = [item, *items] if first else [*items, item]
