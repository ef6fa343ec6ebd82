"""Writes each finished Trial's result into its folder, and removes the launches that no Experiment names."""

import asyncio
from contextlib import suppress
from pathlib import Path

from watcher.api.experiment import read_experiment
from watcher.api.meta import Key
from watcher.api.summary import summary_of
from watcher.api.trial import Trial, read_trial
from watcher.kube.client import Client
from watcher.kube.informer import Informer
from watcher.kube.queue import Requeue, WorkQueue
from watcher.kube.resource import EXPERIMENTS, TRIALS
from watcher.kube.watch import Selection, list_pages
from watcher.local.files import is_locked
from watcher.local.node.seats import Seats
from watcher.workspace.folder import RESULT, TrialFolder, flush, remove
from watcher.workspace.launch import LOCK

_LAUNCHES: Key = ("", "launches")  # no Trial has this key


class Keeper:
    def __init__(self, client: Client, launches: Path, seats: Seats) -> None:
        self._client = client
        self._launches = launches
        self._seats = seats
        self._ended_here: set[Key] = set()  # the Trials that have ended since this process started
        self._queue = WorkQueue("local-folders", self._reconcile)
        self._trials = Informer(client, Selection(TRIALS), read_trial, self._trial_changed)
        self._experiments = Informer(
            client, Selection(EXPERIMENTS), read_experiment, self._experiment_changed
        )

    async def run(self) -> None:
        self._queue.add(_LAUNCHES)
        await asyncio.gather(self._trials.run(), self._experiments.run(), self._queue.run())

    def _trial_changed(self, old: Trial | None, new: Trial | None) -> None:
        if old and not new:
            self._ended_here.discard(old.key)
        if new and new.outcome and new.folder:
            if old and not old.outcome:
                self._ended_here.add(new.key)
            self._queue.add(new.key)

    def _experiment_changed(self, _old: object, new: object) -> None:
        if new is None:
            self._queue.add(_LAUNCHES)

    async def _reconcile(self, key: Key) -> Requeue | None:
        if key == _LAUNCHES:
            await self._remove_unused_launches()
        elif trial := self._trials.objects.get(key):
            if not (folder := TrialFolder(Path(trial.folder))).exists:
                # The project may have been moved away just now, and come back.
                return (
                    Requeue(back_off=True)
                    if key in self._ended_here and not folder.path.parent.exists()
                    else None
                )
            if self._seats.is_in_use(folder):
                return Requeue(back_off=True)
            try:
                await asyncio.to_thread(_complete, folder, trial)
            except OSError:  # a full disk
                return Requeue(back_off=True)
        return None

    async def _remove_unused_launches(self) -> None:
        # In this order: a launch is locked until its Experiment exists, so the list is sure to have that.
        unused = [each for each in self._launches.glob("*") if not is_locked(each / LOCK)]
        async for page in list_pages(self._client.transport, Selection(EXPERIMENTS)):
            for raw in map(bytes, page.items or ()):
                unused = [each for each in unused if each.name.encode() not in raw]
        for each in unused:
            with suppress(OSError):
                await asyncio.to_thread(remove, each)


def _complete(folder: TrialFolder, trial: Trial) -> None:
    folder.close()  # a crash may have left it open
    if folder.path.is_dir() and not (folder.path / RESULT).exists():
        partial = folder.work / RESULT
        partial.write_text(summary_of(trial), "utf-8")
        flush(partial)
        partial.replace(folder.path / RESULT)
