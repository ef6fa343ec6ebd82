"""Gives a local search its launch: this process's environment, and a snapshot of the project."""

import copy
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from watcher.api import fields, labels
from watcher.api.collectors import files_of
from watcher.api.experiment import DEFAULT_PARALLEL_TRIALS, Experiment
from watcher.api.model import Json
from watcher.api.objective import MetricsCollector
from watcher.api.text import quoted
from watcher.client import edits, shipping
from watcher.client.cluster import Cluster
from watcher.client.command_line import script_of, unescape, words_of
from watcher.client.errors import ClientError, InputError
from watcher.client.jobs import annotations_of, local_options_of, set_variable, variable_of
from watcher.client.lookup import trials_of
from watcher.client.tune.files import check_setting, settings_of
from watcher.function import MODULE
from watcher.kube.resource import EXPERIMENTS
from watcher.local import disk, versions
from watcher.local.files import exclusive_lock
from watcher.workspace import creation, launch
from watcher.workspace.folder import DEFAULT_RUNS, remove
from watcher.workspace.launch import LAUNCH_VARIABLE, LAUNCHES, LOCK, Launch, Options

_FUNCTION_STAYS = " The function stays as it was: for a new one, call watcher.tune with continue_=True."
KEEPS_ITS_CODE = (
    "The project has changed since. So that results stay comparable, Trials run the earlier code."
)


class LocalJob(NamedTuple):
    """A job template that runs on the local cluster, and the containers in it that run the script."""

    job: Json
    containers: list[Json]

    @classmethod
    def of(cls, job: Json) -> "LocalJob | None":
        """None unless `tune --local` has made the template."""
        found = [
            each
            for each in fields.mappings_in(job)
            if variable_of(each, LAUNCH_VARIABLE) or _old_sources(each)
        ]
        return cls(job, found) if found else None

    def launch(self, cluster: Cluster) -> Launch | None:
        """None for a search of release 0.2.0, whose environment is in a Secret."""
        if not (variable := variable_of(self.containers[0], LAUNCH_VARIABLE)):
            return None
        try:
            return launch.load(_launches_of(cluster) / Path(variable["value"]).name)
        except OSError as error:
            raise ClientError(
                f"the search's code and environment are gone: {error}. Run `tune` again"
            ) from None

    def options(self, cluster: Cluster) -> Options:
        if found := self.launch(cluster):
            return found.options
        directory = self.containers[0]["workingDir"]
        return Options(directory, f"{directory}/{DEFAULT_RUNS}")

    def keep_in(self, runs: str, search: str) -> None:
        """Puts the Trials' folders into that of the search."""
        folder = f"{runs}/{search}"
        annotations_of(self.job)[labels.FOLDER] = folder
        own = f"{folder.replace('$', '$$')}/$({labels.TRIAL_NAME_VARIABLE})"
        for container in self.containers:
            set_variable(container, labels.DIR_VARIABLE, own)

    @contextmanager
    def launched(
        self, cluster: Cluster, options: Options, search: str, parallel: int, function: bytes = b""
    ) -> Iterator[Launch]:
        """Makes a launch, and edits the template to name it. Store the template within the `with` block."""
        _check_version(cluster)
        path = _launches_of(cluster) / secrets.token_hex(8)
        words = list(map(unescape, words_of(self.containers[0])))
        if MODULE in words and not function:
            if (earlier := self.launch(cluster)) is None:
                raise InputError("the job runs a Python function, which only watcher.tune can hand to it")
            function = earlier.function
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.mkdir(mode=0o700)
            with exclusive_lock(path / LOCK):
                with chdir(options.directory):
                    if words and "${" not in words[0]:
                        _check_command(words)
                    created = creation.create(path, options, search, "".join(words[:1]), parallel, function)
                _check_settings(self.containers[0], created.launch)
                self._name(created, search)
                yield created.launch
        except InputError:
            remove(path)
            raise
        except (OSError, creation.LaunchError) as error:
            full = disk.why_full(path.parent, Path(options.directory))
            remove(path)
            raise ClientError(f"{full}: make room" if full else _explained(error, options)) from None

    def as_given(self) -> Json:
        """A copy of the job without what a launch has added."""
        job = copy.deepcopy(self.job)
        for key in (labels.FOLDER, labels.CODE, labels.GIT_COMMIT, labels.LAUNCHES):
            annotations_of(job).pop(key, None)
        for holder in fields.mappings_in(job):
            for name in (LAUNCH_VARIABLE, labels.DIR_VARIABLE):
                if variable := variable_of(holder, name):
                    holder["env"].remove(variable)
        return job

    def _name(self, created: creation.Created, search: str) -> None:
        name, annotations = created.launch.path.name, annotations_of(self.job)
        annotations[labels.LAUNCHES] = f"{annotations.get(labels.LAUNCHES, '')} {name}".strip()
        for key, value in ((labels.CODE, created.code), (labels.GIT_COMMIT, created.git_commit)):
            annotations.pop(key, None)
            annotations |= {key: value} if value else {}
        self.keep_in(created.launch.options.runs, search)
        for container in self.containers:
            set_variable(container, LAUNCH_VARIABLE, name)
            for source in _old_sources(container):
                container["envFrom"].remove(source)


