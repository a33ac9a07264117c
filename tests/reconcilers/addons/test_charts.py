"""Where charts come from, and which version is taken."""

import json

import pytest
from aiohttp import web

from ebbtide.reconcilers.clients.oci import basic
from ebbtide.reconcilers.helm.charts import schemas
from tests.support.addons import charts
from tests.support.clusterstacks.releases import archive
from tests.support.servers.proxy import answer
from tests.support.servers.registry import PASSWORD, USER

LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


async def is_refused(addons, obj, words):
    """Wait until a HelmOp that has a cluster reports that it has no chart."""
    await addons.reports(obj, "ChartUnavailable", words, type_="Accepted")
    await addons.reports(obj, "ErrApplied", words)


async def test_with_a_list_of_hosts_helm_fetches_no_schema(addons, files):
    odd = {
        schemas.NAME: json.dumps({"$ref": files.put("schema.json", b"{}")}),
        "Chart.yaml": "{apiVersion: v2, name: demo, version: 2.0.0, home: '', home: ''}",
    }
    addons.repository.publish("2.0.0", data=charts.chart(**odd))
    await addons.add_cluster()
    await addons.start(chart_hosts="127.0.0.1")
    obj = await addons.helm_op(wait=None)
    await addons.release_reports(obj, "SchemaRefused", "helm.skipSchemaValidation")
    await addons.edit(obj, helm={"skipSchemaValidation": True})
    assert files.seen(lambda call: call.path == "/schema.json") == []


@pytest.mark.slow
async def test_a_version_that_does_not_exist_leaves_the_release_alone(addons, cluster):
    addons.repository.publish("v1.2.3")
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"version": "v1.2.3"})
    for version, words in ("9.x", "matches '9.x'"), ("newest", "'newest' is neither"):
        await addons.edit(obj, helm={"version": version}, wait=None)
        await is_refused(addons, obj, words)
        assert await cluster.condition(obj, "Accepted", "status") == "False"
    await addons.edit(obj, helm={"version": "v1.2.3"})
    assert (await addons.shown("version"), await addons.revision()) == ("v1.2.3", 1)


async def test_polling_follows_a_constraint_and_each_target_has_its_own(addons, cluster, files):
    for name in "c1", "c2":
        await addons.add_cluster(name)
    await addons.start()
    targets = [addons.target(), addons.target("c2", helm={"version": "1.0.0"})]
    obj = await addons.helm_op(helm={"version": "1.x"}, targets=targets, pollingInterval="1s")
    files.inject(answer(503))
    await addons.reports(obj, "ChartUnavailable", "503", type_="Polled")
    await addons.reports(obj, "ChartUnavailable", "503")
    for version in "1.1.0", "2.0.0":
        addons.repository.publish(version)
    files.heal()
    await addons.shows("1.1.0", "version")
    await addons.becomes(obj)
    assert await cluster.status(obj, "version") == "1.1.0"
    assert (await addons.revision("c2"), len(addons.repository.downloads)) == (1, 2)


async def test_a_tarball_with_credentials(addons, cluster, files):
    async def guard(call, forward):
        is_known = call.headers.get("Authorization") == basic("me", "pass word")
        return await forward() if is_known else web.Response(status=401)

    files.inject(guard)
    await addons.add_cluster()
    await addons.start()
    helm = {"repo": "", "chart": addons.repository.publish("3.0.0")}
    obj = await addons.helm_op(helm=helm, helmSecretName="login", wait=None)
    await is_refused(addons, obj, "no Secret login")
    await cluster.create(secret := addons.secret("login", username="me"))
    await is_refused(addons, obj, "both username and password")
    await cluster.patch(secret, stringData={"password": "pass word\n"})
    await addons.becomes(obj)
    assert await cluster.status(obj, "version") == await addons.shown("version") == "3.0.0"


async def test_what_is_no_chart_is_refused_with_the_reason(addons):
    await addons.start(chart_hosts="127.0.0.1")
    obj = await addons.helm_op(wait=None)
    cases = {
        "does not have the digest": {"digest": "0" * 64},
        "is truncated": {"data": charts.chart()[:-9]},
        "escapes its folder": {"data": archive({"demo/../../x": ""})},
        "holds no folder with a Chart.yaml": {"data": archive({"demo/values.yaml": ""})},
        "is not an http or https URL": {"urls": ["file:///charts/demo.tgz"]},
        "the host localhost is not among": {
            "urls": [addons.repository.url.replace("127.0.0.1", "localhost")]
        },
    }
    for minor, (words, entry) in enumerate(cases.items()):
        addons.repository.publish(version := f"2.{minor}.0", **entry)
        await addons.edit(obj, helm={"version": version}, wait=None)
        await addons.reports(obj, "ChartUnavailable", words)
    await addons.edit(obj, helm={"repo": "/var/charts"}, wait="InvalidSpec")
    message = await addons.cluster.condition(obj, "Accepted", "message")
    assert message.startswith("helm options invalid: repo must be")


@pytest.mark.registry
async def test_a_registry_with_a_login_and_a_private_ca(addons, cluster, registry):
    def push(tag, version):
        return registry.push("charts/demo", tag, {"demo.tgz": charts.chart(version)}, layer=LAYER)

    first, _ = await push("1.0.0", "1.0.0"), await push("1.1.0_b2", "1.1.0+b2")
    inner = await registry.push_index("charts/demo", None, await push(None, "2.0.0"))
    signature = await registry.push("charts/demo", None, {"signature": b"signed"})
    await registry.push_index("charts/demo", "2.0.0", signature, inner)
    await registry.push_index("charts/demo", "4.0.0", first, inner)
    await cluster.create(secret := addons.secret("login", username=USER, password=PASSWORD))
    await addons.add_cluster()
    await addons.start()
    helm = {"repo": f"oci://{registry.host}/charts/demo", "chart": "", "version": "1.x"}
    obj = await addons.helm_op(helm=helm, helmSecretName="login", wait=None)
    await is_refused(addons, obj, "has a certificate that is not trusted")
    await addons.edit(obj, insecureSkipTLSVerify=True)
    assert await addons.shown("version") == "1.1.0+b2"

    await cluster.patch(secret, stringData={"cacerts": registry.ca_file.read_text()})
    await addons.edit(obj, insecureSkipTLSVerify=False, helm={"version": "2.0.0"})
    assert await addons.shown("version") == "2.0.0"
    await addons.edit(obj, helm={"version": "3.0.0"}, wait=None)
    await is_refused(addons, obj, "manifests/3.0.0 answered 404")
    await addons.edit(obj, helm={"version": "4.0.0"}, wait=None)
    await is_refused(addons, obj, "has 2 artifacts that fit")
