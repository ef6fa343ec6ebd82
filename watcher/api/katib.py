"""How an installation of Katib shows in a cluster."""

from collections.abc import Iterable

from watcher.api import fields
from watcher.api.model import Json
from watcher.api.objective import MetricsCollector

NAMESPACE = "kubeflow"
CONTROLLER = "katib-controller"
CONFIG_MAP = "katib-config"
WEBHOOKS = "katib.kubeflow.org"  # the name of both configurations
FINALIZERS = frozenset({"update-prometheus-metrics", "clean-metrics-in-db"})


def namespaces_of(webhook_configurations: Iterable[Json]) -> list[str]:
    """Where to look for the controller. Not everywhere: any tenant can give a Deployment that name."""
    named = fields.find_all(list(webhook_configurations), "*.webhooks.*.clientConfig.service.namespace")
    return list(dict.fromkeys([*named, NAMESPACE]))


def is_live(deployment: Json) -> bool:
    return bool(deployment["spec"].get("replicas", 1) or deployment.get("status", {}).get("replicas"))


def sidecar_logs_metrics(spec: MetricsCollector) -> bool:
    """Its sidecar logs each line of text behind a prefix, which spoils JSON. Of event files, nothing."""
    place = spec.source.file_system_path if spec.source else None
    is_json = place is not None and place.format == "JSON"
    return not is_json and (spec.collector is None or spec.collector.kind in ("", "StdOut", "File"))
