"""`trial-watcher kinds`: which job kinds can run, and what each lacks."""

from pathlib import Path

import click

from watcher.api.meta import DNS_LABEL, DNS_SUBDOMAIN, Key
from watcher.cli.common import all_namespaces_option, cluster_options, connect, output_option, print_data


def _account(context: click.Context, parameter: click.Parameter, value: str) -> Key:
    namespace, _, name = value.partition("/")
    if not DNS_LABEL.fullmatch(namespace) or not DNS_SUBDOMAIN.fullmatch(name):
        raise click.BadParameter("must be NAMESPACE/NAME in lower case, such as my-team/trial-watcher")
    return namespace, name


@click.command("kinds")
@click.option("--rbac", metavar="KIND", help="Print the ClusterRole that lets the service run this kind.")
@click.option("--suggest", metavar="KIND", help="Print a config entry and the ClusterRole for this kind.")
@click.option(
    "--from",
    "files",
    metavar="FILE",
    multiple=True,
    type=click.Path(allow_dash=True),
    help="For --suggest: the kind's CRD, its finished jobs or their pods. May be repeated.",
)
@click.option(
    "--config", type=click.Path(path_type=Path), help="The service's config. Default: its ConfigMap."
)
@click.option(
    "--service-account",
    metavar="NS/NAME",
    default="trial-watcher/trial-watcher",
    show_default=True,
    callback=_account,
    help="The service's account, beside which its ConfigMap is.",
)
@cluster_options
@all_namespaces_option
@output_option
def command(
    rbac: str | None,
    suggest: str | None,
    files: tuple[str, ...],
    config: Path | None,
    service_account: Key,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    all_namespaces: bool,
    output: str | None,
) -> None:
    """List the job kinds, and what each lacks to run.

    Rights and Trials are those of one namespace, or with -A of the whole cluster.
    """
    if suggest is not None and rbac is not None:
        raise click.UsageError("--suggest prints the ClusterRole too: leave out --rbac")
    if files and suggest is None:
        raise click.UsageError("--from needs --suggest KIND")

    from watcher.cli.kinds import role, survey

    if suggest is not None:
        from watcher.cli.kinds.suggest import evidence, printing

        found = evidence.gather(
            suggest, files, lambda: connect(kubeconfig, context, namespace), all_namespaces
        )
        printing.show(found, output)
        return
    if rbac is not None:
        print_data(role.role_for(rbac, lambda: connect(kubeconfig, context, namespace)), output or "yaml")
        return
    cluster = connect(kubeconfig, context, namespace)
    result = survey.survey(cluster, "" if all_namespaces else cluster.namespace, service_account, config)
    if output:
        print_data(result, output)
    else:
        survey.show(result)
