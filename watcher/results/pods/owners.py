"""Whether a pod belongs to a job. Only the chain of controller owner uids can say; a label proves nothing."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Set

from watcher.api.meta import DNS_SUBDOMAIN, TRIAL, Envelope, GroupKind, KindRef, Owner
from watcher.api.model import decode
from watcher.kinds.catalog import Catalog
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.resource import Resource
from watcher.telemetry.probes import Health

_NAME = re.compile(r"[a-z0-9][-.a-z0-9]{0,252}")
_LONGEST_CHAIN = 8
_REMEMBERED = 4096
_ERROR_SECONDS = 1.0


def is_a_job(owner: Owner, job_kind: GroupKind) -> bool:
    """True for an owner at which the way up from a pod ends: a job, or the Trial of a bare pod."""
    return owner.is_a(TRIAL) or KindRef.of(owner.api_version, owner.kind).group_kind == job_kind


class Owners:
    """Reads each owner between a pod and its job once, however many pods and Trials ask."""

    def __init__(self, client: Client, catalog: Catalog, health: Health) -> None:
        self._client = client
        self._health = health
        self._catalog = catalog
        self._controllers: OrderedDict[tuple[str, Owner], asyncio.Task[Owner | ApiError | None]] = (
            OrderedDict()
        )

    async def lead_to(
        self, namespace: str, owner: Owner | None, job_kind: GroupKind, job_uids: Set[str]
    ) -> bool:
        """Whether `owner` is one of the jobs, or below one. Raises ApiError if an owner cannot be read."""
        for _ in range(_LONGEST_CHAIN):
            if owner is None:
                break
            if owner.uid in job_uids:
                return True
            if is_a_job(owner, job_kind):
                break  # another job's
            owner = await self._controller_of(namespace, owner)
        return False

    async def _controller_of(self, namespace: str, owner: Owner) -> Owner | None:
        key = (namespace, owner)
        if key not in self._controllers:

            def forget(_: Exception) -> None:  # each Trial that waits for the answer gets the exception
                self._controllers.pop(key, None)

            self._controllers[key] = self._health.spawn("owner look-up", self._read(namespace, owner), forget)
            if len(self._controllers) > _REMEMBERED:
                self._controllers.popitem(last=False)
        self._controllers.move_to_end(key)
        answer = await asyncio.shield(self._controllers[key])
        if isinstance(answer, ApiError):
            raise answer.with_traceback(None)
        return answer

    async def _read(self, namespace: str, owner: Owner) -> Owner | ApiError | None:
        try:
            resource = await self._resource_of(owner)
            raw = await self._client.get(resource, (namespace, owner.name)) if resource else None
        except ApiError as error:
            loop = asyncio.get_running_loop()
            loop.call_later(_ERROR_SECONDS, self._controllers.pop, (namespace, owner), None)
            return error
        if raw is None:
            return None
        envelope: Envelope = decode(raw, Envelope)
        return envelope.metadata.controller if envelope.metadata.uid == owner.uid else None

    async def _resource_of(self, owner: Owner) -> Resource | None:
        """A reference is its author's text, which the server does not check."""
        kind = KindRef.of(owner.api_version, owner.kind)
        if not DNS_SUBDOMAIN.fullmatch(kind.group or "core") or not _NAME.fullmatch(owner.name):
            return None
        installed = await self._catalog.find(kind.group_kind)
        if installed is None or not installed.versions or not installed.namespaced:
            return None
        return installed.resource(kind.version)
