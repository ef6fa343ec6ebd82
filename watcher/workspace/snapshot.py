"""Copies a project's code, configs and other small files. Data stays where it is, and is not even listed."""

import glob
import hashlib
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from watcher.workspace.folder import DEFAULT_RUNS, WORK

_SOURCE = (
    ".py",
    ".pyx",
    ".sh",
    ".bash",
    ".R",
    ".r",
    ".jl",
    ".lua",
    ".ipynb",
    ".c",
    ".cc",
    ".cpp",
    ".cu",
    ".h",
)
_CONFIG = (".yaml", ".yml", ".json", ".jsonnet", ".toml", ".cfg", ".conf", ".ini", ".gin", ".env", ".args")
_LARGEST_SOURCE_BYTES = 16 * 2**20
_LARGEST_OTHER_BYTES = 2**20
_OTHER_BYTES = 32 * 2**20  # of all the copied files that are not source code
# A folder is data if it has this many entries, with those below it, and no source code among them.
_DATA_ENTRIES = 2000
_DATA_ENTRIES_AMONG_DATA = 20  # the same, for a folder whose neighbours have proved to be data
_MOST_SOURCE_FILES = 50_000
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")

# By folder, the names in it. None for a folder with too many to store.
Listing = dict[str, list[str] | None]


class Contents(NamedTuple):
    """What a project holds. The paths are relative to it."""

    listing: Listing
    small_files: list[str]
    environments: list[str]  # virtual environments and the like, which all Trials share


def project_of(directory: Path) -> Path:
    """The git checkout that holds the directory, or else the directory itself."""
    checkouts = (each for each in (directory, *directory.parents[:-1]) if (each / ".git").exists())
    found = next(checkouts, directory)
    return directory if Path.home().resolve().is_relative_to(found) else found