@contextmanager
def launched_spec(
    cluster: Cluster,
    name: str,
    given: Json,
    stored: Json | None = None,
    *,
    keeps_code: bool = False,
    function: bytes = b"",
) -> Iterator[Json]:
    """Yields the spec to store, with a launch if it is a local search's. Store it within the `with` block.

    `stored` is the spec that it replaces. With `keeps_code`, a job that is unchanged keeps its launch.
    """
    spec = copy.deepcopy(given)
    job = spec["trialTemplate"].get("trialSpec")
    if (options := local_options_of(job)) is None:
        yield spec
        return
    _launches_of(cluster)
    files = files_of(msgspec.convert(spec.get("metricsCollectorSpec") or {}, MetricsCollector), "")
    options = options._replace(metrics=files.pattern if files and files.in_trial_folder else "")
    containers = [each for each in fields.mappings_in(job) if variable_of(each, labels.DIR_VARIABLE)]
    if not containers:
        raise ClientError(
            f"no container has {labels.DIR_VARIABLE}: remove the annotation {labels.LOCAL_OPTIONS}"
        )
    new, old = LocalJob(job, containers), stored and LocalJob.of(stored["trialTemplate"].get("trialSpec"))
    if old and keeps_code and (old.as_given(), old.options(cluster)) == (new.as_given(), options):
        spec["trialTemplate"]["trialSpec"] = old.job
        yield spec
        return
    annotations_of(job)[labels.LAUNCHES] = annotations_of(old.job).get(labels.LAUNCHES, "") if old else ""
    parallel = spec.get("parallelTrialCount") or DEFAULT_PARALLEL_TRIALS
    parallel = (
        parallel
        if stored
        else min(parallel, spec.get("maxTrialCount") or spec.get("maxTrainings") or parallel)
    )
    with new.launched(cluster, options, name, parallel, function):
        yield spec


def has_changed_since(cluster: Cluster, experiment: Experiment, function: bytes = b"") -> bool:
    """True if the search runs a snapshot, and the project's code is no longer the same."""
    if not (code := experiment.workspace.code):
        return False
    spec = cluster.spec_of(EXPERIMENTS, experiment.key)
    if not cluster.local_directory:
        return shipping.has_changed(spec, function)
    job = LocalJob.of(spec["trialTemplate"].get("trialSpec"))
    found = job and job.launch(cluster)
    return bool(found and Path(found.project).is_dir() and creation.current_code(found, function) != code)


