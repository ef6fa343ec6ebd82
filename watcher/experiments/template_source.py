"""Gets an Experiment's template ready: from its ConfigMap if it has one, and past the server's own check."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec

from watcher.api import labels
from watcher.api.conditions import Obstacle
from watcher.api.errors import InvalidSpecError
from watcher.api.experiment import ConfigMapSource, Experiment
from watcher.api.meta import GroupKind, Identified, Key, KindRef, Metadata
from watcher.api.model import Json, decode
from watcher.api.reasons import ExperimentReason as Reason
from watcher.api.template import parse_template
from watcher.api.text import did_you_mean, quoted
from watcher.config.schema import Config
from watcher.experiments.design import Design
from watcher.experiments.template import Template
from watcher.kinds.catalog import Catalog
from watcher.kube.client import Client
from watcher.kube.errors import ApiError, PassingError
from watcher.kube.informer import Informer
from watcher.kube.pool import InformerPool
from watcher.kube.resource import CONFIG_MAPS, Resource
from watcher.kube.turns import Turns
from watcher.kube.watch import Selection
from watcher.telemetry.probes import Health

_JOBS = Resource(KindRef("batch", "v1", "Job"), "jobs")
_YAML_COST = 16  # how much longer it takes to parse than the same number of bytes of JSON


class ConfigMap(Identified, frozen=True):
    data: dict[str, str]


class _Stored(msgspec.Struct):
    metadata: Metadata
    data: dict[str, str] | None = None


def _read_config_map(raw: bytes | msgspec.Raw) -> ConfigMap:
    stored: _Stored = decode(raw, _Stored)
    metadata = stored.metadata
    return ConfigMap(metadata.key, metadata.uid, int(metadata.resource_version), stored.data or {})


class _Prepared(NamedTuple):
    inputs: tuple[object, ...]
    annotations: dict[GroupKind, str]  # the one that was used, if the template's kind could be read
    result: Template | Obstacle


class TemplateSource:
    def __init__(
        self,
        client: Client,
        catalog: Catalog,
        config: Config,
        health: Health,
        turns: Turns,
        wake: Callable[[Key], None],
    ) -> None:
        self._turns = turns
        self._client = client
        self._catalog = catalog
        self._config = config
        self._wake = wake
        self._pool: InformerPool[ConfigMap, Key] = InformerPool(health, self._informer, config.idle_seconds)
        self._prepared: dict[Key, _Prepared] = {}

    def reconfigure(self, config: Config) -> None:
        self._config = config
        self._pool.set_idle_seconds(config.idle_seconds)

    def release(self, key: Key) -> None:
        self._pool.release(key)
        self._prepared.pop(key, None)

    async def prepare(
        self, experiment: Experiment, design: Design, started: bool
    ) -> Template | Obstacle | None:
        """None while ConfigMaps are being listed; the Experiment is woken when they are."""
        text = None
        if source := design.template.config_map:
            entry = self._entry(experiment, source)
            if not isinstance(entry, str):
                return entry
            text = entry
        else:
            self._pool.release(experiment.key)

        inputs = (experiment.uid, experiment.generation, experiment.labels, text, self._config)
        prepared = self._prepared.get(experiment.key)
        if prepared is None or prepared.inputs != inputs or self._has_old_annotation(prepared):
            used: dict[GroupKind, str] = {}

            def annotation_of(name: GroupKind) -> str:
                return used.setdefault(name, self._catalog.annotation_of(name))

            try:
                size = experiment.spec_bytes + len(text or "") * _YAML_COST
                build = partial(Template, experiment, design, self._config, text, annotation_of)
                template = await self._turns.run(experiment.namespace, build, size)
                if not started:
                    await self._rehearse(template, experiment.namespace)
                prepared = _Prepared(inputs, used, template)
            except InvalidSpecError as error:
                prepared = _Prepared(inputs, used, Obstacle(Reason.INVALID_SPEC, str(error)))
            self._prepared[experiment.key] = prepared
        return prepared.result

    def _has_old_annotation(self, prepared: _Prepared) -> bool:
        return any(text != self._catalog.annotation_of(name) for name, text in prepared.annotations.items())

    async def _rehearse(self, template: Template, namespace: str) -> None:
        """A dry run finds a Job's misspelt and missing fields. Its Trials wait out other refusals."""
        if template.kind != _JOBS.kind or namespace in self._config.excluded_namespaces:
            return
        job = await self._turns.run(namespace, partial(_example_job, template, namespace), template.size)
        try:
            await self._client.post(_JOBS, job, dry_run=True)
        except ApiError as error:
            if error.rejects_manifest:
                raise InvalidSpecError(f"{template.path} is not a valid Job: {error.message}") from None
            if isinstance(error, PassingError) and "webhook" not in error.message:
                raise

    def _entry(self, experiment: Experiment, source: ConfigMapSource) -> str | Obstacle | None:
        namespace, name = source.config_map_namespace, source.config_map_name
        if obstacle := why_not_shared(experiment, source, self._config):
            self._pool.release(experiment.key)
            return obstacle
        informer = self._pool.acquire(
            experiment.key, Selection(CONFIG_MAPS, namespace, labels.KATIB_TEMPLATES)
        )
        if not informer.synced.is_set():
            if informer.problem is None:
                return None
            return _unavailable(
                f"Cannot read the ConfigMaps of {namespace}: {informer.problem.message}. "
                "The watcher needs the verbs list and watch on configmaps there"
            )
        config_map = informer.objects.get((namespace, name))
        return entry_in(config_map.data if config_map else None, source)

    def _informer(self, selection: Selection) -> Informer[ConfigMap]:
        def wake_users(*_: object) -> None:
            for key in self._pool.users(selection):
                self._wake(key)

        return Informer(self._client, selection, _read_config_map, wake_users, wake_users, page_size=20)


def _example_job(template: Template, namespace: str) -> Json:
    example = template.example_job
    job = parse_template(msgspec.json.encode(example), namespace, template.path)
    job["metadata"] |= {"name": example["metadata"]["name"], "namespace": namespace}
    return job


def why_not_shared(experiment: Experiment, source: ConfigMapSource, config: Config) -> Obstacle | None:
    namespace = source.config_map_namespace
    if namespace == experiment.namespace or namespace in config.template_namespaces:
        return None
    return _unavailable(
        f"Templates of namespace {namespace} are not shared: copy the ConfigMap to "
        f"{experiment.namespace}, or add {namespace} to templateNamespaces in the watcher's config"
    )


def entry_in(data: dict[str, str] | None, source: ConfigMapSource) -> str | Obstacle:
    """`data` is None if there is no such ConfigMap with the label."""
    name, key = f"{source.config_map_namespace}/{source.config_map_name}", source.template_path
    if data is None:
        return _unavailable(
            f"There is no ConfigMap {name} with the label {labels.KATIB_TEMPLATES}: "
            "create it or label it, and the Experiment goes on by itself"
        )
    if key not in data:
        return _unavailable(
            f"ConfigMap {name} has no key {quoted(key)}{did_you_mean(key, data)}: "
            "add it, or correct spec.trialTemplate.configMap.templatePath"
        )
    return data[key]


def _unavailable(message: str) -> Obstacle:
    return Obstacle(Reason.TEMPLATE_UNAVAILABLE, message)
