"""Chooses where an Experiment's points are sampled: in a sampler process, or in a thread of this one.

The algorithms that learn nothing are cheap and bounded, so they need no process, and wait for none.
"""

import os
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from watcher.api import limits
from watcher.api.view import Point
from watcher.experiments.sampling.pool import ONE_THREAD, SamplerPool, SearchError
from watcher.kube.turns import Turns
from watcher.search.registry import ALGORITHMS
from watcher.search.samplers.protocol import Journal, Question, explain

if TYPE_CHECKING:
    from watcher.search.samplers.engine import InProcess


class Samplers:
    """The samplers of all Experiments. It owns the process pool, and the engines that run in this process."""

    def __init__(self) -> None:
        self._pool = SamplerPool()
        self._turns = Turns()
        self._cheap: WeakKeyDictionary[Journal, InProcess] = WeakKeyDictionary()
        os.environ.update(ONE_THREAD)  # or NumPy, once imported, would start a thread for each core

    async def ask(self, journal: Journal, question: Question) -> list[Point]:
        """Returns points for the first few of the wanted Trials, at least one. Raises SearchError."""
        if ALGORITHMS[journal.setup.algorithm].learns:
            return await self._pool.ask(journal, question)

        from watcher.search.samplers.engine import InProcess  # with NumPy, which Trials alone do not need

        search = self._cheap.pop(journal, None) or InProcess()
        try:
            reply = await self._turns.run_in_thread(journal.namespace, search.request(journal, question))
        except ModuleNotFoundError as error:
            raise SearchError(explain(error, limits.SEARCH_BYTES)) from None
        self._cheap[journal] = search  # only after a success, so that a failure starts afresh
        return reply.points

    async def warm_up(self) -> None:
        await self._pool.warm_up()

    async def close(self) -> None:
        await self._pool.close()
