"""The results of one attempt of one Trial: wires its pods, sources and Measurements, and makes Reports."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from watcher.api import warnings
from watcher.api.conditions import Obstacle
from watcher.api.objective import MetricsCollector, Objective
from watcher.api.results import Progress, Report
from watcher.api.rules import value_at
from watcher.api.times import seconds_of
from watcher.api.trial import Internal, JobRef
from watcher.diagnosis.evidence import Evidence
from watcher.kinds.job import Job
from watcher.kube.informer import Informer
from watcher.results.job_status import JobStatusSource
from watcher.results.logs.recorder import Recorder
from watcher.results.logs.source import LogSource, remembered_pods
from watcher.results.no_logs import NoLogs
from watcher.results.pacing import PUBLISH_SECONDS
from watcher.results.pods.failure import Disruptions, FailureFinder
from watcher.results.pods.job_pods import JobPods, Services
from watcher.results.pods.log_tail import tail_of
from watcher.results.pods.state import Pod
from watcher.results.pods.target import Target
from watcher.results.progress import validated
from watcher.results.series.measurements import Measurements
from watcher.results.tasks import Changes


class Source(Protocol):
    """Adds the values that one attempt reports in one place to the attempt's Measurements, as they come."""

    @property
    def obstacle(self) -> Obstacle | None:
        """Why the source cannot be read now. A Trial whose job has succeeded waits until this is None."""

    def notes(self, is_complete: bool) -> list[str]:
        """Sentences for the Trial's message."""

    def why_missing(self, progress: Progress) -> str:
        """Why the source gave no value of the objective, and the remedy. Called only after `finish`."""

    def saved_in(self, progress: Progress) -> Progress:
        """`progress` with what this source needs to carry on after a restart, counting nothing twice."""

    async def finish(self) -> None:
        """The job has succeeded: return once every value that is left has been added."""

    def stop(self) -> None:
        """Cancels the source's tasks. No other method is called afterwards."""


_SEARCH_SECONDS = 20.0  # for the cause of a failure; the Trial then fails with what is known


class Subject(NamedTuple):
    """What results are collected for. When any field changes, collection restarts from the Trial's status."""

    trial_uid: str
    job: JobRef
    objective: Objective | None
    collector: MetricsCollector | None
    target: Target
    status_metrics: str


class Context(NamedTuple):
    """What an attempt gets from the collector."""

    services: Services
    next_publication: Callable[[int], float]  # books a time to publish new values, given the kilobytes
    tail_lines: Callable[[], int]


