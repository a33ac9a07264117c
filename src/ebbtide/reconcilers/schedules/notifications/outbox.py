"""This module decides which occasions a channel's next message reports."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from ebbtide.reconcilers.schedules.api.channels import Reported, Topic
from ebbtide.reconcilers.schedules.notifications.subscriptions import Occasion

#: A channel's status lists at most this many namespaces, which keeps it under 1 MiB. An occasion
#: that does not fit waits until older entries have expired.
MOST_REPORTED = 6000
#: A late wake is remembered for this long after it was due, while its namespace reports nothing.
SILENCE = timedelta(hours=48)


class Outbox(NamedTuple):
    #: These are to be reported now.
    due: list[Occasion]
    #: These have been reported, and would be again if the channel forgot them.
    reported: list[tuple[Topic, datetime, str]]
    #: The next occasion that has not been reported begins at this time.
    next_time: datetime | None

    @classmethod
    def of(
        cls,
        occasions: Iterable[Occasion],
        stored: Sequence[Reported],
        *,
        created: datetime,
        now: datetime,
    ) -> Self:
        """Sort out a channel's occasions, without the late wakes that ended before it existed."""
        known = {(each.topic, each.due_time, name) for each in stored for name in each.namespaces}
        current = [
            each
            for each in occasions
            if now < each.end and (each.topic != "LateWakeEnded" or each.start >= created)
        ]
        # A warning is remembered until its time, as an override may come and go before that.
        kept = {each for each in known if each[0] == "SleepWarning" and now < each[1]}
        kept |= known & {each.id for each in current}
        # A suspended policy reports nothing, and the same wakes again once it is resumed.
        reporting = {each.namespace for each in current}
        kept |= {
            (topic, due, name)
            for topic, due, name in known
            if topic != "SleepWarning" and name not in reporting and now < due + SILENCE
        }
        new = sorted(each for each in current if each.id not in known)
        return cls(
            [each for each in new if each.start <= now][: max(0, MOST_REPORTED - len(kept))],
            sorted(kept),
            min((each.start for each in new if each.start > now), default=None),
        )

    def after_delivery(self) -> list[Reported]:
        """Return what the channel's status lists once the due occasions have been reported."""
        grouped = defaultdict[tuple[Topic, datetime], list[str]](list)
        for topic, due, namespace in sorted([*self.reported, *(each.id for each in self.due)]):
            grouped[topic, due].append(namespace)
        return [
            Reported(topic=topic, due_time=due, namespaces=names)
            for (topic, due), names in grouped.items()
        ]
