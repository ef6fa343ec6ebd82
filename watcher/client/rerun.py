"""Runs one Trial's point again with some values changed, such as the seed, as an Experiment of its own."""

import hashlib
import math
import re
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

import msgspec

from watcher.api import limits
from watcher.api.experiment import Experiment, read_experiment, text_of
from watcher.api.meta import EXPERIMENT
from watcher.api.model import Json
from watcher.api.text import quoted
from watcher.api.trial import Trial
from watcher.api.view import view_of
from watcher.client import shipping
from watcher.client.best import best_in
from watcher.client.cluster import Cluster
from watcher.client.command_line import Role, escape, parse, unescape, words_of
from watcher.client.discovery import Discovery
from watcher.client.errors import ClientError, InputError
from watcher.client.jobs import containers_in, tuned_container
from watcher.client.launches import LocalJob
from watcher.client.lookup import find_experiment, find_trial, owned_by, trials_of
from watcher.client.overrides import SnapshotOf, pass_to
from watcher.client.study import Study
from watcher.client.tune.parameters import value_for
from watcher.client.tune.ranges import Range, parts_of, split_at_commas, unquoted
from watcher.client.validation import search_of, validate
from watcher.experiments.spec.prepare import Surroundings
from watcher.experiments.template.placeholders import in_plain_digits, items_for
from watcher.kube.resource import EXPERIMENTS
from watcher.search.space import Space

_SETTING = re.compile(r"-{0,2}(\+{0,2}[A-Za-z_][-\w./]*)=(.+)", re.DOTALL)
_BARE_RANGE = re.compile(r"-?[\d.]*\d\.\.-?\d[\d.]*")
# The spec's fields that a rerun copies. It does not copy the algorithm, the budgets or the early stopping.
_KEPT = (
    "objective",
    "parameters",
    "conditionalParameters",
    "trialTemplate",
    "metricsCollectorSpec",
    "ttlSecondsAfterFinished",
)


def read_settings(texts: tuple[str, ...]) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {}
    for text in texts:
        found = _SETTING.fullmatch(text)
        values = [unquoted(each.strip()) for each in split_at_commas(found[2])] if found else []
        if not found or not all(values) or escape(found[2]) != found[2]:
            raise InputError(f"--set {quoted(text)} must be NAME=VALUE,VALUE,... as in seed=1,2,3")
        if any(
            isinstance(part, Range) for each in values for part in parts_of(each, is_override=True)
        ) or any(map(_BARE_RANGE.fullmatch, values)):
            raise InputError(f"--set {quoted(text)} takes no range: list the values, as in seed=1,2,3")
        # A shell expands --set=seed={1,2} to two options.
        settings.setdefault(found[1], []).extend(map(in_plain_digits, values))
    if (count := math.prod(map(len, settings.values()))) > limits.INITIAL_POINTS:
        raise InputError(f"--set makes {count} combinations, and the limit is {limits.INITIAL_POINTS}")
    return settings


def start(
    settings: dict[str, list[str]], cluster: Cluster, name: str, trial: str | None, say: Callable[[str], None]
) -> Study:
    """The rerun's Experiment, of that Trial or with None of the best.

    The same request finds the same Experiment again, unless that was stopped or lacks some results.
    """
    original = find_experiment(cluster, name)
    if trial is None:
        point = best_in(Study(original)).point
    elif owned_by(original, [found := find_trial(cluster, trial)]):
        point = view_of(found).point
        if found.code != original.workspace.code:
            say(f"Warning: {found.name} ran earlier code, and the rerun runs the search's newest.")
    else:
        raise ClientError(f"Trial {found.name} does not belong to Experiment {original.name}")
    rerun, is_new = _find_or_create(cluster, original, point, settings)
    say(f"{'Created' if is_new else 'The same rerun exists as'} Experiment {rerun.name}.")
    if words := _command_of(cluster, rerun):
        say(f"It runs: {shlex.join(words)}")
    return Study(rerun)


def _find_or_create(
    cluster: Cluster, original: Experiment, point: dict[str, str], settings: dict[str, list[str]]
) -> tuple[Experiment, bool]:
    if search_of(original).scheduler.needs_parents:
        raise ClientError(
            "a pbt Trial goes on from its parent's checkpoint, so its values alone cannot be rerun"
        )
    stored = cluster.spec_of(EXPERIMENTS, original.key)
    around = Discovery(cluster).surroundings
    local = LocalJob.of(stored["trialTemplate"].get("trialSpec")) if cluster.local_directory else None
    spec = rerun_spec(
        original, stored, point, settings, around, partial(_snapshot_of, cluster, local, stored)
    )
    attempt = 0
    while True:
        attempt += 1
        digest = hashlib.sha256(msgspec.json.encode([original.uid, spec, attempt])).hexdigest()[:5]
        name = f"{original.name[:50].rstrip('-.')}-rerun-{digest}"
        if (raw := cluster.get(EXPERIMENTS, (original.namespace, name))) is None:
            break
        earlier = read_experiment(raw)
        if not earlier.status.ending or _is_complete(earlier, trials_of(cluster, earlier)):
            return earlier, False
    manifest = {
        "apiVersion": EXPERIMENT.api_version,
        "kind": EXPERIMENT.kind,
        "metadata": {"name": name, "namespace": original.namespace, "labels": original.labels},
        "spec": spec,
    }
    validate(manifest, around)
    with ExitStack() as stack:
        if job := cluster.local_directory and LocalJob.of(spec["trialTemplate"].get("trialSpec")):
            options = job.options(cluster)
            if job.launch(cluster):  # it stays for as long as any Experiment names it
                job.keep_in(options.runs, name)
            else:
                stack.enter_context(job.launched(cluster, options, name, original.spec.parallel_trial_count))
        return shipping.copy_for(cluster, name, spec).create_with(cluster, manifest), True


