"""Makes one Experiment's Trials: asks for their points in the background, then creates them."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from watcher.api.conditions import Obstacle
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import Experiment
from watcher.api.meta import EXPERIMENT
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.trial import Trial
from watcher.experiments.liveness import is_alive
from watcher.experiments.proposals import Proposals
from watcher.experiments.search.pool import SearchError
from watcher.experiments.search.samplers import Samplers
from watcher.experiments.template import Template
from watcher.kube.bugs import report_bug
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.informer import Informer
from watcher.kube.queue import Requeue
from watcher.kube.resource import TRIALS
from watcher.kube.turns import Turns
from watcher.telemetry.logs import Log
from watcher.telemetry.probes import Health

log = Log(__name__)

_LONGEST_PAUSE = 300.0  # a sampler that fails has often used a minute of CPU to do so
_LONG_WAIT_SECONDS = 10.0
_LONG_WAIT = Obstacle(
    Reason.WAITING_FOR_SAMPLER,
    f"The next point has taken over {_LONG_WAIT_SECONDS:.0f} s, as this search or others of its namespace "
    "are costly. It goes on by itself; to hasten it, use fewer parameters or a cheaper algorithm",
)


class Maker:
    def __init__(
        self,
        client: Client,
        trials: Informer[Trial],
        samplers: Samplers,
        turns: Turns,
        health: Health,
        wake: Callable[[], None],
    ) -> None:
        self.setback: Obstacle | None = None
        self.doubts_owner = False  # a Trial has gone, maybe because the Experiment has
        self._client = client
        self._trials = trials
        self._samplers = samplers
        self._turns = turns
        self._health = health
        self._wake = wake
        self._asking = False
        self._generation = 0
        self._failed_asks = 0
        self._next_ask = 0.0

    async def start(
        self,
        experiment: Experiment,
        indexes: list[int],
        proposals: Proposals,
        template: Template,
        is_current: Callable[[], bool],
    ) -> Requeue:
        if self.doubts_owner and not await self._owner_lives(experiment):
            return Requeue()
        if experiment.generation != self._generation:  # the edit may be the remedy
            self._generation, self._next_ask = experiment.generation, 0.0
        wanted = proposals.fill(indexes)
        pause = self._next_ask - time.monotonic()
        if wanted and pause <= 0 and not self._asking:
            self._asking = True
            self._health.spawn("ask", self._ask(experiment, proposals, wanted))
        for index in indexes:
            if index in proposals.ready and is_current() and not self.doubts_owner:
                obstacle = await self._create(experiment, proposals, template, index)
                if obstacle != self.setback and (obstacle or not self._failed_asks):
                    self.setback = obstacle
                    self._wake()
                if obstacle:
                    return Requeue(back_off=True)
        return Requeue(after=pause if wanted and pause > 0 else None)

    async def _owner_lives(self, experiment: Experiment) -> bool:
        """The garbage collector can be ahead of our cache, and would delete a replacement after it ran."""
        self.doubts_owner = False
        try:
            if not await is_alive(self._client, experiment):
                self.doubts_owner = True
        except ApiError:
            self.doubts_owner = True
            raise
        return not self.doubts_owner

    async def _ask(self, experiment: Experiment, proposals: Proposals, wanted: list[tuple[int, str]]) -> None:
        long_wait = asyncio.get_running_loop().call_later(_LONG_WAIT_SECONDS, self._show_long_wait)
        try:
            points = await self._samplers.ask(proposals.journal, wanted)
            for (index, _), point in zip(wanted, points, strict=False):
                proposals.offer(index, point)
        except SearchError as error:
            log.warning("search failed; will retry", experiment="/".join(experiment.key), error=error)
            self._pause_asking(Obstacle(Reason.SEARCH_FAILED, f"No point could be chosen, as {error}"))
        except Exception as error:
            self._pause_asking(report_bug(error, EXPERIMENT.kind, experiment.key))
        else:
            if self._failed_asks or self.setback is _LONG_WAIT:
                self._failed_asks, self.setback = 0, None
        finally:
            long_wait.cancel()
            self._asking = False
            self._wake()

    def _pause_asking(self, why: Obstacle) -> None:
        self._failed_asks += 1
        self._next_ask = time.monotonic() + min(2 ** min(self._failed_asks, 10), _LONGEST_PAUSE)
        self.setback = why

    def _show_long_wait(self) -> None:
        self.setback = self.setback or _LONG_WAIT
        self._wake()

    async def _create(
        self, experiment: Experiment, proposals: Proposals, template: Template, index: int
    ) -> Obstacle | None:
        name = proposals.names.of(index)
        try:
            render = partial(template.trial, name, proposals.ready[index])
            raw = await self._client.post(
                TRIALS, await self._turns.run(experiment.namespace, render, template.size)
            )
        except InvalidSpecError as error:
            return Obstacle(Reason.INVALID_SPEC, str(error))
        except ApiError as error:
            if error.is_about_the_server:
                raise
            if error.code != 409:
                message = f"The server refuses a Trial, which is tried again: {error.message}"
                return Obstacle(Reason.TRIAL_NOT_CREATED, message)
            # Most likely our own, whose answer was lost. Its point must be known before the next is chosen.
            if (existing := await self._client.get(TRIALS, (experiment.namespace, name))) is None:
                raise
            raw = existing
        trial = await self._trials.absorb(raw)
        if trial.experiment is None or trial.experiment.uid != experiment.uid:
            message = f"The name {name} is held by a Trial that this Experiment does not own: delete that one"
            return Obstacle(Reason.TRIAL_NOT_CREATED, message)
        return None
