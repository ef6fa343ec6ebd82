"""Puts objects that a release stored, recorded in tests/released, on the local cluster.

A recording holds Experiments, Trials, Jobs and pods as the server sent them once the controller was killed,
each pod's log, and what commands printed. Uids, times and the names made from them cannot be restored, so
they are translated. How the release derived names and hashes is copied here on purpose: if the service came
to derive them otherwise, an import would hide it.
"""

import hashlib
import json
import re
import string
import subprocess
import time
from datetime import UTC, datetime

import pytest

from tests.harness.service import ROOT
from tests.harness.waiting import eventually

FIRST, LATEST = "c90df2a46c3f9747b424635f6b819d928e527af9", "95a0fd9aedce824d68e9fd601a8c64ec4a601dc6"
# The script of every recorded pod. It runs the files 0, 1, 2 and so on of its folder as they appear.
PUPPET = """import itertools, os, time
for name in map(str, itertools.count()):
    while not os.path.exists(name): time.sleep(0.05)
    exec(open(name).read())
"""
_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_EARLIEST_TIME = 1e9  # no recorded metric is as large
_UID_CHARACTERS = 13  # of a pod's uid, in the name of a run


def checkout_of(commit, parent, paths=("watcher", "deploy/crds")):
    """A release's code and CRDs, from the git history."""
    command = ["git", "archive", commit, *paths]
    try:
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"needs git, and a clone that has the released commit {commit[:7]}")
    (parent / commit).mkdir()
    subprocess.run(["tar", "-x"], cwd=parent / commit, input=archive.stdout, check=True)
    return parent / commit


class Puppet:
    """A pod that runs PUPPET."""

    def __init__(self, space, selector):
        def running():
            pods = space.pods.list(selector)
            alive = [each for each in pods if "deletionTimestamp" not in each["metadata"]]
            return [each for each in alive if each["status"]["phase"] == "Running"]

        [self.pod] = eventually(running, what=f"for a pod with {selector}")
        self._space = space
        self._name = self.pod["metadata"]["name"]
        self._home = space.admin.cluster.directory / "cluster" / "pods" / self.pod["metadata"]["uid"] / "home"

    @classmethod
    def of(cls, space, trial, index=None):
        member = "" if index is None else f",trial-watcher/pod-index={index}"
        return cls(space, f"katib.kubeflow.org/trial={trial}{member}")

    def log(self):
        path = f"{self._space.pods.path}/{self._name}/log"
        return self._space.admin.request("GET", path, timestamps="true").splitlines()

    def say(self, *lines):
        """Returns once the lines are in the log."""
        wanted = len(self.log()) + len(lines)
        self._run(f"for line in {lines!r}: print(line, flush=True)")
        eventually(lambda: len(self.log()) == wanted)
        return self

    def exit(self, code=0):
        def has_ended():
            found = self._space.pods.get(self._name)
            return found is None or found["status"]["phase"] != "Running"

        self._run(f"raise SystemExit({code})")
        eventually(has_ended)

    def _run(self, code):
        number = len(list(self._home.iterdir()))
        draft = self._home / "draft"
        draft.write_text(code)
        draft.rename(self._home / str(number))


