"""Holds an edit that removes one resource and adds another, as it may be meant as a rename.

The addition is held too. Otherwise the next pass would see only a removal, and undoing the edit
would leave the new resource behind. An approval is for one generation, so that it lasts while the
resources go one by one, and covers no later edit.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import NotReady, Stalled
from ebbtide.reconcilers.openstack.engine.manager import ResourceManager
from ebbtide.watchers.resources import Json


class Rename(NamedTuple):
    #: The keys of the new entries.
    added: list[str]
    #: The resources that give way to them.
    removed: list[Json]
    #: Why both have to wait, if they do.
    blocker: NotReady | None = None


def missing_rename_approval(resources: ResourceManager, what: str, message: str) -> Stalled | None:
    how = resources.ctx.lacks_consent("rename", what, resources.ctx.obj.generation)
    return (
        Stalled("ConsentRequired", f"{message} Undo the edit, or approve it. {how}")
        if how
        else None
    )


def sorted_names(names: Sequence[str]) -> str:
    return listing(sorted(names), separator=", ")
