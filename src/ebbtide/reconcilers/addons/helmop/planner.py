"""This module works out a HelmOp's chart and values for each of its clusters."""

import asyncio
from collections.abc import Mapping, Sequence

from ebbtide.reconcilers.addons.api.helmop import HelmOpSpec, source_problem
from ebbtide.reconcilers.addons.api.objects import CachedAddonRelease
from ebbtide.reconcilers.addons.helmop import assignments
from ebbtide.reconcilers.addons.helmop.assignments import DesiredRelease
from ebbtide.reconcilers.addons.helmop.status import ACCEPTED, POLLED, HelmOpContext
from ebbtide.reconcilers.addons.helmop.versions import Resolution, VersionResolver
from ebbtide.reconcilers.addons.targeting.options import options_for
from ebbtide.reconcilers.addons.targeting.targets import Candidate
from ebbtide.reconcilers.addons.values.context import context_of
from ebbtide.reconcilers.addons.values.references import ReferencedObjects, ReferenceReader
from ebbtide.reconcilers.addons.values.renderer import RenderRequest, ValuesRenderer
from ebbtide.reconcilers.addons.values.rendering import RenderedValues, ValueTemplates
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.helm.charts.source import ChartSource
from ebbtide.reconcilers.helm.charts.store import ChartStore
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.errors import ApiError


class ReleasePlanner:
    """This resolves the chart's version and renders the values for the clusters of one HelmOp."""

    def __init__(
        self, charts: ChartStore, helm: Helm, references: ReferenceReader, lock: asyncio.Lock
    ) -> None:
        self._versions = VersionResolver(charts)
        self._renderer = ValuesRenderer(helm, lock)
        self._references = references
        #: These are the digests of the renderings whose warnings have been recorded.
        self._warned: set[str] = set()

    async def plan(
        self,
        ctx: HelmOpContext,
        spec: HelmOpSpec,
        candidates: Sequence[Candidate],
        releases: Mapping[str, CachedAddonRelease],
    ) -> tuple[list[DesiredRelease], list[NotReady]]:
        """Return what each targeted cluster should have, and the problems with chart sources."""
        plan = [
            DesiredRelease(each, options, error=source_problem(options.helm))
            for each in candidates
            if (options := options_for(spec, each))
        ]
        own = assignments.source_of(spec, spec)
        others = (assignments.source_of(spec, each.options) for each in plan if not each.error)
        self._versions.keep_only(sources := dict.fromkeys([own, *others]))
        resolutions = {
            source: await self._versions.resolve(ctx.obj, source, releases.values(), ctx.now)
            for source in sources
        }
        ctx.status.version = resolutions[own].version
        problems = _report_sources(ctx, list(resolutions.values()), plan)
        return await self._with_values(ctx, spec, plan, resolutions, releases), problems

    async def _with_values(
        self,
        ctx: HelmOpContext,
        spec: HelmOpSpec,
        plan: list[DesiredRelease],
        resolutions: Mapping[ChartSource, Resolution],
        releases: Mapping[str, CachedAddonRelease],
    ) -> list[DesiredRelease]:
        """Give each initialized cluster of the plan its deployment, or else an error."""
        helm_op, requests, due = ctx.obj, {}, {}
        for index, desired in enumerate(plan):
            # A new Cluster's spec is incomplete, so a template would fail for no lasting reason.
            if (cluster := desired.candidate.cluster).is_initialized and not desired.error:
                templates = ValueTemplates.of(desired.options.helm, cluster)
                referenced, context = ReferencedObjects({}, ""), {}
                if templates.is_templated:
                    try:
                        referenced = await self._references.of(cluster)
                    except ApiError as error:
                        problem = f"cluster {cluster.key.name}: what it refers to cannot be read"
                        plan[index] = desired._replace(error=f"{problem}: {error}")
                        continue
                    context = context_of(cluster, referenced.documents)
                request = RenderRequest(templates, context)
                key = request.digest
                requests[key], due[index] = request, (key, referenced.hint)
        specs = (release.spec for release in releases.values())
        stored = {each.rendered_from: each.deployment.values for each in specs if each.deployment}
        results = await self._renderer.render(requests, stored, helm_op.reconcile_at)
        self._warn(ctx, {key: plan[index].cluster_name for index, (key, _) in due.items()}, results)

        for index, (key, hint) in due.items():
            desired, result = plan[index], results[key]
            source = assignments.source_of(spec, desired.options)
            if not (version := resolutions[source].version):
                plan[index] = desired._replace(error=str(resolutions[source].error))
            elif result.error:
                name = desired.cluster_name
                plan[index] = desired._replace(error=f"cluster {name}: {result.error}{hint}")
            else:
                deployment = assignments.release_spec(
                    helm_op.key.name, desired.options, source, version, result.values
                )
                plan[index] = desired._replace(deployment=deployment, rendered_from=key)
        return plan

    def _warn(
        self, ctx: HelmOpContext, clusters: Mapping[str, str], results: Mapping[str, RenderedValues]
    ) -> None:
        """Record one Event for the warnings of all values that have just been rendered."""
        warnings = [
            f"cluster {name}: {warning}"
            for key, name in clusters.items()
            if key not in self._warned
            for warning in results[key].warnings
        ]
        self._warned = {key for key in clusters if not results[key].error}
        if warnings:
            ctx.record_event("SuspiciousValue", listing(warnings), warning=True)


def _report_sources(
    ctx: HelmOpContext,
    resolutions: list[Resolution],
    plan: list[DesiredRelease],
) -> list[NotReady]:
    """Set the conditions Accepted and Polled, and return an outcome for each source that failed."""
    for after in filter(None, (each.after for each in resolutions)):
        ctx.requeue_after(after)
    invalid = [("InvalidSpec", desired.error) for desired in plan if desired.error]
    unresolved = [("ChartUnavailable", str(each.error)) for each in resolutions if not each.version]
    ctx.set_condition(_condition(ACCEPTED, invalid + unresolved))
    if times := [each.polled_at for each in resolutions if each.polled_at]:
        failed = [each.error for each in resolutions if each.polled_at and each.error]
        ctx.set_condition(
            _condition(POLLED, [("ChartUnavailable", str(error)) for error in failed])
        )
        ctx.status.last_polling_triggered = max(times).replace(microsecond=0)
    else:
        ctx.remove_condition(POLLED)
    return [
        (Progressing if error.is_transient else Stalled)("ChartUnavailable", str(error))
        for error in filter(None, (each.error for each in resolutions))
    ]


def _condition(type_: str, problems: list[tuple[str, str]]) -> ConditionUpdate:
    return (
        ConditionUpdate(type_, False, *problems[0])
        if problems
        else ConditionUpdate(type_, True, type_, "")
    )
