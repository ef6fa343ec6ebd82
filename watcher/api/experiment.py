"""The Experiment: Katib's fields, our additions, and the view of it that the controller caches."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from watcher.api.conditions import Condition, Conditions, Obstacle, Words
from watcher.api.errors import Problem
from watcher.api.meta import Envelope, Identified, Key
from watcher.api.model import NULL, Model, Unread, decode, read
from watcher.api.objective import MetricsCollector, Objective
from watcher.api.reasons import State
from watcher.api.results import Observation, TrialResult
from watcher.api.stored import read_status, words_in
from watcher.api.template import Workspace, workspace_of
from watcher.api.times import seconds_of
from watcher.api.trial import Assignment, Count, OnDeadline, PodGroup, Seconds

INTERNAL_VERSION = 1
DEFAULT_PARALLEL_TRIALS = 3
BUDGETS = ("maxTrialCount", "maxTrainings", "activeDeadlineSeconds", "maxTrialSeconds", "patience")

Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]
SummedSeconds = Annotated[int, Meta(ge=1, le=2**53)]
# Katib wants these in quotes; people and its own SDK leave the quotes out.
Scalar = str | int | float | bool
# By child parameter, and then by parent parameter: the parent's values under which the child is active.
Dependencies = dict[str, dict[str, tuple[Scalar, ...]]]


class Setting(Model, frozen=True):
    name: str
    value: Scalar = ""


class AlgorithmSpec(Model, frozen=True):
    algorithm_name: str = ""
    algorithm_settings: tuple[Setting, ...] = ()


class FeasibleSpace(Model, frozen=True):
    min: Scalar = ""
    max: Scalar = ""
    step: Scalar = ""
    list: tuple[Scalar, ...] = ()
    distribution: str | tuple[Scalar, ...] = ""  # Katib's SDK puts categorical choices here


class ParameterSpec(Model, frozen=True):
    name: str = ""
    parameter_type: str = ""
    feasible_space: FeasibleSpace = FeasibleSpace()


class TrialParameter(Model, frozen=True):
    name: str = ""
    reference: str = ""
    description: str = ""


class ConfigMapSource(Model, frozen=True):
    config_map_name: str = ""
    config_map_namespace: str = ""
    template_path: str = ""


class TrialTemplate(Model, frozen=True):
    trial_spec: msgspec.Raw = NULL
    config_map: ConfigMapSource | None = None
    trial_parameters: tuple[TrialParameter, ...] = ()
    primary_container_name: str = ""
    primary_pod_labels: dict[str, str] | None = None
    success_condition: str = ""
    failure_condition: str = ""
    retain: bool = False
    retain_on_failure: bool = False
    retry_limit: Count = 0
    interruption_limit: Count = 0
    active_deadline_seconds: Seconds | None = None
    on_deadline: OnDeadline = "Fail"
    pod_group: PodGroup | None = None
    wrap_in_shell: bool = False


class GivenResult(Model, frozen=True):
    parameters: dict[str, Scalar] = {}
    metrics: dict[str, Scalar] = {}


class WarmStart(Model, frozen=True):
    experiments: tuple[str, ...] = ()
    results: tuple[GivenResult, ...] = ()


class ExperimentSpec(Model, frozen=True):
    objective: Objective | None = None
    algorithm: AlgorithmSpec | None = None
    early_stopping: AlgorithmSpec | None = None
    parameters: tuple[ParameterSpec, ...] = ()
    conditional_parameters: Dependencies = {}
    parallel_trial_count: Positive = DEFAULT_PARALLEL_TRIALS
    max_trial_count: Positive | None = None
    max_trainings: Positive | None = None
    max_failed_trial_count: Count | None = None
    resume_policy: Literal["Never", "LongRunning", "FromVolume"] = "Never"
    trial_template: TrialTemplate | None = None
    metrics_collector_spec: MetricsCollector | None = None
    nas_config: Unread | None = None
    suspend: bool = False
    unfinished_trials: Literal["Drain", "Kill"] = "Drain"
    initial_points: tuple[dict[str, Scalar], ...] = ()
    baseline: dict[str, Scalar] = {}
    warm_start: WarmStart | None = None
    active_deadline_seconds: Seconds | None = None
    max_trial_seconds: SummedSeconds | None = None
    patience: Positive | None = None
    stop: bool = False
    ttl_seconds_after_finished: Count | None = None

    @property
    def has_budget(self) -> bool:
        return self.counts_trials or any(
            (self.active_deadline_seconds, self.max_trial_seconds, self.patience)
        )

    @property
    def counts_trials(self) -> bool:
        """True if it has a budget that failed Trials use up."""
        return bool(self.max_trial_count or self.max_trainings)


class OptimalTrial(Model, frozen=True):
    observation: Observation  # Katib's SDK crashes where it is left out
    best_trial_name: str = ""
    parameter_assignments: tuple[Assignment, ...] = ()
    objective_value: str = ""
    result: TrialResult | None = None


class Lengths(Model, frozen=True):
    """The finished Trials that ran to their end, and those that were cut short, with their active time."""

    whole: int = 0
    whole_seconds: float = 0
    short: int = 0
    short_seconds: float = 0

    def trainings(self, finished: int) -> float:
        """What this many finished Trials have used. Each counts 1, unless it is known to be shorter."""
        if not self.whole_seconds:
            return finished
        return finished - self.short + min(self.short, self.short_seconds * self.whole / self.whole_seconds)


class AtCreation(Model, frozen=True):
    """What held when the controller first saw an Experiment."""

    default_ttl: int | None = None


class Internal(Model, frozen=True):
    """`status.internal`: the controller's own records, which must outlive deleted Trials. Not for clients.

    "Packed" means encoded by `packing.pack`.
    """

    version: int
    uid: str = ""  # the Experiment's uid at the last write; one restored from a backup has another
    fingerprints: dict[str, str] = {}  # of the spec's fields that are fixed once a Trial exists
    outcomes: str = ""  # packed: one letter for each Trial index, which says how that Trial ended
    adopted: str = ""  # packed: outcomes of the Trials that we did not name, such as Katib's
    covered: str = ""  # packed: one bit for each point of a finite space, set once its Trial has finished
    best_loss: float | None = None
    origin: str = ""  # of a restored Experiment: the uid that it had first
    space: str = ""  # packed: the parameters as they were, to tell whether an edit only widens them
    dependencies: str = ""  # packed: the same for conditionalParameters
    initial_points: tuple[str, ...] = ()  # the keys of the `initialPoints` whose Trials have finished
    best_time: str = ""  # when the best Trial ended
    # For each of paretoTrials: its losses and its completion time.
    pareto: tuple[tuple[tuple[float, ...], str], ...] = ()
    finished_seconds: float | None = None  # the finished Trials' active time; None in an older status
    lengths: Lengths = Lengths()
    at_creation: AtCreation | None = None  # None if an older release or Katib has seen it first
    paused_seconds: int = (
        0  # the time spent in past suspensions, downtime, and between an end and a resumption
    )
    downtime_until: float = 0  # the end of the last downtime that `paused_seconds` covers
    # The fingerprint of the last template that passed a server-side dry run.
    tried_template: str | None = None
    closing: str = ""  # the reason with which the Experiment will end, once its running Trials have stopped
    # The `spec.patience` that ended the Experiment; kept, as the Trials that prove it may be deleted.
    spent_patience: int = 0
    # When the Trial ended whose ambiguous metric last ended the Experiment. Any edit may be the answer.
    asked_at: str = ""
    words: Words | None = None  # the parts of the current condition's message


class ExperimentStatus(Model, frozen=True):
    conditions: Conditions = ()
    start_time: str | None = None
    completion_time: str | None = None
    observed_generation: int = 0
    current_optimal_trial: OptimalTrial | None = None
    pareto_trials: tuple[OptimalTrial, ...] = ()
    trials: int = 0
    trials_pending: int = 0
    trials_running: int = 0
    trials_succeeded: int = 0
    trials_failed: int = 0
    trials_killed: int = 0
    trials_early_stopped: int = 0
    trial_metrics_unavailable: int = 0
    pending_trial_list: tuple[str, ...] = ()
    running_trial_list: tuple[str, ...] = ()
    succeeded_trial_list: tuple[str, ...] = ()
    failed_trial_list: tuple[str, ...] = ()
    killed_trial_list: tuple[str, ...] = ()
    early_stopped_trial_list: tuple[str, ...] = ()
    metrics_unavailable_trial_list: tuple[str, ...] = ()
    trial_seconds: int = 0
    trainings: float | None = None
    internal: Internal | None = None

    @property
    def trials_finished(self) -> int:
        return self.trials - self.trials_running - self.trials_pending

    @property
    def ending(self) -> Condition | None:
        final = (State.SUCCEEDED, State.FAILED)
        return next((entry for entry in self.conditions if entry.type in final and entry.is_true), None)


class Experiment(Identified, frozen=True):
    generation: int
    labels: dict[str, str]
    spec: ExperimentSpec
    status: ExperimentStatus
    errors: tuple[Problem, ...] = ()
    unknown_keys: tuple[Problem, ...] = ()
    terminating: bool = False
    has_foreign_status: bool = False
    too_new: Obstacle | None = None  # set if a newer release wrote the status
    spec_bytes: int = 0
    created_at: float = 0
    status_expected_until: float = 0  # until this time, a restore from a backup may still write the status
    sets_parallel_count: bool = True  # False if its spec has none, or the 3 that an older CRD has filled in
    at_creation: AtCreation | None = None  # as stored, or as `with_defaults` has found it for a new one
    defaults: dict[str, int] = {}  # the fields that the controller's config has filled in

    @property
    def internal(self) -> Internal:
        return self.status.internal or Internal(INTERNAL_VERSION, self.uid)

    @property
    def trainings(self) -> float:
        """What its finished Trials have used, also without `maxTrainings`."""
        return self.internal.lengths.trainings(self.status.trials_finished)

    @property
    def expected_trials(self) -> int:
        """How many Trials it will have, if none of those to come is stopped early."""
        spec, status = self.spec, self.status
        if status.completion_time or not spec.counts_trials:
            return status.trials
        most = spec.max_trial_count or math.inf
        if spec.max_trainings:
            most = min(most, status.trials_finished + spec.max_trainings - self.trainings)
        return max(status.trials, int(most))

    @property
    def words(self) -> Words:
        """The parts of its message."""
        current = [*self.status.conditions[-1:], *filter(None, [self.status.ending])]
        message, stored = current[-1].message if current else "", self.internal.words
        return stored if stored and stored.message == message else words_in(message)

    @property
    def workspace(self) -> Workspace:
        template = self.spec.trial_template
        return workspace_of(bytes(template.trial_spec)) if template else Workspace()

    @property
    def origin(self) -> str:
        """The uid from which the Trials' names and the default seed follow. A restore does not change it."""
        return self.internal.origin or self.internal.uid or self.uid


