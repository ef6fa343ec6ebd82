"""Chooses the primary container, the one that reports the metrics, in a pod or in a job's pod templates."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from watcher.api import fields
from watcher.api.errors import InvalidSpecError
from watcher.api.model import Json
from watcher.api.text import did_you_mean, quoted, shorten
from watcher.kinds.profiles import Profile

# Injected into pods, and sometimes ahead of the user's containers.
MESH_PROXIES = frozenset({"istio-proxy", "linkerd-proxy", "kuma-sidecar", "consul-dataplane", "envoy"})
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class PrimaryContainer(NamedTuple):
    role: str  # of the pod template, such as master; empty if the kind has only one template
    pod: Json
    container: Json


def choose_container(names: Sequence[str], required: str, usual: str, default: str) -> str | None:
    """The name of the primary container among a pod's `names`, which have the init containers last.

    `required` comes from the Trial, `usual` from the kind's profile and `default` from the pod's annotation.
    """
    candidates = [required] if required else [usual, default, *(n for n in names if n not in MESH_PROXIES)]
    return next((name for name in candidates if name and name in names), None)


def primary_containers(job: Json, profile: Profile, required: str) -> list[PrimaryContainer]:
    """The primary container of each of the job's pod templates that has one."""
    found = ((role, pod, primary_of(pod, profile, required)) for role, pod in pod_templates(job, profile))
    return [PrimaryContainer(role, pod, container) for role, pod, container in found if container]


def primary_of(pod: Json, profile: Profile, required: str) -> Json | None:
    containers = containers_of(pod)
    names = [str(container.get("name", "")) for container in containers]
    annotations = next(fields.find_all(pod, "metadata.annotations"), None)
    default = annotations.get(DEFAULT_CONTAINER) if isinstance(annotations, dict) else None
    name = choose_container(names, required, profile.primary_container, str(default or ""))
    return containers[names.index(name)] if name else None


def pod_templates(job: Json, profile: Profile) -> Iterator[tuple[str, Json]]:
    """Each template with its role: the key or name of the item that the first * of its path matches."""
    for path in profile.pod_templates:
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


def pods_in(job: Json) -> list[Json]:
    """Every pod template in the job, found by its shape. So this also works for a kind with no profile."""
    return [each for each in fields.mappings_in(job) if any(fields.find_all(each, "spec.containers.*.image"))]


def containers_of(pod: Json) -> list[Json]:
    found = (*fields.find_all(pod, "spec.containers.*"), *fields.find_all(pod, "spec.initContainers.*"))
    return [container for container in found if isinstance(container, dict)]


def check_primary_container(name: str, template: Json, profile: Profile, path: str) -> None:
    """Raises InvalidSpecError if the job's pod templates have no container `name`.

    `path` is that field's path.
    """
    if not name or profile.job_name_label:
        return  # then the operator makes pods that the template does not show
    names = (each.get("name") for _, pod in pod_templates(template, profile) for each in containers_of(pod))
    found = {each for each in names if isinstance(each, str)}
    if found and name not in found:
        raise InvalidSpecError(
            path,
            f": the template has no container {quoted(name)}{did_you_mean(name, found)}; "
            f"use one of those found: {shorten(', '.join(sorted(found)), 400)}",
        )
