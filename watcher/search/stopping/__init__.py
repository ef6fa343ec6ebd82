"""Early stopping. A running Trial is judged by where it stands now, so a restart changes no verdict."""

from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from watcher.api.objective import Objective
from watcher.api.reasons import State
from watcher.api.results import CutOff
from watcher.api.series import CurvePoint, StepNumber
from watcher.api.view import Curve, TrialView, dominates
from watcher.search.schedulers import Places, Stop
from watcher.search.settings import Types, whole

if TYPE_CHECKING:
    from watcher.search.definition import Search
    from watcher.search.history import History

_MOST_RUNNING_RIVALS = 100
_FIELDS = {"min": "min", "max": "max", "latest": "value"}  # of a CurvePoint, by strategy


class Comparison(NamedTuple):
    step: StepNumber
    standing: CurvePoint
    threshold: float  # a loss
    meaning: str
    lost_gain: float = 0  # see CutOff


class Rule:
    """Base of the stopping rules. A rule is one of its History's indexes, and so is told of every Trial."""

    settings: ClassVar[Types] = {"min_trials_required": whole(1), "start_step": whole(1)}

    def __init__(self, search: "Search") -> None:
        assert search.stopping is not None
        self.chosen = chosen = search.stopping
        self.name = chosen.name
        self.objective = search.objective
        self.required: int = chosen.settings.get("min_trials_required", 3)
        self.start_step: int = chosen.settings.get("start_step", 4)

    @classmethod
    def is_bold(cls, search: "Search") -> bool:
        """False if it stops only hopeless Trials, whose values a sampler may take as final."""
        return True

    def add(self, view: TrialView) -> None:
        raise NotImplementedError

    def discard(self, view: TrialView) -> None:
        raise NotImplementedError

    def compare(self, curve: Curve) -> Comparison | None:
        """What a running Trial with this curve must have reached. None if it cannot be judged yet."""
        raise NotImplementedError

    def is_lost(self, view: TrialView) -> bool:
        """True if the Trial has diverged for good."""
        return False

    def allowance(self, history: "History", places: Places) -> int | None:
        """How many Trials may be stopped now. None for any number."""
        return None

    def stops(self, history: "History", places: Places) -> list[Stop]:
        """The running Trials to stop.

        One that beats the Experiment's best result is spared, unless it diverged. The baseline always is.
        """
        assert history.search is not None
        objective, best, stops = self.objective, history.results.best, []
        metric, rivals = objective.objective_metric_name, _Rivals(history, objective)
        leader = history.views.get(best.trial.best_trial_name) if best else None
        last_step = leader.step if leader and leader.ran_to_its_end else None
        for view in history.outcomes.active.values():
            if view.is_told_to_stop or view.is_being_deleted or view.runs(history.search.baseline):
                continue
            if self.is_lost(view):
                why = f"The rule {self.name} stopped it, as its {metric} stays NaN or infinite."
                stops.append(Stop(view.name, why, cut_off=CutOff()))
                continue
            curve = view.compared_curve(objective)
            if not curve or (best and best_loss(objective, curve[-1]) < best.loss):
                continue
            found = self.compare(curve)
            if found is None or (loss := best_loss(objective, found.standing)) <= found.threshold:
                continue
            cut_off = CutOff(
                _own_step(view, objective, found.standing),
                objective.loss(found.threshold),
                found.lost_gain,
                last_step if view.step == last_step else None,
            )
            why = (
                f"The rule {self.name} stopped it at step {cut_off.step}: its best {metric} by then, "
                f"{objective.loss(loss):.6g}, was worse than {cut_off.value:.6g}, {found.meaning}."
            )
            if not objective.additional_objectives:
                stops.append(Stop(view.name, why, cut_off=cut_off))
            elif winner := rivals.one_that_beats(view, found.step):
                why += f" Trial {winner} was at least as good in every objective."
                stops.append(Stop(view.name, why, cut_off=cut_off))
        return sorted(stops, key=lambda each: each.name)[: self.allowance(history, places)]


def at_or_before(curve: Curve, step: float) -> CurvePoint | None:
    position = bisect_right(curve, step, key=lambda each: each.step)
    return curve[position - 1] if position else None


