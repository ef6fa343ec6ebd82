"""The loop around `decide`: gather the facts, do what it says, and ask again until it says to wait."""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from watcher.api.meta import TRIAL, Key, KindRef
from watcher.api.trial import Trial, TrialStatus
from watcher.config.schema import Config
from watcher.kinds.access import Access, JobKinds
from watcher.kinds.catalog import Catalog
from watcher.kinds.job import Job
from watcher.kinds.profiles import Profile
from watcher.kube.bugs import report_bug
from watcher.kube.client import Client
from watcher.kube.errors import ApiError, PermanentError, TransientError
from watcher.kube.events import EventRecorder
from watcher.kube.informer import Informer
from watcher.kube.queue import Requeue, WorkQueue
from watcher.kube.resource import TRIALS
from watcher.kube.scope import Scope, ScopedCache
from watcher.kube.turns import Turns
from watcher.results.collector import Collector
from watcher.telemetry.logs import Log
from watcher.telemetry.probes import Health
from watcher.trials import actions, reporting
from watcher.trials.abandoned import AbandonedGroups, is_abandoned_key
from watcher.trials.decide import decide
from watcher.trials.downtime import Downtime
from watcher.trials.facts import Facts, LiveReads, Refusal, owned_jobs
from watcher.trials.lookout import Lookout
from watcher.trials.newcomers import take_in_new_trials
from watcher.trials.requests import Requests
from watcher.trials.status import Draft
from watcher.trials.workloads import workload_resource

log = Log(__name__)

_MOST_STEPS = 25  # reached only if something undoes our writes, such as a webhook
_LINES_OF_RUNNING_TRIALS = 4
_NO_KIND = Access(Profile())


@dataclass(slots=True)
class _Memory:
    """What we know of one Trial that the caches may not show yet. Losing it costs requests, never safety."""

    # By name: the last state of jobs that left the cache.
    departed: dict[str, Job] = field(default_factory=dict)
    # Uids of jobs that we deleted, which the cache may still show.
    deleted: set[str] = field(default_factory=set)
    # The Trial's resourceVersion when a status write failed. The write may have been applied all the same, so
    # the Trial must be read live.
    unconfirmed_version: int = 0
    unconfirmed_job: str = ""  # a job whose patch got no clear answer, so it must be read live
    warned: bool = False  # an Event has reported that the clean-up is refused


