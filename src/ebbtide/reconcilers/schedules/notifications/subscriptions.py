"""This module reads from a SleepStatus what its channel is to be told, and from when."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from ebbtide.reconcilers.framework.api.reports import CachedReport
from ebbtide.reconcilers.schedules.api.channels import Topic
from ebbtide.reconcilers.schedules.api.sleepstatus import NamespaceStatus, NotifyStatus, Transition
from ebbtide.reconcilers.schedules.timetable.wallclock import NEVER
from ebbtide.watchers.resources import Json

#: The end of a late wake is still reported this long afterwards, if it could not be before.
LONGEST_DELAY = timedelta(hours=24)
#: Only a namespace's latest transitions are looked at, which bounds a channel's status.
LATEST_TRANSITIONS = 6


class Occasion(NamedTuple):
    """An Occasion is one thing about one namespace that is to be reported once."""

    topic: Topic
    #: The sleep or the wake is due at this time.
    due: datetime
    namespace: str
    #: The message is to be sent from `start` on, and is of no use from `end` on.
    start: datetime
    end: datetime
    timezone: str
    #: This says what a wake waits or waited for. A team controls this text.
    cause: str = ""
    #: The wake was still unfinished when the next sleep became due.
    has_failed: bool = False

    @property
    def id(self) -> tuple[Topic, datetime, str]:
        return self.topic, self.due, self.namespace


def occasions(namespace: str, status: NamespaceStatus) -> Iterator[Occasion]:
    """Yield what there is to report if the status stays as it is. The clock plays no part."""
    if (notify := status.notify) is None:
        return
    if notify.before_seconds:
        yield from _warning(namespace, status, notify)
    for each in islice(status.history, LATEST_TRANSITIONS):
        if notify.late_after_seconds and each.state == "Awake":
            yield from _late_wake(namespace, status, notify, each)


def _warning(namespace: str, status: NamespaceStatus, notify: NotifyStatus) -> Iterator[Occasion]:
    change = status.next_change
    # Traffic postpones the end of a wake on request again and again, and anybody can renew it.
    is_on_request = status.cause is not None and status.cause.reason == "Request"
    if change is None or change.state != "Asleep" or is_on_request:
        return
    start = change.time - timedelta(seconds=notify.before_seconds)
    # Whoever wakes a namespace for a few minutes knows when that ends.
    if not (status.history and status.history[0].due_time >= start):
        yield Occasion("SleepWarning", change.time, namespace, start, change.time, status.timezone)


def _late_wake(
    namespace: str, status: NamespaceStatus, notify: NotifyStatus, wake: Transition
) -> Iterator[Occasion]:
    due, end = wake.due_time, wake.end_time
    late = due + timedelta(seconds=notify.late_after_seconds)
    if end is None:
        cause = status.waiting_for[0].message if status.waiting_for else ""
        yield Occasion("LateWake", due, namespace, late, NEVER, status.timezone, cause)
    elif end >= late:
        cause = wake.held_up_by[0].message if wake.held_up_by else ""
        if wake.start_time - due > end - wake.start_time:
            cause = "The operator, which began the wake late"
        until, zone = end + LONGEST_DELAY, status.timezone
        yield Occasion("LateWakeEnded", due, namespace, end, until, zone, cause, wake.interrupted)


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedSleepStatus(CachedReport):
    """This is a SleepStatus as the operator keeps it."""

    channel: str = ""
    occasions: tuple[Occasion, ...] = ()

    @classmethod
    def uncompressed_fields(cls, raw: Json) -> dict[str, Any]:
        stored = raw.get("status") or {}
        if "notify" not in stored:
            return {}
        latest = {"history": stored.get("history", [])[:LATEST_TRANSITIONS]}
        status = NamespaceStatus.read(raw | {"status": stored | latest})
        return {
            "channel": status.notify.channel if status.notify else "",
            "occasions": tuple(occasions(raw["metadata"]["namespace"], status)),
        }

    def index(self) -> list[str]:
        return [self.channel] if self.channel else []
