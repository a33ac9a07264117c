"""What a release needs next, judged from its latest revision."""

from datetime import datetime, timedelta
from enum import Enum, auto

from ebbtide.reconcilers.helm.releases.history import Revision
from ebbtide.watchers.resources import Key

#: Twice Helm's default timeout.
ABANDONED_AFTER = timedelta(minutes=10)


class Step(Enum):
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


def next_step(latest: Revision | None, owner: Key, digest: str, now: datetime) -> Step:
    """The caller has made sure, by the `HelmLock`, that no operator runs Helm on this release."""
    if latest is None:
        return Step.DEPLOY
    is_ours = latest.is_our_work and latest.owner == owner
    if latest.status.startswith("pending-"):
        is_dead = is_ours or now - latest.created > ABANDONED_AFTER
        return Step.DISCARD if is_dead else Step.WAIT
    if latest.status == "uninstalling":
        return Step.DISCARD
    if latest.status != "deployed" or (latest.owner == owner and latest.digest != digest):
        return Step.DEPLOY
    return Step.NONE if is_ours else Step.COMPARE
