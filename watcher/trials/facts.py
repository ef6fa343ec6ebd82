"""Everything that `decide` knows besides the Trial and the time."""

from dataclasses import dataclass, field
from typing import NamedTuple

from watcher.api.results import Report
from watcher.api.trial import Trial
from watcher.diagnosis.evidence import Evidence
from watcher.diagnosis.findings import Period
from watcher.diagnosis.workloads import Workload
from watcher.kinds.access import Access
from watcher.kinds.job import Job
from watcher.kube.errors import ApiError
from watcher.kube.resource import Resource
from watcher.trials.actions import Request


class Refusal(NamedTuple):
    request: Request
    error: ApiError


@dataclass(slots=True)
class LiveReads:
    """What the API server has answered during this reconcile. Unlike a cache, it cannot be stale."""

    jobs: dict[str, Job | None] = field(default_factory=dict)  # by name, whoever owns it; None if absent
    unfinished_pods: list[str] | None = None  # None until they are listed
    evictions: list[float] | None = None  # their times; None until the Events are listed
    workload_read: bool = False
    workload: Workload | None = None
    missed_default: str | None = None  # a field that only a dry run of the job has; None until one is made
    refusals: list[Refusal] = field(default_factory=list)

    def refusal_of(self, request: Request) -> ApiError | None:
        return next((refusal.error for refusal in self.refusals if refusal.request == request), None)


@dataclass(slots=True)
class Facts:
    """One Trial's view of the cluster, which the controller gathers before each call of `decide`."""

    access: Access
    jobs: dict[str, Job] = field(default_factory=dict)  # by name: those that exist and the Trial owns
    departed: dict[str, Job] = field(default_factory=dict)  # the last state of those that left the cache
    live: LiveReads = field(default_factory=LiveReads)
    workloads: Resource | None = None  # None without Kueue
    report: Report | None = None  # None where no results are collected, as in `check`
    stall_seconds: float = 60
    relay_image: str = ""  # empty if it is not known
    evidence: Evidence | None = None  # the pods, Events and Workload; None unless the job is late to run
    downtime: tuple[Period, ...] = ()
    in_batches: bool = True  # False puts all pods of a group into one CreateJobs, for a preview

    def is_gone(self, name: str) -> bool:
        """True if a live read found no such job of ours, or its kind is not installed.

        The cache alone never proves that, since the job may only have lost our label.
        """
        return name not in self.jobs and (name in self.live.jobs or self.access.installed is None)

    def last_state(self, name: str, uid: str = "") -> Job | None:
        """The job's last known state, even if it was deleted.

        With a uid, no other job of that name matches.
        """
        states = (self.jobs.get(name), self.departed.get(name))
        return next((job for job in states if job and uid in ("", job.uid)), None)


def owned_jobs(trial: Trial, cached: list[Job], live: LiveReads) -> dict[str, Job]:
    """The cache's jobs, corrected by what requests have shown."""
    jobs = {job.name: job for job in cached}
    for name, seen in live.jobs.items():
        if seen and name in jobs and jobs[name].version >= seen.version:
            continue
        jobs.pop(name, None)
        if seen and seen.trial_uid == trial.uid:
            jobs[name] = seen
    return jobs
