"""Sends a search's code to a cluster, as a compressed archive in Secrets that its Experiment owns."""

import base64
import copy
import hashlib
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from watcher import function as runner
from watcher.api import fields, labels
from watcher.api.experiment import Experiment, read_experiment
from watcher.api.meta import EXPERIMENT
from watcher.api.model import Json, decode
from watcher.client.cluster import Cluster
from watcher.client.command_line import words_of
from watcher.client.errors import ClientError, ClusterError, InputError
from watcher.client.jobs import annotations_of, local_options_of
from watcher.client.parcel import Parcel
from watcher.client.tune.pods import ClusterOptions
from watcher.kube.resource import EXPERIMENTS, SECRETS
from watcher.workspace import archive, snapshot

_PART_BYTES = 2**20 - 2**10  # a Secret holds 1 MiB
_NOTES = (labels.CODE, labels.GIT_COMMIT, labels.CODE_SECRETS)

Say = Callable[[str], None]


class Shipment(NamedTuple):
    """The parts of an archive that are yet to be stored, by the names of their Secrets. Often none."""

    parts: dict[str, bytes] = {}

    def check(self, cluster: Cluster) -> None:
        """Raises ClusterError if the Secrets would be refused, such as for lack of a right."""
        for manifest in self._manifests([])[:1]:
            cluster.request("POST", SECRETS.path(cluster.namespace), manifest, dryRun="All")

    def create_with(self, cluster: Cluster, manifest: Json) -> Experiment:
        """Creates the Experiment first, so that no Secret is ever without its owner. A pod waits for them."""
        created = read_experiment(cluster.create(EXPERIMENTS, manifest))
        try:
            self.store(cluster, created)
        except BaseException:
            with suppress(ClusterError):
                cluster.request("DELETE", EXPERIMENTS.path(*created.key))
            raise
        return created

    def store(self, cluster: Cluster, owner: Experiment) -> None:
        for manifest in self._manifests([owner_reference(owner)]):
            cluster.create(SECRETS, manifest)

    def _manifests(self, owners: list[Json]) -> list[Json]:
        return [
            {
                "metadata": {"name": name, "ownerReferences": owners},
                "type": f"{labels.PREFIX}code",
                "immutable": True,
                "data": {str(number): base64.b64encode(part).decode()},
            }
            for number, (name, part) in enumerate(self.parts.items())
        ]


def owner_reference(owner: Experiment) -> Json:
    return {
        "apiVersion": EXPERIMENT.api_version,
        "kind": EXPERIMENT.kind,
        "name": owner.name,
        "uid": owner.uid,
    }


def ship(search: str, spec: Json, say: Say, function: bytes = b"", stored: Json | None = None) -> Shipment:
    """Packs the code that the spec's job asks for, and edits the job to name it.

    `stored` is the spec that this one replaces. Where that has the same archive, its Secrets serve again.
    """
    job = _job_of(spec)
    options = ClusterOptions.of(job)
    if (options.code or options.outputs) and local_options_of(job):
        raise InputError("this search was made with --code or --outputs, for a cluster: leave out --local")
    _keep_under(search, job)
    if runs_shipped_function(job) and not function:
        raise InputError("the job runs a Python function, which only watcher.tune can hand to it")
    if not (options.code or runs_shipped_function(job)):
        return Shipment()
    parcel = Parcel(spec, function)
    packed = parcel.packed(say)
    notes = {labels.CODE: parcel.digest}
    if parcel.files:
        options._replace(code=str(parcel.files.root)).record_in(job)
        notes[labels.GIT_COMMIT] = snapshot.git_commit(parcel.files.root)
    content = f"-code-{hashlib.sha256(packed).hexdigest()[:10]}-"
    earlier = _secrets_of(_job_of(stored or {}))
    is_stored = bool(earlier) and content in earlier[0]
    parts = [packed[start : start + _PART_BYTES] for start in range(0, len(packed), _PART_BYTES)]
    shipment = Shipment() if is_stored else _named(search, content, parts)
    notes[labels.CODE_SECRETS] = " ".join(shipment.parts or earlier)
    for key in _NOTES:
        annotations_of(job).pop(key, None)
    annotations_of(job).update({key: value for key, value in notes.items() if value})
    return shipment


