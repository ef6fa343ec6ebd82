"""The loop around `plan`: keep each Experiment's tracker current, carry out the plan, store the status."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from watcher.api import labels
from watcher.api.conditions import Obstacle
from watcher.api.experiment import Experiment, ExperimentStatus, read_experiment
from watcher.api.meta import EXPERIMENT, Key
from watcher.api.model import Json
from watcher.api.reasons import State
from watcher.api.trial import Trial
from watcher.config.schema import Config
from watcher.experiments import reporting
from watcher.experiments.maker import Maker
from watcher.experiments.plan import BATCH, Plan, plan, standing_ending
from watcher.experiments.restore import Restorer
from watcher.experiments.search.samplers import Samplers
from watcher.experiments.status import status_of, status_with
from watcher.experiments.template import Template
from watcher.experiments.template_source import TemplateSource
from watcher.experiments.tracker import Tracker
from watcher.kinds.catalog import Catalog
from watcher.kube.bugs import report_bug
from watcher.kube.client import Client
from watcher.kube.errors import ApiError, PermanentError
from watcher.kube.events import EventRecorder
from watcher.kube.informer import Informer
from watcher.kube.queue import Requeue, WorkQueue
from watcher.kube.resource import EXPERIMENTS, TRIALS
from watcher.kube.scope import Scope, ScopedCache
from watcher.kube.turns import Turns
from watcher.kube.watch import Selection
from watcher.telemetry.logs import Log
from watcher.telemetry.probes import Health

log = Log(__name__)

_WORKERS = 16
_STATUS_SECONDS = 1.0  # between routine status writes of one Experiment
_STATUSES_PER_SECOND = 20  # of all Experiments together
_TRIAL_BYTES = 256  # counting one Trial takes about as long as reading this much JSON

_Change = tuple[Trial | None, Trial | None]


@dataclass
class _Run:
    tracker: Tracker
    maker: Maker
    next_status: float = 0.0


class ExperimentController:
    def __init__(
        self,
        client: Client,
        trials: ScopedCache[Trial],
        catalog: Catalog,
        config: Config,
        scope: Scope,
        health: Health,
        events: EventRecorder,
    ) -> None:
        self._client = client
        self._trials = trials
        self._catalog = catalog
        self._scope = scope
        self._health = health
        self._events = events
        self._experiments = ScopedCache(scope, self._informer)
        self._runs: dict[str, _Run] = {}  # by uid
        self._missed: dict[str, list[_Change]] = {}  # by uid, while a tracker is being brought up to date
        self._unfinished: set[str] = set()
        self._queue = WorkQueue("experiments", self._reconcile, _WORKERS)
        self._turns = Turns()
        self._templates = TemplateSource(client, catalog, config, health, self._turns, self._queue.add)
        self._samplers = Samplers()
        self._restorer = Restorer(client, trials)
        self._kinds_changed = asyncio.Event()
        catalog.subscribe(lambda _: self._kinds_changed.set())

    async def run(self) -> None:
        """Start this only when the Trial cache is synced."""
        try:
            await asyncio.gather(self._queue.run(), self._follow_experiments())
        finally:
            await self._samplers.close()

    def reconfigure(self, config: Config) -> None:
        self._templates.reconfigure(config)
        for experiment in self._experiments:
            self._queue.add(experiment.key, urgent=False)

    def trial_changed(self, old: Trial | None, new: Trial | None) -> None:
        before, after = old and old.experiment, new and new.experiment
        if old and new and before and (after is None or after.uid != before.uid):  # it was given away
            self.trial_changed(old, None)
            self.trial_changed(None, new)
            return
        if new and new.orphan_of and self._experiments.get((new.namespace, new.orphan_of)):
            self._queue.add((new.namespace, new.orphan_of))  # it may have been restored
        trial, owner = new or old, after or before
        if trial is None or owner is None:
            return
        key = (trial.namespace, owner.name)
        experiment = self._experiments.get(key)
        if experiment is None or experiment.uid != owner.uid:
            return  # an owner reference does not reach into another namespace
        if owner.uid in self._missed:
            self._missed[owner.uid].append((old, new))
            return
        if (run := self._runs.get(owner.uid)) is None:
            return
        try:
            run.tracker.trial_changed(old if before else None, new)
        except Exception as error:
            del self._runs[owner.uid]  # the reconcile builds it again, and shows the error if it comes again
            report_bug(error, EXPERIMENT.kind, key)
        if new is None and trial.outcome is None:
            run.maker.doubts_owner = True
        elif new is None and run.tracker.ledger.finished > _finished(experiment):
            run.next_status = 0  # the status is now the only place where its outcome can be kept
        self._queue.add(key)

    async def _follow_experiments(self) -> None:
        """The CRD may come late, and go; Trials run without it."""
        while True:
            if not self._catalog.serves(EXPERIMENT):
                log.info("Experiments wait for their CRD", crd=EXPERIMENTS)
            await self._until_served(True)
            following = self._health.spawn("experiment cache", self._experiments.run())
            await self._until_served(False)
            following.cancel()
            for experiment in self._experiments:
                self._experiment_changed(experiment, None)
            self._experiments = ScopedCache(self._scope, self._informer)

    async def _until_served(self, served: bool) -> None:
        while self._catalog.serves(EXPERIMENT) != served:
            self._kinds_changed.clear()
            await self._kinds_changed.wait()

    def _informer(self, namespace: str) -> Informer[Experiment]:
        selection = Selection(EXPERIMENTS, namespace)
        project = partial(read_experiment, cached=lambda key: self._experiments.get(key))
        return Informer(self._client, selection, project, self._experiment_changed, page_size=100)

    def _experiment_changed(self, old: Experiment | None, new: Experiment | None) -> None:
        reporting.count_change(old, new)
        if old:
            self._unfinished.discard(old.uid)
        if old and new and old.origin != new.origin:  # a restore has just set its status
            self._runs.pop(old.uid, None)
        if new:
            if new.status.ending is None:
                self._unfinished.add(new.uid)
            if new.too_new and not (old and old.too_new):
                self._events.warn(EXPERIMENT, new, new.too_new)
            self._queue.add(new.key, urgent=self._experiments.synced)
        elif old:
            self._runs.pop(old.uid, None)
            self._queue.add(old.key)

    async def _reconcile(self, key: Key) -> Requeue | None:
        try:
            return await self._take_step(key)
        except ApiError:
            raise
        except Exception as error:
            obstacle = report_bug(error, EXPERIMENT.kind, key)
        if experiment := self._experiments.get(key):
            self._runs.pop(experiment.uid, None)
            await self._store(experiment, status_with(experiment, obstacle, time.time()))
        return Requeue(back_off=True)

    async def _take_step(self, key: Key) -> Requeue | None:
        experiment = self._experiments.get(key)
        if experiment is None or experiment.terminating or experiment.too_new:
            self._templates.release(key)
            return None
        if (wait := experiment.status_expected_until - time.time()) > 0:
            return Requeue(after=wait)
        if obstacle := await self._restorer.reunite(experiment):
            await self._store(experiment, status_with(experiment, obstacle, time.time()))
            return Requeue(back_off=True)
        run = self._runs.get(experiment.uid)
        if run is None or run.tracker.needs_trials(experiment):
            await self._rebuild(experiment, run)
            return await self._take_step(key)  # with the Experiment as it is now
        tracker = run.tracker
        tracker.refresh(experiment)

        template, problem = None, tracker.invalid
        if tracker.design and not standing_ending(experiment, tracker.ledger):
            prepared = await self._templates.prepare(experiment, tracker.design, tracker.ledger.total > 0)
            if prepared is None:
                return None
            template, problem = (None, prepared) if isinstance(prepared, Obstacle) else (prepared, None)
        else:
            self._templates.release(key)

        decided = plan(experiment, tracker.ledger, tracker.design, tracker.proposals, problem)
        if decided.must_record:
            await self._write_status(experiment, run, decided)
            return None  # the write wakes us
        # Before the other writes, so that one which keeps failing cannot freeze the status.
        status_wait = await self._write_status_when_due(experiment, run, decided)
        requeue = await self._carry_out(experiment, run, decided, template)
        waits = [wait for wait in (status_wait, requeue.after) if wait is not None]
        return requeue._replace(after=min(waits, default=None))

    async def _rebuild(self, experiment: Experiment, run: _Run | None) -> None:
        """Reads the spec and counts every Trial, maybe in a thread. Changes of Trials wait meanwhile."""
        namespace, uid = experiment.namespace, experiment.uid
        informer = self._trials.of(namespace)
        trials = [trial for trial in informer.group(uid) if trial.namespace == namespace]

        def build() -> Tracker:
            tracker = run.tracker if run else Tracker(experiment, trials)
            tracker.refresh(experiment, trials)
            return tracker

        self._missed[uid] = []
        try:
            tracker = await self._turns.run(
                namespace, build, experiment.spec_bytes + _TRIAL_BYTES * len(trials)
            )
        finally:
            missed = self._missed.pop(uid)
        latest = self._experiments.get(experiment.key)
        if run is None and latest and (latest.uid, latest.origin) == (uid, experiment.origin):
            wake = partial(self._queue.add, experiment.key)
            maker = Maker(self._client, informer, self._samplers, self._turns, self._health, wake)
            self._runs[uid] = _Run(tracker, maker)
        for old, new in missed:
            self.trial_changed(old, new)

    async def _carry_out(
        self, experiment: Experiment, run: _Run, decided: Plan, template: Template | None
    ) -> Requeue:
        tracker = run.tracker
        behind = tracker.stopper.behind(tracker.ledger.best_loss) if tracker.stopper else []
        for trial, why in behind[:BATCH]:
            await self._patch(trial, {"spec": {"stop": State.EARLY_STOPPED}})
            log.info("stopping a trial early", trial="/".join(trial.key), why=why)
        for trial in decided.kill:
            await self._patch(trial, {"spec": {"stop": State.KILLED}})
        for trial in decided.suspend:
            await self._patch(trial, _suspension(True))
        for trial in decided.resume:
            await self._patch(trial, _suspension(False))

        def is_current() -> bool:
            latest = self._experiments.get(experiment.key)
            return bool(latest and (latest.uid, latest.generation) == (experiment.uid, experiment.generation))

        if not (decided.start and tracker.proposals and template):
            return Requeue()
        return await run.maker.start(experiment, decided.start, tracker.proposals, template, is_current)

    async def _patch(self, trial: Trial, change: Json) -> None:
        if trial.too_new:
            return
        try:
            raw = await self._client.patch(TRIALS, trial, change)
        except PermanentError as error:
            if error.object_is_absent:
                return
            raise
        await self._trials.of(trial.namespace).absorb(raw)

    async def _write_status_when_due(self, experiment: Experiment, run: _Run, decided: Plan) -> float | None:
        """Returns how long to wait, if it is too soon."""
        wait = run.next_status - time.monotonic()
        if wait > 0 and experiment.generation == experiment.status.observed_generation:
            return wait
        if not _ended_elsewhere(experiment):
            await self._write_status(experiment, run, decided)
        return None

    async def _write_status(self, experiment: Experiment, run: _Run, decided: Plan) -> None:
        tracker = run.tracker
        setback = run.maker.setback if decided.start else None
        status = status_of(
            experiment, tracker.ledger, decided, tracker.covered(experiment), setback, time.time()
        )
        pause = max(_STATUS_SECONDS, len(self._unfinished) / _STATUSES_PER_SECOND)
        run.next_status = time.monotonic() + pause
        await self._store(experiment, status)

    async def _store(self, experiment: Experiment, status: ExperimentStatus) -> None:
        if status == experiment.status:
            return
        informer = self._experiments.of(experiment.namespace)
        raw = await self._client.write_status(
            EXPERIMENTS, experiment, status, take_over=experiment.has_foreign_status
        )
        written = await informer.absorb(raw)
        reporting.announce(self._events, experiment, written)


def _finished(experiment: Experiment) -> int:
    status = experiment.status
    return status.trials - status.trials_running - status.trials_pending


def _suspension(suspend: bool) -> Json:
    """The label tells the Trials that we suspended from those that someone suspended by hand."""
    return {
        "metadata": {"labels": {labels.SUSPENDED_BY_EXPERIMENT: "true" if suspend else None}},
        "spec": {"suspend": suspend or None},
    }


def _ended_elsewhere(experiment: Experiment) -> bool:
    """What Katib finished, or a backup brought back finished, is history that we leave as it is."""
    status = experiment.status
    is_ours = status.internal is not None and status.internal.uid == experiment.uid
    return bool(status.ending and not is_ours and not status.trials_running and not status.trials_pending)
