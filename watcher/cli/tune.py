"""`trial-watcher tune`: from a command with ranges in it to its best values."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from watcher.api.errors import InvalidSpecError
from watcher.cli.common import F, cluster_options, command_line
from watcher.cli.metric_options import metric_options
from watcher.cli.output import print_data, say
from watcher.client.errors import NameTakenError
from watcher.client.session import Session

if TYPE_CHECKING:
    from watcher.client.metric_options import MetricOptions

_COUNT = click.IntRange(1, 1_000_000)
_GROUPS = {
    "A first search": "--maximize --minimize --local --trainings --parallel --gpus",
    "Start from what you know": "--baseline --continue --warm-start --replace",
    "Parameters": "--set-in --only-if",
    "Metrics": "--metric --result --metrics-from --lines --filter --step",
    "Budgets": "--trials --goal --max-time --max-compute --max-trial-time --no-early-stopping",
    "Algorithm": "--algorithm --algorithm-setting --seed",
    "Folders on this machine": "--dir --share --in-place",
    "On a cluster": "--image --code --outputs --volume --secret --env --cpus --memory --queue --template "
    "--namespace --context --kubeconfig",
    "Other": "--dry-run --detach --help",
}


def _seconds(context: click.Context, parameter: click.Parameter, value: str | None) -> int | None:
    from watcher.config.loading import parse_duration

    try:
        seconds = None if value is None else math.ceil(parse_duration(value, parameter.opts[0]))
    except InvalidSpecError as error:
        raise click.UsageError(str(error)) from None
    if seconds == 0:
        raise click.BadParameter("must be longer than 0 s")
    return seconds


def _finite(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("must be a finite number")
    return value


def _duration_option(name: str, help: str) -> Callable[[F], F]:
    return click.option(name, metavar="DURATION", callback=_seconds, help=help)


class _Tune(click.Command):
    """The `tune` command, with its options in groups, and clearer errors for a forgotten NAME or `--`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {
            flag: record
            for each in self.get_params(ctx)
            if (record := each.get_help_record(ctx))
            for flag in each.opts
        }
        for heading, flags in _GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([records[flag] for flag in flags.split()], col_max=22)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, list(args))
        except click.NoSuchOption as error:
            hint = "" if "--" in args else " Write -- before the command that you tune."
            raise click.UsageError(error.format_message() + hint, ctx) from None
        if "--" not in args or ctx.resilient_parsing:
            return rest
        words, after = list(ctx.params["words"] or ()), len(args) - args.index("--") - 1
        if len(words) < after:
            raise click.UsageError("give the search a NAME, as in `tune digits`", ctx)
        if len(words) > after and "=" in words[0]:
            raise click.UsageError(
                f"{words[0]} belongs to no option: repeat the option before each NAME=VALUE", ctx
            )
        return rest


