"""This module decides from a release's latest revision what the release needs next."""

from datetime import datetime, timedelta
from enum import Enum, auto

from ebbtide.reconcilers.helm.releases.history import HelmRevision
from ebbtide.watchers.resources import Key

#: Another program's pending revision is abandoned after twice Helm's default timeout.
ABANDONED_AFTER = timedelta(minutes=10)


class ReleaseAction(Enum):
    NONE = auto()
    #: The release is to be installed or upgraded.
    DEPLOY = auto()
    #: Somebody else made the revision. If it is what the operator would make, a label is enough.
    COMPARE = auto()
    #: Somebody else's Helm may be at work.
    WAIT = auto()
    #: The revision's Helm died, and its record blocks every other run. Without the record, the next
    #: run takes over the objects as they are, so nothing that works is removed.
    DISCARD = auto()


def next_action(
    latest: HelmRevision | None, owner: Key, digest: str, now: datetime
) -> ReleaseAction:
    """Return what a release needs. The caller has made sure that no operator runs Helm on it."""
    if latest is None:
        return ReleaseAction.DEPLOY
    is_ours = latest.is_made_by_operator and latest.owner == owner
    if latest.status.startswith("pending-"):
        is_dead = is_ours or now - latest.created > ABANDONED_AFTER
        return ReleaseAction.DISCARD if is_dead else ReleaseAction.WAIT
    if latest.status == "uninstalling":
        return ReleaseAction.DISCARD
    if latest.status != "deployed" or (latest.owner == owner and latest.digest != digest):
        return ReleaseAction.DEPLOY
    return ReleaseAction.NONE if is_ours else ReleaseAction.COMPARE
