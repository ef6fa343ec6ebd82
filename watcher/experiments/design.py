"""An Experiment's spec, checked and made ready for use. `template` checks the job's part."""

import hashlib
from typing import NamedTuple

from msgspec.structs import replace

from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import DEFAULT_PARALLEL_TRIALS, Experiment, ExperimentSpec, TrialTemplate
from watcher.api.meta import DNS_LABEL, DNS_SUBDOMAIN
from watcher.api.model import NULL
from watcher.api.objective import MetricStrategy, Objective
from watcher.api.rules import check_rule
from watcher.api.text import did_you_mean, quoted
from watcher.experiments.algorithms import Algorithm, check_fit, read_search, read_stopping
from watcher.experiments.hyperband import Schedule
from watcher.experiments.parameters import read_space
from watcher.experiments.space import Space
from watcher.results import check_collector
from watcher.results.parsing.formats import checked_names


class Design(NamedTuple):
    objective: Objective  # with a strategy for every metric
    space: Space
    algorithm: Algorithm
    schedule: Schedule | None  # hyperband's
    stopping: Algorithm | None
    template: TrialTemplate
    fingerprints: dict[str, str]  # of what the fields mean, so that another spelling is no edit


def read_design(experiment: Experiment, started: bool = False) -> Design:
    """Raises InvalidSpecError. `started` says that the Experiment has Trials already."""
    spec = experiment.spec
    if experiment.errors:
        raise InvalidSpecError("; ".join(experiment.errors))
    algorithm = read_search(spec.algorithm)
    if spec.nas_config is not None:
        raise InvalidSpecError(
            "spec.nasConfig is not supported, as enas and darts are not: describe the architecture in "
            "spec.parameters"
        )
    if not started:
        _check_budgets(spec)
    objective = _read_objective(spec.objective)
    check_collector(objective, spec.metrics_collector_spec, "spec.metricsCollectorSpec")
    space = read_space(spec.parameters)
    check_fit(algorithm, space)
    return Design(
        objective=objective,
        space=space,
        algorithm=algorithm,
        schedule=Schedule(algorithm) if algorithm.name == "hyperband" else None,
        stopping=read_stopping(spec.early_stopping),
        template=_check_template_settings(spec.trial_template),
        fingerprints={
            "objective": _fingerprint(
                objective.type,
                objective.goal,
                [(entry.name, entry.value) for entry in objective.metric_strategies],
                *filter(None, [objective.step_metric_name]),
            ),
            "parameters": _fingerprint(*(parameter.meaning for parameter in space.parameters)),
            "algorithm": _fingerprint(algorithm.name, sorted(algorithm.settings.items())),
        },
    )


def _fingerprint(*plain_values: object) -> str:
    """Fingerprints are stored, so what goes into them can never change."""
    return hashlib.blake2b(ascii(plain_values).encode(), digest_size=8).hexdigest()


def _check_budgets(spec: ExperimentSpec) -> None:
    most = spec.max_trial_count
    if most is None:
        return
    # The CRD fills in the default, which cannot be the author's mistake.
    if spec.parallel_trial_count > max(most, DEFAULT_PARALLEL_TRIALS):
        raise InvalidSpecError(
            f"spec.parallelTrialCount {spec.parallel_trial_count} is above maxTrialCount {most}: lower it"
        )
    if (spec.max_failed_trial_count or 0) > most:
        raise InvalidSpecError(
            f"spec.maxFailedTrialCount {spec.max_failed_trial_count} is above maxTrialCount {most}: lower it"
        )


def _read_objective(objective: Objective | None) -> Objective:
    if objective is None:
        raise InvalidSpecError("spec.objective is missing: give its type and objectiveMetricName")
    name = objective.objective_metric_name
    if not name:
        raise InvalidSpecError("spec.objective.objectiveMetricName is empty: name the metric to optimize")
    if name in objective.additional_metric_names:
        raise InvalidSpecError(
            f"spec.objective.additionalMetricNames repeats the objective {quoted(name)}: remove it there"
        )
    names = dict.fromkeys(checked_names(objective))
    for number, strategy in enumerate(objective.metric_strategies):
        if strategy.name not in names:
            raise InvalidSpecError(
                f"spec.objective.metricStrategies[{number}].name {quoted(strategy.name)}"
                f"{did_you_mean(strategy.name, names)} is not a declared metric: "
                "add it to additionalMetricNames, or remove the entry"
            )
    strategies = tuple(MetricStrategy(metric, objective.strategy(metric)) for metric in names)
    return replace(objective, metric_strategies=strategies)


def _check_template_settings(template: TrialTemplate | None) -> TrialTemplate:
    path = "spec.trialTemplate"
    if template is None:
        raise InvalidSpecError(f"{path} is missing: give the job's manifest in its trialSpec")
    if (template.trial_spec == NULL) == (template.config_map is None):
        raise InvalidSpecError(f"{path} needs exactly one of trialSpec and configMap")
    if source := template.config_map:
        if not DNS_SUBDOMAIN.fullmatch(source.config_map_name):
            raise InvalidSpecError(f"{path}.configMap.configMapName must be the name of a ConfigMap")
        if not DNS_LABEL.fullmatch(source.config_map_namespace):
            raise InvalidSpecError(f"{path}.configMap.configMapNamespace must be the name of a namespace")
        if not source.template_path:
            raise InvalidSpecError(f"{path}.configMap.templatePath is missing: give the key of the template")
    if template.success_condition:
        check_rule(template.success_condition, f"{path}.successCondition")
    if template.failure_condition:
        check_rule(template.failure_condition, f"{path}.failureCondition")
    return template
