"""The only validation of an Experiment. The controller, `check` and `migrate` all call `prepare`."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from watcher.api.conditions import Obstacle
from watcher.api.errors import Problem, Problems
from watcher.api.experiment import BUDGETS, Experiment
from watcher.api.meta import GroupKind, KindRef
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.text import did_you_mean
from watcher.config.schema import Config
from watcher.experiments.spec.guard_rails import over_limit, with_defaults
from watcher.experiments.spec.search import check_template_settings, read_search
from watcher.experiments.template.template import Template
from watcher.kinds.profiles import Profile, profile_of
from watcher.search.definition import Search
from watcher.search.space import Range

_MOST_ERRORS = 20


class Surroundings(NamedTuple):
    """What an Experiment depends on outside itself."""

    config: Config
    annotation_of: Callable[[GroupKind], str] = lambda _: ""  # the profile on a kind's CRD
    # The entry of its ConfigMap, or why it is unavailable; None leaves such a template unchecked.
    template_text: str | Obstacle | None = None
    has_trials: bool = False
    is_stored: bool = False  # as the controller sees it, and not in a file that is yet to be applied

    def profile_of(self, kind: KindRef) -> Profile:
        return profile_of(kind, self.config, self.annotation_of(kind.group_kind))


class PreparedSpec(NamedTuple):
    search: Search | None = None
    template: Template | None = None
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    wait: Obstacle | None = None  # why no Trial is made, though the spec is valid

    @property
    def obstacle(self) -> Obstacle | None:
        if self.errors:
            return Obstacle(Reason.INVALID_SPEC, "; ".join(map(str, self.errors)))
        return self.wait


def prepare(experiment: Experiment, around: Surroundings) -> PreparedSpec:
    """Finds all errors that do not follow from others."""
    experiment, problems = with_defaults(experiment, around.config), Problems()
    wait = _misspelt_budget(experiment) or over_limit(experiment, around.config)
    search = read_search(experiment, around.has_trials, problems)
    settings = problems.or_else(lambda: check_template_settings(experiment.spec.trial_template), None)
    can_search, template = not (problems.errors or experiment.errors), None
    text = around.template_text if settings and settings.config_map else None
    if isinstance(text, Obstacle):
        wait = text
    elif settings and search.space.parameters and (text is not None or not settings.config_map):
        with problems.caught():
            template = Template(experiment, search, settings, text, around.profile_of, problems)
    if template and template.lacks_its_code and around.is_stored:
        words = (
            "asks for code that was never sent: give the file to `trial-watcher apply`, and not to kubectl"
        )
        problems.errors.append(Problem(template.path, words))
    # A field that cannot be read counts as unset, which must not be reported as well.
    unread = {_field_of(each) for each in experiment.errors}
    errors = (*experiment.errors, *(each for each in problems.errors if _field_of(each) not in unread))
    if not errors:
        problems.warnings += differences(experiment, search)
    return PreparedSpec(
        search if can_search else None,
        None if errors else template,
        errors[:_MOST_ERRORS],
        tuple(problems.warnings),
        wait,
    )


def _field_of(problem: Problem) -> str:
    """The field directly under `spec` that the problem's path leads through."""
    return re.split(r"[.\[]", f"{problem.path}.")[1]


def _misspelt_budget(experiment: Experiment) -> Obstacle | None:
    """The obstacle if the only budget seems misspelt.

    A typo such as maxTrialsCount would search without end.
    """
    for path in () if experiment.spec.has_budget else (key.path for key in experiment.unknown_keys):
        if hint := did_you_mean(path.rpartition(".")[2], BUDGETS):
            return Obstacle(
                Reason.UNKNOWN_BUDGET,
                f"{path} is not a known field{hint}, and no budget would end the search: correct it, with "
                "the budget directly under spec, or remove it to search without end",
            )
    return None


_WIDE = 20  # from this ratio of the bounds on, a log scale moves the median point by a factor of two or more
_FAR = 3  # the factor by which a step size must differ


def differences(experiment: Experiment, search: Search) -> Iterator[Problem]:
    name, settings = search.algorithm
    ranges = [each for each in search.space.parameters if isinstance(each, Range)]
    for number, (given, read) in enumerate(
        zip(experiment.spec.parameters, search.space.parameters, strict=True)
    ):
        is_unsaid = given.parameter_type == "double" and given.feasible_space.distribution in ("", "unknown")
        if (
            name == "bayesianoptimization"
            and is_unsaid
            and isinstance(read, Range)
            and 0 < read.low * _WIDE <= read.high
        ):
            yield Problem(
                f"spec.parameters[{number}].feasibleSpace",
                "is searched on a linear scale here, but on a log scale by Katib's bayesianoptimization: "
                "add distribution: logUniform to search as Katib does, or uniform to keep this",
            )
    if "sigma" in settings and any(not 1 / _FAR < each.high - each.low < _FAR for each in ranges):
        yield Problem(
            "spec.algorithm.algorithmSettings",
            f"has sigma {settings['sigma']:g}, which is a share of each range here, but in the "
            "parameters' own units in Katib: if this file comes from Katib, divide it by the width of the "
            "ranges, or remove it",
        )
