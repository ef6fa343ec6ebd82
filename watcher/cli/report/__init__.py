"""`trial-watcher report`: an Experiment as a page to read, or as data for other tools."""

import json
from importlib.util import find_spec
from pathlib import Path

import click

from watcher.cli.common import cluster_options, connect
from watcher.cli.completion import complete_name

_FORMATS = {".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}


@click.command("report")
@click.argument("name", shell_complete=complete_name)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Ends in .html, .csv or .json; or is csv or json, for standard output. Default: NAME.html.",
)
@cluster_options
def command(
    name: str, output: Path | None, kubeconfig: str | None, context: str | None, namespace: str | None
) -> None:
    """Write an Experiment's report, or export its Trials."""
    output = output or Path(f"{name.rpartition('/')[2]}.html")
    to_stdout = str(output) in ("csv", "json")
    chosen = str(output) if to_stdout else _FORMATS.get(output.suffix.lower())
    if chosen is None:
        raise click.BadParameter("must end in .html, .csv or .json, or be csv or json", param_hint="--output")
    if chosen == "html" and not all(map(find_spec, ("plotly", "sklearn"))):
        raise click.ClickException(
            "the page needs the extra `report`; in a checkout: pip install '.[report]'"
        )

    from watcher.api.experiment import Experiment
    from watcher.cli import lookup
    from watcher.cli.report.study import Study
    from watcher.kube.resource import EXPERIMENTS

    cluster = connect(kubeconfig, context, namespace)
    experiment = lookup.find(cluster, name, (EXPERIMENTS,))
    assert isinstance(experiment, Experiment)
    study = Study(experiment, lookup.trials_of(cluster, experiment))
    if chosen == "html":
        from watcher.cli.report.page import page_of

        text = page_of(study)
    else:
        from watcher.cli.report import exports

        text = (
            exports.csv_of(study) if chosen == "csv" else json.dumps(exports.data_of(study), indent=2) + "\n"
        )
    if to_stdout:
        click.echo(text, nl=False)
        return
    # Without a byte order mark, Excel takes a CSV file for Latin-1.
    _save(output, text.encode("utf-8-sig" if chosen == "csv" else "utf-8"))
    click.echo(f"Wrote {output}, with {len(study.trials)} Trials.", err=True)


def _save(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
