"""`tune --continue`: gives a search wider ranges and more budget. What the user does not give again stays."""

import time
from pathlib import Path
from typing import Any, TypeVar

from watcher.api import fields, labels
from watcher.api.experiment import Experiment
from watcher.api.model import Json
from watcher.api.reasons import ExperimentReason as Reason
from watcher.client import edits, shipping
from watcher.client.cluster import Cluster
from watcher.client.command_line import words_of
from watcher.client.errors import InputError
from watcher.client.jobs import commands_in
from watcher.client.launches import LocalJob, has_changed_since, launched_spec
from watcher.client.metric_options import MetricOptions
from watcher.client.needs import check_needs
from watcher.client.submission import Say, check_edit
from watcher.client.tune.options import TuneOptions
from watcher.client.tune.pods import ClusterOptions, Volume
from watcher.client.validation import search_of
from watcher.client.wording import counted
from watcher.experiments.clocks import experiment_clock
from watcher.experiments.plan import has_ended
from watcher.kube.resource import EXPERIMENTS

T = TypeVar("T", TuneOptions, MetricOptions)


def with_earlier_options(given: TuneOptions, cluster: Cluster, found: Experiment) -> TuneOptions:
    """The options, with those of the stored search in place of the ones that are not given."""
    stored = cluster.spec_of(EXPERIMENTS, found.key)
    earlier = _options_of(found, stored)
    if not given.code and (elsewhere := shipping.code_elsewhere(stored)):
        raise InputError(f"{found.name} took its code from {elsewhere}: go to that folder, or give --code")
    if cluster.local_directory and (job := LocalJob.of(stored["trialTemplate"].get("trialSpec"))):
        local = job.options(cluster)
        earlier = earlier._replace(image=None, gpus=local.gpus, in_place=local.in_place)
        if local.directory == str(Path.cwd()):  # a project that has moved has other paths
            earlier = earlier._replace(dir=Path(local.runs), share=tuple(map(Path, local.shared)))
    metrics = earlier.metrics
    if given.metrics.maximize or given.metrics.minimize:
        metrics = metrics._replace(maximize=(), minimize=())
    return _over(earlier, given)._replace(
        metrics=_over(metrics, given.metrics),
        algorithm_setting=earlier.algorithm_setting + given.algorithm_setting,
        env=tuple({each.partition("=")[0]: each for each in earlier.env + given.env}.values()),
        secret=tuple(dict.fromkeys(earlier.secret + given.secret)),
        volume=tuple({Volume.of(each).path: each for each in earlier.volume + given.volume}.values()),
    )


def go_on(cluster: Cluster, found: Experiment, manifest: Json, options: TuneOptions, say: Say) -> Experiment:
    """The manifest's budgets come on top of the earlier ones."""
    stored = cluster.spec_of(EXPERIMENTS, found.key)
    spec = manifest["spec"] | {"parallelTrialCount": options.parallel}
    if not options.no_early_stopping and "earlyStopping" in stored:
        spec["earlyStopping"] = stored["earlyStopping"]
    remedy = f"choose another name, and add --warm-start {found.name}"
    check_edit(cluster, found, stored | spec, remedy, say)
    if commands_in(stored.get("trialTemplate")) != commands_in(spec["trialTemplate"]):
        raise InputError(
            f"the command differs from that of {found.name} in more than its ranges, so their results could "
            f"not be compared. Give the same command, or {remedy}"
        )
    if _is_within(spec.get("metricsCollectorSpec", {}), stored.get("metricsCollectorSpec", {})):
        spec.pop("metricsCollectorSpec", None)
    elif found.status.trials_succeeded or found.status.trials_early_stopped:
        raise InputError(
            f"{found.name} reads its metrics from another file or from other lines, so old and new results "
            "could not be compared. Leave out --metrics-from, --lines and --filter, or choose another name"
        )
    if (
        found.status.ending
        and found.status.ending.reason == Reason.SEARCH_ENDED
        and search_of(found).scheduler.length
    ):
        raise InputError(f"Experiment {found.name} has run its whole schedule: {remedy}")
    function = options.pickled(is_local=cluster.local_directory is not None)
    check_needs(cluster, stored | spec, say)
    if has_changed_since(cluster, found, function):
        say('The code has changed since. New Trials run it as it is; old ones are marked "earlier code".')
    with launched_spec(cluster, found.name, stored | spec, stored, function=function) as launched:
        shipping.ship(found.name, launched, say, function, stored).store(cluster, found)
        spec["trialTemplate"] = launched["trialTemplate"]
        outcome = edits.apply(cluster, found, lambda latest: _with_more_budget(latest, spec))
    assert isinstance(outcome.found, Experiment)
    say(outcome.edit.summary)
    return outcome.found


