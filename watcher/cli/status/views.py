"""`status` for people."""

from rich.console import Group, RenderableType
from rich.text import Text
from rich.tree import Tree

from watcher.api.model import Json
from watcher.api.reasons import FINAL_STATES
from watcher.api.text import shorten
from watcher.cli.terminal import plain, state_style, state_text, table

_BAR_WIDTH = 30
_FRONT_SHOWN = 10
_NAMES_SHOWN = 3
_PODS_SHOWN = 20


def overview(result: Json, with_namespace: bool) -> RenderableType:
    rows: list[list[str | Text]] = []
    for item in result["items"]:
        is_experiment = item["kind"] == "Experiment"
        best = (item["best"] or {}) if is_experiment else item
        row: list[str | Text] = [
            item["namespace"],
            f"{item['kind'].lower()}/{item['name']}",
            state_text(item["state"]),
            item["reason"] or "-",
            _fraction(item) if is_experiment else "-",
            best.get("objectiveValue") or "-",
        ]
        rows.append(row if with_namespace else row[1:])
    headers = ["NAMESPACE", "NAME", "STATE", "REASON", "FINISHED", "BEST"]
    return table(headers if with_namespace else headers[1:], rows)


def details(result: Json) -> RenderableType:
    parts = _experiment(result) if result["kind"] == "Experiment" else _trial(result)
    return Group(*parts, *(Text(f"Warning: {plain(text)}", "dim") for text in result["warnings"]))


def _heading(result: Json) -> Text:
    reason = f" ({plain(result['reason'])})" if result["reason"] else ""
    name = f"{result['kind']} {result['namespace']}/{result['name']}"
    return Text.assemble((name, "bold"), "  ", state_text(result["state"]), reason)


def _experiment(result: Json) -> list[RenderableType]:
    counts = ", ".join(f"{count} {state}" for state, count in result["counts"].items() if count)
    parts: list[RenderableType] = [_heading(result)]
    if result["message"] and not result["waiting"]:
        parts.append(Text(plain(result["message"])))
    parts.append(
        Text.assemble(_bar(result), f"  {_fraction(result)} finished", f": {counts}" if counts else "")
    )
    best = result["bestTrials"]
    if result["best"] and all(trial["name"] != result["best"]["name"] for trial in best):
        best = [result["best"], *best]  # it counts even when it has been deleted
    if result["pareto"]:
        parts += ["", _front(result["pareto"])]
    elif best and result["objective"]:
        parts += ["", _best_trials(best, result["objective"])]
    if result["failedTrials"]:
        parts += ["", Text("Latest failures", "bold red")]
        parts += [Text(plain(f"  {each['name']}: {each['message']}")) for each in result["failedTrials"]]
    for group in result["waiting"]:
        names = group["trials"]
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        parts += _obstacle(group, f": {', '.join(names[:_NAMES_SHOWN])}{more}")
    own = result["obstacle"]
    if own and (result["waiting"] or own["remedy"]) and own["reason"] not in _reasons_of_trials(result):
        parts += _obstacle(own)
    return parts


def _reasons_of_trials(result: Json) -> set[str]:
    """The Experiment repeats its Trials' reason, which `status` may know by a more exact name."""
    reasons = {group["reason"] for group in result["waiting"]}
    return reasons | {"JobSuspended"} if "Queued" in reasons else reasons


def _finished(result: Json) -> int:
    return sum(result["counts"][state] for state in FINAL_STATES)


def _total(result: Json) -> int:
    made = sum(result["counts"].values())
    return int(made if result["completionTime"] else max(made, result["maxTrialCount"] or 0))


def _fraction(result: Json) -> str:
    return f"{_finished(result)}/{_total(result)}"


def _bar(result: Json) -> Text:
    """Its characters differ as well as its colours, so that it reads without them."""
    bar, counted = Text(), 0
    for state, count in result["counts"].items():
        counted += count
        end = round(_BAR_WIDTH * counted / (_total(result) or 1))
        character = "█" if state in FINAL_STATES else "▒"
        bar.append(character * (end - len(bar)), state_style(state))
    bar.append("░" * (_BAR_WIDTH - len(bar)), "dim")
    return bar


