"""Says which pods and containers report the metrics for one attempt of a Trial. No I/O."""

from typing import NamedTuple

from watcher.api import labels
from watcher.api.collectors import PUSH, RELAY_CONTAINER, collector_kind, uses_relay
from watcher.api.meta import GroupKind, KindRef
from watcher.api.trial import JobRef, Trial
from watcher.kinds.primary import choose_container
from watcher.kinds.profiles import Profile
from watcher.results.pods.state import Container, Life, Pod, is_counter


class LoggedRun(NamedTuple):
    """The current run of the container whose log is read."""

    container: Container
    failure: str  # why its values do not count; empty if they do
    previous_failure: str  # the same for the run before it


class Target(NamedTuple):
    """The rules that select an attempt's primary pods and container, from the Trial and the profile."""

    namespace: str
    job_kind: GroupKind
    label: str = ""  # the label that the job's pods carry, with `label_value`; empty if none is known
    label_value: str = ""
    required_labels: dict[str, str] = {}
    preferred_labels: tuple[dict[str, str], ...] = ()  # best first
    required_container: str = ""
    usual_container: str = ""
    step_prefix: str = ""
    helper_containers: tuple[str, ...] = ()
    helper_pods: tuple[dict[str, str], ...] = ()
    order_labels: tuple[str, ...] = ()
    restart_label: str = ""
    last_suspension: str = ""  # the path at which the job's status has that time
    failed_runs: str = ""  # the field in which the job's status counts them
    no_logs: str = ""  # why no log has the job's output, with the remedy
    needs_sidecar: bool = False  # the metrics are in files or are pushed, so only a sidecar's log has them
    is_pushed: bool = False
    made_by_katib: bool = False  # Katib's webhook has sent the primary container's output to its own sidecar

    @property
    def group(self) -> str:
        return group_name(self.namespace, self.label_value)

    def preference(self, pod: Pod) -> int:
        """How well the pod matches `preferred_labels`; 0 for no match.

        The pods with the highest are primary.
        """
        for index, wanted in enumerate(self.preferred_labels):
            if pod.has_labels(wanted):
                return len(self.preferred_labels) - index
        return 0

    def position(self, pod: Pod) -> tuple[int, ...]:
        """The pod's place in the profile's order. Empty if there is no order."""
        return tuple(_number(pod, label) for label in self.order_labels)

    def restart(self, pod: Pod) -> int:
        """How often the operator had restarted the whole job when it made this pod."""
        return _number(pod, self.restart_label)

    def is_helper(self, pod: Pod) -> bool:
        return any(map(pod.has_labels, self.helper_pods))

    def steps(self, pod: Pod) -> list[Container]:
        """The containers that run one after another, of which any may print the metrics. Often none."""
        if not self.step_prefix or self.required_container or not pod.has_labels(self.required_labels):
            return []
        return [
            each for each in pod.containers if each.name.startswith(self.step_prefix) and not each.is_init
        ]

    def primary_container(self, pod: Pod) -> Container | None:
        """None if the Trial's spec rules this pod out. Of steps, it is the one that the pod has come to."""
        if not pod.has_labels(self.required_labels):
            return None
        if steps := self.steps(pod):
            return next((each for each in steps if each.life is not Life.ENDED or each.exit), steps[-1])
        names = [
            container.name for container in pod.containers if container.name not in self.helper_containers
        ]
        name = choose_container(names, self.required_container, self.usual_container, pod.default_container)
        return pod.container(name) if name else None

    def relay(self, pod: Pod) -> Container | None:
        """The sidecar whose log is read in place of the primary container's, if there is one."""
        return pod.container(RELAY_CONTAINER) if self.needs_sidecar or self.made_by_katib else None

    def logged_run(self, pod: Pod) -> LoggedRun | None:
        primary, relay = self.primary_container(pod), self.relay(pod)
        if primary is None or (relay is None and self.needs_sidecar):
            return None
        if relay is None:
            return LoggedRun(primary, primary.failure, primary.previous_failure)
        # Until the relay ends, the primary container may be restarted and go on with its file.
        failure = primary.failure if relay.life is Life.ENDED else ""
        if self.is_pushed:
            return LoggedRun(relay, failure, "")
        # A restarted relay copies the files from their start, so its earlier runs would count twice.
        if (
            relay.life is Life.ENDED
            and relay.is_init
            and primary.life is not Life.ENDED
            and not pod.terminating
        ):
            failure = "the sidecar ended early"
        return LoggedRun(relay, failure, "the sidecar was restarted")

    def run_beside_pushes(self, pod: Pod) -> LoggedRun | None:
        """The primary container's own run, under the Push collector. Trainer's SDK drops most calls."""
        primary = self.primary_container(pod) if self.is_pushed and self.relay(pod) else None
        return LoggedRun(primary, primary.failure, primary.previous_failure) if primary else None


def _number(pod: Pod, label: str) -> int:
    text = pod.labels.get(label) or (pod.counters or {}).get(label, "")
    return int(text) if is_counter(text) else 0


def group_name(namespace: str, label_value: str) -> str:
    """The informer group of the pods with this label value.

    Anyone can set a label, so some may not be ours.
    """
    return f"{namespace}/{label_value}"


def target_of(trial: Trial, job: JobRef, profile: Profile) -> Target:
    label, value = "", ""
    made_by_katib = bool(job.uid) and job.uid == trial.internal.adopted
    if profile.job_name_label:
        label, value = profile.job_name_label, job.name
    elif made_by_katib:
        # The job's pods lack our label, and Katib's too if they were made after its webhook was removed.
        label = ""
    elif profile.pod_templates or profile.pod_labels:
        label, value = labels.TRIAL_UID, trial.uid
    required_labels = trial.spec.primary_pod_labels or {}
    return Target(
        namespace=trial.namespace,
        job_kind=KindRef.of(job.api_version, job.kind).group_kind,
        label=label,
        label_value=value,
        required_labels=required_labels,
        preferred_labels=() if required_labels else profile.primary_pod,
        required_container=trial.spec.primary_container_name,
        usual_container=profile.primary_container,
        helper_containers=()
        if required_labels or trial.spec.primary_container_name
        else profile.helper_containers,
        step_prefix=profile.step_prefix,
        helper_pods=profile.helper_pods,
        failed_runs=profile.failed_runs,
        order_labels=() if required_labels else profile.pod_order,
        restart_label=profile.restart_label,
        last_suspension=profile.last_suspension,
        no_logs=profile.no_logs,
        needs_sidecar=uses_relay(trial.spec.objective, trial.spec.metrics_collector),
        is_pushed=collector_kind(trial.spec.metrics_collector) == PUSH,
        made_by_katib=made_by_katib,
    )
