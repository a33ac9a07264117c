"""Renders values only when their templates or their context have changed.

That saves runs of Helm, and keeps `now` and `randAlpha` from upgrading a release on every pass.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from ebbtide.reconcilers.addons.values import rendering
from ebbtide.reconcilers.addons.values.rendering import RenderedValues, ValueTemplates
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.helm.program import Helm
from ebbtide.watchers.resources import Json

#: Clusters to one run. It costs about the same for one as for a hundred.
BATCH = 100
#: A run may have failed only because the machine was busy.
RETRY_AFTER = 300.0


class RenderRequest(NamedTuple):
    templates: ValueTemplates
    context: Json

    @property
    def digest(self) -> str:
        return digest(self.templates.digest, self.context)


class ValuesRenderer:
    """Of one HelmOp."""

    def __init__(self, helm: Helm, turn: asyncio.Lock | None = None) -> None:
        """The HelmOps of a namespace share a `turn`, so that they take only one of Helm's."""
        self._helm = helm
        self._turn = turn or asyncio.Lock()
        self._done: dict[str, RenderedValues] = {}
        self._retry_at = 0.0
        self._reconcile_at: str | None = None

    async def render(
        self,
        jobs: Mapping[str, RenderRequest],
        stored: Mapping[str, str],
        reconcile_at: str | None = None,
    ) -> dict[str, RenderedValues]:
        """`jobs` and the `stored` values of an earlier process are by the job's digest."""
        now = asyncio.get_running_loop().time()
        if retries := (now >= self._retry_at or reconcile_at != self._reconcile_at):
            self._retry_at, self._reconcile_at = now + RETRY_AFTER, reconcile_at
        known = {key: each for key, each in self._done.items() if not (retries and each.error)}
        known |= {key: RenderedValues(text) for key, text in stored.items()}
        self._done = {key: known[key] for key in jobs.keys() & known.keys()}
        alike = defaultdict(list)
        for key in sorted(jobs.keys() - self._done.keys()):
            alike[jobs[key].templates.digest].append(key)
        for keys in alike.values():
            for start in range(0, len(keys), BATCH):
                await self._run(jobs, keys[start : start + BATCH])
        return self._done

    async def _run(self, jobs: Mapping[str, RenderRequest], keys: Sequence[str]) -> None:
        contexts = [jobs[key].context for key in keys]
        templates = jobs[keys[0]].templates
        async with self._turn if templates.parts else nullcontext():
            results = await rendering.render(self._helm, templates, contexts)
        if results:
            self._done.update(zip(keys, results, strict=True))
        else:
            for key in keys:
                await self._run(jobs, [key])
