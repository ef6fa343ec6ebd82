"""Puts the relay, our sidecar, into a job's pod templates for the collectors that need it. No I/O."""

import posixpath
from typing import Any, NamedTuple

from watcher.api import fields, labels
from watcher.api.collectors import EVENTS, PUSH, RELAY_CONTAINER, Files, collector_kind, files_of
from watcher.api.errors import InvalidSpecError
from watcher.api.model import Json
from watcher.api.objective import MetricsCollector, Objective
from watcher.api.text import quoted
from watcher.kinds.primary import containers_of, pod_templates, primary_containers
from watcher.kinds.profiles import Profile
from watcher.trials.push_routing import check_routing, route_to_relay

_VOLUME = "trial-watcher-metrics"
_PROGRAM_FOLDERS = ("opt", "usr", "bin", "lib", "lib64", "etc")  # a mount there could hide the relay itself
_REQUESTS = {"cpu": "10m", "memory": "48Mi"}
_LIMITS = {"cpu": "250m", "memory": "128Mi"}
_PUSH_OPTION = "--push"
_READY_FILE = "/mnt/relay/ready"


class Primary(NamedTuple):
    """The primaryContainerName and primaryPodLabels of a Trial or an Experiment: who reports the metrics."""

    container: str = ""
    labels: dict[str, str] | None = None


def check_relay(
    spec: MetricsCollector | None, job: Json, profile: Profile, primary: Primary, path: str
) -> None:
    """Raise InvalidSpecError if the collector needs a relay and the job has no place for one."""
    kind = collector_kind(spec)
    files = files_of(spec, path)
    if kind != PUSH and files is None:
        return
    # Under a jobNameLabel, the operator makes the pods that report, whatever templates there are.
    hosts = [] if profile.job_name_label else _hosts(job, profile, primary)
    if not hosts:
        in_status = profile.status_metrics and f". Its {profile.status_metrics} is read with no collector"
        raise InvalidSpecError(
            f"{path}.collector.kind",
            f": the {kind} collector is not supported for this "
            f"{job.get('kind')}, which has no pod template with the primary container to put a sidecar in; "
            "use the StdOut collector and print each metric as name=value, or, if the kind does have "
            f"templates, set its podTemplates in the controller's config{in_status}",
        )
    if files and files.in_trial_folder and not all(_folder_variables(each) for _, each in hosts):
        raise InvalidSpecError(
            f"{path}.source.fileSystemPath.path",
            f": {quoted(files.path)} is relative, and the job has no Trial's"
            " folder; give the absolute path, or start the search with `tune --code` or with --local",
        )
    for pod, _ in _push_hosts(job, profile, primary) if kind == PUSH else hosts:
        if any(container.get("name") == RELAY_CONTAINER for container in containers_of(pod)):
            raise InvalidSpecError(
                path, f": the {kind} collector adds a container {RELAY_CONTAINER}; rename yours"
            )
        if kind == PUSH:
            check_routing(pod, f"{path}.collector.kind")


def add_relay(
    job: Json,
    profile: Profile,
    primary: Primary,
    spec: MetricsCollector | None,
    objective: Objective,
    image: str,
) -> None:
    """Adds the sidecar to `job` in place. A field of the wrong type is left for the API server to refuse."""
    if collector_kind(spec) == PUSH:
        for pod, container in _push_hosts(job, profile, primary):
            _add_receiver(pod, container, objective, image)
    elif files := files_of(spec, "spec.metricsCollector"):
        for pod, container in _hosts(job, profile, primary):
            _add_file_reader(pod, container, files, objective, image)


def has_receiver(pod: Json) -> bool:
    """True if the pod has the relay of the Push collector."""
    relays = (each for each in containers_of(pod) if each.get("name") == RELAY_CONTAINER)
    return any(_PUSH_OPTION in relay.get("args", []) for relay in relays)


def _add_file_reader(pod: Json, container: Json, files: Files, objective: Objective, image: str) -> None:
    root = "/mnt" if not files.in_trial_folder and files.folder.split("/")[1] in _PROGRAM_FOLDERS else ""
    option, more = ("--events", _metric_options(objective)) if files.kind == EVENTS else ("--file", [])
    arguments = [f"{option}={root}{files.path}", *more, *["--csv"] * files.is_csv]
    relay = _insert_relay(pod, container, image, arguments)
    relay["env"] = [{"name": "OPENBLAS_NUM_THREADS", "value": "1"}]  # NumPy would start one for each core
    if files.in_trial_folder:
        relay["env"] += _folder_variables(container)
        relay["args"][0] = relay["args"][0].replace("=", f"=$({labels.DIR_VARIABLE})/", 1)
        for mount in fields.find_all(container, "volumeMounts.*"):
            if _is_mounted_at(mount, str(relay["env"][-1].get("value"))):
                relay["volumeMounts"] = [mount | {"readOnly": True}]
        return

    mounts = fields.find_all(container, "volumeMounts.*")
    mount = next((each for each in mounts if _is_mounted_at(each, files.folder)), None)
    if mount is None:
        mount = {"name": _VOLUME, "mountPath": files.folder}
        fields.extend(pod["spec"], "volumes", {"name": _VOLUME, "emptyDir": {}})
        fields.extend(container, "volumeMounts", mount)
    if "subPathExpr" in mount:
        relay["env"] += fields.find_all(container, "env.*")
    shared = {key: mount[key] for key in ("name", "subPath", "subPathExpr") if key in mount}
    relay["volumeMounts"] = [{**shared, "mountPath": root + files.folder, "readOnly": True}]


