"""This module finds the grant that allows an object."""

from collections.abc import Mapping, Sequence
from typing import Any

from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.grants.models import GrantObject, GrantSpec, NamespaceGrant
from ebbtide.reconcilers.framework.formats.wording import listing
from ebbtide.reconcilers.framework.reconcile.outcomes import Stalled
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.namespaces import NAMESPACES, Namespace
from ebbtide.watchers.resources import Key


class GrantAdmission:
    """This caches the grants and the namespaces, and checks objects against them."""

    def __init__(self, manager: ManagerContext) -> None:
        self.grants = manager.informer_for(NamespaceGrant, GrantObject)
        self.namespaces = manager.informer(NAMESPACES, Namespace.from_json)

    def covers(self, grant: GrantObject, namespace: str) -> bool:
        """Return whether a grant is valid and covers the namespace."""
        return grant.spec is not None and grant.spec.covers(namespace, self._labels_of(namespace))

    def admit(self, obj: AwsObject, kind: AwsKind[Any], siblings: Sequence[AwsObject]) -> GrantSpec:
        """Return the first grant, by name, that allows all of an object, or raise `Stalled`.

        Grants do not add up. `siblings` are the objects of the same kind in the namespace.
        """
        namespace, objections = obj.key.namespace, []
        ahead = sum(_rank(other) < _rank(obj) for other in siblings if other.may_have_stack)
        for grant in sorted(self.grants.store, key=lambda grant: grant.key):
            spec = grant.spec
            if spec is None or kind.name not in spec.kinds or not self.covers(grant, namespace):
                continue
            most = spec.max_count.get(kind.name)
            if most is not None and ahead >= most:
                limit = f"at most {most} of the kind {kind.name}"
            elif not (limit := kind.exceeded_limit(obj.spec, spec) or ""):
                return spec
            objections.append(f"the NamespaceGrant {grant.key} allows {limit}")
        if objections:
            raise Stalled("GrantExceeded", f"The object asks for too much: {listing(objections)}.")
        raise Stalled(
            "NotGranted",
            f"No NamespaceGrant gives the namespace {namespace} the kind {kind.name}. "
            "Ask an administrator for one.",
        )

    def _labels_of(self, namespace: str) -> Mapping[str, str] | None:
        found = self.namespaces.store.get(Key("", namespace))
        return found.labels if found else None


def _rank(obj: AwsObject) -> tuple[object, ...]:
    """Return an object's place in line for `maxCount`. One with a stack never loses its place."""
    return not obj.may_have_stack, obj.created, obj.key.name
