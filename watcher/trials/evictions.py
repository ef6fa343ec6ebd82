"""Bare pods that were told to stop: a single Pod, or the members of a group.

Nothing recreates a bare pod, and Kueue evicts one by deleting it. The pod may exit with 0 on its SIGTERM,
as a script that saves a checkpoint does, and Kueue then counts it as done. So when a single Pod is evicted,
or a member exits that way, the Trial starts a new attempt. That costs no retry and keeps the values so far.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from watcher.api.model import decode
from watcher.api.reasons import Reason
from watcher.api.times import seconds_of
from watcher.diagnosis.findings import Condition, Period, Wire, condition_of, sentence, time_of
from watcher.kinds.job import Job
from watcher.trials import attempts
from watcher.trials.actions import Action, FinishReading, ReadEvictions, Wait
from watcher.trials.facts import Facts
from watcher.trials.manifest import template_text
from watcher.trials.status import Draft

_BY_KUEUE, _BY_KUBERNETES = "TerminationTarget", "DisruptionTarget"


class Stop(NamedTuple):
    """Kueue's or Kubernetes' order to stop a pod, which came while the pod still ran."""

    by_kueue: bool
    time: float
    reason: str
    message: str


class _Ended(Wire, frozen=True):
    finished_at: str | None = None


class _State(Wire, frozen=True):
    terminated: _Ended | None = None


class _Container(Wire, frozen=True):
    state: _State = _State()


class _Status(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[_Container, ...] = ()


class _Document(msgspec.Struct):
    status: _Status


def stop_of(pod: Job) -> Stop | None:
    """The order that stopped this pod, from its conditions. None if there is none.

    Also None if the pod had ended before it got the condition, as when its Workload is deleted.
    """
    if b'Target"' not in pod.document:  # spares the decoding of each pod of a large group
        return None
    document: _Document = decode(pod.document, _Document)
    status = document.status
    marks = (condition_of(status.conditions, kind, "True") for kind in (_BY_KUEUE, _BY_KUBERNETES))
    if (mark := next(filter(None, marks), None)) is None:
        return None
    time = time_of(mark, 0)
    ends = [each.state.terminated for each in status.container_statuses]
    if ends and all(end and seconds_of(end.finished_at, time) < time for end in ends):
        return None
    return Stop(mark.type == _BY_KUEUE, time, mark.reason, mark.message)


def note_kueue(draft: Draft, pods: Sequence[Job]) -> None:
    """Store that Kueue manages these pods, since it may remove them while the controller is down."""
    if any(pod.queued for pod in pods) and not draft.internal.has_queued_pods:
        draft.set_internal(has_queued_pods=True)


def run_again(draft: Draft, facts: Facts, stop: Stop | None, still_running: Sequence[Job]) -> Action:
    """Ends the attempt of evicted pods, once they have stopped and their logs are read.

    `stop` is None if the pods disappeared while the controller was not watching.
    """
    if stop:
        draft.skip(Period(stop.time))
    elif (since := draft.clock_started) is not None and draft.job:
        request = ReadEvictions(draft.job.name)
        if facts.live.evictions is None and not facts.live.refusal_of(request):
            return request
        # With no Event left, the pods are charged only for the time in which they are known to have run.
        last_seen = max([since, *(seconds_of(each.last_update_time, 0) for each in draft.status.conditions)])
        draft.skip(
            Period(
                min((each for each in facts.live.evictions or () if each >= int(since)), default=last_seen)
            )
        )
    if action := attempts.cut_short(draft):
        return action
    what = f"Kueue has evicted the Trial's pods: {sentence(stop.message or stop.reason)}" if stop else _UNSEEN
    if stop and "Deactivated" in stop.reason and not _was_asked_for(draft):
        message = f"{what} Such a Workload cannot be activated again. spec.retryLimit runs the pods anew."
        return attempts.fail(draft, facts, Reason.JOB_LOST, message)
    if not template_text(draft.trial):
        message = f"{what} They are not run again, since spec.runSpec was edited."
        return attempts.fail(draft, facts, Reason.JOB_LOST, message)
    if still_running:
        draft.notes.append(f"Pod {still_running[0].name} is terminating; if that lasts, look at its node.")
        return attempts.evicted(draft, what)
    report = facts.report
    if draft.trial.spec.objective and report and not report.complete and not report.obstacle:
        return FinishReading() if report.following else attempts.evicted(draft, what, Wait())
    return attempts.retry_for_free(draft, Reason.EVICTED, what)


_UNSEEN = "The Trial's pods, which Kueue managed, went while the controller was not watching."


def _was_asked_for(draft: Draft) -> bool:
    return draft.internal.has_deactivated or bool(draft.internal.paused) or draft.trial.spec.suspend
