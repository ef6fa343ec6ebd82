"""The Experiment of `tune`: the job and its parameters, with an objective and budgets."""

import re
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from watcher.api import limits
from watcher.api.collectors import FILE, STEPS
from watcher.api.errors import Code, Problem
from watcher.api.experiment import DEFAULT_PARALLEL_TRIALS
from watcher.api.meta import DNS_LABEL, EXPERIMENT
from watcher.api.model import Json
from watcher.api.objective import Collector, FileSystemPath, MetricsCollector, Source
from watcher.api.text import quoted
from watcher.client.command_line import Role, parse
from watcher.client.errors import InputError
from watcher.client.metric_options import as_json
from watcher.client.tune import files
from watcher.client.tune.job import job_for
from watcher.client.tune.options import TuneOptions, trials_that_fit
from watcher.client.tune.parameters import Parameters, describe, expanded_by_shell, value_for
from watcher.client.tune.pods import Site
from watcher.client.tune.ranges import SYNTAX, split_at_commas
from watcher.client.tune.warm_start import warm_start_for
from watcher.client.validation import validate
from watcher.experiments.spec.prepare import Surroundings
from watcher.experiments.template.placeholders import OPENING
from watcher.function import STEPS_FILE
from watcher.search.registry import ALGORITHMS
from watcher.search.schedulers import Scheduler
from watcher.workspace.launch import Options

DEFAULT_TRAININGS = 20
# A problem names a field, but the user wrote options and has seen no spec.
_OPTIONS = {
    "spec.baseline": "--baseline",
    "spec.conditionalParameters": "--only-if",
    "spec.algorithm.algorithmName": "--algorithm",
    "spec.algorithm.algorithmSettings": "--algorithm-setting",
    "spec.warmStart.experiments": "--warm-start",
    "spec.metricsCollectorSpec.source.fileSystemPath.path": "--metrics-from",
}


def draft(
    name: str,
    command: list[str],
    options: TuneOptions,
    site: Site | None,
    around: Surroundings,
    say: Callable[[str], None],
) -> Json:
    """The validated Experiment, for that site or with None for this machine. Raises InputError.

    It lists the parameters and the warnings through `say`.
    """
    if not DNS_LABEL.fullmatch(name):
        raise InputError(f"the name {quoted(name)} must be up to 63 lower-case letters, digits and hyphens")
    parameters = Parameters([child for child, _ in options.only_if])
    place = options.for_this_machine() if site is None else site
    local = place if isinstance(place, Options) else None
    job = job_for(name, command, options, place, parameters, around)
    _check_ranges(parameters, command, job)
    scheduler = found.scheduler if (found := ALGORITHMS.get(options.algorithm or "")) else Scheduler
    trials, trainings = options.trials, options.trainings
    if not (trials or trainings or options.max_time or options.max_compute or scheduler.ends_by_itself):
        # A Trial that trains only a stretch is no training.
        trials, trainings = (
            (DEFAULT_TRAININGS, None) if scheduler.trains_in_parts else (None, DEFAULT_TRAININGS)
        )
    # Left out, it is the controller's default.
    parallel = options.parallel or (trials_that_fit(local.gpus) if local and local.gpus else None)
    runs_to_end = options.no_early_stopping or scheduler.trains_in_parts
    template = {
        "retainOnFailure": True,  # so that `logs` has the whole log
        # The same for the winner. A finished job of another kind may hold its GPUs for as long as it exists.
        "retain": True if options.outputs and job["apiVersion"] in ("batch/v1", "v1") else None,
        "interruptionLimit": limits.INTERRUPTIONS,
        "activeDeadlineSeconds": options.max_trial_time,
        "onDeadline": "Keep" if options.max_trial_time else None,
        "trialSpec": job,
    }
    spec: Json = {
        "objective": as_json(replace(options.metrics.objective(), goal=options.goal)),
        "metricsCollectorSpec": as_json(_collector(options, local, job)),
        "algorithm": _algorithm(options),
        "earlyStopping": None if runs_to_end else {"algorithmName": "auto"},
        "maxTrialCount": trials,
        "maxTrainings": trainings,
        "parallelTrialCount": parallel
        and min(parallel, max(trials or trainings or parallel, DEFAULT_PARALLEL_TRIALS)),
        "activeDeadlineSeconds": options.max_time,
        "maxTrialSeconds": options.max_compute,
        "unfinishedTrials": None if options.goal is None else "Kill",
        "resumePolicy": "LongRunning",
        "parameters": list(parameters.by_name.values()),
        "conditionalParameters": _conditions(options.only_if, parameters),
        "baseline": _baseline(options.baseline, parameters),
        "warmStart": warm_start_for(options.warm_start, options.metrics.objective(), say),
        "trialTemplate": _without_empty(template),
    }
    manifest = {
        "apiVersion": EXPERIMENT.api_version,
        "kind": EXPERIMENT.kind,
        "metadata": {"name": name},
        "spec": _without_empty(spec),
    }
    prepared = validate(manifest, around, partial(_in_users_terms, list(parameters.by_name)))
    # `tune` runs the command without a shell on purpose, so drop the warning that suggests wrapInShell.
    warnings = [str(each) for each in prepared.warnings if each.code is not Code.NEEDS_SHELL]
    if (search := prepared.search) and search.baseline:
        active = (name for name in parameters.by_name if search.space.is_active(name, search.baseline))
        if missing := [name for name in active if name not in search.baseline]:
            warnings.append(
                f"The search chooses the baseline's {' and '.join(missing)}. To compare with what you run "
                f"today, add --baseline {missing[0]}=VALUE."
            )
    if given := spec["warmStart"].get("results"):
        assert search is not None
        if not any(search.sampled_space.contains(each["parameters"]) for each in given):
            raise InputError(
                "--warm-start: no earlier result has all of these parameters within these ranges, so it "
                "would teach nothing. Give the same flags, and ranges that overlap"
            )
    if options.outputs and not files.containers_in_folder(job):
        warnings.append(
            "Only what the script writes into {trial.dir} is kept. With --code, relative paths are too."
        )
    for parameter in parameters.by_name.values():
        conditions = spec["conditionalParameters"].get(parameter["name"], {}).items()
        only_if = "".join(f", only if {parent} is {' or '.join(values)}" for parent, values in conditions)
        say(f"{parameter['name']}: {describe(parameter)}{only_if}")
    for warning in (*parameters.warnings, *warnings):
        say(f"Warning: {warning}")
    return manifest


