"""A search and its Trials, as a Python program sees them."""

import math
import os
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from watcher.api.reasons import RESULT_STATES
from watcher.api.view import TrialView
from watcher.client.best import best_in
from watcher.client.edits import Outcome
from watcher.client.errors import ClientError, InputError, SearchFailedError
from watcher.client.session import Session, Where
from watcher.client.study import Study
from watcher.function import value_of
from watcher.python import display

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Trial:
    """One run of the function or the command, as it stood when it was read."""

    name: str
    state: str
    parameters: dict[str, Any]
    value: float | None  # of the first objective; None without a result
    step: float | None  # that the result is from
    metrics: dict[str, float]  # at that step
    seconds: float
    dir: Path | None
    has_earlier_code: bool  # than the search's newest, so its result may not be comparable
    failure: str | None  # the end of its log, with the traceback, or else why it has failed


class Search:
    """An Experiment, from `tune` or `attach`. Each use reads it anew, so this object never goes stale."""

    def __init__(self, name: str, where: Where) -> None:
        self.name = name
        self._where = where

    @property
    def state(self) -> str:
        return self._study().state

    @property
    def trials(self) -> list[Trial]:
        """Oldest first."""
        study = self._study()
        return [_trial_of(each, study) for each in study.trials]

    @property
    def best(self) -> Trial:
        """The best Trial so far. Raises ClientError if there is no result."""
        study = self._study()
        kept = best_in(study)
        return _trial_of(study.by_name.get(kept.name, kept)._replace(result=kept.result), study)

    def wait(self, timeout: float | None = None) -> None:
        """Shows the progress until the search ends. After an interrupt or a TimeoutError, the search runs on.

        Raises SearchFailedError if it does not succeed.
        """
        deadline, progress = time.monotonic() + (math.inf if timeout is None else timeout), display.Progress()
        with self._session() as session:
            study = session.study(self.name)
            with closing(session.follow_search(study)) as states:
                for study in states:
                    progress.show(study)
                    if time.monotonic() > deadline and not study.completion_time:
                        raise TimeoutError(f"the search {self.name} is still {study.state} after {timeout} s")
        if study.state not in RESULT_STATES:
            raise _failure_of(study)

    def dataframe(self) -> "pandas.DataFrame":
        """One row for each Trial. A parameter or a metric whose name is taken gets a suffix."""
        try:
            import pandas
        except ModuleNotFoundError:
            raise ClientError("dataframe() needs pandas: install it, or use Search.trials") from None

        study = self._study()
        trials = [_trial_of(each, study) for each in study.trials]
        own = ("name", "state", "step", "seconds", "dir", "has_earlier_code", "failure")
        columns = {key: [getattr(each, key) for each in trials] for key in own}
        for name in study.parameter_names:
            columns[name + "_parameter" * (name in columns)] = [each.parameters.get(name) for each in trials]
        for name in study.objective.metric_names:
            columns[name + "_metric" * (name in columns)] = [
                each.metrics.get(name, math.nan) for each in trials
            ]
        order = [*own[:2], *list(columns)[len(own) :], *own[2:]]
        return pandas.DataFrame(columns)[order].set_index("name")

    def download(self, dir: str | os.PathLike[str]) -> Path:
        """Brings the best Trial's files into this new folder, and returns that."""
        with self._session() as session:
            session.download(session.best(self.name), target := Path(dir).expanduser())
        return target

    def extend(self, trials: int | None = None, *, trainings: int | None = None) -> None:
        """Gives the search more Trials, or the compute of more full trainings, also after its end."""
        if (trials is None) == (trainings is None) or (trials or trainings or 0) < 1:
            raise InputError("either trials or trainings must be 1 or more")
        with self._session() as session:
            _report(session.extend(self.name, trials, trainings))

    def stop(self) -> None:
        """Ends the search now, and keeps its results."""
        with self._session() as session:
            display.say(session.stop(self.name).edit.summary)

    def suspend(self) -> None:
        with self._session() as session:
            display.say(session.suspend(self.name).edit.summary)

    def resume(self) -> None:
        with self._session() as session:
            _report(session.resume(self.name))

    def delete(self) -> None:
        """Deletes the search with its Trials, their folders and their models."""
        with self._session() as session:
            display.say(session.delete(self.name, lambda _: None))

    def __repr__(self) -> str:
        return f"<Search {self.name}>"

    def _repr_html_(self) -> str:
        return display.table_of(self._study())

    def _session(self) -> Session:
        """One for each call, so that a notebook left open holds no connection, and no local cluster."""
        return Session(self._where, display.say)

    def _study(self) -> Study:
        with self._session() as session:
            return session.study(self.name)


def attach(
    name: str,
    *,
    local: bool = False,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: str | os.PathLike[str] | None = None,
) -> Search:
    """Finds a search that has been started before, in Python or by a command."""
    where = Where(str(kubeconfig) if kubeconfig else None, context, namespace, local)
    with Session(where, display.say) as session:
        study = session.study(name)
        return Search(study.name, session.where._replace(namespace=study.namespace))


def _trial_of(view: TrialView, study: Study) -> Trial:
    log = view.failure.log_tail if view.failure else ""
    return Trial(
        view.name,
        str(view.state),
        {name: value_of(text) for name, text in view.point.items()},
        view.value if view.result else None,
        view.result_step,
        {name: float(text) for name, text in view.result_metrics.items()},
        view.seconds_active(time.time()),
        Path(view.stored.folder) if view.stored.folder else None,
        view.code != (study.experiment.workspace.code or None),
        (log or view.message) if view.has_failed else None,
    )


def _report(outcome: Outcome) -> None:
    display.say(outcome.edit.summary)
    if outcome.why_still_ended:
        raise ClientError(f"the search does not go on: {outcome.why_still_ended}")


def _failure_of(study: Study) -> SearchFailedError:
    why = study.headline if study.completion_time else "Its first Trials have all failed, so it is suspended"
    error = SearchFailedError(f"the search {study.name} has not succeeded. {why}")
    if study.failures:
        last = _trial_of(study.by_name[study.failures[0].trials[-1]], study)
        error.add_note(f"\nTrial {last.name} ended with:\n{last.failure}")
    return error
