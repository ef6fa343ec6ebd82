"""What an Experiment searches, and how: all of its spec but the job."""

from typing import NamedTuple

from watcher.api.experiment import (
    Dependencies,
    ParameterSpec,
)
from watcher.api.objective import Objective
from watcher.api.view import Point
from watcher.search.registry import STOPPING_RULES
from watcher.search.samplers.protocol import Setup
from watcher.search.schedulers import Scheduler
from watcher.search.settings import Chosen
from watcher.search.space import Space


class Search(NamedTuple):
    objective: Objective
    space: Space
    sampled_space: Space  # without the scheduler's resource
    sampled_parameters: tuple[ParameterSpec, ...]
    dependencies: Dependencies
    algorithm: Chosen
    seed: int
    parallel: int
    scheduler: Scheduler
    stopping: Chosen | None
    saved_time_buys_trials: bool  # False if the number of Trials, and not their compute, ends the search
    initial_points: dict[str, Point]  # the baseline is the first
    baseline: Point  # empty if there is none
    warm_start: tuple[str, ...]  # the names of the Experiments to learn from
    # Hashes of what the fields mean, so that another spelling does not count as an edit.
    fingerprints: dict[str, str]
    packed_space: str  # empty if it is too large to store
    packed_dependencies: str

    def setup(self, covered: str) -> Setup:
        return Setup(
            *self.algorithm,
            self.sampled_parameters,
            self.seed,
            self.parallel,
            covered,
            self.dependencies,
            objectives=len(self.objective.criteria),
            constraints=len(self.objective.constraints),
            stops_boldly=self.stopping is not None and STOPPING_RULES[self.stopping.name].is_bold(self),
            baseline=self.baseline,
        )
