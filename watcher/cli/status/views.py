"""Renders the records of `status` as text and tables for a terminal."""

import time

from rich.console import Group, RenderableType
from rich.text import Text
from rich.tree import Tree

from watcher.api.conditions import Obstacle
from watcher.api.model import Json
from watcher.api.reasons import FINAL_STATES, State
from watcher.api.results import Failure
from watcher.api.text import shorten
from watcher.api.view import TrialView
from watcher.cli.common import command_line
from watcher.cli.terminal import example_lines, plain, state_style, state_text, table
from watcher.client.records import BEST_SHOWN
from watcher.client.session import Where
from watcher.client.status.failures import FailureGroup
from watcher.client.study import Inspection, Study
from watcher.client.wording import brief, duration, values_in_words

_BAR_WIDTH = 30
_ROWS_SHOWN = 10  # of the running Trials, and of the Pareto front
_CAUSES_SHOWN = 5
_NAMES_SHOWN = 3
_PODS_SHOWN = 20
_METRICS_SHOWN = 3  # beside the objective


def overview(items: list[Study | TrialView], with_namespace: bool) -> RenderableType:
    rows: list[list[str | Text]] = []
    for item in items:
        best = item.best if isinstance(item, Study) else item
        kind, namespace = _kind_and_namespace(item)
        row: list[str | Text] = [
            namespace,
            f"{kind.lower()}/{item.name}",
            state_text(item.state),
            item.reason or "-",
            _fraction(item) if isinstance(item, Study) else "-",
            _number(best.objective_value if best else None),
        ]
        rows.append(row if with_namespace else row[1:])
    headers = ["NAMESPACE", "NAME", "STATE", "REASON", "FINISHED", "BEST"]
    return table(headers if with_namespace else headers[1:], rows)


def details(found: Study | Inspection, where: Where) -> RenderableType:
    parts = _experiment(found) if isinstance(found, Study) else _trial(found)
    if found.next_command:
        parts.append(Text(plain(f"To go on: {command_line(where, *found.next_command)}"), "bold"))
    return Group(*parts, *(Text(f"Warning: {plain(text)}", "dim") for text in found.warnings))


def _kind_and_namespace(found: Study | TrialView) -> tuple[str, str]:
    return ("Experiment", found.namespace) if isinstance(found, Study) else ("Trial", found.stored.namespace)


def assignments(values: dict[str, str]) -> str:
    return "  ".join(f"{name}={shorten(brief(value), 60)}" for name, value in values.items())


def _number(text: str | None) -> str:
    return brief(text or "-")


def _heading(found: Study | TrialView) -> Text:
    reason = f" ({plain(found.reason)})" if found.reason else ""
    name = "{} {}/{}".format(*_kind_and_namespace(found), found.name)
    return Text.assemble((name, "bold"), "  ", state_text(found.state), reason)


def _experiment(found: Study) -> list[RenderableType]:
    counts = ", ".join(f"{count} {state}" for state, count in found.counts_by_state.items() if count)
    parts: list[RenderableType] = [_heading(found)]
    if found.headline:
        parts.append(Text(plain(found.headline)))
    progress = f"  {_fraction(found)} finished"
    parts.append(Text.assemble(_bar(found), progress, f": {counts}" if counts else ""))
    if found.lines:
        parts += example_lines(found.lines.line, found.lines.ignored_lines)
    if found.running:
        parts += ["", _running(found.running)]
    best = found.ranked[:BEST_SHOWN]
    if found.best and all(trial.name != found.best.name for trial in best):
        best.insert(0, found.best)  # the best Trial is shown even if it has been deleted
    if found.pareto:
        parts += ["", _front(found)]
    elif best:
        parts += ["", _best(found, best)]
    if found.baseline and found.best:
        parts.append(Text(plain(found.baseline.summary)))
    if found.failures:
        parts += ["", *_failures(found.failures)]
    for obstacle, names in found.obstacles:
        parts += _obstacle(obstacle, f": {_first_names(names)}" if names else "")
    return parts


def _best(study: Study, trials: list[TrialView]) -> RenderableType:
    others, rows = [name for name in trials[0].result_metrics if name != study.metric][:_METRICS_SHOWN], []
    for each in trials:
        own = "diverged" if each.diverged else "stopped early" * (each.state == State.EARLY_STOPPED)
        remark = ", ".join(filter(None, (own, "earlier code" * (each.name in study.earlier_code))))
        values = (
            _number(each.result_metrics.get(name)) + " (closing)" * (name in each.closing) for name in others
        )
        step = "-" if each.result_step is None else str(each.result_step)
        value = _number(each.objective_value) + f" ({remark})" * bool(remark)
        rows.append([each.name, value, step, *values, assignments(each.point)])
    return table(
        ["BEST TRIALS", f"{study.metric} ({study.objective.type})", "STEP", *others, "PARAMETERS"], rows
    )


