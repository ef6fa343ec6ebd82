"""What to do next for an Experiment: every decision, early stops and promotions included. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from watcher.api.conditions import Obstacle, Words
from watcher.api.experiment import Experiment
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.reasons import State
from watcher.api.view import TrialView
from watcher.experiments import endings
from watcher.experiments.endings import Ending
from watcher.search.history import History
from watcher.search.schedulers import Places, Start, Stop

T = TypeVar("T")

BATCH = 32  # of each kind of write in one pass, so that status and other Experiments get their turn


class Plan(NamedTuple):
    ending: Ending | None = None
    obstacle: Obstacle | None = None  # why no Trial is made
    closing: str = ""  # the reason with which the Experiment will end, once its running Trials have stopped
    must_record: bool = False  # status has to be stored before anything else is done
    start: Sequence[Start] = ()
    stop: Sequence[Stop] = ()
    suspend: Sequence[str] = ()
    resume: Sequence[str] = ()
    refresh: Sequence[str] = ()  # Trials that have no job yet, and an older template
    seconds: float | None = None  # after which to plan again, with no event


def plan(experiment: Experiment, history: History, template: str | Obstacle, now: float) -> Plan:
    """Decides the Experiment's next writes.

    `template` is the fingerprint of the job template, or why no Trial can be made from the spec.
    """
    obstacle = history.conflict or (template if isinstance(template, Obstacle) else None)
    ending, closing = _ending(experiment, history, obstacle, now)
    decided, stored, recorded = Plan(ending, obstacle, closing), experiment.internal, experiment.status.ending
    if (
        (history.fingerprints != stored.fingerprints and not ending)
        or closing != stored.closing
        or (ending and ending[:2]) != (recorded and (recorded.type, recorded.reason))
    ):
        return decided._replace(must_record=True)

    spec, views = experiment.spec, _open_views(history)
    is_draining = bool(ending and views)
    if reason := closing or (is_draining and endings.cut_off(experiment, history, now, is_draining)):
        why = f"{endings.cut_off_words(spec, reason)[0]}."
        return decided._replace(stop=_batch(_cut_off(view, why) for view in views))
    is_searching = not (ending or obstacle or spec.suspend)
    stops = history.rule.stops(history, Places(0, endings.budget(spec))) if history.rule else []
    if ending:
        # If the spec is invalid, its unfinishedTrials is not trusted, and running Trials are left to finish.
        kills_all = kills_unfinished(experiment) and history.search is not None
        killed = (view for view in views if kills_all or not view.has_run)
        stops = list({each.name: each for each in [*stops, *map(_killed, killed)]}.values())
    outdated = dict.fromkeys(
        view.name for view in views if not (ending or obstacle) and _is_outdated(view, template)
    )
    waits = endings.seconds_to_cut_off(experiment, history, now, is_draining) if views or not ending else []
    return decided._replace(
        start=_starts(experiment, history) if is_searching else (),
        stop=_batch(stops),
        suspend=_batch(view.name for view in views if spec.suspend and not view.stored.spec.suspend),
        # An unreadable spec.suspend defaults to false, which must not resume Trials. An outdated Trial gets
        # the new template first, or its job would be made from the old one.
        resume=_batch(
            view.name
            for view in views
            if view.stored.suspended_by_experiment
            and not (spec.suspend or experiment.errors or view.name in outdated)
        ),
        refresh=_batch(outdated),
        seconds=min(waits, default=None),
    )


def kills_unfinished(experiment: Experiment) -> bool:
    """True if the Experiment's end stops its running Trials. An ambiguous metric makes them useless."""
    ending = experiment.status.ending
    return experiment.spec.unfinished_trials == "Kill" or bool(
        ending and ending.reason == Reason.AMBIGUOUS_METRIC
    )


def has_ended(experiment: Experiment) -> bool:
    """True if the status has an ending other than InvalidSpec, from which a corrected Experiment starts."""
    ending = experiment.status.ending
    return ending is not None and ending.reason != Reason.INVALID_SPEC


