"""The everyday edits: stop, suspend, resume, extend and retry.

Each is a function from the object to the fields of its spec that must change. `apply` writes those with the
user's credentials, and the controller does the rest.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from msgspec.structs import fields

from watcher.api import limits
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import Experiment
from watcher.api.model import Json
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.reasons import State
from watcher.api.trial import Trial, point_of
from watcher.api.view import view_of
from watcher.client import lookup
from watcher.client.cluster import Cluster
from watcher.client.errors import ClientError, ClusterError
from watcher.client.validation import search_of
from watcher.client.wording import counted
from watcher.experiments.plan import has_ended
from watcher.kube.resource import EXPERIMENTS, TRIALS
from watcher.search.definition import Search
from watcher.search.initial_points import read_initial_points

T = TypeVar("T", bound=Experiment | Trial)

_TRIES = 5
_CONFIRM_SECONDS = 10.0
_SPENT_BUDGETS: dict[str, str] = {
    Reason.DEADLINE_REACHED: "activeDeadlineSeconds",
    Reason.TRIAL_SECONDS_REACHED: "maxTrialSeconds",
    Reason.PATIENCE_EXHAUSTED: "patience",
}


class Edit(NamedTuple):
    """A change to an object's spec, with a sentence for the user. With no fields, nothing is written."""

    summary: str  # what it does, or why nothing needs doing
    fields: Json = {}  # the spec's fields to set; a value of None removes the field


class Outcome(NamedTuple):
    """What `apply` did, and how the controller responded."""

    edit: Edit
    found: Experiment | Trial  # as it was last seen
    is_seen: bool  # False if the controller has not answered the edit in time
    has_run: bool = False  # the Experiment has made a Trial since the edit

    @property
    def why_still_ended(self) -> str:
        """The message of the Experiment's ending, if the edit failed to restart it; else the empty text.

        That happens when a second budget is used up too.
        """
        ending = self.found.status.ending if isinstance(self.found, Experiment) else None
        return ending.message if ending and self.edit.fields and self.is_seen and not self.has_run else ""


