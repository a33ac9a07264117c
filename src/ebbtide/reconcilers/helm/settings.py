"""This module defines the settings of Helm, which hold for every area that runs it."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from ebbtide.reconcilers.framework.api.settings import Hosts, Settings, words

_OptIn = Literal["insecure-skip-tls-verify", "proxy-url"]


class HelmSettings(Settings):
    helm: str = "helm"
    """Run this program as Helm, which must be version 4."""
    helm_concurrency: Annotated[int, Field(ge=1, le=64)] = 4
    """Let at most this many runs of Helm work at a time."""


class WorkloadSettings(HelmSettings):
    """These settings hold for every area that installs charts on workload clusters."""

    workload_hosts: Hosts
    """Connect only to workload clusters on these hosts, separated by commas. Without it, any host
    is allowed."""
    allow_kubeconfig_keys: Annotated[
        frozenset[_OptIn], NoDecode, BeforeValidator(words), Field(default="")
    ]
    """Accept kubeconfigs that set these keys, separated by commas: insecure-skip-tls-verify,
    proxy-url."""
