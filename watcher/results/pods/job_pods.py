"""Finds the pods that belong to one attempt's job, among those that a shared informer holds."""

import asyncio
import time
from collections.abc import Collection
from functools import partial
from typing import NamedTuple, Protocol

from watcher.api.conditions import Obstacle
from watcher.api.reasons import Reason
from watcher.diagnosis.evidence import Evidence
from watcher.kube import backoff
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.informer import Informer
from watcher.kube.resource import PODS
from watcher.kube.turns import Turns
from watcher.kube.watch import Selection, list_pages
from watcher.results.pods import messages
from watcher.results.pods.owners import Owners, is_a_job
from watcher.results.pods.state import Pod, read_pod
from watcher.results.pods.target import Target
from watcher.results.streams import Streams
from watcher.results.tasks import Changes, Tasks

_UID_CHARACTERS = 13  # tells one Trial's pods apart, and keeps status small
_CACHE_LAG_SECONDS = 2.0


def short_uid(pod: Pod) -> str:
    return pod.uid[:_UID_CHARACTERS]


class Services(NamedTuple):
    """What the parts of one attempt's results work with. All but `tasks` are shared among Trials."""

    client: Client
    owners: Owners
    streams: Streams
    turns: Turns
    tasks: Tasks


class Remembered(NamedTuple):
    """What the Trial's status says of its pods, by their short uids."""

    proven: Collection[str] = ()
    stopping: Collection[str] = ()


class PodListener(Protocol):
    def is_of_interest(self, pod: Pod) -> bool:
        """True if this pod is worth the requests that checking its owner chain may take."""

    def signs_changed(self) -> None:
        """Called when a pod whose owner chain is not verified has changed or gone."""

    def pod_changed(self, pod: Pod) -> None: ...

    def pod_went(self, pod: Pod) -> None: ...


