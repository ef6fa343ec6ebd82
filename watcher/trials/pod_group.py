"""A Trial that runs as a group of pods, one per index.

A member's name follows from its index and its serial number in status. The serial goes up only once the
last pod of that index has stopped, and is stored before the next is made, so no crash leaves a surplus pod.
"""

from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from watcher.api import labels
from watcher.api.reasons import Reason
from watcher.api.trial import Member, PodGroupStatus, TrialStatus
from watcher.diagnosis.findings import Period
from watcher.kinds.job import Job
from watcher.trials import attempts, evictions, suspension, waits
from watcher.trials.actions import Action, CreateJobs, ReadJobs
from watcher.trials.facts import Facts
from watcher.trials.manifest import member_manifest, template_of, template_text, with_helpers
from watcher.trials.names import group_name, is_member_name, member_name
from watcher.trials.outcome import Judge
from watcher.trials.single_job import restore_label
from watcher.trials.status import Draft

_BATCH_PODS = 50
_BATCH_BYTES = 256 * 1024


class PodGroup:
    """The steps of `decide` that differ for a group of pods. `SingleJob` has the same ones."""

    def __init__(self, draft: Draft, facts: Facts) -> None:
        sized = draft.status.pod_group or draft.trial.spec.pod_group
        assert sized is not None
        self._draft = draft
        self._facts = facts
        self._size = sized.size
        self._next_group = group_name(draft.trial, draft.next_attempt_number)

    @cached_property
    def _names(self) -> dict[int, str]:
        return {index: member_name(self._next_group, index, 0) for index in range(self._size)}

    @property
    def last_names(self) -> list[str]:
        trial = self._draft.trial
        group = trial.status.job.name if trial.status.job else ""
        return [member_name(group, index, each.serial) for index, each in enumerate(trial.internal.members)]

    @property
    def unrecorded(self) -> Job | None:
        return next(filter(None, map(self._facts.last_state, self._names.values())), None)

    def record(self) -> None:
        attempts.begin(self._draft, self._facts, self._next_group)
        self._draft.set(pod_group=PodGroupStatus(self._size))
        self._draft.set_internal(members=(Member(0),) * self._size)

    def look_for_katibs(self) -> None:
        """Katib has no pod groups."""

    def create(self) -> Action:
        return _create(self._draft, self._facts, self._next_group, self._size, self._names)

    def follow(self) -> Action:
        draft = self._draft
        assert draft.job is not None and draft.status.pod_group is not None
        return _Group(draft, self._facts, draft.job.name, draft.status.pod_group).follow()


def _intent(status: TrialStatus) -> tuple[object, ...]:
    """What must be stored before a pod is made: the group, its template, and each index's serial number."""
    internal = status.internal
    return status.job, internal and (internal.template, [member.serial for member in internal.members])