def _folder_variables(container: Json) -> list[Json]:
    """The variable with the Trial's folder, after the one that it refers to. Empty if there is no folder."""
    entries = {
        each.get("name"): each for each in fields.find_all(container, "env.*") if isinstance(each, dict)
    }
    names = (labels.TRIAL_NAME_VARIABLE, labels.DIR_VARIABLE) if labels.DIR_VARIABLE in entries else ()
    return [entries[name] for name in names if name in entries]


def _add_receiver(pod: Json, container: Json, objective: Objective, image: str) -> None:
    route_to_relay(pod)
    arguments = [_PUSH_OPTION, f"--ready-file={_READY_FILE}", *_metric_options(objective)]
    if objective.step_metric_name:
        arguments.append(f"--step-metric={objective.step_metric_name}")
    relay = _insert_relay(pod, container, image, arguments)
    fields.extend(pod["spec"], "volumes", {"name": _VOLUME, "emptyDir": {"medium": "Memory"}})
    relay["volumeMounts"] = [{"name": _VOLUME, "mountPath": posixpath.dirname(_READY_FILE)}]
    # The job's containers start only once this probe passes. It looks for a file, because an open port
    # could be another Trial's if a webhook has put the pod on the node's network.
    relay["startupProbe"] = {
        "exec": {"command": ["python3", "-S", "-c", f"open({_READY_FILE!r})"]},
        "periodSeconds": 1,
        "timeoutSeconds": 10,
        "failureThreshold": 120,
    }


def helper_container(pod: Json, container: Json, name: str, image: str, command: list[str]) -> Json:
    """A container of ours for the job's pod. It has `container`'s user, and keeps the pod's QoS class."""
    return {
        "name": name,
        "image": image,
        "command": command,
        "securityContext": _security_context(pod, container),
        "resources": {"requests": _LIMITS if _is_guaranteed(container) else _REQUESTS, "limits": _LIMITS},
    }


def _insert_relay(pod: Json, container: Json, image: str, arguments: list[str]) -> Json:
    """Adds and returns the relay's container."""
    relay = helper_container(pod, container, RELAY_CONTAINER, image, ["python3", "-m", "watcher.relay"])
    relay["restartPolicy"] = "Always"
    relay["args"] = [argument.replace("$", "$$") for argument in arguments]  # or the kubelet expands $(NAME)
    # First, so that it is stopped last and also serves a primary that is an init container.
    fields.extend(pod["spec"], "initContainers", relay, first=True)
    return relay


def _metric_options(objective: Objective) -> list[str]:
    return [f"--metric={name}" for name in dict.fromkeys(objective.metric_names)]


def _security_context(pod: Json, container: Json) -> Json:
    """A helper's securityContext, which is admitted wherever the job's own container is.

    It runs as the job's user where the template states one, so that it can read even private files.
    It has a seccomp profile only if the job has one: OpenShift's `anyuid` refuses a pod that sets any.
    """
    context: Json = {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    for key in ("runAsUser", "runAsGroup", "seccompProfile"):
        for value in (
            *fields.find_all(pod, f"spec.securityContext.{key}"),
            *fields.find_all(container, f"securityContext.{key}"),
        ):
            context[key] = value
    if context.pop("seccompProfile", None):
        context["seccompProfile"] = {"type": "RuntimeDefault"}  # the job's own may not suit the relay
    context["runAsNonRoot"] = context.get("runAsUser") != 0
    return context


def _is_guaranteed(container: Json) -> bool:
    """True if the container's requests equal its limits.

    The relay's must then be equal too, or the pod would lose the Guaranteed QoS class and its pinned cores.
    """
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
    """The pod templates from which a primary pod may be made, each with its primary container."""
    hosts = primary_containers(job, profile, primary.container)
    # Operators label a pod with its template's role, as in job-role=master. Other labels rule nothing out.
    label_maps = fields.find_all([pod for _, pod, _ in hosts], "*.metadata.labels")
    written = {name for each in label_maps if isinstance(each, dict) for name in each}
    for wanted in [primary.labels] if primary.labels else profile.primary_pod:
        roles = {value.lower() for name, value in wanted.items() if name not in written}
        if chosen := [(pod, container) for role, pod, container in hosts if role and role in roles]:
            return chosen
    return [(pod, container) for _, pod, container in hosts]


def _push_hosts(job: Json, profile: Profile, primary: Primary) -> list[tuple[Json, Json]]:
    """Every pod template, with its primary or else its first container.

    Only the primary pods are read, but any rank may push, and Katib's SDK raises if nobody answers.
    """
    primaries = {id(pod): each for _, pod, each in primary_containers(job, profile, primary.container)}
    pods = [pod for _, pod in pod_templates(job, profile) if containers_of(pod)]
    return [(pod, primaries.get(id(pod), containers_of(pod)[0])) for pod in pods]


def _is_mounted_at(mount: Any, folder: str) -> bool:
    return isinstance(mount, dict) and posixpath.normpath(str(mount.get("mountPath"))) == folder
