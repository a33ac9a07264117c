"""This module drives the AWSSleepTargets of one namespace."""

from itertools import count

import pytest

from tests.support import objects as o
from tests.support import team
from tests.support.aws import objects as a
from tests.support.aws.wire import writes
from tests.support.commands import ebbtide
from tests.support.targets.legacy import Legacy

#: A test with one of these marks runs on that emulator or on both, and any other runs on moto.
on_ministack = pytest.mark.parametrize("emulator", ["MiniStack"])
on_both = pytest.mark.parametrize("emulator", ["MiniStack", "moto"])


class TargetTeam(team.Team):
    area = "aws"
    flags = (
        ("aws_poll_period", "100ms"),
        ("aws_rate_limit", 1000),
        ("aws_sleep_targets_only", True),
    )

    def __init__(self, cluster, namespace, start, cloud, wire, variables):
        """`variables` lead a command to the cluster and to AWS."""
        super().__init__(cluster, namespace, start, patience=60)
        self.cloud, self.wire, self.variables = cloud, wire, variables
        self.legacy = Legacy(cloud, f"sandbox/{namespace}")
        self.grant = a.grant(namespace, namespaces=[namespace], kinds=["AWSSleepTarget"])
        self._requests = count()

    async def target(self, *things, name="legacy", wait="Ready", **fields):
        """Create a target for the types of these things."""
        types = sorted({thing.type for thing in things})
        return await self.create("AWSSleepTarget", name, wait=wait, **{"types": types} | fields)

    async def ask(self, target, request, *, wait=True):
        await self.annotate(target, o.POWER, request)
        if wait:
            await self.eventually(lambda: self.cluster.status(target, "power"), request)

    async def look_again(self, target):
        """Make the operator read the cloud anew, as a resync would in time."""
        await self.annotate(target, "ebbtide.io/approve", f"none-{next(self._requests)}")

    async def reach(self, state, *things):
        """Wait until AWS shows these things as `awake` or as `asleep`."""
        wanted = [getattr(thing, state) for thing in things]
        await self.eventually(lambda: self.legacy.states(*things), wanted)

    async def are(self, state, *things):
        return await self.legacy.states(*things) == [getattr(thing, state) for thing in things]

    async def row(self, target, thing):
        """Return a thing's item in the target's status."""
        rows = await self.cluster.status(target, "resources") or []
        return next((row for row in rows if row["id"] == thing.id), {})

    async def shows(self, target, thing, state, reason=None):
        async def seen():
            row = await self.row(target, thing)
            return row.get("state"), row.get("reason")

        await self.eventually(seen, (state, reason))
        return await self.row(target, thing)

    async def saved(self, target):
        """Return the entries of the target's record by ID, or None if it has no record."""
        record = await self.cluster.get(o.sleep_record(target))
        return record and {
            each["id"]: each for each in record["spec"].get("resources", {}).values()
        }

    def writes_about(self, thing):
        name = thing.id.rpartition("/")[2]
        return self.wire.operations(lambda call: writes(call) and name in str(call.parameters))

    async def command(self, *arguments, **variables):
        return await ebbtide(*arguments, **self.variables | variables)
