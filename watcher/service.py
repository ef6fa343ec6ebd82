"""Wires the parts of the controller together, and runs them. No other module does that.

`run_service` connects, waits until no Katib runs, and wins the Lease if there is one. A `Service` then syncs
the CRD cache and starts the Trial controller. The Experiment controller follows once all Trials are listed.
"""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from watcher import __version__
from watcher.api.meta import TRIAL, Key
from watcher.api.trial import Trial, read_trial
from watcher.config.reloading import ConfigSource
from watcher.config.schema import Config
from watcher.experiments.controller import ExperimentController
from watcher.experiments.restore import orphans_group
from watcher.experiments.sampling import Samplers
from watcher.kinds.catalog import Catalog
from watcher.kube import backoff
from watcher.kube.access.target import Target
from watcher.kube.client import Client, connect
from watcher.kube.errors import PermanentError, TransientError
from watcher.kube.events import EventRecorder
from watcher.kube.informer import Informer
from watcher.kube.katib_guard import KatibGuard
from watcher.kube.lease import Elector
from watcher.kube.own_pod import own_image
from watcher.kube.resource import TRIALS
from watcher.kube.scope import Scope, ScopedCache
from watcher.kube.side_loop import SideLoop, side_loop
from watcher.kube.watch import Selection
from watcher.telemetry import metrics
from watcher.telemetry.logs import Log
from watcher.telemetry.probes import Health
from watcher.trials.controller import TrialController
from watcher.trials.downtime import Downtime

log = Log(__name__)


@dataclass(frozen=True)
class Options:
    target: Target
    scope: Scope = Scope()  # noqa: RUF009
    max_in_flight: int = 32
    lease: Key | None = None  # None runs without leader election
    relay_image: str = ""  # empty means our own
    local_cluster: Path | None = None  # its folder, if the controller is a part of one


class LeadershipLostError(Exception):
    """Another replica may have acted since, so the process must start afresh."""


class KatibStartedError(Exception):
    """Katib has started, so the process must exit. After a restart it waits for Katib to stop."""


class Service:
    """The caches and the two controllers, started in order. It keeps the readiness probe up to date."""

    def __init__(
        self, client: Client, config: ConfigSource, options: Options, health: Health, guard: KatibGuard
    ) -> None:
        self._guard = guard
        self._client = client
        self._config = config
        self._health = health
        self._relay_image = options.relay_image
        self._progress = asyncio.Event()
        self._events = EventRecorder(client)
        self._downtime = Downtime(options.local_cluster and options.local_cluster / "downtime.json")
        self._samplers = Samplers()
        self._is_local = options.local_cluster is not None
        self._catalog = Catalog(client, self._progress.set)
        self._catalog.subscribe(lambda _: self._progress.set())
        self._trials: ScopedCache[Trial] = ScopedCache(options.scope, self._trial_informer)
        self._trial_controller = TrialController(
            client,
            self._trials,
            self._catalog,
            config.current,
            options.scope,
            health,
            self._events,
            options.max_in_flight,
            self._downtime,
        )
        self._experiment_controller = ExperimentController(
            client,
            self._trials,
            self._catalog,
            config.current,
            options.scope,
            health,
            self._events,
            self._downtime,
            self._samplers,
        )

    async def run(self) -> None:
        spawn = self._health.spawn
        if self._is_local:  # most likely, `tune` is about to ask
            await self._samplers.warm_up()
        spawn("config", self._config.follow(self._reconfigure))
        spawn("downtime", self._downtime.run())
        spawn("catalog", self._catalog.informer.run())
        await self._wait_until(self._missing_catalog)
        spawn("trial cache", self._trials.run())
        self._trial_controller.relay_image = self._relay_image or await self._find_own_image()
        spawn("events", self._events.run())
        spawn("trial controller", self._trial_controller.run())
        await self._wait_until(self._missing_trials)
        spawn("experiment controller", self._experiment_controller.run())
        while True:  # our CRD may yet be removed and installed again
            self._health.waiting_for = ""
            log.info("ready")
            while not self._missing_catalog():
                await self._next_progress()
            await self._wait_until(self._missing_catalog)

    async def _find_own_image(self) -> str:
        failures = 0
        while True:
            try:
                return await own_image(self._client)
            except PermanentError as error:
                log.warning("cannot read our own pod, so sidecars need --relay-image", error=error)
                return ""
            except TransientError as error:
                failures += 1
                self._health.waiting_for = f"our own pod: {error}"
                await asyncio.sleep(backoff.delay(failures))

    def _trial_informer(self, namespace: str) -> Informer[Trial]:
        return Informer(
            self._client,
            Selection(TRIALS, namespace),
            lambda raw: read_trial(raw, self._trials.get).packed(),
            self._trial_changed,
            self._progress.set,
            group_by=lambda trial: trial.experiment.uid if trial.experiment else orphans_group(trial),
        )

    def _trial_changed(self, old: Trial | None, new: Trial | None) -> None:
        if new and new.has_katibs_finalizer and not (old and old.has_katibs_finalizer):
            self._guard.look_again()  # adding its finalizer is the first thing that Katib does to a Trial
        self._trial_controller.trial_changed(old, new)
        self._experiment_controller.trial_changed(old, new)

    def _reconfigure(self, config: Config) -> None:
        self._trial_controller.kinds.reconfigure(config)
        self._trial_controller.results.reconfigure(config)
        self._trial_controller.lookout.reconfigure(config)
        self._experiment_controller.reconfigure(config)

    def _missing_catalog(self) -> str:
        informer = self._catalog.informer
        if not informer.synced.is_set():
            return f"the list of CRDs: {informer.problem}" if informer.problem else "the list of CRDs"
        if not self._catalog.serves(TRIAL):
            return f"the CRD {TRIALS}: install it with `kubectl apply --server-side -k deploy/crds`"
        return ""

    def _missing_trials(self) -> str:
        if self._trials.synced:
            return ""
        return f"the list of Trials: {self._trials.problem}" if self._trials.problem else "the list of Trials"

    async def _wait_until(self, missing: Callable[[], str]) -> None:
        while what := missing():
            if what != self._health.waiting_for:
                self._health.waiting_for = what
                log.info("not ready", waiting_for=what)
            await self._next_progress()

    async def _next_progress(self) -> None:
        self._progress.clear()
        await self._progress.wait()


