"""`best --download`: brings a Trial's folder to this machine.

A claim can be read only from a pod. So a short Trial of its own mounts the folder, and sends it through a
forwarded port. That needs no right to create pods, or to run commands in them.
"""

import io
import secrets
import shutil
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from watcher.api import fields, labels
from watcher.api.experiment import Experiment
from watcher.api.meta import TRIAL
from watcher.api.model import Json, decode
from watcher.api.summary import summary_of
from watcher.api.trial import Trial, read_trial
from watcher.api.view import TrialView
from watcher.client import logs
from watcher.client.cluster import Cluster
from watcher.client.errors import ClientError, ClusterError, InputError
from watcher.client.folders import folder_of, why_folder_is_gone
from watcher.client.shipping import owner_reference
from watcher.client.status.following import follow
from watcher.client.study import Inspection
from watcher.client.wording import counted, size_in_words
from watcher.kinds.primary import containers_of, pods_in
from watcher.kube.resource import PODS, TRIALS
from watcher.trials import folder
from watcher.trials.names import label_value
from watcher.trials.sidecar import helper_container
from watcher.workspace import archive, in_pod
from watcher.workspace.folder import LOG, RESULT, files_in, flush, remove

_CONTAINER = "send-trial-folder"
_USUAL_START_SECONDS = 10
_AS_THE_TRIALS = ("securityContext", "tolerations", "imagePullSecrets", "serviceAccountName")

Say = Callable[[str], None]


def download(cluster: Cluster, experiment: Experiment, trial: TrialView, target: Path, say: Say) -> None:
    """The files appear in `target` only once all have arrived."""
    if trial.dir is None:
        raise ClientError(
            f"the files of Trial {trial.name} went with its pod, as the search has no --outputs. Train the "
            "best values again, or start the search with --outputs CLAIM"
        )
    target = target.expanduser().resolve()
    is_new, partial = not target.exists(), target / f".partial-{secrets.token_hex(4)}"
    try:
        if not is_new and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} is in use, and a download replaces nothing: name a new folder")
        partial.mkdir(parents=True)
        if trial.stored.folder:
            _copy(trial.stored, partial)
        else:
            _fetch(cluster, experiment, trial, partial, say)
            _add_records(cluster, trial.stored, partial, say)
        flush(partial)
        for each in list(partial.iterdir()):
            each.rename(target / each.name)
    except (OSError, tarfile.TarError) as error:
        raise ClientError(f"cannot download into {target}: {error}") from None
    finally:
        with suppress(OSError):
            remove(partial)
            if is_new:
                target.rmdir()  # only if it is empty
    sizes = [size for _, size in files_in(target)]
    say(f"Downloaded {counted(len(sizes), 'file')} to {target}: {size_in_words(sum(sizes))}.")


def _copy(trial: Trial, target: Path) -> None:
    if not (Path(trial.folder).is_dir() and (own := folder_of(trial))):
        raise ClientError(why_folder_is_gone(trial.folder) or f"{trial.folder} is not a Trial's folder")
    shutil.copytree(own.path, target, symlinks=True, dirs_exist_ok=True)


def _fetch(cluster: Cluster, experiment: Experiment, trial: TrialView, target: Path, say: Say) -> None:
    assert trial.dir is not None
    claim, _, path = trial.dir.partition(":")
    say(f"Starting a pod that reads {path} on the claim {claim}.")
    with _running(cluster, _sender(experiment, claim, path)) as sender:
        pod = _wait_until_ready(cluster, sender, say)
        with closing(cluster.forwarded(pod, in_pod.PORT)) as chunks:
            try:
                archive.unpack(cast(IO[bytes], _Incoming(chunks)), target)
            except EOFError:
                raise ClientError(f"the download was cut off. {_last_words(cluster, pod)}Try again") from None
            except ClusterError as error:
                raise ClientError(
                    f"cannot connect to pod {pod}, and the files stay on the claim: {error}"
                ) from None
    if not any(target.iterdir()):
        raise ClientError(
            f"{path} on the claim {claim} is empty: the script wrote nothing, or it was removed"
        )


