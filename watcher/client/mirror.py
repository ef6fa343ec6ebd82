"""Live copies of objects, for the commands that show changes as they happen."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec

from watcher.api.conditions import Obstacle
from watcher.api.experiment import Experiment, read_experiment
from watcher.api.meta import Identified
from watcher.api.trial import Trial, read_trial
from watcher.client.best import Best, best_of
from watcher.client.cluster import Cluster, call, explained, run
from watcher.client.discovery import Discovery
from watcher.client.errors import ClientError, ClusterError
from watcher.client.folders import Listing, listing_of, log_of, read_file_log
from watcher.client.logs import primary_run
from watcher.client.lookup import owned_by, trial_selection
from watcher.client.status.chain import Chain, ChainReader
from watcher.client.study import Study
from watcher.diagnosis.events import WarningEvent, read_warning
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.informer import Informer
from watcher.kube.resource import EVENTS, EXPERIMENTS, TRIALS
from watcher.kube.watch import Selection, list_pages
from watcher.results.parsing.terminal import plain

T = TypeVar("T", bound=Identified)
R = TypeVar("R")

_RECONNECT_SECONDS = 0.5
_FIRST_TRIALS_SECONDS = 1.0

# Silence the informers' log, which is meant for the controller. A command reports their errors itself.
logging.getLogger("watcher").addHandler(logging.NullHandler())


class Mirror:
    """A set of informers, one for each selection.

    `wait_for_change` returns when any of them sees a change.
    """

    def __init__(self, client: Client) -> None:
        self.revision = 0  # goes up with each change of an object or of an informer's health
        self._client = client
        self._informers: dict[Selection, Informer[Any]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()

    def follow(
        self,
        selection: Selection,
        read: Callable[[bytes | msgspec.Raw], T],
        group_by: Callable[[T], str | None] = lambda _: None,
        may_start_stale: bool = False,
    ) -> Informer[T]:
        if selection not in self._informers:
            informer = Informer(
                self._client,
                selection,
                read,
                self.wake,
                self.wake,
                group_by=group_by,
                may_start_stale=may_start_stale,
            )
            self._informers[selection] = informer
            self._tasks.append(asyncio.create_task(informer.run()))
        return self._informers[selection]

    def wake(self, *_: object) -> None:
        self.revision += 1
        self._changed.set()
        self._changed.clear()

    async def wait_for_change(self, since: int, seconds: float) -> None:
        """Returns once `revision` is past `since`, or after `seconds`."""
        if self.revision == since:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def start_over(self, client: Client) -> None:
        """After `close`, makes `follow` start new informers with this client."""
        self._client, self._informers, self._tasks = client, {}, []


class LiveCopy:
    """The Experiments and Trials of one namespace or of all. Use it from the client's loop only."""

    def __init__(self, cluster: Cluster, mirror: Mirror, namespace: str) -> None:
        self.mirror = mirror
        self.cluster_name = (
            "the local cluster" if cluster.local_directory else f"the cluster {cluster.server}"
        )
        self.namespace = namespace  # empty for all
        self.experiments, self.trials = self._follow()
        self._cluster = cluster
        self._first_trials: dict[str, list[Trial]] = {}  # by the Experiment's uid

    def _follow(self) -> tuple[Informer[Experiment], Informer[Trial]]:
        follow, namespace = self.mirror.follow, self.namespace
        return (
            follow(Selection(EXPERIMENTS, namespace), read_experiment),
            follow(Selection(TRIALS, namespace), read_trial, _experiment_uid, may_start_stale=True),
        )

    async def stay_connected(self) -> None:
        """Never returns. After a restart of the local cluster, it follows that to its new port.

        The old copy is shown until the new one is whole.
        """
        while True:
            await asyncio.sleep(_RECONNECT_SECONDS)
            if self._cluster.has_moved():
                await self.mirror.close()
                with suppress(ClientError):  # it has ended once more
                    await asyncio.to_thread(self._cluster.come_back)
                self.mirror.start_over(self._cluster.client)
            experiments, trials = self._follow()
            if trials is not self.trials and experiments.synced.is_set() and trials.synced.is_set():
                self.experiments, self.trials = experiments, trials
                self.mirror.wake()

    @property
    def trouble(self) -> Obstacle | None:
        """Why the copy may be incomplete or old. The reason is a heading."""
        if self._cluster.has_gone():
            return Obstacle(
                "The local cluster has ended",
                "What you see may be old. Any command with --local starts it again, "
                "and this page then goes on.",
            )
        informer = self.experiments if self.experiments.problem else self.trials
        if (problem := informer.problem) is None:
            return None
        where = f"namespace {self.namespace}" if self.namespace else "all namespaces"
        if problem.denied_by_rbac:
            return Obstacle(
                "You lack the rights for this",
                f"{problem.message}. The dashboard needs list and watch on Experiments and Trials in "
                f"{where}. Ask an administrator, or start it with another -n. It goes on once you have them.",
            )
        error = explained(problem, informer.selection.resource.path(self.namespace))
        if error.is_transient:
            return Obstacle(
                "The connection to the cluster is lost",
                f"{self._cluster.server} does not answer: {problem.cause}. What you see may be old. The "
                "dashboard keeps trying.",
            )
        return Obstacle("The cluster refuses the dashboard", error.message)

    async def study_of(self, experiment: Experiment) -> Study:
        """It has no Trials until all are loaded, since some alone would mislead."""
        trials = self.trials.group(experiment.uid) if self.trials.synced.is_set() else []
        return await asyncio.to_thread(lambda: Study(experiment, owned_by(experiment, trials)))

    async def first_trials_of(self, experiment: Experiment, count: int) -> Study:
        """The Experiment with a few of its Trials, to show until all are loaded. They are read once."""
        if experiment.uid not in self._first_trials:
            pages = list_pages(self._cluster.client.transport, trial_selection(experiment), count)
            with suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_FIRST_TRIALS_SECONDS):
                    raws = (await anext(pages)).items or ()
                    self._first_trials[experiment.uid] = list(map(read_trial, raws))
        return Study(experiment, owned_by(experiment, self._first_trials.setdefault(experiment.uid, [])))

    def best_of(self, experiment: Experiment) -> Best | None:
        """None if the cluster does not answer. It blocks, so call it in a thread."""
        try:
            return best_of(self._cluster, experiment, with_baseline=False)
        except ClientError:
            return None

    def surroundings_of(self, trial: Trial) -> "TrialSurroundings":
        """It blocks, so call it in a thread."""
        return read_surroundings(self._cluster, trial)._replace(files=listing_of(trial))


