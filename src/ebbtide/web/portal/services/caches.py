"""This module holds the portal's informers. Nothing in it checks a user's access."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from ebbtide.reconcilers.framework.api.reports import CachedReport
from ebbtide.reconcilers.framework.commands.failure import missing_crd
from ebbtide.reconcilers.schedules.api.ledgers import LEDGERS
from ebbtide.reconcilers.schedules.api.prices import PRICE_LISTS, PriceList, Prices
from ebbtide.reconcilers.schedules.api.sleepstatus import NAME, SLEEP_STATUSES, NamespaceStatus
from ebbtide.watchers.client import Client
from ebbtide.watchers.informer import CacheState, Informer, State
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Json, Key
from ebbtide.web.portal.auth.bindings import Bindings
from ebbtide.web.portal.models import Summary
from ebbtide.web.portal.problems import Problem
from ebbtide.web.portal.settings import PortalSettings


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedStatus(CachedReport):
    #: This lacks the team, which comes from the Namespace.
    summary: Summary

    @classmethod
    def uncompressed_fields(cls, raw: Json) -> dict[str, Any]:
        stored: Json = (raw.get("status") or {}) | {"history": [], "laterChanges": []}
        status = NamespaceStatus.read(raw | {"status": stored})
        summary = Summary(
            name=raw["metadata"]["namespace"],
            state=status.state,
            policy=status.policy,
            cause=status.cause,
            inactive_reason=status.inactive_reason,
            next_change=status.next_change,
            waiting_for=status.waiting_for[0].message if status.waiting_for else "",
        )
        return {"summary": summary}


class PortalCaches:
    def __init__(self, client: Client, settings: PortalSettings) -> None:
        self._settings = settings
        named = {"fieldSelector": f"metadata.name={NAME}"}
        #: The one informer of the whole cluster is listed under an empty name.
        self._statuses = {
            name: Informer(
                client, SLEEP_STATUSES, CachedStatus.from_json, namespace=name, query=named
            )
            for name in settings.namespaces or [""]
        }
        self._namespaces = Informer(client, NAMESPACES, Namespace.from_json, optional=True)
        self.ledgers = Informer(client, LEDGERS, CachedReport.from_json, optional=True)
        self.prices = Informer(
            client,
            PRICE_LISTS,
            lambda _, raw: Prices.from_json(PriceList, raw),
            query={"fieldSelector": f"metadata.name={settings.price_list}"},
            optional=True,
        )
        #: The user of a kubeconfig is the only user, and may have no right to read RBAC.
        self.bindings = Bindings(client) if settings.public_url else None
        self._required = [
            *self._statuses.values(),
            *(self.bindings.informers if self.bindings else ()),
        ]
        self.informers: list[Informer[Any]] = [
            *self._required,
            self._namespaces,
            self.ledgers,
            self.prices,
        ]

    def unready(self) -> list[str]:
        """Return why the portal cannot show anything yet."""
        return [self._describe(each) for each in self.informers if not each.is_usable]

    def require_filled(self) -> None:
        """Raise a `Problem` if an empty cache would look like a cluster without namespaces."""
        for informer in self._required:
            if informer.cache_state is not CacheState.FILLED:
                raise unavailable(self._describe(informer))

    @property
    def is_out_of_date(self) -> bool:
        return any(each.state is State.FAILING for each in self._statuses.values())

    def names(self) -> list[str]:
        """Return the namespaces that have a SleepStatus, in order."""
        return sorted(name for each in self._statuses.values() for name in each.store.namespaces())

    def status(self, namespace: str) -> CachedStatus | None:
        informer = self._statuses.get(namespace) or self._statuses.get("")
        return informer.store.get(Key(namespace, NAME)) if informer else None

    def team(self, name: str) -> str:
        namespace = self._namespaces.store.get(Key("", name))
        return namespace.labels.get(self._settings.team_label, "") if namespace else ""

    def _describe(self, informer: Informer[Any]) -> str:
        if informer.state is State.FORBIDDEN and not self._settings.public_url:
            advice = "Name the namespaces that you may read with --namespaces."
            if self._settings.namespaces:
                advice = "Check the spelling of each name in --namespaces."
            return f"{informer.describe()}. {advice}"
        return describe(informer)


def describe(informer: Informer[Any]) -> str:
    if informer.state is State.ABSENT:
        return missing_crd(informer.resource)
    return f"{informer.describe()}."


def unavailable(message: str) -> Problem:
    return Problem(HTTPStatus.SERVICE_UNAVAILABLE, "The cluster cannot be read", message)
