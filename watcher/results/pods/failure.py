"""Finds the container that made a job fail, and the end of its log.

Some operators delete a failed pod before they mark the job as failed, so each failure is noted as soon as
it is seen. A retry replaces the failure before it. Of containers that ran side by side, the first to fail
is the cause, since the others usually fail for having lost it.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from watcher.api.results import Disruption, Failure
from watcher.api.text import shorten
from watcher.kube.errors import ApiError
from watcher.kube.resource import PODS
from watcher.results.pods.job_pods import Services
from watcher.results.pods.log_tail import SEARCHED_LINES, Ending, ending_of
from watcher.results.pods.state import OUT_OF_MEMORY, Exit, Life, Pod, read_pod
from watcher.results.pods.target import Target
from watcher.results.tasks import Changes

_ANSWER_SECONDS = 10.0
_BRIEF_SECONDS = 60
_KEPT_BYTES = 256 * 1024  # of a log, while looking for its last lines; a progress bar can be longer


class Suspect(NamedTuple):
    """A run of a container that did not end well."""

    pod: Pod
    container: str
    run: int  # how often the container had been restarted before it
    exit: Exit
    is_primary: bool
    is_previous: bool  # the container has been restarted since

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.pod.uid, self.container, self.run


def suspects_in(pod: Pod, target: Target) -> list[Suspect]:
    """The failed or stopped runs in a pod. Sidecars are left out: they are killed when the others end."""
    primary = target.primary_container(pod) if target.preference(pod) or not target.preferred_labels else None
    found = []
    for container in pod.containers:
        for is_previous, ending in ((True, container.previous_exit), (False, container.exit)):
            if ending and not container.is_sidecar:
                run = container.restarts - is_previous
                found.append(Suspect(pod, container.name, run, ending, container is primary, is_previous))
    return found


def is_likelier(new: Suspect, old: Suspect) -> bool:
    if new.identity[:2] == old.identity[:2]:
        # A Job ends a crash loop by deleting the pod just after one more restart.
        ends_crash_loop = new.exit.stopped_by and new.exit.finished_at - new.exit.started_at < _BRIEF_SECONDS
        return new.run == old.run or (new.run > old.run and not ends_crash_loop)
    if _follows(new.exit, old.exit) or _follows(old.exit, new.exit):
        return _follows(new.exit, old.exit)
    return _order(new) < _order(old)


def _follows(one: Exit, other: Exit) -> bool:
    return one.started_at >= other.finished_at > 0 and one.finished_at > other.finished_at


def _order(suspect: Suspect) -> tuple[bool, bool, float, bool, bool]:
    ending = suspect.exit
    return (
        bool(ending.stopped_by),
        ending.code is None,
        ending.finished_at,
        ending.reason != OUT_OF_MEMORY,
        not suspect.is_primary,
    )


class Disruptions:
    """Tracks whether a pod was evicted or preempted, and the job has made none in its place."""

    def __init__(self) -> None:
        self._by_pod: dict[str, Disruption] = {}
        self._made: dict[str, float] = {}  # by uid, when each of the other pods was made

    @property
    def unanswered(self) -> Disruption | None:
        last = max(self._by_pod.values(), default=None)
        return last if last and last.time > max(self._made.values(), default=0) else None

    def pod_changed(self, pod: Pod) -> None:
        if pod.disruption:
            self._by_pod[pod.uid] = pod.disruption
            self._made.pop(pod.uid, None)
        else:
            self._by_pod.pop(pod.uid, None)  # a preemption may be called off
            self._made[pod.uid] = pod.signs.created_at


class FailureFinder:
    """Tracks the likeliest cause of one attempt's failure, and fetches the end of that container's log.

    `stored` is the failure that the Trial's status holds from before a restart of the controller.
    """

    def __init__(
        self,
        services: Services,
        target: Target,
        stored: Failure | None,
        tail_lines: Callable[[], int],
        changes: Changes,
    ) -> None:
        self._services = services
        self._target = target
        self._stored = stored
        self._tail_lines = tail_lines
        self._changes = changes
        self._suspect: Suspect | None = None
        self._ending = Ending()
        self._asked_about: Suspect | None = None
        self._fetching: asyncio.Task[None] | None = None

    def failure(self, job_has_failed: bool) -> Failure | None:
        """The likeliest cause so far.

        A pod that was stopped from outside counts only once the job has failed.
        """
        suspect, stored = self._suspect, self._stored
        if suspect is None or (suspect.exit.stopped_by and not job_has_failed):
            return stored
        is_stored = stored and (stored.pod, stored.container) == (suspect.pod.name, suspect.container)
        ending = Ending(stored.log_tail, stored.error) if stored and is_stored else Ending()
        ending = self._ending if self._ending.tail else ending
        return Failure(
            pod=suspect.pod.name,
            container=suspect.container,
            exit_code=suspect.exit.code,
            reason=shorten(suspect.exit.stopped_by or suspect.exit.reason, 100),
            log_tail=ending.tail,
            error=ending.error,
        )

    def pod_changed(self, pod: Pod, followed_log: Callable[[str], bytes]) -> None:
        """`followed_log` gives what was last read from a container, in case its pod goes too soon."""
        old = self._suspect
        if (
            old
            and old.exit.stopped_by
            and any(each.started_at > old.exit.finished_at for each in pod.containers)
        ):
            self._suspect = None  # the job has gone on since
        for suspect in suspects_in(pod, self._target):
            if self._suspect is None or is_likelier(suspect, self._suspect):
                if self._suspect is None or suspect.identity != self._suspect.identity:
                    log = b"" if suspect.is_previous else followed_log(suspect.container)
                    self._ending = ending_of(log, self._tail_lines())
                self._suspect = suspect
        if self._suspect and not self._suspect.exit.stopped_by:
            self._start_fetching()

    def suspect_quiet_ends(self, pods: Iterable[Pod]) -> None:
        """For a failed job whose primary container exits with 0 even then. The newest counts."""
        for pod in sorted(pods, key=lambda each: each.signs.created_at):
            primary = self._target.primary_container(pod)
            if primary and primary.life is Life.ENDED and not primary.exit:
                ending = Exit(None, "Error", primary.started_at, primary.finished_at)
                if self._suspect is None or _follows(ending, self._suspect.exit):
                    self._suspect = Suspect(pod, primary.name, primary.restarts, ending, True, False)

    async def finish(self) -> None:
        self._start_fetching()
        await self._changes.until(lambda: self._fetching is None)

    def stop(self) -> None:
        if self._fetching:
            self._fetching.cancel()

    def _start_fetching(self) -> None:
        if self._fetching is None and self._needs_fetching():
            self._fetching = self._services.tasks.spawn("log of a failed pod", self._fetch())

    def _needs_fetching(self) -> bool:
        """True if the suspect's log has not been requested yet.

        It is requested again once the container has restarted, since the first request may have got the new
        run.
        """
        new, old = self._suspect, self._asked_about
        if new is None or not self._tail_lines():
            return False
        return old is None or (old.identity, old.is_previous) != (new.identity, new.is_previous)

    async def _fetch(self) -> None:
        while (suspect := self._suspect) and self._needs_fetching():
            self._asked_about = suspect
            with suppress(ApiError):  # the exit code is worth storing without the log
                ending = await self._read_ending(suspect)
                if ending.tail and self._suspect and self._suspect.identity == suspect.identity:
                    self._ending = ending
        self._fetching = None
        self._changes.announce()

    async def _read_ending(self, suspect: Suspect) -> Ending:
        client, pod, lines = self._services.client, suspect.pod, self._tail_lines()
        query = [("container", suspect.container), ("tailLines", str(SEARCHED_LINES))]
        if suspect.is_previous:
            query.append(("previous", "true"))
        log, streams = b"", self._services.streams
        await streams.room_for_last_read()
        with streams.held(pod.namespace):
            async with client.transport.stream(PODS.path(*pod.key, "log"), query, _ANSWER_SECONDS) as chunks:
                async for chunk in chunks:
                    log = (log + chunk)[-_KEPT_BYTES:]
        if log.startswith(b"unable to retrieve container logs"):  # the kubelet's words, with status 200
            return Ending()
        # Logs are requested by pod name, and another pod may have taken the name.
        current = await client.get(PODS, pod.key)
        return ending_of(log, lines) if current is None or read_pod(current).uid == pod.uid else Ending()
