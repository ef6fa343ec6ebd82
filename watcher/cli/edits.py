"""`trial-watcher stop`, `suspend`, `resume`, `extend` and `retry`: each makes one edit of a spec."""

from typing import TYPE_CHECKING

import click

from watcher.cli.common import cluster_options, command_line
from watcher.cli.completion import complete_name
from watcher.cli.output import say
from watcher.client.session import Session

if TYPE_CHECKING:
    from watcher.client.edits import Outcome

_either_name = click.argument("name", shell_complete=complete_name)
_experiment_name = click.argument("experiment", metavar="NAME", shell_complete=complete_name)


@click.command()
@_either_name
@cluster_options
def stop(name: str, session: Session) -> None:
    """End an Experiment or a Trial now, and keep its results."""
    _report(session.stop(name))


@click.command()
@_either_name
@cluster_options
def suspend(name: str, session: Session) -> None:
    """Pause an Experiment or a Trial, and free its resources."""
    _report(session.suspend(name))


@click.command()
@_either_name
@cluster_options
def resume(name: str, session: Session) -> None:
    """Go on after suspend, or after the stop of an Experiment."""
    _report_continued(session.resume(name), session)


@click.command()
@_experiment_name
@click.option(
    "--trainings",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="The compute of N more full trainings.",
)
@click.option("--trials", type=click.IntRange(1, 1_000_000), metavar="N", help="N more Trials.")
@cluster_options
def extend(experiment: str, trainings: int | None, trials: int | None, session: Session) -> None:
    """Give an Experiment more budget, also after its end."""
    if bool(trials) == bool(trainings):
        raise click.UsageError("say how much more: give either --trainings or --trials")
    _report_continued(session.extend(experiment, trials, trainings), session)


@click.command()
@_experiment_name
@click.option("--failed", is_flag=True, help="Those that failed or reported no objective.")
@cluster_options
def retry(experiment: str, failed: bool, session: Session) -> None:
    """Run the values of an Experiment's failed Trials again."""
    if not failed:
        raise click.UsageError("say which Trials to retry: add --failed")
    _report_continued(session.retry(experiment), session)


def _report(outcome: "Outcome") -> None:
    click.echo(outcome.edit.summary)
    if not outcome.is_seen:
        say("Warning: the edit is stored, but the controller has not acted on it yet. Check that it runs.")


def _report_continued(outcome: "Outcome", session: Session) -> None:
    _report(outcome)
    if why := outcome.why_still_ended:
        raise click.ClickException(f"the edit is stored, but {outcome.found.name} does not go on: {why}")
    if outcome.edit.fields:
        say(f"To follow it: {command_line(session.where, 'status', outcome.found.name, '--watch')}")
