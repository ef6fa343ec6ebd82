"""The Trial: Katib's fields, our additions, and the view of it that the controller caches."""

import hashlib
import zlib
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, cast

import msgspec
from msgspec import Meta
from msgspec.structs import astuple, replace

from watcher.api import katib, limits
from watcher.api.conditions import Condition, Conditions, Obstacle, holds
from watcher.api.errors import InvalidSpecError, Problem
from watcher.api.labels import (
    CUT_OFF,
    INITIAL_POINT,
    KATIB_EXPERIMENT,
    PARENT,
    STOP_MESSAGE,
    SUSPENDED_BY_EXPERIMENT,
    TEMPLATE,
    VELERO_RESTORE,
)
from watcher.api.meta import EXPERIMENT, Envelope, Identified, Key, KindRef, Owner
from watcher.api.model import NULL, LooseText, Model, Unread, decode, read
from watcher.api.objective import MetricsCollector, Objective
from watcher.api.reasons import FINAL_STATES, Cause, State
from watcher.api.results import CutOff, Failure, Observation, Progress, TrialResult
from watcher.api.rules import check_rule
from watcher.api.stored import cut_off_in, read_status, upgrade_trial_from_1, upgrade_trial_from_2
from watcher.api.template import Workspace, kind_of, workspace_of
from watcher.api.text import shorten
from watcher.api.times import seconds_of

_UPGRADES = (upgrade_trial_from_1, upgrade_trial_from_2)
INTERNAL_VERSION = len(_UPGRADES) + 1
_WITHOUT_PODS = (Cause.NO_OPERATOR, Cause.PODS_NOT_CREATED)
_RULE_FIELDS = (
    ("success_condition", "spec.successCondition"),
    ("failure_condition", "spec.failureCondition"),
)

_H = TypeVar("_H", bound=Hashable)
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Seconds = Annotated[int, Meta(ge=1, le=2**31 - 1)]
OnDeadline = Literal["Fail", "Keep"]


class Assignment(Model, frozen=True):
    name: str
    value: LooseText = ""


def point_of(assignments: tuple[Assignment, ...]) -> dict[str, str]:
    return {each.name: each.value for each in assignments}


class PodGroup(Model, frozen=True):
    size: Annotated[int, Meta(ge=1, le=limits.POD_GROUP_SIZE)]
    max_replacements: Count = 0


class TrialSpec(Model, frozen=True):
    run_spec: msgspec.Raw = NULL
    success_condition: str = ""
    failure_condition: str = ""
    retain_run: bool = False
    retain_on_failure: bool = False
    objective: Objective | None = None
    parameter_assignments: tuple[Assignment, ...] = ()
    metrics_collector: MetricsCollector | None = None
    primary_pod_labels: dict[str, str] | None = None
    primary_container_name: str = ""
    early_stopping_rules: tuple[Unread, ...] = ()
    labels: Unread | None = None
    suspend: bool = False
    active_deadline_seconds: Seconds | None = None
    on_deadline: OnDeadline = "Fail"
    retry_limit: Count = 0
    interruption_limit: Count = 0
    pod_group: PodGroup | None = None
    stop: Literal["EarlyStopped", "Killed"] | None = None


class JobRef(Model, frozen=True):
    """The job of the latest attempt. A pod group has a name but no uid."""

    api_version: str
    kind: str
    name: str
    uid: str = ""


class Attempt(Model, frozen=True):
    number: int
    job_name: str
    start_time: str
    completion_time: str | None = None
    reason: str = ""
    message: str = ""


class Member(Model, frozen=True):
    """The current pod of one index of a pod group."""

    serial: int  # how many pods had this index before
    uid: str = ""  # empty until the pod is seen
    is_stopping: bool = False  # it was deleted while it ran, so an exit code of 0 is no success


class PodGroupStatus(Model, frozen=True):
    size: int
    succeeded_indexes: tuple[int, ...] = ()
    replacements: int = 0


