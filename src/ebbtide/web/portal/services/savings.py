"""This module prices the ledgers that a user may see."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from ebbtide.reconcilers.framework.api.reports import CachedReport
from ebbtide.reconcilers.schedules.api.ledgers import LEDGERS, LedgerMonth, LedgerStatus
from ebbtide.reconcilers.schedules.api.prices import PRICE_LISTS, PriceListSpec
from ebbtide.reconcilers.schedules.savings.ledger import totals
from ebbtide.reconcilers.schedules.savings.months import Month, kept_month, kept_months
from ebbtide.reconcilers.schedules.savings.statement import Row, Statement, statement
from ebbtide.watchers.informer import CacheState
from ebbtide.watchers.resources import Key
from ebbtide.web.portal.auth.access import Access, Right, to_see
from ebbtide.web.portal.auth.signin import User
from ebbtide.web.portal.models import SavingsQuery
from ebbtide.web.portal.problems import bad_request
from ebbtide.web.portal.services.caches import PortalCaches, describe, unavailable
from ebbtide.web.portal.services.namespaces import Namespaces
from ebbtide.web.portal.settings import PortalSettings

#: A user who may not list the ledgers gets the savings of at most this many namespaces.
MOST_REVIEWS = 1000
#: Other requests get a turn each time this many ledgers have been read.
BATCH = 50
_LIST_LEDGERS = Right("list", LEDGERS)


class Report(NamedTuple):
    statement: Statement
    #: This has the total of each month that the ledgers keep, with the oldest first.
    trend: list[tuple[Month, Row]]
    #: The statement's namespaces have labels with these keys.
    labels: list[str]
    #: This says why there are no prices, if there are none.
    why_unpriced: str


class _MonthSum:
    def __init__(self) -> None:
        self._numbers, self._machines = Counter[str](), Counter[str]()

    def add(self, entry: LedgerMonth) -> None:
        for name in "asleep_seconds", "millicore_seconds", "mebibyte_seconds":
            self._numbers[name] += getattr(entry, name)
        self._machines.update(entry.machine_seconds)

    def entry(self) -> LedgerMonth:
        return LedgerMonth.model_validate({**self._numbers, "machine_seconds": self._machines})


class Savings:
    def __init__(
        self, caches: PortalCaches, access: Access, namespaces: Namespaces, settings: PortalSettings
    ) -> None:
        self._caches = caches
        self._access = access
        self._namespaces = namespaces
        self._price_list = settings.price_list
        self._team_label = settings.team_label
        #: Large reports are made one at a time, which bounds the memory that they take.
        self._turn = asyncio.Lock()

    async def report(self, user: User, query: SavingsQuery, now: datetime) -> Report:
        try:
            month = kept_month(query.month, now) if query.month else Month.of(now)
        except ValueError as error:
            raise bad_request(f"month: {error}.") from None
        state = self._caches.ledgers.cache_state
        may_list = await self._access.allows(user, _LIST_LEDGERS)
        # A namespace's other labels are not for everybody who may read its SleepStatus. And with a
        # kubeconfig, the portal has no right that its user lacks.
        if query.by not in (None, self._team_label) or state is CacheState.FORBIDDEN:
            await self._access.require(user, _LIST_LEDGERS)
        if state is not CacheState.FILLED:
            raise unavailable(describe(self._caches.ledgers))
        ledgers = list(self._caches.ledgers.store) if may_list else await self._visible(user)
        async with self._turn:
            report = await self._report(user, ledgers, month, query.by, now)
        return report if may_list else report._replace(labels=[self._team_label])

    async def of_namespace(self, user: User, namespace: str, now: datetime) -> Report | None:
        """Return one namespace's savings, or None if the ledgers cannot be read."""
        await self._access.require(user, to_see(namespace))
        if self._caches.ledgers.cache_state is not CacheState.FILLED:
            return None
        ledgers = filter(None, [self._caches.ledgers.store.get(Key("", namespace))])
        return await self._report(user, ledgers, Month.of(now), None, now)

    async def _visible(self, user: User) -> list[CachedReport]:
        store = self._caches.ledgers.store
        names, are_confirmed = await self._namespaces.candidates(user, most_reviews=MOST_REVIEWS)
        if not are_confirmed:
            await self._access.require(user, _LIST_LEDGERS)
        return [ledger for name in names if (ledger := store.get(Key("", name)))]

    async def _report(
        self,
        user: User,
        ledgers: Iterable[CachedReport],
        month: Month,
        by: str | None,
        now: datetime,
    ) -> Report:
        prices, why_unpriced = await self._prices(user)
        sums = {str(each): _MonthSum() for each in kept_months(now)}
        entries = []
        for number, ledger in enumerate(ledgers, start=1):
            months = totals(ledger.read(LedgerStatus), now)
            for name in months.keys() & sums.keys():
                sums[name].add(months[name])
            if entry := months.get(str(month)):
                entries.append((ledger.key.name, entry))
            if number % BATCH == 0:
                await asyncio.sleep(0)
        return Report(
            statement(month, entries, prices, by),
            _trend(sums, prices, now),
            sorted({key for _, entry in entries for key in entry.labels}),
            why_unpriced,
        )

    async def _prices(self, user: User) -> tuple[PriceListSpec | None, str]:
        name = self._price_list
        if not await self._access.allows(user, Right("get", PRICE_LISTS, name=name)):
            return None, f"You may not read the PriceList {name}, so you see hours and no money."
        if (cached := self._caches.prices.store.get(Key("", name))) is None:
            if not self._caches.prices.cache_state.is_known:
                return None, describe(self._caches.prices)
            return None, f"There is no PriceList {name}, so you see hours and no money."
        return cached.spec, "" if cached.spec else f"{cached} is invalid: {cached.problem}."


def _trend(
    sums: Mapping[str, _MonthSum], prices: PriceListSpec | None, now: datetime
) -> list[tuple[Month, Row]]:
    return [
        (month, statement(month, [("", sums[str(month)].entry())], prices).total)
        for month in kept_months(now)
    ]
