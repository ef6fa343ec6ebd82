"""The job that each Trial of `tune` runs: a plain Job, or the user's own manifest of any kind."""

import re
import shlex
from contextlib import chdir
from pathlib import Path
from typing import Any

import msgspec

from watcher.api import fields, labels
from watcher.api.errors import InvalidSpecError
from watcher.api.meta import EXPERIMENT, TRIAL
from watcher.api.model import Json
from watcher.api.template import kind_of
from watcher.api.text import quoted
from watcher.client.check.files import read_file, sources_in
from watcher.client.command_line import DEFAULT_PORT, escape, script_of, words_of
from watcher.client.errors import ClientError, InputError
from watcher.client.jobs import annotations_of, mark_as_local, set_variable, variable_of
from watcher.client.tune import pods
from watcher.client.tune.files import add_setting, read_set_in
from watcher.client.tune.options import TuneOptions
from watcher.client.tune.parameters import Parameters
from watcher.client.tune.ranges import parts_of
from watcher.config.documents import DocumentError, load_documents
from watcher.experiments.spec.prepare import Surroundings
from watcher.experiments.template.placeholders import placeholders_in
from watcher.function import FILE_VARIABLE, SHIPPED_PICKLE
from watcher.kinds.primary import primary_containers
from watcher.kinds.profiles import Profile
from watcher.trials import folder
from watcher.workspace.launch import Options

COMMAND_MARKER = "{command}"
_TRIAL_WORD = re.compile(r"(?<!\$)\{trial\.(\w+)\}")
_TRIAL_DIR = re.compile(rf"\{{trial\.dir\}}|{labels.DIR_VARIABLE}")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][-.\w]*", re.ASCII)
_QUANTITY = re.compile(r"(\d+(\.\d+)?|\.\d+)(m|[kMGT]|[KMGT]i)?")


def job_for(
    search: str,
    command: list[str],
    options: TuneOptions,
    place: Options | pods.Site,
    parameters: Parameters,
    around: Surroundings,
) -> Json:
    """The job's manifest. Adds to `parameters`."""
    job = (
        _read_template(options.template)
        if options.template
        else _plain_job(is_local=isinstance(place, Options))
    )
    profile = around.profile_of(kind_of(msgspec.json.encode(job))).for_manifest(job)
    containers = [each.container for each in primary_containers(job, profile, "")]
    has_folder = isinstance(place, Options) or bool(options.code or options.outputs or options.function)
    _take_ranges(job, parameters)
    words = parameters.in_command(command)
    for name, found in options.function.ranges.items() if options.function else ():
        words.append(f"{name}={parameters.add(name, found)}")
    has_marker = COMMAND_MARKER in str(job)
    if has_marker and not words:
        raise InputError(f"the template has {COMMAND_MARKER}, so give a command after --")
    if has_marker:
        in_shell = folder.PATH if has_folder and isinstance(place, pods.Site) else "."
        containers = _replace_markers(job, words, parameters, in_shell) or containers
    elif words:
        _replace_commands(containers, words, profile)
    if not containers and isinstance(place, pods.Site):  # the kind's profile names no pod template
        containers = [container for _, container in pods.hosts_in(job, profile, [])]

    if not containers and any((options.image, options.gpus, options.cpus, options.memory, options.set_in)):
        raise InputError("no container was found in the template: set the image and the resources there")
    for container in containers:
        _apply_options(container, options, 0 if isinstance(place, Options) else options.gpus or 0)
    if isinstance(place, Options):
        _give_variables(containers, options, parameters)
        if containers:
            mark_as_local(job, containers, place)
    else:
        hosts = pods.hosts_in(job, profile, containers)
        _give_variables([container for _, container in hosts], options, parameters)
        _equip_pods(search, job, hosts, options, place)
    code = options.code and str(Path(options.code).expanduser().resolve())
    pods.ClusterOptions(code, options.outputs, options.env, options.secret, options.volume).record_in(job)
    # A pod has its ports to itself.
    port = f"$({labels.PORT_VARIABLE})" if isinstance(place, Options) else DEFAULT_PORT
    own = f"$({labels.DIR_VARIABLE})" if has_folder else "."
    _fill_in_trial_words(job, {"name": f"$({labels.TRIAL_NAME_VARIABLE})", "dir": own, "port": port})
    if options.queue and (job_labels := fields.ensure_map(job, "metadata.labels")) is not None:
        job_labels[labels.KUEUE_QUEUE] = options.queue
    return job


