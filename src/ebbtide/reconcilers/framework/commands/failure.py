"""This module defines the error that ends a command, and messages that commands share."""

from ebbtide.reconcilers.framework.commands.terminal import escaped
from ebbtide.watchers.errors import ApiError, Forbidden, Unauthorized, Unreachable
from ebbtide.watchers.resources import Resource


class Failure(Exception):
    """A Failure says what went wrong and what to do about it. Each argument is one line."""

    def __str__(self) -> str:
        return "\n".join(escaped(line) for line in self.args)


def explain(error: ApiError) -> str:
    match error:
        case Unreachable():
            return (
                f"Cannot reach the cluster: {error}. Check that it is running, "
                "and that --kubeconfig or KUBECONFIG points at it."
            )
        case Unauthorized() if str(error) == "Unauthorized":
            return "The cluster refused the credentials. Log in again, or check the kubeconfig."
        case Unauthorized():
            return str(error)
        case Forbidden():
            return f"{error}. Ask an administrator for that permission."
    return f"The cluster answered with an error: {error}"


def missing_crd(resource: Resource) -> str:
    return (
        f"The CRD {resource} is not installed. "
        "Install it with: ebbtide crds | kubectl apply --server-side -f -"
    )


def no_such_namespace(name: str) -> str:
    return f"There is no namespace {name}. Check its spelling."
