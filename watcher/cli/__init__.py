"""The command line: one module per command, imported only when it is used so that each starts fast."""

from importlib import import_module

import click

from watcher import __version__

_COMMANDS = ("status", "report", "check", "kinds", "migrate", "completion", "run", "local", "demo")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="trial-watcher")
def main() -> None:
    """Run Katib's Trials and Experiments as any kind of Kubernetes job."""


def kubectl_plugin() -> None:
    main(prog_name="kubectl trials")
