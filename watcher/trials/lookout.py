"""Gathers the evidence on why a job does not run, and only for a job that is late.

Pods, Warning Events and Workloads each come from a watch that all Trials share and that starts on first use.
So a Trial that starts promptly causes no request, and one that waits is not polled.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from watcher.api import fields, labels
from watcher.api.conditions import holds
from watcher.api.meta import GroupKind, Key
from watcher.api.model import decode
from watcher.api.reasons import State
from watcher.api.trial import Trial
from watcher.config.schema import Config
from watcher.diagnosis.events import ONLY_WARNINGS, WarningEvent, read_warning
from watcher.diagnosis.evidence import Evidence, overdue_times
from watcher.diagnosis.findings import PATIENCE_SECONDS
from watcher.diagnosis.workloads import WORKLOAD, current_workload, read_workload
from watcher.kinds.catalog import Catalog
from watcher.kinds.job import Job
from watcher.kinds.profiles import Profile
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.feed import Feed
from watcher.kube.resource import EVENTS, PODS
from watcher.kube.watch import Selection
from watcher.results.collector import Collector
from watcher.results.pods.state import read_pod
from watcher.telemetry.probes import Health
from watcher.trials.status import Draft
from watcher.trials.suspension import is_held
from watcher.trials.waits import late_from
from watcher.trials.workloads import workload_resource

_MOST_CHILDREN = 5  # of a job, whose Events are looked at; each costs a request to prove its owner


class Look(NamedTuple):
    evidence: Evidence | None = None  # None if the job is not late
    again_at: float = math.inf  # when the evidence may change with no event to tell of it


class Lookout:
    """Collects the Evidence for `diagnosis`, and wakes a Trial when its evidence changes."""

    def __init__(
        self,
        client: Client,
        catalog: Catalog,
        health: Health,
        config: Config,
        results: Collector,
        wake: Callable[[Key], None],
    ) -> None:
        self._catalog = catalog
        self._config = config
        self._results = results
        self._wake = wake
        self._without_kueue: set[Key] = set()  # queued Trials that are woken when Kueue's CRD comes
        idle = config.idle_seconds
        self._warnings = Feed(
            client, health, idle, read_warning, lambda each: (each.about.uid, *each.possible_jobs), wake
        )
        self._workloads = Feed(
            client, health, idle, read_workload, lambda each: (each.job_uid, each.name), wake
        )
        self._unread_pods = Feed(
            client, health, idle, read_pod, lambda each: (each.labels.get(labels.TRIAL_UID, ""),), wake
        )
        # For Trials whose pods we do not watch, going by the job's own status: those whose pods run, and when
        # the others last stopped running.
        self._running: set[Key] = set()
        self._ran_until: dict[Key, float] = {}
        catalog.subscribe(self._kind_changed)

    async def look(self, trial: Trial, profile: Profile, jobs: Sequence[Job], now: float) -> Look:
        draft = Draft(trial, now)
        due_at = late_from(draft, self._config.stall_seconds) if jobs else math.inf
        if now < due_at:
            self.forget(trial.key)
            return Look(again_at=due_at)
        if holds(trial.status.conditions, State.RUNNING):
            self._workloads.release(trial.key)
            look = await self._look_at_pods(draft, profile, jobs)
            if look.evidence and look.evidence.has_outage and not draft.is_out_of_time:
                # During an outage the evidence counts as incomplete, so that a stored wait stays. That does
                # not apply once the deadline has passed, or the outage would put the deadline off.
                return look._replace(evidence=look.evidence._replace(is_complete=False))
            return look
        return Look(self._look_at_queue(trial, [job for job in jobs if job.queued and is_held(job, profile)]))

    def forget(self, key: Key) -> None:
        self._warnings.release(key)
        self._workloads.release(key)
        self._unread_pods.release(key)
        self._without_kueue.discard(key)
        self._running.discard(key)
        self._ran_until.pop(key, None)

    def reconfigure(self, config: Config) -> None:
        self._config = config
        self._warnings.pool.set_idle_seconds(config.idle_seconds)
        self._workloads.pool.set_idle_seconds(config.idle_seconds)
        self._unread_pods.pool.set_idle_seconds(config.idle_seconds)

    def _kind_changed(self, name: GroupKind) -> None:
        if name == WORKLOAD:
            self._workloads.restart()
            while self._without_kueue:
                self._wake(self._without_kueue.pop())

    def _look_at_queue(self, trial: Trial, jobs: list[Job]) -> Evidence | None:
        resource = workload_resource(self._catalog)
        if not jobs:
            self.forget(trial.key)
            return None
        if resource is None:
            self.forget(trial.key)
            self._without_kueue.add(trial.key)
            return Evidence(lacks_workload=True)
        selection = Selection(resource, trial.namespace)
        found = self._workloads.read(trial.key, selection, [jobs[0].kueue_group or jobs[0].uid])
        workload = current_workload(found.objects, jobs)
        if workload or not found.is_current:
            self._warnings.release(trial.key)
            return Evidence(workload=workload, is_complete=not found.is_pending)
        warnings = self._warnings.read(trial.key, _warnings_in(trial), [job.uid for job in jobs])
        return Evidence(warnings=warnings.objects, lacks_workload=True, is_complete=not warnings.is_pending)

    async def _look_at_pods(self, draft: Draft, profile: Profile, jobs: Sequence[Job]) -> Look:
        trial, now = draft.trial, draft.now
        if profile.no_logs and jobs[0].has_status:
            return Look(Evidence())  # as under MultiKueue, the pods that do the work are out of sight
        if not self._results.watches_pods(trial.key):
            if not profile.marks_pods and jobs[0].has_status:
                return Look(Evidence())  # its pods could be any in the namespace
            due_at = self._last_ran(trial.key, jobs, now) + PATIENCE_SECONDS
            if due_at > now and not (draft.is_out_of_time or draft.was_idle or trial.status.obstacle):
                return Look(again_at=due_at)
        evidence = self._results.pod_evidence(trial, profile, jobs)
        if profile.has_unread_pods and evidence.pods is not None:
            more = self._unread_pods.read(
                trial.key, Selection(PODS, trial.namespace, labels.TRIAL_UID), [trial.uid]
            )
            pods = {each.uid: each for each in (*evidence.pods, *(pod.signs for pod in more.objects))}
            evidence = evidence._replace(
                pods=list(pods.values()), is_complete=evidence.is_complete and not more.is_pending
            )
        if not evidence.is_complete or evidence.pods is None:
            return Look(evidence)
        evidence = evidence._replace(ran_until=max(evidence.ran_until, self._ran_until.get(trial.key, 0)))
        overdue = overdue_times(trial, evidence, now)
        again_at = min((time for time in overdue if time > now), default=math.inf)
        had_late_pods = _had_late_pods(draft, evidence)
        if not had_late_pods and not any(time <= now for time in overdue):
            self._warnings.release(trial.key)
            return Look(evidence, again_at)
        uids = {jobs[0].uid, *(pod.uid for pod in evidence.live_pods if pod.is_starting)}
        found = self._warnings.read(trial.key, _warnings_in(trial), [*uids, jobs[0].name])
        if had_late_pods or not evidence.live_pods:
            uids |= await self._children(trial, jobs[0], found.objects)
        warnings = [each for each in found.objects if each.about.uid in uids]
        evidence = evidence._replace(warnings=warnings, has_outage=found.has_outage)
        return Look(evidence._replace(is_complete=not found.is_pending), again_at)

    def _last_ran(self, key: Key, jobs: Sequence[Job], now: float) -> float:
        """When the job's status last said that its pods run: infinity while it does, and 0 if it never did.

        A job also stops saying so shortly before it ends, which must not look like a wait.
        """
        if all(map(_reports_running, jobs)):
            self._running.add(key)
            return math.inf
        if key in self._running:
            self._running.remove(key)
            self._ran_until[key] = int(now)  # Events have whole seconds
        return self._ran_until.get(key, 0)

    async def _children(self, trial: Trial, job: Job, warnings: list[WarningEvent]) -> set[str]:
        """The uids of the job's children that have warnings, such as the Jobs of a JobSet."""
        assert trial.kind is not None
        newest_first = sorted(warnings, key=lambda each: -each.last_at)
        candidates = dict.fromkeys(each.about for each in newest_first if each.possible_jobs)
        children = set()
        for child in list(candidates)[:_MOST_CHILDREN]:
            with suppress(ApiError):
                if await self._results.owners.lead_to(job.namespace, child, trial.kind.group_kind, {job.uid}):
                    children.add(child.uid)
        return children


def _had_late_pods(draft: Draft, evidence: Evidence) -> bool:
    """True if the Events must be read now, as a quota may have refused pods and that time is not counted.

    Otherwise they are read only once a pod is overdue.
    """
    if not evidence.live_pods and (draft.is_out_of_time or draft.was_idle):
        return True
    first_pod_at = min((pod.created_at for pod in evidence.pods or ()), default=0)
    return draft.is_out_of_time and first_pod_at > (draft.clock_started or draft.now) + 1


def _warnings_in(trial: Trial) -> Selection:
    return Selection(EVENTS, trial.namespace, fields=ONLY_WARNINGS)


def _reports_running(job: Job) -> bool:
    """True if the job's status says that its pods run, as Jobs, Pods and most operators express that."""
    status: Any = decode(job.document, dict)["status"]
    if not isinstance(status, dict):
        return False
    for condition in fields.find_all(status, "conditions.*"):
        if isinstance(condition, dict) and condition.get("type") in ("Ready", "Running"):
            return condition.get("status") == "True" or status.get("phase") == "Succeeded"
    return bool(status.get("ready")) and status.get("ready") == status.get("active")
