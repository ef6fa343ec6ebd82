"""Profiles say how a kind of job behaves.

A profile is merged from four sources. From the strongest to the weakest: the config file, the CRD's
annotation, the built-in profile, and convention.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from msgspec.structs import asdict

from watcher.api import fields, labels
from watcher.api.meta import GroupKind, KindRef
from watcher.api.model import Json
from watcher.api.rules import FieldTest, Rule
from watcher.config.annotation import read_annotation
from watcher.config.loading import parse_config
from watcher.config.schema import Config, JobSettings, KindEntry, KindSettings
from watcher.config.settings import as_tuple

FROM_TRIAL = "the Trial"
FROM_CONFIG = "the config"
FROM_ANNOTATION = "the CRD's annotation"
FROM_BUILT_IN = "the built-in profile"
FROM_CONVENTION = "convention"

# The keys that take one item or a list.
_LISTS = frozenset(
    {
        *("suspended", "message", "pod_templates", "pod_labels"),
        *("env", "wrapped_jobs", "pod_order", "helper_containers"),
    }
)

When = tuple[FieldTest, ...]


class Variant(NamedTuple):
    """Overrides of a Profile's fields, for the jobs that pass every test in `when`."""

    when: When
    values: dict[str, Any]


_ELSEWHERE = (
    "MultiKueue runs the job in another cluster. Use a queue that runs jobs in this one, or create the "
    "Trial in the worker cluster."
)
# MultiKueue takes a job of any kind by naming itself in one of these fields.
_UNDER_MULTIKUEUE = tuple(
    Variant((FieldTest(path, "kueue.x-k8s.io/multikueue"),), {"no_logs": _ELSEWHERE})
    for path in ("spec.managedBy", "spec.runPolicy.managedBy")
)


class Rules(NamedTuple):
    any_of: tuple[Rule, ...]
    source: str
    summary: str = ""

    def __str__(self) -> str:
        return f"{self.summary or ' or '.join(map(str, self.any_of)) or 'none'} (from {self.source})"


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
    """How one kind of job behaves, with all sources merged. docs/kinds.md explains each field."""

    success: Rules = _USUAL_SUCCESS
    failure: Rules = _USUAL_FAILURE
    suspended: tuple[Rule, ...] = ()
    message: tuple[str, ...] = ()
    never_ends: str = ""
    resume_hint: str = ""
    suspend: str = ""
    suspend_ends_pods: bool = True
    suspend_requires: str = ""
    gates: str = ""
    ttl: str = ""
    ttl_editable: bool = True
    defaults: dict[str, Any] = field(default_factory=dict)
    pod_templates: tuple[str, ...] = ()
    pod_labels: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    wrapped_jobs: tuple[str, ...] = ()
    required_container: str = ""
    job_name_label: str = ""
    primary_pod: tuple[dict[str, str], ...] = ()
    pod_order: tuple[str, ...] = ()
    restart_label: str = ""
    last_suspension: str = ""
    failed_runs: str = ""
    primary_container: str = ""
    step_prefix: str = ""
    helper_containers: tuple[str, ...] = ()
    helper_pods: tuple[dict[str, str], ...] = ()
    no_logs: str = ""
    status_metrics: str = ""
    succeeded_pods: str = ""
    max_name_length: int = 63  # operators put a job's name in a label
    name_format: str = "subdomain"
    name_suffixes: str = ""
    variants: tuple[Variant, ...] = ()
    warning: str = ""  # not a key: says why the CRD's annotation is ignored

    @property
    def marks_pods(self) -> bool:
        """True if the job's pods can be selected by a label."""
        return bool(self.job_name_label or self.pod_templates or self.pod_labels)

    @property
    def has_unread_pods(self) -> bool:
        """True if the pods whose logs are read are found by one label, and the job's other pods by ours."""
        return bool(self.job_name_label and self.pod_templates)

    @property
    def cached_fields(self) -> tuple[str, ...]:
        """The spec fields that an informer reads."""
        return (self.suspend, self.suspend_requires, self.gates, self.ttl)

    def is_cached_like(self, other: "Profile") -> bool:
        """False if an informer must list its jobs again to change from one profile to the other."""
        return (self.cached_fields, self.variants) == (other.cached_fields, other.variants)

    def traits_of(self, value_at: Callable[[str], object]) -> tuple[When, ...]:
        """A job's traits: the `when` of each variant that applies to it.

        `value_at` reads a field of the job.
        """
        whens = (variant.when for variant in self.variants)
        return tuple(when for when in whens if all(test.holds_for(value_at(test.field)) for test in when))

    def for_traits(self, traits: Collection[When]) -> "Profile":
        """The profile of a job with these traits. Of several variants, the later one wins."""
        profile = self
        for variant in self.variants if traits else ():
            if variant.when in traits:
                profile = replace(profile, **variant.values)
        return profile

    def for_manifest(self, job: Json) -> "Profile":
        return self.for_traits(self.traits_of(lambda path: next(fields.find_all(job, path), None)))


@cache
def built_in_entries() -> dict[GroupKind, KindEntry]:
    return parse_config(files(__package__).joinpath("profiles.yaml").read_bytes()).kinds


def profile_of(kind: KindRef, config: Config | None = None, annotation: str = "") -> Profile:
    """Merges a kind's profile. An invalid `annotation` of the CRD is ignored, and `warning` then says so."""
    name = kind.group_kind
    annotated, problem = read_annotation(annotation)
    values: dict[str, Any] = {"variants": ()}
    for entry, source in (
        (built_in_entries().get(name.folded()), FROM_BUILT_IN),
        (annotated, FROM_ANNOTATION),
        (config.entry(name) if config else None, FROM_CONFIG),
    ):
        if entry is not None:
            _override(values, entry, source)
            _override(values, entry.versions.get(kind.version, KindSettings()), source)
    values["variants"] += _UNDER_MULTIKUEUE
    if problem:
        values["warning"] = f"The annotation {labels.PROFILE} on the CRD of {name} is ignored: {problem}."
    return Profile(**values)


def _override(values: dict[str, Any], settings: KindSettings, source: str) -> None:
    """Merges `settings` into `values`.

    A key holds for all jobs, so it also overrides weaker sources' variants.
    """
    given = _values(settings, source)
    values["variants"] = tuple(
        Variant(when, {name: value for name, value in own.items() if name not in given})
        for when, own in values["variants"]
    )
    values |= given


def _values(settings: JobSettings, source: str) -> dict[str, Any]:
    given = {
        name: value
        for name, value in asdict(settings).items()
        if value is not None and name in KindSettings.__struct_fields__
    }
    for name in given.keys() & _LISTS:
        given[name] = as_tuple(given[name])
    for name in given.keys() & {"success", "failure"}:
        given[name] = Rules(as_tuple(given[name]), source)
    if "variants" in given:
        given["variants"] = tuple(
            Variant(as_tuple(each.when), _values(each, source)) for each in given["variants"]
        )
    return given
