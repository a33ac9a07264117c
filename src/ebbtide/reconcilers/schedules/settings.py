"""This module defines the area's settings, which are flags of `ebbtide run`."""

import re
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field
from pydantic_settings import NoDecode

from ebbtide.reconcilers.framework.api.settings import Namespaces, Seconds, Settings, words
from ebbtide.watchers.resources import Resource

_ENTRY = re.compile(
    r"(?P<group>[a-z0-9.-]+\.[a-z0-9-]+)/(?P<version>v[a-z0-9]+)/(?P<plural>[a-z0-9-]+)"
    r"/(?P<kind>[A-Z][A-Za-z0-9]*)(?P<delete>:delete)?"
)


class AllowedKind(NamedTuple):
    """The administrator lets a schedule's `customResources` name this kind."""

    resource: Resource
    may_delete: bool = False


def _allowed_kinds(text: str) -> tuple[AllowedKind, ...]:
    found: dict[str, AllowedKind] = {}
    for word in words(text):
        if not (match := _ENTRY.fullmatch(word)):
            raise ValueError(
                f"{word[:200]!r} is not GROUP/VERSION/PLURAL/KIND, such as "
                "postgresql.cnpg.io/v1/clusters/Cluster, with or without :delete"
            )
        resource = Resource(match["group"], match["version"], match["plural"], match["kind"])
        if str(resource) in found:
            raise ValueError(f"names {resource} twice")
        found[str(resource)] = AllowedKind(resource, bool(match["delete"]))
    return tuple(found.values())


class ScheduleSettings(Settings):
    custom_resources: Annotated[
        tuple[AllowedKind, ...], NoDecode, BeforeValidator(_allowed_kinds), Field(default="")
    ]
    """Let a schedule's customResources name these kinds, separated by commas. Write each as
    GROUP/VERSION/PLURAL/KIND, and add :delete if its objects may be deleted."""
    gitops_namespaces: Namespaces
    """Let namespace schedules change Argo CD and Flux objects in these namespaces, separated by
    commas, as well as in their own."""
    longest_override: Annotated[Seconds, Field(default="0s")]
    """End every SleepOverride after this long. With 0s there is no limit."""
