"""What all charts share: layout, colours, labels and thinning.

Plotly reads tags in any text, so every name and value goes through `label`.
"""

import html
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from watcher.api.model import Json
from watcher.api.text import shorten
from watcher.api.view import TrialView
from watcher.client.study import Study
from watcher.client.wording import brief

T = TypeVar("T")

# A colour is a variable of page.css, which charts.js looks up for the light or the dark theme.
BEST, INK, MUTED, GRID, CARD = (f"var(--{name})" for name in ("best", "ink", "muted", "line", "card"))
FAILED = "var(--Failed)"
BREAKS_A_CONSTRAINT = "Breaks a constraint"
STATES = (
    *("Succeeded", "EarlyStopped", "Failed", "MetricsUnavailable"),
    *("Killed", "Running", "Suspended", "Pending"),
)
MOST_LINES = 100
MOST_POINTS = 400
MOST_AXES = 10
NO_RESULT = "No Trial has a result yet, or none that meets the constraints."


class Chart(NamedTuple):
    title: str
    caption: str  # says why, if there is no figure
    figures: Sequence[Json] = ()


def colour_of(state: str) -> str:
    return f"var(--{state})"


def label(text: str, limit: int = 60) -> str:
    return html.escape(shorten(text, limit), quote=False)


def hover(trial: TrialView) -> str:
    remarks = ", diverged" * trial.diverged + ", breaks a constraint" * (trial.feasible is False)
    value = label(brief(trial.objective_value or ""))
    lines = [f"<b>{label(trial.name)}</b>", f"{trial.state} {value}".strip() + remarks]
    parameters = list(trial.point.items())[:MOST_AXES]
    return "<br>".join([*lines, *(f"{label(name)} = {label(brief(value))}" for name, value in parameters)])


def figure(traces: list[Json], x_axis: Json, y_axis: Json, **layout: object) -> Json:
    common = {"gridcolor": GRID, "zeroline": False, "automargin": True}
    return {
        "data": traces,
        "layout": {
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "paper_bgcolor": CARD,
            "plot_bgcolor": CARD,
            "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
            "hoverlabel": {"align": "left"},
            "uirevision": "kept",  # the user's zoom outlasts new data
            "xaxis": common | x_axis,
            "yaxis": common | y_axis,
            **layout,
        },
    }


def titled(text: str, **more: object) -> Json:
    return {"title": {"text": label(text), "standoff": 8}, **more}


def counting(text: str, highest: float, **more: object) -> Json:
    """An axis of whole numbers. Over a short range, Plotly would put ticks between them."""
    return titled(text, **({"dtick": 1} if highest < 12 else {}), **more)


def needs_log_scale(values: Sequence[float], lower_is_better: bool) -> bool:
    """True for a positive metric that should be low and spans more than a factor of ten.

    On a linear scale, one loss that diverged would flatten all others. For an accuracy, a log scale would
    squeeze the best values together.
    """
    return lower_is_better and bool(values) and min(values) > 0 and max(values) > 10 * min(values)


def value_axis(metric: str, values: Sequence[float], lower_is_better: bool) -> Json:
    return titled(metric) | (
        log_scale(min(values), max(values)) if needs_log_scale(values, lower_is_better) else {}
    )


def log_scale(low: float, high: float) -> Json:
    # Ticks at 1, 2 and 5 of each decade over a short range, else at whole decades.
    if high < 100 * low:
        return {"type": "log", "dtick": "D2", "tickformat": "~g"}  # without a format, 0.05 is labelled 5
    decades = math.log10(high) - math.log10(low)
    return {"type": "log", "dtick": math.ceil(decades / 6), "exponentformat": "e"}


def thinned(items: Sequence[T], most: int) -> Sequence[T]:
    """An even sample that includes the first item."""
    return items[:: math.ceil(len(items) / most) or 1]


def sample_of_results(study: Study) -> tuple[list[TrialView], str]:
    """The results to draw as points, and a sentence for the caption if that is not all of them."""
    if len(study.results) <= MOST_POINTS:
        return study.results, ""
    top = MOST_POINTS // 10
    shown = [*study.ranked[:top], *thinned(study.ranked[top:], MOST_POINTS - top)]
    return shown, f" The best {top} of {len(study.results)} results are shown, and a sample of the rest."


