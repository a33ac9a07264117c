"""Runs the health check in Lua 5.1, the version that Argo CD embeds."""

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from ebbtide.reconcilers import areas
from tests.support import objects as o
from tests.support.chart import CHART
from tests.support.waiting import eventually

CHECKS = yaml.safe_load((CHART / "argocd-health.yaml").read_text())["data"]


def health(obj):
    lua, group = LuaRuntime(), obj["apiVersion"].partition("/")[0]
    lua.globals().obj = lua.table_from(obj, recursive=True)
    return lua.execute(CHECKS[f"resource.customizations.health.{group}_{obj['kind']}"])["status"]


def test_every_kind_with_a_status_has_a_check():
    kinds = {kind.resource.kind for kind in areas.kinds() if kind.is_reconciled()}
    assert {key.rpartition("_")[2] for key in CHECKS} == kinds


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"spec": {"suspend": True}}, "Suspended"),
        ({"metadata": {"annotations": {"ebbtide.io/paused": "true"}}}, "Suspended"),
        ({"spec": {"upscale": "0 0 30 2 *"}}, "Degraded"),
    ],
)
async def test_it_follows_what_the_operator_writes(cluster, ns, start, change, expected):
    async def seen():
        return health(await cluster.get(schedule))

    await cluster.create(schedule := o.schedule(namespaces=[ns]))
    assert await seen() == "Progressing"
    await start()
    await eventually(seen, "Healthy")
    edited = await cluster.patch(schedule, **change)
    assert health(edited) == ("Progressing" if "spec" in change else "Healthy")
    await eventually(seen, expected)


@pytest.mark.parametrize("ready", ["True", "False"])
def test_holding_off_is_a_suspension_whatever_the_predecessor_says(ready):
    helm_op = o.manifest("fleet.cattle.io/v1alpha1", "HelmOp", "a", "b")
    conditions = [{"type": "Ready", "status": ready}, {"type": "HoldingOff", "status": "True"}]
    assert health(helm_op | {"status": {"conditions": conditions}}) == "Suspended"
