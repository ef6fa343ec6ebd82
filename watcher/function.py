"""Runs the function of `watcher.tune` as a Trial's script: python -m watcher.function NAME=VALUE...

Stored Experiments name this module, so its name and its command line must stay.

On a cluster, a copy of this file runs in the user's image, with whatever Python that has. So it imports only
the standard library, and an old Python must get as far as the check of its version.
"""

from __future__ import annotations

import ast
import io
import json
import linecache
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from types import ModuleType
from typing import Any

MODULE = "watcher.function"
FILE_VARIABLE = "TRIAL_WATCHER_FUNCTION"  # the path of the pickle
SHIPPED, SHIPPED_PICKLE = ".trial-watcher/function.py", ".trial-watcher/function.pickle"  # on a cluster
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
STEP_KEY = "trial-watcher/step"  # as in `relay`
STEPS_FILE = "steps.jsonl"  # in the Trial's folder


def value_of(text: str) -> Any:
    """The Python value that a parameter's text spells, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return float(text) if text in ("inf", "-inf") else text


def code_in(pickled: bytes) -> bytes:
    """The part of the file that is the function itself. Finding it runs none of the user's code."""
    file = io.BytesIO(pickled)
    return file.read(pickle.load(file)["function_bytes"]) if pickled else b""


def main() -> None:
    with Path(os.environ[FILE_VARIABLE]).open("rb") as file:
        setting = pickle.load(file)
        needed = setting.get("python", PYTHON)
        if needed != PYTHON:
            sys.exit(
                f"The function was made under Python {needed}, and cannot run under the image's {PYTHON}: "
                f"use an image with Python {needed}, or start the search from Python {PYTHON}."
            )
        of_image = sys.path if "python" in setting else []
        sys.path[:] = [*(str(Path(each).absolute()) for each in setting["path"]), *of_image]
        # A notebook's cells are in no file, and a traceback should still show their lines.
        linecache.cache.update({name: (0, None, lines, name) for name, lines in setting["sources"].items()})
        unpickler = pickle.Unpickler(file)
        function, objects, of_main = (unpickler.load() for _ in range(3))
    # pickle finds a class by its name. So the function can save a model whose class is from a cell.
    sys.modules[MODULE], sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    vars(sys.modules["__main__"]).update(of_main)
    texts = dict(word.split("=", 1) for word in sys.argv[1:])
    values = {name: objects.get(name, {}).get(text, value_of(text)) for name, text in texts.items()}
    del sys.argv[1:]  # the function may call a library that reads the command line
    signal.signal(signal.SIGTERM, _unwind)
    # A stop is sent to this process group. A DataLoader's workers must live until `finally` has run.
    os.register_at_fork(after_in_child=_leave_group)
    with closing(_reports_of(function, values)) as reports:
        _write(reports, setting["metrics"], setting["step"])


def _unwind(number: int, _: object) -> None:
    """Stops the function by an exception, so that its `finally` runs."""
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _leave_group() -> None:
    os.setpgrp()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _reports_of(function: Callable[..., object], values: dict[str, Any]) -> Generator[object]:
    result: Any = function(**values)
    is_stepwise = isinstance(result, Iterator)
    yield (yield from result) if is_stepwise else result


def _write(reports: Iterable[object], metrics: list[str], counter: str | None) -> None:
    """`metrics` has the objective first. `counter` is the key that numbers the steps, if one does."""
    seen: set[str] = set()
    # A suspended Trial runs again in the same folder. A step that is repeated replaces the earlier one.
    with Path(os.environ["TRIAL_DIR"], STEPS_FILE).open("a", buffering=1) as file:
        for step, report in enumerate((each for each in reports if each is not None), 1):
            named = report if isinstance(report, Mapping) else {metrics[0]: report}
            seen |= set(map(str, named))
            record = {name: _text_of(name, named[name]) for name in metrics if named.get(name) is not None}
            if counter and record and counter not in named:
                raise ValueError(
                    f"step is {counter}, which the function has not given: put it into each dict"
                )
            number = _text_of(counter, named[counter]) if counter and record else step
            print(json.dumps(record | {STEP_KEY: number}), file=file)
    if metrics[0] not in seen:
        others = f", but only {', '.join(sorted(seen))}" * bool(seen)
        raise ValueError(f"the function gave no {metrics[0]}{others}: return or yield it, alone or in a dict")


def _text_of(name: str, value: Any) -> str:
    try:
        value = value.item() if hasattr(value, "item") else value
        return repr(value if type(value) is int else float(value))
    except (TypeError, ValueError, RuntimeError):  # PyTorch raises the last for a tensor of several numbers
        raise TypeError(f"{name} must be one number, and the function gave {value!r:.100}") from None


if __name__ == "__main__":
    try:
        main()
    except Exception as error:  # Python itself would look for the source lines only in files
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)
