"""This module blocks an edit that removes one resource and adds another, until it is approved.

Such an edit may be meant as a rename. The addition is blocked too. Otherwise the next reconcile
would see only a removal, and undoing the edit would leave the new resource behind. An approval is
for one generation, so that it lasts while the resources go one by one, and covers no later edit.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady
from ebbtide.reconcilers.openstack.engine.context import AnyOpenStackContext
from ebbtide.watchers.resources import Json


class Rename(NamedTuple):
    """This describes what an edit adds and removes."""

    #: These are the keys of the new entries.
    added: list[str]
    #: These resources give way to the new entries.
    removed: list[Json]
    #: This says why both have to wait, if they do.
    blocker: NotReady | None = None


def missing_rename_approval(ctx: AnyOpenStackContext, what: str, message: str) -> NotReady | None:
    """Return the outcome that blocks a rename, or None if the rename has been approved."""
    step = "rename", what, ctx.obj.generation
    return ctx.missing_approval(step, f"{message} Undo the edit, or approve it.")


def sorted_names(names: Sequence[str]) -> str:
    return listing(sorted(names), separator=", ")
