"""Checks on a job template that need no cluster."""

from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from watcher.api import labels, limits
from watcher.api.errors import InvalidSpecError
from watcher.api.meta import DNS_LABEL, DNS_SUBDOMAIN, KIND_NAME, KindRef
from watcher.api.model import Json, decode, is_nested_beyond
from watcher.api.text import quoted

# The exact spelling of each kind that has a built-in profile. We accept these kinds in any letter case, but
# the API server does not.
_WELL_KNOWN = {
    "": ("Pod",),
    "argoproj.io": ("Workflow",),
    "batch": ("Job",),
    "batch.volcano.sh": ("Job",),
    "jobset.x-k8s.io": ("JobSet",),
    "kubeflow.org": ("JAXJob", "MPIJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"),
    "ray.io": ("RayJob",),
    "sparkoperator.k8s.io": ("SparkApplication",),
    "tekton.dev": ("PipelineRun", "TaskRun"),
    "trainer.kubeflow.org": ("TrainJob",),
    "workload.codeflare.dev": ("AppWrapper",),
}


class _Head(msgspec.Struct, rename="camel"):
    api_version: Any = None
    kind: Any = None


def kind_of(template: bytes, path: str = "spec.runSpec") -> KindRef:
    if template == b"null":
        raise InvalidSpecError(path, "is missing: put the job's manifest there, with apiVersion and kind")
    if not template.startswith(b"{"):
        raise InvalidSpecError(path, "must be the job's manifest as an object, not as text or a list")
    head: _Head = decode(template, _Head)
    if not isinstance(head.api_version, str):
        raise InvalidSpecError(f"{path}.apiVersion", "must be a string such as batch/v1")
    if not isinstance(head.kind, str) or not KIND_NAME.fullmatch(head.kind):
        raise InvalidSpecError(f"{path}.kind", "must be the name of a kind, such as Job")
    group, slash, version = head.api_version.rpartition("/")
    group_is_valid = not slash or (len(group) <= 253 and DNS_SUBDOMAIN.fullmatch(group))
    if not group_is_valid or not DNS_LABEL.fullmatch(version):
        raise InvalidSpecError(
            f"{path}.apiVersion", f"{quoted(head.api_version)} must be GROUP/VERSION, such as batch/v1"
        )
    return KindRef.of(head.api_version, _spelling(head.api_version, head.kind))


class _Notes(msgspec.Struct):
    folder: str = msgspec.field(default="", name=labels.FOLDER)
    outputs: str = msgspec.field(default="", name=labels.OUTPUTS)
    code: str = msgspec.field(default="", name=labels.CODE)
    git_commit: str = msgspec.field(default="", name=labels.GIT_COMMIT)


class _Metadata(msgspec.Struct):
    annotations: _Notes = msgspec.field(default_factory=_Notes)


class _Annotated(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class Workspace(NamedTuple):
    """Where the Trials of a template have their folders, and which code they run. Only `tune` sets it."""

    folder: str = ""  # on the machine of a local cluster
    code: str = ""
    git_commit: str = ""
    outputs: str = ""  # on a claim, as CLAIM:PATH
    has_mount: bool = False  # the pods get a folder, on that claim or not
    names_own_image: bool = False


def workspace_of(template: bytes) -> Workspace:
    if b"trial-watcher" in template:
        with suppress(msgspec.DecodeError):
            notes = msgspec.json.decode(template, type=_Annotated).metadata.annotations
            signs = (f'"{each}"'.encode() in template for each in (labels.FOLDER_VOLUME, labels.OWN_IMAGE))
            return Workspace(notes.folder, notes.code, notes.git_commit, notes.outputs, *signs)
    return _NO_WORKSPACE


_NO_WORKSPACE = Workspace()


def _spelling(api_version: str, kind: str) -> str:
    known = _WELL_KNOWN.get(api_version.rpartition("/")[0], ())
    return next((name for name in known if name.lower() == kind.lower()), kind)


def parse_template(template: bytes, namespace: str | None, path: str = "spec.runSpec") -> Json:
    """The template as a private copy, with only labels and annotations left of its metadata.

    It may name no other namespace than `namespace`, unless that is None.
    """
    if len(template) > limits.TEMPLATE_BYTES:
        raise InvalidSpecError(
            path,
            f"has {len(template)} bytes and the limit is {limits.TEMPLATE_BYTES}: "
            "move scripts and data to an image or a ConfigMap",
        )
    if is_nested_beyond(template, limits.TEMPLATE_DEPTH):
        raise InvalidSpecError(path, f"is nested more than {limits.TEMPLATE_DEPTH} levels deep: flatten it")
    manifest: Json = msgspec.json.decode(template)
    manifest.pop("status", None)
    if isinstance(manifest.get("apiVersion"), str) and isinstance(manifest.get("kind"), str):
        manifest["kind"] = _spelling(manifest["apiVersion"], manifest["kind"])
    metadata = manifest.get("metadata")
    if metadata is None:
        metadata = {}
    if not isinstance(metadata, dict):
        raise InvalidSpecError(f"{path}.metadata", "must be an object")
    if namespace is not None and metadata.get("namespace") not in (None, "", namespace):
        raise InvalidSpecError(
            f"{path}.metadata.namespace",
            f"is {quoted(str(metadata['namespace']))}, but a job runs in its "
            f"Trial's namespace, {namespace}: remove the field",
        )
    manifest["metadata"] = {
        field: _string_map(metadata.get(field), f"{path}.metadata.{field}")
        for field in ("labels", "annotations")
    }
    return manifest


def _string_map(value: Any, path: str) -> dict[str, str]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InvalidSpecError(path, "must map names to strings")
    for name, item in value.items():
        if not isinstance(item, str):
            raise InvalidSpecError(f"{path}[{quoted(name)}]", "must be a string: put the value in quotes")
    return value
