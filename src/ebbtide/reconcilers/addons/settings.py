"""This module defines the area's settings, each of which is a flag of `ebbtide run`."""

from typing import Annotated

from pydantic import Field

from ebbtide.reconcilers.framework.api.settings import Hosts, PollPeriod, Seconds, within
from ebbtide.reconcilers.helm.settings import WorkloadSettings


class AddonSettings(WorkloadSettings):
    chart_hosts: Hosts
    """Download charts only from these hosts, separated by commas. Without it, any host is
    allowed."""
    helm_waiting_limit: Annotated[int, Field(ge=0, le=256)] = 16
    """Let this many runs of Helm wait for readiness or for a hook, in addition to the active runs
    that --helm-concurrency allows."""
    addons_removal_limit: Annotated[int, Field(ge=0)] = 3
    """Ask for consent before an edit uninstalls an add-on from more clusters than this."""
    addons_poll_period: PollPeriod
    """Wait at least this long between two checks of a release that is not ready."""
    addons_resync_period: Annotated[Seconds, Field(default="1m"), within("100ms", "1h")]
    """Check a ready release, and reconcile a HelmOp, again after this long."""
