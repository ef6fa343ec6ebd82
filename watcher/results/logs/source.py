"""Keeps a reader on each run of an attempt's primary containers, as its pods come, fail and go."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from watcher.api import limits
from watcher.api.conditions import Obstacle
from watcher.api.results import Flag, Progress
from watcher.results.logs.machine import Stage
from watcher.results.logs.reader import LogReader
from watcher.results.logs.recorder import Recorder
from watcher.results.pods import messages
from watcher.results.pods.job_pods import JobPods, Remembered, Services, short_uid
from watcher.results.pods.state import Container, Life, Pod
from watcher.results.pods.target import LoggedRun, Target
from watcher.results.series.measurements import BESIDE_PUSHES
from watcher.results.tasks import Changes

# How long a primary container, such as an evaluator, may run on after its job has succeeded.
_LINGER_SECONDS = 10.0
_LINGER_SECONDS_WITHOUT_OBJECTIVE = 300.0
# How long a resumed run waits for the last read of the run before it, so that their steps stay in order.
_HANDOVER_SECONDS = 30.0


class _Reading(NamedTuple):
    reader: LogReader
    task: asyncio.Task[None]


class _Ending(NamedTuple):
    finished_at: float
    waited_for_until: float  # until when later runs wait for this one's last read, on the event loop's clock


def remembered_pods(saved: Progress) -> Remembered:
    runs = (*(log.run for log in saved.open_logs), *saved.closed_runs)
    return Remembered({_pod_of(run) for run in runs}, saved.stopping_pods)


class LogSource:
    """The Source for metrics in logs. It chooses which pods to read, and runs a LogReader for each run.

    Its owner must pass each event of `pods` on to `pod_changed` and `pod_went`. It calls `on_values` when
    there are new values.
    """

    def __init__(
        self,
        services: Services,
        target: Target,
        pods: JobPods,
        recorder: Recorder,
        saved: Progress,
        changes: Changes,
        on_values: Callable[[], None],
    ) -> None:
        self._services = services
        self._target = target
        self._pods = pods
        self._recorder = recorder
        self._changes = changes
        self._on_values = on_values
        self._preference = saved.preference
        self._restart = saved.restart
        self._suspended_at = saved.suspended_at
        self._was_suspended = saved.was_suspended
        self._failed_runs = saved.failed_runs
        # The place, in the profile's podOrder, of the first pod that reports the objective.
        self._reporter = saved.reporter
        self._next_reporter: tuple[int, ...] = ()
        self._has_had_pods = bool(saved.open_logs or saved.closed_runs or saved.near_miss)
        self._last_failure = ""  # outlives the pod, which operators delete to retry
        self._last_words = b""  # of the last run that was read to its end
        self._readings: dict[str, _Reading] = {}
        self._unread: dict[str, tuple[Pod, Container]] = {}  # by run: those that have no reader yet
        self._endings: dict[str, _Ending] = {}  # by run: those that have ended and are still being read
        self._starter: asyncio.Handle | None = None
        self._least_stage = Stage.RUNNING
        self._is_finishing = False

    @property
    def obstacle(self) -> Obstacle | None:
        of_readers = (reader.obstacle for reader in self._readers if reader.obstacle)
        return self._pods.obstacle or next(of_readers, None)

    @property
    def last_words(self) -> bytes:
        """The end of what the job itself has printed, as far as it was read."""
        return next(filter(None, map(self._words_of, self._readers)), self._last_words)

    def pod_changed(self, pod: Pod) -> None:
        self._has_had_pods = True
        self._last_failure = messages.failures(self._target, [pod]) or self._last_failure
        if (restart := self._target.restart(pod)) > self._restart:  # the job starts over, with all its pods
            if not self._was_suspended:
                self._start_afresh()
            self._restart, self._was_suspended = restart, False
        logged, preference = self._target.logged_run(pod), self._target.preference(pod)
        if logged is None or preference < self._preference or restart < self._restart:
            return
        if preference > self._preference:  # this pod matches primaryPod better than those read so far
            self._start_afresh()
            self._preference, self._reporter = preference, ()
        if self._comes_after_reporter(pod):
            return
        for run, each in self._logged_runs(pod).items():
            self._run_changed(run, pod, each)

    def job_was_suspended(self, time: float) -> None:
        """Takes the job's latest suspension. The operator counts its resume as a restart, but values stay."""
        if time > self._suspended_at:
            self._suspended_at, self._was_suspended = time, True
            self._changes.announce()

    def runs_have_failed(self, count: int) -> None:
        """Takes the job's own count. When it rises, all that was read so far is of a run that has failed."""
        before, self._failed_runs = self._failed_runs, count
        if count > (before or 0):
            failed = [*self._recorder.open_runs, *self._recorder.closed_runs, *self._unread]
            self._start_afresh()
            for run in failed if before is not None else ():  # else they may be of the run after it
                self._recorder.discard(run)
            for pod in list(self._pods.proven.values()):
                self.pod_changed(pod)
            self._changes.announce()

    def _logged_runs(self, pod: Pod) -> dict[str, LoggedRun]:
        """By name. Under the Push collector, the job's own log is read beside the relay's."""
        if steps := self._target.steps(pod):
            names = [short_uid(pod), *(f"{short_uid(pod)}/{each.name}" for each in steps[1:])]
            return {
                f"{name}/{each.restarts}": LoggedRun(each, each.failure, each.previous_failure)
                for name, each in zip(names, steps, strict=True)
            }
        found = {"": self._target.logged_run(pod), f"/{BESIDE_PUSHES}": self._target.run_beside_pushes(pod)}
        return {
            f"{short_uid(pod)}/{each.container.restarts}{end}": each for end, each in found.items() if each
        }

    def _run_changed(self, run: str, pod: Pod, logged: LoggedRun) -> None:
        container = logged.container
        for earlier in self._runs_of(pod):
            if earlier != run and _container_of(earlier) == _container_of(run):
                (self._discard if logged.previous_failure else self._abandon)(earlier)
        if container.life is Life.WAITING or self._recorder.is_closed(run):
            return
        if logged.failure:
            self._discard(run)
        elif run in self._readings:
            self._advance(run, pod, container)
        else:
            self._unread[run] = (pod, container)
            self._start_readers_soon()

    def pod_went(self, pod: Pod) -> None:
        for run in self._runs_of(pod):
            self._abandon(run)

    def tidy(self) -> None:
        """Close the saved runs whose pods went while nobody watched, and forget runs that have no pod."""
        if not self._pods.is_cached:
            return
        present = {short_uid(pod) for pod in self._pods.proven.values()}
        for run in self._recorder.open_runs:
            if _pod_of(run) not in present:
                self._abandon(run)
        self._recorder.forget_closed_but(
            {run for pod in self._pods.proven.values() for run in self._logged_runs(pod)}
        )

    def recent_log(self, pod: Pod, container: str) -> bytes:
        readers = (each for each in self._readers if (each.pod.uid, each.container) == (pod.uid, container))
        return next((reader.recent for reader in readers), b"")

    def notes(self, is_complete: bool) -> list[str]:
        target, pods = self._target, self._pods.proven.values()
        notes = [messages.failures(target, pods) or self._last_failure, messages.relay_trouble(target, pods)]
        if is_complete:
            return notes
        notes.append(messages.no_primary(target, pods))
        if self._unread and len(self._readings) >= limits.OPEN_LOGS_PER_TRIAL:
            notes.append(messages.BACKLOG)
        if self._pods.denial and not self._pods.obstacle:
            notes.append(self._pods.denial.message)
        if not self._is_finishing:
            return [*notes, messages.held_open(target, pods)]
        running = [reader for reader in self._readers if reader.stage is Stage.RUNNING]
        return notes + [messages.outstaying(reader.pod, reader.container) for reader in running[:1]]

    def why_missing(self, progress: Progress) -> str:
        if self._has_had_pods:
            return messages.no_primary(
                self._target, self._pods.proven.values()
            ) or self._recorder.why_missing(progress)
        return self._pods.denial.message if self._pods.denial else messages.NO_PODS

    def saved_in(self, progress: Progress) -> Progress:
        stopping = (
            pod
            for pod in self._pods.proven.values()
            if pod.terminating and (primary := self._target.primary_container(pod)) and not primary.failure
        )
        return replace(
            self._recorder.saved_in(progress),
            stopping_pods=tuple(sorted(map(short_uid, stopping))),
            preference=self._preference,
            restart=self._restart,
            suspended_at=self._suspended_at,
            was_suspended=self._was_suspended,
            failed_runs=self._failed_runs,
            reporter=self._reporter,
        )

    async def finish(self) -> None:
        def is_all_read() -> bool:
            return not self._readings and not self._unread

        self._is_finishing = True
        self._changes.announce()
        measurements = self._recorder.measurements
        if not await self._changes.until(is_all_read, _LINGER_SECONDS):
            rest = _LINGER_SECONDS_WITHOUT_OBJECTIVE - _LINGER_SECONDS
            if not measurements.has_objective:
                await self._changes.until(lambda: is_all_read() or measurements.has_objective, rest)
            self._least_stage = Stage.OUTSTAYED
            for reader in self._readers:
                reader.advance(Stage.OUTSTAYED)
        await self._changes.until(is_all_read)

    def stop(self) -> None:
        for reading in self._readings.values():
            reading.task.cancel()
        self._readings.clear()
        self._unread.clear()
        self._endings.clear()
        self._next_reporter = ()

    @property
    def _readers(self) -> list[LogReader]:
        return [reading.reader for reading in self._readings.values()]

    def _runs_of(self, pod: Pod) -> set[str]:
        return {run for run in (*self._recorder.open_runs, *self._unread) if _pod_of(run) == short_uid(pod)}

    def _start_readers_soon(self, seconds: float = 0) -> None:
        """Schedules `_start_readers`.

        The delay lets all pods of one list arrive, to be read in order of start.
        """
        if self._starter:
            self._starter.cancel()
        loop, start = asyncio.get_running_loop(), partial(self._services.tasks.call, self._start_readers)
        self._starter = loop.call_later(seconds, start) if seconds else loop.call_soon(start)

    def _start_readers(self) -> None:
        now = asyncio.get_running_loop().time()
        for run, (pod, container) in sorted(self._unread.items(), key=lambda item: item[1][1].started_at):
            if len(self._readings) >= limits.OPEN_LOGS_PER_TRIAL:
                return
            before = (
                ending for ending in self._endings.values() if ending.finished_at <= container.started_at
            )
            wait = max((ending.waited_for_until - now for ending in before), default=0)
            if wait > 0 and not pod.terminating:
                self._start_readers_soon(wait)
                continue
            del self._unread[run]
            on_news = partial(self._on_news, run, pod)
            has_seams = container.cuts_lines and not self._is_relay(pod, container.name)
            reader = LogReader(self._services, self._recorder, run, pod, container.name, has_seams, on_news)
            task = self._services.tasks.spawn(f"log of {pod.namespace}/{pod.name}", self._read(run, reader))
            self._readings[run] = _Reading(reader, task)
            self._advance(run, pod, container)

    def _is_relay(self, pod: Pod, container: str) -> bool:
        relay = self._target.relay(pod) if self._target.needs_sidecar else None
        return relay is not None and relay.name == container

    def _words_of(self, reader: LogReader) -> bytes:
        return b"" if self._is_relay(reader.pod, reader.container) else reader.recent

    def _advance(self, run: str, pod: Pod, container: Container) -> None:
        if container.life is Life.ENDED and run not in self._endings:
            until = asyncio.get_running_loop().time() + _HANDOVER_SECONDS
            self._endings[run] = _Ending(container.finished_at, until)
            self._readings[run].reader.has_ended_by_itself = not (container.exit or pod.terminating)
        self._readings[run].reader.advance(Stage.ENDED if container.life is Life.ENDED else self._least_stage)

    def _start_afresh(self) -> None:
        self.stop()
        self._recorder.start_afresh()

    def _comes_after_reporter(self, pod: Pod) -> bool:
        return bool(self._reporter) and self._target.position(pod) > self._reporter

    def _change_reporter(self) -> None:
        """Switches to a pod that reports the objective and is earlier in podOrder.

        The pods after it are no longer read, and their values do not count.
        """
        if not self._next_reporter:
            return
        is_mixed = bool(self._reporter)
        self._reporter, self._next_reporter = self._next_reporter, ()
        if is_mixed:  # a later pod has reported first, and the history is that pod's
            self._start_afresh()
        for pod in list(self._pods.proven.values()):
            if is_mixed:
                self.pod_changed(pod)
            elif self._comes_after_reporter(pod):
                for run in self._runs_of(pod):
                    self._discard(run)
        self._changes.announce()

    def _on_news(self, run: str, pod: Pod) -> None:
        position, best = self._target.position(pod), self._next_reporter or self._reporter
        if position and (not best or position < best) and self._recorder.measurements.has_objective_from(run):
            self._next_reporter = position
            # Not at once, since the change may stop the reader that is calling.
            asyncio.get_running_loop().call_soon(self._services.tasks.call, self._change_reporter)
        self._on_values()
        if self._is_finishing:
            self._changes.announce()

    async def _read(self, run: str, reader: LogReader) -> None:
        await reader.run()
        self._last_words = self._words_of(reader) or self._last_words
        self._release(run)

    def _release(self, run: str) -> None:
        self._readings.pop(run, None)
        self._unread.pop(run, None)
        self._endings.pop(run, None)
        if self._unread:
            self._start_readers_soon()
        self._changes.announce()

    def _discard(self, run: str) -> None:
        self._recorder.discard(run)
        if run in self._readings:
            self._readings[run].task.cancel()
        self._release(run)

    def _abandon(self, run: str) -> None:
        if run in self._readings:
            self._readings[run].reader.advance(Stage.GONE)
        else:
            self._recorder.measurements.flag(Flag.CUT_SHORT)
            self._recorder.close(run, has_ended=False)
            self._release(run)


def _pod_of(run: str) -> str:
    return run.partition("/")[0]


def _container_of(run: str) -> list[str]:
    """The run's name without its count of restarts."""
    return [part for part in run.split("/")[1:] if not part.isdecimal()]
