"""Condition types and reasons. Clients compare them, so none is ever renamed."""

from enum import StrEnum


class State(StrEnum):
    """A condition's type."""

    CREATED = "Created"
    RUNNING = "Running"
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    METRICS_UNAVAILABLE = "MetricsUnavailable"
    EARLY_STOPPED = "EarlyStopped"
    KILLED = "Killed"


# In the order by which Katib sorts a Trial that has several.
FINAL_STATES = (State.KILLED, State.FAILED, State.SUCCEEDED, State.EARLY_STOPPED, State.METRICS_UNAVAILABLE)


class Reason(StrEnum):
    """The reason of a Trial's condition."""

    CREATED = "TrialCreated"
    RUNNING = "TrialRunning"

    KIND_NOT_INSTALLED = "KindNotInstalled"
    VERSION_NOT_SERVED = "VersionNotServed"
    KIND_NOT_ALLOWED = "KindNotAllowed"
    NAMESPACE_NOT_ALLOWED = "NamespaceNotAllowed"
    FORBIDDEN = "Forbidden"
    KIND_UNAVAILABLE = "KindUnavailable"
    JOB_NOT_CREATED = "JobNotCreated"
    RETRY_PENDING = "RetryPending"
    LOGS_UNAVAILABLE = "LogsUnavailable"

    TRIAL_SUSPENDED = "TrialSuspended"
    JOB_SUSPENDED = "JobSuspended"
    RESUMED = "TrialResumed"

    SUCCEEDED = "TrialSucceeded"
    FAILED = "TrialFailed"
    INVALID_SPEC = "InvalidSpec"
    JOB_NAME_TAKEN = "JobNameTaken"
    JOB_LOST = "JobLost"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    METRICS_UNAVAILABLE = "MetricsUnavailable"
    EARLY_STOPPED = "TrialEarlyStopped"
    KILLED = "TrialKilled"
