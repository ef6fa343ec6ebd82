"""Charts of how the parameters bear on the result: parallel coordinates, importance and slices."""

from collections.abc import Sequence

from watcher.api.model import Json
from watcher.api.reasons import State
from watcher.api.view import TrialView
from watcher.client.study import Study
from watcher.report.axes import Axis, axes_of
from watcher.report.charts import figures
from watcher.report.charts.figures import (
    BEST,
    CARD,
    MOST_AXES,
    MOST_LINES,
    MUTED,
    NO_RESULT,
    Chart,
    figure,
    label,
)
from watcher.report.importance import FEWEST_RESULTS

_FAILED_HEIGHT = -0.14  # below the end of the objective's axis


def _chosen_axes(study: Study, shares: dict[str, float]) -> tuple[list[Axis], str]:
    """The most important axes if there are too many, and then a sentence for the caption."""
    if len(axes_of(study)) <= MOST_AXES:
        return axes_of(study), ""
    axes = sorted(axes_of(study), key=lambda axis: -shares.get(axis.name, 0))[:MOST_AXES]
    return axes, f" {MOST_AXES} of {len(axes_of(study))} parameters are shown."


def parallel_coordinates(study: Study, shares: dict[str, float]) -> Chart:
    title = "Parallel coordinates"
    scored, lost = [*study.results, *study.infeasible], study.without_result
    if not scored and not lost:
        return Chart(title, NO_RESULT)
    axes, note = _chosen_axes(study, shares)
    shown, failed = figures.thinned(study.ranked, MOST_LINES), figures.thinned(lost, MOST_LINES // 2)
    broken = figures.thinned(study.infeasible, MOST_LINES // 2)
    if (count := len(shown) + len(broken) + len(failed)) < (total := len(scored) + len(lost)):
        note += f" {count} of {total} Trials are shown."
    values = [each.value for each in scored] or [0]
    is_log = figures.needs_log_scale(values, study.lower_is_better(study.metric))
    outcome = Axis(study.metric, {}, min(values), max(values), is_log)

    traces = [
        _line(each, axes, _FAILED_HEIGHT, 0.5, color=figures.FAILED, width=1.2, dash="dot") for each in failed
    ]
    traces += [
        _line(each, axes, outcome.place(repr(each.value)), 0.6, color=MUTED, width=1.2, dash="dash")
        for each in broken
    ]
    for rank, trial in reversed(list(enumerate(shown))):  # the best is drawn last, on top
        height, opacity = outcome.place(repr(trial.value)), 0.15 + 0.85 * (1 - rank / len(shown)) ** 2
        colour, width = (BEST, 3.5) if trial is study.leader else (figures.colour_of(State.SUCCEEDED), 1.3)
        traces.append(_line(trial, axes, height, opacity, color=colour, width=width))

    every = [*axes, outcome]
    x_axis = {
        "side": "top",
        "range": [-0.3, len(every) - 0.6],
        "ticklabeloverflow": "allow",
        "fixedrange": True,
        "gridcolor": MUTED,
        "tickvals": list(range(len(every))),
        "ticktext": [f"<b>{label(axis.name, 20)}</b>{' (log)' * axis.log}" for axis in every],
    }
    y_axis = {"visible": False, "range": [(_FAILED_HEIGHT if failed else 0) - 0.06, 1.06], "fixedrange": True}
    ticks = [
        _tick(place, axis.place(text), label(text, 20) if axis.choices else f"{float(text):.4g}")
        for place, axis in enumerate(every if scored else axes)
        for text in axis.ticks(most=8)
    ]
    ticks += [_tick(len(axes), _FAILED_HEIGHT, "no result")] if failed else []
    caption = "One line for each Trial. A stronger line is better, and the best is green."
    caption += " A grey one breaks a constraint." * bool(broken) + " A red one failed or diverged." * bool(
        failed
    )
    return Chart(
        title,
        caption + note + figures.left_out(study),
        [figure(traces, x_axis, y_axis, showlegend=False, annotations=ticks)],
    )


def _line(trial: TrialView, axes: list[Axis], last_height: float, opacity: float, **line: object) -> Json:
    texts = ((axis, trial.point.get(axis.name, "")) for axis in axes)
    return {
        "y": [*(axis.place(text) if text or axis.choices else None for axis, text in texts), last_height],
        "mode": "lines+markers",
        "connectgaps": True,  # past the axis of an inactive parameter
        "marker": {"size": 4},
        "line": line,
        "opacity": round(opacity, 2),
        "meta": [figures.hover(trial), trial.name],
        "hovertemplate": "%{meta[0]}<extra></extra>",
    }


def _tick(place: int, height: float, text: str) -> Json:
    style = {"showarrow": False, "xanchor": "left", "xshift": 4, "bgcolor": CARD, "opacity": 0.9}
    return {"x": place, "y": height, "text": text, "font": {"size": 11}, **style}


def importance(shares: dict[str, float] | None) -> Chart:
    title = "Parameter importance"
    if shares is None:
        return Chart(title, "Computing…")
    if not shares:
        return Chart(
            title, f"It needs {FEWEST_RESULTS} results or more, which differ in value and in parameters."
        )
    shown = list(shares.items())[:MOST_AXES]
    bars = {
        "type": "bar",
        "x": [share for _, share in shown],
        "y": list(range(len(shown))),
        "text": [f"{share:.0%}" for _, share in shown],
        "orientation": "h",
        "width": 0.55,
        "marker": {"color": figures.colour_of(State.SUCCEEDED)},
        "textposition": "outside",
        "hoverinfo": "skip",
    }
    x_axis = {"tickformat": ".0%", "range": [0, shown[0][1] * 1.2], "fixedrange": True}
    names = [f"{label(name, 20)} " for name, _ in shown]
    y_axis = {
        "tickvals": bars["y"],
        "ticktext": names,
        "autorange": "reversed",
        "showgrid": False,
        "fixedrange": True,
    }
    return Chart(
        title, "Share in explaining the ranking. Rough with few Trials.", [figure([bars], x_axis, y_axis)]
    )


def slices(study: Study, shares: dict[str, float]) -> Chart:
    what = study.metric if study.objective.additional_objectives else "The objective"
    title = f"{what} against each parameter"
    if not (study.results or study.infeasible):
        return Chart(title, NO_RESULT)
    axes, note = _chosen_axes(study, shares)
    shown, thinning = figures.sample_of_results(study)
    marks = {
        "One point for each result, and the best is green.": True,
        "A ring breaks a constraint.": study.infeasible,
        "A red triangle diverged.": any(each.diverged for each in (*shown, *study.without_result)),
        "A red cross is a failure.": any(not each.diverged for each in study.without_result),
    }
    caption = " ".join(sentence for sentence, is_drawn in marks.items() if is_drawn)
    caption += note + thinning + figures.sampled_marks(study) + figures.left_out(study)
    return Chart(title, caption, [_slice(study, axis, shown) for axis in axes])


def _slice(study: Study, axis: Axis, results: Sequence[TrialView]) -> Json:
    def x_of(trial: TrialView) -> float | None:
        if (text := trial.point.get(axis.name)) is None:
            return None
        return axis.choices[text] if axis.choices else float(text)

    x_axis = figures.titled(axis.name) | (figures.log_scale(axis.low, axis.high) if axis.log else {})
    if axis.is_integer and not axis.log:
        x_axis = figures.counting(axis.name, axis.high - axis.low)
    if axis.choices:
        ticks = axis.ticks(most=8)
        x_axis |= {
            "tickvals": [axis.choices[each] for each in ticks],
            "ticktext": [label(each, 20) for each in ticks],
        }
        x_axis["range"] = [-0.5, len(axis.choices) - 0.5]
    return figures.results_figure(study, results, x_of, x_axis, showlegend=False)