@click.command("tune", cls=_Tune)
@click.argument("name")
@click.argument("words", metavar="-- COMMAND...", nargs=-1)
@metric_options
@click.option("--goal", type=float, callback=_finite, help="End once a result is this good.")
@click.option(
    "--trainings",
    type=_COUNT,
    metavar="N",
    help="Use the compute of N full trainings. Default: 20, unless you give another budget.",
)
@click.option("--trials", type=_COUNT, metavar="N", help="End after N Trials, stopped early or not.")
@click.option(
    "--parallel",
    type=_COUNT,
    metavar="N",
    help="How many Trials run at once. Default: 3, or what fits the local GPUs.",
)
@_duration_option("--max-time", "End the search after this long, such as 2h.")
@_duration_option("--max-compute", "End the search once the Trials' times add up to this.")
@_duration_option("--max-trial-time", "Stop each Trial after this long, and keep its result.")
@click.option("--no-early-stopping", is_flag=True, help="Run every Trial to its end.")
@click.option(
    "--baseline", metavar="NAME=VALUE", multiple=True, help="Today's value. It runs first, for comparison."
)
@click.option(
    "--continue", "continue_", is_flag=True, help="Go on with this search, also under wider ranges."
)
@click.option(
    "--warm-start",
    metavar="NAME|FILE",
    multiple=True,
    help="Learn from this earlier search, or its JSON export.",
)
@click.option(
    "--set-in",
    nargs=2,
    metavar="FILE KEY=RANGE",
    multiple=True,
    help="Tune a key of a YAML, JSON or TOML file.",
)
@click.option(
    "--only-if",
    nargs=2,
    metavar="NAME PARENT=A,B",
    multiple=True,
    help="Pass NAME only under these values of PARENT.",
)
@click.option(
    "--metrics-from", metavar="PATH", help="Read a log, JSON lines, a CSV file or a TensorBoard folder."
)
@click.option("--algorithm", metavar="NAME", help="Such as random, grid or tpe. Default: auto.")
@click.option(
    "--algorithm-setting",
    metavar="NAME=VALUE",
    multiple=True,
    help="A setting of that algorithm.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="The seed of the search, not of the script.",
)
@click.option("--image", help="The container image, with Python and your libraries.")
@click.option("--code", metavar="DIR", help="Send this folder, less what git ignores, and run in it.")
@click.option("--outputs", metavar="CLAIM", help="Keep each Trial's files on this PersistentVolumeClaim.")
@click.option(
    "--volume", metavar="CLAIM:PATH", multiple=True, help="Mount a claim, as for data. Add :ro to only read."
)
@click.option("--secret", metavar="NAME", multiple=True, help="Make this Secret's keys variables.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="Set a variable.")
@click.option(
    "--gpus",
    type=click.FloatRange(0, 1024),
    callback=_finite,
    metavar="N",
    help="NVIDIA GPUs for each Trial. With --local, 0.5 lets two share one.",
)
@click.option("--cpus", metavar="N", help="Cores for each container.")
@click.option("--memory", metavar="SIZE", help="Memory for each container, such as 16Gi.")
@click.option("--queue", metavar="NAME", help="The Kueue LocalQueue for the jobs.")
@click.option(
    "--template", type=click.Path(allow_dash=True), metavar="FILE", help="A job of any kind to run."
)
@click.option(
    "--dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds local Trials' folders. Default: trial-runs.",
)
@click.option(
    "--share",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A path that all local Trials write together.",
)
@click.option("--in-place", is_flag=True, help="Run local Trials in the current folder itself.")
@click.option("--dry-run", is_flag=True, help="Print the Experiment as YAML, and create nothing.")
@click.option("--detach", "-d", is_flag=True, help="Create the Experiment, and do not wait for it.")
@click.option("--replace", is_flag=True, help="Delete an Experiment of this name first, with its results.")
@cluster_options
def command(
    name: str,
    words: tuple[str, ...],
    dry_run: bool,
    detach: bool,
    metric_options: "MetricOptions",
    session: Session,
    **given: Any,
) -> None:
    """Search for the best values of a command's arguments.

    \b
    Write each argument that you want tuned as a range, in quotes:
      trial-watcher tune digits --maximize val_acc --trainings 30 --local -- \\
        python train.py --lr '{1e-4..1e-1:log}' --hidden '{8..128}' --optimizer '{adam,sgd}'

    The command must print its metric, as in `val_acc: 0.93`, at best after each epoch.
    """
    from watcher.client.tune.options import TuneOptions

    options = TuneOptions(metric_options, **given)
    if dry_run:
        if options.continue_:
            raise click.UsageError("--continue cannot go with --dry-run: leave one out")
        manifest = session.draft(name, list(words), options, is_dry_run=True)
        manifest["metadata"] |= {"namespace": session.where.namespace} if session.where.namespace else {}
        print_data(manifest, "yaml")
        say(f"To run it: {command_line(session.where, 'apply', 'FILE')}")
        return
    try:
        started = session.tune(name, list(words), options)
    except NameTakenError:
        raise click.ClickException(
            f"Experiment {name} exists. Add --continue to go on with it and keep its results, or --replace "
            "to delete them, or choose another name.\n"
            f"To follow it: {command_line(session.where, 'status', name, '--watch')}"
        ) from None

    from watcher.cli.status import live

    live.follow_search(session, started, detach)
