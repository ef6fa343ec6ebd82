"""A Trial's log: its primary container's while a pod exists, and then its folder's or the stored tail."""

import time
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from watcher.api.reasons import State
from watcher.api.trial import Trial
from watcher.client import lookup
from watcher.client.cluster import Cluster
from watcher.client.discovery import Discovery
from watcher.client.errors import ClientError, ClusterError
from watcher.client.folders import log_of, read_file_log, why_folder_is_gone
from watcher.client.status.chain import Chain, ChainReader
from watcher.client.status.obstacles import obstacle_of
from watcher.kube.resource import PODS, TRIALS
from watcher.results.pods.state import Container, Life, Pod, read_pod

_PAUSE_SECONDS = 1.0


class Run(NamedTuple):
    """One start of the container whose log is the Trial's."""

    pod: Pod
    container: Container
    earlier_steps: tuple[Container, ...] = ()  # that have run in this pod before it

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.pod.uid, self.container.name, self.container.restarts

    @property
    def path(self) -> str:
        return PODS.path(*self.pod.key, "log")


def primary_run(trial: Trial, chain: Chain) -> Run | None:
    """The container that failed the Trial, else the one whose metrics count. None until one has started."""
    if (target := chain.target) is None:
        return None
    runs, failure = [], trial.status.failure
    for pod in map(read_pod, chain.pods or ()):
        if failure and failure.pod == pod.name and (failed := pod.container(failure.container)):
            return Run(pod, failed)
        container = (target.made_by_katib and target.relay(pod)) or target.primary_container(pod)
        if container:
            runs.append(Run(pod, container, tuple(takewhile(container.__ne__, target.steps(pod)))))

    def rank(run: Run) -> tuple[object, ...]:
        pod = run.pod
        return (
            -target.restart(pod),
            -target.preference(pod),
            target.position(pod),
            -pod.signs.created_at,
            pod.name,
        )

    first = min(runs, key=rank, default=None)
    has_started = first and (first.container.life is not Life.WAITING or first.container.previous_exit)
    return first if has_started else None


def read_log(
    cluster: Cluster, trial: Trial, note: Callable[[str], None], *, follow: bool, tail: int | None
) -> Iterator[bytes]:
    """With `follow`, waits for a pod, and goes on through restarts and retries until the Trial has ended."""
    if trial.outcome and (file := log_of(trial)):
        yield from read_file_log(file, tail)
        return
    discovery, shown, noted = Discovery(cluster), None, ""
    seen: set[tuple[str, str, int]] = set()
    while True:
        chain = ChainReader(cluster, discovery).read(trial)
        run = primary_run(trial, chain)
        if run and run.identity != shown:
            try:
                for each in (*(Run(run.pod, step) for step in run.earlier_steps), run):
                    if each.identity not in seen:
                        seen.add(each.identity)
                        note(f"Container {each.container.name} of pod {each.pod.name}:")
                        yield from _stream(
                            cluster, each, follow and not trial.outcome, None if shown else tail
                        )
            except ClusterError as error:
                if not (trial.outcome and error.is_not_found):
                    raise
                yield _stored_tail(trial, "Its node no longer has the log.", note, tail)
            shown = run.identity
        elif run and run.container.life is Life.RUNNING:
            # A kubelet or a proxy may end a quiet stream early.
            for number, chunk in enumerate(_stream(cluster, run, follow, 0)):
                if not number:
                    note("The connection was lost for a moment, so lines may be missing here.")
                yield chunk
        elif not shown and (trial.outcome or not follow) and (file := log_of(trial)):
            yield from read_file_log(file, tail)
        elif not shown and (trial.outcome or not follow or (chain.pods is None and chain.unread)):
            yield _stored_tail(trial, _why_no_log(trial, chain), note, tail)
        elif not shown and (why := _why_no_log(trial, chain)) != noted:
            note(noted := why)
        if trial.outcome or not follow:
            return
        time.sleep(_PAUSE_SECONDS)
        latest = lookup.read(cluster, TRIALS, trial.name)
        if not isinstance(latest, Trial) or latest.uid != trial.uid:
            raise ClientError(f"Trial {trial.name} was deleted")
        trial = latest


def why_log_is_gone(trial: Trial) -> str:
    """Explains why a finished Trial has no pod, and so no log."""
    if not trial.status.job:
        why = "It never had a job."
    elif gone := why_folder_is_gone(trial.folder):
        why = gone
    elif trial.outcome in (State.EARLY_STOPPED, State.KILLED):
        why = "Stopping a job deletes its pods, and their logs with them."
    elif trial.spec.retain_run:
        why = "It was deleted, or never started."
    else:
        why = "To keep the logs, set retain in the trialTemplate, or retainRun in a Trial."
    return f"Trial {trial.name} has ended as {trial.outcome} and has no pod left. {why}"


def _stream(cluster: Cluster, run: Run, follow: bool, tail: int | None) -> Iterator[bytes]:
    query = {"follow": "true" * follow, "tailLines": "" if tail is None else str(tail)}
    try:
        yield from cluster.stream(run.path, container=run.container.name, **query)
    except ClusterError as error:
        if not (follow and error.is_not_found):  # the pod has just gone, and another may come
            raise


def _stored_tail(trial: Trial, why_no_log: str, note: Callable[[str], None], tail: int | None) -> bytes:
    failure = trial.status.failure
    if not (stored := failure.log_tail if failure else trial.status.log_tail):
        raise ClientError(why_no_log)
    whose = f" of container {failure.container} of pod {failure.pod}" if failure else ""
    note(f"The stored end of the log{whose}:")
    lines = stored.splitlines()
    return "".join(f"{line}\n" for line in lines[0 if tail is None else max(0, len(lines) - tail) :]).encode()


def _why_no_log(trial: Trial, chain: Chain) -> str:
    if chain.pods is None and chain.unread:
        return " ".join(chain.unread)
    if trial.outcome:
        return why_log_is_gone(trial)
    obstacle = obstacle_of(trial, chain, time.time())
    return f"Trial {trial.name} has no pod that has started. {obstacle.text if obstacle else ''}".strip()
