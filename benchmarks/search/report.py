"""The tables and the plot of a comparison."""

import math
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.search.analysis import Estimate, Searches, compute_to_match, estimate
from benchmarks.search.tasks import Array
from benchmarks.search.tuners import KATIB, OURS, TITLES

KATIBS_COMPUTE = 30
_MARKS = (10, 20, KATIBS_COMPUTE, 100)
LEGEND = (
    f"Regrets have their 95% margin. * is significantly behind the first row, and ! significantly ahead. "
    f"Test scores are at {KATIBS_COMPUTE} trainings."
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


def print_comparison(title: str, methods: Mapping[str, Searches], katib: Searches) -> None:
    """At equal compute. The rows are held against the first."""
    ours, rows = next(iter(methods.values())), []
    for method, searches in methods.items():
        score = estimate(searches.test_scores(KATIBS_COMPUTE))
        marks = (at for at in _MARKS if at <= searches.compute[-1])
        row = {
            "Method": method,
            **{f"Regret at {at}": _against(searches.regrets(at), ours.regrets(at)) for at in marks},
            f"To match {KATIB} at {KATIBS_COMPUTE}": _to_match(searches, katib) * (searches is not katib),
            "Test score": "" if math.isnan(score.mean) else with_margin(score),
            "Trials": f"{searches.of_each(lambda each: each.trials).mean():.0f}",
        }
        rows.append(row)
    print_table(title, rows[0], (row.values() for row in rows))


def print_endings(title: str, methods: Mapping[str, Searches]) -> None:
    """For searches that end by their own budget. The rows are held against the first."""
    regrets = {method: searches.of_each(lambda each: each.regret) for method, searches in methods.items()}
    rows = (
        (
            method,
            _against(regrets[method], next(iter(regrets.values()))),
            f"{searches.of_each(lambda each: each.compute).mean():.1f}",
            f"{searches.of_each(lambda each: each.trials).mean():.0f}",
        )
        for method, searches in methods.items()
    )
    print_table(title, ("Method", "Regret", "Compute", "Trials"), rows)


def _against(regrets: Array, first_rows: Array) -> str:
    own, first = estimate(regrets), estimate(first_rows)
    return (
        with_margin(own) + " *" * own.is_significantly_above(first) + " !" * first.is_significantly_above(own)
    )


def _to_match(searches: Searches, katib: Searches) -> str:
    found, over = compute_to_match(searches, katib, KATIBS_COMPUTE), f"over {searches.compute[-1]:.0f}"
    return "{} ({} to {})".format(*(f"{each:.1f}" if math.isfinite(each) else over for each in found))


def plot(families: Mapping[str, Mapping[str, Searches]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 7), layout="constrained")
    *charts, legend = figure.subplots(2, 3).flat
    for axes, (family, methods) in zip(charts, families.items(), strict=True):
        for method, searches in methods.items():
            style = (
                {"color": "black", "linewidth": 2.4, "zorder": 3} if method == OURS else {"linewidth": 1.1}
            )
            axes.plot(searches.compute, searches.mean_curve(), label=TITLES.get(method, method), **style)
        target = methods[KATIB].regrets(KATIBS_COMPUTE).mean()
        axes.axhline(target, color="grey", linestyle=":", label=f"{TITLES[KATIB]} at {KATIBS_COMPUTE}")
        axes.set(title=family, xlabel="Compute, in full trainings", ylabel="Mean regret")
        axes.set(xlim=(0, methods[OURS].compute[-1]), ylim=(0, 1))
    legend.legend(*axes.get_legend_handles_labels(), loc="center", frameon=False)
    legend.set_axis_off()
    figure.savefig(file, dpi=90)
