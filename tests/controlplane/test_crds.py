"""The generated CRDs, judged by the real API server. `validate` has to agree with it."""

import json

import pytest
import yaml

from ebbtide.reconcilers import areas
from ebbtide.reconcilers.framework.commands import manifests
from tests.support import objects as o
from tests.support.commands import ebbtide
from tests.support.schedules.crons import INVALID, VALID
from tests.support.waiting import eventually


def schedule(name="office", **spec):
    return o.schedule(name, **{"namespaces": ["shop"]} | spec)


def excluding(**requirement):
    return schedule(excludeLabels={"matchExpressions": [{"key": "a"} | requirement]})


def offline_errors(manifest, tmp_path):
    (file := tmp_path / "manifest.json").write_text(json.dumps(manifest))
    return "\n".join(manifests.read([file], areas.kinds()).errors)


async def test_the_printed_crds_pass_strict_validation(sandbox):
    printed = await ebbtide("crds")
    kinds = [crd["spec"]["names"]["kind"] for crd in yaml.safe_load_all(printed.out)]
    assert kinds == [kind.resource.kind for kind in areas.kinds()]
    assert "LightsOutSchedule" in kinds
    flags = "--server-side", "--validate=strict", "--warnings-as-errors", "--dry-run=server"
    applied = sandbox.kubectl("apply", *flags, "-f", "-", stdin=printed.out)
    assert applied.count("applied") == len(kinds)


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (schedule(timezone="Mars/Olympus"), "spec.timezone"),
        (schedule(timezone="europe/berlin"), "spec.timezone"),
        (schedule(timezone="+01:00"), "spec.timezone"),
        (schedule(downscale="0 8 * * 1-5"), "downscale"),
        (schedule(downscale=None), "spec.downscale"),
        (schedule(namespaces=[]), "namespaceSelector"),
        (schedule(excludeNamespaces=["prod-*"]), "spec.excludeNamespaces[0]"),
        (schedule(workloadTypes=["DaemonSet"]), "spec.workloadTypes[0]"),
        (schedule(suspend="yes"), "spec.suspend"),
        (schedule(upscaleRateLimit={"batchSize": 0}), "spec.upscaleRateLimit.batchSize"),
        (schedule(upscaleRateLimit={"delayBetweenBatches": "1d"}), "delayBetweenBatches"),
        (schedule(upscaleRateLimit={"delayBetweenBatches": "-5s"}), "delayBetweenBatches"),
        (schedule(argoCD={"warmupTimeout": "0s"}), "spec.argoCD.warmupTimeout"),
        (schedule(fluxCD={"namespace": "Flux"}), "spec.fluxCD.namespace"),
        (schedule(argocd={}), "spec.argocd"),
        (excluding(operator="Like"), "spec.excludeLabels.matchExpressions[0].operator"),
        (excluding(operator="In"), "spec.excludeLabels.matchExpressions[0]"),
        (excluding(operator="Exists", values=["x"]), "spec.excludeLabels.matchExpressions[0]"),
        (schedule("x" * 64), "metadata.name"),
        (o.schedule(namespace="default", namespaces=["x"]), "spec.namespaces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_mistake_is_refused_by_the_server_and_offline(cluster, tmp_path, manifest, field):
    assert field in await cluster.try_create(manifest)
    assert field in offline_errors(manifest, tmp_path)


@pytest.mark.parametrize(
    "manifest",
    [
        schedule(timezone=""),
        schedule(timezone="Local"),
        schedule(timezone="America/Argentina/Buenos_Aires", argoCD=None),
        schedule(namespaces=None, namespaceSelector={}),
        schedule(argoCD={"warmupTimeout": "1.5h", "syncWaves": False}, customResources=[]),
        excluding(operator="NotIn", values=["", "x"]),
    ],
)
async def test_what_lightsout_accepts_is_accepted(cluster, tmp_path, manifest):
    assert await cluster.try_create(manifest) == offline_errors(manifest, tmp_path) == ""


async def test_the_cel_rule_agrees_with_the_cron_parser(cluster):
    for expression, _ in VALID:
        assert await cluster.try_create(schedule(upscale=expression)) == ""
    for expression, _, is_visible in INVALID:
        refusal = await cluster.try_create(schedule(upscale=expression))
        assert ("five cron fields" in refusal) == is_visible, expression


async def test_defaults_columns_and_descriptions(cluster, sandbox):
    stored = await cluster.create(schedule(argoCD={}))
    assert stored["spec"].items() >= {"timezone": "UTC", "includeOwnedWorkloads": False}.items()
    assert (
        stored["spec"]["argoCD"].items() >= {"namespace": "argocd", "warmupTimeout": "10m"}.items()
    )
    assert await cluster.status(stored) == {"observedGeneration": -1}

    columns = sandbox.kubectl("get", "lightsoutschedules").splitlines()[0].split()
    assert columns == ["NAME", "STATE", "UPSCALE", "DOWNSCALE", "SUSPENDED", "READY", "AGE"]
    field = "lightsoutschedule.spec.upscaleRateLimit.batchSize"
    await eventually(lambda: "This many workloads" in sandbox.kubectl("explain", field))
