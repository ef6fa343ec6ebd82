"""A kind's REST resource and its URL paths. The names come from the API server, never from a user's text."""

from typing import NamedTuple
from urllib.parse import quote

from watcher.api.meta import EXPERIMENT, POD, TRIAL, KindRef


class Resource(NamedTuple):
    kind: KindRef
    plural: str

    def __str__(self) -> str:
        return f"{self.plural}.{self.kind.group}" if self.kind.group else self.plural

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        """An empty namespace means all of them, or a cluster-scoped kind."""
        parts = ["/apis" if self.kind.group else "/api", self.kind.api_version]
        if namespace:
            parts += ["namespaces", _segment(namespace)]
        parts.append(self.plural)
        if name:
            parts.append(_segment(name))
        if subresource:
            parts.append(subresource)
        return "/".join(parts)


def _segment(name: str) -> str:
    if name in (".", ".."):
        raise ValueError(f"{name!r} is not the name of an object")
    return quote(name, safe="")


CRDS = Resource(
    KindRef("apiextensions.k8s.io", "v1", "CustomResourceDefinition"), "customresourcedefinitions"
)
CLAIMS = Resource(KindRef("", "v1", "PersistentVolumeClaim"), "persistentvolumeclaims")
CONFIG_MAPS = Resource(KindRef("", "v1", "ConfigMap"), "configmaps")
DEPLOYMENTS = Resource(KindRef("apps", "v1", "Deployment"), "deployments")
WEBHOOK_CONFIGURATIONS = tuple(
    Resource(KindRef("admissionregistration.k8s.io", "v1", kind), f"{kind.lower()}s")
    for kind in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
)
EVENTS = Resource(KindRef("", "v1", "Event"), "events")
LEASES = Resource(KindRef("coordination.k8s.io", "v1", "Lease"), "leases")
NAMESPACES = Resource(KindRef("", "v1", "Namespace"), "namespaces")
PODS = Resource(POD, "pods")
SECRETS = Resource(KindRef("", "v1", "Secret"), "secrets")
TRIALS = Resource(TRIAL, "trials")
EXPERIMENTS = Resource(EXPERIMENT, "experiments")
