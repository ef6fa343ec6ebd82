"""What a finished Trial's folder says of the Trial."""

import json

import msgspec

from watcher.api.trial import Trial, point_of
from watcher.api.view import view_of


def summary_of(trial: Trial) -> str:
    """The text of `trial.json` in a finished Trial's folder."""
    result = view_of(trial).result
    summary = {
        "name": trial.name,
        "experiment": trial.experiment and trial.experiment.name,
        "state": str(trial.outcome),
        "parameters": point_of(trial.spec.parameter_assignments),
        "objectiveValue": result and result.text,
        "result": msgspec.to_builtins(trial.status.result),
        "code": trial.code or None,
    }
    return json.dumps(summary, indent=2, ensure_ascii=False) + "\n"
