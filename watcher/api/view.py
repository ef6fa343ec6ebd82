"""TrialView: the one read-only picture of a Trial. The search, the commands and the charts all read it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from watcher.api.conditions import Condition, holds, waiting_condition
from watcher.api.experiment import Experiment, OptimalTrial
from watcher.api.naming import Names
from watcher.api.objective import Objective
from watcher.api.reasons import FAILED_STATES, RESULT_STATES, Reason, State
from watcher.api.results import CutOff, Failure, Flag, Metric, Progress, TrialResult
from watcher.api.series import CurvePoint, Origin, Restart, StepNumber, by_ordinal
from watcher.api.times import seconds_since
from watcher.api.trial import Trial, TrialSpec, TrialStatus, point_of

PENDING = "Pending"  # the state of a Trial that has not finished, and neither runs nor is suspended
_START_SECONDS = 30  # a Trial's clock runs until its first pod exists, though that may never get a node
# Any other reason of `status.failure` says that the pod was preempted, drained, deleted or lost.
_OWN_FAULTS = ("", "Error", "OOMKilled", "Evicted", "DeadlineExceeded", "StartError", "ContainerCannotRun")
_NO_PROGRESS = Progress()

Point = dict[str, str]  # the values of its active parameters, as a job gets them
Curve = tuple[CurvePoint, ...]
Place = tuple[int, str]  # orders Trials as they were made; those that others named come first
EndOrder = tuple[str, int, str]  # orders Trials as they ended


class Result(NamedTuple):
    """What a Trial has achieved. Each objective is a loss here: lower is better in either direction."""

    losses: tuple[float, ...]
    text: str  # the first objective's value as the job printed it
    violations: tuple[float, ...] = ()  # one for each constraint; above 0 if it is broken

    @property
    def loss(self) -> float:
        return self.losses[0]

    @property
    def is_feasible(self) -> bool:
        return not excess(self.violations)

    @property
    def rank(self) -> tuple[float, ...]:
        """Orders results from the best. Those that break a constraint come last."""
        return excess(self.violations), *self.losses


class TrialView(NamedTuple):
    """Build one with `view_of`, or all of an Experiment's with `views_of`."""

    stored: Trial
    result: Result | None
    index: int | None = None  # type: ignore[assignment]  # None if someone else, such as Katib, named it
    counts: bool = True  # False for another Experiment's Trial, which only teaches the sampler
    # False if other Trials have values of a better data set, such as a validation. It has no result then.
    is_comparable: bool = True
    number: int = 1  # its place among the Trials that are shown together

    # Which Trial it is.

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def place(self) -> Place:
        return -1 if self.index is None else self.index, self.name

    @property
    def point(self) -> Point:
        return point_of(self.stored.spec.parameter_assignments)

    @property
    def objective(self) -> Objective | None:
        return self.stored.spec.objective

    @property
    def parent(self) -> str:
        return self.stored.parent

    @property
    def initial_point(self) -> str:
        return self.stored.initial_point

    @property
    def dir(self) -> str | None:
        """Its folder: a path under `tune --local`, and CLAIM:PATH under `tune --outputs`."""
        outputs = self.stored.workspace.outputs
        return self.stored.folder or (f"{outputs}/{self.name}" if outputs else None)

    @property
    def code(self) -> str | None:
        """The hash of the snapshot that it runs."""
        return self.stored.code or None

    def runs(self, baseline: Point) -> bool:
        """True if the Trial was made to run the baseline, also as a retry."""
        return bool(baseline and self.initial_point) and baseline.items() <= self.point.items()

    # Where it stands.

    @property
    def outcome(self) -> State | None:
        return self.stored.outcome

    @property
    def state(self) -> str:
        return self.outcome or state_of_unfinished(self.stored.status.conditions)

    @property
    def reason(self) -> str:
        return "".join(each.reason for each in self.stored.status.conditions[-1:])

    @property
    def message(self) -> str:
        return "".join(each.message for each in self.stored.status.conditions[-1:])

    @property
    def wait(self) -> Condition | None:
        """The condition by which the Trial waits, if it does."""
        return waiting_condition(self.stored.status.conditions)

    @property
    def start_time(self) -> str | None:
        return self.stored.status.start_time

    @property
    def completion_time(self) -> str | None:
        return self.stored.status.completion_time

    @property
    def end_order(self) -> EndOrder:
        return self.completion_time or "", *self.place

    @property
    def active_seconds(self) -> float:
        """Of a running Trial, only up to its last break."""
        return self.stored.status.active_seconds

    def seconds_active(self, now: float) -> float:
        return self.active_seconds + seconds_since(self.stored.status.active_since, now)

    @property
    def has_run(self) -> bool:
        """False if the Trial has only waited so far, as in a queue or for a node."""
        status = self.stored.status
        if status.active_since or status.observation:
            return True
        if self.state == State.RUNNING and self.stored.has_foreign_status:
            return True
        waits_for_a_place = self.state == State.RUNNING or holds(status.conditions, State.SUSPENDED)
        return status.active_seconds > (_START_SECONDS if waits_for_a_place else 0)

    @property
    def is_told_to_stop(self) -> bool:
        return self.stored.spec.stop is not None

    @property
    def is_being_deleted(self) -> bool:
        return self.stored.terminating

    @property
    def keeps_its_place(self) -> bool:
        """True if the Trial has ended, and its pods have not."""
        return self.stored.internal.is_stopping

    # How it has ended.

    @property
    def ran_to_its_end(self) -> bool:
        """True if it has a result of a whole training, or of one that its own deadline has ended."""
        return self.result is not None and (self.outcome == State.SUCCEEDED or not self.is_told_to_stop)

    @property
    def was_cut_short(self) -> bool:
        """True if a rule, a budget or a person has ended it."""
        return self.is_told_to_stop and self.outcome in (State.EARLY_STOPPED, State.KILLED)

    @property
    def cut_off(self) -> CutOff | None:
        """Set if a stopping rule has ended the Trial, and not a budget or a person."""
        return self.stored.cut_off

    @property
    def failure(self) -> Failure | None:
        return self.stored.status.failure

    @property
    def log_tail(self) -> str:
        """Of a Trial that was stopped, or has no usable value."""
        return self.stored.status.log_tail

    @property
    def is_called_off(self) -> bool:
        """True if the Experiment's end killed the Trial. Its point then counts as not yet tried."""
        return self.outcome == State.KILLED and bool(self.stored.stop_message)

    @property
    def out_of_time(self) -> bool:
        """True if the Trial's deadline was to keep its values, but came before they made a result."""
        is_cut_short = self.outcome == State.EARLY_STOPPED and self.reason == Reason.DEADLINE_EXCEEDED
        return bool(is_cut_short and self.objective and not self.diverged and not _result_of(self.stored))

    @property
    def has_failed(self) -> bool:
        return self.outcome in FAILED_STATES or self.out_of_time

    @property
    def failed_by_itself(self) -> bool:
        """True if its point may be why it has no result. False if the cluster or a person ended it."""
        status = self.stored.status
        if self.outcome == State.EARLY_STOPPED:  # it diverged, or was stopped before it had every metric
            return (self.diverged or status.observation is not None) and _result_of(self.stored) is None
        if self.outcome == State.METRICS_UNAVAILABLE:
            return self.reason != Reason.AMBIGUOUS_METRIC
        if self.outcome != State.FAILED:
            return False
        if self.reason.startswith(Reason.FAILED):  # Katib appends the job's reason
            return status.failure is None or status.failure.reason in _OWN_FAULTS
        return self.reason in (Reason.DEADLINE_EXCEEDED, Reason.INVALID_SPEC)

    @property
    def can_be_parent(self) -> bool:
        """True if a child may continue from this Trial's checkpoint.

        Only a job that ran to its end is sure to have saved a whole one. If the job ended in NaN, its best
        value may be good, but its checkpoint is not.
        """
        return self.outcome == State.SUCCEEDED and self.result is not None and not self.diverged

    # Its result.

    @property
    def rank(self) -> tuple[tuple[float, ...], EndOrder]:
        """Orders Trials that have a result, from the best. Of equal results, the first to end wins."""
        assert self.result is not None
        return self.result.rank, self.end_order

    @property
    def objective_value(self) -> str | None:
        return self.result.text if self.result else None

    @property
    def value(self) -> float:
        assert self.result is not None
        return float(self.result.text)

    @property
    def feasible(self) -> bool | None:
        return self.result.is_feasible if self.result else None

    @property
    def result_step(self) -> StepNumber | None:
        """None without a result, and for a Trial that Katib or release 0.2.0 has stored."""
        return self.stored.status.result.step if self.result and self.stored.status.result else None

    @property
    def result_metrics(self) -> dict[str, str]:
        """Each metric's value at the step that counts. Empty without a result."""
        if not (self.result and self.objective):
            return {}
        values, has_step = self.values_for(self.objective), self.stored.status.result is not None
        names = self.objective.metric_names if has_step else self.objective.needed_names
        return {name: values[name] for name in names if name in values}

    @property
    def closing(self) -> tuple[str, ...]:
        """The metrics of its result that were printed only after that step."""
        return self.stored.status.result.closing if self.stored.status.result else ()

    def values_for(self, objective: Objective) -> dict[str, str]:
        """Each metric's value at the step that counts. For a running Trial, as if it ended now."""
        return _values_of(self.stored, objective)

    def result_for(self, objective: Objective) -> Result | None:
        return _result_of(self.stored, objective)

    def breaks_a_constraint(self, objective: Objective) -> bool:
        """True if a constraint is broken by the Trial's values so far."""
        texts = self.values_for(objective) if objective.constraints else {}
        return any(
            each.metric_name in texts and each.violation(float(texts[each.metric_name])) > 0
            for each in objective.constraints
        )

    def as_optimal(self) -> OptimalTrial:
        """What the Experiment's status keeps of a Trial that has a result."""
        spec, status = self.stored.spec, self.stored.status
        assert self.result is not None and status.observation is not None
        return OptimalTrial(
            status.observation, self.name, spec.parameter_assignments, self.result.text, status.result
        )

    # What it has reported.

    @property
    def progress(self) -> Progress:
        return self.stored.internal.progress or _NO_PROGRESS

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics that have a value."""
        return observation.by_name if (observation := self.stored.status.observation) else {}

    @property
    def step(self) -> StepNumber | None:
        """The newest step of the first objective."""
        curve = self.progress.history.get(self._metric)
        return curve[-1].step if curve else None

    @property
    def latest_value(self) -> str | None:
        return found.latest if (found := self.metrics.get(self._metric)) else None

    @property
    def best_value(self) -> str | None:
        if not (self.objective and (found := self.metrics.get(self._metric))):
            return None
        return found.max if self.objective.type == "maximize" else found.min

    @property
    def origin(self) -> Origin:
        """How the first objective is printed."""
        return self.progress.origin_of(self._metric)

    @property
    def lines(self) -> Origin | None:
        """Has a line that the first objective is read from, and one of each series that is ignored."""
        return self.origin if self.origin.line and not self.origin.rival else None

    @property
    def diverged(self) -> bool:
        """True if the first objective's newest value is NaN or infinite."""
        return self.origin.nans > 0

    @property
    def had_nan(self) -> bool:
        return Flag.NOT_FINITE in self.progress.flags

    @property
    def grade(self) -> int | None:
        """The grade of the data set that the objective is read from. None if that is not known."""
        return _grade_of(self.stored)

    def curve(self, metric: str) -> Curve:
        """The metric's points, for a chart. They are counted if the job's own numbers repeat."""
        points = self.progress.history.get(metric, ())
        return points if all(one.step < other.step for one, other in pairwise(points)) else by_ordinal(points)

    def compared_curve(self, objective: Objective, metric: str = "") -> Curve:
        """The steps by which Trials are compared, of a metric or by default of the first objective.

        They count the evaluations from 1, unless the objective names a counter.
        """
        metric = metric or objective.objective_metric_name
        if not (self.is_comparable and (curve := self.progress.history.get(metric, ()))):
            return ()
        origin = self.progress.origin_of(metric)
        if self.outcome is None and origin.is_open:
            curve = curve[:-1]  # that step is still under way
        if origin.restart:
            return _surely_reached(by_ordinal(curve), origin.restart)
        return curve if objective.step_metric_name else by_ordinal(curve)

    @property
    def _metric(self) -> str:
        return self.objective.objective_metric_name if self.objective else ""


