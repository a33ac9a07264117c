"""This module renders values again only when their templates or their context have changed.

That saves runs of Helm, and keeps `now` and `randAlpha` from upgrading a release on every
reconcile.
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

#: One run of Helm renders for this many clusters. It costs about as much as a run for one.
BATCH = 100
#: A failure is retried after this many seconds, as the machine may only have been busy.
RETRY_AFTER = 300.0


class RenderRequest(NamedTuple):
    templates: ValueTemplates
    context: Json

    @property
    def digest(self) -> str:
        return digest(self.templates.digest, self.context)


class ValuesRenderer:
    """This renders the values of one HelmOp, and remembers the results."""

    def __init__(self, helm: Helm, lock: asyncio.Lock | None = None) -> None:
        """A namespace's HelmOps share one `lock`, so that only one of them renders at a time."""
        self._helm = helm
        self._lock = lock or asyncio.Lock()
        self._done: dict[str, RenderedValues] = {}
        self._retry_at = 0.0
        self._reconcile_at: str | None = None

    async def render(
        self,
        requests: Mapping[str, RenderRequest],
        stored: Mapping[str, str],
        reconcile_at: str | None = None,
    ) -> dict[str, RenderedValues]:
        """Return a result for each request, and render only those that are not known yet.

        `stored` holds the values that AddonReleases already have. It, the requests and the results
        are all keyed by the request's digest.
        """
        now = asyncio.get_running_loop().time()
        if retries := (now >= self._retry_at or reconcile_at != self._reconcile_at):
            self._retry_at, self._reconcile_at = now + RETRY_AFTER, reconcile_at
        known = {key: each for key, each in self._done.items() if not (retries and each.error)}
        known |= {key: RenderedValues(text) for key, text in stored.items()}
        self._done = {key: known[key] for key in requests.keys() & known.keys()}
        alike = defaultdict(list)
        for key in sorted(requests.keys() - self._done.keys()):
            alike[requests[key].templates.digest].append(key)
        for keys in alike.values():
            for start in range(0, len(keys), BATCH):
                await self._run(requests, keys[start : start + BATCH])
        return self._done

    async def _run(self, requests: Mapping[str, RenderRequest], keys: Sequence[str]) -> None:
        contexts = [requests[key].context for key in keys]
        templates = requests[keys[0]].templates
        async with self._lock if templates.parts else nullcontext():
            results = await rendering.render(self._helm, templates, contexts)
        if results:
            self._done.update(zip(keys, results, strict=True))
        else:
            for key in keys:
                await self._run(requests, [key])