def _give_variables(containers: list[Json], options: TuneOptions, parameters: Parameters) -> None:
    """Those of `--env`, and those that carry `--set-in`."""
    with chdir(Path(options.code or ".").expanduser()):
        settings = [read_set_in(file, assignment, parameters) for file, assignment in options.set_in]
    variables = dict(map(_variable_in, options.env))
    if variables and not containers:
        raise InputError("no container was found in the template: set the variables there")
    for container in containers:
        for setting in settings:
            add_setting(container, setting)
        for name, value in variables.items():
            if entry := variable_of(container, name):
                container["env"].remove(entry)
            fields.extend(container, "env", {"name": name, "value": value})


def _variable_in(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and _VARIABLE_NAME.fullmatch(name)):
        raise InputError(f"--env takes NAME=VALUE, and not {quoted(name)}. Give a token through --secret")
    parts = parts_of(value, is_override=False)
    if not all(isinstance(part, str) for part in parts):
        raise InputError(
            f"--env takes no range. To tune {name}, start the command with: env {shlex.quote(text)}"
        )
    return name, escape("".join(map(str, parts)))


def _equip_pods(
    search: str, job: Json, hosts: list[pods.Host], options: TuneOptions, site: pods.Site
) -> None:
    inputs = pods.ClusterOptions(outputs=options.outputs, secret=options.secret, volume=options.volume)
    is_shipped = bool(options.code or options.function)
    if not hosts and (is_shipped or any(inputs)):
        raise InputError(
            f"this {job['kind']} has no pod template to take your code, Secrets or volumes: put the code "
            "into its image, and set the rest in the template"
        )
    if is_shipped:
        annotations_of(job)[labels.CODE_SECRETS] = ""  # until it is sent
    if is_shipped or options.outputs:
        # A command that is told of the folder may need the image's own working directory for its code.
        works_in_it = is_shipped or not _TRIAL_DIR.search(str(job))
        pods.give_folder(job, hosts, search, options.outputs, works_in_it=works_in_it)
        for _, container in hosts:
            script = script_of(words_of(container))
            if options.function:
                set_variable(container, FILE_VARIABLE, f"{folder.PATH}/{SHIPPED_PICKLE}")
            elif works_in_it and not is_shipped and script and not script.startswith("/"):
                raise InputError(
                    f"--outputs runs each Trial in a new folder, where there is no {script}: add --code . to "
                    "send it there, or give its absolute path in the image"
                )
    pods.give_inputs(hosts, inputs)
    pods.give_shared_memory(hosts)
    pods.restrict(hosts, site, has_outputs=bool(options.outputs))


def _fill_in_trial_words(job: Json, values: dict[str, str]) -> None:
    """Replaces `{trial.name}` and the like in all commands, args and variables."""

    def filled(word: Any) -> Any:
        return (
            _TRIAL_WORD.sub(lambda found: _value_of(found[1], values), word)
            if isinstance(word, str)
            else word
        )

    for holder in fields.mappings_in(job):
        holder |= {
            key: list(map(filled, holder[key]))
            for key in ("command", "args")
            if isinstance(holder.get(key), list)
        }
        for variable in fields.find_all(holder, "env.*"):
            if isinstance(variable, dict) and "value" in variable:
                variable["value"] = filled(variable["value"])


def _value_of(name: str, values: dict[str, str]) -> str:
    if name not in values:
        raise InputError(
            f"there is no {{trial.{name}}}: write {{trial.name}}, {{trial.dir}} or {{trial.port}}"
        )
    return values[name]


def _plain_job(*, is_local: bool) -> Json:
    pod: Json = {"restartPolicy": "Never", "containers": [{"name": "training", "image": "none"}]}
    if not is_local:  # as process 1, a script would ignore a stop, and train on until it is killed
        pod["shareProcessNamespace"] = True
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 0, "template": {"spec": pod}}}


def _read_template(file: str) -> Json:
    """The file's one job, less its name and whatever else a server has added."""
    try:
        objects = [each.value for each in sources_in(file, load_documents(read_file(file)))]
        if len(objects) != 1:
            raise DocumentError(None, f"holds {len(objects)} objects: keep only the job")
        kind = kind_of(msgspec.json.encode(objects[0]), "the job")
    except (DocumentError, InvalidSpecError) as error:
        raise ClientError(f"--template {quoted(file)}: {error}") from None
    if kind.group_kind in (TRIAL.group_kind, EXPERIMENT.group_kind):
        raise ClientError(f"--template {quoted(file)} must be a job. Give this {kind.kind} to kubectl apply")
    job: Json = objects[0]
    job.pop("status", None)
    given = job.pop("metadata", None)
    kept = {
        key: given[key] for key in ("labels", "annotations") if isinstance(given, dict) and given.get(key)
    }
    return {"apiVersion": kind.api_version, "kind": kind.kind} | ({"metadata": kept} if kept else {}) | job


