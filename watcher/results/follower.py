"""Reading the log of one run to its end, across broken connections.

The end of a stream proves nothing: it also ends at rotation, or when a server restarts. So a log is followed
while its container runs, and read once more from our position when the container is known to have ended.
"""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum, auto

from watcher.api.conditions import Obstacle
from watcher.kube import backoff
from watcher.kube.client import Client
from watcher.kube.errors import ApiError, PassingError
from watcher.kube.resource import PODS
from watcher.results import messages
from watcher.results.ledger import Flag, Ledger
from watcher.results.lines import Splitter
from watcher.results.pods import Pod, read_pod
from watcher.results.turns import SLICE_BYTES, Turns
from watcher.telemetry import metrics

_QUIET_SECONDS = 600.0  # a half-open connection looks like a quiet log
_LAST_WORDS_SECONDS = 5.0  # how long an open stream may be silent once its container has ended
_ANSWER_SECONDS = 60.0
_STATUS_LAG_SECONDS = 1.0  # from the end of a stream until the pod's status tells why
_GRACE_SECONDS = 3.0  # failures shorter than this are not worth telling anyone


class Stage(IntEnum):
    """What is known of the run. It only moves forward."""

    RUNNING = auto()
    OUTSTAYED = auto()  # it runs on after its job has ended: read what is there, and stop
    ENDED = auto()
    GONE = auto()  # a new request would find no log, or another run's


class Follower:
    def __init__(
        self,
        client: Client,
        turns: Turns,
        ledger: Ledger,
        run: str,
        pod: Pod,
        container: str,
        on_news: Callable[[], None],
    ) -> None:
        self.pod = pod
        self.container = container
        self.stage = Stage.RUNNING
        self.obstacle: Obstacle | None = None
        self._client = client
        self._turns = turns
        self._ledger = ledger
        self._run = run
        self._on_news = on_news
        self._cursor = ledger.open(run)
        self._splitter = Splitter()
        self._reached_end = False  # of the last stream that opened
        self._reached_end_before = False  # of the one before it
        self._advanced = asyncio.Event()
        self._silence: asyncio.Timeout | None = None  # set while a followed log is waited for
        self._failing_since = 0.0

    def advance(self, stage: Stage) -> None:
        if stage > self.stage:
            self.stage = stage
            self._advanced.set()
            if self._silence and not self._silence.expired():
                self._silence.reschedule(self._patience(follow=True))

    async def run(self) -> None:
        """Returns when nothing more can be read, with the run closed in the ledger."""
        with metrics.LOG_STREAMS.track_inprogress():
            fruitless = 0
            while self.stage is not Stage.GONE:
                self._advanced.clear()
                position = self._cursor.position
                if await self._try_reading():
                    break
                fruitless = fruitless + 1 if self._cursor.position == position else 1
                with suppress(TimeoutError):
                    async with asyncio.timeout(max(backoff.delay(fruitless), _STATUS_LAG_SECONDS)):
                        await self._advanced.wait()
        self._close()

    async def _try_reading(self) -> bool:
        """True if that was the last request."""
        is_last = self.stage is not Stage.RUNNING
        try:
            if self._failing_since and not await self._pod_exists():
                return is_last  # the cache has yet to say how it ended
            await self._read(follow=not is_last)
        except TimeoutError:
            if is_last:
                self._failed(PassingError(0, "the node does not answer"))
            return False
        except ApiError as error:
            if is_last and error.code in (400, 404):
                return True  # the node no longer has this log
            self._failed(error)
            return False
        return is_last

    async def _pod_exists(self) -> bool:
        """Logs are asked for by name. After an outage the cache may not know yet that a namesake has it."""
        raw = await self._client.get(PODS, self.pod.key)
        return raw is not None and read_pod(raw).uid == self.pod.uid

    async def _read(self, follow: bool) -> None:
        query = [("container", self.container), ("timestamps", "true")]
        if follow:
            query.append(("follow", "true"))
        if self._cursor.since:
            query.append(("sinceTime", self._cursor.since))
        path = PODS.path(*self.pod.key, "log")
        try:
            async with asyncio.timeout_at(self._patience(follow)) as silence:
                self._silence = silence if follow else None
                async with self._client.transport.stream(path, query, timeout=None) as chunks:
                    self._opened()
                    async for chunk in chunks:
                        self._silence = None
                        silence.reschedule(None)
                        await self._digest(chunk)
                        if follow and self.stage is Stage.OUTSTAYED:
                            return
                        silence.reschedule(self._patience(follow))
                        self._silence = silence if follow else None
                    self._reached_end = True
        finally:
            self._silence = None

    def _patience(self, follow: bool) -> float:
        """The time until which silence is no reason to connect again."""
        if not follow:
            seconds = _ANSWER_SECONDS
        elif self.stage is Stage.RUNNING:
            seconds = _QUIET_SECONDS * random.uniform(0.5, 1)
        else:
            seconds = 0 if self.stage is Stage.OUTSTAYED else _LAST_WORDS_SECONDS
        return asyncio.get_running_loop().time() + seconds

    def _opened(self) -> None:
        self._cursor.rewind()
        self._splitter = Splitter()
        self._reached_end_before, self._reached_end = self._reached_end, False
        self._failing_since = 0.0
        if self.obstacle:
            self.obstacle = None
            self._on_news()

    async def _digest(self, chunk: bytes) -> None:
        metrics.LOG_BYTES.inc(len(chunk))
        for start in range(0, len(chunk), SLICE_BYTES):
            async with self._turns.turn():
                pieces = self._cursor.unread(self._splitter.feed(chunk[start : start + SLICE_BYTES]))
                if self._ledger.record(self._run, pieces):
                    self._on_news()
                if self._cursor.lost_place:
                    self._flag_gap(Flag.ROTATED)

    def _failed(self, error: ApiError) -> None:
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if error.code == 403 or now - self._failing_since >= _GRACE_SECONDS:
            obstacle = messages.log_obstacle(self.pod, error)
            # The text of an error may differ each time, and each change would be a write.
            if self.obstacle is None or self.obstacle.reason != obstacle.reason:
                self.obstacle = obstacle
                self._on_news()

    def _close(self) -> None:
        if self._reached_end and self.stage is not Stage.OUTSTAYED:
            self._ledger.record(self._run, self._cursor.unread(self._splitter.finish()))
        # An empty answer after a stream that ended well means only that the node has cleaned up.
        found_its_place = self._cursor.has_caught_up or self._reached_end_before
        if not self._reached_end or not found_its_place:
            self._flag_gap(Flag.CUT_SHORT)
        if self._cursor.lost_place:
            self._flag_gap(Flag.ROTATED)
        self._ledger.close(self._run)

    def _flag_gap(self, flag: Flag) -> None:
        if self._ledger.flag(flag):
            metrics.LOG_GAPS.inc()
            self._on_news()