def view_of(trial: Trial, index: int | None = None, grade: int = 0) -> TrialView:
    """`grade` is that of the best data set on which any of the Experiment's Trials has a value."""
    if is_comparable(trial, grade):
        return TrialView(trial, _result_of(trial), index)
    return TrialView(trial, None, index, is_comparable=False)


def views_of(experiment: Experiment, trials: Sequence[Trial]) -> list[TrialView]:
    """The views as the controller has them, numbered in this order."""
    names, grade = Names(experiment.name, experiment.origin), best_grade(trials)
    views = (view_of(trial, names.index(trial.name), grade) for trial in trials)
    return [view._replace(number=number) for number, view in enumerate(views, 1)]


def view_of_optimal(optimal: OptimalTrial, experiment: Experiment) -> TrialView:
    """A Trial as far as its Experiment's status keeps it. The Trial itself may be deleted."""
    spec = TrialSpec(objective=experiment.spec.objective, parameter_assignments=optimal.parameter_assignments)
    status = TrialStatus(observation=optimal.observation, result=optimal.result)
    key = experiment.namespace, optimal.best_trial_name
    trial = Trial(key, "", 0, 0, spec, status, State.SUCCEEDED, None, "", workspace=experiment.workspace)
    result = _result_of(trial)
    if optimal.objective_value:  # which Katib does not write
        result = (result or Result((), ""))._replace(text=optimal.objective_value)
    return TrialView(trial, result)