def copy_for(cluster: Cluster, search: str, spec: Json) -> Shipment:
    """Edits the job of a rerun, which gets folders of its own, and code that outlives the first search."""
    job = _job_of(spec)
    _keep_under(search, job)
    if not (names := _secrets_of(job)):
        return Shipment()
    content = f"-code-{names[0].split('-')[-3]}-"
    shipment = _named(search, content, _read_parts(cluster, names))
    annotations_of(job)[labels.CODE_SECRETS] = " ".join(shipment.parts)
    return shipment


def shipped_file(cluster: Cluster, spec: Json, name: str) -> bytes | None:
    names = _secrets_of(_job_of(spec))
    return archive.content_of(b"".join(_read_parts(cluster, names)), name) if names else None


def has_same_job(given: Json, stored: Json) -> bool:
    """True if both specs ask for the same code and the same job, whatever has been shipped for them."""

    def as_given(spec: Json) -> Json:
        job = copy.deepcopy(_job_of(spec))
        if root := (options := ClusterOptions.of(job)).root:
            options._replace(code=str(root)).record_in(job)
        for key in _NOTES:
            annotations_of(job).pop(key, None)
        return job

    return bool(_secrets_of(_job_of(stored))) and as_given(given) == as_given(stored)


def code_elsewhere(spec: Json) -> str:
    """The folder of the spec's code, unless the user works in it. Empty if they do, or if there is none.

    Someone else may have written the spec. So it must not be able to name just any folder of this user's.
    """
    if not (root := ClusterOptions.of(_job_of(spec)).root):
        return ""
    here = Path.cwd()
    outer, inner = sorted((root, here), key=lambda each: len(each.parts))
    is_near = inner.is_relative_to(outer) and not Path.home().resolve().is_relative_to(outer)
    return "" if root.is_dir() and (root == here or is_near) else str(root)


def can_ship_again(spec: Json) -> bool:
    return bool(ClusterOptions.of(_job_of(spec)).code) and not code_elsewhere(spec)


def ship_again(cluster: Cluster, experiment: Experiment, spec: Json, say: Say) -> None:
    """Sends the folder as it is now. A function stays as it was."""
    has_function = runs_shipped_function(_job_of(spec))
    function = shipped_file(cluster, spec, runner.SHIPPED_PICKLE) if has_function else None
    ship(experiment.name, spec, say, function or b"", copy.deepcopy(spec)).store(cluster, experiment)


def has_changed(spec: Json, function: bytes = b"") -> bool:
    """True if the user works in the folder of the spec's code, and that is no longer what was shipped."""
    job = _job_of(spec)
    if code_elsewhere(spec) or not _secrets_of(job) or runs_shipped_function(job) != bool(function):
        return False
    try:
        return Parcel(spec, function).digest != annotations_of(job).get(labels.CODE)
    except ClientError:  # it has grown too large, or cannot be read
        return True


def runs_shipped_function(job: Json) -> bool:
    return any(runner.SHIPPED in word for each in fields.mappings_in(job) for word in words_of(each))


def _job_of(spec: Json) -> Json:
    job = next(fields.find_all(spec, "trialTemplate.trialSpec"), None)
    return job if isinstance(job, dict) else {}


def _keep_under(search: str, job: Json) -> None:
    """A copy of a search must not write among the first one's folders."""
    if outputs := ClusterOptions.of(job).outputs:
        annotations_of(job)[labels.OUTPUTS] = f"{outputs}:{search}"


def _secrets_of(job: Json) -> list[str]:
    annotations: Any = next(fields.find_all(job, "metadata.annotations"), {})
    return str(annotations.get(labels.CODE_SECRETS, "")).split()


def _named(search: str, content: str, parts: list[bytes]) -> Shipment:
    """The names are partly random, since a replaced Experiment's Secrets stay for a moment."""
    stem = f"{search[:200]}{content}{secrets.token_hex(3)}"
    return Shipment({f"{stem}-{number}": part for number, part in enumerate(parts)})


def _read_parts(cluster: Cluster, names: list[str]) -> list[bytes]:
    parts = []
    for number, name in enumerate(names):
        found: Json = decode(cluster.get(SECRETS, (cluster.namespace, name)) or b"{}", Any)
        if found.get("type") != f"{labels.PREFIX}code":
            raise ClientError(f"the Secret {name} with the search's code is gone: run `tune` again")
        parts.append(base64.b64decode(found["data"][str(number)]))
    return parts
