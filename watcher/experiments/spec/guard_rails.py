"""The config's `experimentDefaults` and `experimentLimits`, applied to one Experiment."""

from collections.abc import Iterator

from msgspec.structs import fields, replace

from watcher.api.conditions import Obstacle
from watcher.api.experiment import DEFAULT_PARALLEL_TRIALS, AtCreation, Experiment
from watcher.api.reasons import ExperimentReason as Reason
from watcher.config.schema import Config, ExperimentBounds

_PARALLEL, _TTL = "parallel_trial_count", "ttl_seconds_after_finished"
_KEYS = {field.name: field.encode_name for field in fields(ExperimentBounds)}


def with_defaults(experiment: Experiment, config: Config) -> Experiment:
    """The Experiment as the controller runs it. The defaults are never written into the stored spec."""
    # A backup may be restored without its status, and is not new.
    if not (experiment.at_creation or experiment.status.conditions or experiment.status_expected_until):
        experiment = replace(
            experiment, at_creation=AtCreation(config.experiment_defaults.ttl_seconds_after_finished)
        )
    if experiment.errors or experiment.defaults:
        return experiment  # an unreadable field looks unset, and must not get a default
    spec = experiment.spec
    values = {
        name: value for name, value in _given(config.experiment_defaults) if getattr(spec, name) is None
    }
    # A new or a shorter TTL must not delete what was made before it.
    ttl_now, ttl_then = values.pop(_TTL, None), (experiment.at_creation or AtCreation()).default_ttl
    if ttl_now is not None and ttl_then is not None:
        values[_TTL] = max(ttl_now, ttl_then)
    most_trials = config.experiment_limits.max_trial_count
    if spec.max_trainings and most_trials and spec.max_trial_count is None:
        values.setdefault("max_trial_count", most_trials)  # it has a budget, so must not be held up
    if not experiment.sets_parallel_count:
        # A count that the author did not choose must not make the Experiment invalid, or hold it up.
        count = config.experiment_defaults.parallel_trial_count or DEFAULT_PARALLEL_TRIALS
        most = max(values.get("max_trial_count") or spec.max_trial_count or count, DEFAULT_PARALLEL_TRIALS)
        count = min(count, most, config.experiment_limits.parallel_trial_count or count)
        values |= {_PARALLEL: count} if count != spec.parallel_trial_count else {}
    if not values:
        return experiment
    defaults = {_KEYS[name]: value for name, value in values.items()}
    return replace(experiment, spec=replace(spec, **values), defaults=defaults)


def over_limit(experiment: Experiment, config: Config) -> Obstacle | None:
    """Names each field that is above its limit. A field that is unset has no bound, so it is above too."""
    spec, default_ttl = experiment.spec, config.experiment_defaults.ttl_seconds_after_finished
    if spec.ttl_seconds_after_finished is None or _KEYS[_TTL] in experiment.defaults:
        spec = replace(spec, ttl_seconds_after_finished=default_ttl)  # being older than that is no fault
    excesses = [
        f"spec.{_KEYS[name]} is {'not set' if value is None else value}, and the limit is {limit}"
        for name, limit in _given(config.experiment_limits)
        if (value := getattr(spec, name)) is None or value > limit
    ]
    if not excesses:
        return None
    return Obstacle(
        Reason.OVER_LIMIT,
        f"{'; '.join(excesses)}. No Trial is made until the spec is within the limits, or an administrator "
        "raises experimentLimits in the controller's config",
    )


def _given(bounds: ExperimentBounds) -> Iterator[tuple[str, int]]:
    return ((name, value) for name in _KEYS if (value := getattr(bounds, name)) is not None)
