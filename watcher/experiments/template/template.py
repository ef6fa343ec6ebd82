"""An Experiment's job template: checked once against the search space, then rendered for each Trial."""

import hashlib
import pickle
import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from watcher.api import labels, limits
from watcher.api.collectors import PUSH, STDOUT, collector_kind
from watcher.api.errors import InvalidSpecError, Problem, Problems
from watcher.api.experiment import Experiment, TrialTemplate
from watcher.api.meta import EXPERIMENT, TRIAL, KindRef, controlled_by
from watcher.api.model import NULL, Json, decode
from watcher.api.naming import Names
from watcher.api.objective import Collector, MetricsCollector
from watcher.api.template import kind_of, parse_template
from watcher.api.text import did_you_mean, quoted
from watcher.api.trial import Assignment, Trial, TrialSpec, read_trial
from watcher.api.view import Point
from watcher.experiments.template import checkpoints, placeholders, shell
from watcher.experiments.template.inactive import check_inactive
from watcher.experiments.template.placeholders import OPENING, Use
from watcher.experiments.template.yaml_text import parse_yaml_template
from watcher.kinds.primary import check_primary_container
from watcher.kinds.profiles import Profile
from watcher.search.definition import Search
from watcher.trials.manifest import job_manifest, member_manifest
from watcher.trials.names import fallback_name, group_name, label_value, member_name
from watcher.trials.sidecar import Primary, check_relay
from watcher.trials.validation import check_trial

_PARAMETERS = "spec.trialTemplate.trialParameters"
_METADATA = re.compile(
    r"\$\{trialSpec\.(?:(Name|ParentName|Namespace|Kind|APIVersion)|(Labels|Annotations)\[(.+)\])\}"
)
_EXAMPLE_NAME = "example-trial"
_LONGEST_NUMBER = 24
_MOST_NAMED = 10
_STAND_IN_UID = "00000000-0000-0000-0000-000000000000"


