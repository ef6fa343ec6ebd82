"""The report's charts. All are SVG, so they show without a GPU and in print.

Plotly reads tags in any text, so every name and value goes through `_label`.
"""

import html
import math
import time
from itertools import accumulate
from typing import Any, NamedTuple

import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from watcher.api.model import Json
from watcher.api.text import shorten
from watcher.api.times import seconds_of, stamp
from watcher.cli.report.importance import FEWEST_RESULTS, importances
from watcher.cli.report.study import Axis, Result, Study, history_of

STATE_COLOURS = {
    "Succeeded": "#2563eb",
    "EarlyStopped": "#d97706",
    "Failed": "#dc2626",
    "MetricsUnavailable": "#be185d",
    "Killed": "#7c3aed",
    "Running": "#0891b2",
    "Suspended": "#64748b",
    "Pending": "#94a3b8",
}
_BEST = "#059669"
_INK, _GRID = "#334155", "#e8edf3"
_GOOD_TO_BAD = [[0, "rgb(30,58,138)"], [0.35, "rgb(96,150,240)"], [1, "rgb(214,224,238)"]]
_MOST_LINES = 200
_MOST_AXES = 10
_FEW_TRIALS = 12  # up to here, the library would put ticks between whole numbers
_NO_RESULT = "No Trial has a result yet, or none that meets the constraints."


class Chart(NamedTuple):
    title: str
    caption: str  # says why, if there is no figure
    figure: Any = None


def charts_of(study: Study) -> dict[str, Chart]:
    shares = importances(study)
    return {
        "best": _best_so_far(study),
        "curves": _learning_curves(study),
        "parallel": _parallel_coordinates(study, shares),
        "importance": _importance(shares),
        "timeline": _timeline(study),
    }


def _label(text: str, limit: int = 60) -> str:
    return html.escape(shorten(text, limit), quote=False)


def _hover(record: Json) -> str:
    lines = [
        f"<b>{_label(record['name'])}</b>",
        f"{record['state']} {_label(record['objectiveValue'] or '')}",
    ]
    parameters = list(record["parameters"].items())[:_MOST_AXES]
    return "<br>".join([*lines, *(f"{_label(name)} = {_label(value)}" for name, value in parameters)])


def _figure(traces: list[Any], x_title: str = "", y_title: str = "") -> Any:
    axis = {"gridcolor": _GRID, "zeroline": False, "automargin": True}
    layout = {
        "template": "none",
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
        "xaxis": {**axis, "title": {"text": _label(x_title), "standoff": 8}},
        "yaxis": {**axis, "title": {"text": _label(y_title), "standoff": 8}},
    }
    return go.Figure(traces, layout)


def _needs_log_scale(values: list[float]) -> bool:
    """One Trial that diverged would flatten all others on a linear scale."""
    return min(values) > 0 and max(values) > 10 * min(values)


def _scale_to(figure: Any, values: list[float]) -> None:
    if _needs_log_scale(values):
        ticks = "D2" if max(values) < 1000 * min(values) else None  # at 1, 2 and 5 of each decade
        figure.update_yaxes(type="log", dtick=ticks, minorloglabels="complete")


def _best_so_far(study: Study) -> Chart:
    title, results = "Best so far", study.results
    if not results:
        return Chart(title, _NO_RESULT)
    better = min if study.objective.type == "minimize" else max
    traces = [
        go.Scatter(
            name="Best so far",
            x=[result.number for result in results],
            y=list(accumulate((result.value for result in results), better)),
            mode="lines",
            line={"shape": "hv", "color": _BEST, "width": 2.5},
            hoverinfo="skip",
        )
    ]
    for state, colour in STATE_COLOURS.items():
        if group := [result for result in results if result.record["state"] == state]:
            traces.append(
                go.Scatter(
                    name=state,
                    x=[result.number for result in group],
                    y=[result.value for result in group],
                    mode="markers",
                    marker={"color": colour, "size": 8 if len(results) < _MOST_LINES else 4, "opacity": 0.8},
                    hovertext=[_hover(result.record) for result in group],
                    hoverinfo="text",
                )
            )
    figure = _figure(traces, "Trial", study.objective.objective_metric_name)
    figure.update_xaxes(dtick=1 if len(study.trials) < _FEW_TRIALS else None)
    _scale_to(figure, [result.value for result in results])
    if (goal := study.objective.goal) is not None:
        dotted = {"dash": "dot", "color": _INK, "width": 1}
        figure.add_scatter(name="Goal", x=[1, len(study.trials)], y=[goal, goal], mode="lines", line=dotted)
    return Chart(title, "Each result, in the order in which the Trials started.", figure)


def _learning_curves(study: Study) -> Chart:
    title, metric = "Learning curves", study.objective.objective_metric_name
    ranks = {result.trial.uid: rank for rank, result in enumerate(study.ranked)}
    curves = [
        (ranks.get(trial.uid, len(ranks)), record, points)
        for trial, record in zip(study.trials, study.records, strict=True)
        if (points := history_of(trial).get(metric))
    ]
    if not curves:
        return Chart(title, "No Trial has stored a history of the objective.")
    shown = sorted(curves, key=lambda curve: curve[0])[:_MOST_LINES]
    traces, groups = [], set()
    for rank, record, points in reversed(shown):  # the best is drawn last, on top
        is_best = rank == 0 and bool(ranks)
        group = "Best" if is_best else record["state"]
        traces.append(
            go.Scatter(
                name=group,
                legendgroup=group,
                showlegend=group not in groups,
                x=[point.step for point in points],
                y=[point.value for point in points],
                mode="lines" if len(points) > 1 else "markers",
                line={"color": STATE_COLOURS.get(group, _BEST), "width": 3 if is_best else 1.2},
                opacity=1 if is_best else 0.55,
                meta=[_hover(record)],
                hovertemplate="%{meta[0]}<br>step %{x}: %{y}<extra></extra>",
            )
        )
        groups.add(group)
    figure = _figure(traces, "Step", metric)
    _scale_to(figure, [point.value for _, _, points in shown for point in points])
    which = f" The best {len(shown)} of {len(curves)} Trials are shown." if len(shown) < len(curves) else ""
    return Chart(title, f"The objective at each step.{which}", figure)