def git_commit(project: Path) -> str:
    try:
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        return subprocess.run(command, cwd=project, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


def survey(project: Path, directory: Path, shared: Collection[Path]) -> Contents:
    """`directory` is where the script runs, and is never taken for data. `shared` paths are skipped."""
    found = _Survey(project, directory, shared).visit(project, _DATA_ENTRIES)
    small, room = [], _OTHER_BYTES
    sizes = {name: size for name in found.files if (size := _size_of(project / name)) is not None}
    for name in sorted(sizes, key=lambda name: (not name.endswith(_CONFIG), sizes[name], name)):
        if name.endswith(_SOURCE):
            small += [name] * (sizes[name] <= _LARGEST_SOURCE_BYTES)
        elif sizes[name] <= min(_LARGEST_OTHER_BYTES, room):
            small.append(name)
            room -= sizes[name]
    return Contents(found.listing, sorted(small), found.environments)


def copy(project: Path, contents: Contents, target: Path) -> None:
    for name in contents.listing:
        (target / name).mkdir(parents=True, exist_ok=True)
    for name in contents.small_files:
        with suppress(FileNotFoundError, PermissionError):  # then the script cannot read it either
            shutil.copy2(project / name, target / name, follow_symlinks=False)


def digest(root: Path, names: Iterable[str], function: bytes = b"") -> str:
    """A hash of the code, the configs and the programs among these files under `root`."""
    total = hashlib.sha256(function)
    for name in names:
        if name.endswith(_SOURCE + _CONFIG) or os.access(root / name, os.X_OK):
            with suppress(OSError):
                data = b"" if (root / name).is_symlink() else (root / name).read_bytes()
                total.update(os.fsencode(name) + b"\0" + hashlib.sha256(data).digest())
    return total.hexdigest()[:12]


def mentions(root: Path, contents: Contents, word: bytes) -> bool:
    """True if the code or a config has the word, in any letter case."""
    for name in contents.small_files:
        with suppress(OSError):
            if name.endswith(_SOURCE + _CONFIG) and word in (root / name).read_bytes().lower():
                return True
    return False


def matching(folder: Path, pattern: str) -> list[str]:
    """The paths in the folder that match. Only `*` and `**` are wildcards."""
    escaped = "*".join(map(glob.escape, pattern.split("*")))
    return glob.glob(escaped, root_dir=folder, recursive=True)  # noqa: PTH207


def holds_no_code(folder: Path) -> bool:
    """True for a virtual environment, for compiled modules, and for the folders of Trials."""
    return _is_environment(folder) or _is_left_out(folder)


def _size_of(path: Path) -> int | None:
    try:
        return path.lstat().st_size
    except OSError:
        return None


class _Found:
    """What is in a folder and below it."""

    def __init__(self) -> None:
        self.listing: Listing = {}
        self.files: list[str] = []
        self.environments: list[str] = []
        self.has_source = False
        self.other_entries = 0


class _Survey:
    def __init__(self, project: Path, directory: Path, shared: Collection[Path]) -> None:
        self._project = project
        self._needed = {directory, *(parent for each in (directory, *shared) for parent in each.parents)}
        self._shared = set(shared)
        self._source_files = 0

    def visit(self, folder: Path, allowance: int) -> _Found:
        """Gives up, with an empty listing, once `allowance` entries have shown the folder to be data."""
        found, own = _Found(), os.path.relpath(folder, self._project)
        is_needed = folder in self._needed or os.path.lexists(folder / "__init__.py")
        with os.scandir(folder) as scan:
            entries = list(islice(scan, allowance + 1))
            found.has_source = any(each.name.endswith(_SOURCE) for each in entries)
            if is_needed or found.has_source:
                entries += scan
        is_crowded = len(entries) > _DATA_ENTRIES
        found.other_entries = sum(not each.name.endswith(_SOURCE) for each in entries)
        subfolders, names = [], []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if is_folder and folder / entry.name not in self._needed and _is_left_out(folder / entry.name):
                continue
            names.append(entry.name)
            if is_folder:
                subfolders.append(folder / entry.name)
            elif self._may_copy(entry, is_crowded) and folder / entry.name not in self._shared:
                found.files.append(os.path.normpath(f"{own}/{entry.name}"))
        for subfolder in sorted(subfolders):
            if found.other_entries > allowance and not (is_needed or found.has_source):
                break
            is_among_data = is_crowded or (found.other_entries > _DATA_ENTRIES and len(subfolders) > 50)
            self._add(found, subfolder, _DATA_ENTRIES_AMONG_DATA if is_among_data else _DATA_ENTRIES)
        if found.other_entries > allowance and not (is_needed or found.has_source):
            found.listing, found.files = {}, []
        else:
            found.listing[own] = None if is_crowded else sorted(names)
        return found

    def _may_copy(self, entry: os.DirEntry[str], is_crowded: bool) -> bool:
        if entry.name.endswith(_SOURCE):
            self._source_files += 1
            return self._source_files <= _MOST_SOURCE_FILES
        # In a crowd, thousands of JSON files are data.
        is_wanted = not is_crowded or (entry.name.endswith(_CONFIG) and not entry.name.endswith(".json"))
        return is_wanted and (entry.is_symlink() or entry.is_file())

    def _add(self, found: _Found, subfolder: Path, allowance: int) -> None:
        if subfolder in self._shared or subfolder.name == ".git":
            return
        if _is_environment(subfolder) and subfolder not in self._needed:
            found.environments.append(os.path.relpath(subfolder, self._project))
            return
        with suppress(OSError):  # it stays in place, like data
            below = self.visit(subfolder, allowance)
            found.listing |= below.listing
            found.files += below.files
            found.environments += below.environments
            found.has_source |= below.has_source
            # One folder of data does not make its parent one, or the configs beside it would be missed.
            found.other_entries += below.other_entries if below.listing else allowance // 10


def _is_environment(folder: Path) -> bool:
    return any(os.path.lexists(folder / sign) for sign in _ENVIRONMENT_SIGNS)


def _is_left_out(folder: Path) -> bool:
    return folder.name in ("__pycache__", DEFAULT_RUNS) or os.path.lexists(folder / WORK)
