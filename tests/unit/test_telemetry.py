import asyncio
import json
import logging
from contextlib import closing

import pytest
import urllib3

from tests.harness.waiting import eventually
from watcher.kube.transport import report_loop_error
from watcher.telemetry.logs import Log, configure_logging
from watcher.telemetry.probes import Health, serve

FORGED = 'a\n2026-01-01 error forged="yes" \x1b[31m \u2028'


def probe(port, path):
    response = urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False)
    return response.status, response.data.decode().strip()


def test_a_task_that_died_makes_the_process_unhealthy():
    async def fail():
        raise RuntimeError

    async def scenario(health, port):
        await asyncio.wait([health.spawn("done", asyncio.sleep(0))])
        assert probe(port, "/healthz") == (200, "ok")
        await asyncio.wait([health.spawn("informer", fail())])
        assert probe(port, "/healthz") == (503, "task died: informer")

    health = Health()
    with serve("127.0.0.1", 0, health) as port:
        asyncio.run(scenario(health, port))


def test_a_stuck_loop_is_reported_while_it_is_stuck():
    async def scenario(health, port):
        health.spawn("heartbeat", health.beat())
        assert eventually(lambda: "stuck" in probe(port, "/healthz")[1])  # which blocks the loop
        await asyncio.to_thread(eventually, lambda: probe(port, "/healthz") == (200, "ok"))

    health = Health(stuck_after=0.3)
    with serve("127.0.0.1", 0, health) as port:
        asyncio.run(scenario(health, port))


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_users_text_cannot_forge_a_line(capsys, monkeypatch, log_format):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logging(log_format, "info")
    Log("watcher.test").info("trial changed", message=FORGED)

    [line] = capsys.readouterr().err.splitlines()
    assert line.isprintable()
    said = json.loads(line)["message"] if log_format == "json" else json.loads(line.partition("message=")[2])
    assert said == FORGED


@pytest.mark.parametrize(
    ("error", "is_logged"),
    [
        (RuntimeError("unable to perform operation; the handler is closed"), False),
        (RuntimeError("a bug"), True),
    ],
)
def test_only_a_write_to_a_closed_connection_is_left_out_of_the_log(caplog, error, is_logged):
    with closing(asyncio.new_event_loop()) as loop:
        report_loop_error(loop, {"message": "Fatal error", "transport": object(), "exception": error})
    assert ("Fatal error" in caplog.text) == is_logged
