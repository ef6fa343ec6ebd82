"""`trial-watcher local`: a cluster on this machine, until Ctrl-C."""

import shlex
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import click


@click.command("local")
@click.option(
    "--dir",
    "directory",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds the cluster's data and its kubeconfig.",
)
@click.option("--no-controller", is_flag=True, help="Start the cluster only, to run the service yourself.")
def command(directory: Path, no_controller: bool) -> None:
    """Run a local cluster with our CRDs until Ctrl-C."""
    from watcher.local import NO_ISOLATION_WARNING
    from watcher.local.cluster import LocalCluster
    from watcher.local.controller import Controller
    from watcher.local.errors import LocalClusterError

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(NO_ISOLATION_WARNING, err=True)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            cluster = stack.enter_context(LocalCluster(directory))
            cluster.install_crds()
            click.echo(f"export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}")
            click.echo(f"kubectl is {cluster.kubectl}", err=True)
            controller = None if no_controller else Controller(cluster)
            if controller:
                click.echo(f"The service serves {controller.url}/metrics", err=True)
                click.echo(
                    f"Its config is {controller.config_file}, its log {controller.process.log_file}", err=True
                )
            click.echo("Ready. Ctrl-C stops it.", err=True)
            while True:
                cluster.check()
                time.sleep(1)
    except LocalClusterError as error:
        raise click.ClickException(str(error)) from None
