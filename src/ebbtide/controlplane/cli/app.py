"""This module declares the commands, and turns their errors into sentences."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from ebbtide import __version__
from ebbtide.controlplane.cli import flags
from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands.failure import Failure, explain
from ebbtide.reconcilers.framework.commands.options import Kubeconfig, Output, option
from ebbtide.reconcilers.framework.commands.terminal import escaped
from ebbtide.watchers.errors import ApiError

app = typer.Typer(
    help="Ebbtide builds environments, and puts them to sleep out of hours.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Its tables cut long flags short.
    context_settings={"help_option_names": ["-h", "--help"]},
)
sandbox = typer.Typer(
    help="Start or stop a local cluster for trying Ebbtide.", no_args_is_help=True
)


Files = Annotated[
    list[Path],
    option(
        "filename",
        "Read manifests from this file or folder. Use - for standard input.",
        "-f",
        metavar="PATH",
    ),
]
Directory = Annotated[
    Path, option("dir", "Keep the sandbox's data in this folder.", metavar="PATH")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ebbtide {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    _import_structlog_alone()
    from ebbtide.controlplane import logs

    logs.configure("warning", "console")  # `run` sets its own level and format later.


def _import_structlog_alone() -> None:
    """Save the 4 MiB that structlog would spend on Rich and greenlet, if they are installed."""
    hidden = {"rich", "greenlet"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import structlog  # noqa: F401

    for name in hidden:
        del sys.modules[name]


app.command(cls=flags.RunCommand, short_help="Run the operator.")(flags.run)
app.command(short_help="Answer for sleeping Services, and wake them on request.")(flags.waker)
app.command(short_help="Serve the portal, with its pages and its JSON API.")(flags.web)


@app.command()
def crds(
    controllers: Annotated[
        str | None,
        option(
            "controllers",
            f"Print only these areas' CRDs, separated by commas: {', '.join(areas.NAMES)}.",
            metavar="AREAS",
        ),
    ] = None,
) -> None:
    """Print the CustomResourceDefinitions."""
    from ebbtide.controlplane.cli import offline

    offline.print_crds(controllers)


@app.command(short_help="Check manifests or release folders for mistakes.")
def validate(files: Files) -> None:
    """Check manifests or release folders for mistakes, without a cluster."""
    from ebbtide.controlplane.cli import offline

    offline.validate(files)


@app.command(short_help="Show what Ebbtide would do with manifests.")
def plan(
    files: Files,
    at: Annotated[
        str | None,
        option("at", "Plan from this instant, such as 2027-01-04T08:00:00Z.", metavar="TIME"),
    ] = None,
    output: Output = "text",
) -> None:
    """Show what Ebbtide would do with these manifests, without a cluster."""
    from ebbtide.controlplane.cli import plan as command

    command.plan(files, at, as_json=output == "json")


@app.command(short_help="Show what is asleep, and what needs attention.")
def status(
    namespace: Annotated[
        str | None,
        option("namespace", "Show only what concerns this namespace.", "-n", metavar="NAMESPACE"),
    ] = None,
    output: Output = "text",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show every schedule and namespace, and every object that needs attention."""
    from ebbtide.controlplane.cli import status as command

    command.status(kubeconfig, namespace, as_json=output == "json")


@app.command(short_help="Show what sleep targets would stop, and what they would skip.")
def preview(
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--filename",
            "-f",
            help="Preview the targets in this file or folder, and not those in the cluster.",
            metavar="PATH",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        option(
            "namespace",
            "Preview only this namespace's targets. A target in a file that names no namespace "
            "gets this one.",
            "-n",
            metavar="NAMESPACE",
        ),
    ] = None,
    cluster_name: Annotated[
        str | None,
        option("cluster-name", "Give the chart's value clusterName.", metavar="NAME"),
    ] = None,
    aws_region: Annotated[
        str | None,
        option(
            "aws-region",
            "Give the operator's AWS region, if it is not your own default.",
            metavar="REGION",
        ),
    ] = None,
    output: Output = "text",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show which cloud resources each sleep target would stop, and why it would skip others.

    This changes nothing. It reads AWS with your own credentials, and OpenStack with the
    namespace's Secret.
    """
    from ebbtide.controlplane.cli import preview as command

    flags = {"cluster_name": cluster_name, "aws_region": aws_region}
    given = {name: value for name, value in flags.items() if value is not None}
    command.preview(kubeconfig, files or [], namespace, given, as_json=output == "json")


for area in areas.load_all():
    area.add_commands(app)


@sandbox.command(short_help="Start the sandbox, and install the CRDs.")
def up(
    directory: Directory = Path(".sandbox"),
    extras: Annotated[
        str,
        option(
            "with",
            "Also run these, separated by commas: aws, openstack, cluster-api, workload-cluster.",
            metavar="EXTRAS",
        ),
    ] = "",
) -> None:
    """Start the sandbox, install the CRDs and write DIR/env. This does not start the operator."""
    from ebbtide.controlplane.cli import sandbox as command

    command.up(directory, extras)


@sandbox.command()
def down(directory: Directory = Path(".sandbox")) -> None:
    """Stop the sandbox. Its data stays in DIR, for the next `up`."""
    from ebbtide.controlplane.cli import sandbox as command

    command.down(directory)


app.add_typer(sandbox, name="sandbox")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="ebbtide")
    except Failure as failure:
        sys.exit(str(failure))
    except ApiError as error:
        sys.exit(escaped(explain(error)))
