"""This module defines a type of resource, and the comparison that most types share."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote

from ebbtide.reconcilers.openstack.resources.markers import MarkerLine, without_line
from ebbtide.watchers.resources import Json


class CloudRequest(NamedTuple):
    """This is one write to OpenStack.

    The status stores a digest of all its fields, so even the wording of `purpose` must not change.
    """

    #: This completes the sentences "Cannot ..." and "OpenStack was asked to ...".
    purpose: str
    service: str
    method: str
    path: str
    body: Json | None = None
    microversion: str | None = None


class Unchangeable(Exception):
    """No request can turn the resource into what the spec asks for."""


class ResourceType:
    """This describes how resources of one type are marked, read, compared and changed.

    The defaults suit Neutron, where the marker is in the description and a PUT takes effect at
    once. `raw` is a resource as the cloud returns it, and `wanted` has the fields that the spec
    asks for.
    """

    #: This is a part of every marker, so it must never change.
    name: ClassVar[str]
    service: ClassVar[str] = "network"
    path: ClassVar[str]
    #: A body has one resource under this key, and a list of them under its plural.
    field: ClassVar[str]
    list_path: ClassVar[str] = ""
    #: An update of this field takes the marker off.
    marked_field: ClassVar[str] = "description"
    #: If this is true, a write only begins the work, so a reconcile cannot make a second one.
    is_asynchronous: ClassVar[bool] = False
    #: If this is true, a resource that somebody else deleted is recreated only with approval.
    stores_data: ClassVar[bool] = False
    #: This completes the sentence "Replacing it would lose ...".
    lost_if_replaced: ClassVar[str] = "its address"
    #: These fields can be changed only by replacing the resource.
    immutable: ClassVar[tuple[str, ...]] = ()
    #: These fields go back to these values when the spec drops them. Others are left as they are.
    resets: ClassVar[Mapping[str, Any]] = {}
    #: These fields are compared exactly, so that a key can be removed or a list be reordered.
    exact: ClassVar[tuple[str, ...]] = ()
    #: If this is false, the resource takes no update, so it keeps the marker that it was made with.
    can_be_updated: ClassVar[bool] = True
    #: A preview of an import gives these fields to a resource that it would create.
    placeholder: ClassVar[Mapping[str, Any]] = {}

    def describe(self, raw: Json) -> str:
        """Return the resource's type and name, for use in the middle of a sentence."""
        return f"the {self.name} {raw.get('name') or raw.get('id', '')}".rstrip()

    def subject(self, raw: Json) -> str:
        """Return the resource's type and name, for use at the start of a sentence."""
        return "T" + self.describe(raw)[1:]

    def url(self, raw: Json, *more: str) -> str:
        return "/".join([self.path, quote(raw["id"], safe=""), *more])

    def from_reply(self, item: Json) -> Json:
        """Return a resource as a reply or a list has it, with an `id`."""
        return item

    def project_of(self, raw: Json) -> str | None:
        """Return the ID of the resource's project, if the cloud shows it."""
        return raw.get("tenant_id") or raw.get("project_id")

    def is_in_project(self, raw: Json, project: str) -> bool:
        """Return whether a resource exists and is not another project's."""
        return self.project_of(raw) in (None, project) and not self.is_gone(raw)

    def owner_query(self, project: str, owner: str) -> Json | None:
        """Return the query that lists one owner's resources, or None if the service has none."""
        return None

    def project_query(self, project: str) -> Json:
        """Return the query that lists all of a project's resources."""
        return {"project_id": project}

    def with_marker(self, wanted: Json, marker: MarkerLine) -> Json:
        """Return the wanted fields with the marker added."""
        return wanted | {"description": f"{wanted.get('description', '')} {marker}".lstrip()}

    def marker_of(self, raw: Json) -> MarkerLine | None:
        return MarkerLine.read(raw.get("description"))

    def describe_marker(self, marker: MarkerLine) -> str:
        """Return the words for all that a person must remove to unmark a resource."""
        return f"the marker {marker}"

    def without_marker(self, raw: Json) -> Json:
        """Return the resource without anything that Ebbtide has added to mark it."""
        return raw | {"description": without_line(raw.get("description"))}

    def unmarking(self, raw: Json) -> list[CloudRequest]:
        """Return the requests that take the marker off. The marker itself goes with the last."""
        body = {self.field: {self.marked_field: self.without_marker(raw)[self.marked_field]}}
        return [self.request("remove the marker from", "PUT", raw, body=body)]

    def import_obstacle(self, raw: Json) -> str | None:
        """Return why the resource cannot be imported as it is now, or None if it can."""
        fault = self.fault(raw)
        return fault and f"it has failed: {fault.rstrip('.')}"

    def is_gone(self, raw: Json) -> bool:
        """Return whether the resource has been deleted, though the cloud still lists it."""
        return False

    def busy(self, raw: Json) -> str | None:
        """Return the resource's state if that has to pass before a write, or else None."""
        return None

    def can_delete_while_busy(self, raw: Json) -> bool:
        return False

    def fault(self, raw: Json) -> str | None:
        """Return why the resource is broken, if no request but a deletion will help."""
        return None

    def never_ready(self, raw: Json) -> bool:
        """Return whether a broken resource has never worked, so that nothing is lost with it."""
        return False

    def immutable_changes(self, wanted: Json, raw: Json) -> list[str]:
        """Return the names of the immutable fields that differ from the spec."""
        return [
            name
            for name in self.immutable
            if name in wanted and not covers(wanted[name], raw.get(name))
        ]

    def loss(self, raw: Json) -> str:
        """Return the words that complete "Replacing it would lose ..." for one resource."""
        return self.lost_if_replaced

    def immutable_values(self, wanted: Json) -> object:
        """Return what a replacement would be, so that approving one approves no other."""
        return [wanted.get(name) for name in self.immutable]

    def creation(self, wanted: Json) -> CloudRequest:
        body = {name: value for name, value in wanted.items() if name != "tags"}
        return self._create_request({self.field: body})

    def changes(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        """Yield the requests that make the mutable fields match."""
        yield from self._update_requests({k: v for k, v in wanted.items() if k != "tags"}, raw)
        if "tags" in wanted and set(wanted["tags"]) != set(raw.get("tags", ())):
            yield self.request(
                "tag", "PUT", raw, "tags", body={"tags": sorted(set(wanted["tags"]))}
            )

    def disrupts(self, request: CloudRequest) -> bool:
        """Return whether a request from `changes` interrupts the server that uses the resource."""
        return False

    def explain(self, request: CloudRequest, raw: Json) -> str | None:
        """Say what a request would change, or return None if that is the marker alone."""
        body = request.body or {}
        if request.path.endswith("/action"):
            (arguments,) = body.values()
            return f"{request.purpose} {json.dumps(arguments)}" if arguments else request.purpose
        if request.method != "PUT":
            return request.purpose
        fields = body.get(self.field, body)
        old, new = self.without_marker(raw), self.without_marker(raw | fields)
        changes = [line for name in fields for line in differences(name, old.get(name), new[name])]
        return f"change {self.describe(raw)}: {', '.join(changes)}" if changes else None

    def users(self, raw: Json) -> list[str]:
        """Return the IDs of the servers and other devices that keep it from being deleted."""
        return []

    def deletion(self, raw: Json) -> CloudRequest:
        return self.request("delete", "DELETE", raw)

    def request(
        self, verb: str, method: str, raw: Json, *more: str, body: Json | None = None
    ) -> CloudRequest:
        """Return a request to the resource's URL, with the segments in `more` appended."""
        return CloudRequest(
            f"{verb} {self.describe(raw)}", self.service, method, self.url(raw, *more), body
        )

    def _create_request(self, body: Json) -> CloudRequest:
        return CloudRequest(
            f"create {self.describe(body[self.field])}", self.service, "POST", self.path, body
        )

    def _differing_fields(self, wanted: Json, raw: Json) -> Json:
        # A field that the cloud does not show belongs to an extension that it does not have.
        fields = {name: value for name, value in self.resets.items() if name in raw} | wanted
        return {
            name: value
            for name, value in fields.items()
            if name not in self.immutable
            and not (
                (value or None) == (raw.get(name) or None)
                if name in self.exact
                else covers(value, raw.get(name))
            )
        }

    def _update_requests(self, wanted: Json, raw: Json) -> Iterator[CloudRequest]:
        if differing := self._differing_fields(wanted, raw):
            yield self.request("update", "PUT", raw, body={self.field: differing})


def covers(wanted: Any, actual: Any) -> bool:
    """Return whether `actual` equals `wanted`, apart from order and fields that the cloud adds."""
    if wanted in (None, "", [], {}):
        return actual in (None, "", [], {})
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(covers(v, actual.get(k)) for k, v in wanted.items())
    if not isinstance(wanted, list):
        return bool(wanted == actual)
    left = list(actual or ())
    # The most specific items go first, or a vague one could take their match.
    for item in sorted(wanted, key=lambda each: -len(each) if isinstance(each, dict) else 0):
        if (match := next((each for each in left if covers(item, each)), None)) is None:
            return False
        left.remove(match)
    return not left


def differences(name: str, old: Any, new: Any) -> Iterator[str]:
    """Describe how a field changes. A mapping is described key by key."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys() if name == "metadata" else new):
            yield from differences(f"{name}.{key}", old.get(key), new.get(key))
    elif old != new and not (name == "tags" and covers(new, old)):
        before, after = (json.dumps(each, ensure_ascii=False) for each in (old, new))
        yield f"{name} from {before} to {after}"


def creation_time(raw: Json) -> datetime:
    return _time(raw, "created", "created_at")


def last_update_time(raw: Json) -> datetime:
    return _time(raw, "updated", "updated_at", "created_at")


def _time(raw: Json, *fields: str) -> datetime:
    """Return the first of these times that is set. Cinder and Octavia leave out the zone."""
    text = next(filter(None, map(raw.get, fields)), "1970-01-01")
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def omit_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