def state_of_unfinished(conditions: tuple[Condition, ...]) -> str:
    return next((state for state in (State.SUSPENDED, State.RUNNING) if holds(conditions, state)), PENDING)


def ranked(trials: Iterable[TrialView]) -> list[TrialView]:
    """The Trials whose results meet the constraints, best first. The first is the Experiment's best."""
    return sorted((each for each in trials if each.feasible), key=lambda each: each.rank)


def best_grade(trials: Iterable[Trial]) -> int:
    return max((_grade_of(trial) or 0 for trial in trials), default=0)


def is_comparable(trial: Trial, grade: int) -> bool:
    return not grade or (own := _grade_of(trial)) is None or own >= grade


def excess(violations: Iterable[float]) -> float:
    return sum(each for each in violations if each > 0)


def dominates(one: Sequence[float], other: Sequence[float]) -> bool:
    """True if `one` has a lower loss for some objective, and a higher one for none."""
    return one != other and all(mine <= theirs for mine, theirs in zip(one, other, strict=True))


def _result_of(trial: Trial, objective: Objective | None = None) -> Result | None:
    """A Trial has one if it succeeded or was stopped early, with a finite value of each needed metric."""
    objective = objective or trial.spec.objective
    if trial.outcome not in RESULT_STATES or not objective:
        return None
    texts = _values_of(trial, objective)
    if not all(name in texts for name in objective.needed_names):
        return None
    return Result(
        tuple(each.loss(float(texts[each.metric_name])) for each in objective.criteria),
        texts[objective.objective_metric_name],
        tuple(each.violation(float(texts[each.metric_name])) for each in objective.constraints),
    )


def _values_of(trial: Trial, objective: Objective) -> dict[str, str]:
    own = trial.spec.objective
    result: TrialResult | None = trial.status.result if trial.outcome else trial.internal.result_so_far
    # A warm start may judge the Trial by another objective, for which another step counts.
    is_same_step = own is objective or (own is not None and _rule_of(own) == _rule_of(objective))
    return objective.values_in(result if is_same_step else None, trial.status.observation)


def _rule_of(objective: Objective) -> tuple[str, str]:
    return objective.objective_metric_name, objective.strategy(objective.objective_metric_name)


def _grade_of(trial: Trial) -> int | None:
    objective, progress = trial.spec.objective, trial.internal.progress
    if not (objective and progress and objective.objective_metric_name in progress.history):
        return None
    data_set = progress.origin_of(objective.objective_metric_name).data_set
    return data_set.grade if data_set else None


def _surely_reached(curve: Curve, restart: Restart) -> Curve:
    """With no counter, a restarted job may have begun anew. Its steps count once they go beyond the old."""
    reached = restart.reached
    again = (replace(point, step=point.step - restart.earlier) for point in curve)
    return (
        *(point for point in curve if point.step <= reached),
        *(point for point in again if point.step > reached),
    )
