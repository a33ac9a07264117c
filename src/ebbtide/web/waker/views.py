"""This module decides what a visitor is told. The page, the JSON and the text all show one view."""

from datetime import datetime
from typing import NamedTuple, Self

from ebbtide.reconcilers.framework.formats.times import format_time
from ebbtide.reconcilers.schedules.api.sleepstatus import Refusal
from ebbtide.watchers.resources import Json
from ebbtide.web.waker.caches import Environment
from ebbtide.web.waker.wakes import Progress

#: A wake is overdue once it has taken twice as long as the last, and this many seconds longer.
LEAST_DELAY = 300

_REFUSALS: dict[Refusal, str] = {
    "Override": "Somebody has put it to sleep on purpose, so it cannot be woken from here.",
    "NightLimit": "It has reached tonight's limit on wakes.",
    "ClusterLimit": "Too many environments have been woken already. Try again later.",
}
_NOTICES = {
    Progress.FAILED: "The request to wake it could not be sent. Try again in a moment.",
    Progress.UNANSWERED: "The request to wake it has had no answer yet. If this continues, tell "
    "the team that runs it.",
}
_OVERDUE = (
    "This is taking longer than it should. You can keep waiting, or tell the team that runs it."
)


class View(NamedTuple):
    """A View is what a visitor is told at one moment. Equal views give equal replies."""

    environment: Environment
    #: This is Asleep, GoingToSleep, Waking, Awake or Unknown.
    state: str
    #: This sentence says what has gone wrong, if anything has.
    notice: str = ""
    elapsed_seconds: int | None = None
    is_overdue: bool = False

    @classmethod
    def of(cls, environment: Environment, progress: Progress | None, now: datetime) -> Self:
        if environment.state == "Waking" and environment.waking_since:
            elapsed = max(0, int((now - environment.waking_since).total_seconds()))
            is_overdue = elapsed > _patience(environment)
            return cls(environment, "Waking", _OVERDUE * is_overdue, elapsed, is_overdue)
        if environment.can_be_woken and progress:
            if progress is Progress.ASKED:
                return cls(environment, "Waking")
            return cls(environment, environment.state, _NOTICES[progress])
        if environment.refusal and environment.state in ("Asleep", "GoingToSleep"):
            return cls(environment, environment.state, _REFUSALS[environment.refusal])
        return cls(environment, environment.state or "Unknown")

    @property
    def is_asleep(self) -> bool:
        return self.state in ("Asleep", "GoingToSleep")

    @property
    def has_button(self) -> bool:
        return self.is_asleep and self.environment.can_be_woken

    @property
    def heading(self) -> str:
        subject = self.environment.name or "This environment"
        return (
            subject
            + {
                "Asleep": " is asleep",
                "GoingToSleep": " is going to sleep",
                "Waking": " is waking up",
                "Awake": " is almost ready",
                "Unknown": " is not available yet",
            }[self.state]
        )

    @property
    def retry_after(self) -> int:
        """Return the seconds after which another request is worth a try."""
        if self.is_asleep:
            return 300 if self.environment.refusal else 60
        left = (self.environment.last_wake_seconds or 0) - (self.elapsed_seconds or 0)
        return min(max(left, 5), 60) if self.state == "Waking" else 5

    def to_text(self) -> str:
        advice = "Open this address in a browser to wake it." if self.has_button else ""
        return " ".join(filter(None, [f"{self.heading}.", self.notice, advice])) + "\n"

    def to_json(self) -> Json:
        environment = self.environment
        next_wake = environment.next_wake if self.is_asleep else None
        details = {"namespace": environment.name, "waitingFor": environment.waiting_for}
        return {
            "state": self.state,
            "message": self.to_text().strip(),
            "canWake": self.has_button,
            "refusal": environment.refusal if self.is_asleep else None,
            "nextWakeTime": format_time(next_wake) if next_wake else None,
            "stages": [{"name": name, "state": state} for name, state in environment.stages],
            "elapsedSeconds": self.elapsed_seconds,
            "lastWakeSeconds": environment.last_wake_seconds,
            "overdue": self.is_overdue,
            "retryAfterSeconds": self.retry_after,
        } | (details if environment.name else {})


def _patience(environment: Environment) -> int:
    """Return the seconds after which a wake is overdue."""
    timeout, last = max(environment.timeout_seconds, 1), environment.last_wake_seconds
    return timeout if last is None else min(timeout, max(2 * last, last + LEAST_DELAY))
