"""These tests cover what a release needs next."""

from datetime import UTC, datetime, timedelta

import pytest

from ebbtide.reconcilers.helm.releases import history
from ebbtide.reconcilers.helm.releases.actions import ReleaseAction, next_action
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Key

NOW, US = datetime(2026, 1, 1, tzinfo=UTC), Key("fleet", "ours")
OURS, INHERITED = history.owner_labels(US, "d", 2), history.owner_labels(US, "d", 1)


@pytest.mark.parametrize(
    ("status", "labels", "minutes", "action"),
    [
        ("deployed", OURS, 0, ReleaseAction.NONE),
        ("deployed", history.owner_labels(US, "old", 2), 0, ReleaseAction.DEPLOY),
        ("deployed", INHERITED, 0, ReleaseAction.COMPARE),
        ("deployed", {}, 0, ReleaseAction.COMPARE),
        ("failed", OURS, 0, ReleaseAction.DEPLOY),
        ("uninstalled", OURS, 0, ReleaseAction.DEPLOY),
        ("uninstalling", OURS, 0, ReleaseAction.DISCARD),
        ("pending-install", OURS, 0, ReleaseAction.DISCARD),
        ("pending-upgrade", INHERITED, 9, ReleaseAction.WAIT),
        ("pending-rollback", OURS, 0, ReleaseAction.DISCARD),
        ("pending-rollback", INHERITED, 9, ReleaseAction.WAIT),
        ("pending-rollback", {}, 11, ReleaseAction.DISCARD),
    ],
)
def test_the_next_action(status, labels, minutes, action):
    latest = history.HelmRevision(
        resource=SECRETS,
        key=US,
        uid="",
        resource_version="",
        encoded="",
        number=2,
        status=status,
        labels=labels,
        created=NOW,
    )
    assert next_action(latest, US, "d", NOW + timedelta(minutes=minutes)) is action
