"""Looks at what a search needs of its namespace, before anything starts."""

from collections.abc import Callable
from typing import Any

from watcher.api import fields
from watcher.api.model import Json, decode
from watcher.api.text import did_you_mean, quoted
from watcher.client import lookup
from watcher.client.cluster import METADATA_OF_ONE, Cluster, run
from watcher.client.errors import ClientError, ClusterError
from watcher.client.tune.pods import ClusterOptions, Site
from watcher.kube.errors import ApiError
from watcher.kube.resource import CLAIMS, NAMESPACES, SECRETS, Resource

_SITE_SECONDS = 10


def site_of(cluster: Cluster, say: Callable[[str], None]) -> Site:
    """It does not wait long, since `--dry-run` must work with no cluster too."""
    try:
        raw = run(
            cluster.client.transport.send_once("GET", NAMESPACES.path("", cluster.namespace), _SITE_SECONDS)
        )
    except ApiError as error:
        if not error.code:
            say(f"Warning: the namespace's level of Pod Security is not known: {error.message}")
        return Site()
    return Site.of(decode(raw, Any)["metadata"])


def check_needs(cluster: Cluster, spec: Json, say: Callable[[str], None]) -> None:
    """Raises ClientError with each Secret and claim of the options that does not exist."""
    options = ClusterOptions.of(spec["trialTemplate"].get("trialSpec"))
    claims = [*filter(None, [options.outputs]), *(each.claim for each in options.volumes)]
    missing = []
    for resource, name in dict.fromkeys(
        [*((SECRETS, each) for each in options.secret), *((CLAIMS, each) for each in claims)]
    ):
        try:  # of a Secret, only the metadata is read
            accept = METADATA_OF_ONE if resource == SECRETS else "application/json"
            found: Json = decode(
                cluster.request("GET", resource.path(cluster.namespace, name), accept=accept), Any
            )
        except ClusterError as error:
            if error.is_forbidden:
                say(f"Warning: it is not known whether {name} exists, as {error.message}")
            elif error.is_not_found:
                missing.append(_absent(cluster, resource, name))
            else:
                raise
            continue
        modes = set(fields.find_all(found, "spec.accessModes.*"))
        if name == options.outputs and modes == {"ReadOnlyMany"}:
            raise ClientError(f"the claim {name} is ReadOnlyMany: give --outputs one that can be written")
        limit = _limit_of(name, modes, is_written=name == options.outputs)
        if limit and spec.get("parallelTrialCount") != 1:
            say(limit)
    if missing:
        raise ClientError(f"namespace {cluster.namespace} has {', and '.join(missing)}: create it, or use -n")


def _absent(cluster: Cluster, resource: Resource, name: str) -> str:
    hint = did_you_mean(name, lookup.names(cluster, (resource,))) if resource == CLAIMS else ""
    return f"no {resource.kind.kind} {quoted(name)}{hint}"


def _limit_of(claim: str, modes: set[str], *, is_written: bool) -> str:
    """What the claim's access modes mean for parallel Trials. Empty if they do not limit those."""
    if "ReadWriteOncePod" in modes:
        return f"Only one pod can mount the claim {claim}, so the Trials run one at a time."
    if modes & {"ReadWriteMany", *["ReadOnlyMany"] * (not is_written)} or not modes:
        return ""
    return (
        f"Only one node can mount the claim {claim}. So only as many Trials run in parallel as fit on that "
        "node, and one that is placed on another node waits there. A ReadWriteMany claim has no such limit."
    )
