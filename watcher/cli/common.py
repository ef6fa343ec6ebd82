"""What the commands for people share: kubectl's options, the way to the cluster, and output.

Importing this is cheap. The Kubernetes library and rich are loaded by the functions that need them.
"""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from watcher.api.meta import DNS_LABEL

if TYPE_CHECKING:
    from rich.console import Console

    from watcher.cli.cluster import Cluster

F = TypeVar("F", bound=Callable[..., Any])


def check_namespace(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value and not DNS_LABEL.fullmatch(value):
        raise click.BadParameter(f"{value!r} is not the name of a namespace")
    return value


def kubeconfig_options(command: F) -> F:
    """Adds the arguments `kubeconfig` and `context`."""
    kubeconfig = click.option(
        "--kubeconfig", type=click.Path(), help="Default: KUBECONFIG, else ~/.kube/config, else in-cluster."
    )
    context = click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    return kubeconfig(context(command))


def cluster_options(command: F) -> F:
    """Adds the arguments `kubeconfig`, `context` and `namespace`, for `connect`."""
    namespace = click.option(
        "--namespace", "-n", metavar="NS", callback=check_namespace, help="Default: the context's."
    )
    return kubeconfig_options(namespace(command))


all_namespaces_option = click.option("--all-namespaces", "-A", is_flag=True, help="Look in every namespace.")
output_option = click.option(
    "--output", "-o", type=click.Choice(["json", "yaml"]), help="Print for programs instead of people."
)


def connect(kubeconfig: str | None, context: str | None, namespace: str | None) -> "Cluster":
    from watcher.cli.cluster import Cluster

    return Cluster(kubeconfig, context, namespace)


def print_data(data: Any, output: str) -> None:
    """`output` is json or yaml. Both escape control characters, so they are safe on a terminal."""
    if output == "json":
        click.echo(json.dumps(data, indent=2, allow_nan=False))
    else:
        click.echo(yaml_text(data), nl=False)


def yaml_text(data: Any) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        pass

    def represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
        style = "|" if "\n" in text else None
        if _is_number(text):
            style = '"'  # PyYAML would leave 1e-4 bare, which kubectl reads as a number
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, represent_text)
    return yaml.dump(json.loads(json.dumps(data)), Dumper=Dumper, sort_keys=False, width=1000)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def console(stderr: bool = False) -> "Console":
    """Takes no text for markup, and heeds NO_COLOR. A pipe gets whole lines, for grep."""
    from rich.console import Console

    width = None if Console(stderr=stderr).is_terminal else 10_000
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)
