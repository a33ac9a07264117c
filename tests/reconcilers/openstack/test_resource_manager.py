"""These tests run the resource manager with a clock of their own, on a cloud that does nothing."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from ebbtide.reconcilers.clients.openstack import errors
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.reconcile.context import ReconcilerOptions
from ebbtide.reconcilers.framework.reconcile.outcomes import (
    NotReady,
    Progressing,
    Stalled,
    Transient,
    worst,
)
from ebbtide.reconcilers.openstack.api.objects import OpenStackObject
from ebbtide.reconcilers.openstack.api.volume import Volume
from ebbtide.reconcilers.openstack.engine.context import CloudWorking, OpenStackContext, Queued
from ebbtide.reconcilers.openstack.engine.resource_manager import ResourceManager
from ebbtide.reconcilers.openstack.kinds.load_balancer import repairs
from ebbtide.reconcilers.openstack.resources.cinder import VOLUME
from ebbtide.reconcilers.openstack.resources.markers import slot_of
from ebbtide.reconcilers.openstack.resources.neutron import PORT
from tests.support import objects as o
from tests.support.clock import at

START = at("Mon 12:00")
SLOT = slot_of("volume", "")


class IdleCloud:
    """This stores one object between reconciles, and accepts each request to no effect."""

    def __init__(self):
        self.sent = 0
        version = Volume.resource.api_version
        self.raw = o.manifest(version, "Volume", "team", "data", spec={"size": 2})
        self.raw["metadata"] |= {
            "uid": "u",
            "resourceVersion": "1",
            "generation": 1,
            "creationTimestamp": START.isoformat(),
        }

    async def request(self, *_, **__):
        self.sent += 1

    def manager(self, seconds=0):
        manager = SimpleNamespace(clock=lambda: START + timedelta(seconds=seconds))
        options = ReconcilerOptions(manager=manager, informer=None, finalizer=None, poll_period=2)
        ctx = OpenStackContext(options, OpenStackObject.from_json(Volume, self.raw), ())
        return ResourceManager(ctx, self, "p", Marker("test", "Volume", "team", "data", "u"), None)

    async def reconcile(self, work, seconds):
        """Return the reason that is reported, and how many requests have been sent in all."""
        resources = self.manager(seconds)
        marker = resources.owned.marker_for(SLOT)
        volume = VOLUME.with_marker({"id": "v", "size": 1, "attachments": []}, marker)
        (request,) = VOLUME.extension(2, volume)
        try:
            await work(resources, volume, request)
            resources.ctx.raise_deferred_error()
        except NotReady as outcome:
            self.raw["status"] = resources.ctx.status.to_json()
            return outcome.reason, self.sent


def start(resources, volume, request):
    return resources.start(VOLUME, volume, request)


def repair(resources, volume, request):
    return repairs.resend(VOLUME, volume, "itself", request, resources, problem="It failed.")


@pytest.mark.parametrize(
    ("work", "after_one", "after_two"),
    [(start, "InProgress", "NoEffect"), (repair, "ResourceFailed", "ResourceFailed")],
)
async def test_a_request_with_no_effect_is_repeated_with_backoff(work, after_one, after_two):
    cloud = IdleCloud()
    assert [await cloud.reconcile(work, seconds) for seconds in (0, 29, 30, 89, 90)] == [
        ("InProgress", 1),
        (after_one, 1),
        ("InProgress", 2),
        (after_two, 2),
        ("InProgress", 3),
    ]
    cloud.raw["metadata"]["annotations"] = {"ebbtide.io/reconcile-at": "now"}
    assert await cloud.reconcile(work, 91) == ("InProgress", 4)


async def test_the_record_of_a_request_stays_as_released():
    await (cloud := IdleCloud()).reconcile(start, 0)
    record = cloud.raw["status"]["resources"][SLOT]
    assert (record["asked"], record["sent"]["request"]) == ("28f6766b", "5ef8d817dcc3c453")


async def test_the_hash_that_approves_a_replacement_stays_as_released():
    resources = IdleCloud().manager()
    marker = resources.owned.marker_for(slot_of("port", ""))
    resources.owned.classify(PORT, [PORT.with_marker({"id": "p", "network_id": "old"}, marker)])
    resources.owned.take_ownership()
    with pytest.raises(Stalled, match=r"=cba7778812$"):
        await resources.ensure(PORT, "", {"network_id": "new"})


@pytest.mark.parametrize(
    ("error", "outcome", "reason", "after"),
    [
        (errors.Unavailable("x", retry_after=7), Transient, "CloudUnavailable", 7),
        (errors.BadLogin("x"), Stalled, "InvalidCredentials", None),
        (errors.OverQuota("x"), Progressing, "QuotaExceeded", 20),
        (errors.Conflict("x"), Progressing, "Conflict", 20),
        (errors.NotFound("x"), Progressing, "Conflict", 20),
        (errors.Refused("x"), Stalled, "CloudRefused", 120),
    ],
)
def test_each_error_of_the_cloud_has_its_outcome(error, outcome, reason, after):
    found = IdleCloud().manager().ctx.outcome_of(error, "Cannot read")
    assert (type(found), found.reason, found.after) == (outcome, reason, after)


def test_a_problem_is_reported_before_progress_and_progress_before_a_queue():
    outcomes = [each("Reason", "") for each in (Queued, CloudWorking, Progressing)]
    assert [worst(outcomes[:2]), worst(outcomes)] == outcomes[1:]
