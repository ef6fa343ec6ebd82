"""What we cache of a pod: its owner, its labels and how each container is doing."""

from enum import Enum, auto

import msgspec

from watcher.api.meta import Identified, Metadata, Owner
from watcher.api.model import decode
from watcher.api.times import seconds_of
from watcher.kinds.primary import DEFAULT_CONTAINER

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_NEVER_SEEN = "ContainerStatusUnknown"


class Life(Enum):
    WAITING = auto()
    RUNNING = auto()
    ENDED = auto()


class Container(msgspec.Struct, frozen=True, gc=False):
    name: str
    is_init: bool
    life: Life = Life.WAITING
    restarts: int = 0
    # How this run and the one before it failed. Being stopped because the pod is deleted is no failure.
    failure: str = ""
    previous_failure: str = ""
    waits_for_image: bool = False


class Pod(Identified, frozen=True):
    labels: dict[str, str]
    controller: Owner | None
    containers: tuple[Container, ...]  # init containers last
    default_container: str = ""
    terminating: bool = False

    def container(self, name: str) -> Container | None:
        return next((container for container in self.containers if container.name == name), None)

    def has_labels(self, wanted: dict[str, str]) -> bool:
        return wanted.items() <= self.labels.items()


class _Wire(msgspec.Struct, rename="camel", gc=False):
    pass


class _Terminated(_Wire):
    exit_code: int = 0
    reason: str = ""
    finished_at: str | None = None


class _Waiting(_Wire):
    reason: str = ""


class _State(_Wire):
    waiting: _Waiting | None = None
    running: dict[str, object] | None = None
    terminated: _Terminated | None = None


class _ContainerStatus(_Wire):
    name: str = ""
    restart_count: int = 0
    state: _State = msgspec.field(default_factory=_State)
    last_state: _State = msgspec.field(default_factory=_State)


class _Status(_Wire):
    phase: str = ""
    reason: str = ""
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()


class _Named(_Wire):
    name: str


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
        _container(pod, statuses.get(named.name) or _ContainerStatus(named.name), is_init)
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
        default_container=(annotations or {}).get(DEFAULT_CONTAINER, ""),
        terminating=metadata.deletion_timestamp is not None,
    )


def _container(pod: _Pod, status: _ContainerStatus, is_init: bool) -> Container:
    previous = status.last_state.terminated
    ending = status.state.terminated
    if ending is None and status.state.running is None:
        ending, previous = previous, None  # between restarts, the count and the log are still the last run's

    life, failure = Life.WAITING, ""
    has_run = ending.reason != _NEVER_SEEN if ending else status.state.running is not None
    if pod.metadata.deletion_timestamp and not has_run and pod.status.phase != "Succeeded":
        pass  # deleted before it started, so there is no log
    elif ending:
        life, failure = Life.ENDED, _failure(ending, pod.metadata)
    elif pod.status.phase == "Succeeded":
        life = Life.ENDED
    elif pod.status.phase == "Failed":
        life = Life.ENDED
        failure = "" if pod.metadata.deletion_timestamp else pod.status.reason or "its pod failed"
    elif status.state.running is not None:
        life = Life.RUNNING
    previous_failure = _failure(previous, pod.metadata) if previous else ""
    no_image = status.state.waiting is not None and status.state.waiting.reason in _NO_IMAGE
    return Container(status.name, is_init, life, status.restart_count, failure, previous_failure, no_image)


def _failure(ending: _Terminated, metadata: _Metadata) -> str:
    if ending.exit_code == 0:
        return ""
    if metadata.deletion_timestamp:
        deleted_at = seconds_of(metadata.deletion_timestamp, 0) - metadata.deletion_grace_period_seconds
        if seconds_of(ending.finished_at, deleted_at) >= deleted_at:
            return ""
    has_telling_reason = ending.reason not in ("", "Error")
    return f"exit code {ending.exit_code}" + (f", {ending.reason}" if has_telling_reason else "")
