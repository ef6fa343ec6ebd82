"""What we cache of a pod: its owner, its labels and how each container is doing.

A container that exits with an error has failed, unless it was stopped because its pod was deleted,
preempted or evicted. One state of the pod cannot always tell which: when the node confirms a deletion, the
API server moves `deletionTimestamp` to the present, which is after the exit. `Pod.judged` therefore also
takes what was seen of the pod before.
"""

import signal
from enum import Enum, auto

import msgspec
from msgspec.structs import replace

from watcher.api.labels import LOCAL_RUNTIME
from watcher.api.meta import Identified, Metadata, Owner
from watcher.api.model import decode
from watcher.api.results import Disruption
from watcher.api.times import seconds_of
from watcher.diagnosis.pods import IMAGE_REASONS, PodSigns, read_signs
from watcher.kinds.primary import DEFAULT_CONTAINER

OUT_OF_MEMORY = "OOMKilled"
_MOST_DIGITS = 9  # so that the number can be stored
_DELETED = "PodDeleted"
_NEVER_SEEN = "ContainerStatusUnknown"
_STOP_CONDITIONS = ("DisruptionTarget", "TerminationTarget")  # Kubernetes' own, and Kueue's
_STOP_CODES = (128 + signal.SIGTERM, 128 + signal.SIGKILL)
_CONFIRMATION_SECONDS = 120  # a node confirms a deletion well within this time from a container's exit


class Life(Enum):
    WAITING = auto()
    RUNNING = auto()
    ENDED = auto()


class Exit(msgspec.Struct, frozen=True, gc=False):
    """A run of a container that did not end with exit code 0."""

    code: int | None  # None if the pod failed and its status has no exit for the container
    reason: str
    started_at: float = 0
    finished_at: float = 0
    stopped_by: str = ""  # why the pod was told to stop, if that caused the exit

    @property
    def failure(self) -> str:
        """How it failed, in words. Empty if it was stopped."""
        if self.stopped_by:
            return ""
        if self.code is None:
            return self.reason or "its pod failed"
        return f"exit code {self.code}" + ("" if self.reason in ("", "Error") else f", {self.reason}")


class Container(msgspec.Struct, frozen=True, gc=False):
    name: str
    is_init: bool
    is_sidecar: bool = False  # an init container that runs beside the others
    life: Life = Life.WAITING
    restarts: int = 0
    started_at: float = 0
    finished_at: float = 0
    exit: Exit | None = None
    previous_exit: Exit | None = None
    waits_for_image: bool = False
    cuts_lines: bool = True  # its runtime stores a long line in parts. The local node does not

    @property
    def failure(self) -> str:
        return self.exit.failure if self.exit else ""

    @property
    def previous_failure(self) -> str:
        return self.previous_exit.failure if self.previous_exit else ""


class Pod(Identified, frozen=True):
    labels: dict[str, str]
    controller: Owner | None
    containers: tuple[Container, ...]  # init containers last
    signs: PodSigns
    default_container: str = ""
    terminating: bool = False
    has_succeeded: bool = False
    disruption: Disruption | None = None
    counters: dict[str, str] | None = None  # its annotations that hold a small number

    def container(self, name: str) -> Container | None:
        return next((container for container in self.containers if container.name == name), None)

    def has_labels(self, wanted: dict[str, str]) -> bool:
        return wanted.items() <= self.labels.items()

    def judged(self, earlier: "Pod | None", was_stopping: bool = False) -> "Pod":
        """Returns this pod with `stopped_by` corrected on each exit, using the `earlier` state of the pod.

        With no earlier state, `was_stopping` says that the Trial's status has the pod as running after its
        deletion.
        """
        if not any(container.exit for container in self.containers):
            return self
        containers = []
        by_name = {each.name: each for each in earlier.containers} if earlier else {}
        for container in self.containers:
            before = by_name.get(container.name)
            ending = container.exit
            if ending and before and before.exit and before.restarts == container.restarts:
                ending = replace(ending, stopped_by=before.exit.stopped_by)  # the first verdict stands
            elif ending and not ending.stopped_by and (earlier.terminating if earlier else was_stopping):
                ending = replace(ending, stopped_by=_DELETED)
            containers.append(replace(container, exit=ending))
        return replace(self, containers=tuple(containers))


class _Wire(msgspec.Struct, rename="camel", gc=False):
    pass


class _Terminated(_Wire):
    exit_code: int = 0
    reason: str = ""
    started_at: str | None = None
    finished_at: str | None = None


class _Waiting(_Wire):
    reason: str = ""


class _Running(_Wire):
    started_at: str | None = None


class _State(_Wire):
    waiting: _Waiting | None = None
    running: _Running | None = None
    terminated: _Terminated | None = None


class _ContainerStatus(_Wire):
    name: str = ""
    container_id: str = msgspec.field(default="", name="containerID")
    restart_count: int = 0
    state: _State = msgspec.field(default_factory=_State)
    last_state: _State = msgspec.field(default_factory=_State)