class Restored:
    """One recording in `space`. No service may run until this returns."""

    def __init__(self, space, name):
        recording = json.loads((ROOT / "tests" / "released" / f"{name}.json").read_text())
        self._space = space
        self._objects = recording["objects"]
        self._logs = recording["logs"]
        self._shift = int(time.time()) - recording["time"] - 60  # as if the controller had been down a minute
        self._words = {recording["namespace"]: space.name}  # like the next two, from recorded to restored
        self._log_times = {}
        self._positions = {}

        for experiment in self._recorded("Experiment"):
            self._create_experiment(experiment)
        for trial in self._recorded("Trial"):
            self._create_trial(trial)
        for job in self._recorded("Job"):
            self._create_job(job)
        self._replay_pods()
        for found in self._recorded("Trial") + self._recorded("Experiment"):
            self._store_status(found)
        self.printed = self._translated(recording["printed"])  # by command

    def _recorded(self, kind):
        return [each for each in self._objects if each["kind"] == kind]

    def _collection(self, found):
        return self._space.of(found["apiVersion"], f"{found['kind'].lower()}s")

    def _create(self, found):
        kept = ("name", "labels", "annotations", "ownerReferences")
        metadata = {key: value for key, value in found["metadata"].items() if key in kept}
        manifest = {key: found[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}
        made = self._collection(found).create(self._translated(manifest))
        self._words[found["metadata"]["uid"]] = made["metadata"]["uid"]
        return made

    def _create_experiment(self, experiment):
        old, new = experiment["metadata"], self._create(experiment)["metadata"]
        for index in range(experiment["spec"]["maxTrialCount"]):
            self._words[_trial_name(old, index)] = _trial_name(new, index)

    def _create_trial(self, trial):
        made = self._create(trial)
        self._words[_template_hash(trial)] = _template_hash(made)

    def _create_job(self, job):
        """Without what the server derives from a Job's uid."""
        del job["spec"]["selector"]
        for labels in (job["metadata"]["labels"], job["spec"]["template"]["metadata"]["labels"]):
            for key in ("controller-uid", "batch.kubernetes.io/controller-uid"):
                labels.pop(key, None)
        self._create(job)

    def _replay_pods(self):
        """In the order of their last lines, which decides whose value is the latest."""
        for pod in sorted(self._recorded("Pod"), key=lambda each: self._logs[each["metadata"]["name"]][-1:]):
            metadata = pod["metadata"]
            if metadata["ownerReferences"][0]["kind"] == "Trial":
                self._create(pod)
            labels = self._translated(metadata["labels"])
            ours = (f"{key}={value}" for key, value in labels.items() if key.startswith("trial-watcher/"))
            puppet = Puppet(self._space, ",".join(ours))
            uid = puppet.pod["metadata"]["uid"]
            self._words[metadata["name"]] = puppet.pod["metadata"]["name"]
            self._words[metadata["uid"][:_UID_CHARACTERS]] = uid[:_UID_CHARACTERS]

            lines = self._logs[metadata["name"]]
            puppet.say(*(line.partition(" ")[2] for line in lines))
            for old, new in zip(_positions(lines), _positions(puppet.log()), strict=True):
                self._positions[old] = new
                self._log_times[old[0]] = new[0]
            if ended := pod["status"]["containerStatuses"][0]["state"].get("terminated"):
                puppet.exit(ended["exitCode"])

    def _store_status(self, found):
        """By an apply in the service's name, so that the service owns the fields as it did."""
        name = self._translated(found["metadata"]["name"])
        status = self._translated(found["status"])
        if status["observedGeneration"] == found["metadata"]["generation"]:
            status["observedGeneration"] = 1
        stored = self._space.admin.request(
            "PATCH",
            f"{self._collection(found).path}/{name}/status",
            {"apiVersion": found["apiVersion"], "kind": found["kind"], "status": status},
            "application/apply-patch+yaml",
            fieldManager="trial-watcher",
        )
        assert stored["status"] == status, "the CRD drops part of what the release stored"

    def _translated(self, value):
        if isinstance(value, dict):
            result = {self._translated(key): self._translated(each) for key, each in value.items()}
            if position := self._positions.get(tuple(value.get("position", ()))):
                result["position"] = list(position)
            return result
        if isinstance(value, list):
            return [self._translated(each) for each in value]
        if isinstance(value, str):
            words = "|".join(map(re.escape, sorted(self._words, key=len, reverse=True)))
            return re.sub(f"{words}|{_STAMP}", lambda m: self._words.get(m[0]) or self._shifted(m[0]), value)
        if isinstance(value, int | float) and value > _EARLIEST_TIME:
            return self._log_times.get(value, value + self._shift)
        return value

    def _shifted(self, stamp):
        seconds = datetime.fromisoformat(f"{stamp}Z").timestamp() + self._shift
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def _positions(lines):
    """After each line of a log: its time, and how many lines have had that time."""
    times = [datetime.fromisoformat(line.partition(" ")[0]).timestamp() for line in lines]
    return [(each, times[: number + 1].count(each)) for number, each in enumerate(times)]


def _template_hash(trial):
    text = json.dumps(trial["spec"]["runSpec"], separators=(",", ":"), ensure_ascii=False)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _trial_name(experiment_metadata, index):
    digest = hashlib.sha256(experiment_metadata["uid"].encode()).digest()
    number = index * (int.from_bytes(digest[16:]) * 6 + 1) + int.from_bytes(digest[:16])
    digits = string.digits + string.ascii_lowercase
    suffix = "".join(digits[number // 36**place % 36] for place in reversed(range(8)))
    return f"{experiment_metadata['name']}-{suffix}"
