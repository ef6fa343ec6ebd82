"""What it means for a Trial when the server refuses a request that `decide` asked for."""

from watcher.api.conditions import Obstacle
from watcher.api.reasons import Reason, State
from watcher.kinds import policy
from watcher.kube.errors import ApiError
from watcher.trials.actions import (
    Action,
    CreateJobs,
    DeleteJobs,
    PatchJob,
    ReadJobs,
    ReadWorkload,
    Request,
    SetWorkloadActive,
    Wait,
)
from watcher.trials.facts import Facts
from watcher.trials.status import Draft
from watcher.trials.workloads import WORKLOAD_VERBS

_RETRY = Wait(back_off=True)


def answer_refusal(draft: Draft, facts: Facts, request: Request, error: ApiError) -> Action:
    about_jobs = isinstance(request, CreateJobs | ReadJobs | PatchJob | DeleteJobs)
    resource = facts.access.resource if about_jobs else facts.workloads
    if resource is None:
        return _RETRY
    if error.denied_by_rbac:
        verbs = policy.JOB_VERBS if about_jobs else WORKLOAD_VERBS
        return draft.waiting(policy.forbidden(resource, verbs), _RETRY)
    if isinstance(request, CreateJobs):
        return _not_created(draft, error)
    if error.code in (404, 409):
        return _RETRY  # the object or its version has just gone, and the caches will soon show it
    if isinstance(request, ReadJobs | ReadWorkload):
        return draft.waiting(policy.unavailable(resource, error), _RETRY)

    refused = f"The server refuses a change to {resource}, which is tried again: {error.message}"
    if not isinstance(request, PatchJob | SetWorkloadActive):
        return draft.waiting(Obstacle(Reason.RETRY_PENDING, refused), _RETRY)
    still_suspended = request.job.suspended if isinstance(request, PatchJob) else request.active
    if still_suspended:
        return draft.suspended(Reason.JOB_SUSPENDED, refused, _RETRY)
    return draft.running(f"The job runs on. {refused}", _RETRY)


def _not_created(draft: Draft, error: ApiError) -> Action:
    if error.code == 409:
        return _RETRY  # the holder of the name went before we could look at it
    if error.rejects_manifest:
        message = f"The server rejects spec.runSpec: {error.message}. Correct it in a new Trial."
        return draft.finished(State.FAILED, Reason.INVALID_SPEC, message)
    message = (
        f"The server refuses the job for now: {error.message}. It is tried again until that is resolved."
    )
    return draft.waiting(Obstacle(Reason.JOB_NOT_CREATED, message), _RETRY)
