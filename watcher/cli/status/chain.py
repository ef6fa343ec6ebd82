"""Reads the way from a Trial to its job and pods. What the user may not read is left out, with a warning."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from watcher.api import labels
from watcher.api.meta import POD, KindRef
from watcher.api.model import Json, decode
from watcher.api.trial import JobRef, Trial
from watcher.cli.cluster import Cluster, ClusterError
from watcher.cli.discovery import Discovery
from watcher.config.loading import parse_config
from watcher.kinds.profiles import profile_of
from watcher.kube.resource import EVENTS, PODS
from watcher.results.pods.target import target_of
from watcher.trials.workloads import WORKLOAD

T = TypeVar("T")
_LONGEST_CHAIN = 8


@dataclass
class Chain:
    job: Json | None = None
    pods: list[Json] | None = None  # None if they could not be read
    workload: Json | None = None
    warning_events: dict[str, Json] = field(default_factory=dict)  # by uid, each object's latest
    unread: list[str] = field(default_factory=list)


class ChainReader:
    """Remembers what several Trials share, so make a new one for each look at the cluster."""

    def __init__(self, cluster: Cluster, discovery: Discovery) -> None:
        self._cluster = cluster
        self._discovery = discovery
        self._controllers: dict[str, Json | None] = {}  # by the uid of what they control
        self._lists: dict[tuple[str, ...], list[Json]] = {}

    def read(self, trial: Trial) -> Chain:
        chain, job = Chain(), trial.status.job
        if job is None:
            return chain

        def attempt(what: str, read: Callable[[], T]) -> T | None:
            try:
                return read()
            except ClusterError as error:
                if error.code in (0, 401):
                    raise
                chain.unread.append(f"Cannot read {what}: {error.message}")
                return None

        if job.uid:
            kind = KindRef.of(job.api_version, job.kind)
            chain.job = attempt("the job", lambda: self._get(kind, trial.namespace, job.name, job.uid))
        chain.pods = attempt("pods", lambda: self._pods(trial, job))
        if trial.outcome is None:
            chain.warning_events = attempt("Events", lambda: self._warnings(trial.namespace)) or {}
            holder = chain.job or next(iter(chain.pods or ()), None)
            if holder and queue_of(holder):
                chain.workload = attempt("Kueue's Workload", lambda: self._workload(holder))
        return chain

    def _get(self, kind: KindRef, namespace: str, name: str, uid: str) -> Json | None:
        resource = self._discovery.resource_of(kind)
        raw = self._cluster.get(resource, (namespace, name)) if resource else None
        found: Json | None = decode(raw, Any) if raw else None
        return found if found and found["metadata"]["uid"] == uid else None

    def _pods(self, trial: Trial, job: JobRef) -> list[Json]:
        kind = KindRef.of(job.api_version, job.kind)
        target = target_of(trial, job, profile_of(kind, parse_config(b"")))
        key = ("pods", trial.namespace, f"{target.label}={target.label_value}" if target.label else "")
        if key not in self._lists:
            self._lists[key] = self._cluster.objects(PODS, trial.namespace, labelSelector=key[2])
        wanted = trial.uid if kind == POD else job.uid
        return [pod for pod in self._lists[key] if self._leads_to(pod, wanted, job.kind)]

    def _leads_to(self, pod: Json, uid: str, job_kind: str) -> bool:
        """As in the service, a label proves nothing: only the chain of controller owners does."""
        owner = _controller(pod)
        for _ in range(_LONGEST_CHAIN):
            if owner is None or owner["uid"] == uid or owner["kind"] in ("Trial", job_kind):
                break
            if owner["uid"] not in self._controllers:
                kind = KindRef.of(owner["apiVersion"], owner["kind"])
                found = self._get(kind, pod["metadata"]["namespace"], owner["name"], owner["uid"])
                self._controllers[owner["uid"]] = _controller(found) if found else None
            owner = self._controllers[owner["uid"]]
        return owner is not None and owner["uid"] == uid

    def _warnings(self, namespace: str) -> dict[str, Json]:
        key = ("events", namespace)
        if key not in self._lists:
            self._lists[key] = self._cluster.objects(EVENTS, namespace, fieldSelector="type=Warning")
        by_age = sorted(
            self._lists[key], key=lambda each: each.get("lastTimestamp") or each.get("eventTime") or ""
        )
        return {event["involvedObject"].get("uid", ""): event for event in by_age}

    def _workload(self, holder: Json) -> Json | None:
        metadata = holder["metadata"]
        key = ("workloads", metadata["namespace"])
        if key not in self._lists:
            resource = self._discovery.preferred_resource(WORKLOAD)
            self._lists[key] = self._cluster.objects(resource, metadata["namespace"]) if resource else []
        for workload in self._lists[key]:
            if any(
                owner["uid"] == metadata["uid"] for owner in workload["metadata"].get("ownerReferences", ())
            ):
                return workload
        return None


def queue_of(found: Json) -> str:
    return str(found["metadata"].get("labels", {}).get(labels.KUEUE_QUEUE, ""))


def _controller(found: Json) -> Json | None:
    owners: list[Json] = found["metadata"].get("ownerReferences", [])
    return next((owner for owner in owners if owner.get("controller")), None)