def retry(cluster: Cluster, experiment: Experiment, say: Callable[[str], None]) -> edits.Outcome:
    """Retries the failed Trials, with a new snapshot: people retry after mending the script."""

    def decide(latest: Experiment) -> edits.Edit:
        edit = edits.retry_failed(latest, trials_of(cluster, latest))
        if not edit.fields:
            return edit
        spec = cluster.spec_of(EXPERIMENTS, latest.key)
        template = spec["trialTemplate"]
        if shipping.can_ship_again(spec):
            shipping.ship_again(cluster, latest, spec, say)
            summary = f"{edit.summary} From now on, Trials run the code as it is now."
            summary += _FUNCTION_STAYS * shipping.runs_shipped_function(template["trialSpec"])
            return edits.Edit(summary, edit.fields | {"trialTemplate": template})
        if elsewhere := shipping.code_elsewhere(spec):
            say(f"The Trials run the code that they ran before. To send it anew, retry in {elsewhere}.")
        if shipping.runs_shipped_function(template.get("trialSpec", {})):
            return edit._replace(summary=edit.summary + _FUNCTION_STAYS)
        if not (job := cluster.local_directory and LocalJob.of(template.get("trialSpec", {}))):
            return edit
        made = stack.enter_context(
            job.launched(cluster, job.options(cluster), latest.name, latest.spec.parallel_trial_count)
        )
        summary = f"{edit.summary} From now on, Trials run the code and the environment as they are now."
        summary += _FUNCTION_STAYS * bool(made.function)
        return edits.Edit(summary, edit.fields | {"trialTemplate": template})

    with ExitStack() as stack:
        return edits.apply(cluster, experiment, decide)


def _launches_of(cluster: Cluster) -> Path:
    if cluster.local_directory is None:
        raise ClientError("this search runs on the local cluster: add --local")
    return cluster.local_directory / LAUNCHES


def _check_version(cluster: Cluster) -> None:
    if not versions.recorded(_launches_of(cluster).parent / "cluster"):
        raise ClientError(
            "an older release runs the local cluster. End that with `local --stop`, and give this command "
            "again. The Trials that it interrupts run again"
        )


def _explained(error: Exception, options: Options) -> str:
    if isinstance(error, creation.LaunchError):
        return str(error)
    if not Path(options.directory).is_dir():
        return f"the search's folder {options.directory} is gone: put it back, or run `tune` again"
    return f"cannot prepare the Trials' folders: {error}. Name a folder of your own with --dir"


def _check_command(words: list[str]) -> None:
    """Raises InputError if the command cannot start on this machine, since every Trial would then fail."""
    program = words[0]
    if shutil.which(program):
        if (script := script_of(words)) and not Path(script).exists():
            raise InputError(f"there is no file {quoted(script)} in {Path.cwd()}")
        return
    if Path(program).is_file():
        raise InputError(
            f"{quoted(program)} cannot be run by itself: name its interpreter first, such as python"
        )
    if "=" in program:
        raise InputError(f"{quoted(program)} is not a program: to set a variable, write `env` before it")
    if re.search(r"\s", program):
        raise InputError(f"{quoted(program)} is one word: leave out the quotes around the whole command")
    raise InputError(f"there is no program {quoted(program)}: install it, or activate its environment")


def _check_settings(container: Json, found: Launch) -> None:
    """Each file of `--set-in` must be in the snapshot, and have its key."""
    for setting in settings_of(container):
        path = Path(os.path.normpath(Path(found.options.directory, setting.file)))
        is_inside = found.project and path.is_relative_to(found.project)
        if not (is_inside and found.snapshot_of(path).is_file()):
            raise InputError(
                f"--set-in {setting.file}: Trials can have their own copies only of a file that is in the "
                "project, is not shared, and has at most 1 MiB"
            )
        check_setting(setting._replace(value="1"), found.snapshot_of(path))


def _old_sources(container: Json) -> list[Json]:
    """The reference to the Secret in which release 0.2.0 kept the user's environment."""
    sources = fields.find_all(container, "envFrom.*") if container.get("workingDir") else ()
    return [each for each in sources if "-environment-" in "".join(fields.find_all(each, "secretRef.name"))]