def read_experiment(
    raw: bytes | msgspec.Raw, cached: Callable[[Key], Experiment | None] = lambda _: None
) -> Experiment:
    """Decodes an Experiment. A bad field raises nothing, and is reported in `errors`.

    Most changes are of the status alone, so the spec of the `cached` Experiment is used again then.
    """
    envelope: Envelope = decode(raw, Envelope)
    metadata = envelope.metadata
    known = cached(metadata.key)
    if known and (known.uid, known.generation) == (metadata.uid, metadata.generation):
        spec, errors, unknown_keys = known.spec, known.errors, known.unknown_keys
    else:
        spec, errors, unknown_keys = read(envelope.spec, ExperimentSpec, "spec")
        if template := spec.trial_template:
            spec = replace(spec, trial_template=replace(template, trial_spec=template.trial_spec.copy()))
    status, too_new = read_status(envelope.status, ExperimentStatus)
    return Experiment(
        key=metadata.key,
        uid=metadata.uid,
        version=int(metadata.resource_version),
        generation=metadata.generation,
        labels=metadata.labels,
        spec=spec,
        status=status,
        errors=errors,
        unknown_keys=unknown_keys,
        terminating=metadata.deletion_timestamp is not None,
        has_foreign_status=metadata.has_foreign_status,
        too_new=too_new,
        spec_bytes=len(envelope.spec),
        created_at=seconds_of(metadata.creation_timestamp, 0),
        status_expected_until=0 if status.conditions else metadata.status_expected_until,
        sets_parallel_count=_sets_parallel_count(envelope, spec, status),
        at_creation=status.internal.at_creation if status.internal else None,
    )


class _Parallel(msgspec.Struct, rename="camel"):
    parallel_trial_count: Any = None


def _sets_parallel_count(envelope: Envelope, spec: ExperimentSpec, status: ExperimentStatus) -> bool:
    if spec.parallel_trial_count != DEFAULT_PARALLEL_TRIALS:
        return True
    if status.internal and not status.internal.at_creation:  # the CRD of 0.2.0 wrote 3 where it was left out
        return envelope.metadata.was_applied_with("parallelTrialCount")
    with suppress(msgspec.ValidationError):
        given: _Parallel = decode(envelope.spec, _Parallel)
        return given.parallel_trial_count is not None
    return False


def text_of(value: Scalar) -> str:
    """The value as it would read in quotes."""
    return str(value).lower() if isinstance(value, bool) else str(value)
