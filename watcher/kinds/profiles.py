"""How a kind of job behaves: the config's entry, over the built-in profile, over convention."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from msgspec.structs import asdict

from watcher.api.meta import GroupKind, KindRef
from watcher.config.loading import as_tuple, parse_config
from watcher.config.schema import Config, KindEntry, KindSettings

FROM_TRIAL = "the Trial"
FROM_CONFIG = "the config"
FROM_BUILT_IN = "the built-in profile"
FROM_CONVENTION = "convention"


class Rules(NamedTuple):
    any_of: tuple[str, ...]
    source: str
    summary: str = ""

    def __str__(self) -> str:
        return f"{self.summary or ' or '.join(self.any_of) or 'none'} (from {self.source})"


def _convention(conditions: tuple[str, ...], phases: tuple[str, ...]) -> Rules:
    rules = (
        *(f'status.conditions.#(type=="{name}")#|#(status=="True")#' for name in conditions),
        *(f'status.[@this].#(phase=="{name}")#' for name in phases),
    )
    summary = f"a true condition {'/'.join(conditions)}, or status.phase {'/'.join(phases)}"
    return Rules(rules, FROM_CONVENTION, summary)


_USUAL_SUCCESS = _convention(("Succeeded", "Complete", "Completed"), ("Succeeded", "Completed"))
_USUAL_FAILURE = _convention(("Failed",), ("Failed", "Error"))


@dataclass(frozen=True, slots=True)
class Profile:
    """docs/kinds.md explains each field."""

    success: Rules = _USUAL_SUCCESS
    failure: Rules = _USUAL_FAILURE
    suspended: tuple[str, ...] = ()
    message: tuple[str, ...] = ()
    resume_hint: str = ""
    suspend: str = ""
    suspend_ends_pods: bool = True
    suspend_requires: str = ""
    gates: str = ""
    ttl: str = ""
    defaults: dict[str, Any] = field(default_factory=dict)
    pod_templates: tuple[str, ...] = ()
    pod_labels: tuple[str, ...] = ()
    job_name_label: str = ""
    primary_pod: tuple[dict[str, str], ...] = ()
    primary_container: str = ""
    status_metrics: str = ""
    succeeded_pods: str = ""
    max_name_length: int = 63  # operators put a job's name in a label
    name_format: str = "subdomain"
    name_suffixes: str = ""

    @property
    def marks_pods(self) -> bool:
        """True if the job's pods can be selected by a label."""
        return bool(self.job_name_label or self.pod_templates or self.pod_labels)

    @property
    def cached_fields(self) -> tuple[str, ...]:
        """The spec fields that an informer reads; it must list again when they change."""
        return (self.suspend, self.suspend_requires, self.gates, self.ttl)


@cache
def built_in_entries() -> dict[GroupKind, KindEntry]:
    return parse_config(files(__package__).joinpath("profiles.yaml").read_bytes()).kinds


def profile_of(kind: KindRef, config: Config) -> Profile:
    name = kind.group_kind.folded()
    values: dict[str, Any] = {}
    for entry, source in (
        (built_in_entries().get(name), FROM_BUILT_IN),
        (config.kinds.get(name), FROM_CONFIG),
    ):
        if entry is not None:
            values |= _values(entry, source)
            values |= _values(entry.versions.get(kind.version, KindSettings()), source)
    return Profile(**values)


def _values(settings: KindSettings, source: str) -> dict[str, Any]:
    given = {
        name: value
        for name, value in asdict(settings).items()
        if value is not None and name in KindSettings.__struct_fields__
    }
    for name in given.keys() & {"suspended", "message", "pod_templates", "pod_labels"}:
        given[name] = as_tuple(given[name])
    for name in given.keys() & {"success", "failure"}:
        given[name] = Rules(as_tuple(given[name]), source)
    return given
