"""`trial-watcher status`: how far things are, and what they wait for."""

import click

from watcher.cli.common import all_namespaces_option, cluster_options, connect, output_option, print_data
from watcher.cli.completion import complete_name


@click.command("status")
@click.argument("name", required=False, shell_complete=complete_name)
@click.option(
    "--watch", "-w", is_flag=True, help="Follow NAME to its end. Exits with 3 if it did not succeed."
)
@cluster_options
@all_namespaces_option
@output_option
def command(
    name: str | None,
    watch: bool,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    all_namespaces: bool,
    output: str | None,
) -> None:
    """Show progress, best Trials and what the rest wait for.

    NAME is an Experiment or else a Trial; trial/NAME picks the Trial. With no NAME, lists the Experiments
    and the Trials that belong to none.
    """
    if watch and name is None:
        raise click.UsageError("--watch needs the NAME of an Experiment or a Trial")
    if all_namespaces and name is not None:
        raise click.UsageError("a NAME is looked up in one namespace: use -n instead of -A")

    from watcher.cli import lookup
    from watcher.cli.common import console
    from watcher.cli.status import following, views
    from watcher.cli.status.gathering import Gatherer

    cluster = connect(kubeconfig, context, namespace)
    gatherer = Gatherer(cluster)
    if name is None:
        result = gatherer.overview("" if all_namespaces else cluster.namespace)
        if not result["items"] and not output:
            where = "the cluster" if all_namespaces else f"namespace {cluster.namespace}"
            click.echo(f"There are no Experiments or Trials in {where}.", err=True)
            return
        view = views.overview(result, all_namespaces)
    else:
        found = lookup.find(cluster, name)
        if watch:
            raise SystemExit(following.follow(cluster, gatherer, found, output))
        result = gatherer.details(found)
        view = views.details(result)
    if output:
        print_data(result, output)
    else:
        console().print(view)
