"""This module defines the options that several commands take."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ebbtide.reconcilers.framework.api.settings import variable

KUBECONFIG_HELP = (
    "Use this kubeconfig file. Without it, Ebbtide tries KUBECONFIG, the Pod's credentials and "
    "~/.kube/config."
)


def option(name: str, text: str, *short: str, **extras: Any) -> Any:
    """Return the flag `--name`, which can also be given as an `EBBTIDE_*` variable."""
    return typer.Option(f"--{name}", *short, help=text, envvar=variable(name), **extras)


Kubeconfig = Annotated[Path | None, option("kubeconfig", KUBECONFIG_HELP, metavar="PATH")]
Output = Annotated[
    Literal["text", "json"], option("output", "Print text or JSON.", "-o", metavar="text|json")
]
