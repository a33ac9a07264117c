"""The operator dies after each write of an installation and an upgrade, to either cluster."""

import json

import pytest

from tests.support.clusterstacks.releases import chart, stage, stages
from tests.support.clusterstacks.team import RELEASE
from tests.support.clusterstacks.workloads import COLOR
from tests.support.reaper import Reaper
from tests.support.servers.proxy import writes

pytestmark = pytest.mark.slow


def first_time():
    """A stage that was cut short is applied again from its start, so a repeat must not kill."""
    seen = set()

    def is_new_write(call):
        request = call.method, call.path, json.dumps(call.body, sort_keys=True)
        return writes()(call) and request not in seen and not seen.add(request)

    return is_new_write


async def test_an_upgrade_survives_a_death_after_every_write(workloads, remote, proxy):
    team = workloads
    colored = team.config("a", color="{{ .Values.color }}")
    first = {
        "a": chart(colored, team.config("lost"), team.config("moves"), overwrite=COLOR),
        "dropped": chart(team.config("of-dropped")),
        "deleted": chart(team.config("of-deleted")),
    }
    second = {
        "a": chart(team.config("a", second="{{ .Values.color }}"), overwrite=COLOR),
        "b": chart(team.config("moves"), team.config("new")),
        "deleted": first["deleted"],
    }
    upgrade = [stage("a"), stage("deleted", "delete"), stage("b")]
    await team.offer("v1", stages("v1", **first))
    await team.offer("v2", stages("v2", install=upgrade[::2], upgrade=upgrade, **second))
    await team.start(hold_upgrades=True)
    for version in "v1", "v2":  # Each restart would otherwise render their classes.
        await team.becomes(team.of(RELEASE, version))
        await team.annotate(team.of(RELEASE, version), "ebbtide.io/paused", "true")
        await team.becomes(team.of(RELEASE, version), "Paused")

    reaper = Reaper(team, lambda _: True)
    team.flags |= {"hold_upgrades": True}
    async with reaper.watching(proxy, team.wire, first_time()):
        await team.add_cluster()
        await team.has_applied("v1")
        uid = (await remote.get(team.there("moves")))["metadata"]["uid"]
        await team.move_to("v2")
    assert (await team.present(), await team.data("a")) == (
        ["a", "moves", "new"],
        {"second": "red"},
    )
    assert (await remote.get(team.there("moves")))["metadata"]["uid"] == uid
    assert len(await team.cluster.status(team.addon, "resources")) == 3
    assert await team.cluster.condition(team.addon, "Drifted") is None
    assert reaper.deaths >= len(set(team.written()))


@pytest.mark.parametrize("dies_after", ["first", "second"])
async def test_what_an_interrupted_upgrade_has_made_is_pruned_by_a_rollback(workloads, dies_after):
    team = workloads
    await team.install(stages("v1", a=chart(team.config("a"))))
    await team.offer("v2", stages("v2", a=chart(team.config("first"), team.config("second"))))

    async def die(call, forward):
        await forward()
        team.operator.task.cancel()

    death = team.wire.inject(
        die, when=lambda c: writes()(c) and c.name.endswith(dies_after), times=1
    )
    await team.move_to("v2", wait=None)
    await team.eventually(lambda: death.hits and team.operator.task.done())
    await team.move_to("v1", wait=None)
    await team.start()
    await team.eventually(team.present, ["a"])
    await team.has_applied("v1")
