"""This module sends the requests to Glance that a node image needs."""

from collections.abc import Mapping
from contextlib import suppress

import jsonpointer

from ebbtide.reconcilers.clients.openstack.clouds import Cloud
from ebbtide.reconcilers.clients.openstack.errors import NotFound, Refused, Unavailable
from ebbtide.reconcilers.clusterstacks.api.provider_models import CreateOpts
from ebbtide.reconcilers.clusterstacks.images.properties import FAILURE
from ebbtide.watchers.resources import Json

WEB_DOWNLOAD = "web-download"
#: Glance sets this property while it imports an image.
IMPORT_LOCK = "os_glance_import_task"


class Glance:
    """This is Glance as one project sees it."""

    def __init__(self, cloud: Cloud, project: str) -> None:
        self.cloud = cloud
        self.project = project

    async def get(self, id_: str) -> Json | None:
        with suppress(NotFound):
            return _checked(await self.cloud.request("image", "GET", f"/images/{id_}"))
        return None

    async def named(self, options: CreateOpts) -> list[Json]:
        """Return the image with the options' ID, or else all with their name, hidden or not."""
        if options.id:
            return [image] if (image := await self.get(options.id)) else []
        found: dict[str, Json] = {}
        # Hidden images are listed first, so that one which is unhidden meanwhile is not missed.
        for query in {"os_hidden": "true"}, {}:
            # Without `eq:`, Glance would read a name's text before a colon as an operator.
            query["name"] = f"eq:{options.name}"
            listed = await self.cloud.list("image", "/images", "images", **query)
            # On MySQL the filter ignores case.
            found |= {i["id"]: i for i in map(_checked, listed) if i["name"] == options.name}
        return list(found.values())

    async def create(self, body: Json) -> Json:
        return _checked(await self.cloud.request("image", "POST", "/images", body))

    async def change(self, image: Json, fields: Mapping[str, object]) -> Json:
        """Set properties, or remove those that are None, and return the changed image.

        Do not call this during an import, because it could undo the import's own changes.
        """
        patch = [
            {"path": f"/{jsonpointer.escape(name)}"}
            | ({"op": "remove"} if value is None else {"op": "add", "value": value})
            for name, value in fields.items()
            if image.get(name) != value
        ]
        if not patch:
            return image
        return _checked(await self.cloud.request("image", "PATCH", f"/images/{image['id']}", patch))

    async def record_failure(self, image: Json, reason: str) -> None:
        """Record on the image why an attempt failed, unless its request took effect after all."""
        now = await self.get(image["id"])
        if now and now["status"] == "queued" and not now.get(IMPORT_LOCK):
            await self.change(now, {FAILURE: reason})

    async def delete(self, image: Json) -> None:
        with suppress(NotFound):
            await self.cloud.request("image", "DELETE", f"/images/{image['id']}")

    async def import_methods(self) -> list[str]:
        """Return the import methods that the cloud offers, or none if it refuses to say."""
        with suppress(Refused):
            reply = await self.cloud.request("image", "GET", "/info/import")
            return list(reply.get("import-methods", {}).get("value") or ())
        return []

    async def start_import(self, image: Json, url: str) -> None:
        body = {"method": {"name": WEB_DOWNLOAD, "uri": url}}
        await self.cloud.request("image", "POST", f"/images/{image['id']}/import", body)

    async def latest_task(self, image: Json) -> Json:
        """Return the image's latest task. It is empty if the cloud is too old or forbids this."""
        with suppress(Refused):
            tasks = await self.cloud.list("image", f"/images/{image['id']}/tasks", "tasks")
            return max(tasks, key=lambda task: task.get("created_at") or "", default={})
        return {}

    async def reason_to_keep(self, image: Json) -> str:
        """Return why somebody may still need the image, or an empty string."""
        if image.get("protected"):
            return "it is protected"
        if image.get("visibility") in ("public", "community"):
            return f"it is {image['visibility']}"
        members = f"/images/{image['id']}/members"
        if image.get("visibility") == "shared" and await self.cloud.list(
            "image", members, "members"
        ):
            return "it is shared with other projects"
        if await self.cloud.list("compute", "/servers", "servers", image=image["id"]):
            return "a server was booted from it"
        return ""


def _checked(image: Json) -> Json:
    for field in "id", "name", "status":
        if field not in image:
            raise Unavailable(f"Glance describes an image without its {field}")
    return image
