"""This module declares `ebbtide wake`, `sleep` and `restore`, and imports their code late."""

from collections.abc import Callable
from typing import Annotated, Literal

import typer

from ebbtide.reconcilers.framework.commands.options import Kubeconfig, option


def add_commands(app: typer.Typer) -> None:
    text = "Keep a namespace {} for a while, by creating a SleepOverride."
    app.command("wake", help=text.format("awake"))(_override_command("Up", "awake"))
    app.command("sleep", help=text.format("asleep"))(_override_command("Down", "asleep"))
    app.command()(restore)


def _override_command(state: Literal["Up", "Down"], word: str) -> Callable[..., None]:
    def override(
        namespace: Annotated[str, typer.Argument(metavar="NAMESPACE", show_default=False)],
        length: Annotated[
            str, typer.Option("--for", help=f"Keep it {word} for this long, such as 2h or 90m.")
        ],
        reason: Annotated[str, typer.Option(help="Tell your colleagues why.")] = "",
        wait: Annotated[
            bool, typer.Option("--wait", help=f"Return only once the namespace is {word}.")
        ] = False,
        timeout: Annotated[str, typer.Option(help="With --wait, give up after this long.")] = "30m",
        kubeconfig: Kubeconfig = None,
    ) -> None:
        from ebbtide.reconcilers.schedules.commands import override as command

        limit = timeout if wait else None
        command.override(kubeconfig, namespace, state, length=length, reason=reason, timeout=limit)

    return override


def restore(
    namespace: Annotated[str | None, option("namespace", "Wake only this namespace.", "-n")] = None,
    timeout: Annotated[
        str, typer.Option(help="Wait this long for cloud resources before waking the workloads.")
    ] = "10s",
    kubeconfig: Kubeconfig = None,
) -> None:
    """Wake everything that a schedule has put to sleep. Only cloud resources need an operator."""
    from ebbtide.reconcilers.schedules.commands import restore as command

    command.restore(kubeconfig, namespace, timeout)
