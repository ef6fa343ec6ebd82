"""Charts of metrics against steps: for all of an Experiment's Trials, and for one."""

from collections.abc import Sequence

from watcher.api.model import Json
from watcher.api.reasons import State
from watcher.api.series import CurvePoint, StepNumber
from watcher.api.view import TrialView
from watcher.client.study import Study
from watcher.report.charts import figures
from watcher.report.charts.figures import BEST, MOST_LINES, MUTED, Chart, figure

_MOST_METRICS = 8
_MOST_MINOR_LINES = 30  # in the small charts, and behind one Trial's curve


def learning_curves(study: Study) -> Chart:
    shown, total = _to_show(study, study.metric, MOST_LINES)
    if not shown:
        return Chart("Learning curves", "No Trial has reported the objective yet.")
    note = f" {len(shown)} of {total} Trials are shown: the running ones and the best." * (len(shown) < total)
    note += figures.deleted_note(study)
    return Chart(
        "Learning curves",
        f"The value of {study.metric} at each step.{note}",
        [_curves(study, study.metric, shown)],
    )


def other_metrics(study: Study) -> Chart | None:
    chosen = {name: _to_show(study, name, _MOST_MINOR_LINES)[0] for name in study.metric_names[1:]}
    drawn = [_curves(study, name, shown) for name, shown in chosen.items() if shown]
    if not drawn:
        return None
    note = f" The first {_MOST_METRICS} of {len(drawn)} metrics are shown." * (len(drawn) > _MOST_METRICS)
    caption = f"At each step, for up to {_MOST_MINOR_LINES} Trials: the running ones and the best.{note}"
    return Chart("Other metrics", caption, drawn[:_MOST_METRICS])


def trial_curves(trial: TrialView, study: Study | None) -> Chart:
    """Each metric of one Trial. Behind them are its Experiment's best Trials, if it has an Experiment."""
    objective = trial.objective
    names = [
        name
        for name in (objective.metric_names if objective else trial.progress.history)
        if trial.curve(name)
    ]
    if not names:
        has_failed = trial.state == State.FAILED
        why = "The values of a failed run are not kept." if has_failed else "The Trial has reported no value."
        return Chart("Curves", why)
    cut_off, drawn = trial.cut_off if trial.cut_off and trial.cut_off.step is not None else None, []
    for name in names:
        others = (
            [each for each in _to_show(study, name, _MOST_MINOR_LINES)[0] if each is not trial]
            if study
            else []
        )
        traces = [
            _line(each, each.curve(name), "Other Trials", MUTED, 1, 0.35) | {"showlegend": each is others[0]}
            for each in others
        ]
        traces.append(_line(trial, trial.curve(name), "This Trial", figures.colour_of(trial.state), 3, 1))
        if cut_off and objective and name == objective.objective_metric_name:
            marker = {
                "symbol": "line-ew",
                "size": 26,
                "line": {"width": 3, "color": figures.FAILED},
            }
            traces.append(
                {
                    "name": "Cut-off",
                    "x": [_place_of(cut_off.step or 0, trial, name)],
                    "y": [cut_off.value],
                    "mode": "markers",
                    "marker": marker,
                }
            )
        drawn.append(_against_steps(traces, name, bool(study and study.lower_is_better(name))))
    note = " The red mark is the cut-off: the value that it needed at that step in order to go on." * bool(
        cut_off
    )
    return Chart("Curves", f"Each metric at each step.{note}", drawn)


def _place_of(step: StepNumber, trial: TrialView, metric: str) -> StepNumber:
    """Where the job's own step is on the chart, whose steps are counted if the job's repeat.

    An older release stored the rung, which may lie after the step that was judged.
    """
    pairs = list(zip(trial.progress.history[metric], trial.curve(metric), strict=True))
    at_it = [drawn.step for own, drawn in pairs if own.step == step]
    return (at_it or [drawn.step for own, drawn in pairs if own.step < step] or [step])[-1]


def _to_show(study: Study, metric: str, most: int) -> tuple[list[TrialView], int]:
    """The Trials to draw, and how many have a curve. The best comes first, then the running ones."""
    running = [each for each in study.trials if not each.outcome]
    ordered = {each.number: each for each in (*study.ranked[:1], *running, *study.ranked, *study.trials)}
    with_curve = [
        each for each in ordered.values() if each.progress.history.get(metric) and metric in each.metrics
    ]
    return with_curve[:most], len(with_curve)


def _curves(study: Study, metric: str, shown: list[TrialView]) -> Json:
    traces, groups = [], set()
    for trial in reversed(shown):  # the best is drawn last, on top
        if trial is study.leader:
            trace = _line(trial, trial.curve(metric), "Best", BEST, 3, 1)
        elif trial.diverged:
            trace = _line(trial, trial.curve(metric), "Diverged", figures.FAILED, 1.2, 0.8)
        elif trial.feasible is False:
            trace = _line(trial, trial.curve(metric), figures.BREAKS_A_CONSTRAINT, MUTED, 1.2, 0.55)
        else:
            state = trial.state
            width, opacity = (1.2, 0.55) if trial.outcome else (2, 1)
            trace = _line(trial, trial.curve(metric), state, figures.colour_of(state), width, opacity)
        traces.append(trace | {"showlegend": trace["name"] not in groups})
        groups.add(trace["name"])
    return _against_steps(traces, metric, study.lower_is_better(metric))


def _line(
    trial: TrialView, curve: Sequence[CurvePoint], group: str, colour: str, width: float, opacity: float
) -> Json:
    return {
        "name": group,
        "legendgroup": group,
        "x": [point.step for point in curve],
        "y": [point.value for point in curve],
        "mode": "lines" if len(curve) > 1 else "markers",
        "line": {"color": colour, "width": width},
        "opacity": opacity,
        "meta": [figures.hover(trial), trial.name],
        "hovertemplate": "%{meta[0]}<br>step %{x}: %{y}<extra></extra>",
    }


def _against_steps(traces: list[Json], metric: str, lower_is_better: bool) -> Json:
    extremes = [value for trace in traces for value in (min(trace["y"]), max(trace["y"]))]
    x_axis = figures.counting("Step", max(trace["x"][-1] for trace in traces))
    return figure(traces, x_axis, figures.value_axis(metric, extremes, lower_is_better))