async def run_service(config: ConfigSource, options: Options, health: Health) -> None:
    """Serve until SIGTERM or SIGINT. Nothing needs flushing: all state is in the API objects."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(signal_number, stop.set)
    metrics.BUILD_INFO.labels(__version__).set(1)
    metrics.REQUEST_LIMIT.set(options.max_in_flight)
    metrics.TASKS.set_function(lambda: len(asyncio.all_tasks(loop)))
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(connect(options.target, options.max_in_flight))
        health.spawn("heartbeat", health.beat())
        guard = KatibGuard(client, health)
        guarding = health.spawn("Katib guard", guard.run())
        guarding.add_done_callback(lambda _: stop.set())
        new_service = partial(Service, client, config, options, health, guard)
        election = None
        if options.lease:
            lease_loop = await stack.enter_async_context(side_loop("lease"))
            lease_client = await stack.enter_async_context(lease_loop.entered(connect(options.target)))
            elector = Elector(lease_client, options.lease, options.scope)
            client.transport.before_write = elector.check
            stack.push_async_callback(lambda: lease_loop.run(elector.release()))
            serve = partial(_serve_as_leader, elector, lease_loop, new_service, config, health)
            election = health.spawn("election", _after(guard.clear, serve))
            election.add_done_callback(lambda _: stop.set())
        else:
            health.spawn("start-up", _after(guard.clear, new_service().run))
        await stop.wait()
        health.waiting_for = "the process to end"
        await health.stop_tasks()
    if election and not election.cancelled():
        raise LeadershipLostError(election.result())
    if not guarding.cancelled():
        raise KatibStartedError(guarding.result())
    log.info("stopped")


async def _after(event: asyncio.Event, work: Callable[[], Awaitable[object]]) -> object:
    await event.wait()
    return await work()


async def _serve_as_leader(
    elector: Elector,
    lease_loop: SideLoop,
    new_service: Callable[[], Service],
    config: ConfigSource,
    health: Health,
) -> str:
    """Waits for the Lease, and then runs a Service with new caches. Returns why the Lease was lost."""

    def report(missing: str) -> None:
        if missing and missing != health.waiting_for:
            log.info("not ready", waiting_for=missing)
        health.waiting_for = missing

    # So that a standby has the same last good config as the leader.
    following = health.spawn("config", config.follow(lambda _: None))
    await lease_loop.run(elector.acquire(report))
    following.cancel()
    health.waiting_for = "the controller to start"
    health.spawn("start-up", new_service().run())
    return await lease_loop.run(elector.hold(lambda: health.fault))
