"""What `decide` can ask for. The controller does one, adds what it learnt to the facts, and asks again."""

from dataclasses import dataclass

from watcher.api.model import Json
from watcher.api.trial import TrialStatus
from watcher.diagnosis.workloads import Workload
from watcher.kinds.job import Job


@dataclass(frozen=True, slots=True)
class Wait:
    """Nothing to do until an event, or for `seconds`. What has no event is tried again with `back_off`."""

    seconds: float | None = None
    back_off: bool = False


@dataclass(frozen=True, slots=True)
class Settled:
    """Nothing to do, and the Trial needs its kind no more."""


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
    """Look for a field that the job lacks, and would get if it were made from `manifest` now."""

    job: Job
    manifest: Json


@dataclass(frozen=True, slots=True)
class ReadJobs:
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ReadPods:
    selector: str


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
Request = CreateJobs | CompareWithDryRun | ReadJobs | ReadPods | PatchJob | DeleteJobs | WorkloadRequest
Action = Wait | Settled | FinishReading | FindFailure | WriteStatus | Request
