"""The actions that `decide` can return.

The controller does one, adds the result to the facts and asks again.
"""

from dataclasses import dataclass

from watcher.api.model import Json
from watcher.api.trial import TrialStatus
from watcher.diagnosis.workloads import Workload
from watcher.kinds.job import Job


@dataclass(frozen=True, slots=True)
class Wait:
    """Do nothing until a watch event, or for `seconds`. `back_off` retries what no event would announce."""

    seconds: float | None = None
    back_off: bool = False


@dataclass(frozen=True, slots=True)
class Settled:
    """Nothing is left to do, so the Trial's informers and collectors can be released."""


@dataclass(frozen=True, slots=True)
class FinishReading:
    """The job has succeeded or was evicted, so its logs are to be read to their end."""


@dataclass(frozen=True, slots=True)
class FindFailure:
    """The job has failed, so the cause is to be looked for in its pods."""


@dataclass(frozen=True, slots=True)
class WriteStatus:
    status: TrialStatus


@dataclass(frozen=True, slots=True)
class CreateJobs:
    manifests: tuple[Json, ...]


@dataclass(frozen=True, slots=True)
class CompareWithDryRun:
    """Dry-run `manifest`, and look for a field that the result has and the existing job lacks."""

    job: Job
    manifest: Json


@dataclass(frozen=True, slots=True)
class ReadJobs:
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ReadPods:
    selector: str


@dataclass(frozen=True, slots=True)
class ReadEvictions:
    """Look in the Events for Kueue's evictions of this pod or pod group."""

    name: str


@dataclass(frozen=True, slots=True)
class PatchJob:
    job: Job
    change: Json


@dataclass(frozen=True, slots=True)
class DeleteJobs:
    jobs: tuple[Job, ...]
    propagation: str = "Background"


@dataclass(frozen=True, slots=True)
class ReadWorkload:
    jobs: tuple[Job, ...]  # one job, or the pods of a group


@dataclass(frozen=True, slots=True)
class SetWorkloadActive:
    workload: Workload
    active: bool


@dataclass(frozen=True, slots=True)
class DeleteWorkload:
    workload: Workload


WorkloadRequest = ReadWorkload | SetWorkloadActive | DeleteWorkload
Request = (
    CreateJobs
    | CompareWithDryRun
    | ReadJobs
    | ReadPods
    | ReadEvictions
    | PatchJob
    | DeleteJobs
    | WorkloadRequest
)
Action = Wait | Settled | FinishReading | FindFailure | WriteStatus | Request
