"""One container of a pod: runs it, restarts it as its policy says, and knows its status."""

import asyncio
import os
import secrets
import signal
from base64 import b64decode
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from watcher.api.collectors import RELAY_CONTAINER
from watcher.api.labels import FOLDER_CONTAINER, LOCAL_RUNTIME
from watcher.api.secrets import secrets_in
from watcher.kube.errors import ApiError
from watcher.local.node import environment
from watcher.local.node.logs import ContainerLog
from watcher.local.node.process import Process
from watcher.local.node.script import explain, in_folder
from watcher.local.node.seats import Seat
from watcher.local.node.status import LOST, now
from watcher.local.node.volumes import projected_secrets, with_volumes
from watcher.local.reaper import Reaper
from watcher.workspace.launch import LAUNCH_VARIABLE
from watcher.workspace.launcher import Plan

# A kubelet notices an exit a moment after the log has ended, and readers of logs have to cope with that.
_EXIT_LAG = 0.1
_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 10.0


@dataclass(frozen=True)
class Sandbox:
    """What the containers of a pod share."""

    pod: dict[str, Any]
    folder: Path  # goes with the pod
    log_max_bytes: int | None
    reaper: Reaper
    changed: Callable[[], None]
    read_secret: environment.SecretReader
    seat: Seat | None

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"