def best_loss(objective: Objective, step: CurvePoint) -> float:
    """The best value up to this step."""
    return step.min if objective.type == "minimize" else -step.max


def is_reference(view: TrialView, objective: Objective) -> bool:
    """True if other Trials may be compared with this one.

    One that failed or breaks a constraint is no rival.
    """
    return view.outcome != State.FAILED and not view.breaks_a_constraint(objective)


def standing_at(curve: Curve, step: StepNumber) -> CurvePoint:
    """The curve's last point up to `step`.

    If that may have been thinned out, the next, in the Trial's favour.
    """
    before, after = at_or_before(curve, step), curve[bisect_left(curve, step, key=lambda each: each.step)]
    return before if before and before.ordinal + 1 == after.ordinal else after


def _own_step(view: TrialView, objective: Objective, judged: CurvePoint) -> StepNumber:
    """The job's own number for the step at which it was judged. That may lie before the rung."""
    own = () if objective.step_metric_name else view.progress.history[objective.objective_metric_name]
    return next((point.step for point in own if point.ordinal >= judged.step), judged.step)


class _Rivals:
    """With several objectives, finds a Trial that dominates another at a step.

    Only then may that one be stopped. One such Trial is proof enough. Looking at only a few keeps the cost
    flat, and can only err by sparing a Trial.
    """

    def __init__(self, history: "History", objective: Objective) -> None:
        self._history = history
        self._objective = objective
        # The key has each objective's step.
        self._losses: dict[tuple[StepNumber, ...], list[tuple[str, list[float]]]] = {}

    def one_that_beats(self, view: TrialView, step: StepNumber) -> str:
        """The name of a Trial that dominates `view`.

        Empty if there is none, or if `view` lacks an objective yet.
        """
        curves = self._curves(view)
        if not all(curves):
            return ""
        # An objective that is reported less often, such as a model's size, is compared where it last was.
        steps = tuple(min(step, curve[-1].step) for curve in curves)
        own = self._losses_of(curves, list(map(standing_at, curves, steps)))
        if steps not in self._losses:
            found = ((each, self._standings(each, steps)) for each in self._views())
            self._losses[steps] = [
                (each.name, self._losses_of(self._curves(each), points)) for each, points in found if points
            ]
        return next((name for name, losses in self._losses[steps] if dominates(losses, own)), "")

    def _views(self) -> list[TrialView]:
        history = self._history
        front = (history.views.get(each.trial.best_trial_name) for each in history.results.front.listed())
        running = sorted(history.outcomes.active.values(), key=lambda view: view.place)[:_MOST_RUNNING_RIVALS]
        return [view for view in (*front, *running) if view and is_reference(view, self._objective)]

    def _curves(self, view: TrialView) -> list[Curve]:
        return [view.compared_curve(self._objective, each.metric_name) for each in self._objective.criteria]

    def _standings(self, view: TrialView, steps: tuple[StepNumber, ...]) -> list[CurvePoint]:
        """Empty unless the Trial has reached each objective's step."""
        pairs = zip(self._curves(view), steps, strict=True)
        found = [at_or_before(curve, step) for curve, step in pairs if curve and curve[-1].step >= step]
        known = [each for each in found if each]
        return known if len(known) == len(steps) else []

    def _losses_of(self, curves: list[Curve], points: list[CurvePoint]) -> list[float]:
        """The losses that a Trial would have if it ended at these points, one for each objective."""
        objective, losses = self._objective, []
        field = _FIELDS[objective.strategy(objective.objective_metric_name)]
        reached = (each for each in curves[0] if getattr(each, field) == getattr(points[0], field))
        best = points[0] if field == "value" else next(reached)
        for place, (criterion, curve, point) in enumerate(
            zip(objective.criteria, curves, points, strict=True)
        ):
            if place == 0 or objective.explicit_strategy(criterion.metric_name):
                value = getattr(point, _FIELDS[objective.strategy(criterion.metric_name)])
            else:
                value = (at_or_before(curve, min(best.step, point.step)) or point).value
            losses.append(criterion.loss(value))
        return losses
