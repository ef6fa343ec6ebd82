"""From a Trial's template to the manifest of a job or of a pod group's member."""

import threading
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache, cached

from watcher.api import fields, labels, limits
from watcher.api.collectors import STDOUT, collector_kind, uses_relay
from watcher.api.meta import POD, TRIAL, controlled_by
from watcher.api.model import Json
from watcher.api.packing import unpack
from watcher.api.template import parse_template
from watcher.api.trial import Trial
from watcher.kinds.primary import pod_templates
from watcher.kinds.profiles import Profile
from watcher.trials import folder, sidecar
from watcher.trials.marking import mark_pods
from watcher.trials.names import attempt_id

_CACHE_BYTES = 2 * limits.TEMPLATE_BYTES  # of templates as text; as objects they can take thirty times that


class _Parsed(NamedTuple):
    tree: Json
    size: int


def template_text(trial: Trial) -> bytes:
    """The template as it was when the first job was made. Empty if that is no longer known."""
    if trial.internal.template:
        return unpack(trial.internal.template)
    if trial.status.job and trial.internal.template_hash != trial.template_hash:
        return b""
    text = bytes(trial.spec.run_spec)
    return b"" if text == b"null" else text


def template_of(trial: Trial) -> Json:
    """The Trial's template, parsed and checked. The result is cached and shared, so do not change it."""
    # An Experiment writes its namespace into the template, and a backup may be restored into another.
    may_have_moved = trial.experiment or trial.orphan_of or trial.status.job
    return _parsed(template_text(trial), None if may_have_moved else trial.namespace).tree


@cached(LRUCache(_CACHE_BYTES, getsizeof=attrgetter("size")), lock=threading.Lock())
def _parsed(text: bytes, namespace: str | None) -> _Parsed:
    """Cached, since `decide` needs the template several times for each job or batch of pods."""
    return _Parsed(parse_template(text, namespace), len(text))


def held_back_ttl(trial: Trial, profile: Profile) -> Any:
    """The template's TTL, or None. The job is created without it, so that we see the job's end."""
    template = template_of(trial) if template_text(trial) else {}
    path = profile.for_manifest(template).ttl
    return next(fields.find_all(template, path), None) if path else None


def may_delete_failed_pods(trial: Trial, profile: Profile) -> bool:
    """False if a failed pod will still be there when the job has failed, or if its pods cannot be watched.

    Only a pod whose own spec says `restartPolicy: Never` is sure to stay.
    """
    template = template_of(trial) if template_text(trial) else {}
    profile = profile.for_manifest(template)
    if trial.kind == POD or not profile.marks_pods or profile.no_logs:
        return False
    pods = [pod for _, pod in pod_templates(template, profile)]
    return not pods or list(fields.find_all(pods, "*.spec.restartPolicy")) != ["Never"] * len(pods)


def job_manifest(trial: Trial, profile: Profile, name: str) -> Json:
    return _manifest(trial, profile, name, _variables(trial, name))


def _variables(trial: Trial, job_or_group: str) -> dict[str, str]:
    variables = {
        labels.TRIAL_NAME_VARIABLE: trial.name,
        labels.PARENT_VARIABLE: trial.parent.replace("$", "$$"),
    }
    if trial.spec.objective and collector_kind(trial.spec.metrics_collector) == STDOUT:
        variables |= labels.RICH_VARIABLES
    if labels.KATIB_PBT_GENERATION in (trial.labels or ()):
        variables[labels.ATTEMPT_VARIABLE] = attempt_id(trial, job_or_group)
    return variables


def _manifest(trial: Trial, profile: Profile, name: str, variables: dict[str, str]) -> Json:
    template: Json = msgspec.json.decode(msgspec.json.encode(template_of(trial)))
    profile = profile.for_manifest(template)
    given = template["metadata"]
    template["metadata"] = {
        "name": name,
        "namespace": trial.namespace,
        "labels": {**_outside_our_prefix(given["labels"]), labels.TRIAL_UID: trial.uid},
        "ownerReferences": [controlled_by(TRIAL, trial)],
    }
    if annotations := _outside_our_prefix(given["annotations"]):
        template["metadata"]["annotations"] = annotations
    if profile.ttl:
        fields.pop(template, profile.ttl)  # or the job could vanish before we have seen its end
    for path, value in profile.defaults.items():
        parent_path, _, field = path.rpartition(".")
        if (parent := fields.ensure_map(template, parent_path)) is not None:
            parent.setdefault(field, value)
    mark_pods(template, trial, profile, variables)
    if trial.workspace.has_mount:
        folder.add_volumes(template, trial)
    return template


def member_manifest(
    trial: Trial, profile: Profile, group: str, size: int, index: int, name: str, for_kueue: bool = False
) -> Json:
    variables = {labels.POD_INDEX_VARIABLE: str(index), labels.POD_COUNT_VARIABLE: str(size)}
    manifest = _manifest(trial, profile, name, _variables(trial, group) | variables)
    metadata = manifest["metadata"]
    metadata["labels"][labels.POD_INDEX] = str(index)
    if for_kueue or labels.KUEUE_QUEUE in metadata["labels"]:
        metadata["labels"][labels.KUEUE_GROUP_NAME] = group
        annotations = metadata.setdefault("annotations", {})
        annotations[labels.KUEUE_GROUP_COUNT] = str(size)
        annotations.pop(labels.KUEUE_GROUP_NAME, None)  # it would win over the label
    return manifest


def needs_own_image(trial: Trial) -> bool:
    spec, workspace = trial.spec, trial.workspace
    return (
        workspace.has_mount or workspace.names_own_image or uses_relay(spec.objective, spec.metrics_collector)
    )


def with_helpers(manifest: Json, trial: Trial, profile: Profile, image: str) -> Json:
    """Adds, in place, all that runs our own image: what prepares the Trial's folder, and the relay."""
    spec = trial.spec
    if trial.workspace.has_mount:
        secrets = template_of(trial)["metadata"]["annotations"].get(labels.CODE_SECRETS, "").split()
        folder.add_preparer(manifest, trial, secrets, image)
    for holder in fields.mappings_in(manifest) if trial.workspace.names_own_image else ():
        if holder.get("image") == labels.OWN_IMAGE:
            holder["image"] = image
    if spec.objective and uses_relay(spec.objective, spec.metrics_collector):
        primary = sidecar.Primary(spec.primary_container_name, spec.primary_pod_labels)
        profile = profile.for_manifest(manifest)
        sidecar.add_relay(manifest, profile, primary, spec.metrics_collector, spec.objective, image)
    return manifest


def _outside_our_prefix(values: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in values.items() if not name.startswith(labels.PREFIX)}
