"""`python -m benchmarks`: run measurements and print their table."""

import os
import platform
import sys
import time
from pathlib import Path

import click
import psutil
import uvloop
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.api import BenchmarkError
from benchmarks.measures import (
    dashboard,
    experiments,
    footprint,
    kinds,
    logs,
    many_trials,
    neighbours,
    soak,
    speed,
    storage,
    worst_objects,
)
from benchmarks.rig import FLOOR, KOPF, WATCHER
from benchmarks.run import Run
from watcher.local.errors import LocalClusterError

_MAIN = {
    "throughput": speed.throughput,
    "latency": speed.latency,
    "late-crd": kinds.late_crd,
    "foreign-jobs": footprint.foreign_jobs,
    "live-trials": footprint.live_trials,
}
_LARGE = {
    "waiting-trials": footprint.waiting_trials,
    "many-crds": kinds.many_crds,
    "many-kinds": kinds.many_kinds,
    "long-experiment": experiments.long_experiment,
    "many-experiments": experiments.many_experiments,
    "log-streams": logs.log_streams,
    "large-trials": storage.large_trials,
}
_TENANTS = {"worst-objects": worst_objects.worst_objects, "neighbours": neighbours.neighbours}
_MEASURES = {
    **_MAIN,
    **_LARGE,
    **_TENANTS,
    "many-trials": many_trials.many_trials,
    "soak": soak.soak,
    "dashboard": dashboard.dashboard,
}
_SETS = {"main": list(_MAIN), "large": list(_LARGE), "tenants": list(_TENANTS)}


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.argument("names", nargs=-1, type=click.Choice([*_SETS, *_MEASURES]))
@click.option("--scale", type=click.FloatRange(0.01), default=1.0, help="Multiplies every size.")
@click.option("--rounds", type=click.IntRange(1), default=3, help="Of `throughput` and `dashboard`.")
@click.option("--peers/--no-peers", default=True, help="Also measure the floor and Kopf.")
@click.option(
    "--profile",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Record trial-watcher with py-spy into this folder.",
)
def main(names: tuple[str, ...], scale: float, rounds: int, peers: bool, profile: Path | None) -> None:
    """Run the named measurements or sets of them; by default, the set `main`."""
    if sys.platform != "linux":
        raise click.ClickException("The benchmarks read /proc, so they need Linux.")
    run = Run(scale, rounds, peers, profile)
    try:
        for name in [each for given in names or ["main"] for each in _SETS.get(given, [given])]:
            started = time.monotonic()
            uvloop.run(_MEASURES[name](run))
            click.echo(f"{name} took {time.monotonic() - started:.0f} s", err=True)
    except (BenchmarkError, LocalClusterError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        if run.rows:
            _print(run)


def _print(run: Run) -> None:
    columns = [name for name in (WATCHER, FLOOR, KOPF) if any(name in row for row in run.rows.values())]
    table = Table("", *columns, box=box.MARKDOWN)
    for title, row in run.rows.items():
        table.add_row(title, *(row.get(name, "") for name in columns))
    Console(width=None if sys.stdout.isatty() else 200, markup=False).print(table)
    click.echo(
        f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Python {platform.python_version()}; load average {run.loads[0]:.1f} before the run "
        f"and up to {max(run.loads):.1f} between its parts"
    )


main()