def _take_ranges(job: Json, parameters: Parameters) -> None:
    """Replaces the ranges in the command, the args and the env of the template's own containers."""
    for holder in fields.mappings_in(job):
        before: list[str] = []
        for key in ("command", "args"):
            if isinstance(words := holder.get(key), list):
                holder[key] = before = parameters.in_template(list(map(_as_word, words)), before)
        for variable in fields.find_all(holder, "env.*"):
            if isinstance(variable, dict) and variable.get("value") is not None:
                variable["value"] = parameters.in_value(
                    str(variable.get("name")), _as_word(variable["value"]), is_typed=False
                )


def _as_word(value: Any) -> str:
    if value == {"command": None}:  # the marker without quotes
        return COMMAND_MARKER
    if not isinstance(value, str):
        shown = "{" + ",".join(map(str, value)) + "}" if isinstance(value, dict) else str(value)
        raise ClientError(
            f"the template has {shown} without quotes, so YAML does not read it as text: quote it"
        )
    return value


def _replace_markers(job: Json, words: list[str], parameters: Parameters, trial_dir: str) -> list[Json]:
    """Puts the command wherever the marker stands, and returns the containers that got it."""
    containers = []
    for holder in list(fields.mappings_in(job)):
        if any(COMMAND_MARKER in word for word in words_of(holder)):
            containers.append(holder)
        for key, value in holder.items():
            if isinstance(value, str):
                holder[key] = _with_shell_text(value, words, parameters, trial_dir)
            elif isinstance(value, list) and all(isinstance(item, str) for item in value):
                parts = (
                    words
                    if item == COMMAND_MARKER
                    else [_with_shell_text(item, words, parameters, trial_dir)]
                    for item in value
                )
                holder[key] = [word for part in parts for word in part]
    return containers


def _with_shell_text(text: str, words: list[str], parameters: Parameters, trial_dir: str) -> str:
    """Replaces the marker in a longer text, such as a RayJob's entrypoint, by the quoted command."""
    if COMMAND_MARKER not in text:
        return text
    for choice in fields.find_all(list(parameters.by_name.values()), "*.feasibleSpace.list.*"):
        if "'" in choice:
            raise InputError(f"the choice {choice} has a quote, which the template's shell would act on")
    for placeholder in placeholders_in(" ".join(words)):
        if placeholder.shapes_arguments:
            raise InputError(
                f"the template has the command within one text, where {placeholder.name} cannot be split or "
                "left out: give it one word for each choice, as in '{--amp,--no-amp}' or --flag=RANGE"
            )
    # A word with braces stands in single quotes, which a variable must leave.
    in_shell = {"name": f"'\"${labels.TRIAL_NAME_VARIABLE}\"'", "dir": trial_dir, "port": DEFAULT_PORT}
    command = _TRIAL_WORD.sub(lambda found: _value_of(found[1], in_shell), shlex.join(words))
    return text.replace(COMMAND_MARKER, command)


def _replace_commands(containers: list[Json], words: list[str], profile: Profile) -> None:
    """Replaces each container's command, for a template with no marker. Refuses if their commands differ."""
    if len({tuple(words_of(each)) for each in containers}) != 1 or profile.job_name_label:
        raise InputError(
            f'it is not clear where the command goes: write "{COMMAND_MARKER}" at that place in the template'
        )
    for container in containers:
        container.pop("args", None)
        container["command"] = list(words)


def _apply_options(container: Json, options: TuneOptions, gpus: float) -> None:
    if options.image:
        container["image"] = options.image
    wanted = {
        "cpu": options.cpus,
        "memory": options.memory,
        "nvidia.com/gpu": f"{gpus:.0f}".lstrip("0"),
    }
    for name, amount in wanted.items():
        if not amount:
            continue
        _check_quantity(name, amount)
        # CPU gets no limit, which would only throttle a training on a node that has cores to spare.
        has_limit = name != "cpu" or any(fields.find_all(container, "resources.limits.cpu"))
        for part in ("requests", "limits") if has_limit else ("requests",):
            if (amounts := fields.ensure_map(container, f"resources.{part}")) is not None:
                amounts[name] = amount
    if "PYTHONUNBUFFERED" not in fields.find_all(container, "env.*.name"):
        # Otherwise Python holds its output back, and no value shows until the training has ended.
        fields.extend(container, "env", {"name": "PYTHONUNBUFFERED", "value": "1"})


def _check_quantity(name: str, amount: str) -> None:
    found = _QUANTITY.fullmatch(amount)
    if name == "memory" and not (found and found[3] not in (None, "m")):
        raise InputError(f"--memory {quoted(amount)} needs one of Kubernetes' units, as in 512Mi or 16Gi")
    if name == "cpu" and not (found and found[3] in (None, "m")):
        raise InputError(f"--cpus {quoted(amount)} must be a number of cores, such as 4, 0.5 or 500m")
