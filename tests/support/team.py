"""One namespace's objects of a cloud area, as its team sees them."""

import re
from datetime import UTC, datetime, timedelta

from tests.support.cluster import collection
from tests.support.objects import manifest
from tests.support.waiting import eventually

APPROVE = "ebbtide.io/approve"


class Team:
    area = ""
    #: For every operator that it starts.
    flags = ()

    def __init__(self, cluster, namespace, start, patience):
        self.cluster, self.ns = cluster, namespace
        #: How far the operator's clock is ahead.
        self.ahead = timedelta()
        self._start, self._patience = start, patience

    def api_version(self, kind):
        return f"{self.area}.ebbtide.io/v1alpha1"

    def manifest(self, kind, name="main", /, *, labels=None, annotations=None, **spec):
        version = self.api_version(kind)
        return manifest(
            version, kind, self.ns, name, labels=labels, annotations=annotations, spec=spec
        )

    async def start(self, **flags):
        own = {"controllers": self.area, "clock": lambda: datetime.now(UTC) + self.ahead}
        self.operator = await self._start(**own | dict(self.flags) | flags)
        return self.operator

    async def eventually(self, probe, expected=...):
        return await eventually(probe, expected, timeout=self._patience)

    async def create(self, kind, name="main", /, *, wait="Ready", **fields):
        await self.cluster.create(obj := self.manifest(kind, name, **fields))
        if wait:
            await self.becomes(obj, wait)
        return obj

    async def becomes(self, obj, reason="Ready"):
        """For its present spec. Returns the message."""
        seen = {}

        async def current():
            stored = await self.cluster.get(obj)
            if stored is None:  # The operator has yet to make it.
                return None
            conditions = stored.get("status", {}).get("conditions", [])
            seen.update(next((c for c in conditions if c["type"] == "Ready"), {}))
            is_current = seen.get("observedGeneration") in (None, stored["metadata"]["generation"])
            return True if is_current and seen.get("reason") == reason else seen

        await self.eventually(current, True)
        return seen["message"]

    async def says(self, obj, words, type_="Ready"):
        """Waits for them in a condition's message, and returns its reason."""
        seen = {}

        async def is_said():
            conditions = await self.cluster.status(obj, "conditions") or []
            seen.update(next((c for c in conditions if c["type"] == type_), {}))
            return words in seen.get("message", "") or seen

        await self.eventually(is_said, True)
        return seen["reason"]

    async def edit(self, obj, wait="Ready", **spec):
        await self.cluster.patch(obj, spec=spec)
        return await self.becomes(obj, wait) if wait else None

    async def annotate(self, obj, key, value):
        await self.cluster.patch(obj, metadata={"annotations": {key: value}})

    async def approve(self, obj, message):
        await self.annotate(obj, APPROVE, re.search(f"{APPROVE}=([\\w,]+)", message)[1])

    async def passes(self, obj):
        controller = f"{self.area}-{collection(obj).rpartition('/')[2]}"
        return await self.operator.metric(
            "controller_runtime_reconcile_total", controller=controller
        )

    async def passes_again(self, obj, count=3):
        """With a short resync period: waits until its kind has had this many more passes."""
        before = await self.passes(obj)

        async def enough():
            return await self.passes(obj) >= before + count

        await self.eventually(enough)

    async def delete(self, obj):
        await self.cluster.delete(obj)
        await self.eventually(lambda: self.cluster.get(obj), None)
