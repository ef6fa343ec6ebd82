"""Checks the settings of a kind, whether they come from the config or from a CRD's annotation."""

import re
from typing import Any, TypeVar

import msgspec

from watcher.api.errors import InvalidSpecError
from watcher.api.fields import SPEC_FIELD, SPEC_PATH, STATUS_FIELD, STATUS_PATH, WILDCARD_PATH
from watcher.api.meta import DNS_LABEL, DNS_SUBDOMAIN
from watcher.api.model import M, read
from watcher.api.rules import check_rule
from watcher.api.text import quoted, shorten
from watcher.config.schema import JobSettings, KindProfile, KindSettings

T = TypeVar("T")

LABEL_NAME = re.compile(rf"({DNS_SUBDOMAIN.pattern}/)?[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?", re.ASCII)
_MAP_PATH = re.compile(rf"metadata\.labels|{SPEC_PATH.pattern}")
_TESTED_FIELD = re.compile(f"{SPEC_FIELD.pattern}|{STATUS_FIELD.pattern}")

_FIELD = (SPEC_FIELD, "a field of the spec, such as spec.runPolicy.suspend")
_WILDCARD = (WILDCARD_PATH, "a dotted path, such as spec.replicaSpecs.*.template")
_IN_STATUS = (STATUS_PATH, "a dotted path into the status, such as status.metrics")
_LABEL = (LABEL_NAME, "the name of a label")
_CONTAINER = (DNS_LABEL, "the name of a container")
# By key: the pattern of each of its texts, and that pattern in words.
_SHAPES = {
    "suspend": _FIELD,
    "suspendRequires": _FIELD,
    "gates": _FIELD,
    "ttl": _FIELD,
    "defaults": _FIELD,
    "podTemplates": _WILDCARD,
    "podLabels": (_MAP_PATH, "a dotted path, such as spec.podMetadata.labels"),
    "env": (SPEC_PATH, "a dotted path, such as spec.trainer.env"),
    "wrappedJobs": (SPEC_PATH, "a dotted path, such as spec.components.*.template"),
    "nameSuffixes": _WILDCARD,
    "message": _IN_STATUS,
    "statusMetrics": _IN_STATUS,
    "succeededPods": _IN_STATUS,
    "failedRuns": (STATUS_FIELD, "a field of the status, such as status.failed"),
    "jobNameLabel": _LABEL,
    "podOrder": _LABEL,
    "restartLabel": _LABEL,
    "requiredContainer": _CONTAINER,
    "helperContainers": _CONTAINER,
}


def as_tuple(value: T | tuple[T, ...] | None) -> tuple[T, ...]:
    if not value:
        return ()
    return value if isinstance(value, tuple) else (value,)


def read_strictly(value: dict[str, Any], model: type[M]) -> M:
    """Raises InvalidSpecError for the first key at fault, which may be an unknown one."""
    parsed, errors, unknown = read(msgspec.json.encode(value), model, "")
    if unknown:
        raise InvalidSpecError(unknown[0].path.lstrip("."), f"{unknown[0].text} is not a known key".lstrip())
    if errors:
        raise InvalidSpecError(errors[0].path.lstrip("."), errors[0].text)
    return parsed


def check_profile(profile: KindProfile, path: str) -> None:
    """Raises InvalidSpecError for a bad setting. `path` is the profile's path in its document, or empty."""
    prefix = path and f"{path}."
    _check_kind(profile, prefix)
    for version, settings in profile.versions.items():
        _check_kind(settings, f"{prefix}versions.{shorten(version, 100)}.")


def _check_kind(settings: KindSettings, prefix: str) -> None:
    _check_job(settings, prefix)
    for index, variant in enumerate(settings.variants or ()):
        below = f"{prefix}variants[{index}]."
        tests = as_tuple(variant.when)
        if not tests or not all(_TESTED_FIELD.fullmatch(test.field) for test in tests):
            raise InvalidSpecError(
                f"{below}when", "must test a field of the spec or status, as in {field: spec.mode, in: [A]}"
            )
        _check_job(variant, below)


def _check_job(settings: JobSettings, prefix: str) -> None:
    for key, value in zip(settings.__struct_encode_fields__, msgspec.structs.astuple(settings), strict=True):
        if key in ("success", "failure", "suspended"):
            for rule in as_tuple(value):
                check_rule(rule, prefix + key)
        elif key == "lastSuspension" and value:
            check_rule(value, prefix + key)
        elif key in _SHAPES:
            pattern, description = _SHAPES[key]
            for text in value if isinstance(value, dict) else as_tuple(value):
                if not pattern.fullmatch(text):
                    raise InvalidSpecError(prefix + key, f": {quoted(text)} must be {description}")
