"""This module puts any number of occasions into the words of one message."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from ebbtide.reconcilers.framework.formats.wording import counted, length, listing
from ebbtide.reconcilers.schedules.notifications.subscriptions import Occasion
from ebbtide.reconcilers.schedules.timetable.wallclock import zone_or_utc

#: Up to this many namespaces get a line each. More are summed up in one.
MOST_LINES = 3
MOST_NAMES = 8
LONGEST_CAUSE = 160

Tone = Literal["info", "success", "warning", "failure"]


class Message(NamedTuple):
    title: str
    body: str
    tone: Tone


class _Section(NamedTuple):
    has: Callable[[Occasion], bool]
    tone: Tone
    #: These complete a sentence about one namespace, and one about several.
    singular: str
    plural: str


#: The most urgent section comes first, and gives the message its title.
_SECTIONS = (
    _Section(lambda each: each.has_failed, "failure", "failed to wake", "failed to wake"),
    _Section(
        lambda each: each.topic == "LateWake", "warning", "is late to wake", "are late to wake"
    ),
    _Section(lambda each: each.topic == "SleepWarning", "info", "sleeps soon", "sleep soon"),
    _Section(
        lambda each: each.topic == "LateWakeEnded" and not each.has_failed,
        "success",
        "is awake after a late wake",
        "are awake after a late wake",
    ),
)

TEST = Message("Ebbtide can reach this channel", "An administrator asked for this test.", "info")


def inert(text: str) -> str:
    """Return a team's text without anything that a chat would make a mention, a link or markup.

    Every service has markup of its own, so this keeps what is harmless in all of them.
    """
    text = re.sub(r"[^\w .,:;'()%=+/-]|_", " ", text[: 10 * LONGEST_CAUSE].replace("@", " at "))
    # Chats link a bare host name, and a middle dot is no part of one.
    text = re.sub(r"\.(?=\S)", "\N{MIDDLE DOT}", re.sub(r":(?=\S)", ": ", text))
    return textwrap.shorten(text, LONGEST_CAUSE, placeholder=" \N{HORIZONTAL ELLIPSIS}").rstrip(".")


def compose(occasions: Sequence[Occasion], portal_url: str | None) -> Message:
    """Return the one message for these occasions, of which there must be at least one."""
    found = [(each, own) for each in _SECTIONS if (own := list(filter(each.has, occasions)))]
    portal = portal_url.rstrip("/") if portal_url else ""
    body = "\n\n".join("\n".join(_lines(section, own, portal)) for section, own in found)
    first, own = found[0]
    return Message(_subject(first, own), body, first.tone)


def _subject(section: _Section, occasions: Sequence[Occasion]) -> str:
    if len(names := {each.namespace for each in occasions}) == 1:
        return f"{occasions[0].namespace} {section.singular}"
    return f"{counted(len(names), 'namespace')} {section.plural}"


def _lines(section: _Section, occasions: Sequence[Occasion], portal: str) -> Iterator[str]:
    is_warning = occasions[0].topic == "SleepWarning"
    if len(occasions) <= MOST_LINES:
        for each in occasions:
            yield f"{_sentence(each)} {_advice(each.namespace, portal, is_warning=is_warning)}"
        return
    first = occasions[0]
    names = listing([each.namespace for each in occasions], limit=MOST_NAMES, separator=", ")
    if is_warning:
        word = "at" if first.due == occasions[-1].due else "from"
        yield f"{counted(len(occasions), 'namespace')} go to sleep {word} {_time(first)}: {names}."
    else:
        yield f"{_subject(section, occasions)}: {names}."
        yield f"For example, {_sentence(first)}"
    yield _advice("", portal, is_warning=is_warning)


def _sentence(occasion: Occasion) -> str:
    name, time = occasion.namespace, _time(occasion)
    if occasion.topic == "SleepWarning":
        return f"{name} goes to sleep at {time}."
    cause = f" Cause: {text}." if (text := inert(occasion.cause)) else ""
    if occasion.topic == "LateWake":
        return f"{name} was due awake at {time}, and is not ready yet.{cause}"
    if occasion.has_failed:
        return f"{name} was due awake at {time}, and was never ready before its next sleep.{cause}"
    delay = length(_minutes(occasion.due, occasion.start) * 60)
    waited = f" It had waited for: {text}." if text else ""
    return f"{name} was due awake at {time}, and was ready {delay} late.{waited}"


def _advice(namespace: str, portal: str, *, is_warning: bool) -> str:
    """Return where to act. A link only opens a page, because chats fetch links for a preview."""
    if portal:
        link = f"{portal}/namespaces/{namespace}" if namespace else f"{portal}/"
        return f"{'Stay up' if is_warning else 'Details'}: {link}"
    if is_warning:
        return f"To stay up, run: ebbtide wake {namespace or 'NAMESPACE'} --extend 2h"
    return f"For details, run: ebbtide history {namespace}".rstrip()


def _time(occasion: Occasion) -> str:
    return f"{occasion.due.astimezone(zone_or_utc(occasion.timezone)):%H:%M %Z}"


def _minutes(start: datetime, end: datetime) -> int:
    return round((end - start).total_seconds() / 60)