class AttemptResults:
    """Collects the metrics and the failure of one attempt, and calls `wake` when `report` has changed.

    The constructor raises InvalidSpecError for a bad collector spec.
    """

    def __init__(
        self,
        context: Context,
        subject: Subject,
        stored: Internal,
        informer: Informer[Pod] | None,
        wake: Callable[[], None],
    ) -> None:
        self.subject = subject
        self.report = Report()
        self.kilobytes = 0  # of the Trial, which each status write stores anew
        self.tasks = context.services.tasks
        self._context = context
        self._wake = wake
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0  # when the timer fires; uvloop's timer handles cannot always tell
        self._finishing: asyncio.Task[None] | None = None
        self._searching: asyncio.Task[None] | None = None
        self._is_complete = self._has_searched = False
        self._shown: Evidence | None = None  # what a diagnosis last saw of the pods
        self.is_watching = informer is not None

        services, target, saved = context.services, subject.target, validated(stored.progress)
        self._changes = changes = Changes(self._publish_soon)
        self.pods = JobPods(services, target, informer, remembered_pods(saved), self, changes)
        self._failures = FailureFinder(services, target, stored.last_failure, context.tail_lines, changes)
        self._disruptions = Disruptions()
        self._measurements = measurements = (
            Measurements(subject.objective, saved) if subject.objective else None
        )
        self._logs: LogSource | None = None
        self._recorder: Recorder | None = None
        self._job_status: JobStatusSource | None = None
        if measurements and not target.no_logs:
            self._recorder = Recorder(
                measurements, subject.collector, saved, lambda: context.tail_lines() > 0
            )
            self._logs = LogSource(
                services, target, self.pods, self._recorder, saved, changes, self._on_values
            )
        if measurements and subject.status_metrics:
            self._job_status = JobStatusSource(measurements, subject.status_metrics, self._on_values)
        no_logs = NoLogs(target.no_logs, subject.status_metrics) if target.no_logs else None
        self._sources: list[Source] = [source for source in (self._job_status, self._logs, no_logs) if source]

    def is_of_interest(self, pod: Pod) -> bool:
        return (
            self._proves_all
            or bool(pod.disruption)
            or any(each.exit or each.previous_exit for each in pod.containers)
        )

    def evidence(self) -> Evidence:
        """The job's pods, for a diagnosis. From now on, `wake` is also called when they change."""
        self._shown = self.pods.evidence(self._proves_all)
        return self._shown

    def signs_changed(self) -> None:
        if self._shown is not None:
            self._publish_soon()

    def pod_changed(self, pod: Pod) -> None:
        logs = self._logs
        self._disruptions.pod_changed(pod)
        self._failures.pod_changed(pod, lambda container: logs.recent_log(pod, container) if logs else b"")
        if logs:
            logs.pod_changed(pod)

    def pod_went(self, pod: Pod) -> None:
        if self._logs:
            self._logs.pod_went(pod)

    def informer_changed(self) -> None:
        if self._logs:
            self._logs.tidy()
        self._changes.announce()

    def job_changed(self, job: Job) -> None:
        if job.uid != self.subject.job.uid:
            return
        if self._job_status:
            self._job_status.job_changed(job)
        if self._logs and (path := self.subject.target.last_suspension):
            self._logs.job_was_suspended(seconds_of(str(value_at(job.document, path) or ""), 0))
        if self._logs and (path := self.subject.target.failed_runs):
            count = value_at(job.document, path)
            self._logs.runs_have_failed(int(count) if isinstance(count, int | float) else 0)

    def job_succeeded(self, succeeded_pods: int) -> None:
        """`succeeded_pods` is how many the job has counted; 0 if that is not known."""
        self._finishing = self._finishing or self._spawn(self._finish(succeeded_pods))
        self.report = self.report._replace(following=False)

    def job_failed(self) -> None:
        self._searching = self._searching or self._spawn(self._search())
        self.report = self.report._replace(failure_is_sought=True)

    def refresh(self) -> bool:
        """Bring `report` up to date. True if it changed."""
        if self._logs:
            self._logs.tidy()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        old, self.report = self.report, self._new_report()
        return old != self.report

    def stop(self) -> None:
        for source in self._sources:
            source.stop()
        self.pods.stop()
        self._failures.stop()
        for pending in (self._timer, self._finishing, self._searching):
            if pending:
                pending.cancel()

    @property
    def _proves_all(self) -> bool:
        """True if the owners of every candidate pod must be checked, and not only those of a failed pod."""
        target = self.subject.target
        return self._logs is not None or bool(target.failed_runs) or (self.is_watching and not target.label)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.tasks.spawn("results of a Trial", work)

    async def _finish(self, succeeded_pods: int) -> None:
        if self._logs:
            await self.pods.catch_up(succeeded_pods)
        for source in self._sources:
            await source.finish()
        self._is_complete = True
        self._publish()

    async def _search(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SEARCH_SECONDS):
                await self.pods.catch_up(unless_forbidden=True)
                if self.subject.target.failed_runs:
                    self._failures.suspect_quiet_ends(self.pods.proven.values())
                await self._failures.finish()
        self._has_searched = True
        self._publish()

    def _on_values(self) -> None:
        if self._timer is None:
            self._publish_by(self._context.next_publication(self.kilobytes))

    def _publish_soon(self) -> None:
        self._publish_by(self._loop.time() + PUBLISH_SECONDS)

    def _publish_by(self, due: float) -> None:
        if self._timer is None or due < self._due:
            if self._timer:
                self._timer.cancel()
            self._timer, self._due = self._loop.call_at(due, self.tasks.call, self._publish), due

    def _publish(self) -> None:
        if self.refresh() or self._shown not in (None, self.pods.evidence(self._proves_all)):
            self._wake()

    def _new_report(self) -> Report:
        report = Report(
            failure=self._failures.failure(job_has_failed=self._has_searched),
            failure_is_sought=self._searching is not None,
            failure_is_final=self._has_searched,
            disruption=self._disruptions.unanswered,
        )
        return self._with_metrics(report, self._measurements) if self._measurements else report

    def _with_metrics(self, report: Report, measurements: Measurements) -> Report:
        objective = measurements.objective
        observation, progress = measurements.measured(has_succeeded=self._is_complete)
        for source in self._sources:
            progress = source.saved_in(progress)
        # A position alone is not worth a write: the log can be read again.
        has_news = progress.origins or progress.doubts or progress.near_miss or progress.flags
        notes = [note for source in self._sources for note in source.notes(self._is_complete)]
        notes += warnings.about_gaps(progress) + warnings.about_printing(objective, progress)
        obstacles = (source.obstacle for source in self._sources if source.obstacle)
        return report._replace(
            observation=observation,
            progress=progress if has_news or self.report.progress else None,
            following=self._finishing is None,
            complete=self._is_complete,
            obstacle=None if self._is_complete else next(obstacles, None),
            notes=tuple(filter(None, notes)),
            why_missing=self._why_missing(objective, progress) if self._is_complete else "",
            ambiguity=self._recorder.ambiguity(progress, objective.needed_names) if self._recorder else "",
            log_tail=tail_of(self._logs.last_words, self._context.tail_lines()) if self._logs else "",
        )

    def _why_missing(self, objective: Objective, progress: Progress) -> str:
        if objective.objective_metric_name in progress.history:
            return warnings.about_needed_metrics(objective, progress)
        return " ".join(source.why_missing(progress) for source in self._sources)
