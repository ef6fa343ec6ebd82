"""Reads a Trial's job, pods, Events and Workload. What the user may not read is left out, with a warning."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from watcher.api import labels
from watcher.api.meta import POD, Envelope, Key, KindRef, Owner
from watcher.api.model import decode
from watcher.api.trial import JobRef, Trial
from watcher.client.cluster import Cluster
from watcher.client.discovery import Discovery
from watcher.client.errors import ClusterError
from watcher.diagnosis.events import ONLY_WARNINGS, WarningEvent, read_warning
from watcher.diagnosis.evidence import Evidence
from watcher.diagnosis.pods import read_signs
from watcher.diagnosis.workloads import WORKLOAD, current_workload, read_workload
from watcher.kinds.job import Job, read_job
from watcher.kube.resource import EVENTS, PODS
from watcher.kube.watch import Selection
from watcher.results.pods.owners import OwnerWalk
from watcher.results.pods.state import read_pod
from watcher.results.pods.target import Target, target_of

T = TypeVar("T")


@dataclass
class Chain:
    """The objects that run one Trial, as far as the user may read them."""

    jobs: list[Job] = field(default_factory=list)  # the job, or the pods of a group
    pods: list[bytes] | None = None  # None if they could not be read
    evidence: Evidence = field(default_factory=Evidence)
    unread: list[str] = field(default_factory=list)  # a warning for each thing that could not be read
    target: Target | None = None  # the rules for the job's pods; None if there is no job


class ChainReader:
    """Reads the Chain of each Trial. It caches lists and owners, so use a new one for each refresh."""

    def __init__(self, cluster: Cluster, discovery: Discovery) -> None:
        self._cluster = cluster
        self._discovery = discovery
        self._controllers: dict[str, Owner | None] = {}  # each object's controller owner, by the object's uid
        self._lists: dict[Selection, list[bytes]] = {}

    def read(self, trial: Trial) -> Chain:
        chain, job = Chain(), trial.status.job
        if job is None:
            return chain

        def attempt(what: str, read: Callable[[], T]) -> T | None:
            try:
                return read()
            except ClusterError as error:
                if error.affects_every_request:
                    raise
                chain.unread.append(f"Cannot read {what}: {error.message}")
                return None

        kind = KindRef.of(job.api_version, job.kind)
        profile = self._discovery.profile_of(kind)
        key = (trial.namespace, job.name)
        raw = attempt("the job", lambda: self._get(kind, key, job.uid)) if job.uid else None
        variant = profile.for_traits(read_job(raw, profile).traits if raw else ())
        chain.target = target = target_of(trial, job, variant)
        chain.pods = attempt("pods", lambda: self._pods(trial, job, target))
        members = [] if job.uid else chain.pods or []
        chain.jobs = [read_job(each, profile, is_pod=kind == POD) for each in ([raw] if raw else members)]
        if trial.outcome:
            return chain
        pods = None if chain.pods is None else [read_signs(pod) for pod in chain.pods]
        if pods is not None and variant.has_unread_pods:
            others = self._list(Selection(PODS, trial.namespace, f"{labels.TRIAL_UID}={trial.uid}"))
            pods = list({each.uid: each for each in (*pods, *map(read_signs, others))}.values())
        uids = {each.uid for each in (*chain.jobs, *(pods or ()))}
        chain.evidence = Evidence(pods, attempt("Events", lambda: self._warnings(trial, job, uids)) or ())
        if any(each.queued for each in chain.jobs):
            chain.evidence = attempt("Kueue's Workload", lambda: self._with_workload(chain)) or chain.evidence
        return chain

    def _get(self, kind: KindRef, key: Key, uid: str) -> bytes | None:
        resource = self._discovery.resource_of(kind)
        raw = self._cluster.get(resource, key) if resource else None
        return raw if raw and _envelope(raw).metadata.uid == uid else None

    def _list(self, selection: Selection) -> list[bytes]:
        if selection not in self._lists:
            resource, namespace, labels, fields = selection
            items = self._cluster.items(resource, namespace, labelSelector=labels, fieldSelector=fields)
            self._lists[selection] = [bytes(raw) for raw in items]
        return self._lists[selection]

    def _pods(self, trial: Trial, job: JobRef, target: Target) -> list[bytes]:
        pods = (pod for pod in self._list(pods_of(target)) if not target.is_helper(read_pod(pod)))
        return [pod for pod in pods if self._leads_to(_envelope(pod).metadata.controller, trial, job)]

    def _leads_to(self, first: Owner | None, trial: Trial, job: JobRef) -> bool:
        kind = KindRef.of(job.api_version, job.kind)
        walk = OwnerWalk(first, kind.group_kind, {trial.uid if kind == POD else job.uid})
        while owner := walk.owner_to_read:
            if owner.uid not in self._controllers:
                found = self._get(
                    KindRef.of(owner.api_version, owner.kind), (trial.namespace, owner.name), owner.uid
                )
                self._controllers[owner.uid] = _envelope(found).metadata.controller if found else None
            walk.go_up(self._controllers[owner.uid])
        return walk.has_arrived

    def _warnings(self, trial: Trial, job: JobRef, uids: set[str]) -> list[WarningEvent]:
        warnings = map(read_warning, self._list(Selection(EVENTS, trial.namespace, fields=ONLY_WARNINGS)))
        has_pods = len(uids) > 1
        return [
            each
            for each in warnings
            if each.about.uid in uids
            or (not has_pods and job.name in each.possible_jobs and self._leads_to(each.about, trial, job))
        ]

    def _with_workload(self, chain: Chain) -> Evidence:
        resource = self._discovery.preferred_resource(WORKLOAD)
        listed = self._list(Selection(resource, chain.jobs[0].namespace)) if resource else []
        workload = current_workload(map(read_workload, listed), chain.jobs)
        return chain.evidence._replace(workload=workload, lacks_workload=workload is None)


def pods_of(target: Target) -> Selection:
    """Selects the pods that may belong to the job. Only their owner references tell which ones do."""
    return Selection(PODS, target.namespace, f"{target.label}={target.label_value}" if target.label else "")


def _envelope(raw: bytes) -> Envelope:
    envelope: Envelope = decode(raw, Envelope)
    return envelope
