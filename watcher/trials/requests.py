"""Sends the requests that `decide` asks for, and records the responses in LiveReads."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from watcher.api.fields import missing_from
from watcher.api.meta import Envelope
from watcher.api.model import Json, decode
from watcher.api.trial import Trial
from watcher.diagnosis.workloads import read_workload
from watcher.kinds.job import Job
from watcher.kube.client import Client
from watcher.kube.errors import PermanentError
from watcher.kube.informer import Informer
from watcher.kube.resource import PODS, Resource
from watcher.kube.turns import Turns, off_loop_if_large
from watcher.kube.watch import Selection, list_pages
from watcher.telemetry.logs import Log
from watcher.trials import actions
from watcher.trials.facts import LiveReads
from watcher.trials.late_webhook import first_missing_field
from watcher.trials.workloads import eviction_times, find_workload

log = Log(__name__)


class Requests:
    """Sends one Trial's requests during one reconcile. `jobs` is the informer of the Trial's job kind."""

    def __init__(
        self,
        client: Client,
        turns: Turns,
        trial: Trial,
        jobs: Informer[Job],
        workloads: Resource | None,
        live: LiveReads,
    ) -> None:
        self._client = client
        self._turns = turns
        self._trial = trial
        self._jobs = jobs
        self._resource = jobs.selection.resource
        self._workloads = workloads
        self._learnt = live

    async def send(self, request: actions.Request) -> None:
        match request:
            case actions.CreateJobs(manifests):
                for manifest in manifests:
                    await self._create(manifest)
            case actions.CompareWithDryRun(job, manifest):
                self._learnt.missed_default = await self._missed_default(job, manifest)
            case actions.ReadJobs(names):
                for name in names:
                    await self.read(name)
            case actions.PatchJob(job, change):
                await self._patch(job, change)
            case actions.ReadPods(selector):
                self._learnt.unfinished_pods = await self._unfinished_pods(selector)
            case actions.ReadEvictions(name):
                self._learnt.evictions = await eviction_times(self._client, self._trial.namespace, name)
            case actions.DeleteJobs(jobs, propagation):
                for job in jobs:
                    await self._client.delete(self._resource, job, propagation)
                    if job.name in self._learnt.jobs:  # or an earlier live read would still show it as alive
                        self._learnt.jobs[job.name] = replace(job, terminating=True)
                    self._log("job deleted", job=job.name)
            case _:
                assert self._workloads is not None
                await self._send_about_workload(self._workloads, request)

    async def read(self, name: str) -> None:
        if raw := await self._client.get(self._resource, (self._trial.namespace, name)):
            await self._record_job(raw)
        else:
            self._learnt.jobs[name] = None

    def all_is_cached(self) -> bool:
        """True if the informer's cache shows everything that the responses so far have shown."""
        if self._learnt.refusals or self._learnt.workload_read:
            return False
        for seen in self._learnt.jobs.values():
            cached = seen and self._jobs.objects.get(seen.key)
            if not seen or not cached or cached.version < seen.version:
                return False
        return True

    async def _create(self, manifest: Json) -> None:
        name = manifest["metadata"]["name"]
        try:
            await self._record_job(await self._client.create(self._resource, manifest))
        except PermanentError as error:
            if error.code != 409:
                raise
            await self.read(name)
            if self._learnt.jobs[name] is None:
                raise
        else:
            self._log("job created", job=name, kind=self._resource.kind.group_kind)

    async def _missed_default(self, job: Job, manifest: Json) -> str:
        fresh = await self._client.post(self._resource, manifest, dry_run=True)
        stored = await self._client.get(self._resource, job.key)
        if stored is None:
            return ""
        await self._record_job(stored)  # it may have got a status meanwhile
        compare = partial(first_missing_field, stored, fresh)
        return await self._turns.run(job.namespace, compare, len(stored) + len(fresh))

    async def _patch(self, job: Job, change: Json) -> None:
        raw = await self._client.patch(self._resource, job, change)
        await self._record_job(raw)
        if dropped := missing_from(decode(raw, Any), change):
            raise PermanentError(422, f"it drops {dropped}; check that the CRD has this field")
        self._log("job patched", job=job.name, change=change)

    async def _unfinished_pods(self, selector: str) -> list[str]:
        unfinished = "status.phase!=Succeeded,status.phase!=Failed"
        pages = list_pages(
            self._client.transport, Selection(PODS, self._trial.namespace, selector, unfinished)
        )
        pods: list[Envelope] = [decode(raw, Envelope) async for page in pages for raw in page.items or ()]
        return [pod.metadata.name for pod in pods]

    async def _send_about_workload(self, resource: Resource, request: actions.WorkloadRequest) -> None:
        match request:
            case actions.ReadWorkload(jobs):
                self._learnt.workload = await find_workload(self._client, resource, jobs)
                self._learnt.workload_read = True
            case actions.SetWorkloadActive(workload, active):
                patched = await self._client.patch(resource, workload, {"spec": {"active": active}})
                self._learnt.workload = read_workload(patched)
                self._log("workload patched", workload=workload.name, active=active)
            case actions.DeleteWorkload(workload):
                await self._client.delete(resource, workload)
                self._learnt.workload = None
                self._log("workload deleted", workload=workload.name)

    async def _record_job(self, raw: bytes) -> None:
        job = await off_loop_if_large(len(raw), partial(self._jobs.project, raw))
        self._learnt.jobs[job.name] = job
        if job.labelled:
            self._jobs.remember(job)

    def _log(self, message: str, **fields: object) -> None:
        log.info(message, trial="/".join(self._trial.key), **fields)