def with_live_copy(cluster: Cluster, namespace: str, use: Callable[[LiveCopy], Awaitable[R]]) -> R:
    mirror = Mirror(cluster.client)
    try:
        return run(use(call(lambda: LiveCopy(cluster, mirror, namespace))))
    finally:
        run(mirror.close())


def _experiment_uid(trial: Trial) -> str | None:
    return trial.experiment.uid if trial.experiment else None


def is_current(informer: Informer[Any]) -> bool:
    return informer.synced.is_set() and informer.problem is None


_LOG_LINES = 100
_LOG_BYTES = 1024 * 1024
_LONGEST_LINE = 2000
_MOST_EVENTS = 30


class TrialSurroundings(NamedTuple):
    chain: Chain
    events: list[WarningEvent]  # of every type, the newest first
    log: str | None  # None if no pod has one, or it cannot be read
    log_source: str = ""
    files: Listing | None = None


def read_surroundings(cluster: Cluster, trial: Trial) -> "TrialSurroundings":
    """Reads the Trial's pods, Events and log. What cannot be read becomes a warning in `chain.unread`."""
    try:
        chain = ChainReader(cluster, Discovery(cluster)).read(trial)
    except ClusterError as error:
        return TrialSurroundings(Chain(unread=[f"Cannot read the job: {error.message}"]), [], None)
    run, job = primary_run(trial, chain), trial.status.job
    events: dict[str, WarningEvent] = {each.uid: each for each in chain.evidence.warnings}
    try:
        for uid in filter(None, (trial.uid, job and job.uid, run and run.pod.uid)):
            listed = cluster.items(EVENTS, trial.namespace, fieldSelector=f"involvedObject.uid={uid}")
            events |= {each.uid: each for each in map(read_warning, listed)}
    except ClusterError as error:
        if (warning := f"Cannot read Events: {error.message}") not in chain.unread:
            chain.unread.append(warning)
    newest = sorted(events.values(), key=lambda each: (-each.last_at, -each.version))[:_MOST_EVENTS]
    if file := log_of(trial):
        with suppress(OSError):  # its folder is being closed
            return TrialSurroundings(
                chain, newest, _shown(b"".join(read_file_log(file, _LOG_LINES))), str(file)
            )
    if run is None:
        return TrialSurroundings(chain, newest, None)
    try:
        limits = {"tailLines": _LOG_LINES, "limitBytes": _LOG_BYTES}
        raw = b"".join(cluster.stream(run.path, container=run.container.name, **limits))
    except ClusterError as error:
        why = "its node no longer has it" if error.is_not_found else error.message
        chain.unread.append(f"Cannot read the log: {why}")
        return TrialSurroundings(chain, newest, None)
    return TrialSurroundings(
        chain, newest, _shown(raw), f"container {run.container.name} of pod {run.pod.name}"
    )


def _shown(raw: bytes) -> str:
    # A progress bar redraws its line after each carriage return, so only the last part was ever seen.
    lines = (line.rstrip(b"\r").rpartition(b"\r")[2][:_LONGEST_LINE] for line in raw.split(b"\n"))
    return "\n".join(map(plain, lines)).rstrip()