def _first_names(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"{', '.join(names[:_NAMES_SHOWN])}{more}"


def _fraction(found: Study) -> str:
    done, total, unit, _ = found.progress
    return f"{done:g}/{total}" + f" {unit}" * (unit != "Trials")


def _bar(found: Study) -> Text:
    """The progress bar.

    Its parts differ in character as well as in colour, so it is readable without colour.
    """
    bar, filled = Text(), 0.0
    for state, share in found.progress.shares.items():
        filled += share
        end = round(_BAR_WIDTH * filled)
        character = "█" if state in FINAL_STATES else "▒"
        bar.append(character * (end - len(bar)), state_style(state))
    bar.append("░" * (_BAR_WIDTH - len(bar)), "dim")
    return bar


def _running(trials: list[TrialView]) -> RenderableType:
    rows = [
        [
            each.name,
            "-" if each.step is None else str(each.step),
            "diverged" if each.diverged else _number(each.latest_value),
            _number(each.best_value),
            duration(each.seconds_active(time.time())),
            assignments(each.point),
        ]
        for each in trials[:_ROWS_SHOWN]
    ]
    title = "RUNNING" + (f" ({len(rows)} of {len(trials)})" if len(rows) < len(trials) else "")
    return table([title, "STEP", "LATEST", "BEST", "TIME", "PARAMETERS"], rows)


def _front(study: Study) -> RenderableType:
    members = study.pareto
    places = {(len(members) - 1) * number // (_ROWS_SHOWN - 1) for number in range(_ROWS_SHOWN)}
    shown = [members[place] for place in sorted(places)]
    rows = [
        [
            each.name + " (earlier code)" * (each.name in study.earlier_code),
            *map(_number, study.objective_values(each).values()),
            assignments(each.point),
        ]
        for each in shown
    ]
    title = "PARETO FRONT" + (f" ({len(shown)} of {len(members)})" if len(shown) < len(members) else "")
    return table([title, *study.objective_values(members[0]), "PARAMETERS"], rows)


def _failures(groups: list[FailureGroup]) -> list[RenderableType]:
    parts: list[RenderableType] = []
    for group in groups[:_CAUSES_SHOWN]:
        parts.append(Text.assemble((f"{len(group.trials)} failed: ", "bold red"), plain(group.cause)))
        parts += [Text(f"  {plain(group.hint)}")] if group.hint else []
        parts.append(Text(f"  {_first_names(group.trials[::-1])}", "dim"))
    if others := sum(len(group.trials) for group in groups[_CAUSES_SHOWN:]):
        parts.append(Text(f"{others} more failed for other causes", "red"))
    return parts


def _obstacle(obstacle: Obstacle, suffix: str = "") -> list[RenderableType]:
    parts: list[RenderableType] = ["", Text.assemble((plain(obstacle.reason), "bold yellow"), suffix)]
    parts.append(Text(f"  {plain(obstacle.message)}"))
    if obstacle.remedy:
        parts.append(Text(f"  {plain(obstacle.remedy)}", "bold"))
    return parts


def _trial(inspection: Inspection) -> list[RenderableType]:
    found, obstacle = inspection.trial, inspection.obstacle
    tree = Tree(_heading(found))
    if job := found.stored.status.job:
        branch = tree.add(Text(plain(f"{job.kind} {job.name} ({job.api_version})")))
        pods = sorted(inspection.pods or (), key=lambda pod: not pod["reason"])
        for pod in pods[:_PODS_SHOWN]:
            branch.add(_pod(pod))
        if len(pods) > _PODS_SHOWN:
            branch.add(Text(f"{len(pods) - _PODS_SHOWN} more pods", "dim"))
        elif inspection.pods == []:
            branch.add(Text("no pods", "dim"))
    else:
        tree.add(Text("no job", "dim"))
    parts: list[RenderableType] = [tree]
    if found.message and not (obstacle and obstacle.message == found.message):
        parts.append(Text(plain(found.message)))
    if found.point:
        exact = "  ".join(f"{name}={value}" for name, value in found.point.items())
        parts.append(Text(plain(f"Parameters: {exact}")))
    if seconds := found.seconds_active(time.time()):
        parts.append(Text(f"Time: {duration(seconds)}" + (f", at step {found.step}" if found.step else "")))
    if found.metrics:
        rows = [[name, each.min, each.max, each.latest] for name, each in found.metrics.items()]
        parts += ["", table(["METRIC", "MIN", "MAX", "LATEST"], rows)]
    if found.dir:
        parts.append(Text(plain(f"Folder: {found.dir}")))
    if found.result_step is not None:
        values = values_in_words(found.result_metrics, found.closing)
        parts.append(Text(plain(f"Result, at step {found.result_step}: {values}")))
    if found.lines:
        parts += example_lines(found.lines.line, found.lines.ignored_lines)
    if found.failure:
        parts += _failure(found.failure)
    elif found.log_tail and found.has_failed:
        parts += ["", *(Text(f"  {plain(line)}") for line in found.log_tail.splitlines())]
    return parts + _obstacle(obstacle) if obstacle else parts


def _failure(failure: Failure) -> list[RenderableType]:
    how = ["" if failure.exit_code is None else f"exit code {failure.exit_code}", failure.reason]
    heading = f"Container {failure.container} of pod {failure.pod}: {', '.join(filter(None, how))}"
    lines = failure.log_tail.splitlines()
    return ["", Text(plain(heading), "bold red"), *(Text(f"  {plain(line)}") for line in lines)]


def _pod(pod: Json) -> Text:
    restarts, node = pod["restarts"] and f"{pod['restarts']} restarts", pod["node"] and f"on {pod['node']}"
    facts = ", ".join(filter(None, (pod["reason"], restarts, node)))
    return Text.assemble(f"Pod {pod['name']}  ", state_text(pod["phase"]), plain(f"  {facts}"))
