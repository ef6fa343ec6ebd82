"""The tables and the plot of a comparison."""

import math
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.search.analysis import Estimate, Searches, compute_to_match, estimate, mean_ranks
from benchmarks.search.simulation import Setting
from benchmarks.search.tuners import BASELINE, OURS, TITLES

BASELINE_COMPUTE = 30
_MARKS = (10, BASELINE_COMPUTE, 100)
LEGEND = (
    f"Regrets have their 95% margin. * is significantly behind {OURS}, and ! significantly ahead of it. "
    f"Ranks and test scores are at {BASELINE_COMPUTE} trainings."
)


def print_table(title: str, columns: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    console = Console(width=None if sys.stdout.isatty() else 200, markup=False, highlight=False)
    console.print(title)
    console.print(table)


def with_margin(value: Estimate, digits: int = 3) -> str:
    return f"{value.mean:.{digits}f} ± {value.margin:.{digits}f}"


def print_comparison(data_set: str, setting: Setting, methods: Mapping[str, Searches]) -> None:
    ranks, rows = mean_ranks(methods, BASELINE_COMPUTE), []
    for method, searches in methods.items():
        score = estimate(searches.test_scores(BASELINE_COMPUTE))
        row = {
            "Method": method,
            **{f"Regret at {at}": _regret(methods, method, at) for at in _MARKS if at <= setting.budget},
            "Mean rank": f"{ranks[method]:.1f}",
            f"To match {BASELINE} at {BASELINE_COMPUTE}": _to_match(methods, method, BASELINE),
            f"For {OURS} to match it at {BASELINE_COMPUTE}": _to_match(methods, OURS, method),
            "Test score": "" if math.isnan(score.mean) else with_margin(score),
            "Trials": f"{searches.trials:.0f}",
        }
        rows.append(row)
    title = f"{data_set}; workers {setting.workers}, start-up {setting.start_up:.0%}"
    print_table(title, rows[0], (row.values() for row in rows))


def _regret(methods: Mapping[str, Searches], method: str, compute: int) -> str:
    own, ours = (estimate(methods[each].regrets(compute)) for each in (method, OURS))
    return (
        with_margin(own) + " *" * own.is_significantly_above(ours) + " !" * ours.is_significantly_above(own)
    )


def _to_match(methods: Mapping[str, Searches], method: str, rival: str) -> str:
    if method == rival:
        return ""
    found = compute_to_match(methods[method], methods[rival], BASELINE_COMPUTE)
    over = f"over {methods[method].compute[-1]:.0f}"
    return "{} ({} to {})".format(*(f"{each:.1f}" if math.isfinite(each) else over for each in found))


def plot(data_sets: Mapping[str, Mapping[str, Searches]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    for axes, (data_set, methods) in zip(figure.subplots(1, len(data_sets)), data_sets.items(), strict=True):
        for method, searches in methods.items():
            values = [estimate(searches.regrets(at)) for at in searches.compute]
            style = {"color": "black", "linewidth": 2.4, "zorder": 3} if method == OURS else {}
            [line] = axes.plot(
                searches.compute, searches.mean_curve(), label=TITLES.get(method, method), **style
            )
            bounds = ([each.mean + side * each.margin for each in values] for side in (-1, 1))
            axes.fill_between(searches.compute, *bounds, color=line.get_color(), alpha=0.12, linewidth=0)
        target = methods[BASELINE].regrets(BASELINE_COMPUTE).mean()
        axes.axhline(target, color="grey", linestyle=":", label=f"{TITLES[BASELINE]} at {BASELINE_COMPUTE}")
        axes.set(title=data_set, xlabel="Compute, in full trainings", ylabel="Mean regret", xscale="log")
        ticks = [3, *_MARKS]
        axes.set(xticks=ticks, xticklabels=ticks, xlim=(3, methods[OURS].compute[-1]), ylim=(0, None))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(file, dpi=100)
