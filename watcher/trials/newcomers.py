"""Lets new Trials start while a long first list of all Trials is still being read."""

import asyncio
from contextlib import aclosing

from watcher.api.meta import Envelope
from watcher.api.model import decode
from watcher.api.trial import Trial
from watcher.kube.client import Client
from watcher.kube.errors import PermanentError, TransientError
from watcher.kube.informer import Informer
from watcher.kube.watch import watch_events
from watcher.telemetry.logs import Log

log = Log(__name__)

_NEVER_SEEN = "status.startTime="  # the CRD lists this field as selectable
_PAUSE_SECONDS = 1


async def take_in_new_trials(client: Client, cache: Informer[Trial]) -> None:
    """Puts each Trial that no controller has seen into the cache. Cancel it once the cache is synced."""
    await cache.has_long_list.wait()
    selection = cache.selection._replace(fields=_NEVER_SEEN)
    while True:
        try:
            async with aclosing(watch_events(client.transport, selection, version=0)) as events:
                async for event in events:
                    if event and event.type == "ADDED":
                        # Read live, since a stale copy of a finished Trial would get its job again.
                        envelope: Envelope = decode(event.object, Envelope)
                        if raw := await client.get(selection.resource, envelope.metadata.key):
                            await cache.absorb(raw)
        except PermanentError as error:  # as under the CRD of an older release
            log.warning("new trials wait until all trials are listed", error=error)
            return
        except TransientError as error:
            log.debug("watch of new trials failed", error=error)
        await asyncio.sleep(_PAUSE_SECONDS)
