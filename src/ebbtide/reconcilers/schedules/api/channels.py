"""This module defines the kind NotificationChannel, and a policy's field `notify`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ebbtide.reconcilers.framework.api.conditions import Time
from ebbtide.reconcilers.framework.api.models import (
    LAST_COLUMNS,
    READY_COLUMNS,
    Column,
    CustomResource,
    LabelSelector,
    Like,
    Model,
    ObjectName,
    StatusModel,
    cel,
    matches,
)
from ebbtide.reconcilers.framework.api.objects import CachedObject
from ebbtide.reconcilers.framework.api.status import Status
from ebbtide.reconcilers.framework.formats.times import DURATION, parse_duration
from ebbtide.watchers.resources import Resource

CHANNELS = Resource(
    "ebbtide.io", "v1alpha1", "notificationchannels", "NotificationChannel", namespaced=False
)
Topic = Literal["SleepWarning", "LateWake", "LateWakeEnded"]

_NOT_A_DELAY = "must be a duration from 2m to 12h, or 0s to send no such message"
_IS_DELAY = (
    f"{matches(DURATION)} && (duration(self) == duration('0s')"
    " || duration(self) >= duration('2m') && duration(self) <= duration('12h'))"
)


def _check_delay(text: str) -> str:
    seconds = parse_duration(text).total_seconds()
    if seconds and not 120 <= seconds <= 12 * 3600:
        raise ValueError(_NOT_A_DELAY)
    return text


#: A channel sends one message a minute, so a warning that is any shorter could come too late.
Delay = Annotated[
    str,
    Field(max_length=64, json_schema_extra=cel((_IS_DELAY, _NOT_A_DELAY))),
    AfterValidator(_check_delay),
]


class Notify(Model):
    channel: ObjectName
    """The messages go to the NotificationChannel of this name."""
    before: Delay = "15m"
    """A warning is sent this long before the namespace goes to sleep. With `0s`, none is sent."""
    late_after: Delay = "15m"
    """A wake is reported if the namespace is not Ready this long after it was due awake. With `0s`,
    no wake is reported."""


class SecretKeyReference(Model):
    name: ObjectName
    """The Secret has this name, and is in the operator's namespace."""
    key: Annotated[str, Field(max_length=253), Like("[-._a-zA-Z0-9]+", "a Secret's key, like url")]
    """The URL is under this key of the Secret."""


class ChannelSpec(Model):
    url_secret_ref: SecretKeyReference
    """This names the Secret that has the channel's address, which is one Apprise URL."""
    namespace_selector: LabelSelector | None = None
    """Only the namespaces whose labels match this selector are reported in the channel. Without a
    selector, any namespace whose policy names the channel is reported."""


class Reported(StatusModel):
    topic: Topic
    """The message warned of a sleep, reported a late wake, or reported the end of a late wake."""
    due_time: Time
    """The sleep or the wake was due at this time."""
    namespaces: list[str]
    """The message was about these namespaces."""


class DeliveryFailure(StatusModel):
    message: str
    """This says why the message was not delivered."""
    time: Time
    """The operator last tried at this time."""
    tries: int
    """This many tries have failed in a row."""
    secret_version: str
    """The Secret had this `resourceVersion`. After a change to it, the next try is made at once."""


class ChannelStatus(Status):
    last_sent_time: Time | None = None
    """The last message was delivered at this time, to at least one recipient."""
    failure: DeliveryFailure | None = None
    """This describes the last try, if that has failed."""
    reported: list[Reported] = Field(default_factory=list)
    """These events have been reported, and are not reported again after a restart."""
    last_handled_reconcile_at: str = ""
    """The last test message was sent for this value of the annotation `ebbtide.io/reconcile-at`."""


class NotificationChannel(CustomResource):
    """A NotificationChannel is a chat room, mailbox or webhook that policies send messages to.

    A new value of its annotation `ebbtide.io/reconcile-at` sends a test message.
    """

    resource = CHANNELS
    guide = "notifications.md"
    columns = (*READY_COLUMNS, Column("Last sent", ".status.lastSentTime", "date"), *LAST_COLUMNS)

    spec: ChannelSpec
    """The spec says where the messages go, and which namespaces may be reported there."""
    status: ChannelStatus = Field(default_factory=ChannelStatus)
    """The status says whether messages arrive, and what has been reported."""


class CachedChannel(CachedObject[ChannelSpec, ChannelStatus]):
    """This is a NotificationChannel as an informer keeps it."""
