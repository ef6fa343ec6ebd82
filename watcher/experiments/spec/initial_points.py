"""Reads `spec.initialPoints`."""

import hashlib
from collections import Counter

from watcher.api import limits
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import Scalar, text_of
from watcher.api.text import did_you_mean, quoted, shorten
from watcher.experiments.spec.space import Choice, Parameter, Point, Space, finite

_PATH = "spec.initialPoints"


def read_initial_points(entries: tuple[dict[str, Scalar], ...], space: Space) -> dict[str, Point]:
    """The points by their keys. A Trial carries its key in a label, so the list may be edited at any time.

    A key follows from the values and from how often they were listed before, and is stored, so that
    rule can never change.
    """
    if len(entries) > limits.INITIAL_POINTS:
        raise InvalidSpecError(
            f"{_PATH} has {len(entries)} entries and the limit is {limits.INITIAL_POINTS}: list fewer"
        )
    parameters = {each.name: each for each in space.parameters}
    points: dict[str, Point] = {}
    seen: Counter[str] = Counter()
    for number, entry in enumerate(entries):
        for name in entry.keys() - parameters.keys():
            raise InvalidSpecError(
                f"{_PATH}[{number}] sets {quoted(name)}{did_you_mean(name, parameters)}, which is not a "
                "parameter that is searched: remove it"
            )
        point = {
            name: _value(parameter, entry[name], f"{_PATH}[{number}].{shorten(name, 100)}")
            for name, parameter in parameters.items()
            if name in entry
        }
        digest = hashlib.blake2b(ascii(sorted(point.items())).encode(), digest_size=8).hexdigest()
        seen[digest] += 1
        points[f"{digest}-{seen[digest]}"] = point
    return points


def _value(parameter: Parameter, given: Scalar, path: str) -> str:
    """In the spelling that a sampled point would have."""
    text = text_of(given)
    if isinstance(parameter, Choice):
        if text in parameter.values:
            return text
        # YAML changes a value that has no quotes: 1e-4 to 0.0001, or True to true.
        number, words = finite(text), () if isinstance(given, str) else parameter.values
        alike = [
            each for each in words if each.lower() == text or (number is not None and finite(each) == number)
        ]
        if len(alike) == 1:
            return alike[0]
        raise InvalidSpecError(
            f"{path} is {quoted(text)}{did_you_mean(text, parameter.values)}: give one of the parameter's "
            "values in quotes, or add this one to its list"
        )
    value = finite(text)
    if value is None or not parameter.contains(text):
        raise InvalidSpecError(
            f"{path} is {quoted(text)}: give a number from {float(parameter.low):g} to "
            f"{float(parameter.high):g}, or widen the range"
        )
    if (position := parameter.position(text)) is None:
        return repr(value)
    nearest = parameter.at(position)
    if abs(float(nearest) - value) > 1e-9 * abs(value):
        raise InvalidSpecError(
            f"{path} is {quoted(text)}, which is between two steps: the nearest is {nearest}"
        )
    return nearest