class Container:
    """Runs one container's command as a process, and keeps its state and its last two logs."""

    def __init__(self, spec: dict[str, Any], restart_policy: str, sandbox: Sandbox) -> None:
        self.restart_policy = restart_policy
        reason = "PodInitializing" if sandbox.pod["spec"].get("initContainers") else "ContainerCreating"
        self.state: dict[str, Any] = {"waiting": {"reason": reason}}
        self.log: ContainerLog | None = None
        self.previous_log: ContainerLog | None = None
        self.has_started = asyncio.Event()
        self.trouble = ""  # how the machine has spoilt the last run
        is_launched = any(each["name"] == LAUNCH_VARIABLE for each in spec.get("env", []))
        self._seat = sandbox.seat if is_launched else None
        self._spec = spec
        self._sandbox = sandbox
        self._last_state: dict[str, Any] = {}
        self._runs = 0
        self._id = ""
        self._process: Process | None = None
        self._stop_signal: int | None = None
        self._stopping = asyncio.Event()

    @property
    def succeeded(self) -> bool:
        return bool(self.state.get("terminated", {}).get("exitCode") == 0)

    def status(self) -> dict[str, Any]:
        running = "running" in self.state
        status = {
            "name": self._spec["name"],
            "image": self._spec.get("image", ""),
            "imageID": "",
            "ready": running,
            "started": running,
            "restartCount": max(self._runs - 1, 0),
            "state": self.state,
            "lastState": self._last_state,
        }
        if self._id:
            status["containerID"] = self._id
        return status

    def stop(self, signum: int) -> None:
        """Signals the process, and rules out any further run."""
        if self._stop_signal in (signum, signal.SIGKILL):
            return
        self._stop_signal = signum
        self._stopping.set()
        if self._process:
            self._process.send(signum)

    def mark_lost_unless_ended(self) -> None:
        if "terminated" not in self.state:
            self._set_state({"terminated": LOST})

    async def run(self) -> None:
        """Returns when the container will not run again."""
        try:
            await self._project_secrets()
            from_secrets = await environment.secret_variables(self._spec, self._sandbox.read_secret)
            inherited = (self._seat.environment if self._seat else {}) | from_secrets
            variables = environment.declared_variables(self._sandbox.pod, self._spec, inherited)
        except (environment.UnsupportedSpecError, ApiError) as error:
            self._set_state({"waiting": {"reason": "CreateContainerConfigError", "message": str(error)}})
            await self._stopping.wait()
            return

        backoff = _FIRST_BACKOFF
        while not self._stopping.is_set():
            self._set_state({"terminated": await self._run_once(variables)})
            if self.restart_policy == "Never" or (self.restart_policy == "OnFailure" and self.succeeded):
                return
            await self._back_off(backoff)
            backoff = min(backoff * 2, _LONGEST_BACKOFF)

    async def _project_secrets(self) -> None:
        """Writes the Secrets of a search's code into their volume. They may come a moment after the pod."""
        sandbox = self._sandbox
        for folder, name in projected_secrets(sandbox.pod, self._spec, sandbox.folder / "volumes"):
            while (data := await sandbox.read_secret(name)) is None and not self._stopping.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), _FIRST_BACKOFF)
            folder.mkdir(parents=True, exist_ok=True)
            for key, value in (data or {}).items():
                (folder / key).write_bytes(b64decode(value))

    async def _back_off(self, seconds: float) -> None:
        ended, earlier_state, earlier_log = self.state, self._last_state, self.previous_log
        self._last_state, self.previous_log = ended, self.log
        message = f"back-off {seconds:g}s restarting failed container={self._spec['name']}"
        self._set_state({"waiting": {"reason": "CrashLoopBackOff", "message": message}})
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
        if self._stopping.is_set():  # there will be no restart, so report the last run's exit again
            self._last_state, self.previous_log = earlier_state, earlier_log
            self._set_state(ended)
        elif earlier_log:
            earlier_log.path.unlink(missing_ok=True)

    async def _run_once(self, variables: dict[str, str]) -> dict[str, Any]:
        run_id, started_at, seat = secrets.token_hex(32), now(), self._seat
        path = self._sandbox.logs / f"{run_id}.log"
        log = ContainerLog(path, self._sandbox.log_max_bytes, secrets_in(variables))
        async with AsyncExitStack() as stack:
            stack.callback(log.close)
            plan = self._plan(variables)
            if seat:
                plan = await stack.enter_async_context(in_folder(seat, plan, log, self._sandbox.folder))
            try:
                process = await self._start(plan, log)
            except (OSError, ValueError) as error:
                self._count_run(run_id, log)
                message = f"cannot start the container's process: {error}"
                outcome = {"exitCode": 128, "reason": "StartError", "message": message}
                self.trouble = seat.trouble() if seat else ""
            else:
                self._count_run(run_id, log)
                self._set_state({"running": {"startedAt": started_at}})
                self.has_started.set()
                code = await self._wait_for(process)
                outcome = {"exitCode": code, "reason": "Error" if code else "Completed"}
                if seat and not self._stop_signal:
                    self.trouble = explain(seat, code, process, log)
        outcome |= {"startedAt": started_at, "finishedAt": now(), "containerID": self._id}
        if not seat:
            await asyncio.sleep(_EXIT_LAG)
        return outcome

    def _plan(self, variables: dict[str, str]) -> Plan:
        home = self._sandbox.home
        base = environment.base_variables(self._sandbox.pod, home)
        if self._spec["name"] in (RELAY_CONTAINER, FOLDER_CONTAINER):
            base["PYTHONPATH"] = os.environ["PYTHONPATH"]  # it runs the node's own copy of the code
        return {
            "command": environment.command_line(self._spec, variables),
            "environment": base | variables,
            "directory": str(home / self._spec.get("workingDir", "")),
        }

    async def _start(self, plan: Plan, log: ContainerLog) -> Process:
        if not plan["command"]:
            raise ValueError("the local node runs no images, so the container needs a `command`")
        sandbox, is_relay = self._sandbox, self._spec["name"] == RELAY_CONTAINER
        claims = sandbox.folder.parents[2] / "volumes"
        plan = with_volumes(plan, sandbox.pod, self._spec, sandbox.folder / "volumes", claims)
        with_launcher = self._seat is not None or "binds" in plan
        return await Process.start(
            plan, log, sandbox.reaper, with_launcher=with_launcher, holds_sigterm=is_relay
        )

    async def _wait_for(self, process: Process) -> int:
        self._process = process
        if self._stop_signal:  # it came while the process was starting
            process.send(self._stop_signal)
        try:
            return await process.wait()
        finally:
            self._process = None

    def _count_run(self, run_id: str, log: ContainerLog) -> None:
        self._runs += 1
        self._id = LOCAL_RUNTIME + run_id
        self.log = log

    def _set_state(self, state: dict[str, Any]) -> None:
        self.state = state
        self._sandbox.changed()
