"""The options that name a script's files: `--set-in` for parameters, and `--metrics-from` for metrics."""

import os
import posixpath
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from watcher.api import fields, labels
from watcher.api.collectors import EVENTS, FILE
from watcher.api.model import Json
from watcher.api.objective import Collector, FileSystemPath
from watcher.api.text import did_you_mean, quoted
from watcher.client.command_line import escape, unescape
from watcher.client.errors import InputError
from watcher.client.tune.parameters import Parameters
from watcher.experiments.template.placeholders import fill_text, placeholders_in
from watcher.trials.folder import PATH as FOLDER_PATH
from watcher.workspace import config_files
from watcher.workspace.config_files import ConfigFileError, Setting
from watcher.workspace.launch import Options

_MOST_TRIED_CHOICES = 20


def read_set_in(file: str, assignment: str, parameters: Parameters) -> Setting:
    """Checks one `--set-in FILE KEY=RANGE` against the file, and adds its parameter."""
    key, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(
            f"--set-in takes a file and then KEY=RANGE, as in --set-in {file} 'lr={{1e-4..1e-1}}'"
        )
    if not file.endswith(config_files.SUFFIXES):
        raise InputError(f"--set-in {quoted(file)}: the name must end in {', '.join(config_files.SUFFIXES)}")
    path = Path(file).expanduser()
    relative = os.path.relpath(path.parent.resolve() / path.name)
    setting = Setting(relative, key.strip(), parameters.in_value(key.strip(), value.strip(), is_typed=True))
    names = [each.name for each in placeholders_in(setting.value)]
    examples = [
        parameters.by_name[name]["feasibleSpace"].get("list", ["1"])[:_MOST_TRIED_CHOICES]
        for name in names[:2]
    ]
    for values in product(*examples):
        check_setting(
            setting._replace(value=fill_text(setting.value, dict(zip(names, values, strict=False)))), path
        )
    return setting


def check_setting(setting: Setting, path: Path) -> None:
    """Raises InputError unless the file at `path` can take the setting."""
    try:
        content = path.read_bytes()
        if setting.key not in (keys := config_files.keys_in(setting.file, content)):
            inner = [each for each in keys if each.rpartition(".")[2] == setting.key.rpartition(".")[2]]
            hint = did_you_mean(setting.key, inner or keys, cutoff=0)
            raise InputError(f"--set-in: {setting.file} has no key {quoted(setting.key)}{hint}")
        config_files.edited(content, setting)
    except (OSError, ConfigFileError) as error:
        raise InputError(f"--set-in {setting.file}: {getattr(error, 'strerror', None) or error}") from None


def settings_of(container: Json) -> list[Setting]:
    entries = (each for each in fields.find_all(container, "env.*") if isinstance(each, dict))
    return config_files.settings_in(
        {str(each.get("name")): unescape(str(each.get("value"))) for each in entries}
    )


def add_setting(container: Json, setting: Setting) -> None:
    """The setting's value is escaped already, since it may hold placeholders."""
    known = settings_of(container)
    for other in (each for each in known if each.file == setting.file):
        if any(
            f"{one}.".startswith(f"{two}.")
            for one, two in ((setting.key, other.key), (other.key, setting.key))
        ):
            raise InputError(f"--set-in sets {quoted(setting.key)} and {quoted(other.key)}: keep one of them")
    value = escape(str(setting._replace(value=""))) + setting.value
    fields.extend(container, "env", {"name": f"{config_files.VARIABLE}{len(known) + 1}", "value": value})


def metrics_file(given: str, local: Options | None, job: Json) -> tuple[Collector, FileSystemPath]:
    """The collector for `--metrics-from`, by the look of the path."""
    is_local = local is not None
    path = given.removeprefix("{trial.dir}/").replace("{trial.dir}", ".").replace("{trial.name}", "*")
    if is_local and Path(path).is_relative_to(Path.cwd()):
        path = os.path.relpath(path)
    if not is_local:
        path = _in_pod(path, given, job)
    if os.path.normpath(path).split("/")[0] in ("..", "~") or (is_local and path.startswith("/")):
        raise InputError(
            f"--metrics-from {quoted(given)} is outside the current folder, so it is not a Trial's own: let "
            "the script write to a relative path within it"
        )
    if local and local.in_place and not given.startswith("{trial.dir}"):
        raise InputError(
            "under --in-place, all Trials would write the same metrics: write them into {trial.dir}, and "
            "start --metrics-from with that"
        )
    name = posixpath.basename(path)
    is_folder = not posixpath.splitext(name)[1] and not (is_local and Path(path).is_file())
    if not (is_folder or "tfevents" in name or (is_local and Path(path).is_dir())):
        table = "CSV" if name.lower().endswith((".csv", ".tsv")) else ""
        return Collector(FILE), FileSystemPath(posixpath.normpath(path), "File", table)
    if is_local and not find_spec("tensorboard"):
        raise InputError("to read TensorBoard's events, install trial-watcher with the extra `events`")
    folder = posixpath.dirname(path) if "tfevents" in name else path
    return Collector(EVENTS), FileSystemPath(posixpath.normpath(folder), "Directory")


def containers_in_folder(job: Json) -> list[Json]:
    """Those whose working directory is the Trial's folder on a cluster."""
    return [each for each in fields.mappings_in(job) if each.get("workingDir") == FOLDER_PATH]


def _in_pod(path: str, given: str, job: Json) -> str:
    """A relative path is one in the Trial's folder, so the job must have that, and work in it or name it."""
    has_folder = labels.FOLDER_VOLUME in str(job)
    if path.startswith("/"):
        return path.removeprefix(f"{FOLDER_PATH}/") if has_folder else path
    if not (has_folder and (containers_in_folder(job) or given.startswith("{trial.dir}"))):
        raise InputError(
            "on a cluster, --metrics-from needs --code, or an absolute path in a folder that holds no code"
        )
    return path