class JobPods:
    """Tracks the pods of one job, and tells `listener` of each.

    A pod is "proven" once its owner references are known to lead to the job. Without an informer, pods are
    found only by the list in `catch_up`.
    """

    def __init__(
        self,
        services: Services,
        target: Target,
        informer: Informer[Pod] | None,
        remembered: Remembered,
        listener: PodListener,
        changes: Changes,
    ) -> None:
        self.proven: dict[str, Pod] = {}  # by uid
        # Set if RBAC forbids reading a pod's owner; that pod may not be ours.
        self.denial: Obstacle | None = None
        self._services = services
        self._target = target
        self._informer = informer
        self._remembered = remembered
        self._listener = listener
        self._changes = changes
        self._job_uids: frozenset[str] = frozenset()
        self._others: dict[str, Pod] = {}  # by uid: the last state of each pod that is not proven
        self._to_prove: dict[str, Pod] = {}
        self._proving: asyncio.Task[None] | None = None
        self._owner_problem: Obstacle | None = None
        self._list_problem: Obstacle | None = None
        self._ran_until = 0.0  # the latest end of a pod that had a node and was deleted

    @property
    def is_cached(self) -> bool:
        return self._informer is not None and self._informer.synced.is_set()

    @property
    def obstacle(self) -> Obstacle | None:
        if self._informer and self._informer.problem:
            return messages.pods_obstacle(self._informer.problem)
        return self._list_problem or self._owner_problem or (self.denial if self._target.label else None)

    def evidence(self, is_proof_wanted: bool) -> Evidence:
        """The pods, for a diagnosis. Unless `is_proof_wanted`, no request is spent on their owners."""
        if self._informer is None or self.obstacle or (self.denial and is_proof_wanted):
            return Evidence(has_outage=self._informer is not None and self._informer.has_outage)
        likely = (pod for pod in self._others.values() if not is_proof_wanted and self._may_be_ours(pod))
        pods = [*self.proven.values(), *likely]
        is_complete = self.is_cached and not (is_proof_wanted and self._to_prove)
        return Evidence([pod.signs for pod in pods], is_complete=is_complete, ran_until=self._ran_until)

    def own(self, job_uids: set[str]) -> None:
        """Sets the uids that a pod's owners must lead to: the job's, or that of each pod of a group."""
        if not job_uids <= self._job_uids:
            self._job_uids = frozenset(job_uids)
            cached = self._informer.group(self._target.group) if self._informer else []
            for pod in cached:
                if pod.uid not in self.proven:
                    self.pod_changed(pod)

    def pod_changed(self, pod: Pod) -> None:
        if self._target.is_helper(pod):
            return
        earlier = self.proven.get(pod.uid) or self._others.get(pod.uid)
        pod = pod.judged(earlier, was_stopping=short_uid(pod) in self._remembered.stopping)
        is_known = pod.uid in self.proven or short_uid(pod) in self._remembered.proven
        if is_known or pod.uid in self._job_uids or (pod.controller and pod.controller.uid in self._job_uids):
            self._accept(pod)
            return
        self._others[pod.uid] = pod
        self._listener.signs_changed()
        if self._listener.is_of_interest(pod):
            self._to_prove[pod.uid] = pod
            self._proving = self._proving or self._services.tasks.spawn("owners of pods", self._prove_all())

    def pod_went(self, pod: Pod) -> None:
        """Forgets a deleted pod.

        If its owners are being checked, that goes on: it may be the one that failed.
        """
        is_ours = pod.uid in self.proven or (self._target.label and self._may_be_ours(pod))
        if is_ours and pod.signs.scheduled_at:
            self._ran_until = max(self._ran_until, pod.signs.ended_at or int(time.time()))
        if self._others.pop(pod.uid, None):
            self._listener.signs_changed()
        if known := self.proven.pop(pod.uid, None):
            self._listener.pod_went(known)
            self._changes.announce()

    async def catch_up(self, succeeded_pods: int = 0, unless_forbidden: bool = False) -> None:
        """The job has ended: return once every pod that it had then is known.

        The job's informer may be ahead of the pods'. A cache that shows as many successes as the job has
        counted is recent enough. Otherwise the pods are listed, for which the server scans the namespace.
        """

        def may_give_up() -> bool:
            return unless_forbidden and self.obstacle is not None and self.obstacle.reason == Reason.FORBIDDEN

        def is_recent() -> bool:
            successes = (pod.has_succeeded and not pod.terminating for pod in self.proven.values())
            return sum(successes) >= succeeded_pods

        await self._changes.until(lambda: self._informer is None or self.is_cached or may_give_up())
        if not succeeded_pods or not await self._changes.until(is_recent, _CACHE_LAG_SECONDS):
            failures = 0
            while not await self._list() and not may_give_up():
                failures += 1
                await asyncio.sleep(backoff.delay(failures))
        await self._changes.until(
            lambda: not self._to_prove or (self.denial and not self.obstacle) or may_give_up()
        )

    def stop(self) -> None:
        if self._proving:
            self._proving.cancel()

    def _may_be_ours(self, pod: Pod) -> bool:
        """True if the pod's owner is not a job, and so could be a child of ours."""
        return pod.controller is not None and not is_a_job(pod.controller, self._target.job_kind)

    def _accept(self, pod: Pod) -> None:
        self._others.pop(pod.uid, None)
        self._to_prove.pop(pod.uid, None)
        self.proven[pod.uid] = pod
        self.denial = None
        self._listener.pod_changed(pod)
        self._changes.announce()

    async def _list(self) -> bool:
        """False if that needs another try."""
        target = self._target
        selection = Selection(PODS, target.namespace, target.label and f"{target.label}={target.label_value}")
        take = self._informer.remember if self._informer else self.pod_changed
        try:
            async for page in list_pages(self._services.client.transport, selection):
                for raw in page.items or ():
                    take(await self._services.turns.run(target.namespace, partial(read_pod, raw), len(raw)))
            self._list_problem = None
        except ApiError as error:
            self._list_problem = self._list_problem or messages.pods_obstacle(error)
        self._changes.announce()
        return self._list_problem is None

    async def _prove_all(self) -> None:
        failures = 0
        while self._to_prove:
            errors = [
                (pod, error) for pod in list(self._to_prove.values()) if (error := await self._prove(pod))
            ]
            denied = (messages.owner_obstacle(pod, error) for pod, error in errors if error.code == 403)
            failed = (messages.owner_obstacle(pod, error) for pod, error in errors if error.code != 403)
            self.denial = None if self.proven else next(denied, None)
            problem = next(failed, None)
            # Keep the first wording, as each new one would cause a status write.
            self._owner_problem = problem and (self._owner_problem or problem)
            if not self.denial and not problem:  # a stranger's pod must not hold up a job that has its own
                for pod, _ in errors:
                    self._to_prove.pop(pod.uid, None)
            self._changes.announce()
            failures = failures + 1 if self.denial or problem else 0
            await asyncio.sleep(backoff.delay(failures) if failures else 0)
        self._proving = self.denial = self._owner_problem = None

    async def _prove(self, pod: Pod) -> ApiError | None:
        job_uids = self._job_uids
        try:
            is_ours = pod.uid in job_uids or await self._services.owners.lead_to(
                pod.namespace, pod.controller, self._target.job_kind, job_uids
            )
        except ApiError as error:
            if pod.uid in self._others:
                return error
            is_ours = False  # it has gone meanwhile
        if job_uids is self._job_uids and (newest := self._to_prove.pop(pod.uid, None)) and is_ours:
            has_gone = pod.uid not in self._others
            self._accept(newest)
            if has_gone:
                self.pod_went(newest)
        return None
