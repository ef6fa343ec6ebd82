"""What goes to a cluster for a search: the files of `--code`, and the function of `watcher.tune`."""

import gzip
import io
import os
from collections.abc import Callable
from pathlib import Path

import cloudpickle
import msgspec

from watcher import function as runner
from watcher.api.collectors import files_of
from watcher.api.model import Json
from watcher.api.objective import MetricsCollector
from watcher.api.text import quoted
from watcher.client.command_line import script_of, unescape, words_of
from watcher.client.errors import ClientError, InputError
from watcher.client.tune.files import containers_in_folder, settings_of
from watcher.client.tune.pods import ClusterOptions
from watcher.client.wording import counted, size_in_words
from watcher.workspace import archive, snapshot
from watcher.workspace.selection import MOST_BYTES, MOST_ENTRIES, Selection, SelectionError

_MOST_PACKED_MIB = 4
_MOST_NAMED = 5
_CROWD = 100  # entries of a folder


class Parcel:
    """Chooses the files for a spec. Raises ClientError."""

    def __init__(self, spec: Json, function: bytes) -> None:
        self._job, self._function = spec["trialTemplate"]["trialSpec"], function
        options = ClusterOptions.of(self._job)
        self.files = files = _selection(spec, options.root, options) if options.root else None
        self._root = files.root if files else Path()
        if files and files.is_too_large:
            raise _too_large(files, f"more than {MOST_ENTRIES:,} files or {MOST_BYTES // 2**20} MiB")

    @property
    def digest(self) -> str:
        """The same hash as a local snapshot of these files has."""
        names = sorted(self.files.sizes) if self.files else []
        return snapshot.digest(self._root, names, runner.code_in(self._function))

    def packed(self, say: Callable[[str], None]) -> bytes:
        """The compressed archive. It says what is in that, and what is not."""
        files, plain = self.files, io.BytesIO()
        try:
            archive.pack(self._root, files.names if files else (), plain, _files_for(self._function))
        except OSError as error:
            raise ClientError(f"--code cannot read a file: {error}") from None
        packed = gzip.compress(plain.getvalue(), mtime=0)
        if len(packed) > _MOST_PACKED_MIB * 2**20:
            size = f"{len(packed) / 2**20:.1f} MiB when compressed, and the limit is {_MOST_PACKED_MIB} MiB"
            if not files or len(self._function) > max(files.sizes.values(), default=0):
                raise InputError(f"the function and what it refers to have {size}: let it load its own data")
            raise _too_large(files, size)
        if files:
            _check_is_complete(files, self._job)
            amount = f"{counted(len(files.sizes), 'file')} of {files.root}"
            say(f"The code is {amount}, and takes {size_in_words(len(packed))}.")
            if files.secrets:
                say(f"Left out, as they may hold secrets: {_listed(files.secrets)}. Use --secret for those.")
            if links := files.broken_links:
                say(f"Warning: what these links lead to is not sent: {_listed(links)}.")
        return packed


def _selection(spec: Json, root: Path, options: ClusterOptions) -> Selection:
    """It leaves out what a volume would hide, and the metrics of earlier runs, which no Trial may add to."""
    skipped = [each.path for each in options.volumes if not each.path.startswith("/")]
    metrics = files_of(msgspec.convert(spec.get("metricsCollectorSpec") or {}, MetricsCollector), "")
    if metrics and metrics.in_trial_folder:
        skipped += snapshot.matching(root, metrics.pattern)
    try:
        return Selection(root, skipped)
    except OSError as error:
        raise ClientError(
            f"--code cannot read {error.filename}: {error.strerror}. Name it in .gitignore"
        ) from None
    except SelectionError as error:
        raise ClientError(f"--code {root}: {error}") from None


def _check_is_complete(files: Selection, job: Json) -> None:
    """The script and the files of `--set-in` must be among the files, or every Trial would fail."""
    for container in containers_in_folder(job):
        script = script_of(list(map(unescape, words_of(container))))
        needed = [each.file for each in settings_of(container)]
        is_users = script and not script.startswith(("/", archive.OWN_FOLDER))
        for name in [*needed, script] if is_users else needed:
            path = (files.root / name).resolve()
            if not path.exists():
                raise InputError(f"there is no file {quoted(name)} in {files.root}, where the Trials run")
            if os.path.relpath(path, files.root) not in files.sizes:
                why = f"it is outside {files.root}, git ignores it, or it has a private key"
                raise InputError(f"--code does not send {quoted(name)}: {why}")


def _files_for(function: bytes) -> dict[str, bytes]:
    """The function, and what runs it. The image has neither this package nor cloudpickle."""
    if not function:
        return {}
    library = sorted(Path(cloudpickle.__file__).parent.glob("*.py"))
    files = {f"{archive.OWN_FOLDER}/cloudpickle/{each.name}": each.read_bytes() for each in library}
    return files | {runner.SHIPPED: Path(runner.__file__).read_bytes(), runner.SHIPPED_PICKLE: function}


def _too_large(files: Selection, amount: str) -> ClientError:
    largest = sorted(files.sizes, key=lambda name: -files.sizes[name])[:_MOST_NAMED]
    named = ", ".join(f"{name} ({size_in_words(files.sizes[name])})" for name in largest)
    name, count = files.fullest_folder
    crowd = f", and {name}/ holds {count:,} or more" * (count > _CROWD)
    return ClientError(
        f"--code {files.root} has {amount}. The largest files are {named}{crowd}. Name data and models in "
        ".gitignore (and `git rm --cached` those that are committed), and give the data through --volume"
    )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )
