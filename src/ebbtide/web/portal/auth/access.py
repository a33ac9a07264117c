"""This module asks the API server what a user may do."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from cachetools import TTLCache
from prometheus_client import Counter

from ebbtide.reconcilers.schedules.api.sleepstatus import NAME, SLEEP_STATUSES
from ebbtide.watchers.client import Client
from ebbtide.watchers.errors import ApiError
from ebbtide.watchers.kinds import ACCESS_REVIEWS, OWN_ACCESS_REVIEWS
from ebbtide.watchers.resources import Resource
from ebbtide.web.portal.auth.signin import REVIEW_SECONDS, User
from ebbtide.web.portal.problems import Problem, RateLimit

REVIEWS_AT_ONCE = 8
#: One user's requests may cause this many reviews in a minute.
MOST_REVIEWS = 6000


class Right(NamedTuple):
    verb: str
    resource: Resource
    #: An empty namespace stands for all of them.
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}" + (f" in {self.namespace}" if self.namespace else "")


def to_see(namespace: str) -> Right:
    """Return the right that lets a user see a namespace in the portal."""
    return Right("get", SLEEP_STATUSES, namespace, NAME)


class Access:
    def __init__(self, client: Client, reviews: Counter) -> None:
        self._client = client
        self._reviews = reviews
        #: All of a user's answers expire together.
        self._answers: TTLCache[User, dict[Right, bool]] = TTLCache(maxsize=500, ttl=REVIEW_SECONDS)
        self._limit = RateLimit(MOST_REVIEWS, "access reviews for one user")

    async def allows(self, user: User, right: Right, *, is_write: bool = False) -> bool:
        """Return whether a user has a right. Before a write, no earlier answer is believed."""
        answers = self._answers.setdefault(user, {})
        if is_write or right not in answers:
            self._limit.count(user.name)
            answers[right] = await self._review(user, right)
        return answers[right]

    async def require(self, user: User, right: Right, *, is_write: bool = False) -> None:
        if not await self.allows(user, right, is_write=is_write):
            message = f"{user.name} may not {right}. Ask an administrator for that permission."
            raise Problem(HTTPStatus.FORBIDDEN, "You do not have access", message)

    async def visible(self, user: User, namespaces: Sequence[str]) -> list[str]:
        """Return those of the namespaces that a user may see, with one review for each."""
        remaining, allowed = iter(namespaces), set[str]()

        async def review_some() -> None:
            for name in remaining:
                if await self.allows(user, to_see(name)):
                    allowed.add(name)

        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(REVIEWS_AT_ONCE):
                    tasks.create_task(review_some())
        except* (ApiError, Problem) as failed:
            raise failed.exceptions[0] from None
        return [name for name in namespaces if name in allowed]

    async def _review(self, user: User, right: Right) -> bool:
        attributes = {
            "verb": right.verb,
            "group": right.resource.group,
            "version": right.resource.version,
            "resource": right.resource.plural,
            "namespace": right.namespace,
            "name": right.name,
        }
        resource, subject = OWN_ACCESS_REVIEWS, {}
        if user.signed_in_by != "Kubeconfig":
            resource = ACCESS_REVIEWS
            subject = {
                "user": user.name,
                "groups": sorted(user.groups),
                "uid": user.uid,
                "extra": dict(user.extra),
            }
        status = await self._client.review(resource, {"resourceAttributes": attributes, **subject})
        is_allowed = status.get("allowed") is True
        self._reviews.labels("Allowed" if is_allowed else "Denied").inc()
        return is_allowed
