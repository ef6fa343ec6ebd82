"""Gives the pods of a cluster's job the Trial's folder: on a claim or in the pod, and with the code. No I/O.

`tune` marks the containers that get the folder, by a mount of FOLDER_VOLUME for which the template has no
volume. So a controller that knows nothing of folders makes no job, instead of one that loses its files.
"""

from collections.abc import Iterator

from watcher.api import fields, labels
from watcher.api.model import Json
from watcher.api.trial import Trial
from watcher.kinds.primary import containers_of, pods_in
from watcher.trials.sidecar import helper_container
from watcher.workspace.config_files import VARIABLE as SETTING_VARIABLE
from watcher.workspace.in_pod import MODULE

PATH = "/trial"
_PARENT_PATH = "/trial-parent"
_CODE_VOLUME, _CODE_PATH = "trial-watcher-code", "/mnt/code"


def add_volumes(job: Json, trial: Trial) -> None:
    """A pod sees only its own Trial's folder on the claim, and may read that of the Trial's parent."""
    claim, _, search = trial.workspace.outputs.partition(":")
    for pod, container in _hosts(job):
        own = _mount_of(container)
        if not claim:
            add_volume(pod, {"name": labels.FOLDER_VOLUME, "emptyDir": {}})
            continue
        own |= {"name": volume_for(pod, claim), "subPath": f"{search}/{trial.name}"}
        if trial.parent:
            parent = {"mountPath": _PARENT_PATH, "subPath": f"{search}/{trial.parent}", "readOnly": True}
            fields.extend(container, "volumeMounts", own | parent)
            variable = {"name": labels.PARENT_DIR_VARIABLE, "value": _PARENT_PATH}
            fields.extend(container, "env", variable, first=True)


def add_preparer(job: Json, trial: Trial, secrets: list[str], image: str) -> None:
    """Adds the init container that fills the folder. It has our image, so the job's needs no shell."""
    for pod, container in {id(pod): (pod, each) for pod, each in _hosts(job)}.values():
        command = ["python3", "-m", MODULE, "prepare", PATH, *[_CODE_PATH] * bool(secrets)]
        preparer = helper_container(pod, container, labels.FOLDER_CONTAINER, image, command)
        preparer["volumeMounts"] = [dict(_mount_of(container))]
        preparer["env"] = [
            each
            for each in fields.find_all(container, "env.*")
            if str(each.get("name")).startswith(
                (labels.TRIAL_NAME_VARIABLE, labels.DIR_VARIABLE, SETTING_VARIABLE)
            )
        ]
        if secrets:
            sources = [{"secret": {"name": name}} for name in secrets]
            add_volume(pod, {"name": _CODE_VOLUME, "projected": {"sources": sources}})
            preparer["volumeMounts"].append({"name": _CODE_VOLUME, "mountPath": _CODE_PATH})
        if trial.workspace.outputs:
            let_into_claim(preparer, pod, container)
        fields.extend(pod["spec"], "initContainers", preparer, first=True)


def let_into_claim(helper: Json, pod: Json, container: Json) -> None:
    """Makes our container root, unless the job rules that out. Often only root may write to a new volume."""
    context = helper["securityContext"]
    stated = fields.find_all([pod["spec"], container], "*.securityContext.runAsNonRoot")
    if not context.get("runAsUser") and not any(stated):
        context |= {"runAsUser": 0, "runAsNonRoot": False}
        context["capabilities"]["add"] = ["DAC_OVERRIDE"]  # for the files of the image's own user


def volume_for(pod: Json, claim: str, *, is_read_only: bool = False) -> str:
    """The name of the pod's volume for this claim. A kubelet can hang on a pod that has two for one."""
    for volume in fields.find_all(pod, "spec.volumes.*"):
        if claim in fields.find_all(volume, "persistentVolumeClaim.claimName"):
            if not is_read_only and volume["persistentVolumeClaim"].pop("readOnly", False):
                for mount in fields.find_all(containers_of(pod), "*.volumeMounts.*"):  # those stay so
                    mount |= {"readOnly": True} if mount.get("name") == volume.get("name") else {}
            return str(volume.get("name"))
    name = f"trial-watcher-claim-{len(list(fields.find_all(pod, 'spec.volumes.*')))}"
    source = {"claimName": claim} | ({"readOnly": True} if is_read_only else {})
    add_volume(pod, {"name": name, "persistentVolumeClaim": source})
    return name


def add_volume(pod: Json, volume: Json) -> None:
    if volume["name"] not in fields.find_all(pod, "spec.volumes.*.name"):
        fields.extend(pod["spec"], "volumes", volume)


def _hosts(job: Json) -> Iterator[tuple[Json, Json]]:
    for pod in pods_in(job):
        yield from ((pod, each) for each in containers_of(pod) if _mount_of(each))


def _mount_of(container: Json) -> Json:
    mounts = (each for each in fields.find_all(container, "volumeMounts.*") if isinstance(each, dict))
    return next((each for each in mounts if each.get("mountPath") == PATH), {})
