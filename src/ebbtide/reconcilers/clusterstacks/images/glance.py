"""The calls that an image needs."""

from collections.abc import Mapping
from contextlib import suppress

from ebbtide.reconcilers.clients.openstack.clouds import Cloud
from ebbtide.reconcilers.clients.openstack.errors import NotFound, Refused, Unavailable
from ebbtide.reconcilers.clusterstacks.api.provider_models import CreateOpts
from ebbtide.reconcilers.clusterstacks.images.properties import FAILURE
from ebbtide.watchers.resources import Json

WEB_DOWNLOAD = "web-download"
IMPORT_LOCK = "os_glance_import_task"


class Glance:
    def __init__(self, cloud: Cloud, project: str) -> None:
        self.cloud = cloud
        self.project = project

    async def get(self, id_: str) -> Json | None:
        with suppress(NotFound):
            return _checked(await self.cloud.request("image", "GET", f"/images/{id_}"))
        return None

    async def named(self, options: CreateOpts) -> list[Json]:
        if options.id:
            return [image] if (image := await self.get(options.id)) else []
        found: dict[str, Json] = {}
        # Hidden ones first, as that is the way in which we move them. Without `eq:`, a colon in
        # the name would end an operator.
        for query in {"os_hidden": "true"}, {}:
            query["name"] = f"eq:{options.name}"
            listed = await self.cloud.list("image", "/images", "images", **query)
            # MySQL has no case.
            found |= {i["id"]: i for i in map(_checked, listed) if i["name"] == options.name}
        return list(found.values())

    async def create(self, body: Json) -> Json:
        return _checked(await self.cloud.request("image", "POST", "/images", body))

    async def change(self, image: Json, fields: Mapping[str, object]) -> Json:
        """None removes a property. Never during an import, whose own changes it could undo."""
        patch = [
            {"path": "/" + name.replace("~", "~0").replace("/", "~1")}
            | ({"op": "remove"} if value is None else {"op": "add", "value": value})
            for name, value in fields.items()
            if image.get(name) != value
        ]
        if not patch:
            return image
        return _checked(await self.cloud.request("image", "PATCH", f"/images/{image['id']}", patch))

    async def record_failure(self, image: Json, reason: str) -> None:
        """Unless the request has landed all the same."""
        now = await self.get(image["id"])
        if now and now["status"] == "queued" and not now.get(IMPORT_LOCK):
            await self.change(now, {FAILURE: reason})

    async def delete(self, image: Json) -> None:
        with suppress(NotFound):
            await self.cloud.request("image", "DELETE", f"/images/{image['id']}")

    async def import_methods(self) -> list[str]:
        with suppress(Refused):
            reply = await self.cloud.request("image", "GET", "/info/import")
            return list(reply.get("import-methods", {}).get("value") or ())
        return []

    async def start_import(self, image: Json, url: str) -> None:
        body = {"method": {"name": WEB_DOWNLOAD, "uri": url}}
        await self.cloud.request("image", "POST", f"/images/{image['id']}/import", body)

    async def latest_task(self, image: Json) -> Json:
        """Empty where the cloud is too old for that, or its policy forbids it."""
        with suppress(Refused):
            tasks = await self.cloud.list("image", f"/images/{image['id']}/tasks", "tasks")
            return max(tasks, key=lambda task: task.get("created_at") or "", default={})
        return {}

    async def reason_to_keep(self, image: Json) -> str:
        """Why somebody may still need it, or nothing."""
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
