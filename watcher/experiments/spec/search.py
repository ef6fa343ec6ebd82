"""The search that an Experiment's spec describes: all of the spec but the job's manifest."""

import hashlib
import math

import msgspec

from watcher.api import limits
from watcher.api.errors import InvalidSpecError, Problem, Problems
from watcher.api.experiment import (
    DEFAULT_PARALLEL_TRIALS,
    AlgorithmSpec,
    Experiment,
    ExperimentSpec,
    TrialTemplate,
)
from watcher.api.meta import DNS_LABEL, DNS_SUBDOMAIN
from watcher.api.model import NULL
from watcher.api.objective import Objective
from watcher.api.packing import pack
from watcher.api.rules import check_rule
from watcher.api.text import quoted
from watcher.api.view import Point
from watcher.experiments.spec.objective import meaning_of, read_objective
from watcher.results import check_collector
from watcher.search.definition import Search
from watcher.search.initial_points import read_baseline, read_initial_points
from watcher.search.parameters import read_space, with_dependencies
from watcher.search.registry import ALGORITHMS, DEFAULT_ALGORITHM, STOPPING_RULES, UNSUPPORTED
from watcher.search.schedulers import Scheduler
from watcher.search.settings import SETTINGS_PATH, Chosen, read_name, read_settings
from watcher.search.space import Space

_FEW_POINTS = 100  # a budget in time may well cover a space of this size
_STAND_IN_OBJECTIVE = Objective("minimize", "objective")


def read_search(experiment: Experiment, has_trials: bool, problems: Problems) -> Search:
    """Use it through `prepare`. Where it adds an error, the Search has a stand-in, and must not be run."""
    spec = experiment.spec
    algorithm = _read_algorithm(spec.algorithm, problems)
    if spec.nas_config is not None:
        words = "is not supported, as enas and darts are not: describe the architecture in spec.parameters"
        problems.errors.append(Problem("spec.nasConfig", words))
    with problems.caught():
        if not has_trials:
            _check_budgets(spec, problems)
    objective = problems.or_else(lambda: read_objective(spec.objective, problems), _STAND_IN_OBJECTIVE)
    with problems.caught():
        check_collector(objective, spec.metrics_collector_spec, "spec.metricsCollectorSpec")
    if objective.additional_objectives and ALGORITHMS[algorithm.name].has_one_objective:
        words = f"{algorithm.name} serves one objective, and additionalObjectives names more: use auto"
        problems.errors.append(Problem("spec.algorithm.algorithmName", words))

    before = len(problems.errors)
    space = read_space(spec.parameters, problems)
    scheduler = Scheduler({}, space, experiment, problems)
    sampled_space = space
    baseline: dict[str, Point] = {}
    initial_points: dict[str, Point] = {}
    if len(problems.errors) == before:  # or these would find fault with the stand-ins
        with problems.caught():
            sampled_space = space = with_dependencies(space, spec.conditional_parameters)
            if not any(each.path.startswith(SETTINGS_PATH) for each in problems.errors):
                ALGORITHMS[algorithm.name].check(algorithm.settings, space)
                scheduler = ALGORITHMS[algorithm.name].scheduler(
                    algorithm.settings, space, experiment, problems
                )
            if scheduler.resource:
                sampled = Space(tuple(each for each in space.parameters if each.name != scheduler.resource))
                sampled_space = with_dependencies(sampled, spec.conditional_parameters)
        baseline = problems.or_else(lambda: read_baseline(spec.baseline, sampled_space), {})
        initial_points = problems.or_else(lambda: read_initial_points(spec.initial_points, sampled_space), {})
    if baseline and scheduler.trains_in_parts:
        words = f"cannot be compared under {algorithm.name}, whose Trials train only a part each: remove it"
        problems.errors.append(Problem("spec.baseline", words))

    own_seed = int.from_bytes(hashlib.sha256(experiment.origin.encode()).digest()[:4])
    packed_space = pack(msgspec.json.encode(spec.parameters))
    packed_dependencies = pack(msgspec.json.encode(spec.conditional_parameters)) if space.dependencies else ""
    fits = len(packed_space) + len(packed_dependencies) <= limits.STORED_SPACE_BYTES
    return Search(
        objective=scheduler.objective_for(objective),
        space=space,
        sampled_space=sampled_space,
        sampled_parameters=tuple(each for each in spec.parameters if each.name != scheduler.resource),
        dependencies=spec.conditional_parameters,
        algorithm=algorithm,
        seed=algorithm.settings.get("random_state", own_seed),
        parallel=spec.parallel_trial_count,
        scheduler=scheduler,
        stopping=problems.or_else(lambda: _read_stopping(spec.early_stopping, problems), None),
        saved_time_buys_trials=_saved_time_buys_trials(spec, space),
        initial_points=baseline | initial_points,
        baseline=next(iter(baseline.values()), {}),
        warm_start=problems.or_else(lambda: _read_warm_start(experiment), ()),
        packed_space=packed_space if fits else "",
        packed_dependencies=packed_dependencies if fits else "",
        fingerprints={
            "objective": _fingerprint(*meaning_of(objective)),
            "parameters": _fingerprint(*space.meaning),
            "algorithm": _fingerprint(algorithm.name, sorted(algorithm.settings.items())),
        },
    )


