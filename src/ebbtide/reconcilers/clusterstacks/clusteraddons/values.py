"""This module renders a stage's values, which are a Go template over the Cluster's objects."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from ebbtide.reconcilers.clients import clusterapi
from ebbtide.reconcilers.clients.clusterapi import CLUSTERS, Reference, without_volatile
from ebbtide.reconcilers.clusterstacks.releases.addons import Chart
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.documents import ManifestLoader, Unreadable, parse
from ebbtide.reconcilers.helm.program import Helm, HelmError
from ebbtide.reconcilers.helm.templating import engine
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden, NotFound, NotServed
from ebbtide.watchers.resources import Json, Key

#: A template finds the object that each of these fields of the Cluster names under that key.
REFERENCES = {"ControlPlane": "controlPlaneRef", "InfraCluster": "infrastructureRef"}


class BadValues(Exception):
    """A stage's values cannot be rendered. The text names the file, and is safe to show."""

    def __init__(self, message: str, *, is_for_every_cluster: bool = False) -> None:
        super().__init__(message)
        #: This is true for a syntax error, with which the file fails for every Cluster.
        self.is_for_every_cluster = is_for_every_cluster


@dataclass(frozen=True)
class TemplateContext:
    """This is the value of `.` in a template."""

    objects: Mapping[str, Json]
    #: This says why each object that the Cluster refers to is absent.
    absent: Mapping[str, str] = field(default_factory=dict)


def context_of(
    cluster: Json, referenced: Mapping[str, Json], absent: Mapping[str, str]
) -> TemplateContext:
    """Return the context for a Cluster, without the metadata that changes with every write."""
    # Templates expect the `topology.class` of v1beta1, which v1beta2 has replaced.
    if key := clusterapi.class_of(cluster):
        topology = {"class": key.name} | cluster["spec"]["topology"]
        cluster = cluster | {"spec": cluster["spec"] | {"topology": topology}}
    objects = {"Cluster": cluster, **referenced}
    return TemplateContext({name: without_volatile(obj) for name, obj in objects.items()}, absent)


def _uses(chart: Chart, field_name: str) -> bool:
    """Return whether a template names a field, as in `.status` or `index . "status"`."""
    return bool(re.search(rf'[."`]{field_name}\b', chart.template))


async def read_context(client: Client, key: Key) -> TemplateContext:
    """Read a Cluster and what it refers to from the management cluster, or raise `ApiError`."""
    newest, older = CLUSTERS.versions()
    try:
        cluster = await client.get(older, key)
    except NotServed:
        cluster = await client.get(newest, key)
    referenced, absent = {}, {}
    for name, path in REFERENCES.items():
        if ref := clusterapi.reference(cluster, path):
            try:
                referenced[name] = await read_reference(client, ref)
            except (Forbidden, NotFound, NotServed) as error:
                absent[name] = f"the {ref.resource.kind} {ref.key.name} cannot be read: {error}"
    return context_of(cluster, referenced, absent)


async def read_reference(client: Client, ref: Reference) -> Json:
    """Return a Cluster's control plane or infrastructure cluster, or raise `ApiError`."""
    version = ref.resource.version or await clusterapi.storage_version(client, ref.resource)
    return await client.get(ref.resource._replace(version=version), ref.key)


def is_template(chart: Chart) -> bool:
    """Return whether a stage's values depend on the Cluster."""
    return "{{" in chart.template


def inputs_digest(chart: Chart, context: TemplateContext) -> str:
    """Return a digest of a stage's template, and of what that may read."""
    # A status changes often, and so do the objects that a Cluster refers to.
    read = {
        name: {key: value for key, value in obj.items() if key != "status" or _uses(chart, key)}
        for name, obj in context.objects.items()
        if name == "Cluster" or _uses(chart, name)
    }
    return digest(chart.template, read)


async def render_values(helm: Helm, chart: Chart, context: TemplateContext) -> Json:
    """Return a stage's values, or raise `BadValues`."""
    if not is_template(chart):
        return _values_in(chart, chart.template)
    [values] = await render_together(helm, [chart], context)
    return values


def can_share_a_run(chart: Chart) -> bool:
    """Return whether a template can be rendered beside others, which would see what it defines."""
    return is_template(chart) and not re.search(r"\b(define|block)\b", chart.template)


async def render_together(
    helm: Helm, charts: Sequence[Chart], context: TemplateContext
) -> list[Json]:
    """Return the values of several templates from one run of Helm, or raise `BadValues`."""
    for chart, (name, why) in product(charts, context.absent.items()):
        if _uses(chart, name):
            raise BadValues(f"{chart.template_name} uses .{name}, but {why}")
    partials = {f"_values{index}": chart.template for index, chart in enumerate(charts)}
    # Each template gets a context of its own, because Sprig's `set` could change it. That is put
    # into a variable, because Go's errors quote the whole action that failed.
    dot = "{{ $dot := " + engine.literal(dict(context.objects)) + " }}"
    includes = (f'set .output "{name}" (include "run/templates/{name}" $dot)' for name in partials)
    program = "".join(dot + "{{ $_ := " + each + " }}" for each in includes)
    try:
        output = await engine.evaluate(helm, program, None, partials)
    except HelmError as error:
        message = _explained(" or ".join(chart.template_name for chart in charts), str(error))
        raise BadValues(message, is_for_every_cluster="parse error" in str(error)) from None
    return [_values_in(chart, output[name]) for chart, name in zip(charts, partials, strict=True)]


def _values_in(chart: Chart, text: str) -> Json:
    """Return the values in a template's output, which may hold them as a text under `values`."""
    try:
        document = _first_document(text)
        if isinstance(document, dict) and isinstance(document.get("values"), str):
            document = _first_document(document["values"])
    except Unreadable as error:
        message = f"the output of {chart.template_name}: {error}"
        raise BadValues(message, is_for_every_cluster=not is_template(chart)) from None
    return document if isinstance(document, dict) else {}


def _first_document(text: str) -> Any:
    return next((each for each in parse(text, ManifestLoader) if each is not None), None)


def _explained(name: str, message: str) -> str:
    """Return Go's error with the file's own name, and without the templates that include it."""
    if places := list(re.finditer(r"/_values\d+:(\d+)(:\d+)?\)?:? ", message)):
        reason = re.sub(r'^executing "[^"]*" ', "", message[places[-1].end() :])
        return f"{name}, line {places[-1][1]}: {reason}"
    return f"{name}: {re.sub(r'^execution error at [(].*?[)]: ', '', message)}"
