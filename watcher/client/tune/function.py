"""A Python function in place of a command: its parameters, and the pickle that `watcher.function` runs."""

import inspect
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import cloudpickle

from watcher.api.objective import Objective
from watcher.api.text import quoted
from watcher.client.errors import InputError
from watcher.client.tune.ranges import Range, of_choices, parts_of
from watcher.function import FILE_VARIABLE, MODULE, PYTHON, SHIPPED, value_of

COMMAND = [sys.executable, "-m", MODULE]
COMMAND_IN_IMAGE = ["python3", SHIPPED]
_LONGEST_NAME = 200
_STABLE_MARSHAL = 2  # later versions give other bytes for the same code, and the snapshot another hash

Choices = str | Iterable[Any]  # a range as on the command line, or the values themselves


class Function(NamedTuple):
    code: bytes  # three pickles: the function, the choices, and what `__main__` has defined
    setting: dict[str, object]  # what is needed to load those
    ranges: dict[str, Range]  # by the name of the function's parameter

    @classmethod
    def of(
        cls,
        function: Callable[..., object],
        space: Mapping[str, Choices],
        conditional: Iterable[str],
    ) -> "Function":
        if FILE_VARIABLE in os.environ:
            raise InputError('a Trial has called `tune`: put that call under if __name__ == "__main__"')
        _check_signature(function, set(space), set(conditional))
        objects = {name: _by_text(name, each) for name, each in space.items() if not isinstance(each, str)}
        ranges = {
            name: _range_in(name, each) if isinstance(each, str) else of_choices(list(objects[name]))
            for name, each in space.items()
        }
        return cls(*_pickled(function, objects), ranges)

    def pickled_for(self, objective: Objective, *, is_local: bool, code: str | None) -> bytes:
        """The file that `watcher.function` reads. On a cluster, imports find `code` and the image's own."""
        more: dict[str, object] = {
            "metrics": list(objective.metric_names),
            "step": objective.step_metric_name,
        }
        if not is_local:
            root = Path(code or ".").expanduser().resolve()
            entries = (Path(each).resolve() for each in (str(root), *filter(_is_of_the_project, sys.path)))
            path = [str(each.relative_to(root)) for each in entries if each.is_relative_to(root)]
            more |= {"python": PYTHON, "path": list(dict.fromkeys(path))}
        return pickle.dumps(self.setting | more) + self.code


def text_of(value: Any) -> str:
    """How a choice is stored and shown. `value_of` gives back a number, a text, a list and the like."""
    if hasattr(value, "tolist") and not callable(value):  # NumPy's numbers
        value = value.tolist()
    is_plain = isinstance(value, str) and value.isprintable() and value_of(value) == value == value.strip()
    text: str = value if is_plain and value and "$" not in value else getattr(value, "__name__", repr(value))
    return text.replace("$", r"\x24")  # Kubernetes would expand it


def _by_text(name: str, choices: Any) -> dict[str, Any]:
    if isinstance(choices, tuple) and len(choices) == 2 and all(isinstance(each, Real) for each in choices):
        low, high = choices
        raise InputError(
            f'space[{name!r}] is unclear: write the range "{{{low}..{high}}}", or the list [{low}, {high}]'
        )
    if isinstance(choices, Mapping) or not isinstance(choices, Iterable):
        raise InputError(f'space[{name!r}] must be a range such as "{{1..9}}", or a list of values')
    listed = list(choices)
    found = {}
    for position, choice in enumerate(listed):
        text = text_of(choice)
        is_telling = len(text) <= _LONGEST_NAME and " at 0x" not in text and text != "<lambda>"
        found[text if is_telling else f"{name}[{position}]"] = choice
    if len(found) < len(listed):
        raise InputError(
            f"space[{name!r}] has values that look alike: list each once, or list names for them"
        )
    return found


def _range_in(name: str, text: str) -> Range:
    match parts_of(text.strip(), is_override=True):
        case [Range(has_words=False) as found]:
            return found
    raise InputError(
        f'space[{name!r}] is {quoted(text)}, which is no range: write it as in "{{1e-4..1e-1:log}}", or give '
        "a list of values"
    )


def _check_signature(function: Callable[..., object], names: set[str], conditional: set[str]) -> None:
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise InputError("an async function cannot be tuned: give a plain one that calls asyncio.run")
    if not names:
        raise InputError('there is nothing to tune: give a space, as in space={"lr": "{1e-4..1e-1:log}"}')
    if odd := next((name for name in names if not str(name).isidentifier()), None):
        raise InputError(f"the space has {odd!r}, which is not the name of a Python parameter")
    try:
        for passed in (names, names - conditional):
            inspect.signature(function).bind(**dict.fromkeys(passed))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the function does not fit the space: {error}. It needs a parameter for each name in the space, "
            "and a default for each that may be left out"
        ) from None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file's name and lines for tracebacks. cloudpickle drops the one, and a cell has no file."""

    sources: dict[str, list[str]]
    of_main: dict[str, object]  # the classes and functions that the notebook or the program has defined

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__ == "__main__":
            self.of_main[value.__qualname__] = value
        if not isinstance(value, CodeType):
            return super().reducer_override(value)
        self.sources[value.co_filename] = linecache.getlines(value.co_filename)
        return marshal.loads, (marshal.dumps(value, _STABLE_MARSHAL),)


def _pickled(function: Callable[..., object], objects: object) -> tuple[bytes, dict[str, object]]:
    pickler = _Pickler(content := io.BytesIO())
    pickler.sources, pickler.of_main = {}, {}
    try:
        pickler.dump(function)
        length = content.tell()
        pickler.dump(objects)
        pickler.dump(dict(pickler.of_main))
    except Exception as error:
        raise InputError(
            f"the function cannot be sent to a Trial's process: {error}. Make that object inside the "
            "function, and not outside it"
        ) from error
    # A relative path leads to the Trial's snapshot of the project.
    path = [os.path.relpath(each or ".") if _is_of_the_project(each) else each for each in sys.path]
    return content.getvalue(), {"path": path, "sources": pickler.sources, "function_bytes": length}


def _is_of_the_project(entry: str) -> bool:
    path = Path(entry).resolve()
    is_installed = any(path.is_relative_to(Path(each).resolve()) for each in (sys.prefix, sys.base_prefix))
    return not is_installed and (path.is_relative_to(Path.cwd()) or Path.cwd().is_relative_to(path))