class Internal(Model, frozen=True):
    """Bookkeeping that is not for clients. A change of its shape needs an upgrade in `stored`."""

    version: int
    uid: str = ""  # the Trial's uid when its latest attempt began; one restored from a backup has another
    free_attempts: int = 0  # attempts that ended through no fault of the job, and so cost no retry
    interruptions: int = 0  # those of them that count against spec.interruptionLimit
    is_stopping: bool = False  # the Trial has ended, but keeps its place until its pods have too
    late_stop_at: int = 0  # when a rule's stop was first seen to have come at the script's end
    template_hash: str = ""
    template: str = ""  # packed runSpec as first used, kept only if more jobs or pods may be made from it
    ttl: Any = None  # the template's TTL, held back until the result is stored
    paused: str = ""  # uid of the job or Workload that we suspended
    # We have deactivated a Workload of this attempt; Kueue's eviction may come later.
    has_deactivated: bool = False
    has_queued_pods: bool = False  # Kueue manages the bare pods of this attempt
    adopted: str = ""  # uid of the job, if Katib may have made it
    members: tuple[Member, ...] = ()
    progress: Progress | None = None
    watch_pods: bool = False  # the job may delete a failed pod, so its failures must be seen as they happen
    last_failure: Failure | None = None  # becomes `status.failure` if the job fails

    @property
    def result_so_far(self) -> TrialResult | None:
        return self.progress.result if self.progress else None


class TrialStatus(Model, frozen=True):
    conditions: Conditions = ()
    start_time: str | None = None
    completion_time: str | None = None
    observation: Observation | None = None
    objective_value: str = ""  # the result, for kubectl's column; code calls `result_of` instead
    result: TrialResult | None = None  # once it has ended with one
    log_tail: str = ""  # of a Trial that was stopped, or has no usable value
    observed_generation: int = 0
    job: JobRef | None = None
    attempts: tuple[Attempt, ...] = ()
    active_seconds: float = 0
    active_since: str | None = None
    pod_group: PodGroupStatus | None = None
    failure: Failure | None = None
    obstacle: Obstacle | None = None
    internal: Internal | None = None

    @property
    def outcome(self) -> State | None:
        return next((state for state in FINAL_STATES if holds(self.conditions, state)), None)


class Trial(Identified, frozen=True):
    generation: int
    spec: TrialSpec  # `run_spec` is dropped to save memory once no more jobs can be made from it
    kept_status: TrialStatus | bytes  # read it as `status`
    outcome: State | None
    kind: KindRef | None  # of the recorded job, else of the template; None if that names none
    template_hash: str  # not kept up once the Trial has ended
    errors: tuple[Problem, ...] = ()
    unknown_keys: tuple[Problem, ...] = ()
    experiment: Owner | None = None
    suspended_by_experiment: bool = False
    terminating: bool = False
    has_foreign_status: bool = False
    has_katibs_finalizer: bool = False
    too_new: Obstacle | None = None  # set if a newer release wrote the status
    authored_bytes: int = 0  # of the spec, the labels and the annotations
    kilobytes: int = 0  # of the whole object
    orphan_of: str = ""  # for a Trial that has no owner: the Experiment that its label names
    has_velero_label: bool = False
    status_expected_until: float = 0  # until this time, a restore from a backup may still write the status
    labels: dict[str, str] | None = None  # passed on to its pods; None once the Trial has ended
    initial_point: str = ""  # the key of the entry of its Experiment's `initialPoints` that it runs
    stop_message: str = ""  # why its Experiment has set spec.stop
    cut_off: CutOff | None = None  # set if a stopping rule is why
    parent: str = ""  # the Trial whose checkpoint it may continue from
    created_at: float = 0  # read only while it has no status, to save time
    workspace: Workspace = Workspace()

    @property
    def status(self) -> TrialStatus:
        kept = self.kept_status
        return _unpacked(kept) if isinstance(kept, bytes) else kept

    def packed(self) -> "Trial":
        """The same Trial in less memory, for a cache. Once it has ended, it is slower to read."""
        spec = replace(
            self.spec,
            objective=_shared(self.spec.objective),
            metrics_collector=_shared(self.spec.metrics_collector),
        )
        kept: TrialStatus | bytes
        if self.outcome:
            kept = zlib.compress(msgspec.json.encode(self.status), level=1)
        else:
            kept = replace(self.status, conditions=tuple(map(_with_shared_texts, self.status.conditions)))
        return replace(self, spec=spec, kept_status=kept, workspace=_shared(self.workspace))

    @property
    def folder(self) -> str:
        """The Trial's own folder on the machine that ran it. Empty unless `tune --local` has made it."""
        return self.workspace.folder and f"{self.workspace.folder}/{self.name}"

    @property
    def code(self) -> str:
        return self.workspace.code

    @property
    def internal(self) -> Internal:
        return self.status.internal or Internal(INTERNAL_VERSION)

    @property
    def template(self) -> str:
        """The fingerprint of the Experiment's template that this Trial was made from.

        Empty once it has ended.
        """
        return (self.labels or {}).get(TEMPLATE, "")

    @property
    def is_from_backup(self) -> bool:
        """True if the Trial was restored from a backup after its latest attempt began.

        A restore changes the uid. An older status stores no uid, so there Velero's label decides.
        """
        return self.internal.uid != self.uid if self.internal.uid else self.has_velero_label


