"""Makes a launch from the current process: its environment, its project, and the best view of that."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse

from watcher.function import FILE_VARIABLE, code_in
from watcher.workspace import databases, launcher, snapshot, views
from watcher.workspace.folder import DEFAULT_RUNS, WORK, TrialFolder, files_in, remove
from watcher.workspace.gpus import VISIBLE_DEVICES, visible_devices
from watcher.workspace.launch import FUNCTION, Isolation, Launch, Options

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
    *("RAYON_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "LOKY_MAX_CPU_COUNT"),
)
_MLFLOW_STORES = ("mlruns", "mlflow.db")
_HOME_FOLDERS = (".cache", ".config", ".local", ".keras", ".nv", ".triton")
_MOST_COPIED_BYTES, _MOST_COPIED_FILES = 2**30, 20_000


class LaunchError(Exception):
    """No Trial could run. The message gives the cause and the remedy."""


class Created(NamedTuple):
    launch: Launch
    code: str = ""  # the snapshot's hash
    git_commit: str = ""


def create(
    path: Path, options: Options, search: str, program: str, parallel: int, function: bytes = b""
) -> Created:
    """Fills the empty folder `path`. `program` is the command's first word. Raises LaunchError or OSError."""
    directory, environment = Path(options.directory), dict(os.environ) | {"PWD": options.directory}
    if function:
        (path / FUNCTION).write_bytes(function)
        environment[FILE_VARIABLE] = str(path / FUNCTION)
    if not any(name in environment for name in _THREAD_VARIABLES):
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        environment |= dict.fromkeys(_THREAD_VARIABLES, str(max(1, cores // parallel)))
    # A script for a shell finds its Python by itself, and must not find another one later.
    programs = (shutil.which(name) for name in (program, "python", "python3") if "/" not in name[1:])
    needs = [options.directory, *filter(None, programs), *[program] * program.startswith("/")]
    launch = Launch(path, options, environment, list(dict.fromkeys(needs)), devices_for(options.gpus))
    make_search_folder(Path(options.runs, search))
    if options.in_place:
        launch.save()
        return Created(launch, git_commit=snapshot.git_commit(directory))

    project = snapshot.project_of(directory)
    if project == project.parent:
        raise LaunchError("the root folder cannot be a project: change to the script's, or add --in-place")
    contents = snapshot.survey(project, directory, _skipped(launch, project))
    _set_up_mlflow(directory, project, contents)
    shared = [*options.shared, *_mlflow_stores(directory, project, contents)]
    for each in map(Path, shared):
        _create_if_absent(each)
    launch = launch._replace(project=str(project), shared=shared)
    contents = snapshot.survey(project, directory, _skipped(launch, project)) if shared else contents
    snapshot.copy(project, contents, launch.code)
    environments = [*(project / each for each in contents.environments), *_of_the_home(launch, project)]
    launch = launch._replace(
        listing=contents.listing,
        environments=list(map(str, environments)),
        editable=_editable_in(project),
        hidden=_old_metrics(options),
    )
    launch = launch._replace(isolation=_best_isolation(launch, Path(options.runs, search)))
    if launch.isolation == "mirror":
        _check_databases(launch)
    launch.save()
    return Created(
        launch,
        snapshot.digest(launch.code, contents.small_files, code_in(function)),
        snapshot.git_commit(project),
    )


def current_code(launch: Launch, function: bytes = b"") -> str:
    """The hash that a snapshot of the launch's project would have now."""
    project = Path(launch.project)
    contents = snapshot.survey(project, Path(launch.options.directory), _skipped(launch, project))
    return snapshot.digest(project, contents.small_files, code_in(function or launch.function))


def devices_for(gpus: float) -> dict[str, str]:
    devices = visible_devices(os.environ) if gpus else {}
    if gpus > len(devices):
        source = VISIBLE_DEVICES if VISIBLE_DEVICES in os.environ else "nvidia-smi"
        raise LaunchError(f"--gpus {gpus:g} needs more GPUs than the {len(devices)} that {source} lists")
    return devices


def make_search_folder(path: Path) -> None:
    (path / WORK).mkdir(parents=True, exist_ok=True)
    for folder in (path, path.parent)[: 1 + (path.parent.name == DEFAULT_RUNS)]:
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")


def _old_metrics(options: Options) -> list[str]:
    found = snapshot.matching(Path(options.directory), options.metrics)
    paths = (Path(options.directory, each) for each in found)
    return [
        str(each)
        for each in paths
        if each.is_file() and not each.is_relative_to(options.runs) and each.parent == each.parent.resolve()
    ]


def _skipped(launch: Launch, project: Path) -> list[Path]:
    return [*map(Path, (*launch.options.shared, *launch.shared)), *_of_the_home(launch, project)]


def _of_the_home(launch: Launch, project: Path) -> list[Path]:
    """What lies in the project and yet is none of it: the cluster's data, and the home folder's caches."""
    home = Path.home().resolve()
    found = [launch.path.parent.parent, *(each for each in home.glob(".*") if each.is_dir())]
    directory = Path(launch.options.directory)
    return [each for each in found if each.is_relative_to(project) and not directory.is_relative_to(each)]


def _mlflow_stores(directory: Path, project: Path, contents: snapshot.Contents) -> list[str]:
    """Those that exist, or all if the script or a library such as Transformers may use MLflow."""
    is_used = any(_site_packages("mlflow")) or snapshot.mentions(project, contents, b"mlflow")
    return [str(directory / name) for name in _MLFLOW_STORES if is_used or (directory / name).exists()]


def _set_up_mlflow(directory: Path, project: Path, contents: snapshot.Contents) -> None:
    """Lets MLflow make its store once. Trials that did so at the same time would fail."""
    database = directory / "mlflow.db"
    is_set_up = "MLFLOW_TRACKING_URI" in os.environ or (database.is_file() and database.stat().st_size)
    if is_set_up or not any(_site_packages("mlflow")) or any(files_in(directory / "mlruns")):
        return
    if any(snapshot.mentions(project, contents, word) for word in (b"mlflow", b"transformers")):
        python = shutil.which("python") or "python3"
        command = [python, "-c", "import mlflow; mlflow.search_experiments()"]
        subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True)


def _check_databases(launch: Launch) -> None:
    inside = (Path(each) for each in launch.shared if Path(each).is_relative_to(launch.project))
    for path in filter(databases.is_database, inside):
        is_elsewhere = path.stat().st_dev != Path(launch.options.runs).stat().st_dev
        if is_elsewhere or databases.has_write_ahead_log(path):
            why = "is on another disk than the Trials' folders" if is_elsewhere else "has a write-ahead log"
            raise LaunchError(
                f"on this machine, Trials cannot safely share {path.name}, which {why}: move it into a "
                "folder, and --share that"
            )


def _create_if_absent(path: Path) -> None:
    """Only what exists can be shared. SQLite takes an empty file for a new database."""
    if not os.path.lexists(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch() if databases.is_database(path) else path.mkdir()


def _site_packages(pattern: str) -> list[Path]:
    python = shutil.which("python") or shutil.which("python3")
    return list(Path(python).parent.parent.glob(f"lib/python*/site-packages/{pattern}")) if python else []


def _editable_in(project: Path) -> list[str]:
    found = []
    for record in _site_packages("*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, LookupError):
            origin = json.loads(record.read_text())
            source = Path(unquote(urlparse(origin["url"]).path)).resolve()
            if origin["dir_info"]["editable"] and source.is_relative_to(project):
                found.append(str(source / "src" if (source / "src").is_dir() else source))
    return found


def _best_isolation(launch: Launch, search: Path) -> Isolation:
    # An overlay would hide a file system that is mounted within the project.
    if not _has_mounts_within(launch.project) and _works(launch._replace(isolation="overlay"), search):
        return "overlay"
    is_at_home = Path(launch.project).is_relative_to(Path.home().resolve())
    for name in _HOME_FOLDERS * is_at_home:  # under Landlock, a script could not make these
        with suppress(OSError):
            (Path.home() / name).mkdir(exist_ok=True)
    if _runs({"directory": "/", "writable": []}):
        return "mirror"
    _check_that_all_can_be_copied(launch)
    return "copy"


def _has_mounts_within(project: str) -> bool:
    with suppress(OSError):
        for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines():
            point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), line.split(" ")[1])
            if point.startswith(f"{project}/"):
                return True
    return False


def _works(launch: Launch, search: Path) -> bool:
    folder = TrialFolder(search / f".probe-{launch.path.name}")
    plan: launcher.Plan = {"directory": launch.options.directory, "environment": {}}
    try:
        return _runs(views.show(launch, folder, "", launch.path, plan))
    except (OSError, AttributeError):  # only Linux has extended attributes
        return False
    finally:
        for each in (*folder.parts(), launch.path / "top"):
            remove(each)


def _runs(plan: launcher.Plan) -> bool:
    plan = plan | {"command": [sys.executable, "-I", "-S", "-c", ""], "environment": dict(os.environ)}
    with subprocess.Popen(launcher.COMMAND, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdin is not None
        process.stdin.write(json.dumps(plan).encode() + b"\n")
        process.stdin.flush()
        return process.wait() == 0


def _check_that_all_can_be_copied(launch: Launch) -> None:
    project, sizes = Path(launch.project), {}
    for name, known in launch.listing.items():
        for path in (
            (project / name).iterdir() if known is None else (project / name / each for each in known)
        ):
            if os.path.relpath(path, project) not in launch.listing and views.is_private(launch, path):
                below = [size for _, size in islice(files_in(path), _MOST_COPIED_FILES + 1)]
                sizes[path] = below or [path.lstat().st_size]
    if (
        sum(map(sum, sizes.values())) > _MOST_COPIED_BYTES
        or sum(map(len, sizes.values())) > _MOST_COPIED_FILES
    ):
        largest = max(sizes, key=lambda path: sum(sizes[path]) + 2**16 * len(sizes[path]))
        raise LaunchError(
            "this machine can neither mount an overlay nor deny a write, and the project is too large to "
            f"copy for each Trial. If the script only reads it, add --share {os.path.relpath(largest)}"
        )
