"""Finding the cluster, and keeping the credentials for it fresh.

The library loads them; its asyncio side never runs an exec plugin twice, never re-reads a kubeconfig's
token file, and ignores a 401. Loading afresh when due covers all three.
"""

import asyncio
import contextlib
import ipaddress
import math
import os
import time
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubernetes.aio import config as loaders
from kubernetes.aio.client import Configuration

from watcher.telemetry.logs import Log

log = Log(__name__)

_REREAD_SECONDS = 60.0
_SHORTEST_INTERVAL = 1.0
_PLUGIN_TIMEOUT = 30


class CredentialsError(Exception):
    """There is no usable way to reach a cluster."""


class Credentials:
    def __init__(self, kubeconfig: str | None) -> None:
        self._kubeconfig = kubeconfig
        self._loaded_at = -math.inf
        self._due_at = -math.inf
        self._lock = asyncio.Lock()

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due_at

    def rejected(self) -> None:
        """The server answered 401: load again, but not for every request of a burst."""
        self._due_at = min(self._due_at, self._loaded_at + _SHORTEST_INTERVAL)

    async def load(self) -> Any:
        """The library's Configuration: from --kubeconfig, else the pod, else KUBECONFIG, else the home."""
        configuration = Configuration()
        lifetime = _REREAD_SECONDS
        try:
            if self._kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
                loaders.load_incluster_config(client_configuration=configuration, try_refresh_token=False)
            else:
                lifetime = await self._load_kubeconfig(configuration)
        except Exception as error:  # the loaders raise whatever their YAML, file and process calls do
            raise CredentialsError(
                f"cannot load {self._source()}: {error or type(error).__name__}"
            ) from error
        finally:
            self._loaded_at = time.monotonic()
            self._due_at = self._loaded_at + lifetime
        configuration.proxy = configuration.proxy or _proxy_for(configuration.host)
        return configuration

    async def refresh(self, api_client: Any) -> None:
        """Put new credentials in a running client. On failure the old ones stay."""
        async with self._lock:
            if not self.due:
                return
            try:
                fresh = await self.load()
                if fresh.cert_file:
                    api_client.rest_client.ssl_context.load_cert_chain(fresh.cert_file, fresh.key_file)
            except (CredentialsError, OSError) as error:
                log.warning("cannot refresh credentials", error=error)
                return
            api_client.configuration.api_key.update(fresh.api_key)

    async def _load_kubeconfig(self, configuration: Any) -> float:
        if not any(Path(path).is_file() for path in self._paths().split(os.pathsep)):  # noqa: ASYNC240
            raise CredentialsError("no such file. Pass --kubeconfig, or set KUBECONFIG")
        async with asyncio.timeout(_PLUGIN_TIMEOUT):
            loader = await loaders.load_kube_config(
                self._paths(), client_configuration=configuration, persist_config=False
            )
        expiry = getattr(loader, "exec_plugin_expiry", None)
        if expiry is None:
            return _REREAD_SECONDS
        return max(_SHORTEST_INTERVAL, float(expiry.timestamp() - time.time()) * 0.8)

    def _paths(self) -> str:
        return self._kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")

    def _source(self) -> str:
        if self._kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            return "the pod's service account"
        return f"kubeconfig {self._paths()}"


def _proxy_for(server: str) -> str | None:
    """Looked up once: having aiohttp read the environment doubles the CPU cost of a request."""
    url = urlsplit(server)
    host = url.hostname or ""
    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    if _in_excluded_network(host):
        return None
    return urllib.request.getproxies().get(url.scheme)


def _in_excluded_network(host: str) -> bool:
    """Clusters list their service network in NO_PROXY as a CIDR, which urllib does not understand."""
    for entry in urllib.request.getproxies().get("no", "").split(","):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False
