"""The area's settings."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from ebbtide.reconcilers.framework.api.settings import Hosts, PollPeriod, Seconds, within, words
from ebbtide.reconcilers.helm.program import HelmSettings

_OptIn = Literal["insecure-skip-tls-verify", "proxy-url"]


class AddonSettings(HelmSettings):
    chart_hosts: Hosts
    workload_hosts: Hosts
    allow_kubeconfig_keys: Annotated[
        frozenset[_OptIn], NoDecode, BeforeValidator(words), Field(default="")
    ]
    helm_waiting_limit: Annotated[int, Field(ge=0, le=256)] = 16
    addons_removal_limit: Annotated[int, Field(ge=0)] = 3
    addons_poll_period: PollPeriod
    addons_resync_period: Annotated[Seconds, Field(default="1m"), within("100ms", "1h")]
