"""The metrics of all running Trials: one tracker each, fed by pod informers that start on first use."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from watcher.api.conditions import Obstacle
from watcher.api.errors import InvalidSpecError
from watcher.api.meta import Key
from watcher.api.objective import MetricsCollector, Objective
from watcher.api.reasons import Reason
from watcher.api.results import Report
from watcher.api.trial import JobRef, Trial
from watcher.kinds.catalog import Catalog
from watcher.kinds.profiles import Profile
from watcher.kube.client import Client
from watcher.kube.informer import Informer
from watcher.kube.pool import InformerPool
from watcher.kube.resource import PODS
from watcher.kube.scope import Scope
from watcher.kube.watch import Selection
from watcher.results.formats import format_of
from watcher.results.ledger import Ledger
from watcher.results.owners import Owners
from watcher.results.pods import Pod, read_pod
from watcher.results.target import Target, group_name, target_of
from watcher.results.tracker import PUBLISH_SECONDS, Shared, Tracker
from watcher.results.turns import Turns
from watcher.telemetry.probes import Health

_PUBLICATIONS_PER_SECOND = 25  # of new values, by all Trials together; each is a write


class _Subject(NamedTuple):
    """What a tracker was made for. When any of it changes, a new one carries on from status."""

    trial_uid: str
    job: JobRef
    objective: Objective
    collector: MetricsCollector | None
    target: Target


class Collector:
    def __init__(
        self,
        client: Client,
        catalog: Catalog,
        scope: Scope,
        health: Health,
        idle_seconds: float,
        wake: Callable[[Key], None],
    ) -> None:
        self._shared = Shared(
            client, health, Owners(client, catalog, health), Turns(), self._next_publication
        )
        self._scope = scope
        self._wake = wake
        self._pool: InformerPool[Pod, Key] = InformerPool(health, self._build, idle_seconds)
        self._trackers: dict[Key, tuple[_Subject, Tracker]] = {}
        self._audiences: dict[tuple[str, str], set[Tracker]] = {}  # by label and group of pods
        self._last_publication = 0.0

    def report(self, trial: Trial, profile: Profile, owned_uids: Collection[str]) -> Report | None:
        """Start or go on collecting, with no request of its own. The Trial is woken when this changes."""
        objective, job = trial.spec.objective, _running_job(trial)
        if objective is None or job is None:
            self.forget(trial.key)
            return Report() if objective else None
        subject = _Subject(
            trial.uid, job, objective, trial.spec.metrics_collector, target_of(trial, job, profile)
        )
        known, tracker = self._trackers.get(trial.key, (None, None))
        if tracker is None or known != subject:
            self.forget(trial.key)
            try:
                tracker = self._start(trial, subject)
            except InvalidSpecError as error:
                return Report(obstacle=Obstacle(Reason.LOGS_UNAVAILABLE, f"No log is read: {error}."))
        # A group has no uid: its pods are jobs themselves.
        members = (member.uid for member in trial.internal.members if member.uid)
        tracker.own({job.uid} if job.uid else {*owned_uids, *members})
        if trial.spec.stop:
            tracker.refresh()  # the last chance to store what was read
        return tracker.report

    def finish(self, key: Key) -> None:
        """The job has succeeded: read its logs to their end, and then report them complete."""
        if key in self._trackers:
            self._trackers[key][1].job_succeeded()

    def forget(self, key: Key) -> None:
        if key not in self._trackers:
            return
        subject, tracker = self._trackers.pop(key)
        tracker.stop()
        self._pool.release(key)
        audience = (subject.target.label, subject.target.group)
        self._audiences[audience].remove(tracker)
        if not self._audiences[audience]:
            del self._audiences[audience]

    def set_idle_seconds(self, seconds: float) -> None:
        self._pool.set_idle_seconds(seconds)

    def _start(self, trial: Trial, subject: _Subject) -> Tracker:
        metric_format = format_of(subject.objective, subject.collector, "spec.metricsCollector")
        ledger = Ledger(subject.objective, metric_format, trial.internal.progress)
        target = subject.target
        namespace = self._scope.watch_for(trial.namespace) if target.label else trial.namespace
        informer = self._pool.acquire(trial.key, Selection(PODS, namespace, target.label))
        tracker = Tracker(self._shared, target, ledger, informer, partial(self._wake, trial.key))
        self._trackers[trial.key] = (subject, tracker)
        self._audiences.setdefault((target.label, target.group), set()).add(tracker)
        return tracker

    def _build(self, selection: Selection) -> Informer[Pod]:
        return Informer(
            self._shared.client,
            selection,
            read_pod,
            partial(self._pod_changed, selection.labels),
            partial(self._informer_changed, selection),
            group_by=partial(_group_of, selection.labels),
        )

    def _pod_changed(self, label: str, old: Pod | None, new: Pod | None) -> None:
        if old and (new is None or _group_of(label, old) != _group_of(label, new)):
            for tracker in self._audiences.get((label, _group_of(label, old)), ()):
                tracker.pod_went(old)
        if new:
            for tracker in self._audiences.get((label, _group_of(label, new)), ()):
                tracker.pod_changed(new)

    def _informer_changed(self, selection: Selection) -> None:
        for key in self._pool.users(selection):
            self._trackers[key][1].informer_changed()

    def _next_publication(self) -> float:
        soonest = asyncio.get_running_loop().time() + PUBLISH_SECONDS
        self._last_publication = max(soonest, self._last_publication + 1 / _PUBLICATIONS_PER_SECOND)
        return self._last_publication


def _running_job(trial: Trial) -> JobRef | None:
    attempts = trial.status.attempts
    has_ended = trial.outcome or trial.terminating or (attempts and attempts[-1].completion_time)
    return None if has_ended else trial.status.job


def _group_of(label: str, pod: Pod) -> str:
    return group_name(pod.namespace, pod.labels.get(label, ""))
