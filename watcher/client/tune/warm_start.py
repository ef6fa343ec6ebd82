"""`--warm-start`: the names of Experiments, and the results in files that `report` has exported."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from watcher.api import limits
from watcher.api.model import Json
from watcher.api.objective import Objective
from watcher.api.text import did_you_mean, finite, quoted
from watcher.client.errors import InputError
from watcher.config.documents import DocumentError, decode_text


class _Result(msgspec.Struct):
    metrics: dict[str, str]


class _Trial(msgspec.Struct):
    parameters: dict[str, str]
    result: _Result | None = None


class _Goal(msgspec.Struct):
    type: str
    metric: str


class _Experiment(msgspec.Struct):
    objective: _Goal | None = None


class _Export(msgspec.Struct):
    experiment: _Experiment
    trials: list[_Trial]


def warm_start_for(given: tuple[str, ...], objective: Objective, say: Callable[[str], None]) -> Json:
    """The spec's `warmStart`. The results go into it, since the controller cannot read the user's files."""
    files = [each for each in dict.fromkeys(given) if "/" in each or each.lower().endswith(".json")]
    results = [result for file in files for result in _results_in(file, objective)]
    if len(results) > limits.WARM_START_RESULTS:  # evenly from the best to the worst, as a sampler needs both
        results.sort(key=lambda each: objective.loss(float(each["metrics"][objective.objective_metric_name])))
        say(f"Of {len(results)} earlier results, {limits.WARM_START_RESULTS} are used.")
        step = len(results) / limits.WARM_START_RESULTS
        results = [results[int(number * step)] for number in range(limits.WARM_START_RESULTS)]
    found = {"experiments": [each for each in given if each not in files], "results": results}
    return {key: value for key, value in found.items() if value}


def _results_in(file: str, objective: Objective) -> list[Json]:
    option = f"--warm-start {quoted(file)}"
    try:
        export = msgspec.json.decode(decode_text(Path(file).expanduser().read_bytes()), type=_Export)
    except OSError as error:
        raise InputError(f"{option}: {error.strerror}") from None
    except (msgspec.DecodeError, DocumentError) as error:
        raise InputError(
            f"{option} is not a search's export ({error}): make one with `report NAME -o FILE.json`"
        ) from None
    needed, goal = objective.needed_names, export.experiment.objective
    if goal and goal.metric == objective.objective_metric_name and goal.type != objective.type:
        raise InputError(f"{option} is of a search that would {goal.type} {goal.metric}: do the same here")
    measured = [(each.parameters, each.result.metrics) for each in export.trials if each.result]
    results = [
        {"parameters": parameters, "metrics": {name: metrics[name] for name in needed}}
        for parameters, metrics in measured
        if all(finite(metrics.get(name, "")) is not None for name in needed)
    ]
    if not results:
        hint = did_you_mean(needed[0], {name for _, metrics in measured for name in metrics} - {needed[0]})
        raise InputError(f"{option} has no result with {' and '.join(needed)}{hint}: tune the same metric")
    return results
