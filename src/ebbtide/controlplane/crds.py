"""This module turns a pydantic model into a CustomResourceDefinition with a structural schema."""

from ebbtide.reconcilers.framework.api.models import CustomResource
from ebbtide.watchers.resources import CRDS, Json

# The API server refuses these keywords, drops them with a warning, or has no use for them.
_DROPPED = {"$defs", "title", "examples", "deprecated", "propertyNames"}


def crd(kind: type[CustomResource]) -> Json:
    resource = kind.resource
    columns = [
        {"name": column.name, "type": column.type, "jsonPath": column.path}
        | ({"priority": column.priority} if column.priority else {})
        for column in kind.columns
    ]
    version = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        **({"additionalPrinterColumns": columns} if columns else {}),
        "schema": {"openAPIV3Schema": schema(kind)},
    }
    names = {
        "kind": resource.kind,
        "listKind": f"{resource.kind}List",
        "plural": resource.plural,
        "singular": resource.kind.lower(),
        "categories": ["ebbtide"],
        **({"shortNames": list(kind.short_names)} if kind.short_names else {}),
    }
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": str(resource)},
        "spec": {
            "group": resource.group,
            "names": names,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "versions": [version],
        },
    }


def schema(kind: type[CustomResource]) -> Json:
    """Return a kind's OpenAPI schema, in the structural form that a CRD requires."""
    source = kind.model_json_schema()
    root = _structural(source, source.get("$defs", {}))
    fields = root["properties"]
    if "spec" not in root["required"]:
        # The server tries its CEL rules on this default without first filling in its fields.
        inner = fields["spec"]["properties"].items()
        fields["spec"]["default"] = {name: f["default"] for name, f in inner if "default" in f}
    root["required"] = ["spec"]
    fields |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "status": _without_defaults(fields["status"]) | {"default": {"observedGeneration": -1}}
        if kind.is_reconciled()
        else {"type": "object"},
    }
    return root


def _structural(node: Json, definitions: Json) -> Json:
    node = _inlined(node, definitions)
    result = {name: value for name, value in node.items() if name not in _DROPPED}
    if result.get("default") is None:
        result.pop("default", None)
    if "description" in result:
        result["description"] = " ".join(result["description"].split())
    if "const" in result:
        result["enum"] = [result.pop("const")]
    if "properties" in result:
        fields = result["properties"].items()
        result["properties"] = {name: _structural(field, definitions) for name, field in fields}
    if "items" in result:
        result["items"] = _structural(result["items"], definitions)
    match result.pop("additionalProperties", False):
        case dict(values):
            result["additionalProperties"] = _structural(values, definitions)
        case True:  # Left as it is, the server would accept it and prune all nested values.
            result["x-kubernetes-preserve-unknown-fields"] = True
    if not result.keys() & {"type", "x-kubernetes-int-or-string"}:
        result["x-kubernetes-preserve-unknown-fields"] = True
    return result


def _inlined(node: Json, definitions: Json) -> Json:
    """Resolve a reference, or an optional value. The field's own keywords win."""
    own = {name: value for name, value in node.items() if name not in ("$ref", "anyOf")}
    if "$ref" in node:
        return _inlined(definitions[node["$ref"].rpartition("/")[2]], definitions) | own
    if "anyOf" in node:
        choices = [choice for choice in node["anyOf"] if choice != {"type": "null"}]
        if len(choices) != 1:
            raise TypeError(f"a structural schema cannot hold the union {choices}")
        return _inlined(choices[0], definitions) | own
    return node


def _without_defaults(node: Json) -> Json:
    """Return a schema without defaults, or the server would put back what a status leaves out."""
    result = {name: value for name, value in node.items() if name != "default"}
    if "properties" in node:
        result["properties"] = {n: _without_defaults(f) for n, f in node["properties"].items()}
    for inner in {"items", "additionalProperties"} & node.keys():
        result[inner] = _without_defaults(node[inner])
    return result
