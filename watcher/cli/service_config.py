"""The config that the service runs with, as far as a person's credentials show it."""

from typing import TYPE_CHECKING, Any

from watcher.api.model import decode
from watcher.config.documents import DocumentError
from watcher.config.loading import parse_config
from watcher.config.schema import Config
from watcher.kube.resource import CONFIG_MAPS

if TYPE_CHECKING:
    from watcher.cli.cluster import Cluster

CONFIG_KEY = "watcher.yaml"
CONFIG_MAP = "trial-watcher"


def deployed_config(cluster: "Cluster", namespace: str) -> tuple[Config, str]:
    """The config in the service's namespace; else the defaults, with the reason."""
    from watcher.cli.cluster import ClusterError

    try:
        raw = cluster.get(CONFIG_MAPS, (namespace, CONFIG_MAP))
        text = (decode(raw, Any).get("data") or {}).get(CONFIG_KEY) if raw else None
        if text is not None:
            return parse_config(text.encode()), ""
        problem = f"was not found, or has no {CONFIG_KEY}"
    except DocumentError as error:
        problem = f"is broken, so the service keeps its last good config ({error})"
    except ClusterError as error:
        if error.code != 403:
            raise
        problem = "is not yours to read"
    return parse_config(b""), f"ConfigMap {namespace}/{CONFIG_MAP} {problem}"
