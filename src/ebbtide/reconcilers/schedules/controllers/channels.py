"""This module sends each NotificationChannel its messages. No transition waits for it.

A message is recorded in the channel's status after it has been delivered. So none is lost, and one
is repeated only if the operator dies between the two.
"""

import base64
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from prometheus_client import Counter

from ebbtide.reconcilers.clients import apprise
from ebbtide.reconcilers.framework.api.conditions import ConditionUpdate
from ebbtide.reconcilers.framework.api.models import LabelSelector
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.formats.wording import counted, listing
from ebbtide.reconcilers.framework.reconcile.context import ReconcileContext
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.reconcile.reconciler import ObjectReconciler
from ebbtide.reconcilers.framework.reconcile.retries import RetryState
from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Controller
from ebbtide.reconcilers.framework.runtime.errors import ClientError, PermanentError
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.api.channels import (
    CHANNELS,
    CachedChannel,
    ChannelStatus,
    DeliveryFailure,
    SecretKeyReference,
)
from ebbtide.reconcilers.schedules.api.rules import ScheduleRules
from ebbtide.reconcilers.schedules.api.status import NOTIFICATIONS_UNAVAILABLE
from ebbtide.reconcilers.schedules.controllers.caches import ScheduleCaches
from ebbtide.reconcilers.schedules.notifications import messages
from ebbtide.reconcilers.schedules.notifications.outbox import Outbox
from ebbtide.reconcilers.schedules.notifications.subscriptions import CachedSleepStatus
from ebbtide.watchers.backoff import Backoff
from ebbtide.watchers.errors import Conflict, Forbidden, NotFound
from ebbtide.watchers.informer import CacheState
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Key

#: A channel gets at most one message in this time, whatever its namespaces do.
SHORTEST_GAP = timedelta(minutes=1)
#: A reconcile starts this many seconds after a SleepStatus has changed, to gather others like it.
GATHER_SECONDS = 5.0
#: The Secret is read this often, in seconds. A watch would need the right to list Secrets.
RESYNC_SECONDS = 60.0
RETRY = Backoff(30, 300)
LONGEST_URL = 8192
_HOW_TO_TEST = (
    "Nothing is retried. For a test, give the annotation ebbtide.io/reconcile-at a new value."
)

ChannelContext = ReconcileContext[CachedChannel]


class _Address(NamedTuple):
    url: str
    secret_version: str