def _add_records(cluster: Cluster, trial: Trial, target: Path, say: Say) -> None:
    """The two files that a local Trial's folder has too."""
    archive.add_file(target / RESULT, io.BytesIO(summary_of(trial).encode()))
    try:
        log = b"".join(logs.read_log(cluster, trial, lambda _: None, follow=False, tail=None))
    except ClientError:
        say(f"There is no {LOG}, as the Trial's pod is gone.")
    else:
        archive.add_file(target / LOG, io.BytesIO(log))


def _sender(experiment: Experiment, claim: str, path: str) -> Json:
    """The Trial that sends the folder. Its pod has the user of the search's own, and is placed near them."""
    template = experiment.spec.trial_template
    job: Json = decode(template.trial_spec, Any) if template else {}
    theirs: Json = next(iter(pods_in(job)), {"spec": {"containers": [{}]}})
    spec = {key: theirs["spec"][key] for key in _AS_THE_TRIALS if key in theirs["spec"]}
    command = ["python3", "-m", in_pod.MODULE, "send", folder.PATH]
    script = {"securityContext": containers_of(theirs)[0].get("securityContext")}
    sender = helper_container(theirs, script, _CONTAINER, labels.OWN_IMAGE, command)
    folder.let_into_claim(sender, theirs, script)
    # While Trials run, a claim for one node can be mounted only on theirs.
    peers = {"matchLabels": {labels.KATIB_EXPERIMENT: label_value(experiment.name)}}
    near = {
        "weight": 100,
        "podAffinityTerm": {"labelSelector": peers, "topologyKey": "kubernetes.io/hostname"},
    }
    spec |= {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [near]}},
        "containers": [sender],
    }
    name = folder.volume_for(pod := {"spec": spec}, claim)
    sender["volumeMounts"] = [{"name": name, "mountPath": folder.PATH, "subPath": path, "readOnly": True}]
    job_labels: Json = next(fields.find_all(job, "metadata.labels"), {})
    queue = {key: value for key, value in job_labels.items() if key == labels.KUEUE_QUEUE}
    run = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"labels": queue}}
    return {
        "apiVersion": TRIAL.api_version,
        "kind": TRIAL.kind,
        "metadata": {
            "generateName": f"{experiment.name[:40].rstrip('-.')}-download-",
            "ownerReferences": [owner_reference(experiment)],  # in case this command is killed
        },
        "spec": {"retainRun": True, "runSpec": run | {"spec": {"backoffLimit": 0, "template": pod}}},
    }


@contextmanager
def _running(cluster: Cluster, manifest: Json) -> Iterator[Trial]:
    trial = read_trial(cluster.create(TRIALS, manifest))
    try:
        yield trial
    finally:
        with suppress(ClusterError):
            cluster.request("DELETE", TRIALS.path(*trial.key))


def _wait_until_ready(cluster: Cluster, sender: Trial, say: Say) -> str:
    """Returns the name of its pod, and says meanwhile what that waits for."""
    told, began = {""}, time.monotonic()
    with closing(follow(cluster, sender)) as states:
        for state in states:
            assert isinstance(state, Inspection)
            selector = f"{labels.TRIAL_UID}={sender.uid}"
            for pod in cluster.objects(PODS, sender.namespace, labelSelector=selector):
                name = str(pod["metadata"]["name"])
                if pod["status"].get("phase") == "Running" and in_pod.READY in _log_of(cluster, name):
                    return name
            wait = state.obstacle.text if state.obstacle else ""
            if wait not in told and time.monotonic() - began > _USUAL_START_SECONDS:
                told.add(wait)
                say(f"It waits: {wait}")
            why = state.trial.message
    raise ClientError(f"the pod that reads the claim has failed. {why}")


def _log_of(cluster: Cluster, pod: str) -> bytes:
    return cluster.request("GET", PODS.path(cluster.namespace, pod, "log"), container=_CONTAINER)


def _last_words(cluster: Cluster, pod: str) -> str:
    try:
        said = _log_of(cluster, pod).replace(in_pod.READY, b"").decode(errors="replace").strip()
    except ClusterError:
        return ""
    return said and f"{said}. "


class _Incoming(io.RawIOBase):
    """The chunks as a file. The sender never closes first, so their end is an error: EOFError."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            if (chunk := next(self._chunks, None)) is None:
                raise EOFError
            self._rest = memoryview(chunk)
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