def _snapshot_of(cluster: Cluster, job: LocalJob | None, spec: Json, file: str) -> bytes | None:
    if found := job and job.launch(cluster):
        return found.snapshot_of(Path(found.options.directory, file)).read_bytes()
    return shipping.shipped_file(cluster, spec, file)


def _is_complete(rerun: Experiment, trials: list[Trial]) -> bool:
    """True if each run has a result. Under `onDeadline: Keep`, a run with a result may be EarlyStopped."""
    results = max(rerun.status.trials_succeeded, sum(view_of(each).result is not None for each in trials))
    return not rerun.spec.stop and results >= len(rerun.spec.initial_points)


def rerun_spec(
    original: Experiment,
    given: Json,
    point: dict[str, str],
    settings: dict[str, list[str]],
    around: Surroundings,
    snapshot_of: SnapshotOf = lambda _: None,
) -> Json:
    space = search_of(original).space
    spec = {key: given[key] for key in _KEPT if key in given}
    spec["objective"].pop("goal", None)
    parents = {parent for each in original.spec.conditional_parameters.values() for parent in each}
    parameters = {each["name"]: each for each in spec["parameters"]}
    spelt, settings = settings, {}
    for key, values in spelt.items():
        if (name := key.lstrip("+")) in parameters:  # Hydra takes a new key only after a +
            settings[name] = values = _as_choices(parameters[name], values)
        else:
            settings[name] = values = _pass_to_job(spec["trialTemplate"], key, values, around, snapshot_of)
        if name not in parents:  # a parent keeps its values, since its children's conditions name them
            parameters[name] = {
                "name": name,
                "parameterType": "categorical",
                "feasibleSpace": {"list": values},
            }
    changes = [dict(zip(settings, values, strict=True)) for values in product(*settings.values())]
    points = [space.active(point | change) for change in changes]
    _check_points(points, list(settings), space)
    parallel = min(len(points), original.spec.parallel_trial_count)
    return spec | {
        "parameters": list(parameters.values()),
        "algorithm": {"algorithmName": "random"},
        "initialPoints": points,
        "maxTrialCount": len(points),
        **({"parallelTrialCount": parallel} if original.sets_parallel_count else {}),
    }


def _as_choices(parameter: Json, texts: list[str]) -> list[str]:
    choices = list(map(text_of, parameter["feasibleSpace"].get("list") or ()))
    values = [value_for(choices, each) for each in texts]
    are_flags = choices and all(parse([each])[0].role is Role.FLAG for each in choices if each)
    if are_flags and not all(each.startswith("-") for each in values if each):
        raise InputError(f"{parameter['name']} is a flag: --set it to true or false, or to one of its forms")
    return values


def _check_points(points: list[dict[str, str]], changed: list[str], space: Space) -> None:
    """Refuses a setting that no run would get, and a run in which the sampler would choose a value."""
    for name in changed:
        if not any(name in point for point in points):
            parents = " and ".join(map(quoted, space.dependencies[name]))
            raise InputError(f"{quoted(name)} is not active under this value of {parents}: --set that too")
    for point, parameter in product(points, space.parents_first):
        if parameter.name not in point and space.is_active(parameter.name, point):
            raise InputError(
                f"the Trial has no value of {quoted(parameter.name)}, which the rerun needs: "
                f"add --set {parameter.name}=VALUE"
            )


def _pass_to_job(
    template: Json, name: str, values: list[str], around: Surroundings, snapshot_of: SnapshotOf
) -> list[str]:
    """Makes the template pass a new parameter, and returns its values as the job gets them."""
    for declared in template.get("trialParameters") or ():
        if declared.get("name") == name:  # the placeholder would keep its old meaning, and ignore --set
            raise InputError(
                f"{quoted(name)} is the template's name for {quoted(str(declared.get('reference')))}: "
                "--set takes the names of spec.parameters"
            )
    if template.get("configMap"):
        raise ClientError(
            f"{quoted(name)} is not a parameter, and a template in a ConfigMap cannot be given a new one: "
            "--set one of spec.parameters"
        )
    containers = containers_in(template.get("trialSpec"), template.get("primaryContainerName") or "", around)
    passed = [pass_to(each, name, values, snapshot_of) for each in containers]
    if (found := next(filter(None, passed), None)) is None:
        raise ClientError(
            f"{quoted(name)} is not a parameter, and the script might not get it at the end of the "
            f"command. Run `tune` with a flag --{name} or a variable {name} that has some value"
        )
    return found


def _command_of(cluster: Cluster, rerun: Experiment) -> list[str]:
    """The rerun's command, with each value that varies as in `{1,2,3}`."""
    points = [{name: text_of(value) for name, value in each.items()} for each in rerun.spec.initial_points]
    taken = {name: list(dict.fromkeys(each.get(name, "") for each in points)) for at in points for name in at}
    values = {
        name: texts[0] if len(texts) == 1 else f"{{{','.join(texts)}}}" for name, texts in taken.items()
    }
    template = rerun.spec.trial_template
    for each in template.trial_parameters if template else ():
        values |= (
            {each.name: values.get(each.reference, each.reference)}
            if each.reference in values or "$" in each.reference
            else {}
        )
    words = words_of(tuned_container(rerun, Discovery(cluster).surroundings))
    return [unescape(text) for word in words for text in items_for(word, values)]