def _check_ranges(parameters: Parameters, command: list[str], job: Json) -> None:
    """Refuses a command with nothing to tune, and warns of one that a shell seems to have expanded."""
    expanded = expanded_by_shell(command)
    advice = "Put each range in quotes, as in '{adam,sgd}'"
    if not parameters.by_name:
        if OPENING in str(job):
            raise InputError(f"the template's placeholders have no ranges. In their place, {SYNTAX}")
        if any(word.role is Role.PROGRAM_TEXT and "{" in word.text for word in parse(command)):
            raise InputError(
                "there is nothing to tune: program text after -c stays text. Give the range as an argument "
                "of that program, as in sh -c 'train --lr $1' sh '{0.1..0.9}'"
            )
        if expanded:
            raise InputError(
                f"there is nothing to tune: your shell has expanded a range to {quoted(expanded)}. {advice}"
            )
        raise InputError(
            f"there is nothing to tune: no argument is a range. A shell expands an unquoted {{a,b}} to `a b` "
            f"before `tune` sees it. {advice}; {SYNTAX}"
        )
    if expanded:
        parameters.warnings.append(f"Your shell may have expanded a range to {quoted(expanded)}. {advice}.")


def _collector(options: TuneOptions, local: Options | None, job: Json) -> MetricsCollector | None:
    if options.function:
        return MetricsCollector(
            Collector(FILE), Source(file_system_path=FileSystemPath(STEPS_FILE, "File", STEPS))
        )
    given, path = options.metrics.collector(), options.metrics_from
    if path is None:
        return given
    collector, place = files.metrics_file(path, local, job)
    source = (given and given.source) or Source()
    if source.filter and place.kind == "Directory":
        raise InputError("--lines and --filter are for text, not for TensorBoard's events: leave them out")
    return MetricsCollector(collector, replace(source, file_system_path=place))


def _algorithm(options: TuneOptions) -> Json:
    settings = dict(_assignment("--algorithm-setting", each) for each in options.algorithm_setting)
    settings |= {} if options.seed is None else {"random_state": str(options.seed)}
    if options.outputs and "suggestion_trial_dir" in settings:
        settings.setdefault("checkpoint_claim", options.outputs)
    listed = [{"name": name, "value": value} for name, value in settings.items()]
    return _without_empty({"algorithmName": options.algorithm or "auto", "algorithmSettings": listed})


def _conditions(only_if: tuple[tuple[str, str], ...], parameters: Parameters) -> Json:
    conditions: Json = {}
    for child, condition in only_if:
        parameters.named(child, "--only-if")
        parent, texts = _assignment(f"--only-if {child}", condition)
        choices = parameters.named(parent, "--only-if")["feasibleSpace"].get("list", [])
        values = conditions.setdefault(child, {}).setdefault(parent, [])
        values += [
            value_for(choices, each) for each in ([texts] if texts in choices else split_at_commas(texts))
        ]
    return conditions


def _baseline(texts: tuple[str, ...], parameters: Parameters) -> dict[str, str]:
    baseline: dict[str, str] = {}
    for name, text in (_assignment("--baseline", each) for each in texts):
        value = value_for(parameters.named(name, "--baseline")["feasibleSpace"].get("list", []), text)
        if baseline.setdefault(name, value) != value:
            raise InputError(f"--baseline gives {name} two values: keep today's")
    return baseline


def _assignment(option: str, text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} takes NAME=VALUE, and {quoted(text)} has no =")
    return name.strip().lstrip("-"), value.strip()


def _without_empty(values: Json) -> Json:
    return {key: value for key, value in values.items() if value not in (None, {}, [])}


def _in_users_terms(names: list[str], problem: Problem) -> Problem:
    if problem.code is Code.LOG_SCALE_FROM_ZERO:
        problem = problem._replace(text="must be above 0, which :log needs: raise it, or leave out :log")
    if found := re.fullmatch(r"spec\.parameters\[(\d+)\]\.feasibleSpace\.(\w+)", problem.path):
        return problem._replace(path=f"the range of {names[int(found[1])]}: {found[2]}")
    for field, option in _OPTIONS.items():
        if problem.path.startswith(field):
            name = problem.path.removeprefix(field)
            return problem._replace(path=option + name.replace(".", " ", 1) * name.startswith("."))
    return problem
