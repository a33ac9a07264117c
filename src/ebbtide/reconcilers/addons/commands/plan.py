"""This module shows, for `ebbtide plan`, the values that each given Cluster would get."""

import asyncio
import json
from collections.abc import Iterator
from textwrap import indent

import yaml

from ebbtide.reconcilers.addons.api.addonrelease import as_json
from ebbtide.reconcilers.addons.api.clustergroup import ClusterGroup
from ebbtide.reconcilers.addons.api.clusters import Cluster, for_templates
from ebbtide.reconcilers.addons.api.helmop import HelmOp, source_problem
from ebbtide.reconcilers.addons.api.objects import CachedClusterGroup
from ebbtide.reconcilers.addons.api.options import AddonOptions
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.options import options_for, release_ref
from ebbtide.reconcilers.addons.targeting.targets import Candidate
from ebbtide.reconcilers.addons.values import rendering
from ebbtide.reconcilers.addons.values.context import context_of
from ebbtide.reconcilers.addons.values.references import references
from ebbtide.reconcilers.clients.clusterapi import CLASSES, CLUSTERS
from ebbtide.reconcilers.framework.commands.failure import Failure
from ebbtide.reconcilers.framework.commands.manifests import (
    Manifests,
    as_written,
    is_of_kind,
)
from ebbtide.reconcilers.framework.commands.sections import PlanSection
from ebbtide.reconcilers.framework.formats.wording import counted
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.reconcilers.helm.settings import HelmSettings
from ebbtide.watchers.resources import Json, Key, Resource, key_of


def section(manifests: Manifests) -> PlanSection | None:
    """Return the area's part of `ebbtide plan`, which fails if any values cannot be rendered."""
    entries = summaries(manifests)
    failed = failures(entries)
    failure = f"The values cannot be rendered for {counted(failed, 'cluster')}." if failed else ""
    return PlanSection.of(entries, as_text, failure=failure)


def summaries(manifests: Manifests) -> list[Json]:
    """Return an entry for each HelmOp, with its outcome on each Cluster of its namespace."""
    helm_ops = [obj for obj in manifests.objects if isinstance(obj, HelmOp)]
    if not helm_ops:
        return []
    try:
        # They go through JSON, as the API server has only strings for keys.
        others = [as_written(json.loads(json.dumps(raw))) for raw in manifests.others]
        candidates = list(_candidates(manifests, others))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Failure("A Cluster or another object does not have Kubernetes' shape.") from None
    return [asyncio.run(_summary(each, candidates, others)) for each in helm_ops]


def as_text(summary: Json) -> str:
    lines = ["{kind} {namespace}/{name}\n".format_map(summary)]
    for each in summary["clusters"]:
        if "error" in each:
            lines.append(f"  Cluster {each['name']}: error: {each['error']}\n")
        elif "values" in each:
            lines.append(f"  Cluster {each['name']}: release {each['release']}\n")
            lines.append(indent(yaml.safe_dump(each["values"], allow_unicode=True), "    "))
            lines += ["    # valuesFrom is merged over this on the cluster.\n"] * each["valuesFrom"]
            lines += [f"    # Warning: {warning}.\n" for warning in each["warnings"]]
        else:
            lines.append(f"  Cluster {each['name']}: not targeted\n")
    if not summary["clusters"]:
        lines.append("  Give a Cluster of this namespace with another -f, to see its values.\n")
    return "".join(lines)


def failures(summaries: list[Json]) -> int:
    return sum("error" in each for summary in summaries for each in summary["clusters"])


def _of_kind(others: list[Json], resource: Resource) -> dict[Key, Json]:
    return {key_of(raw): raw for raw in others if is_of_kind(raw, resource)}


def _candidates(manifests: Manifests, others: list[Json]) -> Iterator[Candidate]:
    groups = [
        CachedClusterGroup.from_json(ClusterGroup, as_written(as_json(obj)))
        for obj in manifests.objects
        if isinstance(obj, ClusterGroup)
    ]
    classes = _of_kind(others, CLASSES)
    for key, raw in sorted(_of_kind(others, CLUSTERS).items()):
        cluster = Cluster.from_json(CLUSTERS, raw)
        known = classes.get(cluster.cluster_class) if cluster.cluster_class else None
        nearby = (group for group in groups if group.key.namespace == key.namespace)
        yield targets.candidate(
            cluster, nearby, known["metadata"].get("labels", {}) if known else {}
        )


async def _summary(helm_op: HelmOp, candidates: list[Candidate], others: list[Json]) -> Json:
    name, namespace = helm_op.metadata.name, helm_op.metadata.namespace or "default"
    clusters = []
    for each in (each for each in candidates if each.cluster.key.namespace == namespace):
        options = options_for(helm_op.spec, each)
        outcome = await _outcome(name, options, each.cluster, others) if options else {}
        clusters.append({"name": each.cluster.key.name, "targeted": bool(options)} | outcome)
    return {"kind": helm_op.kind, "namespace": namespace, "name": name, "clusters": clusters}


async def _outcome(name: str, options: AddonOptions, cluster: Cluster, others: list[Json]) -> Json:
    """Return the release and the values that one cluster would get, or the error."""
    referenced = {
        ref.field: for_templates(raw)
        for ref in references(cluster)
        if (raw := _of_kind(others, ref.resource).get(Key(cluster.key.namespace, ref.name)))
    }
    templates = rendering.ValueTemplates.of(options.helm, cluster)
    context = context_of(cluster, referenced)
    [rendered] = await rendering.render(Helm(HelmSettings(), None), templates, [context]) or []
    if error := source_problem(options.helm) or rendered.error:
        return {"error": error}
    return {
        "release": str(release_ref(name, options)),
        "values": json.loads(rendered.values),
        "valuesFrom": bool(options.helm.values_from),
        "warnings": list(rendered.warnings),
    }