def apply(cluster: Cluster, found: T, decide: Callable[[T], Edit]) -> Outcome:
    """Writes the edit and waits for the controller to see it. If the spec changes meanwhile, decides anew."""
    resource = TRIALS if isinstance(found, Trial) else EXPERIMENTS
    for tries_left in reversed(range(_TRIES)):
        edit = decide(found)
        if not edit.fields:
            return Outcome(edit, found, True)
        try:
            cluster.patch(resource, found.key, _operations(found, edit.fields))
            break
        except ClusterError as error:
            if error.affects_every_request or error.is_forbidden or not tries_left:
                raise
            newer = _read_again(cluster, found)
            if newer.generation == found.generation:
                raise
            found = newer
    deadline = time.monotonic() + _CONFIRM_SECONDS
    while not _is_seen(latest := _read_again(cluster, found)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return Outcome(edit, latest, _is_seen(latest), _trial_count(latest) > _trial_count(found))


def stop(found: Experiment | Trial) -> Edit:
    if isinstance(found, Trial):
        if found.outcome:
            return Edit(f"Trial {found.name} has ended already.")
        if view_of(found).has_run:
            return Edit(
                f"Stopping Trial {found.name}; its values so far count.", {"stop": State.EARLY_STOPPED}
            )
        return Edit(f"Stopping Trial {found.name}, which has not run.", {"stop": State.KILLED})
    if has_ended(found) and not (found.status.trials_running or found.status.trials_pending):
        return Edit(f"Experiment {found.name} has ended already.")
    return Edit(f"Stopping Experiment {found.name}; its results so far are kept.", {"stop": True})


def suspend(found: Experiment | Trial) -> Edit:
    _refuse_if_ended(found, "there is nothing to suspend")
    return Edit(f"Suspending {_title(found)}.", {"suspend": True})


def suspend_unless_ended(experiment: Experiment) -> Edit:
    return Edit("") if has_ended(experiment) else suspend(experiment)


def resume(found: Experiment | Trial) -> Edit:
    if isinstance(found, Trial):
        _refuse_if_ended(found, "it cannot go on")
        if found.suspended_by_experiment and found.experiment:
            raise ClientError(
                f"Trial {found.name} is suspended with its Experiment: resume {found.experiment.name}"
            )
    elif found.spec.stop:
        lifted = {"stop": False, "suspend": False} | _resumable(found)
        return Edit(f"Resuming Experiment {found.name}, which was stopped.", lifted)
    else:
        _refuse_if_ended(found, "`extend` gives it more Trials")
    if not found.spec.suspend:
        return Edit(f"{_title(found)} is not suspended.")
    return Edit(f"Resuming {_title(found)}.", {"suspend": False})


def extend(experiment: Experiment, trials: int | None, trainings: int | None = None) -> Edit:
    """Adds to one of the two budgets. For an Experiment that has ended, adds to what it has used."""
    ending, spec = experiment.status.ending, experiment.spec
    lifted, search = lift_ending(experiment), search_of(experiment)
    if ending and ending.reason == Reason.SEARCH_ENDED:
        if search.scheduler.length:
            raise ClientError(
                f"Experiment {experiment.name} has run Hyperband's whole schedule: start a new one"
            )
        # Under resumePolicy Never, the ending stays in the status after the space was widened.
        if search.space.size and search.space.size <= experiment.status.trials:
            raise ClientError(
                f"Experiment {experiment.name} has tried every point: widen its space, then extend it"
            )
    more, budgets = trials or trainings or 0, _counting_budgets(experiment)
    # A training is at least one Trial, so more Trials can be had in that unit too.
    in_trainings = trainings or not (has_ended(experiment) or spec.max_trial_count or not spec.max_trainings)
    key, unit = ("maxTrainings", "more training") if in_trainings else ("maxTrialCount", "more Trial")
    if has_ended(experiment):
        changes: Json = dict.fromkeys(budgets) | {key: used_so_far(experiment)[key] + more}
    elif key in budgets:
        changes = {key: budgets[key] + more}
    elif budgets:
        raise ClientError(f"Experiment {experiment.name} counts Trials, not trainings: give it --trials")
    else:
        raise ClientError(
            f"Experiment {experiment.name} sets no {key} to add to. If a default of the "
            "controller's config ends it, extend it then"
        )
    summary = f"Experiment {experiment.name} gets {counted(more, unit)}, {changes[key]} in all."
    notes = (summary, lifted.summary, _why_fewer_may_run(search, changes[key]))
    return Edit(" ".join(filter(None, notes)), lifted.fields | changes)


def used_so_far(experiment: Experiment) -> dict[str, int]:
    """What a budget comes on top of, by its field. An unfinished Trial counts as a training."""
    status = experiment.status
    trainings = math.ceil(experiment.trainings) + status.trials_running + status.trials_pending
    return {"maxTrialCount": status.trials, "maxTrainings": trainings}


def _counting_budgets(experiment: Experiment) -> dict[str, int]:
    given = {"maxTrialCount": experiment.spec.max_trial_count, "maxTrainings": experiment.spec.max_trainings}
    return {key: most for key, most in given.items() if most}


def _why_fewer_may_run(search: Search, budget: int) -> str:
    """A sentence if the search can run out of points before it has used `budget`, else the empty text."""
    scheduler = search.scheduler
    if scheduler.length:
        size, limit = scheduler.length, "Hyperband's schedule has only {} Trials"
    else:
        size, limit = (
            0 if scheduler.trains_in_parts else search.space.size or 0,
            "Its space has only {} points",
        )
    return f"{limit.format(size)}, so fewer may run." if 0 < size < budget else ""


def retry_failed(experiment: Experiment, trials: list[Trial]) -> Edit:
    """Adds each point that has only ever failed to `initialPoints`, with the budget to run it."""
    search, spec, status = search_of(experiment), experiment.spec, experiment.status
    if search.scheduler.needs_parents:
        raise ClientError("pbt replaces a failed member by itself, so its Trials cannot be retried")
    # Hyperband's resource parameter, such as epochs, is left out: initialPoints may not set it.
    sampled = {each.name for each in search.sampled_space.parameters}

    def identity(point: dict[str, str]) -> tuple[tuple[str, str], ...]:
        return tuple(sorted((name, value) for name, value in point.items() if name in sampled))

    started = {trial.initial_point for trial in trials} | set(experiment.internal.initial_points)
    settled = {identity(point) for key, point in search.initial_points.items() if key not in started}
    failed: dict[tuple[tuple[str, str], ...], None] = {}
    for trial in trials:  # oldest first, so a point's latest Trial decides
        point = identity(point_of(trial.spec.parameter_assignments))
        if view_of(trial).has_failed:
            failed[point] = None
        elif not trial.outcome:
            settled.add(point)
        elif view_of(trial).result:
            failed.pop(point, None)
    points = [dict(point) for point in failed if point not in settled]
    points, notes = _allowed_initial_points(points, search)
    if not points:
        summary = f"Experiment {experiment.name} has no failed Trial that is still to be retried."
        return Edit(" ".join([summary, *notes]))
    if status.trials < (search.scheduler.length or 0):
        notes.append(
            "Hyperband starts them only where its schedule needs a new point, so `extend` may be needed."
        )

    lifted = lift_ending(experiment)
    changes = lifted.fields | {"initialPoints": [*spec.initial_points, *points]}
    # A search that its failures have cut short goes on. After any other end, only the retries run.
    goes_on = status.ending is None or status.ending.reason in (Reason.FAILED, Reason.AMBIGUOUS_METRIC)
    # With no budget at all, the controller gives up after many failures, until it gets a maxTrialCount.
    gave_up = status.ending and not spec.counts_trials and spec.max_failed_trial_count is None
    budgets = _counting_budgets(experiment)
    if gave_up or not goes_on:
        changes |= dict.fromkeys(budgets) | {"maxTrialCount": status.trials + len(points)}
    else:
        changes |= {key: most + len(points) for key, most in budgets.items()}
    summary = f"Retrying {counted(len(points), 'failed Trial')} of Experiment {experiment.name}."
    return Edit(" ".join(filter(None, [summary, lifted.summary, *notes])), changes)


def _allowed_initial_points(
    points: list[dict[str, str]], search: Search
) -> tuple[list[dict[str, str]], list[str]]:
    """The points that `initialPoints` can take without making the spec invalid, and notes on the rest."""
    allowed, notes = [], []
    for point in points:
        with suppress(InvalidSpecError):
            read_initial_points(({**point},), search.sampled_space)
            allowed.append(point)
    if outside := len(points) - len(allowed):
        notes.append(f"Skipped {counted(outside, 'Trial')} with values that are no longer in the space.")
    room = limits.INITIAL_POINTS - len(search.initial_points) + bool(search.baseline)
    if excess := len(allowed[room:]):
        notes.append(
            f"Skipped {counted(excess, 'Trial')}, since initialPoints holds at most {limits.INITIAL_POINTS}."
        )
    return allowed[:room], notes


def lift_ending(experiment: Experiment) -> Edit:
    """The changes, other than more Trials or trainings, without which an Experiment would stay ended."""
    ending, spec, status = experiment.status.ending, experiment.spec, experiment.status
    changes = _resumable(experiment)  # a running Experiment needs this too: it may end before the patch
    notes = ["It is suspended until you `resume` it."] if spec.suspend else []
    if ending is None:
        return Edit(" ".join(notes), changes)
    if ending.reason == Reason.GOAL_REACHED:
        raise ClientError(
            f"Experiment {experiment.name} has reached its goal, which is final: start a new one with "
            "a harder goal, and name this one in its warmStart"
        )
    if ending.reason == Reason.INVALID_SPEC:
        raise ClientError(f"Experiment {experiment.name} is invalid, so correct it first: {ending.message}")
    changes |= {"stop": False} if spec.stop else {}
    if budget := _SPENT_BUDGETS.get(ending.reason):
        given = {each.encode_name: getattr(spec, each.name) for each in fields(spec)}
        if given[budget] is None and experiment.generation == status.observed_generation:
            raise ClientError(
                f"Experiment {experiment.name} has used up the {budget} that the controller's config gives "
                f"it: set a higher spec.{budget} first"
            )
        changes[budget] = None
        notes.append(f"Its {budget} was used up, and is removed.")
    failures = status.trials_failed + status.trial_metrics_unavailable
    if spec.max_failed_trial_count is not None and failures >= (
        allowed := max(1, spec.max_failed_trial_count)
    ):
        changes["maxFailedTrialCount"] = failures + allowed
        notes.append(f"Its maxFailedTrialCount is now {failures + allowed}.")
    return Edit(" ".join(notes), changes)


def _resumable(experiment: Experiment) -> Json:
    return {"resumePolicy": "LongRunning"} if experiment.spec.resume_policy == "Never" else {}


def _title(found: Experiment | Trial) -> str:
    return f"{type(found).__name__} {found.name}"


def _refuse_if_ended(found: Experiment | Trial, consequence: str) -> None:
    if found.outcome if isinstance(found, Trial) else has_ended(found):
        raise ClientError(f"{_title(found)} has ended: {consequence}")


def _operations(found: Experiment | Trial, changes: Json) -> list[Json]:
    """Returns a JSON patch that fails if the object's uid or generation has changed.

    A test of the resourceVersion would also fail after each of the controller's status writes.
    """
    operations: list[Json] = [
        {"op": "test", "path": "/metadata/uid", "value": found.uid},
        {"op": "test", "path": "/metadata/generation", "value": found.generation},
    ]
    for name, value in changes.items():
        operations.append({"op": "add", "path": f"/spec/{name}", "value": value})
        if value is None:  # added first, since removing a field that is absent is an error
            operations.append({"op": "remove", "path": f"/spec/{name}"})
    return operations


def _read_again(cluster: Cluster, found: T) -> T:
    latest = lookup.read(cluster, TRIALS if isinstance(found, Trial) else EXPERIMENTS, found.name)
    if not isinstance(latest, type(found)) or latest.uid != found.uid:
        raise ClientError(f"{_title(found)} has just been deleted")
    return latest


def _is_seen(found: Experiment | Trial) -> bool:
    is_final = isinstance(found, Trial) and found.outcome is not None
    return is_final or found.status.observed_generation >= found.generation


def _trial_count(found: Experiment | Trial) -> int:
    return found.status.trials if isinstance(found, Experiment) else 0