@lru_cache(maxsize=256)
def _unpacked(packed: bytes) -> TrialStatus:
    return decode(zlib.decompress(packed), TrialStatus)


@lru_cache(maxsize=256, typed=True)
def _first_copy(value: Hashable) -> Any:
    return value


def _shared(value: _H) -> _H:
    """One copy of a value that an Experiment's Trials have in common."""
    return cast(_H, _first_copy(value))


def _with_shared_texts(condition: Condition) -> Condition:
    return Condition(*map(_shared, astuple(condition)))


class _Annotations(msgspec.Struct):
    """The annotations that we read. The others can be large, and are not decoded."""

    stop_message: str = msgspec.field(default="", name=STOP_MESSAGE)
    cut_off: str = msgspec.field(default="", name=CUT_OFF)
    parent: str = msgspec.field(default="", name=PARENT)


class _Spec(NamedTuple):
    """What is read from a Trial's spec."""

    spec: TrialSpec
    errors: tuple[Problem, ...]
    unknown_keys: tuple[Problem, ...]
    kind: KindRef | None
    template_hash: str
    workspace: Workspace


def read_trial(raw: bytes | msgspec.Raw, cached: Callable[[Key], Trial | None] = lambda _: None) -> Trial:
    """Decodes a Trial. A bad field raises nothing, and is reported in `errors`.

    Most changes are of the status alone, so the spec of the `cached` Trial is used again where it can be.
    """
    envelope: Envelope = decode(raw, Envelope)
    metadata = envelope.metadata
    status, too_new = read_status(envelope.status, TrialStatus, _UPGRADES)
    outcome, known = status.outcome, cached(metadata.key)
    if (
        known
        and (known.uid, known.generation) == (metadata.uid, metadata.generation)
        and _can_reuse_spec(known, status)
    ):
        given = _Spec(
            known.spec, known.errors, known.unknown_keys, known.kind, known.template_hash, known.workspace
        )
    else:
        given = _read_spec(envelope.spec, status)
    spec, errors, unknown_keys, kind, template_hash, workspace = given
    if status.job:
        kind = KindRef.of(status.job.api_version, status.job.kind)
    owner = metadata.controller
    annotations: _Annotations = decode(metadata.annotations, _Annotations | None) or _Annotations()
    is_stopped = spec.stop and outcome in (None, State.KILLED)
    return Trial(
        key=metadata.key,
        uid=metadata.uid,
        version=int(metadata.resource_version),
        generation=metadata.generation,
        spec=spec if _needs_template(spec, status) else replace(spec, run_spec=NULL),
        kept_status=status,
        outcome=outcome,
        kind=_shared(kind),
        template_hash=template_hash,
        errors=errors,
        unknown_keys=unknown_keys,
        experiment=_shared(owner) if owner and owner.is_a(EXPERIMENT) else None,
        suspended_by_experiment=SUSPENDED_BY_EXPERIMENT in metadata.labels,
        terminating=metadata.deletion_timestamp is not None,
        has_foreign_status=metadata.has_foreign_status,
        has_katibs_finalizer=not katib.FINALIZERS.isdisjoint(metadata.finalizers),
        too_new=too_new,
        authored_bytes=len(envelope.spec) + len(metadata.annotations) + len(str(metadata.labels)),
        kilobytes=len(raw) // 1000 + 1,
        orphan_of="" if owner else metadata.labels.get(KATIB_EXPERIMENT, ""),
        has_velero_label=VELERO_RESTORE in metadata.labels,
        status_expected_until=0 if status.conditions else metadata.status_expected_until,
        created_at=0 if status.conditions else seconds_of(metadata.creation_timestamp, 0),
        labels=None if outcome else metadata.labels,
        initial_point=metadata.labels.get(INITIAL_POINT, ""),
        stop_message=shorten(annotations.stop_message, 500) if is_stopped else "",
        cut_off=_cut_off_of(annotations) if spec.stop and outcome in (None, State.EARLY_STOPPED) else None,
        parent=annotations.parent[: limits.NAME_LENGTH],
        workspace=workspace,
    )


