"""All that is held in memory for one Experiment. It is rebuilt from the API objects after a restart."""

from collections.abc import Sequence

from watcher.api.conditions import Obstacle
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import Experiment
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.trial import Trial
from watcher.experiments.design import Design, read_design
from watcher.experiments.ledger import Ledger
from watcher.experiments.plan import spec_edit, standing_ending
from watcher.experiments.proposals import Proposals
from watcher.experiments.stopping import Stopper


class Tracker:
    def __init__(self, experiment: Experiment, trials: Sequence[Trial]) -> None:
        self.ledger = Ledger(experiment)
        self.design: Design | None = None
        self.invalid: Obstacle | None = None
        self.proposals: Proposals | None = None
        self.stopper: Stopper | None = None
        self._generation = -1
        for trial in sorted(trials, key=self.ledger.place_of):
            self.ledger.update(None, trial)

    def trial_changed(self, old: Trial | None, new: Trial | None) -> None:
        for part in (self.ledger, self.proposals, self.stopper):
            if part is not None:
                part.update(old, new)

    def needs_trials(self, experiment: Experiment) -> bool:
        """True if `refresh` has parts to build, and so must be given all of the Experiment's Trials."""
        is_built = self.proposals is not None or not self._is_searching(experiment)
        return experiment.generation != self._generation or not is_built

    def refresh(self, experiment: Experiment, trials: Sequence[Trial] | None = None) -> None:
        """Follow the Experiment's spec and stored status."""
        self.ledger.absorb(experiment)
        if experiment.generation != self._generation:
            self._generation = experiment.generation
            try:
                self.design, self.invalid = read_design(experiment, started=self.ledger.total > 0), None
            except InvalidSpecError as error:
                self.design, self.invalid = None, Obstacle(Reason.INVALID_SPEC, str(error))

        design = self.design
        if self._is_over(experiment):
            self.proposals = self.stopper = None
        elif design and trials is not None and self._is_searching(experiment):
            if self.proposals is None or self.proposals.fingerprints != design.fingerprints:
                self.proposals = Proposals(experiment, design, self.ledger, trials)
                self.stopper = None
            if design.stopping != (self.stopper and self.stopper.algorithm):
                self.stopper = design.stopping and Stopper(design.stopping, design.objective, trials)

    def covered(self, experiment: Experiment) -> str:
        return self.proposals.coverage.stored if self.proposals else experiment.internal.covered

    def _is_over(self, experiment: Experiment) -> bool:
        return bool(standing_ending(experiment, self.ledger)) and not self.ledger.active

    def _is_searching(self, experiment: Experiment) -> bool:
        is_valid = self.design is not None and not spec_edit(experiment, self.ledger, self.design)
        return is_valid and not self._is_over(experiment)
