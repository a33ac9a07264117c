"""This module defines what an area contributes to `ebbtide plan` and `ebbtide status`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from ebbtide.reconcilers.framework.commands.terminal import say
from ebbtide.watchers.resources import Json


@dataclass(frozen=True, kw_only=True)
class PlanSection:
    """A PlanSection is one area's part of `ebbtide plan`."""

    #: `-o json` prints these, one for each object.
    entries: Sequence[Json]
    print_text: Callable[[], None]
    #: An overview is printed last, so that long output does not scroll it away.
    is_overview: bool = False
    #: If this is set, the command fails with this message after printing everything.
    failure: str = ""

    @classmethod
    def of(
        cls, entries: Sequence[Json], as_text: Callable[[Json], str], *, failure: str = ""
    ) -> Self | None:
        """Return a section that prints each entry with `as_text`, or None if there is no entry."""

        def print_text() -> None:
            for entry in entries:
                say(*as_text(entry).split("\n"))

        return cls(entries=entries, print_text=print_text, failure=failure) if entries else None


@dataclass(frozen=True, kw_only=True)
class StatusSection:
    """A StatusSection is one area's part of `ebbtide status`."""

    #: The tables of all areas are printed first, and then their lines.
    print_tables: Callable[[], None] = lambda: None
    lines: Sequence[str] = ()
    #: `-o json` prints these lists. Those of several areas are joined if they have the same name.
    data: Mapping[str, Sequence[Json]] = field(default_factory=dict)
    #: The area could not be read. The command fails with this only if no area has a line to show.
    error: Exception | None = None
