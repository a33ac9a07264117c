"""This module defines everything that a template may depend on besides the spec."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ebbtide.reconcilers.aws.cloudformation.names import name_of
from ebbtide.reconcilers.aws.settings import AwsSettings
from ebbtide.reconcilers.framework.api.markers import Marker
from ebbtide.reconcilers.framework.api.settings import flag
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.watchers.resources import Json


@dataclass(frozen=True)
class ResolvedRefs:
    """This holds the values that an object takes from other objects."""

    public: Json = field(default_factory=dict)
    #: These are sent as parameters of the stack, and are blanked in every message.
    secret: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class TemplateContext:
    """A kind renders its template from this and the spec."""

    marker: Marker
    #: This has only the settings that the kind asked for, so that no other counts as a change.
    settings: Mapping[str, Any]
    refs: ResolvedRefs

    def name(self, limit: int) -> str:
        """Return the object's name in AWS, in at most `limit` characters."""
        return name_of(self.marker, limit)


def require_settings(settings: AwsSettings, names: Iterable[str]) -> dict[str, Any]:
    """Return the named settings, or raise `Stalled` if the operator was started without one."""
    values = {name: getattr(settings, name) for name in names}
    if missing := [flag(name) for name, value in values.items() if not value]:
        raise Stalled(
            "NotConfigured",
            f"The operator was started without {', '.join(missing)}. "
            "An administrator has to set that, or the chart's value of the same name.",
        )
    return values
