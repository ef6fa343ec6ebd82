"""`watcher.tune`: turns its keywords into the options of the command."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from watcher.api.errors import InvalidSpecError
from watcher.client.errors import InputError, NameTakenError
from watcher.client.metric_options import MetricOptions
from watcher.client.session import Session, Where
from watcher.client.tune.function import COMMAND, COMMAND_IN_IMAGE, Choices, Function, text_of
from watcher.client.tune.options import TuneOptions
from watcher.config.loading import parse_duration
from watcher.python.display import say
from watcher.python.search import Search

Names = str | Sequence[str]
Duration = str | float  # such as "2h", or seconds
AnyPath = str | os.PathLike[str]


def tune(
    name: str,
    target: Callable[..., object] | Sequence[AnyPath] = (),
    /,
    *,
    space: Mapping[str, Choices] | None = None,
    maximize: Names = (),
    minimize: Names = (),
    metric: Names = (),
    result: Literal["best", "last"] | None = None,
    step: str | None = None,
    lines: str | None = None,
    filter: Names = (),
    metrics_from: AnyPath | None = None,
    goal: float | None = None,
    trials: int | None = None,
    trainings: int | None = None,
    parallel: int | None = None,
    max_time: Duration | None = None,
    max_compute: Duration | None = None,
    max_trial_time: Duration | None = None,
    no_early_stopping: bool = False,
    baseline: Mapping[str, Any] | None = None,
    continue_: bool = False,
    warm_start: AnyPath | Sequence[AnyPath] = (),
    replace: bool = False,
    set_in: Mapping[str, Mapping[str, str]] | None = None,
    only_if: Mapping[str, Mapping[str, Sequence[Any]]] | None = None,
    algorithm: str | None = None,
    algorithm_setting: Mapping[str, Any] | None = None,
    seed: int | None = None,
    gpus: float | None = None,
    local: bool = False,
    dir: AnyPath | None = None,
    share: AnyPath | Sequence[AnyPath] = (),
    in_place: bool = False,
    image: str | None = None,
    code: AnyPath | None = None,
    outputs: str | None = None,
    volume: Names = (),
    secret: Names = (),
    env: Mapping[str, Any] | None = None,
    cpus: str | float | None = None,
    memory: str | None = None,
    queue: str | None = None,
    template: AnyPath | None = None,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: AnyPath | None = None,
) -> Search:
    """Starts a search, and returns without waiting for it.

    `target` is a function whose parameters `space` names, or the words of a command with ranges in them.
    The other keywords are the options of `trial-watcher tune`.
    """
    metrics = MetricOptions(
        _texts(maximize), _texts(minimize), _texts(metric), step, result, lines, _texts(filter)
    )
    for keyword, given in {
        "space": space,
        "baseline": baseline,
        "env": env,
        "algorithm_setting": algorithm_setting,
    }.items():
        if not isinstance(given or {}, Mapping):
            raise InputError(f"{keyword} must be a dict")
    function, spell = None, text_of if callable(target) else str
    if callable(target):
        function, command = (
            Function.of(target, space or {}, only_if or ()),
            COMMAND if local else COMMAND_IN_IMAGE,
        )
    elif space or isinstance(target, str) or not isinstance(target, Iterable):
        raise InputError('give a function and its space, or a list such as ["python", "train.py", "{1..9}"]')
    else:
        command = list(map(str, target))
    options = TuneOptions(
        metrics,
        function=function,
        metrics_from=_text(metrics_from),
        goal=None if goal is None else float(goal),
        trials=_plain(trials),
        trainings=_plain(trainings),
        parallel=_plain(parallel),
        max_time=_seconds(max_time, "max_time"),
        max_compute=_seconds(max_compute, "max_compute"),
        max_trial_time=_seconds(max_trial_time, "max_trial_time"),
        no_early_stopping=no_early_stopping,
        algorithm=algorithm,
        algorithm_setting=tuple(f"{key}={value}" for key, value in (algorithm_setting or {}).items()),
        baseline=tuple(f"{key}={spell(value)}" for key, value in (baseline or {}).items()),
        seed=seed,
        only_if=tuple(
            (child, f"{parent}={spell(value)}")
            for child, parent, values in _entries(only_if)
            for value in (values if isinstance(values, list | tuple) else [values])
        ),
        set_in=tuple((file, f"{key}={text}") for file, key, text in _entries(set_in)),
        warm_start=_texts(warm_start),
        template=_text(template),
        image=image,
        code=_text(code),
        outputs=outputs,
        volume=_texts(volume),
        secret=_texts(secret),
        env=tuple(f"{key}={value}" for key, value in (env or {}).items()),
        gpus=gpus,
        cpus=_text(cpus),
        memory=memory,
        queue=queue,
        dir=Path(dir) if dir else None,
        share=tuple(map(Path, _texts(share))),
        in_place=in_place,
        replace=replace,
        continue_=continue_,
    )
    with Session(Where(_text(kubeconfig), context, namespace, local), say) as session:
        try:
            session.tune(name, command, options)
        except NameTakenError:
            raise NameTakenError(
                f"the search {name} exists. Use watcher.attach to look at it, continue_=True to go on with "
                "it, replace=True to delete its results, or another name"
            ) from None
        return Search(name, session.where._replace(namespace=session.namespace))


def _plain(count: int | None) -> int | None:
    return int(count) if isinstance(count, Integral) else count


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _texts(given: AnyPath | Iterable[AnyPath]) -> tuple[str, ...]:
    if isinstance(given, str | os.PathLike):
        return (str(given),)
    if not isinstance(given or (), Iterable):
        raise InputError(f'{given!r} is no name: give one, as in maximize="val_acc", or a list of them')
    return tuple(map(str, given or ()))


def _entries(nested: Mapping[str, Mapping[str, Any]] | None) -> list[tuple[str, str, Any]]:
    if nested and not (
        isinstance(nested, Mapping) and all(isinstance(each, Mapping) for each in nested.values())
    ):
        raise InputError(
            'only_if and set_in take a dict of dicts, as in {"momentum": {"optimizer": ["sgd"]}}'
        )
    return [
        (str(outer), key, value) for outer, inner in (nested or {}).items() for key, value in inner.items()
    ]


def _seconds(given: Duration | None, keyword: str) -> int | None:
    try:
        return None if given is None else math.ceil(parse_duration(given, keyword))
    except InvalidSpecError as error:
        raise InputError(str(error)) from None
