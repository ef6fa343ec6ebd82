"""The methods that are compared. Each module imports its own library, and only when it is used."""

from benchmarks.search.simulation import Setting, Tuner
from benchmarks.search.tasks import Task

OURS = "auto+auto"
BASELINE = "katib-tpe"
SLOW_PEER = "syne-cqr"
TITLES = {
    OURS: "trial-watcher's auto",
    "random": "Random search",
    BASELINE: "Katib's tpe",
    "katib-tpe+median": "Katib's tpe and medianstop",
    "optuna+halving": "Optuna's TPE and halving",
    "optuna-independent+halving": "Optuna's independent TPE and halving",
    "optuna-gp+median": "Optuna's GPSampler and median pruner",
    "optuna-gp+hyperband": "Optuna's GPSampler and Hyperband",
    SLOW_PEER: "Syne Tune's ASHACQR",
}
PEERS = tuple(method for method in TITLES if method != OURS)


def make_tuner(method: str, task: Task, setting: Setting, seed: int) -> Tuner:
    """A method that is no peer's is ours, written ALGORITHM or ALGORITHM+STOPPING_RULE."""
    algorithm, _, rule = method.partition("+")
    if algorithm == BASELINE:
        from benchmarks.search.tuners.on_hyperopt import KatibTpe

        return KatibTpe(task, seed, setting.workers, stops_early=bool(rule))
    if algorithm.startswith("optuna"):
        from benchmarks.search.tuners.on_optuna import Optuna

        return Optuna(task, seed, algorithm, rule)
    if method in (SLOW_PEER, "syne-bore", "syne-bohb"):
        from benchmarks.search.tuners.on_syne_tune import SyneTune

        return SyneTune(task, seed, method.removeprefix("syne-"))
    from benchmarks.search.tuners.product import Product

    return Product(task, seed, setting, algorithm, rule)
