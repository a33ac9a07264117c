"""This module creates the informers of Services and of what exposes them."""

from typing import Any

from ebbtide.reconcilers.framework.runtime import handlers
from ebbtide.reconcilers.framework.runtime.controller import Watch
from ebbtide.reconcilers.framework.runtime.manager import ManagerContext
from ebbtide.reconcilers.schedules.ondemand.exposure import Exposure
from ebbtide.reconcilers.schedules.ondemand.services import (
    HTTP_ROUTES,
    INGRESSES,
    REFERENCE_GRANTS,
    SERVICES,
    ReferenceGrant,
    Route,
    Service,
)
from ebbtide.watchers.informer import Informer
from ebbtide.watchers.resources import Key


class ExposureCaches:
    """These caches are all optional, so that no fault of theirs keeps a schedule from acting."""

    def __init__(self, manager: ManagerContext) -> None:
        self.services = manager.informer(SERVICES, Service.from_json, optional=True)
        self._routes = [
            manager.informer(INGRESSES, Route.from_ingress, index=Route.index, optional=True),
            manager.informer(HTTP_ROUTES, Route.from_http_route, index=Route.index, optional=True),
        ]
        self._grants = manager.informer(REFERENCE_GRANTS, ReferenceGrant.from_json, optional=True)
        self.informers: list[Informer[Any]] = [self.services, *self._routes, self._grants]
        self.exposure = Exposure(
            services=self.services.store,
            routes=[each.store for each in self._routes],
            grants=self._grants.store,
        )

    @property
    def are_known(self) -> bool:
        return all(each.cache_state.is_known for each in self.informers)

    def watches(self) -> list[Watch[Any]]:
        """Return the watches that enqueue each namespace whose Services a change may expose."""
        own: list[Informer[Any]] = [self.services, self._grants]
        return [
            *(handlers.map_objects(each, lambda obj: [Key(obj.key.namespace, "")]) for each in own),
            *(
                handlers.map_objects(each, lambda route: (Key(name, "") for name in route.index()))
                for each in self._routes
            ),
        ]
