"""All that a template may depend on besides the spec, and the names that follow from it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.settings import flag
from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.watchers.resources import Json, Key

HASH_LENGTH = 12


@dataclass(frozen=True)
class ResolvedRefs:
    """What an object takes from other objects."""

    public: Json = field(default_factory=dict)
    secret: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class TemplateContext:
    marker: Marker
    #: Only those that the kind asked for, so that no other can count as a change.
    settings: Mapping[str, Any]
    refs: ResolvedRefs

    def name(self, limit: int) -> str:
        return name_of(self.marker, limit)


def name_of(marker: Marker, limit: int) -> str:
    """Valid for every service. It is how a stack is found again, so it must never change.

    The readable part is ambiguous (a-b/c and a/b-c) and gets cut. The hash is neither.
    """
    whose = marker.installation, marker.kind, marker.namespace, marker.name
    readable = re.sub("[^a-z0-9]+", "-", "-".join(["ebbtide", *whose]).lower())
    return f"{readable[: limit - HASH_LENGTH - 1].rstrip('-')}-{digest(*whose, length=HASH_LENGTH)}"


def stack_name(marker: Marker) -> str:
    return name_of(marker, 128)


def marker_of(kind: str, key: Key, uid: str, flags: AwsSettings) -> Marker:
    return Marker(settings_of(flags, ["cluster_name"])["cluster_name"], kind, *key, uid)


def settings_of(flags: AwsSettings, names: Iterable[str]) -> dict[str, Any]:
    settings = {name: getattr(flags, name) for name in names}
    if missing := [flag(name) for name, value in settings.items() if not value]:
        raise Stalled(
            "NotConfigured",
            f"The operator was started without {', '.join(missing)}. "
            "An administrator has to set that, or the chart's value of the same name.",
        )
    return settings
