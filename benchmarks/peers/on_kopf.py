"""The same Trial logic on Kopf, with the settings that make it fastest.

Handlers are async, the loop is uvloop, there is no peering, and log lines are not posted as Events.
"""

# ruff: noqa: E402
import asyncio
import logging
import sys
from collections import defaultdict
from typing import Any

sys.modules["kubernetes"] = None  # type: ignore[assignment]  # Kopf would import it, and be charged its memory

import kopf
import uvloop

from benchmarks.api import IN_FLIGHT, JOB, TRIAL, Api, RefusedError
from benchmarks.peers import work

GIVEN = work.arguments()
_starting: defaultdict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
_slots = asyncio.Semaphore(IN_FLIGHT)


@kopf.on.login()
async def log_in(**_: Any) -> kopf.ConnectionInfo:
    return kopf.ConnectionInfo(server=GIVEN.server, ca_path=GIVEN.ca_file, token=GIVEN.token)


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.level = logging.INFO
    settings.posting.loggers = False
    memo.api = Api(GIVEN.server, GIVEN.ca_file, GIVEN.token)


@kopf.on.create("kubeflow.org", "v1beta1", "trials")
async def start(body: kopf.Body, memo: kopf.Memo, **_: Any) -> None:
    key = namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
    job = work.job_of(name, body["metadata"]["uid"], body["spec"]["runSpec"])
    # Kopf's own `patch` is sent after the handler, when the job's handler may have stored the outcome.
    async with _starting[key], _slots:
        try:
            await memo.api.send("POST", JOB.path(namespace), job)
        except RefusedError as error:
            if error.code != 409:
                raise
        await memo.api.send("PATCH", TRIAL.path(*key, "status"), {"status": work.running_status()})


@kopf.on.event("batch", "v1", "jobs", labels={work.LABEL: "true"})
async def finish(event: kopf.RawEvent, body: kopf.Body, memo: kopf.Memo, **_: Any) -> None:
    conditions = body.get("status", {}).get("conditions", [])
    if event["type"] == "DELETED" or not any(each["type"] == "Complete" for each in conditions):
        return
    key = body["metadata"]["namespace"], body["metadata"]["name"]
    async with _starting[key], _slots:
        await memo.api.send("PATCH", TRIAL.path(*key, "status"), {"status": work.succeeded_status()})
        await memo.api.send("DELETE", JOB.path(*key), {"propagationPolicy": "Background"})
    del _starting[key]
    kopf.info(body, reason="JobSucceeded", message="The job has succeeded.")


if __name__ == "__main__":
    kopf.configure(log_format=kopf.LogFormat.JSON)
    probe = f"http://127.0.0.1:{GIVEN.port}/readyz"
    uvloop.run(kopf.operator(clusterwide=True, standalone=True, liveness_endpoint=probe))
