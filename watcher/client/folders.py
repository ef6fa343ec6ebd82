"""Local Trials' folders as the commands use them: their logs, their size, and advice on what they hold."""

import filecmp
import os
import re
import shlex
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from watcher.api import fields
from watcher.api.experiment import Experiment
from watcher.api.model import decode
from watcher.api.reasons import State
from watcher.api.text import shorten
from watcher.api.trial import Trial
from watcher.api.view import TrialView
from watcher.client.wording import size_in_words
from watcher.search.indexes.twins import Twins
from watcher.workspace.folder import LOG, RESULT, WORK, TrialFolder, files_in, remove
from watcher.workspace.views import CHECKPOINTS

_LARGE_BYTES = 8 * 2**20
_TRIALS_LOOKED_AT = 3
_MOST_NAMED = 3
_MOST_LISTED = 200
_CHECKPOINT_NAME = re.compile(r"(?i)(?:checkpoint|ckpt|model|last|best)(?!s$|.*\.(?:py|ya?ml)$)")
_MOST_ENTRIES = 1000  # that are looked at in one of the user's folders


def folder_of(trial: Trial) -> TrialFolder | None:
    """None unless the Trial has a folder on this machine."""
    return folder if trial.folder and (folder := TrialFolder(Path(trial.folder))).exists else None


def why_folder_is_gone(path: str | None) -> str:
    """A sentence if a folder that Trials have used is not there, as after a move of the project."""
    is_gone = path and not Path(path).exists()
    return (
        f"The folder {path} is gone. If you have moved the project, look in its new place." if is_gone else ""
    )


def log_of(trial: Trial) -> Path | None:
    folder = folder_of(trial)
    return folder.path / LOG if folder and (folder.path / LOG).is_file() else None


class Listing(NamedTuple):
    first: list[tuple[str, int]]  # each file's path within the folder, and its size
    has_more: bool


def listing_of(trial: Trial) -> Listing | None:
    """None unless the Trial has a folder on this machine."""
    if (folder := folder_of(trial)) is None or not folder.path.exists():
        return None
    top = folder.path.resolve()  # while the script runs, the folder is a link
    found = sorted(islice(files_in(top), _MOST_LISTED + 1))
    first = [(shorten(str(file.relative_to(top)), 300), size) for file, size in found[:_MOST_LISTED]]
    return Listing(first, len(found) > _MOST_LISTED)


def read_file_log(path: Path, tail: int | None) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, 2**16), b"") if tail is None else deque(file, tail)


def size_of(trials: list[Trial]) -> int:
    parts = (part for folder in filter(None, map(folder_of, trials)) for part in folder.parts())
    return sum(size for part in parts for _, size in files_in(part))


def remove_folders(trials: list[Trial]) -> None:
    """Also removes the search's own folder, if that leaves it empty."""
    folders = list(filter(None, map(folder_of, trials)))
    for folder in folders:
        folder.remove()
    for search in {folder.path.parent for folder in folders}:
        with suppress(OSError):
            (search / WORK).rmdir()
            if [each.name for each in search.iterdir()] == [".gitignore"]:
                remove(search)


def advice(experiment: Experiment, views: list[TrialView]) -> list[str]:
    """Warnings on what the first Trials have written."""
    done = (view.stored for view in views if view.outcome == State.SUCCEEDED)
    first = tuple(islice((each.path for each in map(folder_of, done) if each), _TRIALS_LOOKED_AT))
    if not first:
        return []
    found = [_about_downloads(first), _about_checkpoints(experiment, views)]
    if experiment.spec.counts_trials and not experiment.status.ending:
        found.append(
            _about_the_disk(first, experiment.expected_trials - sum(bool(view.outcome) for view in views))
        )
    return list(filter(None, found))


@lru_cache(maxsize=64)
def _written_in(folder: Path) -> dict[Path, int]:
    found = ((file.relative_to(folder), size) for file, size in files_in(folder))
    return {name: size for name, size in found if str(name) != RESULT}


@lru_cache(maxsize=16)
def _about_downloads(folders: tuple[Path, ...]) -> str:
    first, *others = folders
    large = (name for name, size in _written_in(first).items() if size >= _LARGE_BYTES and others)
    same = [name for name in large if all(_are_equal(first / name, each / name) for each in others)]
    if not same:
        return ""
    size = size_in_words(sum(_written_in(first)[name] for name in same))
    places = sorted({str(name.parent if name.parent.name else name) for name in same})[:_MOST_NAMED]
    options = shlex.join(word for place in places for word in ("--share", place))
    return (
        f"Each Trial has written the same {size}, such as {same[0]}. If the script downloads that, run it "
        f"once by hand before `tune`, or add {options}."
    )


def _are_equal(one: Path, other: Path) -> bool:
    try:
        return filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False


def _about_the_disk(folders: tuple[Path, ...], trials_left: int) -> str:
    each = sum(sum(_written_in(folder).values()) for folder in folders) // len(folders)
    with suppress(OSError):
        if each * trials_left > (free := shutil.disk_usage(folders[0]).free):
            return (
                f"A Trial's folder takes {size_in_words(each)}, so the {trials_left} to come will outgrow "
                f"the {size_in_words(free)} that are free in {folders[0].parent}. Make room, as by removing "
                "the folders of poor Trials."
            )
    return ""


def _about_checkpoints(experiment: Experiment, views: list[TrialView]) -> str:
    """If Trials give the same curve, names the user's own checkpoints in the folders that they write to."""
    twins, template = Twins(), experiment.spec.trial_template
    for view in views:
        twins.add(view)
    folder = next((folder_of(view.stored) for view in views if view.name in twins.names), None)
    if folder is None or template is None:
        return ""
    directory = next(
        (each for each in fields.mappings_in(decode(template.trial_spec, Any)) if "workingDir" in each), {}
    )
    tops = {
        name.parts[0] if name.parent.name else "." for name in _written_in(folder.path) if str(name) != LOG
    }
    old = sorted(
        found for top in tops for found in _checkpoints_in(Path(directory.get("workingDir", "")), top)
    )
    if not old:
        return ""
    named = ", ".join(old[:_MOST_NAMED]) + " and more" * (len(old) > _MOST_NAMED)
    return (
        f"The Trials may all go on from {named}, which an earlier run has left in a folder that they write "
        "to. Move that away, and run `tune` again."
    )


def _checkpoints_in(directory: Path, top: str) -> Iterator[str]:
    for folder, subfolders, names in islice(os.walk(directory / top), _MOST_ENTRIES if top != "." else 1):
        for name in (*subfolders, *names):
            if name.endswith(CHECKPOINTS) or _CHECKPOINT_NAME.match(name):
                yield os.path.relpath(Path(folder, name), directory)
                subfolders[:] = [each for each in subfolders if each != name]
