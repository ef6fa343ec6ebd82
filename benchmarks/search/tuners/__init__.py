"""The methods that are compared. Each module imports its own library, and only when it is used."""

from benchmarks.search.simulation import Setting, Tuner
from benchmarks.search.tasks import Task

OURS = "auto+auto"
UNSTOPPED = "auto"
KATIB = "katib-tpe"
TITLES = {
    OURS: "trial-watcher's auto",
    UNSTOPPED: "auto without early stopping",
    "random": "Random search",
    KATIB: "Katib's tpe",
    "katib-tpe+median": "Katib's tpe and medianstop",
    "optuna+halving": "Optuna's TPE and halving",
    "optuna-independent+halving": "Optuna's independent TPE and halving",
    "optuna-gp+median": "Optuna's GPSampler and median pruner",
    "optuna-gp+hyperband": "Optuna's GPSampler and Hyperband",
    "syne-cqr": "Syne Tune's ASHACQR",
}
PEERS = tuple(method for method in TITLES if method not in (OURS, UNSTOPPED))
UNSTOPPED_PEERS = ("random", KATIB, "optuna", "optuna-independent", "optuna-gp")
# How many searches a method gets on each family, by the start of its name. The slow ones get fewer.
_SEARCHES = {"syne": 12, "optuna-gp+hyperband": 12, "optuna-gp": 21, "optuna": 42, "": 84}


def searches_of(method: str) -> int:
    return next(count for start, count in _SEARCHES.items() if method.startswith(start))


def make_tuner(method: str, task: Task, setting: Setting, seed: int) -> Tuner:
    """A method that is no peer's is ours, written ALGORITHM or ALGORITHM+STOPPING_RULE."""
    algorithm, _, rule = method.partition("+")
    if algorithm == KATIB:
        from benchmarks.search.tuners.on_hyperopt import KatibTpe

        return KatibTpe(task, seed, setting.workers, stops_early=bool(rule))
    if algorithm.startswith("optuna"):
        from benchmarks.search.tuners.on_optuna import Optuna

        return Optuna(task, seed, algorithm, rule)
    if method.startswith("syne-"):
        from benchmarks.search.tuners.on_syne_tune import SyneTune

        return SyneTune(task, seed, method.removeprefix("syne-"))
    from benchmarks.search.tuners.product import Product

    return Product(task, seed, setting, algorithm, rule)
