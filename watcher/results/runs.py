"""Keeps a follower on each run of an attempt's primary containers, as its pods come, fail and go."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from watcher.api import limits
from watcher.api.conditions import Obstacle
from watcher.kube.client import Client
from watcher.results.follower import Follower, Stage
from watcher.results.ledger import Flag, Ledger
from watcher.results.pods import Container, Life, Pod
from watcher.results.target import Target
from watcher.results.turns import Turns
from watcher.telemetry.probes import Health

_UID_CHARACTERS = 13  # tells one Trial's pods apart, and keeps status small


class _Reading(NamedTuple):
    follower: Follower
    task: asyncio.Task[None]


class Runs:
    """`on_news` is called when the ledger or an obstacle changes, `on_end` when a log has been read."""

    def __init__(
        self,
        client: Client,
        health: Health,
        turns: Turns,
        target: Target,
        ledger: Ledger,
        on_news: Callable[[], None],
        on_end: Callable[[], None],
    ) -> None:
        self.ledger = ledger
        self.pods: dict[str, Pod] = {}  # by uid; all are proven to be the job's
        self.has_backlog = False  # some logs wait for others to end
        self._client = client
        self._health = health
        self._turns = turns
        self._target = target
        self._on_news = on_news
        self._on_end = on_end
        self._readings: dict[str, _Reading] = {}
        self._least_stage = Stage.RUNNING
        self._saved_pods = {_pod_of(run) for run in ledger.runs}
        self.has_had_pods = bool(self._saved_pods or ledger.near_miss.line)

    @property
    def followers(self) -> list[Follower]:
        return [reading.follower for reading in self._readings.values()]

    @property
    def obstacle(self) -> Obstacle | None:
        return next((follower.obstacle for follower in self.followers if follower.obstacle), None)

    def is_proven(self, pod: Pod) -> bool:
        return pod.uid in self.pods or pod.uid[:_UID_CHARACTERS] in self._saved_pods

    def observe(self, pod: Pod) -> None:
        self.pods[pod.uid] = pod
        self.has_had_pods = True
        container = self._target.source(pod)
        preference = self._target.preference(pod)
        if container is None or preference < self.ledger.preference:
            return
        if preference > self.ledger.preference:  # those read so far were stand-ins
            self.stop()
            self.ledger = Ledger(self.ledger.objective, self.ledger.format)
            self.ledger.preference = preference
        run = _run_of(pod, container)
        for earlier in self._open_runs_of(pod):
            if earlier != run:
                self._end_earlier(earlier, container)
        if container.life is not Life.WAITING and not self.ledger.is_closed(run):
            self._follow(run, pod, container)

    def lose(self, pod: Pod) -> None:
        if self.pods.pop(pod.uid, None):
            for run in self._open_runs_of(pod):
                self._abandon(run)

    def tidy(self) -> None:
        """Settle the saved runs whose pods went while nobody watched. Call once every pod is known."""
        present = {uid[:_UID_CHARACTERS] for uid in self.pods}
        for run in self.ledger.open_runs:
            if _pod_of(run) not in present:
                self._abandon(run)
        current = (
            _run_of(pod, container) for pod in self.pods.values() if (container := self._target.source(pod))
        )
        self.ledger.forget_closed_but(set(current))

    def stop_waiting(self) -> None:
        """Read what the running containers have printed so far, and no more."""
        self._least_stage = Stage.OUTSTAYED
        for follower in self.followers:
            follower.advance(Stage.OUTSTAYED)

    def stop(self) -> None:
        for reading in self._readings.values():
            reading.task.cancel()
        self._readings.clear()

    def _open_runs_of(self, pod: Pod) -> list[str]:
        return [run for run in self.ledger.open_runs if _pod_of(run) == pod.uid[:_UID_CHARACTERS]]

    def _follow(self, run: str, pod: Pod, container: Container) -> None:
        if container.failure:
            self._discard(run)
            return
        if run not in self._readings:
            if len(self._readings) >= limits.OPEN_LOGS_PER_TRIAL:
                self.has_backlog = True
                return
            follower = Follower(
                self._client, self._turns, self.ledger, run, pod, container.name, self._on_news
            )
            task = self._health.spawn(f"log of {pod.namespace}/{pod.name}", self._read(run, follower))
            self._readings[run] = _Reading(follower, task)
        self._readings[run].follower.advance(
            Stage.ENDED if container.life is Life.ENDED else self._least_stage
        )

    async def _read(self, run: str, follower: Follower) -> None:
        await follower.run()
        del self._readings[run]
        self._fill_free_place()
        self._on_end()

    def _fill_free_place(self) -> None:
        if self.has_backlog:
            self.has_backlog = False
            for pod in list(self.pods.values()):
                self.observe(pod)

    def _end_earlier(self, run: str, container: Container) -> None:
        if container.previous_failure:
            self._discard(run)
        else:
            self._abandon(run)

    def _discard(self, run: str) -> None:
        self.ledger.discard(run)
        if reading := self._readings.pop(run, None):
            reading.task.cancel()
            self._fill_free_place()

    def _abandon(self, run: str) -> None:
        if run in self._readings:
            self._readings[run].follower.advance(Stage.GONE)
        else:
            self.ledger.flag(Flag.CUT_SHORT)
            self.ledger.close(run)


def _run_of(pod: Pod, container: Container) -> str:
    return f"{pod.uid[:_UID_CHARACTERS]}/{container.restarts}"


def _pod_of(run: str) -> str:
    return run.partition("/")[0]
