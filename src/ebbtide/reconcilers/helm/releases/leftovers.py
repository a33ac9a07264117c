"""This module finds what an uninstall could not delete, as Helm names neither object nor cause."""

from collections.abc import Sequence
from typing import NamedTuple

from ebbtide.reconcilers.helm.releases import history
from ebbtide.reconcilers.helm.releases.cluster import WorkloadCluster
from ebbtide.reconcilers.helm.releases.names import ReleaseRef
from ebbtide.watchers.errors import ApiError, NotFound, Throttled, Unauthorized, Unreachable
from ebbtide.watchers.resources import Json, Key

#: This is all that Helm says if the hooks before an uninstall have passed and a deletion fails.
DELETION_FAILED = "failed to delete release"


class Leftover(NamedTuple):
    kind: str
    key: Key
    #: This is the API server's answer to its deletion.
    refusal: str

    def __str__(self) -> str:
        return f"the {self.kind} {self.key} cannot be deleted: {self.refusal}"


async def delete(
    workload: WorkloadCluster, release: ReleaseRef, manifests: Sequence[Json]
) -> list[Leftover]:
    """Delete the objects that an uninstall should have, and return those that are refused."""
    leftovers = []
    for manifest in manifests:
        resource = await workload.resource_in_any_version(manifest["apiVersion"], manifest["kind"])
        if resource is None or history.is_kept(manifest):
            continue
        key = release.key_of(manifest, is_namespaced=resource.namespaced)
        try:
            live = await workload.client.get(resource, key)
            if history.release_of(live) == (release.name, release.namespace):
                await workload.remove(resource, key, live["metadata"]["uid"])
        except NotFound:
            pass
        except (Unreachable, Unauthorized, Throttled):
            raise
        except ApiError as error:
            leftovers.append(Leftover(resource.kind, key, str(error)))
    return leftovers