def _create(draft: Draft, facts: Facts, group: str, size: int, names: dict[int, str]) -> Action:
    """Creates the next batch of the pods in `names`. All manifests at once could exhaust our memory."""
    for name in names.values():
        if holder := facts.live.jobs.get(name):
            return attempts.name_is_held(draft, holder)
    trial, profile = draft.trial, facts.access.profile
    attempts.check_before_first_job(trial, profile)
    count = (
        max(1, min(_BATCH_PODS, _BATCH_BYTES // (len(template_text(trial)) + 1)))
        if facts.in_batches
        else size
    )
    for_kueue = _is_for_kueue(facts, group)
    pods = (
        member_manifest(trial, profile, group, size, index, name, for_kueue)
        for index, name in islice(names.items(), count)
    )
    return CreateJobs(tuple(with_helpers(pod, trial, profile, facts.relay_image) for pod in pods))


def _is_for_kueue(facts: Facts, group: str) -> bool:
    """True if pods that name no queue get Kueue's group labels, as Kueue may put them in the queue `default`.

    Later members follow the first ones: Kueue would wait for ever for a group that only some pods are in.
    """
    known = (*facts.jobs.values(), *facts.departed.values())
    sibling = next((pod for pod in known if is_member_name(pod.name, group)), None)
    return bool(sibling.kueue_group) if sibling else facts.workloads is not None


class _Group:
    """One pass of `decide` over a pod group.

    It sorts the members into running, unsure, missing and failed.
    """

    def __init__(self, draft: Draft, facts: Facts, name: str, status: PodGroupStatus) -> None:
        self._draft = draft
        self._facts = facts
        self._name = name
        self._status = status
        self._judge = Judge.of(draft.trial.spec, facts.access.profile)
        recorded = (draft.status.internal or draft.trial.internal).members
        self._members = [*recorded, *[Member(0)] * status.size][: status.size]
        self._succeeded = set(status.succeeded_indexes)
        self._replacements = status.replacements
        self._running: list[Job] = []
        self._unsure: list[str] = []  # names that are not in the cache, and must be read live
        self._missing: dict[int, str] = {}
        self._failure = ""
        self._evictions: list[evictions.Stop] = []
        # Kueue counts an evicted member as done and would refuse a replacement, so a new attempt is needed.
        self._must_run_again = False

    def follow(self) -> Action:
        draft, facts, size = self._draft, self._facts, self._status.size
        evictions.note_kueue(draft, [pod for pod in facts.jobs.values() if pod.kueue_group])
        attempts.keep_template(draft)
        draft.take_results(facts.report)
        for index in range(size):
            if index not in self._succeeded:
                self._sort(index)
        draft.set(
            pod_group=replace(
                self._status,
                succeeded_indexes=tuple(sorted(self._succeeded)),
                replacements=self._replacements,
            )
        )
        draft.set_internal(members=tuple(self._members))

        if self._failure:
            return attempts.fail(draft, facts, Reason.FAILED, self._failure)
        if len(self._succeeded) == size:
            return attempts.succeed(draft, facts, f"All {size} pods of group {self._name} have succeeded.")
        stop = min(self._evictions, default=None)
        if self._must_run_again:
            leaving = [pod for pod in self._running if pod.on_node and not pod.gated] if stop else []
            return evictions.run_again(draft, facts, stop, leaving)
        if stop:
            draft.skip(Period(stop.time))
        if self._unsure and draft.internal.has_queued_pods and not facts.access.cannot_watch:
            return ReadJobs(tuple(self._unsure))  # if Kueue has evicted them, their time has ended then
        if action := waits.exclude_from_deadline(draft, facts, self._running) or attempts.cut_short(draft):
            return action
        if facts.access.cannot_watch:
            return draft.waiting(facts.access.cannot_watch)
        if self._unsure:
            return ReadJobs(tuple(self._unsure))
        for pod in self._running:
            if request := restore_label(draft, facts, pod):
                return request
        return self._while_it_runs()

    def _while_it_runs(self) -> Action:
        draft, facts = self._draft, self._facts
        # Pods that Kueue evicted stay until they are replaced, and still lead to the Workload.
        pods = self._running or [pod for pod in facts.jobs.values() if pod.kueue_group]
        if pods and (action := suspension.follow_spec(draft, facts, [*pods, *facts.jobs.values()])):
            return action
        if self._missing:
            if _intent(draft.status) != _intent(draft.trial.status) and (write := draft.save()):
                return write
            if not pods and (action := attempts.wait_if_blocked(draft, facts)):
                return action
            return _create(draft, facts, self._name, self._status.size, self._missing)
        if self._running and all(pod.gated for pod in self._running):
            return waits.held(draft, facts, self._running[0])
        if facts.report and facts.report.obstacle:
            draft.notes.append(facts.report.obstacle.message)
        if leaving := [pod.name for pod in self._running if pod.terminating]:
            draft.notes.append(f"Pod {leaving[0]} is terminating; if that lasts, look at its node.")
        return waits.running(draft, facts, None, f"Pod group {self._name}")

    @cached_property
    def _forbids_replacements(self) -> bool:
        annotations: dict[str, str] = template_of(self._draft.trial)["metadata"]["annotations"]
        return annotations.get(labels.KUEUE_RETRIABLE) == "false"

    def _sort(self, index: int) -> None:
        member = self._members[index]
        name = member_name(self._name, index, member.serial)
        pod = self._facts.last_state(name, member.uid)
        if pod is None and not member.uid:
            self._missing[index] = name
            return
        ending, stop = pod and self._judge.ending(pod), pod and evictions.stop_of(pod)
        is_evicted = bool(stop and stop.by_kueue)
        if pod is not None:
            is_stopping = member.is_stopping or (pod.terminating and not ending)
            self._members[index] = Member(member.serial, pod.uid, is_stopping)
        if stop and is_evicted:
            self._evictions.append(stop)

        if ending and ending.succeeded and not (stop or member.is_stopping):
            self._succeeded.add(index)
        elif pod and ending and ending.succeeded and pod.queued and pod.kueue_group:
            self._start_again(name, is_evicted)
        elif ending:
            what = "was stopped." if ending.succeeded else f"has failed.{ending.detail}"
            self._replace(index, is_evicted, f"Pod {name} {what}")
        elif pod is None or pod is not self._facts.jobs.get(name):
            if name not in self._facts.live.jobs:
                self._unsure.append(name)
            elif pod is None and self._draft.internal.has_queued_pods:
                self._start_again(name, is_evicted=True)
            else:
                self._replace(index, is_evicted, f"Pod {name} was deleted.")
        elif pod.terminating and not pod.on_node:
            self._replace(index, is_evicted, f"Pod {name} was deleted.")
        else:
            self._running.append(pod)

    def _start_again(self, name: str, is_evicted: bool) -> None:
        """Handles a member that was stopped but that Kueue counts as done, so it cannot be replaced alone."""
        if self._forbids_replacements:
            self._failure = f"The template sets {labels.KUEUE_RETRIABLE} to false. Pod {name} was stopped."
        elif is_evicted:
            self._must_run_again = True
        else:
            self._failure = f"Pod {name} was deleted and exited with 0, so Kueue takes no successor for it."

    def _replace(self, index: int, is_free: bool, what_happened: str) -> None:
        trial = self._draft.trial
        allowed = trial.spec.pod_group.max_replacements if trial.spec.pod_group else 0
        if self._forbids_replacements:
            self._failure = f"The template sets {labels.KUEUE_RETRIABLE} to false. {what_happened}"
        elif not is_free and self._replacements >= allowed:
            self._failure = (
                f"The group has used its spec.podGroup.maxReplacements, {allowed}. {what_happened}"
            )
        else:
            self._replacements += 0 if is_free else 1
            self._members[index] = Member(self._members[index].serial + 1)
            self._missing[index] = member_name(self._name, index, self._members[index].serial)
