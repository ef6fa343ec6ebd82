"""The keys of the config file. The built-in profiles are written in the same schema."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from watcher.api import limits
from watcher.api.meta import GroupKind
from watcher.api.model import Model

OneOrMore = str | tuple[str, ...]


class KindSettings(Model, frozen=True):
    """How a kind behaves. None keeps what the built-in profile says; an empty value clears it."""

    success: OneOrMore | None = None
    failure: OneOrMore | None = None
    suspended: OneOrMore | None = None
    message: OneOrMore | None = None
    resume_hint: Annotated[str, Meta(max_length=limits.HINT_CHARACTERS)] | None = None
    suspend: str | None = None
    suspend_ends_pods: bool | None = None
    suspend_requires: str | None = None
    gates: str | None = None
    ttl: str | None = None
    defaults: dict[str, Any] | None = None
    pod_templates: OneOrMore | None = None
    pod_labels: OneOrMore | None = None
    job_name_label: str | None = None
    primary_pod: tuple[dict[str, str], ...] | None = None
    primary_container: str | None = None
    status_metrics: str | None = None
    succeeded_pods: str | None = None
    max_name_length: Annotated[int, Meta(ge=12, le=253)] | None = None
    name_format: Literal["subdomain", "label"] | None = None
    name_suffixes: str | None = None


class KindEntry(KindSettings, frozen=True):
    kind: str = ""
    enabled: bool = True
    versions: dict[str, KindSettings] = {}


class ConfigFile(Model, frozen=True):
    unlisted_kinds: Literal["allow", "refuse"] = "allow"
    idle_timeout: str | float = "5m"
    stall_timeout: str | float = "1m"
    excluded_namespaces: tuple[str, ...] = ("kube-system", "trial-watcher")
    template_namespaces: tuple[str, ...] = ("kubeflow",)
    failure_log_lines: Annotated[int, Meta(ge=0, le=limits.LOG_TAIL_LINES)] = 20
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
    kinds: dict[GroupKind, KindEntry] = field(default_factory=dict)  # by folded name

    def entry(self, kind: GroupKind) -> KindEntry | None:
        return self.kinds.get(kind.folded())