class ChannelReconciler(ObjectReconciler[ChannelContext]):
    """This reports to one channel what the SleepStatuses of its namespaces show."""

    def __init__(
        self, manager: ManagerContext, caches: ScheduleCaches, portal_url: str | None
    ) -> None:
        super().__init__(manager, caches.channels, resync_period=RESYNC_SECONDS)
        self._caches = caches
        self._portal_url = portal_url
        #: This says for each channel whether Apprise accepts the URL that has this digest.
        self._checked: dict[Key, tuple[str, bool]] = {}
        #: Each of these statuses records a delivery, and has yet to be written.
        self._unwritten: dict[Key, ChannelStatus] = {}
        self._messages = Counter(
            "ebbtide_notifications_total",
            "This counts the tries to deliver a message.",
            ["channel", "result"],
            registry=manager.registry,
        )

    def channel_controller(self) -> Controller:
        statuses = handlers.map_objects(
            self._caches.statuses,
            lambda each: [Key("", name) for name in each.index()],
            when=lambda old, new: (old.channel, old.occasions) != (new.channel, new.occasions),
            delay=GATHER_SECONDS,
        )
        needs = [self.informer, self._caches.statuses, self._caches.namespaces]
        # Each worker may run an Apprise process of 50 MiB.
        return self.controller(statuses, workers=4, needs=needs)

    def forget(self, key: Key) -> None:
        self._checked.pop(key, None)
        self._unwritten.pop(key, None)
        self._messages.remove_by_labels({"channel": key.name})

    async def apply(self, ctx: ChannelContext) -> str:
        await self._record_delivery(ctx)
        address = await self._address(ctx.spec.url_secret_ref)
        await self._check(ctx.key, address.url)
        if self._caches.statuses.cache_state is not CacheState.FILLED:
            raise Stalled("CacheUnreadable", f"{self._caches.statuses.describe()}.")
        for result in "Delivered", "Failed":  # `increase` would miss the first count of a series.
            self._messages.labels(ctx.key.name, result)
        status = ctx.status
        if status.failure and status.failure.secret_version != address.secret_version:
            status.failure = None

        allowed, refused = self._subscribers(ctx)
        occasions = (occasion for each in allowed for occasion in each.occasions)
        outbox = Outbox.of(occasions, status.reported, created=ctx.obj.created, now=ctx.now)
        if outbox.next_time:
            ctx.requeue_at(outbox.next_time)
        is_asked = (ctx.obj.reconcile_at or "") not in ("", status.last_handled_reconcile_at)
        is_waiting = bool(outbox.due)
        if is_asked or (is_waiting and self._may_send(ctx)):
            is_waiting &= not await self._deliver(ctx, address, outbox)
        if status.failure:
            advice = "The message is tried again." if is_waiting else _HOW_TO_TEST
            raise Stalled("DeliveryFailed", f"{status.failure.message} {advice}")
        summary = f"It reports on {counted(len(allowed), 'namespace')}."
        if refused:
            summary += f" Its namespaceSelector leaves out {listing(refused, separator=', ')}."
        return summary

    def _subscribers(self, ctx: ChannelContext) -> tuple[list[CachedSleepStatus], list[str]]:
        """Return the statuses that name the channel and may use it, and the other namespaces."""
        selector = (ctx.spec.namespace_selector or LabelSelector()).compile()
        allowed, refused = [], []
        for each in self._caches.statuses.store.indexed(ctx.key.name):
            namespace = self._caches.namespaces.store.get(Key("", each.key.namespace))
            if namespace is None or namespace.is_deleting:
                continue
            if selector.matches(namespace.labels):
                allowed.append(each)
            else:
                refused.append(each.key.namespace)
        return allowed, sorted(refused)

    def _may_send(self, ctx: ChannelContext) -> bool:
        """Return whether the channel's last try was long enough ago, or else come back then."""
        status, due = ctx.status, ctx.now
        if status.failure:
            due = RetryState("", status.failure.tries, status.failure.time).due_at(RETRY, ctx.now)
        if status.last_sent_time and status.last_sent_time <= ctx.now:
            due = max(due, status.last_sent_time + SHORTEST_GAP)
        if due > ctx.now:
            ctx.requeue_at(due)
        return due <= ctx.now

    async def _deliver(self, ctx: ChannelContext, address: _Address, outbox: Outbox) -> bool:
        """Send the message that is due. Return False if it has to be tried again."""
        # The cache of a new leader may lack the last thing that the old one has recorded.
        live = await self.manager.client.get(CHANNELS, ctx.key)
        if ChannelStatus.read(live).last_sent_time != ctx.status.last_sent_time:
            raise Conflict(f"{ctx.obj} has changed")
        message = messages.compose(outbox.due, self._portal_url) if outbox.due else messages.TEST
        status, now = ctx.status, ctx.now.replace(microsecond=0)
        status.last_handled_reconcile_at = ctx.obj.reconcile_at or ""

        def failed(error: ClientError, tries: int) -> DeliveryFailure:
            self._messages.labels(ctx.key.name, "Failed").inc()
            return DeliveryFailure(
                message=str(error), time=now, tries=tries, secret_version=address.secret_version
            )

        failure = None
        try:
            await apprise.send(address.url, **message._asdict())
        except PermanentError as error:  # Some recipients have it, so it counts as reported.
            failure = failed(error, 1)
        except ClientError as error:
            status.failure = failed(error, status.failure.tries + 1 if status.failure else 1)
            ctx.requeue_after(RETRY.delay(status.failure.tries))
            return False
        else:
            self._messages.labels(ctx.key.name, "Delivered").inc()
        self._unwritten[ctx.key] = ChannelStatus(
            last_sent_time=now,
            failure=failure,
            reported=outbox.after_delivery(),
            last_handled_reconcile_at=status.last_handled_reconcile_at,
        )
        await self._record_delivery(ctx)
        return True

    async def _record_delivery(self, ctx: ChannelContext) -> None:
        """Write the last delivery to the status. Nothing more is sent until that has succeeded."""
        if delivery := self._unwritten.get(ctx.key):
            status = ctx.status
            status.last_sent_time, status.reported = delivery.last_sent_time, delivery.reported
            status.last_handled_reconcile_at = delivery.last_handled_reconcile_at
            status.failure = delivery.failure
            await ctx.patch_status()
            del self._unwritten[ctx.key]

    async def _address(self, reference: SecretKeyReference) -> _Address:
        key = Key(self.manager.operator_namespace or "default", reference.name)
        try:
            secret = await self.manager.client.get(SECRETS, key)
        except NotFound:
            raise Stalled("SecretNotFound", f"There is no Secret {key}.") from None
        except Forbidden:
            message = (
                f"The operator may not read the Secret {key}. "
                f"Add {key.name} to the chart's value notifications.secrets."
            )
            raise Stalled("SecretForbidden", message) from None
        if (encoded := (secret.get("data") or {}).get(reference.key)) is None:
            raise Stalled("SecretNotFound", f"The Secret {key} has no key {reference.key}.")
        words = base64.b64decode(encoded).decode("utf-8-sig", errors="replace").split()
        if len(words) != 1 or len(words[0]) > LONGEST_URL:
            message = (
                f"The key {reference.key} of the Secret {key} must hold one URL of at most "
                f"{LONGEST_URL:,} characters, without spaces."
            )
            raise Stalled("InvalidURL", message)
        return _Address(words[0], secret["metadata"]["resourceVersion"])

    async def _check(self, key: Key, url: str) -> None:
        """Raise `Stalled` unless Apprise accepts the URL. Apprise is asked once for each URL."""
        if self._checked.get(key, ("",))[0] != digest(url):
            try:
                await apprise.check(url)
            except PermanentError:
                self._checked[key] = digest(url), False
            else:
                self._checked[key] = digest(url), True
        if not self._checked[key][1]:
            message = (
                "Apprise does not accept the URL. Write it like slack://TOKEN/TOKEN/TOKEN, or like "
                "jsons://HOST/PATH for a webhook."
            )
            raise Stalled("InvalidURL", message)


def channel_conditions(rules: ScheduleRules, caches: ScheduleCaches) -> Iterator[ConditionUpdate]:
    """Yield a policy's condition if the channel that it names is missing or cannot deliver."""
    if (notify := rules.options.notify) is None:
        return
    channels = caches.channels
    if channel := channels.store.get(Key("", notify.channel)):
        if channel.is_stalled:
            message = f"{channel} cannot deliver messages. Its conditions say why."
            yield ConditionUpdate(NOTIFICATIONS_UNAVAILABLE, True, "ChannelNotReady", message)
    elif channels.cache_state is not CacheState.UNKNOWN:
        message = f"spec.notify has no effect, as there is no NotificationChannel {notify.channel}."
        yield ConditionUpdate(NOTIFICATIONS_UNAVAILABLE, True, "ChannelNotFound", message)
