"""Charts of how a search went: the best so far, the Pareto front, the timeline, and several compared."""

import time
from collections.abc import Sequence

from watcher.api.model import Json
from watcher.api.objective import Criterion
from watcher.api.times import seconds_of, stamp
from watcher.api.view import TrialView
from watcher.client.study import Study
from watcher.report.charts import figures
from watcher.report.charts.figures import BEST, INK, MOST_POINTS, MUTED, NO_RESULT, Chart, figure, markers

_SERIES_COLOURS = 8  # --series-0 and so on, in page.css
_CLOCK_STEP = 10  # the bars of running Trials grow by this many seconds, so the chart is seldom redrawn


def best_so_far(study: Study) -> Chart:
    title = f"Best {study.metric} so far" if study.objective.additional_objectives else "Best so far"
    if not (study.results or study.infeasible or study.without_result or study.best):
        return Chart(title, NO_RESULT + figures.left_out(study))
    shown, note = figures.sample_of_results(study)
    steps, count = [(each.number, each) for each in study.results], max(2, len(study.trials))
    lines = [_staircase("Best so far", steps, steps[-1][0], BEST) | {"hoverinfo": "skip"}] if steps else []
    levels = {("Goal", INK): study.objective.goal}
    if study.best and study.best.result and study.best_is_deleted:
        levels["Best, deleted", BEST] = study.best.value
    for (name, colour), level in levels.items():
        if level is not None:
            line = {"dash": "dot", "color": colour, "width": 1}
            lines.append({"name": name, "x": [1, count], "y": [level] * 2, "mode": "lines", "line": line})
    drawn = figures.results_figure(
        study, shown, lambda each: each.number, figures.counting("Trial", count), lines
    )
    caption = f"Each result, in the order in which the Trials started.{note}"
    caption += figures.sampled_marks(study) + figures.left_out(study)
    return Chart(title, caption, [drawn])


def _staircase(name: str, steps: Sequence[tuple[float, TrialView]], end: float, colour: str) -> Json:
    """The best value up to each x. Only the improvements are kept."""
    corners: list[tuple[float, float]] = []
    best = None
    for x, trial in steps:
        if trial.result and trial.result.is_feasible and (best is None or trial.result.loss < best):
            best = trial.result.loss
            corners.append((x, trial.value))
    corners += [(end, corners[-1][1])] if corners and corners[-1][0] < end else []
    return {
        "name": figures.label(name),
        "x": [x for x, _ in corners],
        "y": [y for _, y in corners],
        "mode": "lines",
        "line": {"shape": "hv", "color": colour, "width": 2.5},
    }


def pareto_front(study: Study) -> Chart | None:
    """The first objective against each other one."""
    criteria = study.objective.criteria
    if len(criteria) == 1:
        return None
    on_front = {each.name for each in study.pareto}
    scored = [each for each in study.trials if each.result and len(each.result.losses) == len(criteria)]
    deleted = (each for each in study.pareto if each.name not in study.by_name)
    front = [each for each in scored if each.name in on_front]
    front += [each for each in deleted if each.result and len(each.result.losses) == len(criteria)]
    if not (scored or front):
        return Chart("Pareto front", NO_RESULT)
    others = figures.thinned([each for each in scored if each.name not in on_front], MOST_POINTS)
    drawn = [_trade_off(criteria, number, front, others) for number in range(1, len(criteria))]
    lost = len(study.without_result)
    note = f" {lost} that failed or diverged have no place here." * bool(lost)
    note += f" Of {study.deleted} deleted Trials, only those on the front are shown." * bool(study.deleted)
    return Chart("Pareto front", f"No other result beats a green one in every objective.{note}", drawn)


def _trade_off(
    criteria: Sequence[Criterion], number: int, front: list[TrialView], others: Sequence[TrialView]
) -> Json:
    def place(trial: TrialView) -> tuple[float, float]:
        assert trial.result is not None
        return criteria[number].loss(trial.result.losses[number]), trial.value

    def axis(criterion: Criterion, side: int) -> Json:
        values = [place(each)[side] for each in (*front, *others)]
        return figures.value_axis(_with_direction(criterion), values, criterion.type == "minimize")

    on_front = markers("On the front", sorted(front, key=place), place, color=BEST, size=10)
    if len(criteria) == 2:  # with more objectives, the front is no line in any one view
        on_front |= {"mode": "lines+markers", "line": {"color": BEST, "width": 1, "dash": "dot"}}
    broken = [each for each in others if not each.feasible]
    traces = [
        markers("Other results", [each for each in others if each.feasible], place, color=MUTED),
        markers(figures.BREAKS_A_CONSTRAINT, broken, place, color=MUTED, symbol="circle-open"),
        on_front,
    ]
    return figure([each for each in traces if each["x"]], axis(criteria[number], 0), axis(criteria[0], 1))


