"""Where charts come from, and which version is taken."""

import json

import pytest
from aiohttp import web

from ebbtide.reconcilers.clients.oci import basic
from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.helm.charts import indexes, schemas, semver
from tests.support.addons import charts
from tests.support.clusterstacks.releases import archive
from tests.support.servers.proxy import answer
from tests.support.servers.registry import PASSWORD, USER

LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
OFFERED = ["v1.2.3", "1.10.0", "1.9", "2.0.0-rc.1", "latest", "1.0.0-01", "0.1.0+b7", "00.0.07"]


@pytest.mark.parametrize(
    ("constraint", "version"),
    [
        ("", "1.10.0"),
        ("1.2.3", "v1.2.3"),
        ("~1.9", "1.9"),
        (">=2.0.0-0", "2.0.0-rc.1"),
        ("9.x", ""),
    ],
)
async def test_the_highest_version_that_fits_is_taken(go, constraint, version):
    assert await semver.highest(go, constraint, OFFERED) == version


def test_an_index_is_read_as_it_is_spelt(tmp_path):
    (file := tmp_path / "index.yaml").write_text(
        "\ufeffapiVersion: v1\r\nentries:\r\n  other: [{version: 9, urls: [x]}]\r\n  demo:\r\n"
        "  - {dependencies: [{version: 7}], annotations: {}, urls: [a, b], version: 1.10}\r\n"
        "  - {keywords: [], version: 1.9.0, digest: 'sha256:ab', urls: &u [c]}\r\n"
        "  - {version: 1.8.0}\r\n"
    )
    assert indexes.versions(file, "demo") == {"1.10": ("a", ""), "1.9.0": ("c", "ab")}
    for text in "<html>", "a: [", "[" * 500:
        file.write_text(text)
        with pytest.raises(Unreadable):
            indexes.versions(file, "demo")


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("demo.tgz", "https://repo.example/a/demo.tgz?sig=1"),
        ("/b/demo.tgz", "https://repo.example/b/demo.tgz?sig=1"),
        ("https://other.example/demo.tgz", "https://other.example/demo.tgz"),
        ("//other.example/demo.tgz", "https://other.example/demo.tgz"),
        ("oci://other.example:5000/demo", "oci://other.example:5000/demo:1.0.0_b2"),
        ("oci://other.example/demo:1.0.0", "oci://other.example/demo:1.0.0"),
    ],
)
def test_an_entry_leads_where_it_leads_helm(given, url):
    index = "https://repo.example/a/index.yaml?sig=1"
    assert indexes.IndexEntry(given, "").located(index, "1.0.0+b2").url == url


@pytest.mark.parametrize("is_subchart", [False, True])
@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/$defs/a"}, ""),
        ({"properties": {"$ref": {"$ref": "urn:example:a"}}}, ""),
        ({"allOf": [{"$ref": "https://me:hush@a.example/b#/c"}]}, "to 'https://a.example/b'"),
        ({"$id": "https://a.example/", "items": {"$dynamicRef": "b.json"}}, "to 'b.json'"),
        ({"$schema": "http://json-schema.org/draft-03/schema"}, "draft-03"),
        ({"$ref": "file:///a.json"}, "file:///a.json"),
        ("{", "is not JSON"),
    ],
)
def test_what_a_schema_would_have_helm_load(tmp_path, schema, words, is_subchart):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    data = charts.chart(**{schemas.NAME: f"\ufeff{text}"})
    (file := tmp_path / "demo.tgz").write_bytes(
        charts.chart(**{"charts/sub.tgz": data}) if is_subchart else data
    )
    schema_problem = schemas.schema_problem(file)
    assert words in schema_problem if words else not schema_problem


async def test_with_a_list_of_hosts_helm_fetches_no_schema(addons, files):
    odd = {
        schemas.NAME: json.dumps({"$ref": files.put("schema.json", b"{}")}),
        "Chart.yaml": "{apiVersion: v2, name: demo, version: 2.0.0, home: '', home: ''}",
    }
    addons.repository.publish("2.0.0", data=charts.chart(**odd))
    await addons.add_cluster()
    await addons.start(chart_hosts="127.0.0.1")
    obj = await addons.helm_op(wait=None)
    await addons.says(obj, "set helm.skipSchemaValidation")
    await addons.edit(obj, helm={"skipSchemaValidation": True})
    assert files.seen(lambda call: call.path == "/schema.json") == []


async def test_a_version_that_does_not_exist_leaves_the_release_alone(addons, cluster):
    addons.repository.publish("v1.2.3")
    await addons.add_cluster()
    await addons.start()
    obj = await addons.helm_op(helm={"version": "v1.2.3"})
    for version, words in ("9.x", "no version matches '9.x'"), ("newest", "neither a version nor"):
        await addons.edit(obj, helm={"version": version}, wait=None)
        await addons.says(obj, words)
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
    await addons.says(obj, "answered 503", "Polled")
    await addons.says(obj, "answered 503")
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
    await addons.says(obj, "there is no Secret login")
    await cluster.create(secret := addons.secret("login", username="me"))
    await addons.says(obj, "both username and password")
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
        await addons.says(obj, words)
    await addons.edit(obj, helm={"repo": "/var/charts"}, wait="InvalidSpec")
    message = await addons.cluster.condition(obj, "Accepted", "message")
    assert message.startswith("helm options invalid: repo must be")


@pytest.mark.registry
async def test_a_registry_with_a_login_and_a_private_ca(addons, cluster, registry):
    for version in "1.0.0", "1.1.0+b2", "2.0.0":
        layers = {"demo.tgz": charts.chart(version)}
        await registry.push("charts/demo", version.replace("+", "_"), layers, layer=LAYER)
    await cluster.create(secret := addons.secret("login", username=USER, password=PASSWORD))
    await addons.add_cluster()
    await addons.start()
    helm = {"repo": f"oci://{registry.host}/charts/demo", "chart": "", "version": "1.x"}
    obj = await addons.helm_op(helm=helm, helmSecretName="login", wait=None)
    await addons.says(obj, "has a certificate that is not trusted")
    await addons.edit(obj, insecureSkipTLSVerify=True)
    assert await addons.shown("version") == "1.1.0+b2"

    await cluster.patch(secret, stringData={"cacerts": registry.ca_file.read_text()})
    await addons.edit(obj, insecureSkipTLSVerify=False, helm={"version": "2.0.0"})
    assert await addons.shown("version") == "2.0.0"
    await addons.edit(obj, helm={"version": "3.0.0"}, wait=None)
    await addons.says(obj, "manifests/3.0.0 answered 404")
