"""Builds what `status -o json` prints. The views for people are drawn from the same data."""

import time

from watcher.api.experiment import Experiment, read_experiment
from watcher.api.model import Json
from watcher.api.trial import Trial, read_trial
from watcher.cli.cluster import Cluster, NotServedError
from watcher.cli.discovery import Discovery
from watcher.cli.lookup import trials_of
from watcher.cli.records import experiment_record, trial_record
from watcher.cli.status.chain import ChainReader
from watcher.cli.status.obstacles import obstacle_of, own_obstacle
from watcher.diagnosis.findings import Finding
from watcher.diagnosis.pods import pod_summary
from watcher.experiments.result import result_of
from watcher.kube.resource import EXPERIMENTS, TRIALS

_BEST_SHOWN = 5
_FAILED_SHOWN = 3
_MOST_FOLLOWED = 20  # each costs two requests


class Gatherer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._discovery = Discovery(cluster)

    def overview(self, namespace: str) -> Json:
        trials = [
            trial for trial in map(read_trial, self._cluster.items(TRIALS, namespace)) if not trial.experiment
        ]
        try:
            experiments = list(map(read_experiment, self._cluster.items(EXPERIMENTS, namespace)))
        except NotServedError:
            experiments = []  # a cluster may have Trials alone
        return {"items": [*map(experiment_record, experiments), *map(trial_record, trials)]}

    def details(self, found: Experiment | Trial) -> Json:
        reader = ChainReader(self._cluster, self._discovery)
        return self._trial(found, reader) if isinstance(found, Trial) else self._experiment(found, reader)

    def _trial(self, trial: Trial, reader: ChainReader) -> Json:
        chain, job = reader.read(trial), trial.status.job
        return {
            **trial_record(trial),
            "job": job and {"apiVersion": job.api_version, "kind": job.kind, "name": job.name},
            "pods": None if chain.pods is None else [pod_summary(pod) for pod in chain.pods],
            "obstacle": _finding_record(obstacle_of(trial, chain, time.time())),
            "warnings": chain.unread,
        }

    def _experiment(self, experiment: Experiment, reader: ChainReader) -> Json:
        trials = trials_of(self._cluster, experiment)
        scored = [
            (score.loss, trial) for trial in trials if (score := result_of(trial)) and score.is_feasible
        ]
        best = [trial for _, trial in sorted(scored, key=lambda pair: pair[0])[:_BEST_SHOWN]]
        failed = [trial for trial in trials if trial.outcome in ("Failed", "MetricsUnavailable")]
        waiting, warnings = _waiting([trial for trial in trials if not trial.outcome], reader)
        own = None if experiment.status.ending else own_obstacle(experiment)
        return {
            **experiment_record(experiment),
            "obstacle": _finding_record(own),
            "bestTrials": [trial_record(trial) for trial in best],
            "failedTrials": [trial_record(trial) for trial in failed[-_FAILED_SHOWN:]],
            "waiting": waiting,
            "warnings": warnings,
        }


def _waiting(unfinished: list[Trial], reader: ChainReader) -> tuple[list[Json], list[str]]:
    """The Trials that something holds up, by reason, each reason with the words of its oldest Trial."""
    groups: dict[str, Json] = {}
    warnings: list[str] = []
    with_job = [trial for trial in unfinished if trial.status.job]
    followed = {trial.uid for trial in with_job[:_MOST_FOLLOWED]}
    if len(with_job) > _MOST_FOLLOWED:
        warnings.append(
            f"Only the {_MOST_FOLLOWED} oldest of {len(with_job)} jobs were followed to their pods."
        )
    unread: list[str] = []
    for trial in unfinished:
        chain = reader.read(trial) if trial.uid in followed else None
        unread = unread or (chain.unread if chain else [])
        if found := obstacle_of(trial, chain, time.time()):
            groups.setdefault(found.reason, {**found._asdict(), "trials": []})["trials"].append(trial.name)
    return list(groups.values()), warnings + unread


def _finding_record(finding: Finding | None) -> Json | None:
    return finding._asdict() if finding else None
