"""The Trials as JSON and as CSV."""

import csv
import io
import re

from watcher.api.experiment import text_of
from watcher.api.model import Json
from watcher.api.reasons import State
from watcher.api.view import TrialView
from watcher.client.records import record_of
from watcher.client.status.failures import cause_of
from watcher.client.study import Study
from watcher.report.table import result_step

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_FORMULA = re.compile(r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r\n]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLUMNS = ("name", "state", "reason", "startTime", "completionTime", "objectiveValue")


def data_of(study: Study) -> Json:
    trials = [
        {
            **record_of(trial),
            "history": {
                name: [{"step": point.step, "value": point.value} for point in points]
                for name, points in trial.progress.history.items()
            },
        }
        for trial in study.trials
    ]
    return {"experiment": record_of(study), "trials": trials}


def csv_of(study: Study) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)  # some spreadsheets split at semicolons too
    columns = (*_COLUMNS, "feasible") if study.objective.constraints else _COLUMNS
    local = ("dir", "code") if any(each.dir for each in study.trials) else ()
    header = [
        *columns,
        *(f"parameter:{name}" for name in study.parameter_names),
        *(f"metric:{name}" for name in study.metric_names),
        "resultStep",
        *local,
        "cause",
    ]
    writer.writerow(map(_as_text, header))
    for trial in study.trials:
        keyed = record_of(trial)
        row = [
            *("" if keyed[column] is None else text_of(keyed[column]) for column in columns),
            *(trial.point.get(name, "") for name in study.parameter_names),
            *(study.metric_value(trial, name) for name in study.metric_names),
            result_step(trial),
            *(keyed[column] or "" for column in local),
            _cause(trial),
        ]
        writer.writerow(map(_as_text, row))
    return text.getvalue()


def _cause(trial: TrialView) -> str:
    """Why the Trial has no result that counts, or has not run to its end. Empty if nothing went wrong."""
    if trial.has_failed:
        return cause_of(trial)
    if trial.diverged:
        return "The training diverged"
    if not trial.is_comparable:
        return "Its values are of another data set than the other Trials'"
    if trial.feasible is False:
        return "It breaks a constraint"
    return trial.message if trial.outcome in (State.EARLY_STOPPED, State.KILLED) else ""


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    cell = _CONTROL.sub(" ", cell)
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