class Template:
    """A checked job template, which renders the manifests of Trials.

    The constructor adds to `problems`, or raises InvalidSpecError where it cannot go on. `text` is the
    ConfigMap's entry, if the Experiment names one.
    """

    def __init__(
        self,
        experiment: Experiment,
        search: Search,
        settings: TrialTemplate,
        text: str | None,
        profile_of: Callable[[KindRef], Profile],
        problems: Problems,
    ) -> None:
        self._experiment = experiment
        self._search = search
        self._settings = settings
        if text is None:
            self.path = "spec.trialTemplate.trialSpec"
            tree: Any = decode(settings.trial_spec, Any)
        else:
            self.path = "spec.trialTemplate.configMap"
            tree = parse_yaml_template(text, self.path)
        encoded = msgspec.json.encode(tree, enc_hook=str)
        self._check_head(tree, encoded)
        self.kind = kind_of(encoded, self.path)
        self._metadata = parse_template(encoded, experiment.namespace, self.path)["metadata"]
        self.lacks_its_code = self._metadata["annotations"].get(labels.CODE_SECRETS) == ""
        self._kind_profile = profile_of(self.kind)
        self._profile = self._kind_profile.for_manifest(tree)
        uses = list(placeholders.uses_in(tree, self.path))
        self._references = self._read_references(uses, problems)
        before = len(problems.errors)
        self._check_uses(uses, len(encoded), problems)
        dependencies = search.space.dependencies
        if conditions := {
            name: dependencies[to] for name, to in self._references.items() if to in dependencies
        }:
            with problems.caught():
                check_inactive(tree, self.path, conditions)
        handed_on = (replace(settings, trial_spec=NULL), experiment.spec.metrics_collector_spec)
        self.fingerprint = hashlib.blake2b(
            encoded + msgspec.json.encode(handed_on), digest_size=8
        ).hexdigest()
        self._pickled_tree = pickle.dumps(tree)  # a tenth of its size as objects
        self._names = Names(experiment.name, experiment.origin)
        self._volume = search.scheduler.volume
        if self._volume:
            checkpoints.check_mount(
                tree, self._profile, settings.primary_container_name, self._volume, self.path
            )
        if len(problems.errors) == before:
            self._check_example(tree, problems)

    def _check_example(self, tree: Json, problems: Problems) -> None:
        experiment, settings, example_job = self._experiment, self._settings, self.example_job
        self.size = len(msgspec.json.encode(example_job))  # of a job, roughly
        check_primary_container(
            settings.primary_container_name,
            example_job,
            self._profile,
            "spec.trialTemplate.primaryContainerName",
        )
        primary = Primary(settings.primary_container_name, settings.primary_pod_labels)
        collector = experiment.spec.metrics_collector_spec
        if not problems.errors:  # the last checks would only repeat those
            check_relay(collector, example_job, self._profile, primary, "spec.metricsCollectorSpec")
            try:
                check_trial(self.example_trial(), self._kind_profile)
            except InvalidSpecError as error:
                raise InvalidSpecError("spec.trialTemplate", f"makes Trials that fail: {error}") from None
        if not settings.wrap_in_shell and collector_kind(collector) != PUSH:  # Katib leaves those alone too
            problems.warnings += shell.warnings(
                tree, self._profile, settings.primary_container_name, self.path
            )

    @property
    def example_point(self) -> Point:
        point, scheduler = self._search.space.example, self._search.scheduler
        return point | {scheduler.resource: scheduler.resource_values[0]} if scheduler.resource else point

    def example_trial(self) -> Trial:
        """The first Trial as the server might hand it back, with a value in the middle of each range."""
        manifest = self.trial(self._names.of(0), self.example_point)
        manifest["metadata"]["uid"] = _STAND_IN_UID
        return read_trial(msgspec.json.encode(manifest))

    def job_for_dry_run(self) -> Json:
        """The job of `example_trial`, with no sidecar.

        It has no owner reference, since that Trial does not exist.
        """
        trial, profile = self.example_trial(), self._kind_profile
        if group := trial.spec.pod_group:
            name = group_name(trial, 1)
            job = member_manifest(trial, profile, name, group.size, 0, member_name(name, 0, 0))
        else:
            job = job_manifest(trial, profile, fallback_name(trial, 1))
        del job["metadata"]["ownerReferences"]
        return job

    @property
    def example_job(self) -> Json:
        return self.job(_EXAMPLE_NAME, self.example_point)

    def job(self, trial_name: str, point: Point, parent: str = "") -> Json:
        values = self._values(trial_name, point, parent)
        job: Json = placeholders.substitute(pickle.loads(self._pickled_tree), values)
        job["metadata"] = {
            **(job.get("metadata") or {}),
            "name": trial_name,
            "namespace": self._experiment.namespace,
        }
        primary = self._settings.primary_container_name
        if self._settings.wrap_in_shell:
            shell.wrap_in_shell(job, self._profile, primary)
        if self._volume:
            names = self._experiment.name, trial_name, parent
            checkpoints.add_mount(job, self._profile, primary, self._volume, *names)
        return job

    def trial(self, name: str, point: Point, initial_point: str = "", parent: str = "") -> Json:
        """The manifest of a Trial. What the author left unset stays so, for the kind's profile to supply."""
        experiment, settings = self._experiment, self._settings
        collector = experiment.spec.metrics_collector_spec or MetricsCollector()
        # The default collector kind is left out: if Katib's SDK reads StdOut there, it asks for a sidecar's
        # log. msgspec omits a field only if it is the default object itself, and not an equal one that was
        # decoded.
        kind = Collector() if collector_kind(collector) == STDOUT else collector.collector
        spec = TrialSpec(
            run_spec=msgspec.Raw(msgspec.json.encode(self.job(name, point, parent))),
            success_condition=settings.success_condition,
            failure_condition=settings.failure_condition,
            retain_run=settings.retain,
            retain_on_failure=settings.retain_on_failure,
            objective=self._search.objective,
            parameter_assignments=tuple(Assignment(*each) for each in point.items()),
            metrics_collector=MetricsCollector(kind, collector.source),
            primary_pod_labels=settings.primary_pod_labels,
            primary_container_name=settings.primary_container_name,
            active_deadline_seconds=settings.active_deadline_seconds,
            on_deadline=settings.on_deadline,
            retry_limit=settings.retry_limit,
            interruption_limit=settings.interruption_limit,
            pod_group=settings.pod_group,
        )
        inherited = {
            key: text for key, text in experiment.labels.items() if not key.startswith(labels.PREFIX)
        }
        ours = {labels.KATIB_EXPERIMENT: label_value(experiment.name), labels.TEMPLATE: self.fingerprint}
        ours |= {labels.INITIAL_POINT: initial_point} if initial_point else {}
        if (generation := self._search.scheduler.generation_of(self._names.index(name) or 0)) is not None:
            ours[labels.KATIB_PBT_GENERATION] = str(generation)
            ours |= {labels.KATIB_PBT_PARENT: label_value(parent)} if parent else {}
        return {
            "apiVersion": TRIAL.api_version,
            "kind": TRIAL.kind,
            "metadata": {
                "name": name,
                "namespace": experiment.namespace,
                "labels": inherited | ours,
                **({"annotations": {labels.PARENT: parent}} if parent else {}),
                "ownerReferences": [controlled_by(EXPERIMENT, experiment)],
            },
            "spec": msgspec.json.decode(msgspec.json.encode(spec)),
        }

    def _values(self, trial_name: str, point: Point, parent: str) -> dict[str, str]:
        known = {
            **point,
            "${trialSpec.Name}": trial_name,
            "${trialSpec.ParentName}": parent,
            "${trialSpec.Namespace}": self._experiment.namespace,
            "${trialSpec.Kind}": self.kind.kind,
            "${trialSpec.APIVersion}": self.kind.api_version,
        }
        direct = {
            name: known[reference] for name, reference in self._references.items() if reference in known
        }
        return direct | {
            name: placeholders.fill_text(self._metadata_value(reference) or "", direct)
            for name, reference in self._references.items()
            if reference not in known and _METADATA.fullmatch(reference)
        }

    def _metadata_value(self, reference: str) -> str | None:
        """The label or annotation of the template that a reference names."""
        found = _METADATA.fullmatch(reference)
        return self._metadata[found[2].lower()].get(found[3]) if found and found[2] else None

    def _check_head(self, tree: Any, encoded: bytes) -> None:
        if not isinstance(tree, dict):
            kind_of(encoded, self.path)
        for field in ("apiVersion", "kind"):
            if OPENING in str(tree.get(field)):
                raise InvalidSpecError(
                    f"{self.path}.{field}", "has a placeholder: an Experiment runs one kind"
                )
        metadata = tree.get("metadata")
        metadata = metadata if isinstance(metadata, dict) else {}
        for field in ("name", "namespace"):
            if metadata.get(field):
                raise InvalidSpecError(f"{self.path}.metadata.{field}", "is set for each Trial: remove it")
        for key in (*tree, *metadata):
            if OPENING in key:
                raise InvalidSpecError(self.path, f"has a placeholder in the key {quoted(key)}: spell it out")

    def _read_references(self, uses: list[Use], problems: Problems) -> dict[str, str]:
        """Maps each placeholder's name to its reference.

        A name that is not declared refers to that parameter.
        """
        searched = dict.fromkeys(parameter.name for parameter in self._search.space.parameters)
        references: dict[str, str] = {}
        referenced: set[str] = set()
        for number, entry in enumerate(self._settings.trial_parameters):
            path, reference = f"{_PARAMETERS}[{number}]", entry.reference
            if not entry.name or set(entry.name) & set("{}|"):
                raise InvalidSpecError(f"{path}.name", "must be given, and be free of braces and |")
            if entry.name in references:
                raise InvalidSpecError(f"{path}.name", f"{quoted(entry.name)} is used twice: rename one")
            if reference in referenced:
                raise InvalidSpecError(
                    f"{path}.reference", f"{quoted(reference)} is used twice: repeat the placeholder instead"
                )
            found = _METADATA.fullmatch(reference)
            if not found and reference not in searched:
                raise InvalidSpecError(
                    f"{path}.reference",
                    f"is {quoted(reference)}{did_you_mean(reference, searched)}: "
                    "name one of spec.parameters, or metadata such as ${trialSpec.Name}",
                )
            if found and found[2] and self._metadata_value(reference) is None:
                raise InvalidSpecError(
                    f"{path}.reference",
                    f"{quoted(reference)} is not in the template's metadata: add it there",
                )
            references[entry.name] = reference
            referenced.add(reference)
        implied = {use.name: use.name for use in uses if use.name in searched and use.name not in references}
        for number, name in enumerate(searched):
            if name not in referenced and name not in implied:
                words = (
                    f"{quoted(name)} is in no placeholder, so a job gets it only as the variable "
                    f"{labels.PARAMETER_VARIABLE}{name[:100]}: read that, or write "
                    f"{OPENING}{name[:100]}}} in the template"
                )
                problems.warn(f"spec.parameters[{number}]", words)
        return references | implied

    def _check_uses(self, uses: list[Use], size: int, problems: Problems) -> None:
        known = [*self._references, *(parameter.name for parameter in self._search.space.parameters)]
        used = {use.name: use for use in reversed(uses)}
        undeclared = [use for use in reversed(used.values()) if use.name not in self._references]
        for use in undeclared[:_MOST_NAMED]:
            name = f"{quoted(use.name)}{did_you_mean(use.name, known)}"
            words = f"uses {name}, which is not declared: name a parameter, or add it to {_PARAMETERS}"
            problems.errors.append(Problem(use.path, words))
        for number, name in enumerate(self._references):
            if name not in used:
                words = f"{quoted(name)} is not in the template: write {OPENING}{name}}} there, "
                words += "or remove the entry"
                problems.errors.append(Problem(f"{_PARAMETERS}[{number}]", words))
        if undeclared:
            return

        examples = self._examples()
        for use in {use._replace(path=""): use for use in uses}.values():
            with problems.caught():
                _check_options(use, examples[use.name])
        longest = {name: max(_LONGEST_NUMBER, *map(len, values)) for name, values in examples.items()}
        for name, reference in self._references.items():
            nested = placeholders.uses_in(self._metadata_value(reference), "")
            longest[name] += sum(longest[use.name] for use in nested)
        if size + sum(longest[use.name] for use in uses) > limits.TEMPLATE_BYTES:
            raise InvalidSpecError(
                self.path, f"can grow beyond {limits.TEMPLATE_BYTES} bytes with its values: shorten them"
            )

    def _examples(self) -> dict[str, tuple[str, ...]]:
        """By placeholder, a few values that are enough to check its casts and its length."""
        searched = {parameter.name: parameter.examples for parameter in self._search.space.parameters}
        if resource := self._search.scheduler.resource:
            searched[resource] = self._search.scheduler.resource_values
        metadata = self._values(_EXAMPLE_NAME, {}, _EXAMPLE_NAME)
        return {
            name: searched.get(reference) or (metadata[name],) for name, reference in self._references.items()
        }


def _check_options(use: Use, examples: tuple[str, ...]) -> None:
    cast, default = use.placeholder.cast, use.placeholder.default
    if use.placeholder.shapes_arguments and not use.is_argument:
        raise InvalidSpecError(
            use.path, "has |optional, |words or |flag, which are for an item of command or args: remove it"
        )
    if cast is None:
        return
    if cast not in placeholders.CASTS:
        raise InvalidSpecError(use.path, f"asks for the type {quoted(cast)}: use |int, |float or |bool")
    if not use.is_whole_value:
        raise InvalidSpecError(use.path, f"has |{cast} inside a text: remove it, or the text around it")
    for example in examples if default is None else (*examples, default):
        if placeholders.convert(example, cast) is None:
            raise InvalidSpecError(
                use.path,
                f"asks for |{cast}, but {quoted(use.name)} can be {quoted(example)}: "
                "change the type or the parameter",
            )
