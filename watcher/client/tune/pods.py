"""What `tune` adds to a job's pods on a cluster: the Trial's folder, Secrets, volumes and security."""

import json
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from watcher.api import fields, labels
from watcher.api.meta import DNS_SUBDOMAIN
from watcher.api.model import Json
from watcher.api.text import quoted
from watcher.client.errors import ClientError, InputError
from watcher.client.jobs import annotations_of, set_variable, variable_of
from watcher.kinds.primary import containers_of, pods_in, primary_of
from watcher.kinds.profiles import Profile
from watcher.trials import folder

_SHARED_MEMORY = "/dev/shm"
_USER = 1000  # the usual one of images that do not run as root
_HOME_FOLDERS = (".cache", ".config", ".triton")
_VOLUME = re.compile(r"([^:]+):([^:]+)(?::(ro|rw))?")


class Volume(NamedTuple):
    claim: str
    path: str  # absolute, or else within the Trial's folder
    is_read_only: bool

    @classmethod
    def of(cls, text: str) -> "Volume":
        if not (found := _VOLUME.fullmatch(text)):
            raise InputError(
                f"--volume {quoted(text)} must be CLAIM:PATH or CLAIM:PATH:ro, as in datasets:/data"
            )
        path = posixpath.normpath(found[2])
        if path in (".", "/", folder.PATH) or path.split("/")[0] in ("..", "~"):
            raise InputError(f"--volume {quoted(text)} needs a folder of its own, such as /data or data")
        return cls(
            _name("--volume", "claim", found[1]), path.removeprefix(f"{folder.PATH}/"), found[3] == "ro"
        )


class ClusterOptions(NamedTuple):
    """The job's template records these, so that `apply`, `retry` and `tune --continue` can heed them."""

    code: str | None = None
    outputs: str | None = None
    env: tuple[str, ...] = ()  # NAME=VALUE
    secret: tuple[str, ...] = ()
    volume: tuple[str, ...] = ()  # CLAIM:PATH

    @classmethod
    def of(cls, job: object) -> "ClusterOptions":
        annotations = next(fields.find_all(job, "metadata.annotations"), None)
        text = annotations.get(labels.CLUSTER_OPTIONS, "{}") if isinstance(annotations, dict) else "{}"
        try:
            return msgspec.convert(list(cls(**json.loads(text))), cls)
        except (ValueError, TypeError, msgspec.ValidationError) as error:
            raise ClientError(
                f"the annotation {labels.CLUSTER_OPTIONS} is broken ({error}): mend it"
            ) from None

    def record_in(self, job: Json) -> None:
        if given := {key: value for key, value in self._asdict().items() if value}:
            annotations_of(job)[labels.CLUSTER_OPTIONS] = json.dumps(given)

    @property
    def root(self) -> Path | None:
        return Path(self.code).expanduser().resolve() if self.code else None

    @property
    def volumes(self) -> list[Volume]:
        return list(map(Volume.of, self.volume))


class Site(NamedTuple):
    """What a namespace asks of its pods."""

    is_restricted: bool = False  # it enforces that level of Pod Security
    assigns_users: bool = False  # as on OpenShift

    @classmethod
    def of(cls, namespace: Json) -> "Site":
        level = namespace.get("labels", {}).get("pod-security.kubernetes.io/enforce")
        return cls(level == "restricted", "openshift.io/sa.scc.uid-range" in namespace.get("annotations", {}))


Host = tuple[Json, Json]  # a pod template, and a container of it that takes part in the training


def hosts_in(job: Json, profile: Profile, with_command: list[Json]) -> list[Host]:
    """Of every replica's pod, the containers that get the user's command, or else the primary one."""
    hosts: list[Host] = []
    for pod in pods_in(job):
        given = [each for each in containers_of(pod) if any(each is other for other in with_command)]
        hosts += [(pod, each) for each in given or filter(None, [primary_of(pod, profile, "")])]
    return hosts


