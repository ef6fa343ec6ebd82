"""What really holds a Trial up, and the remedy. Its own status sees only as far as the job. Pure."""

from enum import StrEnum
from typing import NamedTuple

from watcher.api.experiment import Experiment
from watcher.api.fields import find_all
from watcher.api.model import Json
from watcher.api.reasons import Reason, State
from watcher.api.stored import NEWER_RELEASE
from watcher.api.times import seconds_of
from watcher.api.trial import Trial
from watcher.cli.status.chain import Chain, queue_of

# How long an operator or a scheduler may take to react before it is suspected.
_PATIENCE_SECONDS = 5
_IMAGE_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_STARTING = ("ContainerCreating", "PodInitializing")


class Cause(StrEnum):
    """Reasons that only this command gives. Programs compare them, so none is ever renamed."""

    NOT_SEEN = "NotSeen"
    NEWER_RELEASE = NEWER_RELEASE
    NO_OPERATOR = "NoOperator"
    QUEUED = "Queued"
    PODS_NOT_CREATED = "PodsNotCreated"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL = "ImagePull"
    CONTAINER_NOT_STARTED = "ContainerNotStarted"
    CRASH_LOOP = "CrashLoop"


class Finding(NamedTuple):
    reason: str
    message: str
    remedy: str = ""  # empty where the message is the service's, which ends with its own


def own_obstacle(found: Trial | Experiment) -> Finding | None:
    """What the status of an unfinished Trial or Experiment says by itself."""
    conditions = found.status.conditions
    if found.too_new:
        return Finding(Cause.NEWER_RELEASE, found.too_new.message)
    if not conditions:
        return Finding(
            Cause.NOT_SEEN,
            "The service has not written a status yet.",
            "If that lasts, check that it runs and serves this namespace: kubectl get pods -n trial-watcher",
        )
    last = conditions[-1]
    if (last.type, last.is_true) in ((State.RUNNING, False), (State.SUSPENDED, True)):
        return Finding(last.reason, last.message)
    return None


def obstacle_of(trial: Trial, chain: Chain, now: float) -> Finding | None:
    if trial.outcome:
        return None
    own = own_obstacle(trial)
    if own:
        return (_queued(chain) if own.reason == Reason.JOB_SUSPENDED else None) or own
    alive = [pod for pod in chain.pods or () if _phase(pod) not in ("Succeeded", "Failed")]
    for pod in alive:
        if found := _pod_obstacle(pod, chain, now):
            return found
    return None if alive else _without_pods(chain, now)


def pod_reason(pod: Json) -> str:
    """In a word, as kubectl shows it."""
    for container in _containers(pod):
        state = container.get("state", {})
        reason = (state.get("waiting") or state.get("terminated") or {}).get("reason", "")
        if reason not in ("", "Completed"):
            return str(reason)
    return str(_unmet(pod, "PodScheduled").get("reason") or pod.get("status", {}).get("reason", ""))


def restarts(pod: Json) -> int:
    return sum(container.get("restartCount", 0) for container in _containers(pod))


def _queued(chain: Chain) -> Finding | None:
    holder = chain.job or next(iter(chain.pods or ()), None)
    if holder is None or not (queue := queue_of(holder)):
        return None
    namespace = holder["metadata"]["namespace"]
    remedy = f"It starts once admitted. See the queue: kubectl describe localqueue {queue} -n {namespace}"
    if chain.workload:
        unmet = _unmet(chain.workload, "QuotaReserved") or _unmet(chain.workload, "Admitted")
        why = f" Kueue says: {unmet['message']}" if unmet.get("message") else ""
    else:
        why = "" if chain.unread else " It has no Workload: Kueue may be down, or not manage this kind."
    return Finding(Cause.QUEUED, f"The job waits in Kueue's queue {queue}.{why}", remedy)


