"""`status --watch`. It polls, since one view draws on five resources, each with rights of its own."""

import time
from collections.abc import Iterator

import click
from rich.live import Live

from watcher.api.experiment import Experiment
from watcher.api.model import Json
from watcher.api.reasons import State
from watcher.api.trial import Trial
from watcher.cli import lookup
from watcher.cli.cluster import Cluster, ClusterError
from watcher.cli.common import console, print_data
from watcher.cli.status import views
from watcher.cli.status.gathering import Gatherer
from watcher.kube.resource import EXPERIMENTS, TRIALS

_DID_NOT_SUCCEED = 3
_INTERRUPTED = 130
_PAUSE_SECONDS = 1.0
_REST_FACTOR = 4  # a large Experiment is asked for less often
_LONGEST_OUTAGE = 120.0


def follow(cluster: Cluster, gatherer: Gatherer, found: Experiment | Trial, output: str | None) -> int:
    """Shows each change until the end, and returns the exit code."""
    out = console()
    changes = _changes(cluster, gatherer, found)
    try:
        if out.is_terminal and not output:
            with Live(console=out, auto_refresh=False) as live:
                for result in changes:
                    live.update(views.details(result), refresh=True)
        else:
            for result in changes:
                if output == "yaml":
                    click.echo("---")
                if output:
                    print_data(result, output)
                else:
                    out.print(views.details(result), "")
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0 if result["state"] in (State.SUCCEEDED, State.EARLY_STOPPED) else _DID_NOT_SUCCEED


def _changes(cluster: Cluster, gatherer: Gatherer, first: Experiment | Trial) -> Iterator[Json]:
    resource = TRIALS if isinstance(first, Trial) else EXPERIMENTS
    shown, answered = None, time.monotonic()
    while True:
        started = time.monotonic()
        try:
            found = lookup.read(cluster, resource, first.name)
            if found is None or found.uid != first.uid:
                raise ClusterError(f"{resource.kind.kind} {first.name} was deleted before it ended", 404)
            result = gatherer.details(found)
        except ClusterError as error:
            may_pass = error.code in (0, 429) or error.code >= 500
            if not may_pass or started - answered > _LONGEST_OUTAGE:
                raise
            time.sleep(_PAUSE_SECONDS)
            continue
        answered = time.monotonic()
        if result != shown:
            yield (shown := result)
        if _has_ended(found):
            return
        time.sleep(max(_PAUSE_SECONDS, _REST_FACTOR * (answered - started)))


def _has_ended(found: Experiment | Trial) -> bool:
    if isinstance(found, Trial):
        return found.outcome is not None
    # An edit can correct or resume an Experiment, so a failure counts once the service has seen the spec.
    is_stale = 0 < found.status.observed_generation < found.generation
    may_go_on = found.status.ending and (
        found.status.ending.reason == "InvalidSpec" or found.spec.resume_policy != "Never"
    )
    return found.status.ending is not None and not (is_stale and may_go_on)
