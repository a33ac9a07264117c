"""This module says what a night would do to a sleep target's resources, and changes nothing."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.framework.runtime.errors import ClientError
from ebbtide.reconcilers.power import nodes
from ebbtide.reconcilers.power.drivers.base import Power, Remark
from ebbtide.reconcilers.power.names import OPT_IN_TAG
from ebbtide.reconcilers.power.targets.cloud import TargetCloud
from ebbtide.reconcilers.power.targets.decisions import Decider
from ebbtide.reconcilers.power.targets.lists import SharedLists
from ebbtide.reconcilers.power.targets.models import MOST_RESOURCES, ResourceStatus, TargetObject
from ebbtide.reconcilers.power.targets.observation import RUNS_OPERATOR, Observed, Observer
from ebbtide.reconcilers.power.targets.records import SavedResource
from ebbtide.reconcilers.power.targets.report import resource_status
from ebbtide.reconcilers.power.targets.selection import Intent, Selector
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import Forbidden


@dataclass
class TargetPreview:
    """This is what one target would match. Each resource that is `Awake` would be stopped."""

    target: TargetObject
    location: str = ""
    opt_in_tag: str = ""
    #: Each resource has the size that would be saved as its `saved_size`.
    resources: list[ResourceStatus] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    #: These sentences are about the target as a whole, and are not errors.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Previewer:
    """A Previewer previews the targets of one cloud, which share its lists."""

    client: Client
    cloud: TargetCloud
    lists: SharedLists = field(default_factory=SharedLists)
    #: A list may be this many seconds old.
    longest_list_age: float = 3600
    #: Also look for the refusals that cost a call for each resource.
    is_thorough: bool = True

    async def preview(
        self,
        target: TargetObject,
        siblings: Iterable[TargetObject],
        record: Mapping[str, SavedResource],
        now: datetime,
    ) -> TargetPreview:
        preview = TargetPreview(target)
        if target.spec is None:
            preview.problems.append(target.problem)
            return preview
        try:
            selector, access = await Selector.open(self.cloud, target, siblings)
        except (NotReady, ClientError) as error:
            preview.problems.append(str(error))
            return preview
        preview.location, preview.opt_in_tag = access.location, f"{OPT_IN_TAG}={selector.owner}"
        since = asyncio.get_running_loop().time() - self.longest_list_age
        observer = Observer(client=self.client, access=access, lists=self.lists, since=since)
        # This is the intent of a day, for which the observer lists no Pod.
        spec = selector.spec.model_copy(update={"dry_run": False})
        intent = Intent(selector=replace(selector, spec=spec))
        observation = await observer.observe(intent, record, now)
        preview.problems += [f"Cannot list {t}: {e}" for t, e in observation.unlisted.items()]
        if unmatched := selector.unmatched_ids(observation.listed):
            preview.notes.append(unmatched)
        if selector.spec.dry_run:
            preview.notes.append("Nothing is stopped until spec.dryRun is removed.")
        if observation.too_many:
            preview.problems.append(
                f"It matches {observation.too_many} resources, and the limit is {MOST_RESOURCES}."
            )
        for seen in observation.resources:
            try:
                preview.resources.append(await self._foresee(seen, intent, now))
            except (ClientError, Forbidden) as error:
                preview.problems.append(f"Cannot check {seen.resource}: {error}")
        if observation.nodes_error:
            problem = (
                f"Cannot tell which resources are this cluster's nodes: {observation.nodes_error}"
            )
            preview.problems.append(problem)
        return preview

    async def _foresee(self, seen: Observed, intent: Intent, now: datetime) -> ResourceStatus:
        resource, warnings = seen.resource, []
        if resource.power is Power.ON and not seen.refusal:
            assert intent.selector is not None
            home = intent.selector.target.key.namespace
            pods = [pod async for pod in nodes.pods_on(self.client, seen.nodes)]
            if own := next((pod for pod in pods if pod.is_operator), None):
                seen.refusal = Remark(RUNS_OPERATOR, f"It is kept up by {own}.")
            elif self.is_thorough:
                seen.refusal = await seen.driver.inspect(resource)
            if other := next((pod for pod in pods if pod.key.namespace != home), None):
                warnings.append(f"It will not stop while Pod {other.key} runs on {other.node}.")
        decision = Decider(now, poll_period=0).decide(replace(seen, saved=None))
        status = resource_status(decision, intent)
        if seen.saved and resource.power is not Power.ON:
            update = {"state": "Asleep", "reason": "", "message": "", "saved_size": seen.saved.size}
            return status.model_copy(update=update)
        if status.state == "Skipped":
            return status
        return status.model_copy(
            update={"saved_size": dict(resource.size), "warnings": status.warnings + warnings}
        )


def describe_size(size: Mapping[str, int]) -> str:
    return " ".join(f"{part}={number}" for part, number in size.items())
