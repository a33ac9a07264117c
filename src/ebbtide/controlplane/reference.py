"""Prints the field reference, `docs/reference/README.md`, from the same schemas as the CRDs."""

import json
from collections.abc import Iterator

from ebbtide.controlplane.crds import schema
from ebbtide.reconcilers import areas
from ebbtide.watchers.resources import Json


def lines() -> Iterator[str]:
    yield "# Field reference\n\nGenerated from the models by `make generate`."
    for kind in areas.kinds():
        root, resource = schema(kind), kind.resource
        scope = "namespaced" if resource.namespaced else "cluster-scoped"
        yield f"\n## {resource.kind}\n\n`{resource.api_version}`, {scope}. {root['description']}\n"
        yield "| Field | Type | Default | Meaning |\n|---|---|---|---|"
        for part in "spec", "status":
            yield from _rows(part, root["properties"][part])


def _rows(path: str, node: Json) -> Iterator[str]:
    if "items" in node:
        yield from _rows(f"{path}[]", node["items"])
    for name, field in node.get("properties", {}).items():
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        default = "required" if name in node.get("required", ()) else default
        yield f"| `{path}.{name}` | {_type(field)} | {default} | {field['description']} |"
        yield from _rows(f"{path}.{name}", field)


def _type(node: Json) -> str:
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if "x-kubernetes-int-or-string" in node:
        return "integer or string"
    if "items" in node:
        return f"list of {_type(node['items'])}"
    if "additionalProperties" in node:
        return f"map of {_type(node['additionalProperties'])}"
    return "time" if node.get("format") == "date-time" else str(node.get("type", "any"))


if __name__ == "__main__":
    print(*lines(), sep="\n")
