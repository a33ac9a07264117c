"""This module finds the grant that allows an object."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.aws.engine.kind import AwsKind
from ebbtide.reconcilers.aws.grants.models import GrantObject, GrantSpec, NamespaceGrant
from ebbtide.reconcilers.framework.api.objects import AnyObject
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

    def covering(self, namespace: str) -> list[GrantObject]:
        return [grant for grant in self.grants.store if self.covers(grant, namespace)]

    def admit(self, obj: AwsObject, kind: AwsKind[Any], siblings: Sequence[AwsObject]) -> GrantSpec:
        """Return the grant that allows an object with a stack, or raise `Stalled`.

        `siblings` are the objects of the same kind in the namespace.
        """
        ahead = sum(_rank(other) < _rank(obj) for other in siblings if other.may_have_stack)
        grants = self.covering(obj.key.namespace)
        return first_allowing(grants, obj, ahead, partial(kind.exceeded_limit, obj.spec))

    def _labels_of(self, namespace: str) -> Mapping[str, str] | None:
        found = self.namespaces.store.get(Key("", namespace))
        return found.labels if found else None


def first_allowing(
    grants: Iterable[GrantObject],
    obj: AnyObject,
    ahead: int,
    exceeded_limit: Callable[[GrantSpec], str | None],
) -> GrantSpec:
    """Return the first of a namespace's grants, by name, that allows all of an object.

    Grants do not add up, so this raises `Stalled` if no single one does. `ahead` counts the objects
    that come before this one under `maxCount`.
    """
    kind, objections = obj.resource.kind, []
    for grant in sorted(grants, key=lambda grant: grant.key):
        spec = grant.spec
        if spec is None or kind not in spec.kinds:
            continue
        most = spec.max_count.get(kind)
        if most is not None and ahead >= most:
            limit = f"at most {most} of the kind {kind}"
        elif not (limit := exceeded_limit(spec) or ""):
            return spec
        objections.append(f"the NamespaceGrant {grant.key} allows {limit}")
    if objections:
        raise Stalled("GrantExceeded", f"The object asks for too much: {listing(objections)}.")
    raise Stalled(
        "NotGranted",
        f"No NamespaceGrant gives the namespace {obj.key.namespace} the kind {kind}. "
        "Ask an administrator for one.",
    )


def _rank(obj: AwsObject) -> tuple[object, ...]:
    """Return an object's place in line for `maxCount`. One with a stack never loses its place."""
    return not obj.may_have_stack, obj.created, obj.key.name