class _Condition(_Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class _Status(_Wire):
    phase: str = ""
    reason: str = ""
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()


class _Named(_Wire):
    name: str
    restart_policy: str = ""


class _Spec(_Wire):
    containers: tuple[_Named, ...] = ()
    init_containers: tuple[_Named, ...] = ()


class _Metadata(Metadata):
    deletion_grace_period_seconds: int = 0


class _Pod(_Wire):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def read_pod(raw: bytes | msgspec.Raw) -> Pod:
    pod: _Pod = decode(raw, _Pod)
    metadata = pod.metadata
    annotations: dict[str, str] | None = decode(metadata.annotations, dict[str, str] | None)
    statuses = {
        status.name: status
        for status in (*pod.status.container_statuses, *pod.status.init_container_statuses)
    }
    containers = [
        _container(pod, named, statuses.get(named.name) or _ContainerStatus(), is_init)
        for is_init, group in ((False, pod.spec.containers), (True, pod.spec.init_containers))
        for named in group
    ]
    return Pod(
        key=metadata.key,
        uid=metadata.uid,
        version=int(metadata.resource_version),
        labels=metadata.labels,
        controller=metadata.controller,
        containers=tuple(containers),
        signs=read_signs(raw),
        default_container=(annotations or {}).get(DEFAULT_CONTAINER, ""),
        terminating=metadata.deletion_timestamp is not None,
        has_succeeded=pod.status.phase == "Succeeded",
        disruption=_order_to_stop(pod.status),
        counters={name: text for name, text in (annotations or {}).items() if is_counter(text)} or None,
    )


def is_counter(text: str) -> bool:
    return len(text) <= _MOST_DIGITS and text.isdecimal()


def _order_to_stop(status: _Status) -> Disruption | None:
    for each in status.conditions:
        if (each.type, each.status) == (_STOP_CONDITIONS[0], "True"):
            time = seconds_of(each.last_transition_time, 0)
            return Disruption(time, each.reason, each.message, status.phase == "Succeeded")
    return None


def _container(pod: _Pod, named: _Named, status: _ContainerStatus, is_init: bool) -> Container:
    running, ending, previous = status.state.running, status.state.terminated, status.last_state.terminated
    disruption = _disruption(pod.status)
    if ending is None and running is None and previous:
        # Between restarts, the count and the log are still the last run's, and no disruption ended that.
        ending, previous, disruption = previous, None, ""

    life, exit = Life.WAITING, None
    has_run = ending.reason != _NEVER_SEEN if ending else running is not None
    if pod.metadata.deletion_timestamp and not has_run and pod.status.phase != "Succeeded":
        pass  # deleted before it started, so there is no log
    elif ending:
        life, exit = Life.ENDED, _exit(ending, pod, disruption)
    elif pod.status.phase == "Succeeded":
        life = Life.ENDED
    elif pod.status.phase == "Failed":
        stopped_by = disruption or (_DELETED if pod.metadata.deletion_timestamp else "")
        life, exit = Life.ENDED, Exit(None, pod.status.reason, stopped_by=stopped_by)
    elif running is not None:
        life = Life.RUNNING
    run = ending or running
    return Container(
        name=named.name,
        is_init=is_init,
        is_sidecar=is_init and named.restart_policy == "Always",
        life=life,
        restarts=status.restart_count,
        started_at=seconds_of(run.started_at, 0) if run else 0,
        finished_at=seconds_of(ending.finished_at, 0) if ending else 0,
        exit=exit,
        previous_exit=_exit(previous, pod, "") if previous else None,
        waits_for_image=status.state.waiting is not None and status.state.waiting.reason in IMAGE_REASONS,
        cuts_lines=not status.container_id.startswith(LOCAL_RUNTIME),
    )


def _disruption(status: _Status) -> str:
    """The reason of a condition by which the pod is being stopped; empty if there is none."""
    stops = (each for each in status.conditions if each.type in _STOP_CONDITIONS and each.status == "True")
    return next((each.reason or each.type for each in stops), "")


def _exit(ending: _Terminated, pod: _Pod, disruption: str) -> Exit | None:
    if ending.exit_code == 0:
        return None
    stopped_by = disruption or (_DELETED if _was_caused_by_deletion(ending, pod.metadata) else "")
    started_at, finished_at = seconds_of(ending.started_at, 0), seconds_of(ending.finished_at, 0)
    reason = ending.reason if ending.reason == OUT_OF_MEMORY else pod.status.reason or ending.reason
    return Exit(ending.exit_code, reason, started_at, finished_at, stopped_by)


def _was_caused_by_deletion(ending: _Terminated, metadata: _Metadata) -> bool:
    if not metadata.deletion_timestamp:
        return False
    deleted_at = seconds_of(metadata.deletion_timestamp, 0) - metadata.deletion_grace_period_seconds
    finished_at = seconds_of(ending.finished_at, deleted_at)
    if ending.exit_code in _STOP_CODES and ending.reason != OUT_OF_MEMORY:
        return finished_at >= deleted_at - _CONFIRMATION_SECONDS
    # With no grace period left, the time may be that of the confirmation, which says nothing of the cause.
    return finished_at >= deleted_at and metadata.deletion_grace_period_seconds > 0
