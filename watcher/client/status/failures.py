"""Groups failed Trials by their cause, so that thirty of a kind take one line."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from watcher.api.reasons import Reason, State
from watcher.api.text import shorten
from watcher.api.view import TrialView
from watcher.results.pods.log_tail import error_in
from watcher.workspace.launcher import NOTE

_NUMBER = re.compile(r"\b0x[0-9a-f]+|[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_CAUSES: dict[str, str] = {
    Reason.AMBIGUOUS_METRIC: "The objective is ambiguous",
    Reason.DEADLINE_EXCEEDED: "The time limit came first",
    Reason.INVALID_SPEC: "The job is invalid",
    Reason.JOB_LOST: "The job was lost",
    Reason.JOB_NAME_TAKEN: "The job's name is taken",
}
_LONGEST_CAUSE = 160


class FailureGroup(NamedTuple):
    cause: str  # in the words of the group's latest Trial
    trials: list[str]  # oldest first
    hint: str  # that Trial's message if no container has failed, or the remedy for a denied write


def group_failures(trials: Iterable[TrialView]) -> list[FailureGroup]:
    """Groups the failed Trials by cause, the largest group first. `trials` must be oldest first.

    Causes that differ only in their numbers are the same. A failure is left out if a later Trial with the
    same values has a result, as after `retry`.
    """
    failed: dict[frozenset[tuple[str, str]], list[tuple[int, TrialView]]] = {}
    for number, trial in enumerate(trials):
        if trial.has_failed:
            failed.setdefault(frozenset(trial.point.items()), []).append((number, trial))
        elif failed and trial.objective_value:
            failed.pop(frozenset(trial.point.items()), None)
    groups: dict[str, FailureGroup] = {}
    for _, trial in sorted(chain.from_iterable(failed.values())):
        cause = shorten(cause_of(trial), _LONGEST_CAUSE)
        key = cause if cause.startswith("exit code") else _NUMBER.sub("0", cause)
        names = groups[key].trials if key in groups else []
        names.append(trial.name)
        groups[key] = FailureGroup(cause, names, _hint_of(trial))
    return sorted(groups.values(), key=lambda group: -len(group.trials))


def cause_of(trial: TrialView) -> str:
    """A few words on why the Trial failed, without its own name."""
    if failure := trial.failure:
        if failure.reason not in ("", "Error"):  # such as OOMKilled, which the log cannot know
            return failure.reason
        error = failure.error or error_in(failure.log_tail)  # the script's words, whose start must do
        otherwise = "The job has failed" if failure.exit_code is None else f"exit code {failure.exit_code}"
        return error.partition(". ")[0].strip().removesuffix(".") or otherwise
    if trial.reason in _CAUSES or trial.outcome != State.METRICS_UNAVAILABLE or not trial.objective:
        return _CAUSES.get(trial.reason, "The job has failed")
    found = trial.values_for(trial.objective)
    missing = next((name for name in trial.objective.needed_names if name not in found), "the objective")
    return f"No finite value of {missing}" + ": the training diverged" * trial.had_nan


def _hint_of(trial: TrialView) -> str:
    if trial.failure:
        return trial.failure.log_tail.rpartition("\n")[2].partition(NOTE)[2]  # the node's line in the log
    return trial.message