def give_folder(job: Json, hosts: list[Host], search: str, outputs: str | None, *, works_in_it: bool) -> None:
    """The controller adds the volume for it, and `shipping` the code."""
    if outputs:
        annotations_of(job)[labels.OUTPUTS] = f"{_name('--outputs', 'claim', outputs)}:{search}"
    for _, container in hosts:
        _mount(container, {"name": labels.FOLDER_VOLUME, "mountPath": folder.PATH})
        set_variable(container, labels.DIR_VARIABLE, folder.PATH)
        container |= {"workingDir": folder.PATH} if works_in_it else {}


def give_inputs(hosts: list[Host], options: ClusterOptions) -> None:
    volumes = options.volumes
    written = {options.outputs, *(each.claim for each in volumes if not each.is_read_only)}
    for pod, container in hosts:
        for name in dict.fromkeys(options.secret):
            fields.extend(container, "envFrom", {"secretRef": {"name": _name("--secret", "Secret", name)}})
        for claim, path, is_read_only in volumes:
            if not path.startswith("/") and container.get("workingDir") != folder.PATH:
                raise InputError(f"--volume {claim}:{path} is relative: add --code, or give an absolute path")
            name = folder.volume_for(pod, claim, is_read_only=claim not in written)
            mount = {"name": name, "mountPath": posixpath.join(folder.PATH, path)}
            _mount(container, mount | ({"readOnly": True} if is_read_only else {}))


def give_shared_memory(hosts: list[Host]) -> None:
    """A container's own has 64 MB, which a data loader's workers fill. This one is as large as its memory."""
    for pod, container in hosts:
        limits = next(fields.find_all(container, "resources.limits"), None)
        is_needed = isinstance(limits, dict) and any(name == "memory" or "/" in name for name in limits)
        if is_needed and not (_has_mount(container, _SHARED_MEMORY) or pod["spec"].get("hostIPC")):
            folder.add_volume(pod, {"name": "shared-memory", "emptyDir": {"medium": "Memory"}})
            _mount(container, {"name": "shared-memory", "mountPath": _SHARED_MEMORY})


def restrict(hosts: list[Host], site: Site, *, has_outputs: bool) -> None:
    """Fills in what the level `restricted` asks for. Elsewhere the image keeps its own user and rights."""
    if not (site.is_restricted or (site.assigns_users and has_outputs)):
        return
    for pod, container in hosts:
        wanted: Json = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
        if not site.assigns_users:
            wanted["runAsUser"] = _USER
            wanted |= {"fsGroup": _USER, "fsGroupChangePolicy": "OnRootMismatch"} if has_outputs else {}
        _fill_in(pod["spec"], wanted)
        for each in containers_of(pod):
            _fill_in(each, {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}})
        # A user whom the image does not know has no name, and the root folder as a home.
        if not variable_of(container, "USER"):
            set_variable(container, "USER", "trial")
        for name in (each for each in _HOME_FOLDERS if not _has_mount(container, f"/{each}")):
            folder.add_volume(pod, {"name": "home-folders", "emptyDir": {}})
            _mount(container, {"name": "home-folders", "mountPath": f"/{name}", "subPath": name})


def _fill_in(holder: Json, wanted: Json) -> None:
    if (context := fields.ensure_map(holder, "securityContext")) is not None:
        context |= wanted | context


def _has_mount(container: Json, path: str) -> bool:
    return path in map(posixpath.normpath, map(str, fields.find_all(container, "volumeMounts.*.mountPath")))


def _mount(container: Json, mount: Json) -> None:
    if _has_mount(container, mount["mountPath"]):
        raise InputError(f"two volumes would be at {mount['mountPath']}: mount one of them elsewhere")
    fields.extend(container, "volumeMounts", mount)


def _name(option: str, what: str, name: str) -> str:
    if not DNS_SUBDOMAIN.fullmatch(name):
        shown = quoted(name.partition("=")[0])  # the rest may be a token
        raise InputError(f"{option} takes the name of a {what} in the namespace, and {shown} is none")
    return name