def _parallel_coordinates(study: Study, shares: dict[str, float]) -> Chart:
    title = "Parallel coordinates"
    if not study.results:
        return Chart(title, _NO_RESULT)
    axes, caption = study.axes, "One line for each result. Darker is better, and the best is green."
    if len(axes) > _MOST_AXES:
        axes = sorted(axes, key=lambda axis: -shares.get(axis.name, 0))[:_MOST_AXES]
        caption += f" {_MOST_AXES} of {len(study.axes)} parameters are shown."
    stride = math.ceil(len(study.ranked) / _MOST_LINES)
    shown = study.ranked[::stride]
    if stride > 1:
        caption += f" One result in {stride} is shown."
    values = [result.value for result in study.results]
    outcome = Axis(
        study.objective.objective_metric_name, (), min(values), max(values), _needs_log_scale(values)
    )
    colours = sample_colorscale(_GOOD_TO_BAD, max(len(shown), 2))
    traces = [_line(result, axes, outcome, colours[rank], rank == 0) for rank, result in enumerate(shown)]

    every = [*axes, outcome]
    figure = _figure(traces[::-1]).update_layout(showlegend=False)
    figure.update_yaxes(visible=False, range=[-0.06, 1.06], fixedrange=True)
    figure.update_xaxes(
        side="top",
        range=[-0.15, len(every) - 0.6],
        fixedrange=True,
        gridcolor="#94a3b8",
        tickvals=list(range(len(every))),
        ticktext=[f"<b>{_label(axis.name, 20)}</b>{' (log)' if axis.log else ''}" for axis in every],
    )
    ticks = [_tick(place, axis, text) for place, axis in enumerate(every) for text in axis.ticks(most=8)]
    return Chart(title, caption, figure.update_layout(annotations=ticks))


def _line(result: Result, axes: list[Axis], outcome: Axis, colour: str, is_best: bool) -> Any:
    texts = ((axis, result.record["parameters"].get(axis.name, "")) for axis in axes)
    heights = [axis.place(text) if text or axis.choices else None for axis, text in texts]
    return go.Scatter(
        y=[*heights, outcome.place(repr(result.value))],
        mode="lines+markers",
        connectgaps=True,  # past the axis of an inactive parameter
        marker={"size": 4},
        line={"color": _BEST if is_best else colour, "width": 3.5 if is_best else 1.3},
        hovertext=_hover(result.record),
        hoverinfo="text",
    )


def _tick(place: int, axis: Axis, text: str) -> Json:
    return {
        "x": place,
        "y": axis.place(text),
        "text": _label(text, 20) if axis.choices else f"{float(text):.4g}",
        "showarrow": False,
        "xanchor": "left",
        "xshift": 4,
        "bgcolor": "rgba(255,255,255,0.85)",
        "font": {"size": 11},
    }


def _importance(shares: dict[str, float]) -> Chart:
    title = "Parameter importance"
    if not shares:
        return Chart(
            title, f"It needs {FEWEST_RESULTS} results or more, which differ in value and in parameters."
        )
    shown = list(shares.items())[:_MOST_AXES]
    bars = go.Bar(
        x=[share for _, share in shown],
        y=list(range(len(shown))),
        text=[f"{share:.0%}" for _, share in shown],
        orientation="h",
        width=0.55,
        marker={"color": STATE_COLOURS["Succeeded"]},
        textposition="outside",
        hoverinfo="skip",
    )
    figure = _figure([bars])
    figure.update_xaxes(tickformat=".0%", range=[0, shown[0][1] * 1.2], fixedrange=True)
    names = [f"{_label(name, 20)} " for name, _ in shown]
    figure.update_yaxes(
        tickvals=bars.y, ticktext=names, autorange="reversed", showgrid=False, fixedrange=True
    )
    return Chart(title, "Share in explaining the ranking. Rough with few Trials.", figure)


def _timeline(study: Study) -> Chart:
    title, now = "Timeline", time.time()
    traces = []
    for state, colour in STATE_COLOURS.items():
        rows = [
            (number, record, seconds_of(record["startTime"], now))
            for number, record in enumerate(study.records, start=1)
            if record["state"] == state and record["startTime"]
        ]
        # Times are stored in whole seconds, so a short Trial is given half of one to be seen at all.
        seconds = [max(seconds_of(record["completionTime"], now) - start, 0.5) for _, record, start in rows]
        if rows:
            traces.append(
                go.Bar(
                    name=state,
                    base=[stamp(start) for _, _, start in rows],
                    x=[1000 * each for each in seconds],
                    y=[number for number, _, _ in rows],
                    orientation="h",
                    width=0.7,
                    marker={"color": colour},
                    hovertext=[_hover(record) for _, record, _ in rows],
                    hoverinfo="text",
                )
            )
    if not traces:
        return Chart(title, "No Trial has started yet.")
    figure = _figure(traces, y_title="Trial").update_layout(barmode="overlay", showlegend=True)
    figure.update_xaxes(type="date")
    count = len(study.trials)
    figure.update_yaxes(range=[count + 0.9, 0.1], showgrid=False, dtick=1 if count < _FEW_TRIALS else None)
    return Chart(title, "Each Trial from its start to its end, waits included. Times are UTC.", figure)
