"""The keys of the config file. The built-in profiles are written in the same schema."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from watcher.api import limits
from watcher.api.experiment import Positive, SummedSeconds
from watcher.api.meta import GroupKind
from watcher.api.model import Model
from watcher.api.rules import FieldTest, Rule
from watcher.api.trial import Count, Seconds

OneOrMore = str | tuple[str, ...]
RuleList = Rule | tuple[Rule, ...]
Sentence = Annotated[str, Meta(max_length=limits.HINT_CHARACTERS)]


class JobSettings(Model, frozen=True):
    """How a job behaves.

    None keeps the value from a weaker source of the profile; an empty value clears it.
    """

    success: RuleList | None = None
    failure: RuleList | None = None
    suspended: RuleList | None = None
    message: OneOrMore | None = None
    never_ends: Sentence | None = None
    resume_hint: Sentence | None = None
    suspend: str | None = None
    suspend_ends_pods: bool | None = None
    suspend_requires: str | None = None
    gates: str | None = None
    ttl: str | None = None
    ttl_editable: bool | None = None
    defaults: dict[str, Any] | None = None
    pod_templates: OneOrMore | None = None
    pod_labels: OneOrMore | None = None
    env: OneOrMore | None = None
    wrapped_jobs: OneOrMore | None = None
    required_container: str | None = None
    job_name_label: str | None = None
    primary_pod: tuple[dict[str, str], ...] | None = None
    pod_order: OneOrMore | None = None
    restart_label: str | None = None
    last_suspension: str | None = None
    failed_runs: str | None = None
    primary_container: str | None = None
    step_prefix: str | None = None
    helper_containers: OneOrMore | None = None
    helper_pods: tuple[dict[str, str], ...] | None = None
    no_logs: Sentence | None = None
    status_metrics: str | None = None
    succeeded_pods: str | None = None


class VariantSettings(JobSettings, frozen=True):
    """Settings for the jobs of a kind that pass every test."""

    when: FieldTest | tuple[FieldTest, ...] = ()


class KindSettings(JobSettings, frozen=True):
    max_name_length: Annotated[int, Meta(ge=12, le=253)] | None = None
    name_format: Literal["subdomain", "label"] | None = None
    name_suffixes: str | None = None
    variants: tuple[VariantSettings, ...] | None = None


class KindProfile(KindSettings, frozen=True):
    """The keys that a CRD's annotation may have. Only the config file says whether a kind may run."""

    versions: dict[str, KindSettings] = {}


class KindEntry(KindProfile, frozen=True):
    kind: str = ""
    enabled: bool = True


class ExperimentBounds(Model, frozen=True):
    """Defaults for, or limits on, these fields of an Experiment's spec."""

    max_trial_count: Positive | None = None
    max_failed_trial_count: Count | None = None
    parallel_trial_count: Positive | None = None
    active_deadline_seconds: Seconds | None = None
    max_trial_seconds: SummedSeconds | None = None
    patience: Positive | None = None
    ttl_seconds_after_finished: Count | None = None


class ConfigFile(Model, frozen=True):
    unlisted_kinds: Literal["allow", "refuse"] = "allow"
    idle_timeout: str | float = "5m"
    stall_timeout: str | float = "1m"
    excluded_namespaces: tuple[str, ...] = ("kube-system", "trial-watcher")
    template_namespaces: tuple[str, ...] = ("kubeflow",)
    failure_log_lines: Annotated[int, Meta(ge=0, le=limits.LOG_TAIL_LINES)] = 20
    experiment_defaults: ExperimentBounds = ExperimentBounds()
    experiment_limits: ExperimentBounds = ExperimentBounds()
    kinds: tuple[str | KindEntry, ...] = ()


@dataclass(frozen=True)
class Config:
    """A config file that passed every check."""

    refuse_unlisted: bool
    idle_seconds: float
    stall_seconds: float
    excluded_namespaces: frozenset[str]
    template_namespaces: frozenset[str]
    failure_log_lines: int
    experiment_defaults: ExperimentBounds
    experiment_limits: ExperimentBounds
    kinds: dict[GroupKind, KindEntry] = field(default_factory=dict)  # by `GroupKind.folded`, so in lower case

    def entry(self, kind: GroupKind) -> KindEntry | None:
        return self.kinds.get(kind.folded())
