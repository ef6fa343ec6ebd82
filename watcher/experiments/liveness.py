"""Whether an Experiment still exists, for when the garbage collector may be ahead of our cache."""

from watcher.api.experiment import Experiment
from watcher.api.meta import Envelope
from watcher.api.model import decode
from watcher.kube.client import Client
from watcher.kube.resource import EXPERIMENTS


async def is_alive(client: Client, experiment: Experiment) -> bool:
    raw = await client.get(EXPERIMENTS, experiment.key)
    live = decode(raw, Envelope).metadata if raw else None
    return live is not None and live.uid == experiment.uid and live.deletion_timestamp is None
