"""This module declares the area's commands, and imports their code late."""

from pathlib import Path
from typing import Annotated

import typer


def add_commands(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, help="Work with an OpenStack project.")
    group.command(short_help="Write manifests that import what a project has.")(export)
    app.add_typer(group, name="openstack")


def export(
    clouds_file: Annotated[
        Path,
        typer.Option(
            "--clouds-file",
            help="Log in with this clouds.yaml, which is read as the operator reads its Secret.",
            envvar="OS_CLIENT_CONFIG_FILE",
            metavar="PATH",
        ),
    ] = Path("clouds.yaml"),
    cloud: Annotated[
        str | None,
        typer.Option(
            help="Use this entry of the file. It is needed if the file has several.",
            envvar="OS_CLOUD",
            metavar="NAME",
        ),
    ] = None,
    region: Annotated[
        str | None,
        typer.Option(help="Read this region instead of the one in the file.", metavar="NAME"),
    ] = None,
    cacert: Annotated[
        Path | None,
        typer.Option(help="Trust the CA certificates in this file.", metavar="PATH"),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", help="Put this namespace in the manifests.", metavar="NAMESPACE"
        ),
    ] = None,
    secret: Annotated[
        str | None,
        typer.Option(
            help="Make the objects use the Secret of this name instead of `openstack`.",
            metavar="NAME",
        ),
    ] = None,
) -> None:
    """Write manifests that import what an OpenStack project has. This only reads the project.

    Applying and approving the manifests changes nothing but Ebbtide's markers. Whatever has to be
    left out is named on standard error.
    """
    from ebbtide.reconcilers.openstack.commands.export import command

    files = {"clouds.yaml": clouds_file} | ({"cacert": cacert} if cacert else {})
    command.run(files, cloud=cloud, region=region, namespace=namespace, secret=secret)
