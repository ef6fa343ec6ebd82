"""Which Experiments learn from which, so that the results of one reach the others as they come."""

from collections.abc import Collection, Mapping

from watcher.api.conditions import Obstacle
from watcher.api.experiment import Experiment
from watcher.api.meta import Key
from watcher.api.reasons import ExperimentReason as Reason
from watcher.experiments.history import History


class WarmStarts:
    def __init__(self) -> None:
        self._sources: dict[Key, set[Key]] = {}  # by learner
        self._learners: dict[Key, set[Key]] = {}  # by source

    def learners_of(self, source: Key) -> list[Key]:
        return list(self._learners.get(source, ()))

    def follow(self, learner: Key, names: Collection[str]) -> None:
        sources = {(learner[0], name) for name in names}
        for source in self._sources.pop(learner, set()) - sources:
            self._learners[source].remove(learner)
            if not self._learners[source]:
                del self._learners[source]
        for source in sources:
            self._learners.setdefault(source, set()).add(learner)
        if sources:
            self._sources[learner] = sources


def missing_source(sources: Mapping[str, Experiment | None], history: History) -> Obstacle | None:
    """A source is waited for until the first Trial is made. One that goes later only teaches no more."""
    missing = [name for name, source in sources.items() if source is None]
    if not missing or history.outcomes.total:
        return None
    return Obstacle(
        Reason.WAITING_FOR_WARM_START,
        f"This namespace has no Experiment {', '.join(missing)} to learn from: create it, or take it out of "
        "spec.warmStart.experiments",
    )
