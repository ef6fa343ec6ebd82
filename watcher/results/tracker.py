"""One attempt of one Trial: finds its pods, has their logs read, and publishes Reports at a bounded rate."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from watcher.api.conditions import Obstacle
from watcher.api.results import Report
from watcher.kube import backoff
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.informer import Informer
from watcher.kube.watch import list_pages
from watcher.results import messages
from watcher.results.follower import Stage
from watcher.results.ledger import Ledger
from watcher.results.owners import Owners
from watcher.results.pods import Pod, read_pod
from watcher.results.runs import Runs
from watcher.results.target import Target
from watcher.results.turns import Turns
from watcher.telemetry.probes import Health

PUBLISH_SECONDS = 2.0
# How long a primary container, such as an evaluator, may run on after its job has succeeded.
_LINGER_SECONDS = 10.0
_LINGER_SECONDS_WITHOUT_OBJECTIVE = 300.0


class Shared(NamedTuple):
    """What all trackers use."""

    client: Client
    health: Health
    owners: Owners
    turns: Turns
    next_publication: Callable[[], float]  # books the time at which new values may be published


class Tracker:
    def __init__(
        self, shared: Shared, target: Target, ledger: Ledger, pods: Informer[Pod], wake: Callable[[], None]
    ) -> None:
        self.target = target
        self.informer = pods
        self._shared = shared
        self._wake = wake
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._runs = Runs(
            shared.client, shared.health, shared.turns, target, ledger, self._on_values, self._changed.set
        )
        self._job_uids: frozenset[str] = frozenset()
        self._unproven: dict[str, Pod] = {}
        self._obstacle: Obstacle | None = None  # to finding the pods
        self._denial: Obstacle | None = None  # of an owner's read; the pod may well be someone else's
        self._last_failure = ""  # outlives the pod, which operators delete to retry
        self._ended_at: float | None = None
        self._knows_last_pods = False
        self._complete = False
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0  # of the timer, which under uvloop cannot always say
        self.report = Report()
        self.refresh()
        self._task = shared.health.spawn("metrics of a Trial", self._run())

    def own(self, job_uids: set[str]) -> None:
        """Read the pods whose owners lead to these: the job, or each pod of a group."""
        if not job_uids <= self._job_uids:
            self._job_uids = frozenset(job_uids)
            for pod in self.informer.group(self.target.group):
                if pod.uid not in self._runs.pods:
                    self.pod_changed(pod)
            self._changed.set()

    def job_succeeded(self) -> None:
        if self._ended_at is None:
            self._ended_at = self._loop.time()
            self.report = self.report._replace(following=False)
            self._changed.set()

    def pod_changed(self, pod: Pod) -> None:
        if self._runs.is_proven(pod):
            self._observe(pod)  # at once: the next event may hide how a run ended
        else:
            self._unproven[pod.uid] = pod
        self._changed.set()

    def pod_went(self, pod: Pod) -> None:
        self._unproven.pop(pod.uid, None)
        self._runs.lose(pod)
        self._changed.set()

    def informer_changed(self) -> None:
        self._changed.set()

    def refresh(self) -> bool:
        """Bring `report` up to date. True if it changed."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        old, self.report = self.report, self._new_report()
        return old != self.report

    def stop(self) -> None:
        self._task.cancel()
        self._runs.stop()
        if self._timer:
            self._timer.cancel()

    async def _run(self) -> None:
        failures = 0
        wait: float | None = None
        while not self._complete:
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._changed.wait()
            self._changed.clear()
            wait = None
            if self.informer.synced.is_set():
                failures = 0 if await self._find_pods() else failures + 1
                wait = backoff.delay(failures) if failures else self._linger()
                self._runs.tidy()
                self._complete = self._is_all_read()
            self._publish_by(self._loop.time() + (0 if self._complete else PUBLISH_SECONDS))

    async def _find_pods(self) -> bool:
        """False if that needs another try."""
        try:
            if self._ended_at is not None and not self._knows_last_pods:
                await self._list_live()
                self._knows_last_pods = True
        except ApiError as error:
            self._obstacle = self._obstacle or messages.pods_obstacle(error)
            return False
        problem = denial = None
        for pod in list(self._unproven.values()):
            try:
                await self._prove(pod)
            except ApiError as error:
                if error.code == 403:
                    denial = denial or messages.owner_obstacle(pod, error)
                else:
                    problem = self._obstacle or messages.owner_obstacle(pod, error)
        # A stranger's pod must not hold up a Trial that has found its own.
        self._denial = None if self._runs.pods else denial
        self._obstacle = problem or (self._denial if self.target.label else None)
        return not self._obstacle and not (self._denial and self._ended_at is None)

    async def _list_live(self) -> None:
        """The job's informer may be ahead of the pods', which then lacks a pod or the news of its failure."""
        selection = self.informer.selection._replace(namespace=self.target.namespace)
        if self.target.label:
            selection = selection._replace(labels=f"{self.target.label}={self.target.label_value}")
        async for page in list_pages(self._shared.client.transport, selection):
            for raw in page.items or ():
                self.informer.remember(read_pod(raw))

    async def _prove(self, pod: Pod) -> None:
        job_uids = self._job_uids
        is_ours = await self._shared.owners.lead_to(pod, self.target.job_kind, job_uids)
        if job_uids is not self._job_uids:
            return  # judged again in the next pass
        newest = self._unproven.pop(pod.uid, None)
        if is_ours and newest:
            self._observe(newest)

    def _observe(self, pod: Pod) -> None:
        self._runs.observe(pod)
        self._last_failure = messages.failures(self.target, [pod]) or self._last_failure

    def _linger(self) -> float | None:
        """How long to wait for the containers that outlive the job; None if there is nothing to time."""
        if self._ended_at is None:
            return None
        waited = self._loop.time() - self._ended_at
        limit = _LINGER_SECONDS if self._runs.ledger.has_objective else _LINGER_SECONDS_WITHOUT_OBJECTIVE
        if waited < limit:
            return min(limit - waited, _LINGER_SECONDS)
        self._runs.stop_waiting()
        return None

    def _is_all_read(self) -> bool:
        is_settled = self._knows_last_pods and not self._obstacle and not self._changed.is_set()
        return is_settled and not self._runs.followers

    def _on_values(self) -> None:
        if self._timer is None:
            self._publish_by(self._shared.next_publication())

    def _publish_by(self, due: float) -> None:
        if self._timer is None or due < self._due:
            if self._timer:
                self._timer.cancel()
            self._timer, self._due = self._loop.call_at(due, self._publish), due

    def _publish(self) -> None:
        if self.refresh():
            self._wake()

    def _new_report(self) -> Report:
        ledger = self._runs.ledger
        problem = self.informer.problem
        obstacle = messages.pods_obstacle(problem) if problem else self._obstacle or self._runs.obstacle
        observation, progress = ledger.observation(), ledger.progress()
        # A position alone is not worth a write: the log can be read again.
        is_worth_storing = observation or progress.near_miss or progress.flags or self.report.progress
        return Report(
            observation=observation,
            progress=progress if is_worth_storing else None,
            following=self._ended_at is None,
            complete=self._complete,
            obstacle=None if self._complete else obstacle,
            notes=tuple(note for note in (*self._notes(), *messages.of_flags(ledger)) if note),
            why_missing=self._why_missing() if self._complete and not ledger.has_objective else "",
        )

    def _notes(self) -> list[str]:
        pods = self._runs.pods.values()
        notes = [messages.failures(self.target, pods) or self._last_failure]
        notes.append(messages.relay_trouble(self.target, pods))
        if self._complete:
            return notes
        notes.append(messages.no_primary(self.target, pods))
        notes.append(messages.BACKLOG if self._runs.has_backlog else "")
        notes.append(self._denial.message if self._denial and not self._obstacle else "")
        if self._ended_at is None:
            notes.append(messages.held_open(self.target, pods))
        else:
            running = [follower for follower in self._runs.followers if follower.stage is Stage.RUNNING]
            notes += [messages.outstaying(follower.pod, follower.container) for follower in running[:1]]
        return notes

    def _why_missing(self) -> str:
        ledger = self._runs.ledger
        if self._runs.has_had_pods:
            no_primary = messages.no_primary(self.target, self._runs.pods.values())
            return no_primary or messages.no_value(ledger, in_files=self.target.needs_sidecar)
        if self._denial:
            return self._denial.message
        return messages.NO_PODS
