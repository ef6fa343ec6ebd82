"""Every algorithm and every stopping rule. To add one, write its file, and give it an entry here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from watcher.api.errors import InvalidSpecError
from watcher.search.schedulers import Scheduler
from watcher.search.schedulers.grid import Grid
from watcher.search.schedulers.hyperband import Hyperband
from watcher.search.schedulers.pbt import Pbt
from watcher.search.settings import SETTINGS_PATH, Types, between, one_of, whole
from watcher.search.space import Range, Space
from watcher.search.stopping import Rule
from watcher.search.stopping.auto import Auto
from watcher.search.stopping.halving import Asha
from watcher.search.stopping.median import Median


class Algorithm(NamedTuple):
    # MODULE:CLASS in `samplers`. It is imported only where it runs, since its libraries are heavy.
    sampler: str = "base:RandomSampler"
    own_settings: Types = {}
    scheduler: type[Scheduler] = Scheduler
    learns: bool = False  # from results, and so needs a process of its own
    heeds_running_trials: bool = False  # it is told their values so far
    has_one_objective: bool = False
    is_lenient: bool = False  # as in Katib, it ignores a setting that it does not know
    check: Callable[[dict[str, Any], Space], None] = lambda *_: None  # raises InvalidSpecError

    @property
    def settings(self) -> Types:
        return {"random_state": whole(0), **self.own_settings, **self.scheduler.settings}


def _check_cmaes(settings: dict[str, Any], space: Space) -> None:
    if sum(isinstance(parameter, Range) for parameter in space.parameters) < 2:
        raise InvalidSpecError("spec.parameters", ": cmaes needs two or more of type int or double; use auto")


def _check_bayes(settings: dict[str, Any], space: Space) -> None:
    if settings.get("acq_optimizer") == "lbfgs" and settings.get("base_estimator", "GP") != "GP":
        raise InvalidSpecError(SETTINGS_PATH, ": lbfgs needs base_estimator GP; use acq_optimizer sampling")


DEFAULT_ALGORITHM = "auto"
ALGORITHMS = {
    "auto": Algorithm("auto:AutoSampler", learns=True, heeds_running_trials=True),
    "random": Algorithm(),
    "grid": Algorithm(scheduler=Grid),
    "sobol": Algorithm("sobol:SobolSampler", is_lenient=True),
    "tpe": Algorithm(
        "tpe:TpeSampler",
        {
            "gamma": between(0, 1),
            "prior_weight": between(0, 1e6),
            "n_EI_candidates": whole(1, 100_000),
            "n_startup_trials": whole(0),
        },
        learns=True,
    ),
    "multivariate-tpe": Algorithm(
        "tpe:MultivariateTpeSampler",
        {"n_startup_trials": whole(0), "n_ei_candidates": whole(0, 100_000)},
        learns=True,
    ),
    "cmaes": Algorithm(
        "cma:CmaSampler",
        {"sigma": between(0, 1e6), "restart_strategy": one_of("none", "ipop", "bipop")},
        learns=True,
        has_one_objective=True,
        is_lenient=True,
        check=_check_cmaes,
    ),
    "bayesianoptimization": Algorithm(
        "bayes:BayesSampler",
        {
            "base_estimator": one_of("GP", "RF", "ET", "GBRT"),
            "n_initial_points": whole(0),
            "acq_func": one_of("gp_hedge", "LCB", "EI", "PI", "EIps", "PIps"),
            "acq_optimizer": one_of("auto", "sampling", "lbfgs"),
        },
        learns=True,
        has_one_objective=True,
        check=_check_bayes,
    ),
    "hyperband": Algorithm(scheduler=Hyperband, has_one_objective=True, is_lenient=True),
    "pbt": Algorithm(scheduler=Pbt, has_one_objective=True),
}
# Katib's other algorithms, each with why it is missing.
UNSUPPORTED = {
    "enas": "it searches architectures. Describe them as categorical parameters and use auto",
    "darts": "it searches architectures inside one job. Run that job as a Trial",
}
STOPPING_RULES: dict[str, type[Rule]] = {"auto": Auto, "medianstop": Median, "asha": Asha}
