"""This module describes Nova's key pairs and server groups.

Neither has a description, metadata or tags, and neither takes an update. So each gets its marker at
creation, in the only free text that it has.
"""

import re
from collections.abc import Iterator

from ebbtide.reconcilers.framework.formats.digests import digest
from ebbtide.reconcilers.openstack.resources.base import CloudRequest, ResourceType
from ebbtide.reconcilers.openstack.resources.markers import MarkerLine, without_line
from ebbtide.watchers.resources import Json


class Immutable(ResourceType):
    """This type of resource can only be created and deleted."""

    service = "compute"
    can_be_updated = False

    def owner_query(self, project: str, owner: str) -> Json:
        return {}  # Nova has no filter for these, and its quotas keep the lists short.

    def project_query(self, project: str) -> Json:
        return {}

    def immutable_changes(self, wanted: Json, raw: Json) -> list[str]:
        return super().immutable_changes(self._compared(wanted), self._compared(raw))

    def changes(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        return iter(())

    def unmarking(self, raw: Json) -> list[CloudRequest]:
        return []

    def _compared(self, fields: Json) -> Json:
        return self.without_marker(fields)


class KeyPairs(Immutable):
    """A key pair's marker ends the comment of its public key, which SSH ignores."""

    name = "key pair"
    path = "/os-keypairs"
    field = "keypair"
    lost_if_replaced = "the old key, which the servers that were made with it still accept"
    immutable = ("name", "public_key")

    def from_reply(self, item: Json) -> Json:
        raw: Json = item.get("keypair", item)
        return raw | {"id": raw["name"]}  # Nova knows a key pair by its name.

    def with_marker(self, wanted: Json, marker: MarkerLine) -> Json:
        return wanted | {"public_key": f"{wanted['public_key']} {_for_name(wanted)} {marker}"}

    def marker_of(self, raw: Json) -> MarkerLine | None:
        # People copy a public key with its comment, and the copy must not count as ours.
        text = raw["public_key"].strip()
        return MarkerLine.read(text) if without_line(text).endswith(_for_name(raw)) else None

    def without_marker(self, raw: Json) -> Json:
        text = without_line(raw["public_key"].strip())
        return raw | {"public_key": text.removesuffix(f" {_for_name(raw)}")}

    def creation(self, wanted: Json) -> CloudRequest:
        # Only this microversion allows the characters . and @ in a name.
        version = "2.92" if re.search("[.@]", wanted["name"]) else None
        return super().creation(wanted)._replace(microversion=version)

    def _compared(self, fields: Json) -> Json:
        return fields | {"public_key": fields["public_key"].split()[:2]}


def _for_name(key_pair: Json) -> str:
    return f"ebbtide-key-{digest(key_pair['name'], length=8)}"


class ServerGroups(Immutable):
    """A server group's marker ends its name. Servers refer to a group by its ID."""

    name = "server group"
    path = "/os-server-groups"
    field = "server_group"
    lost_if_replaced = "its members, which go on running but cannot join the new group"
    immutable = ("name", "policy", "rules")

    def describe(self, raw: Json) -> str:
        return super().describe(self.without_marker(raw))

    def with_marker(self, wanted: Json, marker: MarkerLine) -> Json:
        return wanted | {"name": f"{wanted['name']} {marker}"}

    def marker_of(self, raw: Json) -> MarkerLine | None:
        return MarkerLine.read(raw["name"])

    def without_marker(self, raw: Json) -> Json:
        return raw | {"name": without_line(raw["name"])}


KEY_PAIR, SERVER_GROUP = KeyPairs(), ServerGroups()
