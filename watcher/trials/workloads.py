"""Kueue's Workloads. We need one only to suspend a job or end a pod group, so they are read, not watched."""

from collections.abc import Sequence
from typing import Any

import msgspec

from watcher.api import labels
from watcher.api.meta import Envelope, GroupKind, Identified, Owner
from watcher.api.model import decode
from watcher.kinds.catalog import Catalog
from watcher.kinds.job import Job
from watcher.kube.client import Client
from watcher.kube.resource import Resource
from watcher.kube.watch import Selection, list_pages
from watcher.trials.names import is_member_name

WORKLOAD = GroupKind("kueue.x-k8s.io", "Workload")
WORKLOAD_VERBS = ("get", "list", "patch", "delete")


class Workload(Identified, frozen=True):
    active: bool = True
    terminating: bool = False
    owners: tuple[Owner, ...] = ()

    def belongs_to(self, jobs: Sequence[Job]) -> bool:
        """Its owners are these jobs, or members of their group that have since gone."""
        uids = {job.uid for job in jobs}
        group = jobs[0].kueue_group
        strangers = [owner for owner in self.owners if owner.uid not in uids]
        if len(strangers) == len(self.owners):
            return False
        is_our_group = is_member_name(jobs[0].name, group)  # a template can name a group that others share
        return all(is_our_group and is_member_name(owner.name, group) for owner in strangers)


def read_workload(raw: bytes | msgspec.Raw) -> Workload:
    envelope: Envelope = decode(raw, Envelope)
    spec: dict[str, Any] | None = decode(envelope.spec, Any)
    metadata = envelope.metadata
    return Workload(
        key=metadata.key,
        uid=metadata.uid,
        version=int(metadata.resource_version),
        active=(spec or {}).get("active") is not False,
        terminating=metadata.deletion_timestamp is not None,
        owners=metadata.owner_references,
    )


def workload_resource(catalog: Catalog) -> Resource | None:
    """None without Kueue. The stored version needs no conversion webhook."""
    installed = catalog.known(WORKLOAD)
    return installed.resource("") if installed and installed.versions else None


async def find_workload(client: Client, resource: Resource, jobs: Sequence[Job]) -> Workload | None:
    """The Workload of one job or pod group. Its name and labels find it; only its owners make it ours."""
    first = jobs[0]
    found: list[bytes | msgspec.Raw] = []
    if first.kueue_group:
        if raw := await client.get(resource, (first.namespace, first.kueue_group)):
            found.append(raw)
    else:
        selection = Selection(resource, first.namespace, f"{labels.KUEUE_JOB_UID}={first.uid}")
        async for page in list_pages(client.transport, selection):
            found += page.items or ()
    workloads = (read_workload(raw) for raw in found)
    return next((each for each in workloads if each.belongs_to(jobs) and not each.terminating), None)
