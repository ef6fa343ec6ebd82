"""Collects the results of all running Trials. They share pod informers, which start on first use.

A queue is mostly jobs with no pod. To save memory, collection for such a job starts with its first pod.

After an unexpected exception, a Trial's results are dropped. They are collected again from its status, as
after a restart, once a back-off has passed.
"""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from watcher.api import fields
from watcher.api.conditions import Obstacle
from watcher.api.errors import InvalidSpecError
from watcher.api.meta import POD, TRIAL, Key
from watcher.api.model import decode
from watcher.api.reasons import Reason
from watcher.api.results import Report
from watcher.api.rules import value_at
from watcher.api.trial import JobRef, Trial
from watcher.config.schema import Config
from watcher.diagnosis.evidence import Evidence
from watcher.kinds.catalog import Catalog
from watcher.kinds.job import Job
from watcher.kinds.profiles import Profile
from watcher.kube import backoff
from watcher.kube.bugs import report_bug
from watcher.kube.client import Client
from watcher.kube.informer import Informer
from watcher.kube.pool import InformerPool
from watcher.kube.resource import PODS
from watcher.kube.scope import Scope
from watcher.kube.turns import Turns
from watcher.kube.watch import Selection
from watcher.results.attempt import AttemptResults, Context, Subject
from watcher.results.pacing import Pacer
from watcher.results.pods.job_pods import Services
from watcher.results.pods.owners import Owners
from watcher.results.pods.state import Pod, read_pod
from watcher.results.pods.target import Target, group_name, target_of
from watcher.results.streams import Streams
from watcher.results.tasks import Tasks
from watcher.telemetry.probes import Health

_NOTHING_YET = Report()
_FOLLOWING = Report(following=True)
_SHORTEST_PAUSE_SECONDS = 2.0  # after an exception; a log may have to be read again from its start


class _Crash(NamedTuple):
    times: int
    obstacle: Obstacle | None  # None once the back-off has passed


class _Podless(NamedTuple):
    """What it takes to start collecting for a job, once it has a pod."""

    trial: Trial
    profile: Profile
    jobs: tuple[Job, ...]
    group: str  # of the informer, in which its pods will be
    informer: Informer[Pod]


