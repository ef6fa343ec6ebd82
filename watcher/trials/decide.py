"""The next step for a Trial, as a pure function: no I/O and no clock."""

from watcher.api.collectors import uses_relay
from watcher.api.errors import InvalidSpecError
from watcher.api.meta import POD
from watcher.api.reasons import Reason, State
from watcher.api.trial import Trial
from watcher.kinds.primary import check_primary_container
from watcher.kinds.profiles import Profile
from watcher.results import check_collector
from watcher.trials import pod_group, single_job
from watcher.trials.actions import Action, Request, Settled, Wait
from watcher.trials.cleanup import clean_up
from watcher.trials.facts import Facts
from watcher.trials.manifest import template_of
from watcher.trials.refusals import answer_refusal
from watcher.trials.sidecar import Primary, check_relay
from watcher.trials.status import Draft


def decide(trial: Trial, facts: Facts, now: float) -> Action:
    if trial.terminating:
        return Settled()  # the garbage collector takes its job
    if trial.outcome:
        return clean_up(trial, facts)
    try:
        action = _advance(Draft(trial, now), facts)
    except InvalidSpecError as error:
        return Draft(trial, now).finished(State.FAILED, Reason.INVALID_SPEC, f"{error}.")
    if isinstance(action, Request) and (refusal := facts.learnt.refusal_of(action)):
        return answer_refusal(Draft(trial, now), facts, action, refusal)
    if isinstance(action, Wait) and not all(job.labelled for job in facts.jobs.values()):
        return Wait(action.seconds, back_off=True)  # no event will tell of that job
    return action


def check_trial(trial: Trial, profile: Profile) -> None:
    """Everything that can be found wrong with a Trial without a cluster."""
    if trial.errors:
        raise InvalidSpecError("; ".join(trial.errors[:5]))
    spec = trial.spec
    template = template_of(trial)
    check_primary_container(spec.primary_container_name, template, profile, "spec.primaryContainerName")
    check_collector(spec.objective, spec.metrics_collector, "spec.metricsCollector")
    if uses_relay(spec.objective, spec.metrics_collector):
        primary = Primary(spec.primary_container_name, spec.primary_pod_labels)
        check_relay(spec.metrics_collector, template, profile, primary, "spec.metricsCollector")
    if trial.spec.pod_group and trial.kind != POD:
        raise InvalidSpecError("spec.podGroup needs a v1 Pod as spec.runSpec: remove it, or use a Pod")


def _advance(draft: Draft, facts: Facts) -> Action:
    trial, access = draft.trial, facts.access
    if trial.status.job is None:
        check_trial(trial, access.profile)
    if not access.synced and not access.cannot_watch:
        return Wait()  # the informer has just started, and wakes us either way
    is_group = trial.status.pod_group if trial.status.job else trial.spec.pod_group
    return pod_group.advance(draft, facts) if is_group else single_job.advance(draft, facts)
