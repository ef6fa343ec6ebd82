"""Puts a Trial's labels and environment variables into a job's manifest, wherever its profile has a place.

Whatever has the wrong shape is left for the server to refuse, with its better message.
"""

from functools import cache

from watcher.api import fields, labels
from watcher.api.meta import KindRef
from watcher.api.model import Json
from watcher.api.trial import Trial
from watcher.kinds.primary import containers_of, pod_templates
from watcher.kinds.profiles import Profile, built_in_entries, profile_of
from watcher.trials.names import label_value

# Kubernetes, Kueue, schedulers and Velero claim or place a pod by labels in these domains and below them.
_MANAGING_DOMAINS = (
    "k8s.io",
    "x-k8s.io",
    "kubernetes.io",
    "volcano.sh",
    "kai.scheduler",
    "yunikorn.apache.org",
    "velero.io",
)
_MANAGING_NAMES = ("job-name", "controller-uid", "app.kubernetes.io/managed-by")
_DESCRIPTIVE_DOMAINS = ("katib.kubeflow.org", "app.kubernetes.io")


def mark_pods(job: Json, trial: Trial, profile: Profile, variables: dict[str, str]) -> None:
    """In place. A label or a variable that the template sets keeps its value, except for our two labels."""
    _mark(job, trial, profile, variables)
    for path in profile.wrapped_jobs:
        for wrapped in fields.find_all(job, path):
            if isinstance(wrapped, dict):
                _mark(wrapped, trial, profile_of(_kind_of(wrapped)).for_manifest(wrapped), variables)


def _mark(job: Json, trial: Trial, profile: Profile, variables: dict[str, str]) -> None:
    pods = [pod for _, pod in pod_templates(job, profile)]
    label_maps = [found for path in profile.pod_labels for found in fields.ensure_maps(job, path)]
    label_maps += [found for pod in pods for found in fields.ensure_maps(pod, "metadata.labels")]
    inherited = _inherited_labels(trial, profile, _kind_of(job).group) if label_maps else {}
    for label_map in label_maps:
        label_map |= inherited | label_map
        label_map |= {labels.TRIAL_UID: trial.uid, labels.KATIB_TRIAL: label_value(trial.name)}

    for pod in pods:
        for container in containers_of(pod):
            _set_variables(container, "env", variables)
    for path in profile.env:
        above, _, key = path.rpartition(".")
        # Items of a list differ in type, as Argo's templates do, so there the parent is never made.
        for parent in fields.find_all(job, above) if "*" in above else fields.ensure_maps(job, above):
            if isinstance(parent, dict):
                _set_variables(parent, key, variables)


def _kind_of(job: Json) -> KindRef:
    return KindRef.of(str(job.get("apiVersion")), str(job.get("kind")))


def _inherited_labels(trial: Trial, profile: Profile, group: str) -> dict[str, str]:
    """The Trial's labels, less those that would change who manages a pod, or whether its log is read."""
    selectors = [*profile.primary_pod, trial.spec.primary_pod_labels or {}]
    reserved = {*_MANAGING_NAMES, profile.job_name_label, profile.restart_label, *profile.pod_order}
    reserved.update(*selectors)
    suffixes = (*_managing_suffixes(), f".{group}") if group else _managing_suffixes()

    def is_inherited(name: str) -> bool:
        domain = name.rpartition("/")[0]
        if name in reserved or name.startswith(labels.PREFIX):
            return False
        return domain in _DESCRIPTIVE_DOMAINS or not f".{domain}".endswith(suffixes)

    return {name: value for name, value in (trial.labels or {}).items() if is_inherited(name)}


@cache
def _managing_suffixes() -> tuple[str, ...]:
    """An operator's labels are in the domain of its API group."""
    groups = (name.group for name in built_in_entries() if "." in name.group)
    return tuple({f".{domain}" for domain in (*_MANAGING_DOMAINS, *groups)})


def _set_variables(parent: Json, key: str, variables: dict[str, str]) -> None:
    given = parent.get(key) or []
    if isinstance(given, list):
        taken = list(fields.find_all(given, "*.name"))
        ours = [{"name": name, "value": value} for name, value in variables.items() if name not in taken]
        parent[key] = [*ours, *given]  # first, so that the user's can refer to them
