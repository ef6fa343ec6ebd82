"""An Experiment with its Trials, as the commands, the charts and the exports show it."""

import statistics
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from watcher.api.conditions import Obstacle
from watcher.api.experiment import Experiment
from watcher.api.model import Json
from watcher.api.objective import Objective
from watcher.api.reasons import FINAL_STATES, Cause, Reason, State
from watcher.api.reasons import ExperimentReason as Why
from watcher.api.series import Origin
from watcher.api.trial import Trial
from watcher.api.view import PENDING, TrialView, ranked, state_of_unfinished, view_of_optimal, views_of
from watcher.client import folders
from watcher.client.baseline import Baseline, baseline_of
from watcher.client.status.chain import Chain
from watcher.client.status.failures import FailureGroup, group_failures
from watcher.client.status.obstacles import experiment_obstacle, is_new, obstacle_of
from watcher.client.validation import search_of
from watcher.diagnosis.pods import pod_summary
from watcher.search.space import Space


class Progress(NamedTuple):
    done: float
    total: int
    unit: str
    parts: Mapping[str, float]  # by state, the amount that its Trials have

    @property
    def shares(self) -> dict[str, float]:
        """By state, the share of a progress bar."""
        whole = max(self.total, sum(self.parts.values()))
        return {state: amount / whole for state, amount in self.parts.items() if amount}

    def __str__(self) -> str:
        return f"{self.done:g} of {self.total} {self.unit}"


_EXTEND = ("extend", "--trials", "10")
# By an Experiment's reason: its status names a field of the spec, and these are the words for commands.
_FOR_COMMANDS: dict[str, tuple[str, tuple[str, ...]]] = {
    Why.SUSPENDED: ("Suspended", ("resume",)),
    Why.STOPPED: ("Stopped, with its results so far", ("resume",)),
    Why.DEADLINE_REACHED: ("Its time is used up", _EXTEND),
    Why.TRIAL_SECONDS_REACHED: ("Its compute is used up", _EXTEND),
}


