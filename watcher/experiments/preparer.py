"""Gathers what `prepare` needs from the cluster, keeps its answer, and has the server check the first job."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from watcher.api.conditions import Obstacle
from watcher.api.experiment import Experiment
from watcher.api.meta import GroupKind, Key
from watcher.api.reasons import ExperimentReason as Reason
from watcher.config.schema import Config
from watcher.experiments.spec.prepare import PreparedSpec, Surroundings, prepare
from watcher.experiments.template.source import TemplateSource
from watcher.experiments.template.template import Template
from watcher.kinds import policy
from watcher.kinds.catalog import Catalog
from watcher.kinds.installed import InstalledKind
from watcher.kube.client import Client
from watcher.kube.errors import ApiError, TransientError
from watcher.kube.turns import Turns
from watcher.telemetry.probes import Health

_YAML_COST = 16  # how much longer it takes to parse than the same number of bytes of JSON


class Verdict(NamedTuple):
    """The server's answer to a dry run. Neither field is set if it could not be asked."""

    refusal: Obstacle | None = None
    has_passed: bool = False


@dataclass
class _Entry:
    inputs: tuple[object, ...]
    # The CRD annotation that was used, if the template's kind could be read.
    annotations: dict[GroupKind, str]
    spec: PreparedSpec
    checked_with: InstalledKind | None = None  # the kind as it was at the last dry run with a final answer
    verdict: Verdict = Verdict()  # noqa: RUF009


class Preparer:
    """Caches each Experiment's PreparedSpec and dry-run verdict until one of their inputs changes."""

    def __init__(
        self,
        client: Client,
        catalog: Catalog,
        config: Config,
        health: Health,
        turns: Turns,
        wake: Callable[[Key], None],
    ) -> None:
        self._client = client
        self._catalog = catalog
        self._config = config
        self._turns = turns
        self._source = TemplateSource(client, health, config.idle_seconds, wake)
        self._entries: dict[Key, _Entry] = {}

    def reconfigure(self, config: Config) -> None:
        self._config = config
        self._source.set_idle_seconds(config.idle_seconds)

    def release(self, key: Key) -> None:
        self._source.release(key)
        self._entries.pop(key, None)

    async def prepare(self, experiment: Experiment, has_trials: Callable[[], bool]) -> PreparedSpec | None:
        """None while ConfigMaps are being listed; the Experiment is woken when they are."""
        reading = self._source.read(experiment, self._config)
        if reading.is_pending:
            return None
        inputs = (experiment.uid, experiment.generation, experiment.labels, reading, self._config)
        entry = self._entries.get(experiment.key)
        if entry is None or entry.inputs != inputs or self._has_old_annotation(entry):
            used: dict[GroupKind, str] = {}

            def annotation_of(name: GroupKind) -> str:
                return used.setdefault(name, self._catalog.annotation_of(name))

            around = Surroundings(self._config, annotation_of, reading.text, has_trials(), is_stored=True)
            size = experiment.spec_bytes + (
                len(reading.text) * _YAML_COST if isinstance(reading.text, str) else 0
            )
            spec = await self._turns.run(experiment.namespace, partial(prepare, experiment, around), size)
            entry = self._entries[experiment.key] = _Entry(inputs, used, spec)
        return entry.spec

    async def dry_run(self, experiment: Experiment, template: Template) -> Verdict:
        """Dry-runs the template's job, once for each template.

        A full quota or an RBAC denial is left to Trials.
        """
        tried = experiment.internal.tried_template
        if tried == template.fingerprint or (tried is None and experiment.status.trials):
            return Verdict(has_passed=True)  # None: an older release, or Katib, has made Trials from it
        entry, kind, namespace = self._entries[experiment.key], template.kind, experiment.namespace
        try:
            is_listed = self._config.entry(kind.group_kind) is not None
            installed = await self._catalog.find(kind.group_kind, maybe_aggregated=is_listed)
        except ApiError:
            return Verdict()
        if installed is None or policy.obstacle_to_creation(kind, namespace, installed, self._config, []):
            return Verdict()
        if entry.checked_with == installed:
            return entry.verdict
        job = await self._turns.run(namespace, template.job_for_dry_run, template.size)
        verdict = Verdict(has_passed=True)
        try:
            await self._client.post(installed.resource(kind.version), job, dry_run=True)
        except ApiError as error:
            if error.is_about_the_server:
                raise
            if error.is_by_admission:  # admission may allow it later, so this verdict is not cached
                message = f"The server refuses the job for now, so no Trial is made: {error.message}"
                return Verdict(Obstacle(Reason.JOB_NOT_CREATED, message))
            if error.rejects_manifest:
                message = f"{template.path} is not a valid {kind.kind}: {error.message}"
                verdict = Verdict(Obstacle(Reason.INVALID_SPEC, message))
            elif error.denied_by_rbac or (
                isinstance(error, TransientError) and "webhook" not in error.message
            ):
                return Verdict()  # asked again next time
        entry.checked_with, entry.verdict = installed, verdict
        return verdict

    def _has_old_annotation(self, entry: _Entry) -> bool:
        return any(text != self._catalog.annotation_of(name) for name, text in entry.annotations.items())
