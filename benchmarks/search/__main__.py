"""`python -m benchmarks.search`: how good a result each method finds for its compute."""

import asyncio
import math
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import numpy

from benchmarks.api import BenchmarkError
from benchmarks.search import report
from benchmarks.search.analysis import Searches, estimate, grouped
from benchmarks.search.families import FILES, LCBENCH, SPLITS
from benchmarks.search.on_cluster import run_on_cluster
from benchmarks.search.runs import Case, run_all
from benchmarks.search.sampler_cost import milliseconds_per_point
from benchmarks.search.simulation import Setting
from benchmarks.search.tuners import KATIB, OURS, PEERS, UNSTOPPED, UNSTOPPED_PEERS, searches_of
from watcher.api.experiment import DEFAULT_PARALLEL_TRIALS
from watcher.client.tune.experiment import DEFAULT_TRAININGS
from watcher.experiments.sampling.pool import ONE_THREAD
from watcher.local.errors import LocalClusterError

_TUNES_DEFAULTS = Setting(DEFAULT_PARALLEL_TRIALS, trainings=DEFAULT_TRAININGS)
_IN_TRIALS = Setting(DEFAULT_PARALLEL_TRIALS, trials=DEFAULT_TRAININGS)
_ON_CLUSTER = Setting(budget=10)
_BASELINES = {"good": 0.05, "middling": 0.25, "bad": 0.9}  # the share of random points that beat it
_FEW_SEEDS = 3
_RESULT_COUNTS = (30, 300, 600, 1500, 3000)
_PARTS = ("main", "defaults", "baseline", "sampler-cost", "cluster")

Rows = dict[str, tuple[str, Setting]]  # by its title, the method and the setting of a table's row


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="../shared/upstream/curves",
    help="The folder of the curves.",
)
@click.option("--quick", is_flag=True, help="Only `main`, on the tuning tasks, with few seeds and one peer.")
@click.option("--tasks", type=click.Choice(list(SPLITS)), help="By default, the reporting tasks.")
@click.option(
    "--seeds", type=click.IntRange(2, 1000), help="For each task. By default, slow methods get fewer."
)
@click.option("--workers", type=click.IntRange(1), default=4, help="For `main` and `baseline`.")
@click.option("--budget", type=click.IntRange(30), default=30, help="In trainings, for the same parts.")
@click.option(
    "--method",
    "methods",
    multiple=True,
    help="In place of the peers: a peer, or our ALGORITHM or ALGORITHM+RULE. May be repeated.",
)
@click.option(
    "--keep",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that keeps finished searches, so that they do not run again. Empty it after a change.",
)
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draws `main` into this file.")
def main(
    parts: tuple[str, ...],
    data: Path,
    quick: bool,
    tasks: str | None,
    seeds: int | None,
    workers: int,
    budget: int,
    methods: tuple[str, ...],
    keep: Path | None,
    plot: Path | None,
) -> None:
    """Run the named parts; by default, all. See docs/search-quality.md."""
    parts = parts or (("main",) if quick else _PARTS)
    if parts != ("sampler-cost",) and (missing := [each for each in FILES if not (data / each).is_file()]):
        raise click.UsageError(f"{data / missing[0]} is missing: name the curves' folder with --data.")
    split = SPLITS[tasks or ("tuning" if quick else "reporting")]
    seeds, setting = seeds or (_FEW_SEEDS if quick else None), Setting(workers, budget=budget)

    def run(rows: Rows) -> dict[str, dict[str, Searches]]:
        """By family, and then by row."""
        cases = [
            Case(method, setting, family, task, seed)
            for method, setting in rows.values()
            for family, names in split.items()
            for task in names
            for seed in range(seeds or math.ceil(searches_of(method) / len(names)))
        ]
        outcomes = run_all(data, cases, keep)
        return {
            family: {
                title: grouped(outcomes, setting, family)[method] for title, (method, setting) in rows.items()
            }
            for family in split
        }

    try:
        if "main" in parts:
            compared = (OURS, UNSTOPPED, KATIB, *(methods or (() if quick else PEERS)))
            families = run({method: (method, setting) for method in compared})
            for family, rows in families.items():
                report.print_comparison(f"{family}, with {workers} workers", rows, rows[KATIB])
            if plot:
                report.plot(families, plot)
        if "defaults" in parts:
            others = (OURS, UNSTOPPED, *(methods or UNSTOPPED_PEERS))
            in_trials = {f"{each}, {_IN_TRIALS.trials} Trials": (each, _IN_TRIALS) for each in others}
            for family, rows in run({"tune's defaults": (OURS, _TUNES_DEFAULTS)} | in_trials).items():
                report.print_endings(f"{family}, with {_IN_TRIALS.workers} workers", rows)
        if "baseline" in parts:
            given = {name: (OURS, setting._replace(baseline=rank)) for name, rank in _BASELINES.items()}
            for family, rows in run({"none": (OURS, setting)} | given | {KATIB: (KATIB, setting)}).items():
                report.print_comparison(f"{family}, by the baseline", rows, rows[KATIB])
        click.echo(report.LEGEND)
        if "sampler-cost" in parts:
            _measure_samplers()
        if "cluster" in parts:
            names = split[LCBENCH]
            _confirm(
                data,
                [
                    Case(OURS, _ON_CLUSTER, LCBENCH, task, seed)
                    for task in names
                    for seed in range(seeds or 4)
                ],
            )
    except (BenchmarkError, LocalClusterError) as error:
        raise click.ClickException(str(error)) from None


def _measure_samplers() -> None:
    os.environ.update(ONE_THREAD)
    rows = []
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for name in ("auto", "tpe", "bayesianoptimization"):
            costs = pool.map(milliseconds_per_point, [name] * len(_RESULT_COUNTS), _RESULT_COUNTS)
            rows.append([name, *(f"{mean:.0f} ({most:.0f})" for mean, most in costs)])
    columns = ["Algorithm", *(f"From {count:,} results" for count in _RESULT_COUNTS)]
    report.print_table("CPU for a point in ms: the mean, and the most", columns, rows)


def _confirm(data: Path, cases: list[Case]) -> None:
    simulated = [(each.regret, each.trials) for each in run_all(data, cases, None).values()]
    tasks, rows = len({case.task for case in cases}), []
    for name, endings in (("Simulation", simulated), ("Cluster", asyncio.run(run_on_cluster(data, cases)))):
        regrets, trials = numpy.array(endings).T.reshape(2, tasks, -1)
        rows.append([name, report.with_margin(estimate(regrets)), report.with_margin(estimate(trials), 1)])
    title = f"{len(cases)} searches of {OURS} on {LCBENCH}, of {_ON_CLUSTER.budget} trainings each"
    report.print_table(title, ["", "Regret", "Trials"], rows)


if __name__ == "__main__":
    main()
