"""The real installer goes through random releases, crashes and refusals, on a cluster in memory."""

import asyncio
from contextlib import nullcontext, suppress
from types import SimpleNamespace
from unittest.mock import patch

from hypothesis import example, given
from hypothesis import strategies as st

from ebbtide.reconcilers.clusterstacks.api.inventory import Inventory
from ebbtide.reconcilers.clusterstacks.clusteraddons import rendering
from ebbtide.reconcilers.clusterstacks.clusteraddons.context import AddonContext
from ebbtide.reconcilers.clusterstacks.clusteraddons.installer import Installer
from ebbtide.reconcilers.clusterstacks.clusteraddons.rendering import RenderCache, Renderer
from ebbtide.reconcilers.clusterstacks.clusteraddons.workload import ObjectError
from ebbtide.reconcilers.clusterstacks.releases.addons import Addons, Chart
from ebbtide.reconcilers.clusterstacks.releases.stages import INSTALL, UPGRADE, Hooks
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from tests.support.clusterstacks.releases import stage
from tests.support.clusterstacks.workloads import OWNED


class Crash(Exception):
    pass


class World:
    """This stands in for the workload cluster, and for the ClusterAddon that stores the record."""

    note_error, raise_for, wait = AddonContext.note_error, AddonContext.raise_for, 0

    def __init__(self):
        self.objects, self.deleted, self.errors = {}, set(), {}
        self.spec, self.cache = SimpleNamespace(cluster_stack=None), RenderCache()
        self._stored = Inventory(version=1).as_text()

    async def reconcile(self, release, color, dies_after=None, refuses=None):
        number, stages = release
        self.inventory = Inventory.parse(self._stored)
        self._writes_left, self._refused = dies_after, refuses
        listed = [stage(name) for name, _ in stages]
        hooks = Hooks.model_validate({INSTALL: listed, UPGRADE: listed})
        charts = {name: Chart(names, f"color: {color}", "") for name, names in stages}
        addons = Addons("r", "v", "v1.33.4", f"source {number}", hooks, charts)
        try:
            with suppress(NotReady):
                await Installer(self, self, Renderer(None, addons, None, self.cache)).sync()
                self.spec.cluster_stack, self.cache = "applied", RenderCache()
            await self.save()
        except Crash:
            self.cache = RenderCache()

    def _written(self):
        if self._writes_left == 0:
            raise Crash
        self._writes_left = self._writes_left and self._writes_left - 1

    async def save(self, **_):
        self._stored = self.inventory.as_text()
        self._written()

    async def apply(self, manifest):
        if (name := manifest["metadata"]["name"]) == self._refused:
            raise ObjectError("refused")
        self.objects[name] = manifest
        self._written()
        return manifest

    async def find(self, entry):
        return self.objects.get(entry.name)

    async def delete(self, live):
        self.deleted.add(name := live["metadata"]["name"])
        del self.objects[name]
        self._written()

    async def report(self, _):
        pass

    def condition(self, _):
        return nullcontext()

    set_condition = remove_condition = record_event = show_progress = lambda *_: None


async def render_chart(_, addons, name, values):
    """A chart's `folder` holds the names of its objects. Those in capitals exist only in red."""
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": each, "uid": each, "labels": OWNED},
            "data": (addons.source, values["color"]),
        }
        for each in addons.charts[name].folder
        if each.islower() or values["color"] == "red"
    ]


@st.composite
def stages(draw):
    """Any object may be in any stage, or in none."""
    names = draw(st.lists(st.sampled_from("abc"), min_size=1, unique=True))
    homes = draw(st.dictionaries(st.sampled_from("wxyZ"), st.sampled_from(names)))
    return [(name, [each for each, home in homes.items() if home == name]) for name in names]


STEP = st.tuples(
    st.integers(0, 2),
    st.sampled_from(["red", "blue"]),
    st.none() | st.integers(0, 10),
    st.none() | st.sampled_from("wxyZ"),
)


# The operator dies just after it has pruned a dropped stage, and the Cluster is rolled back.
@example(
    [[("a", ["w"])], [("b", [])]],
    [(0, "red", None, None), (1, "red", 3, None), (0, "red", None, None)],
)
@given(st.lists(stages(), min_size=3, max_size=3), st.lists(STEP, min_size=1, max_size=8))
def test_any_history_ends_with_the_last_release_and_spares_what_all_of_them_have(releases, steps):
    def names_in(number, color):
        names = (name for _, names in releases[number] for name in names)
        return {name for name in names if name.islower() or color == "red"}

    async def live_through():
        for number, *rest in (*steps, steps[-1][:2]):
            await world.reconcile((number, releases[number]), *rest)

    world = World()
    with patch.object(rendering, "render_chart", render_chart):
        asyncio.run(live_through())

    number, color, *_ = steps[-1]
    wanted = dict.fromkeys(names_in(number, color), (f"source {number}", color))
    assert {name: each["data"] for name, each in world.objects.items()} == wanted
    assert {each.name for each in world.inventory.objects} == wanted.keys()
    assert world.deleted.isdisjoint(set.intersection(*(names_in(*step[:2]) for step in steps)))