def _pod_obstacle(pod: Json, chain: Chain, now: float) -> Finding | None:
    name = pod["metadata"]["name"]
    if not pod["spec"].get("nodeName"):
        return _unscheduled(pod, now)
    for container in _containers(pod):
        waiting = container.get("state", {}).get("waiting") or {}
        reason, which = waiting.get("reason", ""), f"Container {container['name']} of pod {name}"
        if reason in _IMAGE_REASONS:
            return Finding(
                Cause.IMAGE_PULL,
                f"{which} cannot pull {container.get('image', '')}: {waiting.get('message', reason)}",
                "Correct the image's name or tag in the template, or give the pod an imagePullSecret.",
            )
        # Between two back-offs, a crashing container shows as terminated.
        ended = container.get("state", {}).get("terminated") or {}
        if reason == "CrashLoopBackOff" or (ended.get("exitCode") and container.get("restartCount")):
            return _crash(pod, container, ended or container.get("lastState", {}).get("terminated") or {})
        event = chain.warning_events.get(pod["metadata"]["uid"], {})
        is_news = reason in _STARTING and event.get("reason") not in (None, "FailedScheduling")
        if is_news or reason not in ("", *_STARTING):
            return Finding(
                Cause.CONTAINER_NOT_STARTED,
                f"{which} cannot start: {(event if is_news else waiting).get('message', reason)}",
                f"Create what it lacks, or correct the template. More: kubectl describe pod {_address(pod)}",
            )
    return None


def _unscheduled(pod: Json, now: float) -> Finding | None:
    name, unmet = pod["metadata"]["name"], _unmet(pod, "PodScheduled")
    if gates := ", ".join(find_all(pod, "spec.schedulingGates.*.name")):
        return Finding(
            Cause.QUEUED,
            f"Pod {name} is held by the scheduling gate {gates}.",
            "It starts once the gate's controller lifts it.",
        )
    if unmet:
        return Finding(
            Cause.UNSCHEDULABLE,
            f"No node takes pod {name}: {unmet.get('message', '')}",
            "Lower its resource requests, correct its nodeSelector, affinity and tolerations, or add nodes.",
        )
    if _is_overdue(pod, now):
        scheduler = pod["spec"].get("schedulerName", "")
        return Finding(
            Cause.UNSCHEDULABLE, f"No scheduler has looked at pod {name}.", f"Check that {scheduler} runs."
        )
    return None


def _crash(pod: Json, container: Json, ended: Json) -> Finding:
    how = f"exit code {ended.get('exitCode', 'unknown')} ({ended.get('reason', 'Error')})"
    previous = " --previous" if "waiting" in container.get("state", {}) else ""
    remedy = f"Read its log: kubectl logs {_address(pod)} -c {container['name']}{previous}"
    if ended.get("reason") == "OOMKilled":
        remedy = "Raise its memory limit, or make it use less."
    message = (
        f"Container {container['name']} of pod {pod['metadata']['name']} keeps failing, last with {how}."
    )
    return Finding(Cause.CRASH_LOOP, message, remedy)


def _without_pods(chain: Chain, now: float) -> Finding | None:
    job, pods = chain.job, chain.pods or []
    newest = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)
    if newest and _phase(newest) == "Failed":
        for container in _containers(newest):
            if (ended := container.get("state", {}).get("terminated") or {}).get("exitCode"):
                return _crash(newest, container, ended)
    if job is None or pods:
        return None
    what = f"{job['kind']} {job['metadata']['name']}"
    event = chain.warning_events.get(job["metadata"]["uid"])
    if event and chain.pods is not None:
        return Finding(
            Cause.PODS_NOT_CREATED,
            f"{what} has no pods. Its operator says: {event.get('message', '')}",
            "Resolve that, as by raising the quota or creating what is missing. The operator tries again.",
        )
    if not job.get("status") and _is_overdue(job, now):
        return Finding(
            Cause.NO_OPERATOR,
            f"{what} exists, but nothing has given it a status.",
            f"Check that the operator for {job['apiVersion']} runs, and watches this namespace.",
        )
    return None


def _phase(pod: Json) -> str:
    return str(pod.get("status", {}).get("phase", ""))


def _containers(pod: Json) -> list[Json]:
    return [*find_all(pod, "status.initContainerStatuses.*"), *find_all(pod, "status.containerStatuses.*")]


def _unmet(found: Json, kind: str) -> Json:
    conditions: list[Json] = list(find_all(found, "status.conditions.*"))
    return next(
        (each for each in conditions if (each.get("type"), each.get("status")) == (kind, "False")), {}
    )


def _is_overdue(found: Json, now: float) -> bool:
    return now - seconds_of(found["metadata"].get("creationTimestamp"), now) > _PATIENCE_SECONDS


def _address(pod: Json) -> str:
    return f"{pod['metadata']['name']} -n {pod['metadata']['namespace']}"