def _cut_off_of(annotations: _Annotations) -> CutOff | None:
    try:
        return msgspec.json.decode(annotations.cut_off, type=CutOff)
    except msgspec.DecodeError:
        return cut_off_in(annotations.stop_message)


def _needs_template(spec: TrialSpec, status: TrialStatus) -> bool:
    """True if spec.runSpec must stay cached: a job may yet be made from it, or it may yet go into status."""
    if status.outcome or status.job is None:
        return status.outcome is None
    is_between_attempts = bool(status.attempts and status.attempts[-1].completion_time)
    may_be_evicted = status.job.kind == "Pod" and not (status.internal and status.internal.template)
    may_lack_defaults = status.obstacle is not None and status.obstacle.reason in _WITHOUT_PODS
    return is_between_attempts or spec.retry_limit > 0 or may_be_evicted or may_lack_defaults


def _can_reuse_spec(known: Trial, status: TrialStatus) -> bool:
    """True if the cached Trial `known` has dropped no part of the spec that `status` needs."""
    has_gone_back = (known.outcome and not status.outcome) or (known.status.job and not status.job)
    lacks_template = known.spec.run_spec is NULL and _needs_template(known.spec, status)
    return not has_gone_back and not lacks_template and known.kind is not None


def _read_spec(raw: msgspec.Raw, status: TrialStatus) -> _Spec:
    spec, errors, unknown_keys = read(raw, TrialSpec, "spec")
    template, kind = bytes(spec.run_spec), None
    try:
        kind = None if status.job else kind_of(template)
    except InvalidSpecError as error:
        errors = (*errors, error.problem)
    for attribute, path in _RULE_FIELDS:
        try:
            if rule := getattr(spec, attribute):
                check_rule(rule, path)
        except InvalidSpecError as error:
            errors = (*errors, error.problem)
            spec = replace(spec, **{attribute: ""})
    if any(error.path.startswith(("spec.retainRun", "spec.retainOnFailure")) for error in errors):
        spec = replace(spec, retain_run=True)  # in doubt, delete nothing
    spec = replace(spec, run_spec=msgspec.Raw(template), early_stopping_rules=())
    return _Spec(
        spec, errors, unknown_keys, kind, "" if status.outcome else _hash_of(template), workspace_of(template)
    )


def _hash_of(template: bytes) -> str:
    """Hashes the decoded template, since the API server and msgspec escape the same text differently."""
    return hashlib.blake2b(msgspec.json.encode(decode(template, Any)), digest_size=8).hexdigest()
