"""Works out a HelmOp's chart and values for each of its clusters."""

import asyncio
from collections.abc import Mapping, Sequence

from ebbtide.reconcilers.addons.api.addonrelease import Source
from ebbtide.reconcilers.addons.api.helmop import HelmOpSpec, source_problem
from ebbtide.reconcilers.addons.api.objects import HelmOp, Release
from ebbtide.reconcilers.addons.api.status import HelmOpStatus
from ebbtide.reconcilers.addons.helmop import assignments
from ebbtide.reconcilers.addons.helmop.assignments import Wish
from ebbtide.reconcilers.addons.helmop.versions import Resolution, Versions
from ebbtide.reconcilers.addons.targeting import targets
from ebbtide.reconcilers.addons.targeting.targets import Candidate
from ebbtide.reconcilers.addons.values.references import Referenced, References
from ebbtide.reconcilers.addons.values.renderer import Job, Renderings
from ebbtide.reconcilers.addons.values.rendering import Templates, context_of
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.reconcile.legacy import Visit
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Progressing, Stalled
from ebbtide.reconcilers.helm.charts.store import Charts
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.errors import ApiError

ACCEPTED = "Accepted"
POLLED = "Polled"


class Wishes:
    """Of one HelmOp."""

    def __init__(
        self, charts: Charts, helm: Helm, references: References, turn: asyncio.Lock
    ) -> None:
        self._versions = Versions(charts)
        self._renderings = Renderings(helm, turn)
        self._references = references

    async def of(
        self,
        ctx: Visit[HelmOp, HelmOpStatus],
        spec: HelmOpSpec,
        candidates: Sequence[Candidate],
        releases: Mapping[str, Release],
    ) -> tuple[list[Wish], list[NotReady]]:
        """Also returns what is wrong with the chart's sources."""
        wishes = [
            Wish(each, options, error=source_problem(options.helm))
            for each in candidates
            if (options := targets.options_for(spec, each))
        ]
        own = assignments.source_of(spec, spec)
        others = (assignments.source_of(spec, wish.options) for wish in wishes if not wish.error)
        self._versions.keep_only(sources := dict.fromkeys([own, *others]))
        resolutions = {
            source: await self._versions.resolve(ctx.obj, source, releases.values(), ctx.now)
            for source in sources
        }
        ctx.note(version=resolutions[own].version)
        troubles = _judge(ctx, list(resolutions.values()), wishes)
        return await self._rendered(ctx.obj, spec, wishes, resolutions, releases), troubles

    async def _rendered(
        self,
        helm_op: HelmOp,
        spec: HelmOpSpec,
        wishes: list[Wish],
        resolutions: Mapping[Source, Resolution],
        releases: Mapping[str, Release],
    ) -> list[Wish]:
        jobs, due = {}, {}
        for index, wish in enumerate(wishes):
            # Until then its spec is incomplete, and a template would fail for no lasting reason.
            if (cluster := wish.candidate.cluster).is_initialized and not wish.error:
                templates, referenced = Templates.of(wish.options.helm, cluster), Referenced({}, "")
                context = {}
                if templates.is_templated:
                    try:
                        referenced = await self._references.of(cluster)
                    except ApiError as error:
                        problem = f"cluster {cluster.key.name}: what it refers to cannot be read"
                        wishes[index] = wish._replace(error=f"{problem}: {error}")
                        continue
                    context = context_of(cluster, referenced.documents)
                job = Job(templates, context)
                key = job.digest
                jobs[key], due[index] = job, (key, referenced.hint)
        specs = (release.spec for release in releases.values())
        stored = {each.rendered_from: each.deployment.values for each in specs if each.deployment}
        results = await self._renderings.render(jobs, stored, helm_op.reconcile_at)

        for index, (key, hint) in due.items():
            wish, result = wishes[index], results[key]
            source = assignments.source_of(spec, wish.options)
            if not (version := resolutions[source].version):
                wishes[index] = wish._replace(error=str(resolutions[source].error))
            elif result.error:
                name = wish.candidate.cluster.key.name
                wishes[index] = wish._replace(error=f"cluster {name}: {result.error}{hint}")
            else:
                deployment = assignments.deployment_of(
                    helm_op.key.name, wish.options, source, version, result.values
                )
                wishes[index] = wish._replace(deployment=deployment, rendered_from=key)
        return wishes


def _judge(
    ctx: Visit[HelmOp, HelmOpStatus], resolutions: list[Resolution], wishes: list[Wish]
) -> list[NotReady]:
    for after in filter(None, (each.after for each in resolutions)):
        ctx.requeue_after(after)
    invalid = [("InvalidSpec", wish.error) for wish in wishes if wish.error]
    unresolved = [("ChartUnavailable", str(each.error)) for each in resolutions if not each.version]
    ctx.set_condition(_finding(ACCEPTED, invalid + unresolved))
    if times := [each.polled_at for each in resolutions if each.polled_at]:
        failed = [each.error for each in resolutions if each.polled_at and each.error]
        ctx.set_condition(_finding(POLLED, [("ChartUnavailable", str(error)) for error in failed]))
        ctx.note(last_polling_triggered=max(times).replace(microsecond=0))
    else:
        ctx.remove_condition(POLLED)
    return [
        (Progressing if error.is_transient else Stalled)("ChartUnavailable", str(error))
        for error in filter(None, (each.error for each in resolutions))
    ]


def _finding(type_: str, problems: list[tuple[str, str]]) -> ConditionUpdate:
    return (
        ConditionUpdate(type_, False, *problems[0])
        if problems
        else ConditionUpdate(type_, True, type_, "")
    )
