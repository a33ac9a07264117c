"""This module renders a stage's chart as cluster-stack-operator does.

The release's name, the namespace and the label are that operator's. They reach selectors and Pod
templates, so any other would restart or orphan the Pods of a cluster that it has set up.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ebbtide.reconcilers.clusterstacks.api.inventory import Entry
from ebbtide.reconcilers.clusterstacks.classes.allowed import OWNED
from ebbtide.reconcilers.clusterstacks.clusteraddons import values
from ebbtide.reconcilers.clusterstacks.clusteraddons.values import BadValues, TemplateContext
from ebbtide.reconcilers.clusterstacks.releases.addons import SINGLE_CHART, Addons
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.documents import (
    ManifestLoader,
    Unreadable,
    flatten,
    parse,
)
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.watchers.client import encode
from ebbtide.watchers.resources import Json

RELEASE_NAME = "cluster-addon"
NAMESPACE = "kube-system"
#: With this many in each of several stages, the inventory still fits into an annotation.
MOST_OBJECTS = 400

_WITH_PODS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")


class BadChart(Exception):
    """A stage's chart cannot be rendered. The text says why, and is safe to show."""


def title(stage: str) -> str:
    """Return how a message names a stage."""
    return "the add-on chart" if stage == SINGLE_CHART else f"the stage {stage}"


async def render_chart(helm: Helm, addons: Addons, stage: str, values: Json) -> list[Json]:
    """Return a stage's objects in the order in which to apply them, or raise `BadChart`."""
    try:
        text = await helm.run(
            "template",
            RELEASE_NAME,
            str(addons.charts[stage].folder),
            f"--namespace={NAMESPACE}",
            f"--kube-version={addons.kubernetes_version}",
            "--include-crds",
            "--values=values.json",
            files={"values.json": (encode(values) or b"").decode()},
        )
        documents = list(flatten(await asyncio.to_thread(parse, text, ManifestLoader)))
    except HelmError as error:
        raise BadChart(str(error)) from None
    except Unreadable as error:
        raise BadChart(f"Helm's output: {error}") from None
    if len(documents) > MOST_OBJECTS:
        raise BadChart(f"it has more than {MOST_OBJECTS} objects")
    # Of two objects with one identity, the later would overwrite the earlier anyway.
    objects = map(_labelled, filter(None, documents))
    return list({(Entry.of(obj).identity, foreign_namespace(obj)): obj for obj in objects}.values())


def foreign_namespace(obj: Json) -> str:
    """Return the namespace that an object names, unless that is where add-ons go."""
    namespace = str(obj["metadata"].get("namespace") or NAMESPACE)
    return "" if namespace == NAMESPACE else namespace


def _labelled(document: Any) -> Json:
    match document:
        case {"apiVersion": str(), "kind": str(kind), "metadata": {"name": str(name)}} if name:
            pass
        case _:
            raise BadChart("one of its objects lacks an apiVersion, a kind or a name")
    try:
        holders = [document]
        if kind in _WITH_PODS and Entry.of(document).identity.group in ("apps", "batch"):
            holders.append(document["spec"]["template"])
        for holder in holders:
            metadata = holder.get("metadata") or {}
            holder["metadata"] = metadata | {
                "labels": (metadata.get("labels") or {}) | dict([OWNED])
            }
    except (AttributeError, KeyError, TypeError):
        raise BadChart(f"the {kind} {name} has invalid labels, or lacks its Pod template") from None
    return dict(document)


@dataclass
class Rendered:
    """This is a stage's rendered chart, with how far applying it has got."""

    digest: str
    objects: list[Json]
    #: Each object that has been applied has its namespace and the digest of its fields here, under
    #: its index in `objects`.
    applied: dict[int, tuple[str, str]] = field(default_factory=dict)


@dataclass
class RenderCache:
    """This keeps one cluster's stages between reconciles, until they have all been applied.

    Some charts make new certificates whenever they are rendered, so a retry must not render.
    """

    #: Each stage has the digest of its values' inputs here, and the values.
    values: dict[str, tuple[str, Json]] = field(default_factory=dict)
    charts: dict[str, Rendered] = field(default_factory=dict)


class Renderer:
    """This renders one release's stages for one cluster. Its methods raise `Stalled`."""

    def __init__(
        self,
        helm: Helm,
        addons: Addons,
        read_context: Callable[[], Awaitable[TemplateContext]],
        cache: RenderCache,
    ) -> None:
        self.addons = addons
        self._helm, self._read_context, self._cache = helm, read_context, cache
        self._context: TemplateContext | None = None

    async def inputs(self, stage: str) -> str:
        """Return a digest of all that a stage's values are rendered from. This runs no Helm."""
        return values.inputs_digest(self.addons.charts[stage], await self._context_of(stage))

    async def values(self, stage: str) -> Json:
        if values.can_share_a_run(self.addons.charts[stage]):
            await self._render_all_values(stage)
        inputs, cached = await self.inputs(stage), self._cache.values.get(stage)
        if cached is None or cached[0] != inputs:
            chart, context = self.addons.charts[stage], await self._context_of(stage)
            try:
                cached = inputs, await values.render_values(self._helm, chart, context)
            except BadValues as error:
                message = f"The values of {self.addons.release} cannot be rendered: {error}"
                raise Stalled("TemplateNewClusterStackOverwriteFailed", message) from None
            self._cache.values[stage] = cached
        return cached[1]

    async def chart(self, stage: str, *, with_values: bool = True) -> Rendered:
        """Return a stage's objects. Without `with_values`, the chart gets only its defaults."""
        given = await self.values(stage) if with_values else {}
        wanted, cached = digest(self.addons.source, given), self._cache.charts.get(stage)
        if cached is None or cached.digest != wanted:
            try:
                objects = await render_chart(self._helm, self.addons, stage, given)
            except BadChart as error:
                message = f"Cannot render {title(stage)} of {self.addons.release}: {error}"
                raise Stalled("TemplateNewClusterStackFailed", message) from None
            cached = self._cache.charts[stage] = Rendered(wanted, objects)
        return cached

    def forget(self, *stages: str) -> None:
        """Drop these stages' objects, so that they are rendered anew when they are next needed."""
        for stage in stages:
            self._cache.charts.pop(stage, None)

    async def _render_all_values(self, wanted: str) -> None:
        """Render a stage's values with the others', as starting Helm is most of the cost."""
        charts = {n: c for n, c in self.addons.charts.items() if values.can_share_a_run(c)}
        inputs = {name: await self.inputs(name) for name in charts}
        if len(charts) < 2 or self._cache.values.get(wanted, ("",))[0] == inputs[wanted]:
            return
        # A mistake in a later stage must not stop this one, which is then rendered alone.
        with suppress(BadValues):
            context = await self._context_of(wanted)
            found = await values.render_together(self._helm, list(charts.values()), context)
            self._cache.values |= {n: (inputs[n], v) for n, v in zip(charts, found, strict=True)}

    async def _context_of(self, stage: str) -> TemplateContext:
        if not values.is_template(self.addons.charts[stage]):
            return TemplateContext({})
        self._context = self._context or await self._read_context()
        return self._context
