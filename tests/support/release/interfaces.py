"""Reads what a checkout offers its users, in the form of the golden files."""

import ast
import json
import re
import sys
from functools import cache
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.operator import Program

HERE = Path(__file__).parent
AREAS = "schedules,aws,openstack,clusterstacks,addons"

_KEY = re.compile(r"(([a-z]+\.)?ebbtide\.io|lightsout\.techsupport\.mk)/(?!v1)[a-z-]+")
#: In the output of `plan`, these hold a user's data or a CloudFormation template.
_OPAQUE = ("template", "parameters", "values")


@cache
def crd_manifests(checkout):
    return list(yaml.load_all(checkout.ebbtide("crds"), yaml.CSafeLoader))


def crds(checkout):
    found = {}
    for crd in crd_manifests(checkout):
        spec = crd["spec"]
        described = {"scope": spec["scope"], "names": spec["names"]}
        for version in (each for each in spec["versions"] if each["served"]):
            described[version["name"]] = {
                "subresources": sorted(version.get("subresources", {})),
                "columns": [each["name"] for each in version.get("additionalPrinterColumns", [])],
                "schema": _bare(version["schema"]["openAPIV3Schema"]),
            }
        found[crd["metadata"]["name"]] = described
    return found


def chart_values(checkout):
    chart = checkout.root / "charts/ebbtide"
    schema = json.loads((chart / "values.schema.json").read_text())
    values = yaml.safe_load((chart / "values.yaml").read_text())
    return {"values": {"schema": _with_defaults(_bare(schema, schema), values)}}


def _bare(schema, root=None):
    """Without prose, and with each reference replaced by what it refers to."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        _, section, name = schema["$ref"].split("/")
        schema = root[section][name] | schema
    bare = {}
    for keyword, value in schema.items():
        if keyword == "properties":
            bare[keyword] = {name: _bare(each, root) for name, each in value.items()}
        elif keyword in ("items", "additionalProperties"):
            bare[keyword] = _bare(value, root)
        elif keyword in ("oneOf", "anyOf", "allOf"):
            bare[keyword] = [_bare(each, root) for each in value]
        elif keyword == "x-kubernetes-validations":
            bare["rules"] = [each["rule"] for each in value]
        elif keyword not in ("description", "title", "definitions") and keyword[0] != "$":
            bare[keyword] = value
    return bare


def _with_defaults(schema, values):
    if "properties" not in schema:
        return schema | {"default": values}
    properties = {
        name: _with_defaults(each, values[name]) if name in values else each
        for name, each in schema["properties"].items()
    }
    return schema | {"properties": properties}


@cache
def _introspected(checkout):
    return json.loads(checkout.python(HERE / "introspect.py"))


def commands(checkout):
    return _introspected(checkout)["commands"]


def variables(checkout):
    return _introspected(checkout)["variables"]


@cache
def strings(checkout):
    """Every string literal in the source."""
    return {
        node.value
        for file in (checkout.root / "src").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }


def reasons(checkout):
    """Every word of the source that could be a reason. The golden file has only the real ones."""
    return sorted(
        filter(re.compile("[A-Z][A-Za-z]+|PRINCIPAL_[A-Z_]+").fullmatch, strings(checkout))
    )


def metadata_keys(checkout):
    """Of annotations, labels and finalizers."""
    texts = strings(checkout).union(_introspected(checkout)["constants"])
    return sorted(filter(_KEY.fullmatch, texts))


def make_targets(checkout):
    return sorted(re.findall(r"^([a-z-]+):(?!=)", (checkout.root / "Makefile").read_text(), re.M))


def plan(checkout, manifests, helm):
    """The keys and types in `plan -o json`, by kind."""
    arguments = "plan", "-o", "json", "--at=2027-12-22T12:00:00Z", "-f", manifests
    # One HelmOp's values cannot be rendered, which shows the key `error` and makes the status 1.
    entries = json.loads(checkout.ebbtide(*arguments, codes=[1], EBBTIDE_HELM=str(helm)))
    found = {}
    for entry in entries:
        found.setdefault(entry["kind"], set()).update(_typed_keys(entry))
    return {kind: sorted(keys) for kind, keys in sorted(found.items())}


def _typed_keys(value, path=""):
    if path:
        types = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
        yield f"{path} ({types.get(type(value), 'number')})"
    if isinstance(value, list):
        for item in value:
            yield from _typed_keys(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in _OPAQUE:
        for key, item in value.items():
            yield from _typed_keys(item, f"{path}.{key}")


async def endpoints(checkout, kubeconfig, directory, helm, aws_url):
    """The routes and metrics of an operator that runs every area, for a shard with no objects."""
    flags = (
        *(f"--controllers={AREAS}", "--shard=empty", "--no-leader-elect", "--cluster-name=test"),
        *("--local", f"--release-dir={directory}", f"--helm={helm}"),
    )
    aws = {
        "AWS_ENDPOINT_URL": aws_url,
        "AWS_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": "unused",
        "AWS_SECRET_ACCESS_KEY": "unused",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    async with Program.running(
        kubeconfig,
        directory / "operator.log",
        *flags,
        command=(sys.executable, "-P", HERE / "show_labels.py"),
        variables=checkout.variables | aws,
    ) as operator:
        await operator.ready()
        replies = {path: await operator.probe(path) for path in ("/healthz", "/readyz", "/metrics")}
    return {
        "routes": {path: status for path, (status, _) in replies.items()},
        "metrics": dict(sorted(_metrics(replies["/metrics"][1]))),
    }


def _metrics(text):
    for family in text_string_to_metric_families(text):
        # The library's own, which exist only on Linux.
        if not family.name.startswith("process_"):
            labels = set(family.documentation.split()).union(*(s.labels for s in family.samples))
            name = family.name + "_total" * (family.type == "counter")
            yield name, {"type": family.type, "labels": sorted(labels - {"le"})}
