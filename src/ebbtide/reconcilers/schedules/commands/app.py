"""This module declares the area's commands, and imports their code late."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.options import Kubeconfig, Output, option


def add_commands(app: typer.Typer) -> None:
    _add_override_command(app, "wake", "Up", "awake")
    _add_override_command(app, "sleep", "Down", "asleep")
    app.command(
        cls=_CommandWithArgument, short_help="Show when and why namespaces slept and woke."
    )(history)
    app.command(short_help="Show what sleep has saved in a month.")(report)
    app.command(short_help="Estimate what would sleep, and what that would save.")(estimate)
    app.command(short_help="Convert kube-green's or a downscaler's settings to policies.")(migrate)
    app.command(short_help="Wake everything that a schedule has put to sleep.")(restore)


class _CommandWithArgument(TyperCommand):
    """This command's usage shows its argument as NAMESPACE, where Typer would add braces."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)
        ]


def _add_override_command(
    app: typer.Typer, name: str, state: Literal["Up", "Down"], word: str
) -> None:
    summary = f"Keep a namespace {word} for a while."

    @app.command(
        name,
        cls=_CommandWithArgument,
        short_help=summary,
        help=f"{summary} This creates a SleepOverride, in place of any that your earlier commands "
        "made there. Give one of --for, --until, --extend and --cancel.",
    )
    def override(
        namespace: Annotated[
            list[str] | None,
            typer.Argument(metavar="NAMESPACE", help=f"Keep these namespaces {word}."),
        ] = None,
        named: Annotated[
            list[str] | None,
            typer.Option(
                "--namespace",
                "-n",
                help="This is another way to name a namespace.",
                metavar="NAMESPACE",
            ),
        ] = None,
        selector: Annotated[
            str | None,
            typer.Option(
                "--selector",
                "-l",
                help="Choose the namespaces by their labels, such as team=mobile.",
                metavar="SELECTOR",
            ),
        ] = None,
        length: Annotated[
            str | None,
            typer.Option(
                "--for",
                help=f"Keep it {word} for this long, such as 90m, 2h or 3d.",
                metavar="DURATION",
            ),
        ] = None,
        until: Annotated[
            str | None,
            typer.Option(
                help=f"Keep it {word} until this time in your time zone, such as 22:00 or "
                "'2027-01-14 22:00'.",
                metavar="TIME",
            ),
        ] = None,
        extend: Annotated[
            str | None,
            typer.Option(help="Postpone its next planned change by this long.", metavar="DURATION"),
        ] = None,
        cancel: Annotated[
            bool,
            typer.Option("--cancel", help="Delete the overrides that your own commands have made."),
        ] = False,
        reason: Annotated[str, typer.Option(help="Tell your colleagues why.", metavar="TEXT")] = "",
        wait: Annotated[
            bool, typer.Option("--wait", help=f"Return only once the namespace is {word}.")
        ] = False,
        timeout: Annotated[
            str, typer.Option(help="With --wait, give up after this long.", metavar="DURATION")
        ] = "30m",
        kubeconfig: Kubeconfig = None,
    ) -> None:
        from ebbtide.reconcilers.framework.commands.cluster import check_namespace, duration
        from ebbtide.reconcilers.schedules.commands import override as command
        from ebbtide.reconcilers.schedules.commands.ending import Ending
        from ebbtide.reconcilers.schedules.timetable.windows import DueState

        names = [check_namespace(each, "NAMESPACE") for each in (namespace or []) + (named or [])]
        # An unset shell variable must not stand for every namespace.
        if bool(names) == (selector is not None) or not (names or (selector or "").strip()):
            raise Failure("Name the namespaces or give --selector, but not both.")
        if [length, until, extend, cancel or None].count(None) != 3:
            raise Failure("Give exactly one of --for, --until, --extend and --cancel.")
        if cancel and wait:
            raise Failure("--wait: cannot be used with --cancel.")
        request = command.Request(
            state=DueState(state),
            namespaces=names,
            selector=selector,
            ending=None if cancel else Ending.read(length=length, until=until, extend=extend),
            reason=reason,
            timeout=duration("--timeout", timeout) if wait else None,
        )
        command.override(kubeconfig, request)


