"""The methods that are compared. Each module imports its own library, and only when it is used."""

from benchmarks.search.simulation import Setting, Tuner
from benchmarks.search.tasks import Task

OURS = "auto+auto"
BASELINE = "katib-tpe"
PEERS = ("random", BASELINE, "katib-tpe+median", "optuna+halving", "syne-cqr")


def make_tuner(method: str, task: Task, setting: Setting, seed: int) -> Tuner:
    """A method that is no peer's is ours, written ALGORITHM or ALGORITHM+STOPPING_RULE."""
    if method.startswith("katib-"):
        from benchmarks.search.tuners.on_hyperopt import KatibTpe

        return KatibTpe(task, seed, setting.workers, stops_early=method.endswith("+median"))
    if method.startswith("optuna"):
        from benchmarks.search.tuners.on_optuna import OptunaWithHalving

        return OptunaWithHalving(task, seed)
    if method.startswith("syne-"):
        from benchmarks.search.tuners.on_syne_tune import SyneTune

        return SyneTune(task, seed, method.removeprefix("syne-"))
    from benchmarks.search.tuners.product import Product

    algorithm, _, rule = method.partition("+")
    return Product(task, seed, setting.workers, algorithm, rule)