class Collector:
    """Keeps an AttemptResults for each running Trial, and wakes the Trial when its Report changes."""

    def __init__(
        self,
        client: Client,
        catalog: Catalog,
        scope: Scope,
        health: Health,
        config: Config,
        wake: Callable[[Key], None],
    ) -> None:
        self._client = client
        self._health = health
        self.owners = Owners(client, catalog, health)
        self._streams = Streams()
        self._turns = Turns()
        self._pacer = Pacer()
        self._config = config
        self._scope = scope
        self._wake = wake
        self._pool: InformerPool[Pod, Key] = InformerPool(health, self._build, config.idle_seconds)
        self._attempts: dict[Key, AttemptResults] = {}
        # Who gets the events of a pod: by the label that selects it, and its informer group.
        self._audiences: dict[tuple[str, str], set[AttemptResults]] = {}
        self._crashes: dict[Key, _Crash] = {}
        self._podless: dict[Key, _Podless] = {}
        self._awaited_by: dict[str, Key] = {}  # the podless Trials, by their informer group

    def report(
        self,
        trial: Trial,
        profile: Profile,
        jobs: Collection[Job],
        *,
        has_failed: bool = False,
        watch_pods: bool = False,
        at_once: bool = False,
    ) -> Report:
        """Returns the Trial's latest Report, and starts collecting if need be. It sends no request itself.

        `jobs` are those that the Trial owns. With `has_failed`, it also looks for the cause. A Trial that has
        no objective, and whose job keeps its failed pods, costs nothing until then. With `at_once`,
        collection starts even if the job has no pod.
        """
        job, results = _running_job(trial), self._attempts.get(trial.key)
        # Keep watching pods for a diagnosis if collection restarts.
        watch_pods = watch_pods or self.watches_pods(trial.key)
        is_watched = bool(trial.spec.objective or trial.internal.watch_pods or watch_pods)
        crash = self._crashes.get(trial.key)
        if job and crash and crash.obstacle:
            return _unavailable(crash.obstacle)
        if job is None or not (is_watched or has_failed or results):
            self.forget(trial.key)
            return _NOTHING_YET
        spec, target = trial.spec, target_of(trial, job, profile)
        subject = Subject(
            trial.uid, job, spec.objective, spec.metrics_collector, target, profile.status_metrics
        )
        may_wait = results is None and not (has_failed or at_once or crash)
        if may_wait and self._waits_for_a_pod(trial, profile, jobs, target):
            return _FOLLOWING if spec.objective else _NOTHING_YET
        is_new = results is None or results.subject != subject
        if results is None or is_new:
            self._stop(trial.key)
            try:
                results = self._start(trial, subject, is_watched)
            except InvalidSpecError as error:
                self._pool.release(trial.key)
                self._crashes.setdefault(trial.key, _Crash(0, None))  # so that it waits for no pod again
                return _unavailable(Obstacle(Reason.LOGS_UNAVAILABLE, f"No log is read: {error}."))
        results.tasks.call(_bring_up_to_date, results, trial, jobs, has_failed, is_new)
        return results.report

    def finish(self, trial: Trial, profile: Profile, jobs: Collection[Job]) -> None:
        """The job has succeeded: read its logs to their end, and then report them complete."""
        self._start_if_podless(trial.key)
        if results := self._attempts.get(trial.key):
            results.job_succeeded(_succeeded_pods(trial, profile, jobs))

    def watches_pods(self, trial: Key) -> bool:
        return trial in self._podless or (trial in self._attempts and self._attempts[trial].is_watching)

    def pod_evidence(self, trial: Trial, profile: Profile, jobs: Collection[Job]) -> Evidence:
        """The Trial's pods, for a diagnosis. They are watched from now on."""
        if trial.key not in self._attempts:
            self.report(trial, profile, jobs, watch_pods=True)
        if podless := self._podless.get(trial.key):
            return Evidence([], is_complete=podless.informer.synced.is_set())
        results = self._attempts.get(trial.key)
        return results.evidence() if results else Evidence()

    def refresh(self, trial: Key) -> None:
        """Bring the next Report up to date, since the Trial is about to end."""
        if results := self._attempts.get(trial):
            results.tasks.call(results.refresh)

    def job_changed(self, trial: Key, job: Job) -> None:
        """Takes the metrics in a job's status.

        Called for each watch event, as a reconcile could miss some.
        """
        if (podless := self._podless.get(trial)) and _has_metrics([job], podless.profile):
            self._start_if_podless(trial)
        if results := self._attempts.get(trial):
            results.tasks.call(results.job_changed, job)

    def forget(self, key: Key) -> None:
        self._crashes.pop(key, None)
        self._stop(key)

    def reconfigure(self, config: Config) -> None:
        self._config = config
        self._pool.set_idle_seconds(config.idle_seconds)

    def _waits_for_a_pod(self, trial: Trial, profile: Profile, jobs: Collection[Job], target: Target) -> bool:
        """True if there is nothing to collect or to say yet. The job's first pod then starts collection."""
        stored = trial.internal
        if not target.label or target.no_logs or stored.progress or stored.last_failure:
            return False
        informer, group = self._watch_pods(trial, target), target.group
        if informer.problem or informer.group(group) or _has_metrics(jobs, profile):
            return False
        if self._awaited_by.get(group, trial.key) != trial.key:  # jobs of two kinds have the same name
            return False
        if earlier := self._podless.get(trial.key):
            del self._awaited_by[earlier.group]
        self._podless[trial.key] = _Podless(trial, profile, tuple(jobs), group, informer)
        self._awaited_by[group] = trial.key
        return True

    def _start_if_podless(self, key: Key | None) -> None:
        if key and (podless := self._podless.get(key)):
            self.report(podless.trial, podless.profile, podless.jobs, at_once=True)
            self._wake(key)

    def _watch_pods(self, trial: Trial, target: Target) -> Informer[Pod]:
        namespace = self._scope.watch_for(trial.namespace) if target.label else trial.namespace
        return self._pool.acquire(trial.key, Selection(PODS, namespace, target.label))

    def _stop(self, key: Key) -> None:
        if podless := self._podless.pop(key, None):
            del self._awaited_by[podless.group]
            self._pool.release(key)
        if (results := self._attempts.pop(key, None)) is None:
            return
        results.stop()
        self._pool.release(key)
        audience = (results.subject.target.label, results.subject.target.group)
        self._audiences.get(audience, set()).discard(results)
        if not self._audiences.get(audience):
            self._audiences.pop(audience, None)

    def _crashed(self, key: Key, error: Exception) -> None:
        times = self._crashes[key].times + 1 if key in self._crashes else 1
        crash = self._crashes[key] = _Crash(times, report_bug(error, TRIAL.kind, key))
        loop = asyncio.get_running_loop()
        loop.call_soon(self._stop, key)  # not now, as a caller may be going through the attempts
        loop.call_later(_SHORTEST_PAUSE_SECONDS + backoff.delay(times), self._try_again, key, crash)
        self._wake(key)

    def _try_again(self, key: Key, crash: _Crash) -> None:
        if self._crashes.get(key) is crash:
            self._crashes[key] = crash._replace(obstacle=None)
            self._wake(key)

    def _start(self, trial: Trial, subject: Subject, is_watched: bool) -> AttemptResults:
        target = subject.target
        informer = self._watch_pods(trial, target) if is_watched else None
        tasks = Tasks(self._health, partial(self._crashed, trial.key))
        context = Context(
            Services(self._client, self.owners, self._streams, self._turns, tasks),
            lambda kilobytes: self._pacer.book(
                target.namespace, kilobytes, asyncio.get_running_loop().time()
            ),
            lambda: self._config.failure_log_lines,
        )
        results = AttemptResults(context, subject, trial.internal, informer, partial(self._wake, trial.key))
        self._attempts[trial.key] = results
        if is_watched:
            self._audiences.setdefault((target.label, target.group), set()).add(results)
        return results

    def _build(self, selection: Selection) -> Informer[Pod]:
        return Informer(
            self._client,
            selection,
            read_pod,
            partial(self._pod_changed, selection.labels),
            partial(self._informer_changed, selection),
            group_by=partial(_group_of, selection.labels),
        )

    def _pod_changed(self, label: str, old: Pod | None, new: Pod | None) -> None:
        if old and (new is None or _group_of(label, old) != _group_of(label, new)):
            for results in self._audiences.get((label, _group_of(label, old)), ()):
                results.tasks.call(results.pods.pod_went, old)
        if new:
            for results in self._audiences.get((label, _group_of(label, new)), ()):
                results.tasks.call(results.pods.pod_changed, new)
            self._start_if_podless(self._awaited_by.get(_group_of(label, new)))

    def _informer_changed(self, selection: Selection) -> None:
        for key in self._pool.users(selection):
            if results := self._attempts.get(key):
                results.tasks.call(results.informer_changed)
            else:
                self._wake(key)


