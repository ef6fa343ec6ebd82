"""Inputs for `decide`, built from the same JSON that the server would send."""

import json

import msgspec

from tests.harness.objects import TRIAL_UID, batch_job
from watcher.api.meta import POD
from watcher.api.trial import read_trial
from watcher.config.loading import parse_config
from watcher.kinds.access import Access
from watcher.kinds.installed import InstalledKind
from watcher.kinds.job import read_job
from watcher.kinds.profiles import Profile, profile_of
from watcher.trials.actions import WriteStatus
from watcher.trials.decide import decide
from watcher.trials.facts import Facts

NOW = 1_800_000_000.0
UID = "trial-uid"
DEFAULTS = parse_config(b"")


class Case:
    """One Trial, whose status follows the writes that `decide` asks for."""

    def __init__(self, run_spec=None, name="t", **spec):
        self.name = name
        self.spec = {"runSpec": run_spec or batch_job(), **spec}
        self.status = None
        self.annotations = {}
        self.writes = 0

    @property
    def trial(self):
        metadata = {"name": self.name, "namespace": "ns", "uid": UID, "resourceVersion": "1", "generation": 1}
        metadata["annotations"] = self.annotations
        return read_trial(
            msgspec.json.encode({"metadata": metadata, "spec": self.spec, "status": self.status})
        )

    @property
    def profile(self):
        return profile_of(self.trial.kind, DEFAULTS) if self.trial.kind else Profile()

    @property
    def state(self):
        last = self.status.conditions[-1]
        return f"{last.type}={last.status}/{last.reason}"

    @property
    def message(self):
        return self.status.conditions[-1].message

    def job(self, status=None, name="t", uid="job-uid", owner=UID, owner_name="t", spec=None, **metadata):
        reference = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Trial", "controller": True}
        metadata = {
            "name": name,
            "namespace": "ns",
            "uid": uid,
            "resourceVersion": "1",
            "labels": {TRIAL_UID: UID},
            "ownerReferences": [{**reference, "name": owner_name, "uid": owner}] if owner else [],
            **metadata,
        }
        raw = json.dumps({"metadata": metadata, "spec": spec or {}, "status": status}).encode()
        return read_job(raw, self.profile, is_pod=self.trial.kind == POD)

    def access(self, **changes):
        kind = self.trial.kind
        if kind is None:
            return Access(Profile())
        installed = InstalledKind(kind.group_kind, "jobs", (kind.version,))
        return Access(self.profile, installed, installed.resource(kind.version), synced=True)._replace(
            **changes
        )

    def facts(self, *jobs, departed=(), access=None, **more):
        by_name = {job.name: job for job in jobs}
        return Facts(access or self.access(), by_name, {job.name: job for job in departed}, **more)

    def step(self, facts, now=NOW):
        action = decide(self.trial, facts, now)
        if isinstance(action, WriteStatus):
            self.status = action.status
            self.writes += 1
        return action

    def settle(self, facts, now=NOW):
        """The first action that is not a write of status."""
        for _ in range(5):
            if not isinstance(action := self.step(facts, now), WriteStatus):
                return action
        raise AssertionError(f"status does not come to rest: {self.status}")

    def running(self):
        self.settle(self.facts(self.job({"active": 1})))
        assert self.state == "Running=True/TrialRunning"
        return self
