"""Experiments for tests, and a world that runs one through the pure parts with Trials in a dict."""

import copy
import json
from collections import Counter

import msgspec

from watcher.api.experiment import read_experiment
from watcher.api.trial import read_trial
from watcher.config.loading import parse_config
from watcher.experiments.design import read_design
from watcher.experiments.plan import plan
from watcher.experiments.search.child import answer
from watcher.experiments.search.protocol import Request
from watcher.experiments.status import status_of
from watcher.experiments.template import Template
from watcher.experiments.tracker import Tracker

CONFIG = parse_config(b"")


def double(name, low=0, high=1, **more):
    return {
        "name": name,
        "parameterType": "double",
        "feasibleSpace": {"min": str(low), "max": str(high), **more},
    }


def integer(name, low, high, **more):
    return {**double(name, low, high, **more), "parameterType": "int"}


def categorical(name, *values):
    return {"name": name, "parameterType": "categorical", "feasibleSpace": {"list": list(values)}}


def algorithm(name, **settings):
    return {
        "algorithmName": name,
        "algorithmSettings": [{"name": key, "value": str(value)} for key, value in settings.items()],
    }


def job(*command):
    container = {"name": "main", "image": "python:3", "command": list(command)}
    pod = {"restartPolicy": "Never", "containers": [container]}
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 0, "template": {"spec": pod}}}


def manifest(parameters=None, template=None, **spec):
    """`template` adds to the trialTemplate. A value of None removes a field."""
    parameters = [double("x")] if parameters is None else parameters
    names = [parameter["name"] for parameter in parameters]
    template = {
        "trialParameters": [{"name": name, "reference": name} for name in names],
        "trialSpec": job("train", *(f"${{trialParameters.{name}}}" for name in names)),
        **(template or {}),
    }
    spec = {
        "objective": {"type": "minimize", "objectiveMetricName": "loss"},
        "algorithm": algorithm("random"),
        "parameters": parameters,
        "trialTemplate": {key: value for key, value in template.items() if value is not None},
        **spec,
    }
    return {
        "apiVersion": "kubeflow.org/v1beta1",
        "kind": "Experiment",
        "metadata": {"name": "tune"},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def read(document):
    metadata = {"namespace": "team", "uid": "uid-1", "generation": 1, **document["metadata"]}
    return read_experiment(json.dumps({**document, "metadata": metadata}).encode())


def template_of(document, text=None):
    experiment = read(document)
    return Template(experiment, read_design(experiment), CONFIG, text)


def status(state, value=None, true=True, reason="", message=""):
    condition = {"type": state, "status": str(true), "reason": reason or f"Trial{state}", "message": message}
    result = {"conditions": [condition]}
    if value is not None:
        metric = {"name": "loss", "min": str(value), "max": str(value), "latest": str(value)}
        result["observation"] = {"metrics": [metric]}
    return result


class World:
    def __init__(self, document):
        self.document = copy.deepcopy(document)
        self.trials = {}  # manifests by name
        self.cached = {}
        self.made = Counter()  # by name
        self.points = []  # in the order made
        self.restart()

    def restart(self):
        self.experiment = read(self.document)
        self.tracker = Tracker(self.experiment, list(self.cached.values()))
        self.engines, self.sent = {}, {}

    @property
    def status(self):
        return self.experiment.status

    @property
    def state(self):
        last = self.status.conditions[-1]
        return last.type, last.status, last.reason

    @property
    def active(self):
        return [name for name, trial in self.cached.items() if trial.outcome is None]

    def values(self, name):
        return {entry["name"]: entry["value"] for entry in self.trials[name]["spec"]["parameterAssignments"]}

    def edit(self, **changes):
        spec = {**self.document["spec"], **changes}
        self.document["spec"] = {key: value for key, value in spec.items() if value is not None}
        self.document["metadata"]["generation"] = self.experiment.generation + 1
        self.experiment = read(self.document)

    def put(self, trial):
        name = trial["metadata"]["name"]
        trial["metadata"].setdefault("uid", f"{name}-{self.made[name]}")
        self.trials[name] = trial
        old, self.cached[name] = self.cached.get(name), read_trial(json.dumps(trial).encode())
        self.tracker.trial_changed(old, self.cached[name])

    def set_status(self, name, *arguments, **options):
        self.put({**self.trials[name], "status": status(*arguments, **options)})

    def delete(self, name):
        del self.trials[name]
        self.tracker.trial_changed(self.cached.pop(name), None)

    def plan(self):
        tracker = self.tracker
        trials = list(self.cached.values()) if tracker.needs_trials(self.experiment) else None
        tracker.refresh(self.experiment, trials)
        return plan(self.experiment, tracker.ledger, tracker.design, tracker.proposals, tracker.invalid)

    def settle(self):
        """Carry out plans until there is no Trial to make, and return the last."""
        while True:
            decided = self.plan()
            covered = self.tracker.covered(self.experiment)
            stored = status_of(self.experiment, self.tracker.ledger, decided, covered, None, now=1e9)
            self.document["status"] = msgspec.to_builtins(stored)
            self.experiment = read(self.document)
            if not decided.must_record and not decided.start:
                return decided
            if decided.start:
                self._start(decided.start)

    def run(self, loss=lambda values: 1.0, restart_every=None):
        """To the end, with the oldest Trial finishing first. A loss of None is a failure."""
        self.settle()
        finished = 0
        while self.active:
            value = loss(self.values(self.active[0]))
            self.set_status(self.active[0], "Failed" if value is None else "Succeeded", value)
            finished += 1
            if restart_every and finished % restart_every == 0:
                self.restart()
            self.settle()
        return self

    def _start(self, indexes):
        proposals = self.tracker.proposals
        if wanted := proposals.fill(indexes):
            journal = proposals.journal
            sent = self.sent.get(journal.id)
            setup = journal.setup if sent is None else None
            request = Request(journal.id, setup, journal.records[sent:], wanted, {journal.id})
            self.sent[journal.id] = len(journal.records)
            for (index, _), point in zip(wanted, answer(request, self.engines).points, strict=False):
                proposals.offer(index, point)
        template = Template(self.experiment, self.tracker.design, CONFIG)
        for index in indexes:
            if index in proposals.ready:
                name = proposals.names.of(index)
                assert name not in self.trials
                self.made[name] += 1
                self.put(template.trial(name, proposals.ready[index]))
                self.points.append(tuple(self.values(name).values()))