def _bring_up_to_date(
    results: AttemptResults, trial: Trial, jobs: Collection[Job], has_failed: bool, is_new: bool
) -> None:
    results.kilobytes = trial.kilobytes
    job_uid = results.subject.job.uid  # a group has none: its pods are jobs themselves
    members = (member.uid for member in trial.internal.members if member.uid)
    for job in jobs:
        results.job_changed(job)
    results.pods.own({job_uid} if job_uid else {*(each.uid for each in jobs), *members})
    if has_failed:
        results.job_failed()
    if is_new:
        results.refresh()


def _has_metrics(jobs: Collection[Job], profile: Profile) -> bool:
    path = profile.status_metrics
    return bool(path) and any(value_at(job.document, path) is not None for job in jobs)


def _unavailable(obstacle: Obstacle) -> Report:
    return Report(obstacle=obstacle, failure_is_sought=True, failure_is_final=True)


def _running_job(trial: Trial) -> JobRef | None:
    attempts = trial.status.attempts
    has_ended = trial.outcome or trial.terminating or (attempts and attempts[-1].completion_time)
    return None if has_ended else trial.status.job


def _succeeded_pods(trial: Trial, profile: Profile, jobs: Collection[Job]) -> int:
    """How many pods have succeeded, by the status of a job that has succeeded. 0 if its kind does not say."""
    if trial.kind == POD:
        return trial.status.pod_group.size if trial.status.pod_group else 1
    if not profile.succeeded_pods:
        return 0
    counts = (fields.find_all(decode(job.document, Any), profile.succeeded_pods) for job in jobs)
    return sum(count for found in counts for count in found if isinstance(count, int))


def _group_of(label: str, pod: Pod) -> str:
    return group_name(pod.namespace, pod.labels.get(label, ""))
