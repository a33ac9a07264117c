"""This module reads a workload cluster's kubeconfig, and turns its errors into outcomes."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager

from ebbtide.reconcilers.clients.workload import BadKubeconfig, Kubeconfig
from ebbtide.reconcilers.framework.reconcile.outcomes import Progressing, Stalled
from ebbtide.reconcilers.helm.settings import WorkloadSettings
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import (
    ApiError,
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    NotServed,
    Unauthorized,
)
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Key


async def read_kubeconfig(
    management: Client, settings: WorkloadSettings, cluster: Key
) -> Kubeconfig:
    """Read a Cluster's kubeconfig. It is never cached, as its token may last only minutes."""
    key = Key(cluster.namespace, f"{cluster.name}-kubeconfig")
    try:
        data = (await management.get(SECRETS, key)).get("data", {})["value"]
    except (NotFound, KeyError):
        message = f"there is no Secret {key.name} with the key value"
        raise Progressing("CredentialsNotFound", message) from None
    with translate_workload_errors(management, cluster):
        return Kubeconfig.read(
            base64.b64decode(data),
            also_allowed=settings.allow_kubeconfig_keys,
            hosts=settings.workload_hosts,
        )


@contextmanager
def translate_workload_errors(management: Client, cluster: Key) -> Iterator[None]:
    """Raise a workload cluster's error as an outcome. The management cluster's go through."""
    kubeconfig = f"the kubeconfig in the Secret {cluster.name}-kubeconfig"
    try:
        yield
    except BadKubeconfig as error:
        raise Stalled("InvalidCredentials", f"{kubeconfig} {error}") from None
    except ApiError as error:
        if error.client is management or isinstance(error, Conflict):
            raise
        if isinstance(error, Unauthorized):
            raise Stalled("InvalidCredentials", f"it does not accept {kubeconfig}") from None
        if isinstance(error, Forbidden | Invalid | NotFound | NotServed):
            raise Stalled("RequestRefused", str(error)) from None
        raise Progressing("ClusterUnavailable", str(error)) from None
