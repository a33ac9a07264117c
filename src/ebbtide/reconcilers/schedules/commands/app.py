"""This module declares `ebbtide wake`, `sleep` and `restore`, and imports their code late."""

from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from ebbtide.reconcilers.framework.commands.options import Kubeconfig, option


def add_commands(app: typer.Typer) -> None:
    _add_override_command(app, "wake", "Up", "awake")
    _add_override_command(app, "sleep", "Down", "asleep")
    app.command(short_help="Wake everything that a schedule has put to sleep.")(restore)


class _CommandWithArgument(TyperCommand):
    """This command's usage shows its argument as NAMESPACE, where Typer would add braces."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]


def _add_override_command(
    app: typer.Typer, name: str, state: Literal["Up", "Down"], word: str
) -> None:
    summary = f"Keep a namespace {word} for a while."

    @app.command(
        name,
        cls=_CommandWithArgument,
        short_help=summary,
        help=f"{summary} This creates a SleepOverride.",
    )
    def override(
        namespace: Annotated[
            str, typer.Argument(metavar="NAMESPACE", help=f"Keep this namespace {word}.")
        ],
        length: Annotated[
            str,
            typer.Option(
                "--for",
                help=f"Keep it {word} for this long, such as 2h or 90m.",
                metavar="DURATION",
            ),
        ],
        reason: Annotated[str, typer.Option(help="Tell your colleagues why.", metavar="TEXT")] = "",
        wait: Annotated[
            bool, typer.Option("--wait", help=f"Return only once the namespace is {word}.")
        ] = False,
        timeout: Annotated[
            str, typer.Option(help="With --wait, give up after this long.", metavar="DURATION")
        ] = "30m",
        kubeconfig: Kubeconfig = None,
    ) -> None:
        from ebbtide.reconcilers.schedules.commands import override as command

        limit = timeout if wait else None
        command.override(kubeconfig, namespace, state, length=length, reason=reason, timeout=limit)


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

    Workloads wake even if no operator is running. Cloud resources do not.
    """
    from ebbtide.reconcilers.schedules.commands import restore as command

    command.restore(kubeconfig, namespace, timeout)