def _with_direction(criterion: Criterion) -> str:
    return f"{criterion.metric_name} ({criterion.type})"


def timeline(study: Study) -> Chart:
    now = time.time() // _CLOCK_STEP * _CLOCK_STEP + _CLOCK_STEP
    started = [each for each in study.trials if each.start_time]
    if not started:
        return Chart("Timeline", "No Trial has started yet.")
    shown, traces = figures.thinned(started, MOST_POINTS), []
    for state, group in figures.by_state(shown):
        starts = [seconds_of(each.start_time, now) for each in group]
        ends = [seconds_of(each.completion_time, now) for each in group]
        traces.append(
            {
                "type": "bar",
                "name": state,
                "base": list(map(stamp, starts)),
                # Times are stored in whole seconds, so a short Trial is given half of one to be seen at all.
                "x": [1000 * max(end - start, 0.5) for start, end in zip(starts, ends, strict=True)],
                "y": [each.number for each in group],
                "orientation": "h",
                "width": 0.7 * len(started) / len(shown),
                "marker": {"color": figures.colour_of(state), "line": {"width": 0}},
                "hovertext": list(map(figures.hover, group)),
                "hoverinfo": "text",
                "customdata": [each.name for each in group],
            }
        )
    # A range of our own would undo the reader's zoom with each new Trial.
    y_axis = figures.counting("Trial", len(study.trials), autorange="reversed", showgrid=False)
    note = f" {len(shown)} of {len(started)} Trials are shown." if len(shown) < len(started) else ""
    note += figures.deleted_note(study)
    caption = f"Each Trial from its start to its end, waits included. Times are UTC.{note}"
    return Chart(
        "Timeline", caption, [figure(traces, {"type": "date"}, y_axis, barmode="overlay", showlegend=True)]
    )


def comparison(studies: Sequence[Study]) -> dict[str, Chart]:
    """Experiments share a chart if they have the same objective."""
    alike: dict[Criterion, list[tuple[int, Study]]] = {}
    for number, study in enumerate(studies):
        if study.results:
            alike.setdefault(study.objective.criteria[0], []).append((number, study))
    if not alike:
        return {"compute": Chart("Best value against compute", NO_RESULT)}
    longest = max(study.seconds_used(0) for study in studies)
    unit, seconds = (
        ("hours", 3600) if longest > 7200 else ("minutes", 60) if longest > 120 else ("seconds", 1)
    )
    return {
        "compute": Chart(
            "Best value against compute",
            "Compute is the time of the finished Trials, added up. Failed and stopped ones count too.",
            [_best_against_cost(group, f"Trial time in {unit}", seconds) for group in alike.values()],
        ),
        "count": Chart(
            "Best value against Trials",
            "The same, by the number of finished Trials.",
            [_best_against_cost(group, "Finished Trials", None) for group in alike.values()],
        ),
    }


def _best_against_cost(group: list[tuple[int, Study]], x_title: str, unit_seconds: int | None) -> Json:
    traces: list[Json] = []
    for number, study in group:
        finished = [each for each in study.trials if each.outcome]
        spent, steps = 0.0, []
        for trial in sorted(finished, key=lambda each: each.completion_time or ""):
            spent += trial.active_seconds / unit_seconds if unit_seconds else 1
            steps.append((spent, trial))
        colour = f"var(--series-{number % _SERIES_COLOURS})"
        traces.append(_staircase(study.experiment.name, steps, spent, colour) | {"mode": "lines+markers"})
    first = group[0][1]
    values = [value for trace in traces for value in trace["y"]]
    y_axis = figures.value_axis(
        _with_direction(first.objective.criteria[0]), values, first.lower_is_better(first.metric)
    )
    return figure(traces, figures.titled(x_title, rangemode="tozero"), y_axis, showlegend=True)