def is_at_rest(experiment: Experiment, has_active_trials: bool) -> bool:
    """True if the Experiment has ended, has no active Trials, and has had no edit that might let it go on."""
    if has_active_trials or not has_ended(experiment):
        return False
    if ended_elsewhere(experiment):
        return experiment.spec.resume_policy == "Never"
    return experiment.generation == experiment.status.observed_generation


def ended_elsewhere(experiment: Experiment) -> bool:
    """True if the Experiment ended under Katib or before a backup. Such a status is left as it is."""
    status = experiment.status
    is_ours = status.internal is not None and status.internal.uid == experiment.uid
    return bool(status.ending and not is_ours and not status.trials_running and not status.trials_pending)


def _ending(
    experiment: Experiment, history: History, obstacle: Obstacle | None, now: float
) -> tuple[Ending | None, str]:
    """Returns the Experiment's ending, if any, and otherwise the reason with which it is closing, if any.

    An Experiment is closing while its running Trials are being stopped.
    """
    if ending := endings.recorded_ending(experiment, history, now):
        return ending, ""
    if obstacle and obstacle.reason == Reason.INVALID_SPEC and not history.outcomes.total:
        return Ending(State.FAILED, obstacle.reason, Words(obstacle.message)), ""
    # The closing reason is stored, so the outcomes of the stopped Trials cannot change it. Only an edit can.
    closing = experiment.internal.closing
    if closing and experiment.generation != experiment.status.observed_generation and not experiment.errors:
        closing = endings.cut_off(experiment, history, now)
    if not closing and (ending := endings.by_the_trials(experiment, history)):
        return ending, ""
    closing = closing or endings.cut_off(experiment, history, now)
    is_stopping = any(
        not (view.is_being_deleted or view.stored.too_new) for view in history.outcomes.active.values()
    )
    if closing and not is_stopping:
        return endings.after_cut_off(experiment.spec, history, closing), ""
    return None, closing


def _open_views(history: History) -> list[TrialView]:
    """The unfinished Trials that may still be edited, oldest first."""
    views = history.outcomes.active.values()
    told = (
        view for view in views if not (view.is_told_to_stop or view.is_being_deleted or view.stored.too_new)
    )
    return sorted(told, key=lambda view: view.place)


def _starts(experiment: Experiment, history: History) -> list[Start]:
    spec, outcomes = experiment.spec, history.outcomes
    taken = len(outcomes.active) + len(outcomes.stopping)
    free = min(spec.parallel_trial_count - taken, endings.trials_left(spec, history), BATCH)
    if history.search is None or free <= 0:
        return []
    return history.search.scheduler.starts(history, Places(free, endings.budget(spec)))


def _cut_off(view: TrialView, why: str) -> Stop:
    return Stop(view.name, why, State.EARLY_STOPPED if view.has_run else State.KILLED)


def _killed(view: TrialView) -> Stop:
    return Stop(view.name, "Its Experiment has ended.", State.KILLED)


def _is_outdated(view: TrialView, template: str | Obstacle) -> bool:
    """True if a Trial that we created has an older template and waits without a job.

    A Trial that does not wait may be getting its job right now, so it is left alone.
    """
    trial = view.stored
    return (
        view.index is not None
        and view.wait is not None
        and not trial.status.job
        and trial.template != template
    )


def _batch(items: Iterable[T]) -> list[T]:
    return list(islice(items, BATCH))


def missing_source(sources: Mapping[str, Experiment | None], history: History) -> Obstacle | None:
    """The obstacle if a warm-start Experiment is missing.

    Once the first Trial exists, that no longer blocks.
    """
    missing = [name for name, source in sources.items() if source is None]
    if not missing or history.outcomes.total:
        return None
    return Obstacle(
        Reason.WAITING_FOR_WARM_START,
        f"This namespace has no Experiment {', '.join(missing)} to learn from: create it, or take it out of "
        "spec.warmStart.experiments",
    )
