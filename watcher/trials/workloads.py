"""Finding the Kueue Workload that we may change: to suspend a job, or to end a pod group."""

from collections.abc import Sequence

import msgspec

from watcher.api import labels
from watcher.diagnosis.events import read_warning
from watcher.diagnosis.workloads import WORKLOAD, Workload, current_workload, read_workload
from watcher.kinds.catalog import Catalog
from watcher.kinds.job import Job
from watcher.kube.client import Client
from watcher.kube.resource import EVENTS, Resource
from watcher.kube.watch import Selection, list_pages
from watcher.trials.names import is_member_name

WORKLOAD_VERBS = ("get", "list", "watch", "patch", "delete")


def belongs_to(workload: Workload, jobs: Sequence[Job]) -> bool:
    """True if the Workload's owners are these jobs, or members of their pod group that have since gone."""
    uids = {job.uid for job in jobs}
    group = jobs[0].kueue_group
    strangers = [owner for owner in workload.owners if owner.uid not in uids]
    if len(strangers) == len(workload.owners):
        return False
    is_our_group = is_member_name(jobs[0].name, group)  # a template can name a group that others share
    return all(is_our_group and is_member_name(owner.name, group) for owner in strangers)


def workload_resource(catalog: Catalog) -> Resource | None:
    """The resource of Kueue's Workloads, or None without Kueue.

    The storage version needs no conversion webhook.
    """
    installed = catalog.known(WORKLOAD)
    return installed.resource("") if installed and installed.versions else None


async def eviction_times(client: Client, namespace: str, name: str) -> list[float]:
    """When Kueue evicted the pod or the pod group of this name. The Events outlive its Workload."""
    selection = Selection(EVENTS, namespace, fields=f"involvedObject.kind={WORKLOAD.kind}")
    events = [
        read_warning(raw)
        async for page in list_pages(client.transport, selection)
        for raw in page.items or ()
    ]
    return [
        each.last_at
        for each in events
        if each.reason.startswith(("Preempted", "EvictedDueTo"))
        and (each.about.name == name or each.about.name.rpartition("-")[0] == f"pod-{name}")
    ]


async def find_workload(client: Client, resource: Resource, jobs: Sequence[Job]) -> Workload | None:
    """Reads the Workload of one job or pod group live.

    It is found by name or label, and verified by its owners.
    """
    first = jobs[0]
    found: list[bytes | msgspec.Raw] = []
    if first.kueue_group:
        if raw := await client.get(resource, (first.namespace, first.kueue_group)):
            found.append(raw)
    else:
        selection = Selection(resource, first.namespace, f"{labels.KUEUE_JOB_UID}={first.uid}")
        async for page in list_pages(client.transport, selection):
            found += page.items or ()
    return current_workload((each for each in map(read_workload, found) if belongs_to(each, jobs)), jobs)
