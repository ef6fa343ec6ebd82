"""The options of `tune`, under the names that the command and the Python API share."""

from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from watcher.api.text import quoted
from watcher.client.errors import ClientError, InputError
from watcher.client.metric_options import MetricOptions
from watcher.workspace.creation import LaunchError, devices_for
from watcher.workspace.folder import DEFAULT_RUNS
from watcher.workspace.launch import Options

if TYPE_CHECKING:
    from watcher.client.tune.function import Function

_FOR_CLUSTERS = ("image", "cpus", "memory", "queue", "code", "outputs", "secret", "volume")


class TuneOptions(NamedTuple):
    metrics: MetricOptions
    metrics_from: str | None = None
    goal: float | None = None
    trials: int | None = None
    trainings: int | None = None
    parallel: int | None = None
    max_time: int | None = None  # this and the next two are seconds
    max_compute: int | None = None
    max_trial_time: int | None = None
    no_early_stopping: bool = False
    algorithm: str | None = None
    algorithm_setting: tuple[str, ...] = ()  # this and the next are NAME=VALUE
    baseline: tuple[str, ...] = ()
    seed: int | None = None
    only_if: tuple[tuple[str, str], ...] = ()  # NAME, and PARENT=A,B
    set_in: tuple[tuple[str, str], ...] = ()  # FILE, and KEY=RANGE
    warm_start: tuple[str, ...] = ()
    template: str | None = None  # a file
    image: str | None = None
    gpus: float | None = None
    cpus: str | None = None
    memory: str | None = None
    queue: str | None = None
    code: str | None = None  # a folder
    outputs: str | None = None  # a claim
    env: tuple[str, ...] = ()  # NAME=VALUE
    secret: tuple[str, ...] = ()
    volume: tuple[str, ...] = ()  # CLAIM:PATH
    dir: Path | None = None
    share: tuple[Path, ...] = ()
    in_place: bool = False
    replace: bool = False
    continue_: bool = False
    function: "Function | None" = None  # from the Python API; the command then only runs it

    def pickled(self, is_local: bool) -> bytes:
        if not self.function:
            return b""
        return self.function.pickled_for(self.metrics.objective(), is_local=is_local, code=self.code)

    def check(self, command: list[str], is_local: bool) -> None:
        """Refuses options that cannot go together."""
        for key in ("trials", "trainings", "parallel", "max_time", "max_compute", "max_trial_time"):
            if (amount := getattr(self, key)) is not None and not (isinstance(amount, int) and amount > 0):
                raise InputError(f"{key} must be a whole number above 0")
        if self.metrics.result not in (None, "best", "last"):
            raise InputError('result must be "best" or "last"')
        if (self.gpus or 0) < 0:
            raise InputError("gpus must not be negative")
        if self.function and (self.metrics_from or self.metrics.lines or self.metrics.filters):
            raise InputError(
                "a function returns or yields its metrics: leave out metrics_from, lines and filter"
            )
        if not is_local and (self.dir or self.share or self.in_place):
            raise InputError("--dir, --share and --in-place are for Trials on this machine: add --local")
        if not command and not self.template:
            raise InputError("give a NAME for the search, and after -- the command to tune")
        if self.gpus and self.gpus % 1 and not (is_local and self.gpus < 1):
            raise InputError("--gpus must be a whole number or, with --local, a share below 1")
        for_clusters = [f"--{key}" for key in _FOR_CLUSTERS if getattr(self, key)]
        if is_local and for_clusters:
            raise InputError(
                f"--local runs the command as a plain process, so it cannot heed {' or '.join(for_clusters)}"
            )
        if self.set_in and (self.in_place or not (is_local or self.code)):
            raise InputError(
                "--set-in needs a folder for each Trial: use --code, or --local without --in-place"
            )
        if self.code and not Path(self.code).expanduser().is_dir():
            raise InputError(f"--code {quoted(self.code)} is no folder: name the one that has your script")
        if self.continue_ and self.replace:
            raise InputError("--continue cannot go with --replace: leave one out")
        if not (is_local or self.image or self.template):
            if "--local" in command:
                raise InputError("move --local before the --, since all after that is your command")
            raise InputError(
                "say where the command runs: --local for this machine, or --image IMAGE for your cluster"
            )

    def for_this_machine(self) -> Options:
        here, paths = Path.cwd(), [each.expanduser().resolve() for each in self.share]
        if any(map(here.is_relative_to, paths)):
            raise InputError("--share must not hold the current folder: to share all of that, use --in-place")
        folder = (self.dir or Path(DEFAULT_RUNS)).expanduser().resolve()
        return Options(str(here), str(folder), self.in_place, list(map(str, paths)), self.gpus or 0)


def trials_that_fit(gpus: float) -> int:
    try:
        count = len(devices_for(gpus))
    except LaunchError as error:
        raise ClientError(str(error)) from None
    return count * int(1 / Fraction(str(gpus))) if gpus < 1 else count // int(gpus)
