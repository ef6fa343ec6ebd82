"""The stopping rule `auto`, which stops a Trial only if it is behind most others and cannot catch up.

Under a warm-up, the runs that start slowly often end best. So being behind is not enough. A Trial is also
compared with the leader, which is the best Trial that has come as far, and may be behind it by two amounts:

- Its own gain in the second half of its steps so far. A Trial that improves fast may catch up.
- A part of what the leader went on to gain after this step. That is large wherever early steps say little
  about the end, and small where they say much. So each search finds out how far to trust them.
"""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from watcher.api import limits
from watcher.api.reasons import State
from watcher.api.series import StepNumber
from watcher.api.view import Curve, TrialView
from watcher.search.indexes import Ordered
from watcher.search.schedulers import Places
from watcher.search.settings import Types
from watcher.search.stopping import Comparison, at_or_before, best_loss, is_reference
from watcher.search.stopping.halving import Asha

if TYPE_CHECKING:
    from watcher.search.definition import Search
    from watcher.search.history import History

_UNJUDGED = 1 / 16  # the share of the longest training's steps in which no Trial is judged
# The early stops allowed for each parallel Trial while a training's length is unknown.
_BLIND_STOPS_PER_PLACE = 2
_MOST_LEADERS = 32  # looked at, to find one that has come far enough; this keeps the cost flat


class _Leeway(NamedTuple):
    kept_one_in: int  # the best of this many at a rung always go on
    own_gain: float
    leaders_gain: float
    delay: int  # a Trial may take this many times as many steps as the leader did


_BOLD = _Leeway(kept_one_in=3, own_gain=1, leaders_gain=0.5, delay=1)
_CAREFUL = _Leeway(kept_one_in=2, own_gain=2, leaders_gain=1, delay=2)


class Auto(Asha):
    settings: ClassVar[Types] = {}

    def __init__(self, search: "Search") -> None:
        super().__init__(search)
        self._leeway = _BOLD if self.is_bold(search) else _CAREFUL
        self._factor, self._kept_one_in = 2, self._leeway.kept_one_in
        self._last_steps: Ordered[float] = Ordered()
        self._counts: Counter[str] = Counter()
        self._standings: Ordered[tuple[float, str]] = Ordered()  # each Trial's best loss so far, and its name
        self._curves: dict[str, Curve] = {}

    @classmethod
    def is_bold(cls, search: "Search") -> bool:
        return search.saved_time_buys_trials

    def add(self, view: TrialView) -> None:
        super().add(view)
        if curve := view.compared_curve(self.objective):
            self._last_steps.add(curve[-1].step)
            self._counts.update(_traits(view))
            if is_reference(view, self.objective):
                self._standings.add((best_loss(self.objective, curve[-1]), view.name))
                self._curves[view.name] = curve

    def discard(self, view: TrialView) -> None:
        super().discard(view)
        if curve := view.compared_curve(self.objective):
            self._last_steps.discard(curve[-1].step)
            self._counts.subtract(_traits(view))
            self._standings.discard((best_loss(self.objective, curve[-1]), view.name))
            self._curves.pop(view.name, None)

    def compare(self, curve: Curve) -> Comparison | None:
        """At the Trial's newest step."""
        at_rung, newest, leeway = super().compare(curve), curve[-1], self._leeway
        if at_rung is None or at_rung.step <= self._last_steps[-1] * _UNJUDGED:
            return None
        if best_loss(self.objective, at_rung.standing) <= at_rung.threshold:
            return None
        name, leader = self._leader_at(newest.step)
        own_gain = self._gain(curve, newest.step / 2)
        leaders_gain = self._gain(leader, newest.step)
        target = at_or_before(leader, newest.step / leeway.delay)
        if own_gain is None or leaders_gain is None or target is None:
            return None
        behind = leeway.own_gain * own_gain + leeway.leaders_gain * leaders_gain
        meaning = f"which it needed to have a chance of catching up with {name}"
        return Comparison(newest.step, newest, best_loss(self.objective, target) + behind, meaning, own_gain)

    def is_lost(self, view: TrialView) -> bool:
        """Never where Trials often recover from a value that is not finite, such as a first 0/0."""
        return self._counts["finite"] > self._counts["recovered"] and view.origin.nans >= limits.NANS_IN_A_ROW

    def allowance(self, history: "History", places: Places) -> int | None:
        """It is small until a Trial has run to its end, or to a deadline that keeps its values.

        Step 4 may be the first second of a day's training, and then stops would only use up the budget.
        """
        assert history.search is not None
        if self._counts["whole"]:
            return None
        stopping = sum(view.is_told_to_stop for view in history.outcomes.active.values())
        most = min(_BLIND_STOPS_PER_PLACE * history.search.parallel, places.budget // 4)
        return max(0, most - history.outcomes.count(State.EARLY_STOPPED) - stopping)

    def _leader_at(self, step: StepNumber) -> tuple[str, Curve]:
        """It may be the judged Trial itself, which then goes on."""
        best = ((name, self._curves[name]) for _, name in self._standings[:_MOST_LEADERS])
        return next(((name, curve) for name, curve in best if curve[-1].step >= step), ("", ()))

    def _gain(self, curve: Curve, since: float) -> float | None:
        """How much the best value has improved since this step. None if there was no value by then."""
        if (then := at_or_before(curve, since)) is None:
            return None
        return best_loss(self.objective, then) - best_loss(self.objective, curve[-1])


def _traits(view: TrialView) -> Iterator[str]:
    if view.ran_to_its_end:
        yield "whole"
    if not view.had_nan:
        yield "finite"
    elif not view.diverged:
        yield "recovered"