def history(
    name: Annotated[
        str | None, typer.Argument(metavar="NAMESPACE", help="Show only this namespace.")
    ] = None,
    namespace: Annotated[
        str | None,
        option(
            "namespace", "This is another way to name the namespace.", "-n", metavar="NAMESPACE"
        ),
    ] = None,
    output: Output = "text",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show each namespace's last 30 transitions, with their causes and what held them up."""
    from ebbtide.reconcilers.framework.commands.cluster import check_namespace
    from ebbtide.reconcilers.schedules.commands import history as command

    only = check_namespace(namespace if name is None else name, "NAMESPACE")
    command.history(kubeconfig, only, as_json=output == "json")


_By = Annotated[
    str | None,
    typer.Option(help="Add up the namespaces by this label, such as team.", metavar="LABEL"),
]
_PriceList = Annotated[
    str | None,
    option("price-list", "Use the PriceList of this name instead of `default`.", metavar="NAME"),
]


def report(
    month: Annotated[
        str | None,
        typer.Option(help="Report on this month instead of the present one.", metavar="YYYY-MM"),
    ] = None,
    by: _By = None,
    price_list: _PriceList = None,
    output: Annotated[
        Literal["table", "json", "csv"],
        typer.Option(
            "--output", "-o", help="Print a table, JSON or CSV.", metavar="table|json|csv"
        ),
    ] = "table",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show the hours that namespaces have slept in a month, and price them with the PriceList.

    Machines that have stopped are kept apart from requests that were only released.
    """
    from ebbtide.reconcilers.schedules.commands.savings import report as command

    command.report(kubeconfig, month, by, price_list, output)


def estimate(
    files: Annotated[
        list[Path],
        typer.Option(
            "--filename",
            "-f",
            help="Read the policies, calendars and prices from this file or folder. Use - for "
            "standard input.",
            metavar="PATH",
        ),
    ],
    month: Annotated[
        str | None,
        typer.Option(help="Estimate this month instead of the next one.", metavar="YYYY-MM"),
    ] = None,
    by: _By = None,
    price_list: _PriceList = None,
    output: Output = "text",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show what these policies would put to sleep in the cluster, and what that would save.

    This only reads, and Ebbtide need not be installed. Policies that are in the cluster already are
    not taken into account.
    """
    from ebbtide.reconcilers.schedules.commands.savings import estimate as command

    as_json = output == "json"
    command.estimate(kubeconfig, files, month=month, by=by, prices=price_list, as_json=as_json)


def migrate(
    tool: Annotated[
        Literal["kube-green", "py-kube-downscaler", "go-kube-downscaler"],
        typer.Option(
            "--from",
            help="Convert the settings of this tool: kube-green, py-kube-downscaler or "
            "go-kube-downscaler.",
            metavar="TOOL",
        ),
    ],
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--filename",
            "-f",
            help="Read this file or folder instead of the cluster. Use - for standard input.",
            metavar="PATH",
        ),
    ] = None,
    take_over: Annotated[
        bool,
        typer.Option(
            "--take-over",
            help="Also create the policies, label the workloads, adopt what the tool has left "
            "asleep, "
            "and delete the SleepInfos that are fully converted. The tool must be stopped.",
        ),
    ] = False,
    output: Annotated[
        Literal["yaml", "json"],
        typer.Option("--output", "-o", help="Print YAML or JSON.", metavar="yaml|json"),
    ] = "yaml",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print the policies that do what another tool does, and say what cannot be converted.

    Without --take-over, this changes nothing.
    """
    from ebbtide.reconcilers.schedules.commands import migrate as command

    command.migrate(kubeconfig, tool, files or [], take_over=take_over, as_json=output == "json")


def restore(
    namespace: Annotated[
        str | None, option("namespace", "Wake only this namespace.", "-n", metavar="NAMESPACE")
    ] = None,
    timeout: Annotated[
        str,
        typer.Option(
            help="Wait this long for cloud resources before waking the workloads.",
            metavar="DURATION",
        ),
    ] = "10s",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Wake everything that a schedule has put to sleep.

    This needs no operator, except for a Postgres or an InstanceSet. The resources of an
    AWSSleepTarget are started with your own AWS credentials.
    """
    from ebbtide.reconcilers.schedules.commands import restore as command

    command.restore(kubeconfig, namespace, timeout)
