"""trial-watcher's own planner, samplers, stopping rules and series. Only the API server is left out."""

import msgspec
from msgspec.structs import replace

from benchmarks.api import BenchmarkError
from benchmarks.search.simulation import Setting
from benchmarks.search.tasks import Dimension, Task, Values
from tests.harness.rehearsal import Rehearsal
from watcher.api.conditions import Condition
from watcher.api.experiment import read_experiment
from watcher.api.model import Json
from watcher.api.reasons import State
from watcher.api.times import stamp
from watcher.api.trial import Trial, read_trial
from watcher.experiments.plan import Plan
from watcher.results.pacing import PUBLISH_SECONDS
from watcher.results.series.measurements import Measurements
from watcher.results.series.reading import Reading

_EPOCH = 1_800_000_000


def experiment_spec(task: Task, seed: int, workers: int, algorithm: str, rule: str) -> Json:
    """All but the template."""
    return {
        "objective": {"type": "minimize", "objectiveMetricName": "loss"},
        "algorithm": {
            "algorithmName": algorithm,
            "algorithmSettings": [{"name": "random_state", "value": str(seed)}],
        },
        **({"earlyStopping": {"algorithmName": rule}} if rule else {}),
        "parameters": list(map(parameter_of, task.dimensions)),
        "parallelTrialCount": workers,
    }


def parameter_of(dimension: Dimension) -> Json:
    name, low, high, log, integer = dimension
    space = {"min": str(low), "max": str(high), "distribution": "logUniform" if log else "uniform"}
    return {"name": name, "parameterType": "int" if integer else "double", "feasibleSpace": space}


class Product(Rehearsal):
    report_delay = PUBLISH_SECONDS
    stop_delay = 1.0

    def __init__(self, task: Task, seed: int, setting: Setting, algorithm: str, rule: str) -> None:
        pod = {"containers": [{"name": "main", "image": "train"}]}
        job = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod}}}
        spec = experiment_spec(task, seed, setting.workers, algorithm, rule)
        budgets = {"maxTrialCount": setting.trials, "maxTrainings": setting.trainings}
        spec |= {"trialTemplate": {"trialSpec": job}} | {key: most for key, most in budgets.items() if most}
        if setting.baseline is not None:
            spec["baseline"] = task.ranked_point(setting.baseline, seed)
        metadata = {"name": "search", "namespace": "default", "uid": "search", "generation": 1}
        super().__init__(read_experiment(msgspec.json.encode({"metadata": metadata, "spec": spec})), [])
        if self.spec.errors:
            raise BenchmarkError(f"No such method: {self.spec.errors[0]}")
        assert self.spec.search is not None
        self._objective = self.spec.search.objective
        self._series: dict[int, Measurements] = {}
        self._started: dict[int, float] = {}

    def start(self, trial: int, now: float) -> Values | None:
        if not (starts := self._plan(now).start):
            return None
        assert starts[0].index == trial
        manifest = self.trials_for(starts)[0]
        manifest["metadata"]["uid"] = str(trial)
        manifest["status"] = {"startTime": stamp(_EPOCH + now)}
        self.history.upsert(_in_state(read_trial(msgspec.json.encode(manifest)), State.RUNNING))
        self._series[trial], self._started[trial] = Measurements(self._objective), now
        return {each["name"]: float(each["value"]) for each in manifest["spec"]["parameterAssignments"]}

    def report(self, trial: int, step: int, loss: float, now: float) -> list[int]:
        series, old = self._series[trial], self._trial(trial)
        series.add("run", Reading("loss", repr(loss), step, _EPOCH + now))
        observation, progress = series.measured()
        status = replace(
            old.status, observation=observation, internal=replace(old.internal, progress=progress)
        )
        self.history.upsert(replace(old, kept_status=status))
        stops = [(self.history.views[stop.name], stop) for stop in self._plan(now).stop]
        for view, stop in stops:
            spec = replace(view.stored.spec, stop=State.EARLY_STOPPED)
            self.history.upsert(replace(view.stored, spec=spec, cut_off=stop.cut_off))
        return [view.place[0] for view, _ in stops]

    def end(self, trial: int, was_stopped: bool, now: float) -> None:
        by_itself = (
            State.SUCCEEDED if self._series.pop(trial).measured().observation else State.METRICS_UNAVAILABLE
        )
        ended = _in_state(self._trial(trial), State.EARLY_STOPPED if was_stopped else by_itself)
        seconds = now - self._started.pop(trial)
        status = replace(ended.status, completion_time=stamp(_EPOCH + now), active_seconds=seconds)
        self.history.upsert(
            replace(ended, kept_status=status, cut_off=ended.cut_off if was_stopped else None)
        )

    def _trial(self, index: int) -> Trial:
        return self.history.views[self.history.names.of(index)].stored

    def _plan(self, now: float) -> Plan:
        now += _EPOCH
        while (decided := self.plan_at(now)).must_record:
            self.record(decided, now)
        return decided


def _in_state(trial: Trial, state: State) -> Trial:
    status = replace(trial.status, conditions=(Condition(type=state, status="True"),))
    return replace(trial, kept_status=status, outcome=status.outcome)
