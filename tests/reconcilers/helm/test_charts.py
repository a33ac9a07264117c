"""These tests cover versions, indexes and schemas, with no cluster."""

import json

import pytest

from ebbtide.reconcilers.framework.formats.documents import Unreadable
from ebbtide.reconcilers.helm.charts import indexes, schemas, semver
from tests.support.addons import charts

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
