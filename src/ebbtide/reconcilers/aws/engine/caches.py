"""This module holds the informers that a kind may read: the area's objects, and their children."""

from collections.abc import Iterable

from ebbtide.reconcilers.aws.api.models import AwsResource
from ebbtide.reconcilers.aws.api.objects import AwsObject
from ebbtide.reconcilers.framework.reconcile.children import Children
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.watchers.kinds import SECRETS
from ebbtide.watchers.resources import Resource

SERVICE_ACCOUNTS = Resource("", "v1", "serviceaccounts", "ServiceAccount")
SERVICE_ENTRIES = Resource("networking.istio.io", "v1", "serviceentries", "ServiceEntry")
#: An object of this area may own objects of these kinds.
CHILDREN = (SECRETS, SERVICE_ACCOUNTS, SERVICE_ENTRIES)


class AwsCaches:
    """This creates an informer for each kind with a stack, and for each kind of child."""

    def __init__(self, manager: ManagerContext, models: Iterable[type[AwsResource]]) -> None:
        #: The informers are listed by the name of their kind.
        self.objects = {
            model.resource.kind: manager.informer_for(model, AwsObject) for model in models
        }
        self.children = Children(manager, CHILDREN)

    def neighbours(self, obj: AwsObject, *kinds: str) -> list[AwsObject]:
        """Return the objects of these kinds in an object's namespace, in a stable order."""
        stores = [self.objects[kind].store for kind in kinds]
        found = [other for store in stores for other in store.in_namespace(obj.key.namespace)]
        return sorted(found, key=str)
