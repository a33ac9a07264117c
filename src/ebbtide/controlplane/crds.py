"""This module turns a pydantic model into a CustomResourceDefinition with a structural schema."""

from math import inf

from ebbtide.reconcilers.framework.api.models import WANTED, CustomResource, cel, matches
from ebbtide.watchers.resources import CRDS, Json

# The API server refuses these keywords, drops them with a warning, or has no use for them.
_DROPPED = {"$defs", "title", "examples", "deprecated", "propertyNames"}
#: The server limits what the rules of a CRD may cost, so past this many characters in all, a field
#: keeps its pattern.
_MOST_CHECKED_BY_CEL = 32_000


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
        # Without the subresource, one write creates an object along with its status.
        **({} if kind.is_report else {"subresources": {"status": {}}}),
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
    fields |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    fields["status"] = _without_defaults(fields.get("status", {"type": "object"}))
    if kind.is_reconciled():
        fields["status"]["default"] = {"observedGeneration": -1}
    if kind.is_report:
        del root["required"]
        return root
    if "spec" not in root["required"]:
        # The server tries its CEL rules on this default without first filling in its fields.
        inner = fields["spec"]["properties"].items()
        fields["spec"]["default"] = {name: f["default"] for name, f in inner if "default" in f}
    root["required"] = ["spec"]
    return root


def _structural(node: Json, definitions: Json, count: float = 1) -> Json:
    """Return the structural form of a schema that at most `count` values in one object have."""
    node = _inlined(node, definitions)
    result = {name: value for name, value in node.items() if name not in _DROPPED}
    if result.get("default") is None:
        result.pop("default", None)
    if "description" in result:
        result["description"] = " ".join(result["description"].split())
    if "const" in result:
        result["enum"] = [result.pop("const")]
    # If a pattern fails, the server can only quote it. A rule has a message.
    wanted = result.pop(WANTED, None)
    if wanted and count * result.get("maxLength", inf) <= _MOST_CHECKED_BY_CEL:
        rule = cel((matches(result.pop("pattern")[1:-1]), wanted))
        result |= {key: [*result.get(key, ()), *rules] for key, rules in rule.items()}
    if "properties" in result:
        fields = result["properties"].items()
        result["properties"] = {
            name: _structural(field, definitions, count) for name, field in fields
        }
    if "items" in result:
        result["items"] = _structural(
            result["items"], definitions, count * result.get("maxItems", inf)
        )
    match result.pop("additionalProperties", False):
        case dict(values):
            result["additionalProperties"] = _structural(
                values, definitions, count * result.get("maxProperties", inf)
            )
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
