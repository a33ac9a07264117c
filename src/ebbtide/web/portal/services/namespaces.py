"""This module reads the namespaces that a user may see."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple, get_args

from ebbtide.reconcilers.framework.api.conditions import READY, find_condition
from ebbtide.reconcilers.schedules.api.overrides import OVERRIDES, Override, SleepOverride
from ebbtide.reconcilers.schedules.api.sleepstatus import NamespaceStatus, State
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import NotServed
from ebbtide.web.portal.auth.access import Access, Right, to_see
from ebbtide.web.portal.auth.signin import User
from ebbtide.web.portal.models import (
    Dependency,
    Detail,
    OverrideInfo,
    Overview,
    OverviewQuery,
    Summary,
)
from ebbtide.web.portal.problems import Problem
from ebbtide.web.portal.services.caches import PortalCaches

#: An overview lists at most this many namespaces, and needs at most one review more than that.
PAGE_SIZE = 100
MOST_OVERRIDES = 50
#: A namespace's overrides are read up to this number, whether or not they have ended.
MOST_OVERRIDES_READ = 1000


class Candidates(NamedTuple):
    """These are the namespaces that a user can probably see, in order."""

    names: list[str]
    #: A review has confirmed all of them.
    are_confirmed: bool


class Namespaces:
    def __init__(self, client: Client, caches: PortalCaches, access: Access) -> None:
        self._client = client
        self._caches = caches
        self._access = access

    async def candidates(self, user: User, *, most_reviews: int, also: str = "") -> Candidates:
        """Return what a user can probably see, and confirm it if that takes few enough reviews."""
        self._caches.require_filled()
        names = self._caches.names()
        if await self._access.allows(user, to_see("")):
            return Candidates(names, are_confirmed=True)
        # RBAC need not be the only authorizer. So all are reviewed while they are few.
        if len(names) > PAGE_SIZE and (bindings := self._caches.bindings):
            bound = bindings.namespaces_of(user) | {also}
            names = [name for name in names if name in bound]
        if len(names) > most_reviews:
            return Candidates(names, are_confirmed=False)
        return Candidates(await self._access.visible(user, names), are_confirmed=True)

    async def overview(self, user: User, query: OverviewQuery) -> Overview:
        caches, words = self._caches, query.search.lower().split()
        names, are_confirmed = await self.candidates(
            user, most_reviews=PAGE_SIZE, also=query.search.strip()
        )
        found = [
            cached.summary
            for name in names
            if (cached := caches.status(name))
            and query.team in ("", caches.team(name))
            and _matches(cached.summary, caches.team(name), words)
        ]
        listed = [e for e in found if query.state in (None, e.state) and e.name > query.after]
        page = listed[:PAGE_SIZE]
        if not are_confirmed:
            names = await self._access.visible(user, [each.name for each in page])
            page = [each for each in page if each.name in names]
        counts = Counter(each.state for each in found)
        return Overview(
            items=[each.model_copy(update={"team": caches.team(each.name)}) for each in page],
            next=page[-1].name if page and len(listed) > PAGE_SIZE else None,
            counts={state: counts[state] for state in get_args(State)} if are_confirmed else None,
            teams=sorted(set(map(caches.team, names)) - {""}),
        )

    async def status(self, user: User, namespace: str) -> NamespaceStatus:
        """Return a namespace's status. Access comes first, so no reply tells what exists."""
        await self._access.require(user, to_see(namespace))
        self._caches.require_filled()
        if (cached := self._caches.status(namespace)) is None:
            message = f"There is no namespace {namespace}, or no sleep policy covers it."
            raise Problem(HTTPStatus.NOT_FOUND, "Nothing sleeps here", message)
        return cached.read(NamespaceStatus)

    async def detail(self, user: User, namespace: str, now: datetime) -> Detail:
        status, allows = await self.status(user, namespace), self._access.allows
        overrides = None
        if await allows(user, Right("list", OVERRIDES, namespace)):
            current = (each for each in await self.overrides(namespace) if each.is_unexpired(now))
            overrides = sorted(map(describe_override, current), key=lambda each: each.until)
        return Detail(
            name=namespace,
            team=self._caches.team(namespace),
            status=status,
            dependencies=await self._dependencies(user, status.depends_on),
            overrides=overrides and overrides[:MOST_OVERRIDES],
            may_create_overrides=await allows(user, Right("create", OVERRIDES, namespace)),
            may_delete_overrides=await allows(user, Right("delete", OVERRIDES, namespace)),
        )

    async def overrides(self, namespace: str) -> list[Override]:
        """Return people's valid overrides. They are not cached, so a new one shows at once."""
        found: list[Override] = []
        with suppress(NotServed):
            async for raw in self._client.items(OVERRIDES, namespace=namespace):
                found.append(Override.from_json(SleepOverride, raw))
                if len(found) == MOST_OVERRIDES_READ:
                    break
        return [each for each in found if each.spec and not each.is_automatic]

    async def _dependencies(self, user: User, names: Sequence[str]) -> list[Dependency]:
        visible = await self._access.visible(user, names)
        cached = {name: self._caches.status(name) for name in visible}
        states = {name: each.summary.state for name, each in cached.items() if each}
        return [Dependency(name=name, state=states.get(name)) for name in names]


def _matches(summary: Summary, team: str, words: Sequence[str]) -> bool:
    text = f"{summary.name} {team.lower()} {summary.policy.name if summary.policy else ''}"
    return all(word in text for word in words)


def describe_override(override: Override) -> OverrideInfo:
    spec, status = override.spec, override.status
    assert spec is not None
    ready = find_condition(status.conditions, READY)
    if override.has_no_effect:
        progress = "NoEffect"
    elif status.phase == "Pending":
        progress = "Pending"
    else:
        progress = "Done" if override.is_ready else "InProgress"
    return OverrideInfo.model_validate(
        {
            "name": override.key.name,
            "state": spec.state,
            "from": spec.start,
            "until": status.until or spec.until,
            "user": override.user,
            "reason": spec.reason,
            "progress": progress,
            "message": ready.message if ready else "",
        }
    )