def _best_trials(trials: list[Json], objective: Json) -> RenderableType:
    rows = [
        [trial["name"], trial["objectiveValue"] or "-", _assignments(trial["parameters"])] for trial in trials
    ]
    return table(["BEST TRIALS", f"{objective['metric']} ({objective['type']})", "PARAMETERS"], rows)


def _front(members: list[Json]) -> RenderableType:
    places = {(len(members) - 1) * number // (_FRONT_SHOWN - 1) for number in range(_FRONT_SHOWN)}
    shown = [members[place] for place in sorted(places)]
    rows = [
        [
            each["name"],
            *(value or "-" for value in each["objectiveValues"].values()),
            _assignments(each["parameters"]),
        ]
        for each in shown
    ]
    title = "PARETO FRONT" + (f" ({len(shown)} of {len(members)})" if len(shown) < len(members) else "")
    return table([title, *members[0]["objectiveValues"], "PARAMETERS"], rows)


def _assignments(values: dict[str, str]) -> str:
    return "  ".join(f"{name}={shorten(value, 60)}" for name, value in values.items())


def _obstacle(obstacle: Json, suffix: str = "") -> list[RenderableType]:
    parts: list[RenderableType] = ["", Text.assemble((plain(obstacle["reason"]), "bold yellow"), suffix)]
    parts.append(Text(f"  {plain(obstacle['message'])}"))
    if obstacle["remedy"]:
        parts.append(Text(f"  {plain(obstacle['remedy'])}", "bold"))
    return parts


def _trial(result: Json) -> list[RenderableType]:
    tree = Tree(_heading(result))
    if job := result["job"]:
        branch = tree.add(Text(plain(f"{job['kind']} {job['name']} ({job['apiVersion']})")))
        pods = sorted(result["pods"] or (), key=lambda pod: not pod["reason"])
        for pod in pods[:_PODS_SHOWN]:
            branch.add(_pod(pod))
        if len(pods) > _PODS_SHOWN:
            branch.add(Text(f"{len(pods) - _PODS_SHOWN} more pods", "dim"))
        elif result["pods"] == []:
            branch.add(Text("no pods", "dim"))
    else:
        tree.add(Text("no job", "dim"))
    parts: list[RenderableType] = [tree]
    obstacle = result["obstacle"]
    if result["message"] and not (obstacle and obstacle["message"] == result["message"]):
        parts.append(Text(plain(result["message"])))
    if result["parameters"]:
        parts.append(Text(plain(f"Parameters: {_assignments(result['parameters'])}")))
    if result["metrics"]:
        rows = [[name, each["min"], each["max"], each["latest"]] for name, each in result["metrics"].items()]
        parts += ["", table(["METRIC", "MIN", "MAX", "LATEST"], rows)]
    if result["failure"]:
        parts += _failure(result["failure"])
    return parts + _obstacle(obstacle) if obstacle else parts


def _failure(failure: Json) -> list[RenderableType]:
    how = [f"exit code {failure['exitCode']}" if "exitCode" in failure else "", failure.get("reason")]
    heading = (
        f"Container {failure.get('container')} of pod {failure.get('pod')}: {', '.join(filter(None, how))}"
    )
    lines = failure.get("logTail", "").splitlines()
    return ["", Text(plain(heading), "bold red"), *(Text(f"  {plain(line)}") for line in lines)]


def _pod(pod: Json) -> Text:
    facts = [
        pod["reason"],
        pod["restarts"] and f"{pod['restarts']} restarts",
        pod["node"] and f"on {pod['node']}",
    ]
    return Text.assemble(
        f"Pod {pod['name']}  ", state_text(pod["phase"]), plain("  " + ", ".join(filter(None, facts)))
    )
