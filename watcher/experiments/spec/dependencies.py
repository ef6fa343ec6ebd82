"""Reads `spec.conditionalParameters`."""

from graphlib import CycleError, TopologicalSorter

from watcher.api import limits
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import Dependencies, Scalar
from watcher.api.text import did_you_mean, quoted, shorten
from watcher.experiments.spec.parameters import read_value
from watcher.experiments.spec.space import Parameter, Space

_PATH = "spec.conditionalParameters"


def with_dependencies(space: Space, given: Dependencies) -> Space:
    count = sum(len(values) for parents in given.values() for values in parents.values())
    if count > limits.PARENT_VALUES:
        raise InvalidSpecError(
            f"{_PATH} has {count} values and the limit is {limits.PARENT_VALUES}: list fewer"
        )
    parameters = {each.name: each for each in space.parameters}

    def known(name: str, path: str) -> Parameter:
        if name not in parameters:
            raise InvalidSpecError(
                f"{path} names {quoted(name)}{did_you_mean(name, parameters)}, which is not a parameter "
                "that is searched: add it to spec.parameters, or remove it here"
            )
        return parameters[name]

    read = {}
    for child, parents in given.items():
        path = f"{_PATH}.{shorten(known(child, _PATH).name, 100)}"
        if not parents:
            raise InvalidSpecError(f"{path} names no parent: write {{PARENT: [VALUE]}}, or remove the entry")
        read[child] = {
            name: _values(known(name, path), values, f"{path}.{shorten(name, 100)}")
            for name, values in sorted(parents.items())
        }
    try:
        order = list(TopologicalSorter({name: read.get(name, {}) for name in parameters}).static_order())
    except CycleError as error:
        cycle = " -> ".join(map(quoted, error.args[1][:10]))
        raise InvalidSpecError(f"{_PATH} has a cycle, {cycle}: remove one of its conditions") from None
    return Space(space.parameters, {child: read[child] for child in order if child in read})


def _values(parent: Parameter, given: tuple[Scalar, ...], path: str) -> frozenset[str]:
    if parent.size is None:
        raise InvalidSpecError(f"{path} is continuous, so it takes no value twice: give the parameter a step")
    if not given:
        raise InvalidSpecError(f"{path} is empty, so the child would never be active: list values")
    return frozenset(read_value(parent, value, f"{path}[{number}]") for number, value in enumerate(given))
