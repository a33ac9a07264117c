"""This post-renderer keeps CRDs through an uninstall, and confines objects to a namespace.

Helm runs this file as a script on every install, so it imports nothing until there is work to do.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CRD = "CustomResourceDefinition"
_MAP, _TEXT = "tag:yaml.org,2002:map", "tag:yaml.org,2002:str"


def rewrite(text: str, keeps_crds: bool, namespace: str, cluster_scoped: list[str]) -> str:
    """Return the changed manifests, or raise `ValueError` for an object that cannot be confined.

    It works on YAML's nodes, so that each scalar keeps its spelling.
    """
    import yaml

    def child(node: "Any", key: str) -> "Any":
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        return next((value for name, value in pairs if name.value == key), None)

    def at(node: "Any", *path: str) -> str:
        for key in path:
            node = child(node, key)
        return str(node.value) if isinstance(node, yaml.ScalarNode) else ""

    def put(node: "Any", key: str, *rest: str) -> "Any":
        """Return a copy with a value set, as an alias may share the node. `rest` ends with it."""
        if rest[1:]:
            inner = put(child(node, key), *rest)
        else:
            inner = yaml.ScalarNode(_TEXT, rest[0], style='"')
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        others = [pair for pair in pairs if pair[0].value != key]
        return yaml.MappingNode(_MAP, [*others, (yaml.ScalarNode(_TEXT, key), inner)])

    def changed(node: "Any") -> "Any":
        kind = at(node, "kind")
        if kind.endswith("List") and isinstance(items := child(node, "items"), yaml.SequenceNode):
            items.value = list(map(changed, items.value))
        elif kind and namespace:
            if f"{at(node, 'apiVersion').rpartition('/')[0]}/{kind}" in cluster_scoped:
                raise ValueError(
                    f"the {kind} {at(node, 'metadata', 'name')} is cluster-scoped, "
                    "which spec.namespace forbids: use defaultNamespace"
                )
            return put(node, "metadata", "namespace", namespace)
        elif kind == CRD and keeps_crds:
            return put(node, "metadata", "annotations", "helm.sh/resource-policy", "keep")
        return node

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    documents = list(map(changed, yaml.compose_all(text, loader)))
    return str(yaml.serialize_all(documents, Dumper=dumper, explicit_start=True, width=2**30))


def main(
    packages: str, reason_file: str, crds: str, namespace: str = "", *cluster_scoped: str
) -> None:
    """Filter stdin to stdout. `crds` is keep or delete, and each kind is given as GROUP/KIND."""
    text = sys.stdin.buffer.read().decode()
    if namespace or (crds == "keep" and CRD in text):
        sys.path.append(packages)  # PyYAML is there. Python starts faster without `site`.
        try:
            text = rewrite(text, crds == "keep", namespace, list(cluster_scoped))
        except ValueError as error:
            from pathlib import Path

            Path(reason_file).write_text(str(error), encoding="utf-8")
            sys.exit(1)
    # Helm treats empty output as a failure, although a chart may well be empty.
    sys.stdout.buffer.write((text if text.strip() else "# Empty\n").encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
