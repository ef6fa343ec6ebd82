"""Kueue's Workloads: which one is a job's, and why it is not admitted."""

from collections.abc import Iterable, Sequence

import msgspec

from watcher.api import labels
from watcher.api.conditions import Obstacle
from watcher.api.meta import GroupKind, Identified, Metadata, Owner
from watcher.api.model import decode
from watcher.api.reasons import Cause
from watcher.diagnosis.findings import Condition, Period, Wire, condition_of, sentence, time_of
from watcher.kinds.job import Job

WORKLOAD = GroupKind("kueue.x-k8s.io", "Workload")
_MISCONFIGURED = ("Inadmissible", "Misconfigured")


class Workload(Identified, frozen=True):
    active: bool = True
    terminating: bool = False
    owners: tuple[Owner, ...] = ()
    job_uid: str = ""  # by its label; a pod group's has none
    conditions: tuple[Condition, ...] = ()

    @property
    def is_finished(self) -> bool:
        return condition_of(self.conditions, "Finished", "True") is not None

    def wait_after(self, since: float) -> Period | None:
        """The period that the Workload spent back in the queue, if it was evicted after `since`."""
        if evicted := condition_of(self.conditions, "Evicted", "True"):
            return Period(time_of(evicted, since))
        requeued = condition_of(self.conditions, "Requeued", "True")
        admitted = condition_of(self.conditions, "Admitted", "True")
        start = time_of(requeued, 0)
        if admitted is None or start < int(since):
            return None
        return Period(start, time_of(admitted, start))


class _Spec(Wire, frozen=True):
    active: bool | None = None


class _Status(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()


class _Workload(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()


def read_workload(raw: bytes | msgspec.Raw) -> Workload:
    workload: _Workload = decode(raw, _Workload)
    metadata = workload.metadata
    return Workload(
        key=metadata.key,
        uid=metadata.uid,
        version=int(metadata.resource_version),
        active=workload.spec.active is not False,
        terminating=metadata.deletion_timestamp is not None,
        owners=metadata.owner_references,
        job_uid=metadata.labels.get(labels.KUEUE_JOB_UID, ""),
        conditions=tuple(
            msgspec.structs.replace(each, message=each.message and sentence(each.message))
            for each in workload.status.conditions
        ),
    )


def current_workload(workloads: Iterable[Workload], jobs: Sequence[Job]) -> Workload | None:
    """The Workload of one job or pod group. An elastic job has one for each size; all but its last finish.

    While it has two that are unfinished, the one that was deactivated counts, so that it can be resumed.
    """
    uids = {job.uid for job in jobs}
    owned = (
        each for each in workloads if not each.terminating and any(one.uid in uids for one in each.owners)
    )
    return min(owned, key=lambda each: (each.is_finished, each.active, each.name), default=None)


def queued(job: Job, words: str = "") -> Obstacle:
    """The finding for an ordinary wait for admission. `words` is Kueue's message, if any."""
    queue = f" {job.queue}" if job.queue else ""
    outlook = "It starts once admitted."
    if "> maximum capacity" in words:
        outlook = (
            "A job that asks for more than the queue's quota cannot start: ask for less, or have that raised."
        )
    return Obstacle(
        Cause.QUEUED,
        f"{_in_queue(job)}." + (f" Kueue says: {words}" if words else ""),
        f"{outlook} See the queue: kubectl describe localqueue{queue} -n {job.namespace}",
    )


def why_not_admitted(job: Job, workload: Workload) -> Obstacle:
    conditions, name = workload.conditions, workload.name
    finished = condition_of(conditions, "Finished", "True")
    if finished and finished.reason == "FailedToStart":
        return Obstacle(
            Cause.DEACTIVATED,
            f"Kueue could not start the job, and has finished its Workload {name}: {finished.message}",
            "It will not start. Stop this Trial, and correct the template in a new one.",
        )
    if not workload.active:
        return _deactivated(workload)
    unmet = condition_of(conditions, "QuotaReserved", "False") or condition_of(
        conditions, "Admitted", "False"
    )
    if unmet and unmet.reason in _MISCONFIGURED:
        return Obstacle(
            Cause.QUEUED,
            f"Kueue cannot admit the job from queue {job.queue or '(none)'}: {unmet.message}",
            f"Create or repair what Kueue names, or correct the label {labels.KUEUE_QUEUE}. "
            f"The queues here: kubectl get localqueues -n {job.namespace}",
        )
    # Kueue leaves the words of a deactivation in place until it next tries the Workload.
    evicted = condition_of(conditions, "Evicted", "True")
    is_past = (
        unmet and evicted and evicted.reason.startswith("Deactivated") and unmet.message == evicted.message
    )
    return queued(job, unmet.message if unmet and not is_past else "")


def why_no_workload(job: Job, words: str) -> Obstacle:
    """`words` are those of the job's latest Warning Event, if it has one."""
    remedy = (
        "Kueue makes none if the pods' priorityClassName does not exist. Otherwise check that Kueue runs, "
        "and manages this kind and this namespace."
    )
    if job.priority_class:
        remedy = (
            f"Kueue makes none unless the WorkloadPriorityClass {job.priority_class} exists. Create it, or "
            f"correct the label {labels.KUEUE_PRIORITY}. The classes: kubectl get workloadpriorityclasses"
        )
    why = f" Its latest warning: {words}" if words else ""
    return Obstacle(Cause.QUEUED, f"{_in_queue(job)}, but has no Workload.{why}", remedy)


def _in_queue(job: Job) -> str:
    return f"The job waits in Kueue's queue {job.queue}".rstrip()


def _deactivated(workload: Workload) -> Obstacle:
    conditions = workload.conditions
    evicted = condition_of(conditions, "Evicted", "True")
    why = condition_of(conditions, "DeactivationTarget", "True")
    why = why or (evicted if evicted and evicted.reason.startswith("Deactivated") else None)
    words = f" ({why.reason}): {why.message}" if why else ", as its spec.active is false."
    first = ""
    if why and why.reason.endswith("RequeuingLimitExceeded"):
        first = "Its pods did not get ready in time, so look at their images, volumes and placement first. "
    return Obstacle(
        Cause.DEACTIVATED,
        f"Kueue will not admit the job. Its Workload {workload.name} is deactivated{words}",
        f"{first}Stop the Trial, or queue it again: kubectl patch workload {workload.name} "
        f"""-n {workload.namespace} --type merge -p '{{"spec":{{"active":true}}}}'""",
    )
