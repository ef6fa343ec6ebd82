"""Checks a Trial's spec."""

import msgspec

from watcher.api import limits
from watcher.api.collectors import uses_relay
from watcher.api.errors import InvalidSpecError
from watcher.api.meta import POD
from watcher.api.trial import Trial
from watcher.kinds.primary import check_primary_container
from watcher.kinds.profiles import Profile
from watcher.results import check_collector
from watcher.trials.manifest import held_back_ttl, template_of
from watcher.trials.sidecar import Primary, check_relay


def check_trial(trial: Trial, profile: Profile) -> None:
    """Everything that can be found wrong with a Trial without a cluster."""
    if trial.errors:
        raise InvalidSpecError("", "; ".join(map(str, trial.errors[:5])))
    spec = trial.spec
    template = template_of(trial)
    profile = profile.for_manifest(template)
    if profile.never_ends and not (spec.success_condition or spec.active_deadline_seconds):
        raise InvalidSpecError("spec.runSpec", f"would never end. {profile.never_ends}")
    check_primary_container(spec.primary_container_name, template, profile, "spec.primaryContainerName")
    check_collector(spec.objective, spec.metrics_collector, "spec.metricsCollector")
    if uses_relay(spec.objective, spec.metrics_collector):
        primary = Primary(spec.primary_container_name, spec.primary_pod_labels)
        check_relay(spec.metrics_collector, template, profile, primary, "spec.metricsCollector")
    if trial.spec.pod_group and trial.kind != POD:
        raise InvalidSpecError("spec.podGroup", "needs a v1 Pod as spec.runSpec: remove it, or use a Pod")
    if len(msgspec.json.encode(held_back_ttl(trial, profile))) > limits.TTL_BYTES:
        raise InvalidSpecError(f"spec.runSpec.{profile.ttl}", "is too large to be a time to live: correct it")
