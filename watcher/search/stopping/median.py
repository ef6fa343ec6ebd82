"""The stopping rule `medianstop`."""

import statistics
from typing import TYPE_CHECKING

from watcher.api.reasons import State
from watcher.api.view import Curve, EndOrder, TrialView
from watcher.search.indexes import Ordered
from watcher.search.stopping import Comparison, Rule, at_or_before, is_reference

if TYPE_CHECKING:
    from watcher.search.definition import Search

_MOST_REFERENCES = 200  # the median is over the latest of them, which keeps its cost flat
_MOST_MEDIANS = 4096


class Median(Rule):
    """Compares with the median, step by step, of the running means of the latest Trials that succeeded."""

    def __init__(self, search: "Search") -> None:
        super().__init__(search)
        self._references: Ordered[EndOrder] = Ordered()
        self._curves: dict[str, Curve] = {}
        self._known: dict[float, float | None] = {}

    def compare(self, curve: Curve) -> Comparison | None:
        newest = curve[-1]
        median = self._at(newest.step) if newest.step >= self.start_step else None
        if median is None:
            return None
        return Comparison(newest.step, newest, median, "the median of the succeeded Trials' running means")

    def _at(self, step: float) -> float | None:
        """None while too few Trials have reached this step."""
        if step not in self._known:
            if len(self._known) >= _MOST_MEDIANS:
                self._known.clear()
            latest = self._references[-max(_MOST_REFERENCES, self.required) :]
            steps = (at_or_before(self._curves[order[-1]], step) for order in latest)
            means = [self.objective.loss(each.mean) for each in steps if each]
            self._known[step] = statistics.median(means) if len(means) >= self.required else None
        return self._known[step]

    def add(self, view: TrialView) -> None:
        counts = view.outcome == State.SUCCEEDED and is_reference(view, self.objective)
        if counts and (curve := view.compared_curve(self.objective)):
            self._references.add(view.end_order)
            self._curves[view.name] = curve
            self._known.clear()

    def discard(self, view: TrialView) -> None:
        if self._curves.pop(view.name, None):
            self._references.discard(view.end_order)
            self._known.clear()