class Study:
    """A snapshot. `trials` are oldest first, and may be left out where the Experiment's own status will do.

    `chains` has, by a Trial's uid, what was read of its job and pods. The other Trials show the obstacle that
    the controller has stored.
    """

    def __init__(
        self, experiment: Experiment, trials: Sequence[Trial] = (), chains: Mapping[str, Chain] | None = None
    ) -> None:
        self.experiment = experiment
        self.namespace, self.name = experiment.key
        self.objective = experiment.spec.objective or Objective("minimize", "objective")
        self.metric = self.objective.objective_metric_name
        self.trials = views_of(experiment, trials)
        self._chains = chains
        status = experiment.status
        self.start_time, self.completion_time = status.start_time, status.completion_time
        self.state = status.ending.type if status.ending else state_of_unfinished(status.conditions)
        self.reason = "".join(each.reason for each in status.conditions[-1:])
        self.message = "".join(each.message for each in status.conditions[-1:])
        self.counts = {
            State.SUCCEEDED: status.trials_succeeded,
            State.EARLY_STOPPED: status.trials_early_stopped,
            State.FAILED: status.trials_failed,
            State.METRICS_UNAVAILABLE: status.trial_metrics_unavailable,
            State.KILLED: status.trials_killed,
            State.RUNNING: status.trials_running,
            PENDING: status.trials_pending,
        }

    @property
    def title(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def algorithm(self) -> str:
        given = self.experiment.spec.algorithm
        return (given and given.algorithm_name) or "auto"

    @property
    def aim(self) -> str:
        """Each objective with its direction, and the constraints."""
        criteria, constraints = self.objective.criteria, self.objective.constraints
        return ", ".join(map(str, criteria)) + f", with {' and '.join(map(str, constraints))}" * bool(
            constraints
        )

    # How far it is.

    @cached_property
    def counts_by_state(self) -> dict[str, int]:
        """As `counts`, which are Katib's, but suspended Trials are not among the pending ones."""
        pending = self.counts[PENDING]
        suspended = min(pending, sum(each.state == State.SUSPENDED for each in self.trials))
        return self.counts | {PENDING: pending - suspended, State.SUSPENDED: suspended}

    @cached_property
    def deleted(self) -> int:
        """How many Trials have finished, and are gone."""
        return max(0, self.finished - sum(each.outcome is not None for each in self.trials))

    @property
    def finished(self) -> int:
        return sum(self.counts[state] for state in FINAL_STATES)

    @property
    def expected(self) -> int:
        """How many Trials it will have, if none of those to come is stopped early."""
        return max(sum(self.counts.values()), self.experiment.expected_trials)

    @property
    def progress(self) -> Progress:
        """In the unit of its budget, unless something else has ended it."""
        most = self.experiment.spec.max_trainings
        if not most or (self.completion_time and self.reason != Why.MAX_TRIALS_REACHED):
            return Progress(self.finished, self.expected, "Trials", self.counts_by_state)
        used = self.experiment.trainings
        saved = min(self.finished - used, self.counts[State.EARLY_STOPPED])
        parts = self.counts_by_state | {State.EARLY_STOPPED: self.counts[State.EARLY_STOPPED] - saved}
        return Progress(round(used, 1), most, "trainings", parts)

    @property
    def headline(self) -> str:
        """The Experiment's message, without the parts that its state, obstacles and failures already show."""
        words = self.experiment.words
        if self.reason in _FOR_COMMANDS:
            lead = _FOR_COMMANDS[self.reason][0]
        else:
            lead = "" if self.waiting or words.is_routine else words.lead
        cause = "" if self.failures and not self.best else words.cause
        remedy = "" if self.next_command or not words.remedy else f"To go on, {words.remedy}"
        return ". ".join(each.removesuffix(".") for each in (lead, remedy, cause, *words.texts) if each)

    @property
    def next_command(self) -> tuple[str, ...]:
        """The words of the command with which the search goes on, if it has halted and one is needed."""
        if self.reason in _FOR_COMMANDS:
            verb, *options = _FOR_COMMANDS[self.reason][1]
        elif self.reason == Why.FAILED and self.experiment.words.remedy:
            verb, *options = ("retry", "--failed") if self.failures else _EXTEND
        else:
            return ()
        return verb, self.name, *options

    def seconds_used(self, now: float) -> float:
        """The Trials' active time. The Experiment's own count includes deleted Trials, but lags."""
        return max(
            self.experiment.status.trial_seconds, sum(each.seconds_active(now) for each in self.trials)
        )

    @cached_property
    def seconds_saved(self) -> float | None:
        """An estimate of the Trial time that early stopping saved.

        It assumes that each Trial that a rule stopped would have run as long as the median Trial that
        succeeded. None if there is no Trial of either sort.
        """
        whole = [each.active_seconds for each in self.trials if each.outcome == State.SUCCEEDED]
        stopped = [each.active_seconds for each in self.trials if each.outcome and each.cut_off]
        if not whole or not stopped:
            return None
        usual = statistics.median(whole)
        return sum(max(0, usual - seconds) for seconds in stopped)

    # Its results.

    @cached_property
    def by_name(self) -> dict[str, TrialView]:
        return {each.name: each for each in self.trials}

    @cached_property
    def best(self) -> TrialView | None:
        """As the status keeps it, so the Trial may be deleted."""
        optimal = self.experiment.status.current_optimal_trial
        return view_of_optimal(optimal, self.experiment) if optimal and optimal.best_trial_name else None

    @cached_property
    def pareto(self) -> list[TrialView]:
        return [view_of_optimal(each, self.experiment) for each in self.experiment.status.pareto_trials]

    @cached_property
    def results(self) -> list[TrialView]:
        return [each for each in self.trials if each.feasible]

    @cached_property
    def ranked(self) -> list[TrialView]:
        return ranked(self.results)

    @property
    def best_is_deleted(self) -> bool:
        return self.best is not None and self.best.name not in self.by_name

    @cached_property
    def leader(self) -> TrialView | None:
        """The best of `trials`, unless a better one is deleted."""
        return self.ranked[0] if self.ranked and not self.best_is_deleted else None

    @cached_property
    def infeasible(self) -> list[TrialView]:
        return [each for each in self.trials if each.feasible is False]

    @cached_property
    def baseline(self) -> Baseline | None:
        return baseline_of(self.experiment, self.trials, self.best)

    @cached_property
    def earlier_code(self) -> list[str]:
        """The Trials with a result that ran another snapshot than the search's newest."""
        code = self.experiment.workspace.code or None
        return [each.name for each in self.trials if each.result and each.code != code]

    @property
    def has_several_snapshots(self) -> bool:
        return len({each.code for each in self.trials}) > 1

    @cached_property
    def lines(self) -> Origin | None:
        """Those of the best Trial, or else of the first that has a value."""
        comparable = (each for each in self.trials if each.is_comparable)
        return next((each.lines for each in chain(self.ranked, comparable) if each.lines), None)

    @property
    def space(self) -> Space:
        """Raises ClientError if the spec is invalid."""
        return search_of(self.experiment).space

    @cached_property
    def parameter_names(self) -> list[str]:
        declared = (parameter.name for parameter in self.experiment.spec.parameters)
        return list(dict.fromkeys([*declared, *(name for each in self.trials for name in each.point)]))

    @cached_property
    def metric_names(self) -> list[str]:
        seen = (name for each in self.trials for name in each.metrics)
        return list(dict.fromkeys([*self.objective.metric_names, *seen]))

    def heading_of(self, metric: str) -> str:
        """The metric's name, and its strategy if one overrides the step that counts."""
        strategy = self.objective.explicit_strategy(metric)
        return f"{metric} ({strategy})" if strategy else metric

    def metric_value(self, trial: TrialView, metric: str) -> str:
        """The value at the step that counts; for a running Trial, so far."""
        has_step = trial.stored.status.result is not None
        if has_step and not trial.result:
            return ""  # its values are of a worse data set than the others'
        # For a Trial of 0.2.0, only the Experiment tells which strategies its author has named.
        is_old = trial.outcome and not has_step
        return trial.values_for(self.objective if is_old else trial.objective or self.objective).get(
            metric, ""
        )

    def objective_values(self, trial: TrialView) -> dict[str, str | None]:
        values = trial.values_for(self.objective)
        return {each.metric_name: values.get(each.metric_name) for each in self.objective.criteria}

    @property
    def spreads(self) -> dict[str, Json]:
        """By objective, how much the results vary, as over the seeds of a rerun. Empty without a result."""
        results = [each.result for each in self.trials if each.result]
        spreads = {}
        for number, criterion in enumerate(self.objective.criteria if results else ()):
            values = [criterion.loss(each.losses[number]) for each in results]
            spreads[criterion.metric_name] = {
                "count": len(values),
                "mean": statistics.mean(values),
                "stdev": statistics.stdev(values) if len(values) > 1 else None,
                "min": min(values),
                "max": max(values),
            }
        return spreads

    def lower_is_better(self, metric: str) -> bool:
        """True if the metric is minimized or, not being an objective, fell while the best Trial trained."""
        if criterion := next((each for each in self.objective.criteria if each.metric_name == metric), None):
            return criterion.type == "minimize"
        curve = self.ranked[0].curve(metric) if self.ranked else ()
        return bool(curve) and curve[-1].value < curve[0].value

    # What goes wrong.

    @cached_property
    def failed(self) -> list[TrialView]:
        return [each for each in self.trials if each.has_failed]

    @cached_property
    def without_result(self) -> list[TrialView]:
        """The Trials that failed, or diverged before they had a result."""
        return [
            each
            for each in self.trials
            if each.has_failed or (each.outcome and each.diverged and not each.result)
        ]

    @cached_property
    def failures(self) -> list[FailureGroup]:
        return group_failures(self.trials) if self.failed else []

    @cached_property
    def running(self) -> list[TrialView]:
        held_up = {name for _, names in self.waiting for name in names}
        return [each for each in self.trials if each.state == State.RUNNING and each.name not in held_up]

    @cached_property
    def obstacle(self) -> Obstacle | None:
        return experiment_obstacle(self.experiment, time.time())

    @property
    def first_obstacle(self) -> Obstacle | None:
        return self.obstacle or next((obstacle for obstacle, _ in self.waiting), None)

    @cached_property
    def waiting(self) -> list[tuple[Obstacle, list[str]]]:
        """The Trials that wait for the same reason, with the obstacle that says most.

        Of several equal jobs in a queue, Kueue explains only one.
        """
        groups: dict[str, tuple[Obstacle, list[str]]] = {}
        now, chains = time.time(), self._chains or {}
        for trial in (each.stored for each in self.trials if not each.outcome):
            if not is_new(trial, now) and (found := obstacle_of(trial, chains.get(trial.uid), now)):
                best, names = groups.get(found.reason, (found, []))
                groups[found.reason] = max(best, found, key=lambda each: len(each.message)), names
                names.append(trial.name)
        return list(groups.values())

    @property
    def obstacles(self) -> list[tuple[Obstacle, list[str]]]:
        """What the Trials wait for, and then the Experiment's own obstacle, if that adds anything."""
        if self.state == State.SUSPENDED:  # which says it all
            return [each for each in self.waiting if each[0].reason != Reason.TRIAL_SUSPENDED]
        own, reasons = self.obstacle, {obstacle.reason for obstacle, _ in self.waiting}
        # The Experiment repeats its Trials' reason. Its JobSuspended is what we have diagnosed as Queued.
        reasons |= {Reason.JOB_SUSPENDED} if Cause.QUEUED in reasons else set()
        if own and (self.waiting or own.remedy) and own.reason not in reasons:
            return [*self.waiting, (own, [])]
        return self.waiting

    @cached_property
    def warnings(self) -> list[str]:
        """What was not read, and advice on local Trials' folders."""
        found, chains = [], self._chains
        jobs = sum(not each.outcome and each.stored.status.job is not None for each in self.trials)
        if chains is not None and jobs > len(chains):
            found.append(f"Only the {len(chains)} oldest of {jobs} jobs were followed to their pods.")
        found += next((each.unread for each in (chains or {}).values() if each.unread), [])
        return found + folders.advice(self.experiment, self.trials)


class Inspection(NamedTuple):
    """One Trial, with what was read of its job and pods."""

    trial: TrialView
    pods: list[Json] | None  # None if there is no job, or they could not be read
    obstacle: Obstacle | None
    warnings: list[str]

    @classmethod
    def of(cls, trial: TrialView, found: Chain | None) -> "Inspection":
        """With nothing read, the obstacle is the one that the controller has stored."""
        if found is None:
            return cls(trial, None, obstacle_of(trial.stored, None, time.time()), [])
        pods = None if found.pods is None else list(map(pod_summary, found.pods))
        return cls(trial, pods, obstacle_of(trial.stored, found, time.time()), found.unread)

    @property
    def state(self) -> str:
        return self.trial.state

    @property
    def next_command(self) -> tuple[str, ...]:
        """As for a Study."""
        stored = self.trial.stored
        if self.trial.outcome or not stored.spec.suspend:
            return ()
        owner = stored.experiment if stored.suspended_by_experiment else None
        return "resume", owner.name if owner else f"trial/{stored.name}"