class TrialController:
    """Reconciles Trials. It does all the I/O around `decide`, and queues a Trial when its job changes."""

    def __init__(
        self,
        client: Client,
        trials: ScopedCache[Trial],
        catalog: Catalog,
        config: Config,
        scope: Scope,
        health: Health,
        events: EventRecorder,
        workers: int,
        downtime: Downtime,
    ) -> None:
        self.relay_image = ""  # set before `run`
        self._client = client
        self._trials = trials
        self._scope = scope
        self._events = events
        self._downtime = downtime
        self._turns = Turns()
        self._memory: dict[Key, _Memory] = {}
        self._queue = WorkQueue("trials", self._reconcile, workers, self._lane_of, self._line_of)
        self.kinds = JobKinds(client, catalog, config, scope, health, listener=self)
        self.results = Collector(client, catalog, scope, health, config, self._queue.add)
        self.lookout = Lookout(client, catalog, health, config, self.results, self._queue.add)
        self._abandoned = AbandonedGroups(client, self.kinds, scope, trials.get)

    async def run(self) -> None:
        """May start before the Trial cache is synced."""
        await asyncio.gather(self._queue.run(), self._catch_up())

    async def _catch_up(self) -> None:
        async with asyncio.TaskGroup() as group:
            caches = map(self._trials.of, self._scope.watched)
            tasks = [group.create_task(take_in_new_trials(self._client, cache)) for cache in caches]
            await self._trials.until_synced()
            for task in tasks:
                task.cancel()
        await self._abandoned.queue.run()  # only now does a Trial that the cache lacks count as deleted

    def trial_changed(self, old: Trial | None, new: Trial | None) -> None:
        reporting.count_change(old, new)
        if new is not None:
            if new.too_new and not (old and old.too_new):
                self._events.warn(TRIAL, new, new.too_new)
            self._queue.add(new.key, urgent=self._trials.synced)
        elif old is not None:
            self._memory.pop(old.key, None)
            self._abandoned.trial_deleted(old)
            self._queue.add(old.key)

    def job_changed(self, old: Job | None, new: Job | None) -> None:
        if new is not None:
            self._abandoned.pod_changed(new)
        for job in filter(None, (old, new)):
            trial = self._trials.get((job.namespace, job.trial_name))
            if trial is None:
                continue
            self.results.job_changed(trial.key, job)
            if new is None and job.trial_uid == trial.uid:
                self._note_departure(trial, job)
            we_deleted_it = trial.key in self._memory and job.uid in self._memory[trial.key].deleted
            if trial.outcome is None or (new is not None and not we_deleted_it):
                self._queue.add(trial.key)

    def wake(self, users: Iterable[Key]) -> None:
        for key in users:
            (self._abandoned.queue if is_abandoned_key(key) else self._queue).add(key)

    def _note_departure(self, trial: Trial, job: Job) -> None:
        if trial.outcome is None:
            self._memory_of(trial).departed[job.name] = job
        elif memory := self._memory.get(trial.key):
            memory.deleted.discard(job.uid)
            if memory == _Memory():
                del self._memory[trial.key]

    def _memory_of(self, trial: Trial) -> _Memory:
        return self._memory.setdefault(trial.key, _Memory())

    def _lane_of(self, key: Key) -> KindRef | None:
        trial = self._trials.get(key)
        return trial.kind if trial else None

    def _line_of(self, key: Key) -> tuple[str, int | None]:
        """The Trial's line in the work queue.

        Lines take turns, so a burst of new Trials delays no running one. A namespace's new Trials share one
        line. Running Trials are reconciled several times as often, so they are spread over several lines.
        """
        trial = self._trials.get(key)
        return key[0], hash(key) % _LINES_OF_RUNNING_TRIALS if trial and trial.status.job else None

    async def _reconcile(self, key: Key) -> Requeue | None:
        try:
            return await self._take_steps(key)
        except ApiError:
            raise
        except Exception as error:
            obstacle = report_bug(error, TRIAL.kind, key)
        trial = self._trials.get(key)
        if trial and trial.outcome:  # its status never changes again
            self._events.record(TRIAL, trial, obstacle.reason, obstacle.message, warning=True)
        elif trial and isinstance(write := Draft(trial, time.time()).waiting(obstacle), actions.WriteStatus):
            await self._write_status(trial, write.status)
        return Requeue(back_off=True)

    async def _take_steps(self, key: Key) -> Requeue | None:
        if not await self._refresh_if_unconfirmed(key):
            return None
        live, live_about = LiveReads(), None
        requests = None
        steps_left = _MOST_STEPS
        while steps_left:
            if requests and requests.all_is_cached():
                self._queue.caught_up(key)  # a new reconcile, woken by our own write, would repeat this step
            if (trial := self._trials.get(key)) is None:
                self._forget(key)
                return None
            if trial.too_new:
                self._forget(key)
                return None
            if live_about != (trial.uid, trial.kind):
                live, live_about = LiveReads(), (trial.uid, trial.kind)
            now = time.time()
            downtime = self._downtime.until(now)
            facts, requests = await self._gather(trial, live, now)
            look = await self.lookout.look(trial, facts.access.profile, list(facts.jobs.values()), now)
            facts.evidence, facts.downtime = look.evidence, downtime
            action = await self._decide(trial, facts, now)
            # Creates are not counted, since a large group needs many batches.
            if not isinstance(action, actions.CreateJobs):
                steps_left -= 1
            match action:
                case actions.Wait(seconds, back_off):
                    seconds = min(seconds or math.inf, look.again_at - now)
                    return Requeue(seconds if seconds < math.inf else None, back_off)
                case actions.Settled():
                    self._forget(key)
                    return None
                case actions.WriteStatus(status):
                    await self._write_status(trial, status)
                case actions.FinishReading():
                    self.results.finish(trial, facts.access.profile, facts.jobs.values())
                case actions.FindFailure():
                    self.results.report(trial, facts.access.profile, facts.jobs.values(), has_failed=True)
                case _:
                    assert requests is not None
                    await self._send(trial, requests, action, live)
        log.warning("trial does not come to rest; does a webhook undo our writes?", trial="/".join(key))
        return Requeue(back_off=True)

    async def _decide(self, trial: Trial, facts: Facts, now: float) -> actions.Action:
        size = trial.authored_bytes + max((len(job.document) for job in facts.jobs.values()), default=0)
        return await self._turns.run(trial.namespace, lambda: decide(trial, facts, now), size)

    def _forget(self, key: Key) -> None:
        self.kinds.release(key)
        self.results.forget(key)
        self.lookout.forget(key)
        if memory := self._memory.get(key):
            memory.departed.clear()
            if not memory.deleted:
                del self._memory[key]

    async def _refresh_if_unconfirmed(self, key: Key) -> bool:
        """Reads the Trial live if a failed status write may have been applied. False if the Trial is gone."""
        trial, memory = self._trials.get(key), self._memory.get(key)
        if trial and memory and trial.version <= memory.unconfirmed_version:
            raw = await self._client.get(TRIALS, key)
            if raw is None:
                return False
            await self._trials.of(key[0]).absorb(raw)
        if memory:
            memory.unconfirmed_version = 0
        return True

    async def _gather(self, trial: Trial, live: LiveReads, now: float) -> tuple[Facts, Requests | None]:
        access, informer = await self._acquire(trial)
        workloads = workload_resource(self.kinds.catalog)
        memory = self._memory.get(trial.key) or _Memory()
        requests = Requests(self._client, self._turns, trial, informer, workloads, live) if informer else None
        if requests and memory.unconfirmed_job:
            with contextlib.suppress(PermanentError):
                await requests.read(memory.unconfirmed_job)
            memory.unconfirmed_job = ""
        jobs = owned_jobs(trial, informer.group(trial.uid) if informer else [], live)
        for name, job in jobs.items():
            if job.uid in memory.deleted:
                jobs[name] = replace(job, terminating=True)
        if trial.spec.stop or Draft(trial, now).is_out_of_time:
            self.results.refresh(trial.key)  # the last chance to store what was read
        known = jobs or memory.departed
        access = access.for_jobs(known.values())
        # Which pods to read can depend on the job, so reading does not start before the job is known.
        report = self.results.report(trial, access.profile, jobs.values()) if known or access.synced else None
        facts = Facts(
            access, jobs, dict(memory.departed), live, workloads, report, self.kinds.config.stall_seconds
        )
        facts.relay_image = self.relay_image
        return facts, requests

    async def _acquire(self, trial: Trial) -> tuple[Access, Informer[Job] | None]:
        has_job = trial.status.job is not None
        if trial.kind is None or trial.terminating or (trial.errors and not has_job):
            return _NO_KIND, None
        return await self.kinds.acquire(trial.key, trial.kind, has_job=has_job)

    async def _write_status(self, trial: Trial, status: TrialStatus) -> None:
        try:
            raw = await self._client.write_status(TRIALS, trial, status, take_over=trial.has_foreign_status)
        except ApiError:
            if self._trials.get(trial.key):
                self._memory_of(trial).unconfirmed_version = trial.version
            raise
        written = await self._trials.of(trial.namespace).absorb(raw)
        reporting.announce(self._events, trial, written)

    async def _send(
        self, trial: Trial, requests: Requests, request: actions.Request, live: LiveReads
    ) -> None:
        doomed = {job.uid for job in request.jobs} if isinstance(request, actions.DeleteJobs) else set()
        if doomed:  # noted first, since the watch may report the deletion before the answer does
            self._memory_of(trial).deleted |= doomed
        try:
            await requests.send(request)
        except ApiError as error:
            if memory := self._memory.get(trial.key):
                memory.deleted -= doomed
            if isinstance(error, TransientError) and isinstance(request, actions.PatchJob):
                self._memory_of(trial).unconfirmed_job = request.job.name
            if error.is_about_the_server:
                raise
            log.debug("request refused", trial="/".join(trial.key), error=error)
            live.refusals.append(Refusal(request, error))
            if trial.outcome and error.code not in (404, 409) and not self._memory_of(trial).warned:
                self._memory_of(trial).warned = True
                reporting.announce_failed_clean_up(self._events, trial, error)
