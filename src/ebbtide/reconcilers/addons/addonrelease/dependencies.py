"""This module checks whether a cluster has the add-ons that a HelmOp depends on."""

from collections.abc import Sequence

from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease, CachedHelmOp


def unmet(
    helm_op: CachedHelmOp, neighbours: Sequence[tuple[CachedHelmOp, CachedAddonRelease]]
) -> list[str]:
    """Return the names of the dependencies that a cluster lacks.

    `neighbours` are the other HelmOps that target the cluster, each with its AddonRelease there.
    """
    names = []
    for dependency in helm_op.spec.depends_on if helm_op.spec else ():
        selector = dependency.selector.compile() if dependency.selector else None
        matches = [
            release
            for other, release in neighbours
            if other.key.name == dependency.name
            or (not dependency.name and selector and selector.matches(_labels(other)))
        ]
        accepted = dependency.accepted_states or ["Ready"]
        names += [each.spec.helm_op for each in matches if each.state[0] not in accepted]
        if not matches:
            names.append(f"{dependency.name or 'a selector'} (no match on this cluster)")
    return sorted(set(names))


def _labels(helm_op: CachedHelmOp) -> dict[str, str]:
    """Return a HelmOp's `spec.labels`, with the two that Fleet adds."""
    name, namespace = helm_op.key.name, helm_op.key.namespace
    own = {"fleet.cattle.io/bundle-name": name, "fleet.cattle.io/bundle-namespace": namespace}
    return (helm_op.raw_spec.get("labels") or {}) | own