def _saved_time_buys_trials(spec: ExperimentSpec, space: Space) -> bool:
    """True if there is room for the Trials that early stopping pays for: about as many again."""
    points = space.size or math.inf
    if spec.max_trainings:
        return min(points, spec.max_trial_count or math.inf) > 2 * spec.max_trainings
    return points > _FEW_POINTS and not spec.max_trial_count


def _read_algorithm(given: AlgorithmSpec | None, problems: Problems) -> Chosen:
    path = "spec.algorithm"
    with problems.caught():
        if given is not None:  # an algorithm with no name is an error, as the key may be misspelt
            if why := UNSUPPORTED.get(given.algorithm_name):
                raise InvalidSpecError(
                    f"{path}.algorithmName", f"{given.algorithm_name} is not supported: {why}"
                )
            algorithm = ALGORITHMS[read_name(given, ALGORITHMS, path)]
            return read_settings(given, algorithm.settings, path, problems, algorithm.is_lenient)
    return Chosen(DEFAULT_ALGORITHM, {})


def _read_stopping(given: AlgorithmSpec | None, problems: Problems) -> Chosen | None:
    if given is None:
        return None
    rule = STOPPING_RULES[read_name(given, STOPPING_RULES, "spec.earlyStopping")]
    return read_settings(given, rule.settings, "spec.earlyStopping", problems)


def _fingerprint(*plain_values: object) -> str:
    """A short hash. Fingerprints are stored, so the values that go into them must never change."""
    return hashlib.blake2b(ascii(plain_values).encode(), digest_size=8).hexdigest()


def _check_budgets(spec: ExperimentSpec, problems: Problems) -> None:
    most = spec.max_trial_count
    if most is None:
        return
    # The CRD fills in the default, which cannot be the author's mistake.
    if spec.parallel_trial_count > max(most, DEFAULT_PARALLEL_TRIALS):
        raise InvalidSpecError(
            "spec.parallelTrialCount", f"{spec.parallel_trial_count} is above maxTrialCount {most}: lower it"
        )
    if (spec.max_failed_trial_count or 0) > most:
        words = (
            f"{spec.max_failed_trial_count} is above maxTrialCount {most}, so it is never reached: lower it"
        )
        problems.warn("spec.maxFailedTrialCount", words)


def _read_warm_start(experiment: Experiment) -> tuple[str, ...]:
    path, given = "spec.warmStart.experiments", experiment.spec.warm_start
    names = tuple(dict.fromkeys(given.experiments)) if given else ()
    if len(names) > limits.WARM_START_SOURCES:
        raise InvalidSpecError(
            path, f"has {len(names)} names and the limit is {limits.WARM_START_SOURCES}: list fewer"
        )
    if given and len(given.results) > limits.WARM_START_RESULTS:
        words = f"has {len(given.results)} entries and the limit is {limits.WARM_START_RESULTS}: list fewer"
        raise InvalidSpecError("spec.warmStart.results", words)
    for name in names:
        if name == experiment.name or len(name) > limits.NAME_LENGTH or not DNS_SUBDOMAIN.fullmatch(name):
            raise InvalidSpecError(path, f"has {quoted(name)}: name another Experiment of this namespace")
    return names


def check_template_settings(template: TrialTemplate | None) -> TrialTemplate:
    path = "spec.trialTemplate"
    if template is None:
        raise InvalidSpecError(path, "is missing: give the job's manifest in its trialSpec")
    if (template.trial_spec == NULL) == (template.config_map is None):
        raise InvalidSpecError(path, "needs exactly one of trialSpec and configMap")
    if source := template.config_map:
        if not DNS_SUBDOMAIN.fullmatch(source.config_map_name):
            raise InvalidSpecError(f"{path}.configMap.configMapName", "must be the name of a ConfigMap")
        if not DNS_LABEL.fullmatch(source.config_map_namespace):
            raise InvalidSpecError(f"{path}.configMap.configMapNamespace", "must be the name of a namespace")
        if not source.template_path:
            raise InvalidSpecError(
                f"{path}.configMap.templatePath", "is missing: give the key of the template"
            )
    if template.success_condition:
        check_rule(template.success_condition, f"{path}.successCondition")
    if template.failure_condition:
        check_rule(template.failure_condition, f"{path}.failureCondition")
    return template
