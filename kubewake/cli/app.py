"""The list of commands."""

from typing import Annotated

import typer

COMMANDS = {}


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"kubewake {version('kubewake')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version and exit.")] = False,
) -> None:
    """Record what happens in Kubernetes clusters, and say what went wrong, why, and what to change.

    Example: kubewake demo
    """


def build_app() -> typer.Typer:
    app = typer.Typer(name="kubewake", no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name, command in COMMANDS.items():
        app.command(name)(command)
    return app
