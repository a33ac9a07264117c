"""What a release needs next, judged from its latest revision."""

from datetime import datetime, timedelta
from enum import Enum, auto

from ebbtide.reconcilers.helm.releases.history import HelmRevision
from ebbtide.watchers.resources import Key

#: Twice Helm's default timeout.
ABANDONED_AFTER = timedelta(minutes=10)


class ReleaseAction(Enum):
    NONE = auto()
    #: Install or upgrade.
    DEPLOY = auto()
    #: Somebody else made it. If it is what we would have made, marking it is enough.
    COMPARE = auto()
    #: Somebody else's Helm may be at work.
    WAIT = auto()
    #: Its Helm died, and the record blocks every other. Without the record, the next run takes
    #: the objects over as they are, so nothing that works is removed.
    DISCARD = auto()


def next_action(
    latest: HelmRevision | None, owner: Key, digest: str, now: datetime
) -> ReleaseAction:
    """The caller has made sure, by the `HelmLock`, that no operator runs Helm on this release."""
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