def markers(
    name: str,
    trials: Sequence[TrialView],
    place: Callable[[TrialView], tuple[object, object]],
    **marker: object,
) -> Json:
    """One point for each Trial. In the dashboard, a click on it opens the Trial that `customdata` names."""
    places = list(map(place, trials))
    return {
        "name": name,
        "x": [x for x, _ in places],
        "y": [y for _, y in places],
        "mode": "markers",
        "marker": {"size": 8 if len(trials) < MOST_LINES else 5, "opacity": 0.85, **marker},
        "hovertext": list(map(hover, trials)),
        "hoverinfo": "text",
        "customdata": [each.name for each in trials],
    }


def results_figure(
    study: Study,
    results: Sequence[TrialView],
    x_of: Callable[[TrialView], float | None],
    x_axis: Json,
    behind: Sequence[Json] = (),
    **layout: object,
) -> Json:
    """The objective against `x_of`, which gives None for a Trial that has no place on that axis.

    Beside `results`, it marks the Trials that break a constraint, diverged or failed.
    """

    def drawn(name: str, trials: Sequence[TrialView], **marker: object) -> Json:
        placed = [each for each in trials if x_of(each) is not None]
        return markers(name, placed, lambda each: (x_of(each), each.value if each.result else 0), **marker)

    broken, lost = thinned(study.infeasible, MOST_LINES), thinned(study.without_result, MOST_LINES)
    sound, diverged = _by_divergence(results)
    failed, diverged_at_once = _by_divergence(lost)
    traces = [
        *(drawn(state, group, color=colour_of(state)) for state, group in by_state(sound)),
        drawn("Diverged later", diverged, color=FAILED, symbol="triangle-up-open"),
        drawn(BREAKS_A_CONSTRAINT, broken, color=MUTED, symbol="circle-open"),
        drawn("Best", [study.leader] if study.leader else [], color=BEST, size=12, opacity=1),
        drawn("Failed", failed, color=FAILED, symbol="x") | {"yaxis": "y2"},
        drawn("Diverged", diverged_at_once, color=FAILED, symbol="triangle-up") | {"yaxis": "y2"},
    ]
    values = [each.value for each in (*results, *broken)]
    y_axis = value_axis(study.metric, values, study.lower_is_better(study.metric))
    if lost:  # they have no value, so they get a strip of their own below the others
        y_axis, x_axis = y_axis | {"domain": [0.1, 1]}, x_axis | {"anchor": "y2"}
        layout["yaxis2"] = {"domain": [0, 0.08], "visible": False, "fixedrange": True}
    return figure([*behind, *(each for each in traces if each["x"])], x_axis, y_axis, **layout)


def _by_divergence(trials: Sequence[TrialView]) -> tuple[list[TrialView], list[TrialView]]:
    return [each for each in trials if not each.diverged], [each for each in trials if each.diverged]


def sampled_marks(study: Study) -> str:
    """A sentence for the caption of a `results_figure`, if that has only some of its other marks."""
    groups = {"that break a constraint": study.infeasible, "that failed or diverged": study.without_result}
    return "".join(
        f" Of {len(trials)} Trials {what}, {len(thinned(trials, MOST_LINES))} are shown."
        for what, trials in groups.items()
        if len(trials) > MOST_LINES
    )


def deleted_note(study: Study) -> str:
    """A sentence for the caption of a chart that leaves out only the deleted Trials."""
    return f" Trials not shown: {study.deleted} deleted." * bool(study.deleted)


def left_out(study: Study) -> str:
    """A sentence for the caption of a chart of results, if that lacks some finished Trials."""
    drawn = len(study.results) + len(study.infeasible) + len(study.without_result)
    others = sum(each.outcome is not None for each in study.trials) - drawn
    counts = {"deleted": study.deleted, "ended with no result": others}
    if not any(counts.values()):
        return ""
    parts = " and ".join(f"{count} {what}" for what, count in counts.items() if count)
    best = ", among them the best" * study.best_is_deleted
    return f" Trials not shown: {parts}{best}."


def by_state(trials: Sequence[TrialView]) -> Iterator[tuple[str, list[TrialView]]]:
    for state in STATES:
        if group := [each for each in trials if each.state == state]:
            yield state, group
