"""`trial-watcher best`: an Experiment's best values, for people and for scripts."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from watcher.api.text import shorten
from watcher.cli.common import cluster_options, command_line
from watcher.cli.completion import complete_name
from watcher.cli.output import print_data, say
from watcher.client.session import Session

if TYPE_CHECKING:
    from watcher.client.best import Best


@click.command("best")
@click.argument("experiment", metavar="NAME", shell_complete=complete_name)
@click.option(
    "--output",
    "-o",
    type=click.Choice(["args", "env", "dir", "json", "yaml"]),
    help="Print the values as arguments, as shell variables, the folder, or all for programs.",
)
@click.option(
    "--download",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Bring the best Trial's files into this new folder.",
)
@cluster_options
def command(experiment: str, output: str | None, download: Path | None, session: Session) -> None:
    """Print the best values so far, and their command line."""
    best = session.best(experiment)
    if download:
        session.download(best, download)
    if output is None:
        show(session, best, is_downloaded=bool(download))
    elif output == "args":
        _print_for_shell(shlex.join(best.args))
    elif output == "env":
        _print_for_shell("\n".join(best.variables))
    elif output != "dir":
        from watcher.client.records import best_record

        print_data(best_record(best), output)
    elif download:
        _print_for_shell(str(download))
    elif best.trial.dir is None:
        raise click.ClickException(
            f"the best Trial of {best.study.name} has no folder: those need `tune --local` or --outputs"
        )
    elif best.why_folder_is_gone:
        raise click.ClickException(best.why_folder_is_gone)
    else:
        _print_for_shell(best.trial.dir)


def show(session: Session, best: "Best", *, is_downloaded: bool = False) -> None:
    study, trial = best.study, best.trial
    if (size := len(study.pareto)) > 1:
        say(f"The Pareto front has {size} Trials, which `status` lists. This one is best in {study.metric}.")
    click.echo(shorten(f"Best {study.metric}: {trial.objective_value}, in Trial {trial.name}", 1000))
    rerun = (
        f", or {command_line(session.where, 'rerun', study.name, '--best')}" * best.can_be_rerun_to_its_end
    )
    download = command_line(session.where, "best", study.name, "--download", "DIR")
    for sentence in _about_the_model(best, rerun, f". To get them: {download}" * (not is_downloaded)):
        click.echo(shorten(f"  {sentence}", 4000))
    _print_for_shell(best.command_line)


def _about_the_model(best: "Best", rerun: str, download: str) -> Iterator[str]:
    from watcher.client.wording import values_in_words

    study, trial = best.study, best.trial
    if study.baseline:
        yield study.baseline.summary
    if trial.result_step is not None:
        yield f"At step {trial.result_step}: {values_in_words(trial.result_metrics, trial.closing)}"
    yield from best.doubts
    if trial.dir and trial.stored.workspace.outputs:
        claim, _, path = trial.dir.partition(":")
        yield f"Its files are in {path} on the claim {claim}{download}"
    elif trial.dir:
        yield best.why_folder_is_gone or f"Its files are in {trial.dir}"
    yield from best.before_running(rerun)


def _print_for_shell(text: str) -> None:
    """Prints the text unchanged to a pipe, and without control characters to a terminal.

    A parameter's value could otherwise send escape sequences to the terminal.
    """
    if sys.stdout.isatty():
        text = "\n".join(shorten(line, len(line) + 1) for line in text.split("\n"))
    click.echo(text, color=True)  # so that click strips nothing