def _over(earlier: T, given: T) -> T:
    defaults = given._field_defaults
    return earlier._replace(
        **{key: value for key, value in given._asdict().items() if value != defaults.get(key)}
    )


def _is_within(given: Any, stored: Any) -> bool:
    if isinstance(given, dict) and isinstance(stored, dict):
        return all(_is_within(value, stored.get(key, {})) for key, value in given.items())
    return bool(given == stored)


def _options_of(found: Experiment, stored: Json) -> TuneOptions:
    """The options that lead to the stored spec, less the budgets and the fields that stay by themselves."""
    objective, algorithm, template = found.spec.objective, found.spec.algorithm, stored["trialTemplate"]
    if objective is None:
        raise InputError(f"Experiment {found.name} has no objective, so it has never run: use --replace")
    is_last = objective.explicit_strategy(objective.objective_metric_name) == "latest"
    job = template.get("trialSpec")
    container = next((each for each in fields.mappings_in(job) if words_of(each)), {})
    requests: Json = next(fields.find_all(container, "resources.requests"), {})
    job_labels: Json = next(fields.find_all(job, "metadata.labels"), {})
    return TuneOptions(
        MetricOptions(
            tuple(each.metric_name for each in objective.criteria if each.type == "maximize"),
            tuple(each.metric_name for each in objective.criteria if each.type == "minimize"),
            objective.additional_metric_names,
            objective.step_metric_name,
            "last" if is_last else None,
        ),
        goal=objective.goal,
        parallel=found.spec.parallel_trial_count if found.sets_parallel_count else None,
        max_trial_time=template.get("activeDeadlineSeconds"),
        no_early_stopping="earlyStopping" not in stored,
        algorithm=algorithm.algorithm_name if algorithm else None,
        algorithm_setting=tuple(
            f"{each['name']}={each['value']}"
            for each in fields.find_all(stored, "algorithm.algorithmSettings.*")
        ),
        only_if=tuple(
            (child, f"{parent}={','.join(map(str, values))}")
            for child, parents in stored.get("conditionalParameters", {}).items()
            for parent, values in parents.items()
        ),
        image=container.get("image"),
        gpus=float(requests.get("nvidia.com/gpu", 0)),
        cpus=str(requests.get("cpu", "")),
        memory=str(requests.get("memory", "")),
        queue=job_labels.get(labels.KUEUE_QUEUE),
        **ClusterOptions.of(job)._asdict(),
    )


def _with_more_budget(experiment: Experiment, spec: Json) -> edits.Edit:
    status, old = experiment.status, experiment.spec
    before = edits.used_so_far(experiment)
    if not has_ended(experiment):
        before["maxTrialCount"] = old.max_trial_count or before["maxTrialCount"]
        before["maxTrainings"] = old.max_trainings or before["maxTrainings"]
    before |= {
        "activeDeadlineSeconds": round(experiment_clock(experiment, time.time()).seconds),
        "maxTrialSeconds": status.trial_seconds,
    }
    budgets = {key: spec.get(key) and spec[key] + amount for key, amount in before.items()}
    changes = edits.lift_ending(experiment).fields | {"earlyStopping": None, "suspend": False, "stop": False}
    total = f", up to {budgets['maxTrialCount']} in all" * bool(budgets["maxTrialCount"])
    total = total or f", up to {budgets['maxTrainings']} trainings in all" * bool(budgets["maxTrainings"])
    summary = f"Experiment {experiment.name} keeps its {counted(status.trials, 'Trial')} and goes on{total}."
    return edits.Edit(summary, changes | spec | budgets)
