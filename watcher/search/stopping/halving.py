"""The stopping rule `asha`, which lets only the best share of the Trials go on past each rung."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from watcher.api.view import Curve, TrialView
from watcher.search.indexes import Ordered
from watcher.search.settings import Types, whole
from watcher.search.stopping import Comparison, Rule, at_or_before, best_loss, is_reference, standing_at

if TYPE_CHECKING:
    from watcher.search.definition import Search


class Asha(Rule):
    """Keeps the best losses of all Trials at steps that grow by a factor, such as 4, 12, 36 and so on."""

    settings: ClassVar[Types] = {**Rule.settings, "reduction_factor": whole(2)}

    def __init__(self, search: "Search") -> None:
        super().__init__(search)
        self._factor: int = self.chosen.settings.get("reduction_factor", 3)  # from one rung to the next
        self._kept_one_in = self._factor
        self._losses: defaultdict[int, Ordered[float]] = defaultdict(Ordered)

    def add(self, view: TrialView) -> None:
        for rung, loss in self._entries(view):
            self._losses[rung].add(loss)

    def discard(self, view: TrialView) -> None:
        for rung, loss in self._entries(view):
            self._losses[rung].discard(loss)

    def compare(self, curve: Curve) -> Comparison | None:
        """At the highest rung that this Trial and enough others have reached."""
        for rung in sorted(self._rungs_of(curve), reverse=True):
            if len(losses := self._losses[rung]) >= self.required:
                kept = max(len(losses) // self._kept_one_in, 1)
                meaning = f"the cut-off for the best {kept} of {len(losses)} Trials"
                return Comparison(rung, standing_at(curve, rung), losses[kept - 1], meaning)
        return None

    def _rungs_of(self, curve: Curve) -> Iterator[int]:
        rung = self.start_step
        while curve and rung <= curve[-1].step:
            yield rung
            rung *= self._factor

    def _entries(self, view: TrialView) -> Iterator[tuple[int, float]]:
        curve = view.compared_curve(self.objective) if is_reference(view, self.objective) else ()
        steps = ((rung, at_or_before(curve, rung)) for rung in self._rungs_of(curve))
        return ((rung, best_loss(self.objective, step)) for rung, step in steps if step)
