"""The verbs that we use, each with the precondition that makes it safe. Objects come back as JSON bytes."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from kubernetes.aio.client import Configuration

from watcher.api.labels import FIELD_MANAGER
from watcher.api.meta import Identified, Key
from watcher.api.model import Json, decode
from watcher.kube.access.target import Target
from watcher.kube.credentials import Credentials
from watcher.kube.errors import ApiError, PermanentError
from watcher.kube.resource import Resource
from watcher.kube.transport import Transport, report_loop_error

# With the charset suffix, the `kubernetes` library sends our bytes as they are. Its own encoding escapes an
# emoji as a surrogate pair, which the API server's YAML parser refuses.
_APPLY = "application/apply-patch+yaml; charset=utf-8"
_MERGE_PATCH = "application/merge-patch+json"
_JSON_PATCH = "application/json-patch+json"
_MANAGER = ("fieldManager", FIELD_MANAGER)
# An apply refuses unknown fields anyway. Validation would only parse the body again, for duplicate keys.
_APPLY_QUERY = (_MANAGER, ("fieldValidation", "Ignore"))
# Legal in JSON, but YAML refuses them or reads them as line breaks.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Client:
    """Reads and writes single objects of any resource. Lists and watches are in `watch`."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    async def get(self, resource: Resource, key: Key) -> bytes | None:
        """A live read. None means that the object does not exist."""
        try:
            return await self.transport.send("GET", resource.path(*key))
        except PermanentError as error:
            if error.object_is_absent:
                return None
            raise

    async def create(self, resource: Resource, manifest: Json) -> bytes:
        """Create by server-side apply; 409 if the name exists, whoever made it."""
        metadata = manifest["metadata"]
        # No stored object has this version, so the apply can never update one.
        create_only = {**manifest, "metadata": {**metadata, "resourceVersion": "1"}}
        path = resource.path(metadata["namespace"], metadata["name"])
        try:
            return await self.transport.send("PATCH", path, _APPLY_QUERY, _as_yaml(create_only), _APPLY)
        except ApiError as error:
            if error.code != 500 and "error decoding YAML" not in error.message:
                raise
        # Apply answers a bad field with an opaque 500, and refuses a few manifests that are valid.
        return await self.post(resource, manifest)

    async def post(self, resource: Resource, manifest: Json, *, dry_run: bool = False) -> bytes:
        path = resource.path(manifest["metadata"].get("namespace", ""))
        query = [_MANAGER, ("fieldValidation", "Strict"), *([("dryRun", "All")] if dry_run else [])]
        return await self.transport.send("POST", path, query, manifest)

    async def patch(self, resource: Resource, target: Identified, change: Json) -> bytes:
        """Sends a merge patch with `target`'s uid, so that it fails on another object of the same name."""
        body = {**change, "metadata": {**change.get("metadata", {}), "uid": target.uid}}
        return await self.transport.send("PATCH", resource.path(*target.key), [_MANAGER], body, _MERGE_PATCH)

    async def replace_fields(self, resource: Resource, target: Identified, values: Json) -> bytes:
        """Set whole fields, by their JSON pointers. 409 if `target` has changed."""
        return await self._set(resource.path(*target.key), str(target.version), values)

    async def delete(
        self,
        resource: Resource,
        target: Identified,
        propagation: str = "Background",
        *,
        only_if_unchanged: bool = False,
    ) -> bool:
        """Deletes `target`, with its uid as a precondition. Returns False if it was gone, or has changed."""
        version = {"resourceVersion": str(target.version)} if only_if_unchanged else {}
        options = {"preconditions": {"uid": target.uid, **version}, "propagationPolicy": propagation}
        try:
            await self.transport.send("DELETE", resource.path(*target.key), body=options)
        except PermanentError as error:
            if error.object_is_absent or error.code == 409:
                return False
            raise
        return True

    async def write_status(
        self, resource: Resource, target: Identified, status: Any, *, take_over: bool = False
    ) -> bytes:
        """Sets the whole status by server-side apply. Raises a 409 if `target` has changed.

        The precondition is the resourceVersion, because the API server ignores a uid here. Pass `take_over`
        if another field manager has written the status, since an apply would leave that manager's fields.
        """
        if take_over:
            return await self._take_over_status(resource, target, status)
        body = {
            "apiVersion": resource.kind.api_version,
            "kind": resource.kind.kind,
            "metadata": {"name": target.name, "resourceVersion": str(target.version)},
            "status": status,
        }
        path = resource.path(*target.key, "status")
        query = [*_APPLY_QUERY, ("force", "true")]
        return await self.transport.send("PATCH", path, query, _as_yaml(body), _APPLY)

    async def _take_over_status(self, resource: Resource, target: Identified, status: Any) -> bytes:
        whole = msgspec.json.decode(msgspec.json.encode(status))
        replaced = await self._set(
            resource.path(*target.key, "status"), str(target.version), {"/status": whole}
        )
        # Hand every status field to our apply, so that it can remove them later.
        stored: Json = decode(replaced, Any)
        metadata = stored["metadata"]
        entries = _with_status_as_ours(metadata.get("managedFields", []))
        try:
            path = resource.path(*target.key)
            return await self._set(path, metadata["resourceVersion"], {"/metadata/managedFields": entries})
        except ApiError:
            return replaced  # the status is stored, and the next write takes over again

    async def _set(self, path: str, version: str, values: Json) -> bytes:
        operations = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            *({"op": "add", "path": pointer, "value": value} for pointer, value in values.items()),
        ]
        return await self.transport.send("PATCH", path, [_MANAGER], operations, _JSON_PATCH)


@asynccontextmanager
async def connect(target: Target, max_in_flight: int = 32) -> AsyncIterator[Client]:
    """A client for the running event loop. Raises CredentialsError if the target's user cannot log in."""
    asyncio.get_running_loop().set_exception_handler(report_loop_error)
    configuration = target.configure(Configuration())
    credentials = Credentials(target, configuration, await asyncio.to_thread(target.login.current))
    transport = Transport(configuration, credentials, max_in_flight)
    try:
        yield Client(transport)
    finally:
        await transport.close()


def _as_yaml(value: Any) -> bytes:
    encoded = msgspec.json.encode(value)
    if encoded.isascii() and b"\x7f" not in encoded:
        return encoded
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()


def _with_status_as_ours(entries: list[Json]) -> list[Json]:
    of_status = [entry for entry in entries if entry.get("subresource") == "status"]
    if not of_status:
        return entries
    fields: Json = {}
    for entry in of_status:
        _merge_into(fields, entry.get("fieldsV1", {}))
    ours = {**of_status[-1], "manager": FIELD_MANAGER, "operation": "Apply", "fieldsV1": fields}
    return [*(entry for entry in entries if entry not in of_status), ours]


def _merge_into(fields: Json, more: Json) -> None:
    for name, below in more.items():
        _merge_into(fields.setdefault(name, {}), below)
